"""The pieces of a training step, as functions of the run's record that Numba code can call."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numba
from numba.extending import intrinsic

from symgrad.runtime.arrays import Array, first_lane, lanes, lanes_between, loop, own_part
from symgrad.runtime.control import Variable, building, perform, repeat, routine, steps, when
from symgrad.runtime.declaration import declared
from symgrad.runtime.descent import Descent, penalty_value, specialised, step_on_sum
from symgrad.runtime.draws import Mask, draw_order, stream_key
from symgrad.runtime.layout import BEST, Layout, staged_layout
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.processor import aim, exchange_mode, relax
from symgrad.runtime.staging import DOUBLE, INT32, INT64, Value, convert, minimum, stage, where
from symgrad.runtime.state import ABANDONED, CALLED_OFF, COSTS_ROW, StagedState

FEW_ROWS = 3
ROWS_AHEAD = 6
FLUSH_DENORMALS = 0x8040  # x86's "flush to zero" and "denormals are zero"


def kernel(body: Callable[[StagedState], None]) -> Any:
    def run(record: Pointer) -> None:
        body(StagedState(record))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        with building(builder):
            aim(context, declared().real)
            routine(run)(Pointer(arguments[0], INT64))

    run.__name__ = body.__name__
    return intrinsic(lambda typing, s: (numba.void(s), emit))


def open_run(s: StagedState) -> Layout:
    stage.share, stage.scratch = (s.share_from, s.share_to), Pointer(s.scratch, stage.real)
    return staged_layout(Pointer(s.table, INT64))


def open_part(s: StagedState) -> Layout:
    """A thread that has a part of the minibatch to itself shares none of that part's work."""
    layout = open_run(s)
    stage.share = where(s.parts > 1, 0, s.share_from), where(s.parts > 1, 2**16, s.share_to)
    stage.crowded = (s.parts == 1) & (s.threads > 1)
    return layout


def row_costs(s: StagedState) -> Pointer:
    return Pointer(s.costs, DOUBLE) + s.part * COSTS_ROW


def arrays_in(s: StagedState, layout: Layout, first: Any, rows: Any) -> Any:
    """The parameters, and these rows of the examples' arrays, by name."""
    memory, work = Pointer(s.memory, stage.real), Pointer(s.workspace, stage.real)
    return SimpleNamespace(
        **{name: place.array(memory) for name, place in layout.parameters.items()},
        **{name: place.array(work).rows(first, rows) for name, place in layout.arrays.items()},
    )


def fetch(v: Any, X: Value, y: Value, labels: Value, numbers: Pointer) -> None:
    """Copy the numbered rows of the data. Class numbers become rows of zeros with a one."""
    (rows, inputs), targets = v.x.shape, v.y.shape[1]
    xs = Array(Pointer(X, stage.real), (None, inputs), (inputs, 1), padded=False)
    ys = Array(Pointer(y, stage.real), (None, targets), (targets, 1), padded=False)
    for i in loop(rows):
        row, coming = (convert(numbers[place], INT64) for place in (i, minimum(i + ROWS_AHEAD, rows - 1)))
        for j in lanes(inputs):
            xs.at(coming, j).prefetch(writing=False)  # the processor cannot foresee a shuffled order
            v.x[i, j] = xs[row, j]
        is_label = declared().target == "classes" and labels != 0
        for _ in when(is_label):
            label = convert(ys.start[row], INT64)
            for k in lanes(targets):
                v.y[i, k] = where(k == label, 1.0, 0.0)
        for _ in when(is_label ^ True):
            for k in lanes(targets):
                v.y[i, k] = ys[row, k]


def weight_of(weights: Value, number: Value) -> Value:
    weight = Variable(1.0)
    for _ in when(weights != 0):
        weight.value = Pointer(weights, DOUBLE)[number]
    return weight.value


def record_costs(v: Any, costs: Pointer, weights: Value, numbers: Pointer) -> None:
    c = getattr(v, declared().cost)
    for i in loop(c.shape[0]):
        costs[i] = weight_of(weights, numbers[i]) * first_lane(c[i])


def add_masks(v: Any, s: StagedState, layout: Layout, first: Value) -> None:
    given = Pointer(s.masks, stage.real) + (s.start + first) * s.masks_row
    for stream, (name, dropout) in enumerate(declared().dropouts.items(), 1):
        shape = layout.lengths(dropout.shape)
        strides = (s.masks_row, *(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))
        key, row = stream_key(s.seed, stream, s.updates), s.start - s.batch_start + first
        supplied = Array(given, (None, *shape), strides, padded=False)
        setattr(v, name, Mask(key, layout.value(dropout.rate), row, supplied, s.masks != 0))
        given += math.prod(shape)


