"""A zero that only happens to be one must not hide that an eigenvector or a singular vector is not unique.

In V diag(g) Vᵀ a zero g gives its vector a zero bar, which absorbs the undefined gap. But if g moves with the matrix,
as log(w) does at the identity, that loses a part of the derivative. The gradient of every cost of the values has this
form too. So such a product gains a term that is 0, and whose slope in g is undefined where the values repeat.
"""

from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Abs, Defined, Where
from symgrad.calculus.rules import Rule
from symgrad.calculus.spectral import VALUES
from symgrad.ir.equations import (
    Call,
    Equation,
    Index,
    Program,
    Step,
    Term,
    arrays_in,
    entry,
    parts,
    reached,
)
from symgrad.ir.indices import fresh_indices
from symgrad.ir.loops import in_turns
from symgrad.ir.rewriting import Names, rewritten


class Doubt(Defined):
    """`Doubt(g, slope)` is 0. The slope is 0 too, or else NaN."""

    label = "doubt"

    def definition(self) -> sp.Expr:
        return sp.S.Zero

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.args[1] if argindex == 1 else sp.S.Zero


def with_doubts(program: Program) -> Program:
    calls = [step for step in program.steps if isinstance(step, Call)]
    if not any(call.function in VALUES for call in calls):
        return program
    moving = reached(program.steps, (call.name for call in calls if call.function in VALUES.values()))
    names, steps = Names(program.shapes), list[Step]()
    slopes: dict[str, str] = {}
    anywhere: dict[str, sp.Expr] = {}  # for what is made from vectors, a number that is NaN if any is not unique
    for step in program.steps:
        if isinstance(step, Call) and step.function in VALUES:
            steps += _slopes(step, program, names)
            slopes[step.name], at = steps[-1].name, fresh_indices(step.shape, ())
            if step.name not in in_turns(program.steps):
                steps.append(Equation(names.new("tie"), (), (Term(entry(slopes[step.name], *at), at),)))
                anywhere |= dict.fromkeys(reached(program.steps, [step.name]), entry(steps[-1].name))
        elif isinstance(step, Equation) and step.reduce == "sum" and not any(t.body.has(Doubt) for t in step.terms):
            pieces = (Term(body, term.over) for term in step.terms for body in sp.Add.make_args(term.body))
            doubts = (_doubt(each, slopes, moving) or _doubt_at_zero(each, anywhere, moving) for each in pieces)
            step = replace(step, terms=(*step.terms, *filter(None, doubts)))
        steps.append(step)
    return rewritten(program, steps)


def _slopes(vectors: Call, program: Program, names: Names) -> list[Step]:
    """Steps that end in an array like the vectors, which is NaN in those that are not unique and otherwise 0."""
    rule = Rule(vectors, "", program.shapes, lambda: names.new("tie"))
    count = sp.Min(rule.rows, rule.columns)
    k, l = Index("k", count), Index("l", count)
    values = rule.applied(VALUES[vectors.function], (count,), rule.A)
    gaps = rule.applied("gaps", (count, count), values)
    terms = [Term(Abs(gaps(k, l) + gaps(l, k)), (l,))]
    if rule.rows != rule.columns:
        small = rule.applied("reciprocals", (count,), values)(k)
        terms.append(Term(Where(sp.Ne(rule.rows, rule.columns), Abs(Abs(small) - small), 0)))
    tied, across = rule.array((k,), *terms), vectors.function == "svd_vt"
    i = Index("i", rule.columns if across else rule.rows)
    # With weights that have no pattern, the bars along a vector cannot cancel.
    rule.array((k, i) if across else (i, k), Term(tied(k) * sp.sin(i + 1 + int(across))))
    return rule.steps


def _doubt(term: Term, slopes: dict[str, str], moving: set[str]) -> Term | None:
    slope, rest = [], []
    for factor in sp.Mul.make_args(term.body):
        base, power = factor.as_base_exp()
        if isinstance(base, sp.Indexed) and parts(base)[0] in slopes and power.is_Integer and power > 0:
            slope.append(entry(slopes[parts(base)[0]], *base.indices))
        else:
            rest.append(factor)
    if not slope or moving.isdisjoint(arrays_in(sp.Mul(*rest))):
        return None
    return Term(Doubt(sp.Mul(*rest), sp.Mul(*slope)), term.over)


def _doubt_at_zero(term: Term, anywhere: dict[str, sp.Expr], moving: set[str]) -> Term | None:
    """Which vectors went into an array such as XV is not known, so a weight of exactly 0 doubts them all."""
    factors = sp.Mul.make_args(term.body)
    weight = sp.Mul(*(f for f in factors if anywhere.keys().isdisjoint(arrays_in(f))))
    slopes = {anywhere[name] for name in arrays_in(term.body) if name in anywhere}
    if not slopes or moving.isdisjoint(arrays_in(weight)):
        return None
    return Term(Doubt(weight, Where(sp.Eq(weight, 0), sp.Add(*slopes), 0)), term.over)
