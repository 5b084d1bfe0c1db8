"""How well a model, and the linear baseline, predict the test rows."""

from functools import partial

import numpy as np

from symgrad.language.catalogue import named_loss
from symgrad.models.model import Model
from symgrad.tables.training import baseline
from symgrad.tables.training.problem import Problem

Metrics = dict[str, float | None]

# A probability of 0 for the true class would make the whole log loss infinite.
_LEAST_PROBABILITY = 1e-15


def predictions(model: Model, X: np.ndarray) -> np.ndarray:
    """Amounts in the user's units, or a probability for each class, from scaled inputs."""
    return model.predict(X, scaled=True) if model.classes is None else model.predict_proba(X, scaled=True)


def quantile_of(model: Model) -> float | None:
    """The quantile that the model predicts, if its loss is `pinball`."""
    name, constant = named_loss(model.network.loss or "") or (None, None)
    return constant if name == "pinball" else None


def of(model: Model, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Metrics:
    """The model's scores on scaled inputs."""
    return metrics(y, predictions(model, X), weights, quantile_of(model))


def metrics(
    y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, quantile: float | None = None
) -> Metrics:
    """The scores of `predictions`. R² and AUC are None where y never varies."""
    mean = partial(_mean, weights=weights)
    if predicted.ndim == 2:
        chance = np.maximum(predicted[np.arange(len(y)), y], _LEAST_PROBABILITY)
        ranking = {"auc": _auc(y, predicted[:, 1], weights)} if predicted.shape[1] == 2 else {}
        return {"accuracy": mean(predicted.argmax(axis=1) == y), "log_loss": mean(-np.log(chance)), **ranking}
    unit = float(np.abs(y).max()) or 1.0  # so that no square overflows
    errors, own = (predicted - y) / unit, {}
    if quantile is not None:
        own = {"pinball": unit * mean(errors * ((errors > 0) - quantile)), "coverage": mean(y <= predicted)}
    squared = mean(errors**2)
    r2 = 1 - squared / mean((y / unit - mean(y / unit)) ** 2) if np.ptp(y) else None
    return {**own, "rmse": unit * squared**0.5, "mae": unit * mean(np.abs(errors)), "r2": r2}


def error_name(scores: Metrics) -> str:
    """The one of these scores that stands for the model's error."""
    return next(name for name in ("pinball", "log_loss", "rmse") if name in scores)


def linear(problem: Problem, quantile: float | None = None) -> Metrics:
    """The baseline's scores, from the same inputs, rows and weights."""
    X, y, X_test, weights = problem.X, problem.y, problem.X_test, problem.weights
    if problem.classes is not None:
        predicted = baseline.logistic(X, y, problem.classes, X_test, weights)
    elif quantile is not None:
        predicted = baseline.quantile(X, y, quantile, X_test, weights)
    else:
        predicted = baseline.least_squares(X, y, X_test, weights)
    return metrics(problem.y_test, predicted, problem.weights_test, quantile)


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.average(values, weights=weights))


def _auc(y: np.ndarray, chance: np.ndarray, weights: np.ndarray | None) -> float | None:
    """How often a row of the second class has a higher chance than one of the first. A tie counts as half."""
    if not np.ptp(y):
        return None
    places = np.unique(chance, return_inverse=True)[1]
    first, second = (np.bincount(places, (y == k) * (1.0 if weights is None else weights)) for k in (0, 1))
    return float(second @ (np.cumsum(first) - first / 2) / (first.sum() * second.sum()))
