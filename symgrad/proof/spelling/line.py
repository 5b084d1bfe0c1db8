"""What was typed to `check`, as plain trees: what it is about, and each side of it."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Equation, Program, Shape, Step, Term, bar
from symgrad.ir.loops import in_turns
from symgrad.language.reader import syntax
from symgrad.language.reader.tensors import axes_for
from symgrad.proof import notation
from symgrad.proof.spelling import batch, further, left, nodes, page, values
from symgrad.proof.spelling.added import Added
from symgrad.proof.spelling.left import Left
from symgrad.proof.spelling.meaning import Meaning
from symgrad.proof.spelling.products import Value
from symgrad.proof.spelling.sides import AN_UPDATE, PLAIN_LEFT, parsed
from symgrad.show.training import free_name

MOST_SIDES = 12
PART = re.compile(r"(?:[^\s,\[\]{}]+(?:\[[^\]]*\]|\{[^}]*\})?)+")


@dataclass(frozen=True)
class Side:
    """`text` is what was typed, with all but this side blanked out, so that errors mark the right place."""

    tree: ast.expr
    text: str
    is_row: bool
    read_as: list[str]
    has_names: bool


@dataclass(frozen=True)
class Subject:
    """A line that is not about one row's gradient. The `array` holds what it should equal."""

    array: str
    title: str
    places: list[ast.expr] | None = None  # unless they are those of a gradient


