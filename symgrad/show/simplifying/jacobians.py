"""The step that students find hard: softmax's Jacobian, which the backward pass never forms."""

import sympy as sp

from symgrad.ir.equations import Index, free_indices
from symgrad.show.notation import sides, tree
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Definition, Summed, letter
from symgrad.show.notation.tree import Node
from symgrad.show.simplifying.algebra import mapped, unbound


def with_jacobian(value: sp.Expr) -> sp.Expr:
    """y_j·(ȳ_j − Σ_k ȳ_k·y_k) as Σ_k (δ_kj·y_k − y_k·y_j)·ȳ_k."""
    return mapped(value, _spread) if value.has(Summed) else value


def in_matrix_form(line: Definition, arrays: Arrays) -> tuple[Node, Node] | None:
    """Its two sides, for the whole array or else for one row, if diag(y) − yyᵀ is then to be seen."""
    for subscripts in (0, 1):
        left, right = sides.of(line, arrays, "matrix", subscripts)
        sums = (part for part in right.walk() if part.op == "add")
        if any([tree.scaled(term)[1].op for term in each.args] == ["diag", "product"] for each in sums):
            return left, right
    return None


def _spread(expr: sp.Expr) -> sp.Expr:
    for gap in (factor for factor in expr.args if factor.is_Add and len(factor.args) == 2) if expr.is_Mul else ():
        for carried, total in (gap.args, gap.args[::-1]):
            if not (isinstance(-total, Summed) and len((-total).over) == 1):
                continue
            body, (k,) = unbound(-total)
            for j in (index for index in free_indices(carried) - free_indices(total) if index.size == k.size):
                share = body.xreplace({k: j}) / carried
                if share in expr.args:
                    k = Index(f"jacobian:{letter(k)}", k.size)
                    other = share.xreplace({j: k})
                    jacobian = sp.KroneckerDelta(j, k) * other - other * share
                    return expr / gap / share * Summed.of(jacobian * carried.xreplace({j: k}), [k])
    return expr
