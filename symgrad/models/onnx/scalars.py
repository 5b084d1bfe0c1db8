"""A body with no sum in it, for all values of its indices and all rows at once, in float32."""

from functools import partial, reduce

import onnx
import sympy as sp

from symgrad.calculus import primitives
from symgrad.calculus.lowering import lowered
from symgrad.ir.equations import Index, Scalar, parts
from symgrad.ir.ranges import Within
from symgrad.models.onnx.entries import Entries
from symgrad.models.onnx.tensors import ROW, Tensor, Tensors

OPERATORS = {
    sp.Add: "Add",
    sp.Mul: "Mul",
    sp.exp: "Exp",
    sp.log: "Log",
    sp.sin: "Sin",
    sp.cos: "Cos",
    sp.tan: "Tan",
    sp.atan: "Atan",
    sp.sinh: "Sinh",
    sp.cosh: "Cosh",
    sp.tanh: "Tanh",
    sp.erf: "Erf",
    sp.Lt: "Less",
    sp.Le: "LessOrEqual",
    sp.Gt: "Greater",
    sp.Ge: "GreaterOrEqual",
    sp.Eq: "Equal",
    sp.And: "And",
    sp.Or: "Or",
    sp.Not: "Not",
    primitives.Abs: "Abs",
    primitives.Maximum: "Max",
    primitives.Minimum: "Min",
    primitives.Relu: "Relu",
    primitives.Where: "Where",
}


class Scalars:
    """`arrays` holds each array so far, with its `axes_of` in any order.

    An open loop's arrays are in `recent` instead, by their name and their distance from this turn.
    """

    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self.entries = tensors, Entries(tensors, self.value)
        self.arrays: dict[str, Tensor] = {}
        self.recent: dict[tuple[str, sp.Expr], Tensor] = {}
        self.known: dict[sp.Basic, Tensor] = {}

    def is_per_row(self, name: str) -> bool:
        return name not in self.arrays or ROW in self.arrays[name].axes

    def symbol(self, tensor: Tensor) -> sp.Expr:
        """What stands for the tensor in a body."""
        self.known[symbol := sp.Dummy(real=True)] = tensor
        return symbol

    def value(self, body: sp.Basic) -> Tensor:
        return self._value(lowered(body))

    def _value(self, node: sp.Basic) -> Tensor:
        if node not in self.known:
            self.known[node] = self._translated(node)
        return self.known[node]

    def _translated(self, node: sp.Basic) -> Tensor:
        map_ = self.tensors.map
        if isinstance(node, sp.Indexed | Scalar):
            return self._entry(*parts(node))
        if isinstance(node, Index):
            return map_("Cast", self.tensors.counted(node), to=onnx.TensorProto.FLOAT)
        if isinstance(node, sp.Expr) and node.is_number:
            return self.tensors.number(float(node))
        if node.is_Pow:
            return self._power(*node.args)
        if node.is_Mul and (divisors := [factor for factor in node.args if _is_divisor(factor)]):
            # a·(1/b) overflows where a/b does not.
            dividend = self._value(sp.Mul(*(factor for factor in node.args if factor not in divisors)))
            return reduce(lambda a, b: map_("Div", a, self._power(b.base, -b.exp)), divisors, dividend)
        if isinstance(node, sp.Ne):
            return map_("Not", map_("Equal", *map(self._value, node.args)))
        if type(node) not in OPERATORS:
            return self._value(_definition(node))
        operator, operands = OPERATORS[type(node)], [self._value(argument) for argument in node.args]
        if operator in ("Add", "Mul", "And", "Or"):
            return reduce(partial(map_, operator), sorted(operands, key=self.tensors.is_inner))
        return map_(operator, *operands)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Tensor:
        if exponent == 1:
            return self._value(base)
        # Pow takes many times as long as these.
        if exponent == 2:
            return self.tensors.map("Mul", self._value(base), self._value(base))
        if exponent in (-1, -sp.S.Half):
            return self.tensors.map("Div", self.tensors.number(1), self._power(base, -exponent))
        if exponent == sp.S.Half:
            return self.tensors.map("Sqrt", self._value(base))
        return self.tensors.map("Pow", self._value(base), self._value(exponent))

    def _entry(self, name: str, places: tuple[sp.Expr, ...]) -> Tensor:
        if name in self.arrays:
            array = self.arrays[name]
        else:
            assert self.tensors.turn
            array, places = self.recent[name, abs(places[0] - self.tensors.turn[0])], places[1:]
        return self.entries.read(array, {axis: places[int(axis.name[1:])] for axis in array.axes if axis != ROW})


def _is_divisor(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _definition(node: sp.Basic) -> sp.Expr:
    """A function that ONNX lacks, in terms of those that it has."""
    match node, node.args:
        case primitives.Defined(), _:
            return node.definition()
        case sp.KroneckerDelta(), (i, j):
            return primitives.Where(sp.Eq(i, j), 1, 0)
        case Within(), _:
            return primitives.Where(node.condition, 1, 0)
        case primitives.Log1p(), (z,):
            # Near 0, where 1 + z would round z away, the series is good to float32.
            series = z * (1 + z * (z * (z * (z / 5 - sp.Rational(1, 4)) + sp.Rational(1, 3)) - sp.S.Half))
            return primitives.Where(primitives.Abs(z) < sp.Rational(1, 20), series, sp.log(1 + z))
        case primitives.Expm1(), (z,):
            return primitives.Where(primitives.Abs(z) < 1, 2 * sp.exp(z / 2) * sp.sinh(z / 2), sp.exp(z) - 1)
    raise ValueError(f"ONNX has no operator for {type(node).__name__}")
