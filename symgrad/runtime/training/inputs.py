"""Checks at the door. Compiled code trusts its arrays, so nothing reaches it but through here."""

import math
import numbers
import reprlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgrad.runtime.properties import ROUNDING, as_array, check_property
from symgrad.runtime.sizes import check_look_up
from symgrad.runtime.training.augment import PART
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import Layout
from symgrad.runtime.training.prediction import scanner

MOST_ROWS = 2**31 - 1


def whole_number(name: str, value: Any, least: int, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        too_large = isinstance(value, numbers.Integral) and int(value) > most
        limit = f"from {least} to {most:,}" if too_large or most < 2**62 else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {limit}, not {reprlib.repr(value)}")
    return int(value)


def real_number(name: str, value: Any, below: float = math.inf, positive: bool = False) -> float:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        real = False
    if not (real and 0 <= float(value) < below) or (positive and not value):
        limits = ("above 0" if positive else "of at least 0") + (f" and below {below:g}" if below < math.inf else "")
        raise ValueError(f"{name} must be a number {limits}, not {reprlib.repr(value)}")
    return float(value)


def refuse_rows(name: str, bad: np.ndarray, problem: str, values: np.ndarray, first: int = 0) -> None:
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        part = "entry" if values.ndim == 1 and name != "sample_weight" else "row"
        raise ValueError(f"{name} has {values[place]:.7g} in {part} {first + int(place[0])}: {problem}")


def is_packed(array: np.ndarray) -> bool:
    """Whether it lies as a new array would. NumPy's flags overlook the stride of an axis of length 1."""
    strides = tuple(array.itemsize * math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim))
    return array.flags.aligned and array.strides == strides


def as_finite(name: str, array: np.ndarray, first: int = 0) -> np.ndarray:
    """The array in the module's type and in C order. Its rows are numbered from `first`."""
    converted = array
    if array.dtype != declared().real or not is_packed(array):
        with np.errstate(over="ignore"):
            converted = np.array(array, declared().real, order="C")
    if not scanner()(converted, converted.size):
        refuse_rows(name, ~np.isfinite(converted), f"every value must be finite in {converted.dtype}", array, first)
    return converted


def checked_theta(layout: Layout, theta: Any, name: str = "theta") -> np.ndarray:
    theta = as_array(name, theta)
    if theta.shape != (layout.size,):
        raise ValueError(f"{name} must have shape ({layout.size},), not {theta.shape}")
    return as_finite(name, theta)


def as_rows(name: str, values: Any, shape: tuple[int, ...], count: int | None = None) -> np.ndarray:
    """A flat row for each example. They may come flat, or in their shape, with or without its axes of length 1."""
    array, width = as_array(name, values), math.prod(shape)
    shaped = array.shape[1:] in (shape, (width,), tuple(length for length in shape if length != 1))
    if not (array.ndim and shaped) or count not in (None, len(array)):
        wanted = [f"({', '.join(map(str, (count or 'rows', *each)))})" for each in (shape, (width,)) if each]
        raise ValueError(f"{name} must have shape {' or '.join(dict.fromkeys(wanted))}, not {array.shape}")
    rows = array.reshape(len(array), width)
    if not 0 < len(rows) <= MOST_ROWS:
        raise ValueError(
            f"{name} has {len(rows):,} rows, over the limit of {MOST_ROWS:,}" if len(rows) else f"{name} has no rows"
        )
    return rows


def check_entries(layout: Layout, of: str, name: str, rows: np.ndarray) -> None:
    """That they suit their look-ups, and have their declared property. `of` is "x" or "y"."""
    look_ups, wanted = [each for each in declared().look_ups if each[0] == of], declared().properties.get(of)
    if not (look_ups or wanted):
        return
    step = PART // rows.shape[1] + 1 if rows.size else 1
    for start in range(0, len(rows), step):
        part = rows[start : start + step].reshape(-1, *layout.shapes[of])
        for look_up in look_ups:
            check_look_up(name, part, look_up, layout.n, declared().real, start)
        if wanted:
            check_property(name, part, wanted, start)


