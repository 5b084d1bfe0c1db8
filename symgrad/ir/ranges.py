"""Whether a subscript stays inside its axis, and what a program demands of its sizes and of its look-ups.

A subscript is a sum of whole multiples of indices and sizes, or a look-up: an entry of an input that holds whole
numbers. An entry outside its array is 0.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgrad.ir.equations import Equation, Index, Program, Shape, Size, Term, entries, free_indices, parts

Least = Mapping[Size, int]  # of the sizes that are known to be above 1


class Within(sp.Function):
    """`Within(place, size)` is 1 if 0 ≤ place < size, and otherwise 0. Like a delta, it selects: 0 hides a NaN."""

    is_real = is_nonnegative = is_commutative = True
    is_number = False

    @classmethod
    def eval(cls, place: sp.Expr, size: sp.Expr) -> sp.Expr | None:
        if is_inside(place, size):
            return sp.S.One
        low, high = bounds(place) or (0, 0)
        return sp.S.Zero if never_negative(-1 - high) or never_negative(low - size) else None

    def _eval_derivative(self, _: sp.Symbol) -> sp.Expr:
        return sp.S.Zero

    @property
    def condition(self) -> Boolean:
        place, size = self.args
        return sp.And(sp.Ge(place, 0, evaluate=False), sp.Lt(place, size, evaluate=False))


def step_of(place: sp.Expr, index: Index) -> sp.Expr | None:
    """How far a subscript moves when the index goes up by 1. None for a look-up that the index changes."""
    if place == index or index not in free_indices(place):
        return sp.Integer(place == index)
    if any(index in free_indices(node) for node in entries(place)):
        return None
    return sp.expand(place.xreplace(dict.fromkeys(entries(place), sp.S.Zero)).diff(index))


@lru_cache(maxsize=1 << 14)
def bounds(place: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The least and the greatest value of a subscript, unless it is a look-up."""
    if entries(place):
        return None
    low = high = place.xreplace(dict.fromkeys(free_indices(place), sp.S.Zero))
    for index in free_indices(place):
        step = place.diff(index)
        # A step that rests on sizes is a product of lengths, so its sign is that of its leading number.
        falls = step.is_negative if step.is_number else step.xreplace(dict.fromkeys(step.atoms(Size), 2**20)) < 0
        low, high = (low + step * (index.size - 1), high) if falls else (low, high + step * (index.size - 1))
    return sp.expand(low), sp.expand(high)


def never_negative(size: sp.Expr, least: Least | None = None) -> bool:
    """Whether that can be shown, for every value of the named sizes."""
    return _never_negative(sp.S(size), tuple((least or {}).items()))


@lru_cache(maxsize=1 << 14)
def _never_negative(size: sp.Expr, least: tuple[tuple[Size, int], ...]) -> bool:
    if size.is_number:
        return bool(size >= 0)
    lowest = {name: dict(least).get(name, 1) + sp.Dummy(nonnegative=True) for name in size.atoms(Size)}
    # ⌊u⌋ lies between u − 1 + 1/q and u, where q is u's denominator.
    for down in sorted(size.atoms(sp.floor), key=sp.count_ops, reverse=True):
        u, weight = down.args[0], sp.expand(size).coeff(down)
        if weight.is_number and weight:
            size = sp.expand(size).xreplace({down: u if weight < 0 else u - 1 + 1 / sp.denom(sp.together(u))})
    return bool(sp.expand(size.xreplace(lowest) + 1).is_positive)  # a whole number above −1


@lru_cache(maxsize=1 << 16)
def _is_inside(place: sp.Expr, size: sp.Expr, least: tuple[tuple[Size, int], ...]) -> bool:
    known = bounds(place)
    return known is not None and all(never_negative(room, dict(least)) for room in (known[0], size - 1 - known[1]))


def is_inside(place: sp.Expr, size: sp.Expr, least: Least | None = None) -> bool:
    """Whether a subscript can be shown never to leave an axis of this size. Every axis is at least 1 long."""
    if (isinstance(place, Index) and place.size == size) or place == 0 or place == size - 1:
        return True
    return _is_inside(sp.S(place), sp.S(size), tuple((least or {}).items()))


def may_leave(node: sp.Expr, shapes: Mapping[str, Shape]) -> list[Within]:
    """A test for each shifted subscript of an entry that may lie outside. The `demands` cover all the others."""
    name, places = parts(node)
    moving = ((place, size) for place, size in zip(places, shapes[name]) if free_indices(place) and not entries(place))
    return [test for place, size in moving if (test := Within(place, size)) != 1]


def without_implied(term: Term, shapes: Mapping[str, Shape]) -> Term:
    """Without the tests of range that one of its factors makes needless, by being 0 wherever they fail."""
    if not term.body.has(Within):
        return term
    factors = sp.Mul.make_args(term.body)
    read = (parts(factor) for factor in factors if isinstance(factor, sp.Indexed))
    implied = {Within(place, size) for name, places in read for place, size in zip(places, shapes.get(name, ()))}
    return Term(sp.Mul(*(f for f in factors if not (isinstance(f, Within) and f in implied))), term.over)


def is_plain(node: sp.Expr, shapes: Mapping[str, Shape]) -> bool:
    """Whether each subscript of an entry is a fixed place, or an index that runs along the whole axis."""
    name, places = parts(node)
    return all(
        place.size == size if isinstance(place, Index) else not (free_indices(place) or entries(place))
        for place, size in zip(places, shapes[name])
    )


def demands(program: Program) -> list[Boolean]:
    """What the named sizes must satisfy: its own `demands`, that no axis is empty, and that x[3] exists."""
    shapes, found = program.shapes, list(program.demands)
    lengths = {size for shape in shapes.values() for size in shape}
    for step in getattr(program, "forward", program).steps:
        for term in step.terms if isinstance(step, Equation) else ():
            lengths.update(index.size for index in term.over)
            read = [each for name, places in map(parts, entries(term.body)) for each in zip(places, shapes[name])]
            ties = (pair for delta in term.body.atoms(sp.KroneckerDelta) for pair in (delta.args, delta.args[::-1]))
            read += [(place, index.size) for index, place in ties if isinstance(index, Index)]
            fixed = ((place, size) for place, size in read if not (free_indices(place) or entries(place)))
            lengths.update(room for place, size in fixed for room in (place + 1, size - place))
    found += [sp.Ge(length, 1, evaluate=False) for length in lengths if not never_negative(length - 1)]
    return sorted(set(found), key=lambda demand: (sp.count_ops(demand), str(demand)))


class LookUp(NamedTuple):
    """The entries of the input `name` in these slices (start, stop, step) index an axis of this `size`."""

    name: str
    slices: tuple[tuple[sp.Expr, sp.Expr, sp.Expr], ...]
    size: sp.Expr


def look_ups(program: Program) -> list[LookUp]:
    """Every use of an input as a subscript."""
    found = []
    equations = (step for step in getattr(program, "forward", program).steps if isinstance(step, Equation))
    for name, places in (access for step in equations for access in step.accesses):
        for place, size in zip(places, program.shapes[name]):
            if entries(place):
                source, at = parts(place)
                found.append(LookUp(source, tuple(map(_slice, at, program.shapes[source])), size))
    return list(dict.fromkeys(found))


def _slice(place: sp.Expr, size: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    known, indices = bounds(place), list(free_indices(place))
    if known is None or (indices and not is_inside(place, size)):
        return sp.S.Zero, size, sp.S.One
    step = step_of(place, indices[0]) if len(indices) == 1 else None
    return known[0], known[1] + 1, abs(step) if step and step.is_number else sp.S.One
