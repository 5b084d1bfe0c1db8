"""Whole-number formulas: sizes such as 4*K or (H - 1) // 2, and subscripts such as 2*i + a."""

import ast
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce

import sympy as sp

from symgrad.ir.equations import Size, free_indices
from symgrad.ir.ranges import never_negative
from symgrad.language.checks import checked_size
from symgrad.language.reader import syntax

MOST_TERMS = 40
MOST_FLOORS = 16
MOST_OPERATIONS = 400
LARGEST_POWER = 6
LARGEST_NUMBER = 2**31
NO_QUOTIENT = "the operator // divides a size, with no index in it, by a whole number above 0"

Leaf = Callable[[ast.expr], sp.Expr]


@lru_cache(maxsize=1024)
def parse(size: int | str) -> sp.Expr:
    """A size from a number, a name, or a formula such as "4*K" or "(H + 1) // 2". It reads `str(size)` back."""

    def leaf(node: ast.expr) -> sp.Expr:
        if not isinstance(node, ast.Name):
            raise ValueError("a size is made of names, whole numbers, +, -, * and //")
        return Size(str(checked_size("a size", node.id)))

    if not isinstance(size, str):
        return sp.Integer(size)
    return Size(size) if size.isidentifier() else length(formula(syntax.parse(size), leaf))


def length(size: sp.Expr) -> sp.Expr:
    """The size, if an axis can have it."""
    if size.is_number:
        checked_size("a size", int(size))
    elif free_indices(size):
        raise ValueError("a size cannot depend on an index")
    elif never_negative(-size):
        raise ValueError(f"a size must be at least 1, and {size} never is")
    return size


def formula(node: ast.expr, leaf: Leaf) -> sp.Expr:
    """A sum of whole multiples of indices and sizes, expanded. `leaf` reads all but numbers and arithmetic."""
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return bounded(sp.Integer(number))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return formula(operand, leaf) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return bounded(formula(left, leaf) + formula(right, leaf) * (-1 if isinstance(sign, ast.Sub) else 1))
        case ast.BinOp(left, ast.Mult(), right):
            return _times(formula(left, leaf), formula(right, leaf))
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if 0 < power <= LARGEST_POWER:
            return product([formula(left, leaf)] * power)
        case ast.BinOp(left, ast.FloorDiv(), right):
            return _divided(formula(left, leaf), formula(right, leaf))
        case ast.BinOp(op=ast.Div()):
            raise ValueError("a size or a subscript is a whole number, so it is divided with //")
        case ast.Call(ast.Name("min" | "Min"), [left, right], []):  # as many as a matrix has singular values
            return bounded(sp.Min(length(formula(left, leaf)), length(formula(right, leaf))))
        case ast.Call(ast.Name("floor"), [operand], []):
            return _divided(*_fraction(operand, leaf))
    return leaf(node)


def quotient(size: sp.Expr, divisor: sp.Expr | int) -> sp.Expr | None:
    """size // divisor, in one spelling. None if the divisor has names and leaves a remainder."""
    size, divisor = sp.expand(size), sp.S(divisor)
    if not divisor.is_number:
        exact = sp.expand(sp.cancel(size / divisor))
        return exact if sp.denom(sp.together(exact)) == 1 else None
    if divisor == 1:
        return size
    # (H // 2) // 2 is H // 4.
    if len(floors := _floors(size)) == 1:
        share, size = sp.expand(size - floors[0] + floors[0].args[0]).as_content_primitive()
        size, divisor = sp.expand(size * share.p), divisor * share.q
    constant, rest = size.as_coeff_Add()
    return sp.expand(constant // divisor + sp.floor(sp.expand((rest + constant % divisor) / divisor)))


def product(sizes: Iterable[sp.Expr]) -> sp.Expr:
    return reduce(_times, sizes, sp.S.One)


def count(start: sp.Expr, stop: sp.Expr, step: int) -> sp.Expr:
    """The length of range(start, stop, step), if it is not empty."""
    return quotient((stop - start) * sp.sign(step) + abs(step) - 1, abs(step))


def at_least_zero(room: sp.Expr) -> sp.Basic:
    """The condition in plain terms: H ≥ F, and not ⌊H/2 − F/2⌋ ≥ 0."""
    while len(floors := _floors(room)) == 1:
        room = sp.expand(room - floors[0] + floors[0].args[0]).as_content_primitive()[1]
    more = sp.Add(*(term for term in sp.Add.make_args(room) if term.free_symbols and term.as_coeff_Mul()[0] > 0))
    if never_negative(room):
        return sp.true
    return sp.Ge(more, more - room, evaluate=False) if more else sp.Ge(room, 0, evaluate=False)


def _floors(size: sp.Expr) -> list[sp.Expr]:
    return [term for term in sp.Add.make_args(size) if isinstance(term, sp.floor)]


def _fraction(node: ast.expr, leaf: Leaf) -> tuple[sp.Expr, sp.Expr]:
    """The top and bottom of what SymPy prints inside floor(...), such as H/2 + 1/2."""
    match node:
        case ast.BinOp(left, ast.Div(), right):
            top, bottom = _fraction(left, leaf)
            return top, _times(bottom, formula(right, leaf))
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            (a, b), (c, d) = _fraction(left, leaf), _fraction(right, leaf)
            return _times(a, d) + _times(c, b) * (-1 if isinstance(sign, ast.Sub) else 1), _times(b, d)
    return formula(node, leaf), sp.S.One


def _divided(size: sp.Expr, divisor: sp.Expr) -> sp.Expr:
    if free_indices(size):
        raise ValueError(NO_QUOTIENT)
    if not (divisor.is_number and divisor > 0):
        raise ValueError("the operator // divides a size by a whole number above 0")
    return bounded(quotient(size, divisor))


def _times(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if free_indices(left) and free_indices(right):
        raise ValueError("a subscript cannot multiply two indices")
    return bounded(sp.expand(left * right))


def bounded(size: sp.Expr) -> sp.Expr:
    """The formula, unless it is so large that working with it could take for ever."""
    if any(max(abs(number.p), number.q) >= LARGEST_NUMBER for number in size.atoms(sp.Rational)):
        raise ValueError("this number is too large for a size or a subscript")
    steep = any(power.exp > LARGEST_POWER for power in size.atoms(sp.Pow)) or len(size.atoms(sp.floor)) > MOST_FLOORS
    if steep or len(size.args) > MOST_TERMS or (size.args and sp.count_ops(size) > MOST_OPERATIONS):
        raise ValueError("this formula is too long for a size or a subscript")
    return size
