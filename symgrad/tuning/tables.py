"""The search that a table and `train`'s options pose."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from symgrad.models.model import Model
from symgrad.tables.reading.frames import Table
from symgrad.tables.training import choices, fitting, version1
from symgrad.tables.training import procedure as training
from symgrad.tables.training.members import FOR_ONE_RUN
from symgrad.tables.training.problem import Problem
from symgrad.tuning import journal, procedure, purposes
from symgrad.tuning.candidates import Candidate, Start
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer


def problem_of(data: Table, target: str, options: training.Options, study: Path | None) -> Problem:
    """The problem of `train`, unless the study is of version 1 and began with other inputs from the same table."""
    if study and (purpose := journal.purpose_of(study)) and purposes.GIVEN not in purpose:
        note = f"The columns are read as they were when {study} began; a new study would read some in another way."
        for pose, notes in (training.problem_of, ()), (version1.problem_of, (note,)):
            with suppress(ValueError):  # if neither suits, today's reading says what is wrong
                posed = pose(data, target, options)
                if purpose.get(purposes.DATA) == Scorer(start_of(posed, options).rows).digest:
                    return replace(posed, notes=(*posed.notes, *notes))
    return training.problem_of(data, target, options)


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
