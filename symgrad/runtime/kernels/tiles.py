"""The inner loops of C += A·B.

Every entry of C is one chain of multiply-adds in the order of the summed index. So its bits depend neither on
the tile that it falls in, nor on the thread, nor on whether zeros are skipped.
"""

import operator
from collections.abc import Iterator
from typing import Any, cast

from llvmlite import ir

from symgrad.runtime.simd.control import Variable, repeat, steps, when
from symgrad.runtime.simd.loops import first_lanes, is_one
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import common
from symgrad.runtime.simd.staging import (
    BIT,
    INT64,
    Value,
    call,
    convert,
    llvm,
    minimum,
    real,
    shuffled,
    stage,
    where,
    wide,
)

DEPTH = 64  # terms of the sum in one block: a bit for each fits a word, and the block of B fits the first cache
PANEL = 8  # vectors across a block of B
LOADED_AHEAD = 8  # factors


def tile_vectors(left: Any) -> Any:
    """How wide a tile is when this many vectors are left. A last tile of one would waste most of its loads."""
    most = max(3, stage.registers // 8)
    return where(left == most + 1, most - 1, minimum(left, most))


def fits(rows: int, columns: int, held: int, spare: int) -> bool:
    """Whether a tile's sums fit the registers, beside the factors that are `held` and some `spare` for the others.

    For ARM, LLVM loads many of the others ahead of their use, and would spill sums to make room.
    """
    others = spare if stage.x86 else min(rows + columns - held, LOADED_AHEAD)
    return rows * columns + held + others <= stage.registers


def vectors_along(length: Value, padded: bool = False) -> Iterator[tuple[Any, Value | None]]:
    """Where each vector of a row starts, and its mask. ARM loads under a mask lane by lane, so it masks the last."""
    unmasked = padded or not stage.x86
    whole = length if padded or stage.x86 else length - length % stage.lanes
    for start in steps(0, whole, stage.lanes):
        yield start, None if unmasked else first_lanes(length - start)
    for _ in when(whole is not length and whole < length):
        yield whole, first_lanes(length - whole)


def open_tile(rows: list[Pointer], vectors: int, fresh: Value) -> list[list[Variable]]:
    sums = [[Variable(real(0.0)) for _ in range(vectors)] for _ in rows]
    for _ in when(~fresh):
        for row, row_sums in zip(rows, sums):
            for j, running in enumerate(row_sums):
                running.value = (row + j * stage.lanes).load()
    return sums


def close_tile(rows: list[Pointer], sums: list[list[Variable]]) -> None:
    for row, row_sums in zip(rows, sums):
        for j, running in enumerate(row_sums):
            (row + j * stage.lanes).store(running.value)


def read_vectors(b: Pointer, vectors: int, last_mask: Value | None = None) -> list[Value]:
    return [(b + j * stage.lanes).load(last_mask if j == vectors - 1 else None) for j in range(vectors)]


def add_multiple(sums: list[Variable], factor: Value, line: list[Value]) -> None:
    factor = real(factor)
    for running, vector in zip(sums, line):
        running.value = llvm("fmuladd", factor, vector, running.value)


def claim(top: Value, height: int, start: Pointer, row: Value, lines: Value) -> None:
    """Ask for some cache lines of these rows of the result's array, which another core may be slow to give up."""
    for line in steps(0, lines):
        for i in range(height):
            (start + (top + i) * row + line * (512 // stage.bits)).prefetch()


@common
def dense_block(
    c: Pointer, c_row: Value, a: Pointer, a_strides: tuple[Any, ...], b: Pointer, b_row: Value,
    rows: Value, depth: Value, width: Value, fresh: Value, *claimed: Any, vectors: int, padded: bool,
) -> None:  # fmt: skip
    """A tile of C stays in registers while a column of A and a row of B are multiplied into it, term by term."""
    mask = None if padded else first_lanes(width - (vectors - 1) * stage.lanes)
    (a_row, a_term), done, cache_line = a_strides, cast("Any", 0), 512 // stage.bits
    tallest = max(height for height in range(1, 9) if fits(height, vectors, vectors, 2 - padded))
    for height in (tallest, 2, 1):
        for top in steps(done, rows - (height - 1), height):
            targets = [c + (top + i) * c_row for i in range(height)]
            sources = [a + (top + i) * a_row for i in range(height)]
            sums = open_tile(targets, vectors, fresh)
            claim(top, height, *claimed)
            # The next tile's rows of A are too short for the processor to foresee.
            for k in steps(0, depth, cache_line) if is_one(a_term) and height > 2 else ():
                for source in sources:
                    (source + height * a_row + k).prefetch(writing=False)
            for k in steps(0, depth):
                if is_one(a_row) and height > 2:
                    (a + top + k * a_term + cache_line).prefetch(writing=False)
                line, term = read_vectors(b + k * b_row, vectors, mask), k * a_term
                for source, row_sums in zip(sources, sums):
                    add_multiple(row_sums, source[term], line)
            close_tile(targets, sums)
        done = rows - (rows - done) % height


@common
def sparse_block(
    c: Pointer, c_row: Value, a: Pointer, a_strides: tuple[Any, ...], b: Pointer, b_row: Value,
    rows: Value, marks: Pointer, fresh: Value, *claimed: Any, vectors: int,
) -> None:  # fmt: skip
    """The same, a row at a time, with only the terms whose bit is set in that row's mark."""
    a_row, a_term = a_strides
    for i in steps(0, rows):
        target, source, left = c + i * c_row, a + i * a_row, Variable(marks[i])
        sums = open_tile([target], vectors, fresh)
        claim(i, 1, *claimed)
        for _ in when(i < DEPTH):  # a row of the next block of B
            for j in range(0, vectors * stage.lanes, 512 // stage.bits):
                (b + (DEPTH + i) * b_row + j).prefetch(writing=False)
        for _ in repeat(lambda left=left: left.value != 0):  # type: ignore[misc]
            k = call("llvm.cttz.i64", INT64, left.value, BIT(1))
            add_multiple(sums[0], source[k * a_term], read_vectors(b + k * b_row, vectors))
            left.value = left.value & (left.value - 1)
        close_tile([target], sums)


@common
def mark_rows(marks: Pointer, a: Pointer, a_row: Value, rows: Value, depth: Value) -> None:
    """For each row of a block of A, a word with a bit for each entry that is not zero."""
    for i in steps(0, rows):
        mark = Variable(0)
        for k, mask in vectors_along(depth):
            vector = (a + i * a_row + k).load(mask)
            mark.value |= convert((vector != 0.0).reinterpret(ir.IntType(stage.lanes)), INT64) << k
        marks[i] = mark.value


@common
def mark_columns(marks: Pointer, a: Pointer, a_term: Value, rows: Value, depth: Value) -> None:
    """The same where A is stored transposed. It may write up to a vector of marks too many."""
    for i in steps(0, rows, stage.lanes):
        mark = Variable(convert(0, wide(INT64)))
        for k in steps(0, depth):
            mark.value = where((a + k * a_term + i).load() != 0.0, mark.value | (1 << k), mark.value)
        (marks + i).store(mark.value)


@common
def copy_block(packed: Pointer, b: Pointer, b_row: Value, depth: Value, width: Value) -> None:
    """A block of B, into aligned memory with a fixed distance between rows."""
    for k in steps(0, depth):
        for j, mask in vectors_along(width):
            (packed + k * (PANEL * stage.lanes) + j).store((b + k * b_row + j).load(mask))


def gaps() -> list[int]:
    return [1 << level for level in range(stage.lanes.bit_length() - 1)]


def exchanged(upper: Value, lower: Value, gap: int) -> tuple[Value, Value]:
    """One stage of a transposition: each run of `gap` lanes off the diagonal changes places with its mirror."""
    n = stage.lanes
    return (
        shuffled(upper, lower, [n + lane - gap if lane & gap else lane for lane in range(n)]),
        shuffled(upper, lower, [n + lane if lane & gap else lane + gap for lane in range(n)]),
    )


def transposed(square: list[Value]) -> list[Value]:
    square = list(square)
    for gap in gaps():
        for i in (i for i in range(stage.lanes) if not i & gap):
            square[i], square[i + gap] = exchanged(square[i], square[i + gap], gap)
    return square


def lane_sums(square: list[Value]) -> Value:
    """The sum of each vector, in a lane of its own."""
    for gap in gaps():
        square = [operator.add(*exchanged(upper, lower, gap)) for upper, lower in zip(square[0::2], square[1::2])]
    return square[0]


@common
def transpose_block(
    packed: Pointer, packed_row: Value, b: Pointer, b_column: Value, depth: Value, width: Value, *, padded: bool
) -> None:
    """The same where B is stored transposed, a square of registers at a time."""
    n = stage.lanes
    for j in steps(0, width, n):
        columns = [b + minimum(j + i, width - 1) * b_column for i in range(n)]
        for k, mask in vectors_along(depth, padded):
            square = transposed([(column + k).load(mask) for column in columns])
            corner = packed + k * packed_row + j
            for i, vector in enumerate(square):
                (corner + i * packed_row).store(vector)


@common
def dot_rows(
    c: Pointer, c_row: Value, a: Pointer, a_row: Value, b: Pointer, b_column: Value,
    rows: Value, terms: Value, width: Value, fresh: Value,
) -> None:  # fmt: skip
    """For very few rows of A, and a B that is stored transposed: the sums run across the lanes.

    Their order is not the other loops', so all threads must agree on when to use this one.
    """
    n, whole = stage.lanes, terms - terms % stage.lanes
    for j in steps(0, width, n):
        columns = [b + minimum(j + i, width - 1) * b_column for i in range(n)]
        for row in steps(0, rows):
            sums = [Variable(real(0.0)) for _ in columns]
            for k in steps(0, whole, n):
                add_multiple(sums, (a + row * a_row + k).load(), [(column + k).load() for column in columns])
            for _ in when(whole < terms):
                x, *line = ((start + whole).load(first_lanes(terms - whole)) for start in (a + row * a_row, *columns))
                add_multiple(sums, x, line)
            target = c + row * c_row + j
            target.store(lane_sums([running.value for running in sums]) + where(fresh, 0.0, target.load()))
