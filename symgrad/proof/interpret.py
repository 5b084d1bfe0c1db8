"""Runs steps as they are written, with NumPy."""

import math
import operator
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symgrad.calculus import primitives
from symgrad.ir.equations import Call, Equation, Index, Scalar, Step, parts
from symgrad.proof.arithmetic import Array, Floats

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_LOGIC: dict[type, Any] = {sp.And: np.minimum, sp.Or: np.maximum}
_UNPLANNED = 2000  # products in a sum that is quicker done than planned


class Interpreter:
    """With `shake`, each result is moved by a few roundings. How far that moves the answer is its uncertainty.

    With `decimals` as well, so is each long decimal constant, in its last digits.
    """

    def __init__(
        self,
        numbers: Floats,
        symbols: Mapping[sp.Symbol, float],
        shake: np.random.Generator | None = None,
        *,
        decimals: bool = False,
    ) -> None:
        self.numbers, self.symbols, self.shake, self.decimals = numbers, symbols, shake, decimals
        self._values: dict[str, Array] = {}
        self._axes: tuple[Index, ...] = ()
        self._seen: dict[sp.Basic, Array] = {}
        self._absorbing = False

    def run(
        self, steps: Iterable[Step], values: Mapping[str, Array], nudges: Mapping[str, Array] = MappingProxyType({})
    ) -> dict[str, Array]:
        """`values`, which are of this interpreter's kind of number, and the value of each step, plus its nudge."""
        self._values = dict(values)
        with np.errstate(all="ignore"):
            for step in steps:
                result = self._call(step) if isinstance(step, Call) else self._equation(step)
                self._values[step.name] = np.asarray(
                    self._shaken(result + nudges[step.name] if step.name in nudges else result)
                )
        return self._values

    def _length(self, size: sp.Expr) -> int:
        return int(size if size.is_Integer else self.symbols[size] if size.is_Symbol else size.subs(self.symbols))

    def _shaken(self, values: Array, by: Any = None) -> Array:
        if self.shake is None:
            return values
        return values * (
            1 + self.shake.standard_normal(np.shape(values)) * self.numbers.array(by or 4 * self.numbers.epsilon)
        )

    def _equation(self, step: Equation) -> Array:
        shape = tuple(map(self._length, step.shape))
        total = np.broadcast_to(self.numbers.array(0), shape)
        self._absorbing = step.absorbing
        for term in step.terms:
            self._axes, self._seen = (*step.indices, *term.over), {}
            lengths = tuple(self._length(index.size) for index in self._axes)
            if step.reduce != "sum":
                table = np.broadcast_to(self._body(term.body), lengths).reshape(*shape, -1)
                return self._reduced(table, step.reduce)
            total = total + (self._summed(term.body, lengths, len(shape)) if term.over else self._body(term.body))
        return total

    def _reduced(self, table: Array, how: str) -> Array:
        top = table.max(-1, keepdims=True)
        if how == "max":
            return top[..., 0]
        return top[..., 0] + self.numbers.apply("log", self.numbers.apply("exp", table - top).sum(-1))

    def _summed(self, body: sp.Expr, lengths: tuple[int, ...], free: int) -> Array:
        """A sum of a product, without the table of every product."""
        operands: list[Any] = []
        for factor in sp.Mul.make_args(body):
            table = np.asarray(self._shaken(self._body(factor)))
            operands += [table.squeeze(), [axis for axis, length in enumerate(table.shape) if length > 1]]
        used = {axis for axes in operands[1::2] for axis in axes}
        repeats = math.prod(lengths[axis] for axis in range(free, len(lengths)) if axis not in used)
        kept = [axis for axis in range(free) if axis in used]
        plan: Any = ("greedy", 2**62) if math.prod(lengths) > _UNPLANNED else False

        def contracted(change: Callable[[Array], Array]) -> Array:
            return np.einsum(*(x if n % 2 else change(x) for n, x in enumerate(operands)), kept, optimize=plan)

        total, finite = contracted(np.asarray), self.numbers.finite
        if self._absorbing and not finite(np.asarray(total)).all():
            # A sum is spoilt only by a product that has a factor which is not finite, and none which is zero.
            live = contracted(lambda table: np.asarray(table != 0, float))
            sound = contracted(lambda table: np.asarray((table != 0) & finite(table), float))
            total = np.where(live == sound, contracted(lambda table: np.where(finite(table), table, 0)), total)
        return np.reshape(total, [lengths[axis] if axis in used else 1 for axis in range(free)]) * repeats

    def _body(self, node: sp.Basic) -> Array:
        """A table with an axis for each index, of length 1 where the node does not depend on it."""
        if node not in self._seen:
            self._seen[node] = np.asarray(self._node(node))
        return self._seen[node]

    def _place(self, index: sp.Expr) -> Any:
        if not isinstance(index, Index):
            return self._length(index)
        return np.arange(self._length(index.size)).reshape([-1 if axis == index else 1 for axis in self._axes])

    def _entry(self, name: str, indices: tuple[sp.Expr, ...]) -> Array:
        values = self._values[name]
        if not all(isinstance(index, Index) for index in indices) or len(set(indices)) < len(indices):
            return values[tuple(map(self._place, indices))]
        places = [self._axes.index(index) for index in indices]
        absent = tuple(axis for axis in range(len(self._axes)) if axis not in places)
        return np.expand_dims(values.transpose(np.argsort(places)) if places else values, absent)

    def _node(self, node: sp.Basic) -> Any:
        numbers = self.numbers
        if isinstance(node, sp.Indexed | Scalar):
            return self._entry(*parts(node))
        if isinstance(node, Index):
            return numbers.array(self._place(node).astype(float))
        if node.is_Symbol:
            return numbers.array(self.symbols[node])
        if node.is_Atom:
            number = numbers.number(node)
            return self._shaken(number, max(1e-17, numbers.epsilon)) if self.decimals and _is_rounded(node) else number
        if isinstance(node, sp.KroneckerDelta):
            return numbers.array(np.equal(*map(self._place, node.args)).astype(float))
        if isinstance(node, primitives.Defined):
            return self._body(_definition(node, numbers.digits > Floats.digits))
        arguments = [self._body(argument) for argument in node.args]
        if isinstance(node, Relational):
            # A condition is 1, 0, or NaN if what it compares is undefined.
            defined = (arguments[0] == arguments[0]) & (arguments[1] == arguments[1])
            return np.where(defined, np.asarray(_COMPARISONS[node.rel_op](*arguments), dtype=float), np.nan)
        if type(node) in _LOGIC:
            return reduce(_LOGIC[type(node)], arguments)
        if isinstance(node, sp.Not):
            return 1 - arguments[0]
        if isinstance(node, primitives.Where):
            test, a, b = arguments
            return np.where(test == 1, a, np.where(test == 0, b, numbers.array(np.nan)))
        return self._shaken(self._function(node, arguments))

    def _function(self, node: sp.Basic, arguments: list[Array]) -> Array:
        if node.is_Add:
            return reduce(operator.add, arguments)
        if node.is_Mul:
            product = reduce(operator.mul, arguments)
            if self._absorbing and np.any(product != product):
                return np.where(reduce(np.logical_or, (a == 0 for a in arguments)), self.numbers.array(0), product)
            return product
        if node.is_Pow:
            return self.numbers.apply("power", *arguments)
        if isinstance(node, primitives.Abstract):
            return self._stand_in(node.stem, node.primes, *arguments)
        name = node.label if isinstance(node, primitives.Primitive) else type(node).__name__.lower()
        if name in ("abs", "maximum", "minimum"):
            return getattr(np, name)(*arguments)
        return self.numbers.apply(name, *arguments)

    def _stand_in(self, stem: str, primes: int, z: Array) -> Array:
        """For an abstract function: three unrelated waves, which have no symmetry and obey no simple identity."""
        waves = np.random.default_rng(zlib.crc32(stem.encode())).uniform(0.3, 1.5, (3, 3))
        total: Any = 0
        for height, rate, phase in self.numbers.array(waves):
            wave = self.numbers.apply("cos" if primes % 2 else "sin", z * rate + phase)
            total = total + wave * (height * rate**primes * (-1) ** (primes // 2))
        return total

    def _call(self, step: Call) -> Any:
        numbers = self.numbers
        matrix, *others = (self._shaken(self._values[name]) for name in step.reads)
        undefined = numbers.array(np.full(tuple(map(self._length, step.shape)), np.nan))
        if step.function == "tril":
            return np.where(np.tri(len(matrix), matrix.shape[1], dtype=bool), matrix, numbers.array(0))
        if step.function == "solve":
            undefined = np.where(np.asarray(others[0] != 0, bool).any(0), undefined, numbers.array(0))
        if not numbers.finite(matrix).all():
            return undefined
        try:
            if step.function == "cholesky":
                return numbers.cholesky((matrix + matrix.T) / 2)
            if step.function == "solve":
                return numbers.inv(matrix) @ others[0]
            return getattr(numbers, step.function)(matrix)
        except (ValueError, ZeroDivisionError):  # NumPy's LinAlgError is a ValueError
            return undefined


def uncertainty(
    steps: Sequence[Step],
    symbols: Mapping[sp.Symbol, float],
    values: Mapping[str, Array],
    numbers: Floats,
    *,
    decimals: bool = False,
) -> dict[str, Array]:
    """How far rounding may have moved each entry of `values`, the result of running the steps."""
    shake = np.random.default_rng(2)
    runs = [Interpreter(numbers, symbols, shake, decimals=decimals).run(steps, values) for _ in range(2)]
    with np.errstate(all="ignore"):
        return {
            name: sum(abs(run[name] - value) for run in runs) + abs(value) * numbers.epsilon
            for name, value in ((step.name, values[step.name]) for step in steps)
        }


def has_abstract(steps: Iterable[Step]) -> bool:
    """Whether the steps use a function such as g, for which the interpreter has only a stand-in."""
    equations = (step for step in steps if isinstance(step, Equation))
    return any(term.body.has(primitives.Abstract) for step in equations for term in step.terms)


def _is_rounded(number: sp.Expr) -> bool:
    """A decimal of 15 digits or more stands for a number that it could not spell. 2 + 1e-30 is meant exactly."""
    if not number.is_Rational or number.q == 1 or abs(number.p) < 10**13:
        return False
    return bool(abs(sp.Rational(str(number.evalf(13))) / number - 1) > 1e-19)


@lru_cache(maxsize=4096)
def _definition(node: primitives.Defined, exact: bool) -> sp.Expr:
    if exact and isinstance(node, primitives.LogSoftplus):
        # Its own definition takes a short cut that is right to 16 digits only.
        return sp.log(primitives.Softplus(*node.args))
    return node.definition()
