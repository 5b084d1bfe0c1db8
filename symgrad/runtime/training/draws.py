"""Random numbers as hashes of counters. They need no stored state, and any thread can draw any of them."""

import math
from dataclasses import dataclass
from typing import Any

from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT32, INT64, Value, convert, real, stage, where, wide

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
class Mask:
    """Reads as 0 for a unit that is dropped and 1/(1 − φ) for one that is kept, or as what the caller gave."""

    key: Value
    rate: Any
    first_row: Value  # of the minibatch
    given: Array
    is_given: Value

    def __getitem__(self, indices: Any) -> Value:
        row, *unit = indices if isinstance(indices, tuple) else (indices,)
        shape = self.given.shape[1:]
        h = convert(self.key + (self.first_row + row) * math.prod(shape), wide(INT32))
        for axis, index in enumerate(unit):
            h += index * math.prod(shape[axis + 1 :])
        h = (h ^ (h >> 16)) * 0x7FEB352D ^ (self.key >> 32)
        h = (h ^ (h >> 15)) * 0x846CA68B
        threshold = convert(convert(self.rate * 2.0**32, INT64), wide(INT32))
        kept = Value(stage.builder.icmp_unsigned(">=", h.ir, threshold.ir))
        mask = Variable(where(kept, real(1 / (1 - self.rate * 1.0)), 0.0))
        for _ in when(self.is_given):
            mask.value = self.given[indices]
        return mask.value
