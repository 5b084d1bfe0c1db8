"""Answers that rest on something undeclared: a property of an input, or another convention for a symmetric one."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import chain, combinations, islice

import numpy as np

from symgrad.ir.equations import needed
from symgrad.ir.properties import PROPERTIES, having
from symgrad.language.network import Network
from symgrad.proof.arithmetic import Array
from symgrad.proof.hints import scalings
from symgrad.proof.hints.evidence import MOST_JUDGED, MOST_TRIES, Evidence, Slip, ratio, same
from symgrad.proof.judging import is_right, judged
from symgrad.proof.points import with_property
from symgrad.proof.question import ANSWER, TRUTH, Question

Declaring = Callable[[Mapping[str, str]], str]  # how the interface in use is given these shapes


def in_python(shapes: Mapping[str, str]) -> str:
    return f"{json.dumps(shapes, ensure_ascii=False)[1:-1]} in shapes"


def in_a_file(shapes: Mapping[str, str]) -> str:
    return " and ".join(f'{name} = "{shape}"' for name, shape in shapes.items()) + " among the file's shapes"


def undeclared(evidence: Evidence) -> dict[str, str]:
    """The fewest and weakest properties under which the answer is right, if there are any."""
    question, options = evidence.question, _options(evidence)
    pairs = (dict(pair) for pair in combinations(options, 2) if pair[0][0] != pair[1][0])
    every = {name: own for name, own in options if own == "symmetric"}
    choices = chain((dict([option]) for option in options), islice(pairs, MOST_TRIES // 4), [every] * (len(every) > 2))
    likely = islice((choice for choice in choices if _may_hold(evidence, choice)), MOST_JUDGED)
    return next((choice for choice in likely if is_right(question.assuming(choice), question.tree)), {})


def scalings_under(evidence: Evidence, declaring: Declaring) -> Iterator[Slip]:
    """An answer may rest on a property and have the wrong sign or factor as well, as t − y does."""
    choices = ({name: own} for name, own in _options(evidence) if own != "onehot")
    for choice in islice((choice for choice in choices if _may_hold(evidence, choice, scaled=True)), 2):
        question = evidence.question.assuming(choice)
        try:
            against = judged(question, question.tree).against
        except ValueError:
            continue
        for slip in scalings.of_the_whole(Evidence(question, against)) if against else ():
            yield Slip(slip.kind, f"{slip.advice}, but only {_condition(question, choice, declaring)}")


def told(question: Question, properties: Mapping[str, str], declaring: Declaring) -> str:
    return f"your formula holds {_condition(question, properties, declaring)}"


def _condition(question: Question, properties: Mapping[str, str], declaring: Declaring) -> str:
    def phrase(name: str, own: str) -> str:
        rows = "each row of " * (len(question.forward.inputs[name]) > PROPERTIES[own].axes == 1)
        return f"{rows}{question.shown(name)} {PROPERTIES[own].phrase}" + " (with no entry below 0)" * (
            own == "probabilities"
        )

    holds = " and ".join(phrase(name, own) for name, own in properties.items())
    if isinstance(question.model, Network) or not properties.keys() <= question.model.shapes.keys():
        return f"when {holds}, though this network's loss takes other targets too"
    shapes = {name: f"{','.join(map(str, question.model.shapes[name]))}:{own}" for name, own in properties.items()}
    return f"when {holds}. If that is meant, declare it: {declaring(shapes)}"


def _options(evidence: Evidence) -> list[tuple[str, str]]:
    """Each input with each further property that it could be given, the weaker first."""
    question, forward = evidence.question, evidence.question.forward
    read = needed((*question.context.steps, *evidence.answer), [TRUTH, ANSWER, *question.varied])
    names = {"y"} if question.learner else set()
    names |= set() if isinstance(question.model, Network) else question.model.shapes.keys()
    names = (names & read & forward.inputs.keys()) - question.whole
    names -= set(forward.wrt if question.learner else ())
    return [
        (name, own)
        for own in sorted(PROPERTIES, key=lambda own: len(PROPERTIES[own].implies))
        for name, shape in forward.inputs.items()
        if name in names and PROPERTIES[own].fits(shape) and shape[-1] != 1
        # Nobody takes the gradient of a one-hot input, and many wrong powers of it would hold.
        if forward.properties.get(name) in (None, *PROPERTIES[own].implies) and (name, own) != (question.name, "onehot")
    ]


def _may_hold(evidence: Evidence, properties: Mapping[str, str], *, scaled: bool = False) -> bool:
    """A quick look at one point, which is given the properties. If `scaled`, any factor is allowed."""
    question, trial, numbers = evidence.question, evidence.trials[0], evidence.numbers
    steps = question.steps(evidence.answer)

    def holds(given: dict[str, Array]) -> bool:
        run = trial.moved(given, steps)
        truth = reduce(_symmetric_part, _square_axes(question, properties), run[TRUTH])
        if not (numbers.finite(truth).all() and numbers.finite(run[ANSWER]).all()):
            return not scaled
        return ratio(run[ANSWER], truth, trial) is not None if scaled else same(run[ANSWER], truth, trial)

    given = {name: numbers.array(with_property(own, trial.point.arrays[name])) for name, own in properties.items()}
    # 1 for the slope of |x| needs x to be positive, and its sum has nothing to do with it.
    own = question.name
    return holds(given) and not (properties.get(own) == "probabilities" and holds(given | {own: given[own] / 2}))


def conventions(evidence: Evidence) -> Iterator[Slip]:
    """Books differ on what the gradient of a symmetric matrix is."""
    if not (axes := _square_axes(evidence.question, evidence.question.forward.properties)):
        return
    if evidence.gives(lambda trial: reduce(_counted_twice, axes, trial.truth)):
        yield Slip("convention", "your formula is G + Gᵀ − diag G, as in the Matrix Cookbook")
    if evidence.is_mended_by(lambda trial: reduce(_symmetric_part, axes, trial.answer)):
        yield Slip("convention", "your formula is not symmetric, but its symmetric part is right")


def convention(question: Question) -> list[str]:
    """Said beside any wrong answer for a symmetric input."""
    names = [name for name in question.varied if name in having(question.forward.properties, "symmetric")]
    ours = "The gradient of a symmetric {} is taken here to be (G + Gᵀ)/2, where G treats every entry as free."
    return [ours.format(name) for name in names[:1]]


def _square_axes(question: Question, properties: Mapping[str, str]) -> list[int]:
    """The first of each two axes of the gradient that belong to a symmetric input."""
    shape, shapes, found = question.context.shapes[TRUTH], question.forward.shapes, []
    end = len(shape)
    for name in reversed(question.varied):
        if name in having(properties, "symmetric") and shape[max(0, end - 2) : end] == shapes[name][-2:]:
            found.append(end - 2)
        end -= len(shapes[name])
    return found


def _symmetric_part(values: Array, axis: int) -> Array:
    return (values + values.swapaxes(axis, axis + 1)) / 2


def _counted_twice(values: Array, axis: int) -> Array:
    """Off the diagonal."""
    weights = 2 - np.eye(values.shape[axis], dtype=int)
    return values * weights.reshape(weights.shape + (1,) * (values.ndim - axis - 2))
