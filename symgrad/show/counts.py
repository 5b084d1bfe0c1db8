"""How many operations a step takes. An addition, a multiplication and a function's value each count as one."""

from collections.abc import Mapping

import sympy as sp

from symgrad.ir.equations import Call, Index, Shape, Step, Term, free_indices

# Leading terms, in units of N³, of the usual factorisations.
_CUBIC = {
    "inv": sp.Integer(2),
    "cofactor": sp.Integer(2),
    "det": sp.Rational(2, 3),
    "logdet": sp.Rational(2, 3),
    "logabsdet": sp.Rational(2, 3),
    "solve": sp.Rational(2, 3),
    "cholesky": sp.Rational(1, 3),
}


def operations(step: Step, shapes: Mapping[str, Shape]) -> sp.Expr:
    if isinstance(step, Call):
        side = shapes[step.reads[0]][0]
        substitutions = 2 * side * sp.Mul(*step.shape) if step.function == "solve" else 0
        return _CUBIC.get(step.function, 0) * side**3 + substitutions
    if step.reduce != "sum":
        (term,) = step.terms
        each = 3 if step.reduce == "logsumexp" else 1
        return _entrywise(term.body) + each * _entries(frozenset(step.indices + term.over))
    return sp.Add(*map(_summed, step.terms)) + max(len(step.terms) - 1, 0) * sp.Mul(*step.shape)


def ratio(backward: sp.Expr, forward: sp.Expr) -> float | None:
    """backward / forward. Sizes that are names are taken to be equal and large."""
    large = dict.fromkeys((backward + forward).free_symbols, sp.Integer(10**9))
    return float(backward.xreplace(large) / forward.xreplace(large)) if forward != 0 else None


def _entries(indices: frozenset[Index]) -> sp.Expr:
    return sp.Mul(*(index.size for index in indices))


def _entrywise(expr: sp.Basic) -> sp.Expr:
    """Each part is worked out once for each value of its own indices. A sign and a constant are free."""
    if isinstance(expr, sp.Indexed | sp.KroneckerDelta) or not expr.args or expr.is_number:
        return sp.S.Zero
    args = [arg for arg in expr.args if arg != -1]
    own = len(args) - 1 if expr.is_Add or expr.is_Mul else int(isinstance(expr, sp.Expr))
    if expr.is_Mul:  # a division is a multiplication and a power to SymPy
        args = [arg.base if arg.is_Pow and arg.exp == -1 else arg for arg in args]
    return own * _entries(free_indices(expr)) + sp.Add(*map(_entrywise, args))


def _summed(term: Term) -> sp.Expr:
    """A product of several arrays is summed one index at a time, the smallest sum first."""
    if not term.over:
        return _entrywise(term.body)
    factors = [factor for factor in sp.Mul.make_args(term.body) if factor != -1]
    total = sp.Add(*map(_entrywise, factors))
    arrays = [free_indices(factor) for factor in factors]
    over = [index for index in term.over if index in free_indices(term.body)]

    def span(index: Index) -> frozenset[Index]:
        return frozenset().union(*(array for array in arrays if index in array))

    while over:
        index = min(over, key=lambda index: len(span(index)))
        indices = span(index)
        used, arrays = [a for a in arrays if index in a], [a for a in arrays if index not in a]
        gone = {i for i in over if i in indices and not any(i in array for array in arrays)}
        total += len(used) * _entries(indices)
        arrays.append(indices - gone)
        over = [i for i in over if i not in gone]
    return total + (len(arrays) - 1) * _entries(frozenset().union(*arrays))


def degree(term: sp.Expr) -> int:
    """3 for 2MNP."""
    return sum(int(power) for base, power in term.as_powers_dict().items() if not base.is_number)
