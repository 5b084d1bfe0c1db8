"""The table of primitives: each with its slope, and with a way to compute it that does not overflow.

The base set is SymPy's exp, log, sin, cos, tan, sinh, cosh, tanh, atan, erf and powers, with `Where`, `Abs`,
`Maximum`, `Minimum`, `Log1p`, `Expm1`, `Gammaln` and `Polygamma`. Every other primitive is `Defined` in terms of those.
"""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar

import sympy as sp


class Primitive(sp.Function):
    """A real function. `label` is its name in formulas and in code."""

    label: ClassVar[str]
    is_real = True
    is_commutative = True
    # SymPy would otherwise try to evaluate a primitive of a constant, by looking up its name in mpmath.
    is_number = False

    def _eval_evalf(self, precision: int) -> None:
        return None


class Defined(Primitive):
    def definition(self) -> sp.Expr:
        """The same value in the base set. It is for computing, not for differentiating."""
        raise NotImplementedError


class Where(Primitive):
    """`Where(condition, a, b)` selects, so the branch not taken adds nothing, not even a NaN."""

    label = "where"

    @classmethod
    def eval(cls, condition: sp.Basic, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        if condition is sp.true or a == b:
            return a
        return b if condition is sp.false else None

    def _eval_derivative(self, x: sp.Symbol) -> sp.Expr:
        condition, a, b = self.args
        return Where(condition, a.diff(x), b.diff(x))


class Abs(Primitive):
    label = "abs"
    is_nonnegative = True

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        return abs(z) if z.is_number else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sign(self.args[0])


class Maximum(Primitive):
    """Two variables that tie have half of the slope each. A constant, which is put second, has all of it."""

    label = "maximum"

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        return _constant_last(cls, sp.Max, a, b)

    def _eval_derivative(self, x: sp.Symbol) -> sp.Expr:
        a, b = self.args
        return Where(a > b, a.diff(x), 0) if b.is_number else _shared(a - b, a.diff(x), b.diff(x))


class Minimum(Primitive):
    label = "minimum"

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        return _constant_last(cls, sp.Min, a, b)

    def _eval_derivative(self, x: sp.Symbol) -> sp.Expr:
        a, b = self.args
        return Where(a < b, a.diff(x), 0) if b.is_number else _shared(a - b, b.diff(x), a.diff(x))


def _shared(lead: sp.Expr, first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """The first slope where the lead is positive, the second where it is negative, and their mean at 0."""
    return sp.Add(*(sp.Mul(sp.S.Half, 1 + way * Sign(lead), slope) for way, slope in ((1, first), (-1, second))))


def _constant_last(primitive: Any, exact: Any, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
    if not a.is_number:
        return None
    return exact(a, b) if b.is_number else primitive(b, a)


class Log1p(Primitive):
    label = "log1p"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])


class Expm1(Primitive):
    label = "expm1"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])


class Gammaln(Primitive):
    """log |Γ(z)|."""

    label = "gammaln"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Polygamma(0, self.args[0])


class Polygamma(Primitive):
    """`Polygamma(n, z)` is the derivative of order n + 1 of `Gammaln(z)`. n is a whole number."""

    label = "polygamma"

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return Polygamma(self.args[0] + 1, self.args[1])


class Relu(Defined):
    label = "relu"
    is_nonnegative = True

    def definition(self) -> sp.Expr:
        # This way round, a NaN is passed on.
        return Where(self.args[0] <= 0, 0, self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Step(self.args[0])


class Step(Defined):
    """1 above zero, and otherwise 0."""

    label = "step"

    def definition(self) -> sp.Expr:
        return Where(self.args[0] > 0, 1, 0)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Sign(Defined):
    label = "sign"

    def definition(self) -> sp.Expr:
        return Where(self.args[0] > 0, 1, Where(self.args[0] < 0, -1, 0))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Tied(Defined):
    """1 where an entry equals the largest or least of its array, and otherwise 0. So their sum is at least 1."""

    label = "tied"

    def definition(self) -> sp.Expr:
        return Where(sp.Eq(*self.args), 1, 0)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Sigmoid(Defined):
    label = "sigmoid"
    is_positive = True

    def definition(self) -> sp.Expr:
        # An infinite denominator gives 0, as it should.
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * (1 - self)


class Softplus(Defined):
    label = "softplus"
    is_positive = True

    def definition(self) -> sp.Expr:
        return Maximum(self.args[0], 0) + Log1p(sp.exp(-Abs(self.args[0])))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[0])


class LogSoftplus(Defined):
    label = "logsoftplus"

    def definition(self) -> sp.Expr:
        # Below −40, softplus(z) is exp(z) to the last bit of a float64.
        (z,) = self.args
        return Where(z < -40, z, sp.log(Softplus(z).definition()))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-Softplus(-self.args[0]) - self)


class LogCosh(Defined):
    label = "logcosh"

    def definition(self) -> sp.Expr:
        size = Abs(self.args[0])
        return size + Log1p(Expm1(-2 * size) / 2)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.tanh(self.args[0])


class LogAddExp(Defined):
    """log(exp(a) + exp(b))."""

    label = "logaddexp"

    def definition(self) -> sp.Expr:
        a, b = self.args
        return Maximum(a, b) + Log1p(sp.exp(-Abs(a - b)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[argindex - 1] - self.args[2 - argindex])


class Group(Defined):
    """Brackets that SymPy cannot open, where the order of the arithmetic matters."""

    label = "group"

    def definition(self) -> sp.Expr:
        return self.args[0]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


class Power(Primitive):
    """Stands in for a**b while it is differentiated, because SymPy's b·a**b/a and a**b·log(a) are NaN at a = 0."""

    label = "power"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        a, b = self.args
        if argindex == 1:
            return Where(sp.Eq(b, 0), 0, b * a ** (b - 1))
        return Where(sp.Eq(a, 0), 0, a**b * sp.log(a))


class Abstract(Primitive):
    """Any differentiable function, such as g, or its derivative of order `primes`. Make one with `abstract`."""

    stem: ClassVar[str]
    primes: ClassVar[int]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return abstract(self.stem, self.primes + 1)(*self.args)


def abstract(stem: str, primes: int = 0) -> type[Abstract]:
    """The function called `stem`: `abstract("g")(z).diff(z)` is `abstract("g", 1)(z)`."""
    return _abstract(stem, primes)


@cache
def _abstract(stem: str, primes: int) -> type[Abstract]:
    label = stem + "'" * primes
    return type(label, (Abstract,), {"label": label, "stem": stem, "primes": primes})


def expanded(body: sp.Expr) -> sp.Expr:
    """`body` in the base set alone."""
    return body.replace(lambda node: isinstance(node, Defined), lambda node: expanded(node.definition()))
