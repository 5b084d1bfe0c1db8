"""How the time of an update changes with the processor, the type, the declaration and a crowded machine."""

import statistics
import time
import tracemalloc

import numpy as np
from contestants import fitter, network, symgrad, time_update
from machine import blas_rate
from measuring import CORES, elsewhere, in_turns, print_table, result, start, times
from workloads import STANDARD, Workload

import symgrad as sg

ONE = CORES[:1]
# Numba keeps the host's features unless it is given others.
HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def keep_busy():
    while True:
        pass


def typical_update(work, threads=None, begin=0):
    """The mean, not the best: in a crowd the best may be a moment of quiet. `begin` is a time of day."""
    work = Workload(*work)
    train = symgrad(work, *work.examples(), threads=threads)
    train()
    time.sleep(max(0, begin - time.time()))
    return statistics.mean(times(train, 4)) / work.updates * 1e6


def crowded(work):
    alone = elsewhere(typical_update, work, 1)
    rival = start(keep_busy, cores=CORES[-1:])
    try:
        beside_one = elsewhere(typical_update, work)
    finally:
        rival.kill()
        rival.wait()
    begin = time.time() + 4
    pair = [start(typical_update, work, None, begin) for _ in range(2)]
    return alone, f"{beside_one / alone:.2f}×", f"{max(map(result, pair)) / alone:.2f}×"


def as_equations(work):
    lines, shapes, h = [], {"x": str(work.widths[0])}, "x"
    for k, (inputs, units) in enumerate(zip(work.widths, work.widths[1:]), 1):
        shapes |= {f"W{k}": f"{units},{inputs}", f"b{k}": str(units)}
        a = f"W{k} @ {h} + b{k}"
        if k > len(work.dropout):
            lines.append(f"f = softmax({a})" if work.classifies else f"f = {a}")
        else:
            h, value = f"h{k}", f"max(0, {a})" if work.activation == "relu" else f"{work.activation}({a})"
            lines.append(f"{h} = dropout({value}, {work.dropout[k - 1]})" if work.dropout[k - 1] else f"{h} = {value}")
    loss = "cross_entropy" if work.classifies else "half_squared"
    return sg.Network.from_equations("; ".join(lines), shapes=shapes, parameters=list(shapes)[1:], loss=loss)


def variants(work):
    work = Workload(*work)
    X, y = work.examples()
    trainers = {
        "plain": symgrad(work, X, y),
        "float64": symgrad(work, X, y, dtype="float64"),
        "bind": symgrad(work, X, y, bind=True),
        "equations": fitter(sg.compile(as_equations(work)), work, X, y),
        "tanh": symgrad(work._replace(activation="tanh"), X, y),
        "mish": symgrad(work._replace(activation="z * tanh(softplus(z))"), X, y),
    }
    taken = dict(zip(trainers, in_turns(lambda train: min(times(train, 0.05, 1)), trainers.values(), 5, np.array)))
    pairs = ("float64", "plain"), ("bind", "plain"), ("equations", "plain"), ("mish", "tanh")
    return [f"{np.median(taken[a] / taken[b]):.2f}×" for a, b in pairs]


def against_blas(name, work, ours, theirs):
    micros, _ = elsewhere(time_update, "symgrad", work, cores=ONE, **ours)
    rate, blas = work.flops / micros / 1e3, elsewhere(blas_rate, cores=ONE, **theirs)
    return name, rate, blas, f"{rate / blas:.0%}"


def scaling(work):
    """Seconds for a fit, and its extra memory as a share of X's. X is float64, so it has to be copied."""
    work = Workload(*work)
    X, y = work.examples()
    X = X.astype(float)
    train = fitter(sg.compile(network(work)), work, X, y)
    seconds = min(times(train))
    tracemalloc.start()
    train()
    return seconds, tracemalloc.get_traced_memory()[1] / X.nbytes


def main():
    fashion, cover = STANDARD["fashion"], STANDARD["cover"]
    sgd = fashion._replace(optimizer="sgd", dropout=[0, 0])
    print_table(
        "One core, against BLAS on large matrices",
        ["Workload", "symgrad, GFLOP/s", "BLAS, GFLOP/s", "Share"],
        (
            against_blas(*case)
            for case in (
                ("784-256-128-10, ReLU, batch 128, SGD", sgd, {}, {}),
                (
                    "783-256-128-10, tanh, no zeros to skip",
                    sgd._replace(widths=[783, 256, 128, 10], activation="tanh"),
                    {},
                    {},
                ),
                ("fashion, both held to AVX2", fashion, HASWELL, {"OPENBLAS_CORETYPE": "Haswell"}),
            )
        ),
    )
    print_table(
        "Other types and declarations",
        ["Workload", "float64", "`bind`", "`from_equations`", "mish against tanh"],
        ((name, *elsewhere(variants, work)) for name, work in STANDARD.items()),
    )
    print_table(
        "A crowded machine",
        ["Workload", "One thread alone, µs", "Another process on one core", "Two fits at once"],
        ((name, *crowded(STANDARD[name])) for name in ("cover", "fashion", "wide")),
    )
    print_table(
        "More rows",
        ["Rows of cover, in float64", "Seconds", "Extra memory, as a share of X"],
        ((256 * batches, *elsewhere(scaling, cover._replace(batches=batches))) for batches in (400, 4000)),
    )


if __name__ == "__main__":
    main()
