"""Arrays, loops over their indices, and sums."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import (
    BIT,
    DOUBLE,
    INT32,
    INT64,
    Value,
    call,
    convert,
    is_real,
    is_wide,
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


def whole_lines(length: Any, line: int) -> Any:
    """The length in whole cache lines, plus one if rows so far apart would share their places in the cache."""
    lines = (length + (line - 1)) // line
    return where(lines % 16 == 0, lines + 1, lines) * line


def strides_of(
    lengths: Sequence[Any], line: int, keep: Callable[[Any], Any] = lambda extent: extent
) -> tuple[tuple[Any, ...], Any]:
    """The strides and the extent of an array in C order, with its rows padded to this `line` if that is not 0.

    An axis whose length is None takes no room: it is known to be 1, so the one before it runs across the lanes.
    """
    strides, extent = [], None
    for length in reversed(lengths):
        strides.append(1 if extent is None or length is None else extent)
        if length is not None:
            extent = keep(extent * length if extent is not None else whole_lines(length, line) if line else length)
    return tuple(reversed(strides)), (line or 1) if extent is None else extent


def nesting(shape: Sequence[Any], padded: bool, partial: int | None = None) -> tuple[bool, ...]:
    """For an array in C order, whether each axis steps over exactly the next. Only some of a `partial` one is held."""
    last = max((axis for axis, size in enumerate(shape) if size != 1), default=0)
    return tuple(axis != partial and not (padded and axis == last) for axis in range(1, len(shape)))


@dataclass(frozen=True)
class within:
    """A subscript that may leave its axis. Reading there gives 0, and writing does nothing. It may be an entry."""

    place: Any


class Uniform(Value):
    """One number, in every lane."""

    def __init__(self, single: Value) -> None:
        super().__init__(real(single).ir)
        self.single = single


@dataclass
class Location:
    """Lane l of a vector lies `gap` · l + `spread[l]` numbers on from the `pointer`.

    It is there at all only if `inside` holds, and only the lanes in the `mask` are. A `plain` index is a loop's own.
    """

    pointer: Pointer
    gap: Any = None
    spread: Any = None
    inside: Any = True
    mask: Any = True
    plain: Lanes | None = None

    def addresses(self) -> Any:
        offsets = convert(lane_numbers(), wide(INT64)) * (0 if self.gap is None else self.gap)
        offsets = offsets if self.spread is None else offsets + self.spread
        numbers = offsets * (stage.bits // 8) + self.pointer.address
        return stage.builder.inttoptr(numbers.ir, ir.VectorType(self.pointer.ir.type, stage.lanes))

    @property
    def live(self) -> Value:
        return convert(self.mask, wide(BIT)) & convert(self.inside, wide(BIT))

    def or_zeros(self) -> Pointer:
        """The pointer, or if it is not inside, one to a vector of zeros."""
        if self.inside is True:
            return self.pointer
        if "zeros" not in stage.module.globals:
            zeros = ir.GlobalVariable(stage.module, ir.ArrayType(INT64, 16), "zeros")
            zeros.initializer, zeros.linkage, zeros.align = zeros.value_type(None), "weak", 64
        nowhere = Pointer(stage.module.globals["zeros"], self.pointer.kind)
        return Pointer(stage.builder.select(convert(self.inside, BIT).ir, self.pointer.ir, nowhere.ir), nowhere.kind)


@dataclass(frozen=True)
class Array:
    """Numbers in memory. Reading gives a vector: neighbours along a `Lanes` index, or one number in every lane.

    A `padded` array has room for a whole vector at the end of each row. Where an axis is `nested`, it and the next
    can be taken as one.
    """

    start: Pointer
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    padded: bool = True
    nested: tuple[bool, ...] = ()

    @property
    def T(self) -> "Array":
        return Array(self.start, self.shape[::-1], self.strides[::-1], self.padded)

    def nests(self, axis: int) -> bool:
        return any(self.nested[axis : axis + 1])

    def rows(self, first: Any, count: Any) -> "Array":
        return replace(self, start=self.start + first * self.strides[0], shape=(count, *self.shape[1:]))

    def at(self, *indices: Any) -> Pointer:
        pointer = self.start
        for index, stride in zip(indices, self.strides, strict=True):
            index = index.first if isinstance(index, Lanes) else index
            pointer += index if is_one(stride) else index * stride
        return pointer

    def locate(self, key: Any) -> Location:
        found, firsts, indices = Location(self.start), [], key if isinstance(key, tuple) else (key,)
        for index, stride, length in zip(indices, self.strides, self.shape, strict=True):
            checked = isinstance(index, within)
            if checked:
                index = getattr(index.place, "single", index.place)
                test = (index >= 0) & (index < length)
                if is_real(index):
                    index = convert(where(test, index, 0.0), wide(INT64) if is_wide(index) else INT64)
                if is_wide(test):
                    found.mask = test if found.mask is True else found.mask & test
                else:
                    found.inside = test & found.inside
            if isinstance(index, Lanes):
                gap = stride if is_one(index.step) else stride * index.step
                found.plain = index if found.gap is None and not (checked or index.moved) else None
                found.gap = gap if found.gap is None else found.gap + gap
            elif is_wide(index):
                found.spread = convert(index, wide(INT64)) * stride + (0 if found.spread is None else found.spread)
            firsts.append(0 if is_wide(index) and not isinstance(index, Lanes) else index)
        found.pointer = self.at(*firsts)
        own = next((index for index in firsts if isinstance(index, Lanes)), stage.inner)
        if (found.gap is not None or found.spread is not None) and own.mask is not None:
            found.mask = own.mask if found.mask is True else found.mask & own.mask
        stage.tests.append(found.inside)
        return found

    def __getitem__(self, key: Any) -> Value:
        at = self.locate(key)
        if at.spread is None and at.gap is None:
            return Uniform(at.or_zeros()[0])
        if at.spread is None and is_one(at.gap):
            return at.or_zeros().load(None if at.mask is True or (self.padded and at.plain is not None) else at.mask)
        kind = wide(stage.real)
        name = f"llvm.masked.gather.{suffix(kind)}.v{stage.lanes}p0"
        return call(name, kind, at.addresses(), INT32(4), at.live, kind(None))

    def __setitem__(self, key: Any, value: Any) -> None:
        at, vector = self.locate(key), real(value)
        for _ in when(at.inside):
            if at.spread is None and at.gap is None:
                at.pointer[0] = first_lane(vector)
            elif at.spread is not None or not is_one(at.gap):
                name = f"llvm.masked.scatter.{suffix(vector.ir.type)}.v{stage.lanes}p0"
                call(name, ir.VoidType(), vector, at.addresses(), INT32(4), at.live)
            elif at.mask is True or (self.padded and at.plain is not None):
                at.pointer.store(where(at.mask, vector, 0.0))
            else:
                # A masked store is slow without AVX-512, so it is kept for the end of a row.
                whole = stage.lanes * stage.bits < 512 and at.plain is not None and at.plain.count >= stage.lanes
                for _ in when(whole):
                    at.pointer.store(vector)
                for _ in when(whole ^ True):
                    at.pointer.store(vector, at.mask)
