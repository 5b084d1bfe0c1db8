"""Arrays, loops over their indices, and sums."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from symgrad.runtime.control import Variable, steps
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.staging import (
    BIT,
    INT32,
    INT64,
    Value,
    call,
    convert,
    maximum,
    minimum,
    real,
    shuffled,
    stage,
    suffix,
    where,
    wide,
)


def lane_numbers() -> Value:
    return Value(wide(INT32)(list(range(stage.lanes))))


def first_lanes(count: Any) -> Value:
    return lane_numbers() < count


def any_lane(condition: Value) -> Value:
    return condition.reinterpret(ir.IntType(stage.lanes)) != 0


class Lanes(Value):
    """An index that takes a different value in each lane: `first`, `first` + 1, ... as far as the mask allows."""

    def __init__(self, first: Any, mask: Value | None) -> None:
        super().__init__((lane_numbers() + first).ir)
        self.first, self.mask = first, mask


def own_part(length: Any, grain: Any) -> tuple[Any, Any]:
    """Where this thread's part of `length` starts and stops, in whole grains."""
    grains = (length + (grain - 1)) // grain
    start, stop = (((grains * fraction + 2**15) >> 16) * grain for fraction in stage.share)
    return start, minimum(stop, length)


def loop(length: Any, shared: bool = False) -> Iterator[Any]:
    """Each index in turn. A shared loop is divided among the threads."""
    yield from steps(*own_part(length, 1) if shared else (0, length))


def lanes_between(start: Any, stop: Any, length: Any) -> Iterator[Lanes]:
    """Part of an axis of this length, a vector at a time."""
    for first in steps(start, stop, stage.lanes):
        whole = isinstance(length, int) and length % stage.lanes == 0
        stage.inner = Lanes(first, None if whole else first_lanes(length - first))
        yield stage.inner
        stage.inner = None


def lanes(length: Any, shared: bool = False) -> Iterator[Lanes]:
    """Each index, a vector of them at a time."""
    start, stop = own_part(length, 512 // stage.bits) if shared else (0, length)
    yield from lanes_between(start, stop, length)


def each(*lengths: Any, shared: bool = False) -> Iterator[tuple[Any, ...]]:
    """Nested loops, the last across the lanes."""
    if len(lengths) == 1:
        yield from ((k,) for k in lanes(lengths[0], shared))
    else:
        yield from ((i, *rest) for i in loop(lengths[0], shared) for rest in each(*lengths[1:]))


def across_lanes(vector: Value, combine: Callable[[Any, Any], Value]) -> Value:
    """All the lanes combined, in every lane."""
    for level in reversed(range(stage.lanes.bit_length() - 1)):
        vector = combine(vector, shuffled(vector, vector, [lane ^ (1 << level) for lane in range(stage.lanes)]))
    return vector


def fold(values: Iterable[Any], combine: Callable[[Any, Any], Value], neutral: float) -> Value:
    """Combine what a generator's loops give. If one of them runs across the lanes, so does the result."""
    outside, result, across = stage.inner, Variable(real(neutral)), False
    for value in values:
        across = stage.inner is not outside
        if across and stage.inner.mask is not None:
            value = where(stage.inner.mask, real(value), neutral)
        result.value = combine(result.value, real(value))
    return across_lanes(result.value, combine) if across else result.value


def total(values: Iterable[Any]) -> Value:
    return fold(values, operator.add, 0.0)


def largest(values: Iterable[Any]) -> Value:
    return fold(values, maximum, -math.inf)


def first_lane(vector: Value) -> Value:
    return Value(stage.builder.extract_element(vector.ir, INT32(0)))


def is_one(stride: Any) -> bool:
    return isinstance(stride, int) and stride == 1


@dataclass(frozen=True)
class Array:
    """Numbers in memory. Reading gives a vector: neighbours along a `Lanes` index, or one number in every lane.

    A `padded` array has room for a whole vector at the end of each row, and is kept zero there.
    """

    start: Pointer
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    padded: bool

    @property
    def T(self) -> "Array":
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1])

    def rows(self, first: Any, count: Any) -> "Array":
        return replace(self, start=self.start + first * self.strides[0], shape=(count, *self.shape[1:]))

    def at(self, *indices: Any) -> Pointer:
        pointer = self.start
        for index, stride in zip(indices, self.strides, strict=True):
            index = index.first if isinstance(index, Lanes) else index
            pointer += index if is_one(stride) else index * stride
        return pointer

    def _locate(self, key: Any) -> tuple[Pointer, Any]:
        """The first lane's address, and the distance between lanes if they differ."""
        indices = key if isinstance(key, tuple) else (key,)
        gaps = [stride for index, stride in zip(indices, self.strides) if isinstance(index, Lanes)]
        return self.at(*indices), sum(gaps[1:], gaps[0]) if gaps else None

    def __getitem__(self, key: Any) -> Value:
        pointer, gap = self._locate(key)
        if gap is None:
            return real(pointer[0])
        if is_one(gap):
            return pointer.load(None if self.padded else stage.inner.mask)
        addresses = convert(lane_numbers(), wide(INT64)) * (gap * (stage.bits // 8)) + pointer.address
        scattered = stage.builder.inttoptr(addresses.ir, ir.VectorType(pointer.ir.type, stage.lanes))
        mask, kind = convert(True, wide(BIT)) if stage.inner.mask is None else stage.inner.mask, wide(stage.real)
        return call(f"llvm.masked.gather.{suffix(kind)}.v{stage.lanes}p0", kind, scattered, INT32(4), mask, kind(None))

    def __setitem__(self, key: Any, value: Any) -> None:
        pointer, gap = self._locate(key)
        if gap is None:
            pointer[0] = first_lane(real(value))
        elif self.padded and stage.inner.mask is not None:
            pointer.store(where(stage.inner.mask, real(value), 0.0))
        else:
            pointer.store(real(value), stage.inner.mask)
