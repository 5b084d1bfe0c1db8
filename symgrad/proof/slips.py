"""The likely mistake behind a wrong formula: the small change that makes it agree with the gradient."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, islice, permutations
from typing import Any

import numpy as np
import sympy as sp

from symgrad.calculus.primitives import Primitive
from symgrad.ir.equations import Equation, Scalar, Size, Term, entries, parts
from symgrad.language.reader.names import places_of
from symgrad.proof.arithmetic import Array
from symgrad.proof.derived import COST
from symgrad.proof.notation import children, rebuilt, subscripted
from symgrad.proof.question import ANSWER, TRUTH, Question
from symgrad.proof.trials import Trial

MOST_NODES = 150  # of a formula in which edits are tried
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
        families = (_scalings, _edits, _omissions, _symmetries)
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
            yield Slip("sign", "the gradient is the negative of your formula")
        elif written != "1":
            yield Slip("constant factor", f"the gradient is your formula times {written}")
    sizes = [symbol for symbol in trials[0].point.symbols if isinstance(symbol, Size)]
    counts = {*sizes, *(sp.Mul(*shape) for shape in question.forward.shapes.values())}
    for factor in sorted((count**power for count in counts if count.free_symbols for power in (1, -1)), key=str):
        left = [ratio / float(factor.subs(trial.point.symbols)) for ratio, trial in zip(ratios, trials)]
        if _is_steady(left):
            number = sp.Rational(float(left[0])).limit_denominator(10_000)
            yield Slip("constant factor", f"the gradient is your formula times {number * factor}")
    forwards = [trial.interpreter.run(question.forward.steps, trial.values) for trial in trials]
    for name, shape in question.forward.shapes.items():
        if not (shape or name in question.context.hidden or name == COST):
            values = [forward[name][()] for forward in forwards]
            if _is_steady([ratio / value if value else None for ratio, value in zip(ratios, values)]):
                yield Slip("missing factor", f"your formula lacks the factor {question.shown(name)}")


def _edits(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """Changes to the formula as it was written."""
    nodes = list(islice(_nodes(question.tree), MOST_NODES + 1))
    if len(nodes) > MOST_NODES:
        return
    families = (_reordered, _transposed, _other_edits)
    edits = ((kind, node, new) for family in families for node in nodes for kind, new in family(node))
    for kind, node, new in islice(edits, MOST_TRIES):
        tree = _replaced(question.tree, {node: new})
        try:
            steps = question.read(tree)
        except ValueError:
            continue
        if all(_same(trial.interpreter.run(steps, trial.values)[ANSWER], trial.truth, trial) for trial in trials):
            turned = ", which is its transpose" * (kind.startswith("order") and ast.unparse(new).startswith("outer("))
            yield Slip(kind, f"try {ast.unparse(tree)}{turned}")


def _nodes(node: ast.expr) -> Iterator[ast.expr]:
    """Each node before its operands. A name that is subscripted or transposed is one with what it carries."""
    yield node
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
        return
    for child in children(node):
        yield from _nodes(child)


def _replaced(tree: ast.expr, changes: Mapping[ast.expr, ast.expr]) -> ast.expr:
    return changes[tree] if tree in changes else rebuilt(tree, lambda child: _replaced(child, changes))


def _chain(node: ast.expr) -> list[ast.expr]:
    """The factors of a matrix product, without their signs."""
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.UnaryOp():
            return [factor for child in children(node) for factor in _chain(child)]
        case ast.BinOp(ast.Constant() | ast.UnaryOp(operand=ast.Constant()), ast.Mult(), right):
            return _chain(right)
    return [node]


def _reordered(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Call(ast.Name("outer"), [left, right]):
            yield "order of a product", ast.Call(node.func, [right, left], [])
        case ast.BinOp(op=ast.MatMult()):
            factors = _chain(node)
            orders = permutations(factors) if len(factors) < 5 else [factors, factors[::-1]]
            for order in islice(orders, 1, None):
                yield "order of a product", _replaced(node, dict(zip(factors, order)))


def _turned(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Attribute) else ast.Attribute(node, "T")


def _transposed(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Subscript(value) if len(places := places_of(node)) == 2:
            yield "transpose", subscripted(value, places[::-1])
        case ast.Constant():
            pass
        case _:
            yield "transpose", _turned(node)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        factors = _chain(node)
        for some in (factors, [factors[0], factors[-1]]):
            yield "transpose", _replaced(node, {factor: _turned(factor) for factor in some})


def _other_edits(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            yield "sign", ast.BinOp(left, ast.Sub() if isinstance(op, ast.Add) else ast.Add(), right)
            yield "sign", ast.BinOp(ast.UnaryOp(ast.USub(), left), op, right)
        case ast.BinOp(left, ast.Mult(), right):
            yield "kind of product", ast.BinOp(left, ast.MatMult(), right)
            yield "kind of product", ast.Call(ast.Name("outer"), [left, right], [])
            for kept, dropped in ((left, right), (right, left)):
                yield "constant factor" if isinstance(dropped, ast.Constant) else "extra factor", kept
        case ast.BinOp(left, ast.MatMult(), right):
            yield "kind of product", ast.BinOp(left, ast.Mult(), right)
            yield "kind of product", ast.Call(ast.Name("outer"), [left, _turned(right)], [])
        case ast.Call(ast.Name(name), [_] as arguments):
            yield "prime", ast.Call(ast.Name(name[:-1] if name.endswith("'") else f"{name}'"), arguments, [])


def _omissions(question: Question, trials: Sequence[Trial]) -> Iterator[Slip]:
    """Changes to the derivation: the answer may be what it gives with a piece left out."""
    trials, backward = _moving(trials), {step.name for step in question.backward}
    steps = [step for step in question.steps() if step.name in backward or step.name == TRUTH]
    changes = (
        (slip, [changed, *steps[n + 1 :]])
        for n, step in enumerate(steps)
        if isinstance(step, Equation) and step.name != TRUTH
        for slip, changed in _without_a_piece(step, question)
    )
    for slip, changed in islice(changes, MOST_TRIES):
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
        factors = [factor for factor in sp.Mul.make_args(term.body) if not factor.is_number]
        local = [f for f in factors if not any(parts(node)[0].endswith("_bar") for node in entries(f))]
        for piece in dict.fromkeys([sp.Mul(*local), *local, *factors]):
            if piece != 1:
                slip = Slip("missing factor", f"your formula lacks {_written(piece, question)}")
                yield slip, replace(step, terms=(*before, Term(term.body / piece, term.over), *after))
        slip = Slip("missing term", f"{gradient} adds a term for each use of {gradient.removesuffix('_bar')}")
        for piece in sp.Add.make_args(term.body):
            if before or after or piece != term.body:
                yield slip, replace(step, terms=(*before, Term(term.body - piece, term.over), *after))


def _written(factor: sp.Expr, question: Question) -> str:
    """A factor in a formula's own spelling, without indices."""
    if any(parts(node)[0] in question.context.hidden for node in entries(factor)):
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
