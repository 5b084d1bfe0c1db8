"""A page with its numbers, or the question to which that page is the key."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from symgrad.calculus import optimisers
from symgrad.ir.equations import Scalar, Size, bar
from symgrad.proof.abstract import Z
from symgrad.show import training
from symgrad.show.blocks import Blocks
from symgrad.show.formats.document import BECOMES, EQUALS, Document, Line, Prose, Section, prose
from symgrad.show.notation import symbols, tree
from symgrad.show.notation.boxes import Atom, Box, Fence, row
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.sections import SectionWriter
from symgrad.worked.filling import Filler
from symgrad.worked.flaws import Judge
from symgrad.worked.lines import Valuer, continued, is_objective
from symgrad.worked.numerals import MOST_ROWS, Numerals, numeral, on_a_card
from symgrad.worked.options import DIGITS, PageOptions
from symgrad.worked.solution import Solution
from symgrad.worked.update import Moved, at_first

_TYPED = 12  # digits; a given number that has no more is shown whole
_ROUNDING = 1e-15
_MOST_ASKED = 24  # matrices in one array of a question


class WorkedPage:
    def __init__(self, solution: Solution, writer: SectionWriter, options: PageOptions) -> None:
        self.solution, self.writer, self.is_question = solution, writer, options.get("question", False)
        self.numerals = Numerals(options.get("digits") or DIGITS)
        self.valuer = Valuer(solution, writer, self.numerals)
        arrays = solution.point.arrays
        self._inputs = solution.as_shown({name: arrays[name] for name in solution.problem.inputs if name in arrays})
        self._eta: Box = Atom("ρ" if solution.in_lecture else "η")

    def written(self, document: Document) -> Document:
        return self._question(document) if self.is_question else self._key(document)

    def _key(self, document: Document) -> Document:
        given = self._given()
        sections = [self._valued(section) for section in document.sections]
        if self.solution.moves and not any(map(_is_update, document.sections)):
            place = len(sections) - (sections[-1].heading == "Notation")
            sections.insert(place, self._valued(self._graphs_update()))
        return replace(document, sections=(given.ending(*self._remarks()), *sections))

    def _question(self, document: Document) -> Document:
        """The model, its values and the optimiser's rule: nothing that is derived."""
        given = self._given()
        rules = [section for section in document.sections if _is_update(section)]
        rules += [self._graphs_update()] * bool(self.solution.moves and not rules)
        model = document.sections[0]
        blocks = (block for section in document.sections for block in section.blocks)
        if objective := next((block for block in blocks if isinstance(block, Line) and is_objective(block)), None):
            model = model.ending(*[objective] * (objective not in model.blocks), self._one_row())
        # Writing these lines again tells the legend of their signs, and of no others.
        for line in (block for block in model.blocks if isinstance(block, Line) and block.meaning):
            self.writer.line(line.meaning.left, line.meaning.rights)  # type: ignore[union-attr]
        return Document(f"Exercise: {document.title}", (model, given, *rules, self._asked(), *self.writer.legend()))

    def card(self, name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The lines of an array's value and of its bar, for the picture."""
        known = self._inputs if self.is_question else self.valuer.values
        barred = not isinstance(self.writer.passes, Blocks) and (
            bar(name) in self.writer.passes.lines or name == self.writer.passes.cost
        )

        def lines(own: str) -> tuple[str, ...]:
            is_network = self.solution.problem.learner is not None
            return on_a_card(known[own], self.numerals.digits, is_network) if own in known else ()

        return lines(name), lines(bar(name)) if barred else ()

    def _given(self) -> Section:
        solution, type = self.solution, self.writer.type
        blocks: list[Line | Prose] = []
        if solution.seed is not None:
            drawn = self.solution.as_shown({name: solution.values[name] for name in solution.drawn})
            some = _listed(map(self.writer.name, drawn)) if 0 < len(drawn) < len(self._inputs) else []
            opening = ["The values of ", *some, " are"] if some else ["These values are"]
            blocks += [prose(*opening, f" drawn at random, with seed {solution.seed}.")] * bool(drawn)
        named = sorted(solution.point.symbols.items(), key=lambda item: not isinstance(item[0], Size))
        if named:
            blocks.append(prose("Here ", *_listed(_equal(type.scalar(name), value) for name, value in named), "."))
        for name, formula in solution.problem.functions.items():
            blocks.append(Line(row(symbols.function(name), Fence(Atom(Z.name))), (Typesetter().scalar(formula),)))
        digits = self.numerals.digits
        for name, array in self._inputs.items():
            if name in self.writer.passes.derived.inputs:
                typed = array.size <= 400 and all(float(f"{value:.{_TYPED}g}") == value for value in array.flat)
                self.numerals.digits = max(digits, _TYPED) if typed else digits
                blocks += self.valuer.stated(self.writer.name(name), array, *[_MOST_ASKED] * self.is_question)
                if self.is_question and self.numerals.abridged:
                    raise ValueError(
                        f"a question gives every number, and {name} is too large to print whole; "
                        f"keep to {MOST_ROWS} rows and {MOST_ROWS} columns"
                    )
        self.numerals.digits = digits
        return Section("Values", tuple(blocks))

    def _remarks(self) -> list[Prose]:
        solution, digits = self.solution, self.numerals.digits
        plural, passes = "s" * (digits > 1), solution.passes
        parts = [f"Results are shown to {digits} significant digit{plural}, and worked out with more."]
        parts *= self.numerals.rounded
        parts += ["Dots stand for what is left out of a large array or a long loop."] * self.numerals.abridged
        if isinstance(passes, Blocks) and any(len(passes.shapes[name]) > 2 for name in passes.results.values()):
            parts.append("A block's value is given as a matrix, with each array's entries taken row by row.")
        if Judge(solution.problem).kinks(solution.point, solution.values):
            parts.append("These values lie on a kink or a tie, where a slope is a matter of convention.")
        return [prose(" ".join(parts))] if parts else []

    def _one_row(self) -> Prose:
        return prose("Here there is only the one example that is given.")

    def _valued(self, section: Section) -> Section:
        if _is_update(section):
            return section.ending(self._constants(), *self._updates())
        blocks = [
            each
            for block in section.blocks
            for each in (self.valuer.lines(block) if isinstance(block, Line) else [block])
        ]
        summed = any(isinstance(block, Line) and is_objective(block) for block in section.blocks)
        return replace(section, blocks=(*blocks, *[self._one_row()] * summed))

    def _graphs_update(self) -> Section:
        passes = self.writer.passes
        gradient = row(Atom("∇", "mark"), self.writer.name(passes.cost))
        return training.update(
            self.solution.optimizer, symbols.name(bar("theta")) if passes.program.takes_bar else gradient
        )

    def _settings(self) -> list[str | Box]:
        def named(symbol: sp.Symbol) -> Box:
            return self._eta if symbol == optimisers.eta else training.update_letters().scalar(symbol)

        return _listed(_equal(named(symbol), value) for symbol, value in self.solution.settings.items())

    def _constants(self) -> Prose:
        return prose("The first update, with ", *self._settings(), ":")

    def _updates(self) -> Iterator[Line | Prose]:
        for own, move in self.solution.moves.items():
            ((name, start),) = self.solution.as_shown({own: self.solution.values[own]}).items()
            renamed = {Scalar(own): Scalar(name), Scalar(bar(own)): Scalar(bar(name))}
            gradient = IndexForm().node(move.gradient.xreplace(renamed))
            if gradient.op == "add":
                gradient = replace(gradient, args=tuple(sorted(gradient.args, key=lambda term: not tree.is_bar(term))))
            lines = list(self._update(name, start, gradient, move))
            lasso = (
                [", with ", _equal(training.update_letters().scalar(optimisers.lasso), move.lasso)]
                if move.lasso
                else []
            )
            if lasso or self.solution.optimizer != "sgd":
                yield prose("For ", self.writer.name(name), *lasso, ":")
            yield from lines

    def _update(self, name: str, start: np.ndarray, gradient: Node, move: Moved) -> Iterator[Line]:
        """The optimiser's own lines, with this parameter in place of θ."""
        solution, box = self.solution, self.writer.name(name)
        is_plain = solution.optimizer == "sgd"
        shown = self.writer.type.box(gradient, symbols.PRODUCT if is_plain else symbols.CONDITION)
        names = {"theta": box, "next": box, "eta": self._eta}
        rule = training.update(solution.optimizer, shown, lasso=bool(move.lasso), names=names)
        waiting = iter(move.assigned)
        state = {"theta": start, "m": np.zeros(start.shape), "v": np.zeros(start.shape)}
        settings = at_first(solution.settings, move.lasso)
        for line in (block for block in rule.blocks if isinstance(block, Line)):
            target = line.meaning.left.label if line.meaning else "g"
            for assigned, array in waiting:
                if assigned == target:
                    break
                state[assigned] = array
            array = array.reshape(start.shape)
            if target in ("theta", "g"):  # all that is left of w − w may be rounding
                array = np.where(abs(array) < _ROUNDING * abs(start), 0.0, array)
            if array.size == 1 and line.meaning:
                filler = Filler(training.update_letters(), self.numerals, state, settings)
                yield continued(line, filler.filled(line.meaning.rights[0], {}), self.numerals.box(array))
            else:
                yield from self.valuer.with_value(line, array)
            state[target] = array

    def _asked(self) -> Section:
        passes, name = self.writer.passes, self.writer.name
        cost = name(passes.cost)
        tasks = [prose("Work out each value of the forward pass, up to ", cost, ".")]
        if isinstance(passes, Blocks):
            arrays = _listed(map(name, passes.program.wrt))
            tasks.append(prose(f"Find the {passes.kind.title()} of ", cost, " with respect to ", *arrays, "."))
        elif passes.program.takes_bar:
            bars = _listed(name(bar(each)) for each in passes.program.wrt)
            opening = "A bar is the derivative of a later cost with respect to an array. From "
            tasks.append(prose(opening, name(bar(passes.cost)), ", work backward to ", *bars, "."))
        else:
            arrays = _listed(map(name, passes.program.wrt))
            tasks.append(prose("Work backward to the derivatives of ", cost, " with respect to ", *arrays, "."))
        if self.solution.moves:
            tasks.append(prose("Make the first update, with ", *self._settings(), "."))
        return Section("Questions", tuple(prose(f"({letter}) ", *task.parts) for letter, task in zip("abc", tasks)))


def _is_update(section: Section) -> bool:
    return any(isinstance(block, Line) and block.relation == BECOMES for block in section.blocks)


def _equal(name: Box, value: float) -> Box:
    return row(name, EQUALS, numeral(float(value), _TYPED)[0])


def _listed(boxes: Iterable[Box]) -> list[str | Box]:
    parts: list[str | Box] = [part for box in boxes for part in (", ", box)][1:]
    if len(parts) > 1:
        parts[-2] = " and "
    return parts
