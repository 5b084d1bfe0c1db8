"""The reference, in the shape of a generated module."""

from typing import Any

import numpy as np

from symgrad.reference import draws, fitting
from symgrad.reference.backpropagation import Stack
from symgrad.reference.functions import Pair
from symgrad.reference.optimisers import Optimiser


class Trainer(Stack):
    """Trains a `Network` of dense, convolutional, pooling, embedding and plain recurrent layers in float64.

    It trusts its arguments. `values` gives what `bind` would be given. `formulas` maps the text of each formula
    activation or loss to two NumPy functions, its value and its slope: of z for an activation, of (f, y) for a loss.
    """

    split = staticmethod(draws.split)

    def __init__(
        self, network: Any, *, values: dict[str, Any] | None = None, formulas: dict[str, Pair] | None = None
    ) -> None:
        super().__init__(network, values or {}, formulas or {})

    def forward(self, theta: Any, X: Any) -> np.ndarray:
        _, h = self.forward_pass(self.unpack(theta), np.asarray(X, float).reshape(-1, *self.outputs[0]), {})
        return h[self.depth]

    def cost(self, theta: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self.objective(theta, self.examples(X, y, sample_weight))

    def backward(
        self, theta: Any, X: Any, y: Any, masks: Any = None, sample_weight: Any = None
    ) -> tuple[float, np.ndarray]:
        theta, rows = np.asarray(theta, float), self.examples(X, y, sample_weight)
        kept = slice(None) if sample_weight is None else np.flatnonzero(sample_weight)
        masks = {
            site: np.asarray(mask)[kept] if np.ndim(mask) > len(self.shape_at(site)) else mask
            for site, mask in (masks or {}).items()
        }
        cost, gradient = self.backpropagate(theta, rows, masks)
        slopes = 2 * self.ridge * theta + self.lasso * np.sign(theta)
        return cost / self.divisor(rows) + self.penalty(theta), gradient / self.divisor(rows) + slopes

    def sgd_step(self, theta: Any, X: Any, y: Any, learning_rate: float) -> np.ndarray:
        theta, rows = np.asarray(theta, float), self.examples(X, y)
        gradient = self.backpropagate(theta, rows, {})[1] / self.divisor(rows) + 2 * self.ridge * theta
        return Optimiser("sgd").step(theta, gradient, learning_rate, self.lasso)

    def fit(self, X: Any, y: Any, *, resume: fitting.Fit | None = None, **options: Any) -> fitting.Fit:
        """A resumed run keeps its rows and its options, but for `epochs` and `callback`."""
        if resume is not None:
            return fitting.resume(resume, options.get("epochs"), options.get("callback"))
        return fitting.fit(self, X, y, fitting.Options(**options))
