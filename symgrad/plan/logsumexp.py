"""Computing a logsumexp, and the differences from it, without losing digits."""

from collections.abc import Sequence

import sympy as sp

from symgrad.calculus.primitives import Group
from symgrad.ir.equations import Equation, Step, Term, entries, entry, parts, unused


def without_logsumexp(steps: Sequence[Step]) -> tuple[Step, ...]:
    """The steps with each logsumexp L lowered to L_max, L_sum, L_log and L.

    Later steps compute a − L as (a − L_max) − L_log, which loses nothing when a is huge. So lower the forward and
    backward steps in one call.
    """
    taken = {name for step in steps for name in (step.name, *step.reads)}
    halves: dict[str, tuple[str, str]] = {}
    lowered: list[Step] = []
    for step in steps:
        if isinstance(step, Equation) and not halves.keys().isdisjoint(step.reads):
            step = step.mapped(lambda body: body.replace(lambda n: n.is_Add, lambda n: _in_two_halves(n, halves)))
        if isinstance(step, Equation) and step.reduce == "logsumexp":
            top, total, log = (unused(f"{step.name}_{part}", taken) for part in ("max", "sum", "log"))
            (term,), at = step.terms, step.indices
            shifted = (Group(term.body) if term.body.is_Add else term.body) - entry(top, *at)
            lowered += [
                Equation(top, at, (term,), "max"),
                Equation(total, at, (Term(sp.exp(shifted), term.over),)),
                Equation(log, at, (Term(sp.log(entry(total, *at))),)),
            ]
            step = Equation(step.name, at, (Term(entry(top, *at) + entry(log, *at)),))
            halves[step.name] = top, log
        lowered.append(step)
    return tuple(lowered)


def _in_two_halves(total: sp.Add, halves: dict[str, tuple[str, str]]) -> sp.Expr:
    for term in total.args:
        weight, core = term.as_coeff_Mul()
        if entries(core) == [core] and parts(core)[0] in halves:
            name, indices = parts(core)
            top, log = (entry(half, *indices) for half in halves[name])
            rest = (total - term) / -weight
            return -weight * (Group((Group(rest) if rest.is_Add else rest) - top) - log)
    return total
