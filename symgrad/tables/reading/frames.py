"""A data frame, an Arrow table or a dict of columns, as blocks of rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.tables.reading import names, times
from symgrad.tables.reading.blocks import BLOCK_CELLS, FEWEST_ROWS, MOST_ROWS, Block, Source
from symgrad.tables.reading.cells import plain
from symgrad.tables.reading.series import Series, is_number, library, series_of


def is_frame(table: Any) -> bool:
    """Asking a lazy frame for its columns would make it work."""
    if isinstance(table, Frame):
        return True
    if isinstance(table, np.ndarray):
        return table.dtype.names is not None
    if library(table) == "pandas":
        return table.ndim == 2
    if hasattr(type(table), "toarray"):  # one of SciPy's sparse types is a dict
        return False
    return isinstance(table, Mapping) or "columns" in dir(table) or hasattr(type(table), "read_all")


def columns_of(table: Any) -> tuple[list[Any], Callable[[int], Any]]:
    """A frame's names, and a way to fetch a column by its position, since names may recur."""
    home = library(table)
    if isinstance(table, Frame):
        return table.names, table.columns.__getitem__
    if home == "pandas":
        return list(table.columns), lambda position: table.iloc[:, position]
    if home == "polars":
        table = table.collect() if hasattr(table, "collect") else table
        return table.columns, table.to_series
    if home == "pyarrow":
        table = table.read_all() if hasattr(table, "read_all") else table
        return table.column_names, table.column
    if hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__array__"):  # such as a result of DuckDB's
        import pyarrow

        return columns_of(pyarrow.table(table))
    given = list(
        table if isinstance(table, Mapping) else table.dtype.names if isinstance(table, np.ndarray) else table.columns
    )
    return given, lambda position: table[given[position]]


class Frame(Source):
    """It stands in for a file's path, so `str` and `name` give its title. With `wanted`, it has only those columns.

    `table` may also be a pair such as `columns_of` gives.
    """

    def __init__(self, table: Any, title: str = "X", wanted: Sequence[str] | None = None) -> None:
        self.title = self.name = title
        self._notes: list[str] = []
        given, fetch = table if isinstance(table, tuple) else columns_of(table)
        self.names = names.header(map(str, given))
        if library(table) == "pandas" and (index := [str(name) for name in table.index.names if name is not None]):
            cure = "reset_index() would make it one"
            self.advice = f"; its index, {names.listed(index)}, is not a column, and {cure}"
            self._notes += [f"The index of {title}, {names.listed(index)}, is not an input; {cure}."] * (not wanted)
        places = list(range(len(given)))
        if wanted:
            self.names, places = list(wanted), list(names.find(wanted, self.names, title, self.advice).values())
        if not places:
            raise ValueError(f"{title} has no columns")
        self.columns = [self._series(fetch(place), name) for place, name in zip(places, self.names)]
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError(f"the columns of {title} differ in length")
        self.expected_rows = len(self.columns[0])
        self.numeric, self.labelled = self._having("number", "duration"), self._having("boolean", "category")
        self.timed = dict.fromkeys(self._having("duration"), "duration") | dict.fromkeys(self._having("date"), "date")
        self.timed |= {i: "zoned" for i, column in enumerate(self.columns) if column.zoned}

    def __str__(self) -> str:
        return self.title

    def _series(self, column: Any, name: str) -> Series:
        if (series := series_of(column)) is None:
            raise ValueError(f"column {names.quoted(name)} of {self.title} must have one cell a row")
        return series

    def _having(self, *kinds: str) -> frozenset[int]:
        return frozenset(i for i, column in enumerate(self.columns) if column.kind in kinds)

    def notes(self) -> list[str]:
        return list(self._notes)

    def blocks(self) -> Iterator[Block]:
        step = min(max(FEWEST_ROWS, BLOCK_CELLS // len(self.names)), MOST_ROWS)
        for start in range(0, self.expected_rows, step):
            yield _Rows(self, slice(start, start + step))


Table = Path | Frame


def text(cell: Any) -> str:
    """A cell as a CSV file would have it. None, NaN and the gaps of pandas are empty."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = times.microseconds(np.array(cell)).item()
    written = str(cell)
    if isinstance(cell, datetime):
        return written.removesuffix(" 00:00:00")
    return "" if written in ("None", "nan", "NaN", "NaT", "<NA>") else written


@dataclass
class _Rows(Block):
    frame: Frame
    rows: slice

    def _coded(self, position: int) -> tuple[np.ndarray, list[Any]]:
        if (column := self.frame.columns[position]).kind == "nested":
            fault = "holds lists, records or complex numbers; give each part a column, or leave it out with --ignore"
            raise ValueError(f"column {names.quoted(self.frame.names[position])} of {self.frame} {fault}")
        return column.coded(self.rows)

    def coded(self, positions: Sequence[int]) -> Iterator[tuple[np.ndarray, list[str]]]:
        for codes, different in map(self._coded, positions):
            yield codes, list(map(text, different))

    def texts(self, positions: Sequence[int], rows: Sequence[np.ndarray] | None = None) -> Iterator[list[str]]:
        for k, (codes, different) in enumerate(self.coded(positions)):
            yield np.array(different, object)[codes if rows is None else codes[rows[k]]].tolist()

    def numbers(self, positions: Sequence[int], decimal: str | None) -> list[np.ndarray]:
        return [self._numbers(position, decimal) for position in positions]

    def _numbers(self, position: int, decimal: str | None) -> np.ndarray:
        if (column := self.frame.columns[position]).kind == "number":
            return column.numbers(self.rows)
        codes, different = self._coded(position)
        if column.kind == "boolean":
            return np.array([float(cell) if text(cell) else math.nan for cell in different])[codes]
        # A number has no spelling, so it is the same under any decimal mark.
        return np.array([plain(text(cell), "." if is_number(type(cell)) else decimal) for cell in different])[codes]

    def times(self, position: int) -> np.ndarray:
        column = self.frame.columns[position]
        if column.kind == "duration":
            return times.hours(column.times(self.rows))
        return times.days(column.times(self.rows), column.times(self.rows, local=True) if column.zoned else None)

    def place(self, row: int) -> str:
        return f"{self.frame}, row {self.rows.start + row}"
