"""The reverse rules of the matrix functions that have no index form (Giles 2008; Murray 2016 for Cholesky).

A `Call` is one of these:

| function | reads | meaning |
|---|---|---|
| `inv`, `det`, `logdet` | A | A⁻¹, det A, log det A |
| `logabsdet`, `signdet` | A | the log of the size, and the sign of det A |
| `solve` | A, B | A⁻¹B, for a vector or matrix B |
| `cholesky` | A | the lower triangular L with LLᵀ = (A + Aᵀ)/2 |
| `tril` | A | A with zeros above its diagonal |
| `cofactor` | A | det(A)·A⁻ᵀ, which is defined where A is singular too; its own rule needs A⁻¹ |
"""

from collections.abc import Callable, Mapping

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entry

Shares = dict[str, tuple[tuple[Index, ...], tuple[Term, ...]]]


def pull_back(
    call: Call, C_bar: str, shapes: Mapping[str, Shape], fresh_name: Callable[[], str]
) -> tuple[list[Step], Shares]:
    """The extra steps that a call's rule needs, and the terms that it adds to each input's bar."""
    A, C = call.reads[0], call.name
    square = shapes[A]
    i, k, l = (Index(name, square[0]) for name in "ikl")
    j = Index("j", square[1])
    steps: list[Step] = []

    def matrix(*terms: Term) -> str:
        steps.append(Equation(fresh_name(), (i, j), terms))
        return steps[-1].name

    def applied(function: str, *reads: str) -> str:
        steps.append(Call(fresh_name(), shapes.get(reads[-1], call.shape), function, reads))
        return steps[-1].name

    others: Shares = {}
    match call.function:
        case "inv":
            share = Term(-entry(C, k, i) * entry(C_bar, k, l) * entry(C, j, l), (k, l))
        case "det":
            share = Term(entry(C_bar) * entry(applied("cofactor", A), i, j))
        case "signdet":
            share = Term(sp.S.Zero)
        case "logdet" | "logabsdet":
            share = Term(entry(C_bar) * entry(applied("inv", A), j, i))
        case "cofactor":
            inverse = applied("inv", A)
            along = entry(C_bar, k, l) * entry(C, k, l) * entry(inverse, j, i)
            share = Term(
                entry(
                    matrix(
                        Term(along, (k, l)), Term(-entry(C, i, l) * entry(C_bar, k, l) * entry(inverse, j, k), (k, l))
                    ),
                    i,
                    j,
                )
            )
        case "tril":
            share = Term(entry(applied("tril", C_bar), i, j))
        case "solve":
            B_bar = applied("solve", matrix(Term(entry(A, j, i))), C_bar)
            column = tuple(Index("n", size) for size in call.shape[1:])
            share = Term(-entry(B_bar, i, *column) * entry(C, j, *column), column)
            others[call.reads[1]] = ((i, *column), (Term(entry(B_bar, i, *column)),))
        case "cholesky":
            Q = applied("tril", matrix(Term(entry(C, k, i) * entry(C_bar, k, j), (k,))))
            S = matrix(Term(entry(Q, i, j) + entry(Q, j, i) - sp.KroneckerDelta(i, j) * entry(Q, i, i)))
            inverse = applied("inv", C)
            share = Term(entry(inverse, k, i) * entry(S, k, l) * entry(inverse, l, j) / 2, (k, l))
        case _:
            raise ValueError(f"{call.function} cannot be differentiated")
    if A in others:
        # solve(A, A): both shares go to the one bar.
        indices, (term,) = others[A]
        return steps, {A: ((i, j), (share, Term(term.body.xreplace({indices[1]: j}))))}
    return steps, {A: ((i, j), (share,)), **others}
