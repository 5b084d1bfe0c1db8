"""Unicode text."""

import unicodedata

from symgrad.algebra.equations import Call, Step
from symgrad.show import lines, matrix_form, tree
from symgrad.show.boxes import Atom, Bar, Box, Built, Fence, Row, Script
from symgrad.show.folding import Folder
from symgrad.show.typeset import Typesetter

_RAISED = dict(zip("0123456789−()ᵀ′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁽⁾ᵀ′"))


def render(box: Box) -> str:
    match box:
        case Atom(text, "binary" | "relation"):
            return f" {text} "
        case Atom("1", "bold"):
            return "𝟏"
        case Atom(text):
            return text
        case Row(items):
            return "".join(map(render, items))
        case Bar(Atom(text)):
            # A macron suits one letter, and overlines join up over a word.
            return unicodedata.normalize("NFC", text + "\u0304") if len(text) == 1 else "\u0305".join([*text, ""])
        case Fence(inner, left, right):
            return left + render(inner) + right
        case Built(flat=flat):
            return render(flat)
        case Script(base, below, above):
            low, high = _lowered(below), _raised(above)
            # The layer in W⁽¹⁾_ij belongs to the name, and the power in x_i² to the entry.
            return render(base) + (high + low if high.startswith("⁽") else low + high)
    raise TypeError(box)


def _lowered(box: Box | None) -> str:
    text = render(box) if box else ""
    return text and (f"_{text}" if text.isalnum() else f"_{{{text}}}")


def _raised(box: Box | None) -> str:
    text = render(box) if box else ""
    if set(text) <= set(_RAISED):
        return "".join(_RAISED[character] for character in text)
    return f"^{text}" if isinstance(box, Atom) else f"^({text})"


def line(step: Step, form: str = "matrix") -> str:
    """One step on one line, such as `X̄ = Z̄Yᵀ`."""
    # Without a program the operands' shapes are unknown, but a call needs only their names.
    if isinstance(step, Call):
        operands = (tree.symbol(name, step.shape) for name in step.reads)
        left, right = tree.symbol(step.name), matrix_form.function(step.function, list(operands), step.shape)
    else:
        left, right = lines.sides(Folder({}).define(step, gather=True), {}, form)
    return " = ".join(render(Typesetter().box(side)) for side in (left, right))
