"""The layout tree: what stands beside, above and below what. Each format has one thin renderer of it."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Atom:
    """Characters of one `kind`.

    The kinds: `name` (italic), `word` (an upright function name), `prose`, `number`, `label` (digits that belong
    to a name), `bold`, `binary` and `relation` (both spaced), `mark` (not spaced), `big` (Σ), and `gap` (a thin space,
    written as `text` in plain text).
    """

    text: str
    kind: str = "name"


@dataclass(frozen=True)
class Row:
    items: tuple[Box, ...]


@dataclass(frozen=True)
class Script:
    base: Box
    below: Box | None = None
    above: Box | None = None


@dataclass(frozen=True)
class Bar:
    base: Atom


@dataclass(frozen=True)
class Fence:
    inner: Box
    left: str = "("
    right: str = ")"


@dataclass(frozen=True)
class Built:
    """A `fraction` (top, bottom), a `root`, `cases` (value, condition, ...) or a `stack` of lines in a subscript.

    A `matrix` has a Row of cells for each row. A `vector` has one part, for which plain text has a list.
    `flat` says the same on one line.
    """

    kind: str
    parts: tuple[Box, ...]
    flat: Box


Box = Atom | Row | Script | Bar | Fence | Built

# A line cannot break inside a fraction or a root, so one wider than this is written flat.
WIDEST = 50

SPACE = Atom(" ", "gap")
DOT = Atom("·", "gap")
COMMA = Row((Atom(",", "mark"), SPACE))
TRANSPOSE = Atom("ᵀ", "mark")
MINUS = Atom("−", "mark")

# Unicode spells lambda without its b. Omicron and some capitals look like Latin letters, so they stay words.
_SMALL = "αβγδεζηθικλμνξπρστυφχψω"
_CAPITAL = "ΓΔΘΛΞΠΣΦΨΩ"
_SPELLING = {c: unicodedata.name(c).split()[-1].replace("LAMDA", "LAMBDA") for c in _SMALL + _CAPITAL}
GREEK = {(word.lower() if c.islower() else word.title()): c for c, word in _SPELLING.items()}


def row(*items: Box) -> Box:
    return items[0] if len(items) == 1 else Row(items)


def joined(items: Iterable[Box], between: Box) -> Box:
    return row(*[part for item in items for part in (between, item)][1:])


def script(base: Box, below: Box | None = None, above: Box | None = None) -> Box:
    """`base` with scripts, which follow any that it has already, as in W⁽¹⁾ᵀ."""
    if not isinstance(base, Script):
        return Script(base, below, above)
    return Script(
        base.base,
        row(base.below, Atom(",", "mark"), below) if base.below and below else base.below or below,
        row(base.above, above) if base.above and above else base.above or above,
    )


def raised(base: Box, exponent: Box) -> Box:
    """A power. A base with something above it already has brackets, as in (W⁽¹⁾)²."""
    return script(Fence(base) if isinstance(base, Script) and base.above else base, above=exponent)


def cells(line: Box) -> tuple[Box, ...]:
    """Of one row of a matrix."""
    return line.items if isinstance(line, Row) else (line,)


def tight(box: Box) -> Box:
    """With no spaces round its signs, as in a subscript."""
    match box:
        case Atom(text, "binary" | "relation"):
            return Atom(text, "mark")
        case Row(items):
            return Row(tuple(map(tight, items)))
        case Fence(inner, left, right):
            return Fence(tight(inner), left, right)
    return box


def accented(text: str) -> tuple[str, str] | None:
    """The letter and the combining accent, if the text is just those."""
    letter, *marks = list(unicodedata.normalize("NFD", text)) or [""]
    return (letter, marks[0]) if len(marks) == 1 and unicodedata.combining(marks[0]) else None


def columns(text: str) -> int:
    """An accent takes no room."""
    return sum(not unicodedata.combining(character) for character in text)


def width(box: Box | None) -> int:
    """Roughly how many characters wide a box is when typeset."""
    match box:
        case Atom(text, kind):
            return columns(text) + (kind in ("binary", "relation")) if kind != "gap" else 0
        case Row(items):
            return sum(map(width, items))
        case Script(base, below, above):
            return width(base) + (2 * max(width(below), width(above)) + 2) // 3
        case Bar(base):
            return width(base)
        case Fence(inner):
            return width(inner) + 1
        case Built("cases", parts):
            return max(map(width, parts[::2])) + max(map(width, parts[1::2])) + 3
        case Built("matrix", rows):
            return sum(max(map(width, column)) + 2 for column in zip(*map(cells, rows)))
        case Built(_, parts):
            return max(map(width, parts)) + 1
    return 0


def is_tall(box: Box) -> bool:
    """Whether brackets round a box need to be larger than a letter."""
    match box:
        case Atom(_, kind):
            return kind == "big"
        case Row(items):
            return any(map(is_tall, items))
        case Script(base=inner) | Fence(inner=inner) | Built("root", (inner,)):
            return is_tall(inner)
    return isinstance(box, Built) and not isinstance(box.flat, Atom)
