"""The steps behind a page, ready for the interpreter."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.calculus.shortcuts import with_shortcuts
from symgrad.ir.equations import Call, Equation, Setting, Step, bar, named_values, needed
from symgrad.proof.abstract import concrete
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.points import Point
from symgrad.proof.survey import Survey
from symgrad.show.blocks import Blocks
from symgrad.show.passes import Passes

MOST_ENTRIES = 20_000_000
MOST_TURNS = 10_000
_INVERTING = ("inv", "solve", "logdet")
_FULL_RANK = (*_INVERTING, "det", "cholesky")
_TINY = 1e-12


class Problem:
    """`functions` has a formula in z for each abstract function. `results` are the derivatives that are wanted."""

    def __init__(self, passes: Passes, learner: Learner | None, functions: Mapping[str, sp.Expr]) -> None:
        self.passes, self.learner, self.functions = passes, learner, functions
        self.program = program = passes.program
        self.steps = concrete(passes.steps, functions)
        self.forward = self.steps[: len(program.steps)]
        self._trusted = {step.name for step in program.steps}
        if isinstance(passes, Blocks):
            self.inputs, self.results = dict(program.inputs), list(passes.results.values())
            self._stable = concrete(with_shortcuts(program).steps, functions)
        else:
            self.inputs, self.results = dict(passes.derived.inputs), [bar(name) for name in program.wrt]
            stable = passes.both[1]
            self._stable = concrete(stable.steps, functions)
            self._trusted.update(map(bar, program.shapes.keys() - program.hidden - stable.forward.bypassed))
        self._trusted &= {step.name for step in self._stable}

    @cached_property
    def survey(self) -> Survey:
        read = needed(self.program.steps, [self.passes.cost])
        others = (step for step in self.passes.steps if step.name not in read)
        return Survey(replace(self.program, inputs=self.inputs), self.learner, others)

    @cached_property
    def rates(self) -> set[sp.Symbol]:
        return {mask.rate for mask in self.learner.masks if mask.rate.is_Symbol} if self.learner else set()

    @property
    def for_full_rank(self) -> list[sp.Basic]:
        """A product such as XᵀX is singular at any values, if it sums over fewer places than it has rows."""
        matrices = {step.reads[0] for step in self.forward if isinstance(step, Call) and step.function in _FULL_RANK}
        products = (s for s in self.forward if isinstance(s, Equation) and s.name in matrices and len(s.terms) == 1)
        sides = ((sp.Mul(*(i.size for i in s.terms[0].over)), s.shape[-1]) for s in products if s.terms[0].over)
        return [inner > outer for inner, outer in sides if inner != outer]

    def check_size(self, point: Point) -> None:
        if (count := self.survey.entries(point.symbols)) > MOST_ENTRIES:
            raise ValueError(
                f"too large to work out: {count:,} numbers, where the most is {MOST_ENTRIES:,}; use smaller sizes"
            )
        turns = max((point.shape(self.passes.shapes[name])[0] for name in self.passes.shapes.loops), default=0)
        if turns > MOST_TURNS:
            raise ValueError(f"too long to work out: a loop of {turns:,} turns, where the most is {MOST_TURNS:,}")

    def run(self, point: Point) -> dict[str, Array]:
        """Each step's value. Where the stable derivation has the same array, it is that one's, as in compiled code."""
        interpreter = Interpreter(Floats(), point.symbols)
        stable = interpreter.run(self._stable, point.arrays)
        rest = [step for step in self.steps if step.name not in self._trusted]
        return interpreter.run(rest, point.arrays | {name: stable[name] for name in self._trusted})

    def further(self, steps: Iterable[Step], point: Point, values: Mapping[str, Array]) -> dict[str, Array]:
        return Interpreter(Floats(), point.symbols).run(concrete(steps, self.functions), values)

    def undefined(self, values: Mapping[str, Array]) -> str | None:
        """If the output or a wanted derivative is not finite, the first array on the way to it that is not."""
        for ends in ([self.passes.cost], self.results):
            if bad := [name for name in ends if name in values and not np.isfinite(values[name]).all()]:
                read = needed(self.steps, bad)
                shown = (name for name in self.passes.lines if name in read)
                return next((name for name in shown if not np.isfinite(values[name]).all()), bad[0])
        return None

    def check_values(self, values: Mapping[str, Array]) -> None:
        read = needed(self.forward, [self.passes.cost])
        # The stable steps have logdet for log(det(A)), where rounding would hide that the determinant is 0.
        stable = [step for step in self._stable if isinstance(step, Call) and step.function == "logdet"]
        calls = [step for step in self.forward if isinstance(step, Call) and step.name in read]
        logged = [call for call in stable if any(call.reads == det.reads for det in calls if det.function == "det")]
        for call in calls + logged:
            if call.function in _INVERTING and _is_singular(values[name := call.reads[0]]):
                what = f"a matrix made from {self._sources(name)}" if name in self.program.hidden else name
                raise ValueError(f"{what} is singular at these values, so {call.function} is undefined")
        if name := self.undefined(values) or "":
            raise self._refusal(name)

    def _sources(self, name: str) -> str:
        read = needed(self.steps, [name])
        return ", ".join(each for each in self.inputs if each in read) or "the sizes"

    def _refusal(self, name: str) -> ValueError:
        """Why there is nothing to show, when the array `name` is `undefined`."""
        is_block = isinstance(self.passes, Blocks) and name not in self.program.shapes
        what = f"the {self.passes.kind.title()}" if is_block else name  # type: ignore[attr-defined]
        return ValueError(f"{what} is undefined or too large at these values of {self._sources(name)}")

    def without_rounding(self, point: Point, values: Mapping[str, Array]) -> dict[str, Array]:
        """With 0 where only rounding is left, as of 0.1 + 0.2 − 0.3."""
        if not any(np.any((abs(array) < _TINY) & (array != 0)) for array in values.values()):
            return dict(values)
        doubts = uncertainty(self.steps, point.symbols, values, Floats())
        noise = {name: abs(values[name]) < np.minimum(4 * doubt, _TINY) for name, doubt in doubts.items()}
        return {**values, **{name: np.where(lost, 0.0, values[name]) for name, lost in noise.items()}}


def _is_singular(matrices: Array) -> bool:
    """Even if rounding hides it. Rows and columns are scaled first, as diag(1, 1e-20) has a good inverse."""
    if not np.isfinite(matrices).all():
        return False
    for axis in (-1, -2):
        matrices = matrices / np.maximum(abs(matrices).max(axis, keepdims=True), np.finfo(float).tiny)
    return bool(np.any(np.linalg.matrix_rank(matrices) < matrices.shape[-1]))


def named(passes: Passes, learner: Learner | None) -> list[sp.Symbol]:
    """The sizes and the settings, with sizes in the order that the inputs have them."""
    found = set(named_values(passes.program))
    if learner and not isinstance(passes, Blocks):
        found.update(*((each.ridge + each.lasso).atoms(Setting) for each in learner.parameters))
    shapes = passes.program.inputs.values()
    first = [symbol for shape in shapes for size in shape for symbol in sorted(size.free_symbols, key=str)]
    return list(dict.fromkeys([*first, *sorted(found, key=str)]))
