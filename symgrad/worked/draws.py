"""Small round numbers for the inputs that are not given, at which an exercise comes out well."""

import math

import numpy as np
import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Equation, needed
from symgrad.ir.properties import made
from symgrad.proof.arithmetic import Array
from symgrad.proof.points import Point, look_up_limits
from symgrad.worked.flaws import Flaws, Judge
from symgrad.worked.problem import Problem

_TRIES, _FEWEST_TRIES = 400, 12
_PATIENCE = 30  # tries to better a point that is only dull
_WORK = 8_000_000  # numbers that all the tries together may make
_STEP = 300  # numbers that take as long to make as one step takes to start
_BY_HAND = 500  # entries; with more, some unit would always be at a kink, so they get a further digit
_WHOLE, _HALVES = (1, 2, 3, 4, 5), (0.5, 1, 1.5, 2)
_TENTHS, _HUNDREDTHS = tuple(np.arange(1, 10) / 10), tuple(np.arange(1, 100) / 100)
_STEEP = (sp.exp, sp.tanh, sp.sinh, sp.cosh, sp.erf, primitives.Sigmoid, primitives.Softplus, primitives.Expm1)


class Draws:
    def __init__(self, problem: Problem, start: Point, seed: int) -> None:
        self.problem, self.start, self.rng = problem, start, np.random.default_rng(seed)
        equations = [step for step in problem.forward if isinstance(step, Equation)]
        steep = any(step.reduce == "logsumexp" or any(t.body.has(*_STEEP) for t in step.terms) for step in equations)
        self._steep = steep
        self._sizes = _HALVES if steep or problem.learner else _WHOLE[:3] if any(problem.inputs.values()) else _WHOLE
        self._fine = sum(math.prod(start.shape(shape)) for shape in problem.inputs.values()) > _BY_HAND
        # A target that the output could never reach would look odd.
        last = (term.body for step in equations if step.name == "f" for term in step.terms)
        self._gives_shares = any(isinstance(body, primitives.Sigmoid) for body in last)

    def point(self, names: list[str]) -> Point:
        """Redraw some inputs at a time, keeping each change that does no harm."""
        problem, judge = self.problem, Judge(self.problem)
        best = self._with(self.start, names, 0)
        flaws, idle = judge.flaws(best), 0
        turns = sum(best.shape(problem.passes.shapes[name])[0] for name in problem.passes.shapes.loops)
        work = problem.survey.entries(best.symbols) + _STEP * (len(problem.steps) + turns)
        tries = max(_FEWEST_TRIES, min(_TRIES, _WORK // work))
        for turn in range(tries):
            if not any(flaws) or (idle > _PATIENCE * (1 + 2 * any(flaws[:4])) and not any(flaws[:2])):
                break
            self._fine |= bool(flaws.kinks) and turn > tries // 2
            suspects = self._suspects(names, flaws)
            if not suspects:
                break
            chosen = [name for name in suspects if self.rng.random() < 0.5] or suspects
            # Ordinary numbers come first, and other kinds only where the domain or a wide array seems to need them.
            style = int(self.rng.integers(9)) if flaws.undefined and turn > 3 else 0
            style = int(self.rng.choice([0, 4])) if flaws.dull and turn > 15 else style
            point = self._with(best, chosen, style)
            found = judge.flaws(point)
            idle = 0 if found < flaws and found[:4] != flaws[:4] else idle + 1
            if found < flaws or (found == flaws and any(flaws[:4])):
                best, flaws = point, found
        try:
            problem.check_values(problem.run(best))
        except ValueError as error:
            raise ValueError(f"found no round numbers that will do: {error}; give other values with --at") from None
        return best

    def _suspects(self, names: list[str], flaws: Flaws) -> list[str]:
        steps = self.problem.steps
        if not flaws.undefined:
            return names
        read = needed(steps, [steps[len(steps) - math.ceil(flaws.undefined)].name])
        return [name for name in names if name in read]

    def _with(self, point: Point, names: list[str], style: int) -> Point:
        return Point(point.symbols, point.arrays | {name: np.asarray(self._input(name, style)) for name in names})

    def _input(self, name: str, style: int) -> Array:
        problem, rng, learner = self.problem, self.rng, self.problem.learner
        shape = self.start.shape(problem.inputs[name])
        for mask in learner.masks if learner else ():
            if mask.name == name:
                count, rate = math.prod(shape), float(mask.rate.subs(self.start.symbols))
                dropped = min(max(rng.binomial(count, rate), rate > 0), count - 1)
                return 1.0 * (rng.permutation(count) >= dropped).reshape(shape)
        if learner and name == "y" and learner.target == "classes":
            return made("onehot", rng.random(shape))
        if learner and name == "y" and (learner.target != "real" or (self._gives_shares and not style)):
            return 1.0 * rng.integers(5 if learner.target == "counts" else 2, size=shape)
        values = self._styled(self._ordinary(name, shape), style)
        if own := problem.passes.properties.get(name):
            values = made(own, rng.random(shape) if own == "onehot" else values, round=True)
        limits = look_up_limits(problem.survey.look_ups, name, shape, self.start)
        looked_up = limits < np.inf
        return np.where(looked_up, rng.integers(np.where(looked_up, limits, 1).astype(int)), values.round(12))

    def _ordinary(self, name: str, shape: tuple[int, ...]) -> Array:
        """None is 0, which would hide a term. Weights are tenths, and less in a wide layer, lest it saturate."""
        learner, count = self.problem.learner, math.prod(shape)
        is_weight = name in self.problem.program.wrt and (name != "x" if learner else self._steep and len(shape) > 1)
        sizes = _HUNDREDTHS if self._fine else _TENTHS if is_weight else self._sizes
        # Equal entries would hide a transpose or a wrong index.
        values = self.rng.choice(np.concatenate([sizes, np.negative(sizes)]), shape, replace=count > 2 * len(sizes))
        fan = math.prod(shape[1:]) if is_weight else 1
        return np.asarray(values / 10.0 ** round(math.log10(fan) / 2 - 0.1))

    def _styled(self, values: Array, style: int) -> Array:
        rng, shape = self.rng, values.shape
        tenths = rng.integers(1, 10, shape) / 10
        match style:
            case 1 | 2 if values.ndim >= 2 and shape[-1] == shape[-2]:
                # Symmetric with a heavy diagonal, and so positive definite.
                mirrored = made("symmetric", values)
                return mirrored * (1 - np.eye(shape[-1])) + abs(mirrored).sum(-1, keepdims=True) * np.eye(shape[-1])
            case 1 | 2:
                return np.asarray(abs(values))
            case 3:
                return np.asarray(tenths)
            case 4:
                return np.asarray(np.copysign(tenths, values) / 10 ** round(math.log10(values.size) / 4))
            case 5:
                return np.asarray(-abs(values))
            case 6:
                return np.asarray(abs(values) * 10.0 ** rng.integers(-2, 3))
            case 7 | 8:
                # Beside one of the formulas' own constants, as log(x − 100) needs.
                centre = rng.choice([1.0, *self.problem.survey.constants]) * rng.choice([-1, 1, 1])
                return np.asarray(
                    float(f"{centre:.3g}") + rng.choice([-1, 1]) * (tenths if style == 7 else abs(values))
                )
        return values
