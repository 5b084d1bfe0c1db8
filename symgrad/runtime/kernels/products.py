"""A panel of a matrix product, in blocks that fit the caches, skipping zeros where that pays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from symgrad.runtime.kernels.tiles import (
    DEPTH,
    PANEL,
    copy_block,
    dense_block,
    dot_rows,
    mark_columns,
    mark_rows,
    sparse_block,
    tile_vectors,
    transpose_block,
)
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, repeat, steps, when
from symgrad.runtime.simd.loops import is_one
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import common
from symgrad.runtime.simd.staging import DOUBLE, INT64, Value, convert, llvm, minimum, stage, where

CAPACITY = 256  # rows that are worked on at once
MARKS_ROW = CAPACITY + 16
WORTH_SKIPPING = 0.7  # the share of non-zeros below which skipping the zeros is quicker
LEAST_SPARSE = 5  # vectors; one narrower row of sums could not keep the multipliers busy
SHORT_SUM = 24  # terms
COST_OF_TURNING = 16  # a result takes as long to transpose as this many terms of its sum
WORTH_COPYING = 16  # the rows from which it pays to align a block of B


def scratch_bytes(longest_sum: Any) -> Any:
    """Room for a block of C, a block of B, a transposed block of C, and two sets of marks of non-zeros."""
    return (CAPACITY + DEPTH + PANEL * 16) * PANEL * 64 + 2 * (longest_sum // DEPTH + 1) * MARKS_ROW * 8 + 64


def pieces(length: Any, size: Any) -> Iterator[tuple[Any, Any]]:
    """The start and the length of each piece."""
    for start in steps(0, length, size):
        even = isinstance(length, int) and isinstance(size, int) and length % size == 0
        yield start, size if even else minimum(length - start, size)


def vector_counts(length: Any, most: int) -> list[int]:
    """How many vectors wide a piece of this length can be, when pieces are at most `most` wide."""
    if not isinstance(length, int):
        return list(range(most, 0, -1))
    vectors = -(-length // stage.lanes)
    return sorted({min(vectors, most), vectors % most or most}, reverse=True)


def find_zeros(a: Array, marks: Pointer) -> Value:
    """Mark the entries of `a` that are not zero. Gives their share."""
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
    return count.value / (rows * terms)


def block_of(b: Array, k: Any, depth: Any, left: Any, width: Any, rows: Any, packed: Pointer) -> tuple[Array, Any]:
    """A block of B with its rows along the vectors, and whether whole vectors may be read from it."""
    span = PANEL * stage.lanes
    if not is_one(b.strides[1]):
        transpose_block(packed, span, b.at(k, left), b.strides[1], depth, width, padded=b.padded)
        return Array(packed, (depth, width), (span, 1), True), True
    if b.padded:
        return Array(b.at(k, left), (depth, width), b.strides, True), True
    # ARM loads under a mask lane by lane, so there a block that ends within a vector is always copied.
    copied = (rows >= WORTH_COPYING) | (not stage.x86 and width % stage.lanes != 0)
    for _ in when(copied):
        copy_block(packed, b.at(k, left), b.strides[0], depth, width)
    start = Pointer(where(copied, packed.address, b.at(k, left).address), stage.real)
    return Array(start, (depth, width), (where(copied, span, b.strides[0]), 1), False), not stage.x86 or copied


def multiply_densely(
    c: Array, a: Array, b: Array, whole: Any, columns: Any, fresh: Any, claimed: tuple[Any, ...]
) -> None:
    """If B is not `whole`, its last vector must be read with a mask."""
    counts = set()
    for left in vector_counts(columns, PANEL):
        while left:
            counts.add(tile_vectors(left))
            left -= tile_vectors(left)
    done, ways = Variable(0), [True] if whole is True else [True, False]
    for _ in repeat(lambda: done.value < b.shape[1]):
        j = done.value
        chosen = tile_vectors((b.shape[1] - j + (stage.lanes - 1)) // stage.lanes)
        safe = whole is True or whole | (j + chosen * stage.lanes <= b.shape[1])
        for vectors, padded in ((count, padded) for count in sorted(counts) for padded in ways):
            for _ in when((safe if padded else ~safe) & (len(counts) == 1 or chosen == vectors)):
                dense_block(
                    c.at(0, j), c.strides[0], a.start, generic(a).strides, b.at(0, j), b.strides[0],
                    *a.shape, b.shape[1] - j, fresh, *claimed[:2], where(j == 0, claimed[2], 0),
                    vectors=vectors, padded=padded,
                )  # fmt: skip
        done.value = j + chosen * stage.lanes


def lines_to_claim(into: Array | None, left: Any, width: Any, k: Any, terms: Any) -> tuple[Pointer, Any, Any]:
    """Each block of the sum takes its turn at some of the columns where the results will go."""
    if into is None:
        return stage.scratch, 0, 0
    line = 512 // stage.bits
    lines = (width + (line - 1)) // line
    each = (lines - 1) // ((terms + (DEPTH - 1)) // DEPTH) + 1
    done = k // DEPTH * each
    return into.start + (left + done * line), into.strides[0], where(stage.crowded, minimum(each, lines - done), 0)


def multiply_panel(
    c: Array, a: Array, b: Array, into: Array | None, left: Any, fresh: Any, few: Any, marks: Pointer, sparse: Any
) -> None:
    """Add to C, or to zero if it is `fresh`, A times the columns of B from `left`. If `sparse`, A's marks are used."""
    rows, width = c.shape
    vectors, packed = (width + (stage.lanes - 1)) // stage.lanes, stage.scratch + CAPACITY * PANEL * stage.lanes
    dotted = not is_one(b.strides[1]) and is_one(a.strides[1]) and few
    for _ in when(dotted):
        dot_rows(c.start, c.strides[0], a.start, a.strides[0], b.at(0, left), b.strides[1], *a.shape, width, fresh)
    for _ in when(dotted ^ True):
        for k, depth in pieces(a.shape[1], DEPTH):
            a_block = Array(a.at(0, k), (rows, depth), a.strides, a.padded)
            b_block, whole = block_of(b, k, depth, left, width, rows, packed)
            claimed = lines_to_claim(into, left, width, k, a.shape[1])
            skipping = sparse is not False and sparse & whole & (vectors >= LEAST_SPARSE)
            for count in vector_counts(b.shape[1], PANEL):
                for _ in when(count >= LEAST_SPARSE and skipping & (vectors == count)):
                    sparse_block(
                        c.start, c.strides[0], a_block.start, generic(a).strides, b_block.start, b_block.strides[0],
                        rows, marks + k // DEPTH * MARKS_ROW, fresh & (k == 0), *claimed, vectors=count,
                    )  # fmt: skip
            for _ in when(skipping ^ True):
                multiply_densely(c, a_block, b_block, whole, b.shape[1], fresh & (k == 0), claimed)


