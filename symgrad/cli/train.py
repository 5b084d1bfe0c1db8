"""`symgrad train`"""

# ruff: noqa: B008 (the groups of options are frozen)

import json
from typing import Annotated

import typer

from symgrad.cli.table_options import Data, Json, Output, Plot, Target, check_files, grouped, save, say
from symgrad.files import check_outputs, spare
from symgrad.tables.options import Dialect, FitOptions, NetworkOptions, TableOptions

Resume = Annotated[bool, typer.Option("--resume", help="Go on training the model that -o names.")]


@grouped
def train(
    data: Data,
    target: Target,
    output: Output = None,
    plot: Plot = None,
    resume: Resume = False,
    as_json: Json = False,
    table: TableOptions = TableOptions(),
    design: NetworkOptions = NetworkOptions(),
    fit: FitOptions = FitOptions(),
    dialect: Dialect = Dialect(),
) -> None:
    """Train an average of networks on a table, and score it beside a linear model.

    Example: symgrad train houses.csv --target price -o model.safetensors
    """
    check_outputs([output, plot], [data, table.test, fit.validation, None if resume else design.model])
    check_outputs([plot], [design.model])
    check_files(data, table.test, fit.validation, output, plot)
    from symgrad.models import files
    from symgrad.tables.training import procedure, report

    earlier = None
    if resume:
        if output is None:
            raise ValueError("--resume goes on from a saved model; name it with -o")
        if not output.exists():
            raise ValueError(f"--resume goes on from a saved model, and there is no file {output}")
        earlier = procedure.Earlier(files.load_model(output), output)
    options = procedure.Options(table, design, fit, dialect, earlier)
    posed = procedure.problem_of(data, target, options)
    say(*posed.notes)
    try:
        model = procedure.trained(posed, options)
    except KeyboardInterrupt as interrupt:
        if output and hasattr(interrupt, "model"):
            # A run that was cut short may replace only the model that it went on from.
            files.save(interrupt.model, kept := output if resume else spare(output, "interrupted"))
            say(f"Interrupted. The best model so far is in {kept}; go on with --resume -o {kept}")
        raise
    save(model, output)
    result = procedure.summary(posed, model, options)
    say(*result["notes"][len(posed.notes) :])
    print(json.dumps(result, indent=2) if as_json else report.text(result))
    if plot:
        from symgrad.tables.training import plots

        with procedure.limited(options):
            plots.draw(plot, posed, model)
