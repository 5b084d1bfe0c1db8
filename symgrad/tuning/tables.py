"""The search that a table and `train`'s options pose."""

from dataclasses import replace
from pathlib import Path

from symgrad.models.model import Model
from symgrad.tables.reading.frames import Table
from symgrad.tables.reading.names import listed
from symgrad.tables.training import choices, fitting
from symgrad.tables.training import procedure as training
from symgrad.tables.training.members import FOR_ONE_RUN
from symgrad.tables.training.problem import Problem
from symgrad.tuning import journal, procedure, purposes
from symgrad.tuning.candidates import Candidate, Start
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer


def problem_of(data: Table, target: str, options: training.Options, study: Path | None) -> Problem:
    """The problem of `train`, unless the study began with identifiers that recur among its inputs."""
    posed = training.problem_of(data, target, options)
    if not (repeated := posed.encoder.repeated) or not study or (purpose := journal.purpose_of(study)) is None:
        return posed
    if purpose.get(purposes.DATA) == Scorer(start_of(posed, options).rows).digest:
        return posed
    table = replace(options.table, keep=[*(options.table.keep or ()), *repeated])
    kept = training.problem_of(data, target, replace(options, table=table))
    if purpose.get(purposes.DATA) != Scorer(start_of(kept, options).rows).digest:
        return posed
    note = f"Identifiers that recur stay inputs, since {study} began with them (a new study can take --groups)"
    return replace(kept, notes=(*kept.notes, f"{note}: {listed(repeated)}."))


def search(posed: Problem, options: training.Options, search: SearchOptions) -> tuple[Model, procedure.Findings]:
    start = start_of(posed, options)
    findings = procedure.search(start, search)
    # `--resume` takes what differs from these as the user's changes, and needs --validation as it was written.
    winner, written = findings.winner.candidate, choices.given(options.fit, options.design.model)
    kept = {name: value for name, value in winner.training.items() if name not in FOR_ONE_RUN}
    kept |= {name: written[name] for name in written.keys() & {"validation"}}
    return replace(findings.outcome.model, table=posed.model(winner.network, kept).table), findings


def start_of(posed: Problem, options: training.Options) -> Start:
    design, given = options.design, choices.given(options.fit, options.design.model)
    network = training.network_of(posed, options)
    rows, arguments = fitting.rows_of(posed, network, choices.fit(posed, options.fit, design))
    if rows.validation:
        arguments["validation"] = str(arguments["validation"])  # a frame's would carry its rows to every trial
    first = Candidate.of(network, arguments, len(posed.X), given)
    return Start(rows, first, {*design.given(), *given}, choices.declared(design))
