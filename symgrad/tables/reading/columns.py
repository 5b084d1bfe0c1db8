"""A table's columns in memory. Numbers and dates are arrays with NaN for a missing value; text is `Labels`.

Dates are as `cells.days` gives them, and are real unless some have a zone other than UTC.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symgrad.tables.reading.cells import identity


@dataclass(frozen=True)
class Labels:
    """Row i holds `labels[codes[i]]`, or nothing if its code is -1."""

    codes: np.ndarray
    labels: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Labels":
        return Labels(self.codes[rows], self.labels)

    def mapped(self, values: Sequence[float] | np.ndarray, missing: float) -> np.ndarray:
        """For each row, the value that stands for its label."""
        return np.append(np.asarray(values, dtype=type(missing)), missing)[self.codes]

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))

    def without(self, empty: Collection[str]) -> "Labels":
        """The column, with these labels counted as nothing."""
        kept = np.array([label not in empty for label in self.labels], dtype=bool)
        if kept.all():
            return self
        codes = self.mapped(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(self.codes.dtype)
        return Labels(codes, [label for label in self.labels if label not in empty])


Column = np.ndarray | Labels


def absent(column: Column) -> np.ndarray:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def distinct(texts: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the different cells, and those cells in order of appearance."""
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(positions.__getitem__, texts), np.int32, len(texts)), list(positions)


def floats(column: np.ndarray) -> np.ndarray:
    """Numbers in the smallest type that holds them all, with NaN for a gap."""
    short = np.result_type(column, np.float32) == np.float32
    return np.ma.filled(column.astype(np.float32 if short else np.float64, copy=False), np.nan)


def narrowed(values: np.ndarray) -> np.ndarray:
    """The values in float32, unless that would blur their differences, as it does for 1e9 + (1, 2, 3)."""
    if values.dtype == np.float32:
        return values
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    size = max(-low, high)
    if size > 2**24:  # where float32 starts to skip whole numbers
        return values
    narrow = values.astype(np.float32)
    return narrow if 1e-30 < size < 16 * (high - low) or np.array_equal(narrow, values, equal_nan=True) else values


class Growing:
    """A column that gains a block at a time. A list of blocks, joined at the end, would take twice the memory."""

    def __init__(self, expected: int) -> None:
        self.values, self.rows, self.expected = np.empty(0, np.int8), 0, expected
        self.labels: list[str] = []
        self.codes: dict[str, int] | None = None

    def add(self, block: Column) -> None:
        if not isinstance(block, Labels) and self.codes is not None:
            # The blocks before a column's first value come as labels such as NA, whatever its kind.
            self.codes, self.values = None, np.full(self.rows, np.nan, np.float32)
        if isinstance(block, Labels):
            self.codes = self.codes or {}
            for label in block.labels:
                if self.codes.setdefault(identity(label), len(self.labels)) == len(self.labels):
                    self.labels.append(label)
            codes = block.mapped([self.codes[identity(label)] for label in block.labels], -1)
            block = codes.astype(np.min_scalar_type(-len(self.labels) - 1))
        end, dtype = self.rows + len(block), np.result_type(self.values, block)
        if end > len(self.values) or dtype != self.values.dtype:
            room = self.expected if end <= self.expected else 2 * end
            earlier, self.values = self.values[: self.rows], np.empty(room, dtype)
            self.values[: self.rows] = earlier
        self.values[self.rows : end], self.rows = block, end

    def column(self) -> Column:
        return self.values[: self.rows] if self.codes is None else Labels(self.values[: self.rows], self.labels)
