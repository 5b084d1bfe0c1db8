"""The pieces of a training step that are a network's own. Each is a function of the run's record."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from symgrad.runtime.kernels.contraction import FEW_ROWS
from symgrad.runtime.kernels.products import pieces
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, when
from symgrad.runtime.simd.loops import examples, first_lane, loop, own_part
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import address
from symgrad.runtime.simd.staging import DOUBLE, INT32, INT64, Value, stage, where
from symgrad.runtime.training.building import by_name, perform
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.descent import Descent, penalty_value
from symgrad.runtime.training.draws import Draws, Mask, Noise, stream_key
from symgrad.runtime.training.epochs import gather
from symgrad.runtime.training.examples import fetch
from symgrad.runtime.training.layout import GRADIENT, Layout, staged_layout
from symgrad.runtime.training.state import ACCUMULATE, COSTS_ROW, StagedState


@cache
def code(piece: Callable[..., None], **fixed: int) -> int:
    """The address of a piece, which is compiled when it is first needed."""

    def entry(record: Value, **fixed: int) -> None:
        piece(StagedState(Pointer(record, INT64)), **fixed)

    entry.__name__ = piece.__name__
    return address(declared().real, entry, 1, **fixed)  # type: ignore[arg-type]


def open_run(s: StagedState) -> Layout:
    layout = staged_layout(Pointer(s.table, INT64))
    stage.share, stage.meet = (s.share_from, s.share_to), partial(gather, s)
    stage.scratch, stage.longest_skipped = Pointer(s.scratch, stage.real), layout.longest
    return layout


def open_part(s: StagedState) -> Layout:
    """A thread that has a part of the minibatch to itself shares none of that part's work."""
    layout = open_run(s)
    stage.share = where(s.parts > 1, 0, s.share_from), where(s.parts > 1, 2**16, s.share_to)
    stage.crowded = (s.parts == 1) & (s.threads > 1)
    return layout


def row_costs(s: StagedState) -> Pointer:
    return Pointer(s.costs, DOUBLE) + s.part * COSTS_ROW


def held(first: Any, rows: Any) -> tuple[Any, Any]:
    """Where these rows lie in the working arrays. Across the examples, all the lanes are always worked on."""
    return (0, stage.lanes) if declared().across else (first, rows)


def arrays_in(s: StagedState, layout: Layout, first: Any, rows: Any) -> dict[str, Any]:
    """The parameters, what follows from them alone, and these rows of the examples' arrays."""
    memory, work = Pointer(s.memory, stage.real), Pointer(s.workspace, stage.real)
    return {
        **{name: place.array(memory) for name, place in layout.in_plane.items()},
        **{name: place.array(work).rows(*held(first, rows)) for name, place in layout.arrays.items()},
    }


def fetch_rows(v: Any, layout: Layout, rows: Any, *data: Any) -> None:
    fetch(layout.flat("x", v.x), layout.flat("y", v.y), rows, *data)


def weight_of(weights: Value, number: Value) -> Value:
    weight = Variable(1.0)
    for _ in when(weights != 0):
        weight.value = Pointer(weights, DOUBLE)[number]
    return weight.value


def record_costs(v: Any, rows: Any, costs: Pointer, weights: Value, numbers: Pointer) -> None:
    c = getattr(v, declared().cost)
    for i in loop(rows):
        costs[i] = weight_of(weights, numbers[i]) * first_lane(c[i])


def masks_for(s: StagedState, layout: Layout, first: Any) -> dict[str, Any]:
    given, masks = Pointer(s.masks, stage.real) + (s.start + first) * s.masks_row, {}
    shapes = {name: dropout.shape for name, dropout in declared().dropouts.items()} | declared().noises
    for stream, (name, shape) in enumerate(zip(shapes, map(layout.lengths, shapes.values())), 1):
        strides = (s.masks_row, *(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))
        key, row = stream_key(s.seed, stream, s.updates), s.start - s.batch_start + first
        supplied = Array(given, (None, *shape), strides, padded=False)
        draws, dropout = Draws(key, row, s.count - first, supplied, s.masks != 0), declared().dropouts.get(name)
        masks[name] = Mask(draws, layout.value(dropout.rate)) if dropout else Noise(draws)
        given += math.prod(shape)
    return masks


