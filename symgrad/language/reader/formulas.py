"""SymPy scalars from a formula's tree. Every operation is bounded, so that no text can make SymPy hang."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgrad.calculus.primitives import Abs, Gammaln, Maximum, Minimum, Polygamma, Relu, Sigmoid, Softplus, Where
from symgrad.language.catalogue import unknown
from symgrad.language.reader import syntax

MAX_EXPONENT = 1000
MAX_ORDER = 20  # of polygamma
_MAX_BITS = 4096
_HIGHEST_EXACT_ROOT = 12
CONSTANTS = {"pi": sp.pi}


def _maximum(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    larger = Maximum(a, b)
    return Relu(larger.args[0]) if isinstance(larger, Maximum) and larger.args[1] == 0 else larger


def _exp(u: sp.Expr) -> sp.Expr:
    # SymPy turns exp(c·log(a)) into a**c.
    powers = [term.as_coeff_Mul() for term in sp.Add.make_args(u)]
    logs = [(c, rest) for c, rest in powers if isinstance(rest, sp.log)]
    others = sp.Add(*(c * rest for c, rest in powers if not isinstance(rest, sp.log)))
    return sp.Mul(sp.exp(others), *(_power(rest.args[0], c) for c, rest in logs))


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base == 0 and not exponent.is_number:
        raise ValueError("0 cannot be raised to a power that varies")
    if not exponent.is_Rational:
        return base**exponent
    if abs(exponent) > MAX_EXPONENT:
        raise ValueError(f"an exponent may be at most {MAX_EXPONENT}")
    constant, rest = base.as_independent(*base.free_symbols, as_Add=False)
    if exponent.is_Integer or not constant.is_number or constant == 0:
        return base**exponent
    size = abs(constant)
    small = all(max(abs(part.p), part.q) <= 10**6 for part in size.atoms(sp.Rational))
    if exponent.q <= _HIGHEST_EXACT_ROOT and small and sp.count_ops(size) <= 8:
        return base**exponent
    # An exact root means factorising, which can take for ever.
    return _rounded(size.evalf(30) ** exponent) * (sp.sign(constant) * rest) ** exponent


def _tan(z: sp.Expr) -> sp.Expr:
    # SymPy turns tan(z + π/2) into a cotangent, which has no rule.
    return sp.tan(z).replace(sp.cot, lambda angle: sp.cos(angle) / sp.sin(angle))


def _polygamma(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    if not (order.is_Integer and 0 <= order <= MAX_ORDER):
        raise ValueError(f"polygamma's order comes first, and is a whole number from 0 to {MAX_ORDER}")
    return Polygamma(order, z)


FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    "exp": _exp,
    "log": sp.log,
    "sqrt": lambda z: _power(z, sp.S.Half),
    "sin": sp.sin,
    "cos": sp.cos,
    "tan": _tan,
    "sinh": sp.sinh,
    "cosh": sp.cosh,
    "tanh": sp.tanh,
    "arctan": sp.atan,
    "erf": sp.erf,
    "gammaln": Gammaln,
    "digamma": lambda z: Polygamma(0, z),
    "polygamma": _polygamma,
    "abs": Abs,
    "max": lambda *values: reduce(_maximum, values),
    "min": lambda *values: reduce(Minimum, values),
    "sigmoid": Sigmoid,
    "softplus": Softplus,
    "relu": lambda z: _maximum(z, sp.S.Zero),
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    syntax.Caret: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: sp.Lt,
    ast.LtE: sp.Le,
    ast.Gt: sp.Gt,
    ast.GtE: sp.Ge,
    ast.Eq: sp.Eq,
    ast.NotEq: sp.Ne,
}
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.And: sp.And,
    ast.BitAnd: sp.And,
    ast.Or: sp.Or,
    ast.BitOr: sp.Or,
    ast.Not: lambda test: sp.to_nnf(sp.Not(test), simplify=False),
}


def number(value: object) -> sp.Expr:
    """A literal, as the fraction that its digits spell."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("expected a number")
    return sp.Rational(repr(value))


def value(operand: sp.Basic) -> sp.Expr:
    """An operand as a number: a condition counts as 1 or 0."""
    return operand if isinstance(operand, sp.Expr) else Where(operand, 1, 0)


def condition(operand: sp.Basic) -> Boolean:
    """An operand as a condition: a number holds unless it is 0."""
    return sp.Ne(operand, 0) if isinstance(operand, sp.Expr) else operand


