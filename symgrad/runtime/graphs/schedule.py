"""For arguments of some sizes: where each array lies, and the tasks that the threads take in turn.

A sweep is cut into parts, each of which one thread takes through all the loops, a chunk at a time. The parts' sums
are then added in order. The cuts rest on the sizes alone, so the results do not depend on the threads.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgrad.runtime.graphs.declaration import PLACES
from symgrad.runtime.graphs.loops import LONGEST_SKIPPED, Loops, Use
from symgrad.runtime.kernels.products import CAPACITY, scratch_bytes
from symgrad.runtime.simd.staging import maximum

CACHE_BYTES = 200_000  # of a core's own cache that a chunk may fill
WORTH_A_PART = 60_000  # cycles
WORTH_A_THREAD = 400_000
WAKING = 40_000  # the caller's cycles for each helper, which in all must not outweigh a thread's share
MOST_PARTS = 16
LARGEST_ALONE = 64  # rows of a matrix for which LAPACK starts no threads

# The table has a header and then the sizes. A turn's tasks are taken by one thread, once `after` turns are done.
HEADER = ("turns", "turn_count", "own", "own_bytes")
TURN = ("after", "tasks", "task_count")
TASK = ("calls", "call_count", "start", "stop", "chunk", "part")
# A call has its code, its loop's number, a count of arrays, and then for each array these terms of its address. The
# first is the number of an argument or result, or one of the two below.
PLACE = ("base", "offset", "per_row", "first_part", "per_part")
SHARED, OWN = -1, -2


class Heap:
    """Offsets in bytes. Room that is given back is used again by an array of the same size."""

    def __init__(self, start: int = 0) -> None:
        self.size = start
        self.spare: dict[int, list[int]] = defaultdict(list)

    def take(self, size: int) -> int:
        if self.spare[size]:
            return self.spare[size].pop()
        # The extra lines keep one row of different arrays from competing for one place in the cache.
        offset, self.size = self.size, self.size + -(-size // 64) * 64 + 64 * (1 if size < 4096 else 5)
        return offset


class Schedule:
    def __init__(self, loops: Loops, n: dict[Any, Any], helpers: dict[str, int]) -> None:
        """`helpers` has the code that scans an argument, and that combines the parts' results."""
        self.loops, self.n, self.helpers, graph = loops, n, helpers, loops.graph
        self.itemsize = np.dtype(graph.real).itemsize
        self.table = [0] * len(HEADER) + [n[name] for name in graph.sizes]
        self.turns: list[tuple[int, list[tuple[int, ...]]]] = []
        self.heap, self.own_bytes, self.alone = Heap(), 0, False
        self.cycles = self.factoring = 0.0
        self.places = {name: (number, 0) for number, name in enumerate(graph.outside)}
        self.unscanned = dict.fromkeys(graph.arguments.values())
        for number in range(len(graph.sweeps)):
            self._sweep(number)
        for name in self.unscanned:
            self._flat(
                "scan", math.prod(n.get(size, size) for size in graph.shapes[name]), self._rows(name, self.itemsize)
            )
        turns = [(after, self._put(tasks), len(tasks)) for after, tasks in self.turns]
        self.table[: len(HEADER)] = self._put(turns), len(turns), self.heap.size, self.own_bytes
        self.numbers = np.array(self.table, np.int64)
        # LAPACK has threads of its own, and ours would wait on their cores.
        shared = self.cycles if self.cycles > self.factoring else 0
        self.threads = max(1, int(min(MOST_PARTS, 2 * shared / WORTH_A_THREAD, math.sqrt(shared / WAKING))))

    def _put(self, rows: Sequence[tuple[int, ...]]) -> int:
        start = len(self.table)
        self.table += [number for row in rows for number in row]
        return start

    def _stage(
        self, calls: list[tuple[int, ...]], length: int, parts: int, chunk: int, grain: int, cycles: float
    ) -> None:
        """Each part is a turn. A stage of one part joins the last turn, if that stands alone too."""
        where, grains = self._put(calls), -(-length // grain)
        cuts = [min(length, grains * part // parts * grain) for part in range(parts + 1)]
        tasks = [(where, len(calls), cuts[part], cuts[part + 1], chunk, part) for part in range(parts)]
        if parts == 1 and self.alone:
            self.turns[-1][1].extend(tasks)
        else:
            self.turns += [(len(self.turns), [task]) for task in tasks]
        self.alone = parts == 1
        self.cycles += cycles * (parts > 1)

    def _call(self, helper: str, places: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        return self.helpers[helper], -1, len(places), *(number for place in places for number in place)

    def _flat(self, helper: str, count: int, places: Sequence[tuple[int, ...]], times: int = 1) -> None:
        """A helper's pass over the numbers of an array, in any order."""
        cycles = count * times * self.itemsize / 16
        self._stage([self._call(helper, places)], count, _parts(cycles, count // 1024), count, 16, cycles)

    def _rows(self, name: str, row_bytes: int) -> list[tuple[int, ...]]:
        """Where an argument's first two rows begin."""
        return [(self.places[name][0], offset, 0, 0, 0) for offset in (0, row_bytes)]

    def _bytes(self, use: Use, chunk: int) -> tuple[int, int]:
        """Of the whole array, and of a step along the axis to which it is local."""
        itemsize = 8 if use.double else self.itemsize
        _, strides, extent = use.laid_out(self.n, chunk, 64 // self.itemsize)
        return extent * itemsize, 0 if use.local is None else strides[use.local] * itemsize

    def _sweep(self, number: int) -> None:
        loops, sweep, uses = self.loops, self.loops.graph.sweeps[number], self.loops.uses[number]
        length = self.n.get(sweep.size, sweep.size)
        sizes = {name: self._bytes(use, length)[0] for name, use in uses.items()}
        solving = 0.0
        for *_, shape in (each for loop in sweep.loops for each in loops.graph.matrices.get(loop.__name__, ())):
            lengths = [self.n.get(size, size) for size in shape]
            cost = math.prod(lengths) * (min(lengths[-2:]) / 8 + 16)
            self.factoring += cost * (min(lengths[-2:]) > LARGEST_ALONE)
            solving += cost * (min(lengths[-2:]) <= LARGEST_ALONE)
        row = max(1.0, sum(sizes[name] for name in sweep.axes) / max(1, length))
        rest = sum(size for name, size in sizes.items() if name not in sweep.axes)
        totals = [name for name, use in uses.items() if use.combine]
        # A vector of rows is never split, and a product passes over all its weights for each chunk.
        lengthwise = [name for name, axis in sweep.axes.items() if set(uses[name].shape[axis + 1 :]) <= {1}]
        across = any(length >= CAPACITY or (uses[name].padded and loops.first[name] == number) for name in lengthwise)
        grain, cycles = 16 if across else 1, length * (row / 8 + rest / 64) + solving
        parts = _parts(cycles, min(length // grain, max(2, int(length * row / (1 + 4 * sum(map(sizes.get, totals)))))))  # type: ignore[arg-type]
        if rest > row * 16:
            parts = _parts(cycles, min(parts, max(2, length // CAPACITY), length // 8))
        elif rest > CACHE_BYTES:
            parts = _parts(cycles, min(parts, max(2, int(length * row / rest))))
        each = -(-length // (parts * grain))
        most = max(1, int(max(CACHE_BYTES / row, min(CAPACITY, 16 * rest / row))) // grain)
        chunk = max(1, -(-each // max(1, -(-each // most)))) * grain

        own = Heap(scratch_bytes(LONGEST_SKIPPED))
        places: dict[str, tuple[int, ...]] = {}
        # An argument is scanned for NaNs just before it is read, which also brings it into the cache.
        scanned = [name for name, axis in sweep.axes.items() if axis == 0 and self.unscanned.pop(name, 0) is None]
        borrowed, calls = [], [self._call("scan", self._rows(name, sizes[name] // length)) for name in scanned]
        last = {name: place for place, names in enumerate(loops.operands[number]) for name in names}
        for place, (code, names) in enumerate(zip(loops.code[number], loops.operands[number])):
            for name in (name for name in names if name not in places):
                size, step = self._bytes(uses[name], chunk)
                if uses[name].local is not None:
                    places[name] = (OWN, own.take(size), step, 0, 0)
                    continue
                if name not in self.places:
                    self.places[name] = (SHARED, self.heap.take(size))
                places[name] = (*self.places[name], 0, 0, 0)
                if name in totals and parts > 1:
                    apart = -(-size // 64) * 64 + 64
                    borrowed.append((apart * (parts - 1), self.heap.take(apart * (parts - 1))))
                    places[name] = (*places[name][:3], borrowed[-1][1], apart)
            calls.append(
                (code, number * PLACES + place, len(names), *(term for name in names for term in places[name]))
            )
            for name in (name for name in names if last[name] == place and uses[name].local is not None):
                own.spare[self._bytes(uses[name], chunk)[0]].append(places[name][1])
        self.own_bytes = max(self.own_bytes, own.size)
        self._stage(calls, length, parts, chunk, grain, cycles)

        for name in totals if parts > 1 else ():
            base, offset, _, first, apart = places[name]
            others = [(SHARED, first + part * apart, 0, 0, 0) for part in (0, 1, parts - 1)]
            helper = "largest" if uses[name].combine is maximum else "sum"
            self._flat(helper, sizes[name] // self.itemsize, [(base, offset, 0, 0, 0), *others], parts)
        ended = (name for name in uses if loops.last[name] == number and places[name][0] == SHARED)
        for size, offset in [*borrowed, *((sizes[name], places[name][1]) for name in ended)]:
            self.heap.spare[size].append(offset)


def _parts(cycles: float, most: Any) -> int:
    """A power of two, which any usual number of threads can share evenly."""
    return 1 << int(math.log2(max(1, min(cycles // WORTH_A_PART, most, MOST_PARTS))))
