"""What becomes of a gradient: the penalties join it, and the optimiser uses it at once, while it is in a register."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from symgrad.runtime.simd.arrays import Array, across_lanes, first_lane
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import routine
from symgrad.runtime.simd.staging import DOUBLE, Value, convert, real, stage, where, wide
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, Layout
from symgrad.runtime.training.state import ACCUMULATE, REPORT, StagedState

AHEAD = 8  # columns of a matrix; another core may hold them, and must give them up before they can be written


@dataclass(frozen=True)
class Update:
    """An `action` on the gradient of one vector. `ahead` is how far on to fetch what will be written next."""

    s: StagedState
    action: int
    plane: Any
    ridge: Any
    lasso: Any
    ahead: Any

    def write(self, target: Pointer, value: Any) -> None:
        (target + self.ahead).prefetch()
        target.store(value)

    def apply(self, theta: Pointer, g: Value) -> None:
        s, action, maths, stored = self.s, self.action, declared(), theta + self.plane * (GRADIENT + self.s.part)
        if action == ACCUMULATE:
            self.write(stored, g)
            return
        w, gradient = theta.load(), Variable(g)
        for _ in when(self.ridge != 0):
            gradient.value = g + maths.ridge.slope(w, self.ridge * s.penalty_share)
        if action == REPORT:
            stored.store(gradient.value + maths.lasso.slope(w, self.lasso * 1.0))
            return
        moments = [theta + self.plane * plane for plane in (FIRST_MOMENT, SECOND_MOMENT)]
        before = [moment.load() for moment in moments]
        w, *after, rate = list(maths.optimizers.values())[action](w, gradient.value, *before, s)
        for moment, old, new in zip(moments, before, after):
            if new is not old:
                self.write(moment, new)
        stepped = Variable(w)
        for _ in when(self.lasso != 0):
            stepped.value = maths.shrink(w, rate, self.lasso * s.penalty_share)
        self.write(theta, stepped.value)


class Descent:
    """Stands for a parameter's bar. Assigning to an entry of it takes that entry's step."""

    def __init__(self, theta: Array, plane: Any, ridge: Any, lasso: Any, s: StagedState, action: int) -> None:
        self.theta, self.update = theta, Update(s, action, plane, ridge, lasso, AHEAD * theta.strides[-1])

    @property
    def T(self) -> Array:
        return self.theta.T

    def __setitem__(self, key: Any, value: Any) -> None:
        s = self.update.s
        theta = self.theta.at(*key if isinstance(key, tuple) else (key,))
        gradient = Variable(where(stage.inner.live, real(value), 0.0))
        for _ in when(s.fresh == 0):
            gradient.value += (theta + self.update.plane * (GRADIENT + s.part)).load()
        self.update.apply(theta, gradient.value)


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
def step_on_sum(record: Pointer, theta: Pointer, count: Value, plane: Value, *strengths: Value, action: int) -> None:
    s, (ridge, lasso) = StagedState(record), strengths
    for place, gradient in sums_of_parts(s, theta, count, plane):
        Update(s, action, plane, ridge, lasso, 32 * stage.lanes).apply(place, gradient)


def penalty_value(layout: Layout, theta: Pointer) -> Any:
    """The penalties on θ, added in float64. The padding is zero, and so adds nothing."""
    running = Variable(convert(0.0, wide(DOUBLE)))
    for name, parameter in declared().parameters.items():
        for penalty, given in ((declared().ridge, parameter.ridge), (declared().lasso, parameter.lasso)):
            strength, place = layout.value(given), layout.parameters[name]
            for _ in when(strength != 0):
                for k in steps(0, place.extent, stage.lanes):
                    running.value += penalty.value(convert((theta + place.offset + k).load(), wide(DOUBLE)), strength)
    return first_lane(across_lanes(running.value, operator.add))
