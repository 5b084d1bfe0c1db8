"""Writing lines as steps, when a loop may assign a name again and again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Index, Shape, Size, unused
from symgrad.ir.indices import delta
from symgrad.language.reader import inference, subscripts, syntax
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.filling import HISTORY
from symgrad.language.reader.statements import Line, Loop
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Mismatch, Tensor, describe
from symgrad.language.reader.turns import Carried, Filled, afresh, widened


class Assignments:
    """`read` gives a line's right side. The last value of each of the `results` has its plain name."""

    def __init__(
        self, written: StepList, shapes: Mapping[str, Shape], read: Callable[[Line], Tensor], results: Container[str]
    ) -> None:
        self.written, self.declared, self.read, self.results = written, shapes, read, results
        self.left: Counter[str] = Counter()  # how many lines are still to assign each name

    def write(self, lines: Sequence[Line]) -> None:
        self.left.update(line.name for line in lines)
        self.written.taken |= self.left.keys()
        for loop, run in groupby(lines, lambda line: line.loop):
            if loop:
                self._loop(loop, list(run))
            else:
                for line in run:
                    self._line(line)

    def _line(self, line: Line) -> None:
        tensor = self._value(line)
        self.left[line.name] -= 1
        if line.row:
            tensor = self._marked(line, self._with_row, line, tensor)
        self._assign(line, tensor)

    def _assign(self, line: Line, tensor: Tensor) -> None:
        """Give a name a value outside any loop."""
        written, name = self.written, line.name
        if not self.left[name]:
            self._check_shape(line, tensor.shape)
            written.meanings.pop(name, None)
            written.define(name, tensor)
            self._note_whole(name, tensor)
            return
        visible = tensor.is_entry and tensor.body.base.name not in written.hidden
        if visible or (tensor.is_plain and tensor.body.is_Atom and str(tensor.body) not in written.hidden):
            written.meanings[name] = partial(afresh, tensor)
        else:
            self._start(name, tensor)

    def _start(self, name: str, tensor: Tensor) -> None:
        """A step for a value that a later line replaces."""
        own = self._new(f"{name}_start")
        self.written.define(own, tensor)
        self.written.meanings[name] = partial(afresh, Tensor.named(own, tensor.shape))

    def _value(self, line: Line) -> Tensor:
        """The right side, with the left side's indices as its first axes."""
        written, scope = self.written, self.written.scope
        try:
            declared = self.declared.get(line.name, ())[bool(line.row) :]
            indices = inference.settle(Reader(written, line.text), line.indices, line.tree, declared)
            for name, index in zip(line.indices, indices):
                scope = scope.binding(name.id, index)
            with written.within(scope):
                tensor = self.read(line)
        except RecursionError:
            raise ValueError(f"the equation for {line.name} is nested too deeply; split it into several") from None
        return Tensor((*indices, *tensor.axes), tensor.terms)

    def _loop(self, loop: Loop, lines: list[Line]) -> None:
        written = self.written
        turn, value, _ = Reader(written, loop.text).stated(loop.name, loop.tree)
        last = {line.name: line for line in lines}
        last[lines[-1].name] = last.pop(lines[-1].name)  # it may be the cost, whose step comes last
        self.left.subtract(line.name for line in lines)
        with written.within(replace(written.scope.binding(loop.name, turn, value), turn=turn)):
            kept = {name: self._marked(line, self._opened, line, lines, turn) for name, line in last.items()}
            seen: Counter[str] = Counter()
            for number, line in enumerate(lines):
                state = kept[line.name]
                seen[line.name] += 1
                if isinstance(state, Carried) and seen[line.name] == 1:
                    state.widen(written, line, lines[:number])
                tensor = self._value(line)
                own = state.own if line is last[line.name] else self._new(f"{line.name}_{seen[line.name]}")
                tensor = self._marked(line, state.fitted, tensor, line is last[line.name])
                self._marked(line, written.define, own, Tensor((turn, *tensor.axes), tensor.terms))
                state.assigned(written, own, tensor.shape)
                self._note_whole(line.name, tensor)
        written.rows.clear()
        for name, line in last.items():
            written.wholes.pop(name, None)
            tensor = kept[name].after()
            # The rows that the loop has not set are 0 only in a step of their own.
            partly = isinstance(state := kept[name], Filled) and state.length != turn.size
            if not self.left[name] and state.own != name:
                self._assign(line, tensor)
            elif partly:
                self._start(name, tensor)
            else:
                written.meanings[name] = partial(afresh, tensor)
            if not self.left[name]:
                self._check_shape(line, tensor.shape)

    def _opened(self, line: Line, lines: list[Line], turn: Index) -> Carried | Filled:
        """Give a name its meaning at the start of a turn. `line` is the last to assign it."""
        written, name = self.written, line.name
        start = written.named(name) if name in written.meanings else None
        own = name if not self.left[name] and name not in self.results else None
        if not any(other.row for other in lines if other.name == name):
            return Carried(written, name, own or self._new(name + HISTORY), turn, start)
        if not line.row or sum(other.name == name for other in lines) > 1:
            raise ValueError(f"a loop that sets a row of {name} can assign {name} only once")
        place = Reader(written, line.text).whole(line.row)
        if start and not start.axes:
            raise Mismatch(f"{name} is a scalar, so it has no rows")
        length = start.shape[0] if start else turn.size
        if not start and place not in (turn, turn.size - 1 - turn):
            raise ValueError(f"the loop does not set every row of {name}; start with {name} = zeros(...)")
        subscripts.check(written, place, length, start.shape if start else (length,))
        place = subscripts.from_start(place, length)
        if place.diff(turn) not in (1, -1):
            raise ValueError(f"each turn must set the next row of {name}, as {name}[t] or {name}[t + 1] does")
        if not (place == turn and length == turn.size and not self.left[name]) or name in self.results:
            own = None
        return Filled(written, name, own or self._new(name + HISTORY), turn, start, place, length)

    def _with_row(self, line: Line, row: Tensor) -> Tensor:
        """H after H[0] = row."""
        if line.name not in self.written.meanings or not (whole := self.written.named(line.name)).axes:
            raise ValueError(f"{line.name} has no rows yet; start with {line.name} = zeros(...)")
        place, (first, *others) = Reader(self.written, line.text).whole(line.row), whole.axes  # type: ignore[arg-type]
        subscripts.check(self.written, place, first.size, whole.shape)
        place = subscripts.from_start(place, first.size)
        body = self.written.plain(widened(row, whole.shape[1:])).at(others)[0].body
        chosen = delta(first, place) * body if whole.is_zero else Where(sp.Eq(first, place), body, whole.body)
        return Tensor.of(chosen, whole.axes)

    def _note_whole(self, name: str, tensor: Tensor) -> None:
        """After n = len(x), or j = T − 1 − t in a loop, the name can be a size or a subscript."""
        self.written.wholes.pop(name, None)
        if not tensor.axes and tensor.is_plain and name not in self.written.rows and _is_whole(tensor.body):
            self.written.wholes[name] = tensor.body

    def _check_shape(self, line: Line, shape: Shape) -> None:
        if self.declared.get(line.name, shape) != shape:
            both = f"{describe(shape)}, but is declared as {describe(self.declared[line.name])}"
            raise syntax.marked(f"{line.name} has shape {both}", line.text, 0, len(line.text))

    def _new(self, stem: str) -> str:
        name = unused(stem, self.written.taken | self.written.shapes.keys())
        self.written.taken.add(name)
        return name

    @staticmethod
    def _marked(line: Line, action: Callable[..., Any], *arguments: object) -> Any:
        try:
            return action(*arguments)
        except ValueError as error:
            if "\n" not in str(error):
                error.args = syntax.marked(str(error), line.text, 0, len(line.text)).args
            raise


def _is_whole(body: sp.Expr) -> bool:
    """Whether it is a sum of whole multiples of sizes and indices. A product of sums could take long to expand."""
    factors = [sp.Mul.make_args(term) for term in sp.Add.make_args(body)]
    kinds = Size | Index | sp.Integer | sp.floor
    return all(isinstance(factor, kinds) for term in factors for factor in term)
