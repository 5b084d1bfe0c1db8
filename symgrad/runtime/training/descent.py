"""What becomes of a gradient: the penalties join it, and the optimiser uses it at once, while it is in a register."""

import operator
from dataclasses import dataclass
from typing import Any

from symgrad.runtime.simd.arrays import Array, across_lanes, first_lane
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, Value, convert, real, stage, where, wide
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, Layout
from symgrad.runtime.training.state import ACCUMULATE, REPORT, StagedState

AHEAD = 8  # columns of a matrix; another core may hold them, and must give them up before they can be written


def with_ridge(s: StagedState, g: Value, w: Value, ridge: Any) -> Value:
    gradient = Variable(g)
    for _ in when(ridge != 0):
        gradient.value = g + declared().ridge.slope(w, ridge * s.penalty_share)
    return gradient.value


@dataclass(frozen=True)
class Update:
    """An `action` on the gradient of one vector. `ahead` is how far on to fetch what will be written next."""

    s: StagedState
    action: int
    plane: Any
    ridge: Any
    lasso: Any
    ahead: Any
    clipping_factor: Value | None = None

    def write(self, target: Pointer, value: Any) -> None:
        (target + self.ahead).prefetch()
        target.store(value)

    def apply(self, theta: Pointer, g: Value) -> None:
        s, action, maths, stored = self.s, self.action, declared(), theta + self.plane * (GRADIENT + self.s.part)
        if action == ACCUMULATE:
            self.write(stored, g)
            return
        w = theta.load()
        g = with_ridge(s, g, w, self.ridge)
        if self.clipping_factor is not None:
            g = g * self.clipping_factor
        if action == REPORT:
            stored.store(g + maths.lasso.slope(w, self.lasso * 1.0))
            return
        moments = [theta + self.plane * plane for plane in (FIRST_MOMENT, SECOND_MOMENT)]
        before = [moment.load() for moment in moments]
        w, *after, rate = list(maths.optimizers.values())[action](w, g, *before, s)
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
