"""Random numbers as hashes of counters. They need no stored state, and any thread can draw any of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from symgrad.runtime.simd.arrays import Array, within
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.elementary import cos, log, sqrt
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import (
    INT32,
    INT64,
    Value,
    convert,
    is_real,
    is_wide,
    minimum,
    real,
    stage,
    where,
    wide,
)

GOLDEN = 0x9E3779B97F4A7C15


def scramble(z: Value) -> Value:
    """SplitMix64's mixing function."""
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def stream_key(seed: Value, stream: int, counter: Value) -> Value:
    """Stream 0 is the order of the rows, and counts epochs. The others are the masks, and count updates."""
    return scramble(scramble(seed + GOLDEN * (stream + 1) % 2**64) + (counter + 1) * GOLDEN)


def draw_order(order: Pointer, rows: Pointer, count: Value, key: Value) -> None:
    """Fisher and Yates's shuffle, filling `order` as it goes."""
    for i in steps(0, count):
        j = ((scramble(key + i * GOLDEN) >> 32) * (i + 1)) >> 32
        order[i] = order[j]
        order[j] = rows[i]


@dataclass(frozen=True)
class Draws:
    """Random bits for each entry of each example, unless the caller has `given` the values themselves."""

    key: Value
    first_row: Value  # of the minibatch
    rows: Value
    given: Array
    is_given: Value

    def bits(self, row: Any, unit: Sequence[Any], key: Value) -> Value:
        shape = self.given.shape[1:]
        h = convert(key + (self.first_row + row) * math.prod(shape), wide(INT32))
        for axis, index in enumerate(unit):
            h += (convert(index, wide(INT32)) if is_real(index) else index) * math.prod(shape[axis + 1 :])
        h = (h ^ (h >> 16)) * 0x7FEB352D ^ (key >> 32)
        return (h ^ (h >> 15)) * 0x846CA68B

    def entry(self, indices: Any, value: Callable[[Callable[[Value], Value]], Value]) -> Value:
        """`value` makes it from a function that gives bits for a key."""
        row, *unit = indices if isinstance(indices, tuple) else (indices,)
        row = minimum(row, self.rows - 1) if is_wide(row) else row  # lanes that are left over repeat the last example
        drawn = Variable(value(partial(self.bits, row, [getattr(index, "place", index) for index in unit])))
        if any(isinstance(index, within) for index in unit):
            drawn.value = where(self.given.locate((row, *unit)).live, drawn.value, 0.0)
        for _ in when(self.is_given):
            drawn.value = self.given[(row, *unit)]
        return drawn.value


@dataclass(frozen=True)
class Mask:
    """Reads as 0 for a unit that is dropped, and 1/(1 − φ) for one that is kept."""

    draws: Draws
    rate: Any

    def __getitem__(self, indices: Any) -> Value:
        def value(bits: Callable[[Value], Value]) -> Value:
            threshold = convert(convert(self.rate * 2.0**32, INT64), wide(INT32))
            kept = Value(stage.builder.icmp_unsigned(">=", bits(self.draws.key).ir, threshold.ir))
            return where(kept, real(1 / (1 - self.rate * 1.0)), 0.0)

        return self.draws.entry(indices, value)


@dataclass(frozen=True)
class Noise:
    """Reads as a standard normal number, by Box and Muller's method."""

    draws: Draws

    def __getitem__(self, indices: Any) -> Value:
        def value(bits: Callable[[Value], Value]) -> Value:
            u, turn = ((real(bits(key) >> 9) + 0.5) * 2.0**-23 for key in (self.draws.key, scramble(self.draws.key)))
            return sqrt(-2.0 * log(u)) * cos(2 * math.pi * turn)

        return self.draws.entry(indices, value)
