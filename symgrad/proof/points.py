"""A value for each of a program's names, and what its look-ups and properties allow those to be."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgrad.ir.properties import made
from symgrad.ir.ranges import LookUp
from symgrad.proof.arithmetic import Array
from symgrad.proof.grid import exactly, lengths


@dataclass(frozen=True)
class Point:
    """A value for each size, setting and input. At a point that is not `ordinary`, float64 may overflow."""

    symbols: dict[sp.Symbol, float]
    arrays: dict[str, Array]
    ordinary: bool = True

    def shape(self, sizes: Iterable[sp.Expr]) -> tuple[int, ...]:
        return lengths(tuple(sizes), self.symbols)


def look_up_limits(uses: Iterable[LookUp], name: str, shape: tuple[int, ...], point: Point) -> Array:
    """For each entry of an input, the length of the shortest axis that it is used as an index of, or else infinity."""
    limits = np.full(shape, np.inf)
    for look_up in (look_up for look_up in uses if look_up.name == name):
        used = tuple(slice(*(int(exactly(end, point.symbols)) for end in ends)) for ends in look_up.slices)
        limits[used] = np.minimum(limits[used], point.shape([look_up.size])[0])
    return limits


def with_property(property: str | None, draws: Array, parts: int = 2**24) -> Array:
    """It holds exactly, at any number of digits: probabilities are whole numbers over `parts`, a power of two."""
    if property != "probabilities":
        return made(property, draws) if property else np.asarray(draws)
    # Cubes make some shares small and some near 1, whatever the scale of the draws.
    shares = made(property, 8 * (draws / (abs(draws).max() or 1)) ** 3)
    return np.diff(np.rint(shares.cumsum(-1) * parts), prepend=0) / parts
