"""`sg.check`: whether a person's own formula is a model's gradient."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from symgrad.ir.equations import Step, needed
from symgrad.language.reader.tensors import Mismatch, axes_for, has_domain
from symgrad.language.sources import resolve
from symgrad.proof import slips
from symgrad.proof.arithmetic import Floats
from symgrad.proof.blocks import BlockQuestion
from symgrad.proof.counterexample import counterexample
from symgrad.proof.prover import Prover, TooLong
from symgrad.proof.question import ANSWER, TRUTH, Question
from symgrad.proof.report import Check, Verdict, checked_kind
from symgrad.proof.samples import Sampler
from symgrad.proof.sizes import is_least, least_sizes
from symgrad.proof.trials import Trial

FIRST_POINTS = 3  # tried before a proof is, as most wrong formulas fail there
MIXED_POINTS = 24  # with inputs at different scales, to reach rare branches


def check(model: Any, wrt: str | Sequence[str], formula: str, *, kind: str = "gradient") -> Verdict:
    """A report that is true if `formula` is the gradient of the cost with respect to `wrt`.

    `wrt` is a name, as "W", or an entry, as "W[k,j]". The formula may use the model's names and their bars, as
    `Z_bar`. For a network the cost is one row's. Text that cannot be read raises ValueError; shapes that do not
    fit make the formula wrong.

    With `kind` "hessian" or "jacobian" the formula is one block of that. A Hessian's `wrt` may be two names.
    """
    model = resolve(model)
    try:
        plain = checked_kind(kind) == "gradient"
        return _judged(Question(model, wrt, formula) if plain else BlockQuestion(model, wrt, formula, kind))
    except RecursionError:
        raise ValueError("this formula is nested too deeply") from None


def _judged(question: Question) -> Verdict:
    try:
        answer = question.read(question.tree)
    except Mismatch as error:
        return _misshapen(question, error)
    steps = (*question.steps(answer), *answer)
    sampler = Sampler(question.domain, question.learner, steps)
    unmet = sampler.sizes.unmet(question.program(question.tree).demands)
    if misfit := next((sizes for demand, sizes in unmet.items() if isinstance(demand, sp.Eq)), None):
        detail = f"Wrong shape: the formula does not fit where {misfit}"
        return Verdict((_check(question, False, detail),), "shape", "wrong shape")
    least = list(filter(is_least, unmet))
    sampler.sizes.wants += least
    remarks = _remarks(question, least)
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
        return _refuted(question, failed, first, remarks)
    remarks += _at_ties(question, steps, sampler, numbers)
    if proved:
        return Verdict((_check(question, True, "\n".join(["Proved symbolically.", *remarks])),), "proved")
    if told < FIRST_POINTS:
        raise ValueError("cannot judge this formula: too few points were found where both it and the cost are defined")
    detail = f"Tested numerically at {told} random points, working to {numbers.digits} digits."
    detail += " One side of a choice was never reached, and may not exist." * bool(sampler.branches.unreached)
    return Verdict((_check(question, True, "\n".join([detail, *remarks])),), "numerical")


def _at_ties(question: Question, steps: tuple[Step, ...], sampler: Sampler, numbers: Floats) -> list[str]:
    """Where inputs must be made equal for entries to tie, the gradient is a convention, so a difference is no fault."""
    counts = {step.name for step in question.tie_counts} & {step.name for step in steps}
    if not counts:
        return []
    trials = [Trial(steps, point, numbers) for point in sampler.tied()]
    tied = [trial for trial in trials if any(np.any(trial.values[name] > 1) for name in counts)]
    tied = [trial for trial in tied if numbers.finite(trial.truth).all()]
    # A trial's own tolerance is of no use here: it is found by nudging the values, which breaks the ties.
    if not all(np.all(abs(each.answer - each.truth) <= 1e-8 * np.max(abs(each.truth)) + 1e-14) for each in tied):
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


def _refuted(question: Question, failed: Trial, first: list[Trial], remarks: list[str]) -> Verdict:
    slip = slips.likely(question, [failed, *(trial for trial in first if trial is not failed)])
    example = counterexample(question, failed)
    if slip and slip.kind == "ties":
        remarks = [*remarks, "Ties count here, since entries tie even at random inputs."]
    detail = "\n".join([*_advice(slip), *remarks, "Tested numerically. A counterexample:", example])
    return Verdict((_check(question, False, detail),), "numerical", slip.kind if slip else None, example)


def _misshapen(question: Question, error: Mismatch) -> Verdict:
    # An edit may use any name of the formula, so all of the context is run.
    steps = question.context.steps
    sampler = Sampler(question.forward, question.learner, steps)
    numbers = sampler.arithmetic()
    slip = slips.likely(question, [Trial(steps, point, numbers) for point in islice(sampler.points(), FIRST_POINTS)])
    detail = "\n".join([f"Wrong shape: {error}", *_advice(slip)])
    return Verdict((_check(question, False, detail),), "shape", slip.kind if slip else "wrong shape")


def _remarks(question: Question, least: list[sp.Basic]) -> list[str]:
    """How the formula was read, where there was a choice."""
    remarks = [f"Judged for {name} of at least {size}, as the formula needs." for name, size in least_sizes(least)]
    remarks += ["Read as flattened in C order, row after row."] * question.is_flattened
    outside = "An entry outside its array counts as 0."
    read = {node.id for node in ast.walk(question.tree) if isinstance(node, ast.Name)}
    if started := [start.name for start in question.context.starts if start.name in read]:
        outside = f"Before the first turn, {' and '.join(started)} counts as its start. Any other{outside[2:]}"
    if question.target.exists(question.context.shapes[question.name]) != 1:
        return [*remarks, f"Judged wherever {question.target.written} exists. {outside}"]
    return remarks + [outside] * question.reads_outside()


def _advice(slip: slips.Slip | None) -> list[str]:
    return [f"Likely slip: {slip.kind}; {slip.advice}"] if slip else []


def _check(question: Question, passed: bool, detail: str) -> Check:
    return Check(f"{question.title} = {' '.join(question.text.split())}", passed, detail)
