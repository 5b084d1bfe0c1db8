"""What `check` is asked: the true gradient and a person's answer, as steps of one program."""

import ast
import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from symgrad.calculus.primitives import Tied, abstract
from symgrad.ir.equations import Equation, Index, Program, Shape, Step, Term, bar, entry, needed
from symgrad.ir.ranges import look_ups
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.language.network import Network
from symgrad.language.reader.sizes import NO_QUOTIENT
from symgrad.language.reader.tensors import Mismatch, axes_for, describe
from symgrad.proof import notation
from symgrad.proof.abstract import stems
from symgrad.proof.bars import with_bars
from symgrad.proof.derived import with_scalar_cost
from symgrad.proof.reading import Reading, bound_by
from symgrad.proof.spelling.line import Line
from symgrad.proof.target import at_places, target

TRUTH, ANSWER = "_truth", "_answer"
_QUOTIENTS = (
    "// can divide an index only as a whole subscript, as in y_bar[n//2]; "
    "elsewhere, sum over an index i and write `if 2*i + a == n`"
)
_OFFERED = re.compile("; (choose from|did you mean) .*")


class Question:
    """`context` holds the forward pass, the bars and `TRUTH`. `read` gives the further steps that end in `ANSWER`."""

    kind, noun = "gradient", "the gradient"

    def __init__(self, model: Any, wrt: Any, formula: str) -> None:
        self.model, self.wrt, self.formula = model, wrt, formula
        self.learner = None if isinstance(model, Graph) else translate.learner(model)
        program = self.learner.row if self.learner else translate.program(model)
        self.line = Line(model, program, self.learner, wrt, formula, self.kind)
        program = self.line.program
        self.forward = with_scalar_cost(program)
        # As it was typed, exp(log(x)) is not defined wherever x is.
        self.domain = self.forward if self.learner else with_scalar_cost(translate.program(model, literal=True))
        self.whole = {look_up.name for look_up in look_ups(program)}
        self._posed = program, self.line.left
        self._turn_to(len(self.line.sides) - 1)

    def _turn_to(self, number: int) -> None:
        self._number, side = number, [*self.line.sides, *self.line.result][number]
        self.tree, self.text, self.is_row, self.read_as = side.tree, side.text, side.is_row, side.read_as
        self._pose(*self._posed)

    def side(self, number: int) -> "Question":
        """The question for one side of a chain a = b = c. A new question is for the last."""
        if number == self._number:
            return self
        other = copy.copy(self)
        other._turn_to(number)
        return other

    def about(self, model: Any) -> "Question":
        """The same question of another model."""
        return Question(model, self.wrt, self.formula).side(self._number)

    @property
    def has_names(self) -> bool:
        return [*self.line.sides, *self.line.result][self._number].has_names

    @property
    def title(self) -> str:
        if subject := self.line.subject:
            return subject.title if subject.places is not None else subject.title + self.target.written
        last = self.forward.steps[-2]
        # A result whose bar is given feeds some cost that the model does not name.
        given = bar(last.name) in self.forward.inputs
        taken = {*self.forward.shapes, *(index.name for index in self.indices)}
        cost = next((name for name in ("c", "L", "J") if name not in taken), "cost")
        return f"∂{cost if given else self.shown(last.name)}/∂{self.target.written}"

    @property
    def varied(self) -> list[str]:
        """The arrays whose axes are the last of `TRUTH`."""
        return [self.name]

    @property
    def is_flattened(self) -> bool:
        return False

    @property
    def is_laid_in_a_row(self) -> bool:
        """Whether the formula is a row, where the gradient is a vector or a column."""
        given = self.program(self.tree).shapes["_given"][len(self.indices) :]
        return _is_row_for(given, self.shape) or (len(self.shape) == 1 and self.is_row)

    def assuming(self, properties: Mapping[str, str]) -> "Question":
        """The same question, had these been declared too."""
        other, both = copy.copy(self), {**self.forward.properties, **properties}
        program, left = self._posed
        other.forward, other.domain = (replace(each, properties=both) for each in (self.forward, self.domain))
        other._pose(replace(program, properties=both), left)
        return other

    def _refuse_whole(self, name: str) -> None:
        if name in self.whole:
            raise ValueError(f"{name} holds whole numbers, so it has no gradient")

    def _with_names(self, program: Program, wanted: list[str]) -> tuple[Program, tuple[Step, ...]]:
        """With the `wanted` bars and all that the formula names; and the steps of that backward pass."""
        names = notation.names_in(self._standard(self.tree))
        wanted = wanted + [name for name in program.shapes if bar(name) in names and name not in self.whole]
        context, backward = with_bars(program, wanted) if wanted else (program, ())
        return self.line.extended(context), backward

    def _pose(self, program: Program, left: str) -> None:
        subject = self.line.subject
        if subject and subject.places is not None:
            shape = self.line.extended(program).shapes[subject.array]
            self.target = at_places(subject.array, subject.places, subject.title, shape, program)
        else:
            self.target = target(self.line.wrt, left, self.tree, self.model, program)
        self.target = replace(self.target, array=subject.array if subject else None)
        self.name, self.indices = self.target.name, self.target.indices
        self._refuse_whole(self.name)
        # A chain may pass through the gradient, so long as one side does without it.
        if all(self.target.is_assumed_by(self._standard(side.tree)) for side in self.line.sides):
            raise ValueError(f"the formula uses the very gradient that it is meant to give, that of {self.line.wrt}")
        self.context, self.backward = self._with_names(program, [self.name] * (self.name in program.shapes))
        reading = Reading(self.context, self.target.written, {}, self.indices, self.whole)
        try:
            self.context = reading.define(TRUTH, self.target.tree)
            self.context = replace(self.context, hidden=self.context.hidden | {TRUTH})
        except Mismatch:
            whole = describe(self.context.shapes[self.name])
            raise ValueError(f"{self.target.written} does not fit the shape {whole}") from None

    @property
    def shape(self) -> tuple:
        """Of the gradient as it was asked for: one entry has no axes."""
        return self.context.shapes[TRUTH][len(self.indices) :]

    @property
    def tie_counts(self) -> list[Equation]:
        """The steps that count how many entries share a maximum or a minimum."""
        helpers = (step for step in self.backward if isinstance(step, Equation) and step.name in self.context.hidden)
        return [step for step in helpers if isinstance(step.terms[0].body, Tied) and bar("") not in step.name]

    def read(self, tree: ast.expr) -> tuple[Step, ...]:
        """Raises `Mismatch` if shapes do not fit, inside the formula or between it and the gradient."""
        program = self.program(tree)
        axes = axes_for(self.shape)
        given = program.shapes["_given"][len(self.indices) :]
        zero = isinstance(tree, ast.Constant) and tree.value == 0  # as in print, a bare 0 has any shape
        body = entry("_given", *self.indices, *([] if zero else self._places(given, axes)))
        body *= self.target.exists(self.context.shapes[self.name])
        return (
            *map(self.line.inlined, program.steps[len(self.context.steps) :]),
            Equation(ANSWER, (*self.indices, *axes), (Term(body),)),
        )

    def _places(self, given: Shape, axes: Sequence[Index]) -> list[Any]:
        """Where a formula of the shape `given` has the entry at these `axes`."""
        # A network's one output may be treated as a scalar, so its axis may come or go.
        lenient = self.learner and not (len(given) == len(self.shape) == 2)
        lenient = lenient or _is_row_for(given, self.shape) or given == (*self.shape[:1], 1) == (*self.shape, 1)
        if given != self.shape and not (lenient and [n for n in given if n != 1] == [n for n in self.shape if n != 1]):
            raise Mismatch(f"the formula has shape {describe(given)}, and {self.noun} has shape {describe(self.shape)}")
        long = (axis for axis in axes if axis.size != 1)
        return [0 if size == 1 else next(long) for size in given]

    def program(self, tree: ast.expr, *, lenient: bool = True) -> Program:
        """The context, and then the formula as it stands."""
        standard = self._standard(tree)
        called = {ast.unparse(node.func) for node in ast.walk(standard) if isinstance(node, ast.Call)}
        functions = notation.functions(self.model, called) | self._abstract(called)
        reading = Reading(self.context, self.text, functions, self.indices, self.whole)
        try:
            program = reading.define("_given", standard, lenient=lenient)
        except ValueError as error:
            # The names that an error offers are those of the equations.
            error.args = (str(error).replace(NO_QUOTIENT, _QUOTIENTS),)
            error.args = (_OFFERED.sub(lambda offer: re.sub(r"\w+", lambda n: self.shown(n[0]), offer[0]), str(error)),)
            raise
        if others := {look_up.name for look_up in look_ups(program)} - self.whole:
            raise ValueError(f"{min(others)} cannot be an index: the model does not take it as whole numbers")
        return program

    def _abstract(self, called: Iterable[str]) -> dict[str, notation.Function]:
        """Those that are the equations' own abstract functions, or their derivatives. Layers have other rules."""
        own = () if isinstance(self.model, Network) else stems(self.forward.steps)
        return {name: abstract(stem, name.count("'")) for name in called if (stem := name.rstrip("'")) in own}

    def summed_unasked(self) -> list[str]:
        """The indices in subscripts that neither a sum nor the left side names."""
        nodes = list(ast.walk(self._standard(self.tree)))
        below = {name for node in nodes if isinstance(node, ast.Subscript) for name in notation.names_in(node.slice)}
        taken = {*self.context.shapes, *self.line.vocabulary.values, *(index.name for index in self.indices)}
        taken |= {name for node in nodes for name in bound_by(node)}
        taken |= {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        return sorted(below - taken)

    def reads_outside(self) -> bool:
        """Whether the formula has a shifted entry that may lie outside its array, with no condition to guard it."""
        try:
            return not set(self.program(self.tree, lenient=False).demands) <= set(self.program(self.tree).demands)
        except ValueError:
            return True

    def steps(self, answer: tuple[Step, ...] = ()) -> tuple[Step, ...]:
        """The steps of the context that the gradient and the answer need, and then the answer's own."""
        wanted = needed((*self.context.steps, *answer), [TRUTH, ANSWER])
        return *(step for step in self.context.steps if step.name in wanted), *answer

    def shown(self, name: str) -> str:
        """A name of the equations, as the model's own notation has it."""
        if getattr(self.model, "notation", None) != "islr":
            return name
        stem = name.removesuffix("_bar")
        return {ours: theirs for theirs, ours in notation.LECTURE.items()}.get(stem, stem) + name[len(stem) :]

    def _standard(self, tree: ast.expr) -> ast.expr:
        return notation.standard(tree, self.model, [index.name for index in self.indices])


def _is_row_for(given: Shape, shape: Shape) -> bool:
    return len(given) == 2 and given[0] == 1 != given[1] and shape in (given[1:], given[::-1])
