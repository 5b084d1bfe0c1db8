"""A network's equations for one example, as equations for a batch. The examples' index is then like any other."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symgrad.calculus.primitives import Relu, Step
from symgrad.ir.equations import Equation, Index, Size, Term, entries, entry, parts, reached
from symgrad.ir.rewriting import Names, at, substituted
from symgrad.plan.turns import turn_of

ROWS = Size("#rows")
ROW = Index("#row", ROWS)


def batched(equations: Sequence[Equation], per_example: Iterable[str], bars: dict[str, str]) -> list[Equation]:
    """Whatever reads an array that is `per_example` has one for each example too.

    What reads only parameters stays as it is, and so is computed once. Its bar is the sum of the examples' shares.
    `bars` gives the array that each bar belongs to.
    """
    own_arrays = reached([each for each in equations if each.name not in bars], per_example)
    varying = reached(
        [each for each in equations if each.name not in bars or bars[each.name] in own_arrays], own_arrays
    )
    varying, found = varying | {name for name in bars if bars[name] in varying}, []
    for equation in equations:
        own = [any(parts(node)[0] in varying for node in entries(term.body)) for term in equation.terms]
        equation = substituted(equation, varying, lambda name, indices: entry(name, ROW, *indices))
        if equation.name in bars and bars[equation.name] not in varying:
            terms = (Term(term.body, (ROW,) * summed + term.over) for term, summed in zip(equation.terms, own))
            equation = replace(equation, terms=tuple(terms))
        elif equation.name in varying:
            equation = replace(equation, indices=(ROW, *equation.indices))
        found.append(equation)
    return found


def weighted(equation: Equation, bars: Collection[str], weight: str) -> Equation:
    """The derivation takes c̄ to be 1, so a term that reads no bar is one that c̄ multiplies."""
    return equation.mapped(
        lambda body: body if any(parts(e)[0] in bars for e in entries(body)) else entry(weight) * body
    )


def with_slopes(
    forward: Sequence[Equation],
    backward: Sequence[Equation],
    masks: Collection[str],
    kept: Collection[str],
    names: Names,
) -> list[Equation]:
    """Move each costly local slope into the forward pass, where it shares the activation's work and its mask."""
    position = {equation.name: place for place, equation in enumerate(forward)}
    rectified = [equation for equation in forward if isinstance(equation.elementwise, Relu)]
    slopes: dict[int, list[Equation]] = {}

    def reads_forward(factor: sp.Expr, equation: Equation) -> bool:
        read = [parts(node) for node in entries(factor)]
        return bool(read) and all((name in position or name in masks) and i == equation.indices for name, i in read)

    def moved(body: sp.Expr, equation: Equation) -> sp.Expr:
        # relu(a) is positive just where a is, so a need not be kept.
        alike = (e for e in rectified if e.shape == equation.shape and body.has(Step))
        body = body.xreplace(
            {Step(*at(e, equation.indices).args): Step(entry(e.name, *equation.indices)) for e in alike}
        )
        factors = sp.Mul.make_args(body)
        slope = sp.Mul(*(factor for factor in factors if reads_forward(factor, equation)))
        read = {parts(node)[0] for node in entries(slope)}
        cheap = read.isdisjoint(masks) and all(isinstance(function, Step) for function in slope.atoms(sp.Function))
        if cheap or turn_of(equation):
            return body
        # The first forward equation to read all that the slope reads is the one whose slope it is.
        readers = (n for n, e in enumerate(forward) if read <= {*e.reads, e.name} and e.shape == equation.shape)
        place = next(readers, len(forward) - 1)
        name = names.new(f"{forward[place].name}_slope")
        slopes.setdefault(place, []).append(replace(equation, name=name, terms=(Term(slope),)))
        return sp.Mul(entry(name, *equation.indices), *(f for f in factors if not reads_forward(f, equation)))

    later = [e if e.elementwise is None or e.name in kept else e.mapped(partial(moved, equation=e)) for e in backward]
    return [e for place, equation in enumerate(forward) for e in (equation, *slopes.get(place, ()))] + later
