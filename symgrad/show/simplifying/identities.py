"""What a derivative's functions, signs and brackets should look like."""

from collections.abc import Iterable
from itertools import permutations

import sympy as sp

from symgrad.calculus.primitives import Abs, Group, LogSoftplus, Sign, Softplus, Step, Where
from symgrad.calculus.slopes import mirrored_sigmoids
from symgrad.calculus.spellings import wild
from symgrad.ir.equations import Index, entries, free_indices, parts
from symgrad.ir.ranges import is_inside
from symgrad.show.notation.arrays import Arrays, facts
from symgrad.show.notation.folding import Applied, Array, Binder, Summed, axes
from symgrad.show.notation.form import is_guard
from symgrad.show.notation.guards import Conditional, guarded, is_ordinary
from symgrad.show.simplifying.algebra import effort, is_leaf, mapped


def usual(value: sp.Expr, arrays: Arrays) -> sp.Expr:
    """With the textbook's slopes of a hinge, log |u|, ⊗ and expm, and σ(−u) as 1 − σ(u) beside σ(u)."""
    if value.has(Where, Sign):
        value = mapped(value, lambda part: _without_choice(_settled(part, arrays)))
    if value.has(sp.KroneckerDelta):
        value = mapped(value, lambda part: _commuting(_by_digits(part), arrays))
    if any(not power.exp.is_number for power in value.atoms(sp.Pow)):
        value = mapped(value, _with_one_power)
    return value.xreplace(mirrored_sigmoids(value))


def goes_by_logs(value: sp.Expr) -> bool:
    """Whether it has a power of a sigmoid as the exponential of its log."""
    return any(each.has(Softplus, LogSoftplus) for each in value.atoms(sp.exp))


def _with_one_power(expr: sp.Expr) -> sp.Expr:
    """u·(γ·u^(γ − 1) − u^γ/p) as u^γ·(γ − u/p). With no u^(γ − 1) left, its guard for u = 0 can go."""
    for total in (factor for factor in expr.args if factor.is_Add) if expr.is_Mul else ():
        terms = [term.replace(is_guard, lambda guard: guard.args[2]) for term in total.args]
        for power in (each for each in sp.Mul.make_args(terms[0]) if each.is_Pow and not each.exp.is_number):
            shared = power.base ** power.exp.as_coeff_Add()[1]
            inner = sp.Add(*(sp.powsimp(term * expr / total / shared, combine="exp") for term in terms))
            left = (each.exp for each in inner.atoms(sp.Pow) if each.base == power.base)
            if all(each.is_Integer and each > 0 for each in left) and _keeps_guards(total, power.base):
                return min(expr, shared * inner, key=effort)
    return expr


def _keeps_guards(total: sp.Expr, base: sp.Expr) -> bool:
    """Whether each guard in it is for an exponent of this base."""
    guards = [each for each in total.atoms(Where) if is_guard(each)]
    exponents = {each.exp + 1 for each in total.atoms(sp.Pow) if each.base == base}
    return all(guard.args[0].lhs in exponents for guard in guards)


def _settled(expr: sp.Expr, arrays: Arrays) -> sp.Expr:
    """Without a condition that its indices always meet."""
    rooms = facts(expr.args[0]) if isinstance(expr, Where) and expr.args[0].is_Relational else ()
    return expr.args[1] if rooms and all(map(arrays.at_least_zero, rooms)) else expr


def _without_choice(expr: sp.Expr) -> sp.Expr:
    for sign in (factor for factor in expr.args if isinstance(factor, Sign)) if expr.is_Mul else ():
        if sign.args[0] in expr.args:
            return expr / sign / sign.args[0] * Abs(sign.args[0])
    if not (isinstance(expr, Where) and entries(expr.args[0])):
        return expr
    test, first, second = expr.args
    if isinstance(test, sp.Gt | sp.Lt) and second == 0 and not wild(first.as_independent(*entries(first))[1]):
        return Step(test.gts - test.lts) * first
    if isinstance(test, sp.Eq) and test.rhs == first == 0:
        # At 0, log |u| has no value, and so no slope to guard.
        u = test.lhs
        if {Sign(u), 1 / Abs(u)} <= set(sp.Mul.make_args(second)):
            return second * Abs(u) / Sign(u) / u
    return expr


def _by_digits(expr: sp.Expr) -> sp.Expr:
    """δ(iN + j, kN + l) is δ(i, k)·δ(j, l), where j and l are below N."""
    if not isinstance(expr, sp.KroneckerDelta) or entries(expr):
        return expr
    gap = sp.expand(expr.args[0] - expr.args[1])
    indices = sorted(free_indices(gap), key=str)
    for i, k, j, last in permutations(indices) if len(indices) == 4 else ():
        if j.size == last.size and gap == sp.expand((i - k) * j.size + j - last):
            return sp.KroneckerDelta(i, k) * sp.KroneckerDelta(j, last)
    return expr


