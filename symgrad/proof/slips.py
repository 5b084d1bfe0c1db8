"""The likely mistake behind a wrong formula: the small change that makes it agree with the gradient."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import sympy as sp

from symgrad.calculus.primitives import Primitive, Tied
from symgrad.ir.equations import Equation, Scalar, Size, Step, Term, entries, free_indices, parts, reached
from symgrad.ir.loops import in_turns
from symgrad.ir.ranges import Within, is_plain
from symgrad.proof import edits
from symgrad.proof.arithmetic import Array
from symgrad.proof.blocks import BlockQuestion
from symgrad.proof.derived import COST
from symgrad.proof.grid import is_selector
from symgrad.proof.question import ANSWER, TRUTH, Question
from symgrad.proof.reading import has_shifts
from symgrad.proof.trials import Trial

MOST_TRIES = 120  # of each family of changes


@dataclass(frozen=True)
class Slip:
    kind: str
    advice: str


def likely(question: Question, trials: Sequence[Trial]) -> Slip | None:
    """The first slip that accounts for every trial. The trials have no answer if the formula's shapes do not fit."""
    trials = [trial for trial in trials if trial.numbers.finite(trial.truth).all()]
    if not any(np.any(trial.truth != 0) for trial in trials):
        return None
    with np.errstate(all="ignore"):
        if ANSWER not in trials[0].values:
            return next(_edits(question, trials), None)
        families = (_scalings, _layout, _flips, _edits, _turns, _ties, _diagonal, _omissions, _symmetries, _edges)
        return next(chain.from_iterable(family(question, trials) for family in families), None)


def _same(one: Array, other: Array, trial: Trial) -> bool:
    """Equal to two thirds of the digits."""
    return bool(np.all(abs(one - other) <= np.max(abs(other)) * trial.numbers.epsilon ** (2 / 3)))


def _ratio(answer: Array, other: Array, trial: Trial) -> Any:
    """The number that `other` is multiplied by in `answer`, if there is one."""
    place = np.unravel_index(np.argmax(abs(other)), np.shape(other))
    if other[place] == 0 or answer[place] == 0:
        return None
    ratio = answer[place] / other[place]
    return ratio if _same(answer, other * ratio, trial) else None


def _is_steady(ratios: Sequence[Any]) -> bool:
    return len(ratios) > 1 and None not in ratios and all(abs(ratio / ratios[0] - 1) < 1e-9 for ratio in ratios)


def _moving(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if np.any(trial.truth != 0) or np.any(trial.answer != 0)]


