"""An answer beside the true gradient, at one point."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from symgrad.ir.equations import Step
from symgrad.proof.arithmetic import Array, Digits, Floats
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.points import Point
from symgrad.proof.question import ANSWER, TRUTH

MARGIN = 10_000  # a difference is real when it is this many times what rounding does


class Trial:
    """No tolerance is fixed: each entry's comes from its own rounding, so the scale of a gradient is immaterial."""

    def __init__(self, steps: Sequence[Step], point: Point, numbers: Floats, partial: Sequence[Step] = ()) -> None:
        """`partial` are the answer's logs and roots."""
        self.steps, self.point, self.numbers, self.partial = steps, point, numbers, partial
        self.interpreter = Interpreter(numbers, point.symbols)
        self.values = self.interpreter.run(steps, {name: numbers.array(v) for name, v in point.arrays.items()})
        self.truth = self.values[TRUTH]

    @property
    def answer(self) -> Array:
        return self.values[ANSWER]

    def moved(self, changed: Mapping[str, Array], steps: Sequence[Step]) -> dict[str, Array]:
        """The values, had these `steps` read the `changed` arrays."""
        return self.interpreter.again(steps, self.values, changed)

    def is_near(self, answer: Array, share: float) -> bool:
        """A rough test, for where rounding is not measured: within this `share` of the gradient's largest entry."""
        return bool(np.all(abs(answer - self.truth) <= share * (np.max(abs(self.truth)) + 1e-6)))

    @cached_property
    def tolerance(self) -> Array:
        rounding = uncertainty(self.steps, self.point.symbols, self.values, self.numbers, decimals=True)
        return np.asarray(MARGIN * (rounding[TRUTH] + rounding[ANSWER]))

    @cached_property
    def _close(self) -> bool:
        """Whether the two agree so well that their rounding need not be measured."""
        with np.errstate(all="ignore"):
            return bool(np.all(abs(self.answer - self.truth) <= abs(self.truth) * (1000 * self.numbers.epsilon)))

    @cached_property
    def wrong(self) -> Array:
        """Which entries differ. At an extreme point, an answer that is not finite may only have overflowed."""
        finite = self.numbers.finite
        if self._close:
            return np.zeros(self.truth.shape, bool)
        with np.errstate(all="ignore"):
            differs = np.asarray(abs(self.answer - self.truth) > self.tolerance, bool) & finite(self.answer)
        if np.any(differs) and self._may_overflow():
            differs = differs & Trial(self.steps, self.point, Digits(60)).wrong
        return finite(self.truth) & (differs | (~finite(self.answer) & (self.point.ordinary or self._is_outside())))

    def _may_overflow(self) -> bool:
        """In float64 a huge sum's inverse square is 0, which leaves an answer finite but wrong."""
        if self.point.ordinary or self.numbers.precise:
            return False
        return any(np.any(abs(self.values[step.name]) > 1e100) for step in self.steps)

    def _is_outside(self) -> bool:
        """Whether a log or a root in the answer has made a NaN out of finite numbers."""
        return any(
            np.any(self.values[step.name] != self.values[step.name])
            and all(self.numbers.finite(self.values[name]).all() for name in step.reads)
            for step in self.partial
        )

    @property
    def telling(self) -> bool:
        """Whether a wrong answer would have shown here."""
        if not (self.numbers.finite(self.truth).all() and self.numbers.finite(self.answer).all()):
            return False
        if self._close or self.numbers.precise:
            return True
        return bool(np.max(self.tolerance) <= max(1e-9, 1e-6 * np.max(abs(self.truth))))
