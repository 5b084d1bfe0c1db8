"""A smooth function may be written through a kink, as exp(−‖x‖²) and Huber's loss are.

At the kink itself the slope 0 gives the right gradient, but would lose the curvature.
"""

from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Abs, Maximum, Minimum, Relu, Sign, Tied, Where
from symgrad.calculus.primitives import Step as Heaviside
from symgrad.ir.equations import Equation, Program, arrays_in, entries, needed, parts
from symgrad.ir.ranges import is_plain
from symgrad.ir.rewriting import at

_NEAR = 1e-3  # above √ε in either type


def without_squared_kinks(program: Program) -> Program:
    """An even power of a named root or absolute value reads what went into it."""
    kinks: dict[str, Equation] = {}

    def opened(power: sp.Pow) -> sp.Expr:
        name, places = parts(power.base)
        value = at(kinks[name], places)
        return value.args[0] ** (power.exp if isinstance(value, Abs) else power.exp / 2)

    def is_squared_kink(node: sp.Basic) -> bool:
        if not (node.is_Pow and node.exp.is_even and node.exp.is_positive and entries(node) == [node.base]):
            return False
        return parts(node.base)[0] in kinks and is_plain(node.base, program.shapes)

    steps = []
    for step in program.steps:
        if isinstance(step, Equation):
            if not kinks.keys().isdisjoint(step.reads):
                step = step.mapped(lambda body: body.replace(is_squared_kink, opened))
            body = step.elementwise if step.reduce == "sum" and step.name not in program.wrt else None
            if body is not None and (isinstance(body, Abs) or _is_root(body)):
                kinks[step.name] = step
        steps.append(step)
    return replace(program, steps=tuple(steps))


def beside_kinks(program: Program, epsilon: float) -> Program:
    """Its second derivatives at a kink are those just beside it: |z| has the slope 1 at 0, and √0 is √ε.

    A root that decides a branch near 0, as in where(d > 0, 1/d, 0), is left as it is.
    """
    steps = without_squared_kinks(program).steps
    tests = sp.Tuple(*(test for step in steps if isinstance(step, Equation) for test in _tests(step)))
    deciding, tested = needed(steps, arrays_in(tests)), tests.atoms(sp.Pow)

    def moved(step: Equation) -> Equation:
        def beside(root: sp.Pow) -> sp.Expr:
            if step.name in deciding or root in tested:
                return root
            return sp.sqrt(root.base + Where(sp.Eq(root.base, 0), sp.Rational(epsilon), 0))

        return step.mapped(lambda body: body.replace(_is_root, beside).replace(Abs, lambda z: Where(z < 0, -z, z)))

    return replace(program, steps=tuple(moved(step) if isinstance(step, Equation) else step for step in steps))


def _tests(step: Equation) -> list[sp.Expr]:
    """What it compares with 0, unless a constant in that keeps the threshold well away."""
    kinds = (sp.Rel, Maximum, Minimum, Relu, Sign, Heaviside, Tied)
    nodes = (node for term in step.terms for node in term.body.atoms(*kinds))
    gaps = (node.args[0] - sp.Add(*node.args[1:]) for node in nodes)
    return [gap for gap in gaps if abs(gap.as_coeff_Add()[0]) < _NEAR] + [
        term.body for term in step.terms if step.reduce in ("max", "min")
    ]


def _is_root(node: sp.Basic) -> bool:
    return bool(node.is_Pow and node.exp == sp.S.Half and entries(node) and not node.base.is_positive)
