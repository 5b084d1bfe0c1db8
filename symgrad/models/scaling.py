"""Filling, centring and scaling numeric columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from symgrad.models.blocks import blocks

# Entries worked on at once. A block in float64 stays in the cache, and a big table is never copied whole.
BLOCK = 1 << 15
FAR = 10  # scales from the centre


@dataclass(frozen=True, eq=False)
class Scaling:
    """Column j becomes (x − centre[j]) / scale[j], after a NaN has become fill[j]. All three are float64.

    A fill of NaN leaves gaps for the network to refuse. A scale of infinity silences a column that was constant
    in training: its weights were never fitted, so a new value must not reach them.
    """

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, width: int) -> Scaling:
        return cls(np.full(width, np.nan), np.zeros(width), np.ones(width))

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        rows: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        fill: bool = True,
        keep_binary: bool = True,
        silence_constant: bool = True,
    ) -> Scaling:
        """The mean and standard deviation of each column of X[rows], with NaN as missing.

        `rows` holds row numbers, and `weights` has an entry for each row of X. Gaps are filled with the mean.
        Columns of zeros and ones are left as they are.
        """
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights) if rows is None else rows[weights[rows] != 0]
        low, high = _range(X, rows)
        # Values that differ only by rounding, such as 0.3 and 0.1 + 0.2, are one value.
        constant = high / 2 - low / 2 <= np.finfo(float).eps * np.maximum(abs(low), abs(high))
        # Moments are taken of values brought into [−1, 1], so that no offset cancels and no square overflows.
        middle, reach = low / 2 + high / 2, np.where(constant, 1.0, high / 2 - low / 2)
        binary = (low == 0) & (high == 1) & keep_binary
        count, total, squares = np.zeros((3, X.shape[1]))
        for chosen in _blocks(X, rows):
            z = X[chosen].astype(np.float64)
            z -= middle
            z /= reach
            w = np.ones(len(z)) if weights is None else weights[chosen]
            missing = np.isnan(z)
            if binary.any():
                binary &= ((abs(z) == 1) | missing).all(axis=0)
            if missing.any():
                z[missing] = 0
                count += w @ ~missing
            else:
                count += w.sum()
            total += w @ z
            squares += w @ np.square(z, out=z)
        count[count == 0] = 1
        mean = middle + reach * (total / count)
        spread = reach * np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
        spread[constant | (spread == 0)] = np.inf if silence_constant else 1.0
        return cls(
            mean if fill else np.full_like(mean, np.nan), np.where(binary, 0.0, mean), np.where(binary, 1.0, spread)
        )

    @classmethod
    def joined(cls, parts: Sequence[Scaling]) -> Scaling:
        """One scaling for the parts' columns, side by side."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("fill", "centre", "scale")))

    def widened(self, X: np.ndarray, weights: np.ndarray | None = None, *, typical: bool = True) -> Scaling:
        """This scaling, with a new scale for each column that the later rows X have outgrown.

        Those are the silenced columns that now vary, and if X is `typical`, those in which most rows lie far out.
        """
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        silenced, far = np.isinf(self.scale), np.zeros(len(self.scale))
        bounds = np.where(silenced, 2 * np.finfo(float).eps * abs(self.centre), FAR * self.scale)
        for chosen in _blocks(X, rows):
            far += (abs(X[chosen] - self.centre) > bounds).sum(axis=0)
        outgrown = np.where(silenced, far > 0, typical & (2 * far > len(X if rows is None else rows)))
        if not outgrown.any():
            return self
        scale = self.scale.copy()
        for j in np.flatnonzero(outgrown):
            distances = abs(X[slice(None) if rows is None else rows, j] - self.centre[j])
            # This is near the standard deviation of a bell curve, and exactly 1 for a flag, however rare.
            scale[j] = np.average(distances, weights=distances / distances.max())
        return replace(self, scale=scale)

    @cached_property
    def fills(self) -> bool:
        return not np.isnan(self.fill).all()

    def apply(self, X: np.ndarray, dtype: DTypeLike = np.float32, *, out: np.ndarray | None = None) -> np.ndarray:
        """X scaled, worked out in float64 and only then rounded to `dtype`. `out` may be X itself."""
        if out is None:
            if X.size <= BLOCK:
                return self._scaled(X).astype(dtype, order="C", copy=False)
            out = np.empty(X.shape, dtype)
        for chosen in _blocks(X):
            out[chosen] = self._scaled(X[chosen])
        return out

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        z = (np.where(np.isnan(X), self.fill, X) if self.fills else X) - self.centre
        z /= self.scale
        return z

    def undo(self, Z: np.ndarray) -> np.ndarray:
        """Scaled values in their first units, in float64."""
        return Z * self._finite_scale + self.centre

    @cached_property
    def _finite_scale(self) -> np.ndarray:
        return np.where(np.isinf(self.scale), 0.0, self.scale)


def _blocks(X: np.ndarray, rows: np.ndarray | None = None) -> Iterator[slice | np.ndarray]:
    for part in blocks(len(X if rows is None else rows), X.shape[1], BLOCK, fewest=1):
        yield part if rows is None else rows[part]


def _range(X: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, or 0 and 0 where it has none."""
    low, high = np.full((2, X.shape[1]), np.nan)
    for chosen in _blocks(X, rows):
        block = X[chosen]
        np.fmin(low, np.fmin.reduce(block), out=low)
        np.fmax(high, np.fmax.reduce(block), out=high)
    if (infinite := np.isinf(low) | np.isinf(high)).any():
        column = infinite.argmax()
        raise ValueError(f"row {np.isinf(X[:, column]).argmax()} holds infinity, in column {column}")
    return np.nan_to_num(low), np.nan_to_num(high)
