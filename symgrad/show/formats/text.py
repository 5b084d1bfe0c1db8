"""Unicode text."""

import re
import unicodedata
from collections.abc import Mapping
from functools import reduce
from itertools import groupby
from textwrap import fill
from typing import Any

from symgrad.ir.equations import Call, Shape, Step
from symgrad.show.formats.document import Document, Line, Prose
from symgrad.show.notation import matrix_form, sides, tree
from symgrad.show.notation.arrays import Arrays, Turn
from symgrad.show.notation.boxes import Atom, Bar, Box, Built, Fence, Row, Script, cells, columns
from symgrad.show.notation.folding import Folder
from symgrad.show.notation.typeset import Typesetter

_WIDTH = 100
RAISED = dict(zip("0123456789−()ᵀ′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁽⁾ᵀ′"))


def render(box: Box) -> str:
    match box:
        case Atom(text, "binary" | "relation"):
            return f" {text} "
        case Atom("1", "bold"):
            return "𝟏"
        case Atom(text):
            return text
        case Row(items):
            return reduce(_followed, map(render, items), "")
        case Bar(Atom(text)):
            # A macron suits one letter, and overlines join up over a word.
            return unicodedata.normalize("NFC", text + "\u0304") if columns(text) == 1 else "\u0305".join([*text, ""])
        case Fence(inner, left, right):
            return left + render(inner) + right
        case Built("matrix", rows) if len(rows) > 1:
            return _matrix([list(map(render, cells(each))) for each in rows])
        case Built(flat=flat):
            return render(flat)
        case Script(base, below, above):
            low, high = _lowered(below), _raised(above)
            # The layer in W⁽¹⁾_ij belongs to the name, and the power in x_i² to the entry.
            name = re.match("(⁽.*?⁾)?′*", high)[0]  # type: ignore[index]
            return render(base) + name + low + high.removeprefix(name)
    raise TypeError(box)


def _followed(text: str, more: str) -> str:
    """A matrix's rows stay under one another, and what follows it goes on from its last."""
    return text + (more.replace("\n", "\n" + " " * columns(text.rpartition("\n")[2])) if "\n" in more else more)


def _matrix(rows: list[list[str]]) -> str:
    widths = [max(map(columns, column)) for column in zip(*rows)]
    lines = ("  ".join(" " * (room - columns(cell)) + cell for cell, room in zip(each, widths)) for each in rows)
    ends = ["⎡⎤", *["⎢⎥"] * (len(rows) - 2), "⎣⎦"]
    return "\n".join(left + text + right for text, (left, right) in zip(lines, map(tuple, ends)))


def _lowered(box: Box | None) -> str:
    text = render(box) if box else ""
    if isinstance(box, Atom) and box.kind == "label":
        return "".join("₀₁₂₃₄₅₆₇₈₉"[int(digit)] for digit in text)
    is_one = isinstance(box, Row) and len(box.items) == 1
    return text and (f"_{text}" if text.isalnum() and not is_one else f"_{{{text}}}")


def _raised(box: Box | None) -> str:
    text = render(box) if box else ""
    if set(text) <= set(RAISED):
        return "".join(RAISED[character] for character in text)
    return f"^{text}" if isinstance(box, Atom) else f"^({text})"


def line(
    step: Step, form: str = "matrix", shapes: Mapping[str, Shape] | None = None, loops: Mapping[str, Turn] | None = None
) -> str:
    """One step on one line, such as `X̄ = Z̄Yᵀ`. Ranges and slices can only be told from the arrays' `shapes`.

    The arrays in `loops` are shown a turn at a time.
    """
    # Without a program the operands' shapes are unknown, but a call needs only their names.
    if isinstance(step, Call):
        operands = (tree.symbol(name, step.shape) for name in step.reads)
        left, right = tree.symbol(step.name), matrix_form.function(step.function, list(operands), step.shape)
    else:
        arrays = Arrays({name: shapes[name] for name in step.reads if name in shapes} if shapes else {})
        arrays.loops = dict(loops or {})
        left, right = sides.of(Folder(arrays).define(step, gather=True), arrays, form)
    return " = ".join(render(Typesetter().box(side)) for side in (left, right))


def page(document: Document) -> str:
    blocks = [f"{document.title}\n{'=' * len(document.title)}"]
    for section in document.sections:
        blocks.append(f"{section.heading}\n{'-' * len(section.heading)}")
        for is_line, run in groupby(section.blocks, key=lambda block: isinstance(block, Line)):
            found: list[Any] = list(run)
            blocks += [_table(found)] if is_line else map(_paragraph, found)
    return "\n\n".join(blocks) + "\n"


def _paragraph(prose: Prose) -> str:
    # A formula stays on one line: its spaces do not break while the words are wrapped.
    text = "".join(part if isinstance(part, str) else render(part).replace(" ", "\u00a0") for part in prose.parts)
    return fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False).replace("\u00a0", " ")


def _table(formulas: list[Line]) -> str:
    """Formulas under one another, with their notes in columns."""
    rows: list[list[str]] = []
    for formula in formulas:
        left = "  " * formula.in_loop + render(formula.left)
        texts = [_followed(" " * columns(left) if n else left, render(part)) for n, part in enumerate(formula.parts)]
        own = [[each] for text in texts for each in text.split("\n")]
        own[-1 - texts[-1].count("\n")] += map(render, formula.notes)
        rows += [[""]] * (len(own) > 1 and rows[-1:] not in ([], [[""]])) + own + [[""]] * (len(own) > 1)
    widths = [
        max(
            (columns(row[place]) for row in rows if len(row) > place + 1 and columns(row[place]) <= _WIDTH - 20),
            default=0,
        )
        for place in range(max(map(len, rows)))
    ]
    padded = ("    ".join(cell + " " * (width - columns(cell)) for cell, width in zip(row, widths)) for row in rows)
    return "\n".join(f"  {row}".rstrip() for row in padded).rstrip()
