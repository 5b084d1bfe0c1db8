"""Runs of operations that can take one axis a few rows at a time, as a network takes its examples."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Step, entries, parts
from symgrad.ir.rewriting import running
from symgrad.plan.calls import Stacked
from symgrad.plan.memory import work
from symgrad.plan.placing import Placed
from symgrad.plan.turns import runs

_LOOK_AHEAD = 40  # operations past the last that joined
_LEADERS = 3
_LEAST_WORK = 4096  # of an operation on fixed sizes that is worth cutting up
_CALL_WORK = 128  # for each matrix


@dataclass
class Sweep:
    """`along` gives each operation's index for the axis. One that sums over it is complete only when the sweep is."""

    size: sp.Expr | None = None
    operations: list[Step] = field(default_factory=list)
    along: dict[str, Index] = field(default_factory=dict)

    def axis(self, equation: Equation | Stacked) -> int | None:
        index = self.along[equation.name]
        axes = equation.axes if isinstance(equation, Placed) else equation.indices
        return axes.index(index) if index in axes else None


def swept(operations: Sequence[Step], whole: Collection[sp.Expr]) -> Iterator[Sweep]:
    """The operations in sweeps. The sizes in `whole` are never cut."""
    for turn, run in runs(operations):
        yield from [Sweep(None, run)] if turn else _swept(run, whole)


def _swept(operations: Sequence[Step], whole: Collection[sp.Expr]) -> Iterator[Sweep]:
    waiting, unswept = deque(operations), Sweep()
    while waiting:
        if not _is_large(waiting[0]):
            unswept.operations.append(waiting.popleft())
            continue
        # A small operation, such as a copy of some weights, may do better to go before a sweep than to lead one.
        leaders = [(n, each) for n, each in enumerate(islice(waiting, _LEADERS)) if _is_large(each)]
        leaders = [(n, each) for n, each in leaders if not n or len(_indices(each)) > len(_indices(waiting[0]))]
        ways = [_grown(waiting, n, index) for n, each in leaders for index in _indices(each) if index.size not in whole]
        if not ways:
            unswept.operations.append(waiting.popleft())
            continue
        # The first index is the slowest in memory, so it wins a tie.
        before, sweep, seen = max(ways, key=lambda way: _gain(way[1]))
        looked_at = [waiting.popleft() for _ in range(seen)]
        moved = {operation.name for operation in (*before, *sweep.operations)}
        waiting.extendleft(reversed([operation for operation in looked_at if operation.name not in moved]))
        yield from [unswept] * bool(unswept.operations)
        yield from _swept(before, whole)
        yield sweep
        unswept = Sweep()
    yield from [unswept] * bool(unswept.operations)


def _indices(operation: Step) -> list[Index]:
    """Those that an operation could be cut along."""
    if isinstance(operation, Call):
        return list(running(getattr(operation, "indices", ())))
    if isinstance(operation, Placed):
        return [index for index in running(operation.indices) if index in operation.axes]
    if operation.reduce in ("min", "prod"):
        return list(running(operation.indices))
    summed = (index for index in operation.terms[0].over if all(index in term.over for term in operation.terms))
    return [*running(operation.indices), *summed]


def _is_large(operation: Step) -> bool:
    indices = _indices(operation)
    return work(indices) * (_CALL_WORK if isinstance(operation, Call) else 1) >= _LEAST_WORK or not all(
        index.size.is_number for index in indices
    )


def _gain(sweep: Sweep) -> float:
    """The entries that are taken in the order of memory, less those of sums that each part must keep for itself."""
    gain = 0.0
    for operation in sweep.operations:
        if isinstance(operation, Call):
            own = _indices(operation)
            gain += work(own) * _CALL_WORK * (1 if own[0] == sweep.along[operation.name] else 0.2)
            continue
        index, read = sweep.along[operation.name], (e for term in operation.terms for e in entries(term.body))
        gain += 1 - work(operation.indices) / 2 * (index not in operation.indices)
        for indices in (running(parts(node)[1]) for node in (operation.left, *read)):
            gain += work(indices) * (1 if indices[:1] == (index,) else 0.2 * (index in indices[:-1]))
    return gain


def _grown(waiting: deque[Step], leader: int, start: Index) -> tuple[list[Step], Sweep, int]:
    """What must go before, the sweep that begins with the leader along `start`, and how far was looked."""
    sweep, before, seen = Sweep(start.size), [], 0
    axes: dict[str, int] = {}
    later: set[str] = set()
    needed: dict[str, Step] = {}  # what reads nothing of the sweep, and cannot join it
    for place, operation in enumerate(waiting):
        if place > seen + _LOOK_AHEAD:
            break
        index = start if place == leader else None
        if place < leader:
            needed[operation.name] = operation
            continue
        if place > leader and later.isdisjoint(operation.reads):
            fitting = [i for i in _indices(operation) if i.size == start.size and _agrees(operation, i, axes)]
            index = fitting[0] if fitting else None
            if index is None and axes.keys().isdisjoint(operation.reads):
                needed[operation.name] = operation
                continue
        if index is None:
            later.add(operation.name)
            continue
        assert isinstance(operation, Equation | Stacked)
        sweep.operations.append(operation)
        sweep.along[operation.name], seen = index, place + 1
        if (axis := sweep.axis(operation)) is None:
            later.add(operation.name)
        else:
            axes[operation.name] = axis
    read = {name for operation in sweep.operations for name in operation.reads}
    for operation in reversed(needed.values()):
        if operation.name in read:
            before.append(operation)
            read.update(operation.reads)
    return before[::-1], sweep, seen


def places_read(operation: Step) -> Iterable[tuple[str, tuple[sp.Expr, ...]]]:
    """Each array that it reads, with its subscripts. A call has only the leading ones."""
    return operation.places if isinstance(operation, Stacked) else getattr(operation, "accesses", ())


def _agrees(operation: Step, index: Index, axes: dict[str, int]) -> bool:
    """Whether it reads of the sweep's arrays only the rows that it is working on."""
    read = places_read(operation)
    return all(indices[axes[name] :][:1] == (index,) for name, indices in read if name in axes)
