"""The end of a step whose gradient was stored first: the parts are added, the sum is clipped, and the weights move."""

import operator
from collections.abc import Iterator
from typing import Any

from symgrad.runtime.simd.control import Variable, steps
from symgrad.runtime.simd.loops import across_lanes, first_lane, loop, own_part
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import routine
from symgrad.runtime.simd.staging import DOUBLE, Value, convert, llvm, minimum, real, stage, wide
from symgrad.runtime.training.building import perform
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.descent import Update, with_ridge
from symgrad.runtime.training.epochs import gather
from symgrad.runtime.training.layout import GRADIENT, Layout, Place
from symgrad.runtime.training.state import MOST_SLICES, StagedState
from symgrad.runtime.training.steps import open_once, open_run

WORTH_A_SLICE = 4096  # weights


def sums_of_parts(s: StagedState, theta: Pointer, count: Any, plane: Any) -> Iterator[tuple[Pointer, Value]]:
    """Each vector of an array, with the sum of the parts' gradients for it."""
    for k in steps(0, count, stage.lanes):
        gradient = Variable(real(0.0))
        for part in steps(0, s.used_parts):
            stored = theta + plane * (GRADIENT + part) + k
            (stored + 32 * stage.lanes).prefetch(writing=False)
            gradient.value += stored.load()
        yield theta + k, gradient.value


@routine
def add_squares(record: Pointer, theta: Pointer, count: Value, plane: Value, ridge: Value, total: Pointer) -> None:
    """In float64, since a gradient that needs clipping may be too large to square in float32."""
    s, squares = StagedState(record), Variable(convert(0.0, wide(DOUBLE)))
    for place, gradient in sums_of_parts(s, theta, count, plane):
        squares.value += convert(with_ridge(s, gradient, place.load(), ridge), wide(DOUBLE)) ** 2
    total[0] = total[0] + first_lane(across_lanes(squares.value, operator.add))


def clipping_factor(s: StagedState, layout: Layout) -> Value:
    """The squares are added in slices that rest on the network alone, so any threads give the same bits."""
    totals, slices = Pointer(s.squares, DOUBLE), minimum(layout.plane // WORTH_A_SLICE + 1, MOST_SLICES)
    for k in loop(slices, shared=True):
        totals[k] = 0.0
        for name, parameter in declared().parameters.items():
            place, ridge = layout.parameters[name], layout.value(parameter.ridge) * 1.0
            lines = (place.extent + (layout.line - 1)) // layout.line
            first, last = (lines * end // slices * layout.line for end in (k, k + 1))
            theta = Pointer(s.memory, stage.real) + place.offset + first
            add_squares(s.record, theta, minimum(last, place.extent) - first, layout.plane, ridge, totals + k)
    gather(s)
    total = Variable(0.0)
    for k in loop(slices):
        total.value += totals[k]
    return minimum(s.clip / (llvm("sqrt", total.value) + 1e-6), 1.0)  # PyTorch's guard against a norm of 0


@routine
def step_on_sum(record: Pointer, theta: Pointer, count: Value, plane: Value, *numbers: Value, action: int) -> None:
    """The numbers are the ridge, the lasso and, if there is one, the clipping factor."""
    s, (ridge, lasso, *factor) = StagedState(record), numbers
    for place, gradient in sums_of_parts(s, theta, count, plane):
        Update(s, action, plane, ridge, lasso, 32 * stage.lanes, *factor).apply(place, gradient)


def finish(s: StagedState, action: int, clipped: bool) -> None:
    """The action on the sum of the parts' gradients, for this thread's share of each parameter."""
    layout = open_run(s)

    def share_of(place: Place) -> tuple[Pointer, Any, Any]:
        first, last = own_part(place.extent, layout.line)
        return Pointer(s.memory, stage.real) + place.offset + first, last - first, layout.plane

    for name in declared().sums:
        for target, vector in sums_of_parts(s, *share_of(layout.in_plane[name])):
            target.store(vector)
    if declared().sums:
        gather(s)
    perform("completion", open_once, s.record)
    factor = [clipping_factor(s, layout)] if clipped else []
    for name, parameter in declared().parameters.items():
        strengths = (layout.value(strength) * 1.0 for strength in (parameter.ridge, parameter.lasso))
        step_on_sum(s.record, *share_of(layout.parameters[name]), *strengths, *factor, action=action)
