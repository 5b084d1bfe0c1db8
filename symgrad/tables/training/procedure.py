"""The one way from a table and a user's options to a trained, scored model.

posed = problem_of(data, target, options)
model = trained(posed, options)
result = summary(posed, model, options)
"""

# ruff: noqa: RUF009 (the groups of options are frozen)

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from symgrad.models.model import Model
from symgrad.runtime.limits import limit_blas, limit_threads
from symgrad.runtime.simd.processor import cores
from symgrad.runtime.training.checking import checked_option
from symgrad.tables.options import Dialect, FitOptions, NetworkOptions, TableOptions
from symgrad.tables.reading.frames import Table
from symgrad.tables.training import choices, fitting, importance, problem, report
from symgrad.tables.training.problem import Problem


@dataclass(frozen=True)
class Earlier:
    """A model to go on from, and what messages call it."""

    model: Model
    title: Path


@dataclass(frozen=True)
class Options:
    table: TableOptions = TableOptions()
    design: NetworkOptions = NetworkOptions()
    fit: FitOptions = FitOptions()
    dialect: Dialect = Dialect()
    resume: Earlier | None = None


@contextmanager
def limited(options: Options) -> Iterator[None]:
    """The option `threads` holds for reading and scoring too."""
    threads = checked_option("threads", choices.given(options.fit, options.design.model).get("threads"))
    with limit_threads(threads), limit_blas(cores()):
        yield


def problem_of(data: Table, target: str, options: Options = Options()) -> Problem:
    """The table, read, divided and encoded."""
    with limited(options):
        posed = _posed(data, target, options)
    if options.table.importance:
        importance.check(posed)
    return posed


def _posed(data: Table, target: str, options: Options) -> Problem:
    design, earlier = options.design, options.resume
    if earlier is None:
        table = choices.table(options.table, design)
        return problem.prepare(data, target, table, options.dialect, choices.declared(design))
    posed = problem.resumed(earlier.model, earlier.title, data, target, options.table, options.dialect)
    if design.given() and choices.network(posed, design) != _declared(earlier.model):
        raise ValueError(f"{earlier.title} holds another network than these options give; to resume, leave them out")
    return posed


def _declared(model: Model) -> Any:
    """Its network, with an input for each of the table's and not for each column of a basis."""
    plain = model.parts.teams[0].basis is None
    return model.network if plain else replace(model.network, inputs=len(model.inputs.centre))


def network_of(posed: Problem, options: Options = Options()) -> Any:
    return _declared(options.resume.model) if options.resume else choices.network(posed, options.design, options.fit)


def trained(posed: Problem, options: Options = Options()) -> Model:
    """On Ctrl-C, the error carries the best so far as `model`, if training had begun."""
    arguments = choices.fit(posed, options.fit, options.design)
    with limited(options):
        return fitting.train(
            posed, network_of(posed, options), arguments, options.resume.model if options.resume else None
        )


def summary(posed: Problem, model: Model, options: Options = Options()) -> dict[str, Any]:
    """The scores and all else that `--json` prints."""
    with limited(options):
        return report.summary(posed, model, bool(options.table.importance))
