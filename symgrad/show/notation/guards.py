"""Saying where a formula holds. To the equations an entry outside its array is 0; a reader is told the range."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

import sympy as sp

from symgrad.calculus.primitives import Tied, Where
from symgrad.ir.equations import Index, entries, free_indices, parts
from symgrad.ir.ranges import Within, is_plain
from symgrad.show.notation.arrays import Arrays, facts
from symgrad.show.notation.folding import Applied, Array, Binder, Largest, LogSumExp, Product, Smallest, Summed

Known = tuple[sp.Expr, ...]  # each is at least 0
NEUTRAL = {Summed: sp.S.Zero, Product: sp.S.One, Largest: -sp.oo, LogSumExp: -sp.oo, Smallest: sp.oo}


class Range(sp.Basic):
    """`Range(place, low, high)` is the condition low ≤ place < high. An end that cannot be passed is infinite."""


class Understood(Range):
    """One that goes unsaid, since the loop's start tells it: with h₋₁ = 0, Uh_{t−1} needs no t ≥ 1."""


class Conditional(sp.Expr):
    is_commutative = is_real = True

    @property
    def body(self) -> sp.Expr:
        return self.args[0]

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return self.args[1:]


class Provided(Conditional):
    """The body where all the conditions hold, and otherwise 0."""


class Among(Conditional):
    """The body of a reduction that passes over the terms for which a condition fails."""


class Started(sp.Expr):
    """`Started(h[t − 1], start, t ≥ 1)` is the start at the first turn."""

    is_commutative = is_real = True


def provided(body: sp.Expr, conditions: Sequence[sp.Basic]) -> sp.Expr:
    if not conditions or body == 0:
        return body
    weight, rest = body.as_coeff_Mul()
    inner, own = (rest.body, rest.conditions) if isinstance(rest, Provided) else (rest, ())
    return weight * Provided(inner, *conditions, *own)


def is_ordinary(value: sp.Expr, arrays: Arrays) -> bool:
    """Whether it only reads whole axes and fixed places, outside any loop."""
    for node in entries(value):
        name, places = parts(node)
        shape = arrays.get(name) or tuple(getattr(place, "size", 0) for place in places)
        if name in arrays.loops or not is_plain(node, {name: shape}):
            return False
        if any(map(arrays.may_lack, places, arrays.get(name, ()))):
            return False
    return not _speaks_of_indices(value)


@lru_cache(maxsize=1 << 14)
def _speaks_of_indices(expr: sp.Basic) -> bool:
    """Whether an index is used other than as a subscript, or as a side of a plain delta."""
    if isinstance(expr, sp.Indexed):
        return False
    if isinstance(expr, sp.KroneckerDelta):
        return any(entries(side) or (side.args and free_indices(side)) for side in expr.args)
    if isinstance(expr, Applied):
        shifted = (place for place in expr.at if entries(place) or (place.args and free_indices(place)))
        return any(map(_speaks_of_indices, expr.operands)) or any(True for _ in shifted)
    inside = expr.args[:1] if isinstance(expr, Binder) else expr.args
    return isinstance(expr, Index | Within) or any(map(_speaks_of_indices, inside))


def guarded(value: sp.Expr, arrays: Arrays, *, deltas: bool = False) -> sp.Expr:
    """The same value, in which nothing is read outside its array but under a condition that says so.

    A delta in a sum becomes a condition too, unless the `deltas` are to be seen.
    """
    if is_ordinary(value, arrays):
        return value
    return _Guard(arrays, deltas).guarded(with_starts(_without_infinities(value), arrays), ())


def _without_infinities(value: sp.Expr) -> sp.Expr:
    """A term that a reduction passes over is infinite. It ties with nothing, and its exponential is 0."""
    for node in (*value.atoms(Tied), *value.atoms(sp.exp)) if value.has(sp.oo, -sp.oo) else ():
        terms = node.args[:1] if isinstance(node, Tied) else sp.Add.make_args(node.exp)
        ends = [-sp.oo, sp.oo] if isinstance(node, Tied) else [-sp.oo]
        if choice := next((term for term in terms if isinstance(term, Where) and term.args[2] in ends), None):
            finite = node.func(node.args[0] - choice + choice.args[1], *node.args[1:])
            return _without_infinities(value.xreplace({node: Where(choice.args[0], finite, 0)}))
    return value


