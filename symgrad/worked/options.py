"""The options of a derivation's pages and values."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypedDict

from symgrad.calculus.optimisers import UPDATES
from symgrad.language.catalogue import unknown

At = Mapping[str, Any] | str
DIGITS, MOST_DIGITS = 6, 15


class ValueOptions(TypedDict, total=False):
    optimizer: str
    random: bool
    seed: int | None
    learning_rate: float | None


class PageOptions(ValueOptions, total=False):
    counts: bool
    at: At | None
    digits: int | None
    question: bool


def checked(options: Mapping[str, Any], kind: type, has_values: bool) -> Any:
    """With the default optimiser and digits filled in."""
    for name, value in options.items():
        if name not in kind.__annotations__:
            raise TypeError(str(unknown("option", name, tuple(kind.__annotations__))))
        if not has_values and name not in ("optimizer", "counts") and value is not None and value is not False:
            raise ValueError(f"--{name.replace('_', '-')} goes with values, given by --at")
    optimizer, digits, seed = options.get("optimizer", "sgd"), options.get("digits"), options.get("seed")
    if optimizer not in UPDATES:
        raise unknown("optimizer", str(optimizer), tuple(UPDATES))
    for name, value, least, most in (("digits", digits, 1, MOST_DIGITS), ("the seed", seed, 0, 2**64 - 1)):
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if value is not None and not (is_whole and least <= int(value) <= most):
            raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r:.60}")
    return {**options, "optimizer": optimizer, "digits": int(digits or DIGITS)}
