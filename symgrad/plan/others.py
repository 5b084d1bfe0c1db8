"""The product of all the other entries, which is a product's slope, in time that follows the number of entries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Equation, Index, Step, Term, entry, free_indices
from symgrad.ir.loops import in_turns
from symgrad.ir.rewriting import Names


def with_running_products(steps: Sequence[Step], names: Names) -> list[Step]:
    """Each is the product of the entries before, times that of those after."""
    if not any(isinstance(step, Equation) and step.reduce == "prod" for step in steps):
        return list(steps)
    cycles = in_turns(steps)
    found: list[Step] = []
    for step in steps:
        if isinstance(step, Equation) and step.name not in cycles and (skipped := _skipped(step)):
            body = step.terms[0].body.args[2].xreplace(skipped)
            parts = list(_parts(step, body, step.indices, list(skipped.values()), names))
            ends = [entry(part.name, *part.indices) for part in parts if part.reduce == "sum"]
            found += [*parts, replace(step, terms=(Term(sp.Mul(*ends)),), reduce="sum")]
        else:
            found.append(step)
    return found


def _skipped(step: Equation) -> dict[Index, Index]:
    """For each bound index of Π where(j = i, 1, x[j]), the free index whose place it skips."""
    term, *_ = step.terms
    if step.reduce != "prod" or not (isinstance(term.body, Where) and term.body.args[1] == 1):
        return {}
    tests = sp.And.make_args(term.body.args[0])
    pairs = (pair for test in tests if isinstance(test, sp.Eq) for pair in (test.args, test.args[::-1]))
    found = {j: i for j, i in pairs if j in term.over and i in step.indices and i.size == j.size}
    apart = free_indices(term.body.args[2]).isdisjoint(found.values())
    return found if apart and len(tests) == len(term.over) == len(set(found.values())) else {}


def _parts(
    step: Equation, body: sp.Expr, indices: tuple[Index, ...], along: list[Index], names: Names
) -> Iterator[Equation]:
    i, rest = along[-1], tuple(index for index in indices if index != along[-1])
    for side, way, first in (("before", -1, 0), ("after", 1, i.size - 1)):
        name = names.part(step.name, side)
        further = entry(name, i + way, *rest) * body.xreplace({i: i + way})
        yield Equation(name, (i, *rest), (Term(Where(sp.Eq(i, first), 1, further)),))
    if along[:-1]:
        yield (whole := Equation(names.part(step.name, "whole"), rest, (Term(body, (i,)),), "prod"))
        yield from _parts(step, whole.left, rest, along[:-1], names)
