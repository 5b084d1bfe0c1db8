"""Refusing an argument that is no array of real numbers, or lacks the property which it was declared to have."""

from typing import Any

import numpy as np

ROUNDING = 1e-5  # wide enough for numbers that were worked out in float32


def as_array(name: str, values: Any) -> np.ndarray:
    """The values as an array of some real type, copied only if they are not one already."""
    if getattr(values, "_mask", None) is not None and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    try:
        array = np.asarray(values)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a dense array of real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def check_property(name: str, array: Any, property: str, first: int = 0) -> None:
    """The first axis is numbered from `first`. NaN is left to the test for finite numbers."""
    array = np.asarray(array)

    def fault(bad: Any) -> tuple[int, ...]:
        return tuple(np.argwhere(bad)[0].tolist())

    def part(place: tuple[int, ...]) -> str:
        return f"{name}{[place[0] + first, *place[1:]]}" if place else name

    def refusal(found: str) -> ValueError:
        return ValueError(f"{name} is declared {property}, but {found}")

    with np.errstate(all="ignore"):
        if property == "symmetric":
            mirror = array.swapaxes(-1, -2)
            if (array == mirror).all():
                return
            gaps = abs(np.subtract(array, mirror, dtype=np.float64))
            if (bad := gaps > ROUNDING * abs(array).max(axis=(-2, -1), keepdims=True)).any():
                at = fault(bad)
                raise refusal(
                    f"{part(at)} is {array[at]:.7g} and {part((*at[:-2], at[-1], at[-2]))} is {mirror[at]:.7g}"
                )
            return
        if (bad := (array < 0) | (array > 0) & (array != 1) if property == "onehot" else array < -ROUNDING).any():
            raise refusal(f"{part(fault(bad))} is {array[fault(bad)]:.7g}")
        sums = array.sum(axis=-1, dtype=np.float64)
        if (bad := abs(sums - 1) > ROUNDING).any():
            raise refusal(f"{part(fault(bad))} sums to {sums[fault(bad)]:.7g}, not 1")
