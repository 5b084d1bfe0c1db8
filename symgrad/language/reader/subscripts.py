"""`tensor[places]`, with NumPy's meaning. Only the subscripts change, and none may leave its axis."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import sympy as sp

from symgrad.ir.equations import Index, Shape, entries, free_indices, parts
from symgrad.ir.ranges import is_inside, never_negative
from symgrad.language.reader import sizes
from symgrad.language.reader.letters import letter_of, spelt
from symgrad.language.reader.scopes import highest, lowest
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import MOST_AXES, Mismatch, Tensor, axes_for, broadcast, describe, gathered, summed


class Slice(NamedTuple):
    start: sp.Expr | None = None
    stop: sp.Expr | None = None
    step: int = 1


# A whole-number formula, a slice, an array of look-ups, a new axis, or all the other axes.
Place: TypeAlias = sp.Expr | Slice | Tensor | EllipsisType | None


def aligned(places: Sequence[Place], shape: Shape) -> list[tuple[Place, sp.Expr]]:
    """Each place with the size of its axis, and a whole slice for each axis that has none."""
    given = sum(place is not None and place is not ... for place in places)
    if given > len(shape):
        raise Mismatch(f"too many indices for shape {describe(shape)}")
    gaps = [n for n, place in enumerate(places) if place is ...] or [len(places)]
    if len(gaps) > 1:
        raise ValueError("a subscript may have only one ...")
    full, remaining = [*places[: gaps[0]], *[Slice()] * (len(shape) - given), *places[gaps[0] + 1 :]], iter(shape)
    return [(place, sp.S.One if place is None else next(remaining)) for place in full]


def rooms(place: Place, size: sp.Expr) -> list[sp.Expr]:
    """What must be at least 0 for a place with indices in it to lie inside its axis."""
    if isinstance(place, Slice):
        if not any(end is not None and free_indices(end) for end in place[:2]):
            return []
        start, length = _window(place)
        first, last = sorted([0, place.step])
        return [start + first * (length - 1), size - 1 - start - last * (length - 1)]
    if not isinstance(place, sp.Expr):
        return []
    place = from_start(place, size)
    return [place, size - 1 - place]


def from_start(place: sp.Expr, size: sp.Expr) -> sp.Expr:
    """A place that is always negative counts from the end. One that is only sometimes negative is a fault."""
    return sp.expand(size + place) if never_negative(-1 - highest(place)) else place


def check(written: StepList, place: sp.Expr | Slice, size: sp.Expr, shape: Shape) -> None:
    what = "this slice" if isinstance(place, Slice) else f"index {spelt(_as_written(written, place))}"
    moves = isinstance(place, Slice) or free_indices(place)
    for room in rooms(place, size):
        written.demand(room, f"{what} {'reaches' if moves else 'is'} outside shape {describe(shape)}")


def _as_written(written: StepList, place: sp.Expr) -> sp.Expr:
    """Under `for i in range(1, N)` the index counts from 0, so what the user wrote as i is held as i + 1."""
    for index in reversed(written.scope.indices):
        value = written.scope.values.get(letter_of(index), index)
        if value != index and (step := value.coeff(index)):
            place = sp.expand(place.xreplace({index: (index - value + step * index) / step}))
    return place


def subscript(written: StepList, tensor: Tensor, places: Sequence[Place]) -> Tensor:
    pairs = aligned(places, tensor.shape)
    chosen = axes_for(broadcast([place.shape for place, _ in pairs if isinstance(place, Tensor)]))
    tensor = _fit_to_read(written, tensor, [place for place, _ in pairs if place is not None])
    groups: list[tuple[Index, ...]] = []
    at: list[sp.Expr] = []
    for place, size in pairs:
        if place is None:
            groups.append(axes_for([sp.S.One]))
        elif isinstance(place, Slice):
            start, length = _slice(written, place, size, tensor.shape)
            groups.append(axes_for([length]))
            at.append(start + place.step * groups[-1][0])
        else:
            value: sp.Expr = place.spread(chosen)[0].body if isinstance(place, Tensor) else place
            # An entry shows by itself that x[3] must exist.
            shown = not (size.is_number or free_indices(value)) and is_whole(written, tensor, len(at))
            if not (entries(value) or (shown and value.is_number) or (written.lenient and free_indices(value))):
                check(written, value, size, tensor.shape)
            groups.append(())
            at.append(value if entries(value) else from_start(value, size))
    if chosen:
        # NumPy puts the look-ups' axes where they stand, or first if a slice comes between them.
        single = [n for n, group in enumerate(groups) if not group]
        groups.insert(single[0] if single[-1] - single[0] == len(single) - 1 else 0, chosen)
    axes = [axis for group in groups for axis in group]
    if len(axes) > MOST_AXES:
        raise ValueError(f"an array has at most {MOST_AXES} axes")
    return viewed(tensor, at, axes)


def viewed(tensor: Tensor, at: Sequence[sp.Expr], axes: Sequence[Index]) -> Tensor:
    """The array over `axes` whose entries are `tensor[at]`."""
    return gathered(axes, summed(tensor.at(at)))


def is_whole(written: StepList, tensor: Tensor, number: int) -> bool:
    """Whether this axis is read, and only as the whole of some array's axis."""
    axis, found = tensor.axes[number], False
    for term in tensor.terms:
        reading = [node for node in entries(term.body) if axis in free_indices(node)]
        for name, places in map(parts, reading):
            for place, size in zip(places, written.shapes[name]):
                if axis in free_indices(place) and (place != axis or size != axis.size):
                    return False
        if axis in free_indices(term.body.xreplace({node: sp.Dummy(real=True) for node in reading})):
            return False
        found = found or bool(reading)
    return found


