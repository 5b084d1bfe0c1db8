"""What a network's equations say of the columns of a flat row: which share a scale, and which it looks up."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symgrad.language.checks import MAX_UNITS
from symgrad.language.sizes import written
from symgrad.models.scaling import Scaling

if TYPE_CHECKING:
    from symgrad.ir.equations import Program


@dataclass(frozen=True, eq=False)
class Columns:
    """The entries of x, in C order. Those of one of the `channels` share a scale.

    Where `limits` is not 0, a column is looked up, and holds whole numbers below that.
    """

    channels: np.ndarray
    limits: np.ndarray

    def scaling(self, apart: Scaling, counts: np.ndarray) -> Scaling:
        """From each column's own, which was learnt from this many values."""
        amounts = self.limits == 0
        scaling = Scaling.identity(len(amounts))
        for channel in np.unique(self.channels[amounts]):
            own = amounts & (self.channels == channel)
            centre, spread = _pooled(apart.centre[own], np.nan_to_num(apart.scale[own], posinf=0), counts[own])
            scaling.fill[own], scaling.centre[own], scaling.scale[own] = centre, centre, spread or 1
        return scaling


def _pooled(centres: np.ndarray, spreads: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    if not counts.any():
        return 0.0, 1.0
    centres, spreads, shares = centres[counts > 0], spreads[counts > 0], counts[counts > 0] / counts.sum()
    centre = centres[0] + shares @ (centres - centres[0])
    distances = np.hypot(spreads, centres - centre)
    unit = distances.max() or 1  # so that no square overflows
    return centre, unit * math.sqrt(shares @ (distances / unit) ** 2)


def learnt(network: Any, X: np.ndarray, rows: np.ndarray | None, weights: np.ndarray | None) -> Scaling:
    """The scaling of the flat rows X[rows] that suits this network."""
    if (columns := of(network)) is None:
        return Scaling.learn(X, rows, weights)
    chosen = slice(None) if rows is None else rows
    counts = np.array([np.count_nonzero(~np.isnan(column[chosen])) for column in X.T])
    return columns.scaling(Scaling.learn(X, rows, weights, keep_binary=False), counts)


def are_placed(network: Any) -> bool:
    """Whether a column means something by its place, as a pixel or a word does, so that none can be added or lost."""
    if getattr(network, "is_dense", False):
        return False
    from symgrad.ir.ranges import look_ups

    program = network.prediction.program
    return (
        len(network.input_shape) > 1
        or any(each.name == "x" for each in look_ups(program))
        or _last_axis(program) != "whole"
    )


@lru_cache(maxsize=64)
def of(network: Any) -> Columns | None:
    """Of a network whose input's sizes are numbers. None unless its columns `are_placed`."""
    if not are_placed(network):
        return None
    from symgrad.ir.ranges import look_ups

    program, shape = network.prediction.program, network.input_shape
    most = np.zeros(shape, np.int64)
    for _, slices, size in (each for each in look_ups(program) if each.name == "x"):
        part = most[tuple(slice(*map(int, ends)) if all(e.is_number for e in ends) else slice(None) for ends in slices)]
        limit = int(size) if size.is_number else MAX_UNITS
        part[(part == 0) | (part > limit)] = limit
    channels = 1 if _last_axis(program) == "slides" else shape[-1]
    return Columns(np.arange(most.size) % channels, most.ravel())


def has_look_ups(network: Any) -> bool:
    return (columns := of(network)) is not None and bool(columns.limits.any())


def limits(network: Any, names: Iterable[str]) -> dict[str, int]:
    """The limit of each column that is looked up, given all the columns' names."""
    columns = of(network)
    return {} if columns is None else {name: int(limit) for name, limit in zip(names, columns.limits) if limit}


def with_width(network: Any, width: int) -> Any:
    """The network for rows of this many columns, which fix any one size that its input names."""
    shape, example = network.input_shape, f"an input of shape {written(network.input_shape)}"
    names, known = [n for n in shape if isinstance(n, str)], math.prod(n for n in shape if isinstance(n, int))
    if len(set(names)) > 1 or (names and not hasattr(network, "layers")):
        raise ValueError(f"a table cannot settle the sizes in {example}; write them as numbers")
    size = max(1, round((width / known) ** (1 / len(names)))) if names else 1
    if known * size ** len(names) != width:
        count = f"cannot have {width:,} columns" if names else f"needs {known:,} columns, and the table has {width:,}"
        raise ValueError(f"{example} {count} beside the target (--ignore leaves columns out)")
    return with_sizes(network, dict.fromkeys(names, size)) if names else network


def with_sizes(network: Any, sizes: Mapping[str, int]) -> Any:
    """A stack of layers, with numbers for these names."""
    layers = [
        replace(layer, **{key: sizes[size] for key in layer.sized if (size := getattr(layer, key)) in sizes})
        for layer in network.layers
    ]
    return replace(network, inputs=[sizes.get(size, size) for size in network.input_shape], layers=layers)


def _last_axis(program: Program) -> str:
    """How x's last axis is read, through any steps that keep it: `whole`, in `parts`, or by something that `slides`."""
    from symgrad.ir.equations import Equation, entries, free_indices, parts
    from symgrad.ir.loops import in_turns
    from symgrad.ir.ranges import bounds, never_negative

    axes, cycles, found = {("x", len(program.inputs["x"]) - 1)}, in_turns(program.steps), "whole"
    for step in (step for step in program.steps if isinstance(step, Equation)):
        read = (parts(node) for term in step.terms for node in entries(term.body))
        places = {(name, n, place) for name, at in read for n, place in enumerate(at) if (name, n) in axes}
        for name, n, place in places:
            if not (ends := bounds(place)) or not (moving := free_indices(place)):
                continue
            shifted = any(other[:2] == (name, n) and other[2] != place and other[2].has(*moving) for other in places)
            if len(moving) > 1 or shifted or (step.name in cycles and step.indices[0] in moving):
                return "slides"
            if not (never_negative(-ends[0]) and never_negative(ends[1] + 1 - program.shapes[name][n])):
                found = "parts"
            axes |= {(step.name, k) for k, index in enumerate(step.indices) if index in moving}
    return found
