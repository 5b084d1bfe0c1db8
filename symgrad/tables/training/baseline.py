"""The linear models that a network has to beat. Both pass over X a block at a time, and never copy it."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import linalg, optimize, special
from scipy.sparse.linalg import LinearOperator, lsqr

from symgrad.cache import compile
from symgrad.language.catalogue import default_loss
from symgrad.language.network import Dense, Network

# Up to this many inputs, XᵀX is cheap to form and to factor.
_NARROW = 2000


def least_squares(
    X: np.ndarray, y: np.ndarray, X_new: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Predictions for `X_new`. Of equally good weights, the shortest are taken."""
    mean, centre = _mean(X, sample_weight), np.average(y, weights=sample_weight)
    root = 1.0 if sample_weight is None else np.sqrt(sample_weight)
    if X.shape[1] <= _NARROW:
        # X is rounded to float32, so a direction below a millionth of the largest is noise.
        w = np.linalg.lstsq(_gram(X, mean, sample_weight), _back(X, mean, root**2 * (y - centre)), rcond=1e-12)[0]
    else:
        centred = LinearOperator(
            X.shape, lambda w: root * _times(X, mean, w), lambda r: _back(X, mean, root * r), dtype=np.float64
        )
        w = lsqr(centred, root * (y - centre), atol=1e-10, btol=1e-10)[0]
    return _times(X_new, mean, w) + centre


def quantile(
    X: np.ndarray, y: np.ndarray, level: float, X_new: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Predictions for `X_new` of a linear quantile regression, by reweighted least squares.

    Each round lowers the pinball loss. A large table gets fewer, and the intercept is exact after any number.
    """
    given, unit = np.ones(len(y)) if sample_weight is None else sample_weight, np.abs(y).max() or 1.0
    y = y / unit
    aims, weights = y, given
    for left in reversed(range(int(np.clip(10**10 / (X.size * (X.shape[1] + 50)), 1, 100)))):
        fitted = least_squares(X, aims, X, weights)
        shift = np.quantile(y - fitted, level, weights=given, method="inverted_cdf")
        misses = np.abs(y - fitted - shift)
        if not left or not misses.any():
            break
        # The parabola that touches the loss at each row's miss, and lies above it everywhere.
        misses += 1e-3 * misses.mean()
        aims, weights = y + (2 * level - 1) * misses, given / misses
    return unit * (least_squares(X, aims, X_new, weights) + shift)


def logistic(
    X: np.ndarray, y: np.ndarray, classes: int, X_new: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Class probabilities for `X_new`, from the weights that minimise Σ −log p + ½‖w‖²."""
    mean, (n, p) = _mean(X, sample_weight), X.shape
    outputs = 1 if classes == 2 else classes
    # The search runs in coordinates where the inputs are uncorrelated, and so takes tens of steps, not thousands.
    curvature = 0.05
    root = linalg.cholesky((curvature * _gram(X, mean, sample_weight) + np.eye(p)) / n) if p <= _NARROW else None

    last = Dense(1 if outputs == 1 else "K", "sigmoid" if outputs == 1 else "softmax", ridge="ridge")
    compiled = compile(Network("p", [last], default_loss(last.activation), reduction="sum"), dtype="float64")
    bound = cache(lambda rows: compiled.bind(p=p, ridge=rows / n / 2, **{"K": outputs} if outputs > 1 else {}))
    module = bound(n)

    def unmixed(v: np.ndarray, transposed: int) -> np.ndarray:
        return v if root is None else linalg.solve_triangular(root, v, trans=transposed)

    def weights(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return unmixed(v[outputs:].reshape(p, outputs), 0), v[:outputs] / np.sqrt(curvature)

    def objective(v: np.ndarray) -> tuple[float, np.ndarray]:
        W, b = weights(v)
        theta = module.pack({"W1": W.T, "b1": b})
        cost, gradient = 0.0, np.zeros_like(theta)
        for rows, block in _blocks(X, mean):
            # Each block has its share of the penalty.
            weighed = None if sample_weight is None else sample_weight[rows]
            more, slope = bound(len(block)).backward(theta, block, y[rows], sample_weight=weighed)
            cost, gradient = cost + more, gradient + slope
        named = module.unpack(gradient)
        return cost / n, np.concatenate([named["b1"] / np.sqrt(curvature), unmixed(named["W1"].T, 1).ravel()]) / n

    limits = {"gtol": 1e-7, "ftol": 1e-14, "maxiter": 20_000, "maxfun": 40_000, "maxcor": 20}
    best = optimize.minimize(objective, np.zeros((p + 1) * outputs), jac=True, method="L-BFGS-B", options=limits)
    W, b = weights(best.x)
    return np.exp(_log_probabilities(_times(X_new, mean, W) + b))


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:
        return special.log_expit(logits * [-1, 1])
    return special.log_softmax(logits, axis=1)


def _blocks(X: np.ndarray, mean: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(256, 2**17 // X.shape[1])
    for start in range(0, len(X), step):
        yield slice(start, start + step), X[start : start + step] - mean


def _mean(X: np.ndarray, sample_weight: np.ndarray | None) -> np.ndarray:
    if sample_weight is None:
        return X.mean(axis=0, dtype=np.float64)
    return _back(X, np.zeros(X.shape[1]), sample_weight) / sample_weight.sum()


def _gram(X: np.ndarray, mean: np.ndarray, sample_weight: np.ndarray | None = None) -> np.ndarray:
    root = None if sample_weight is None else np.sqrt(sample_weight)[:, None]
    blocks = (block if root is None else root[rows] * block for rows, block in _blocks(X, mean))
    return np.asarray(sum(block.T @ block for block in blocks))


def _times(X: np.ndarray, mean: np.ndarray, w: np.ndarray) -> np.ndarray:
    return np.concatenate([block @ w for _, block in _blocks(X, mean)])


def _back(X: np.ndarray, mean: np.ndarray, r: np.ndarray) -> np.ndarray:
    return np.asarray(sum(block.T @ r[rows] for rows, block in _blocks(X, mean)))
