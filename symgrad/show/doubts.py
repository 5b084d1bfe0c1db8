"""What calculus/ties.py adds is 0 wherever a derivative exists, so a page leaves it out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Abs, Sign
from symgrad.calculus.ties import Doubt
from symgrad.ir.equations import Call, Equation, Program, Step, Term, entries, entry, parts


def without_doubts(program: Program) -> Program:
    """The same values under the same names. Steps that nothing reads any more stay, so their names are not reused."""
    calls = {step.name: step for step in program.steps if isinstance(step, Call)}
    if not any(call.function == "gaps" for call in calls.values()):
        return program
    steps: Sequence[Step] = program.steps
    while True:
        zeros = {step.name for step in steps if step.name in program.hidden and _is_zero(step)}
        before, steps = steps, [_cleared(step, zeros, calls) if isinstance(step, Equation) else step for step in steps]
        if steps == before:
            return replace(program, steps=tuple(steps))


def _is_zero(step: Step) -> bool:
    return isinstance(step, Equation) and step.reduce == "sum" and all(term.body == 0 for term in step.terms)


def _cleared(step: Equation, zeros: set[str], calls: Mapping[str, Call]) -> Equation:
    terms = []
    for term in step.terms:
        gone = {node for node in entries(term.body) if parts(node)[0] in zeros} | term.body.atoms(Doubt)
        gone |= {node for node in term.body.atoms(Abs, Sign) if _vanishes(node.args[0], calls)}
        body = term.body.xreplace(dict.fromkeys(gone, sp.S.Zero))
        if body != 0 or not gone or step.reduce != "sum":
            terms.append(replace(term, body=body))
    return replace(step, terms=tuple(terms) or (Term(sp.S.Zero),))


def _vanishes(value: sp.Expr, calls: Mapping[str, Call]) -> bool:
    """Whether it is gaps + gapsᵀ, or |1/s| − 1/s for singular values s."""
    for node in entries(value):
        name, at = parts(node)
        function = calls[name].function if name in calls else None
        if function == "gaps" and value == node + entry(name, *at[:-2], at[-1], at[-2]):
            return True
        if function == "reciprocals" and value in (Abs(node) - node, node - Abs(node)):
            return getattr(calls.get(calls[name].reads[0]), "function", None) == "svdvals"
    return False
