"""Which arrays are symmetric in their last two axes, because an input is declared so."""

from collections.abc import Container, Iterable, Sequence

import sympy as sp

from symgrad.ir.equations import Call, Index, Program, Term, entries, entry, parts
from symgrad.ir.properties import having


def symmetric_arrays(program: Program) -> set[str]:
    names = set(having(program.properties, "symmetric"))
    for step in program.steps:
        if isinstance(step, Call) and step.function in ("inv", "cofactor", "expm") and step.reads[0] in names:
            names.add(step.name)
    return names


def mirrored(terms: Iterable[Term], indices: Sequence[Index]) -> list[Term]:
    """The terms of the transpose."""
    *_, i, j = indices
    return [Term(term.body.xreplace({i: j, j: i}), term.over) for term in terms]


def is_own_mirror(terms: Sequence[Term], indices: Sequence[Index], symmetric: Container[str]) -> bool:
    """Whether the terms are plainly those of a symmetric array, given that the arrays so named are."""

    def ordered(term: Term) -> Term:
        read = ((node, *parts(node)) for node in entries(term.body))
        turned = {
            node: entry(name, *at[:-2], *sorted(at[-2:], key=str)) for node, name, at in read if name in symmetric
        }
        return Term(term.body.xreplace(turned), term.over)

    def total(terms: Iterable[Term]) -> sp.Expr:
        return sp.Add(*(term.body * sp.Function("over")(*term.over, 0) for term in map(ordered, terms)))

    return total(terms) == total(mirrored(terms, indices))
