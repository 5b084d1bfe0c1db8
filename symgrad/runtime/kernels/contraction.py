"""Any sum of products of two arrays, as matrix products with the work that follows done on each block in cache."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from symgrad.runtime.kernels.products import CAPACITY, SHORT_SUM, generic, panel, pieces, shared_panel
from symgrad.runtime.kernels.tiles import PANEL
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, when
from symgrad.runtime.simd.loops import Span, any_lane, is_one, lanes_between, loop, own_part, singly, total
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import Value, maximum, real, stage, where

FEW_ROWS = 3  # too few to repay transposing a matrix
TINY = 36  # entries of a left factor

Operand = tuple[str, Array]  # a letter for each axis, or 0 for an axis of length 1


def merged(letters: Sequence[str], operands: Sequence[Operand], ranged: Mapping[str, Span]) -> str:
    """The last of the letters, after as many others as lie next to it in memory in every operand."""

    def holds(outer: str, inner: str) -> bool:
        return all(outer + inner in word and array.nests(word.index(outer)) for word, array in operands)

    run = "".join(letters[-1:])
    while run and run[0] not in ranged and (outer := next((c for c in letters if holds(c, run[0])), None)):
        run = outer + run
    return run


def matrix(operand: Operand, runs: tuple[str, str], spans: Mapping[str, Span], at: Mapping[str, Any]) -> Array:
    """The operand with a run of its axes as the rows and another as the columns. The rest are fixed `at` places."""
    word, array = operand
    start = array.at(*(0 if c == "0" else at[c] if c in at else spans[c].start for c in word))
    shape = tuple(math.prod(spans[c].length for c in run) for run in runs)
    return Array(start, shape, tuple(array.strides[word.index(run[-1])] if run else 0 for run in runs), array.padded)


def at_places(operand: Operand, fixed: Mapping[str, Any]) -> Operand:
    word, array = operand
    start = array.at(*(fixed.get(c, 0) for c in word))
    return "".join("0" if c in fixed else c for c in word), replace(array, start=start)


def places(letters: Sequence[str], spans: Mapping[str, Span]) -> Iterator[dict[str, Any]]:
    """Nested loops over the letters."""
    for indices in singly(*(spans[letter] for letter in letters)) if letters else [()]:
        yield dict(zip(letters, indices))


def digits(number: Any, run: str, spans: Mapping[str, Span]) -> dict[str, Any]:
    """The index of each axis of a run."""
    found = {}
    for letter in reversed(run[1:]):
        number, found[letter] = number // spans[letter].length, number % spans[letter].length
    return found | {letter: spans[letter].start + number for letter in run[:1]}


def mended(dot: Value, pairs: Sequence[tuple[Operand, Operand]], spans: Mapping[str, Span], at: Any) -> Value:
    """The entries, with each NaN worked out again so that a product with an exact zero is zero."""

    def products() -> Iterator[Value]:
        for pair in pairs:
            for inner in places([c for c in pair[0][0] if c not in at and c != "0"], spans):
                a, b = (array[tuple({"0": 0, **at, **inner}[c] for c in word)] for word, array in pair)
                yield where((a == 0.0) | (b == 0.0), 0.0, a * b)

    result = Variable(dot)
    for _ in when(any_lane((dot != dot) & stage.inner.live)):
        result.value = where(dot != dot, total(products()), dot)
    return result.value


def is_tiny(a: Array, b: Array) -> Any:
    return (a.shape[0] * a.shape[1] <= TINY) & (b.shape[1] <= stage.lanes)


def tiny_product(c: Array, a: Array, b: Array, fresh: Any) -> None:
    """For a turn of a recurrence, where setting up tiles would take longer than the sums."""
    for j in lanes_between(0, 1, b.shape[1]):
        for i in loop(a.shape[0]):
            c.at(i, 0).store(where(fresh, real(0.0), c.at(i, 0).load()))
        for k in loop(a.shape[1]):
            row = b[k, j]
            for i in loop(a.shape[0]):
                c.at(i, 0).store(c.at(i, 0).load() + a[i, k] * row)


def product(
    subscripts: str,
    *arrays: Array,
    into: Array | None = None,
    shared: bool = False,
    zeros: str = "",
    absorbing: bool = False,
    fixed: Mapping[str, Any] | None = None,
    **ranged: Span,
) -> Iterator[tuple[Any, ...]]:
    """Each entry's indices and then its value, a vector at a time, for einsum's `ij,kj->ik` or `ij,kj+il,kl->ik`.

    The last index runs across the vector, and belongs to the second array of each pair. `ranged` gives a letter a
    part of its axis, `fixed` gives it one place, and `shared` divides the work among the threads. If `absorbing`, zero
    times anything is zero. The rest only affect the speed: `into` is where the results will go, and `zeros` names the
    factors, "A" and "B", that may be largely zero.
    """
    sources, out = subscripts.split("->")
    operands = list(zip(sources.replace("+", ",").split(","), arrays))
    operands = [at_places(operand, fixed) if fixed else operand for operand in operands]
    pairs, column = list(zip(operands[0::2], operands[1::2])), out[-1]
    spans = {c: Span(0, length) for word, array in operands for c, length in zip(word, array.shape)}
    spans |= {c: Span(0, stop) if not isinstance(stop, Span) else stop for c, stop in ranged.items()}
    own_rows = [c for c in out if all(c in a[0] and c not in b[0] for a, b in pairs)]
    row_run = merged(own_rows, operands[0::2], ranged)
    sums = []
    for pair in pairs:
        (own, _), (word, array) = pair
        summed = [c for c in own if c not in out and c != "0"]
        summed.sort(key=lambda c: is_one(array.strides[word.index(c)]))
        run = merged(summed, pair, ranged)
        sums.append((run, [c for c in summed if c not in run]))
    plain = len(pairs) == 1 and not sums[0][1]

    span, columns = PANEL * stage.lanes, spans[column]
    # Short rows of B that follow one another in memory are taken several at once, to fill the vectors.
    own_columns = [c for c in out if all(c in b[0] and c not in a[0] for a, b in pairs) and c not in ranged]
    along = all(is_one(array.strides[word.index(column)]) for word, array in operands[1::2])
    beside = merged(own_columns, operands[1::2], ranged)[-2:-1] if along and column not in ranged else ""
    together = maximum(span // maximum(columns.length, 1), 1) if beside else 1

    def blocks() -> Iterator[tuple[dict[str, Any], Any]]:
        for outer in places([c for c in out[:-1] if c not in row_run + beside], spans):
            for start, count in pieces(spans[beside].length, together) if beside else [(0, 1)]:
                yield outer | dict.fromkeys(beside, start), count

    def right(operand: Operand, run: str, at: Mapping[str, Any], count: Any) -> Array:
        b = matrix(operand, (run, column), spans, at)
        return replace(b, shape=(b.shape[0], b.shape[1] * count)) if beside else b

    for outer, count in blocks():
        a, b = matrix(pairs[0][0], (row_run, sums[0][0]), spans, outer), right(pairs[0][1], sums[0][0], outer, count)
        length, terms = a.shape
        first, last = own_part(length, where(length > span, stage.lanes, 1)) if shared else (0, length)
        # With one term, each row of the product is a multiple of B.
        single = shared and plain and is_one(b.strides[1]) and terms == 1
        few = length <= FEW_ROWS if stage.few_rows is None else stage.few_rows
        # A short sum is soon done, so its results are used before they leave the first cache.
        height = where(terms <= SHORT_SUM, 24, CAPACITY) if is_one(b.strides[1]) else CAPACITY
        for offset, rows in pieces(last - first, height):
            top = first + offset
            for left, width in pieces(b.shape[1], where(single, b.shape[1], span)):
                c = Array(stage.scratch, (rows, width), ((width + (stage.lanes - 1)) // stage.lanes * stage.lanes, 1))
                results, fresh = None if into is None else into.rows(top, rows), Variable(True)
                for _ in when(single ^ True):
                    for (left_operand, right_operand), (run, apart) in zip(pairs, sums):
                        for at in (outer | inner for inner in places(apart, spans)):
                            each = matrix(left_operand, (row_run, run), spans, at).rows(top, rows)
                            other = right(right_operand, run, at, count)
                            given = left, plain or fresh.value, few, length > span
                            tiny = bool(fixed and stage.shared_products) and is_tiny(each, other)
                            for _ in when(tiny):
                                tiny_product(c, each, other, plain or fresh.value)
                            for _ in when(stage.shared_products and tiny ^ True):
                                matrices = map(generic, (c, each, other))
                                shared_panel(
                                    *matrices, *given, stage.longest_skipped, zeros=zeros * plain, thin=is_one(length)
                                )
                            if not stage.shared_products:
                                panel(c, each, other, *given, zeros=zeros * plain, into=results)
                            fresh.value = fresh.value & (each.shape[1] == 0)
                for i, g in singly(rows, count):
                    row = (
                        Pointer(where(single, b.start.address, c.at(i, -left).address), stage.real) + g * columns.length
                    )
                    multiple = 1.0 if single is False else where(single, a[top + i, 0], 1.0)
                    at = outer | digits(top + i, row_run, spans) | {c: outer[c] + g for c in beside}
                    start = columns.start + left
                    for j in lanes_between(start, start + where(count > 1, columns.length, width), columns.stop):
                        dot = multiple * (row + (j.first - columns.start)).load()
                        at[column] = j
                        yield *(at[letter] for letter in out), mended(dot, pairs, spans, at) if absorbing else dot
