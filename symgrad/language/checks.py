"""The values that a declaration may hold, each in its standard form."""

import re
import unicodedata
from numbers import Integral, Real
from typing import Any

MAX_UNITS = 10**7
MAX_NAME = 40


def settle(declaration: object, **fields: object) -> None:
    """Store fields in their standard form, so that equal declarations compare and hash alike."""
    for name, value in fields.items():
        object.__setattr__(declaration, name, value)


def _is_name(text: str) -> bool:
    return text.isidentifier() and not text.startswith("_") and len(text) <= MAX_NAME


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not _is_name(name):
        raise ValueError(f"{name!r:.60} cannot be a name: use a letter, then up to {MAX_NAME - 1} letters, digits or _")
    if name.endswith("_bar"):
        raise ValueError(f"{name} cannot be a name: those that end in _bar are the gradients")
    return name


def checked_size(what: str, value: object) -> int | str:
    return _checked_label(what, value) if isinstance(value, str) else checked_count(what, value, other=", or a name")


def checked_count(what: str, value: object, least: int = 1, other: str = "") -> int:
    """A whole number. `other` says what else would have done."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= MAX_UNITS:
        raise ValueError(f"{what} must be a whole number from {least} to {MAX_UNITS:,}{other}, not {value!r:.60}")
    return int(value)


def checked_flag(what: str, value: object) -> bool:
    if value not in (True, False):
        raise ValueError(f"{what} must be true or false, not {value!r:.60}")
    return bool(value)


def checked_rate(what: str, value: object) -> float | str:
    return _checked_setting(what, value, 1, "at least 0 and below 1")


def checked_penalty(what: str, value: object) -> float | str:
    return _checked_setting(what, value, 1e38, "at least 0 and below 1e38")


def _checked_setting(what: str, value: Any, limit: float, allowed: str) -> float | str:
    if isinstance(value, str):
        return _checked_label(what, value)
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value < limit:  # type: ignore[operator]
        raise ValueError(f"{what} must be {allowed}, or a name, not {value!r}")
    return abs(float(value))


def _checked_label(what: str, name: str) -> str:
    # Python normalises the names of keyword arguments, so `bind` could never be given any other spelling.
    name = unicodedata.normalize("NFKC", name)
    if not _is_name(name):
        raise ValueError(f"{what} must be a number or a name such as K1 (at most {MAX_NAME} characters), not {name!r}")
    return name


def checked_text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{what} must be a name or a formula, as text, not {value!r}")
    return " ".join(value.split())


def is_word(text: str) -> bool:
    return re.fullmatch(r"[^\W\d]\w*|[a-zA-Z]{2,}(?:[- ][a-zA-Z]{2,})+", text) is not None
