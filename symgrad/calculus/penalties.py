"""Ridge and lasso as programs, differentiated like any other."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.learner import Learner
from symgrad.calculus.primitives import Abs
from symgrad.ir.equations import Equation, Gradient, Program, Scalar, Setting, Term, entry, sizes_in, unused
from symgrad.ir.indices import fresh_indices

PENALTIES: dict[str, Callable[[sp.Expr], sp.Expr]] = {"ridge": lambda w: w**2, "lasso": Abs}


class OneWeight(NamedTuple):
    """Expressions in `Scalar("w")` and `Setting("strength")`."""

    value: sp.Expr
    slope: sp.Expr


@cache
def one_weight(kind: str) -> OneWeight:
    """What "ridge" or "lasso" adds to the objective for one weight, and to that weight's gradient."""
    value = Setting("strength") * PENALTIES[kind](Scalar("w"))
    (step,) = grad(Program({"w": ()}, (Equation("P", (), (Term(value),)),), ("w",))).backward
    assert isinstance(step, Equation)
    return OneWeight(value, step.elementwise)


def penalties(learner: Learner) -> Gradient | None:
    """The sum P of all the penalties, with P's own gradient as the bars. None if there is no penalty."""
    shapes = learner.row.shapes
    taken = {*shapes, *(size.name for size in sizes_in(shapes.values()))}
    inputs, terms = {}, []
    for parameter in learner.parameters:
        for kind, penalty in PENALTIES.items():
            if (strength := getattr(parameter, kind)) != 0:
                inputs[parameter.name] = shapes[parameter.name]
                at = fresh_indices(shapes[parameter.name], taken)
                terms.append(Term(strength * penalty(entry(parameter.name, *at)), at))
    if not terms:
        return None
    return grad(Program(inputs, (Equation(unused("P", taken), (), tuple(terms)),), tuple(inputs)))