def open_propagation(record: Pointer) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_part(s)
    stage.few_rows = s.count <= FEW_ROWS
    first, last = own_part(s.count, 1)
    v = arrays_in(s, layout, first, last - first)
    add_masks(v, s, layout, first)
    return v, last - first, layout.n


@kernel
def propagate_rows(s: StagedState) -> None:
    """The forward and backward passes, for this thread's rows of the minibatch."""
    v, rows, _ = opened = open_propagation(s.record)
    first, _ = own_part(s.count, 1)
    numbers = Pointer(s.order, INT32) + s.start + first
    fetch(v, s.X, s.y, s.labels, numbers)
    for i in loop(rows):
        getattr(v, f"{declared().cost}_bar")[i] = weight_of(s.weights, numbers[i]) * s.scale
    perform(declared().propagation, opened, open_propagation, s.record)
    record_costs(v, row_costs(s) + first, s.weights, numbers)


def open_evaluation(record: Pointer) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_run(s)
    first, last = own_part(s.count, 1)
    return arrays_in(s, layout, first, last - first), last - first, layout.n


@kernel
def evaluate_rows(s: StagedState) -> None:
    """The costs of this thread's rows of the validation set."""
    v, _, _ = opened = open_evaluation(s.record)
    first, _ = own_part(s.count, 1)
    numbers = Pointer(s.held_rows, INT32) + s.start + first
    fetch(v, s.held_X, s.held_y, s.held_labels, numbers)
    perform(declared().evaluation, opened, open_evaluation, s.record)
    record_costs(v, row_costs(s) + first, s.held_weights, numbers)


def open_gradients(record: Pointer) -> tuple[Any, Any, Any]:
    s = StagedState(record)
    layout = open_part(s)
    stage.variants = partial(specialised, s)
    v = arrays_in(s, layout, 0, s.count)
    for name, parameter in declared().parameters.items():
        ridge, lasso = layout.value(parameter.ridge), layout.value(parameter.lasso)
        setattr(v, f"{name}_bar", Descent(getattr(v, name), layout.plane, ridge, lasso, s))
    return v, s.count, layout.n


@kernel
def descend(s: StagedState) -> None:
    """The gradient over all the rows, and the step, for this thread's part of each parameter."""
    perform(declared().gradients, open_gradients(s.record), open_gradients, s.record)


@kernel
def descend_on_sum(s: StagedState) -> None:
    """The step from the sum of the parts' gradients, for this thread's share of each parameter."""
    layout = open_run(s)
    for name, parameter in declared().parameters.items():
        place = layout.parameters[name]
        first, last = own_part(place.extent, layout.line)
        theta = Pointer(s.memory, stage.real) + place.offset + first
        strengths = (layout.value(strength) * 1.0 for strength in (parameter.ridge, parameter.lasso))
        step_on_sum(s.record, theta, last - first, layout.plane, *strengths)


@kernel
def add_costs(s: StagedState) -> None:
    cost = Variable(0.0)
    for i in loop(s.count):
        cost.value += row_costs(s)[i]
    s.field("chunk_cost")[0] = cost.value


@kernel
def measure_penalty(s: StagedState) -> None:
    s.field("penalty")[0] = penalty_value(open_run(s), Pointer(s.memory, stage.real))


@kernel
def keep_best(s: StagedState) -> None:
    layout, theta = open_run(s), Pointer(s.memory, stage.real)
    for k in lanes_between(0, layout.plane, stage.lanes):
        (theta + layout.plane * BEST + k.first).store((theta + k.first).load())


@kernel
def shuffle_rows(s: StagedState) -> None:
    draw_order(Pointer(s.order, INT32), Pointer(s.rows, INT32), s.n, stream_key(s.seed, 0, s.epoch))


def wait_for(counter: Pointer, goal: Value) -> Value:
    spins, seen = Variable(0), Variable(0)

    def behind() -> Value:
        seen.value = Value(stage.builder.load_atomic(counter.ir, "acquire", 8))
        return seen.value < goal

    for _ in repeat(behind):
        spins.value += 1
        relax(spins.value)
    return seen.value


@kernel
def meet(s: StagedState) -> None:
    """Wait until every thread has come this far, or has been called off."""
    arrivals, meetings = Pointer(s.arrivals, INT64), s.meetings + 1
    s.field("meetings")[0] = meetings
    stage.builder.store_atomic(meetings.ir, (arrivals + s.thread * 16).ir, "release", 8)
    for other in steps(0, s.threads):
        for _ in when(wait_for(arrivals + other * 16, meetings) == CALLED_OFF):
            s.field("event")[0] = ABANDONED


@kernel
def flush_denormals(s: StagedState) -> None:
    """An optimiser's moments fade into denormals, which are slow."""
    s.field("mode")[0] = exchange_mode(lambda mode: mode | FLUSH_DENORMALS)


@kernel
def restore_denormals(s: StagedState) -> None:
    exchange_mode(lambda _: s.mode)
