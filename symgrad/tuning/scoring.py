"""Training a candidate on some rows and scoring it on the others. This is all that a worker runs."""

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symgrad.models import targets
from symgrad.models.average import Team
from symgrad.runtime.limits import limit_threads
from symgrad.tables.training.members import Rows, Training
from symgrad.tables.training.splits import Pair
from symgrad.tuning.candidates import Candidate

PARTS = 5
FEWEST_ROWS = 2 * PARTS
SMALL = 5000  # training rows; fewer are cross-validated
_LONG_EPOCH = 2 * 10**7  # rows × weights, at which a return to Python after each epoch costs nothing


@dataclass(frozen=True)
class Fold:
    """A candidate's progress on one fold."""

    number: int
    cost: float = math.nan  # on the fold's own rows, which neither train the network nor stop it
    epochs: int = 0
    team: Team | None = None  # of one member, while there is more to do

    @property
    def finished(self) -> bool:
        return self.epochs > 0 and self.team is None


@dataclass(frozen=True, eq=False)
class Scorer:
    """It never holds a test row."""

    rows: Rows

    def __post_init__(self) -> None:
        if len(self.rows.X) < FEWEST_ROWS:
            raise ValueError(f"tuning needs at least {FEWEST_ROWS} training rows, and there are {len(self.rows.X)}")

    @cached_property
    def digest(self) -> str:
        """Studies hold it, so it must not change."""
        rows, digest = self.rows, hashlib.sha256()
        arrays = [rows.X, rows.encoded]
        if rows.model.target is not None:
            arrays.append(rows.model.target.scale.astype(np.float32))
        if rows.validation:
            arrays += [rows.validation[0], rows.model.encode(rows.validation[1]), *rows.validation[2:]]
        for array in arrays:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        for name, extra in ("groups", rows.splits.groups), ("time", rows.splits.time), ("weights", rows.weights):
            if extra is not None:
                digest.update(name.encode() + extra.tobytes())
        return digest.hexdigest()

    @cached_property
    def folds(self) -> list[Pair]:
        """The rows to train on, and those to score."""
        return self.rows.splits.folds(PARTS, self.rows.seed)[: PARTS if len(self.rows.X) < SMALL else 1]

    @property
    def stages(self) -> tuple[int | None, ...]:
        """The epochs after which a trial's validation curve is judged, and then None for the rest."""
        first = min(16, math.ceil(20_000 / len(self.rows.X)))
        return first, 3 * first, 9 * first, None

    @property
    def metric(self) -> str:
        """The name of what `score` gives."""
        loss, y = self.rows.model.network.facts, self.rows.encoded
        if self.rows.model.classes is None:
            return "RMSE" if loss.squares and y.size == len(y) else "cost"
        return "log loss" if loss.is_log_loss and y.ndim == 1 else "cost"

    @property
    def unit(self) -> float:
        """Of the scaled target."""
        return 1.0 if self.rows.model.target is None else float(self.rows.model.target.scale[0])

    def score(self, folds: Sequence[Fold]) -> float:
        cost = float(np.mean([fold.cost for fold in folds]))
        return self.unit * math.sqrt(cost / self.rows.model.network.facts.squares) if self.metric == "RMSE" else cost

    def training(self, candidate: Candidate, fold: Fold, **arguments: Any) -> Training:
        """Of one member, to which the fold's training rows are the whole table."""
        rows, kept = self.rows, self.folds[fold.number][0]
        weights, seed = None if rows.weights is None else rows.weights[kept], (rows.seed + 1 + fold.number) % 2**64
        rows = replace(rows, X=rows.X[kept], y=rows.y[kept], seed=seed, splits=rows.splits.take(kept), weights=weights)
        arguments |= {"members": 1, "progress": False}
        return Training(rows, candidate.network, candidate.training | arguments, fold.team)

    def check(self, candidate: Candidate) -> None:
        """Refuse a bad option, or rows that cannot be divided, now: before a study records them."""
        Training(self.rows, candidate.network, candidate.training)
        for number in reversed(range(len(self.folds))):
            training = self.training(candidate, Fold(number), callback=lambda history: True)
        with suppress(FloatingPointError):
            training.run()

    def advance(
        self,
        candidate: Candidate,
        folds: Sequence[Fold],
        until: int | None,
        cores: int = 1,
        called_off: Callable[[], bool] = bool,
    ) -> list[Fold]:
        """The folds, each trained up to epoch `until` or to its end. Divergence raises FloatingPointError."""
        most = candidate.training.get("epochs")
        # A schedule ends with each call of `fit`, so it cannot be taken in stages.
        last = most if until is None or candidate.training.get("schedule") else min(until, most or until)

        def advanced(fold: Fold) -> Fold:
            training = self.training(candidate, fold, restarts=1, epochs=last and last - fold.epochs)
            rows, weights = len(training.rows.X), targets.parameter_count(training.network)
            training.arguments["threads"] = None
            if rows * weights > _LONG_EPOCH:
                training.arguments["callback"] = lambda history: called_off()
            training.run()
            team = replace(training.team(), options=None)
            going = team.fits[0].stopped == "epochs" and last != most
            return Fold(fold.number, self._cost(team, self.folds[fold.number][1]), last or 1, team if going else None)

        with limit_threads(cores):
            return [fold if fold.finished or called_off() else advanced(fold) for fold in folds]

    def _cost(self, team: Team, held: np.ndarray) -> float:
        """A row's mean, without the penalties."""
        X, y, *weights = self.rows.held(held, self.rows.X, self.rows.encoded)
        module = replace(self.rows.model, network=team.network.unpenalised()).module
        cost = module.cost(team.fits[0].theta, X if team.basis is None else team.basis(X), y, *weights)
        if not math.isfinite(cost):
            raise FloatingPointError("the cost is not finite on the rows held out")
        return cost / ((float(weights[0].sum()) if weights else len(held)) if team.network.reduction == "sum" else 1)
