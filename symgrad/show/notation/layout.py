"""Subscripts read as operations on whole arrays: slices, flips, reshapes, padding and concatenation.

Each function gives None, or raises `NoMatrixForm`, where its operation does not say exactly what the subscripts do.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cmp_to_key
from itertools import pairwise, product
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, entries, free_indices, parts
from symgrad.ir.ranges import step_of
from symgrad.show.notation.arrays import Arrays, facts
from symgrad.show.notation.folding import Applied, Binder
from symgrad.show.notation.guards import Provided, Range, is_ordinary, provided
from symgrad.show.notation.tree import Node

Axes = tuple[Index, ...]


class NoMatrixForm(Exception):
    pass


def subscripted(expr: sp.Basic, arrays: Arrays) -> set[Index]:
    """The indices that stay as subscripts beside whole vectors: a loop's turn, and those of a look-up."""
    found: set[Index] = set()
    for name, places in map(parts, entries(expr)):
        found.update(*(free_indices(place) for place in places if entries(place)))
        found.update(free_indices(places[0]) if name in arrays.loops else ())
    for test in expr.atoms(sp.Eq, sp.KroneckerDelta):
        looked_up = {index for side in test.args if entries(side) for index in free_indices(side)}
        bare = {side for side in test.args if isinstance(side, Index)}
        # Σ over the rows that chose v, or else a column of the identity.
        found.update(looked_up if bare else (), bare if looked_up and isinstance(test, sp.Eq) else ())
    return found & free_indices(expr)


def along_an_axis(index: Index, expr: sp.Expr, arrays: Arrays) -> bool:
    """Whether some array shows the index's range, by having an axis that it runs the whole length of."""
    axes = (
        pair for name, at in map(parts, entries(expr)) for pair in zip(at, arrays.get(name) or [index.size] * len(at))
    )
    return (index, index.size) in axes or (
        all(place == index for place in places(expr) if place.has(index)) and is_ordinary(expr, arrays)
    )


