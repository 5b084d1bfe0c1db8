"""Sums over indices: naming them, and collapsing Kronecker deltas."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain, count

import sympy as sp

from symgrad.ir.equations import Index, Shape, Term, entries, free_indices, parts
from symgrad.ir.ranges import Within, may_leave, step_of


def fresh_indices(sizes: Iterable[sp.Expr], taken: Container[str]) -> tuple[Index, ...]:
    """An index for each size, with names that are not taken."""
    names = (name for name in chain("ijklmnpqrs", (f"i{n}" for n in count(1))) if name not in taken)
    return tuple(Index(name, size) for size, name in zip(sizes, names))


def delta(a: Index, b: sp.Expr) -> sp.Expr:
    """δ_ab, where b may be a number. Along an axis of length 1, δ_a0 is always 1."""
    return sp.S.One if a.size == 1 and b == 0 else sp.KroneckerDelta(a, b)


def collapsed(term: Term, sums_to_one: Mapping[str, Shape] | None = None, *, shifts: bool = True) -> list[Term]:
    """The same sum, with its deltas used up where they can be, and no bound index that the body lacks.

    With `shifts`, δ(m, i + a) puts m − a for i. A stride or a look-up keeps its delta, as δ(m, 2i + a) does.
    `sums_to_one` gives the shapes of the arrays whose entries add up to 1 along the last axis.
    """
    body, over = term.body, term.over
    if body == 0:
        return []
    factors = sp.Mul.make_args(body)
    for factor in factors:
        if isinstance(factor, sp.KroneckerDelta) and (solution := _solved(factor, over, shifts)):
            gone, kept = solution
            rest = tuple(index for index in over if index != gone)
            body = Within(kept, gone.size) * sp.Mul(*(f for f in factors if f is not factor)).xreplace({gone: kept})
            return collapsed(Term(body, rest), sums_to_one, shifts=shifts)
    for factor in factors:
        if factor.is_Add and any(_has_bound_delta(piece, over) for piece in factor.args):
            others = sp.Mul(*(other for other in factors if other is not factor))
            pieces = (Term(piece * others, over) for piece in factor.args)
            return [found for piece in pieces for found in collapsed(piece, sums_to_one, shifts=shifts)]
    for index in over:
        users = [factor for factor in factors if factor.has(index)]
        total = len(users) == 1 and _is_whole_row(users[0], index, sums_to_one or {})
        if total or not users:
            rest = tuple(other for other in over if other != index)
            return collapsed(Term(body / users[0] if total else body * index.size, rest), sums_to_one, shifts=shifts)
    return [term]


def _is_whole_row(node: sp.Expr, index: Index, shapes: Mapping[str, Shape]) -> bool:
    """Whether the index takes the entry along all of a row that one of these arrays has."""
    if not (isinstance(node, sp.Indexed) and (shape := shapes.get(parts(node)[0]))):
        return False
    *row, last = node.indices
    return last == index and index.size == shape[-1] and not sp.Tuple(*row).has(index) and not may_leave(node, shapes)


def _solved(delta: sp.Expr, over: tuple[Index, ...], shifts: bool) -> tuple[Index, sp.Expr] | None:
    """A bound index that the delta fixes, and its value."""
    for index in reversed(over):
        for side, other in (delta.args, delta.args[::-1]):
            if side == index and index not in free_indices(other):
                return index, other
    gap = delta.args[0] - delta.args[1]
    steps = {index: step_of(gap, index) for index in over if index in free_indices(gap)} if shifts else {}
    if not steps or not all(step in (1, -1) for step in steps.values()):
        return None
    index, step = next(iter(steps.items()))
    return index, sp.expand(index - gap * step)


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
    """The deltas that tie a term's free indices, and the rest of it, with the later index of each replaced."""
    factors = sp.Mul.make_args(term.body)
    for factor in factors:
        if isinstance(factor, sp.KroneckerDelta) and free_indices(factor) <= set(indices) and not entries(factor):
            gap = factor.args[0] - factor.args[1]
            index = next((index for index in reversed(indices) if index in free_indices(gap)), None)
            if index is not None and (step := step_of(gap, index)) in (1, -1):
                value = sp.expand(index - gap * step)
                rest = sp.Mul(*(other for other in factors if other is not factor)).xreplace({index: value})
                deltas, remaining = split_deltas(Term(rest, term.over), indices)
                return [sp.KroneckerDelta(index, value), *deltas], remaining
    return [], term
