"""What a name means inside a loop. Each assignment there is one array over all the turns."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Equation, Index, Shape, entry
from symgrad.ir.indices import delta
from symgrad.language.reader import subscripts
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.functions import is_elementwise
from symgrad.language.reader.statements import Line
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Mismatch, Tensor, axes_for, broadcast, describe


class Carried:
    """A name that is assigned whole. `own` is the array of its last assignment, which the next turn reads at t − 1."""

    def __init__(self, written: StepList, name: str, own: str, turn: Index, start: Tensor | None) -> None:
        self.name, self.own, self.turn, self.start = name, own, turn, start
        self.inherited = False
        self.shape: Shape = ()
        if start:
            written.meanings[name] = self._before

    def _before(self, written: StepList) -> Tensor:
        assert self.start
        self.inherited = True
        written.shapes[self.own] = (self.turn.size, *self.start.shape)
        axes = axes_for(self.start.shape)
        earlier = Tensor.of(entry(self.own, self.turn - 1, *axes), axes)
        if self.start.is_zero:
            return earlier
        if not written.is_trial:
            written.starts[self.own] = Equation(self.own, axes, self.start.at(axes))
        return written.step(Tensor.of(earlier.body + delta(self.turn, sp.S.Zero) * self.start.at(axes)[0].body, axes))

    def widen(self, written: StepList, line: Line, earlier: Sequence[Line]) -> None:
        """After s = 0, the line s = s + x[t] makes s a vector. Its start then is one too, if that changes nothing."""
        read = any(node.id == self.name for other in earlier for node in other.reads)
        if self.start and not read and not line.indices and _only_entrywise(line.tree, self.name):
            trial = written.trial()
            trial.tried = {}
            with suppress(ValueError):
                self.start = widened(self.start, Reader(trial, line.text).array(line.tree).shape)

    def fitted(self, tensor: Tensor, last: bool) -> Tensor:
        if last and self.start and self.inherited and tensor.shape != self.start.shape:
            both = f"{describe(self.start.shape)}, but a turn gives it shape {describe(tensor.shape)}"
            raise Mismatch(f"{self.name} starts with shape {both}")
        return tensor

    def assigned(self, written: StepList, own: str, shape: Shape) -> None:
        self.shape = shape
        written.meanings[self.name] = partial(afresh, _row(own, self.turn, shape))

    def after(self) -> Tensor:
        return _row(self.own, self.turn.size - 1, self.shape)


class Filled:
    """An array of this `length`, in which each turn sets the row at `place`. `own` holds those rows."""

    def __init__(
        self, written: StepList, name: str, own: str, turn: Index, start: Tensor | None, place: sp.Expr, length: sp.Expr
    ) -> None:
        self.name, self.own, self.turn, self.start, self.place, self.length = name, own, turn, start, place, length
        self.shape = start.shape[1:] if start else ()
        self.is_set = False
        written.rows[name] = self._read

    def _read(self, written: StepList, place: sp.Expr) -> Tensor:
        subscripts.check(written, place, self.length, (self.length, *self.shape))
        place = subscripts.from_start(place, self.length)
        lag = sp.expand((self.place - place) * self.place.diff(self.turn))
        if not lag.is_number:
            raise ValueError(
                f"the loop is still filling {self.name}, so it can read only rows such as {self.name}[t - 1]"
            )
        written.shapes[self.own] = (self.turn.size, *self.shape)
        row = _row(self.own, self.turn - lag, self.shape)
        if lag == 0 and self.is_set:
            return row
        if not self.start:
            raise ValueError(f"this row of {self.name} is read before it is set")
        first = self.start.at([place, *row.axes])[0].body
        if lag <= 0:
            return Tensor.of(first, row.axes)
        if first == 0:
            return row
        early = delta(self.turn, sp.S.Zero) * first if lag == 1 else Where(self.turn < lag, first, 0)
        return written.step(Tensor.of(row.body + early, row.axes))

    def fitted(self, tensor: Tensor, last: bool) -> Tensor:
        return widened(tensor, self.shape) if self.start else tensor

    def assigned(self, written: StepList, own: str, shape: Shape) -> None:
        self.shape, self.is_set = shape, True
        written.meanings[self.name] = partial(afresh, self.after())

    def after(self) -> Tensor:
        (row,) = axes_for([self.length])
        turn = sp.expand((row - self.place.xreplace({self.turn: sp.S.Zero})) * self.place.diff(self.turn))
        rows = _row(self.own, turn, self.shape)
        body = rows.body
        if self.start and not self.start.is_zero and self.length != self.turn.size:
            body += Where(sp.Or(turn < 0, turn >= self.turn.size), self.start.at([row, *rows.axes])[0].body, 0)
        return Tensor.of(body, (row, *rows.axes))


def afresh(tensor: Tensor, _: StepList) -> Tensor:
    """The same array, with indices that no other has."""
    axes = axes_for(tensor.shape)
    return Tensor(axes, tensor.at(axes))


def widened(tensor: Tensor, shape: Shape) -> Tensor:
    if broadcast([tensor.shape, shape]) != shape:
        raise Mismatch(f"shape {describe(tensor.shape)} does not fit a row of shape {describe(shape)}")
    axes = axes_for(shape)
    return Tensor(axes, tensor.spread(axes))


def _row(name: str, turn: sp.Expr, shape: Shape) -> Tensor:
    axes = axes_for(shape)
    return Tensor.of(entry(name, turn, *axes), axes)


def _only_entrywise(tree: ast.expr, name: str) -> bool:
    """Whether the name is read, and only in work that goes entry by entry."""
    found, waiting = False, [tree]
    while waiting:
        node = waiting.pop()
        if is_elementwise(node):
            waiting += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        elif getattr(node, "id", None) == name:
            found = True
        elif any(getattr(inner, "id", None) == name for inner in ast.walk(node)):
            return False
    return found
