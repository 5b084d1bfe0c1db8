"""Python source for one scalar body."""

from collections.abc import Callable, Iterable
from enum import IntEnum

import sympy as sp

from symgrad.calculus.lowering import lowered
from symgrad.calculus.primitives import Abstract, Defined, Gammaln, Group, Polygamma, Primitive
from symgrad.ir.equations import Scalar, entries, free_indices
from symgrad.ir.ranges import Within

Write = Callable[[sp.Expr], str]

_MOST_MULTIPLIED = 16
_FUNCTIONS = (sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.erf)
_BASE = "exp log log1p expm1 sqrt sin cos tan sinh cosh tanh erf power abs maximum minimum where"
_BASE += " arctan gammaln polygamma"
# Those that the runtime supplies, and those that `definitions` may.
FUNCTIONS = (*_BASE.split(), *(primitive.label for primitive in Defined.__subclasses__()))


class _Binds(IntEnum):
    """How tightly a piece of source holds together."""

    TEST = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


def python(expr: sp.Expr, write: Write = str) -> str:
    """The source of `expr`.

    `write` gives the source of each entry and Setting, and of each whole number that is made of indices and sizes.
    """
    return _Printer(write).source(lowered(sp.sympify(expr, strict=True)))


def given(value: sp.Expr) -> int | float | str:
    """A number, or the name of a value that is supplied later."""
    return value.name if value.is_Symbol else int(value) if value.is_Integer else float(value)


def definitions(exprs: Iterable[sp.Expr]) -> list[tuple[str, tuple[str, ...], str]]:
    """The name, arguments and body of each function outside the base set that `python` calls for these."""
    found: dict[str, tuple[str, tuple[str, ...], str]] = {}

    def define(body: sp.Expr) -> None:
        for node in sorted(body.atoms(Defined), key=lambda node: node.label):
            if node.label not in found and not isinstance(node, Group):
                arguments = ("a", "z")[-len(node.args) :]
                meaning = node.func(*map(Scalar, arguments)).definition()
                define(meaning)
                found[node.label] = node.label, arguments, _Printer(str).source(meaning)

    for expr in exprs:
        define(lowered(sp.sympify(expr, strict=True)))
    return list(found.values())


def function_files(exprs: Iterable[sp.Expr]) -> tuple[str, ...]:
    """The files of the runtime that hold the functions in these."""
    special = any(sp.sympify(expr, strict=True).has(sp.atan, Gammaln, Polygamma) for expr in exprs)
    return ("simd.elementary", "simd.special")[: 1 + special]


class _Printer:
    def __init__(self, write: Write) -> None:
        self.write = write

    def source(self, node: sp.Basic, within: _Binds = _Binds.TEST) -> str:
        text, binds = self.piece(node)
        return text if binds >= within else f"({text})"

    def piece(self, node: sp.Basic) -> tuple[str, _Binds]:
        if isinstance(node, sp.Indexed | sp.Symbol | sp.floor | sp.ceiling | sp.Min | sp.Max):
            return self.write(node), _Binds.ATOM
        if isinstance(node, sp.And | sp.Or):
            joint = " & " if isinstance(node, sp.And) else " | "
            return joint.join(self.source(test, _Binds.SUM) for test in node.args), _Binds.TEST
        if isinstance(node, sp.Rel):
            return f"{self.side(node.lhs, node)} {node.rel_op} {self.side(node.rhs, node)}", _Binds.TEST
        if node.is_number:
            return repr(float(node)).replace("inf", "math.inf"), _Binds.PRODUCT if node.is_negative else _Binds.ATOM
        if node.is_Add:
            return self.sum(node), _Binds.SUM
        if node.is_Mul or _divides(node):
            return self.product(node), _Binds.PRODUCT
        if node.is_Pow:
            return self.power(*node.args)
        if isinstance(node, Group):
            return self.source(node.args[0], _Binds.ATOM), _Binds.ATOM
        if isinstance(node, sp.KroneckerDelta | Within):
            test = node.condition if isinstance(node, Within) else sp.Eq(*node.args)
            return self.call("where", test, sp.S.One, sp.S.Zero), _Binds.ATOM
        if isinstance(node, Abstract):
            raise ValueError(
                f"{node.stem} stands for any function, so it cannot be compiled; "
                "write one such as tanh in its place, or for a network choose an activation, as with --activation tanh"
            )
        if isinstance(node, Primitive):
            return self.call(node.label, *node.args), _Binds.ATOM
        if isinstance(node, sp.atan):
            return self.call("arctan", *node.args), _Binds.ATOM
        if isinstance(node, _FUNCTIONS):
            return self.call(type(node).__name__, *node.args), _Binds.ATOM
        raise ValueError(f"{type(node).__name__} cannot be compiled")

    def side(self, node: sp.Expr, test: sp.Rel) -> str:
        """One side of a comparison. An index is compared with a whole number."""
        whole = test.lhs.is_integer and test.rhs.is_integer and test.free_symbols and not entries(test)
        if whole and not any(free_indices(side.diff(index)) for side in test.args for index in free_indices(side)):
            return str(node) if node.is_Integer else self.write(node)
        return self.source(node)

    def call(self, name: str, *arguments: sp.Basic) -> str:
        return f"{name}({', '.join(map(self.source, arguments))})"

    def sum(self, node: sp.Add) -> str:
        first, *others = sorted(node.args, key=lambda term: (has_minus(term), term.is_number, term.sort_key()))
        signed = (f" - {self.term(-term)}" if has_minus(term) else f" + {self.term(term)}" for term in others)
        return self.term(first) + "".join(signed)

    def term(self, node: sp.Expr) -> str:
        return self.source(node, _Binds.PRODUCT)

    def product(self, node: sp.Expr) -> str:
        """Factors that no entry changes come first, so that a compiler can lift them out of the loop."""
        factors = sorted(sp.Mul.make_args(node), key=sp.default_sort_key)
        constant = sp.Mul(*(factor for factor in factors if factor.is_number))
        fixed = [factor for factor in factors if not factor.is_number and not entries(factor)]
        varying = [factor for factor in factors if entries(factor)]
        text = "" if abs(constant) == 1 else self.source(abs(constant))
        for group in (fixed, varying):
            for factor in sorted(group, key=_divides):
                if _divides(factor):
                    divisor = self.source(factor.base**-factor.exp, _Binds.POWER)
                    text = f"{text or self.source(sp.S.One)} / {divisor}"
                else:
                    text += (" * " if text else "") + self.source(factor, _Binds.POWER)
        return "-" + text if constant.is_negative else text

    def power(self, base: sp.Expr, exponent: sp.Expr) -> tuple[str, _Binds]:
        if exponent == sp.S.Half:
            return self.call("sqrt", base), _Binds.ATOM
        if exponent.is_Integer and exponent <= _MOST_MULTIPLIED:
            return f"{self.source(base, _Binds.ATOM)}**{exponent}", _Binds.POWER
        if exponent == sp.Rational(3, 2):
            return f"{self.call('sqrt', base)}**3", _Binds.POWER
        return self.call("power", base, exponent), _Binds.ATOM


def has_minus(term: sp.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _divides(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_number and factor.exp.is_negative)