def open_once(record: Pointer) -> tuple[Any, Any, Any]:
    """For loops that all the threads share, and that read no example. A parameter's bar is that of the first part."""
    s = StagedState(record)
    layout = open_run(s)
    gradients = Pointer(s.memory, stage.real) + GRADIENT * layout.plane
    bars = {f"{name}_bar": place.array(gradients) for name, place in layout.parameters.items()}
    return by_name(arrays_in(s, layout, 0, 0) | bars), 0, layout.n


def prepare(s: StagedState) -> None:
    perform("propagation_once", open_once, s.record)


def open_propagation(record: Pointer) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_part(s)
    stage.few_rows = s.count <= FEW_ROWS
    first, last = own_part(s.count, 1)
    return (
        by_name(arrays_in(s, layout, first, last - first) | masks_for(s, layout, first)),
        held(first, last - first)[1],
        layout.n,
    )


def propagate(s: StagedState) -> None:
    """The forward and backward passes, for this thread's rows of the minibatch."""
    v, _, _ = opened = open_propagation(s.record)
    first, last = own_part(s.count, 1)
    rows, numbers = last - first, Pointer(s.order, INT32) + s.start + first
    fetch_rows(v, staged_layout(Pointer(s.table, INT64)), rows, s.X, s.y, s.labels, numbers)
    c_bar = getattr(v, f"{declared().cost}_bar")
    for _ in when(declared().across):
        c_bar[examples()] = 0.0  # for the lanes that are left over
    for i in loop(rows):
        c_bar[i] = weight_of(s.weights, numbers[i]) * s.scale
    perform("propagation", open_propagation, s.record, opened=opened)
    record_costs(v, rows, row_costs(s) + first, s.weights, numbers)


def open_evaluation(record: Pointer) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_run(s)
    first, last = own_part(s.count, 1)
    return by_name(arrays_in(s, layout, first, last - first)), held(first, last - first)[1], layout.n


def evaluate(s: StagedState) -> None:
    """The costs of this thread's rows of the validation set."""
    for _ in when(s.start == 0):
        perform("evaluation_once", open_once, s.record)
    v, _, _ = opened = open_evaluation(s.record)
    (first, last), layout = own_part(s.count, 1), staged_layout(Pointer(s.table, INT64))
    for start, rows in pieces(last - first, layout.capacity):
        numbers = Pointer(s.held_rows, INT32) + s.start + first + start
        fetch_rows(v, layout, rows, s.held_X, s.held_y, s.held_labels, numbers)
        perform("evaluation", open_evaluation, s.record, opened=opened)
        record_costs(v, rows, row_costs(s) + first + start, s.held_weights, numbers)


def open_gradients(record: Pointer, action: int) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_part(s)
    arrays = arrays_in(s, layout, 0, s.count) | masks_for(s, layout, 0)
    for name, parameter in declared().parameters.items():
        ridge, lasso = layout.value(parameter.ridge), layout.value(parameter.lasso)
        arrays[f"{name}_bar"] = Descent(layout.parameters[name], layout.plane, ridge, lasso, s, action)
    arrays |= {name: Descent(layout.in_plane[name], layout.plane, 0, 0, s, ACCUMULATE) for name in declared().sums}
    return by_name(arrays), held(0, s.count)[1], layout.n


def descend(s: StagedState, action: int) -> None:
    """The gradient over all the rows, and the action on it, for this thread's part of each parameter."""
    perform("gradients", partial(open_gradients, action=action), s.record)


def measure_penalty(s: StagedState) -> None:
    s.penalty = penalty_value(open_run(s), Pointer(s.memory, stage.real))
