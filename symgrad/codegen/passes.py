"""The equations that each pass of a trainer computes, for one example.

These are the derivation's own equations, rearranged for speed. Nothing here differentiates.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symgrad.algebra.equations import Equation, Term, bar, entries, entry, parts, unused
from symgrad.algebra.learner import Learner
from symgrad.algebra.primitives import Relu, Step
from symgrad.algebra.stable import without_logsumexp
from symgrad.algebra.zeros import guarded

_MOST_INLINED = 40  # operations


def claim(stem: str, taken: set[str]) -> str:
    """A name that is not in `taken`, and from now on is."""
    taken.add(name := unused(stem, taken))
    return name


def _substituted(equation: Equation, names: Iterable[str], value: Callable[[sp.Expr], sp.Expr]) -> Equation:
    """The equation with each entry of the named arrays replaced."""
    chosen = set(names)
    if chosen.isdisjoint(equation.reads):
        return equation
    return equation.mapped(lambda body: body.xreplace({e: value(e) for e in entries(body) if parts(e)[0] in chosen}))


def _is_elementwise(equation: Equation) -> bool:
    return equation.elementwise is not None


def _at(equation: Equation, indices: Sequence[sp.Expr]) -> sp.Expr:
    """An element-wise equation's value at these indices."""
    return sp.Add(*(term.body for term in equation.terms)).xreplace(dict(zip(equation.indices, indices)))


def _needed(equations: Sequence[Equation], outputs: Iterable[str]) -> list[Equation]:
    wanted, kept = set(outputs), []
    for equation in reversed(equations):
        if equation.name in wanted:
            wanted.update(equation.reads)
            kept.append(equation)
    return kept[::-1]


def _without_matrices(equations: Sequence[Equation], outputs: set[str]) -> list[Equation]:
    """Put small element-wise matrices, such as V = Wᵀ and its bar, into their readers: no example should store one."""
    inlined: dict[str, Equation] = {}
    kept = []
    for equation in equations:
        if any(inlined[name].absorbing for name in equation.reads if name in inlined):
            equation = replace(equation, absorbing=True)
        equation = _substituted(equation, inlined, lambda node: _at(inlined[parts(node)[0]], parts(node)[1]))
        matrix = len(equation.indices) > 1 and equation.name not in outputs and _is_elementwise(equation)
        if matrix and sp.count_ops(_at(equation, equation.indices)) <= _MOST_INLINED:
            inlined[equation.name] = equation
        else:
            kept.append(equation)
    return kept


def _weighted(equation: Equation, bars: set[str], cost: str) -> Equation:
    """The derivation takes c̄ to be 1, so a term that reads no bar is one that c̄ multiplies."""
    return equation.mapped(
        lambda body: body if any(parts(e)[0] in bars for e in entries(body)) else entry(bar(cost)) * body
    )


def _with_slopes(forward: list[Equation], backward: list[Equation], masks: set[str], taken: set[str]) -> list[Equation]:
    """Move each costly local slope into the forward pass, where it shares the activation's work and its mask."""
    position = {equation.name: place for place, equation in enumerate(forward)}
    rectified = [e for e in forward if _is_elementwise(e) and isinstance(_at(e, e.indices), Relu)]
    slopes: dict[int, list[Equation]] = {}

    def reads_forward(factor: sp.Expr, equation: Equation) -> bool:
        read = [parts(node) for node in entries(factor)]
        return bool(read) and all((name in position or name in masks) and at == equation.indices for name, at in read)

    def moved(body: sp.Expr, equation: Equation) -> sp.Expr:
        # relu(a) is positive just where a is, so a need not be kept.
        alike = (e for e in rectified if e.shape == equation.shape)
        body = body.xreplace(
            {Step(*_at(e, equation.indices).args): Step(entry(e.name, *equation.indices)) for e in alike}
        )
        factors = sp.Mul.make_args(body)
        slope = sp.Mul(*(factor for factor in factors if reads_forward(factor, equation)))
        names = {parts(node)[0] for node in entries(slope)}
        if not names & masks and all(isinstance(function, Step) for function in slope.atoms(sp.Function)):
            return body
        # The last forward equation to read all that the slope reads is the one whose slope it is.
        readers = [
            place for place, e in enumerate(forward) if names <= {*e.reads, e.name} and e.shape == equation.shape
        ]
        place = readers[0] if readers else len(forward) - 1
        name = claim(f"{forward[place].name}_slope", taken)
        slopes.setdefault(place, []).append(
            Equation(name, equation.indices, (Term(slope),), absorbing=equation.absorbing)
        )
        return sp.Mul(entry(name, *equation.indices), *(f for f in factors if not reads_forward(f, equation)))

    backward = [e.mapped(partial(moved, equation=e)) if _is_elementwise(e) else e for e in backward]
    return [e for place, equation in enumerate(forward) for e in (equation, *slopes.get(place, ()))] + backward


def _equations(learner: Learner, dropout: bool) -> tuple[list[Equation], list[Equation]]:
    """The forward and the backward equations. A mask takes in its factor 1/(1 − φ), or without dropout is gone."""
    derived, rates = learner.reversed, {mask.name: mask.rate for mask in learner.masks}
    equations = []
    for step in without_logsumexp(guarded([*derived.forward.steps, *derived.backward])):
        assert isinstance(step, Equation)
        equations.append(_substituted(step, rates, lambda node: (1 - rates[parts(node)[0]]) * (node if dropout else 1)))
    end = 1 + [equation.name for equation in equations].index(learner.cost)
    return equations[:end], equations[end:]


def inference(learner: Learner, output: str) -> list[Equation]:
    """All that leads to `output`, without dropout."""
    forward, _ = _equations(learner, dropout=False)
    return _needed(_without_matrices(forward, {output}), [output])


def training(learner: Learner, taken: set[str]) -> list[Equation]:
    """The cost and every parameter's bar, for an example whose weight is c̄."""
    forward, backward = _equations(learner, dropout=True)
    bars = {equation.name for equation in backward}
    outputs = {learner.cost, *(bar(parameter.name) for parameter in learner.parameters)}
    weighted = (_weighted(equation, bars, learner.cost) for equation in backward)
    equations = _without_matrices([*forward, *weighted], outputs)
    forward, backward = ([e for e in equations if (e.name in bars) == side] for side in (False, True))
    own = [equation for equation in backward if equation.name in outputs]
    shared = [equation for equation in backward if equation.name not in outputs]
    return _needed([*_with_slopes(forward, shared, {mask.name for mask in learner.masks}, taken), *own], outputs)