def places(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The subscripts in an expression, and any other place where an index stands."""
    if isinstance(expr, Index):
        yield expr
    elif isinstance(expr, sp.Indexed):
        yield from expr.indices
    elif isinstance(expr, sp.Eq) and not entries(expr):
        yield from expr.args
    elif isinstance(expr, Applied):
        yield from (*expr.at, *places(expr.args[1]))
    else:
        for arg in expr.args[:1] if isinstance(expr, Binder) else expr.args:
            yield from places(arg)


def moved(expr: sp.Expr, change: dict[Index, sp.Expr]) -> sp.Expr:
    """With other values for some indices, and each subscript multiplied out again."""
    expr = expr.xreplace(change)
    return expr.xreplace({place: sp.expand(place) for place in places(expr) if place.args and not entries(place)})


def in_c_order(place: sp.Expr, among: Collection[Index]) -> Axes | None:
    """The indices i, j, ... if the subscript counts through them as iW + j does, apart from a shift."""
    left = sorted((index for index in among if index in free_indices(place)), key=lambda i: (i.size != 1, i.name))
    found: Axes = ()
    while left:
        stride = sp.expand(sp.Mul(*(index.size for index in found)))
        if (last := next((index for index in left if step_of(place, index) == stride), None)) is None:
            return None
        found = (last, *found)
        left.remove(last)
    return found


def flat_place(group: Axes) -> sp.Expr:
    return sp.expand(sp.Add(*(index * sp.Mul(*(i.size for i in group[n + 1 :])) for n, index in enumerate(group))))


def merged(group: Axes) -> Index:
    return Index("·".join(index.name for index in group), sp.expand(sp.Mul(*(index.size for index in group))))


def as_split(expr: sp.Expr, axes: Axes) -> tuple[sp.Expr, Axes] | None:
    """If some of the axes only ever occur together, as iW + j: the expression in their `merged` index, and those."""
    own = [place for place in places(expr) if not free_indices(place).isdisjoint(axes)]
    group = next((found for place in own if place.args and len(found := in_c_order(place, axes) or ()) > 1), None)
    if not group or any(in_c_order(place, group) not in ((), group) for place in own):
        return None
    return moved(expr, {**dict.fromkeys(group, sp.S.Zero), group[-1]: merged(group)}), group


def merges(body: sp.Expr, tests: Sequence[sp.Basic], over: Axes, axes: Axes, arrays: Arrays) -> dict[Index, Axes]:
    """If the conditions are all like iW + j = m, and so make a sum a reshape: the indices that each axis merges."""
    groups: dict[Index, Axes] = {}
    if not all(isinstance(test, sp.Eq) for test in tests):
        return {}
    for place, axis in (test.args for test in tests):
        group = axis in axes and axis not in free_indices(body) and in_c_order(place, over)
        if not group or place != flat_place(group) or not arrays.same(merged(group).size, axis.size):
            return {}
        groups[axis] = group
    used = [index for group in groups.values() for index in group]
    return groups if len(groups) == len(tests) and len(set(used)) == len(used) else {}


def as_diagonal(body: sp.Expr, tests: Sequence[sp.Basic], over: Axes) -> tuple[list[sp.Basic], Axes, Axes] | None:
    """If a sum is the trace of a reshape: that matrix's two conditions, the indices of its sum, and its axes."""
    if len(tests) != 2 or not all(isinstance(test, sp.Eq) for test in tests):
        return None
    (first, index), (second, again) = (test.args for test in tests)
    if index != again or index not in over or index in free_indices(sp.Tuple(body, first, second)):
        return None
    other = Index(f"{index.name}'", index.size)
    return [tests[0], sp.Eq(second, other, evaluate=False)], tuple(i for i in over if i != index), (index, other)


def as_running(body: sp.Expr, tests: Sequence[sp.Basic], over: Axes, axes: Axes) -> tuple[Index, bool] | None:
    """If a sum is over j ≤ i, or j ≥ i, and so is cumulative: the axis i, and whether it runs from the far end."""
    rooms = facts(tests[0]) if len(tests) == len(over) == 1 else []
    for axis, way in product(axes, (1, -1)):
        if rooms == [way * axis - way * over[0]] and axis.size == over[0].size and axis not in free_indices(body):
            return axis, way < 0
    return None


def cumulative(array: Node, axis: int, backward: bool) -> Node:
    for op in ("flip", "cumsum", "flip") if backward else ("cumsum",):
        array = Node(op, (array,), axis, array.shape)
    return array


def slides(body: sp.Expr, over: Axes, arrays: Arrays) -> bool:
    """Whether a reduction is over a window that moves, as in pooling. That reads best with its subscripts."""
    moving = (place for place in places(body) if len(free_indices(place)) > 1)
    return any(place.has(i) and not along_an_axis(i, body, arrays) for place in moving for i in over)


def reshaped(array: Node, axes: Axes) -> Node:
    array, shape = array.args[0] if array.op == "reshape" else array, tuple(axis.size for axis in axes)
    return array if array.shape == shape else Node("reshape", (array,), shape=shape)


def part(array: Node, at: Sequence[sp.Expr], scope: Axes, arrays: Arrays, written: Callable[[sp.Expr], Node]) -> Node:
    """`array[at]`, where each place is a scalar or moves by 1 with one index of the scope."""
    subscripts, flipped = [], []
    shape: list[sp.Expr] = []
    for place, size in zip(at, array.shape):
        if not (moving := [index for index in scope if index in free_indices(place)]):
            subscripts.append(written(place))
            continue
        index, step = moving[0], step_of(place, moving[0])
        if len(moving) > 1 or step not in (1, -1) or size == sp.oo:
            raise NoMatrixForm
        start = sp.expand(place.xreplace({index: sp.S.Zero if step == 1 else index.size - 1}))
        ends = () if start == 0 and arrays.same(index.size, size) else (start, sp.expand(start + index.size))
        subscripts.append(Node("slice", tuple(map(written, ends))))
        flipped += [len(shape)] * (step == -1)
        shape.append(index.size)
    given = [each for each in subscripts if each.op != "slice"]
    if subscripts == given + [Node("slice")] * len(shape):
        subscripts = given
    if subscripts:
        array = Node("part" if shape else "entry", (array, *subscripts), shape=tuple(shape))
    for axis in flipped:
        array = Node("flip", (array,), axis, array.shape)
    return array


class Window(NamedTuple):
    """The part of an axis from `low` up to `high`, along which `index` runs from 0."""

    axis: Index
    low: sp.Expr
    high: sp.Expr

    @property
    def index(self) -> Index:
        return Index(f"{self.axis.name}|", sp.expand(self.high - self.low))

    @property
    def widths(self) -> tuple[sp.Expr, sp.Expr]:
        return self.low, sp.expand(self.axis.size - self.high)


def windows(conditions: Sequence[sp.Basic], axes: Axes, arrays: Arrays) -> list[Window]:
    """What the conditions leave of each axis that they speak of."""
    found: dict[Index, Window] = {}
    for condition in conditions:
        if not isinstance(condition, Range) or (axis := condition.args[0]) not in axes:
            raise NoMatrixForm
        _, low, high = found.get(axis, Window(axis, sp.S.Zero, axis.size))
        _, own_low, own_high = condition.args
        low = low if own_low == -sp.oo else _sorted([low, own_low], arrays)[1]
        found[axis] = Window(axis, low, high if own_high == sp.oo else _sorted([high, own_high], arrays)[0])
    if not all(arrays.at_least_zero(window.index.size - 1) for window in found.values()):
        raise NoMatrixForm
    return list(found.values())


def by_window(expr: sp.Expr, axes: Axes, arrays: Arrays) -> dict[tuple[Window, ...], sp.Expr]:
    """The terms of a sum, under the windows of these axes that they fill."""
    filled: dict[tuple[Window, ...], sp.Expr] = {}
    for term in sp.Add.make_args(expr):
        weight, core = term.as_coeff_Mul()
        body, *tests = core.args if isinstance(core, Provided) else [core]
        rest = [test for test in tests if free_indices(test).isdisjoint(axes)]
        found = tuple(windows([test for test in tests if test not in rest], axes, arrays))
        filled[found] = filled.get(found, 0) + weight * provided(body, rest)
    return filled


def inside(expr: sp.Expr, found: Sequence[Window]) -> sp.Expr:
    return moved(expr, {window.axis: window.index + window.low for window in found})


def end_to_end(found: Collection[Window], arrays: Arrays) -> list[Window] | None:
    """The windows in order, with one for each gap, if they lie along one axis and do not overlap."""
    axis, *others = {window.axis for window in found}
    try:
        ends = _sorted([sp.S.Zero, *(end for window in found for end in window[1:]), axis.size], arrays)
    except NoMatrixForm:
        return None
    run = [Window(axis, low, high) for low, high in pairwise(ends) if low != high]
    fits = all(arrays.at_least_zero(window.index.size - 1) for window in run)
    return run if fits and not others and set(found) <= set(run) else None


def joined(arrays: Sequence[Node], axes: Axes, along: Index) -> Node:
    return Node("join", tuple(arrays), axes.index(along), tuple(axis.size for axis in axes))


def padded(array: Node, axes: Axes, found: Sequence[Window]) -> Node:
    """Its label holds the widths before and after, along each axis."""
    widths = {window.axis: window.widths for window in found}
    label = tuple(widths.get(axis, (sp.S.Zero, sp.S.Zero)) for axis in axes)
    return Node("pad", (array,), label, tuple(axis.size for axis in axes))


def in_blocks(total: Node) -> Node:
    """A sum of square matrices that are each padded into one quarter of the whole, as [A, B; C, D]."""
    if total.op != "add" or total.rank != 2 or any(term.op != "pad" for term in total.args):
        return total
    half = total.shape[0] / 2
    quarters = {term.label: term.args[0] for term in total.args}
    corners = list(product([(0, half), (half, 0)], repeat=2))
    if total.shape[0] != total.shape[1] or len(quarters.keys() & corners) < len(total.args):
        return total
    return Node("table", tuple(quarters.get(at, Node("zeros", shape=(half, half))) for at in corners), 2, total.shape)


def _sorted(ends: Sequence[sp.Expr], arrays: Arrays) -> list[sp.Expr]:
    def compare(a: sp.Expr, b: sp.Expr) -> int:
        if free_indices(a - b) or not (arrays.at_least_zero(a - b) or arrays.at_least_zero(b - a)):
            raise NoMatrixForm
        return 0 if a == b else 1 if arrays.at_least_zero(a - b) else -1

    return sorted(ends, key=cmp_to_key(compare))