def with_starts(value: sp.Expr, arrays: Arrays) -> sp.Expr:
    """h[t − 1] + δ(t, 0)·h₀ as one value."""
    found = {}
    for product in value.atoms(sp.Mul) if arrays.starts else ():
        for first in (f for f in product.args if isinstance(f, sp.KroneckerDelta) and 0 in f.args):
            turn = max(first.args, key=lambda side: side != 0)
            if isinstance(turn, Index):
                found[product] = first * (product / first).xreplace({turn: sp.S.Zero})
    value, found = value.xreplace(found), {}
    for node in entries(value):
        name, places = parts(node)
        if name in arrays.starts and arrays.lag(name, places) == 1:
            indices, start = arrays.starts[name]
            turn, start = places[0] + 1, start.xreplace(dict(zip(indices, places[1:])))
            first = sp.Add(*(sp.KroneckerDelta(turn, 0) * term for term in sp.Add.make_args(start)))
            found[node] = Started(node, start, Understood(turn, sp.S.One, sp.oo)) - first
    return value.xreplace(found)


def selection(expr: sp.Basic, otherwise: sp.Expr) -> tuple[sp.Expr, list[sp.Basic]] | None:
    """The body and the conditions, if this chooses by its indices between a body and `otherwise`."""
    if not (isinstance(expr, Where) and otherwise in expr.args[1:]):
        return None
    test, first, second = expr.args
    if not (_speaks_of_indices(test) or otherwise.is_infinite):
        return None
    body, test = (first, test) if second == otherwise else (second, sp.Not(test))
    return body, list(sp.And.make_args(test))


class _Guard:
    def __init__(self, arrays: Arrays, deltas: bool) -> None:
        self.arrays, self.deltas = arrays, deltas

    def guarded(self, expr: sp.Basic, known: Known) -> sp.Basic:
        if not expr.args or not isinstance(expr, sp.Expr):
            return expr.func(*(self.guarded(arg, known) for arg in expr.args)) if expr.args else expr
        conditions: list[sp.Basic] = []
        while chosen := next(((f, s) for f in sp.Mul.make_args(expr) if (s := selection(f, sp.S.Zero))), None):
            factor, (body, tests) = chosen
            expr = sp.Mul(*(body if other is factor else other for other in sp.Mul.make_args(expr)))
            conditions += map(self._plainly, tests)
        outside, known = known, known + _facts(conditions)
        for (place, size), understood in self._tests(expr).items():
            if any(self.arrays.at_least_zero(beyond) for beyond in (-1 - place, place - size)):
                return sp.S.Zero
            low = -sp.oo if self.arrays.at_least_zero(place, known) else sp.S.Zero
            high = sp.oo if self.arrays.at_least_zero(size - 1 - place, known) else size
            if low.is_finite or high != sp.oo:
                conditions.append(_range(Understood if understood else Range, place, low, high))
                known += _facts(conditions[-1:])
        return provided(self._inside(expr, known), self._needed(conditions, outside))

    def _plainly(self, condition: sp.Basic) -> sp.Basic:
        """t − 1 < 0 or t ≥ T as the range t < 1."""
        if isinstance(condition, sp.Or):
            never = (part for part in condition.args if any(self.arrays.at_least_zero(-1 - f) for f in facts(part)))
            possible = set(condition.args).difference(never)
            condition = sp.Or(*possible) if possible else condition
        if len(rooms := facts(condition)) == len(indices := free_indices(condition)) == 1:
            (index,), (room,) = indices, rooms
            if not free_indices(room - index):
                return Range(index, index - room, sp.oo)
            if not free_indices(room + index):
                return Range(index, -sp.oo, room + index + 1)
        return condition

    def _implied(self, condition: sp.Basic, known: Known) -> bool:
        rooms = () if isinstance(condition, sp.And) else _facts([condition])
        return bool(rooms) and all(self.arrays.at_least_zero(room, known) for room in rooms)

    def _needed(self, conditions: Sequence[sp.Basic], known: Known) -> list[sp.Basic]:
        """Without any that the others imply."""
        kept = list(dict.fromkeys(conditions))
        for condition in sorted(kept, key=lambda each: isinstance(each, Understood)):
            if self._implied(condition, known + _facts(other for other in kept if other != condition)):
                kept.remove(condition)
        return _in_ranges(kept)

    def _inside(self, expr: sp.Expr, known: Known) -> sp.Expr:
        """Once all its own tests are passed."""
        if isinstance(expr, Within):
            return sp.S.One
        if isinstance(expr, sp.KroneckerDelta) and not entries(expr):
            gaps = (a - b - 1 for a, b in (expr.args, expr.args[::-1]))
            return sp.S.Zero if any(self.arrays.at_least_zero(gap, known) for gap in gaps) else expr
        if isinstance(expr, sp.Indexed | sp.KroneckerDelta) or not expr.args:
            return expr
        if isinstance(expr, Started) and self._implied(expr.args[2], known):
            return expr.args[0]
        if isinstance(expr, Started):
            return Started(expr.args[0], self.guarded(expr.args[1], known), expr.args[2])
        if isinstance(expr, Provided):
            return provided(self.guarded(expr.body, known + _facts(expr.conditions)), expr.conditions)
        if isinstance(expr, Where):
            test, first, second = expr.args
            sides = ((first, test), (second, sp.Not(test)))
            return Where(self.guarded(test, known), *(self.guarded(v, known + _facts([t])) for v, t in sides))
        if isinstance(expr, Binder) and not isinstance(expr, Array):
            return self._reduced(expr, known)
        return expr.func(*(self.guarded(arg, known) for arg in expr.args))

    def _reduced(self, expr: Binder, known: Known) -> sp.Expr:
        if not isinstance(expr, Summed):
            body, tests = selection(expr.body, NEUTRAL[type(expr)]) or (expr.body, [])
            body, tests = self.guarded(body, known + _facts(tests)), self._needed(tests, known)
            return expr.func(Among(body, *tests) if tests else body, *expr.over)
        # δ(m, 2i + a) chooses the terms, and in each of them x[2i + a] is x[m].
        factors = sp.Mul.make_args(expr.body)
        deltas = [f for f in factors if isinstance(f, sp.KroneckerDelta) and f.has(*expr.over) and not self.deltas]
        equal = [sorted(delta.args, key=lambda side: (not side.has(*expr.over), not side.args)) for delta in deltas]
        same = {long: short for long, short in equal if long.args and not entries(long) and isinstance(short, Index)}
        body = sp.Mul(*(factor for factor in factors if factor not in deltas)).xreplace(same)
        weight, body = self.guarded(body, known).as_coeff_Mul()
        if weight == 0:
            return weight
        body, tests = (body.body, list(body.conditions)) if isinstance(body, Provided) else (body, [])
        tests = [*(sp.Eq(*sides, evaluate=False) for sides in equal), *tests]
        varies = bool(same) and not free_indices(body).isdisjoint(expr.over)
        constant = [f for f in sp.Mul.make_args(body) if varies and free_indices(f).isdisjoint(expr.over)]
        body = sp.Mul(*(factor for factor in sp.Mul.make_args(body) if factor not in constant))
        return sp.Mul(weight, *constant, Summed(Among(body, *tests) if tests else body, *expr.over))

    def _tests(self, expr: sp.Basic) -> dict[tuple[sp.Expr, sp.Expr], bool]:
        """Each place, with its axis's size, outside which `expr` is 0; and whether a loop's start says as much."""
        if isinstance(expr, Within):
            return {expr.args: False}
        if isinstance(expr, sp.Indexed):
            name, places = parts(expr)
            told = bool(self.arrays.lag(name, places)) and name not in self.arrays.starts
            return {
                (place, size): told and not axis
                for axis, (place, size) in enumerate(zip(places, self.arrays.get(name, ())))
                if self.arrays.may_lack(place, size)
            }
        if isinstance(expr, Summed):
            return {test: told for test, told in self._tests(expr.body).items() if not test[0].has(*expr.over)}
        if expr.is_Pow and expr.exp.is_positive:
            return self._tests(expr.base)
        if not (expr.is_Mul or expr.is_Add):
            return {}
        each = [self._tests(arg) for arg in expr.args]
        holds = any if expr.is_Mul else all
        shared = (test for tests in each for test in tests if holds(test in other for other in each))
        return {test: holds(other.get(test, False) for other in each) for test in shared}


