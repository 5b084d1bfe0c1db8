"""ONNX values whose axes are known by their indices, so that they are transposed only when an operator needs it."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any

from symgrad.ir.equations import Index, Size
from symgrad.models.onnx.nodes import Nodes

ROW = Index("#row", Size("#rows"))
_USUAL_ROWS = 100

Axes = tuple[Index, ...]


@dataclass(frozen=True)
class Tensor:
    """An ONNX value, with an index for each axis. Along any other index it is constant."""

    name: str
    axes: Axes = ()

    def renamed(self, names: Mapping[Index, Index]) -> "Tensor":
        return Tensor(self.name, tuple(names.get(axis, axis) for axis in self.axes))


def length(axes: Collection[Index]) -> int:
    """Of these axes as one, as Reshape takes it."""
    return -1 if ROW in axes else math.prod(int(axis.size) for axis in axes)


def without(axes: Iterable[Index], others: Collection[Index]) -> Axes:
    return tuple(axis for axis in axes if axis not in others)


def _work(axes: Iterable[Index]) -> int:
    return math.prod(_USUAL_ROWS if axis == ROW else int(axis.size) for axis in axes)


def _union(tensors: Iterable[Tensor]) -> Axes:
    """In the order of the largest, which then need not be moved."""
    return tuple(dict.fromkeys(axis for each in sorted(tensors, key=lambda t: -_work(t.axes)) for axis in each.axes))


class Tensors:
    """Arithmetic on them. `rows` is any value whose first axis is the rows."""

    def __init__(self, nodes: Nodes, rows: str) -> None:
        self.nodes, self._rows = nodes, rows
        self.turn: tuple[Index, str] | None = None  # an open loop's index, and its value

    def is_inner(self, tensor: Tensor) -> bool:
        return tensor.name in self.nodes.inner

    def at_turn(self, tensor: Tensor) -> Tensor:
        if self.turn is None or self.turn[0] not in tensor.axes:
            return tensor
        return self.gathered(tensor, self.turn[0], Tensor(self.turn[1]))

    def together(self, *tensors: Tensor) -> Sequence[Tensor]:
        """What does not depend on a loop is worked out before it for all turns, and a turn is taken where they meet."""
        return [self.at_turn(each) for each in tensors] if any(map(self.is_inner, tensors)) else tensors

    def shape(self, axes: Axes) -> str:
        if ROW not in axes:
            return self.nodes.whole([length([axis]) for axis in axes])
        rows = self.nodes.add("Shape", self._rows, end=1)
        return self.nodes.add("Concat", *(rows if axis == ROW else self.shape((axis,)) for axis in axes), axis=0)

    def counted(self, index: Index) -> Tensor:
        """0, 1, 2, ... as whole numbers. The file does not hold them, since they may be many."""
        end = self.nodes.add("Squeeze", self.shape((index,)))
        return Tensor(self.nodes.add("Range", self.nodes.whole(0), end, self.nodes.whole(1)), (index,))

    def number(self, value: float) -> Tensor:
        return Tensor(self.nodes.constant(value))

    def whole(self, value: int) -> Tensor:
        return Tensor(self.nodes.whole(value))

    def map(self, operator: str, *operands: Tensor, **attributes: Any) -> Tensor:
        given = self.together(*operands)
        axes = _union(given)
        # ONNX broadcasts as NumPy does, so an operand needs no axes before its own first.
        firsts = [min(map(axes.index, operand.axes), default=len(axes)) for operand in given]
        names = [self.arranged(operand, axes[first:]) for operand, first in zip(given, firsts)]
        return Tensor(self.nodes.add(operator, *names, **attributes), axes)

    def arranged(self, tensor: Tensor, axes: Axes) -> str:
        """The tensor with these axes. Those that it lacks have length 1."""
        name, order = tensor.name, [tensor.axes.index(axis) for axis in axes if axis in tensor.axes]
        if order != sorted(order):
            name = self.nodes.add("Transpose", name, perm=order)
        if lacking := [place for place, axis in enumerate(axes) if axis not in tensor.axes]:
            name = self.nodes.add("Unsqueeze", name, self.nodes.whole(lacking))
        return name

    def filled(self, tensor: Tensor, axes: Axes) -> Tensor:
        """The tensor, repeated along those of these axes that it lacks."""
        if set(axes) <= set(tensor.axes):
            return tensor
        axes = (*without(tensor.axes, axes), *axes)
        return Tensor(self.nodes.add("Expand", self.arranged(tensor, axes), self.shape(axes)), axes)

    def grouped(self, tensor: Tensor, groups: Sequence[Axes]) -> str:
        """The tensor with one axis for each group."""
        axes = tuple(chain(*groups))
        return self._reshaped(self.arranged(self.filled(tensor, axes), axes), groups, groups)

    def ungrouped(self, name: str, groups: Sequence[Axes]) -> Tensor:
        axes = tuple(chain(*groups))
        return Tensor(self._reshaped(name, groups, [(axis,) for axis in axes]), axes)

    def _reshaped(self, name: str, groups: Sequence[Axes], shape: Sequence[Axes]) -> str:
        if all(len(group) == 1 for group in groups):
            return name
        return self.nodes.add("Reshape", name, self.nodes.whole([length(group) for group in shape]))

    def gathered(self, tensor: Tensor, axis: Index, places: Tensor) -> Tensor:
        n = tensor.axes.index(axis)
        name = self.nodes.add("Gather", tensor.name, places.name, axis=n)
        return Tensor(name, (*tensor.axes[:n], *places.axes, *tensor.axes[n + 1 :]))

    def sliced(self, tensor: Tensor, axis: Index, index: Index, start: int, step: int = 1) -> Tensor:
        """With `start + step * index` along the axis."""
        stop = start + step * int(index.size)
        if (start, step, index.size) == (0, 1, axis.size):
            return tensor.renamed({axis: index})
        # A negative end would count from the back.
        given = [start], [stop if stop >= 0 else -(2**62)], [tensor.axes.index(axis)], [step]
        name = self.nodes.add("Slice", tensor.name, *map(self.nodes.whole, given))
        return Tensor(name, tensor.axes).renamed({axis: index})

    def reduced(self, operator: str, tensor: Tensor, over: Collection[Index]) -> Tensor:
        if not (places := [n for n, axis in enumerate(tensor.axes) if axis in over]):
            return tensor
        name = self.nodes.add(operator, tensor.name, self.nodes.whole(places), keepdims=0)
        return Tensor(name, without(tensor.axes, over))

    def contracted(self, factors: Sequence[Tensor], over: Collection[Index]) -> Tensor:
        """The sum of the factors' product, two at a time and the cheapest first."""

        def finished(others: Iterable[Tensor]) -> Axes:
            return without(over, _union(others))

        left = [
            self.reduced("ReduceSum", f, finished([*factors[:n], *factors[n + 1 :]])) for n, f in enumerate(factors)
        ]
        while len(left) > 1:
            m, n = min(combinations(range(len(left)), 2), key=lambda pair: _work(_union(left[k] for k in pair)))
            pair = left.pop(n), left.pop(m)
            left.append(self._product(*self.together(*pair), over=finished(left)))
        return left[0]

    def _product(self, *pair: Tensor, over: Axes) -> Tensor:
        a, b = sorted(pair, key=lambda each: (ROW not in each.axes, -_work(each.axes)))
        if not (summed := tuple(axis for axis in a.axes if axis in over)):
            return self.map("Mul", a, b)
        rows, columns = without(a.axes, b.axes), without(b.axes, a.axes)
        shared = without(a.axes, rows + summed)
        if not (rows or columns):
            return self.reduced("ReduceSum", self.map("Mul", a, b), summed)
        batch = [shared] * bool(shared)
        operands = self.grouped(a, [*batch, rows, summed]), self.grouped(b, [*batch, summed, columns])
        return self.ungrouped(self.nodes.add("MatMul", *operands), [*batch, rows, columns])
