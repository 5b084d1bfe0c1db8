"""Which rows train, and which validate."""

from typing import Any

import numpy as np

from symgrad.runtime.properties import as_array
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.inputs import MOST_ROWS, Sample, real_number, whole_number


def split(n: int, share: float, seed: int | None, labels: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the training rows and of the validation rows, each in rising order.

    Every class gives its share, but at least one row, and keeps at least one.
    """
    n, share = whole_number("n", n, 1, MOST_ROWS), real_number("share", share, below=1)
    order = np.random.default_rng(None if seed is None else [whole_number("seed", seed, 0, 2**64 - 1), 1]).permutation(
        n
    )
    sizes = np.array([n])
    if labels is not None:
        labels = np.ravel(labels)
        if len(labels) != n:
            raise ValueError(f"split needs {n} labels, not {len(labels)}")
        order = order[np.argsort(labels[order], kind="stable")]
        sizes = np.unique(labels, return_counts=True)[1]
    held = np.zeros(n, bool)
    for start, size in zip(np.cumsum(sizes) - sizes, sizes):
        held[order[start : start + min(max(round(share * size), share > 0), size - 1)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def classes_of(sample: Sample, rows: np.ndarray) -> np.ndarray | None:
    if sample.labels:
        return sample.y[rows, 0]
    if declared().target == "classes":
        return sample.y.argmax(axis=1)[rows]
    return sample.y[rows, 0] > 0.5 if declared().target == "unit" and sample.y.shape[1] == 1 else None


def held_rows(sample: Sample, share: float, seed: int) -> np.ndarray:
    """A validation share."""
    rows = sample.rows
    return rows[split(len(rows), share, seed, classes_of(sample, rows))[1]] if share and len(rows) else rows[:0]


def without(sample: Sample, held: np.ndarray) -> Sample:
    if not len(held):
        return sample
    kept = np.ones(len(sample.X), bool)
    kept[held] = False
    return sample.only(sample.rows[kept[sample.rows]])


def chosen_rows(sample: Sample, rows: Any) -> Sample:
    if rows is None:
        return sample
    rows = as_array("rows", rows)
    if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(sample.X):
        raise ValueError(f"rows must be a list of row numbers, from 0 to {len(sample.X) - 1}")
    if np.bincount(rows.astype(np.intp)).max() > 1:
        raise ValueError("rows names a row twice; use sample_weight to count a row more than once")
    if sample.weights is not None and not len(rows := rows[sample.weights[rows] > 0]):
        raise ValueError("sample_weight is zero for all the rows that are used")
    return sample.only(rows)