class Line:
    """`wrt` and `left` are plain Python.

    If it `has_values` after its `sides`, the last is in `result`, where that is one number.
    """

    def __init__(self, model: Any, program: Program, learner: Learner | None, wrt: Any, formula: str, kind: str):
        self.model, self.learner, self.formula, self.kind = model, learner, formula, kind
        self.page, found = page.for_line(model, program, kind, wrt, formula)
        self.program, self.vocabulary, self.bookish = self.page.program, self.page.vocabulary, found.bookish
        self._added = Added(self.page)
        self.subject: Subject | None = None
        self._of, self._is_whole_side = "", False
        self._arrays: list[str] = []
        self._remarks: list[str] = []
        sides = found.sides
        if len(sides) > MOST_SIDES:
            raise ValueError(f"a line may have at most {MOST_SIDES} sides")
        label = self._label(sides[0][0], formula) if len(sides) > 1 else None
        sides = sides[bool(label) :]
        self.defines = self._defined(wrt, label, sides[0][0])
        self._ask(wrt, label, found.sides[0][0])
        count = values.count_formulas([tree for tree, _ in sides], bar(self._arrays[0]) if self._asked else "")
        sides, numbers = self._for_a_batch(sides[:count]), sides[count:]
        self.has_values = bool(numbers) or found.ends_in_grid
        self._letter_the_entry(sides[-1][0])
        self.sides = [self._side(*side) for side in sides]
        self.result = [self._side(*side) for side in numbers[-1:] if values.is_one_number(side[0])]
        used = (name for side in self.sides for name in notation.names_in(side.tree))
        self._added.borrow({*used, getattr(self.subject, "array", "")})

    def extended(self, context: Program) -> Program:
        """With the names that the sides have and the `program` lacks."""
        return self._added.extended(context, getattr(self.subject, "array", ""))

    def inlined(self, step: Step) -> Step:
        """A layer's ∂a/∂W may have millions of entries, nearly all 0, so it is not worked out whole."""
        return further.with_written_out(step, self._added.partials)

    def _label(self, node: ast.expr, text: str) -> Left | None:
        return left.named(node, Meaning(self.vocabulary, text, self.bookish))

    def _meaning(self, free: list[str] | None = None) -> Meaning:
        meaning = Meaning(self.vocabulary, self.formula, self.bookish, free or ())
        meaning.derivative = self._derivative
        return meaning

    def _defined(self, wrt: Any, label: Left | None, side: ast.expr) -> str:
        """What to say of a left side that is one of the model's own arrays. Beside `wrt`, it may be a mere label."""
        own = label.below[0] if label and not label.is_partial else None
        if not own or not own.is_forward or own.name in self.page.parts:
            return ""
        if own.array in self.program.inputs and left.is_update(own, side):
            raise ValueError(AN_UPDATE)
        said = f"{own.name} itself, and check judges only gradients, such as {bar(own.name)}"
        if wrt is None:
            raise ValueError(f"the left side is {said}")
        return f"The left side is {said}." * (self.kind == "gradient")

    def _ask(self, wrt: Any, label: Left | None, node: ast.expr) -> None:
        """Settle what the line is about: `_asked` has the arrays, and the places of the entry."""
        if wrt is None and not (label and label.below and all(each.array for each in label.below)):
            raise ValueError("say what the formula is for: give wrt, or a left side such as W_bar = or ∂c/∂W =")
        asked = label if wrt is None else self._named(wrt)
        self.wrt, self.left, self._asked = wrt, "", asked
        if label and any(isinstance(each, ast.Subscript) for place in label.places for each in ast.walk(place)):
            raise syntax.refusal(PLAIN_LEFT, self.formula, node)
        if not asked or not asked.below or not all(each.array for each in asked.below):
            self._asked = None  # the question refuses it, and says what is known
            return
        arrays = [str(each.array) for each in asked.below]
        if self.kind != "gradient" and arrays[0] not in self.page.parts:
            self._of = "f" if self.learner and self.kind == "jacobian" else self.program.steps[-1].name
            arrays *= 1 + (self.kind == "hessian" and len(arrays) == 1)
        elif len(arrays) > 1:
            raise ValueError("this is a block of a Hessian; ask for that, with kind='hessian' or --hessian")
        own = [each.array for each in label.below] if label else []
        top = label and label.top and label.top.array
        fits = own == arrays and top in (asked.top and asked.top.array, self._of or None)
        typed = self.formula[node.col_offset : node.end_col_offset]
        is_a_bar = label and not label.below[0].is_forward and self.kind == "gradient"
        if label and any(own) and not fits and (label.is_partial or is_a_bar or not typed.isascii() or "\\" in typed):
            cure = "leave wrt out to judge the line by its own left side"
            kind = self.kind if self.kind == "gradient" else self.kind.title()
            raise syntax.refusal(f"this is not the {kind} for {wrt}; {cure}", self.formula, node)
        names = [each.text() for each in asked.below] if wrt is not None else list(map(self._called, arrays))
        self.wrt = [name.replace(bar(""), "") for name in names] if self._of else names[0].replace(bar(""), "")
        if isinstance(wrt, str) and not self._of and wrt.replace(" ", "") == self.wrt.replace(" ", ""):
            self.wrt = wrt.strip()
        if label and label.places and self._of:
            self.wrt = list(map(self._called, arrays)) if label.is_partial else self.wrt
            self.left = ast.unparse(notation.subscripted(ast.Name("H"), label.places))
            self._asked = replace(asked, top=None, below=[replace(label.below[0], standard=label.places)])
        elif label and fits and label.below[0].places + (label.top.places if label.top else []):
            self.left, self._asked = label.below[0].text(barred=True), label
        self._arrays = arrays
        self._whole_shape = sum((self.vocabulary.shapes[name] for name in (self._of, *arrays)[-2:] if name), ())
        if not self._of:
            self._find_subject(self._asked or asked, typed if label else str(wrt))

    def _called(self, array: Any) -> str:
        """The model's own name for an array."""
        theirs = {ours: name for name, ours in notation.LECTURE.items()} if self.vocabulary.is_lecture else {}
        return theirs.get(array, array)

    def _named(self, wrt: Any) -> Left | None:
        texts = list(wrt) if isinstance(wrt, tuple | list) else [wrt]
        if self.kind != "gradient" and isinstance(wrt, str) and "/" not in wrt:
            texts = PART.findall(wrt)
        if not all(isinstance(text, str) and text.strip() for text in texts) or not 0 < len(texts) <= 2:
            return None
        found = [self._label(parsed(text, self.vocabulary).sides[0][0], text) for text in texts]
        if None in found or (self.kind == "gradient" and not isinstance(wrt, str)):
            return None
        return found[0] if len(found) == 1 else Left([each for part in found if part for each in part.below])

    def _find_subject(self, asked: Left, title: str) -> None:
        name, places = self._arrays[0], asked.places
        if asked.top and asked.top.array:
            array = self._derivative(asked.top.array, name)
            rows = self.vocabulary.shapes[asked.top.array]
            filled = [*asked.top.standard, *[ast.Slice()] * (len(rows) - len(asked.top.standard))]
            places = filled + asked.below[0].standard if asked.below[0].standard else places
            self.subject, self._whole_shape = Subject(array, title, places), rows + self._whole_shape
        elif name in self.page.parts or bar(name) in self.page.parts:
            self.subject = Subject(
                asked.below[0].name if asked.below[0].name in self.page.parts else name, title, places
            )
        elif places and name in in_turns(self.program.steps):
            turn, length = self._meaning().whole(places[0]), self._whole_shape[0]
            if turn is not None and (turn - length).is_number and turn - length >= 0:
                # After the last turn, a bar has nothing to carry back.
                self._whole_shape = self._whole_shape[1:]
                self._added.steps.append(
                    Equation(zero := self._added.fresh(), axes_for(self._whole_shape), (Term(sp.S.Zero),))
                )
                self.subject = Subject(zero, title, places[1:])

    def _for_a_batch(self, sides: list[tuple[ast.expr, tuple[int, int]]]) -> list[tuple[ast.expr, tuple[int, int]]]:
        lecture = self.vocabulary.is_lecture
        sums: list[Any] = [n for tree, _ in sides for n in ast.walk(tree) if batch.is_over_rows(n, lecture)]
        if not sums or not self._asked:
            return sides
        parameters = {parameter.name for parameter in self.learner.parameters} if self.learner else set()
        if not self.learner or self._of or self.subject or self._arrays[0] not in parameters:
            raise self._meaning().error("only a network's parameter has a gradient that is a sum over rows", sums[0])
        letter = "n" if lecture else free_name("nBN", self.learner)
        count = "rows" if letter in self._asked.letters or re.search(rf"_\{{?[\w,]*{letter}", self.formula) else letter
        steps, total = batch.gradient(self.learner, self._arrays[0], count, self._added.fresh)
        self._added.steps += steps
        self.subject = Subject(total, "∂R/∂" if lecture else f"∂{free_name('JEQ', self.learner)}/∂")
        self._remarks = [f"Judged for the objective over {letter} rows, with each sum as {count} times one row's term."]

        def of_a_row(name: str) -> bool:
            return name in self.vocabulary.arrays and notation.LECTURE.get(name, name) not in parameters

        rows = batch.Batch(letter, count, lecture, of_a_row, self._meaning().error)
        return [(rows.alike(tree), span) for tree, span in sides]

    @property
    def _places(self) -> list[ast.expr]:
        if self.subject and self.subject.places is not None:
            return self.subject.places
        return self._asked.places if self._asked else []

    def _letter_the_entry(self, tree: ast.expr) -> None:
        """A formula in subscripts may come without its left side."""
        self._free = [name for name in (self._asked.letters if self._asked else ()) if name not in self.vocabulary.own]
        given = self._asked and any(each.places for each in self._asked.below)
        if (
            not self._asked
            or given
            or self.left
            or not any(isinstance(n, nodes.Below | nodes.Sign) for n in ast.walk(tree))
        ):
            return
        meaning, shape = self._meaning(), self._whole_shape[len(self._places) :]
        own = [size for size in meaning.value(tree).shape if size != 1]
        in_a_loop = self._arrays[0] in in_turns(self.program.steps)
        if not (letters := left.free_letters(meaning, shape[: max(0, len(shape) - len(own))], in_a_loop)):
            return
        places: list[ast.expr] = [ast.Name(letter) for letter in letters]
        entry = replace(self._asked.below[0], places=places, standard=self._asked.places + places)
        self._free, self._asked = letters, replace(self._asked, below=[entry])
        self.left = f"H[{', '.join(letters)}]" if self._of else entry.text(barred=True)
        if self.subject and self.subject.places is not None:
            self.subject = replace(self.subject, places=self.subject.places + places)

    def _side(self, tree: ast.expr, span: tuple[int, int]) -> Side:
        text = " " * span[0] + self.formula[span[0] : span[1]]
        meaning, self._is_whole_side = self._meaning(free=self._free), isinstance(tree, nodes.Partial)
        if self._of and self._asked:
            meaning.sides = tuple(self.vocabulary.shapes[name] for name in (self._of, *self._arrays)[-2:])  # type: ignore[assignment]
        value = meaning.value(tree)
        is_row = value.row and value.shape != (1,)
        if self._asked:
            fitted = meaning.fitted(value, self._wanted(meaning, value))
            # A network's question lets an axis of length 1 come or go by itself.
            value = value if self.learner else fitted
        if (untold := meaning.unknowns.settle()) and meaning.is_sure and self._asked:
            cure = "give it, as in I_N, 𝟏_N, eye(N) or ones(N)"
            raise meaning.error(f"nothing tells the size of this; {cure}", untold)
        syntax.check_depth(value.node, self.formula)
        plain = _is_just(value.node, text) and not meaning.is_doubtful
        read_as = [] if plain else [f"Read as {notation.written(value.node)}."]
        return Side(value.node, text, is_row, read_as + self._remarks, values.has_names(tree))

    def _wanted(self, meaning: Meaning, value: Value) -> Shape:
        shape = self._meaning(free=self._free).selected(
            Value(ast.Name(""), self._whole_shape), list(map(Value, self._places))
        )
        flat = len(shape) > 2 == value.rank and self._of and not self._places
        return tuple(sp.expand(sp.Mul(*side)) for side in meaning.sides) if flat else shape

    def _derivative(self, top: str, bottom: str) -> str:
        """The cost's derivative is a bar. But among that very bar's terms, it is the share of the cost's line."""
        cost, asked = self.vocabulary.cost, self._arrays
        lines = replace(self.program, hidden=self.program.hidden | (self.page.folded - {top, bottom}))
        if bottom in self.vocabulary.whole:
            raise ValueError(f"{bottom} holds whole numbers, so it has no gradient")
        if self._of and self.kind == "jacobian" and (top or cost, bottom) == (self._of, *asked):
            raise ValueError("the formula uses the very derivative that it is meant to give")
        if top in ("", cost):
            users = further.readers(lines, bottom) if bottom in asked and not self._is_whole_side else set()
            if self._of or not (cost and cost in users and len(users) > 1):
                return bar(bottom)
            top = cost
        return self._added.derivative(lines, top, bottom)


def _is_just(tree: ast.expr, text: str) -> bool:
    """Whether the text is this tree in plain Python."""
    try:
        return ast.unparse(syntax.parse(text)) == ast.unparse(tree)
    except ValueError:
        return False
