"""The reverse rules of the matrix functions that have no index form (Giles 2008; Murray 2016 for Cholesky).

A `Call` is one of these, or of those in `spectral.py`. Its operands and its result share any leading axes.

| function | reads | meaning |
|---|---|---|
| `inv`, `det`, `logdet` | A | A⁻¹, det A, log det A |
| `logabsdet`, `signdet` | A | the log of the size, and the sign of det A |
| `solve` | A, B | A⁻¹B, for a vector or matrix B |
| `cholesky` | A | the lower triangular L with LLᵀ = (A + Aᵀ)/2 |
| `tril` | A | A with zeros above its diagonal |
| `cofactor` | A | det(A)·A⁻ᵀ, which is defined where A is singular too; its own rule needs A⁻¹ |
| `expm` | A | the matrix exponential |
"""

from collections.abc import Callable, Mapping

import sympy as sp

from symgrad.calculus import spectral
from symgrad.calculus.rules import OF_VECTORS, Rule
from symgrad.ir.equations import Call, Index, Shape, Step, Term

Shares = dict[str, tuple[tuple[Index, ...], tuple[Term, ...]]]


def pull_back(
    call: Call, C_bar: str, shapes: Mapping[str, Shape], fresh_name: Callable[[], str]
) -> tuple[list[Step], Shares]:
    """The extra steps that a call's rule needs, and the terms that it adds to each input's bar."""
    rule = Rule(call, C_bar, shapes, fresh_name)
    i, j = Index("i", rule.rows), Index("j", rule.columns)
    if call.function == "solve":
        return rule.steps, _solve(rule, i, j)
    if call.function in OF_VECTORS:
        return rule.steps, {call.reads[0]: ((*rule.leading, i), spectral.share_of_vector(rule, i))}
    terms = spectral.share(rule, i, j) if call.function in spectral.FUNCTIONS else (_share(rule, i, j),)
    return rule.steps, {call.reads[0]: ((*rule.leading, i, j), terms)}


def _share(rule: Rule, i: Index, j: Index) -> Term:
    A, C, C_bar, shape = rule.A, rule.C, rule.C_bar, (i.size, j.size)
    k, l = Index("k", i.size), Index("l", i.size)
    match rule.call.function:
        case "inv":
            return Term(-C(k, i) * C_bar(k, l) * C(j, l), (k, l))
        case "det":
            return Term(C_bar() * rule.applied("cofactor", shape, A)(i, j))
        case "signdet":
            return Term(sp.S.Zero)
        case "logdet" | "logabsdet":
            return Term(C_bar() * rule.applied("inv", shape, A)(j, i))
        case "cofactor":
            inverse = rule.applied("inv", shape, A)
            along, across = C_bar(k, l) * C(k, l) * inverse(j, i), -C(i, l) * C_bar(k, l) * inverse(j, k)
            return Term(rule.array((i, j), Term(along, (k, l)), Term(across, (k, l)))(i, j))
        case "tril":
            return Term(rule.applied("tril", shape, C_bar)(i, j))
        case "cholesky":
            Q = rule.applied("tril", shape, rule.array((i, j), Term(C(k, i) * C_bar(k, j), (k,))))
            S = rule.array((i, j), Term(Q(i, j) + Q(j, i) - sp.KroneckerDelta(i, j) * Q(i, i)))
            inverse = rule.applied("inv", shape, C)
            return Term(inverse(k, i) * S(k, l) * inverse(l, j) / 2, (k, l))
        case "expm":
            # The top right block of expm([[Aᵀ, C̄], [0, Aᵀ]]) (Mathias 1996). An entry outside its array is 0.
            n = i.size
            k, l = Index("k", 2 * n), Index("l", 2 * n)
            block = rule.array((k, l), Term(A(l, k) + A(l - n, k - n)), Term(C_bar(k, l - n)))
            return Term(rule.applied("expm", (2 * n, 2 * n), block)(i, j + n))
    raise ValueError(f"{rule.call.function} cannot be differentiated")


def _solve(rule: Rule, i: Index, j: Index) -> Shares:
    A, B = rule.call.reads
    shape = rule.call.shape[len(rule.leading) :]
    B_bar = rule.applied("solve", shape, rule.array((i, j), Term(rule.A(j, i))), rule.C_bar)
    column = tuple(Index("n", size) for size in shape[1:])
    share = Term(-B_bar(i, *column) * rule.C(j, *column), column)
    if A == B:
        return {A: ((*rule.leading, i, j), (share, Term(B_bar(i, j))))}
    return {A: ((*rule.leading, i, j), (share,)), B: ((*rule.leading, i, *column), (Term(B_bar(i, *column)),))}
