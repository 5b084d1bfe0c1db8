"""DuckDB's connection. No name or cell of the user's ever appears in the text of a query."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from symgrad.runtime.simd.processor import cores


@contextmanager
def connected() -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory that fetches and loads no extension, and writes nothing."""
    off = ["autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"]
    try:
        with duckdb.connect(
            config={**dict.fromkeys(off, "false"), "temp_directory": "", "threads": cores()}
        ) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'").fetchall()
            yield connection
    except duckdb.OutOfMemoryException:
        raise MemoryError("there is not enough memory to read the table") from None