def multiply_turned(c: Array, a: Array, b: Array, into: Array | None, left: Any, marks: Pointer) -> None:
    """The same as (Bᵀ·Aᵀ)ᵀ, so that B's zeros are the ones skipped. The marks are those of Bᵀ."""
    span, (rows, width) = PANEL * stage.lanes, c.shape
    for top, height in pieces(rows, span):
        turned = Array(stage.scratch + (CAPACITY + DEPTH) * span, (width, height), (span, 1), True)
        # Only for claiming cache lines: the panel starts at `top`, but the results' columns at `left`.
        destination = into and replace(into, start=into.start + top * into.strides[0] + (left - top))
        multiply_panel(turned, b.T.rows(left, width), a.T, destination, top, True, False, marks, True)
        transpose_block(c.at(top, 0), c.strides[0], turned.start, span, height, width, padded=True)


def density(a: Array, marks: Pointer, worth_knowing: Any) -> Any:
    """The share of `a` that is not zero, or 1 if that is not worth knowing."""
    if worth_knowing is False:
        return 1.0
    share = Variable(1.0)
    for _ in when(worth_knowing):
        share.value = find_zeros(a, marks)
    return share.value


def panel(
    c: Array, a: Array, b: Array, left: Any, fresh: Any, few: Any, tall: Any, zeros: str, into: Array | None = None
) -> None:
    """Add to C, or to zero if it is `fresh`, A times the columns of B from `left`, in whichever way is quickest.

    A has `few` rows, or is some rows of a `tall` matrix.
    """
    (rows, terms), width, columns = a.shape, c.shape[1], b.shape[1]
    span, narrow = PANEL * stage.lanes, (LEAST_SPARSE - 1) * stage.lanes
    a_share = Pointer((stage.scratch + (CAPACITY + DEPTH + span) * span).ir, DOUBLE)  # is kept for A's other panels
    marks = Pointer(a_share.ir, INT64) + 8
    turned_marks = marks + CAPACITY // DEPTH * MARKS_ROW
    skip_a = "A" in zeros and any(map(is_one, a.strides)) and columns > narrow
    skip_b = "B" in zeros and is_one(b.strides[1]) and is_one(a.strides[0]) and tall & (columns > stage.lanes)
    share: Any = 1.0
    if skip_a is not False:
        for _ in when(left == 0):
            a_share[0] = density(a, marks, skip_a & (terms > SHORT_SUM) & (terms <= stage.longest_skipped))
        share = a_share[0]
    large = skip_b is not False and skip_b & (terms >= DEPTH) & (terms <= CAPACITY) & (rows > narrow)
    b_share = density(b.T.rows(left, width), turned_marks, large)
    turning = large is not False and b_share + COST_OF_TURNING / terms < minimum(share, WORTH_SKIPPING)
    for _ in when(turning):
        multiply_turned(c, a, b, into, left, turned_marks)
    for _ in when(turning ^ True):
        multiply_panel(c, a, b, into, left, fresh, few, marks, share < WORTH_SKIPPING)


def generic(array: Array) -> Array:
    """The array with nothing fixed but which way it lies, so that one compilation serves every size."""
    strides = tuple(stride if is_one(stride) else convert(stride, INT64) for stride in array.strides)
    return Array(array.start, tuple(convert(length, INT64) for length in array.shape), strides, array.padded)


@common
def shared_panel(c: Array, a: Array, b: Array, *given: Value, zeros: str, thin: bool) -> None:
    """C is at the start of the scratch memory. A `thin` A has one row."""
    left, fresh, few, tall, stage.longest_skipped = given
    stage.scratch = c.start
    panel(c, a, b, left, fresh, thin or few, tall, zeros)
