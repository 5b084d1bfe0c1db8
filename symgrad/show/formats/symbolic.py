"""A gradient as an ordinary SymPy expression, in index form."""

import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Index
from symgrad.show.notation import sides
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Applied, Array, Binder, Definition, LogSumExp, Summed
from symgrad.show.notation.index_form import IndexForm


def expression(definition: Definition, shapes: Arrays) -> sp.Expr:
    """The entry at i, j, ..., which are integer symbols. Sums run from 0."""
    return _plain(definition.value, sides.lettered(definition, shapes))


def _plain(expr: sp.Basic, form: IndexForm) -> sp.Basic:
    if isinstance(expr, Index):
        return sp.Symbol(form.letters[expr], integer=True)
    if isinstance(expr, Summed | LogSumExp):
        inner = form.within(expr.over)
        body, limits = _plain(expr.body, inner), [(_plain(index, inner), 0, index.size - 1) for index in expr.over]
        return sp.Sum(body, *limits) if isinstance(expr, Summed) else sp.log(sp.Sum(sp.exp(body), *limits))
    if isinstance(expr, Applied):
        return _applied(expr, form)
    assert not isinstance(expr, Binder)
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
}


def _applied(expr: Applied, form: IndexForm) -> sp.Expr:
    first = expr.operands[0]
    if expr.function in ("softmax", "tril"):
        own = first.body.xreplace(dict(zip(first.over, expr.at)))
        if expr.function == "tril":
            return _plain(own, form) * sp.Heaviside(_plain(expr.at[0] - expr.at[1], form), 1)
        return _plain(sp.exp(own) / Summed(sp.exp(first.body), *first.over), form)
    A, *others = (_matrix(array, form) for array in expr.operands)
    if expr.function in ("det", "logdet"):
        return sp.Determinant(A) if expr.function == "det" else sp.log(sp.Determinant(A))
    at = [_plain(at, form) for at in expr.at]
    if expr.function == "cholesky":
        return sp.Function("cholesky")(A, *at)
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
