"""What becomes of a gradient: the penalties join it, and the optimiser uses it at once, while it is in a register."""

import operator
from dataclasses import dataclass
from typing import Any

from symgrad.runtime.arrays import Array, across_lanes, first_lane
from symgrad.runtime.declaration import declared
from symgrad.runtime.layout import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, Layout
from symgrad.runtime.staging import DOUBLE, Pointer, Variable, cases, convert, real, stage, steps, when, where, wide
from symgrad.runtime.state import ACCUMULATE, REPORT, StagedState


@dataclass(frozen=True)
class Descent:
    """Stands for a parameter's bar. Assigning to an entry of it takes that entry's step."""

    theta: Array
    plane: Any
    ridge: Any
    lasso: Any
    s: StagedState

    def __setitem__(self, key: Any, data_gradient: Any) -> None:
        s, maths, mask = self.s, declared(), stage.inner.mask
        theta = self.theta.at(*key if isinstance(key, tuple) else (key,))
        m, v, stored = (theta + self.plane * plane for plane in (FIRST_MOMENT, SECOND_MOMENT, GRADIENT))
        gradient = Variable(real(data_gradient) if mask is None else where(mask, real(data_gradient), 0.0))
        for _ in when(s.first_part == 0):
            gradient.value += stored.load()
        w, g = theta.load(), gradient.value
        for _ in when(self.ridge != 0):
            gradient.value = g + maths.ridge.slope(w, self.ridge * s.penalty_share)
        rules = list(maths.optimizers.values())
        for action in cases(s.action, [*range(len(rules)), ACCUMULATE, REPORT]):
            if action == ACCUMULATE:
                stored.store(g)
            elif action == REPORT:
                stored.store(gradient.value + maths.lasso.slope(w, self.lasso * 1.0))
            else:
                self.step(rules[action], w, gradient.value, theta, m, v)

    def step(self, rule: Any, w: Any, g: Any, theta: Pointer, *moments: Pointer) -> None:
        before = [moment.load() for moment in moments]
        w, *after, rate = rule(w, g, *before, self.s)
        for moment, old, new in zip(moments, before, after):
            if new is not old:
                moment.store(new)
        stepped = Variable(w)
        for _ in when(self.lasso != 0):
            stepped.value = declared().shrink(w, rate, self.lasso * self.s.penalty_share)
        theta.store(stepped.value)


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
