"""`symgrad.tune`: the search as a function, for a table or for arrays."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from symgrad.extras import require
from symgrad.files import check_outputs, lock_of
from symgrad.models.model import Model
from symgrad.runtime.limits import limit_threads
from symgrad.tables import keywords, trained
from symgrad.tables.reading.frames import is_frame
from symgrad.tables.training import scores
from symgrad.tables.training.members import OF_AN_AVERAGE
from symgrad.tuning.options import SearchOptions

if TYPE_CHECKING:
    from symgrad.tuning.procedure import Findings
    from symgrad.tuning.trials import Trial


@dataclass(frozen=True, eq=False)
class Tuned:
    """`model` averages the best trials. `metrics` are its scores on the test rows, if there are any.

    For a table, `model` is of the kind that `symgrad.train` gives. For arrays, `test_rows` numbers the test rows.
    """

    model: Model = field(repr=False)
    metrics: scores.Metrics | None
    test_rows: np.ndarray | None = field(repr=False)
    findings: Findings = field(repr=False)

    @property
    def network(self) -> Any:
        """The winner's, with an input for each of the table's and not for each column of a basis."""
        return self.findings.winner.candidate.network

    @property
    def training(self) -> dict[str, Any]:
        """The winner's arguments of `fit`, and its `noise`."""
        training = self.findings.winner.candidate.training
        return {name: value for name, value in training.items() if name not in OF_AN_AVERAGE}

    @property
    def shares(self) -> dict[int, float]:
        """Of the model's answer, by trial number. The winner comes first, and a linear model has any rest."""
        return self.findings.outcome.shares

    @property
    def trials(self) -> list[Trial]:
        return self.findings.trials

    def predict(self, X: ArrayLike, *, threads: int | None = None) -> np.ndarray:
        return self.model.predict(X, threads=threads)

    def predict_proba(self, X: ArrayLike, *, threads: int | None = None) -> np.ndarray:
        return self.model.predict_proba(X, threads=threads)

    def to_model(self) -> Model:
        """What `symgrad.save` writes."""
        return self.model.to_model() if isinstance(self.model, trained.TrainedModel) else self.model

    def toml(self) -> str:
        return self.findings.winner.candidate.toml()

    def plot(self, path: str | os.PathLike[str]) -> None:
        require("matplotlib", "plot")
        from symgrad.tuning import plots

        plots.draw(Path(path), self.findings)

    def __str__(self) -> str:
        from symgrad.tuning import report

        return report.text(self.findings) + (f"\n\n{self.model!r}" if self.model.table else "")


def tune(
    X: Any = None,
    y: Any = None,
    *,
    trials: int | None = None,
    timeout: float | None = None,
    space: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    study: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Tuned:
    """Search for good networks, average the best, and score that on rows that the search never saw.

    `tune(data, target)` takes a table and the name of a column, with the options of `symgrad.train`.
    `tune(X, y)` takes numbers, with NaN for a gap, and amounts or labels; further keywords may be those of `fit`.
    A setting that is given is held fixed.
    """
    search = SearchOptions(trials, timeout, space, study, jobs, scheduler)  # type: ignore[arg-type]
    search.require_extras()
    X, y = (
        options.pop("data") if X is None and "data" in options else X,
        options.pop("target", None) if y is None else y,
    )
    if X is None or y is None:
        raise ValueError("tune takes a table and the name of its target, or arrays X and y")
    if plot is not None:
        require("matplotlib", "plot")
        from symgrad.tables.training.plots import check_format

        check_format(Path(plot))
    outputs = [None if each is None else Path(each) for each in (plot, study, study and lock_of(Path(study)))]
    inputs = X, space, *map(options.get, ("test", "validation", "model"))
    check_outputs(outputs, [Path(each) for each in inputs if isinstance(each, str | os.PathLike)])
    names_a_column = isinstance(y, str) or (is_frame(X) and not isinstance(y, Iterable) and not np.ndim(y))
    is_table = names_a_column or isinstance(X, str | os.PathLike)
    tuned = (_of_a_table if is_table else _of_arrays)(X, y, search, options)
    if plot is not None:
        tuned.plot(plot)
    return tuned


def _of_a_table(data: Any, target: Any, search: SearchOptions, options: dict[str, Any]) -> Tuned:
    from symgrad.tuning import tables

    if "resume" in options:
        raise ValueError("tune does not take resume; a search goes on from its study")
    with keywords.in_messages():
        table, chosen = trained.arguments(data, options)
        study = None if search.study is None else Path(search.study)
        posed = tables.problem_of(table, keywords.column_name(target, "target"), chosen, study)
        model, findings = tables.search(posed, chosen, search)
        model = trained.scored(table, posed, model, chosen)
    return Tuned(model, model.metrics, None, findings)


def _of_arrays(X: Any, y: Any, search: SearchOptions, options: dict[str, Any]) -> Tuned:
    from symgrad.tuning import arrays, journal, procedure, purposes

    with keywords.in_messages():
        purpose = search.study and journal.purpose_of(Path(search.study))
        start, test_rows, test = arrays.start_of(X, y, not purpose or purposes.GIVEN in purpose, **options)
        findings = procedure.search(start, search)
    model = findings.outcome.model
    with limit_threads(options.get("threads")):
        return Tuned(model, scores.of(model, *test) if len(test_rows) else None, test_rows, findings)
