"""The network and the fit for a table of a given size. benchmarks/accuracy.py measures them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgrad.tables.training import baseline
from symgrad.tables.training.problem import Problem

# Below this many training rows, a validation share is too small to trust, and too dear to give up.
TINY = 100
SMALL = 1000
LARGE = 100_000
WIDTH = 128
_RATES = {"adam": 2e-3, "adamw": 2e-3, "rmsprop": 1e-3, "momentum": 5e-3, "sgd": 2e-2}


def network(
    problem: Problem, optimizer: str | None = None, hidden: int | Sequence[int] | None = None
) -> dict[str, Any]:
    """Arguments of `stack`. Every table gets the same depth and activation, and so the same compiled module."""
    rows, noisy = len(problem.X), _noisiness(problem)
    widths = [WIDTH // 2 if rows < LARGE // 5 else WIDTH, WIDTH] if hidden is None else np.atleast_1d(hidden).tolist()
    dropout = 0.0 if optimizer == "lbfgs" else noisy * (0.2 if rows < SMALL // 2 else 0.1 if rows < LARGE else 0.0)
    chosen = {"hidden": widths, "activation": "relu", "dropout": round(dropout, 2)}
    # A fixed prior on the weights counts for less in the mean cost as the rows grow.
    if optimizer == "lbfgs" or not widths:
        return chosen | {"ridge": float(f"{noisy * (1.0 if rows < SMALL else 0.5) / rows:.2g}")}
    # Most inputs and bins do not matter, and a lasso on the first layer lets the network drop them.
    lasso = noisy * (1.0 if problem.classes else 0.25) / max(rows, SMALL)
    chosen |= {"ridge": float(f"{noisy * 0.5 / rows:.2g}")} if rows < SMALL // 2 else {}
    return chosen | {"lasso": [float(f"{lasso:.2g}"), *[0.0] * len(widths)]}


def average(rows: int) -> dict[str, Any]:
    """Members pay less as the rows grow, and cost more. So do bins."""
    members = 8 if rows < LARGE // 2 else 4 if rows < 2 * LARGE else 2
    return {"members": members, "bins": int(np.clip(rows // 25 - 10, 1, 24)), "linear": True}


def _noisiness(problem: Problem) -> float:
    """1, or less where least squares leaves under a tenth of the training variance: little noise needs little guard."""
    X, y = problem.X, problem.y
    if problem.classes or not 2 * X.shape[1] + 2 < len(X) < LARGE or not np.ptp(y):
        return 1.0
    y = y / np.abs(y).max()
    unexplained = np.sum((baseline.least_squares(X, y, X) - y) ** 2) / (len(X) - X.shape[1] - 1) / y.var()
    return float(np.clip(10 * unexplained, 0.01, 1))


def ruled_out(given: dict[str, Any]) -> tuple[str, ...]:
    """What a search must leave alone, since the optimiser that is `given` refuses it or has no use for it."""
    return ("dropout", "lasso", "noise", "batch_size", "learning_rate") if given.get("optimizer") == "lbfgs" else ()


def fit(rows: int, given: dict[str, Any]) -> dict[str, Any]:
    """Arguments of `fit`: those `given`, and others that suit them."""
    share = 0 if rows < TINY else 0.15 if rows < SMALL else 0.1
    if given.get("members", 1) > 1 and TINY // 3 < rows < LARGE:  # what one member holds out, the others train on
        share = 0.125
    # Averaging smooths out the noise of a bolder fit.
    bold = given.get("members", 1) > 1 and rows >= SMALL // 2 and "batch_size" not in given
    chosen: dict[str, Any] = {
        "batch_size": 256 if rows >= LARGE else 128 if bold else 64 if rows >= SMALL else 32,
        "learning_rate": _RATES.get(given.get("optimizer", "adam"), 1e-3) * (2 if bold and rows < LARGE // 5 else 1),
        "validation": share,
        "on_plateau": "reduce",
    } | given
    if given.get("optimizer") == "lbfgs":
        return {"validation": chosen["validation"]} | given
    updates = math.ceil(rows / max(1, chosen["batch_size"] or rows))  # an epoch
    least = 10 if given.get("members", 1) > 1 else 15
    chosen.setdefault("patience", 5 if rows >= LARGE and updates > 100 else min(100, max(least, 300 // updates)))
    if chosen["on_plateau"] == "reduce" and chosen["learning_rate"] > 0:
        chosen.setdefault("min_learning_rate", chosen["learning_rate"] / 10)
    if chosen["validation"] in (0, "0") or chosen.get("schedule"):
        chosen.setdefault("epochs", max(50, 2000 // updates))
    return chosen
