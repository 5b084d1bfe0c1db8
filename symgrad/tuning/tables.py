"""The search that a table and `train`'s options pose."""

# ruff: noqa: B008 (the groups of options are frozen)

from dataclasses import replace
from pathlib import Path

from symgrad.tables.options import FitOptions, NetworkOptions
from symgrad.tables.reading.names import listed
from symgrad.tables.training import choices, defaults, fitting
from symgrad.tables.training import procedure as training
from symgrad.tables.training.problem import Problem
from symgrad.tuning import journal, procedure, space
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer


def problem_of(data: Path, target: str, options: training.Options, study: Path | None) -> Problem:
    """The problem of `train`, unless the study began with identifiers that recur among its inputs."""
    posed = training.problem_of(data, target, options)
    if not (repeated := posed.encoder.repeated) or not study or not study.is_file() or not study.stat().st_size:
        return posed
    studied = journal.purpose_of(study).get("other data")
    if studied == _start(posed, options.design, options.fit)[0].digest:
        return posed
    table = replace(options.table, keep=[*(options.table.keep or ()), *repeated])
    kept = training.problem_of(data, target, replace(options, table=table))
    if studied != _start(kept, options.design, options.fit)[0].digest:
        return posed
    note = f"Identifiers that recur stay inputs, since {study} began with them (a new study can take --groups)"
    return replace(kept, notes=(*kept.notes, f"{note}: {listed(repeated)}."))


def search(
    problem: Problem,
    options: SearchOptions = SearchOptions(),
    design: NetworkOptions = NetworkOptions(),
    fit: FitOptions = FitOptions(),
) -> procedure.Findings:
    scorer, first = _start(problem, design, fit)
    fixed = space.fixed_by({*design.given(), *first.given, *defaults.ruled_out(first.given)})
    return procedure.search(scorer, first, fixed, options)


def _start(problem: Problem, design: NetworkOptions, fit: FitOptions) -> tuple[Scorer, Candidate]:
    network, given = choices.network(problem, design, fit), choices.given(fit, design.model)
    model, own_rows = problem.model(network, {"noise": given.get("noise")}), None
    if isinstance(given.get("validation"), str):
        rows, given = fitting.rows_of(problem, network, given)
        if rows.validation:
            own_rows = rows.validation[0], model.encode(rows.validation[1]), *rows.validation[2:]
    first = Candidate(network, given, len(problem.X))
    scorer = Scorer(
        model, problem.X, model.encode(problem.y), problem.description.seed, own_rows, problem.splits, problem.weights
    )
    return scorer, first
