"""Jacobians against differences of what they differentiate. A Hessian is the Jacobian of a gradient.

With random weights u, uᵀJ is the gradient of Σ u ⊙ f, and is measured as any other gradient is.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Program, Step
from symgrad.ir.properties import having
from symgrad.ir.rewriting import only_needed
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.branches import has_ties
from symgrad.proof.derived import with_scalar_cost
from symgrad.proof.differences import Claim, Tally, measure, retested
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.points import Point
from symgrad.proof.report import Check
from symgrad.proof.samples import Sampler

Block = tuple[str, str]  # the step that is differentiated, and the input
Form = tuple[Sequence[Step], Mapping[Block, str]]  # steps to follow the program's, and the one that holds each block
Pull = Callable[[Block, Array], Array]  # a block, summed along its rows with these weights


class Moving:
    """The `steps` at one point, and claims about their slopes."""

    def __init__(self, steps: Sequence[Step], point: Point, numbers: Floats, properties: Mapping[str, str]) -> None:
        self.steps, self.point, self.numbers, self.properties = steps, point, numbers, properties
        self.interpreter = Interpreter(numbers, point.symbols)
        self.inputs = {name: numbers.array(values) for name, values in point.arrays.items()}
        self.values = self.interpreter.run(steps, self.inputs)
        self.rounding = uncertainty(steps, point.symbols, self.values, numbers)

    def claim(self, of: str, weights: Array, forms: Sequence[Mapping[str, Array]]) -> Claim:
        """That each form holds the gradients of Σ weights ⊙ of."""
        steps, at = only_needed(self.steps, [of]), {name: self.inputs[name] for name in forms[0]}
        # Entries move in proportion to their size, so a one-hot input is measured from 1s, which moves its zeros too.
        lifts = {name: 1 - at[name] for name in having(self.properties, "onehot") & at.keys()}
        at |= {name: at[name] + lift for name, lift in lifts.items()}

        def cost(to: Mapping[str, Array]) -> Any:
            moved = {name: np.asarray(to[name] - lifts.get(name, 0)) for name in to if to[name] is not at[name]}
            return np.sum(weights * self.interpreter.again(steps, self.values, moved)[of])

        rounding = np.sum(abs(weights) * self.rounding.get(of, abs(self.values[of]) * self.numbers.epsilon))
        ties, symmetric = has_ties(self.steps), having(self.properties, "symmetric")
        return Claim(cost, at, forms[0], cost({}), rounding, self.point.ordinary, forms[1:], ties, symmetric)


def pulling(arrays: Mapping[Block, Any]) -> Pull:
    def pull(block: Block, weights: Array) -> Array:
        array = np.asarray(arrays[block])
        # A block of the wrong shape is handed on as it is, to be reported.
        fits = array.shape[: weights.ndim] == weights.shape
        return np.asarray(np.tensordot(weights, array, weights.ndim)) if fits else array[None]

    return pull


@dataclass(frozen=True)
class Subject:
    """The `steps` give what is differentiated, at points in the `program`'s domain. `others` are run there too."""

    program: Program
    learner: Learner | None
    steps: Sequence[Step]
    others: Sequence[Step] = ()

    def sampler(self) -> Sampler:
        return Sampler(with_scalar_cost(self.program), self.learner, self.others)

    def tallies(
        self, blocks: Iterable[Block], pulls: Callable[[Moving], Sequence[Pull]], numbers: Floats
    ) -> dict[Block, Tally]:
        """One point at a time, as blocks are large."""
        rows: dict[str, dict[str, Tally]] = {}
        for of, name in blocks:
            rows.setdefault(of, {})[name] = Tally()
        rng = np.random.default_rng(3)
        with np.errstate(all="ignore"):
            for point in self.sampler().every():
                forms = pulls(run := Moving(self.steps, point, numbers, self.program.properties))
                for of, known in rows.items():
                    weights = numbers.array(rng.uniform(-1, 1, np.shape(run.values[of])))
                    pulled = [{name: pull((of, name), weights) for name in known} for pull in forms]
                    rows[of] = measure([run.claim(of, weights, pulled)], list(known), numbers, known, rng)
        return {(of, name): tally for of, row in rows.items() for name, tally in row.items()}


def check_blocks(subject: Subject, forms: Sequence[Form], titles: Mapping[Block, str], group: str) -> list[Check]:
    """A check for each block, in all of its forms."""

    def pulls(run: Moving) -> list[Pull]:
        values = (run.interpreter.run(steps, run.values) for steps, _ in forms)
        return [pulling({b: own[name] for b, name in held.items()}) for own, (_, held) in zip(values, forms)]

    tallies = subject.tallies(titles, pulls, Floats())
    retested(tallies, lambda: subject.sampler().arithmetic(), lambda some, finer: subject.tallies(some, pulls, finer))
    return [Check(titles[block], tally.confirmed or tally.zero, str(tally), group) for block, tally in tallies.items()]


def check_inner(program: Program, learner: Learner | None) -> list[Check]:
    """The derivatives that the equations themselves take. The bars would be right even if these were not."""
    held = {(of, name): step for of, name, step in program.derivatives if {of, step} <= program.shapes.keys()}
    titles = {(of, name): f"derivative {n}, with respect to {name}" for n, (of, name) in enumerate(held, 1)}
    group = "The derivatives inside the equations, against numerical differentiation"
    return check_blocks(Subject(program, learner, program.steps), [((), held)], titles, group) if held else []
