"""`symgrad.tune`: the search for arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from symgrad.extras import require
from symgrad.models.model import Model, column_names
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import stack
from symgrad.runtime.training import holdout
from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.tables.encoding import dataset
from symgrad.tables.training import defaults, scores
from symgrad.tables.training.members import start
from symgrad.tuning import arrays
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer

if TYPE_CHECKING:
    from symgrad.tuning.procedure import Findings
    from symgrad.tuning.trials import Trial

# Each fold needs its own rows, start and stopping point, and a study cannot record a function.
_NOT_FOR_A_SEARCH = ("theta", "resume", "rows", "sample_weight", "augment", "callback")


@dataclass(frozen=True, eq=False)
class Tuned:
    """`model` is the winner, trained on all but `test_rows`. `metrics` are its scores on those, if there are any."""

    model: Model
    metrics: scores.Metrics | None
    test_rows: np.ndarray = field(repr=False)
    findings: Findings = field(repr=False)

    @property
    def network(self) -> Any:
        return self.model.network

    @property
    def training(self) -> dict[str, Any]:
        """The winner's arguments of `fit`, and its `noise`."""
        return self.findings.winner.candidate.training

    @property
    def trials(self) -> list[Trial]:
        return self.findings.trials

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.model.predict(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self.model.predict_proba(X)

    def to_model(self) -> Model:
        """What `symgrad.save` writes."""
        return self.model

    def toml(self) -> str:
        return self.findings.winner.candidate.toml()

    def plot(self, path: str | os.PathLike[str]) -> None:
        require("matplotlib", "plot")
        from symgrad.tuning import plots

        plots.draw(Path(path), self.findings)

    def __str__(self) -> str:
        from symgrad.tuning import report

        return report.text(self.findings)


def tune(
    X: ArrayLike,
    y: ArrayLike,
    *,
    trials: int | None = None,
    timeout: float | None = None,
    space: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    study: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    task: Literal["regression", "classification"] | None = None,
    test: float = dataset.TEST_SHARE,
    seed: int = 0,
    hidden: int | Sequence[int] | None = None,
    activation: str | None = None,
    loss: str | None = None,
    dropout: float | Sequence[float] | None = None,
    ridge: float | Sequence[float] | None = None,
    lasso: float | Sequence[float] | None = None,
    **fit: Any,
) -> Tuned:
    """Search for the network that best predicts y from X, then train it and score it on rows that the search never saw.

    X holds numbers, with NaN for a gap, and y amounts or labels. The options are those of `symgrad tune`.
    Further keywords are `noise` and arguments of `fit`. A setting that is given is held fixed.
    """
    options = SearchOptions(trials, timeout, space, study, jobs, scheduler)  # type: ignore[arg-type]
    options.require_extras()
    from symgrad.tuning import procedure
    from symgrad.tuning.space import fixed_by

    if refused := [name for name in _NOT_FOR_A_SEARCH if name in fit]:
        raise ValueError(f"tune does not take {refused[0]}")
    seed, test = whole_number("seed", seed, 0, 2**63), real_number("test", test, below=1)
    features, X = column_names(X), arrays.inputs(X)
    y, classes = arrays.target(y, len(X), task or arrays.implied_task(loss))
    count = None if classes is None else len(classes)
    rows, test_rows = holdout.split(len(X), test, seed, None if classes is None else y)

    scaling = Scaling.learn(X, rows)
    known: Any = SimpleNamespace(X=scaling.apply(X[rows]), y=y[rows], classes=count)  # as much as defaults need
    design = {"hidden": hidden, "activation": activation, "dropout": dropout, "ridge": ridge, "lasso": lasso}
    design = {name: value for name, value in design.items() if value is not None}
    chosen: dict[str, Any] = defaults.network(known, fit.get("optimizer"), hidden) | design
    network = stack(X.shape[1], classes=count, loss=loss, **chosen)
    fit = {name: value.item() if isinstance(value, np.generic) else value for name, value in fit.items()}
    # The other defaults are worked out from these two, before `fit` could refuse them.
    whole_number("batch_size", fit.get("batch_size") or 1, 1)
    real_number("learning_rate", fit.get("learning_rate", 0))
    first = Candidate(network, fit, len(rows))

    model = replace(Model.prepare(network, X, y, rows=rows, classes=classes, inputs=scaling), features=features)
    own_rows = arrays.validation(fit.get("validation"), model)
    scorer = Scorer(model, known.X, model.encode(known.y), seed, own_rows)
    findings = procedure.search(scorer, first, fixed_by({*design, *fit, *defaults.ruled_out(fit)}), options)

    model = replace(model, network=findings.winner.candidate.network)
    arguments = findings.winner.candidate.arguments(model.module) | ({"validation": own_rows} if own_rows else {})
    model = model.with_fit(model.module.fit(scorer.X, scorer.y, **start(model, scorer.y, seed), **arguments))
    if not len(test_rows):
        return Tuned(model, None, test_rows, findings)
    return Tuned(model, scores.of(model, model.inputs.apply(X[test_rows]), y[test_rows]), test_rows, findings)
