"""Numbers and arrays as they are typed. They are parsed, and never executed."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

RANDOM = "random"
MOST_CHARACTERS = 5_000_000
_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(rf"([+-]?{_DECIMAL})(?:/({_DECIMAL}))?")
_SPELLING = str.maketrans("−()", "-[]")


def options(texts: Iterable[str]) -> tuple[dict[str, str], bool]:
    """The values that --at gives by name, and whether it asks for the rest to be drawn."""
    values: dict[str, str] = {}
    rest = False
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if name == RANDOM and not equals:
            rest = True
        elif not (name and value):
            raise ValueError(f"--at needs a name and its value, such as x=1,2, or the word random; not {text!r:.60}")
        elif name in values:
            raise ValueError(f"--at is given twice for {name[:60]}")
        else:
            values[name] = value
    return values, rest


def is_random(value: object) -> bool:
    return isinstance(value, str) and value.strip() == RANDOM


def array(name: str, value: Any) -> np.ndarray:
    """A copy in float64 of numbers, or of text such as 3, 1/2, 1,2 or [[1,2],[3,4]], which is also 1,2;3,4."""
    try:
        found = np.array(_parsed(value) if isinstance(value, str) else value)
        if found.dtype.kind not in "biufO" or (found.dtype == object and any(_is_no_number(v) for v in found.flat)):
            raise TypeError
        found = found.astype(np.float64)
    except (ValueError, TypeError, RecursionError, ArithmeticError):
        wanted = "a number, or numbers in rows of equal length, such as 1,2 or [[1,2],[3,4]]"
        raise ValueError(f"{name} must be {wanted}; not {value!r:.60}") from None
    if not found.size:
        raise ValueError(f"{name} is empty")
    if not np.isfinite(found).all():
        raise ValueError(f"{name} must be finite")
    return found


def _is_no_number(value: object) -> bool:
    return value is None or isinstance(value, str | bytes)


def _parsed(text: str) -> Any:
    text = text.translate(_SPELLING).strip()
    if len(text) > MOST_CHARACTERS or re.search(r"[^0-9eE+\-./,;\[\]\s]", text):
        raise ValueError
    text = _NUMBER.sub(lambda number: json.dumps(float(number[1]) / float(number[2] or 1)), text)
    # NumPy and MATLAB print arrays with only spaces between the entries.
    text = re.sub(r"(?<=[0-9\]])\s+(?=[-0-9\[])", ",", text)
    if ";" in text:
        return [json.loads(f"[{row}]") for row in text.removeprefix("[").removesuffix("]").split(";")]
    found = json.loads(f"[{text}]")
    return found[0] if len(found) == 1 else found
