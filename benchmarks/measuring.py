"""Timing in other processes, and printing tables."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib import import_module
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))
SETTLING = 0.2  # seconds for which a library's threads may spin before they rest


def environment(**settings):
    """Ours, less the variables that keep OpenBLAS from its best kernels."""
    held_back = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {name: value for name, value in os.environ.items() if name not in held_back} | settings


def _process(cores, **settings):
    return subprocess.Popen(
        [sys.executable, __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment(**settings),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )


def _ask(process, function, arguments):
    call = Path(function.__code__.co_filename).stem, function.__name__, arguments
    print(json.dumps(call), file=process.stdin, flush=True)
    return process


def _answer(process, line):
    if not line:
        raise SystemExit(f"a measuring process ended with status {process.wait()}")
    return json.loads(line)


def _serve():
    # Only answers may reach the pipe, whatever a library prints.
    with open(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        for module, function, arguments in map(json.loads, sys.stdin):
            print(json.dumps(getattr(import_module(module), function)(*arguments)), file=answers, flush=True)


def start(function, *arguments, cores=CORES, **settings):
    """Call a function of this folder in a new process, on these cores and with these environment variables."""
    return _ask(_process(cores, **settings), function, arguments)


def result(process):
    return _answer(process, process.communicate()[0])


def elsewhere(function, *arguments, **options):
    return result(start(function, *arguments, **options))


@cache
def _resident(library, cores):
    process = _process(cores)
    atexit.register(process.communicate)
    return process


def in_residence(function, library, *arguments, cores=CORES):
    """As `elsewhere`, but the library keeps its process on these cores, and so is imported once."""
    process = _ask(_resident(library, tuple(cores)), function, (library, *arguments))
    answer = _answer(process, process.stdout.readline())
    time.sleep(SETTLING)
    return answer


def from_empty_cache(launch, *arguments):
    with tempfile.TemporaryDirectory() as empty:
        return launch(*arguments, SYMGRAD_CACHE=empty)


def timed(function, *arguments, **options):
    """The seconds that a call takes, and its result."""
    began = time.perf_counter()
    outcome = function(*arguments, **options)
    return time.perf_counter() - began, outcome


def times(action, seconds=1.5, at_least=3):
    """The seconds that each of several calls takes, after one that compiles and warms up."""
    action()
    taken = []
    while len(taken) < at_least or sum(taken) < seconds:
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return taken


def in_turns(measure, contenders, rounds, summary=min):
    """Each contender's summary of its measurements. They take turns, so that all meet the same machine."""
    found = [[measure(contender) for contender in contenders] for _ in range(rounds)]
    return [summary(each) for each in zip(*found)]


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def print_table(title, heads, rows):
    """Markdown, a row at a time as the rows are measured. Gives the rows."""
    print(f"\n### {title}\n\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}", flush=True)
    printed = []
    for row in rows:
        print(f"| {' | '.join(cell if isinstance(cell, str) else figure(cell) for cell in row)} |", flush=True)
        printed.append(row)
    return printed


if __name__ == "__main__":
    _serve()
