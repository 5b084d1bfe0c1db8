"""Multiplying out and factorising, through sums over indices too."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count, product
from math import prod

import sympy as sp

from symgrad.ir.equations import Index, free_indices
from symgrad.show.notation.folding import Applied, Binder, Summed, letter, summed

_MOST_TERMS = 32
Rule = Callable[[sp.Expr], sp.Expr]


class TooManyTerms(Exception):
    pass


@lru_cache(maxsize=1 << 14)
def effort(expr: sp.Basic) -> int:
    """How much there is to read."""
    if isinstance(expr, Binder):
        return effort(expr.body) + 1
    if isinstance(expr, Applied):
        return sum(map(effort, expr.operands))
    if expr.is_Number:
        return 1
    if is_leaf(expr):
        return 3
    if expr.is_Mul:
        return sum(effort(factor) for factor in expr.args if not factor.is_Number)
    return sum(map(effort, expr.args)) + expr.is_Function


def is_leaf(expr: sp.Basic) -> bool:
    return not expr.args or isinstance(expr, sp.Indexed | sp.KroneckerDelta)


def _fresh(over: Iterable[Index], around: sp.Basic) -> tuple[Index, ...]:
    taken = {index.name.partition(":")[0] for index in free_indices(around)}
    names = (name for n in count() if (name := f"open{n}") not in taken)
    return tuple(Index(f"{name}:{letter(index)}", index.size) for index, name in zip(over, names))


@lru_cache(maxsize=1 << 12)
def unbound(binder: Binder) -> tuple[sp.Expr, tuple[Index, ...]]:
    """Its body and indices, under names that no sum put into the body can capture."""
    over = _fresh(binder.over, binder)
    return binder.at(over), over


def mapped(expr: sp.Basic, rule: Rule, enters: Callable[[sp.Basic], bool] = lambda _: True) -> sp.Basic:
    """With the rule applied to each part, from the inside out. It looks into only the parts that it `enters`."""
    if not is_leaf(expr) and not isinstance(expr, Applied) and enters(expr):
        if isinstance(expr, Binder):
            body, over = unbound(expr)
            if (new := mapped(body, rule, enters)) != body:
                expr = summed(new, over) if isinstance(expr, Summed) else expr.of(new, over)
        elif (args := tuple(mapped(arg, rule, enters) for arg in expr.args)) != expr.args:
            expr = expr.func(*args)
    return rule(expr) if isinstance(expr, sp.Expr) else expr


def is_polynomial(expr: sp.Basic) -> bool:
    """Whether its parts are only added and multiplied."""
    return (
        expr.is_Add or expr.is_Mul or isinstance(expr, Summed) or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)
    )


@lru_cache(maxsize=1 << 12)
def unlettered(expr: sp.Expr) -> sp.Expr:
    """Sums that differ only in their author's letters are equal."""
    bound = (index for binder in expr.atoms(Binder) for index in binder.over)
    return expr.xreplace({index: Index(index.name.partition(":")[0] + ":", index.size) for index in bound})


def alike(expr: sp.Expr) -> sp.Expr:
    """With equal sums in the same letters, so that they can cancel."""
    first: dict[sp.Expr, sp.Expr] = {}
    sums = sorted(expr.atoms(Summed), key=sp.default_sort_key)
    same = {each: first.setdefault(unlettered(each), each) for each in sums}
    # A sum that stood for itself would hide the sums inside it.
    return expr.xreplace({each: other for each, other in same.items() if other != each})


def monomials(expr: sp.Expr) -> list[sp.Expr]:
    """Its terms when it is multiplied out, before any cancel. It may raise `TooManyTerms`."""
    if expr.is_Add:
        found = [term for arg in expr.args for term in monomials(arg)]
    elif expr.is_Mul:
        each = [monomials(arg) for arg in expr.args]
        if prod(map(len, each)) > _MOST_TERMS:
            raise TooManyTerms
        found = [sp.Mul(*factors) for factors in product(*each)]
    elif isinstance(expr, Summed):
        body, over = unbound(expr)
        found = [summed(term, over) for term in monomials(body)]
    else:
        found = [expr]
    if len(found) > _MOST_TERMS:
        raise TooManyTerms
    return found


