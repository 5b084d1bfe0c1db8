"""Long and wide tables: the time to load them beside DuckDB's, and the memory to load or train on them.

Each figure comes from a process of its own. Memory is the peak resident size, less that after the imports.
"""

import argparse
import contextlib
import io
import resource
import sys
import tempfile
import time
from pathlib import Path

from measuring import elsewhere, in_turns, print_table

COLUMNS = 50
WIDTHS = (200, 2000, 20_000)
CELLS = (1_200_000, 12_000_000)
PIXELS = (60_000, 784)
KINDS = ("csv", "parquet")


def save(folder: str, table: dict) -> None:
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false").fetchall()
    connection.register("numbers", table)
    connection.sql("FROM numbers").write_csv(f"{folder}/table.csv")
    connection.sql("FROM numbers").write_parquet(f"{folder}/table.parquet")


def write(folder: str, rows: int, columns: int) -> None:
    import numpy as np

    X = np.random.default_rng(0).standard_normal((columns, rows), np.float32)
    save(folder, {f"x{j}": X[j] for j in range(columns - 1)} | {"y": X[0] * X[1] + X[2] + X[-1] / 10})


def write_pixels(folder: str, rows: int, columns: int) -> None:
    """As in MNIST, four pixels in five are 0, and there are ten classes."""
    import numpy as np

    rng = np.random.default_rng(0)
    y, inked = rng.integers(10, size=rows), 0.15 + 0.1 * rng.random((columns, 10))
    pixels = {
        f"pixel{j}": rng.integers(1, 256, rows, np.uint8) * (rng.random(rows) < inked[j, y]) for j in range(columns)
    }
    save(folder, {"y": y} | pixels)


def our_load(path: str) -> tuple[float, int]:
    from symgrad.tables.encoding import dataset

    imports, start = peak(), time.perf_counter()
    dataset.load(Path(path), "y")
    return time.perf_counter() - start, peak() - imports


def duckdb_load(path: str) -> tuple[float, int]:
    import duckdb
    import numpy  # noqa: F401 (so that its import is not timed)

    imports, start = peak(), time.perf_counter()
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false").fetchall()
    connection.execute(f"FROM read_{Path(path).suffix[1:]}(?)", [path]).fetchnumpy()
    return time.perf_counter() - start, peak() - imports


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def training_memory(path: str) -> tuple[int, int]:
    """The peak beyond the imports, and in all."""
    import numba  # noqa: F401 (its import is not counted)

    from symgrad import cli
    from symgrad.tables.training import report  # noqa: F401

    imports = peak()
    quiet = io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        arguments = ["train", path, "--target", "y", "--epochs", "2", "-o", str(Path(path).with_name("model"))]
        cli.application()(arguments, standalone_mode=False)
    return peak() - imports, peak()


def beside_duckdb(folder: str, writer, rows: int, columns: int, repeats: int) -> None:
    def row(kind):
        path = f"{folder}/table.{kind}"
        ours, theirs = in_turns(lambda load: elsewhere(load, path)[0], (our_load, duckdb_load), repeats)
        memory, in_all = elsewhere(training_memory, path)
        return kind, ours, theirs, ours / theirs, memory / 1e6, memory / (4 * rows * columns), in_all / 1e6

    elsewhere(writer, folder, 100, columns)
    elsewhere(training_memory, f"{folder}/table.csv")  # fills the cache of compiled code
    elsewhere(writer, folder, rows, columns)
    heads = ["File", "Load, s", "DuckDB to NumPy, s", "Ratio"]
    heads += ["Memory to train, MB", "Times the float32 size", "With imports, MB"]
    print_table(f"{rows:,} rows of {columns:,} columns", heads, map(row, KINDS))


def by_width(folder: str, repeats: int) -> None:
    def row(rows, columns):
        elsewhere(write, folder, rows, columns)
        loads = in_turns(lambda kind: elsewhere(our_load, f"{folder}/table.{kind}"), KINDS, repeats)
        return f"{rows:,}", columns, *(cell for seconds, memory in loads for cell in (seconds, memory / 1e6))

    heads = ["Rows", "Columns", *(f"{kind}, {unit}" for kind in KINDS for unit in ("s", "MB"))]
    print_table("The same cells in more columns", heads, (row(n // width, width) for n in CELLS for width in WIDTHS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["long", "pixels", "widths"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long table")
    parser.add_argument("--repeats", type=int, default=3, help="each time is the best of this many")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "long"):
            beside_duckdb(scratch, write, options.rows, COLUMNS, options.repeats)
        if options.only in (None, "pixels"):
            beside_duckdb(scratch, write_pixels, *PIXELS, options.repeats)
        if options.only in (None, "widths"):
            by_width(scratch, options.repeats)


if __name__ == "__main__":
    main()
