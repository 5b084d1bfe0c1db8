"""A plan's operations as ONNX nodes. Nothing here knows of layers."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from string import ascii_letters
from typing import Any

import numpy as np
import onnx
import sympy as sp
from numpy.typing import ArrayLike, DTypeLike

from symgrad.calculus import primitives
from symgrad.calculus.lowering import lowered
from symgrad.ir.equations import Equation, Index, Scalar, Term, parts
from symgrad.ir.rewriting import running
from symgrad.plan.batch import ROW
from symgrad.plan.memory import is_array, split_constant

OPERATORS = {
    sp.Add: "Add",
    sp.Mul: "Mul",
    sp.exp: "Exp",
    sp.log: "Log",
    sp.sin: "Sin",
    sp.cos: "Cos",
    sp.tan: "Tan",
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


@dataclass(frozen=True)
class Tensor:
    """An ONNX value, with an index for each axis."""

    name: str
    axes: tuple[Hashable, ...] = ()


class Nodes:
    """An ONNX graph under construction."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = np.float32, name: str = "constant") -> str:
        name = f"{name}_{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def whole(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)


class Translation:
    """Works out steps for all rows at once, in float32."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.arrays: dict[str, str] = {}  # each one's ONNX name
        self._known: dict[sp.Basic, Tensor] = {}

    def add(self, equation: Equation) -> None:
        terms = (self._term(term, equation.reduce) for term in equation.terms)
        total = reduce(lambda a, b: self._map("Add", a, b), terms)
        if ROW in equation.indices and ROW not in total.axes:
            raise ValueError("the network's prediction does not depend on its inputs")
        name = self._arranged(total, equation.indices)
        if not set(running(equation.indices)) <= set(total.axes):
            name = self.nodes.add("Expand", name, self.nodes.whole([int(n) for n in equation.shape if n.is_number]))
        self.arrays[equation.name] = name

    def _term(self, term: Term, how: str) -> Tensor:
        over, (constant, arrays) = [index for index in term.over if term.body.has(index)], split_constant(term.body)
        if over and how == "sum" and len(arrays) == 2 and all(map(is_array, arrays)):
            total = self._product(*sorted(map(self._value, arrays), key=lambda array: ROW not in array.axes), over=over)
            return total if constant == 1 else self._map("Mul", self._value(constant), total)
        value = self._value(lowered(term.body))
        return self._reduced("ReduceMax" if how == "max" else "ReduceSum", value, over) if over else value

    def _product(self, *factors: Tensor, over: Sequence[Index]) -> Tensor:
        (left, right), kept = factors, tuple(axis for axis in _union(factors) if axis not in over)
        if len(left.axes) == len(right.axes) == len(kept) == 2 and kept[0] in left.axes and kept[1] in right.axes:
            pair = self._arranged(left, (kept[0], *over)), self._arranged(right, (*over, kept[1]))
            return Tensor(self.nodes.add("MatMul", *pair), kept)
        return self._einsum(factors, kept)

    def _einsum(self, factors: Sequence[Tensor], axes: tuple[Hashable, ...]) -> Tensor:
        letters = dict(zip(_union(factors), ascii_letters))
        *sources, result = ("".join(map(letters.__getitem__, each)) for each in [*(f.axes for f in factors), axes])
        equation = f"{','.join(sources)}->{result}"
        return Tensor(self.nodes.add("Einsum", *(factor.name for factor in factors), equation=equation), axes)

    def _reduced(self, operator: str, tensor: Tensor, over: Sequence[Index]) -> Tensor:
        places = self.nodes.whole([tensor.axes.index(index) for index in over])
        kept = tuple(axis for axis in tensor.axes if axis not in over)
        return Tensor(self.nodes.add(operator, tensor.name, places, keepdims=0), kept)

    def _value(self, node: sp.Basic) -> Tensor:
        if node not in self._known:
            self._known[node] = self._translated(node)
        return self._known[node]

    def _translated(self, node: sp.Basic) -> Tensor:
        if isinstance(node, sp.Indexed | Scalar):
            return self._entry(*parts(node))
        if isinstance(node, Index):
            return Tensor(self.nodes.constant(np.arange(int(node.size))), (node,))
        if isinstance(node, sp.Expr) and node.is_number:
            return Tensor(self.nodes.constant(float(node)))
        if node.is_Pow:
            return self._power(*node.args)
        if node.is_Mul and (divisors := [factor for factor in node.args if _is_divisor(factor)]):
            # a·(1/b) overflows where a/b does not.
            dividend = self._value(sp.Mul(*(factor for factor in node.args if factor not in divisors)))
            return reduce(lambda a, b: self._map("Div", a, self._power(b.base, -b.exp)), divisors, dividend)
        if isinstance(node, sp.Ne):
            return self._map("Not", self._map("Equal", *map(self._value, node.args)))
        if type(node) not in OPERATORS:
            return self._value(_definition(node))
        operator, operands = OPERATORS[type(node)], [self._value(argument) for argument in node.args]
        if operator in ("Add", "Mul", "And", "Or"):
            return reduce(lambda a, b: self._map(operator, a, b), operands)
        return self._map(operator, *operands)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Tensor:
        if exponent == 1:
            return self._value(base)
        if exponent == sp.S.Half:
            return self._map("Sqrt", self._value(base))
        return self._map("Pow", self._value(base), self._value(exponent))

    def _entry(self, array: str, indices: tuple[sp.Expr, ...]) -> Tensor:
        name = self.arrays[array]
        axes: list[Hashable] = []
        for index in indices:
            if isinstance(index, Index):
                axes.append(index)
            else:
                name = self.nodes.add("Gather", name, self.nodes.whole(int(index)), axis=len(axes))
        entry = Tensor(name, tuple(axes))
        return entry if len(set(axes)) == len(axes) else self._einsum([entry], _union([entry]))

    def _map(self, operator: str, *operands: Tensor) -> Tensor:
        axes = _union(operands)
        # ONNX broadcasts as NumPy does, so an operand needs no axes before its own first.
        firsts = [min(map(axes.index, operand.axes), default=len(axes)) for operand in operands]
        names = [self._arranged(operand, axes[first:]) for operand, first in zip(operands, firsts)]
        return Tensor(self.nodes.add(operator, *names), axes)

    def _arranged(self, tensor: Tensor, axes: tuple[Hashable, ...]) -> str:
        """The tensor with these axes. Those that it lacks have length 1."""
        name, order = tensor.name, [tensor.axes.index(axis) for axis in axes if axis in tensor.axes]
        if order != sorted(order):
            name = self.nodes.add("Transpose", name, perm=order)
        if lacking := [place for place, axis in enumerate(axes) if axis not in tensor.axes]:
            name = self.nodes.add("Unsqueeze", name, self.nodes.whole(lacking))
        return name


def _union(tensors: Iterable[Tensor]) -> tuple[Hashable, ...]:
    axes = dict.fromkeys(axis for tensor in tensors for axis in tensor.axes)
    return tuple(sorted(axes, key=lambda axis: axis != ROW))


def _is_divisor(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _definition(node: sp.Basic) -> sp.Expr:
    """A function that ONNX lacks, in terms of those that it has."""
    match node, node.args:
        case primitives.Defined(), _:
            return node.definition()
        case sp.KroneckerDelta(), (i, j):
            return primitives.Where(sp.Eq(i, j), 1, 0)
        case primitives.Log1p(), (z,):
            # Near 0, where 1 + z would round z away, the series is good to float32.
            series = z * (1 + z * (z * (z * (z / 5 - sp.Rational(1, 4)) + sp.Rational(1, 3)) - sp.S.Half))
            return primitives.Where(primitives.Abs(z) < sp.Rational(1, 20), series, sp.log(1 + z))
        case primitives.Expm1(), (z,):
            return primitives.Where(primitives.Abs(z) < 1, 2 * sp.exp(z / 2) * sp.sinh(z / 2), sp.exp(z) - 1)
    raise ValueError(f"ONNX has no operator for {type(node).__name__}")
