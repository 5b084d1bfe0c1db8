"""Arrays: how they lie in memory, and reading and writing them at any subscripts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.control import Variable, when
from symgrad.runtime.simd.loops import Lanes, any_lane, first_lane, is_one, lane_numbers
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import (
    BIT,
    INT32,
    INT64,
    Value,
    call,
    convert,
    is_real,
    is_wide,
    real,
    stage,
    suffix,
    where,
    wide,
)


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


def load_seldom_masked(pointer: Pointer, mask: Value) -> Value:
    """ARM loads under a mask lane by lane, so that is kept for vectors that lack a lane."""
    vector, lacking = Variable(convert(0, wide(pointer.kind))), any_lane(~mask)
    for _ in when(~lacking):
        vector.value = pointer.load()
    for _ in when(lacking):
        vector.value = pointer.load(mask)
    return vector.value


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

    def part(self, *leading: Any) -> "Array":
        """One of a stack of arrays."""
        count = len(leading)
        start = self.at(*leading, *[0] * (len(self.shape) - count))
        return Array(start, self.shape[count:], self.strides[count:], self.padded)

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
        if (found.gap is not None or found.spread is not None) and own is not None and own.mask is not None:
            found.mask = own.mask if found.mask is True else found.mask & own.mask
        stage.tests.append(found.inside)
        return found

    def __getitem__(self, key: Any) -> Value:
        at = self.locate(key)
        if at.spread is None and at.gap is None:
            return Uniform(at.or_zeros()[0])
        if at.spread is None and is_one(at.gap):
            pointer, mask = (
                at.or_zeros(),
                None if at.mask is True or (self.padded and at.plain is not None) else at.mask,
            )
            return pointer.load(mask) if mask is None or stage.x86 else load_seldom_masked(pointer, mask)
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
