"""How many operations a step takes. An addition, a multiplication and a function's value each count as one."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from itertools import permutations

import sympy as sp

from symgrad.calculus.primitives import Group, Where, expanded
from symgrad.calculus.rules import operand_axes
from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entries, entry, free_indices, unused
from symgrad.ir.ranges import Within, may_leave, never_negative, step_of
from symgrad.ir.rewriting import Names
from symgrad.plan.contract import Contraction
from symgrad.plan.memory import Memory
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.guards import NEUTRAL, is_ordinary, selection

# Leading terms, in units of N³, of the usual factorisations.
_CUBIC = {
    "inv": sp.Integer(2),
    "cofactor": sp.Integer(2),
    "det": sp.Rational(2, 3),
    "logdet": sp.Rational(2, 3),
    "logabsdet": sp.Rational(2, 3),
    "solve": sp.Rational(2, 3),
    "cholesky": sp.Rational(1, 3),
    "eigvalsh": sp.Rational(4, 3),
    "eigenvectors": sp.Rational(23, 3),  # 9 with the values
    "expm": sp.Integer(15),  # six products and a solve, before any squaring
}


def operations(step: Step, shapes: Mapping[str, Shape]) -> sp.Expr:
    if isinstance(step, Call):
        shape, rank = shapes[step.reads[0]], operand_axes(step.function)
        substitutions = 2 * shape[-1] * sp.Mul(*step.shape) if step.function == "solve" else 0
        return sp.Mul(*shape[:-rank]) * _one_call(step.function, shape[-rank], shape[-1]) + substitutions
    arrays = copy(shapes) if isinstance(shapes, Arrays) else Arrays(shapes)
    if all(is_ordinary(term.body, arrays) for term in step.terms):
        return _planned(step, shapes)
    # Subscripts cost nothing, so each term is counted as if it read plain arrays, over the places that it fills.
    terms = [_plain(term, step, arrays) for term in step.terms]
    filled = sp.Add(*(_entries(frozenset(term.indices)) for term in terms))
    # Whatever fills a place that is filled already is added to it.
    additions = filled - _entries(frozenset(step.indices))
    spare = sp.S.Zero if arrays.same(expanded(additions), sp.S.Zero) else sp.expand(expanded(additions))
    if spare != 0 and any(set(term.indices) & set(own.over) for term, own in zip(terms, step.terms)):
        additions = filled
    elif spare == 0 or not never_negative(spare):
        additions = sp.S.Zero
    return sp.Add(*(_planned(term, arrays) for term in terms), additions)


def _one_call(function: str, rows: sp.Expr, columns: sp.Expr) -> sp.Expr:
    """For one matrix or vector of a stack. A thin SVD takes 14MN² + 8N³ in all, where M ≥ N (Golub and Van Loan)."""
    long, short = sp.Max(rows, columns), sp.Min(rows, columns)
    if function == "svdvals":
        return 4 * long * short**2 - sp.Rational(4, 3) * short**3
    if function in ("svd_u", "svd_vt"):
        return 5 * long * short**2 + sp.Rational(14, 3) * short**3
    if function in ("gaps", "gap_sums"):
        return 2 * columns**2
    return columns if function == "reciprocals" else _CUBIC.get(function, 0) * columns**3


def _planned(step: Equation, shapes: Mapping[str, Shape]) -> sp.Expr:
    """The planner splits the step into the operations that compute it."""
    contraction = Contraction(Memory(dict(shapes)), Names(shapes), literal=True)
    contraction.add(step)
    return sp.Add(*(_counted(each) for each in contraction.operations if isinstance(each, Equation)))


def _plain(term: Term, step: Equation, arrays: Arrays) -> Equation:
    """An equation that takes as much work as this term. Its stand-in arrays are added to `arrays`."""
    body, indices, over = term.body, list(step.indices), list(term.over)
    for choice in body.atoms(Where):
        if chosen := next(filter(None, (selection(choice, neutral) for neutral in NEUTRAL.values())), None):
            body = body.xreplace({choice: chosen[0]})
    for test in (factor for factor in sp.Mul.make_args(body) if isinstance(factor, sp.KroneckerDelta)):
        # Each term of a scatter goes to one place.
        for index, place in permutations(test.args):
            if index in indices and index not in free_indices(place):
                body = body.xreplace({test: sp.S.One}).xreplace({index: place})
                indices.remove(index)
                indices += [own for own in over if own in free_indices(place)]
                over = [own for own in over if own not in indices]
                break
    tests = {*body.atoms(Within), *(t for f in sp.Mul.make_args(body) if f.is_Indexed for t in may_leave(f, arrays))}
    shorter = {}
    for place, size in sorted((test.args for test in tests if test != 0), key=str):
        # Of i + a = m, either i or m may be summed over. The shorter is the one that counts.
        moving = [index for index in indices if step_of(place, index) in (1, -1) and never_negative(index.size - size)]
        shorter.update({index: Index(index.name, size) for index in moving[:1]})
    body = body.xreplace(dict.fromkeys(body.atoms(Within), sp.S.One))
    stand_ins = {}
    for node in entries(body):
        at = [shorter.get(index, index) for index in (*indices, *over) if index in free_indices(node)]
        arrays[name := unused("read", arrays)] = tuple(index.size for index in at)
        stand_ins[node] = entry(name, *at)
    body = body.xreplace(stand_ins | shorter)
    return replace(step, indices=tuple(shorter.get(i, i) for i in indices), terms=(Term(body, tuple(over)),))


def _counted(operation: Equation) -> sp.Expr:
    each = 3 if operation.reduce == "logsumexp" else 1
    sums = (each * _entries(frozenset(operation.indices + term.over)) for term in operation.terms if term.over)
    return sp.Add(*sums, *(_entrywise(term.body) for term in operation.terms))


def ratio(backward: sp.Expr, forward: sp.Expr) -> float | None:
    """backward / forward. Sizes that are names are taken to be equal and large."""
    length = sp.Integer(10**9)
    large = dict.fromkeys(backward.free_symbols | forward.free_symbols, length)
    # A size such as H − F + 1 is large too.
    large |= {size: max(expanded(size).xreplace(large), length) for size in sp.Tuple(backward, forward).atoms(Group)}
    return float(backward.xreplace(large) / forward.xreplace(large)) if forward != 0 else None


def _entries(indices: frozenset[Index]) -> sp.Expr:
    """A size such as H − F + 1 stays in one piece."""
    return sp.Mul(*(Group(index.size) if index.size.is_Add else index.size for index in indices))


def _entrywise(expr: sp.Basic) -> sp.Expr:
    """Each part is worked out once for each value of its own indices. A sign and a constant are free."""
    if isinstance(expr, sp.Indexed | sp.KroneckerDelta | sp.floor) or not expr.args or expr.is_number:
        return sp.S.Zero
    args = [arg for arg in expr.args if arg != -1]
    own = len(args) - 1 if expr.is_Add or expr.is_Mul else int(isinstance(expr, sp.Expr))
    if expr.is_Mul:  # a division is a multiplication and a power to SymPy
        args = [arg.base if arg.is_Pow and arg.exp == -1 else arg for arg in args]
    return own * _entries(free_indices(expr)) + sp.Add(*map(_entrywise, args))


def degree(term: sp.Expr) -> int:
    """3 for 2MNP."""
    return sum(int(power) for base, power in term.as_powers_dict().items() if not base.is_number)
