"""`sg.check`: whether a person's own formula is a model's gradient."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from symgrad.language.reader.tensors import Mismatch
from symgrad.language.sources import resolve
from symgrad.proof.blocks import BlockQuestion
from symgrad.proof.counterexample import counterexample
from symgrad.proof.hints.advice import Advice, advice
from symgrad.proof.hints.assumptions import Declaring, in_python
from symgrad.proof.hints.evidence import Evidence
from symgrad.proof.judging import Misfit, judged, misses_a_constant
from symgrad.proof.kinds import checked_kind
from symgrad.proof.notation import names_in
from symgrad.proof.question import Question
from symgrad.proof.report import Check, Verdict
from symgrad.proof.spelling.scanner import VALUES
from symgrad.proof.spelling.values import decimals
from symgrad.proof.working import lines_of

_LEFT_OUT = f"The numbers after the formula were left out: {VALUES}."


def check(model: Any, wrt: str | Sequence[str] | None, formula: str, *, kind: str = "gradient") -> Verdict:
    """A report that is true if `formula` is the gradient of the cost with respect to `wrt`.

    `wrt` is a name, as "W", or an entry, as "W[k,j]". The formula may use the model's names and their bars, as
    `Z_bar`. For a network the cost is one row's. Text that cannot be read raises ValueError; shapes that do not
    fit make the formula wrong. Working of several lines, each of which gives a bar, is judged line by line.

    With `kind` "hessian" or "jacobian" the formula is one block of that. A Hessian's `wrt` may be two names.
    """
    return marked(model, wrt, formula, kind, in_python)


def marked(model: Any, wrt: str | Sequence[str] | None, formula: str, kind: str, declaring: Declaring) -> Verdict:
    """Working of several lines is judged line by line, up to the first that is wrong."""
    model, (*earlier, last) = resolve(model), lines_of(formula)
    right: list[Verdict] = []
    for number, line in enumerate(earlier, 1):
        try:
            verdict = _of_line(model, None, line, "gradient", declaring)
        except ValueError as error:
            raise ValueError(f"line {number} of the working, which must give a bar: {error}") from None
        if not verdict:
            break
        right.append(verdict)
    else:
        verdict = _of_line(model, wrt, last, kind, declaring)
    if not earlier:
        return verdict
    if not verdict:
        before = f"The working is right up to {right[-1].checks[0].name.partition(' = ')[0]}. " if right else ""
        return _among_sides(verdict, f"{before}This is line {len(right) + 1} of {len(earlier) + 1}.")
    if _LEFT_OUT not in str(verdict) and any(_LEFT_OUT in str(each) for each in right):
        verdict = _among_sides(verdict, _LEFT_OUT)
    method = next((each.method for each in right if each.method != "proved"), verdict.method)
    return replace(_among_sides(verdict, f"Each of the {len(earlier) + 1} lines is right."), method=method)


def _of_line(model: Any, wrt: Any, formula: str, kind: str, declaring: Declaring) -> Verdict:
    try:
        plain = checked_kind(kind) == "gradient"
        question = Question(model, wrt, formula) if plain else BlockQuestion(model, wrt, formula, kind)
        verdict = _of_sides(question, declaring)
        if verdict and question.line.has_values:
            return _with_values(question, verdict, declaring)
        return _among_sides(verdict, question.line.defines) if question.line.defines and not verdict else verdict
    except RecursionError:
        raise ValueError("this formula is nested too deeply") from None


def _of_sides(question: Question, declaring: Declaring) -> Verdict:
    """A chain a = b = c is right if each side is. Otherwise the first that is wrong gives the verdict."""
    sides, verdicts = question.line.sides, []
    if len(sides) == 1:
        return _verdict(question, declaring)
    for number in range(len(sides)):
        verdicts.append(_verdict(question.side(number), declaring))
        if not verdicts[-1]:
            return _among_sides(verdicts[-1], f"This is side {number + 1} of {len(sides)}.")
    method: Any = "proved" if all(verdict.method == "proved" for verdict in verdicts) else "numerical"
    return replace(_among_sides(verdicts[-1], f"Each of the {len(sides)} sides is right. The last:"), method=method)


def _with_values(question: Question, verdict: Verdict, declaring: Declaring) -> Verdict:
    """No point is given at which to test a line's values. But a gradient that is constant has only one."""
    if question.line.result and misses_a_constant(last := question.side(len(question.line.sides))):
        return _among_sides(_verdict(last, declaring), "The formula is right, but the number after it is not.")
    return _among_sides(verdict, _LEFT_OUT)


def _among_sides(verdict: Verdict, sentence: str) -> Verdict:
    (own,) = verdict.checks
    return replace(verdict, checks=(replace(own, detail=f"{sentence}\n{own.detail}"),))


def _verdict(question: Question, declaring: Declaring) -> Verdict:
    # Hints are about one row's gradient.
    read_as, is_hinted = question.read_as, not question.line.subject
    numbers = [f"It has only numbers: {VALUES}."] * (not question.has_names)
    # Some factor turns any value into the gradient, which is no help.
    is_hinted &= not (numbers and decimals(question.tree))
    try:
        finding = judged(question, question.tree)
    except Mismatch as error:
        given = Advice() if isinstance(error, Misfit) or not is_hinted else advice(Evidence(question), declaring)
        check = _check(question, False, [*read_as, *numbers, f"Wrong shape: {error}", *given.lines])
        return Verdict((check,), "shape", given.slip or "wrong shape", None, given.hint, given.mended)
    remarks = finding.remarks + _remarks(question)
    if not finding.against:
        return Verdict((_check(question, True, [*read_as, *remarks, *_layout(question)]),), finding.method)
    given = advice(Evidence(question, finding.against), declaring) if is_hinted else Advice()
    example = counterexample(question, finding.against[0])
    lines = [*read_as, *numbers, *given.lines, *remarks, "Tested numerically. A counterexample:", example]
    return Verdict((_check(question, False, lines),), "numerical", given.slip, example, given.hint, given.mended)


def _remarks(question: Question) -> list[str]:
    """How the formula was judged, where there was a choice."""
    remarks = ["Read as flattened in C order, row after row."] * question.is_flattened
    if letters := question.summed_unasked():
        remarks.append(f"Summed over {', '.join(letters)}, as a repeated index is. By hand, write Σ and that index.")
    outside = "An entry outside its array counts as 0."
    read = names_in(question.tree)
    if started := [start.name for start in question.context.starts if start.name in read]:
        outside = f"Before the first turn, {' and '.join(started)} counts as its start. Any other{outside[2:]}"
    if question.target.exists(question.context.shapes[question.name]) != 1:
        return [*remarks, f"Judged wherever {question.target.written} exists. {outside}"]
    return remarks + [outside] * question.reads_outside()


def _layout(question: Question) -> list[str]:
    if question.kind != "gradient" or not question.is_laid_in_a_row:
        return []
    name = question.shown(question.name)
    return [f"Yours is a row, as in the numerator layout. Here a gradient has the shape of {name}, as an update needs."]


def _check(question: Question, passed: bool, lines: list[str]) -> Check:
    return Check(f"{question.title} = {' '.join(question.text.split())}", passed, "\n".join(lines))
