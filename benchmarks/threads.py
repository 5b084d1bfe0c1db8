"""What threads cost, how many each standard workload could use on larger machines, and a sweep on this one.

Run it on an idle machine. It fails if a default of over two threads is bolder than the calculation allows.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from contestants import fitter, network
from measuring import CORES, figure, print_table, times
from workloads import STANDARD

import symgrad as sg
from symgrad.runtime.simd.control import Variable, steps
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.loops import first_lane
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.processor import cores
from symgrad.runtime.simd.staging import INT64, real, stage
from symgrad.runtime.training.division import SHARED_LINE, SIGNAL
from symgrad.runtime.training.epochs import gather
from symgrad.runtime.training.state import STATE, LiveState

CYCLE = 1 / 3e9  # seconds
LINES = 2048  # that each thread writes; they fit in a core's own cache
LARGER = (16, 64)


def exchange(record, written, read, lines, rounds):
    """As in a step of training: write some cache lines, meet, read some, and meet again."""
    s, total = LiveState(Pointer(record, INT64)), Variable(real(0.0))
    for _ in steps(0, rounds):
        for k in steps(0, lines * 16, 16):
            (Pointer(written, stage.real) + k).store(total.value)
        gather(s)
        for k in steps(0, lines * 16, 16):
            total.value += (Pointer(read, stage.real) + k).load()
        gather(s)
    return first_lane(total.value)


def time_round(code, pair, lines, rounds, crossed=False):
    """The median seconds of a round on these two cores. If `crossed`, each reads what the other wrote."""
    records, arrivals = np.zeros((2, 2), STATE), np.zeros((2, 16), np.int64)
    records["threads"], records["arrivals"], records["thread"] = 2, arrivals.ctypes.data, [[0], [1]]
    memory = np.zeros((2, 2 * 16 * LINES), np.float32)
    starts = [(row.ctypes.data + 63) & -64 for row in memory]

    def work(thread):
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {pair[thread]})
        taken, began = [], time.perf_counter()
        for _ in range(201):
            code(records[thread].ctypes.data, starts[thread], starts[thread ^ crossed], lines, rounds)
            taken.append(-began + (began := time.perf_counter()))
        return np.median(taken) / rounds

    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(work, (0, 1)))


def sharing_costs():
    """The seconds of a barrier and of a shared line, from the first core to some near and far ones."""
    code = exported(np.float32, exchange, 5)
    for place in sorted({1, len(CORES) // 4, len(CORES) // 2, len(CORES) - 1} - {0}):
        pair = CORES[0], CORES[place]
        own, crossed = (time_round(code, pair, LINES, 10, crossed) for crossed in (False, True))
        yield pair, time_round(code, pair, 0, 200) / 2, max(0, crossed - own) / LINES


def sweep(work, counts):
    """The division of a step, and its seconds on each number of threads. Images are half zeros."""
    work = work._replace(batches=int(np.clip(4e9 / work.flops, 8, work.batches)), epochs=1)
    work = work._replace(epochs=int(np.clip(4e9 / (work.flops * work.batches), 1, 200)))
    rng, module = np.random.default_rng(0), sg.compile(network(work))
    X = rng.standard_normal((work.batch * work.batches, work.widths[0]), np.float32)
    y = rng.integers(work.widths[-1], size=len(X)) if work.classifies else np.sin(X[:, 0])
    X = np.maximum(X, 0) if work.widths[0] == 784 else X
    division = module.divide(module.fit.__self__._layout, work.batch)
    # Threads beyond the shares would only wait.
    tried = [count for count in counts if count is None or count <= max(2, 2 * division.most)]
    found = {count: min(times(fitter(module, work, X, y, threads=count), 0.3, 2)) for count in tried}
    return division, {count: seconds / work.updates for count, seconds in found.items()}


def main():
    costs = list(sharing_costs()) if len(CORES) > 1 else []
    cautious = SIGNAL * CYCLE, SHARED_LINE * CYCLE
    rows = [(f"{a} and {b}", barrier * 1e9, line * 1e9) for (a, b), barrier, line in costs]
    rows.append(("assumed by the default", *(cost * 1e9 for cost in cautious)))
    print_table("The cost of sharing", ["Cores", "Barrier, ns", "Shared cache line, ns"], rows)
    measured = [max(cost[k] for cost in costs) for k in (1, 2)] if costs else cautious
    worst = list(map(max, measured, cautious))

    counts = [*sorted({2**power for power in range(cores().bit_length())} | {cores()}), None]
    swept = {name: sweep(work, counts) for name, work in STANDARD.items()}
    heads = ["Workload", *(f"{count} thread{'s' * (count > 1)}" for count in counts[:-1]), "Default"]
    rows = [
        (name, *(found[count] * 1e6 if count in found else "" for count in counts), str(division.threads(cores())))
        for name, (division, found) in swept.items()
    ]
    print_table("Measured here: µs an update", [*heads, "Its threads"], rows)

    bolder = []
    for size in LARGER:
        rows = []
        for name, (division, found) in swept.items():
            default, alone = division.threads(size), found[1]
            near, far = (division.paying(size, alone, *each) for each in (measured, worst))
            gain = alone / division.step(default, alone, *worst)
            rows.append((name, str(near), str(far), str(default), f"{figure(gain)}×"))
            bolder += [f"{name} on {size} cores"] * (default > max(far, 2))  # two are timed above
        heads = ["Workload", "At the measured costs", "At the worse of both", "Default", "Its speed-up"]
        print_table(f"Calculated for {size} cores: the threads that pay", heads, rows)
    if bolder:
        raise SystemExit(f"\nThe default is too bold for {', '.join(bolder)}.")
    print("\nNo default of over two threads is bolder than the calculation.")


if __name__ == "__main__":
    main()
