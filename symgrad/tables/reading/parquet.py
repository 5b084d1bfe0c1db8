"""A Parquet file as blocks of rows."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from symgrad.tables.reading import arrow_schema, names, times
from symgrad.tables.reading.blocks import BLOCK_CELLS, MOST_ROWS, Block, Source
from symgrad.tables.reading.cells import plain
from symgrad.tables.reading.columns import floats

_FILE = "read_parquet($file, hive_partitioning = false)"
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
_NUMPY = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE")  # these come fastest without a cast
_SHORT = re.compile(r"U?(TINY|SMALL)INT")
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
_COLUMNS_A_QUERY = 2000  # DuckDB takes memory for 2,048 rows of each, and time that grows faster than their number


class ParquetFile(Source):
    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.path, self.title, self.connection = path, str(path), connection
        connection.execute("SET parquet_metadata_cache = true").fetchall()
        described = self.query(f"DESCRIBE SELECT * FROM {_FILE}")
        self.names = names.header(described["column_name"])
        self.types = list(described["column_type"])
        self.numeric = frozenset(i for i, kind in enumerate(self.types) if _NUMERIC.fullmatch(kind))
        self.expected_rows = int(self.query(f"SELECT count(*) AS n FROM {_FILE}")["n"][0])
        self.zones, self.units = self._zones_and_units()
        durations = [*self.units, *(i for i, kind in enumerate(self.types) if kind == "INTERVAL")]
        self.timed = dict.fromkeys(durations, "duration") | dict.fromkeys(self.zones, "zoned")

    def _zones_and_units(self) -> tuple[dict[int, str], dict[int, str]]:
        found = self.query("SELECT value FROM parquet_kv_metadata($file) WHERE key = 'ARROW:schema'::BLOB")["value"]
        zones, units = arrow_schema.zones_and_units(bytes(found[0]), len(self.names)) if len(found) else ({}, {})
        known = self.connection.execute("SELECT name FROM pg_timezone_names()").fetchall() if zones else []
        zones = {i: zone for i, zone in zones.items() if (zone,) in known or _OFFSET.fullmatch(zone)}
        return (
            {i: zone for i, zone in zones.items() if self.types[i].endswith(("TIME ZONE", "TZ_NS"))},
            {i: unit for i, unit in units.items() if self.types[i] == "BIGINT"},
        )

    def query(self, sql: str, **values: str) -> dict[str, np.ndarray]:
        # An absolute path is never a URL, and an escaped one matches only itself.
        file = glob.escape(str(self.path.resolve()))
        try:
            return self.connection.execute(sql, {"file": file, **values}).fetchnumpy()
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, UnicodeError) as error:
            raise ValueError(f"cannot read {self.path} as Parquet: {str(error).splitlines()[0]}") from None

    def blocks(self) -> Iterator[Block]:
        # A number takes an eighth of a string's memory. Blocks that cut across row groups decode them twice.
        sizes = [
            64 if i not in self.numeric else 4 if _SHORT.fullmatch(kind) else 8 for i, kind in enumerate(self.types)
        ]
        step = min(64 * BLOCK_CELLS // sum(sizes) + 1, MOST_ROWS)
        for start in range(0, self.expected_rows, step):
            yield _Rows(self, start, step)


@dataclass
class _Rows(Block):
    file: ParquetFile
    start: int
    count: int

    def _fetch(self, expressions: Sequence[str], **values: str) -> Iterator[np.ndarray]:
        columns = ", ".join(f"c{i}" for i in range(len(self.file.names)))
        rows = f"file_row_number >= {self.start} AND file_row_number < {self.start + self.count}"
        for first in range(0, len(expressions), _COLUMNS_A_QUERY):
            select = ", ".join(f"{each} AS r{i}" for i, each in enumerate(expressions[first:][:_COLUMNS_A_QUERY]))
            yield from self.file.query(
                f"SELECT {select} FROM {_FILE} AS file({columns}) WHERE {rows}", **values
            ).values()

    def texts(self, positions: Sequence[int], rows: Sequence[np.ndarray] | None = None) -> Iterator[list[str]]:
        for k, column in enumerate(self._fetch([f"coalesce(c{i}::VARCHAR, '')" for i in positions])):
            yield (column if rows is None else column[rows[k]]).tolist()

    def numbers(self, positions: Sequence[int], decimal: str | None) -> list[np.ndarray]:
        numeric, types = self.file.numeric, self.file.types
        typed = self._fetch(
            [f"c{i}" + "::DOUBLE" * (not _NUMPY.fullmatch(types[i])) for i in positions if i in numeric]
        )
        texts = self.texts([i for i in positions if i not in numeric])
        spelt = (np.array([plain(cell, decimal) for cell in column]) for column in texts)
        return [floats(next(typed)) if i in numeric else next(spelt) for i in positions]

    def times(self, position: int) -> np.ndarray:
        column = f"c{position}"
        if unit := self.file.units.get(position):
            return times.hours(self._typed(column, f"m8[{unit}]"))
        if not (zone := self.file.zones.get(position)):
            return times.hours(self._typed(f"epoch_us({column})", "m8[us]"))
        utc = self._typed(f"epoch_us({column})", "M8[us]")
        if offset := _OFFSET.fullmatch(zone):
            sign, hours, minutes = offset.groups()
            return times.days(utc, utc + np.timedelta64(int(f"{sign}1") * (60 * int(hours) + int(minutes)), "m"))
        return times.days(utc, self._typed(f"epoch_us(timezone($zone, {column}))", "M8[us]", zone=zone))

    def _typed(self, whole_numbers: str, dtype: str, **values: str) -> np.ndarray:
        return np.ma.filled(next(self._fetch([whole_numbers], **values)), np.iinfo(np.int64).min).view(dtype)  # NaT

    def place(self, row: int) -> str:
        return f"{self.file.path}, row {self.start + row + 1}"
