"""The places that a term's subscripts name, as whole numbers, for every value of its indices at once."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgrad.ir.equations import Index, Scalar, Size, Term, free_indices, parts
from symgrad.proof.arithmetic import Array


def length(size: sp.Expr, symbols: Mapping[sp.Symbol, float]) -> int:
    """The value of a formula in sizes."""
    if size.is_Integer or size.is_Symbol:
        return int(size if size.is_Integer else symbols[size])
    return _formula(size, tuple((name, int(value)) for name, value in symbols.items() if isinstance(name, Size)))


@lru_cache(maxsize=1 << 14)
def _formula(size: sp.Expr, sizes: tuple[tuple[sp.Symbol, int], ...]) -> int:
    return int(size.xreplace({name: sp.Integer(value) for name, value in sizes}))


@lru_cache(maxsize=1 << 14)
def is_whole(node: sp.Basic) -> bool:
    """Whether it is made of indices and sizes alone, so that it is worked out exactly."""
    if node.is_Atom:
        return node.is_Integer or isinstance(node, Index | Size)
    if isinstance(node, sp.floor | sp.ceiling):
        return is_whole(sp.numer(sp.together(node.args[0]))) and is_whole(sp.denom(sp.together(node.args[0])))
    return isinstance(node, sp.Add | sp.Mul | sp.Mod) and all(map(is_whole, node.args))


@lru_cache(maxsize=1 << 14)
def scattered(term: Term, free: tuple[Index, ...]) -> tuple[dict[Index, sp.Expr], sp.Expr]:
    """For Σ δ(m, 2i + a)·u, the place 2i + a that each u is added at along m, and u."""
    places: dict[Index, sp.Expr] = {}
    rest = []
    for factor in sp.Mul.make_args(term.body):
        for side, place in (factor.args, factor.args[::-1]) if isinstance(factor, sp.KroneckerDelta) else ():
            moves = free_indices(place)
            tangled = side in places or not moves.isdisjoint({side, *places}) or sp.Tuple(*places.values()).has(side)
            if side in free and not tangled and not moves.isdisjoint(term.over):
                places[side] = place
                break
        else:
            rest.append(factor)
    return places, sp.Mul(*rest).xreplace(places) if places else term.body


class Grid:
    """Tables have an axis for each index, of length 1 where they do not depend on it. A `turn` fixes the first."""

    def __init__(
        self, axes: Sequence[Index], symbols: Mapping[sp.Symbol, float], values: Mapping[str, Array], turn: int | None
    ) -> None:
        self.axes, self.symbols, self.values, self.turn = axes, symbols, values, turn
        self.lengths = [max(0, length(index.size, symbols)) for index in axes]
        self._axis = {index: axis for axis, index in enumerate(axes)}
        if turn is not None:
            self.lengths[0] = 1

    def place(self, node: sp.Expr) -> Any:
        if isinstance(node, Index):
            axis = self._axis[node]
            if axis == 0 and self.turn is not None:
                return self.turn
            return np.arange(self.lengths[axis]).reshape([-1 if n == axis else 1 for n in range(len(self.axes))])
        if isinstance(node, sp.Indexed | Scalar):
            looked_up = np.asarray(self.entry(*parts(node)), dtype=float)
            return np.where(looked_up == np.rint(looked_up), looked_up, -1).astype(np.int64)
        if node.is_Add or (node.is_Mul and node.args[0].is_integer):
            return (sum if node.is_Add else math.prod)(map(self.place, node.args))
        if not free_indices(node):
            return length(node, self.symbols)
        if isinstance(node, sp.Mod):
            return np.mod(*map(self.place, node.args))
        top, bottom = map(self.place, sp.fraction(sp.together(node.args[0])))
        return top // bottom if isinstance(node, sp.floor) else -(-top // bottom)

    def entry(self, name: str, indices: Sequence[sp.Expr], zero: Any = 0) -> Array:
        """Outside the array it is `zero`."""
        values = np.asarray(self.values[name])
        places = [self.place(index) for index in indices]
        running = [index for index, place in zip(indices, places) if not isinstance(place, int)]
        axes = [self._axis.get(index, -1) for index in running]
        ends = (place if isinstance(place, int) else place.size - 1 for place in places)
        if -1 not in axes and len(set(axes)) == len(axes) and all(0 <= end < n for end, n in zip(ends, values.shape)):
            view = values[(*(place if isinstance(place, int) else slice(place.size) for place in places), ...)]
            shape = [self.lengths[axis] if axis in axes else 1 for axis in range(len(self.axes))]
            return view.transpose(sorted(range(len(axes)), key=axes.__getitem__)).reshape(shape)
        inside: Any = True
        for axis, size in enumerate(values.shape):
            if not np.all(fits := (places[axis] >= 0) & (places[axis] < size)):
                inside, places[axis] = inside & fits, places[axis] * fits
        return values[tuple(places)] if inside is True else np.where(inside, values[tuple(places)], zero)

    def added_at(self, table: Array, places: Mapping[Index, sp.Expr], free: int, zero: Array) -> Array:
        """An array over the first `free` axes, with each entry of the table added at its places."""
        *at, table = np.broadcast_arrays(*(self.place(places.get(index, index)) for index in self.axes[:free]), table)
        shape = self.lengths[:free]
        if self.turn is not None:
            at[0] = at[0] - self.turn
        inside = np.logical_and.reduce([(place >= 0) & (place < size) for place, size in zip(at, shape)])
        total = np.full(math.prod(shape), zero, dtype=zero.dtype)
        np.add.at(total, np.ravel_multi_index([place[inside] for place in at], shape), table[inside])
        return total.reshape(shape)
