"""Runs steps as they are written, with NumPy."""

import math
import operator
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symgrad.calculus import primitives
from symgrad.ir.equations import Call, Equation, Index, Scalar, Step, Term, entries, free_indices, parts
from symgrad.ir.loops import Recurrence, in_order
from symgrad.ir.ranges import Within
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.grid import Grid, is_whole, length, scattered

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_LOGIC: dict[type, Any] = {sp.And: np.minimum, sp.Or: np.maximum}
_SELECTORS = (sp.KroneckerDelta, Within)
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
        self._grid = Grid((), symbols, {}, None)
        self._seen: dict[sp.Basic, Array] = {}
        self._absorbing = False
        self._zero = numbers.array(0)

    def run(
        self, steps: Iterable[Step], values: Mapping[str, Array], nudges: Mapping[str, Array] = MappingProxyType({})
    ) -> dict[str, Array]:
        """`values`, which are of this interpreter's kind of number, and the value of each step, plus its nudge."""
        self._values = dict(values)
        with np.errstate(all="ignore"):
            for step in in_order(tuple(steps)):
                if isinstance(step, Recurrence):
                    self._recurrence(step, nudges)
                else:
                    result = self._call(step) if isinstance(step, Call) else self._equation(step, step.terms)
                    self._values[step.name] = self._stored(step, result, nudges.get(step.name))
        return self._values

    def _shape(self, step: Step) -> tuple[int, ...]:
        return tuple(max(0, length(size, self.symbols)) for size in step.shape)

    def _recurrence(self, loop: Recurrence, nudges: Mapping[str, Array]) -> None:
        names, inner, outer = {step.name for step in loop.steps}, {}, {}
        for step in loop.steps:
            # A term that reads nothing of the cycle is worked out for all turns at once.
            inner[step.name] = [t for t in step.terms if any(parts(node)[0] in names for node in entries(t.body))]
            outer[step.name] = self._equation(step, [t for t in step.terms if t not in inner[step.name]])
            self._values[step.name] = np.array(np.broadcast_to(self._zero, self._shape(step)))
        turns = range(max(map(len, outer.values())))
        for turn in reversed(turns) if loop.backward else turns:
            now = slice(turn, turn + 1)
            for step in (step for step in loop.steps if turn < len(outer[step.name])):
                result = self._equation(step, inner[step.name], turn, outer[step.name][now])
                nudge = np.broadcast_to(nudges[step.name], outer[step.name].shape)[now] if step.name in nudges else None
                self._values[step.name][now] = self._stored(step, result, nudge)

    def _stored(self, step: Step, result: Array, nudge: Array | None) -> Array:
        result = result if nudge is None else result + nudge
        return np.asarray(result if self.shake is None or _only_selects(step) else self._shaken(result))

    def _shaken(self, values: Array, by: Any = None) -> Array:
        if self.shake is None:
            return values
        return values * (
            1 + self.shake.standard_normal(np.shape(values)) * self.numbers.array(by or 4 * self.numbers.epsilon)
        )

    def _unshaken(self, node: sp.Basic) -> Array:
        """For a maximum and for `Tied`, which must both find the very same number."""
        if self.shake is None:
            return self._body(node)
        kept, self.shake, self._seen = (self.shake, self._seen), None, {}
        value = self._body(node)
        self.shake, self._seen = kept
        return value

    def _equation(self, step: Equation, terms: Sequence[Term], turn: int | None = None, total: Any = None) -> Array:
        """`total` plus these terms of the step, at one turn or everywhere."""
        total = np.broadcast_to(self._zero, self._shape(step)) if total is None else total
        self._absorbing, free = step.absorbing, len(step.indices)
        for term in terms:
            self._grid, self._seen = Grid((*step.indices, *term.over), self.symbols, self._values, turn), {}
            if step.reduce != "sum":
                table = self._unshaken(term.body) if step.reduce in ("max", "min") else self._body(term.body)
                table = np.broadcast_to(table, self._grid.lengths)
                return self._reduced(table.reshape(*total.shape, math.prod(table.shape[free:])), step.reduce)
            total = total + (
                self._term(term, step.indices[turn is not None :], free) if term.over else self._body(term.body)
            )
        return total

    def _reduced(self, table: Array, how: str) -> Array:
        if how == "prod":
            return table.prod(-1)
        top = table.min(-1, keepdims=True) if how == "min" else table.max(-1, keepdims=True)
        if how != "logsumexp":
            # NumPy passes over a NaN among objects.
            return np.where((table != table).any(-1), self.numbers.array(np.nan), top[..., 0])
        return top[..., 0] + self.numbers.apply("log", self.numbers.apply("exp", table - top).sum(-1))

    def _term(self, term: Term, running: tuple[Index, ...], free: int) -> Array:
        grid, (places, body) = self._grid, scattered(term, running)
        moving = frozenset().union(*map(free_indices, places.values()))
        table = self._summed(body, [axis for axis, index in enumerate(grid.axes) if axis < free or index in moving])
        return grid.added_at(table, places, free, self._zero) if places else table.reshape(table.shape[:free])

    def _summed(self, body: sp.Expr, kept: list[int]) -> Array:
        """A product summed along all other axes, without the table of every product."""
        factors, lengths = sp.Mul.make_args(body), self._grid.lengths
        tables = [np.asarray(self._shaken(self._body(factor))) for factor in factors]
        axes = [[axis for axis, size in enumerate(table.shape) if size != 1] for table in tables]
        used = {axis for each in axes for axis in each}
        repeats = math.prod(size for axis, size in enumerate(lengths) if axis not in used and axis not in kept)
        kept = [axis for axis in kept if axis in used]
        plan: Any = ("greedy", 2**62) if math.prod(lengths[axis] for axis in used) > _UNPLANNED else False

        def contracted(tables: Iterable[Array]) -> Array:
            operands = (operand for table, along in zip(tables, axes) for operand in (table.squeeze(), along))
            return np.einsum(*operands, kept, optimize=plan)

        total, finite = contracted(tables), self.numbers.finite
        selects = [self._absorbing or isinstance(factor, _SELECTORS) for factor in factors]
        if any(selects) and not finite(np.asarray(total)).all():
            # A sum is spoilt only by a product that has a factor which is not finite, and no zero that selects.
            alive = [np.asarray(table != 0, bool) | (not select) for table, select in zip(tables, selects)]
            live = contracted(np.asarray(each, float) for each in alive)
            sound = contracted(np.asarray(each & finite(table), float) for each, table in zip(alive, tables))
            total = np.where(live == sound, contracted(np.where(finite(table), table, 0) for table in tables), total)
        total = np.asarray(total * repeats, dtype=self._zero.dtype)
        return total.reshape([size if axis in kept else 1 for axis, size in enumerate(lengths)])

    def _body(self, node: sp.Basic) -> Array:
        """A table with an axis for each index, of length 1 where the node does not depend on it."""
        if node not in self._seen:
            self._seen[node] = np.asarray(self._node(node))
        return self._seen[node]

    def _node(self, node: sp.Basic) -> Any:
        numbers, place = self.numbers, self._grid.place
        if isinstance(node, sp.Indexed | Scalar):
            return self._grid.entry(*parts(node), self._zero)
        if not node.is_Number and is_whole(node):
            return numbers.array(np.asarray(place(node), float))
        if node.is_Symbol:
            return numbers.array(self.symbols[node])
        if node.is_Atom:
            number = numbers.number(node)
            return self._shaken(number, max(1e-17, numbers.epsilon)) if self.decimals and _is_rounded(node) else number
        if isinstance(node, sp.KroneckerDelta):
            return numbers.array(np.asarray(np.equal(*map(place, node.args)), float))
        if isinstance(node, Within):
            at, size = map(place, node.args)
            return numbers.array(np.asarray((at >= 0) & (at < size), float))
        if isinstance(node, primitives.Tied):
            return self._unshaken(_definition(node, False))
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
            selecting = [a for a, arg in zip(arguments, node.args) if self._absorbing or isinstance(arg, _SELECTORS)]
            if selecting and np.any(product != product):
                return np.where(reduce(np.logical_or, (a == 0 for a in selecting)), self._zero, product)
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
        undefined = numbers.array(np.full(self._shape(step), np.nan))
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


def _only_selects(step: Step) -> bool:
    """Whether each entry is one that it reads, and so is not rounded."""
    if isinstance(step, Call) or len(step.terms) != 1:
        return False
    return step.reduce in ("max", "min") or (
        not step.terms[0].over and isinstance(step.terms[0].body, sp.Indexed | Scalar)
    )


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
