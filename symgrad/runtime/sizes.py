"""What named sizes must satisfy, and what an input must hold where it serves as a subscript."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Formulas = dict[str, Callable[[dict[str, Any]], Any]]  # of the named values
LookUp = tuple[str, tuple[tuple[Any, ...], ...], Any]  # an input, slices of it, and the length of what they index


def with_derived(n: dict[str, Any], derived: Formulas, demands: Formulas) -> dict[str, Any]:
    """The named values, with those that follow from them."""
    n = dict(n)
    for name, formula in derived.items():
        n[name] = formula(n)
    for demand, holds in demands.items():
        if not holds(n):
            values = (f"{name} is {n[name]}" for name in dict.fromkeys(re.findall(r"\w+", demand)) if name in n)
            raise ValueError(f"the sizes do not fit the equations: {demand}, but {' and '.join(values)}")
    return n


def check_look_up(name: str, array: np.ndarray, look_up: LookUp, n: Mapping[str, Any], first: int = 0) -> None:
    """An axis before the look-up's own counts the rows, from `first`."""
    slices, size = [slice(*(n.get(end, end) for end in each)) for each in look_up[1]], n.get(look_up[2], look_up[2])
    if size > 2 ** (np.finfo(array.dtype).nmant + 1):
        raise ValueError(f"{array.dtype} cannot tell {size:,} places apart; compile with dtype='float64'")
    rows = array.ndim - len(slices)
    used = array[(..., *slices)]
    if used.size and not (used.min() >= 0 and used.max() < size and (np.trunc(used) == used).all()):
        bad = np.argwhere(~((used >= 0) & (used < size) & (np.trunc(used) == used)))[0].tolist()
        place = [first + row for row in bad[:rows]] + [
            each.start + each.step * k for each, k in zip(slices, bad[rows:])
        ]
        raise ValueError(
            f"{name}{place or ''} is {used[tuple(bad)]:.9g}, but is used as an index, "
            f"so it must be a whole number from 0 to {size - 1}"
        )
