"""Two spellings that NumPy and a textbook read differently: ^ on a square matrix, and a @ b.T for two vectors."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from symgrad.ir.equations import Shape
from symgrad.language.reader import syntax


@dataclass(frozen=True)
class Doubt:
    """`node`, a part of `text`, is a ^ or an @ that could mean two things."""

    text: str
    node: ast.BinOp

    @property
    def is_power(self) -> bool:
        return isinstance(self.node.op, ast.Pow)

    @property
    def numpy(self) -> str:
        """A spelling of NumPy's meaning that leaves no doubt."""
        left, op, right = self.node.left, self.node.op, self.node.right
        return ast.unparse(ast.BinOp(left, op, right if self.is_power else right.value)).replace(" ** ", "**")  # type: ignore[attr-defined]

    @property
    def textbook(self) -> str:
        """The same for a textbook's meaning."""
        left, right = self.node.left, self.node.right
        if not self.is_power:
            return f"outer({ast.unparse(left)}, {ast.unparse(right.value)})"  # type: ignore[attr-defined]
        plain = {
            "-1": ast.Call(ast.Name("inv"), [left], []),
            "2": ast.BinOp(left, ast.MatMult(), left),
            "T": ast.Attribute(left, "T"),
        }
        return ast.unparse(plain.get(ast.unparse(right), ast.Call(ast.Name("matrix_power"), [left, right], [])))


# Says whether to take the textbook's meaning.
Judge = Callable[[Doubt], bool]


def refuse(doubt: Doubt) -> bool:
    """A declaration must leave no doubt."""
    left, right = doubt.node.left, doubt.node.right
    if len(ast.unparse(doubt.node)) > 40:  # too long to repeat
        left, right = ast.Name("X"), ast.Constant(2)
        if not doubt.is_power:
            left, right = ast.Name("a"), ast.Attribute(ast.Name("b"), "T")
    short = Doubt("", ast.BinOp(left, doubt.node.op, right))
    if not doubt.is_power:
        offers = f"{short.textbook} for a matrix, or {short.numpy} for a number"
        raise ValueError(f".T does nothing to a vector, so this product is in doubt: write {offers}")
    usual = (Doubt("", ast.BinOp(left, ast.Pow(), ast.Constant(n))).textbook for n in (-1, 2))
    offers = f"{' or '.join(dict.fromkeys((short.textbook, *usual)))} for the matrix, or {short.numpy} for each entry"
    raise ValueError(f"^ on a square matrix is in doubt: write {offers}")


def is_matrix_power(op: ast.operator, base: Shape) -> bool:
    return isinstance(op, syntax.Caret) and len(base) == 2 and base[0] == base[1] != 1


def column_times_row(before: ast.expr, last: ast.expr, shapes: Sequence[Shape]) -> bool:
    """Whether factors of these shapes make a column, as x and A @ x do, but for the `last`, a row such as y.T.

    x @ A @ x.T is no such thing: x must be a row there, and the product is a number to any reader.
    """
    return list(map(len, shapes)) == [2] * (len(shapes) - 2) + [1, 1] and _is_turned(last) and not _is_turned(before)


def _is_turned(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "T" and not _is_turned(node.value)
