"""Functions such as g, which have no formula until one is put in."""

from collections.abc import Iterable, Mapping

import sympy as sp

from symgrad.calculus.primitives import Abstract
from symgrad.calculus.slopes import slope
from symgrad.ir.equations import Equation, Scalar, Step

Z = Scalar("z")  # the argument in a formula that is put in


def uses(steps: Iterable[Step]) -> set[Abstract]:
    """Each use of such a function, or of one of its derivatives."""
    bodies = (term.body for step in steps if isinstance(step, Equation) for term in step.terms)
    return {node for body in bodies for node in body.atoms(Abstract)}


def stems(steps: Iterable[Step]) -> list[str]:
    return sorted({node.stem for node in uses(steps)})


def concrete(steps: Iterable[Step], formulas: Mapping[str, sp.Expr]) -> tuple[Step, ...]:
    """With each function's formula in `Z`, or its slope, in its place."""

    def applied(node: Abstract) -> sp.Expr:
        formula = formulas[node.stem]
        for _ in range(node.primes):
            formula = slope(formula, Z) if formula.has(Z) else sp.S.Zero
        return formula.xreplace({Z: node.args[0]})

    def filled(body: sp.Expr) -> sp.Expr:
        return body.replace(lambda node: isinstance(node, Abstract), applied)

    return tuple(step.mapped(filled) if formulas and isinstance(step, Equation) else step for step in steps)
