"""A table of a million rows and 50 columns: the time to load it beside DuckDB's, and the memory to train on it.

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


def write(folder: Path, rows: int) -> None:
    import duckdb
    import numpy as np

    X = np.random.default_rng(0).standard_normal((COLUMNS, rows), np.float32)
    table = {f"x{j}": X[j] for j in range(COLUMNS - 1)} | {"y": X[0] * X[1] + X[2] + X[-1] / 10}
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false").fetchall()
    connection.register("numbers", table)
    connection.sql("FROM numbers").write_csv(str(folder / "table.csv"))
    connection.sql("FROM numbers").write_parquet(str(folder / "table.parquet"))
    connection.sql("FROM numbers LIMIT 100").write_csv(str(folder / "small.csv"))


def our_load(path: Path) -> float:
    from symgrad.tables import dataset

    start = time.perf_counter()
    dataset.load(path, "y")
    return time.perf_counter() - start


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


def training_memory(path: Path) -> int:
    import numba  # noqa: F401 (its import is not counted)

    from symgrad import cli
    from symgrad.tables import report  # noqa: F401

    imports = peak()
    quiet = io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        arguments = ["train", str(path), "--target", "y", "--epochs", "2", "-o", str(path.with_name("model"))]
        cli.application()(arguments, standalone_mode=False)
    return peak() - imports


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="each time is the best of this many")
    options = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    size = 4 * options.rows * COLUMNS
    print("| File | Load, s | DuckDB to NumPy, s | Ratio | Memory to train, MB | Times the float32 size |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone(write, folder, options.rows)
        alone(training_memory, folder / "small.csv")  # fills the cache of compiled code
        for path in (folder / "table.csv", folder / "table.parquet"):
            times = [(alone(our_load, path), alone(duckdb_load, path)) for _ in range(options.repeats)]
            ours, theirs = map(min, zip(*times))
            memory = alone(training_memory, path)
            load = f"{ours:.2f} | {theirs:.2f} | {ours / theirs:.2f}"
            print(f"| {path.suffix[1:]} | {load} | {memory / 1e6:.0f} | {memory / size:.2f} |")


if __name__ == "__main__":
    main()
