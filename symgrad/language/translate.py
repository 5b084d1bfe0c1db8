"""From a declaration to its program. A network gains its loss, and its first weights."""

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgrad.calculus.learner import Learner, Parameter
from symgrad.calculus.primitives import Abstract, Maximum, Relu, Softplus, Where
from symgrad.ir.equations import (
    Equation,
    Index,
    Program,
    Setting,
    Shape,
    Term,
    entries,
    entry,
    named_values,
    parts,
    unused,
)
from symgrad.language import custom
from symgrad.language.catalogue import LOSSES, named_loss
from symgrad.language.graph import Graph, Trainable
from symgrad.language.losses import target
from symgrad.language.reader import formulas, lines
from symgrad.language.reader.prediction import Prediction


@lru_cache(maxsize=128)
def program(graph: Graph, literal: bool = False) -> Program:
    return lines.program(graph.equations, graph.shapes, graph.wrt, literal)


@lru_cache(maxsize=128)
def learner(network: Trainable) -> Learner:
    prediction = network.prediction
    forward, kind = prediction.program, target(network.loss, network.last)
    y, cost = _cost(network.loss, forward.shapes["f"][0], set(map(str, named_values(forward))))
    row = replace(
        forward,
        inputs={**forward.inputs, "y": y},
        steps=(*forward.steps, replace(cost, name=unused("cost", forward.shapes) if "c" in forward.shapes else "c")),
        sums_to_one=frozenset({"y"} if kind == "classes" else ()),
    )
    parameters = tuple(
        Parameter(name, *_start(name, prediction), *map(_setting, network.penalties(name))) for name in forward.wrt
    )
    return Learner(row, parameters, prediction.masks, kind, network.reduction)


def _cost(loss: str, outputs: sp.Expr, taken: Container[str]) -> tuple[Shape, Equation]:
    """The shape of y, and the equation for c in terms of the vectors f and y."""
    k = Index(unused("k", taken), outputs)
    name, t = named_loss(loss) or (None, None)
    if name and LOSSES[name].spread:
        names = {"f1": entry("f", 0), "f2": entry("f", 1), "y": entry("y", 0), "pi": sp.pi}
        return (sp.S.One,), Equation("c", (), (Term(formulas.scalar(LOSSES[name].formula, names)),))
    names = {"f": entry("f", k), "y": entry("y", k), "t": formulas.number(t or 0)}
    body = formulas.scalar(LOSSES[name].formula if name else loss, names)
    return (outputs,), Equation("c", (), (Term(body, (k,)),))


def _setting(value: float | str) -> sp.Expr:
    return Setting(value) if isinstance(value, str) else formulas.number(value)


def _start(name: str, prediction: Prediction) -> tuple[sp.Expr, sp.Expr]:
    """The spread and centre of a parameter's first values, by its first use.

    Weights are scaled by what follows them. Of the rest, what is added starts at 0, and a gain at 1.
    """
    shape = prediction.program.inputs[name]
    steps = [step for step in prediction.program.steps if isinstance(step, Equation)]
    uses = [
        (step, term, node) for step in steps if name in step.reads for term in step.terms for node in entries(term.body)
    ]
    uses = [use for use in uses if parts(use[2])[0] == name]
    for step, term, node in uses:
        summed = [index.size for index in node.atoms(Index) if index in term.over]
        # A gain on a layer's input is summed over too, but together with that layer's matrix.
        if summed and len(shape) == max(len(parts(other)[1]) for other in entries(term.body)):
            fan_in = sp.Mul(*summed)
            return _spread(_activation(step, steps, prediction), fan_in, sp.Mul(*shape) / fan_in), sp.S.Zero
    if len(shape) == 2:
        return _spread(custom.z, shape[1], shape[0]), sp.S.Zero
    return sp.S.Zero, sp.S.Zero if all(_is_shift(node, term.body) for _, term, node in uses) else sp.S.One


def _activation(step: Equation, steps: list[Equation], prediction: Prediction) -> sp.Expr:
    """The function of z that is applied to `step`, or one that scales as it does."""
    kept = {mask.name: 1 - mask.rate for mask in prediction.masks}
    for body in (term.body for reader in steps if step.name in reader.reads for term in reader.terms):
        body = body.xreplace({node: kept[parts(node)[0]] for node in entries(body) if parts(node)[0] in kept})
        if (
            len(body.free_symbols - set().union(*(node.free_symbols for node in entries(body)))) + len(entries(body))
            == 1
        ):
            return custom.z if body.has(Abstract) else body.xreplace({entries(body)[0]: custom.z})
        for node in sp.preorder_traversal(body):
            if node.is_Function and step.name in (parts(read)[0] for read in entries(node)):
                return Relu(custom.z) if isinstance(node, Relu | Softplus | Maximum | Where | sp.erf) else custom.z
    return custom.z


def _spread(activation: sp.Expr, fan_in: sp.Expr, fan_out: sp.Expr) -> sp.Expr:
    """The standard deviation of a layer's first weights."""
    if activation == sp.exp(custom.z):
        # Small, since each unit of a multiplies the output by e.
        return 1 / (4 * sp.sqrt(fan_in))
    if custom.rectifies(activation):
        # He's, but smaller where the layer widens: a few inputs spread over many units overfit less that way.
        return sp.sqrt(2 / Maximum(fan_in, fan_out))
    return sp.sqrt(2 / (fan_in + fan_out))  # Glorot


def _is_shift(node: sp.Expr, body: sp.Expr) -> bool:
    """Whether an entry is only ever added to something, or stands alone in a function such as exp or sigmoid."""
    for parent in sp.preorder_traversal(body):
        if node in parent.args and not isinstance(parent, sp.Indexed):
            scaled = parent.is_Mul and len(entries(parent)) > 1
            if scaled or isinstance(parent, sp.log | Relu) or (parent.is_Pow and parent.base == node):
                return False
    return True
