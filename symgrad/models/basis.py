"""What a table's networks take in place of its scaled inputs: each amount bounded, and its quantile bins."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from symgrad.models.blocks import blocks
from symgrad.models.extremes import SLIVER, SWAMPED, bulk, width

BOUND = 3.0
_BIN = 0.3  # a bin runs from minus this to plus this
_FAR = 1e4  # bounded, this is BOUND to the last digit, and its square fits float32
_SAMPLE = 50_000  # rows that the quantiles are taken from


@dataclass(frozen=True, eq=False)
class Basis:
    """Column j is v = (x[sources[j]] − centre[j]) · slope[j], clipped to ±limit[j]. The last three are float32.

    The first `smooth` columns then become v / √(1 + (v/3)²).
    """

    sources: np.ndarray
    centre: np.ndarray
    slope: np.ndarray
    limit: np.ndarray
    smooth: int

    @classmethod
    def learn(cls, X: np.ndarray, amounts: np.ndarray, flags: np.ndarray, bins: int) -> Basis:
        """`amounts` and `flags` number the columns of X that are used. A flag is a 0/1, and stays as it is."""
        rows = np.random.default_rng(0).choice(len(X), _SAMPLE, replace=False) if len(X) > _SAMPLE else slice(None)
        smooth, ramps = [], []
        for j in amounts:
            x = np.sort(X[rows, j]).astype(np.float64)
            low, median, high = _quantiles(x, 4)[1:4]
            # The inputs are standardised, but a few far values may have set that scale.
            inner = bulk(x)
            unit = inner.std() if len(inner) > 8 and 0 < width(inner) < SWAMPED else 1.0
            # A column that is nearly all one value has no quartiles to go by.
            reach = width(inner if 0 < width(inner) < SLIVER else x) / 2
            smooth.append((j, median, 1 / max(high - low or reach, 0.5 * unit), _FAR))
            edges = _quantiles(x, bins)
            edges = edges[np.diff(edges, prepend=-np.inf) > 1e-5 * unit]
            if len(edges) > 2 and ((x > x[0]) & (x < x[-1])).any():
                ramps += [(j, (a + b) / 2, 2 * _BIN / (b - a), _BIN) for a, b in pairwise(edges)]
        sources, *numbers = np.transpose([*smooth, *ramps, *((j, 0, 1, 1) for j in flags)])
        centre, slope, limit = np.array(np.minimum(numbers, np.finfo(np.float32).max), np.float32, order="C")
        return cls(sources.astype(np.int64), centre, slope, limit, len(smooth))

    def __len__(self) -> int:
        return len(self.sources)

    def check(self, inputs: int) -> None:
        numbers, sources = (self.centre, self.slope, self.limit), self.sources
        sound = sources.ndim == 1 and sources.dtype.kind == "i" and bool(((sources >= 0) & (sources < inputs)).all())
        sound = sound and all(each.shape == sources.shape and each.dtype == np.float32 for each in numbers)
        if not (sound and isinstance(self.smooth, int) and 0 <= self.smooth <= len(sources)):
            raise ValueError(f"the basis does not fit the model's {inputs} inputs")

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """For scaled rows, in float32."""
        U = np.empty((len(X), len(self)), np.float32)
        for rows in blocks(len(X), len(self)):
            block, v = X[rows].astype(np.float32, copy=False), U[rows]
            if not np.isfinite(block).all():  # clipping would hide it
                row, column = np.argwhere(~np.isfinite(block))[0]
                raise ValueError(f"X has {block[row, column]} in row {rows.start + row}, column {column}")
            block.take(self.sources, axis=1, out=v, mode="clip")
            v -= self.centre
            with np.errstate(over="ignore"):
                v *= self.slope
            np.maximum(np.minimum(v, self.limit, out=v), -self.limit, out=v)
            v[:, : self.smooth] /= np.sqrt(1 + np.square(v[:, : self.smooth] / BOUND))
        return U


def _quantiles(ordered: np.ndarray, parts: int) -> np.ndarray:
    return np.interp(np.linspace(0, len(ordered) - 1, parts + 1), np.arange(len(ordered)), ordered)


class WithBasis:
    """A network's generated functions, for scaled rows that have yet to go through its basis."""

    def __init__(self, module: Any, basis: Basis, inputs: int) -> None:
        self._module, self._basis, self._inputs = module, basis, inputs

    def __getattr__(self, name: str) -> Any:
        if name == "input_gradient":
            raise AttributeError("a model with bins has no input_gradient; train with bins=0, or ask for importance")
        function = getattr(self.__dict__["_module"], name)
        if name in ("forward", "cost", "backward", "hvp", "sgd_step"):
            return lambda theta, X, *rest, **named: function(theta, self._columns(X), *rest, **named)
        return function

    def fit(self, X: Any, y: Any = None, **options: Any) -> Any:
        if isinstance(held := options.get("validation"), tuple | list):
            options["validation"] = (self._columns(held[0]), *held[1:])
        return self._module.fit(self._columns(X), y, **options)

    def _columns(self, X: Any) -> np.ndarray:
        X = np.asarray(X, np.float32)
        if X.shape[1:] != (self._inputs,):
            raise ValueError(f"X must be rows × {self._inputs} inputs, and its shape is {X.shape}")
        return self._basis(X)
