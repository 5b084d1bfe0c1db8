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


def check_look_up(name: str, array: Any, look_up: LookUp, n: Mapping[str, Any], dtype: Any, first: int = 0) -> None:
    """An axis before the look-up's own counts the rows, from `first`. The code will hold the numbers as `dtype`."""
    slices, size = [slice(*(n.get(end, end) for end in each)) for each in look_up[1]], n.get(look_up[2], look_up[2])
    if size > 2 ** (np.finfo(dtype).nmant + 1):
        raise ValueError(f"{np.dtype(dtype)} cannot tell {size:,} places apart; compile with dtype='float64'")
    used = array[(..., *slices)]
    good = (used >= 0) & (used < size) & (used.dtype.kind != "f" or np.trunc(used) == used)
    if not good.all():
        bad = np.argwhere(~good)[0].tolist()
        place = [each.start + each.step * k for each, k in zip(slices, bad)]
        where = f" in row {first + bad[0]}" if array.ndim > len(slices) else f" at {place}" * bool(place)
        raise ValueError(
            f"{name} has {used[tuple(bad)]:.15g}{where}: it is used as an index, "
            f"so it must be a whole number from 0 to {size - 1}"
        )
