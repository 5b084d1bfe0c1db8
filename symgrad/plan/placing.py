"""Sums whose deltas say where each term goes, as x̄[m] = Σ δ(m, 2i + a)·…, are run over i and a, and never over m."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symgrad.ir.equations import Equation, Index, Shape, Term, entries, free_indices, parts
from symgrad.ir.ranges import step_of

Place = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Placed(Equation):
    """For each value of the `indices`, each term is added to the entry at its own place. The array's are its `axes`.

    Where the places `cover` the array, each entry once, it need not be cleared first.
    """

    axes: tuple[Index, ...] = field(kw_only=True)
    places: tuple[Place, ...] = field(kw_only=True)
    covers: bool = field(kw_only=True)

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def elementwise(self) -> None:
        return None

    def moves(self, index: Index) -> bool:
        """Whether different values of the index always go to different entries."""
        return all(any(step_of(each, index) for each in place) for place in self.places) and not any(
            step_of(each, index) is None for place in self.places for each in place
        )


def placement(term: Term, axes: Sequence[Index], way: int = 1) -> tuple[Place, tuple[Index, ...], Term] | None:
    """Where a term goes, the indices of that place and what is left to sum.

    The indices follow the order of memory, which is the other `way` round, −1, for an array that lies as θ does.
    """
    place: dict[Index, sp.Expr] = {axis: sp.S.Zero if axis.size == 1 else axis for axis in axes}
    factors = list(sp.Mul.make_args(term.body))
    for delta in [factor for factor in factors if isinstance(factor, sp.KroneckerDelta)]:
        gap = delta.args[0] - delta.args[1]
        free = [axis for axis in axes if axis in free_indices(gap)]
        bound = not free_indices(gap).isdisjoint(term.over)
        if bound and len(free) == 1 and place[free[0]] == free[0] and (step := step_of(gap, free[0])) in (1, -1):
            place[free[0]] = sp.expand(free[0] - gap * step)
            factors.remove(delta)
    if len(factors) == len(sp.Mul.make_args(term.body)):
        return None
    indices = tuple(dict.fromkeys(index for each in place.values() for index in _slowest_first(each)[::way]))
    rest = tuple(index for index in term.over if index not in indices)
    return tuple(place.values()), indices, Term(sp.Mul(*factors).xreplace(place), rest)


def _slowest_first(place: sp.Expr) -> list[Index]:
    def distance(index: Index) -> tuple[float, str]:
        step = sp.S(step_of(place, index) or 0)
        return -abs(step.xreplace(dict.fromkeys(step.free_symbols, 64))), index.name

    if looked_up := entries(place):
        return [index for each in parts(looked_up[-1])[1] for index in _slowest_first(each)]
    return sorted(free_indices(place), key=distance)


def covers(place: Place, shape: Shape) -> bool:
    """Whether each subscript counts through its axis as digits do, with indices of its own."""
    if sum(len(free_indices(each)) for each in place) != len(free_indices(sp.Tuple(*place))):
        return False
    for each, size in zip(place, shape):
        counted, reach = sp.S.Zero, sp.S.One
        for index in reversed(_slowest_first(each)):
            counted, reach = counted + reach * index, reach * index.size
        if sp.expand(counted - each) != 0 or sp.expand(reach - size) != 0:
            return False
    return True


def in_windows(step: Equation, shapes: Mapping[str, Shape]) -> Placed | None:
    """A sum of terms that are each 0 outside their own part of an axis, as the bars of an array's slices are."""
    if len(step.terms) < 2 or any(term.over for term in step.terms):
        return None
    for axis in step.indices:
        windows = [_window(term.body, axis, shapes) for term in step.terms]
        size = axis.size / len(windows)
        if set(windows) == {(sp.expand(n * size), sp.expand(size)) for n in range(len(windows))}:
            index = Index(axis.name, sp.expand(size))
            moved = [{axis: index + window[0]} for window in windows if window]
            return Placed(
                step.name,
                tuple(index if each == axis else each for each in step.indices),
                tuple(Term(term.body.xreplace(change)) for term, change in zip(step.terms, moved)),
                axes=step.indices,
                places=tuple(tuple(change.get(each, each) for each in step.indices) for change in moved),
                covers=True,
            )
    return None


def _window(body: sp.Expr, axis: Index, shapes: Mapping[str, Shape]) -> tuple[sp.Expr, sp.Expr] | None:
    """The start and the length of the part in which some factor can be other than 0."""
    for name, places in (parts(factor) for factor in sp.Mul.make_args(body) if isinstance(factor, sp.Indexed)):
        for place, size in zip(places, shapes[name]):
            if size != axis.size and free_indices(place) == {axis} and step_of(place, axis) == 1:
                return sp.expand(axis - place), sp.expand(size)
    return None
