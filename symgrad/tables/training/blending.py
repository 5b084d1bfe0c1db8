"""Giving each network and the linear model its share of an average, by rows that they did not train on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from scipy.optimize import minimize_scalar

from symgrad.models import intervals, logits
from symgrad.models.average import Average, Linear
from symgrad.models.model import Model
from symgrad.tables.training import baseline
from symgrad.tables.training.members import Rows, Training
from symgrad.tables.training.splits import Pair

_GAIN = 0.01  # of the error, for which the linear model is worth its unbounded answers
_FEWEST_ROWS = 10
MOST_NETWORKS = 4  # with a share, since each adds its members to the file and to every prediction
_CELLS = 2**24  # that the linear model's trials may pass over, if there are several


class Judge:
    """The rows that some member has held out. Outputs for them are scaled targets, or logits."""

    def __init__(self, first: Training, members: Iterable[int] | None = None) -> None:
        self.rows, self.members = first.rows, list(first.fits if members is None else members)
        self.members.sort()
        rows = self.rows
        self.divisions = [] if rows.validation else [first.unseen(k) for k in self.members]
        self.held = np.unique(np.concatenate([held for _, held in self.divisions] or [[]])).astype(np.int64)
        weights = [] if rows.weights is None else [rows.weights[self.held]]
        self.y, *weights = rows.validation[1:] if rows.validation else (rows.y[self.held], *weights)
        self.weights, self.encoded = weights[0] if weights else None, rows.model.encode(self.y)

    def networks(self, training: Training) -> np.ndarray:
        """Each row's outputs, from the members that held it out."""
        model = training.model if training.model.classes is None else training.model.up_to_logits
        forwards = [partial(model.module.forward, training.fits[k].theta) for k in self.members]
        if self.rows.validation:
            U = self.rows.validation[0] if training.basis is None else training.basis(self.rows.validation[0])
            return np.mean([forward(U) for forward in forwards], axis=0, dtype=np.float64).reshape(len(U), -1)
        outputs = self._gathered(zip(forwards, self.divisions), training.U)
        del training.U  # each network's is as large as the table
        return outputs

    def linear(self) -> np.ndarray:
        """The same from the linear model. Neighbouring members' rows are held out together, to save time."""
        rows = self.rows
        if rows.validation:
            return fitted_linear(rows).outputs(rows.validation[0])
        count = int(np.clip(_CELLS // rows.X.size, 2, 4))
        merged = {
            (held := np.unique(np.concatenate([held for _, held in some]))).tobytes(): (
                reduce(np.intersect1d, (training for training, _ in some)),
                held,
            )
            for some in (self.divisions[k::count] for k in range(min(count, len(self.divisions))))
        }
        # Many members, or large shares, leave too few rows that none of them holds.
        enough = all(len(training) > 0.4 * len(rows.X) for training, _ in merged.values())
        divisions = list(merged.values()) if enough else self.divisions
        return self._gathered(((fitted_linear(rows, each[0]).outputs, each) for each in divisions), rows.X)

    def _gathered(self, models: Iterable[tuple[Callable[[np.ndarray], np.ndarray], Pair]], X: np.ndarray) -> np.ndarray:
        total, count = np.zeros((len(self.held), self.rows.model.network.outputs)), np.zeros((len(self.held), 1))
        for outputs, (_, held) in models:
            places = np.searchsorted(self.held, held)
            total[places] += outputs(X[held]).reshape(len(held), total.shape[1]) if len(held) else 0
            count[places] += 1
        return total / count

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """A regression's predictions, in the user's units."""
        target = self.rows.model.target
        return outputs[:, 0] if target is None else target.undo(outputs[:, :1])[:, 0]

    def error(self, outputs: np.ndarray) -> float:
        """RMSE in scaled units, or log loss."""
        model = self.rows.model
        if model.classes is None:
            return float(np.average((outputs[:, 0] - self.encoded.ravel()) ** 2, weights=self.weights) ** 0.5)
        odds = logits.log_odds(outputs, model.network.last)
        losses = np.log(np.exp(odds).sum(axis=1)) - odds[np.arange(len(odds)), self.y]
        return float(np.average(losses, weights=self.weights))


def can_judge(model: Model) -> bool:
    """Whether the network's loss is the error that a `Judge` measures, and that the linear model minimises."""
    network = model.network
    if model.classes is None:
        return bool(network.facts.squares and network.last == "identity")
    return bool(network.facts.is_log_loss and (network.last == "softmax" or network.outputs == 1))


def fitted_linear(rows: Rows, training: np.ndarray | None = None) -> Linear:
    """On all the rows, or more roughly on some."""
    model = rows.model
    if model.classes is None:
        # The penalty keeps a rare label from fitting its few rows.
        penalty = np.where(np.isin(np.arange(rows.X.shape[1]), rows.amounts), 1e-6, 0.1)
        return baseline.fit_least_squares(rows.X, rows.encoded.ravel(), rows.weights, training, penalty)
    fitted = baseline.fit_logistic(rows.X, rows.y, len(model.classes), rows.weights, training)
    if fitted.weights.shape[1] == model.network.outputs:
        return fitted
    return Linear(fitted.weights * [0, 1], fitted.bias * [0, 1])  # two classes, under softmax


def blended(trainings: Sequence[Training], with_linear: bool) -> Model:
    """The average of these networks' members, which must have held out the same rows."""
    rows, judge = trainings[0].rows, Judge(trainings[0])
    shares, linear = np.full(len(trainings), 1 / len(trainings)), None
    judged = len(judge.y) >= _FEWEST_ROWS and can_judge(trainings[0].model)
    wanted = len(judge.y) and (rows.model.classes is None or (judged and (with_linear or len(trainings) > 1)))
    outputs = np.array([judge.networks(training) for training in trainings]) if wanted else None
    if outputs is not None and judged:
        shares = _shares(outputs, judge.error)
    mixed = None if outputs is None else np.tensordot(shares, outputs, 1)
    if mixed is not None and judged and with_linear:
        share, joined = _towards(mixed, judge.linear(), judge.error)
        if judge.error(joined) < (1 - _GAIN) * judge.error(mixed):
            shares, mixed, linear = shares * (1 - share), joined, replace(fitted_linear(rows), share=share)
    order = [k for k in np.argsort(-shares, kind="stable") if shares[k]] or [0]
    teams = tuple(replace(trainings[k].team(), share=float(shares[k])) for k in order)
    model = rows.model.averaging(Average(teams, linear))
    if mixed is None or model.classes is not None:
        return model
    return replace(model, misses=intervals.misses(judge.values(mixed), judge.y))


def _towards(start: np.ndarray, end: np.ndarray, error: Callable[[np.ndarray], float]) -> tuple[float, np.ndarray]:
    """The best place on the way from one set of outputs to another, and the outputs there."""
    way = end - start
    found = minimize_scalar(lambda t: error(start + t * way), bounds=(0, 1), options={"xatol": 1e-4}).x
    share = min((0.0, 1.0, float(found)), key=lambda t: error(start + t * way))
    return share, start + share * way


def _shares(outputs: np.ndarray, error: Callable[[np.ndarray], float], steps: int = 12) -> np.ndarray:
    """Add whichever network most lowers the average's error, again and again. Whole steps resist overfitting."""
    counts, total = np.zeros(len(outputs)), np.zeros(outputs.shape[1:])
    for step in range(1, 1 + steps if len(outputs) > 1 else 2):
        open_to = range(len(outputs)) if np.count_nonzero(counts) < MOST_NETWORKS else np.flatnonzero(counts)
        best = min(open_to, key=lambda k: error((total + outputs[k]) / step))
        counts[best], total = counts[best] + 1, total + outputs[best]
    return counts / counts.sum()