def zero_outside(written: StepList, tensor: Tensor, numbers: Sequence[int]) -> Tensor:
    """The same array as one entry, which is 0 beyond the ends of these axes."""
    if tensor.is_zero:
        return tensor
    single = tensor.is_plain and isinstance(tensor.body, sp.Indexed) and len(entries(tensor.body)) == 1
    return tensor if single and all(is_whole(written, tensor, n) for n in numbers) else written.step(tensor)


def _fit_to_read(written: StepList, tensor: Tensor, places: Sequence[Place]) -> Tensor:
    """A step, where a look-up could not be a bare subscript, or where windows would work out a sum many times."""
    for number, place in enumerate(places):
        if isinstance(place, Tensor) and not is_whole(written, tensor, number):
            return written.step(tensor)
        if written.lenient and isinstance(place, sp.Expr) and free_indices(place):
            size = tensor.shape[number]
            if not is_inside(from_start(place, size), size):
                tensor = zero_outside(written, tensor, [number])
        moving = place.start if isinstance(place, Slice) else place
        if isinstance(moving, sp.Expr) and len(free_indices(moving)) + (moving is not place) > 1:
            tensor = written.entries(tensor)
    return tensor


def _slice(written: StepList, place: Slice, size: sp.Expr, shape: Shape) -> tuple[sp.Expr, sp.Expr]:
    """The first place and the length."""
    if place == Slice():
        return sp.S.Zero, size
    if rooms(place, size):
        check(written, place, size, shape)
        start, length = _window(place)
    else:
        low, high = (sp.S.Zero, size) if place.step > 0 else (sp.S.NegativeOne, size - 1)
        whole = (low, high) if place.step > 0 else (high, low)
        start, stop = (
            default if end is None else _clipped(written, end, size, low, high) for end, default in zip(place, whole)
        )
        length = sizes.count(start, stop, place.step)
    if never_negative(-length):
        raise Mismatch(f"this slice of shape {describe(shape)} is empty")
    written.demand(length - 1)
    return start, length


def _clipped(written: StepList, end: sp.Expr, size: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """An end of a slice. NumPy clips it to the axis; where the sizes do not tell if it would, it must not need to."""
    if end != 0 and never_negative(-end):
        written.demand(-1 - end)
        end = size + end
    else:
        written.demand(end)
    if never_negative(end - high) or never_negative(low - end):
        return high if never_negative(end - high) else low
    written.demand(end - low)
    written.demand(high - end)
    return end


def _window(place: Slice) -> tuple[sp.Expr, sp.Expr]:
    """The first place and the length of a slice that moves with an index, such as x[i : i + 3]."""
    start, stop, step = place
    if start is None or stop is None or free_indices(sp.expand(stop - start)):
        raise ValueError("a slice's length cannot depend on an index; state a range, as in `for a in range(i)`")
    if lowest(stop).is_negative:
        raise ValueError("a slice that moves with an index cannot count from the end")
    return start, sizes.count(start, stop, step)
