"""The reverse rules of eigenvalues, singular values and their vectors (Giles 2008; Townsend 2016).

| function | meaning |
|---|---|
| `eigvalsh`, `eigenvectors` | w, ascending, and V, with V diag(w) Vᵀ = (A + Aᵀ)/2 |
| `svd_u`, `svdvals`, `svd_vt` | U, s, descending, and Vᵀ, with U diag(s) Vᵀ = A and min(M, N) values |
| `gaps`, `gap_sums` | of a vector w: 1/(w[j] − w[i]) and 1/(w[j] + w[i]) at [i, j], with 0 on the diagonal |
| `reciprocals` | of a vector w: 1/w[i] |

The last three are NaN where they would divide by no more than rounding. So where a vector is not unique its share is
NaN, unless its bar is exactly 0, which absorbs that.
"""

from collections.abc import Callable

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.calculus.rules import Named, Rule
from symgrad.ir.equations import Index, Term
from symgrad.ir.ranges import never_negative

VALUES = {"eigenvectors": "eigvalsh", "svd_u": "svdvals", "svd_vt": "svdvals"}  # of each kind of vector
FUNCTIONS = (*VALUES, "eigvalsh", "svdvals")

Entries = Callable[..., sp.Expr]


def share(rule: Rule, i: Index, j: Index) -> tuple[Term, ...]:
    """The terms of Ā[i, j]."""
    A, C, C_bar, function = rule.A, rule.C, rule.C_bar, rule.call.function
    count = sp.Min(i.size, j.size)
    k, l = Index("k", count), Index("l", count)
    if function == "eigvalsh":
        V = rule.applied("eigenvectors", (count, count), A)
        return (Term(V(i, k) * C_bar(k) * V(j, k), (k,)),)
    if function == "eigenvectors":
        w, m = rule.applied("eigvalsh", (count,), A), Index("m", count)
        turn = _over(rule, rule.array((k, l), Term(C(m, k) * C_bar(m, l), (m,))), k, l, "gaps", w)
        half = rule.array((i, j), Term(C(i, k) * turn(k, l) * C(j, l) / 2, (k, l)))
        return Term(half(i, j)), Term(half(j, i))
    U = C if function == "svd_u" else rule.applied("svd_u", (i.size, count), A)
    Vt = C if function == "svd_vt" else rule.applied("svd_vt", (count, j.size), A)
    if function == "svdvals":
        return (Term(U(i, k) * C_bar(k) * Vt(k, j), (k,)),)
    if function == "svd_u":
        return (Term(_before_vt(rule, U, C_bar, i, j.size)(i, k) * Vt(k, j), (k,)),)
    # The right vectors of A are the left ones of Aᵀ.
    return (Term(U(i, k) * _before_vt(rule, lambda a, b: Vt(b, a), lambda a, b: C_bar(b, a), j, i.size)(j, k), (k,)),)


def share_of_vector(rule: Rule, i: Index) -> tuple[Term, ...]:
    """The terms of w̄[i]."""
    C, C_bar, k = rule.C, rule.C_bar, Index("k", i.size)
    if rule.call.function == "reciprocals":
        return (Term(-C_bar(i) * C(i) ** 2),)
    sign = 1 if rule.call.function == "gaps" else -1
    return Term(-C_bar(k, i) * C(k, i) ** 2, (k,)), Term(sign * C_bar(i, k) * C(i, k) ** 2, (k,))


def _over(rule: Rule, top: Named, k: Index, l: Index, gaps: str, values: Named) -> Named:
    """`top` over the gaps. It is a step of its own, so that two bars cannot cancel before they meet a NaN."""
    reciprocal = rule.applied(gaps, (k.size, l.size), values)
    return rule.array((k, l), Term(top(k, l) * reciprocal(k, l)))


def _before_vt(rule: Rule, U: Entries, U_bar: Entries, i: Index, columns: sp.Expr) -> Named:
    """The X for which Ū adds XVᵀ to Ā."""
    count = sp.Min(i.size, columns)
    k, l, m = Index("k", count), Index("l", count), Index("m", i.size)
    s = rule.applied("svdvals", (count,), rule.A)
    inner = rule.array((k, l), Term(U(m, k) * U_bar(m, l), (m,)))
    near, far = (_over(rule, inner, k, l, gaps, s) for gaps in ("gaps", "gap_sums"))
    turn = rule.array((k, l), *(Term(part / 2) for part in (near(k, l), near(l, k), far(k, l), -far(l, k))))
    terms = [Term(U(i, k) * turn(k, l), (k,))]
    if not never_negative(columns - i.size):
        # A tall matrix's vectors can also leave the space that they span.
        reciprocal = rule.array((l,), Term(Where(i.size > columns, rule.applied("reciprocals", (count,), s)(l), 0)))
        scaled = rule.array((i, l), Term(U_bar(i, l) * reciprocal(l)))
        terms += [Term(scaled(i, l)), Term(-U(i, k) * U(m, k) * scaled(m, l), (k, m))]
    return rule.array((i, l), *terms)
