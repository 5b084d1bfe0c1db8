"""A network's further derivatives, each as a network of its own, which is then planned and compiled like any other.

What a call supplies beside θ, the output that is chosen or the direction, follows θ as parameters that are not learnt.
"""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from symgrad.calculus.higher import derived
from symgrad.calculus.learner import Learner, Parameter
from symgrad.calculus.shortcuts import with_shortcuts
from symgrad.ir.equations import Equation, Program, Step, Term, entry, named_values
from symgrad.ir.indices import fresh_indices
from symgrad.ir.ranges import look_ups
from symgrad.ir.rewriting import Names, only_needed, substituted


def _predicting(learner: Learner) -> tuple[Program, Names]:
    """The row without dropout or noise, and names that it leaves free."""
    row = learner.row
    inputs = {name: shape for name, shape in row.inputs.items() if name not in learner.drawn}
    steps = learner.with_draws(row.steps, training=False)
    return replace(row, inputs=inputs, steps=tuple(steps)), Names([*row.shapes, *map(str, named_values(row))])


def _companion(learner: Learner, row: Program, supplied: Mapping[str, str]) -> Learner:
    parameters = tuple(Parameter(name, sp.S.Zero) for name in (*learner.row.wrt, *supplied.values()))
    return replace(learner, row=row, parameters=parameters, masks=(), noises=())


def input_gradient(learner: Learner) -> Learner:
    """Its prediction is the gradient, with respect to x, of the outputs' sum with the weights that are supplied."""
    if any(name == "x" for name, *_ in look_ups(learner.row)):
        raise ValueError("there is no gradient with respect to x, since its entries are looked up")
    row, names = _predicting(learner)
    weights, output, chosen = map(names.new, ("f_weight", "output", "chosen"))
    steps: list[Step] = []
    for step in only_needed(row.steps, ["f"]):
        assert isinstance(step, Equation)
        step = substituted(step, ["f"], lambda _, at: entry(output, *at))
        steps.append(replace(step, name=output) if step.name == "f" else step)
    ks, js = (fresh_indices(row.shapes[name], names.taken) for name in "fx")
    steps.append(Equation(chosen, (), (Term(entry(weights, *ks) * entry(output, *ks), ks),)))
    inputs = {name: shape for name, shape in row.inputs.items() if name != "y"} | {weights: row.shapes["f"]}
    known = {name: own for name, own in row.properties.items() if name in inputs}
    found = derived(Program(inputs, tuple(steps), ("x",), properties=known, demands=row.demands), "jacobian")
    f = Equation("f", js, (Term(entry(found.results["x",], *js)),))
    cost = Equation(names.new("unused"), (), (Term(sp.S.Zero),))
    row = replace(found.program, steps=(*found.program.steps, f, cost), wrt=())
    return replace(_companion(learner, row, {"f": weights}), target="real")


def hvp(learner: Learner) -> Learner:
    """Its cost is the slope of the network's along the direction, so its gradient is the Hessian times the direction.

    That slope is taken as an array's is, by a forward pass. The gradient's product with the direction would need each
    example's own gradient.
    """
    row, names = _predicting(learner)
    row, (k,) = with_shortcuts(row), fresh_indices((sp.S.One,), names.taken)
    listed = Equation(names.new("costs"), (k,), (Term(entry(learner.cost)),))
    found = derived(replace(row, steps=(*row.steps, listed)), "jvp")
    slope = Equation(names.new("slope"), (), (Term(entry(found.results["",], k), (k,)),))
    return _companion(learner, replace(found.program, steps=(*found.program.steps, slope)), found.directions)
