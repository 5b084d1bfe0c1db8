"""What nothing reads is not worked out, as the last row of a convolution is not where a pool drops it."""

from collections.abc import Collection
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Step, Term
from symgrad.ir.loops import in_turns
from symgrad.ir.ranges import bounds


def trimmed(program: Program, whole: Collection[str]) -> Program:
    """With each axis of a whole-number length cut after the last entry that is read, but in the `whole` arrays."""
    kept, reach = {*whole, *in_turns(program.steps)}, dict[tuple[str, int], sp.Expr]()
    place = {step.name: n for n, step in enumerate(program.steps)}
    kept.update(name for step in program.steps for name in step.reads if place.get(name, -1) > place[step.name])
    steps: list[Step] = []
    for step in reversed(program.steps):
        if not isinstance(step, Equation):
            kept.update(step.reads)
        else:
            ends = {} if step.name in kept else {i: reach.get((step.name, n)) for n, i in enumerate(step.indices)}
            if cut := {i: Index(i.name, end) for i, end in ends.items() if end and i.size.is_number and end < i.size}:
                terms = tuple(Term(term.body.xreplace(cut), term.over) for term in step.terms)
                step = replace(step, indices=tuple(cut.get(i, i) for i in step.indices), terms=terms)
            for name, places in step.accesses:
                for axis, known in enumerate(map(bounds, places)):
                    end = known[1] + 1 if known and known[1].is_number else sp.oo
                    reach[name, axis] = max(end, reach.get((name, axis), sp.S.One))
        steps.append(step)
    return replace(program, steps=tuple(steps[::-1]))
