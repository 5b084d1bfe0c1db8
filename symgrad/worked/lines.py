"""Each printed line with its value, which is found from what its left side names."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from symgrad.ir.equations import Equation, Index, Term, bar
from symgrad.proof.arithmetic import Array
from symgrad.proof.printed import as_steps
from symgrad.show.blocks import Blocks
from symgrad.show.formats.document import EQUALS, Line, Meaning
from symgrad.show.notation import tree
from symgrad.show.notation.boxes import Atom, Bar, Box, Fence, Script, joined, row, script, width
from symgrad.show.notation.scripts import COLON
from symgrad.show.notation.tree import Node
from symgrad.show.sections import SectionWriter
from symgrad.worked.filling import Filler
from symgrad.worked.numerals import DOTS, Numerals
from symgrad.worked.solution import Solution

MOST_TURNS, MOST_MATRICES = 8, 6  # that are shown whole
_ONE_LINE = 68  # characters
GAP = Line(DOTS, (row(),), relation=Atom("", "mark"), flows=True)


def continued(line: Line, *values: Box | None) -> Line:
    """With further right sides, which run on while there is room."""
    rights = list(line.rights)
    for value in values:
        if value is None or value in rights:
            continue
        if rights and width(line.left) + width(rights[-1]) + width(value) <= _ONE_LINE:
            rights[-1] = row(rights[-1], EQUALS, value)
        else:
            rights.append(value)
    return replace(line, rights=tuple(rights))


def is_objective(line: Line) -> bool:
    """Whether it adds up a network's cost over the examples."""
    if line.meaning is None or line.meaning.left.op != "symbol":
        return False
    summed = (node for right in line.meaning.rights for node in right.walk())
    return any(node.op == "range" or (node.op, node.label) == ("word", "rows") for node in summed)


