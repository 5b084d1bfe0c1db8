"""How well a model, and the linear baseline, predict the test rows."""

import numpy as np

from symgrad.models.model import Model
from symgrad.tables.training import baseline
from symgrad.tables.training.problem import Problem

Metrics = dict[str, float | None]

# A probability of 0 for the true class would make the whole log loss infinite.
_LEAST_PROBABILITY = 1e-15


def predictions(model: Model, X: np.ndarray) -> np.ndarray:
    """Amounts in the user's units, or a probability for each class, from scaled inputs."""
    return model.predict(X, scaled=True) if model.classes is None else model.predict_proba(X, scaled=True)


def metrics(y: np.ndarray, predicted: np.ndarray) -> Metrics:
    """The scores of `predictions`. R² is None where y never varies."""
    if predicted.ndim == 2:
        chance = np.maximum(predicted[np.arange(len(y)), y], _LEAST_PROBABILITY)
        return {"accuracy": float(np.mean(predicted.argmax(axis=1) == y)), "log_loss": float(np.mean(-np.log(chance)))}
    unit = float(np.abs(y).max()) or 1.0  # so that no square overflows
    errors = (predicted - y) / unit
    squared = float(np.mean(errors**2))
    r2 = 1 - squared / float(np.var(y / unit)) if np.ptp(y) else None
    return {"rmse": unit * squared**0.5, "mae": unit * float(np.mean(np.abs(errors))), "r2": r2}


def linear(problem: Problem) -> Metrics:
    """The baseline's scores, from the same inputs and the same rows."""
    if problem.classes is None:
        return metrics(problem.y_test, baseline.least_squares(problem.X, problem.y, problem.X_test))
    return metrics(problem.y_test, baseline.logistic(problem.X, problem.y, problem.classes, problem.X_test))
