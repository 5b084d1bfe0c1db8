"""A network that was declared as equations, with its loss and its first weights."""

from dataclasses import replace

import sympy as sp

from symgrad.algebra.equations import Equation, Index, Program, entries, parts, unused
from symgrad.algebra.learner import Learner, Parameter
from symgrad.algebra.primitives import Maximum, Relu, Softplus, Where
from symgrad.declare.graph import EquationNetwork
from symgrad.declare.network import target
from symgrad.translate import stack


def learner(network: EquationNetwork) -> Learner:
    prediction = network.prediction
    program = prediction.program
    y, cost = stack.cost(network.loss, program.shapes["f"][0], (*network.named_sizes, *network.named_settings))
    kind = target(network.loss, prediction.last)
    name = unused("cost", program.shapes) if "c" in program.shapes else "c"
    row = replace(
        program,
        inputs={**program.inputs, "y": y},
        steps=(*program.steps, replace(cost, name=name)),
        sums_to_one=frozenset({"y"} if kind == "classes" else ()),
    )
    parameters = tuple(
        Parameter(name, *_start(name, program, prediction.last), *map(stack.setting, network.penalties(name)))
        for name in network.parameters
    )
    return Learner(row, parameters, prediction.masks, kind, network.reduction)


def _start(name: str, program: Program, last: str) -> tuple[sp.Expr, sp.Expr]:
    """The spread and centre of a parameter's first values, by its first use.

    Weights are scaled as a stack's are. Of the rest, what is added starts at 0, and a gain at 1.
    """
    shape = program.inputs[name]
    steps = [step for step in program.steps if isinstance(step, Equation)]
    uses = [(step, term, node) for step in steps for term in step.terms for node in entries(term.body)]
    uses = [use for use in uses if parts(use[2])[0] == name]
    for step, term, node in uses:
        summed = [index.size for index in node.atoms(Index) if index in term.over]
        # A gain on a layer's input is summed over too, but together with that layer's matrix.
        if summed and len(shape) == max(len(parts(other)[1]) for other in entries(term.body)):
            fan_in = sp.Mul(*summed)
            return stack.spread(_activation(step, steps, last), fan_in, sp.Mul(*shape) / fan_in), sp.S.Zero
    if len(shape) == 2:
        return stack.spread("identity", shape[1], shape[0]), sp.S.Zero
    return sp.S.Zero, sp.S.Zero if all(_is_shift(node, term.body) for _, term, node in uses) else sp.S.One


def _activation(step: Equation, steps: list[Equation], last: str) -> str:
    """A named activation that scales as the function that is applied to `step` does."""
    for reader in steps:
        for node in (node for term in reader.terms for node in sp.preorder_traversal(term.body)):
            if node.is_Function and step.name in (parts(read)[0] for read in entries(node)):
                if reader.name == "f" and last != "identity":
                    return last
                rectifier = isinstance(node, Relu | Softplus | Maximum | Where | sp.erf)
                return "relu" if rectifier else "identity"
    return "identity"


def _is_shift(node: sp.Expr, body: sp.Expr) -> bool:
    """Whether an entry is only ever added to something, or stands alone in a function such as exp or sigmoid."""
    for parent in sp.preorder_traversal(body):
        if node in parent.args and not isinstance(parent, sp.Indexed):
            scaled = parent.is_Mul and len(entries(parent)) > 1
            if scaled or isinstance(parent, sp.log | Relu) or (parent.is_Pow and parent.base == node):
                return False
    return True
