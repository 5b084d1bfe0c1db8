"""What becomes of a gradient: the penalties join it, and the optimiser uses it at once, while it is in a register."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from symgrad.runtime.arrays import Array, across_lanes, first_lane
from symgrad.runtime.control import Variable, cases, routine, steps, when
from symgrad.runtime.declaration import declared
from symgrad.runtime.layout import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, Layout
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.staging import DOUBLE, Value, convert, real, stage, where, wide
from symgrad.runtime.state import ACCUMULATE, REPORT, StagedState

AHEAD = 8  # columns of a matrix; another core may hold them, and must give them up before they can be written


def actions(action: Value) -> Iterator[int]:
    return cases(action, [*range(len(declared().optimizers)), ACCUMULATE, REPORT])


def specialised(s: StagedState) -> Iterator[None]:
    """Build a loop once for each action, so that the choice is not made again for every vector."""
    for stage.action in actions(s.action):
        yield
    stage.action = None


@dataclass(frozen=True)
class Update:
    """Uses the gradient of one vector of a parameter. `ahead` is how far on to fetch what will be written next."""

    s: StagedState
    plane: Any
    ridge: Any
    lasso: Any
    ahead: Any

    def write(self, target: Pointer, value: Any) -> None:
        (target + self.ahead).prefetch()
        target.store(value)

    def apply(self, action: int, theta: Pointer, g: Value) -> None:
        s, maths, stored = self.s, declared(), theta + self.plane * (GRADIENT + self.s.part)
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

    def __init__(self, theta: Array, plane: Any, ridge: Any, lasso: Any, s: StagedState) -> None:
        self.theta, self.update = theta, Update(s, plane, ridge, lasso, AHEAD * theta.strides[-1])

    @property
    def T(self) -> Array:
        return self.theta.T

    def __setitem__(self, key: Any, value: Any) -> None:
        s, mask = self.update.s, stage.inner.mask
        theta = self.theta.at(*key if isinstance(key, tuple) else (key,))
        gradient = Variable(real(value) if mask is None else where(mask, real(value), 0.0))
        for _ in when(s.fresh == 0):
            gradient.value += (theta + self.update.plane * (GRADIENT + s.part)).load()
        for action in actions(s.action) if stage.action is None else [stage.action]:
            self.update.apply(action, theta, gradient.value)


@routine
def step_on_sum(record: Pointer, theta: Pointer, count: Value, plane: Value, ridge: Value, lasso: Value) -> None:
    s, ahead = StagedState(record), 32 * stage.lanes
    for action in actions(s.optimizer):
        for k in steps(0, count, stage.lanes):
            gradient = Variable(real(0.0))
            for part in steps(0, s.used_parts):
                stored = theta + plane * (GRADIENT + part) + k
                (stored + ahead).prefetch(writing=False)
                gradient.value += stored.load()
            Update(s, plane, ridge, lasso, ahead).apply(action, theta + k, gradient.value)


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
