"""The derived formulas against numerical differentiation of the forward equations."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from symgrad.algebra.equations import Equation, Index, Program, Reversed, Step, Term, bar, entry
from symgrad.algebra.learner import Learner
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.differences import Claim, Tally, measure
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.report import Check
from symgrad.proof.samples import ORDINARY, Point, Sampler, needed

COST = "_cost"


def with_scalar_cost(program: Program) -> Program:
    """The program with a last step `COST`. A result Z that is not a scalar gives Σ Z̄ ⊙ Z, with Z̄ an input."""
    last = program.steps[-1]
    indices = tuple(Index(f"i{axis}", size) for axis, size in enumerate(last.shape))
    weight = entry(bar(last.name), *indices) if indices else 1
    cost = Equation(COST, (), (Term(weight * entry(last.name, *indices), indices),))
    given = {bar(last.name): last.shape} if indices else {}
    return replace(program, inputs={**program.inputs, **given}, steps=(*program.steps, cost))


def check_formulas(program: Program, derived: Reversed, learner: Learner | None, group: str) -> list[Check]:
    result = "c" if program.steps[-1].shape else program.steps[-1].name
    program = with_scalar_cost(program)

    def tested(names: Sequence[str], numbers: Floats) -> dict[str, Tally]:
        points = Sampler(program, learner).points()
        return measure((_claim(program, derived, point, numbers) for point in points), names, numbers)

    tallies = tested(program.wrt, Floats())
    moved = any(tally.confirmed for tally in tallies.values())
    # Far from the cost a gradient can vanish, but each link of its chain is still measurable.
    if moved and (faint := [name for name, tally in tallies.items() if not (tally.confirmed or tally.fault)]):
        tallies |= _link_by_link(derived, faint, list(islice(Sampler(program, learner).points(), len(ORDINARY))))
    # Saturation and rounding can hide a slope from float64, but not from 60 digits.
    doubtful = [name for name, tally in tallies.items() if not tally.confirmed]
    precise = Sampler(program, learner).arithmetic() if doubtful else Floats()
    if precise.digits > Floats.digits:
        # Only a measured slope outweighs a fault.
        again = tested(doubtful, precise).items()
        tallies |= {name: tally for name, tally in again if tally.confirmed or not tallies[name].fault}
    # In float64, a cost that never moves at all may only be saturated.
    believed = moved or precise.digits > Floats.digits
    read = needed(program.steps, [COST])
    checks = []
    for name, tally in tallies.items():
        vacuous = tally.zero and not believed and name in read
        detail = "could not be tested: the cost did not move at any point tried" if vacuous else str(tally)
        checks.append(Check(f"∂{result}/∂{name}", tally.confirmed or (tally.zero and not vacuous), detail, group))
    return checks


def _claim(program: Program, derived: Reversed, point: Point, numbers: Floats) -> Claim:
    interpreter = Interpreter(numbers, point.symbols)
    at = {name: numbers.array(values) for name, values in point.arrays.items()}
    forward = interpreter.run(program.steps, at)
    backward = interpreter.run((*derived.forward.steps, *derived.backward), at)

    def cost(moved: Mapping[str, Array]) -> Any:
        steps = _affected(program.steps, {name for name in at if moved[name] is not at[name]})
        return interpreter.run(steps, {**forward, **moved})[COST][()]

    gradients = {name: backward[bar(name)] for name in program.wrt}
    rounding = uncertainty(program.steps, point.symbols, forward, numbers)[COST]
    return Claim(cost, at, gradients, forward[COST][()], rounding, point.ordinary)


def _affected(steps: Iterable[Step], changed: set[str], stops: Container[str] = ()) -> list[Step]:
    """The steps that a change reaches, going no further than `stops`."""
    reached, found = set(changed), []
    for step in steps:
        if not reached.isdisjoint(step.reads):
            found.append(step)
            reached.update({step.name} if step.name not in stops else ())
    return found


def _link_by_link(derived: Reversed, names: Sequence[str], points: Sequence[Point]) -> dict[str, Tally]:
    """Tallies for those gradients whose whole chain, back from the cost, is confirmed or has a fault.

    If the bars of the arrays T that read v are right, then v̄ is the gradient of Σ T̄ ⊙ T with each T̄ held fixed.
    """
    forward, result = derived.forward.steps, derived.forward.steps[-1].name
    runs = [Interpreter(Floats(), point.symbols).run((*forward, *derived.backward), point.arrays) for point in points]
    barred = {step.name for step in forward if bar(step.name) in derived.shapes} | {result}

    @cache
    def tally(name: str) -> Tally:
        steps = _affected(forward, {name}, barred)
        claims = (_link(name, steps, barred, point, values) for point, values in zip(points, runs))
        return measure(claims, [name], Floats())[name]

    tallies = {}
    read = needed(forward, [result]) - {result}
    for name in names:
        chain = [name, *(step.name for step in _affected(forward, {name}) if step.name in barred & read)]
        if faulty := next((link for link in chain if tally(link).fault), None):
            tallies[name] = Tally(fault=f"rests on {bar(faulty)}, which {tally(faulty)}")
        elif all(tally(link).confirmed for link in chain):
            tallies[name] = replace(tally(name), manner=", as does each link of its chain")
    return tallies


def _link(name: str, steps: Sequence[Step], barred: set[str], point: Point, values: Mapping[str, Array]) -> Claim:
    ends = [step.name for step in steps if step.name in barred]
    weights = {end: values.get(bar(end), 1.0) for end in ends}
    interpreter = Interpreter(Floats(), point.symbols)

    def cost(moved: Mapping[str, Array]) -> Any:
        known, total = {**values, **moved}, 0.0
        for step in steps:
            value = interpreter.run([step], known)[step.name]
            if step.name in weights:
                total += np.sum(weights[step.name] * value)
            else:
                known[step.name] = value
        return total

    rounding = uncertainty(steps, point.symbols, values, Floats())
    total_rounding = sum(np.sum(abs(weights[end]) * rounding[end]) for end in ends)
    return Claim(cost, {name: values[name]}, {name: values[bar(name)]}, cost({}), total_rounding, point.ordinary)
