"""How names, numbers and neighbouring factors are written."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

import sympy as sp

from symgrad.ir.equations import bar
from symgrad.show.notation.boxes import (
    COMMA,
    DOT,
    GREEK,
    MINUS,
    SPACE,
    Atom,
    Bar,
    Box,
    Built,
    Fence,
    Row,
    Script,
    columns,
    joined,
    row,
    script,
)

# How tightly a layout holds together, loosest first.
CONDITION, SUM, BIG, HADAMARD, QUOTIENT, PRODUCT, POWER, ATOM = range(8)
Placed = tuple[Box, int]


_GLYPHS = {"1/2": "½", "1/3": "⅓", "1/4": "¼", "3/4": "¾"}
_SHORT = {"eps": "ε", "lam": "λ", "lambda_": "λ"}
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303"}


def _letter(word: str) -> str | None:
    """The one letter that a word spells, with any accent: `beta` is β, and `xhat` and `x_hat` are x̂."""
    marked = re.fullmatch(f"(.+?)_?({'|'.join(_ACCENTS)})", word)
    base, accent = (marked[1], _ACCENTS[marked[2]]) if marked else (word, "")
    base = GREEK.get(base) or _SHORT.get(base, base)
    return unicodedata.normalize("NFC", base + accent) if len(base) == 1 and base.isalpha() else None


def name(text: str, *, lowered: bool = False, beside: Container[str] = ()) -> Box:
    """`W1_bar` as W̄⁽¹⁾, and `v_c` as v with a subscript. A number may be `lowered`, as in H₁.

    `v_c` stays a word `beside` an array v, whose entry it would seem to be.
    """
    barred = text.endswith(bar("")) and text != bar("")
    stem = text.removesuffix(bar("")) if barred else text

    def atom(letters: str) -> Box:
        return Bar(Atom(letters)) if barred else Atom(letters)

    if letter := _letter(stem):
        return atom(letter)
    if (numbered := re.fullmatch(r"(\D*[^\d_])([0-9]+)", stem)) and (letter := _letter(numbered[1])):
        if lowered:
            return Script(atom(letter), Atom(numbered[2], "label"))
        return Script(atom(letter), above=Fence(Atom(numbered[2], "number")))
    head, _, tail = stem.rpartition("_")
    if (letter := _letter(head)) and tail.isalnum() and (head not in beside or len(tail) > 2):
        kind = "number" if tail.isdecimal() else "name" if _letter(tail) else "word"
        return Script(atom(letter), Atom(_letter(tail) or tail, kind))
    return atom(stem)


def function(text: str) -> Box:
    """The abstract g and g′ are italic, and named functions upright."""
    stem = text.rstrip("'")
    box = name(stem) if re.fullmatch(r"[a-zA-Z][0-9]*", stem) else Atom(stem, "word")
    primes = Atom("′" * (len(text) - len(stem)), "mark")
    return script(box, above=primes) if primes.text else box


def fraction(top: Placed, bottom: Placed) -> Placed:
    flat = row(held(top, HADAMARD), Atom("/", "mark"), held(bottom, POWER))
    return Built("fraction", (top[0], bottom[0]), flat), QUOTIENT


def table(cells: Sequence[Box], across: int) -> Box:
    rows = tuple(Row(tuple(cells[start : start + across])) for start in range(0, len(cells), across))
    flat = joined((joined(each.items, COMMA) for each in rows), row(Atom(";", "mark"), SPACE))
    # Plain text keeps it on one line, which can be pasted.
    return Built("vector", (Built("matrix", rows, whole := Fence(flat, "[", "]")),), whole)


def partial(top: Box, *below: Box) -> Box:
    """∂y/∂x, ∂²c/∂U∂V or ∂²c/∂w²."""
    sign, two = Atom("∂", "mark"), Atom("2", "number")
    if len(below) == 1:
        return fraction((row(sign, top), ATOM), (row(sign, *below), ATOM))[0]
    first, second = below
    squared = first == second and isinstance(first, Atom)
    bottom = row(sign, script(first, above=two)) if squared else row(sign, first, sign, second)
    return fraction((row(Script(sign, above=two), top), ATOM), (bottom, ATOM))[0]


def held(placed: Placed, tightness: int) -> Box:
    """The layout, in brackets if it holds less tightly than this. A built-up fraction needs none as a factor."""
    box, own = placed
    if own >= tightness:
        return box
    return replace(box, flat=Fence(box.flat)) if isinstance(box, Built) and tightness == PRODUCT else Fence(box)


def _decimal(value: sp.Expr) -> Decimal | None:
    """0.4 and 1e-8 as they were typed. Halves and quarters read better as fractions."""
    if value.is_Float:
        return Decimal(repr(float(value)))
    if value.q in (2, 4) and value < 1:
        return None
    places = value.q.bit_length()
    return Decimal(f"{value.p * 10**places // value.q}e-{places}") if 10**places % value.q == 0 else None


def is_plain_fraction(value: sp.Expr) -> bool:
    """Whether it has neither a glyph nor a short decimal, so that π/7 reads better than (1/7) π."""
    return _decimal(value) is None and str(value) not in _GLYPHS


def number(value: sp.Expr) -> Placed:
    if value < 0:
        return row(MINUS, number(-value)[0]), SUM
    decimal = _decimal(value)
    if decimal is None:
        top, bottom = Atom(str(value.p), "number"), Atom(str(value.q), "number")
        if glyph := _GLYPHS.get(str(value)):
            return Built("fraction", (top, bottom), Atom(glyph, "number")), PRODUCT
        return fraction((top, ATOM), (bottom, ATOM))
    if value == 0 or -5 < decimal.adjusted() < 9:
        digits = f"{decimal:f}"
        return Atom(digits.rstrip("0").rstrip(".") if "." in digits else digits, "number"), ATOM
    mantissa = f"{decimal:e}".partition("e")[0]
    mantissa = mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa
    power = Script(Atom("10", "number"), above=number(sp.S(decimal.adjusted()))[0])
    return (power, POWER) if mantissa == "1" else (row(Atom(mantissa, "number"), Atom("×", "mark"), power), QUOTIENT)


def _edge(box: Box, end: int) -> Box:
    """What is met first (0) or last (−1) in reading a box."""
    match box:
        case Row(items):
            return _edge(items[end], end)
        case Built(flat=flat):
            return _edge(flat, end)
        case Script(base, below) if not (end and below) or (isinstance(below, Atom) and below.kind == "label"):
            return _edge(base, end)
        case Bar(base):
            return base
    return box


def beside(boxes: Sequence[Box], dots: bool, apart: Container[str] = ()) -> Box:
    """Factors side by side: 2λW and Z̄Yᵀ touch, words keep apart, and entries with indices have dots between.

    So do the pairs of letters in `apart`, which would spell something else.
    """
    items = [boxes[0]]
    for before, after in pairwise(boxes):
        last, first = _edge(before, -1), _edge(after, 0)
        counted = isinstance(before, Atom | Built) and isinstance(last, Atom) and last.kind == "number"
        wordy = any(
            isinstance(end, Atom) and end.kind in ("name", "word") and columns(end.text) > 1 for end in (last, first)
        )
        if isinstance(first, Atom) and first.kind == "number":
            items.append(Atom("·", "binary"))
        elif counted:
            items += [SPACE] if wordy or (isinstance(first, Atom) and first.kind in ("big", "bold")) else []
        elif dots or (isinstance(before, Built) and before.kind == "root"):
            items.append(DOT)
        elif (
            isinstance(last, Script)
            or wordy
            or (isinstance(last, Atom) and isinstance(first, Atom) and last.text + first.text in apart)
            or (isinstance(last, Fence) and not isinstance(first, Fence) and not isinstance(before, Fence | Script))
        ):
            items.append(SPACE)
        items.append(after)
    return row(*items)
