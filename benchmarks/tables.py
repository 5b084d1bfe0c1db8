"""Long and wide tables: the time to load them beside DuckDB's, and the memory to load or train on them.

Each figure comes from a process of its own. Memory is the peak resident size, less that after the imports.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = 50
WIDTHS = (200, 2000, 20_000)
CELLS = (1_200_000, 12_000_000)
PIXELS = (60_000, 784)
FILES = ("table.csv", "table.parquet")


def save(folder: Path, table: dict) -> None:
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false").fetchall()
    connection.register("numbers", table)
    connection.sql("FROM numbers").write_csv(str(folder / "table.csv"))
    connection.sql("FROM numbers").write_parquet(str(folder / "table.parquet"))


def write(folder: Path, rows: int, columns: int) -> None:
    import numpy as np

    X = np.random.default_rng(0).standard_normal((columns, rows), np.float32)
    save(folder, {f"x{j}": X[j] for j in range(columns - 1)} | {"y": X[0] * X[1] + X[2] + X[-1] / 10})


def write_pixels(folder: Path, rows: int, columns: int) -> None:
    """As in MNIST, four pixels in five are 0, and there are ten classes."""
    import numpy as np

    rng = np.random.default_rng(0)
    y, inked = rng.integers(10, size=rows), 0.15 + 0.1 * rng.random((columns, 10))
    pixels = {
        f"pixel{j}": rng.integers(1, 256, rows, np.uint8) * (rng.random(rows) < inked[j, y]) for j in range(columns)
    }
    save(folder, {"y": y} | pixels)


def our_load(path: Path) -> tuple[float, int]:
    from symgrad.tables.encoding import dataset

    imports, start = peak(), time.perf_counter()
    dataset.load(path, "y")
    return time.perf_counter() - start, peak() - imports


def duckdb_load(path: Path) -> float:
    import duckdb
    import numpy  # noqa: F401 (so that its import is not timed)

    start = time.perf_counter()
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false").fetchall()
    connection.execute(f"FROM read_{path.suffix[1:]}(?)", [str(path)]).fetchnumpy()
    return time.perf_counter() - start


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def training_memory(path: Path) -> tuple[int, int]:
    """The peak beyond the imports, and in all."""
    import numba  # noqa: F401 (its import is not counted)

    from symgrad import cli
    from symgrad.tables.training import report  # noqa: F401

    imports = peak()
    quiet = io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        arguments = ["train", str(path), "--target", "y", "--epochs", "2", "-o", str(path.with_name("model"))]
        cli.application()(arguments, standalone_mode=False)
    return peak() - imports, peak()


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def beside_duckdb(folder: Path, writer, rows: int, columns: int, repeats: int) -> None:
    print(f"\n{rows:,} rows of {columns:,} columns\n")
    memories = "Memory to train, MB | Times the float32 size | With imports, MB"
    print(f"| File | Load, s | DuckDB to NumPy, s | Ratio | {memories} |")
    print("|---|---|---|---|---|---|---|")
    alone(writer, folder, 100, columns)
    alone(training_memory, folder / "table.csv")  # fills the cache of compiled code
    alone(writer, folder, rows, columns)
    for path in (folder / name for name in FILES):
        times = [(alone(our_load, path)[0], alone(duckdb_load, path)) for _ in range(repeats)]
        ours, theirs = map(min, zip(*times))
        memory, in_all = alone(training_memory, path)
        load, share = f"{ours:.2f} | {theirs:.2f} | {ours / theirs:.2f}", memory / (4 * rows * columns)
        print(f"| {path.suffix[1:]} | {load} | {memory / 1e6:.0f} | {share:.2f} | {in_all / 1e6:.0f} |", flush=True)


def by_width(folder: Path, repeats: int) -> None:
    print("\nThe same cells in more columns\n")
    print("| Rows | Columns | csv, s | csv, MB | parquet, s | parquet, MB |\n|---|---|---|---|---|---|")
    for cells in CELLS:
        for columns in WIDTHS:
            alone(write, folder, cells // columns, columns)
            loads = [min(alone(our_load, folder / name) for _ in range(repeats)) for name in FILES]
            figures = " | ".join(f"{seconds:.2f} | {memory / 1e6:.0f}" for seconds, memory in loads)
            print(f"| {cells // columns:,} | {columns:,} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["long", "pixels", "widths"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long table")
    parser.add_argument("--repeats", type=int, default=3, help="each time is the best of this many")
    options = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "long"):
            beside_duckdb(Path(scratch), write, options.rows, COLUMNS, options.repeats)
        if options.only in (None, "pixels"):
            beside_duckdb(Path(scratch), write_pixels, *PIXELS, options.repeats)
        if options.only in (None, "widths"):
            by_width(Path(scratch), options.repeats)


if __name__ == "__main__":
    main()
