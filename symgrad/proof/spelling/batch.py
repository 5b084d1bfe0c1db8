"""A line about a whole batch, such as ∂J/∂W = (1/n) Σ_rows āxᵀ + 2λW.

It is judged on n rows that are alike. That decides it for any rows, provided that each sum over the rows is
only scaled and added, and that nothing outside them belongs to one row.
"""

import ast
from collections.abc import Callable

import sympy as sp

from symgrad.calculus import higher
from symgrad.calculus.learner import Learner
from symgrad.calculus.penalties import penalties
from symgrad.ir.equations import Equation, Size, Step, Term, bar, entry
from symgrad.language.reader.tensors import axes_for
from symgrad.proof.spelling import further, nodes

Refusal = Callable[[str, ast.expr], ValueError]


def is_over_rows(node: ast.AST, is_lecture: bool) -> bool:
    if not isinstance(node, nodes.Big) or node.how != "sum":
        return False
    examples = is_lecture and node.letters == ["i"] and getattr(node.lasts[0], "id", None) == "n"
    return node.letters == ["rows"] or (examples and getattr(node.firsts[0], "value", 1) == 1)


class Batch:
    """`letter` is how the number of rows is typed, and `count` its name in the tree."""

    def __init__(self, letter: str, count: str, is_lecture: bool, of_a_row: Callable[[str], bool], refusal: Refusal):
        self.letter, self.count, self.is_lecture = letter, count, is_lecture
        self.of_a_row, self.refusal = of_a_row, refusal

    def _has_rows(self, node: ast.expr) -> bool:
        return any(is_over_rows(each, self.is_lecture) for each in ast.walk(node))

    def alike(self, node: ast.expr, scales: bool = True) -> ast.expr:
        """With each sum over the rows as a multiple of one row's term."""
        match node:
            case nodes.Big(body=body) if scales and is_over_rows(node, self.is_lecture) and not self._has_rows(body):
                return ast.copy_location(ast.BinOp(ast.Name(self.count), ast.Mult(), body), node)
            case ast.UnaryOp(ast.USub(), operand):
                node.operand = self.alike(operand, scales)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                node.left, node.right = self.alike(left, scales), self.alike(right, scales)
            case ast.BinOp(left, ast.Mult() | ast.Div() | nodes.Beside() | nodes.Dot() as op, right):
                first = self._has_rows(left) or isinstance(op, ast.Div)
                node.left, node.right = self.alike(left, scales), self.alike(right, scales and not first)
            case ast.Name(self.letter):
                node.id = self.count
            case _:
                for each in ast.walk(node):
                    if is_over_rows(each, self.is_lecture):
                        raise self.refusal("a sum over the rows can only be scaled and added", node)
                    if isinstance(each, nodes.Partial) or (isinstance(each, ast.Name) and self.of_a_row(each.id)):
                        raise self.refusal("this belongs to one row, so it goes inside the sum over the rows", each)
        return node


def gradient(learner: Learner, name: str, count: str, fresh: higher.Fresh) -> tuple[list[Step], str]:
    """The objective's gradient for a parameter, where all the rows are alike."""
    at, rows = axes_for(learner.row.shapes[name]), Equation(fresh(), (), (Term(Size(count)),))
    terms, steps = [Term(entry(bar(name), *at) * (sp.S.One if learner.reduction == "mean" else Size(count)))], [rows]
    if (penalty := penalties(learner)) and name in penalty.wrt:
        more, names = further.borrowed(penalty.steps, [bar(name)], lambda _: False, fresh)
        terms, steps = [*terms, Term(entry(names[bar(name)], *at))], [*steps, *more]  # type: ignore[list-item]
    return [*steps, Equation(total := fresh(), at, tuple(terms))], total
