"""Reading what is a whole number in an equation: sizes, subscripts, ranges and the conditions on them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, Size, free_indices
from symgrad.ir.ranges import never_negative
from symgrad.language.reader import sizes, syntax
from symgrad.language.reader.letters import index_called
from symgrad.language.reader.names import terms_of
from symgrad.language.reader.scopes import highest, lowest
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.subscripts import Place, Slice
from symgrad.language.reader.tensors import Tensor, describe

_OPPOSITES = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}


class Stated(NamedTuple):
    """A range as an index from 0, the value that its name then has, and what must be at least 0 for it to count."""

    running: Index
    value: sp.Expr
    guards: tuple[sp.Expr, ...] = ()


class PlaceReader:
    """The part of `expressions.Reader` that needs no array but for its shape."""

    def __init__(
        self,
        written: StepList,
        text: str,
        values: Mapping[str, sp.Expr] | None = None,
        functions: Mapping[str, Callable[[sp.Expr], sp.Expr]] | None = None,
    ) -> None:
        self.written, self.text, self.values, self.functions = written, text, values or {}, functions or {}

    def array(self, node: ast.expr) -> Tensor:
        raise NotImplementedError

    def shape(self, node: ast.expr) -> tuple[sp.Expr, ...]:
        """An array's shape, found without writing a step."""
        raise NotImplementedError

    def placed(self, error: ValueError, node: ast.expr) -> ValueError:
        """The error with its place marked, unless it is marked already or the node is not in the text."""
        if "\n" not in str(error) and hasattr(node, "col_offset"):
            error.args = syntax.refusal(str(error), self.text, node).args
        return error

    def whole(self, node: ast.expr) -> sp.Expr:
        """A formula in sizes and indices."""
        try:
            return sizes.formula(node, self._leaf)
        except ValueError as error:
            raise self.placed(error, node) from None

    def size(self, node: ast.expr) -> sp.Expr:
        """The length of an axis."""
        return sizes.length(self.whole(node))

    def wholes(self, node: ast.expr) -> sp.Expr | tuple:
        """A formula, or several in brackets."""
        return tuple(map(self.wholes, node.elts)) if isinstance(node, ast.Tuple | ast.List) else self.whole(node)

    def known(self, name: str) -> sp.Expr | None:
        """The index or the size of this name. An equation such as n = len(x) names a size too."""
        if name in self.written.scope.values:
            return self.written.scope.values[name]
        if isinstance(self.values.get(name), Index | Size):
            return self.values[name]
        return Size(name) if Size(name) in self.written.sizes else self.written.wholes.get(name)

    def is_whole(self, node: ast.expr) -> bool:
        """Whether a subscript is a formula, and not an array to look up."""
        if isinstance(node, ast.Name):
            index = node.id in self.written.scope.values or isinstance(self.values.get(node.id), Index)
            return (
                index
                or node.id in self.written.wholes
                or (self.known(node.id) is not None and not self.written.shapes.get(node.id))
            )
        if isinstance(node, ast.Call):
            return getattr(node.func, "id", None) in ("len", "floor")
        return not isinstance(node, ast.Subscript | ast.Attribute) or is_length(node)

    def place(self, node: ast.expr, look_up: Callable[[ast.expr], Tensor]) -> Place:
        match node:
            case ast.Constant(literal) if literal is None or literal is ...:
                return literal
            case ast.Slice(start, stop, step):
                return Slice(start and self.whole(start), stop and self.whole(stop), self._step(step))
            case ast.Compare() | ast.List():
                raise ValueError(
                    "a subscript cannot be a condition or a list; use where(...), or look up with an input"
                )
        return self.whole(node) if self.is_whole(node) else look_up(node)

    def stated(self, name: str, node: ast.expr) -> Stated:
        """`for name in node`."""
        try:
            start, stop, step = self._range(node)
            if not free_indices(span := sp.expand(stop - start)):
                first, length = start, sizes.count(sp.S.Zero, span, step)
            elif step == 1:
                # A range such as range(i + 1) is the widest that it gets, with a condition.
                first, length = lowest(start), highest(stop) - lowest(start)
            else:
                raise ValueError("a range whose length depends on an index must go up in steps of 1")
            if never_negative(-length):
                raise ValueError("this range is empty")
            self.written.demand(sizes.length(sizes.bounded(length)) - 1)
        except ValueError as error:
            raise self.placed(error, node) from None
        index = index_called(name, length)
        value = first + step * index
        rooms = (sp.expand(room) for room in ([value - start, stop - 1 - value] if free_indices(span) else []))
        return Stated(index, value, tuple(room for room in rooms if not never_negative(lowest(room))))

    def enter(self, loop: ast.comprehension) -> Stated:
        """Add `for a in range(F) if ...` to the scope."""
        name = loop.target.id  # type: ignore[attr-defined]
        stated = self.stated(name, loop.iter)
        self.written.scope = self.written.scope.binding(name, stated.running, stated.value).guarded(stated.guards)
        self.written.scope = self.written.scope.guarded(guard for test in loop.ifs for guard in self.guards(test))
        return stated

    def guards(self, test: ast.expr, holds: bool = True) -> list[sp.Expr]:
        """Formulas that are at least 0 wherever the test holds, or wherever it fails."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return self.guards(operand, not holds)
            case ast.BoolOp(joint, tests) if isinstance(joint, ast.And) == holds:
                return [guard for each in tests for guard in self.guards(each, holds)]
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as joint, right) if isinstance(joint, ast.BitAnd) == holds:
                return self.guards(left, holds) + self.guards(right, holds)
            case ast.Compare(left, ops, others) if holds or len(ops) == 1:
                sides = [self._side(side) for side in (left, *others)]
                kinds = [type(op) if holds else _OPPOSITES.get(type(op)) for op in ops]
                pairs = zip(kinds, sides, sides[1:])
                gaps = [(kind, b - a) for kind, a, b in pairs if a is not None and b is not None]
                return [guard for kind, gap in gaps if free_indices(gap) for guard in _guards(kind, gap)]
            case ast.Name() if (value := self._side(test)) is not None and free_indices(value):
                return _guards(ast.NotEq if holds else ast.Eq, value)
        return []

    def _side(self, node: ast.expr) -> sp.Expr | None:
        try:
            return self.whole(node) if all(map(self.is_whole, terms_of(node))) else None
        except ValueError:
            return None

    def _range(self, node: ast.expr) -> tuple[sp.Expr, sp.Expr, int]:
        match node:
            case ast.Call(ast.Name("range" | "arange"), [stop], []):
                return sp.S.Zero, self.whole(stop), 1
            case ast.Call(ast.Name("range" | "arange"), [start, stop, *step], []) if len(step) < 2:
                return self.whole(start), self.whole(stop), self._step(step[0] if step else None)
            case ast.Call(ast.Name("reversed"), [inner], []):
                start, stop, by = self._range(inner)
                if not free_indices(span := sp.expand(stop - start)):
                    return sp.expand(start + by * (sizes.count(sp.S.Zero, span, by) - 1)), start - by, -by
        raise ValueError("an index runs over a range, such as range(N) or range(1, N)")

    def _step(self, node: ast.expr | None) -> int:
        step = sp.S.One if node is None else self.whole(node)
        if not step.is_number or step == 0:
            raise ValueError("a step is a whole number other than 0")
        return int(step)

    def _leaf(self, node: ast.expr) -> sp.Expr:
        match node:
            case ast.Name(name):
                if (value := self.known(name)) is None and name in self.written.shapes:
                    raise ValueError(f"{name} is no size, and as a look-up it must stand alone, as in E[{name}]")
                if value is None:
                    raise ValueError(f"{name} is not a size of any input, or an index that a sum or a for binds")
                return value
            case ast.Call(ast.Name("len"), [operand], []):
                return self._length(operand, 0)
            case ast.Subscript(ast.Attribute(operand, "shape"), axis) if (number := self.whole(axis)).is_number:
                return self._length(operand, int(number))
        raise ValueError("a size or a shifted index is made of whole numbers, sizes, indices, len(x), +, -, * and //")

    def _length(self, operand: ast.expr, axis: int) -> sp.Expr:
        shape = self.shape(operand)
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"shape {describe(shape)} has no {f'axis {axis}' if axis else 'length'}")
        return shape[axis]


def is_length(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and getattr(node.value, "attr", None) == "shape"


def _guards(kind: type | None, gap: sp.Expr) -> list[sp.Expr]:
    """What a comparison says of `gap`, which is its right side less its left."""
    if kind is ast.NotEq:
        # i != 0 says i > 0.
        return [side - 1 for side in (gap, -gap) if never_negative(lowest(side))]
    known = {ast.Lt: [gap - 1], ast.LtE: [gap], ast.Gt: [-gap - 1], ast.GtE: [-gap], ast.Eq: [gap, -gap]}
    return known.get(kind, [])  # type: ignore[arg-type]
