"""Networks with images, sequences, look-ups or derivatives: an update, a prediction and a first fit, beside peers."""

import argparse
import time

import numpy as np
from layered_contestants import time_forward, time_update
from layered_workloads import RESIDUALS, STANDARD, Workload, drawn
from measuring import elsewhere, from_empty_cache
from races import Family, print_leads, race_cells, race_heads

import symgrad as sg

PARTS = ("standard", "drawn", "residuals", "forward", "first")


def table(title, timer, unit, witness, workloads, peers):
    rows = ((str(name), f"`{text}`", *race_cells(timer, peers, text)) for name, text in workloads.items())
    print_leads(title, ["", "Workload", *race_heads(peers, unit, witness)], rows)


def first_fit():
    """The seconds to derive and write LeNet's module, and those of its first `fit`, on too few rows to count."""
    network, began = Workload(STANDARD["lenet"]).network, time.perf_counter()
    module = sg.compile(network)
    written = time.perf_counter()
    module.fit(np.ones((300, 28, 28, 1), np.float32), np.arange(300) % 10, epochs=1, batch_size=128, progress=False)
    return written - began, time.perf_counter() - written


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}, or the names of standard workloads")
    parser.add_argument("--peers", default="jax,torch,onnxruntime")
    parser.add_argument("--drawn", type=int, default=20, help="how many random workloads")
    parser.add_argument("--seed", type=int, default=1, help="for the random workloads")
    parser.add_argument("--list", action="store_true", help="only print the random workloads, one a line")
    parser.add_argument("--custom", help=f"time only this workload, such as {STANDARD['nyse']!r}")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - {*PARTS, *STANDARD}:
        parser.error(f"there is no part {unknown.pop()!r}")
    random = dict(enumerate(drawn(options.drawn, options.seed), 1))
    if options.list:
        print(*random.values(), sep="\n")
        return
    parts, peers = options.parts or (() if options.custom else PARTS), options.peers.split(",")
    trainers = [peer for peer in peers if peer != "onnxruntime"]
    chosen = {name: text for name, text in STANDARD.items() if name in parts or "standard" in parts}
    if chosen := chosen | ({"custom": options.custom} if options.custom else {}):
        table(Family.LAYERED, time_update, "µs", "Cost", chosen, trainers)
    if "drawn" in parts and random:
        table(Family.SHAPES, time_update, "µs", "Cost", random, trainers)
    if "residuals" in parts:
        table(Family.BURGERS, time_update, "µs", "Cost", dict(enumerate(RESIDUALS, 1)), trainers)
    if "forward" in parts:
        images = {name: STANDARD[name] for name in ("lenet", "convnet")}
        table("Predicting 10,000 images", time_forward, "ms", "Mean top probability", images, peers)
    if "first" in parts:
        writing, fitting = min((from_empty_cache(elsewhere, first_fit) for _ in range(3)), key=sum)
        print(f"\nFrom an empty cache, LeNet's `sg.compile` takes {writing:.1f} s and its first `fit` {fitting:.1f} s.")


if __name__ == "__main__":
    main()
