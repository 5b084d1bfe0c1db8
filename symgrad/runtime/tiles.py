"""The inner loops of C += A·B.

Every entry of C is one chain of multiply-adds in the order of the summed index. So its bits depend neither on
the tile that it falls in, nor on the thread, nor on whether zeros are skipped.
"""

from typing import Any

from llvmlite import ir

from symgrad.runtime.arrays import first_lanes
from symgrad.runtime.staging import (
    BIT,
    INT64,
    Pointer,
    Value,
    Variable,
    call,
    convert,
    llvm,
    minimum,
    real,
    repeat,
    routine,
    shuffled,
    stage,
    steps,
    when,
    where,
    wide,
)

DEPTH = 64  # terms of the sum in one block: a bit for each fits a word, and the block of B fits the first cache
PANEL = 8  # vectors across a block of B


def tile_vectors() -> int:
    return stage.registers // 8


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


@routine
def dense_block(
    c: Pointer, c_row: Value, a: Pointer, a_row: Value, a_term: Value, b: Pointer, b_row: Value,
    rows: Value, depth: Value, width: Value, fresh: Value, *, vectors: int, padded: bool,
) -> None:  # fmt: skip
    """A tile of C stays in registers while a column of A and a row of B are multiplied into it, term by term."""
    mask = None if padded else first_lanes(width - (vectors - 1) * stage.lanes)
    done: Any = 0
    for height in (min(8, (stage.registers - vectors - 2) // vectors), 2, 1):
        for top in steps(done, rows - (height - 1), height):
            targets = [c + (top + i) * c_row for i in range(height)]
            sources = [a + (top + i) * a_row for i in range(height)]
            sums = open_tile(targets, vectors, fresh)
            for k in steps(0, depth):
                line, term = read_vectors(b + k * b_row, vectors, mask), k * a_term
                for source, row_sums in zip(sources, sums):
                    add_multiple(row_sums, source[term], line)
            close_tile(targets, sums)
        done = rows - (rows - done) % height


@routine
def sparse_block(
    c: Pointer, c_row: Value, a: Pointer, a_row: Value, a_term: Value, b: Pointer, b_row: Value,
    rows: Value, marks: Pointer, fresh: Value, *, vectors: int,
) -> None:  # fmt: skip
    """The same, a row at a time, with only the terms whose bit is set in that row's mark."""
    for i in steps(0, rows):
        target, source, left = c + i * c_row, a + i * a_row, Variable(marks[i])
        sums = open_tile([target], vectors, fresh)
        for _ in repeat(lambda left=left: left.value != 0):  # type: ignore[misc]
            k = call("llvm.cttz.i64", INT64, left.value, BIT(1))
            add_multiple(sums[0], source[k * a_term], read_vectors(b + k * b_row, vectors))
            left.value = left.value & (left.value - 1)
        close_tile([target], sums)


@routine
def mark_rows(marks: Pointer, a: Pointer, a_row: Value, rows: Value, depth: Value) -> None:
    """For each row of a block of A, a word with a bit for each entry that is not zero."""
    for i in steps(0, rows):
        mark = Variable(0)
        for k in steps(0, depth, stage.lanes):
            vector = (a + i * a_row + k).load(first_lanes(depth - k))
            mark.value |= convert((vector != 0.0).reinterpret(ir.IntType(stage.lanes)), INT64) << k
        marks[i] = mark.value


@routine
def mark_columns(marks: Pointer, a: Pointer, a_term: Value, rows: Value, depth: Value) -> None:
    """The same where A is stored transposed. It may write up to a vector of marks too many."""
    for i in steps(0, rows, stage.lanes):
        mark = Variable(convert(0, wide(INT64)))
        for k in steps(0, depth):
            mark.value = where((a + k * a_term + i).load() != 0.0, mark.value | (1 << k), mark.value)
        (marks + i).store(mark.value)


@routine
def copy_block(packed: Pointer, b: Pointer, b_row: Value, depth: Value, width: Value) -> None:
    """A block of B, into aligned memory with a fixed distance between rows."""
    for k in steps(0, depth):
        for j in steps(0, width, stage.lanes):
            (packed + k * (PANEL * stage.lanes) + j).store((b + k * b_row + j).load(first_lanes(width - j)))


@routine
def transpose_block(packed: Pointer, b: Pointer, b_column: Value, depth: Value, width: Value, *, padded: bool) -> None:
    """The same where B is stored transposed, a square of registers at a time."""
    n = stage.lanes
    for j in steps(0, width, n):
        columns = [b + minimum(j + i, width - 1) * b_column for i in range(n)]
        for k in steps(0, depth, n):
            square = [(column + k).load(None if padded else first_lanes(depth - k)) for column in columns]
            for gap in (1 << level for level in range(n.bit_length() - 1)):
                for i in (i for i in range(n) if not i & gap):
                    upper, lower = square[i], square[i + gap]
                    square[i] = shuffled(upper, lower, [n + lane - gap if lane & gap else lane for lane in range(n)])
                    square[i + gap] = shuffled(
                        upper, lower, [n + lane if lane & gap else lane + gap for lane in range(n)]
                    )
            corner = packed + k * (PANEL * n) + j
            for i, vector in enumerate(square):
                (corner + i * PANEL * n).store(vector)
