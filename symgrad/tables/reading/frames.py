"""A data frame, or a dict of columns, as blocks of rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from symgrad.tables.reading import names
from symgrad.tables.reading.blocks import BLOCK_CELLS, FEWEST_ROWS, Block, Source
from symgrad.tables.reading.cells import plain


class Frame(Source):
    title = "X"

    def __init__(self, table: Any, wanted: Sequence[str]) -> None:
        given = list(table if isinstance(table, Mapping) else table.columns)
        places = names.find(wanted, names.header(map(str, given)), self.title)
        self.names, self.columns = list(wanted), [_array(table[given[places[name]]], name) for name in wanted]
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError("the columns of X differ in length")
        self.numeric = frozenset(i for i, column in enumerate(self.columns) if column.dtype.kind in "iuf")
        self.expected_rows = len(self.columns[0])

    def blocks(self) -> Iterator[Block]:
        step = max(FEWEST_ROWS, BLOCK_CELLS // len(self.names))
        for start in range(0, self.expected_rows, step):
            yield _Rows(self, slice(start, start + step))


def _array(column: Any, name: str) -> np.ndarray:
    # NumPy would change the cells of a list that mixes types, and pandas turns whole numbers beside a gap into floats.
    exact = isinstance(getattr(column, "dtype", None), np.dtype)
    array = np.asarray(column) if exact else np.fromiter(column, object)
    if array.ndim != 1:
        raise ValueError(f"column {names.quoted(name)} of X must have one cell a row")
    return array


def _number(cell: Any, decimal: str | None) -> float:
    """A number has no spelling, so it is the same under any decimal mark."""
    return float(cell) if isinstance(cell, Real | Decimal) else plain(_text(cell), decimal)


def _text(cell: Any) -> str:
    """None, NaN and the gaps of pandas are empty."""
    text = str(cell)
    return "" if not isinstance(cell, str) and text in ("None", "nan", "NaT", "<NA>") else text


@dataclass
class _Rows(Block):
    frame: Frame
    rows: slice

    def texts(self, positions: Sequence[int], rows: Sequence[np.ndarray] | None = None) -> Iterator[list[str]]:
        for k, position in enumerate(positions):
            column = self.frame.columns[position][self.rows]
            yield list(map(_text, column if rows is None else column[rows[k]]))

    def numbers(self, positions: Sequence[int], decimal: str | None) -> list[np.ndarray]:
        columns = [self.frame.columns[position][self.rows] for position in positions]
        return [
            np.array(column if position in self.frame.numeric else [_number(cell, decimal) for cell in column], float)
            for position, column in zip(positions, columns)
        ]

    def place(self, row: int) -> str:
        return f"X, row {self.rows.start + row}"
