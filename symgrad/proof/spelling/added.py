"""The steps that one line adds to a model, for the names that it has and the equations lack."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

from symgrad.ir.equations import Equation, Program, Step, Term, entry
from symgrad.ir.rewriting import Names
from symgrad.language.reader.tensors import axes_for
from symgrad.proof.spelling import further
from symgrad.proof.spelling.page import Page

MOST_PARTIALS = 24


class Added:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.steps: list[Step] = []
        self.fresh = partial(Names(page.vocabulary.shapes).new, "_S")

    @property
    def partials(self) -> list[Step]:
        return [step for step in self.steps if step.name.startswith("(")]

    def extended(self, context: Program, shown: str) -> Program:
        """Steps with fresh names are hidden, apart from the one that is `shown`."""
        hidden = {step.name for step in self.steps if step.name.startswith("_S")} - {shown}
        return replace(context, steps=(*context.steps, *self.steps), hidden=context.hidden | hidden)

    def derivative(self, lines: Program, top: str, bottom: str) -> str:
        """The name of the array that holds ∂top/∂bottom."""
        if {top, bottom} - lines.shapes.keys():
            raise ValueError("a derivative is of one of the model's arrays, and by another")
        name = f"(∂{top}/∂{bottom})"
        if all(step.name != name for step in self.steps):
            if len(self.partials) >= MOST_PARTIALS:
                raise ValueError(f"a line may have at most {MOST_PARTIALS} different derivatives")
            steps, found = further.partial(lines, top, bottom, self.fresh)
            at = axes_for(lines.shapes[top] + lines.shapes[bottom])
            self.steps += further.folded([*steps, Equation(name, at, (Term(entry(found, *at)),))])
        return name

    def borrow(self, used: Container[str]) -> None:
        """Define those of the printer's own parts that are `used`."""
        parts = {name: step for name, step in self.page.parts.items() if name in used}
        shown = self.page.program.shapes.keys() - self.page.program.hidden
        steps, names = further.borrowed(self.page.steps, parts.values(), shown.__contains__, self.fresh)
        for name, step in parts.items():
            at = axes_for(self.page.vocabulary.shapes[name])
            steps.append(Equation(name, at, (Term(entry(names[step], *at)),)))
        self.steps += steps
