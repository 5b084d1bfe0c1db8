"""`symgrad tune`"""

# ruff: noqa: B008 (the groups of options are frozen)

import json
from pathlib import Path
from typing import Annotated

import typer

from symgrad.cli.table_options import Data, Json, Output, Plot, Target, check_files, grouped, save, say
from symgrad.files import check_outputs, lock_of, write_text
from symgrad.tables.options import Dialect, FitOptions, NetworkOptions, TableOptions
from symgrad.tuning.options import SearchOptions

Toml = Annotated[
    Path | None,
    typer.Option(
        "--toml", metavar="FILE", help="Where to write the best network's settings. By default, beside the model."
    ),
]


@grouped
def tune(
    data: Data,
    target: Target,
    output: Output = None,
    toml: Toml = None,
    plot: Plot = None,
    as_json: Json = False,
    search: SearchOptions = SearchOptions(),
    table: TableOptions = TableOptions(),
    design: NetworkOptions = NetworkOptions(),
    fit: FitOptions = FitOptions(),
    dialect: Dialect = Dialect(),
) -> None:
    """Search for good networks for a table, then average and score the best."""
    search.require_extras()
    toml = toml or (output and _beside(output))
    study = None if search.study is None else Path(search.study)
    inputs = [data, table.test, fit.validation, search.space, design.model]
    check_outputs([output, toml, plot, study, study and lock_of(study)], inputs)
    check_files(data, table.test, fit.validation, output, plot)
    from symgrad.tables.training import procedure, report
    from symgrad.tuning import report as search_report
    from symgrad.tuning import tables

    options = procedure.Options(table, design, fit, dialect)
    posed = tables.problem_of(data, target, options, study)
    say(*posed.notes)
    try:
        model, findings = tables.search(posed, options, search)
    except KeyboardInterrupt:
        kept = f"The finished trials are in {study}; the same command goes on from them."
        say(f"Interrupted. {kept if study else '--study FILE would have kept the finished trials.'}")
        raise
    save(model, output)
    if toml:
        write_text(toml, findings.winner.candidate.toml())
        say(f"Saved its declaration in {toml}.")
    result = procedure.summary(posed, model, options)
    say(*result["notes"][len(posed.notes) :])
    if as_json:
        print(json.dumps(result | {"search": search_report.summary(findings)}, indent=2))
    else:
        print(search_report.text(findings), report.text(result), sep="\n\n")
    if plot:
        from symgrad.tuning import plots

        plots.draw(plot, findings)


def _beside(model: Path) -> Path:
    """The user has not named this file, so only the result of an earlier search may be replaced."""
    from symgrad.tuning.candidates import HEADING

    path = Path(f"{model}.toml")
    if path.is_file() and not path.read_text(encoding="utf-8", errors="replace").startswith(HEADING):
        raise ValueError(f"{path} exists, and tune did not write it; name a file for the declaration with --toml")
    return path
