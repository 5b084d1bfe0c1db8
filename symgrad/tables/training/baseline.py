"""The linear models that a network has to beat. They pass over X a block at a time, and never copy a large one."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import linalg, optimize, special
from scipy.sparse.linalg import LinearOperator, lsqr

from symgrad.cache import compile
from symgrad.language.catalogue import default_loss
from symgrad.language.network import Dense, Network
from symgrad.models.average import Linear
from symgrad.models.blocks import blocks

# Up to this many inputs, XᵀX is cheap to form and to factor.
_NARROW = 2000
_KEPT = 2**23  # cells, up to which the centred rows are made only once


def least_squares(
    X: np.ndarray, y: np.ndarray, X_new: np.ndarray, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Predictions for `X_new`."""
    return fit_least_squares(X, y, sample_weight).outputs(X_new)[:, 0]


def fit_least_squares(
    X: np.ndarray,
    y: np.ndarray,
    sample_weight: np.ndarray | None = None,
    rows: np.ndarray | None = None,
    penalty: np.ndarray | None = None,
) -> Linear:
    """Each weight's square costs its `penalty` times the share of the variance that is left unexplained.

    Without one, the shortest of equally good weights are taken.
    """
    data = _Centred(X, y, sample_weight, rows)
    centre = np.average(data.y.astype(np.float64), weights=data.weights)
    root = 1.0 if data.weights is None else np.sqrt(data.weights)
    if X.shape[1] > _NARROW:
        shape = len(data.y), X.shape[1]
        centred = LinearOperator(shape, lambda w: root * data.times(w), lambda r: data.back(root * r), dtype=np.float64)
        w = lsqr(centred, root * (data.y - centre), atol=1e-10, btol=1e-10)[0]
    else:
        gram, right = data.gram(), data.back(root**2 * (data.y - centre))
        # X is rounded to float32, so a direction below a millionth of the largest is noise.
        if penalty is None:
            w = np.linalg.lstsq(gram, right, rcond=1e-12)[0]
        else:
            total, noise = np.sum((root * (data.y - centre)) ** 2) or 1.0, 0.1
            for _ in range(2):
                w = linalg.cho_solve(
                    linalg.cho_factor(gram + np.diag(noise * penalty + 1e-12 * gram.trace() + 1e-9)), right
                )
                noise = max(1 - w @ (2 * right - gram @ w) / total, 0)
    return Linear(w[:, None], np.array([centre - data.mean @ w]))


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
    """Class probabilities for `X_new`."""
    return np.exp(_log_probabilities(fit_logistic(X, y, classes, sample_weight).outputs(X_new)))


def fit_logistic(
    X: np.ndarray, y: np.ndarray, classes: int, sample_weight: np.ndarray | None = None, rows: np.ndarray | None = None
) -> Linear:
    """The weights that minimise Σ −log p + ½‖w‖². A fit on some `rows` is only a trial, and stops sooner."""
    data, outputs = _Centred(X, y, sample_weight, rows), 1 if classes == 2 else classes
    n, p = len(data.y), X.shape[1]
    # The search runs in coordinates where the inputs are uncorrelated, and so takes tens of steps, not thousands.
    curvature = 0.05
    root = linalg.cholesky((curvature * data.gram() + np.eye(p)) / n) if p <= _NARROW else None

    last = Dense(1 if outputs == 1 else "K", "sigmoid" if outputs == 1 else "softmax", ridge="ridge")
    compiled = compile(Network("p", [last], default_loss(last.activation), reduction="sum"), dtype="float64")
    bound = cache(lambda rows: compiled.bind(p=p, ridge=rows / n / 2, **{"K": outputs} if outputs > 1 else {}))
    module = bound(n)

    def unmixed(v: np.ndarray, transposed: int) -> np.ndarray:
        return v if root is None else linalg.solve_triangular(root, v, trans=transposed, check_finite=False)

    def weights(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return unmixed(v[outputs:].reshape(p, outputs), 0), v[:outputs] / np.sqrt(curvature)

    def objective(v: np.ndarray) -> tuple[float, np.ndarray]:
        W, b = weights(v)
        theta = module.pack({"W1": W.T, "b1": b})
        cost, gradient = 0.0, np.zeros_like(theta)
        for part, block in data.blocks():
            # Each block has its share of the penalty.
            weighed = None if data.weights is None else data.weights[part]
            more, slope = bound(len(block)).backward(theta, block, data.y[part], sample_weight=weighed)
            cost, gradient = cost + more, gradient + slope
        named = module.unpack(gradient)
        return cost / n, np.concatenate([named["b1"] / np.sqrt(curvature), unmixed(named["W1"].T, 1).ravel()]) / n

    limits = {"gtol": 1e-7, "ftol": 1e-14, "maxiter": 20_000, "maxfun": 40_000, "maxcor": 20}
    limits |= {} if rows is None else {"ftol": 1e-4, "maxiter": 40}
    best = optimize.minimize(objective, np.zeros((p + 1) * outputs), jac=True, method="L-BFGS-B", options=limits)
    W, b = weights(best.x)
    return Linear(W, b - data.mean @ W)


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:
        return special.log_expit(logits * [-1, 1])
    return special.log_softmax(logits, axis=1)


class _Centred:
    """Some `rows` of X, or all, less their mean and in float64."""

    def __init__(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray | None) -> None:
        chosen = slice(None) if rows is None else rows
        self.X, self.rows, self.y, self.weights = X, rows, y[chosen], None if weights is None else weights[chosen]
        shares = np.ones(len(self.y)) if self.weights is None else self.weights
        self.mean, self.kept = np.zeros(X.shape[1]), None
        self.mean = self.back(shares) / shares.sum()
        self.kept = list(self.blocks()) if len(self.y) * X.shape[1] <= _KEPT else None

    def blocks(self) -> Iterable[tuple[slice, np.ndarray]]:
        parts = blocks(len(self.y), self.X.shape[1], fewest=256)
        return self.kept or (
            (part, self.X[part if self.rows is None else self.rows[part]] - self.mean) for part in parts
        )

    def gram(self) -> np.ndarray:
        root = None if self.weights is None else np.sqrt(self.weights)[:, None]
        weighed = (block if root is None else root[part] * block for part, block in self.blocks())
        return np.asarray(sum(block.T @ block for block in weighed))

    def times(self, w: np.ndarray) -> np.ndarray:
        return np.concatenate([block @ w for _, block in self.blocks()])

    def back(self, r: np.ndarray) -> np.ndarray:
        return np.asarray(sum(block.T @ r[part] for part, block in self.blocks()))
