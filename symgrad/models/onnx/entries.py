"""Reading an array at any subscripts, and adding into one at any."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce

import onnx
import sympy as sp

from symgrad.ir.equations import Index, entries, free_indices
from symgrad.ir.ranges import bounds
from symgrad.models.onnx.tensors import ROW, Axes, Tensor, Tensors, length, without


def axes_of(shape: Iterable[sp.Expr | int]) -> Axes:
    """What a stored array's axes are called."""
    return tuple(Index(f"#{n}", size) for n, size in enumerate(shape))


def steps_of(place: sp.Expr) -> tuple[int, dict[Index, int]]:
    """Where a subscript starts, and how far each index moves it, the furthest first."""
    steps = {index: int(place.diff(index)) for index in free_indices(place)}
    order = sorted(steps, key=lambda index: (-steps[index], index.name))
    return int(place.xreplace(dict.fromkeys(steps, 0))), {index: steps[index] for index in order}


def _digits(place: sp.Expr, size: sp.Expr) -> Axes | None:
    """The indices of a subscript such as i·W + j, if it runs through the whole axis once."""
    if entries(place):
        return None
    start, steps = steps_of(place)
    order = tuple(steps)
    exact = all(index.size == 1 or steps[index] == length(order[n + 1 :]) for n, index in enumerate(order))
    return order if exact and start == 0 and length(order) == size else None


class Entries:
    """`value` gives a look-up's numbers."""

    def __init__(self, tensors: Tensors, value: Callable[[sp.Expr], Tensor]) -> None:
        self.tensors, self.nodes, self._value = tensors, tensors.nodes, value

    def read(self, array: Tensor, given: Mapping[Index, sp.Expr]) -> Tensor:
        """The array with a subscript for each axis but the rows."""
        array, places = self._padded(array, given)
        moved = {axis: self._moved_by(places.get(axis, ROW)) for axis in array.axes}
        uses = Counter(index for indices in moved.values() for index in indices)
        # Two axes that one index moves are read as one, or a diagonal would cost its whole square.
        if tangled := [axis for axis in array.axes if any(uses[index] > 1 for index in moved[axis])]:
            array = self._at_once(array, {axis: places.pop(axis, ROW) for axis in sorted(tangled, key=ROW.__ne__)})
        for axis, place in places.items():
            array = self._along(array, axis, place)
        return array

    def _moved_by(self, place: sp.Expr) -> frozenset[Index]:
        return frozenset(self._value(place).axes) if entries(place) else free_indices(place)

    def _padded(self, array: Tensor, places: Mapping[Index, sp.Expr]) -> tuple[Tensor, dict[Index, sp.Expr]]:
        """With zeros wherever a subscript reaches outside."""
        pads, longer, shifted = dict.fromkeys(array.axes, (0, 0)), {}, {}
        for axis, place in places.items():
            low, high = bounds(place) or (0, 0)
            before, after = pads[axis] = max(0, int(-low)), max(0, int(high + 1 - axis.size))
            longer[axis] = Index(axis.name, axis.size + before + after)
            shifted[longer[axis]] = place + before
        if any(amounts := [pad[side] for side in (0, 1) for pad in pads.values()]):
            array = Tensor(self.nodes.add("Pad", array.name, self.nodes.whole(amounts)), array.axes)
        return array.renamed(longer), shifted

    def _at_once(self, array: Tensor, places: Mapping[Index, sp.Expr]) -> Tensor:
        axes, flat, map_ = tuple(places), Index("#flat", 0), self.tensors.map
        others = without(array.axes, axes)
        array = Tensor(self.tensors.grouped(array, [axes, *((axis,) for axis in others)]), (flat, *others))
        strides = (self.tensors.whole(length(axes[n + 1 :])) for n in range(len(axes)))
        parts = (map_("Mul", self._whole(places[axis], axis), stride) for axis, stride in zip(axes, strides))
        return self._gathered(array, flat, reduce(partial(map_, "Add"), parts))

    def _along(self, array: Tensor, axis: Index, place: sp.Expr) -> Tensor:
        turning = self.tensors.is_inner(array) and self.tensors.turn and place.has(self.tensors.turn[0])
        if not (entries(place) or turning):
            start, steps = steps_of(place)
            if len(steps) == 1:
                ((index, step),) = steps.items()
                return self.tensors.sliced(array, axis, index, start, step)
            if digits := _digits(place, axis.size):
                return self.tensors.ungrouped(array.name, [digits if a == axis else (a,) for a in array.axes])
        return self._gathered(array, axis, self._whole(place, axis))

    def _gathered(self, array: Tensor, axis: Index, places: Tensor) -> Tensor:
        return self.tensors.gathered(array, axis, self.tensors.together(array, places)[1])

    def _whole(self, place: sp.Expr, axis: Index) -> Tensor:
        tensors = self.tensors
        if place == ROW:
            return tensors.counted(ROW)
        if entries(place):
            # The caller spoils a row whose look-up is out of range. It must not stop the other rows.
            safe = self._inside_or(self._value(place), tensors.number, int(axis.size), 0)
            return tensors.map("Cast", safe, to=onnx.TensorProto.INT64)
        start, steps = steps_of(place)
        moves = (tensors.map("Mul", tensors.counted(index), tensors.whole(step)) for index, step in steps.items())
        return reduce(partial(tensors.map, "Add"), moves, tensors.whole(start))

    def _inside_or(self, places: Tensor, number: Callable[[int], Tensor], size: int, otherwise: int) -> Tensor:
        map_ = self.tensors.map
        inside = map_("And", map_("GreaterOrEqual", places, number(0)), map_("Less", places, number(size)))
        return map_("Where", inside, places, number(otherwise))

    def scattered(self, values: Tensor, index: Index, place: sp.Expr, over: Axes) -> Tensor:
        """Σ δ(index, place)·values, with no table over both."""
        tensors, size = self.tensors, int(index.size)
        if (digits := _digits(place, index.size)) and set(digits) == set(over):
            others = without(values.axes, over)
            return Tensor(tensors.grouped(values, [*((axis,) for axis in others), digits]), (*others, index))
        # What falls outside goes to a spare entry at the end.
        spare = Index("#spare", size + 1)
        values, places = tensors.together(values, self._inside_or(self._whole(place, index), tensors.whole, size, size))
        others = without(dict.fromkeys(values.axes + places.axes), over)
        groups = [*((axis,) for axis in others), over]
        zeros = tensors.filled(tensors.number(0), (*others, spare))
        given = zeros.name, tensors.grouped(places, groups), tensors.grouped(values, groups)
        total = self.nodes.add("ScatterElements", *given, axis=len(others), reduction="add")
        return tensors.sliced(Tensor(total, zeros.axes), spare, index, 0)
