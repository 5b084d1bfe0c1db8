"""`grad`, `jacobian` and `hessian` in an equation, which write further hidden steps."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

import sympy as sp

from symgrad.calculus import higher
from symgrad.ir.equations import Equation, Program, Step, entries, entry, needed
from symgrad.ir.properties import while_varying
from symgrad.ir.ranges import look_ups
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import MOST_AXES, Mismatch, Tensor, axes_for, describe, gathered, nodes_in

DERIVATIVES = ("grad", "jacobian", "hessian")
# Each order multiplies the work, so what is differentiated once more is measured first. This much takes a second.
MOST_WORK = 30_000


def derivative(written: StepList, kind: str, node: ast.Call, read: Callable[[ast.expr], Tensor]) -> Tensor:
    if len(node.args) != 2 or node.keywords:
        raise ValueError(f"{kind} takes an expression and an input, as in {kind}(u, x)")
    x = _input(written, kind, node.args[1])
    of = read(node.args[0])
    if kind != "jacobian" and of.shape == (1,):  # as a network's f is
        of = gathered((), of.at([sp.S.Zero]))
    if kind != "jacobian" and of.axes:
        raise Mismatch(f"{kind} needs a scalar, not shape {describe(of.shape)}; sum it, or use jacobian")
    for _ in range(1 + (kind == "hessian")):
        of = _jacobian(written, kind, of, x)
    return of


def _input(written: StepList, kind: str, node: ast.expr) -> str:
    if not isinstance(node, ast.Name):
        raise ValueError(f"{kind} takes an input's whole name second; for one entry, write {kind}(u, x)[0]")
    if node.id not in written.inputs or node.id in written.scope.values:
        raise ValueError(f"{kind} differentiates with respect to an input, and {node.id} is not one")
    return node.id


def _jacobian(written: StepList, kind: str, of: Tensor, x: str) -> Tensor:
    """The bound indices that `of` depends on are further axes of it."""
    outer, axes = written.outer_of(of), of.axes + axes_for(written.shapes[x])
    if len(outer + axes) > MOST_AXES:
        raise ValueError(f"this {kind} would have more than {MOST_AXES} axes")
    if written.is_trial:
        return Tensor.of(sp.S.One, axes)
    name = written.whole(Tensor(outer + of.axes, of.terms))
    if written.derivatives.get((name, x)) not in written.hidden:
        program = _so_far(written, kind, name, x)
        steps, found = higher.jacobian(program, name, [x], written.new_name)
        for step in steps:
            written.add_hidden(step)
        written.derivatives[name, x] = found[x]
    return Tensor.of(entry(written.derivatives[name, x], *outer, *axes), axes)


def _so_far(written: StepList, kind: str, of: str, x: str) -> Program:
    """The steps that lead to `of`."""
    steps = [step for step in (*written.earlier, *written.steps) if step.name not in written.drawn]
    read = needed(steps, [of])
    steps = [step for step in steps if step.name in read]
    if read - {step.name for step in steps} - written.inputs - written.drawn:
        raise ValueError(f"{kind} cannot take what a loop is still carrying from turn to turn; use it after the loop")
    inputs = {name: shape for name, shape in written.shapes.items() if name in written.inputs | written.drawn}
    # The result may yet be differentiated with respect to any input.
    properties = while_varying(written.properties, written.properties)
    program = Program(inputs, tuple(steps), (x,), properties=properties, demands=written.demands)
    if any(look_up.name == x for look_up in look_ups(program)):
        raise ValueError(f"{x} is used as an index, so it holds whole numbers and has no gradient")
    if _work(steps) > MOST_WORK:
        raise ValueError(f"this {kind} would take too many steps; each further order multiplies them")
    return program


def _work(steps: Sequence[Step]) -> int:
    """Of the steps that earlier derivatives wrote. A body has a slope for each entry, and long ones are slow."""
    terms = (term for step in steps if isinstance(step, Equation) and step.absorbing for term in step.terms)
    sizes = ((len(entries(term.body)), nodes_in(term.body)) for term in terms)
    return sum(nodes * (read + nodes // 40) for read, nodes in sizes)
