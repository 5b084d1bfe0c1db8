"""A Parquet file as blocks of rows."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from symgrad.tables import names
from symgrad.tables.database import BLOCK_CELLS, Block

_FILE = "read_parquet($file, hive_partitioning = false)"
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
_ROW_GROUP = 122_880  # as DuckDB writes them


class ParquetFile:
    delimiter = None

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.path, self.connection = path, connection
        described = self.query(f"DESCRIBE SELECT * FROM {_FILE}")
        self.names = names.header(described["column_name"])
        self.types = list(described["column_type"])
        self.numeric = frozenset(i for i, kind in enumerate(self.types) if _NUMERIC.fullmatch(kind))
        self.expected_rows = int(self.query(f"SELECT count(*) AS n FROM {_FILE}")["n"][0])

    def query(self, sql: str) -> dict[str, np.ndarray]:
        # An absolute path is never a URL, and an escaped one matches only itself.
        file = glob.escape(str(self.path.resolve()))
        try:
            return self.connection.execute(sql, {"file": file}).fetchnumpy()
        except (duckdb.Error, UnicodeError) as error:
            raise ValueError(f"cannot read {self.path} as Parquet: {str(error).splitlines()[0]}") from None

    def blocks(self, examples: bool) -> Iterator[Block]:
        # A number takes an eighth of a string's memory. Blocks that cut across row groups decode them twice.
        step = 8 * BLOCK_CELLS // (8 * len(self.names) - 7 * len(self.numeric)) + 1
        step = min(step, _ROW_GROUP)
        for start in range(0, self.expected_rows, step):
            yield _Rows(self, start, step)


@dataclass
class _Rows(Block):
    file: ParquetFile
    start: int
    count: int

    def query(self, select: str) -> dict[str, np.ndarray]:
        columns = ", ".join(f"c{i}" for i in range(len(self.file.names)))
        rows = f"file_row_number >= {self.start} AND file_row_number < {self.start + self.count}"
        return self.file.query(f"SELECT {select} FROM {_FILE} AS file({columns}) WHERE {rows}")

    def number(self, position: int, decimal: str | None, strict: bool) -> str:
        if position not in self.file.numeric:
            return super().number(position, decimal, strict=False)
        return f"c{position}" if self.file.types[position] == "FLOAT" else f"c{position}::DOUBLE"

    def place(self, row: int) -> str:
        return f"{self.file.path}, row {self.start + row + 1}"
