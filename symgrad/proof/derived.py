"""The derived formulas against numerical differentiation of the forward equations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from symgrad.algebra.equations import Equation, Index, Program, Reversed, Term, bar, entry
from symgrad.algebra.learner import Learner
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.differences import Claim, Tally, measure
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.report import Check
from symgrad.proof.samples import Point, Sampler, needed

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
        return measure(_claims(program, derived, Sampler(program, learner).points(), numbers), names, numbers)

    tallies = tested(program.wrt, Floats())
    # Saturation and rounding can hide a slope from float64, but not from 60 digits.
    doubtful = [name for name, tally in tallies.items() if not tally.confirmed]
    precise = Sampler(program, learner).arithmetic() if doubtful else Floats()
    if precise.digits > Floats.digits:
        tallies |= tested(doubtful, precise)
    # In float64, a cost that never moves at all may only be saturated.
    believed = precise.digits > Floats.digits or any(tally.confirmed for tally in tallies.values())
    read = needed(program.steps, [COST])
    return [
        Check(
            f"∂{result}/∂{name}", tally.confirmed or (tally.zero and (believed or name not in read)), str(tally), group
        )
        for name, tally in tallies.items()
    ]


def _claims(program: Program, derived: Reversed, points: Iterable[Point], numbers: Floats) -> Iterator[Claim]:
    for point in points:
        yield _claim(program, derived, point, numbers)


def _claim(program: Program, derived: Reversed, point: Point, numbers: Floats) -> Claim:
    interpreter = Interpreter(numbers, point.symbols)
    at = {name: numbers.array(values) for name, values in point.arrays.items()}
    forward = interpreter.run(program.steps, at)
    backward = interpreter.run((*derived.forward.steps, *derived.backward), at)

    def cost(moved: Mapping[str, Array]) -> Any:
        changed = {name for name in at if moved[name] is not at[name]}
        for step in program.steps:
            if not changed.isdisjoint(step.reads):
                changed.add(step.name)
        return interpreter.run([step for step in program.steps if step.name in changed], {**forward, **moved})[COST][()]

    gradients = {name: backward[bar(name)] for name in program.wrt}
    rounding = uncertainty(program.steps, point.symbols, forward, numbers)[COST]
    return Claim(cost, at, gradients, forward[COST][()], rounding, point.ordinary)