def _commuting(expr: sp.Expr, arrays: Arrays) -> sp.Expr:
    """The upper right block of expm([A, cI; 0, A]) is c·expm(A)."""
    if not (isinstance(expr, Applied) and expr.function == "expm" and (half := expr.lengths[0] / 2).is_integer):
        return expr
    (whole,), at = expr.operands, (expr.at[0], expr.at[1] - half)
    i, j = axes((half, half))
    corners = (whole.at((i + down, j + across)) for down in (0, half) for across in (0, half))
    first, above, below, last = (guarded(corner, arrays) for corner in corners)
    scale = above / sp.KroneckerDelta(i, j)
    plain = first == last and below == 0 and is_ordinary(first, arrays) and not first.has(Conditional)
    if not plain or free_indices(scale) & {i, j} or not all(is_inside(place, half) for place in at):
        return expr
    return scale * Applied.of("expm", [Array.of(first, (i, j))], (half, half), at)


def _outline(expr: sp.Basic) -> object:
    """What it is, whatever its indices are called."""
    if isinstance(expr, sp.Indexed):
        return parts(expr)[0], *(place for place in expr.indices if place.is_Number)
    if isinstance(expr, Binder):
        return _outline(expr.body), None
    if is_leaf(expr):
        return Index if isinstance(expr, Index) else expr
    return expr.func, frozenset(map(_outline, expr.args))


def _weights(total: sp.Expr) -> dict[object, sp.Expr]:
    return {_outline(core): weight for weight, core in (term.as_coeff_Mul() for term in total.args)}


class Brackets:
    """SymPy multiplies −2(1 − x) out, and turns x − μ round. This puts back the sums that the forward pass has."""

    def __init__(self, forward: Iterable[sp.Expr]) -> None:
        self.written: dict[frozenset[object], list[dict[object, sp.Expr]]] = {}
        for total in (total for value in forward for total in value.atoms(sp.Add) if len(total.args) == 2):
            if len(weights := _weights(total)) == 2:
                self.written.setdefault(frozenset(weights), []).append(weights)

    def restored(self, value: sp.Expr) -> sp.Expr:
        if not value.has(sp.Add):
            return value
        value = mapped(value, self._restored, lambda part: not isinstance(part, sp.KroneckerDelta | sp.Indexed))
        return self._without_minus(value, anyhow=True)

    def _restored(self, expr: sp.Expr) -> sp.Expr:
        # A sum with no array in it is arithmetic on indices, which must stay open to reasoning about ranges.
        if not expr.is_Add or not 2 < len(expr.args) <= 6 or not entries(expr):
            return self._without_minus(expr)
        for place, first in enumerate(expr.args):
            for pair in (first + second for second in expr.args[:place]):
                if (times := self._multiple(pair)) and abs(times) != 1 and pair.as_coeff_Add()[0] != 0:
                    return expr - pair + times * Group(pair / times)
        return expr

    def _multiple(self, total: sp.Expr) -> sp.Expr | None:
        """The number by which this is a multiple of a sum that was written. A positive one is preferred."""
        own = _weights(total)
        ratios = ({own[key] / weights[key] for key in own} for weights in self.written.get(frozenset(own), ()))
        return max((ratio.pop() for ratio in ratios if len(ratio) == 1), default=None)

    def _without_minus(self, expr: sp.Expr, anyhow: bool = False) -> sp.Expr:
        """−(μ − x)/σ² as (x − μ)/σ². `anyhow`, it also turns a difference that the forward pass lacks."""
        turned = self._turned(expr, anyhow) if expr.is_Mul and expr.as_coeff_Mul()[0] < 0 else None
        return expr if turned is None else -turned

    def _turned(self, expr: sp.Expr, anyhow: bool) -> sp.Expr | None:
        """Minus the value, by turning a difference round."""
        if expr.is_Add and len(expr.args) == 2:
            if (times := self._multiple(expr)) is not None:
                return -expr if times < 0 else None
            plain = expr.as_coeff_Add()[0] == 0 and sum(bool(term.as_coeff_Mul()[0] < 0) for term in expr.args) == 1
            return -expr if anyhow and plain else None
        if isinstance(expr, Summed) and (body := self._turned(expr.body, anyhow)) is not None:
            return Summed(body, *expr.over)
        for factor in expr.args if expr.is_Mul else ():
            if (turned := self._turned(factor, anyhow)) is not None:
                return sp.Mul(*(turned if other is factor else other for other in expr.args))
        return None