class Valuer:
    """`values` and `gradients` are by the names that the `writer` prints."""

    def __init__(self, solution: Solution, writer: SectionWriter, numerals: Numerals) -> None:
        self.solution, self.writer, self.numerals, self.passes = solution, writer, numerals, writer.passes
        self.values = solution.as_shown(solution.problem.without_rounding(solution.point, solution.values))
        self.values.setdefault(bar(self.passes.cost), np.ones(()))
        self.gradients = {
            name: np.where(array == solution.as_shown(solution.values)[bar(name)], self.values[bar(name)], array)
            for name, array in solution.as_shown(solution.gradients).items()
        }
        self.filler = Filler(writer.type, numerals, self.values, solution.point.symbols)

    def stated(self, left: Box, array: Array, most: int = MOST_MATRICES) -> list[Line]:
        """left = the array, on a line for each matrix if it has over two axes."""
        array = np.asarray(array)
        if array.ndim > 2 and array.size > 1:
            lines = []
            for each in self.numerals.matrices(array, most, self.solution.problem.learner is not None):
                places = (":" if at is None else str(at) for at in each[0]) if each else ()
                lines += self.stated(_subscripted(left, places), each[1]) if each else [GAP]
            return lines
        if len(panels := self.numerals.panels(array)) == 1:
            return [Line(left, (self.numerals.box(array),), flows=True)]
        lefts = (_subscripted(left, [":", f"{panel.start}:{panel.stop}"]) for panel in panels)
        return [Line(named, (self.numerals.box(array[:, panel]),), flows=True) for named, panel in zip(lefts, panels)]

    def with_value(self, line: Line, array: Array, right: Node | None = None, whole: Box | None = None) -> list[Line]:
        """The value ends the line. If the line is for one entry, the `whole` array follows it instead."""
        array = np.asarray(array)
        if array.size == 1:
            return [continued(line, self.filler.filled(right, {}) if right else None, self.numerals.box(array))]
        if whole is None and array.ndim <= 2 and len(self.numerals.panels(array)) == 1:
            return [continued(line, self.numerals.box(array))]
        return [line, *(replace(each, in_loop=line.in_loop) for each in self.stated(whole or line.left, array))]

    def lines(self, line: Line) -> list[Line]:
        if line.meaning is None:
            return [line]
        left, rights, entries = line.meaning
        right = rights[-1] if rights else None
        if entries:
            step = Equation("_value", entries.indices, (Term(entries.value),))
            return self.with_value(line, self._run([step]), whole=Fence(line.left, "[", "]"))
        arrays = [_split(arg) for arg in (left.args if left.op == "partial" else [left])]
        names = [name for name, _ in arrays]
        if left.op != "partial" and names[0] in self.values:
            return self._of_array(line, line.meaning, names[0], self.values[names[0]], lambda node: node)
        if left.op == "partial" and isinstance(self.passes, Blocks) and names[0] == self.passes.cost:
            if own := self.passes.results.get(tuple(names[1:])):
                return self._of_block(line, left, right, self.values[own])
        elif left.op == "partial" and len(names) == 2 and names[0] not in self.values.keys() - {self.passes.cost}:
            array = self.values.get(bar(names[1])) if names[0] in self.values else self.gradients.get(names[1])
            if array is not None:
                below = Meaning(left.args[1], rights)
                return self._of_array(line, below, names[1], array, lambda n: replace(left, args=(left.args[0], n)))
        if is_objective(line) and self.solution.objective is not None:
            return self.with_value(line, self.solution.objective)
        return self._read_back(line, left, right)

    def _of_array(
        self, line: Line, meaning: Meaning, name: str, array: Array, wrapped: Callable[[Node], Node]
    ) -> list[Line]:
        """`wrapped` gives the left side for the array, or for a part of it."""
        places, right = _split(meaning.left)[1], meaning.rights[-1]

        def named(*at: Node) -> Box:
            return self.writer.type.box(wrapped(Node("part", (tree.symbol(name), *at)) if at else tree.symbol(name)))

        if not places:
            return self.with_value(line, array, right)
        loop = self.passes.shapes.loops.get(name)
        turn = self.filler.place(places[0], {})
        if loop and turn is None:
            turns = self._turns(places, array, right, loop.letter, loop.backward, named)
            return [line, *(replace(each, in_loop=line.in_loop) for each in turns)]
        if loop and turn is not None and not 0 <= turn < len(array):
            start = np.broadcast_to(self._read(right, self._free(meaning.left)), array.shape[1:])
            self.filler.starts[name, turn] = start
            whole = named(places[0]) if self._free(meaning.left) else None
            return (
                [line]
                if tree.factors(right)[0] == 0 or right.op == "zeros"
                else self.with_value(line, start, right, whole)
            )
        part, kept = self._part(array, places, {})
        return self.with_value(line, part, right, named(*kept) if self._free(meaning.left) else None)

    def _turns(
        self, places: Sequence[Node], array: Array, right: Node, letter: str, backward: bool, named: Callable[..., Box]
    ) -> Iterator[Line]:
        """A line for each turn, in the order that the loop takes them."""
        order = range(len(array))[:: -1 if backward else 1]
        own = {t: self.filler.place(places[0], {letter: t}) for t in order}
        turns = [(t, place) for t, place in own.items() if place is not None and 0 <= place < len(array)]
        for n in self.numerals.places(len(turns), MOST_TURNS):
            if n is None:
                yield GAP
                continue
            t, place = turns[n]
            part, kept = self._part(array, (tree.number(place), *places[1:]), {letter: t})
            if part.size == 1:
                yield continued(Line(named(*kept), ()), self.filler.filled(right, {letter: t}), self.numerals.box(part))
            else:
                yield from self.stated(named(*kept), part)

    def _part(self, array: Array, places: Sequence[Node], bound: Mapping[str, int]) -> tuple[Array, list[Node]]:
        """What the subscripts pick out, and the subscripts to name that by. A free index takes its whole axis."""
        at: list[int | slice] = []
        kept = []
        for place in places:
            if place.op == "slice":
                ends = [self.filler.place(end, bound) for end in place.args]
                at.append(slice(*ends or [None]))
            else:
                at.append(slice(None) if (fixed := self.filler.place(place, bound)) is None else fixed)
            kept.append(Node("slice") if at[-1] == slice(None) else place)
        while kept and kept[-1] == Node("slice"):
            kept.pop()
        return np.asarray(array[tuple(at)]), kept

    def _of_block(self, line: Line, left: Node, right: Node | None, block: Array) -> list[Line]:
        """A row for each entry of the first array, and a column for each of the last."""
        columns = self.values[_split(left.args[-1])[0]].size
        if block.ndim > 2 or (block.ndim == 1 and columns > 1):
            block = block.reshape(-1, columns)
        return self.with_value(line, block, right, self._whole(left))

    def _whole(self, left: Node) -> Box | None:
        if not self._free(left):
            return None
        arrays = tuple(tree.symbol(_split(arg)[0]) for arg in (left.args if left.op == "partial" else [left]))
        return self.writer.type.box(replace(left, args=arrays) if left.op == "partial" else arrays[0])

    def _free(self, left: Node) -> list[Index]:
        """The indices among its subscripts."""
        found: dict[str, Index] = {}
        for name, places in map(_split, left.args if left.op == "partial" else [left]):
            for place, size in zip(places, self.passes.shapes.get(name, ())):
                found |= {node.label: Index(node.label, size) for node in place.walk() if node.op == "index"}
        return list(found.values())

    def _read_back(self, line: Line, left: Node, right: Node | None) -> list[Line]:
        """A line for something that no step holds, such as a local Jacobian, is worked out as it is printed."""
        if right is None or any(node.op == "partial" for node in right.walk()):
            return [line]
        array = self._read(right, self._free(left))
        if left.op == "partial" and array.size == math.prod(np.size(self.values[_split(a)[0]]) for a in left.args):
            return self._of_block(line, left, right, array)
        return self.with_value(line, array, right, Fence(line.left, "[", "]") if self._free(left) else None)

    def _read(self, node: Node, indices: Sequence[Index]) -> Array:
        return self._run(as_steps(self.passes, node, indices))

    def _run(self, steps: Sequence) -> Array:
        return self.solution.problem.further(steps, self.solution.point, self.values)[steps[-1].name]


def _subscripted(name: Box, places: Iterable[str]) -> Box:
    is_plain = isinstance(name, Atom | Bar) or (isinstance(name, Script) and not name.below)
    marks = [row(*(COLON if c == ":" else Atom(c, "number") for c in re.findall(r":|\d+", place))) for place in places]
    return script(name if is_plain else Fence(name), joined(marks, Atom(",", "mark")))


def _split(node: Node) -> tuple[str, tuple[Node, ...]]:
    """An array's name, and its subscripts."""
    if node.op in ("entry", "part"):
        name, places = _split(node.args[0])
        return name, (*places, *node.args[1:])
    return (node.label if node.op == "symbol" else ""), ()
