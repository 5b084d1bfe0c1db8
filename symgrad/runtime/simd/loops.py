"""Loops over the indices of arrays, and sums."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.staging import (
    DOUBLE,
    INT32,
    Value,
    convert,
    is_real,
    is_wide,
    maximum,
    minimum,
    real,
    shuffled,
    stage,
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
    """An index that takes a different value in each lane: `first`, `first` + `step`, ... for `count` lanes at most.

    A sum with single whole numbers, or a multiple, is another. That one is `moved`.
    """

    def __init__(self, first: Any, count: Any, mask: Value | None, step: Any = 1, moved: bool = False) -> None:
        super().__init__(((lane_numbers() if is_one(step) else lane_numbers() * step) + first).ir)
        self.first, self.count, self.mask, self.step, self.moved = first, count, mask, step, moved

    def __add__(self, other: Any) -> Value:  # type: ignore[override]
        if is_real(other) or is_wide(other):
            return Value(self.ir) + Value(other.ir) if isinstance(other, Value) else Value(self.ir) + other
        return Lanes(self.first + other, self.count, self.mask, self.step, True)

    def __mul__(self, other: Any) -> Value:  # type: ignore[override]
        if is_real(other) or is_wide(other):
            return Value(self.ir) * Value(other.ir) if isinstance(other, Value) else Value(self.ir) * other
        return Lanes(self.first * other, self.count, self.mask, self.step * other, True)

    def __neg__(self) -> Value:
        return self * -1

    def __sub__(self, other: Any) -> Value:  # type: ignore[override]
        return self + -other

    def __rsub__(self, other: Any) -> Value:  # type: ignore[override]
        return -self + other

    __radd__, __rmul__ = __add__, __mul__  # type: ignore[assignment]

    @property
    def live(self) -> Any:
        return True if self.mask is None else self.mask


@dataclass(frozen=True)
class Span:
    """A part of an axis. A loop takes one in place of a length."""

    start: Any
    stop: Any

    @property
    def length(self) -> Any:
        return self.stop if isinstance(self.start, int) and self.start == 0 else self.stop - self.start


def own_part(length: Any, grain: Any) -> tuple[Any, Any]:
    """Where this thread's part of `length` starts and stops, in whole grains."""
    grains = (length + (grain - 1)) // grain
    start, stop = (((grains * fraction + 2**15) >> 16) * grain for fraction in stage.share)
    return start, minimum(stop, length)


def limits(length: Any, shared: bool, grain: int) -> tuple[Any, Any]:
    if isinstance(length, Span):
        return length.start, length.stop
    return own_part(length, grain) if shared else (0, length)


def loop(length: Any, shared: bool = False) -> Iterator[Any]:
    """Each index in turn. A shared loop is divided among the threads."""
    yield from steps(*limits(length, shared, 1))


def turns(length: Any, backward: bool = False) -> Iterator[Any]:
    """The turns of a recurrence."""
    for turn in steps(0, length):
        yield length - 1 - turn if backward else turn


def first_thread() -> Iterator[None]:
    """For work that threads cannot share."""
    yield from when(stage.share[0] == 0)


def examples() -> Lanes:
    """An index for a vector of examples, in a network whose arrays have one vector for each entry."""
    stage.inner = Lanes(0, stage.lanes, None)
    return stage.inner


def lanes_between(start: Any, stop: Any, length: Any) -> Iterator[Lanes]:
    """Part of an axis of this length, a vector at a time."""
    outside, whole = stage.inner, isinstance(length, int) and length % stage.lanes == 0
    # Counting down in each lane is cheaper than making each mask afresh.
    kind = wide(ir.IntType(stage.bits))
    left = Variable(convert(minimum(length - start, 2 ** (stage.bits - 1) - 1), kind) - convert(lane_numbers(), kind))
    for first in steps(start, stop, stage.lanes):
        stage.inner = Lanes(first, length - first, None if whole else left.value > 0)
        left.value -= stage.lanes
        yield stage.inner
        stage.inner = outside


def lanes(length: Any, shared: bool = False) -> Iterator[Lanes]:
    """Each index, a vector of them at a time."""
    yield from lanes_between(*limits(length, shared, 512 // stage.bits), getattr(length, "stop", length))


def each(*lengths: Any, shared: bool = False) -> Iterator[tuple[Any, ...]]:
    """Nested loops, the last across the lanes."""
    if len(lengths) == 1:
        yield from ((k,) for k in lanes(lengths[0], shared))
    else:
        yield from ((i, *rest) for i in loop(lengths[0], shared) for rest in each(*lengths[1:]))


def singly(*lengths: Any, shared: bool = False) -> Iterator[tuple[Any, ...]]:
    """Nested loops, an entry at a time."""
    for i in loop(lengths[0], shared):
        yield from ((i, *rest) for rest in (singly(*lengths[1:]) if lengths[1:] else [()]))


def across_lanes(vector: Value, combine: Callable[[Any, Any], Value]) -> Value:
    """All the lanes combined, in every lane."""
    for level in reversed(range(stage.lanes.bit_length() - 1)):
        vector = combine(vector, shuffled(vector, vector, [lane ^ (1 << level) for lane in range(stage.lanes)]))
    return vector


def fold(values: Iterable[Any], combine: Callable[[Any, Any], Value], neutral: float, kind: Any) -> Value:
    """Combine what a generator's loops give. If one of them runs across the lanes, so does the result."""
    outside, result, across = stage.inner, Variable(convert(neutral, wide(kind))), False
    for value in values:
        across = stage.inner is not outside
        value = where(stage.inner.live, real(value), neutral) if across else real(value)
        result.value = combine(result.value, convert(value, wide(kind)))
    return real(across_lanes(result.value, combine) if across else result.value)


def total(values: Iterable[Any]) -> Value:
    return fold(values, operator.add, 0.0, DOUBLE if stage.double_sums else stage.real)


def largest(values: Iterable[Any]) -> Value:
    return fold(values, maximum, -math.inf, stage.real)


def smallest(values: Iterable[Any]) -> Value:
    return fold(values, minimum, math.inf, stage.real)


def multiplied(values: Iterable[Any]) -> Value:
    return fold(values, operator.mul, 1.0, DOUBLE)


def first_lane(vector: Value) -> Value:
    return Value(stage.builder.extract_element(vector.ir, INT32(0)))


def is_one(stride: Any) -> bool:
    return isinstance(stride, int) and stride == 1
