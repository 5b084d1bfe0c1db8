"""The time of a training update, beside JAX, PyTorch and scikit-learn."""

import argparse

from contestants import time_update
from machine import peak_rate
from measuring import CORES, elsewhere, figure
from races import Family, print_leads, race_cells, race_heads
from workloads import STANDARD, drawn


def table(title, workloads, peers, peak):
    def row(name, work):
        cells = race_cells(time_update, peers, work)
        return str(name), str(work), *cells, f"{work.flops / cells[0] / 1e3 / peak:.0%}"

    heads = ["", "Workload", *race_heads(peers, "µs", "Cost"), "Share of peak"]
    print_leads(title, heads, (row(*item) for item in workloads.items()))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="jax,torch,sklearn")
    parser.add_argument(
        "--drawn", type=int, default=20, help="random workloads on a log scale; half as many on an even one"
    )
    parser.add_argument("--drawn-peers", default="jax", help="the others are slower, and take long to time")
    parser.add_argument("--seed", type=int, default=1, help="for the random workloads")
    options = parser.parse_args(arguments)
    peers, peak = options.peers.split(","), elsewhere(peak_rate) * len(CORES)
    print(f"\nThe {len(CORES)} cores' peak is {figure(peak)} GFLOP/s in float32.")
    table(Family.DENSE, STANDARD, peers, peak)
    for family, count in (Family.LOG_SCALE, options.drawn), (Family.EVEN_SCALE, options.drawn // 2):
        if chosen := dict(enumerate(drawn(count, options.seed, logarithmic=family == Family.LOG_SCALE), 1)):
            table(family, chosen, options.drawn_peers.split(","), peak)


if __name__ == "__main__":
    main()
