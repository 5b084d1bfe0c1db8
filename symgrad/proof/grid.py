"""The places that a term's subscripts name, as whole numbers, for every value of its indices at once."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Index, Scalar, Size, Term, entries, free_indices, parts
from symgrad.ir.ranges import Within
from symgrad.proof.arithmetic import Array

Symbols = Mapping[sp.Symbol, float]

COMPARISONS: dict[type, Any] = {
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Ge: operator.ge,
    sp.Gt: operator.gt,
    sp.Le: operator.le,
    sp.Lt: operator.lt,
}
_ON_SIZES: dict[type, Any] = {
    sp.Add: lambda *terms: sum(terms),
    sp.Mul: lambda *factors: math.prod(factors),
    sp.Pow: lambda base, power: Fraction(base) ** power,
    sp.floor: math.floor,
    sp.ceiling: math.ceil,
    sp.Mod: operator.mod,
    sp.Max: max,
    sp.Min: min,
    sp.And: lambda *tests: all(tests),
    sp.Or: lambda *tests: any(tests),
    **COMPARISONS,
}


def exactly(formula: sp.Basic, symbols: Symbols) -> Any:
    """The value of a formula in sizes, or the truth of a condition on them. SymPy's `subs` is far slower."""
    if formula.is_Symbol or formula.is_Integer:
        return int(symbols[formula] if formula.is_Symbol else formula)
    if formula.is_Rational:
        return Fraction(formula.p, formula.q)
    if type(formula) not in _ON_SIZES:
        return formula.subs(symbols)
    return _ON_SIZES[type(formula)](*(exactly(argument, symbols) for argument in formula.args))


def lengths(sizes: Sequence[sp.Expr], symbols: Symbols) -> tuple[int, ...]:
    return tuple(max(0, int(exactly(size, symbols))) for size in sizes)


@lru_cache(maxsize=1 << 14)
def is_whole(node: sp.Basic) -> bool:
    """Whether it is made of indices and sizes alone, so that it is worked out exactly."""
    if node.is_Atom:
        return node.is_Integer or isinstance(node, Index | Size)
    if isinstance(node, sp.floor | sp.ceiling):
        return all(map(is_whole, sp.fraction(sp.together(node.args[0]))))
    return isinstance(node, sp.Add | sp.Mul | sp.Mod) and all(map(is_whole, node.args))


def is_selector(factor: sp.Basic) -> bool:
    """Whether it is 1 or 0 by where an entry lies, so that its 0 hides a NaN."""
    on_places = isinstance(factor, Where) and factor.args[1:] == (1, 0) and not entries(factor.args[0])
    return on_places or isinstance(factor, sp.KroneckerDelta | Within)


@lru_cache(maxsize=1 << 14)
def scattered(term: Term, free: tuple[Index, ...]) -> tuple[dict[Index, sp.Expr], tuple[sp.Expr, ...]]:
    """For Σ δ(m, 2i + a)·u·v, the place 2i + a that each product is added at along m, and the factors u and v."""
    places: dict[Index, sp.Expr] = {}
    rest = []
    for factor in _factors(term.body):
        gap = factor.args[0] - factor.args[1] if isinstance(factor, sp.KroneckerDelta) else sp.S.Zero
        for index in (index for index in free if gap.coeff(index) in (1, -1)):
            place = sp.expand(index - gap * gap.coeff(index))
            moves, taken = free_indices(place), free_indices(sp.Tuple(*places, *places.values()))
            if index not in taken and moves.isdisjoint({index, *places}) and not moves.isdisjoint(term.over):
                places[index] = place
                break
        else:
            rest.append(factor)
    return places, tuple(factor.xreplace(places) for factor in rest or [sp.S.One])


def _factors(body: sp.Expr) -> Iterator[sp.Expr]:
    """A range's conditions come out as factors of their own, so that no table is made of all that they guard."""
    for factor in sp.Mul.make_args(body):
        tests = sp.And.make_args(factor.args[0]) if isinstance(factor, Where) and factor.args[2] == 0 else ()
        selectors = [_selector(test) for test in tests]
        if selectors and all(map(is_selector, selectors)):
            yield from (*selectors, *_factors(factor.args[1]))
        else:
            yield factor


def _selector(test: sp.Basic) -> sp.Expr:
    for one, other in (test.args, test.args[::-1]) if isinstance(test, sp.Eq) else ():
        if (is_whole(one) and is_whole(other)) or (isinstance(one, Index) and isinstance(other, sp.Indexed | Scalar)):
            return sp.KroneckerDelta(one, other)
    return Where(test, 1, 0)


class Grid:
    """Its tables have an axis for each index, of length 1 where they do not depend on it."""

    def __init__(self, axes: Sequence[Index], symbols: Symbols, values: Mapping[str, Array]) -> None:
        self.axes, self.symbols, self.values = axes, symbols, values
        self.lengths = lengths([index.size for index in axes], symbols)
        self._axis = {index: axis for axis, index in enumerate(axes)}

    def place(self, node: sp.Expr) -> Any:
        if isinstance(node, Index):
            axis = self._axis[node]
            return np.arange(self.lengths[axis]).reshape([-1 if n == axis else 1 for n in range(len(self.axes))])
        if isinstance(node, sp.Indexed | Scalar):
            name, indices = parts(node)
            looked_up = np.asarray(self.read(self.values[name], indices, 0), dtype=float)
            return np.where(looked_up == np.rint(looked_up), looked_up, -1).astype(np.int64)
        if not (free_indices(node) or node.has(sp.Indexed, Scalar)):
            return int(exactly(node, self.symbols))
        if isinstance(node, sp.floor | sp.ceiling):
            top, bottom = map(self.place, sp.fraction(sp.together(node.args[0])))
            return top // bottom if isinstance(node, sp.floor) else -(-top // bottom)
        return _ON_SIZES[type(node)](*map(self.place, node.args))

    def read(self, values: Array, indices: Sequence[sp.Expr], outside: Any) -> Array:
        """The table of `values[indices]`."""
        values, axes = np.asarray(values), [self._axis.get(index, -1) for index in indices]
        if -1 not in axes and len(set(axes)) == len(axes) and values.shape == tuple(self.lengths[n] for n in axes):
            shape = [size if axis in axes else 1 for axis, size in enumerate(self.lengths)]
            return values.transpose(sorted(range(len(axes)), key=axes.__getitem__)).reshape(shape)
        if not values.size:
            return np.asarray(outside)
        places, inside = list(map(self.place, indices)), None
        for axis, size in enumerate(values.shape):
            if not np.all(fits := (places[axis] >= 0) & (places[axis] < size)):
                inside, places[axis] = fits if inside is None else inside & fits, places[axis] * fits
        return values[tuple(places)] if inside is None else np.where(inside, values[tuple(places)], outside)

    def spots(self, shape: Sequence[int], indices: Sequence[sp.Expr]) -> Array:
        """Where each entry lies in the flattened array. All that are outside it lie just past its end."""
        return np.asarray(self.read(np.arange(math.prod(shape)).reshape(shape), indices, math.prod(shape)))
