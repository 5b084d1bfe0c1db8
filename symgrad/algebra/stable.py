"""Rewriting a whole program so that it stays finite: stable spellings, and working from the logits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.algebra.equations import Equation, Program, Step, Term, entries, entry, parts, unused
from symgrad.algebra.primitives import Group, Maximum, Minimum, Relu, Where
from symgrad.algebra.spellings import saturates, singular, stabilised, wild

_MOST_NODES = 80


def stable_program(program: Program) -> Program:
    """The same steps under the same names, each in stable primitives.

    A step that takes the log of a sigmoid, say, reads what went into the sigmoid instead, so some steps may
    end up unread.
    """
    definitions: dict[str, Equation] = {}
    steps = []
    for step in program.steps:
        if isinstance(step, Equation):
            try:
                step = step.mapped(lambda body: stabilised(_from_the_logits(body, definitions)))
            except ValueError as error:
                raise ValueError(f"in the equation for {step.name}: {error}") from None
            if step.elementwise is not None and step.name not in program.wrt:
                opened = _opened(step.elementwise, definitions)
                if sum(1 for _ in sp.preorder_traversal(opened)) <= _MOST_NODES and _delicate(opened):
                    definitions[step.name] = replace(step, terms=(Term(opened),))
        steps.append(step)
    return replace(program, steps=tuple(steps))


def _arithmetic(body: sp.Expr) -> Iterator[sp.Expr]:
    """The parts of a body that are not inside any function."""
    yield body
    if body.is_Add or body.is_Mul or body.is_Pow:
        for argument in body.args:
            yield from _arithmetic(argument)


def _has_kink(node: sp.Expr) -> bool:
    return isinstance(node, Relu | Where | Maximum | Minimum)


def _delicate(body: sp.Expr) -> bool:
    return any(saturates(n) or _has_kink(n) or singular(n) or isinstance(n, sp.tanh) for n in _arithmetic(body))


def _definition(node: sp.Expr, definitions: dict[str, Equation]) -> sp.Expr:
    name, indices = parts(node)
    return definitions[name].terms[0].body.xreplace(dict(zip(definitions[name].indices, indices)))


def _openings(body: sp.Expr, definitions: dict[str, Equation]) -> dict[sp.Expr, sp.Expr]:
    defined = {node for node in entries(body) if parts(node)[0] in definitions}
    return {node: _definition(node, definitions) for node in _arithmetic(body) if node in defined}


def _opened(body: sp.Expr, definitions: dict[str, Equation]) -> sp.Expr:
    return body.xreplace(_openings(body, definitions))


def _from_the_logits(body: sp.Expr, definitions: dict[str, Equation]) -> sp.Expr:
    """`body` with an entry replaced by its definition, wherever keeping the two apart could make a NaN."""
    needed: dict[sp.Expr, sp.Expr] = {}
    for site in body.atoms(sp.Function, sp.Pow):
        if singular(site) and (openings := _openings(site.args[0], definitions)):
            opened = site.xreplace(openings)
            factors = sp.Mul.make_args(site.args[0].xreplace(openings))
            if stabilised(opened) != opened or any(saturates(f) or _has_kink(f) for f in factors):
                needed |= openings
        elif _has_kink(site):
            # A branch not taken has the bar 0, which must not meet an infinite slope in an earlier step.
            for branch in site.args[1:] if isinstance(site, Where) else site.args:
                for node, meaning in _openings(branch, definitions).items():
                    ignored = isinstance(site, Where) and not site.args[0].has(node)
                    if wild(meaning) and (ignored or any(map(singular, _arithmetic(meaning)))):
                        needed[node] = meaning
    return body.xreplace(needed)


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
