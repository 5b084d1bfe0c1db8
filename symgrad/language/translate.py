"""From a declaration to its program. A network gains its loss, and its first weights."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgrad.calculus.learner import Learner, Parameter
from symgrad.ir.equations import (
    Equation,
    Index,
    Program,
    Setting,
    Shape,
    Term,
    entry,
    named_values,
    unused,
)
from symgrad.language import first_weights
from symgrad.language.catalogue import LOSSES, named_loss
from symgrad.language.graph import Graph, Trainable
from symgrad.language.losses import target
from symgrad.language.reader import formulas, lines


@lru_cache(maxsize=128)
def program(graph: Graph, literal: bool = False) -> Program:
    read = lines.program(graph.equations, graph.shapes, graph.wrt, literal, graph.properties)
    return replace(read, upstream=graph.upstream)


@lru_cache(maxsize=128)
def learner(network: Trainable) -> Learner:
    prediction = network.prediction
    row, kind = prediction.program, "real" if network.loss is None else target(network.loss, network.last)
    if network.loss is not None:
        y, cost = _cost(network.loss, row.shapes["f"], set(map(str, named_values(row))))
        known = {"y": "probabilities"} if kind == "classes" else {}
        row = replace(
            row,
            inputs={**row.inputs, "y": y},
            steps=(*row.steps, replace(cost, name=unused("cost", row.shapes) if "c" in row.shapes else "c")),
            properties=known | {name: own for name, own in network.wording.properties if name in ("x", "y")},
        )
    parameters = tuple(
        Parameter(name, *first_weights.start(name, prediction), *map(_setting, network.penalties(name)))
        for name in row.wrt
    )
    return Learner(row, parameters, prediction.masks, kind, network.reduction, prediction.noises)


def _cost(loss: str, shape: Shape, taken: set[str]) -> tuple[Shape, Equation]:
    """The shape of y, and the equation for c in terms of the arrays f and y."""
    at = tuple(Index(unused(letter, taken), size) for letter, size in zip("ijlmnk"[: len(shape) - 1] + "k", shape))
    name, t = named_loss(loss) or (None, None)
    if name and LOSSES[name].spread:
        names = {"f1": entry("f", 0), "f2": entry("f", 1), "y": entry("y", 0)}
        return (sp.S.One,), Equation("c", (), (Term(formulas.scalar(LOSSES[name].formula, names)),))
    names = {"f": entry("f", *at), "y": entry("y", *at), "t": formulas.number(t or 0)}
    body = formulas.scalar(LOSSES[name].formula if name else loss, names)
    return shape, Equation("c", (), (Term(body, at),))


def _setting(value: float | str) -> sp.Expr:
    return Setting(value) if isinstance(value, str) else formulas.number(value)
