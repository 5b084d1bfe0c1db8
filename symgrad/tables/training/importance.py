"""How much the test error rises when one of the table's columns is shuffled."""

import numpy as np

from symgrad.models.model import Model
from symgrad.tables.encoding.features import spans
from symgrad.tables.training import scores
from symgrad.tables.training.problem import Problem

MOST_ROWS = 10_000  # predicted for each column, over all its shuffles
FEWEST_ROWS = 50
MOST_SHUFFLES = 10
_USUAL_WORK = 2 * 10**11  # rows × columns × weights
_MOST_CELLS = 2 * 10**9  # rows × columns × inputs, at the fewest rows


def check(problem: Problem) -> None:
    """Refuse what cannot be measured, without waiting for a model."""
    tested, columns = len(problem.y_test), len(problem.encoder.features)
    if tested < 2:
        raise ValueError("--importance needs at least 2 test rows; hold some out with --test")
    if min(tested, FEWEST_ROWS) * columns * problem.encoder.width > _MOST_CELLS:
        raise ValueError(f"--importance would take too long on {columns:,} columns; leave it out, or use fewer")


def sizes(problem: Problem, model: Model) -> tuple[int, int]:
    """How many test rows are used, and how often each column is shuffled."""
    weights = sum(fit.theta.size for team in model.parts.teams for fit in team.fits)
    # However small the network, each input is first copied and scaled.
    work = len(problem.encoder.features) * (weights + 100 * problem.encoder.width)
    afforded = min(MOST_ROWS, max(FEWEST_ROWS, _USUAL_WORK // work))
    rows = min(len(problem.y_test), afforded)
    return rows, min(MOST_SHUFFLES, afforded // rows)


def by_column(problem: Problem, model: Model) -> dict[str, float]:
    """The largest first. All the inputs that a column gives move together."""
    count, shuffles = sizes(problem, model)
    rng = np.random.default_rng([problem.description.seed, 4])
    sample = rng.choice(len(problem.y_test), count, replace=False)
    rows, donors = np.tile(sample, shuffles), np.concatenate([rng.permutation(sample) for _ in range(shuffles)])
    X, y = problem.X_test[rows], problem.y_test[rows]
    weights = None if problem.weights_test is None else problem.weights_test[rows]

    def error() -> float:
        found = scores.of(model, X, y, weights)
        return found[scores.error_name(found)] or 0.0

    usual, rises, features = error(), {}, problem.encoder.features
    for feature, own in zip(features, spans(features)):
        inputs = slice(own.start, own.stop)
        X[:, inputs] = problem.X_test[donors, inputs]
        rises[feature.column] = error() - usual
        X[:, inputs] = problem.X_test[rows, inputs]
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
