"""Timing in fresh processes, and printing tables."""

import json
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def environment(**settings):
    """Ours, less the variables that keep OpenBLAS from its best kernels."""
    held_back = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {name: value for name, value in os.environ.items() if name not in held_back} | settings


def start(function, *arguments, cores=CORES, **settings):
    """Call a function of this folder in a new process, on these cores and with these environment variables."""
    module = Path(function.__code__.co_filename).stem
    return subprocess.Popen(
        [sys.executable, __file__, module, function.__name__, json.dumps(arguments)],
        stdout=subprocess.PIPE,
        env=environment(**settings),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )


def result(process):
    printed, _ = process.communicate()
    if process.returncode:
        raise SystemExit(f"failed: {process.args}")
    return json.loads(printed.splitlines()[-1])


def elsewhere(function, *arguments, **options):
    return result(start(function, *arguments, **options))


def times(action, seconds=1.5, at_least=3):
    """The seconds that each of several calls takes, after one that compiles and warms up."""
    action()
    taken = []
    while len(taken) < at_least or sum(taken) < seconds:
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return taken


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def print_table(title, heads, rows):
    """Markdown, a row at a time as the rows are measured."""
    print(f"\n### {title}\n\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(cell if isinstance(cell, str) else figure(cell) for cell in row)} |", flush=True)


if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    print(json.dumps(getattr(import_module(module), function)(*json.loads(arguments))))
