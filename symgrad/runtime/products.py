"""Matrix products, in blocks that fit the caches, with the work that follows done on each block while it is there."""

from collections.abc import Iterator
from typing import Any

from symgrad.runtime.arrays import Array, is_one, lanes_between, own_part
from symgrad.runtime.staging import INT64, Pointer, Value, Variable, llvm, minimum, stage, steps, when, where
from symgrad.runtime.tiles import (
    DEPTH,
    PANEL,
    copy_block,
    dense_block,
    mark_columns,
    mark_rows,
    sparse_block,
    tile_vectors,
    transpose_block,
)

CAPACITY = 256  # rows that are worked on at once
MARKS_ROW = CAPACITY + 16
WORTH_SKIPPING = 0.7  # the share of non-zeros below which skipping the zeros is quicker
WORTH_COPYING = 16  # the rows from which it pays to align a block of B


def scratch_bytes(longest_sum: Any) -> Any:
    """Room for a block of C, a block of B, and the marks of A's non-zeros."""
    return (CAPACITY + DEPTH) * PANEL * 64 + (longest_sum // DEPTH + 1) * MARKS_ROW * 8


def pieces(length: Any, size: int) -> Iterator[tuple[Any, Any]]:
    """The start and the length of each piece."""
    for start in steps(0, length, size):
        yield start, size if isinstance(length, int) and length % size == 0 else minimum(length - start, size)


def vector_counts(length: Any, most: int) -> list[int]:
    """How many vectors wide a piece of this length can be, when pieces are at most `most` wide."""
    if not isinstance(length, int):
        return list(range(most, 0, -1))
    vectors = -(-length // stage.lanes)
    return sorted({min(vectors, most), vectors % most or most}, reverse=True)


def find_zeros(a: Array, marks: Pointer) -> Value:
    """Mark the entries of `a` that are not zero. True if they are few enough."""
    rows, terms = a.shape
    count = Variable(0)
    for k, depth in pieces(terms, DEPTH):
        block = marks + k // DEPTH * MARKS_ROW
        if is_one(a.strides[1]):
            mark_rows(block, a.at(0, k), a.strides[0], rows, depth)
        else:
            mark_columns(block, a.at(0, k), a.strides[1], rows, depth)
        for i in steps(0, rows):
            count.value += llvm("ctpop", block[i])
    return count.value < WORTH_SKIPPING * rows * terms


def block_of(b: Array, k: Any, depth: Any, left: Any, width: Any, rows: Any, packed: Pointer) -> tuple[Array, Any]:
    """A block of B with its rows along the vectors, and whether whole vectors may be read from it."""
    span = PANEL * stage.lanes
    if not is_one(b.strides[1]):
        transpose_block(packed, b.at(k, left), b.strides[1], depth, width, padded=b.padded)
        return Array(packed, (depth, width), (span, 1), True), True
    if b.padded:
        return Array(b.at(k, left), (depth, width), b.strides, True), True
    copied = rows >= WORTH_COPYING
    for _ in when(copied):
        copy_block(packed, b.at(k, left), b.strides[0], depth, width)
    start = Pointer(where(copied, packed.address, b.at(k, left).address), stage.real)
    return Array(start, (depth, width), (where(copied, span, b.strides[0]), 1), False), copied


def multiply_densely(c: Array, a: Array, b: Array, columns: Any, fresh: Any) -> None:
    counts = vector_counts(columns, tile_vectors())
    for j, width in pieces(b.shape[1], tile_vectors() * stage.lanes):
        for vectors in counts:
            for _ in when(len(counts) == 1 or (width + (stage.lanes - 1)) // stage.lanes == vectors):
                dense_block(
                    c.at(0, j), c.strides[0], a.start, *a.strides, b.at(0, j), b.strides[0],
                    *a.shape, width, fresh, vectors=vectors, padded=b.padded,
                )  # fmt: skip


def product(*factors: Array, shared: bool = False, skip_zeros: bool = False) -> Iterator[tuple[Any, Any, Value]]:
    """Each row i, vector of columns k and their entries of A·B, or of A₁·B₁ + A₂·B₂ + ...

    `shared` divides the rows among the threads. `skip_zeros` says that the first factor may be largely zero.
    """
    length, columns = factors[0].shape[0], factors[1].shape[1]
    span = PANEL * stage.lanes
    packed = stage.scratch + CAPACITY * span
    marks = Pointer((packed + DEPTH * span).ir, INT64)
    # A narrower row of sums could not keep the multipliers busy.
    sparse_counts = [n for n in vector_counts(columns, PANEL) if skip_zeros and n > PANEL // 2]
    first, last = own_part(length, 1) if shared else (0, length)
    for offset, rows in pieces(last - first, CAPACITY):
        top = first + offset
        few: Any = False
        if sparse_counts:
            found = Variable(False)
            for _ in when(columns > span // 2):
                found.value = find_zeros(factors[0].rows(top, rows), marks)
            few = found.value
        for left, width in pieces(columns, span):
            vectors = (width + (stage.lanes - 1)) // stage.lanes
            c = Array(stage.scratch, (rows, width), (vectors * stage.lanes, 1), True)
            for pair, (a, b) in enumerate(zip(factors[0::2], factors[1::2])):
                for k, depth in pieces(a.shape[1], DEPTH):
                    a_block = Array(a.at(top, k), (rows, depth), a.strides, a.padded)
                    b_block, whole = block_of(b, k, depth, left, width, rows, packed)
                    fresh = pair == 0 and k == 0
                    skipping = False if pair else few & whole & (vectors > PANEL // 2)
                    for count in [] if pair else sparse_counts:
                        for _ in when(skipping & (vectors == count)):
                            sparse_block(
                                c.start, c.strides[0], a_block.start, *a.strides, b_block.start, b_block.strides[0],
                                rows, marks + k // DEPTH * MARKS_ROW, fresh, vectors=count,
                            )  # fmt: skip
                    for _ in when(skipping ^ True):
                        multiply_densely(c, a_block, b_block, columns, fresh)
            for i in steps(0, rows):
                for j in lanes_between(left, left + width, columns):
                    yield top + i, j, c.at(i, j.first - left).load()
