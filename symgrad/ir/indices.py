"""Sums over indices: naming them, and collapsing Kronecker deltas."""

from collections.abc import Container, Iterable, Sequence
from itertools import chain, count

import sympy as sp

from symgrad.ir.equations import Index, Term, free_indices, parts


def fresh_indices(sizes: Iterable[sp.Expr], taken: Container[str]) -> tuple[Index, ...]:
    """An index for each size, with names that are not taken."""
    names = (name for name in chain("ijklmnpqrs", (f"i{n}" for n in count(1))) if name not in taken)
    return tuple(Index(name, size) for size, name in zip(sizes, names))


def delta(a: Index, b: sp.Expr) -> sp.Expr:
    """δ_ab, where b may be a number. Along an axis of length 1, δ_a0 is always 1."""
    return sp.S.One if a.size == 1 and b == 0 else sp.KroneckerDelta(a, b)


def collapsed(term: Term, sums_to_one: Container[str] = ()) -> list[Term]:
    """The same sum, with every delta on a bound index used up, and no bound index that the body lacks."""
    body, over = term.body, term.over
    if body == 0:
        return []
    factors = sp.Mul.make_args(body)
    for factor in factors:
        if isinstance(factor, sp.KroneckerDelta) and (gone := [index for index in over if index in factor.args]):
            kept = factor.args[1] if factor.args[0] == gone[-1] else factor.args[0]
            rest = tuple(index for index in over if index != gone[-1])
            return collapsed(Term(body.xreplace({gone[-1]: kept}), rest), sums_to_one)
    for factor in factors:
        if factor.is_Add and any(_has_bound_delta(piece, over) for piece in factor.args):
            others = sp.Mul(*(other for other in factors if other is not factor))
            return [found for piece in factor.args for found in collapsed(Term(piece * others, over), sums_to_one)]
    for index in over:
        users = [factor for factor in factors if factor.has(index)]
        total = len(users) == 1 and isinstance(users[0], sp.Indexed) and parts(users[0])[0] in sums_to_one
        if total or not users:
            rest = tuple(other for other in over if other != index)
            return collapsed(Term(body / users[0] if total else body * index.size, rest), sums_to_one)
    return [term]


def _has_bound_delta(product: sp.Expr, over: tuple[Index, ...]) -> bool:
    return any(isinstance(factor, sp.KroneckerDelta) and factor.has(*over) for factor in sp.Mul.make_args(product))


def renamed(term: Term, old: Sequence[Index], new: Sequence[Index], taken: Iterable[str] = ()) -> Term:
    """The term with the free indices `old` called `new`, and its bound indices moved out of their way."""
    names = {index.name for index in new}
    clashing = [index for index in term.over if index.name in names]
    moved = fresh_indices((index.size for index in clashing), {*names, *taken, *(index.name for index in term.over)})
    change = dict(zip((*old, *clashing), (*new, *moved)))
    return Term(term.body.xreplace(change), tuple(change.get(index, index) for index in term.over))


def split_deltas(term: Term, indices: Sequence[Index]) -> tuple[list[sp.Expr], Term]:
    """The deltas that tie a term's free indices, and the rest of it, with each tied index replaced."""
    for factor in sp.Mul.make_args(term.body):
        if isinstance(factor, sp.KroneckerDelta) and free_indices(factor) <= set(indices):
            for index, value in (factor.args, factor.args[::-1]):
                if index in indices and getattr(value, "size", index.size) == index.size:
                    deltas, rest = split_deltas(Term(term.body.xreplace({index: value}), term.over), indices)
                    return [factor, *deltas], rest
    return [], term
