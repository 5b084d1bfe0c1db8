"""The last rewriting before a body is computed: forms that are more accurate or cheaper, but less plain to read."""

from functools import lru_cache

import sympy as sp

from symgrad.calculus.primitives import Abs, Defined, Expm1, Group, Log1p, Softplus, Where
from symgrad.ir.ranges import Within


class TanhSoftplus(Defined):
    """tanh(softplus(z)), with one exponential instead of three functions."""

    label = "tanh_softplus"

    def definition(self) -> sp.Expr:
        # From 20 on, the value is 1 to the last bit of a float64.
        e = sp.exp(Where(self.args[0] > 20, 20, self.args[0]))
        return e * (e + 2) / (e * (e + 2) + 2)


class TimesExp(Defined):
    """a·exp(z), which can fit the type where exp(z) does not."""

    label = "times_exp"

    def definition(self) -> sp.Expr:
        a, z = self.args
        return Where(sp.Eq(a, 0), 0, Group(a * sp.exp(z / 2)) * sp.exp(z / 2))


@lru_cache(maxsize=4096)
def lowered(body: sp.Basic) -> sp.Basic:
    if not body.args or isinstance(body, sp.Indexed | sp.KroneckerDelta | Within) or body.is_number:
        return body
    arguments = tuple(map(lowered, body.args))
    # SymPy is slow to build a comparison, since it tries to decide it.
    options = {"evaluate": False} if body.is_Relational else {}
    node = body if arguments == body.args else body.func(*arguments, **options)
    if isinstance(node, sp.Abs):
        # SymPy makes its own out of sqrt(z**2).
        return Abs(*node.args)
    if isinstance(node, sp.tanh) and isinstance(node.args[0], Softplus):
        return TanhSoftplus(*node.args[0].args)
    if isinstance(node, sp.log) and node.args[0].is_Add and node.args[0].args[0] == 1:
        return Log1p(node.args[0] - 1)
    if node.is_Add:
        constant, rest = node.as_coeff_Add()
        weight, core = rest.as_coeff_Mul()
        if isinstance(core, sp.exp) and weight == -constant:
            return weight * Expm1(*core.args)
    return _product(node) if node.is_Mul else node


def _product(node: sp.Mul) -> sp.Expr:
    for factor in node.args:
        if isinstance(factor, sp.KroneckerDelta | Within):
            test = factor.condition if isinstance(factor, Within) else sp.Eq(*reversed(factor.args))
            rest = sp.Mul(*(other for other in node.args if other is not factor))
            # One entry's infinity must not spoil its neighbours.
            return Where(test, _product(rest) if rest.is_Mul else rest, 0)
    for factor in node.args:
        # A Group in the exponent marks a softmax, which is at most 1.
        if isinstance(factor, sp.exp) and not (factor.is_number or factor.has(Group) or factor.exp.is_nonpositive):
            return TimesExp(sp.Mul(*(other for other in node.args if other is not factor)), factor.exp)
    return node
