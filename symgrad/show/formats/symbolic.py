"""A gradient as an ordinary SymPy expression, in index form."""

import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Index
from symgrad.show.notation import sides
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import (
    REDUCTIONS,
    Applied,
    Array,
    Binder,
    Definition,
    LogSumExp,
    Mean,
    Product,
    Summed,
    as_quotient,
)
from symgrad.show.notation.guards import NEUTRAL, Among, Conditional, Provided, Range, Started, guarded
from symgrad.show.notation.index_form import IndexForm


def expression(definition: Definition, shapes: Arrays) -> sp.Expr:
    """The entry at i, j, ..., which are integer symbols. Sums run from 0."""
    return _plain(guarded(definition.value, shapes), sides.lettered(definition, shapes))


def _plain(expr: sp.Basic, form: IndexForm) -> sp.Basic:
    if isinstance(expr, Index):
        return sp.Symbol(form.letters[expr], integer=True)
    if isinstance(expr, Binder):
        return _reduced(expr, form.within(expr.over))
    if isinstance(expr, Applied):
        return _applied(expr, form)
    if isinstance(expr, Provided):
        return _chosen(expr, sp.S.Zero, form)
    if isinstance(expr, Started):
        return primitives.Where(*(_plain(expr.args[place], form) for place in (2, 0, 1)))
    if isinstance(expr, Range):
        place, low, high = (_plain(arg, form) for arg in expr.args)
        return sp.And(low <= place, place < high)
    if not expr.args or isinstance(expr, sp.IndexedBase):
        return expr
    if isinstance(expr, sp.Indexed):
        return sp.IndexedBase(expr.base.name, real=True)[tuple(_plain(index, form) for index in expr.indices)]
    if isinstance(expr, primitives.Defined) and type(expr) not in _IN_SYMPY:
        return _plain(expr.definition(), form)
    args = [_plain(arg, form) for arg in expr.args]
    if isinstance(expr, primitives.Abstract):
        return sp.Function(expr.label, real=True)(*args)
    return _IN_SYMPY.get(type(expr), expr.func)(*args)


# `Where` stays as it is: a Sum multiplies out every Piecewise in it, which takes for ever in a deep network.
_IN_SYMPY = {
    primitives.Relu: lambda z: sp.Max(z, 0),
    primitives.Step: lambda z: sp.Heaviside(z, 0),
    primitives.Sign: sp.sign,
    primitives.Abs: sp.Abs,
    primitives.Maximum: sp.Max,
    primitives.Minimum: sp.Min,
    primitives.Log1p: lambda z: sp.log(1 + z),
    primitives.Expm1: lambda z: sp.exp(z) - 1,
    primitives.Gammaln: lambda z: sp.log(sp.Abs(sp.gamma(z))),
    primitives.Polygamma: sp.polygamma,
}


def _chosen(expr: Conditional, otherwise: sp.Expr, form: IndexForm) -> sp.Expr:
    return primitives.Where(
        sp.And(*(_plain(test, form) for test in expr.conditions)), _plain(expr.body, form), otherwise
    )


def _reduced(expr: Binder, form: IndexForm) -> sp.Expr:
    body = _chosen(expr.body, NEUTRAL[type(expr)], form) if isinstance(expr.body, Among) else _plain(expr.body, form)
    limits = [(_plain(index, form), 0, index.size - 1) for index in expr.over]
    if isinstance(expr, LogSumExp):
        return sp.log(sp.Sum(sp.exp(body), *limits))
    if isinstance(expr, Mean):
        return sp.Sum(body, *limits) / sp.Mul(*(index.size for index in expr.over))
    if isinstance(expr, Summed | Product):
        return (sp.Sum if isinstance(expr, Summed) else sp.Product)(body, *limits)
    # SymPy has no maximum over a range, so this is a function of the term and of the lengths.
    term = sp.Lambda(tuple(index for index, *_ in limits), body)
    return sp.Function(f"{REDUCTIONS[type(expr)]}_over", real=True)(term, *(index.size for index in expr.over))


def _applied(expr: Applied, form: IndexForm) -> sp.Expr:
    if expr.function == "softmax":
        return _plain(as_quotient(expr), form)
    if expr.function == "tril":
        return _plain(expr.operands[0].at(expr.at), form) * sp.Heaviside(_plain(expr.at[0] - expr.at[1], form), 1)
    A, *others = (_matrix(array, form) for array in expr.operands)
    if expr.function in ("det", "logdet"):
        return sp.Determinant(A) if expr.function == "det" else sp.log(sp.Determinant(A))
    at = [_plain(at, form) for at in expr.at]
    if expr.function not in ("inv", "solve"):  # SymPy has no symbol for an entry of these
        return sp.Function(expr.function, real=True)(A, *at)
    whole = sp.MatMul(sp.Inverse(A), *others) if others else sp.Inverse(A)
    return sp.matrices.expressions.matexpr.MatrixElement(whole, *[*at, 0][:2])


def _matrix(array: Array, form: IndexForm) -> sp.MatrixExpr:
    shape = [*(index.size for index in array.over), 1][:2]
    if isinstance(array.body, sp.Indexed) and array.body.indices == array.over:
        return sp.MatrixSymbol(array.body.base.name, *shape)
    over = [*array.over, Index("only", 1)][:2]
    inner = form.within(over)
    return sp.FunctionMatrix(
        *shape, sp.Lambda(tuple(_plain(index, inner) for index in over), _plain(array.body, inner))
    )
