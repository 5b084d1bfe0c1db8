"""A formula, or one of its terms, that is right but for a sign, a number, a size or a scalar."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import sympy as sp

from symgrad.ir.equations import Size
from symgrad.language.reader import syntax
from symgrad.proof.hints.edits import Edit
from symgrad.proof.hints.evidence import Evidence, Slip, is_steady, ratios
from symgrad.proof.hints.trees import other_way, quoted, replaced, terms_in
from symgrad.proof.trials import Trial


def of_the_whole(evidence: Evidence) -> Iterator[Slip]:
    noun, trials = evidence.question.noun, evidence.trials
    for factor in _factors(evidence, ratios(((trial.truth, trial.answer) for trial in trials), trials)):
        advice = {
            "sign": f"{noun} is the negative of your formula",
            "constant factor": f"{noun} is your formula times {_short(factor)}",
            "missing factor": f"your formula lacks the factor {_short(factor)}",
        }
        yield from evidence.mending([Edit(_kind(factor), _times(factor, evidence.tree), advice[_kind(factor)])])


def of_a_term(evidence: Evidence) -> Iterator[Slip]:
    """A term's factor is found from the formula without it. Inside a function, only its sign is tried."""
    tree, trials = evidence.tree, evidence.trials
    for total, term in islice(terms_in(tree), evidence.tries(0.2)):
        rests = evidence.answers(replaced(tree, {term: _times(sp.S.Zero, term)}), trials)
        found = ratios(((trial.truth - rest, trial.answer - rest) for rest, trial in zip(rests, trials)), trials)
        for factor in dict.fromkeys([*_factors(evidence, found), sp.S.NegativeOne]):
            change = {term: _times(factor, term)}
            if factor == -1 and term is total.right:
                change = {total: other_way(total)}
            fault = "has the wrong sign" if factor == -1 else f"lacks the factor {_short(factor)}"
            edit = Edit(_kind(factor), replaced(tree, change), f"the term {quoted(tree, term)} {fault}")
            yield from evidence.mending([edit])


def number(value: Any) -> sp.Expr:
    """A short fraction if it is one."""
    fraction = sp.Rational(float(value)).limit_denominator(10_000)
    return fraction if abs(fraction - float(value)) <= 1e-12 * abs(float(value)) else sp.Float(float(value), 17)


def _factors(evidence: Evidence, found: Sequence[tuple[Any, Trial]]) -> Iterator[sp.Expr]:
    """Each number, alone or times a size or a scalar of the model, that has these values."""
    if not found or not all(1e-300 < abs(value) < 1e300 for value, _ in found):
        return
    question = evidence.question
    counts = {*found[0][1].point.symbols, *(sp.Mul(*shape) for shape in question.forward.shapes.values())}
    powers = sorted((count**power for count in counts if count.free_symbols for power in (1, -1)), key=str)
    options: dict[sp.Expr, list[Any]]
    options = {each: [float(each.subs(trial.point.symbols)) for _, trial in found] for each in (sp.S.One, *powers)}
    for name, shape in question.forward.shapes.items():
        if not shape and name in question.context.shapes.keys() - question.context.hidden:
            scalar, values = sp.Symbol(question.shown(name)), [trial.values[name][()] for _, trial in found]
            options |= {scalar: values, 1 / scalar: [1 / value if value else 0 for value in values]}
    for factor, values in options.items():
        if all(values) and is_steady(left := [whole / value for (whole, _), value in zip(found, values)]):
            yield from {number(left[0]) * factor} - {sp.S.One}


def _kind(factor: sp.Expr) -> str:
    if factor == -1:
        return "sign"
    return "constant factor" if factor.free_symbols == factor.atoms(Size) else "missing factor"


def _short(factor: sp.Expr) -> str:
    decimals = {each: sp.Symbol(f"{float(each):.6g}") for each in factor.atoms(sp.Float)}
    return "about " * bool(decimals) + str(factor.xreplace(decimals))


def _times(factor: sp.Expr, node: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.USub(), node) if factor == -1 else ast.BinOp(syntax.parse(str(factor)), ast.Mult(), node)
