"""How far an index runs when no range is stated.

One that is never shifted takes its axis's size. Any other takes the largest range from 0 that keeps every read inside
its array. Inner indices are settled first, so a filter keeps its size and the image gives way. But in x[i] * x[i + a]
neither is a filter: x[i] sets no limit on i until a is settled.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count

import sympy as sp

from symgrad.ir.equations import Index, Shape, Size, free_indices
from symgrad.ir.ranges import never_negative
from symgrad.language.reader import sizes, subscripts
from symgrad.language.reader.letters import index_called
from symgrad.language.reader.names import places_of, summed_over
from symgrad.language.reader.places import PlaceReader, is_length
from symgrad.language.reader.tensors import Mismatch, Tensor

MOST_INDICES = 100

_serial = count()


@dataclass
class _Unknown:
    """An index whose size is still a stand-in. `axes` are the sizes of the axes that it subscripts alone."""

    node: ast.Name
    index: Index
    depth: int
    declared: sp.Expr | None
    axes: list[sp.Expr] = field(default_factory=list)
    shifted: bool = False
    own: list[sp.Expr] = field(default_factory=list)  # the rooms of subscripts that have no other index


def settle(reader: PlaceReader, names: Sequence[ast.Name], body: ast.expr, declared: Shape = ()) -> list[Index]:
    """An index for each of the names. The sizes of those that `body` binds are found too, and kept for later."""
    found = reader.written.settled
    if not all(name in found for name in names):
        inference = _Inference(reader)
        inference.bind(names, body, 0, declared)
        found.update(inference.solved())
    return [index_called(name.id, found[name]) for name in names]


class _Inference:
    def __init__(self, reader: PlaceReader) -> None:
        self.reader, self.written = reader, reader.written
        self.unknowns: dict[Size, _Unknown] = {}
        # Each room must be at least 0. The sizes beside it give way to it only if nothing else limits them.
        # Last comes the axis that is read: its named size, or else its array and its number.
        self.rooms: dict[tuple[sp.Expr, frozenset[Size], object], None] = {}
        self.fault: ValueError | None = None

    def bind(self, names: Sequence[ast.Name], body: ast.expr, depth: int, declared: Shape = ()) -> None:
        scope = self.written.scope
        for number, name in enumerate(names):
            if name.id in (other.id for other in names[:number]):
                raise self.reader.placed(ValueError(f"the index {name.id} is named twice"), name)
            if len(self.unknowns) >= MOST_INDICES:
                raise ValueError(f"an equation may have at most {MOST_INDICES} indices")
            index = index_called(name.id, Size(f"#{next(_serial)}"))
            given = declared[number] if number < len(declared) else None
            self.unknowns[index.size] = _Unknown(name, index, depth, given)
            scope = scope.binding(name.id, index)
        with self.written.within(scope):
            self.visit(body, depth + 1)

    def visit(self, node: ast.expr, depth: int) -> None:
        match node:
            case ast.Call(_, [body, *_]) if names := summed_over(node):
                self.bind(names, body, depth)
            case ast.GeneratorExp(body, ranges):
                with self.written.within(self.written.scope), self.written.undemanding():
                    for each in ranges:
                        self.reader.enter(each)
                    for part in (body, *(test for each in ranges for test in each.ifs)):
                        self.visit(part, depth)
            case ast.IfExp(test, a, b):
                self.visit(test, depth)
                for part, holds in ((a, True), (b, False)):
                    with self.written.within(self.written.scope.guarded(self.reader.guards(test, holds))):
                        self.visit(part, depth)
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.visit(child, depth)
                if isinstance(node, ast.Subscript) and not is_length(node):
                    try:
                        self.read(node)
                    except ValueError as error:
                        self.fault = self.fault or self.reader.placed(error, node)

    def read(self, node: ast.Subscript) -> None:
        places = [self.reader.place(place, lambda _: Tensor.of(sp.S.Zero)) for place in places_of(node)]
        for number, (place, size) in enumerate(subscripts.aligned(places, self.reader.shape(node.value))):
            axis = (ast.dump(node.value), number) if size.is_number else size
            rooms = subscripts.rooms(place, size)
            spared = self._inner(free_indices(sp.Tuple(*rooms)))
            self.rooms |= {(self.written.scope.least(room), spared, axis): None for room in rooms}
            for index in free_indices(sp.Tuple(*rooms)):
                # A stated range may have another index's size, as range(i + 1) has.
                if (unknown := self.unknowns.get(index.size)) and unknown.index == index:
                    unknown.axes += [size] * (place == index)
                    guarded = any(index in free_indices(guard) for guard in self.written.scope.guards)
                    unknown.shifted |= place != index or (guarded and unknown.declared is not None)
                    unknown.own += map(self.written.scope.least, rooms * (free_indices(sp.Tuple(*rooms)) == {index}))

    def _inner(self, indices: frozenset[Index]) -> frozenset[Size]:
        """The sizes of those among one subscript's indices that are not bound before all the others."""
        if len(indices) < 2:
            return frozenset()
        first = min(indices, key=self.written.scope.indices.index)
        unknown = [each for each in self.unknowns.values() if each.index in indices]
        leads = [each.depth for each in unknown].count(unknown[0].depth) == 1 if unknown else False
        return frozenset(each.index.size for each in unknown if not (leads and each.index == first))

    def solved(self) -> dict[ast.Name, sp.Expr]:
        found = {size: self._axis(each) for size, each in self.unknowns.items() if each.axes and not each.shifted}
        if self.written.lenient:
            reach = {size: each.axes or _limits(size, each.own) for size, each in self.unknowns.items()}
            found = {size: ends[0] for size, ends in reach.items() if ends} | found
        while waiting := [size for size in self.unknowns if size not in found]:
            limits = self._limited(waiting, found, sparing=True)
            limits = limits if any(limits.values()) else self._limited(waiting, found, sparing=False)
            ready = [size for size in waiting if limits[size]]
            ready = ready or [size for size in waiting if self.unknowns[size].declared is not None]
            if not ready:
                raise self.fault or self._unclear(self.unknowns[waiting[0]], "its reads do not fix one largest range")
            deepest = max(self.unknowns[size].depth for size in ready)
            for size in ready:
                if self.unknowns[size].depth == deepest:
                    found[size] = self._least(self.unknowns[size], limits[size])
        return {unknown.node: found[size] for size, unknown in self.unknowns.items()}

    def _limited(self, waiting: list[Size], found: dict[Size, sp.Expr], sparing: bool) -> dict[Size, list[sp.Expr]]:
        """The limits on each size from the rooms that depend on no other unknown size."""
        rooms: dict[Size, list[sp.Expr]] = {size: [] for size in waiting}
        reads = [(room, spared, axis, room.atoms(Size).intersection(waiting)) for room, spared, axis in self.rooms]
        shared = {(axis, size) for _, _, axis, unknown in reads if len(unknown) > 1 for size in unknown}
        alone = {
            (axis, *room.atoms(Size).intersection(self.unknowns)) for room, spared, axis in self.rooms if not spared
        }
        for room, spared, axis, unknown in reads:
            read = (axis, *unknown)
            lagged = read in alone and len(room.atoms(Size).intersection(self.unknowns)) > 1
            if len(unknown) == 1 and read not in shared and (lagged or not (sparing and unknown <= spared)):
                rooms[unknown.pop()].append(sp.expand(room.xreplace(found)))
        return {size: _limits(size, each) for size, each in rooms.items()}

    def _axis(self, unknown: _Unknown) -> sp.Expr:
        first, *others = dict.fromkeys(unknown.axes)
        if self.written.uneven and all((other - first).is_number for other in others):
            return first + max(other - first for other in unknown.axes)
        if others:
            error = Mismatch(f"the index {unknown.node.id} runs over both {first} and {others[0]}")
            raise self.reader.placed(error, unknown.node)
        return first

    def _least(self, unknown: _Unknown, limits: list[sp.Expr]) -> sp.Expr:
        least = next((limit for limit in limits if never_negative(-limit)), unknown.declared)
        if limits:
            lowest = reduce(lambda a, b: b if never_negative(a - b) else a, limits)
            least = lowest if all(never_negative(limit - lowest) for limit in limits) else least
        if least is None:
            raise self._unclear(unknown, f"the sizes do not tell which is least of {', '.join(map(str, limits)):.100}")
        if never_negative(-least):
            error = Mismatch(f"no value of the index {unknown.node.id} keeps every read inside its array")
            raise self.reader.placed(error, unknown.node)
        if not least.atoms(Size) <= self.written.sizes and least is unknown.declared:
            raise self._unclear(unknown, f"{least} is not a size of any input")
        self.written.demand(least - 1)
        return least

    def _unclear(self, unknown: _Unknown, why: str) -> ValueError:
        name = unknown.node.id
        advice = f"write `for {name} in range(...)` in a sum, or give a left side's shape in shapes"
        return self.reader.placed(Mismatch(f"cannot tell how far {name} runs: {why}; {advice}"), unknown.node)


def _limits(size: Size, rooms: list[sp.Expr]) -> list[sp.Expr]:
    """The largest value of `size` that each of the rooms allows."""
    strides = ((room, -room.coeff(size)) for room in rooms)
    spare = ((sp.expand(room + stride * size), stride) for room, stride in strides if never_negative(stride - 1))
    limits = (sizes.quotient(rest, stride) for rest, stride in spare if not rest.has(size))
    return list(dict.fromkeys(limit for limit in limits if limit is not None))
