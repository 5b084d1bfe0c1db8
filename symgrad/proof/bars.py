"""The bars that a formula may name, as steps after the forward pass."""

from dataclasses import replace

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.higher import renamed
from symgrad.ir.equations import Equation, Program, Step, Term, bar, entry, parts, unused
from symgrad.language.reader.filling import filled


def with_bars(program: Program, names: list[str]) -> tuple[Program, tuple[Step, ...]]:
    """The program followed by the bars of `names`, and the steps of that backward pass."""
    cost, arrays = program.steps[-1], filled(program)
    probes = {name: unused(f"{name}_probe", program.shapes.keys()) for name in arrays if name in names}
    for name, probe in probes.items():
        program = _with_probe(program, name, arrays[name], probe)
    wrt = tuple(probes.get(name, name) for name in names if name != cost.name)
    # Rewriting the program for stability would pass over f, and leave it without a bar.
    derived = grad(replace(program, wrt=wrt), shortcuts=False)
    # The step that puts a filled array together has a bar for only the reads after its loop.
    after = {bar(name): bar(unused(f"{name}_after", derived.shapes.keys())) for name in arrays}
    meant = after | {bar(probe): bar(name) for name, probe in probes.items()}
    backward = tuple(renamed(step, meant) for step in derived.backward) if meant else derived.backward
    unit = () if program.takes_bar else (Equation(bar(cost.name), (), (Term(sp.S.One),)),)
    hidden = derived.hidden.difference(map(bar, probes.values())).union(after.values())
    return replace(program, inputs=derived.inputs, steps=(*program.steps, *unit, *backward), hidden=hidden), backward


def _with_probe(program: Program, name: str, own: sp.Indexed, probe: str) -> Program:
    """With zeros added to each read of a filled array. Their bar is whole, even in a row that the loop never sets."""
    (indices,) = (step.indices for step in program.steps if step.name == name and isinstance(step, Equation))
    zeros = Equation(probe, indices, (Term(sp.S.Zero),))
    steps = (zeros, *(_probed(step, own, zeros) for step in program.steps))
    return replace(program, steps=steps, hidden=program.hidden | {probe})


def _probed(step: Step, own: sp.Indexed, zeros: Equation) -> Step:
    if not isinstance(step, Equation) or parts(own)[0] not in step.reads:
        return step
    row, turn = zeros.indices[0], own.indices[0]

    def probed(node: sp.Indexed) -> sp.Expr:
        place = sp.expand((node.indices[0] - turn.xreplace({row: sp.S.Zero})) * turn.diff(row))
        return node + entry(zeros.name, place, *node.indices[1:])

    reads = {node: probed(node) for term in step.terms for node in term.body.atoms(sp.Indexed) if node.base == own.base}
    return replace(step, terms=tuple(replace(term, body=term.body.xreplace(reads)) for term in step.terms))
