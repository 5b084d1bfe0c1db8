"""The ways to write a cell, as RE2 patterns.

ONNX cannot tidy a string, and changes its case only by a locale that the machine may lack. So the graph does not
bring a cell to a label's form, as `predict` does: it matches the cell against all that would come to that form.
"""

import re
import unicodedata
from collections.abc import Iterable

from symgrad.tables.reading.cells import identity

_SPACE = r"[\t-\r\x1c-\x1f\x85\pZ]"  # what str.split takes for one


def any_of(patterns: Iterable[str]) -> str:
    """With any padding."""
    return f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"


def cell(text: str) -> str:
    """What `tidy` turns into this text."""
    return "".join(map(_character, text))


def label(key: str) -> str:
    """The cells that have this `identity`."""
    return cell(key) + "(?:[.,]0)?" * (identity(f"{key}.0") == key)


def in_any_case(key: str) -> str:
    """RE2 folds a letter only to one other. Those that `casefold` makes two of are spelt out, or as in the key."""
    folded = label(key.casefold())
    for letter in "ßİ":
        folded = folded.replace(letter.casefold(), f"(?:{letter.casefold()}|{letter})")
    return f"(?i:{folded}|{label(key)})" if len(key.casefold()) > len(key) else f"(?i:{folded})"


def _character(character: str) -> str:
    if character == " ":
        return f"{_SPACE}+"
    if character.isascii():
        return re.escape(character)
    apart = unicodedata.normalize("NFD", character)
    return character if apart == character else f"(?:{character}|{re.escape(apart)})"
