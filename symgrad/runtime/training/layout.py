"""Where each array lies in memory.

Python works this out from the sizes. The compiler does the same sums, and where a size is only named, it
reads their results from the table that Python made.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from symgrad.runtime.kernels.products import CAPACITY, scratch_bytes
from symgrad.runtime.simd.arrays import Array, nesting, strides_of, whole_lines
from symgrad.runtime.simd.compiling import vector_registers
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, Value, maximum, where
from symgrad.runtime.training.declaration import Shape, declared

# Training keeps these arrays in θ's shape, one after another, with a gradient for each part of a minibatch.
THETA, FIRST_MOMENT, SECOND_MOMENT, BEST, GRADIENT = range(5)
USES = 10  # multiplications for each number that an example needs kept


@dataclass(frozen=True)
class Place:
    offset: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    extent: Any
    nested: tuple[bool, ...] = ()

    def array(self, base: Pointer, padded: bool = True) -> Array:
        return Array(base + self.offset, self.shape, self.strides, padded, self.nested)

    def view(self, memory: np.ndarray) -> np.ndarray:
        size = memory.itemsize
        return np.ndarray(self.shape, memory.dtype, memory, self.offset * size, [size * s for s in self.strides])


class Layout:
    """Offsets count in numbers. `n` holds the named values, and `keep` sees each result that is needed later."""

    def __init__(self, n: dict[str, Any], keep: Callable[[Any], Any]) -> None:
        self.n, self.keep = n, keep
        self.line = 64 // np.dtype(declared().real).itemsize
        shapes = {name: parameter.shape or (1,) for name, parameter in declared().parameters.items()}

        self.in_theta: dict[str, Place] = {}
        self.size = 0
        for name, shape in shapes.items():
            lengths = self.lengths(shape)
            strides = tuple(math.prod(lengths[:axis]) for axis in range(len(shape)))
            self.in_theta[name] = Place(self.size, lengths, strides, math.prod(lengths))
            self.size = keep(self.size + math.prod(lengths))

        # As in θ, the first axis varies fastest, except in a table, where each row should lie together.
        self.in_plane: dict[str, Place] = {}
        self.plane = 0
        for name, shape in (shapes | {name: shape or (1,) for name, shape in declared().once.items()}).items():
            way = 1 if name in declared().tables else -1
            strides, extent = self.padded_strides(shape[::way])
            self.in_plane[name] = Place(self.plane, self.lengths(shape), strides[::way], extent)
            self.plane = keep(self.plane + extent)
        self.plane = keep(whole_lines(self.plane, self.line) + 4 * self.line)
        self.parameters = {name: self.in_plane[name] for name in shapes}

        self.arrays: dict[str, Place] = {}
        self.work = 0
        self.capacity = vector_registers()[0] * self.line // 512 if declared().across else CAPACITY  # examples
        for name, shape in declared().arrays.items():
            self.arrays[name] = (
                self.across(shape, name in ("x", "y", "f")) if declared().across else self.in_rows(shape)
            )
            # The extra lines keep one row of different arrays from competing for one place in the cache.
            self.work = keep(self.work + self.arrays[name].extent + 5 * self.line)

        lengths = tuple(length for place in self.parameters.values() for length in place.shape)
        self.longest = keep(reduce(maximum, lengths, CAPACITY))
        self.scratch = keep(scratch_bytes(self.longest) // 64 * self.line)
        self.shapes = {name: self.arrays[name].shape[1:] for name in "xyf"}
        self.inputs, self.targets, self.outputs = map(math.prod, self.shapes.values())

    def in_rows(self, shape: Shape) -> Place:
        strides, extent = self.padded_strides(shape)
        lengths, nested = (CAPACITY, *self.lengths(shape)), nesting((CAPACITY, *shape), padded=True)
        return Place(self.work, lengths, (extent, *strides), CAPACITY * extent, nested)

    def across(self, shape: Shape, flat: bool) -> Place:
        """A vector for each entry. Unless it must be `flat`, long strides are odd, to spread over the cache."""
        strides, vectors = [], 1
        for length in reversed(self.lengths(shape)):
            vectors = vectors if flat else where(vectors >= 8, vectors | 1, vectors)
            strides.append(self.keep(vectors * self.capacity))
            vectors = self.keep(vectors * length)
        room = vectors + self.capacity * flat  # a transposition writes whole squares
        extent = self.keep((room * self.capacity + (self.line - 1)) // self.line * self.line)
        return Place(self.work, (self.capacity, *self.lengths(shape)), (1, *reversed(strides)), extent)

    def flat(self, name: str, own: Array) -> Array:
        """The array x, y or f, with one axis for all of an example's entries."""
        strides = (1, self.capacity) if declared().across else (own.strides[0], 1)
        return Array(own.start, (own.shape[0], math.prod(self.shapes[name])), strides)

    @property
    def effort(self) -> int:
        """Roughly, the multiplications for one example. In an image or a sequence, a weight is used many times."""
        return self.size + (USES * self.work // self.capacity if declared().across else 0)

    def value(self, given: Any) -> Any:
        return self.n[given] if isinstance(given, str) else given

    def lengths(self, shape: Shape) -> tuple[Any, ...]:
        return tuple(map(self.value, shape))

    def padded_strides(self, shape: Shape) -> tuple[tuple[Any, ...], Any]:
        return strides_of([None if size == 1 else self.value(size) for size in shape], self.line, self.keep)


def planned(values: dict[str, Any]) -> tuple[Layout, np.ndarray]:
    """The layout for these named values, and the table from which compiled code reads it."""
    settings = np.array([values[name] for name in declared().settings], np.float64).view(np.int64)
    table = [*(values[name] for name in (*declared().sizes, *declared().derived)), *settings]

    def keep(number: int) -> int:
        table.append(number)
        return number

    return Layout(values, keep), np.array(table, np.int64)


def staged_layout(table: Pointer) -> Layout:
    names = [*declared().sizes, *declared().derived, *declared().settings]
    n = {
        name: table[i].reinterpret(DOUBLE) if name in declared().settings else table[i] for i, name in enumerate(names)
    }
    position = len(names) - 1

    def keep(number: Any) -> Any:
        nonlocal position
        position += 1
        return table[position] if isinstance(number, Value) else number

    return Layout(n, keep)
