"""Training the members of an average, side by side. Each has its own start and its own validation rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from threading import Event, Lock
from typing import Any

import numpy as np

from symgrad.models import targets
from symgrad.models.average import FitRecord, Linear, Team
from symgrad.models.basis import Basis
from symgrad.models.model import Model
from symgrad.runtime.training.checking import checked_option
from symgrad.runtime.training.inputs import whole_number
from symgrad.runtime.training.together import shared_out, side_by_side
from symgrad.tables.training import baseline
from symgrad.tables.training.splits import Pair, Splits

MOST_MEMBERS, MOST_BINS = 100, 256
# As they are where a model file does not say. The last two are no options: whether the members learn the linear
# model's residuals, and which of a search's trials they came from.
OF_AN_AVERAGE: dict[str, Any] = {"members": 1, "bins": 0, "linear": False, "residuals": False, "trial": None}
FOR_ONE_RUN = ("threads", "progress", "restarts")
_CELLS, _WIDTH = 2**25, 2500  # bins are fewer where they would go past either


@dataclass(frozen=True, eq=False)
class Rows:
    """The training rows: X as the untrained `model` has scaled it, and y in the user's units or as class numbers.

    `amounts` numbers the columns that are no 0/1, and `flags` the others that are common enough to learn from.
    """

    model: Model
    X: np.ndarray
    y: np.ndarray
    seed: int
    splits: Splits
    amounts: np.ndarray
    flags: np.ndarray
    weights: np.ndarray | None = None
    validation: tuple[np.ndarray, ...] | None = None  # the user's own X, y and perhaps weights, likewise

    @cached_property
    def encoded(self) -> np.ndarray:
        return self.model.encode(self.y)

    @cached_property
    def linear(self) -> Linear:
        return self.fitted_linear(None)

    def fitted_linear(self, training: np.ndarray | None) -> Linear:
        """On all the rows, or more roughly on some."""
        model = self.model
        if model.classes is None:
            # The penalty keeps a rare label from fitting its few rows.
            penalty = np.where(np.isin(np.arange(self.X.shape[1]), self.amounts), 0.0, 20.0)
            return baseline.fit_least_squares(self.X, self.encoded.ravel(), self.weights, training, penalty)
        fitted = baseline.fit_logistic(self.X, self.y, len(model.classes), self.weights, training)
        if fitted.weights.shape[1] == model.network.outputs:
            return fitted
        return Linear(fitted.weights * [0, 1], fitted.bias * [0, 1])  # two classes, under softmax

    def basis(self, bins: int) -> Basis | None:
        if not whole_number("bins", bins, 0, MOST_BINS):
            return None
        room = min(_CELLS // len(self.X), _WIDTH) - len(self.flags)
        return Basis.learn(self.X, self.amounts, self.flags, max(1, min(bins, room // (len(self.amounts) or 1) - 1)))

    def seed_of(self, member: int) -> int:
        """Not seed + member, which would give two seeds most of their members in common."""
        return int(np.random.SeedSequence([self.seed, 4, member]).generate_state(1)[0]) if member else self.seed

    def divisions(self, share: float, count: int) -> list[Pair]:
        """Each member's training and validation rows. No row validates twice before every row has once."""
        divisions: list[Pair] = []
        while len(divisions) < count:
            seed, left = self.seed_of(len(divisions)), count - len(divisions) - 1
            training, held = self.splits.holdout(share, seed)
            divisions.append((training, held))
            groups = len(training) if self.splits.groups is None else len(np.unique(self.splits.groups[training]))
            parts = min(round(1 / share) - 1, groups) if share and self.splits.time is None else 0
            if left and parts > 1:
                for others, fold in self.splits.folds(parts, seed, training)[:left]:
                    divisions.append((np.sort(np.append(others, held)), fold))
        return divisions

    def held(self, rows: np.ndarray, U: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """These rows of U and y, as `fit` takes them for validation."""
        return U[rows], y[rows], *([] if self.weights is None else [self.weights[rows]])


@dataclass(eq=False)
class Training:
    """Of one network's members. `arguments` are those of `fit`, with `noise` and those `OF_AN_AVERAGE`."""

    rows: Rows
    network: Any
    arguments: dict[str, Any]
    earlier: Team | None = None
    fits: dict[int, FitRecord] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rows, own = self.rows, OF_AN_AVERAGE | self.arguments
        self.count = whole_number("members", own["members"], 1, MOST_MEMBERS)
        if own["bins"] and not getattr(self.network, "is_dense", False):
            raise ValueError("--bins is for a stack of dense layers")
        self.on_residuals = bool(own["residuals"])
        self.basis = self.earlier.basis if self.earlier else rows.basis(own["bins"])
        if self.basis is not None:
            self.network = replace(self.network, inputs=len(self.basis))
        self.model = replace(rows.model, network=self.network)
        self.share = 0.0 if rows.validation else checked_option("validation", own.get("validation", 0))
        self.divisions = rows.divisions(self.share, self.count)
        self.fits = dict(enumerate(self.earlier.fits[: self.count] if self.earlier else ()))

    @cached_property
    def U(self) -> np.ndarray:
        """What the network takes."""
        return self.rows.X if self.basis is None else self.basis(self.rows.X)

    def _targets(self, X: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        if not self.on_residuals:
            return encoded
        return (encoded.reshape(-1, 1) - self.rows.linear.outputs(X)).astype(self.model.dtype)

    def team(self) -> Team:
        """The members that have been trained."""
        count = next(k for k in range(len(self.fits) + 1) if k not in self.fits)
        options = {name: value for name, value in self.arguments.items() if name not in (*FOR_ONE_RUN, "validation")}
        return Team(self.network, tuple(self.fits[k] for k in range(count)), self.basis, options=options)

    def run(self) -> None:
        """Train the members. After Ctrl-C, `fits` has what they had reached."""
        threads = checked_option("threads", self.arguments.get("threads"))
        workers, each = shared_out(threads, self.count)
        interrupt, showing = Event(), Lock()
        options = with_noise(self.arguments, self.model.module) | {"threads": each, "interrupt": interrupt}
        options = {name: value for name, value in options.items() if name not in OF_AN_AVERAGE}
        train = partial(self._train, self.U, self._targets(self.rows.X, self.rows.encoded))
        side_by_side([partial(train, k, options, showing) for k in range(self.count)], workers, interrupt, threads)

    def _train(self, U: np.ndarray, y: np.ndarray, member: int, options: dict[str, Any], showing: Lock) -> None:
        rows, (training, held) = self.rows, self.divisions[member]
        own: dict[str, Any] = {"validation": self.share, "sample_weight": rows.weights}
        if rows.validation:
            X, given, *weights = rows.validation
            aims = self._targets(X, self.model.encode(given))
            own["validation"] = X if self.basis is None else self.basis(X), aims, *weights
        # `fit` finds the first member's rows for itself, so that it can be resumed like any other.
        elif len(held) and (member or not rows.splits.is_random):
            own |= {"rows": training, "validation": rows.held(held, U, y)}
        if member in self.fits:
            own["resume"] = self.fits[member]
        else:
            own |= start(self.model, y if self.on_residuals else rows.y, rows.seed_of(member))
        if not (shows := showing.acquire(blocking=False)):
            own["progress"] = False
        try:
            self.fits[member] = FitRecord.of(self.model.module.fit(U, y, **options | own))
        except KeyboardInterrupt as interrupt:
            if (fit := getattr(interrupt, "fit", None)) is not None:
                self.fits[member] = FitRecord.of(fit)
            raise
        finally:
            if shows:
                showing.release()

    def unseen(self, member: int) -> Pair:
        """The rows that this member trained on, and those that it never did."""
        training, held = self.divisions[member]
        if not member and self.rows.splits.is_random:
            held = self.fits[0].state["held"].ravel().astype(np.int64)
            training = np.delete(np.arange(len(self.rows.X)), held)
        return training, held


def with_noise(arguments: dict[str, Any], module: Any) -> dict[str, Any]:
    """The arguments as `module.fit` takes them, with an `augment` in place of `noise`."""
    arguments = dict(arguments)
    if noise := arguments.pop("noise", None):
        arguments["augment"] = module.noise(noise)
    return arguments


def start(model: Model, y: np.ndarray, seed: int) -> dict[str, Any]:
    """The seed, and first weights that predict about the target's mean, or each class's share."""
    network, last = model.network, targets.dense_last(model.network)
    if not last or not last.bias:
        return {"seed": seed}
    if model.classes is not None:
        logs = np.log(np.bincount(y, minlength=len(model.classes)) + 1.0)
        bias = logs[1:] - logs[0] if network.outputs == 1 else logs - np.logaddexp.reduce(logs)
    elif last.activation == "identity":
        bias = y.mean() if model.target is None else 0.0
    elif last.activation == "exp" and y.mean() > 0:
        bias = np.log(y.mean())
    else:
        return {"seed": seed}
    named, k = model.module.unpack(model.module.init(seed)), len(network.layers)
    named[f"W{k}"], named[f"b{k}"] = named[f"W{k}"] / 10, np.zeros_like(named[f"b{k}"]) + bias
    return {"seed": seed, "theta": model.module.pack(named)}
