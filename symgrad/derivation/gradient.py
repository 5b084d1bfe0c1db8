"""A model's gradient formulas, in any form and format."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Gradient, arrays_in, bar
from symgrad.ir.ranges import look_ups
from symgrad.language import translate
from symgrad.language.catalogue import unknown
from symgrad.language.graph import Graph
from symgrad.show import lecture, naming, training
from symgrad.show.formats import latex, source, symbolic, text
from symgrad.show.formats.document import Document
from symgrad.show.formats.drawing import Drawing, Vertex, draw
from symgrad.show.notation import sides
from symgrad.show.notation.folding import Definition, length
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.passes import Passes, printed
from symgrad.show.sections import SectionWriter
from symgrad.worked.options import At, PageOptions, ValueOptions, checked

if TYPE_CHECKING:
    from symgrad.worked.page import WorkedPage
    from symgrad.worked.solution import Solution

# The most values that one formula, and one SymPy expression, may name. SymPy is slow to build nested sums.
LARGEST_FORMULA = 2000
LONGEST_SHORTCUT = 200  # beyond this, a line's first side is the better formula
LARGEST_EXPRESSION = 600


class Derivation:
    """Print it, or ask for a format. Each format takes the same options:

    - `form`: "matrix" or "index". The default is "index" for the first lecture's network, and otherwise "matrix".
    - `counts`: also show how many operations each step takes.
    - `optimizer`: whose update a network shows: "sgd", "momentum", "rmsprop", "adam" or "adamw".
    - `at`: values by name, or "random". Each line then shows its value too. These go with it:
    - `random`: draw the inputs that are not given. `seed` makes that repeatable.
    - `learning_rate`: of the one update that is shown; 0.1 by default.
    - `digits`: how many significant digits are shown; 6 by default.
    - `question`: give the model and its values, and leave out all that follows from them.
    """

    kind = "gradient"

    def __init__(self, model: Any) -> None:
        self.model = model
        self._learner: Learner | None = None if isinstance(model, Graph) else translate.learner(model)
        self._declared = self._learner.row if self._learner else translate.program(model)
        # The first lecture's notation has no place for dropout, penalties or a mean.
        self._is_lecture = (
            getattr(model, "notation", None) == "islr"
            and model.reduction == "sum"
            and not (model.input_dropout or model.layers[0].dropout or model.layers[0].ridge or model.layers[0].lasso)
            and model.layers[0].bias
        )

    def text(self, form: str | None = None, **options: Unpack[PageOptions]) -> str:
        return text.page(self._page_with(form, options)[0])

    def latex(self, form: str | None = None, **options: Unpack[PageOptions]) -> str:
        """A whole document for pdflatex."""
        return latex.page(self._page_with(form, options)[0])

    def markdown(self, form: str | None = None, **options: Unpack[PageOptions]) -> str:
        return latex.markdown(self._page_with(form, options)[0])

    def html(self, form: str | None = None, **options: Unpack[PageOptions]) -> str:
        """One page that needs no network: the graph's picture, the formulas, and the checks that they passed."""
        from symgrad.proof.verify import tested
        from symgrad.show.formats import mathml

        document, worked = self._page_with(form, options)
        checks = () if options.get("question") else tested(self.model, self.kind, compiled=False)
        return mathml.page(document, self._drawing(worked), checks)

    def values(self, at: At, **options: Unpack[ValueOptions]) -> dict[str, Any]:
        """Every value and bar by name, such as "c" and "W1_bar", and each parameter after one update, as "W1_new".

        A Jacobian or a Hessian is under "jacobian" or "hessian", laid out as the compiled module has it.
        """
        return self._solution(at, checked(options, ValueOptions, True)).public()

    def formula(self, name: str) -> str:
        """The gradient for the array `name` as text that `check` reads, such as `-R_bar @ X.T`."""
        passes, line = self._gradient(name, False)
        left, right = sides.typed(line, passes.shapes)
        return source.statement(left, source.with_sizes_apart(right, passes.shapes))

    def sympy(self, name: str) -> sp.Expr:
        """Entry [i, j] of the gradient for `name`, in the forward pass's values. For a network it is one row's."""
        passes, line = self._gradient(name, True)
        return symbolic.expression(line, passes.shapes)

    def __str__(self) -> str:
        return self.text().removesuffix("\n")

    __repr__ = __str__

    def _repr_markdown_(self) -> str:
        return self.markdown()

    @cached_property
    def _printed(self) -> Passes:
        return printed(self.model)

    @cached_property
    def _passes(self) -> Passes:
        return Passes(*map(lecture.view, self._printed.both)) if self._is_lecture else self._printed

    @cached_property
    def _folded_whole(self) -> Passes:
        return self._whole(*self._printed.both)

    def _whole(self, *derived: Gradient) -> Passes:
        letters, properties = self._printed.shapes.letters, self._declared.properties
        return Passes(*derived, longest=LARGEST_FORMULA, letters=letters, properties=properties)

    def _refuse_look_up(self, name: str) -> None:
        if any(look_up.name == name for look_up in look_ups(self._declared)):
            raise ValueError(f"{name} holds whole numbers, so it has no gradient")

    def _gradient(self, name: str, without_bars: bool) -> tuple[Passes, Definition]:
        plain = name.removesuffix(bar("")) if isinstance(name, str) else repr(name)
        self._refuse_look_up(plain)
        choices = [self._passes] * self._is_lecture + [self._folded_whole]
        passes = next((passes for passes in choices if bar(plain) in passes.lines), None)
        if passes is None:
            program = self._declared
            if plain not in program.shapes or plain in program.hidden or plain == program.steps[-1].name:
                known = (line.name.removesuffix(bar("")) for line in choices[0].backward)
                raise unknown("gradient", plain, tuple(known))
            passes = self._whole(grad(replace(program, wrt=(plain,)), shortcuts=False))
        short = {key: side for key, side in passes.shortcuts.items() if length(side.value) <= LONGEST_SHORTCUT}
        found = passes.written_out((), LARGEST_EXPRESSION) if without_bars else passes.lines | short
        line = found.get(bar(plain))
        if line is None or set(arrays_in(line.value)) & (passes.program.hidden | passes.derived.hidden):
            raise ValueError(
                f"the gradient for {plain} is too long for one expression; give names to more of its parts"
            )
        return passes, passes.simplifier.finished(line) if without_bars else line

    @cached_property
    def _typesetter(self) -> Typesetter:
        if self._is_lecture:
            return Typesetter(lecture.SYMBOLS)
        passes = self._printed
        shapes = {name: passes.shapes[name] for name in (*passes.program.inputs, *passes.lines)}
        return naming.for_model(self.model, self._declared, shapes, passes.shapes.loops, self._parts())[0]

    def _parts(self) -> list[str]:
        """The lines that no author named."""
        return []

    def _writer(self, form: str, counts: bool) -> SectionWriter:
        return SectionWriter(self._passes, form, counts, self._typesetter)

    def _form(self, form: str | None) -> str:
        return sides.checked(("index" if self._is_lecture else "matrix") if form is None else form)

    def _document(self, form: str | None, counts: bool, optimizer: str) -> Document:
        return self._page(self._writer(self._form(form), counts), optimizer)

    def _solution(self, at: At, options: ValueOptions) -> Solution:
        from symgrad.worked.solution import Solution

        return Solution(self._printed, self._learner, self._is_lecture, at, options)

    def _page_with(self, form: str | None, options: PageOptions) -> tuple[Document, WorkedPage | None]:
        at = options.get("at")
        options, form = checked(options, PageOptions, at is not None), self._form(form)
        document = self._document(form, options.get("counts", False), options["optimizer"])
        if at is None:
            return document, None
        from symgrad.worked.page import WorkedPage

        worked = WorkedPage(self._solution(at, options), self._writer(form, False), options)
        return worked.written(document), worked

    def _page(self, writer: SectionWriter, optimizer: str) -> Document:
        if self._is_lecture:
            title, sections = "Backpropagation with one hidden layer", lecture.sections(writer, optimizer)
        elif self._learner:
            title, sections = "Backpropagation through a network", training.sections(self._learner, writer, optimizer)
        else:
            title, sections = "Reverse-mode differentiation", [writer.forward(), writer.backward(), *writer.gradients()]
        return Document(title, (*sections, *writer.totals(), *writer.legend()))

    def _drawing(self, worked: WorkedPage | None = None) -> Drawing:
        writer, passes = self._writer("matrix", False), self._passes

        def vertex(name: str, sources: list[str]) -> Vertex:
            has_bar = name == passes.cost or bar(name) in passes.lines
            # The first lecture has no letter for the hidden units.
            unnamed = self._is_lecture and name == lecture.NAMES["h1"]
            label = writer.type.box(writer.sides(passes.lines[name])[1]) if unnamed else writer.name(name)
            numbers = worked.card(name) if worked else ((), ())
            return Vertex(text.render(label), text.render(writer.shape(name)), sources, has_bar, *numbers)

        inputs = {name: vertex(name, []) for name in passes.program.inputs}
        return draw(inputs, {line.name: vertex(line.name, list(arrays_in(line.value))) for line in passes.forward})
