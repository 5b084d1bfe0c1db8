"""What an input may be declared to be: one-hot, probabilities or symmetric.

A property says where a formula is evaluated. A symmetric input is also varied only among symmetric matrices, so
S = Sᵀ may be used anywhere. The entries of the other two are varied freely, so Σ y = 1 or y² = y may simplify a
finished derivative, but nothing that is still to be differentiated with respect to y.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np  # a declaration is read without it


def _one_hot(draws: np.ndarray, _: bool) -> np.ndarray:
    import numpy as np

    return 1.0 * (np.arange(draws.shape[-1]) == draws.argmax(axis=-1, keepdims=True))


def _shares(draws: np.ndarray, round: bool) -> np.ndarray:
    import numpy as np

    weights = abs(draws) + 0.1
    shares, count = weights / weights.sum(axis=-1, keepdims=True), draws.shape[-1]
    if not round:
        return shares
    # Each gets one part, and the rest are dealt out by rounding the running total.
    parts = 10 ** len(str(2 * count - 1))
    return (1 + np.diff(np.rint(shares.cumsum(axis=-1) * (parts - count)), axis=-1, prepend=0)) / parts


def _mirrored(draws: np.ndarray, _: bool) -> np.ndarray:
    import numpy as np

    return np.where(np.tri(draws.shape[-1], dtype=bool), draws, draws.swapaxes(-1, -2))


@dataclass(frozen=True)
class Property:
    """It holds along the last `axes` axes, which are of one size. `phrase` follows a name, as in "y sums to 1"."""

    phrase: str
    axes: int
    make: Callable[[np.ndarray, bool], np.ndarray]
    implies: tuple[str, ...] = ()

    def fits(self, shape: Sequence[object]) -> bool:
        return len(shape) >= self.axes and len(set(shape[-self.axes :])) == 1


PROPERTIES = {
    "onehot": Property("is one-hot", 1, _one_hot, ("probabilities",)),
    "probabilities": Property("sums to 1", 1, _shares),
    "symmetric": Property("is symmetric", 2, _mirrored),
}


def having(properties: Mapping[str, str], wanted: str) -> frozenset[str]:
    """The names that are declared to have the property, or one that implies it."""
    return frozenset(name for name, own in properties.items() if wanted in (own, *PROPERTIES[own].implies))


def while_varying(properties: Mapping[str, str], names: Container[str]) -> dict[str, str]:
    """Those that still hold when a derivative moves the `names`."""
    return {name: own for name, own in properties.items() if name not in names or own == "symmetric"}


def made(property: str, draws: np.ndarray, *, round: bool = False) -> np.ndarray:
    """An array with the property, from random floats of its shape. With `round`, probabilities are short decimals."""
    return PROPERTIES[property].make(draws, round)
