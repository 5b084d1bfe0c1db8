"""The derived formulas against numerical differentiation of the forward equations."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Equation, Gradient, Index, Program, Step, Term, bar, entry, needed, reached
from symgrad.ir.properties import having
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.branches import has_ties
from symgrad.proof.differences import Claim, Tally, measure, retested
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.points import Point
from symgrad.proof.printed import Printed
from symgrad.proof.report import Check
from symgrad.proof.samples import Sampler

COST = "_cost"


def with_scalar_cost(program: Program) -> Program:
    """The program with a last step `COST`. A result Z that is not a scalar gives Σ Z̄ ⊙ Z, with Z̄ an input."""
    last = program.steps[-1]
    indices = tuple(Index(f"i{axis}", size) for axis, size in enumerate(last.shape))
    weight = entry(bar(last.name), *indices) if program.takes_bar else 1
    cost = Equation(COST, (), (Term(weight * entry(last.name, *indices), indices),))
    given = {bar(last.name): last.shape} if program.takes_bar else {}
    return replace(program, inputs={**program.inputs, **given}, steps=(*program.steps, cost), upstream=False)


def check_formulas(
    program: Program, printed: Printed, compiled: Gradient, learner: Learner | None, group: str
) -> list[Check]:
    """A check for each printed bar, in all of its forms. For an input, one of those is what is compiled."""
    last = program.steps[-1]
    result = "c" if program.takes_bar else last.name
    barred = [name for step in printed.first if (name := step.name.removesuffix(bar(""))) != step.name]
    barred = [name for name in barred if name in program.shapes]
    program = with_scalar_cost(program)

    def runs(points: Iterable[Point], numbers: Floats) -> Iterator[_Run]:
        return (_Run(program, printed, compiled, point, numbers, n % 2 == 1) for n, point in enumerate(points))

    def tested(names: Sequence[str], numbers: Floats, known: Mapping[str, Tally] | None = None) -> dict[str, Tally]:
        claims = (run.whole(names) for run in runs(Sampler(program, learner).every(), numbers))
        return measure(claims, names, numbers, known)

    # A link costs a step or two to measure, where the whole cost takes them all.
    near = list(runs(Sampler(program, learner).first(), Floats()))
    links = _Links(program.steps[:-1], {*barred, last.name}, near)
    tallies = tested(barred, Floats(), links.tallies(name for name in barred if name not in program.inputs))
    moved = any(tally.confirmed for tally in tallies.values())
    # Far from the cost a gradient can vanish, but each link of its chain is still measurable.
    if moved:
        tallies |= links.tallies(name for name, tally in tallies.items() if tally.faint)
    precise = retested(tallies, lambda: Sampler(program, learner).arithmetic(), tested)
    # In float64, a cost that never moves at all may only be saturated.
    believed = moved or precise
    read = needed(program.steps, [COST])
    checks = []
    for name, tally in tallies.items():
        vacuous = tally.zero and not believed and name in read
        detail = "could not be tested: the cost did not move at any point tried" if vacuous else str(tally)
        checks.append(Check(f"∂{result}/∂{name}", tally.confirmed or (tally.zero and not vacuous), detail, group))
    return checks


class _Run:
    """The forward values at one point, and each form of the bars.

    Entries are moved in proportion to their size. So that the zeros of an intermediate or a one-hot input are tested
    too, where they can be, some runs also `move_zeros`.
    """

    def __init__(
        self, program: Program, printed: Printed, compiled: Gradient, point: Point, numbers: Floats, move_zeros: bool
    ) -> None:
        self.program, self.point, self.numbers, self.move_zeros = program, point, numbers, move_zeros
        self.interpreter = Interpreter(numbers, point.symbols)
        inputs = {name: numbers.array(values) for name, values in point.arrays.items()}
        self.values = self.interpreter.run((*program.steps, *printed.first), inputs)
        self.forward = {name: self.values[name] for name in program.shapes}
        stable = self.interpreter.run(compiled.steps, inputs)
        self.forms = [self.interpreter.run(steps, self.values) for steps in printed.others]
        self.forms.append({bar(name): stable[bar(name)] for name in program.wrt})

    def claim(self, names: Sequence[str], cost: Callable[[Mapping[str, Array]], Any], rounding: Any) -> Claim:
        """`cost` takes how far each array is moved."""
        at = {name: self.values[name] for name in names}
        for name in at.keys() - (self.program.inputs.keys() - having(self.program.properties, "onehot")):
            blank = ~self.numbers.finite(at[name]) | np.asarray(at[name] == 0, bool)
            at[name] = np.where(blank, self.numbers.array(float(self.move_zeros)), at[name])

        def moved(to: Mapping[str, Array]) -> Any:
            return cost({name: to[name] - at[name] for name in at if to[name] is not at[name]})

        first, *others = ({n: form[bar(n)] for n in names if bar(n) in form} for form in (self.values, *self.forms))
        ties, symmetric = has_ties(self.program.steps), having(self.program.properties, "symmetric")
        return Claim(moved, at, first, cost({}), rounding, self.point.ordinary, others, ties, symmetric)

    def whole(self, names: Sequence[str]) -> Claim:
        steps = self.program.steps

        def cost(nudges: Mapping[str, Array]) -> Any:
            inputs = {
                name: np.asarray(self.values[name] + nudges[name]) for name in self.program.inputs.keys() & nudges
            }
            again = reached(steps, nudges)
            return self.interpreter.run((s for s in steps if s.name in again), self.forward | inputs, nudges)[COST][()]

        return self.claim(names, cost, uncertainty(steps, self.point.symbols, self.forward, self.numbers)[COST])

    def link(self, name: str, steps: Sequence[Step], barred: Container[str]) -> Claim:
        """If the bars of the arrays T that read v are right, then v̄ is the gradient of Σ T̄ ⊙ T with each T̄ fixed."""
        # Under a new name T is read by nothing, so a loop's cycle is cut there, and all its turns are one link.
        weights = {f"{step.name} moved": self.values.get(bar(step.name), 1.0) for step in steps if step.name in barred}
        local = {read: self.values[read] for step in steps for read in (step.name, *step.reads)}
        local |= {end: local[end.removesuffix(" moved")] for end in weights}
        steps = [replace(step, name=f"{step.name} moved") if step.name in barred else step for step in steps]

        def weighed(end: str, values: Array) -> Array:
            return np.where(weights[end] == 0, 0, weights[end] * values)

        def cost(nudges: Mapping[str, Array]) -> Any:
            values = self.interpreter.run(steps, {**local, name: self.values[name] + nudges.get(name, 0)})
            return sum((np.sum(weighed(end, values[end])) for end in weights), 0.0)

        rounding = uncertainty(steps, self.point.symbols, local, self.numbers)
        return self.claim([name], cost, sum(np.sum(abs(weighed(end, rounding[end]))) for end in weights))


def _affected(steps: Sequence[Step], name: str, stops: Container[str] = ()) -> list[Step]:
    """The steps that a change reaches, going no further than `stops`."""
    moved = reached((step for step in steps if step.name not in stops), [name])
    return [step for step in steps if not moved.isdisjoint(step.reads)]


class _Links:
    """Each bar against the bars of the arrays that read it."""

    def __init__(self, forward: Sequence[Step], barred: set[str], runs: Sequence[_Run]) -> None:
        self.forward, self.barred, self.runs = forward, barred, runs
        self.between = barred & needed(forward, [forward[-1].name]) - {forward[-1].name}
        self._measured: dict[str, Tally] = {}

    def _tally(self, name: str) -> Tally:
        if name not in self._measured:
            steps = _affected(self.forward, name, self.barred)
            self._measured |= measure((run.link(name, steps, self.barred) for run in self.runs), [name], Floats())
        return self._measured[name]

    def tallies(self, names: Iterable[str]) -> dict[str, Tally]:
        """For those gradients whose whole chain, back from the cost, is confirmed or has a fault."""
        found = {}
        for name in names:
            links = [name, *(step.name for step in _affected(self.forward, name) if step.name in self.between)]
            if self._tally(name).fault:
                found[name] = self._tally(name)
            elif faulty := next((link for link in links if self._tally(link).fault), None):
                found[name] = Tally(fault=f"rests on {bar(faulty)}, which {self._tally(faulty)}")
            elif all(self._tally(link).confirmed for link in links):
                found[name] = replace(self._tally(name), manner=", as does each link of its chain" * (len(links) > 1))
        return found