def checked_targets(name: str, y: Any, shape: tuple[int, ...], count: int) -> tuple[np.ndarray, bool]:
    """y, and whether it holds class numbers."""
    if declared().target == "none":
        return np.empty((count, 0), declared().real), False
    if y is None:
        raise ValueError(f"{name} is needed, since the cost reads it")
    y, target, width = as_array(name, y), declared().target, math.prod(shape)
    labels = target == "classes" and y.shape[1:] in ((), (1,))
    given = as_rows(name, y, (1,) if labels else shape, count)
    y = as_finite(name, given)
    if labels:
        bad = (given < 0) | (given >= width)
        bad = bad | (given != np.floor(given)) if given.dtype.kind == "f" else bad
        refuse_rows(name, bad, f"class numbers are whole, from 0 to {width - 1}", given)
    elif target in ("classes", "unit"):
        refuse_rows(name, (y < 0) | (y > 1), "probabilities are from 0 to 1", y)
        if target == "classes":
            sums = y.sum(axis=1, keepdims=True, dtype=np.float64)
            refuse_rows(f"the sum of {name}", abs(sums - 1) > ROUNDING, "a row of probabilities must sum to 1", sums)
    elif target == "counts":
        refuse_rows(name, y < 0, "counts cannot be negative", y)
    return y, labels


@dataclass(frozen=True)
class Sample:
    """Checked examples, of which those numbered in `rows` are used. None of those has the weight 0."""

    X: np.ndarray
    y: np.ndarray
    labels: bool
    weights: np.ndarray | None
    rows: np.ndarray

    def only(self, rows: np.ndarray) -> "Sample":
        return replace(self, rows=np.ascontiguousarray(rows, np.int32))

    @property
    def weight(self) -> float:
        return len(self.rows) if self.weights is None else float(self.weights[self.rows].sum())


def checked_sample(layout: Layout, X: Any, y: Any, sample_weight: Any = None, of: str = "") -> Sample:
    given = as_rows(f"{of}X", X, layout.shapes["x"])
    X = as_finite(f"{of}X", given)
    y, labels = checked_targets(f"{of}y", y, layout.shapes["y"], len(X))
    check_entries(layout, "x", f"{of}X", given)
    if not labels:
        check_entries(layout, "y", f"{of}y", y)
    rows: np.ndarray = np.arange(len(X), dtype=np.int32)
    if sample_weight is not None:
        weights = np.require(as_rows(f"{of}sample_weight", sample_weight, (1,), len(X)), np.float64, ["C", "A"])
        refuse_rows(
            f"{of}sample_weight",
            ~((weights >= 0) & (weights < math.inf)),
            "a weight is finite, and not negative",
            weights,
        )
        if not 0 < weights.max() < 1e30:
            raise ValueError(f"{of}sample_weight must be below 1e30, and its weights cannot all be zero")
        sample_weight = weights[:, 0]
        rows = rows[sample_weight > 0]  # multiplying by 0 would not undo an overflow
    return Sample(X, y, labels, sample_weight, rows)


def checked_masks(layout: Layout, masks: Any, sample: Sample) -> np.ndarray:
    """The masks side by side, scaled by 1/(1 − φ), then the noise. If none is given, one row serves every example."""
    dropouts = {dropout.site: dropout for dropout in declared().dropouts.values()}
    shapes = {site: dropout.shape for site, dropout in dropouts.items()} | declared().noises
    masks = {} if masks is None else masks
    if not isinstance(masks, Mapping):
        raise ValueError('masks must be a dict, such as {"h1": zeros_and_ones}')
    if unknown := [site for site in masks if site not in shapes]:
        raise ValueError(f"there is no dropout on {unknown[0]!r}; it is on: {', '.join(shapes) or 'nothing'}")
    columns = [np.empty((len(sample.X) if masks else 1, 0))]
    for site, shape in zip(shapes, map(layout.lengths, shapes.values())):
        mask = np.full((len(columns[0]), *shape), float(site in dropouts))
        if site in masks:
            given = as_array(f"mask {site}", masks[site])
            if given.shape not in (shape, mask.shape):
                raise ValueError(f"mask {site} must have shape {mask.shape}, not {given.shape}")
            mask[...] = given if site in dropouts else as_finite(f"mask {site}", np.atleast_1d(given))
        if site in masks and site in dropouts:
            refuse_rows(f"mask {site}", (mask != 0) & (mask != 1), "a mask holds zeros and ones", mask)
            mask /= 1 - layout.value(dropouts[site].rate)
        columns.append(mask.reshape(len(mask), -1))
    return np.concatenate(columns, axis=1, dtype=declared().real)[sample.rows if masks else [0]]
