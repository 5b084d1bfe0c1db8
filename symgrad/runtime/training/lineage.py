"""What a run remembers of its rows and its objective, so that a later one can tell what has changed."""

import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.objects import array_fields
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT32, INT64, Value, call, convert, maximum, stage, suffix, wide
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.holdout import classes_of, held_rows
from symgrad.runtime.training.inputs import Sample
from symgrad.runtime.training.layout import Layout

WORDS_AHEAD = 1024


@lru_cache(maxsize=8)
def multipliers(count: int) -> np.ndarray:
    return np.random.PCG64(0).random_raw(count) | np.uint64(1)


def weighted_sum(words: Pointer, factors: Pointer, count: Value) -> Value:
    """Modulo 2⁶⁴, so the width of a vector makes no difference."""
    total, whole = Variable(0), count & -stage.lanes
    for _ in when(whole > 0):
        sums = Variable(convert(0, wide(INT64)))
        for j in steps(0, whole, stage.lanes):
            (words + j + WORDS_AHEAD).prefetch(writing=False)
            sums.value += convert((words + j).load(), wide(INT64)) * (factors + j).load()
        total.value = call(f"llvm.vector.reduce.add.{suffix(wide(INT64))}", INT64, sums.value)
    for j in steps(whole, count):
        total.value += convert(words[j], INT64) * factors[j]
    return total.value


def mark_each(*arrays: Value) -> None:
    """The arrays are the marks, the numbers of the rows, the multipliers, and then X and y as 32-bit words."""
    (marks, _, _), (numbers, count, _), (factors, _, _), *tables = map(array_fields, arrays)
    for i in steps(0, count[0]):
        row, mark, factor = convert(Pointer(numbers, INT32)[i], INT64), Variable(0), Pointer(factors, INT64)
        for words, shape, _ in tables:
            mark.value += weighted_sum(Pointer(words, INT32) + row * shape[1], factor, shape[1])
            factor += shape[1]
        Pointer(marks, INT32)[row] = maximum(mark.value >> 32, 1)


@cache
def marker() -> Callable[..., int]:
    return exported(declared().real, mark_each, 0, objects=5, shared=True)


def row_marks(sample: Sample) -> np.ndarray:
    """A hash of each row's numbers, or 0 for a row that is not used."""
    X, y, marks = sample.X.view(np.uint32), sample.y.view(np.uint32), np.zeros(len(sample.X), np.uint32)
    marker()(marks, sample.rows, multipliers(X.shape[1] + y.shape[1]), X, y)
    return marks


def distinct(marks: np.ndarray) -> np.ndarray:
    """The marks, with equal ones told apart by their order."""
    order = np.argsort(marks, kind="stable")
    copies = np.empty(len(marks), np.int64)
    copies[order] = np.arange(len(marks)) - np.searchsorted(marks[order], marks[order])
    return copies << 32 | marks


def places_among(earlier: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The place of each used row among the earlier marks, or −1."""
    _, here, there = np.intersect1d(distinct(marks), distinct(earlier), assume_unique=True, return_indices=True)
    places = np.full(len(marks), -1)
    places[here] = there
    return np.where(marks, places, -1)


class Lineage:
    """`state` is that of the run that is resumed. What an older model file does not record counts as unchanged."""

    def __init__(self, layout: Layout, sample: Sample, augment: Any, state: dict[str, np.ndarray] | None) -> None:
        self.sample, self.earlier = sample, state or {}
        strengths = [(parameter.ridge, parameter.lasso) for parameter in declared().parameters.values()]
        rates = [float(rate) for site in declared().dropouts.values() if (rate := layout.value(site.rate))]
        varied = augment if getattr(augment, "_in_parts", False) else augment is None
        weights = b"" if sample.weights is None else sample.weights[sample.rows].data
        self.marks = row_marks(sample)
        self.record: dict[str, Any] = {
            "marks": self.marks,
            "penalties": np.array([layout.value(strength) for pair in strengths for strength in pair], np.float64),
            "objective": zlib.crc32(weights, zlib.crc32(repr((rates, varied)).encode())),
        }
        n = len(self.marks)
        self.same_rows = state is not None and state["n"].item() == n
        if self.same_rows and "marks" in self.earlier:
            self.same_rows = np.array_equal(self.earlier["marks"][:n], self.marks)
        if self.same_rows:
            self.record["marks"] = self.earlier.get("marks", self.marks)
        self.same_objective = self.same_rows and self.same("penalties") and self.same("objective")
        # Without the penalties, the validation cost would favour the weights that they have had least time to move.
        self.record["penalised"] = bool(np.any(self.earlier.get("penalised"))) or not self.same("penalties")

    def same(self, name: str) -> bool:
        return name not in self.earlier or np.array_equal(self.earlier[name], self.record[name])

    def held(self, share: float, seed: int) -> np.ndarray:
        """A validation share with no row that has been trained on: those held out before, and a share of the new."""
        sample, state = self.sample, self.earlier
        before = np.ravel(state.get("held", ()))
        if self.same_rows and state["validation"].item() == share and np.isin(before, sample.rows).all():
            return before
        wanted = held_rows(sample, share, seed)
        if not state or not len(wanted):
            return wanted
        rows, earlier = sample.rows, np.ravel(state.get("marks", np.zeros(0, np.uint32)))
        found = places_among(earlier, self.marks)[rows]
        # A row that is not found may be the one that had its number, corrected or scaled anew.
        vacant = ~np.isin(rows, found) & ~np.isin(rows, np.flatnonzero(earlier == 0)) & (rows < state["n"].item())
        for places in (np.where((found < 0) & vacant, rows, found), found)[not len(before) :]:
            new = held_rows(sample.only(rows[places < 0]), share, seed)
            if len(held := self.at_most(np.concatenate([rows[np.isin(places, before)], new]), wanted)):
                self.record["marks"] = np.concatenate([self.marks, self.gone(earlier, np.append(places, before))])
                return held
        raise ValueError(
            "all these rows have been trained on, so none can validate: pass validation=0, or rows of your own"
        )

    @staticmethod
    def gone(earlier: np.ndarray, accounted: np.ndarray) -> np.ndarray:
        """The marks of rows that were trained on and are now missing, since they may come back."""
        return earlier[(earlier != 0) & ~np.isin(np.arange(len(earlier)), accounted)]

    def at_most(self, offered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The first of the offered rows, with no more of any class than `wanted` has."""
        classes, needed = classes_of(self.sample, offered), classes_of(self.sample, wanted)
        if classes is None or needed is None:
            return offered[: len(wanted)]
        labels, counts = np.unique(needed, return_counts=True)
        return np.concatenate([offered[classes == label][:count] for label, count in zip(labels, counts)])
