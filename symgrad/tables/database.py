"""The queries that DuckDB runs on a block of rows. No name or cell of the user's ever appears in one."""

from collections.abc import Sequence

import duckdb
import numpy as np

# Few enough cells to hold as Python strings, and enough to keep DuckDB's threads busy.
BLOCK_CELLS = 1_500_000
SAMPLE = 200

# What DuckDB should try to cast, by decimal mark. Whatever fails is left to `cells.number`.
_CASTS = {
    ".": "{0}",
    ",": "replace(replace({0}::VARCHAR, '.', '!'), ',', '.')",
    None: "replace({0}::VARCHAR, '.', '!')",
}


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that fetches and loads no extension, and writes nothing."""
    off = ["autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"]
    connection = duckdb.connect(config={**dict.fromkeys(off, "false"), "temp_directory": ""})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'").fetchall()
    return connection


def text(position: int) -> str:
    return f"coalesce(c{position}::VARCHAR, '')"


def number(position: int, decimal: str | None) -> str:
    """The column's plain numbers, with NaN for an empty cell and infinity for one that needs a closer look."""
    cast = _CASTS[decimal].format(f"c{position}")
    otherwise = f"CASE WHEN {text(position)} IN ('', 'NA', '?') THEN 'nan' ELSE 'inf' END"
    return f"coalesce(TRY_CAST({cast} AS DOUBLE), ({otherwise})::DOUBLE)"


def not_number(position: int, decimal: str | None) -> str:
    """The text of just the cells that need a closer look."""
    return f"CASE WHEN isinf({number(position, decimal)}) THEN {text(position)} ELSE '' END"


class Block:
    """Consecutive rows of a file, whose columns are called c0, c1, ..."""

    def query(self, select: str) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def place(self, row: int) -> str:
        """Where a person would look for this row of the block."""
        raise NotImplementedError

    def number(self, position: int, decimal: str | None, strict: bool) -> str:
        """A `strict` cast is a third cheaper, and raises ConversionException at a cell that is not a plain number."""
        return f"{_CASTS[decimal].format(f'c{position}')}::DOUBLE" if strict else number(position, decimal)

    def fetch(self, expressions: Sequence[str]) -> list[np.ndarray]:
        if not expressions:
            return []
        columns = self.query(", ".join(f"{each} AS r{i}" for i, each in enumerate(expressions))).values()
        return [column if type(column) is np.ndarray else np.ma.filled(column, np.nan) for column in columns]

    def samples(self, positions: Sequence[int]) -> list[list[str]]:
        """Some of each column's different values, drawn from the whole block, and the same on every run."""
        drawn = [f"arg_min(DISTINCT {text(i)}, hash({text(i)}), {SAMPLE})" for i in positions]
        return [list(column[0]) for column in self.fetch([f"coalesce({each}, [])" for each in drawn])]