def _scalings(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    trials = _moving(trials)
    ratios = [_ratio(trial.truth, trial.answer, trial) for trial in trials]
    if None in ratios:
        return
    if _is_steady(ratios):
        factor = float(ratios[0])
        fraction = Fraction(factor).limit_denominator(10_000)
        written = str(fraction) if abs(fraction / factor - 1) < 1e-12 else f"{factor:.12g}"
        if written == "-1":
            yield Slip("sign", f"{question.noun} is the negative of your formula")
        elif written != "1":
            yield Slip("constant factor", f"{question.noun} is your formula times {written}")
    sizes = [symbol for symbol in trials[0].point.symbols if isinstance(symbol, Size)]
    counts = {*sizes, *(sp.Mul(*shape) for shape in question.forward.shapes.values())}
    for factor in sorted((count**power for count in counts if count.free_symbols for power in (1, -1)), key=str):
        left = [ratio / float(factor.subs(trial.point.symbols)) for ratio, trial in zip(ratios, trials)]
        if _is_steady(left):
            number = sp.Rational(float(left[0])).limit_denominator(10_000)
            yield Slip("constant factor", f"{question.noun} is your formula times {number * factor}")
    forwards = [trial.interpreter.run(question.forward.steps, trial.values) for trial in trials]
    for name, shape in question.forward.shapes.items():
        if not (shape or name in question.context.hidden or name == COST):
            values = [forward[name][()] for forward in forwards]
            if _is_steady([ratio / value if value else None for ratio, value in zip(ratios, values)]):
                yield Slip("missing factor", f"your formula lacks the factor {question.shown(name)}")


def _edits(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """Changes to the formula as it was written."""
    families: list[Callable[..., Any]] = [edits.of_indices] * has_shifts(question.forward) + [edits.of_products]
    if isinstance(question, BlockQuestion):
        shapes = question.forward.shapes.items()
        vectors = [name for name, shape in shapes if len(shape) == 1 and name not in question.context.hidden]
        families.append(partial(edits.of_blocks, vectors=list(map(question.shown, vectors))))
    for kind, tree, remark in chain.from_iterable(islice(family(question.tree), MOST_TRIES) for family in families):
        try:
            steps = question.read(tree)
        except ValueError:
            continue
        if all(_same(trial.interpreter.run(steps, trial.values)[ANSWER], trial.truth, trial) for trial in trials):
            yield Slip(kind, f"try {_text(tree)}{remark}")


def _layout(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    if isinstance(question, BlockQuestion) and question.rows == question.columns:
        axes = np.roll(np.arange(2 * len(question.rows)), len(question.rows))
        if all(_same(np.transpose(trial.answer, axes), trial.truth, trial) for trial in trials):
            row = "output" if question.kind == "jacobian" else "entry of the first name"
            yield Slip("transpose", f"your formula gives the transpose; {question.noun} has a row for each {row}")


def _diagonal(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    if isinstance(question, BlockQuestion) and question.rows == question.columns:
        wrong = [trial.wrong.reshape(math.isqrt(trial.wrong.size), -1) for trial in trials]
        if max(map(len, wrong)) > 1 and not any(each[~np.eye(len(each), dtype=bool)].any() for each in wrong):
            yield Slip("diagonal", "your formula is right except on the diagonal: a diag or δ term is missing or wrong")


def _text(tree: ast.expr) -> str:
    """Without the second brackets that Python puts round a for."""
    text = ast.unparse(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.GeneratorExp):
            text = text.replace(f"({ast.unparse(node)})", ast.unparse(node))
    return text


def _flips(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """The answer may be right but for a filter that is the wrong way round, or a gradient that is."""
    for name, axes in _filters(question):
        shown, along = question.shown(name), f"axis={axes[0] if len(axes) == 1 else axes}"
        along = f", {along}" * (len(axes) < len(question.forward.shapes[name]))
        if _mended(question, trials, name, partial(np.flip, axis=axes)):
            yield Slip("flip", f"the filter is the wrong way round: put flip({shown}{along}) for {shown}")
        whole = name == question.name and trials[0].truth.shape == trials[0].values[name].shape
        if whole and all(_same(np.flip(trial.answer, axes), trial.truth, trial) for trial in trials):
            yield Slip("flip", f"your formula gives flip({shown}_bar{along})")


def _turns(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """The answer may read a loop's array at this turn, where it should at the last or the next."""
    read = {name for step in question.read(question.tree) for name in step.reads}
    for name in sorted(read & in_turns(question.context.steps), key=lambda name: (name.endswith("_bar"), name)):
        for by, sign in ((1, "-"), (-1, "+")):
            if _mended(question, trials, name, partial(_delayed, by)):
                yield Slip("off by one", f"where your formula has {name}[t], {question.noun} has {name}[t {sign} 1]")


def _delayed(by: int, values: Array) -> Array:
    return np.concatenate([0 * values[:1], values[:-1]] if by > 0 else [values[1:], 0 * values[:1]])


def _mended(question: Question, trials: Sequence[Trial], name: str, change: Callable[[Array], Array]) -> bool:
    """Whether the answer is right once it reads one array changed."""
    answer = question.read(question.tree)
    runs = (trial.interpreter.run(answer, trial.values | {name: change(trial.values[name])}) for trial in trials)
    return name in trials[0].values and all(_same(run[ANSWER], trial.truth, trial) for run, trial in zip(runs, trials))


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


def _with_step(question: Question, changed: Sequence[Equation]) -> list[Step]:
    """The steps that give the gradient once these are changed."""
    new, steps = {step.name: step for step in changed}, question.steps()
    again = reached(steps, new)
    return [new.get(step.name, step) for step in steps if step.name in again]


def _ties(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    counts = [replace(step, terms=(Term(sp.S.One),)) for step in question.tie_counts]
    steps = _with_step(question, counts)
    if counts and all(
        _same(trial.answer, trial.interpreter.run(steps, trial.values)[TRUTH], trial) for trial in trials
    ):
        yield Slip("ties", "your formula holds only where nothing ties; entries that tie share the bar equally")


def _edges(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """The answer may be wrong only in the first or the last place along one axis."""
    for axis in range(trials[0].truth.ndim) if has_shifts(question.forward) else ():
        wrong = [np.moveaxis(trial.wrong, axis, 0) for trial in trials]
        where = question.indices[axis].name if axis < len(question.indices) else f"place along axis {axis}"
        for end, rest in (("first", slice(1, None)), ("last", slice(-1))):
            if max(map(len, wrong)) > 2 and not any(each[rest].any() for each in wrong):
                yield Slip("edge", f"your formula is right except at the {end} {where}")


def _omissions(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """Changes to the derivation: the answer may be what it gives with a piece left out."""
    trials, backward = _moving(trials), {step.name for step in question.backward}
    changes = (
        (slip, _with_step(question, [changed]))
        for step in question.steps()
        if isinstance(step, Equation) and step.name in backward
        for slip, changed in _without_a_piece(step, question)
    )
    for slip, changed in sorted(islice(changes, MOST_TRIES), key=lambda change: change[0].kind != "missing term"):
        ratios = []
        for trial in trials:
            ratios.append(_ratio(trial.answer, trial.interpreter.run(changed, trial.values)[TRUTH], trial))
            if ratios[-1] is None:
                break
        if _is_steady(ratios) and (slip.kind == "missing factor" or abs(ratios[0] - 1) < 1e-9):
            yield slip


def _without_a_piece(step: Equation, question: Question) -> Iterator[tuple[Slip, Equation]]:
    gradient = question.shown(step.name)
    for n, term in enumerate(step.terms):
        before, after = step.terms[:n], step.terms[n + 1 :]
        factors = [factor for factor in sp.Mul.make_args(term.body) if not (factor.is_number or is_selector(factor))]
        local = [f for f in factors if not any(parts(node)[0].endswith("_bar") for node in entries(f))]
        for piece in dict.fromkeys([sp.Mul(*local), *local, *factors]):
            if piece != 1:
                slip = Slip("missing factor", f"your formula lacks {_written(piece, question)}")
                yield slip, replace(step, terms=(*before, Term(term.body / piece, term.over), *after))
        slip = Slip("missing term", f"{gradient} adds a term for each use of {gradient.removesuffix('_bar')}")
        if step.name in question.context.hidden:
            slip = replace(slip, advice="the chain rule adds a term for each path to the cost")
        elif step.name in in_turns(question.backward):
            slip = replace(slip, advice=f"{slip.advice}: in its own turn, in the next, and after the loop")
        for piece in sp.Add.make_args(term.body):
            if before or after or piece != term.body:
                yield slip, replace(step, terms=(*before, Term(term.body - piece, term.over), *after))


def _written(factor: sp.Expr, question: Question) -> str:
    """A factor in a formula's own spelling, without indices."""
    on_places = factor.has(sp.KroneckerDelta, Within, Tied) or not all(
        is_plain(node, question.context.shapes) for node in entries(factor)
    )
    if on_places or any(parts(node)[0] in question.context.hidden for node in entries(factor)):
        return "one factor of the chain rule"
    plain = factor.xreplace({node: Scalar(question.shown(parts(node)[0])) for node in entries(factor)})
    named = plain.replace(lambda node: isinstance(node, Primitive), lambda node: sp.Function(node.label)(*node.args))
    return f"the factor {named}"


def _symmetries(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    for name, shape in question.forward.inputs.items():
        if len(shape) == 2 and shape[0] == shape[1]:
            halves = [(trial.values[name] + trial.values[name].T) / 2 for trial in trials]
            runs = (
                trial.interpreter.run(trial.steps, {**trial.values, name: half}) for trial, half in zip(trials, halves)
            )
            if all(_same(run[ANSWER], run[TRUTH], trial) for run, trial in zip(runs, trials)):
                yield Slip("transpose", f"your formula holds only where {name} is symmetric")