def _range(kind: type[Range], place: sp.Expr, low: sp.Expr, high: sp.Expr) -> Range:
    """K ≤ m < 2K reads better than 0 ≤ m − K < K."""
    if len(indices := free_indices(place)) == 1 and not free_indices(shift := place - min(indices, key=str)):
        place, low, high = (end if end.is_infinite else sp.expand(end - shift) for end in (place, low, high))
    return kind(place, low, high)


def _facts(conditions: Iterable[sp.Basic]) -> Known:
    found: list[sp.Expr] = []
    for condition in conditions:
        if isinstance(condition, Range):
            place, low, high = condition.args
            found += [place - low] * (low != -sp.oo) + [high - 1 - place] * (high != sp.oo)
        else:
            found += facts(condition)
    return tuple(found)


def _in_ranges(conditions: Sequence[sp.Basic]) -> list[sp.Basic]:
    """With 0 ≤ u and u < N as one."""
    found = list(conditions)
    for above in (each for each in conditions if type(each) is Range and each.args[2] == sp.oo):
        if below := next((c for c in found if type(c) is Range and c.args[:2] == (above.args[0], -sp.oo)), None):
            found[found.index(above)] = Range(*above.args[:2], below.args[2])
            found.remove(below)
    for above in conditions:
        if isinstance(above, sp.Ge | sp.Le) and not entries(above):
            below = next((c for c in found if isinstance(c, sp.Lt | sp.Gt) and c.lts == above.gts), None)
            if below is not None and free_indices(above.gts):
                found[found.index(above)] = Range(above.gts, above.lts, below.gts)
                found.remove(below)
    return found
