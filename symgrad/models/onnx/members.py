"""`Average.outputs` in ONNX: each member's network on its basis, and the linear part."""

from functools import partial, reduce

import numpy as np

from symgrad.language.translate import learner
from symgrad.models import targets
from symgrad.models.average import Team
from symgrad.models.basis import BOUND, Basis
from symgrad.models.model import Model
from symgrad.models.onnx.nodes import Nodes, type_of
from symgrad.models.onnx.steps import forward
from symgrad.models.stacks import bound


def outputs(nodes: Nodes, model: Model, x: str, real: np.dtype) -> str:
    """Flat rows of f, of the type `real`, for scaled rows x in float32."""
    parts = [nodes.add("Cast", _team(nodes, model, team, x), to=type_of(real)) for team in model.parts.teams]
    if linear := model.parts.linear:
        # Columns that nearly repeat each other may have large weights, which cancel.
        wide = nodes.add("Cast", x, to=type_of(np.float64))
        weights, bias = (nodes.constant(linear.share * each, np.float64) for each in (linear.weights, linear.bias))
        parts.append(nodes.add("Cast", nodes.add("Add", nodes.add("MatMul", wide, weights), bias), to=type_of(real)))
    return reduce(partial(nodes.add, "Add"), parts)


def _team(nodes: Nodes, model: Model, team: Team, x: str) -> str:
    equations = learner(team.network)
    unpack = bound(targets.in_scaled_units(team.network, model.target), model.dtype).unpack
    x = x if team.basis is None else _columns(nodes, team.basis, x)
    members = [nodes.add("Flatten", forward(nodes, equations, x, unpack(fit.theta))) for fit in team.fits]
    total, share = reduce(partial(nodes.add, "Add"), members), team.share / len(members)
    return total if share == 1 else nodes.add("Mul", total, nodes.constant(share))


def _columns(nodes: Nodes, basis: Basis, x: str) -> str:
    add, constant = nodes.add, nodes.constant
    v = add("Gather", x, nodes.whole(basis.sources), axis=1)
    v = add("Mul", add("Sub", v, constant(basis.centre, name="centre")), constant(basis.slope, name="slope"))
    v = add("Max", add("Min", v, constant(basis.limit, name="limit")), constant(-basis.limit, name="limit"))
    if not basis.smooth:
        return v
    smooth, rest = (
        add("Slice", v, *map(nodes.whole, ([start], [end], [1])))
        for start, end in ((0, basis.smooth), (basis.smooth, len(basis)))
    )
    ratio = add("Div", smooth, constant(BOUND))
    smooth = add("Div", smooth, add("Sqrt", add("Add", constant(1), add("Mul", ratio, ratio))))
    return add("Concat", smooth, rest, axis=1) if basis.smooth < len(basis) else smooth
