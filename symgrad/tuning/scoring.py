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
from symgrad.models.average import FitRecord
from symgrad.models.model import Model
from symgrad.runtime.training.threads import threads_for
from symgrad.tables.training.members import start
from symgrad.tables.training.splits import Splits
from symgrad.tuning.candidates import Candidate

PARTS = 5
FEWEST_ROWS = 2 * PARTS
SMALL = 5000  # training rows; fewer are cross-validated
_LONG_EPOCH = 2 * 10**7  # rows × weights, at which a return to Python after each epoch costs nothing


@dataclass(frozen=True)
class Fold:
    """A candidate's progress on one fold. Each run of `PARTS` folds is a new division of the rows."""

    number: int
    cost: float = math.nan  # on the fold's own rows, which neither train the network nor stop it
    epochs: int = 0
    fit: FitRecord | None = None  # while there is more to do

    @property
    def finished(self) -> bool:
        return self.epochs > 0 and self.fit is None


@dataclass(frozen=True, eq=False)
class Scorer:
    """The training rows, scaled and encoded as the untrained `model` takes them. It never holds a test row."""

    model: Model
    X: np.ndarray
    y: np.ndarray
    seed: int
    validation: tuple[np.ndarray, ...] | None = None  # the user's own rows for early stopping
    splits: Splits | None = None  # a table's; without it, rows are dealt at random
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        if len(self.X) < FEWEST_ROWS:
            raise ValueError(f"tuning needs at least {FEWEST_ROWS} training rows, and there are {len(self.X)}")

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        scaling = () if self.model.target is None else (self.model.target.scale.astype(np.float32),)
        for array in (self.X, self.y, *scaling, *(self.validation or ())):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        for name, extra in ("groups", self._splits.groups), ("time", self._splits.time), ("weights", self.weights):
            if extra is not None:
                digest.update(name.encode() + extra.tobytes())
        return digest.hexdigest()

    @property
    def search_folds(self) -> range:
        return range(PARTS if len(self.X) < SMALL else 1)

    @property
    def fresh_folds(self) -> range:
        """Folds that the search has not used, and so cannot have overfitted."""
        return range(PARTS, 3 * PARTS) if len(self.X) < SMALL else range(1, PARTS)

    @property
    def stages(self) -> tuple[int | None, ...]:
        """The epochs after which a trial's validation curve is judged, and then None for the rest."""
        first = min(16, math.ceil(20_000 / len(self.X)))
        return first, 3 * first, 9 * first, None

    @property
    def metric(self) -> str:
        """The name of what `score` gives."""
        loss = self.model.network.facts
        if self.model.classes is None:
            return "RMSE" if loss.squares and self.y.size == len(self.y) else "cost"
        return "log loss" if loss.is_log_loss and self.y.ndim == 1 else "cost"

    def score(self, folds: Sequence[Fold]) -> float:
        cost = float(np.mean([fold.cost for fold in folds]))
        if self.metric != "RMSE":
            return cost
        unit = 1.0 if self.model.target is None else float(self.model.target.scale[0])
        return unit * math.sqrt(cost / self.model.network.facts.squares)

    @cached_property
    def _splits(self) -> Splits:
        labels = None if self.model.classes is None else self.y if self.y.ndim == 1 else self.y.argmax(axis=1)
        return self.splits or Splits(len(self.X), labels)

    def rows(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Those to train on and those to score."""
        division, part = divmod(fold, PARTS)
        return self._splits.folds(PARTS, self.seed, division=division)[part]

    def _stopping(self, rows: np.ndarray, candidate: Candidate, seed: int) -> dict[str, Any]:
        """The arguments by which `fit` trains on some of these rows, and stops by the rest."""
        if self._splits.is_random or self.validation or not (share := candidate.training["validation"]):
            return {"rows": rows}
        training, held = self._splits.holdout(share, seed, rows)
        return {"rows": training, "validation": self._taken(held)}

    def _taken(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(each[rows] for each in (self.X, self.y, self.weights) if each is not None)

    def check(self, candidate: Candidate) -> None:
        """Have `fit` refuse a bad option now, before a study records it."""
        for fold in (*self.search_folds, *self.fresh_folds) if not self._splits.is_random else ():
            self._stopping(self.rows(fold)[0], candidate, 0)
        module = replace(self.model, network=candidate.network).module
        options = self._arguments(candidate, module) | {"callback": lambda history: True}
        with suppress(FloatingPointError):
            module.fit(self.X[:FEWEST_ROWS], self.y[:FEWEST_ROWS], **options)

    def _arguments(self, candidate: Candidate, module: Any) -> dict[str, Any]:
        own_rows = {"validation": self.validation} if self.validation else {}
        return candidate.arguments(module) | own_rows | {"progress": False}

    def advance(
        self,
        candidate: Candidate,
        folds: Sequence[Fold],
        until: int | None,
        cores: int = 1,
        called_off: Callable[[], bool] = bool,
    ) -> list[Fold]:
        """The folds, each trained up to epoch `until` or to its end. Divergence raises FloatingPointError."""
        model = replace(self.model, network=candidate.network)
        module = model.module
        plain = replace(self.model, network=candidate.network.unpenalised()).module
        options = self._arguments(candidate, module) | {"restarts": 1}
        weights = targets.parameter_count(candidate.network)
        options["threads"] = min(cores, threads_for(options.get("batch_size", 1) or len(self.X), weights))
        if len(self.X) * weights > _LONG_EPOCH:
            options["callback"] = lambda history: called_off()
        most = options.get("epochs")
        # A schedule ends with each call of `fit`, so it cannot be taken in stages.
        last = most if until is None or options.get("schedule") else min(until, most or until)

        def advanced(fold: Fold) -> Fold:
            training, held = self.rows(fold.number)
            seed = (self.seed + 1 + fold.number) % 2**64
            stage = {"seed": seed, "resume": fold.fit} if fold.fit else start(model, self.y[training], seed)
            stage |= {"sample_weight": self.weights, "epochs": last and last - fold.epochs}
            stage |= self._stopping(training, candidate, seed)
            fit = module.fit(self.X, self.y, **options | stage)
            X, y, *weighed = self._taken(held)
            cost = plain.cost(fit.theta, X, y, *weighed)
            if not math.isfinite(cost):
                raise FloatingPointError("the cost is not finite on the rows held out")
            cost /= (float(weighed[0].sum()) if weighed else len(held)) if candidate.network.reduction == "sum" else 1
            going = fit.stopped == "epochs" and last != most
            return Fold(fold.number, cost, last or 1, self.model.with_fit(fit).fit if going else None)

        return [fold if fold.finished or called_off() else advanced(fold) for fold in folds]
