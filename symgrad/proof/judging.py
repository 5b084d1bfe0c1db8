"""Whether one formula is the gradient: by proof where there is one, and otherwise at many points."""

import ast
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, islice
from typing import Literal

import numpy as np
import sympy as sp

from symgrad.ir.equations import Step, needed
from symgrad.language.reader.tensors import Mismatch, axes_for, has_domain
from symgrad.proof.arithmetic import Floats
from symgrad.proof.prover import Prover, TooLong
from symgrad.proof.question import ANSWER, TRUTH, Question
from symgrad.proof.samples import Sampler
from symgrad.proof.sizes import is_least, least_sizes
from symgrad.proof.spelling.values import decimals
from symgrad.proof.trials import Trial

FIRST_POINTS = 3  # tried before a proof is, as most wrong formulas fail there
MIXED_POINTS = 24  # with inputs at different scales, to reach rare branches


class Misfit(Mismatch):
    """The formula's shapes fit at some of the model's sizes, but not at all."""


@dataclass(frozen=True)
class Finding:
    """`against` is empty if the formula is right. Otherwise it has a trial that fails, and then a few others."""

    method: Literal["proved", "numerical"]
    remarks: list[str]
    against: tuple[Trial, ...] = ()


def judged(question: Question, tree: ast.expr) -> Finding:
    """Raises `Mismatch` if the formula's shapes do not fit."""
    answer = question.read(tree)
    steps = question.steps(answer)
    sampler = Sampler(question.domain, question.learner, steps)
    unmet = sampler.sizes.unmet(question.program(tree).demands)
    if misfit := next((sizes for demand, sizes in unmet.items() if isinstance(demand, sp.Eq)), None):
        raise Misfit(f"the formula does not fit where {misfit}")
    least = list(filter(is_least, unmet))
    sampler.sizes.wants += least
    remarks = [f"Judged for {name} of at least {size}, as the formula needs." for name, size in least_sizes(least)]
    numbers = sampler.arithmetic()
    # A proof knows nothing of domains: to it, sqrt(x)**2 is x.
    partial = [step for step in answer if any(has_domain(term.body) for term in getattr(step, "terms", ()))]
    remaining = (Trial(steps, point, numbers, partial) for point in sampler.points(MIXED_POINTS, steps))
    first = list(islice(remaining, FIRST_POINTS))
    failed = next((trial for trial in first if trial.wrong.any()), None)
    # Nor does it know of ranges that are empty for some sizes.
    proved = not failed and len(least) == len(unmet) and _proved(question, answer)
    told = sum(trial.telling for trial in first)
    while not failed and (partial or not proved) and (trial := next(remaining, None)):
        failed, told = trial if trial.wrong.any() else None, told + trial.telling
    if failed:
        return Finding("numerical", remarks, (failed, *(trial for trial in first if trial is not failed)))
    remarks += _at_ties(question, steps, sampler, numbers)
    if proved:
        return Finding("proved", ["Proved symbolically.", *remarks])
    if told < FIRST_POINTS:
        raise ValueError("cannot judge this formula: too few points were found where both it and the cost are defined")
    detail = f"Tested numerically at {told} random points, working to {numbers.digits} digits."
    detail += " One side of a choice was never reached, and may not exist." * bool(sampler.branches.unreached)
    return Finding("numerical", [detail, *remarks])


def is_right(question: Question, tree: ast.expr) -> bool:
    try:
        return not judged(question, tree).against
    except ValueError:
        return False


def misses_a_constant(question: Question) -> bool:
    """Whether the gradient is one number at all points, and this side is another, even if it was rounded."""
    try:
        answer = question.read(question.tree)
    except ValueError:
        return False
    steps = question.steps(answer)
    sampler = Sampler(question.domain, question.learner, steps)
    trials = (Trial(steps, point, Floats()) for point in sampler.points(MIXED_POINTS, steps))
    first = next(trials)
    constant = first.truth.flat[0]
    if not all(np.allclose(trial.truth, constant, rtol=1e-12, atol=0) for trial in chain([first], trials)):
        return False
    last_digits = (10.0 ** int(Decimal(repr(each)).as_tuple().exponent) for each in decimals(question.tree))
    return not np.allclose(first.answer, constant, rtol=1e-12, atol=0.501 * max(last_digits, default=0))


def _at_ties(question: Question, steps: tuple[Step, ...], sampler: Sampler, numbers: Floats) -> list[str]:
    """Where inputs must be made equal for entries to tie, the gradient is a convention, so a difference is no fault."""
    counts = {step.name for step in question.tie_counts} & {step.name for step in steps}
    if not counts:
        return []
    trials = [Trial(steps, point, numbers) for point in sampler.tied()]
    tied = [trial for trial in trials if any(np.any(trial.values[name] > 1) for name in counts)]
    tied = [trial for trial in tied if numbers.finite(trial.truth).all()]
    # A trial's own tolerance is of no use here: it is found by nudging the values, which breaks the ties.
    if not all(trial.is_near(trial.answer, 1e-8) for trial in tied):
        return ["Right only away from ties: entries that tie for a maximum or a minimum share its bar equally."]
    return ["It also held at points where entries tie." if tied else "Ties were not tested."]


def _proved(question: Question, answer: tuple[Step, ...]) -> bool:
    """Names are written out only as far as need be: first none that the answer uses, then the bars, then all."""
    context = question.context
    program = replace(context, steps=(*context.steps, *answer), properties=question.forward.properties)
    used = {name for step in answer for name in step.reads} & context.shapes.keys()
    forward = {step.name for step in question.forward.steps}
    named = forward - context.hidden
    at = axes_for(context.shapes[TRUTH])
    present = needed(program.steps, [TRUTH, ANSWER]) - context.inputs.keys()
    for opaque in dict.fromkeys(frozenset(names & present) for names in (used | named, named, used & named, set())):
        prover = Prover(program, opaque, question.forward)
        try:
            if prover.equal(prover.value(TRUTH, *at), prover.value(ANSWER, *at)):
                return True
        except (TooLong, RecursionError):
            return False
    return False
