"""The points at which a wrong formula is examined, and the tests that a hint must pass to be given."""

import ast
import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from symgrad.ir.equations import bar, named_values
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.hints.trees import nodes_of
from symgrad.proof.judging import FIRST_POINTS, is_right
from symgrad.proof.notation import written
from symgrad.proof.question import ANSWER, Question
from symgrad.proof.samples import Sampler
from symgrad.proof.trials import Trial

MOST_TRIES = 120  # of each family of changes
MOST_READ = 3000  # parts of formulas, over all the changes of one family
MOST_JUDGED = 6  # mended formulas that fit the first points, and so are judged in full


@dataclass(frozen=True)
class Slip:
    """`mended` is the formula with the advice taken, where that can be written. A bare pointer has no `kind`."""

    kind: str | None
    advice: str
    mended: str | None = None


class Evidence:
    """Its `trials` hold all of the context, since a hint may use any name. Without `against` they hold no answer."""

    def __init__(self, question: Question, against: Sequence[Trial] = ()) -> None:
        self.question, self.tree, self.has_answer = question, question.tree, bool(against)
        self.answer = question.read(question.tree) if against else ()
        self._steps = (*question.context.steps, *self.answer)
        self._sampler = Sampler(question.domain, question.learner, self._steps)
        self.numbers = against[0].numbers if against else self._sampler.arithmetic()
        points = [trial.point for trial in against] or islice(self._sampler.points(), FIRST_POINTS)
        trials = (Trial(self._steps, point, self.numbers) for point in points)
        self.trials = [trial for trial in trials if self.numbers.finite(trial.truth).all()]
        self._judged = 0

    @cached_property
    def names(self) -> set[str]:
        """All that a formula can mean by a name, other than an index."""
        context = self.question.context
        return {*context.shapes, *map(self.question.shown, context.shapes), *map(str, named_values(context))}

    def tries(self, share: float = 1) -> int:
        """How many changed formulas one family may read. A long formula is slow to read, and someone is waiting."""
        return min(MOST_TRIES, int(share * MOST_READ / max(1, len(nodes_of(self.tree)))))

    def answers(self, tree: ast.expr, trials: Iterable[Trial]) -> Iterator[Array]:
        """What another formula gives at each trial. Nothing, if it cannot be read."""
        try:
            steps = self.question.read(tree)
        except ValueError:
            return
        yield from (trial.interpreter.run(steps, trial.values)[ANSWER] for trial in trials)

    def mends(self, tree: ast.expr) -> bool:
        """Whether `check` would call this formula right. Most fail a first look in float64."""
        trials = [self._rough, *self.trials]
        fits = (
            trial.is_near(answer, 1e-6) if trial is self._rough else same(answer, trial.truth, trial)
            for answer, trial in zip(self.answers(tree, trials), trials)
        )
        if self._judged >= MOST_JUDGED or not (next(fits, False) and all(fits)):
            return False
        self._judged += 1
        return is_right(self.question, tree)

    def mending(self, edits: Iterable[tuple[str, ast.expr, str]], share: float = 1) -> Iterator[Slip]:
        """The slips whose edits make the formula right."""
        for kind, tree, advice in islice(edits, self.tries(share)):
            if self.mends(tree):
                yield Slip(kind, advice, self.text(tree))

    def text(self, tree: ast.expr) -> str:
        """As an answer to the same question. A left side names the indices."""
        question, letters = self.question, ", ".join(index.name for index in self.question.indices)
        if question.wrt is not None and (not letters or "[" in str(question.line.wrt)):
            return written(tree)
        if question.kind != "gradient":
            return f"{question.kind[0].upper()}[{letters}] = " * bool(letters) + written(tree)
        name, bracket, places = question.target.written.partition("[")
        return f"{bar(name.removesuffix(bar('')))}{bracket}{places} = {written(tree)}"

    def everywhere(self, holds: Callable[[Trial], Any]) -> bool:
        """Whether a claim about the answer holds at the trials, and then at many more."""
        return all(map(holds, self.trials)) and all(map(holds, self._further))

    def gives(self, values: Callable[[Trial], Array]) -> bool:
        """Whether the answer is always this other array."""
        return self.everywhere(lambda trial: accounts_for(trial.answer, values(trial), trial))

    def is_mended_by(self, change: Callable[[Trial], Array]) -> bool:
        """Whether this array, which is made from the answer, is always the gradient."""
        return self.everywhere(lambda trial: accounts_for(change(trial), trial.truth, trial))

    @cached_property
    def _rough(self) -> Trial:
        point = next((trial.point for trial in self.trials if trial.point.ordinary), None)
        return Trial(self._steps, point, Floats()) if point else copy.copy(self.trials[0])

    @cached_property
    def _further(self) -> list[Trial]:
        # Far out, float64 cannot tell whether two ways to one number agree.
        points = (point for point in self._sampler.points(2, self._steps) if self.numbers.precise or point.ordinary)
        trials = (Trial(self._steps, point, self.numbers) for point in points)
        return [trial for trial in trials if trial.telling]


def same(one: Array, other: Array, trial: Trial) -> bool:
    """Equal to two thirds of the digits, or as nearly as a rounded decimal allows."""
    return bool(np.all(abs(one - other) <= np.max(abs(other)) * max(trial.numbers.epsilon ** (2 / 3), 1e-14)))


def accounts_for(one: Array, other: Array, trial: Trial) -> bool:
    """Whether the two are equal but for rounding, and far closer than the answer is to the gradient."""
    gap, fault = abs(one - other), np.max(abs(trial.answer - trial.truth))
    if same(one, other, trial) and np.max(gap) <= fault * 1e-4:
        return True
    return bool(np.all(gap <= np.max(trial.tolerance)))


def ratio(answer: Array, other: Array, trial: Trial) -> Any:
    """The number that `other` is multiplied by in `answer`, if there is one."""
    answer, other = np.asarray(answer), np.asarray(other)
    place = np.unravel_index(np.argmax(abs(other)), np.shape(other))
    if other[place] == 0 or answer[place] == 0:
        return None
    found = answer[place] / other[place]
    return found if same(answer, other * found, trial) else None


def ratios(pairs: Iterable[tuple[Array, Array]], trials: Sequence[Trial]) -> list[tuple[Any, Trial]]:
    """Of the first of each pair to the second, where they are not both zero. Empty if a pair has none."""
    found = []
    for (one, other), trial in zip(pairs, trials):
        if np.any(one != 0) or np.any(other != 0):
            found.append((ratio(one, other, trial), trial))
            if found[-1][0] is None:
                return []
    return found


def is_steady(numbers: Sequence[Any]) -> bool:
    return len(numbers) > 1 and all(abs(number / numbers[0] - 1) < 1e-9 for number in numbers)