def opened(expr: sp.Expr) -> sp.Expr:
    return alike(sp.Add(*monomials(expr)))


def _powers(term: sp.Expr) -> dict[tuple[sp.Expr, bool], sp.Expr]:
    """The exponent of each factor, by its base and whether it divides."""
    pairs = (f.args if f.is_Pow and f.exp.is_Rational else (f, sp.S.One) for f in sp.Mul.make_args(term))
    return {(base, bool(exponent < 0)): exponent for base, exponent in pairs if not base.is_Number or exponent != 1}


def _shared(terms: Sequence[sp.Expr], key: tuple[sp.Expr, bool], freely: bool) -> sp.Expr | None:
    """The power of this base that the terms all have, if it may be taken out of them."""
    exponents = [_powers(term)[key] for term in terms]
    least = min(exponents, key=abs)
    factor, own = key[0] ** least, free_indices(key[0])
    # A vector taken out of a matrix would have to be written as a diagonal matrix.
    if not freely and own and own < free_indices(sp.Tuple(*(term / factor for term in terms))):
        return None
    return factor if all((exponent - least).is_Integer for exponent in exponents) else None


def common(total: sp.Expr, freely: bool = False) -> sp.Expr:
    """With what all its terms share taken out. Taking `freely` has no regard for the matrix form."""
    if not total.is_Add:
        return total
    keys = [key for key in _powers(total.args[0]) if all(key in _powers(term) for term in total.args)]
    shared = sp.Mul(*(_shared(total.args, key, freely) or 1 for key in keys))
    return shared * sp.Add(*(term / shared for term in total.args))


def factored(total: sp.Expr, freely: bool = False) -> sp.Expr:
    """A sum of monomials, with the factor that most of them share taken out first."""
    terms = sp.Add.make_args(total)
    for key, sharers in Counter(key for term in terms for key in _powers(term)).most_common():
        group = [term for term in terms if key in _powers(term)]
        if sharers > 1 and (factor := _shared(group, key, freely)) is not None:
            inner = factored(sp.Add(*(term / factor for term in group)), freely)
            return factor * inner + factored(total - sp.Add(*group), freely)
    return _under_one_sum(total, freely)


def _under_one_sum(total: sp.Expr, freely: bool) -> sp.Expr:
    """Σ x·h − Σ x·y as Σ x·(h − y)."""
    groups: dict[tuple[sp.Expr, ...], list[tuple[sp.Expr, Summed]]] = {}
    for term in sp.Add.make_args(total):
        if sums := [factor for factor in sp.Mul.make_args(term) if isinstance(factor, Summed)]:
            widest = max(sums, key=lambda each: len(free_indices(each)))
            groups.setdefault(tuple(index.size for index in widest.over), []).append((term, widest))
    for group in (group for group in groups.values() if len(group) > 1):
        over, apart = _fresh(group[0][1].over, total), sp.Add(*(term for term, _ in group))
        bodies = (term / each * each.at(over) for term, each in group)
        inner = factored(sp.Add(*bodies), freely)
        if inner.is_Mul and effort(joined := summed(inner, over)) < effort(apart) - 2:
            total = total - apart + joined
    return total


def _shortest(expr: sp.Expr) -> sp.Expr:
    if not expr.is_Add:
        return expr
    ways = [expr, common(expr)]
    try:
        terms = monomials(expr)
    except TooManyTerms:
        terms = []
    # Where nothing cancels, the terms are the chain rule's, and are best left as they came.
    if len(sp.Add.make_args(total := alike(sp.Add(*terms)))) < len(terms):
        ways.append(factored(total))
    return min(ways, key=effort)


@lru_cache(maxsize=1 << 12)
def shortened(expr: sp.Expr) -> sp.Expr:
    """With terms that cancel gone, and common factors taken out, wherever that leaves less to read."""
    return mapped(expr, _shortest) if expr.has(sp.Add) else expr
