"""Where an answer leaves the derivation, when no one slip accounts for it.

Two things can be shown. A part of the answer may equal a bar, so the answer is right up to there. And putting an
array in place of a part may make the answer right, so all outside that part is right.
"""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice, permutations

import numpy as np

from symgrad.ir.equations import Shape, Step, bar, needed, reached
from symgrad.language.reader.filling import HISTORY, filled
from symgrad.proof.arithmetic import Array
from symgrad.proof.hints.evidence import Evidence, Slip, same
from symgrad.proof.hints.trees import letters_in, nodes_of, quoted, replaced
from symgrad.proof.notation import names_in, subscripted, written
from symgrad.proof.question import ANSWER, TRUTH
from symgrad.proof.trials import Trial

MOST_PARTS = 40  # of a formula, that are compared with the model's arrays
_BAR = bar("")


def departures(evidence: Evidence) -> Iterator[Slip]:
    yield from _Departure(evidence).found()


class _Departure:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.question, self.tree = evidence, evidence.question, evidence.tree
        context = self.question.context
        self.forward = self.question.forward.steps[:-1]
        used = needed(context.steps, [TRUTH]) | self.question.forward.shapes.keys()
        self.arrays = [name for name in context.shapes if name in used and name not in context.hidden]
        own, cost = bar(self.question.name), bar(self.forward[-1].name)
        self.arrays = [name for name in self.arrays if name != own and (name != cost or name in context.inputs)]
        # From the gradient back to the cost.
        self.bars = [bar(step.name) for step in self.forward if bar(step.name) in self.arrays]
        parts = filter(names_in, nodes_of(self.tree))
        self.parts = {node: self._read(node) for node in islice(parts, MOST_PARTS)}
        # The bar of an array that a loop fills holds that of the loop's own rows, and is the name that people use.
        named = names_in(self.tree)
        wholes = {bar(name + HISTORY): bar(name) for name in filled(self.question.forward)}
        self.wholes = {own: whole for own, whole in wholes.items() if own not in named}

    def _spoken(self, name: str) -> str:
        return self.wholes.get(name) or self.question.shown(name)

    def found(self) -> Iterator[Slip]:
        shown = self.question.shown
        for part, name, new in self._likely_stand_ins():
            if not self.evidence.mends(new):
                continue
            text = quoted(self.tree, part)
            if name in self.bars and (right := self._right_bars(part, name)):
                rest = f"{self._step(right, name)} From there on it is right again."
                yield Slip(None, rest, self.evidence.text(new))
            elif (own := self._name(part)) and own != shown(name):
                yield Slip("wrong name", f"{text} stands where another array belongs", self.evidence.text(new))
            elif own:
                yield Slip("wrong index", f"{text} has the wrong indices", self.evidence.text(new))
            else:
                advice = f"Your formula is right but for {text}, which stands for {shown(name)} and does not equal it."
                yield Slip(None, advice, self.evidence.text(new))
        if self.question.kind != "gradient":
            return
        target = bar(self.question.name)
        if right := self._right_bars(self.tree, target):
            yield Slip(None, self._step(right, target))
        read = {name for step in self.evidence.answer for name in step.reads} & self.question.context.shapes.keys()
        read -= set(map(bar, filled(self.question.forward)))
        for name in sorted(read - {*self.arrays, target, bar(self.forward[-1].name)}):
            if name.endswith(_BAR):
                yield Slip(None, f"The way back from the cost to {shown(target)} does not pass through {shown(name)}.")

    def _read(self, part: ast.expr) -> tuple[Sequence[Step], Shape] | None:
        """The steps and the shape of a part, unless it has an index that is bound outside it."""
        try:
            program = self.question.program(part)
        except ValueError:
            return None
        shape = self._as_meant(program.shapes["_given"][len(self.question.indices) :])
        return program.steps[len(self.question.context.steps) :], shape

    def _as_meant(self, shape: Shape) -> Shape:
        """A network's one output may be treated as a scalar."""
        return () if self.question.learner and shape == (1,) else shape

    def _name(self, part: ast.expr) -> str | None:
        """Of the one array that the part is, or is an entry or the transpose of."""
        return getattr(part.value if isinstance(part, ast.Subscript | ast.Attribute) else part, "id", None)

    def _likely_stand_ins(self) -> Iterator[tuple[ast.expr, str, ast.expr]]:
        """First those that point at a small part, and then bars for whole runs of the chain."""
        for are_runs in (False, True):
            own = (each for each in self._stand_ins() if (each[1] in self.bars and not self._name(each[0])) == are_runs)
            yield from islice(own, self.evidence.tries(0.25))

    def _stand_ins(self) -> Iterator[tuple[ast.expr, str, ast.expr]]:
        """Each part, the smallest first, with each array that could stand there, and the formula that results."""
        shapes, shown = self.question.context.shapes, self.question.shown
        for part in sorted(self.parts.keys() - {self.tree}, key=lambda part: (len(nodes_of(part)), written(part))):
            read, letters = self.parts[part], letters_in(part, self.evidence.names)
            # Where shapes do not fit, the wrong name may be the cause.
            read = None if isinstance(part, ast.Name) and not self.evidence.has_answer else read
            if isinstance(part, ast.Subscript):
                free = (index.name for index in self.question.indices)
                letters = list(dict.fromkeys([*letters, *free, *letters_in(self.tree, self.evidence.names)]))
            for name in sorted(self.arrays, key=lambda name: shown(name) != self._name(part)):
                shape = self._as_meant(tuple(size for size in shapes[name] if size != 1 or shown(name) == name))
                rank = len(shape) - len(read[1]) if read else len(shape) * bool(letters)
                if 0 <= rank <= min(len(letters), 3) and (not read or shape[rank:] == read[1]):
                    # Another array is tried only with the part's own indices, in their order.
                    for some in islice(permutations(letters, rank), 12 if shown(name) == self._name(part) else 1):
                        new = subscripted(ast.Name(shown(name)), list(map(ast.Name, some)))
                        if written(new) != written(part):
                            yield part, name, replaced(self.tree, {part: new})

    def _right_bars(self, within: ast.expr, target: str) -> dict[str, ast.expr]:
        """The bars nearest to `target` that parts of `within` equal, with those parts."""
        later = reached(self.forward, [target.removesuffix(_BAR)])
        found: dict[str, ast.expr] = {}
        for name in (name for name in self.bars if name != target and name.removesuffix(_BAR) in later):
            if part := next((part for part in nodes_of(within) if self._equals(part, name)), None):
                found[name] = part
        nearest = self._passed(target, list(found))
        return {name: part for name, part in found.items() if not nearest.isdisjoint(self._reads(name))}

    def _reads(self, name: str) -> tuple[str, ...]:
        return next(step.reads for step in self.forward if bar(step.name) == name)

    def _passed(self, target: str, stops: Sequence[str]) -> set[str]:
        """The arrays that the target's reaches, without going through those of these bars."""
        steps = [step for step in self.forward if bar(step.name) not in stops]
        return reached(steps, [target.removesuffix(_BAR)]) & needed(self.forward, [self.forward[-1].name])

    def _equals(self, part: ast.expr, name: str) -> bool:
        if self._name(part) == self._spoken(name):
            return True
        if not (read := self.parts.get(part)):
            return False
        # The gradient's own indices are the first axes of every part, whether or not it has them.
        letters = letters_in(part, ())
        at = tuple(slice(None) if index.name in letters else 0 for index in self.question.indices)

        def holds(trial: Trial) -> bool:
            one = np.squeeze(trial.interpreter.run(read[0], trial.values)["_given"][(*at, ...)])
            true = np.squeeze(trial.values[name])
            return one.shape == true.shape and same(one, true, trial)

        trials = self.evidence.trials
        return any(np.any(trial.values[name] != 0) for trial in trials) and all(map(holds, trials))

    def _step(self, right: dict[str, ast.expr], target: str) -> str:
        shown, passed = self._spoken, self._passed(target, list(right))
        names = " and ".join(map(shown, right))
        spelt = [f"{written(part)} is {shown(name)}" for name, part in right.items() if self._name(part) != shown(name)]
        opening = f"Your formula is right up to {names}" + f" (your {' and '.join(spelt)})" * bool(spelt)
        if self.forward[-1].name in passed:
            other = f"the other paths from {shown(target.removesuffix(_BAR))} to the cost"
            if not spelt and target == bar(self.question.name) and self._is_carried_rightly(list(right)):
                return f"{opening}, and in what comes back from there. The mistake is in what comes along {other}."
            return f"{opening}. Look at the step from there to {shown(target)}, and at {other}."
        between = [shown(name) for name in reversed(self.bars) if name != target and name.removesuffix(_BAR) in passed]
        way = f"steps from {names} through {', '.join(between)}" if between else f"step from {names}"
        return f"{opening}, and wrong in the {way} to {shown(target)}."

    def _is_carried_rightly(self, names: Sequence[str]) -> bool:
        """Whether the answer and the gradient change alike when these bars are moved."""
        steps, rng = self.question.steps(self.evidence.answer), np.random.default_rng(0)

        def changes(trial: Trial) -> tuple[Array, Array]:
            moved = {name: np.asarray(trial.values[name] + rng.normal(size=trial.values[name].shape)) for name in names}
            run = trial.moved(moved, steps)
            return run[ANSWER] - trial.answer, run[TRUTH] - trial.truth

        return all(same(*changes(trial), trial) for trial in self.evidence.trials)
