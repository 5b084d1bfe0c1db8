"""A graph's loops as machine code. Loops that differ only in the names of their arrays are compiled once."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import CodeType, SimpleNamespace
from typing import Any

from symgrad.runtime.graphs.declaration import Declaration, Shape, Sweep
from symgrad.runtime.simd.arrays import Array, nesting, strides_of
from symgrad.runtime.simd.loops import Span
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import compiled
from symgrad.runtime.simd.staging import DOUBLE, INT64, Value, maximum, stage, where

# What a loop is told, beside the addresses of its arrays.
FRAME = ("start", "stop", "chunk", "fresh", "scratch", "sizes", "fault")
LONGEST_SKIPPED = 4096  # terms of a sum whose zeros are looked for
MOST_OPERANDS = 4096  # of one loop
MANY_LOOPS = 40  # from here on, compiling each loop's exp and tanh would take longer than it could save


@dataclass(frozen=True)
class Use:
    """How a loop sees an array. One that is `local` to a sweep, along that axis, holds only a chunk of it."""

    shape: Shape
    padded: bool
    double: bool
    local: int | None
    combine: Callable[[Any, Any], Any] | None

    def laid_out(self, n: dict[str, Any], chunk: Any, line: int) -> tuple[tuple[Any, ...], tuple[Any, ...], Any]:
        """Its lengths, its strides and its extent."""
        lengths = tuple(n[size] if isinstance(size, str) else size for size in self.shape)
        held = [chunk if axis == self.local else length for axis, length in enumerate(lengths)]
        return lengths, *strides_of([None if size == 1 else n for size, n in zip(self.shape, held)], line * self.padded)


@dataclass(frozen=True)
class Total:
    """Stands for an array that is added up along a sweep."""

    array: Array
    combine: Callable[[Any, Any], Any]
    fresh: Value

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[key] = where(self.fresh, value, self.combine(value, self.array[key]))


def mentioned(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from mentioned(constant) if isinstance(constant, CodeType) else ()


def pattern(code: CodeType, places: dict[str, int]) -> tuple[Any, ...]:
    constants = (pattern(each, places) if isinstance(each, CodeType) else repr(each) for each in code.co_consts)
    return code.co_code, tuple(places.get(name, name) for name in code.co_names), *constants


class Loops:
    """By sweep: `operands` has each loop's arrays, `uses` says how they are seen, and `code` has the addresses."""

    def __init__(self, graph: Declaration) -> None:
        self.graph, outside = graph, set(graph.outside)
        self.operands = [
            [[name for name in dict.fromkeys(mentioned(loop.__code__)) if name in graph.shapes] for loop in sweep.loops]
            for sweep in graph.sweeps
        ]
        if any(len(names) > MOST_OPERANDS for loops in self.operands for names in loops):
            raise ValueError(f"a loop and its gradient may use at most {MOST_OPERANDS:,} arrays")
        self.first: dict[str, int] = {}
        self.last: dict[str, int] = {}
        for number, loops in enumerate(self.operands):
            for name in (name for names in loops for name in names):
                self.first.setdefault(name, number)
                self.last[name] = number

        def use(name: str, sweep: Sweep) -> Use:
            own, double = name not in outside, name in graph.doubles
            local = sweep.axes.get(name) if own and self.first[name] == self.last[name] else None
            combine = operator.add if name in sweep.sums else maximum if name in sweep.maxima else None
            shape = graph.shapes[name] or (1,)
            return Use(shape, own and not double and name not in graph.tight and shape != (1,), double, local, combine)

        self.uses = [
            {name: use(name, sweep) for names in loops for name in names}
            for sweep, loops in zip(graph.sweeps, self.operands)
        ]
        self.distinct: dict[Any, tuple[str, Callable[..., None]]] = {}
        keys = [
            [self._key(loop, {name: uses[name] for name in names}) for loop, names in zip(sweep.loops, loops)]
            for sweep, loops, uses in zip(graph.sweeps, self.operands, self.uses)
        ]
        addresses = compiled(graph.real, f"loops_{graph.name}", dict(self.distinct.values()), 2)
        self.code = [[addresses[key] for key in each] for each in keys]

    def _key(self, loop: Callable[..., None], uses: dict[str, Use]) -> str:
        alike = pattern(loop.__code__, {name: place for place, name in enumerate(uses)}), *uses.values()
        return self.distinct.setdefault(alike, (str(len(self.distinct)), partial(self._build, loop, uses)))[0]

    def _build(self, loop: Callable[..., None], uses: dict[str, Use], addresses: Value, frame: Value) -> None:
        told = SimpleNamespace(**{name: Pointer(frame, INT64)[place] for place, name in enumerate(FRAME)})
        n = {name: Pointer(told.sizes, INT64)[place] for place, name in enumerate(self.graph.sizes)}
        stage.scratch, stage.fault = Pointer(told.scratch, stage.real), Pointer(frame, INT64) + FRAME.index("fault")
        stage.few_rows, stage.longest_skipped = None, LONGEST_SKIPPED
        stage.shared_products = stage.double_sums = True
        stage.compact = len(self.distinct) > MANY_LOOPS
        v = SimpleNamespace()
        for place, (name, use) in enumerate(uses.items()):
            lengths, strides, _ = use.laid_out(n, told.chunk, 512 // stage.bits)
            start = Pointer(Pointer(addresses, INT64)[place], DOUBLE if use.double else stage.real)
            array = Array(start, lengths, strides, use.padded, nesting(use.shape, use.padded, use.local))
            setattr(v, name, Total(array, use.combine, told.fresh != 0) if use.combine else array)
        loop(v, Span(told.start, told.stop), n)
