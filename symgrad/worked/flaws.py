"""What makes a point a poor exercise."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symgrad.calculus.primitives import Relu
from symgrad.calculus.rules import OF_VECTORS
from symgrad.ir.equations import Call, Equation, Term, bar, free_indices
from symgrad.proof.arithmetic import Array
from symgrad.proof.branches import margins
from symgrad.proof.points import Point
from symgrad.worked.problem import Problem

_TOUCHING = 1e-10
_LARGE, _SMALL = 1e3, 1e-3
_TOLD_APART, _READ = 6, 200  # scalars, and entries
_CONDITION = 1e6  # beyond this, a matrix of round numbers is singular but for rounding


class Flaws(NamedTuple):
    """The worst first. `undefined` counts the steps from the first that is not finite, less the share of it that is."""

    undefined: float
    kinks: int = 0
    dead: int = 0  # layers of ReLUs
    ties: int = 0  # even harmless ones, as among dead units, in an array that is small enough to be read
    dull: float = 0  # for numbers that are huge, and gradients that vanish
    alike: int = 0  # scalars that are equal, so that a student could take one for another unnoticed


class Judge:
    def __init__(self, problem: Problem) -> None:
        self.problem, forward = problem, problem.forward
        equations = [step for step in forward if isinstance(step, Equation)]
        self._extremes = {f"_lead{n}": step for n, step in enumerate(equations) if step.reduce in ("max", "min")}
        self._margins = margins(forward, problem.survey.whole) + [
            Equation(name, (*step.indices, *step.terms[0].over), (Term(step.terms[0].body - step.left),))
            for name, step in self._extremes.items()
        ]
        rectified = (node.args[0] for step in equations for term in step.terms for node in term.body.atoms(Relu))
        self._gates = [
            Equation(f"_gate{n}", tuple(sorted(free_indices(body), key=str)), (Term(body),))
            for n, body in enumerate(sorted(set(rectified), key=str))
        ]
        self._calls = [step for step in forward if isinstance(step, Call) and step.function not in OF_VECTORS]
        masks = {mask.name for mask in problem.learner.masks} if problem.learner else set()
        self._fixed = masks | problem.survey.whole
        self._wanted = [name for name in problem.results if name != bar(problem.passes.cost)]

    def flaws(self, point: Point) -> Flaws:
        problem = self.problem
        values = problem.run(point)
        for place, step in enumerate(problem.steps):
            if (share := np.isfinite(values[step.name]).mean()) < 1 and self._matters(step.name, values):
                return Flaws(len(problem.steps) - place - share)
        gates = problem.further(self._gates, point, values)
        dead = sum(not (gates[gate.name] > 0).any() for gate in self._gates)
        shown = [abs(values[name]).max() for name in problem.passes.lines]
        dull = sum(np.log10(size / _LARGE) for size in shown if size > _LARGE)
        dull += sum(abs(values[name]).max() < _SMALL for name in self._wanted)
        scalars = [float(array) for name, array in point.arrays.items() if not array.ndim and name not in self._fixed]
        alike = len(scalars) - len(set(scalars)) if len(scalars) <= _TOLD_APART else 0
        singular = sum(_is_degenerate(call.function, values[call.reads[0]]) for call in self._calls)
        here = problem.further(self._margins, point, values)
        small = (name for name in self._extremes if here[name].size <= _READ)
        ties = sum(np.count_nonzero(abs(here[n]) < _TOUCHING) - values[self._extremes[n].name].size for n in small)
        return Flaws(0, singular + self.kinks(point, values), dead, int(ties), dull, alike)

    def _matters(self, name: str, values: Mapping[str, Array]) -> bool:
        """A hidden step may be undefined in a branch that is not taken."""
        return name in self.problem.passes.lines or self.problem.undefined(values) is not None

    def kinks(self, point: Point, values: Mapping[str, Array]) -> int:
        """Entries at a kink or in a tie. Those that stay there when the inputs move, as dead units do, are none."""
        here = self.problem.further(self._margins, point, values)
        touching = {step.name: abs(here[step.name]) < _TOUCHING for step in self._margins}
        if not any(each.any() for each in touching.values()):
            return 0
        rng = np.random.default_rng(0)
        moved = {n: a + rng.uniform(1e-6, 2e-6, a.shape) for n, a in point.arrays.items() if n not in self._fixed}
        there = self.problem.further([*self.problem.forward, *self._margins], point, point.arrays | moved)
        shifts = (abs(there[name][at] - here[name][at]) for name, at in touching.items())
        return sum(int((shift > 1e-13).sum()) for shift in shifts)


def _is_degenerate(function: str, matrices: Array) -> bool:
    """Whether one is singular, or has equal values where a function tells them apart."""
    if function in ("expm", "tril") or not np.isfinite(matrices).all():
        return False
    if function.startswith("eig"):
        values = np.linalg.eigvalsh(matrices + matrices.swapaxes(-1, -2))
    else:
        values = np.linalg.svd(matrices, compute_uv=False)
    least = abs(values).max() / _CONDITION
    if function.startswith(("eig", "svd")) and (abs(np.diff(values)) <= least).any():
        return True
    return not function.startswith("eig") and bool((values <= least).any())
