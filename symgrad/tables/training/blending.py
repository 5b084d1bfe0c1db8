"""Giving each network and the linear model its share of an average, by rows that they did not train on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

import numpy as np
from scipy.optimize import minimize_scalar

from symgrad.models import intervals, logits
from symgrad.models.average import Average
from symgrad.models.model import Model
from symgrad.tables.training.members import Training
from symgrad.tables.training.splits import Pair

_GAIN = 0.01  # of the error, for which the linear model is worth its unbounded answers
_MUCH = 0.2  # of the answer
_FEWEST_ROWS = 10
MOST_NETWORKS = 4  # with a share, since each adds its members to the file and to every prediction
_CELLS = 2**24  # that the linear model's trials may pass over, if there are several


class Judge:
    """The rows that some member has held out. Outputs for them are scaled targets, or logits."""

    def __init__(self, first: Training) -> None:
        self.rows, self.members = first.rows, sorted(first.fits)
        rows = self.rows
        self.divisions = [] if rows.validation else [first.unseen(k) for k in self.members]
        self.held = reduce(np.union1d, (held for _, held in self.divisions), np.empty(0, np.int64))
        weights = [] if rows.weights is None else [rows.weights[self.held]]
        self.y, *weights = rows.validation[1:] if rows.validation else (rows.y[self.held], *weights)
        self.weights, self.encoded = weights[0] if weights else None, rows.model.encode(self.y)

    def networks(self, training: Training) -> np.ndarray:
        """Each row's outputs, from the members that held it out."""
        model = training.model if training.model.classes is None else training.model.up_to_logits
        forwards = [partial(model.module.forward, training.fits[k].theta) for k in self.members]
        if self.rows.validation:
            U = self.rows.validation[0] if training.basis is None else training.basis(self.rows.validation[0])
            outputs = np.mean([forward(U) for forward in forwards], axis=0, dtype=np.float64).reshape(len(U), -1)
        else:
            outputs = self._gathered(zip(forwards, self.divisions), training.U)
            del training.U  # each network's is as large as the table
        return outputs + self.linear if training.on_residuals else outputs

    @cached_property
    def linear(self) -> np.ndarray:
        """The same from the linear model. Neighbouring members' rows are held out together, to save time."""
        rows = self.rows
        if rows.validation:
            return rows.linear.outputs(rows.validation[0])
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
        return self._gathered(((rows.fitted_linear(each[0]).outputs, each) for each in divisions), rows.X)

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


def blended(trainings: Sequence[Training], with_linear: bool) -> Model:
    """The average of these networks' members, which must have held out the same rows."""
    judge, model = Judge(trainings[0]), trainings[0].model
    shares, linear, mixed = np.full(len(trainings), 1 / len(trainings)), 0.0, None
    if len(judge.y) >= _FEWEST_ROWS and can_judge(model) and (with_linear or len(trainings) > 1):
        outputs = [judge.networks(training) for training in trainings]
        shares, linear, mixed = _mixed(judge, outputs, with_linear)
        # Where a line explains much, networks may do better on what it leaves, since it reaches where they level off.
        if model.classes is None and _MUCH < linear < 0.99 and trainings[0].earlier is None:
            best = trainings[k := int(shares.argmax())]
            (second := Training(best.rows, best.network, best.arguments | {"residuals": True})).run()
            outputs[k] = judge.networks(second)
            if judge.error((better := _mixed(judge, outputs, with_linear))[2]) < judge.error(mixed):
                trainings, (shares, linear, mixed) = [*trainings[:k], second, *trainings[k + 1 :]], better
    elif len(judge.y) and model.classes is None:
        mixed = np.mean([judge.networks(training) for training in trainings], axis=0)
    model = average_of(trainings, shares, linear)
    if mixed is None or model.classes is not None:
        return model
    return replace(model, misses=intervals.misses(judge.values(mixed), judge.y))


def average_of(trainings: Sequence[Training], shares: Sequence[float] | np.ndarray, linear: float = 0.0) -> Model:
    """The largest share comes first. Networks that learnt the linear model's residuals bring it with them."""
    rows, order = trainings[0].rows, [k for k in np.argsort(np.negative(shares), kind="stable") if shares[k]] or [0]
    teams = tuple(replace(trainings[k].team(), share=float(shares[k])) for k in order)
    linear += sum(team.share for k, team in zip(order, teams) if trainings[k].on_residuals)
    return rows.model.averaging(Average(teams, replace(rows.linear, share=linear) if linear else None))


def _mixed(judge: Judge, outputs: Sequence[np.ndarray], with_linear: bool) -> tuple[np.ndarray, float, np.ndarray]:
    """The networks' shares, the linear model's, and the outputs that those give."""
    shares = _shares(np.array(outputs), judge.error)
    mixed = np.tensordot(shares, outputs, 1)
    if with_linear:
        share, joined = _towards(mixed, judge.linear, judge.error)
        if judge.error(joined) < (1 - _GAIN) * judge.error(mixed):
            return shares * (1 - share), share, joined
    return shares, 0.0, mixed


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
        open_to = np.flatnonzero(counts + (np.count_nonzero(counts) < MOST_NETWORKS))
        best = min(open_to, key=lambda k: error((total + outputs[k]) / step))
        counts[best], total = counts[best] + 1, total + outputs[best]
    return counts / counts.sum()
