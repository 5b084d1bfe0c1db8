"""Sums and maxima over a sliding window, X[s·i + d·a], as Conv and the pools, which never copy out the windows."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, entries, entry, free_indices, parts
from symgrad.ir.ranges import bounds
from symgrad.models.onnx.entries import steps_of
from symgrad.models.onnx.scalars import Scalars
from symgrad.models.onnx.tensors import ROW, Axes, Tensor, length, without


class Window(NamedTuple):
    """One subscript. `span` runs over all the places that it reaches."""

    span: Index
    position: Index
    offset: Index
    stride: int
    dilation: int


def _windows(node: sp.Expr, over: Collection[Index], scalars: Scalars) -> tuple[sp.Expr, list[Window]]:
    """An entry's windows, and the entry with their spans in place of them."""
    if not isinstance(node, sp.Indexed):
        return node, []
    name, given = parts(node)
    places, turn = list(given), scalars.tensors.turn
    found: list[Window] = []
    for n, place in enumerate(given):
        moving = sorted(free_indices(place), key=lambda index: index in over)
        alone = not any(other.has(*moving) for other in given[:n] + given[n + 1 :])
        if [index in over for index in moving] == [False, True] and alone and (ends := bounds(place)):
            (position, offset), (_, steps) = moving, steps_of(place)
            if steps[position] > 0 and not (turn and position == turn[0]) and len(found) < 3:
                span = Index(f"#span{n}", ends[1] - ends[0] + 1)
                found.append(Window(span, position, offset, steps[position], steps[offset]))
                places[n] = ends[0] + span
    return entry(name, *places), found


def _slid(
    scalars: Scalars,
    operator: str,
    image: str,
    windows: Sequence[Window],
    groups: Sequence[Axes],
    *rest: str,
    **more: Any,
) -> Tensor:
    _, positions, offsets, strides, dilations = zip(*windows)
    shape: dict[str, Any] = {"kernel_shape": [int(offset.size) for offset in offsets], "strides": list(strides)}
    if operator != "AveragePool":
        shape["dilations"] = list(map(abs, dilations))
    name = scalars.tensors.nodes.add(operator, image, *rest, **shape, **more)
    return scalars.tensors.ungrouped(name, [*groups, *((position,) for position in positions)])


def pooled(scalars: Scalars, how: str, node: sp.Expr, over: Collection[Index]) -> Tensor | None:
    """An entry's sum or max over its windows, if it has any. The other indices of `over` are left."""
    node, windows = _windows(node, over, scalars)
    if not windows or how not in ("sum", "max") or (how == "sum" and any(abs(w.dilation) > 1 for w in windows)):
        return None
    tensors, image, spans = scalars.tensors, scalars.value(node), tuple(window.span for window in windows)
    groups = [(ROW,) * (ROW in image.axes), without(image.axes, (ROW, *spans))]
    laid = tensors.grouped(image, [*groups, *((span,) for span in spans)])
    if how == "max":
        return _slid(scalars, "MaxPool", laid, windows, groups)
    count = tensors.number(length([window.offset for window in windows]))
    return tensors.map("Mul", _slid(scalars, "AveragePool", laid, windows, groups), count)


def convolved(scalars: Scalars, node: sp.Expr, weights: sp.Expr, over: Collection[Index]) -> Tensor | None:
    """Σ node·weights, if the weights are the same for each window and row. Indices that only one holds are left."""
    node, windows = _windows(node, over, scalars)
    if not windows or weights.has(*(window.position for window in windows)):
        return None
    if any(scalars.is_per_row(parts(read)[0]) for read in entries(weights)):
        return None
    flips = {w.offset: w.offset.size - 1 - w.offset for w in windows if w.dilation < 0}
    tensors, spans, offsets = (
        scalars.tensors,
        *(tuple(getattr(w, part) for w in windows) for part in ("span", "offset")),
    )
    image, kernel = tensors.together(scalars.value(node), scalars.value(weights.xreplace(flips)))
    batch, outputs = without(image.axes, kernel.axes + spans), without(kernel.axes, image.axes + offsets)
    separate = without(image.axes, (*batch, *spans, *over))
    channels = without(image.axes, batch + spans + separate)
    laid = tensors.grouped(image, [batch, separate + channels, *((span,) for span in spans)])
    filters = tensors.grouped(kernel, [separate + outputs, channels, *((offset,) for offset in offsets)])
    return _slid(scalars, "Conv", laid, windows, [batch, separate + outputs], filters, group=length(separate))
