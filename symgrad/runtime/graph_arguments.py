"""Checking the arguments of a graph's module, and saying what is wrong with them."""

from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np

from symgrad.runtime.caching import jit

Shapes = Mapping[str, tuple[int | str, ...]]


def compiled_for(function: Any, shapes: Shapes, dtype: np.dtype) -> Callable[..., Any]:
    """The one compilation of `function`. It checks no types, so its arguments must come from `checked`."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    real = numba.from_dtype(dtype)
    arrays = (numba.types.Array(real, len(shape), "C", readonly=True) if shape else real for shape in shapes.values())
    return function.compile(tuple(arrays))


def checked(value: Any, dtype: np.dtype, axes: int) -> Any:
    """`value` as a scalar or a contiguous array, with no copy if it is one. A LookupError stands for any fault."""
    try:
        array = np.asarray(value)
        # An array of objects may hold numbers. Complex numbers, text and dates are never cast.
        if array.dtype is not dtype:
            array = array.astype(dtype, "C", "unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError, OverflowError):
        raise LookupError from None
    if array.ndim != axes:
        raise LookupError
    return np.ascontiguousarray(array) if axes else array[()]


def read_only(value: Any) -> Any:
    """A view that cannot be written to, since Numba compiles once for each kind of array that it is given."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@jit
def finite(array: np.ndarray) -> bool:
    every = True
    for value in array.flat:
        every &= abs(value) < np.inf
    return every


def explain(given: Mapping[str, Any], shapes: Shapes, least: Mapping[str, int], dtype: np.dtype) -> None:
    """Raise a ValueError for the first fault in the arguments."""
    for fault, names in (("is missing", shapes.keys() - given), ("was also given", given.keys() - shapes)):
        if names:
            raise ValueError(f"value_and_grad takes {', '.join(shapes)}, and {min(names)} {fault}") from None
    sizes: dict[int | str, tuple[int, str]] = {}
    for name, shape in shapes.items():
        try:
            array = checked(given[name], dtype, np.ndim(given[name]))
        except (LookupError, ValueError):
            raise ValueError(f"{name} must be an array of real numbers") from None
        wanted = f"have shape {shape}".replace("'", "") if shape else "be a scalar"
        fault = f"{name} must {wanted}, but has shape {array.shape}"
        if array.ndim != len(shape) or any(isinstance(size, int) and size != n for size, n in zip(shape, array.shape)):
            raise ValueError(fault) from None
        for size, length in zip(shape, array.shape):
            known, source = sizes.setdefault(size, (length, f"{name}, of shape {array.shape}"))
            if length != known:
                raise ValueError(f"{fault}; {size} is {known} in {source}") from None
            if length < least.get(str(size), 1):
                raise ValueError(f"{fault}; {size} must be at least {least.get(str(size), 1)}") from None
        if not np.isfinite(array).all():
            place = np.argwhere(~np.isfinite(array))[0].tolist()
            what = "NaN" if np.isnan(array[tuple(place)]) else f"infinite in {dtype}"
            row = f" in row {place[0]}" if place else ""
            raise ValueError(f"{name} must be finite, but{row} {name}{place or ''} is {what}") from None


def interruption(error: SystemError) -> BaseException:
    """The KeyboardInterrupt behind an error, or else the error."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, KeyboardInterrupt):
        cause = cause.__cause__
    return cause or error