def operate(op: ast.AST, *operands: sp.Basic) -> sp.Basic:
    """Apply the `op` of a BinOp, UnaryOp or BoolOp, or one of the `ops` of a Compare."""
    if type(op) in _LOGIC:
        return _LOGIC[type(op)](*map(condition, operands))
    if type(op) not in _ARITHMETIC:
        raise ValueError("this operator cannot be used here")
    return _checked(_ARITHMETIC[type(op)](*map(value, operands)))


def compare(ops: list[ast.cmpop], *operands: sp.Basic) -> Boolean:
    """A chain of comparisons, such as −1 < z < 1."""
    return sp.And(*(operate(op, a, b) for op, a, b in zip(ops, operands, operands[1:])))


def choose(test: sp.Basic, a: sp.Basic, b: sp.Basic) -> sp.Expr:
    """`a if test else b`."""
    return Where(condition(test), value(a), value(b))


def call(name: str, *operands: sp.Basic) -> sp.Expr:
    """Apply one of `FUNCTIONS`."""
    if name not in FUNCTIONS:
        raise unknown("function", name, tuple(FUNCTIONS))
    if name in ("max", "min"):
        if len(operands) < 2:
            raise ValueError(f"{name} takes two or more arguments")
    elif name == "polygamma":
        if len(operands) != 2:
            raise ValueError("polygamma takes an order and an argument, as in polygamma(1, z)")
    elif len(operands) != 1:
        raise ValueError(f"{name} takes one argument")
    return _checked(FUNCTIONS[name](*map(value, operands)))


def scalar(text: str, names: Mapping[str, sp.Expr]) -> sp.Expr:
    """The formula `text`, in which only `names` and pi may appear. An error marks its place."""

    def build(node: ast.expr) -> sp.Basic:
        operation, children = _operation(node, names)
        operands = [build(child) for child in children]
        try:
            return operation(*operands)
        except ValueError as error:
            raise syntax.refusal(str(error), text, node) from None

    return value(build(syntax.parse(text)))


def _operation(node: ast.expr, names: Mapping[str, sp.Expr]) -> tuple[Callable[..., sp.Basic], list[ast.expr]]:
    match node:
        case ast.Constant(literal):
            return lambda: number(literal), []
        case ast.Name(name) if name in names:
            return lambda: names[name], []
        case ast.Name(name) if name in CONSTANTS:
            return lambda: CONSTANTS[name], []
        case ast.BinOp(left, op, right):
            return lambda a, b: operate(op, a, b), [left, right]
        case ast.UnaryOp(sign, operand):
            return lambda a: operate(sign, a), [operand]
        case ast.BoolOp(joint, tests):
            return lambda *operands: operate(joint, *operands), tests
        case ast.Compare(left, ops, others):
            return lambda *operands: compare(ops, *operands), [left, *others]
        case ast.IfExp(test, a, b):
            return choose, [test, a, b]
        case ast.Call(ast.Name(name), arguments, []):
            return lambda *operands: call(name, *operands), arguments

    def refuse() -> sp.Basic:
        if isinstance(node, ast.Name):
            raise ValueError(f"unknown name {node.id}; this formula may use {' and '.join(names)}")
        raise ValueError("this cannot be used in a formula of single numbers")

    return refuse, []


def _rounded(constant: sp.Expr) -> sp.Expr:
    if not math.isfinite(float(constant)):
        raise ValueError("this number is too large")
    return number(float(constant))


def _checked(result: sp.Basic) -> sp.Basic:
    """Refuse constants that are not real or not of a sensible size, before SymPy computes with them."""
    if not isinstance(result, sp.Expr):
        return result
    roundings = {}
    for term in sp.Add.make_args(result):
        factors = sp.Mul.make_args(term)
        for factor in factors:
            if factor.is_Pow and factor.exp.is_Rational and abs(factor.exp) > MAX_EXPONENT:
                raise ValueError(f"an exponent may be at most {MAX_EXPONENT}")
            if not factor.is_number:
                continue
            if factor.is_Rational and max(abs(factor.p), factor.q).bit_length() > _MAX_BITS:
                raise ValueError("this number has too many digits")
            if not factor.is_real:
                raise ValueError("this has no real, finite value")
            rounded = _rounded(factor)
            # SymPy likes to rewrite c·log(2) as log(2**c).
            if isinstance(factor, sp.log) and factors[0].is_Rational and abs(factors[0].p) > MAX_EXPONENT:
                roundings[factor] = rounded
    return result.xreplace(roundings).replace(sp.Abs, Abs) if roundings or result.has(sp.Abs) else result
