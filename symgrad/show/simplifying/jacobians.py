"""The step that students find hard: softmax's Jacobian, which the backward pass never forms."""

import sympy as sp

from symgrad.ir.equations import Index, free_indices
from symgrad.show.notation.folding import Summed, letter
from symgrad.show.simplifying.algebra import mapped, unbound


def with_jacobian(value: sp.Expr) -> sp.Expr:
    """y_j·(ȳ_j − Σ_k ȳ_k·y_k) as Σ_k (δ_kj·y_k − y_k·y_j)·ȳ_k."""
    return mapped(value, _spread) if value.has(Summed) else value


def _spread(expr: sp.Expr) -> sp.Expr:
    for gap in (factor for factor in expr.args if factor.is_Add and len(factor.args) == 2) if expr.is_Mul else ():
        for carried, total in (gap.args, gap.args[::-1]):
            if not (isinstance(-total, Summed) and len((-total).over) == 1):
                continue
            body, (k,) = unbound(-total)
            for j in (index for index in free_indices(carried) - free_indices(total) if index.size == k.size):
                share = body.xreplace({k: j}) / carried
                if share in expr.args and isinstance(j, Index):
                    k = Index(f"jacobian:{letter(k)}", k.size)
                    other = share.xreplace({j: k})
                    jacobian = sp.KroneckerDelta(j, k) * other - other * share
                    return expr / gap / share * Summed.of(jacobian * carried.xreplace({j: k}), [k])
    return expr
