"""Sums of products with any subscripts, where each entry is a vector of examples.

A tile of entries stays in registers while their sums go on, so that a factor that is loaded serves a row or a column.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product as combinations
from typing import Any

from symgrad.runtime.kernels.contraction import places
from symgrad.runtime.kernels.tiles import fits, lane_sums
from symgrad.runtime.simd.arrays import Uniform
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.loops import Span, across_lanes, any_lane, singly, total
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import Value, llvm, minimum, real, stage, where, wide

TYPICAL_LENGTH = 96  # of an axis whose length is only named
IN_FLIGHT = 8  # multiply-adds, which a core needs to be busy

Cell = dict[str, Any]  # a value for each index


class Sum:
    """Of the product of the `factors`, over the indices whose lengths are given.

    If `tested` is a number, only that many of them, the first, can take a factor outside its array.
    """

    def __init__(self, factors: Callable[..., list[Value]], /, tested: int | None = None, **lengths: Any) -> None:
        self.factors, self.tested = factors, tested
        self.spans = {letter: Span(0, length) for letter, length in lengths.items()}

    def is_inside(self, cell: Cell) -> Any:
        stage.tests = []
        self.factors(**dict.fromkeys(self.spans, 0) | cell)
        return reduce(operator.and_, stage.tests)

    def add_to(self, sums: Sequence[Variable], cells: Sequence[Cell]) -> None:
        letters = list(self.spans)
        for outer in places(letters[: self.tested or 0], self.spans):
            some = self.tested is None or reduce(operator.or_, (self.is_inside(cell | outer) for cell in cells))
            for _ in when(some):
                for inner in places(letters[self.tested or 0 :], self.spans):
                    for running, cell in zip(sums, cells):
                        factors = self.factors(**cell, **outer, **inner)
                        running.value = (
                            llvm("fmuladd", *factors, running.value) if factors[1:] else running.value + factors[0]
                        )

    def absorbed(self, cell: Cell) -> Iterator[Value]:
        """Its terms, of which one with an exact zero is zero."""
        for inner in places(list(self.spans), self.spans):
            factors = self.factors(**cell, **inner)
            yield where(reduce(operator.or_, (factor == 0.0 for factor in factors)), 0.0, math.prod(factors))


def tile_for(lengths: Cell, sides: Sequence[str]) -> list[tuple[str, int]]:
    """Up to two indices, and how many values of each a tile has. `sides` has those of each factor alone."""
    known = {c: length if isinstance(length, int) else TYPICAL_LENGTH for c, length in lengths.items()} | {"": 1}
    first, second = (side.split()[::-1] or [""] for side in sides)
    pairs = [(a, b) for a, b in combinations(first, second) if a != b] or [(c, "") for c in list(known)[-2::-1]]

    def cycles(tile: tuple[str, int, str, int]) -> float:
        """For each entry that is wanted. A load takes about as long as a multiply-add, and goes on beside it."""
        a, rows, b, columns = tile
        done = math.prod(-(-known[c] // count) / known[c] for c, count in ((a, rows), (b, columns)))
        return done * (max(rows * columns, rows + columns, IN_FLIGHT) + (rows + columns) / 2)

    tiles = [
        (a, rows, b, columns)
        for a, b in pairs
        for rows, columns in combinations(*(range(1, min(known[c], 16) + 1) for c in (a, b)))
        if fits(rows, columns, min(rows, columns), 2)
    ]
    a, rows, b, columns = min(tiles, key=cycles, default=("", 1, "", 1))
    return [(c, count) for c, count in ((a, rows), (b, columns)) if c]


def tile_places(start: Any, count: int, length: Any) -> list[Any]:
    """A last tile that would run past the end does some entries again."""
    if not isinstance(length, int):
        return [minimum(start + k, length - 1) for k in range(count)]
    first = start if length % count == 0 else minimum(start, length - count)
    return [first + k for k in range(count)]


def tiled(
    *sums: Sum, sides: Sequence[str], absorbing: bool = False, over_examples: bool = False, **lengths: Any
) -> Iterator[tuple[Any, ...]]:
    """Each entry's indices and then its value. If `absorbing`, zero times anything is zero."""
    tile = dict(tile_for(lengths, sides))
    count = math.prod(tile.values())
    with stage.builder.goto_entry_block():
        results = Pointer(stage.builder.alloca(wide(stage.real), count), stage.real)
    for outer in places([c for c in lengths if c not in tile], {c: Span(0, n) for c, n in lengths.items()}):
        for starts in corners(list(tile.items()), lengths):
            values = {c: tile_places(start, tile[c], lengths[c]) for c, start in zip(tile, starts)}
            # The factor with fewer values stays in registers, so its index runs fastest.
            order = sorted(tile, key=lambda c: -tile[c])
            cells = [outer | dict(zip(order, at)) for at in combinations(*(values[c] for c in order))]
            running = [Variable(real(0.0)) for _ in cells]
            for each in sums:
                each.add_to(running, cells)
            vectors = [variable.value for variable in running]
            if over_examples:
                vectors += [real(0.0)] * (-count % stage.lanes)
                vectors = [lane_sums(vectors[k : k + stage.lanes]) for k in range(0, count, stage.lanes)]
            for k, vector in enumerate(vectors):
                (results + k * stage.lanes).store(vector)
            spans = [Span(start, minimum(start + tile[c], lengths[c])) for c, start in zip(tile, starts)]
            for at in singly(*spans) if tile else [()]:
                cell, number = outer | dict(zip(tile, at)), 0
                for c in order:
                    number = number * tile[c] + (cell[c] - values[c][0])
                dot = Uniform(results[number]) if over_examples else (results + number * stage.lanes).load()
                yield *(cell[c] for c in lengths), remade(dot, sums, cell, over_examples) if absorbing else dot


def corners(tile: Sequence[tuple[str, int]], lengths: Cell) -> Iterator[tuple[Any, ...]]:
    if not tile:
        yield ()
        return
    for start in steps(0, lengths[tile[0][0]], tile[0][1]):
        yield from ((start, *rest) for rest in corners(tile[1:], lengths))


def remade(dot: Value, sums: Sequence[Sum], cell: Cell, over_examples: bool) -> Value:
    """The entry, worked out again if it is NaN."""
    result = Variable(dot)
    for _ in when(any_lane(dot != dot)):
        again = total(term for each in sums for term in each.absorbed(cell))
        result.value = across_lanes(again, operator.add) if over_examples else where(dot != dot, again, dot)
    return result.value
