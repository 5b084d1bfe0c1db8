"""Runs steps as they are written, with NumPy."""

import math
import operator
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symgrad.calculus import primitives
from symgrad.ir.equations import Call, Equation, Scalar, Step, Term, arrays_in, free_indices, parts, reached
from symgrad.ir.loops import Recurrence, in_order
from symgrad.ir.ranges import Within
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.grid import COMPARISONS, Grid, Symbols, is_selector, is_whole, lengths, scattered
from symgrad.proof.matrices import called
from symgrad.proof.sums import summing

Later = Callable[[int], Array]  # a table that reads a loop's cycle, and so waits for its turn
Table = Array | Later

_LOGIC: dict[type, Any] = {sp.And: np.minimum, sp.Or: np.maximum}


class Interpreter:
    """With `shake`, each result is moved by a few roundings. How far that moves the answer is its uncertainty.

    With `decimals` as well, so is each long decimal constant, in its last digits.
    """

    def __init__(
        self, numbers: Floats, symbols: Symbols, shake: np.random.Generator | None = None, *, decimals: bool = False
    ) -> None:
        self.numbers, self.symbols, self.shake, self.decimals = numbers, symbols, shake, decimals
        self._values: dict[str, Array] = {}
        self._cycle: dict[str, Array] = {}  # each array of the loop at hand, flat, with a 0 after its end
        self._grid = Grid((), symbols, {})
        self._seen: dict[tuple[sp.Basic, bool], Table] = {}
        self._absorbing = False
        self._zero, self._rounding = numbers.array(0), numbers.array(4 * numbers.epsilon)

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
                    self._values[step.name] = np.asarray(self._step(step, nudges))
        return self._values

    def again(
        self, steps: Sequence[Step], values: Mapping[str, Array], changed: Mapping[str, Array]
    ) -> dict[str, Array]:
        """The `values` of an earlier run, with some `changed`, and the steps that those reach worked out afresh."""
        stale = reached(steps, changed) - changed.keys()
        return self.run((step for step in steps if step.name in stale), {**values, **changed})

    def _recurrence(self, loop: Recurrence, nudges: Mapping[str, Array]) -> None:
        for step in loop.steps:
            shape = lengths(step.shape, self.symbols)
            self._cycle[step.name] = np.full(math.prod(shape) + 1, self._zero)
            self._values[step.name] = self._cycle[step.name][:-1].reshape(shape)
        work = [(self._values[step.name], _by_turn(self._step(step, nudges))) for step in loop.steps]
        self._cycle = {}
        turns = range(max(len(values) for values, _ in work))
        for turn in reversed(turns) if loop.backward else turns:
            for values, table in work:
                if turn < len(values):
                    values[turn : turn + 1] = table(turn)

    def _step(self, step: Step, nudges: Mapping[str, Array]) -> Table:
        shape = lengths(step.shape, self.symbols)
        terms = [self._call(step)] if isinstance(step, Call) else [self._term(step, term) for term in step.terms]
        terms += [np.broadcast_to(nudges[step.name], shape)] if step.name in nudges else []
        known = sum((term for term in terms if not callable(term)), np.broadcast_to(self._zero, shape))
        total = _applied(_added, [known, *(term for term in terms if callable(term))])
        return total if _only_selects(step) else self._rounded(total)

    def _rounded(self, table: Table) -> Table:
        return table if self.shake is None else _applied(self._shaken, [table])

    def _shaken(self, values: Array, by: Any = None) -> Array:
        if self.shake is None:
            return values
        by = self._rounding if by is None else self.numbers.array(by)
        return values * (1 + self.shake.standard_normal(np.shape(values)) * by)

    def _term(self, step: Equation, term: Term) -> Table:
        self._grid, self._seen = Grid((*step.indices, *term.over), self.symbols, self._values), {}
        self._absorbing, free = step.absorbing, len(step.indices)
        if step.reduce == "sum" and not term.over:
            return self._body(term.body)
        waits = bool(self._cycle) and any(name in self._cycle for name in arrays_in(term.body))
        space = (1, *self._grid.lengths[1:]) if waits else self._grid.lengths
        if step.reduce != "sum":
            table = self._body(term.body, rounds=step.reduce not in ("max", "min"))
            return _applied(partial(self._reduced, step.reduce, space, free), [table])
        places, factors = scattered(term, step.indices[waits:])
        moving = frozenset().union(*map(free_indices, places.values()))
        kept = tuple(axis for axis, index in enumerate(self._grid.axes) if axis < free or index in moving)
        selects = tuple(map(self._selects, factors))

        def summed(*tables: Array) -> Array:
            tables = tuple(map(np.asarray, tables))
            return summing(tuple(table.shape for table in tables), space, kept, selects)(tables, self.numbers)

        total = _applied(summed, [self._rounded(self._body(factor)) for factor in factors])
        if not places:
            return _applied(lambda table: table.reshape(table.shape[:free]), [total])
        spots = self._grid.spots(space[waits:free], [places.get(index, index) for index in step.indices[waits:]])
        return _applied(partial(self._added_at, space[:free]), [total, spots])

    def _added_at(self, shape: tuple[int, ...], table: Array, spots: Array) -> Array:
        total = np.full(math.prod(shape) + 1, self._zero)
        np.add.at(total, *(each.ravel() for each in np.broadcast_arrays(spots, table)))
        return total[:-1].reshape(shape)

    def _reduced(self, how: str, space: tuple[int, ...], free: int, table: Array) -> Array:
        table = np.broadcast_to(table, space).reshape(*space[:free], math.prod(space[free:]))
        if how == "prod":
            return table.prod(-1)
        if not table.shape[-1]:
            return self.numbers.array(np.full(space[:free], np.nan))
        top = table.min(-1, keepdims=True) if how == "min" else table.max(-1, keepdims=True)
        if how != "logsumexp":
            # NumPy passes over a NaN among objects.
            return np.where((table != table).any(-1), self.numbers.array(np.nan), top[..., 0])
        return top[..., 0] + self.numbers.apply("log", self.numbers.apply("exp", table - top).sum(-1))

    def _selects(self, factor: sp.Basic) -> bool:
        return self._absorbing or is_selector(factor)

    def _body(self, node: sp.Basic, rounds: bool = True) -> Table:
        """Its table on the grid. A maximum and a test of equality are not shaken, as both must find one number."""
        if (node, rounds) not in self._seen:
            table = self._node(node, rounds and not isinstance(node, sp.Eq | sp.Ne))
            self._seen[node, rounds] = table if callable(table) else np.asarray(table)
        return self._seen[node, rounds]

    def _node(self, node: sp.Basic, rounds: bool) -> Any:
        numbers, place = self.numbers, self._grid.place
        if isinstance(node, sp.Indexed | Scalar):
            name, indices = parts(node)
            if name not in self._cycle:
                return self._grid.read(self._values[name], indices, self._zero)
            flat, spots = self._cycle[name], _by_turn(self._grid.spots(self._values[name].shape, indices))
            return lambda turn: flat[spots(turn)]
        if not node.is_Number and is_whole(node):
            return numbers.array(np.asarray(place(node), float))
        if node.is_Symbol:
            return numbers.array(self.symbols[node])
        if node.is_Atom:
            number, loose = numbers.number(node), rounds and self.decimals and _is_rounded(node)
            return self._shaken(number, max(1e-17, numbers.epsilon)) if loose else number
        if isinstance(node, sp.KroneckerDelta | Within):
            a, b = map(place, node.args)
            return numbers.array(np.asarray((a >= 0) & (a < b) if isinstance(node, Within) else a == b, float))
        if isinstance(node, primitives.Defined):
            return self._body(_definition(node, numbers.precise), rounds)
        arguments = [self._body(argument, rounds) for argument in node.args]
        if choice := self._choice(node):
            return _applied(choice, arguments)
        table = _applied(self._function(node), arguments)
        return self._rounded(table) if rounds else table

    def _choice(self, node: sp.Basic) -> Callable[..., Array] | None:
        """A condition is 1, 0, or NaN if what it compares is undefined."""
        if isinstance(node, Relational):
            compare = COMPARISONS[type(node)]
            return lambda a, b: np.where((a == a) & (b == b), np.asarray(compare(a, b), dtype=float), np.nan)
        if type(node) in _LOGIC:
            return lambda *tests: reduce(_LOGIC[type(node)], tests)
        if isinstance(node, primitives.Where):
            undefined = self.numbers.array(np.nan)
            return lambda test, a, b: np.where(test == 1, a, np.where(test == 0, b, undefined))
        return (lambda test: 1 - test) if isinstance(node, sp.Not) else None

    def _function(self, node: sp.Basic) -> Callable[..., Array]:
        if node.is_Add:
            return _added
        if node.is_Mul:
            return partial(self._product, [n for n, factor in enumerate(node.args) if self._selects(factor)])
        if isinstance(node, primitives.Abstract):
            return partial(self._stand_in, node.stem, node.primes)
        name = node.label if isinstance(node, primitives.Primitive) else type(node).__name__.lower()
        if name in ("abs", "maximum", "minimum"):
            return getattr(np, name)
        return partial(self.numbers.apply, "power" if node.is_Pow else name)

    def _product(self, selecting: list[int], *factors: Array) -> Array:
        product = reduce(operator.mul, factors)
        if selecting and np.count_nonzero(product != product):
            return np.where(reduce(np.logical_or, (factors[n] == 0 for n in selecting)), self._zero, product)
        return product

    def _stand_in(self, stem: str, primes: int, z: Array) -> Array:
        """For an abstract function: three unrelated waves, which have no symmetry and obey no simple identity."""
        waves = np.random.default_rng(zlib.crc32(stem.encode())).uniform(0.3, 1.5, (3, 3))
        total: Any = 0
        for height, rate, phase in self.numbers.array(waves):
            wave = self.numbers.apply("cos" if primes % 2 else "sin", z * rate + phase)
            total = total + wave * (height * rate**primes * (-1) ** (primes // 2))
        return total

    def _call(self, step: Call) -> Table:
        shape, operands = lengths(step.shape, self.symbols), [self._values[name] for name in step.reads]

        def call(shape: tuple[int, ...], *operands: Array) -> Array:
            return called(self.numbers, step.function, shape, *map(self._shaken, operands))

        if step.name not in self._cycle:
            return call(shape, *operands)
        return lambda turn: call((1, *shape[1:]), *(operand[turn : turn + 1] for operand in operands))


def _added(*terms: Array) -> Array:
    return reduce(operator.add, terms)


def _by_turn(table: Table) -> Later:
    if callable(table):
        return table
    return (lambda turn: table[turn : turn + 1]) if np.ndim(table) and len(table) > 1 else lambda _: table


def _applied(function: Callable[..., Array], tables: Sequence[Table]) -> Table:
    """All that reads nothing of a cycle is worked out now, for every turn at once."""
    if not any(map(callable, tables)):
        return function(*tables)
    first, *rest = map(_by_turn, tables)
    if not rest:
        return lambda turn: function(first(turn))
    return lambda turn: function(first(turn), *[table(turn) for table in rest])


def uncertainty(
    steps: Sequence[Step],
    symbols: Symbols,
    values: Mapping[str, Array],
    numbers: Floats,
    *,
    decimals: bool = False,
    tries: int = 2,
) -> dict[str, Array]:
    """How far rounding may have moved each entry of `values`, the result of running the steps."""
    shake = np.random.default_rng(2)
    runs = [Interpreter(numbers, symbols, shake, decimals=decimals).run(steps, values) for _ in range(tries)]
    with np.errstate(all="ignore"):
        return {
            name: sum(abs(run[name] - value) for run in runs) * (2 / tries) + abs(value) * numbers.epsilon
            for name, value in ((step.name, values[step.name]) for step in steps)
        }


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
