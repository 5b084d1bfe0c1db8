"""SymPy scalars as formula trees: what the index form and the matrix form share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import sympy as sp
from sympy.logic.boolalg import BooleanFunction

from symgrad.calculus import primitives
from symgrad.ir.equations import Index, Scalar, Setting, Size
from symgrad.show.notation import tree
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Applied, Binder
from symgrad.show.notation.guards import Provided, Range, Started, Understood
from symgrad.show.notation.tree import Node


def _call(name: str, *operands: Node) -> Node:
    return tree.entrywise("call", operands, name)


# Primitives that exist for the sake of the arithmetic, in the words that a reader knows.
_SPELT_OUT: dict[str, Callable[..., Node]] = {
    "maximum": lambda a, b: _call("max", a, b),
    "minimum": lambda a, b: _call("min", a, b),
    "log1p": lambda z: _call("log", tree.add(tree.number(1), z)),
    "expm1": lambda z: tree.add(_call("exp", z), tree.number(-1)),
    "logcosh": lambda z: _call("log", _call("cosh", z)),
    "logsoftplus": lambda z: _call("log", _call("softplus", z)),
    "logaddexp": lambda a, b: _call("log", tree.add(_call("exp", a), _call("exp", b))),
    "group": lambda z: z,
    "atan": lambda z: _call("arctan", z),
    "polygamma": lambda order, z: _call("digamma", z) if order == tree.number(0) else _call("polygamma", order, z),
    "tied": lambda a, b: tree.entrywise("holds", [tree.entrywise("infix", [a, b], "==")]),
}


class Form:
    """What both forms share: arithmetic and functions. A subclass says what an entry and a sum become."""

    def __init__(self, shapes: Arrays | None = None) -> None:
        self.shapes = Arrays() if shapes is None else shapes

    def condition(self, test: sp.Basic) -> Node:
        """A condition on indices."""
        raise NotImplementedError

    def provided(self, value: Node, conditions: Sequence[sp.Basic]) -> Node:
        """The value where the conditions hold, and otherwise 0."""
        for understood in (True, False):
            if tests := [self.condition(test) for test in conditions if isinstance(test, Understood) == understood]:
                test = tests[0] if len(tests) == 1 else Node("infix", tuple(tests), "and")
                coefficient, rest = tree.factors(value)
                value = tree.times(*rest)
                zero = Node("zeros", shape=value.shape) if value.rank else tree.number(0)
                value = tree.unsaid(test, value, zero) if understood else tree.entrywise("cases", [value, test, zero])
                value = tree.times(tree.number(coefficient), value)
        return value

    def leaf(self, expr: sp.Expr) -> Node:
        raise NotImplementedError

    def term_order(self, node: Node) -> int:
        return _term_order(node)

    def operands(self, expr: sp.Basic, args: Iterable[sp.Basic]) -> list[Node]:
        return [self.node(arg) for arg in args]

    def multiplied(self, expr: sp.Expr) -> Node:
        return tree.times(*in_order(self.operands(expr, expr.args)))

    def node(self, expr: sp.Basic) -> Node:
        if isinstance(expr, Scalar):
            return tree.symbol(expr.name)
        if isinstance(expr, Size | Setting):
            return Node("setting", label=expr.name)
        if isinstance(expr, Index | sp.Indexed | Binder | Applied | sp.KroneckerDelta):
            return self.leaf(expr)
        if isinstance(expr, Provided):
            return self.provided(self.node(expr.body), expr.conditions)
        if isinstance(expr, Started):
            return tree.unsaid(self.condition(expr.args[2]), *self.operands(expr, expr.args[:2]))
        if isinstance(expr, Range):
            return self.condition(expr)
        if isinstance(expr, sp.floor):
            top, bottom = sp.fraction(sp.together(expr.args[0]))
            return Node("floor", (self.node(sp.expand(top)), self.node(bottom)))
        if expr.is_Rational or expr.is_Float:
            return tree.number(expr)
        if expr is sp.E:
            return tree.entrywise("call", [tree.number(1)], "exp")
        if not expr.args:
            return Node("constant", label=expr)
        if expr.is_Add:
            return tree.add(*sorted(self.operands(expr, expr.args), key=self.term_order))
        if expr.is_Mul:
            return self.multiplied(expr)
        if expr.is_Pow:
            return tree.power(*self.operands(expr, expr.args))
        if isinstance(expr, primitives.Where):
            return self._cases(expr)
        if isinstance(expr, sp.ITE):
            return self.node(expr.to_nnf())
        if isinstance(expr, sp.Ne) and expr.rhs == 0 and (test := _behind(expr.lhs)) is not None:
            return self.node(test)
        if expr.is_Relational:
            return tree.entrywise("infix", self.operands(expr, expr.args), expr.rel_op)
        name = type(expr).__name__
        if isinstance(expr, BooleanFunction):
            return tree.entrywise("infix", self.operands(expr, expr.args), name.lower())
        label, operands = getattr(expr, "label", name), self.operands(expr, expr.args)
        return _SPELT_OUT[label](*operands) if label in _SPELT_OUT else _call(label, *operands)

    def _cases(self, expr: sp.Expr) -> Node:
        """The arguments are value, condition, value, condition, ..., value."""
        test, value, otherwise = self.operands(expr, expr.args)
        rest = otherwise.args if otherwise.op == "cases" and not otherwise.label else (otherwise,)
        return tree.entrywise("cases", [value, test, *rest], "guard" if is_guard(expr) else None)


def as_difference(total: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """What it adds, and what it takes away."""
    less = -sp.Add(*(term for term in sp.Add.make_args(total) if term.could_extract_minus_sign()))
    return total + less, less


def _behind(flag: sp.Expr) -> sp.Basic | None:
    """The condition for which a flag is 1 and not 0, such as |r| < 1 for step(1 − |r|)."""
    if isinstance(flag, primitives.Where) and flag.args[1:] == (1, 0):
        return flag.args[0]
    if not isinstance(flag, primitives.Step):
        return None
    more, less = as_difference(flag.args[0])
    return sp.Lt(less, more, evaluate=False) if more.is_number else sp.Gt(more, less, evaluate=False)


def is_guard(where: sp.Expr) -> bool:
    """Whether a choice only keeps the slope of a**b finite at 0, which a textbook would leave unsaid."""
    if not isinstance(where, primitives.Where):
        return False
    test, zero, slope = where.args
    if not (isinstance(test, sp.Eq) and test.rhs == zero == 0 and slope.is_Mul):
        return False
    return any(not power.exp.is_number for power in slope.atoms(sp.Pow)) and (
        test.lhs in slope.args or sp.log(test.lhs) in slope.args
    )


def in_order(factors: Iterable[Node]) -> list[Node]:
    """Sorted, and with h·(1 − h) together."""
    found = sorted(factors, key=factor_order)
    for node in [node for node in found if node.op == "add" and node.args[0] == tree.number(1) and len(node.args) == 2]:
        if (other := tree.times(tree.number(-1), node.args[1])) in found:
            found.remove(node)
            found.insert(found.index(other) + 1, node)
    return found


def factor_order(node: Node) -> tuple[int, int]:
    """As in c̄·δ·W·x·g(z)·(1 − h)·Σ: the bar that is carried back comes first."""
    if node.op == "times" or node.label == "guard":
        return factor_order(node.args[-1])
    if tree.is_bar(node):
        return 1, 0
    if node.op == "add" and all(part.op != "symbol" for part in node.walk()):
        return 0, 1
    if node.op == "power":
        return factor_order(node.args[0])
    if node.op == "entry":
        return (2, 0) if node.args[0].op == "delta" else (3, -len(node.args))
    if node.op in ("symbol", "part"):
        return 3, (0 if node.rank else -9)
    return {"number": 0, "constant": 0, "setting": 0, "call": 5, "cases": 6, "add": 7, "over": 8}.get(node.op, 4), 0


def _term_order(node: Node) -> int:
    """As in Wx + b, x + 1 and 1 + exp(z)."""
    if node.op == "number":
        return 2 if node.label == 1 else 4
    if node.op == "symbol" and node.label in ("eps", "epsilon", "ε"):  # by custom, it comes last
        return 4
    rest = [factor.args[-1] if factor.label == "guard" else factor for factor in tree.factors(node)[1]]
    if any(part.label == "mean" or (part.op == "reduce" and part.label[0] == "mean") for part in rest if part.args):
        return 1 + min(len(rest), 2)
    if any(part.op in ("over", "product") and "ones" not in {leaf.op for leaf in part.walk()} for part in rest):
        return 0
    return 1 if rest[-1].op in ("symbol", "setting", "entry", "part", "transpose") else 3
