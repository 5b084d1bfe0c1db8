"""Slips of writing and of arrangement: transposes, orders, flips, turns, ties and edges."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from symgrad.ir.equations import Term, bar, entries, free_indices, parts
from symgrad.ir.loops import in_turns
from symgrad.proof.arithmetic import Array
from symgrad.proof.blocks import BlockQuestion
from symgrad.proof.hints import edits
from symgrad.proof.hints.evidence import Evidence, Slip
from symgrad.proof.hints.omissions import declared
from symgrad.proof.hints.trees import nodes_of
from symgrad.proof.notation import names_in
from symgrad.proof.question import ANSWER, Question
from symgrad.proof.reading import has_shifts
from symgrad.proof.trials import Trial


def of_writing(evidence: Evidence) -> Iterator[Slip]:
    """Changes to the formula as it was written."""
    question, tree = evidence.question, evidence.tree
    if has_shifts(question.forward):
        yield from evidence.mending(edits.of_indices(tree))
    yield from evidence.mending(edits.of_terms(tree))
    yield from evidence.mending(edits.of_products(tree))
    if isinstance(question, BlockQuestion) and nodes_of(tree):
        yield from evidence.mending(edits.of_blocks(tree, _arrays(question, 1)))


def of_lost_arrays(evidence: Evidence) -> Iterator[Slip]:
    """Any array that the backward pass or the formula mentions may have been left out of a product."""
    question = evidence.question
    read = {question.shown(name) for step in declared(question).backward for name in step.reads}
    read.update(names_in(evidence.tree))
    read |= {question.shown(name) for name in question.forward.shapes if bar(name) in read}
    vectors, matrices = ([name for name in _arrays(question, rank) if name in read] for rank in (1, 2))
    yield from evidence.mending(edits.of_matrices(evidence.tree, matrices), 0.15)
    yield from evidence.mending(edits.of_arrays(evidence.tree, [*vectors, *matrices]), 0.2)


def _arrays(question: Question, rank: int) -> list[str]:
    shapes, hidden = question.context.shapes.items(), {*question.context.hidden, bar(question.name)}
    return [question.shown(name) for name, shape in shapes if len(shape) == rank and name not in hidden]


def of_layout(evidence: Evidence) -> Iterator[Slip]:
    """A square matrix of the right shape may still be the wrong way round."""
    question, shape = evidence.question, evidence.trials[0].truth.shape
    if isinstance(question, BlockQuestion):
        row = "output" if question.kind == "jacobian" else "entry of the first name"
        is_square, rule = question.rows == question.columns, f"; {question.noun} has a row for each {row}"
    else:
        is_square = len(shape) == 2 and len(set(question.context.shapes[question.name])) == 1
        rule = f", as in the numerator layout; here the gradient is laid out as {question.shown(question.name)} is"
    axes = np.roll(np.arange(len(shape)), len(shape) // 2)
    if is_square and evidence.is_mended_by(lambda trial: np.transpose(trial.answer, axes)):
        yield Slip("transpose", f"your formula gives the transpose{rule}")


def of_the_diagonal(evidence: Evidence) -> Iterator[Slip]:
    def is_right_elsewhere(trial: Trial) -> bool:
        wrong = trial.wrong.reshape(math.isqrt(trial.wrong.size), -1)
        return len(wrong) > 1 and not wrong[~np.eye(len(wrong), dtype=bool)].any()

    question = evidence.question
    if (
        isinstance(question, BlockQuestion)
        and question.rows == question.columns
        and evidence.everywhere(is_right_elsewhere)
    ):
        yield Slip("diagonal", "your formula is right except on the diagonal: a diag or δ term is missing or wrong")


def of_filters(evidence: Evidence) -> Iterator[Slip]:
    """The answer may be right but for a filter that is the wrong way round, or a gradient that is."""
    question, first = evidence.question, evidence.trials[0]
    for name, axes in _filters(question):
        shown, along = question.shown(name), f"axis={axes[0] if len(axes) == 1 else axes}"
        along = f", {along}" * (len(axes) < len(question.forward.shapes[name]))
        if _is_mended_with(evidence, name, partial(np.flip, axis=axes)):
            yield Slip("flip", f"the filter is the wrong way round: put flip({shown}{along}) for {shown}")
        whole = name == question.name and first.truth.shape == first.values[name].shape
        if whole and evidence.is_mended_by(lambda trial, axes=axes: np.flip(trial.answer, axes)):  # type: ignore[misc]
            yield Slip("flip", f"your formula gives flip({shown}_bar{along})")


def of_turns(evidence: Evidence) -> Iterator[Slip]:
    """The answer may read a loop's array at this turn, where it should at the last or the next."""
    question = evidence.question
    # Before the first turn an array that has a start is not 0, which the shift below assumes.
    read = {name for step in evidence.answer for name in step.reads} - {each.name for each in question.context.starts}
    for name in sorted(read & in_turns(question.context.steps), key=lambda name: (name.endswith("_bar"), name)):
        for by, sign in ((1, "-"), (-1, "+")):
            if _is_mended_with(evidence, name, partial(_delayed, by)):
                yield Slip("off by one", f"where your formula has {name}[t], {question.noun} has {name}[t {sign} 1]")


def _delayed(by: int, values: Array) -> Array:
    return np.concatenate([0 * values[:1], values[:-1]] if by > 0 else [values[1:], 0 * values[:1]])


def _is_mended_with(evidence: Evidence, name: str, change: Callable[[Array], Array]) -> bool:
    """Whether the answer is right once it reads one array changed."""
    return evidence.is_mended_by(lambda trial: trial.moved({name: change(trial.values[name])}, evidence.answer)[ANSWER])


def _filters(question: Question) -> list[tuple[str, tuple[int, ...]]]:
    """Each array that slides along another, and its axes that do."""
    found = []
    for term in (term for step in question.forward.steps for term in getattr(step, "terms", ())):
        reads = [parts(node) for node in entries(term.body)]
        mixed = (free_indices(place) for _, places in reads for place in places if len(free_indices(place)) > 1)
        offsets = frozenset().union(*mixed).intersection(term.over)
        for name, places in reads:
            axes = tuple(n for n, place in enumerate(places) if len(own := free_indices(place)) == 1 and own <= offsets)
            found += [(name, axes)] * (bool(axes) and name not in question.context.hidden)
    return list(dict.fromkeys(found))


def of_ties(evidence: Evidence) -> Iterator[Slip]:
    counts = [replace(step, terms=(Term(sp.S.One),)) for step in evidence.question.tie_counts]
    if counts and evidence.gives(declared(evidence.question).changed(*counts)):
        advice = "your formula holds only where nothing ties; entries that tie share the bar equally"
        yield Slip("ties", f"{advice}. Ties count here, since entries tie even at random inputs")


def of_edges(evidence: Evidence) -> Iterator[Slip]:
    """The answer may be wrong only in the first or the last place along one axis."""
    question = evidence.question

    def is_right_in(rest: slice, axis: int, trial: Trial) -> bool:
        return not np.moveaxis(trial.wrong, axis, 0)[rest].any()

    for axis in range(evidence.trials[0].truth.ndim) if has_shifts(question.forward) else ():
        where = question.indices[axis].name if axis < len(question.indices) else f"place along axis {axis}"
        is_long = max(trial.truth.shape[axis] for trial in evidence.trials) > 2
        for end, rest in (("first", slice(1, None)), ("last", slice(-1))):
            if is_long and evidence.everywhere(partial(is_right_in, rest, axis)):
                yield Slip("edge", f"your formula is right except at the {end} {where}")
