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

from symgrad.runtime.arrays import Array
from symgrad.runtime.declaration import Shape, declared
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.products import CAPACITY, scratch_bytes
from symgrad.runtime.staging import DOUBLE, Value, maximum, where

# Training keeps these arrays in θ's shape, one after another, with a gradient for each part of a minibatch.
THETA, FIRST_MOMENT, SECOND_MOMENT, BEST, GRADIENT = range(5)


@dataclass(frozen=True)
class Place:
    offset: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    extent: Any

    def array(self, base: Pointer, padded: bool = True) -> Array:
        return Array(base + self.offset, self.shape, self.strides, padded)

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
        self.parameters: dict[str, Place] = {}
        self.size, self.plane = 0, 0
        for name, shape in shapes.items():
            lengths = self.lengths(shape)
            self.in_theta[name] = Place(self.size, lengths, (1, lengths[0])[: len(shape)], math.prod(lengths))
            self.size = keep(self.size + math.prod(lengths))
            strides, extent = self.padded_strides(shape)
            self.parameters[name] = Place(self.plane, lengths, strides, extent)
            self.plane = keep(self.plane + extent)
        self.plane = keep(self.whole_lines(self.plane) + 4 * self.line)

        self.arrays: dict[str, Place] = {}
        self.work = 0
        for name, shape in declared().arrays.items():
            strides, extent = self.padded_strides(shape[::-1])
            lengths = (CAPACITY, *self.lengths(shape))
            self.arrays[name] = Place(self.work, lengths, (extent, *strides[::-1]), CAPACITY * extent)
            # The extra lines keep one row of different arrays from competing for one place in the cache.
            self.work = keep(self.work + CAPACITY * extent + 5 * self.line)

        longest = reduce(maximum, (length for place in self.parameters.values() for length in place.shape), CAPACITY)
        self.scratch = keep(scratch_bytes(longest) // 64 * self.line)
        self.inputs, self.targets, self.outputs = (self.arrays[name].shape[1] for name in "xyf")

    def value(self, given: Any) -> Any:
        return self.n[given] if isinstance(given, str) else given

    def lengths(self, shape: Shape) -> tuple[Any, ...]:
        return tuple(map(self.value, shape))

    def whole_lines(self, length: Any) -> Any:
        """The length in whole cache lines, plus one if rows so far apart would share their places in the cache."""
        lines = (length + (self.line - 1)) // self.line
        return where(lines % 16 == 0, lines + 1, lines) * self.line

    def padded_strides(self, shape: Shape) -> tuple[tuple[Any, ...], Any]:
        """The strides and the extent of an array whose first axis varies fastest. Axes of length 1 take no room."""
        strides, extent = [], None
        for length in shape:
            strides.append(1 if extent is None or length == 1 else extent)
            if length != 1:
                count = self.value(length)
                extent = self.keep(self.whole_lines(count) if extent is None else extent * count)
        return tuple(strides), self.line if extent is None else extent


def planned(values: dict[str, Any]) -> tuple[Layout, np.ndarray]:
    """The layout for these named values, and the table from which compiled code reads it."""
    settings = np.array([values[name] for name in declared().settings], np.float64).view(np.int64)
    table = [*(values[name] for name in declared().sizes), *settings]

    def keep(number: int) -> int:
        table.append(number)
        return number

    return Layout(values, keep), np.array(table, np.int64)


def staged_layout(table: Pointer) -> Layout:
    names = [*declared().sizes, *declared().settings]
    n = {name: table[i] if name in declared().sizes else table[i].reinterpret(DOUBLE) for i, name in enumerate(names)}
    position = len(names) - 1

    def keep(number: Any) -> Any:
        nonlocal position
        position += 1
        return table[position] if isinstance(number, Value) else number

    return Layout(n, keep)
