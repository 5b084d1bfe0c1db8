"""What becomes of a gradient: the penalties join it, and the optimiser uses it at once, while it is in a register."""

import operator
from dataclasses import dataclass, replace
from typing import Any

from symgrad.runtime.simd.arrays import Array, Location
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.loops import across_lanes, first_lane
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, INT64, Value, convert, real, stage, where, wide
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, Layout, Place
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


@dataclass(frozen=True)
class Added:
    """What `+=` assigns to an entry of a parameter's bar."""

    value: Any = 0.0

    def __add__(self, value: Any) -> "Added":
        return Added(value)


class Descent:
    """Stands for a parameter's bar. Assigning to an entry of it takes that entry's step."""

    def __init__(self, place: Place, plane: Any, ridge: Any, lasso: Any, s: StagedState, action: int) -> None:
        self.theta, self.extent = place.array(Pointer(s.memory, stage.real)), place.extent
        self.update = Update(s, action, plane, ridge, lasso, AHEAD * place.strides[-1])

    @property
    def T(self) -> Array:
        return self.theta.T

    @property
    def stored(self) -> Array:
        """This part's gradient so far."""
        return replace(self.theta, start=self.theta.start + self.update.plane * (GRADIENT + self.update.s.part))

    def clear(self) -> None:
        for k in steps(0, where(self.update.s.fresh != 0, self.extent, 0), stage.lanes):
            (self.stored.start + k).store(real(0.0))

    def add_each(self, at: Location, vector: Value) -> None:
        """A lane at a time, since two examples may have looked up the same entry."""
        with stage.builder.goto_entry_block():
            offsets, values = (Pointer(stage.builder.alloca(wide(kind)), kind) for kind in (INT64, stage.real))
        offsets.store(at.spread)
        values.store(where(at.mask, real(vector), 0.0))
        for lane in steps(0, where(at.inside, stage.lanes, 0)):
            target = at.pointer + offsets[lane]
            target[0] = first_lane(real(target[0]) + real(values[lane]))

    def __getitem__(self, key: Any) -> "Added":
        return Added()

    def __setitem__(self, key: Any, value: Any) -> None:
        s, key = self.update.s, key if isinstance(key, tuple) else (key,)
        if isinstance(value, Added):
            self.add_each(self.stored.locate(key), value.value)
            return
        if declared().across:  # every gradient is stored first
            self.stored[key] = value + where(s.fresh != 0, 0.0, self.stored[key])
            return
        theta = self.theta.at(*key)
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
