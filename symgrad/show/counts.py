"""How many operations a step takes. An addition, a multiplication and a function's value each count as one."""

from collections.abc import Mapping

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Shape, Step, free_indices
from symgrad.ir.rewriting import Names
from symgrad.plan.contract import Contraction
from symgrad.plan.memory import Memory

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
    # The planner splits the step into the operations that compute it.
    contraction = Contraction(Memory(dict(shapes)), Names(shapes), literal=True)
    contraction.add(step)
    return sp.Add(*(_counted(each) for each in contraction.operations if isinstance(each, Equation)))


def _counted(operation: Equation) -> sp.Expr:
    each = 3 if operation.reduce == "logsumexp" else 1
    sums = (each * _entries(frozenset(operation.indices + term.over)) for term in operation.terms if term.over)
    return sp.Add(*sums, *(_entrywise(term.body) for term in operation.terms))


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


def degree(term: sp.Expr) -> int:
    """3 for 2MNP."""
    return sum(int(power) for base, power in term.as_powers_dict().items() if not base.is_number)
