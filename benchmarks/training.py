"""The time of a training update, beside JAX, PyTorch and scikit-learn."""

import argparse
import statistics
from pathlib import Path

from contestants import time_update
from machine import peak_rate
from measuring import CORES, elsewhere, figure, print_table
from workloads import STANDARD, drawn

PEERS = {"jax": "JAX", "torch": "PyTorch", "sklearn": "scikit-learn"}


def race(work, peers):
    """Each library's microseconds and cost. A peer runs on one core and on all, and keeps its better time."""
    found = {peer: min(elsewhere(time_update, peer, work, cores=on) for on in (CORES[:1], CORES)) for peer in peers}
    return {"symgrad": elsewhere(time_update, "symgrad", work), **found}


def table(title, workloads, peers, peak):
    """Print the table. Gives each workload's times."""
    timed = {}

    def row(name, work):
        found = race(work, peers)
        timed[name] = {library: micros for library, (micros, _) in found.items()}
        (ours, cost), (best, its_cost) = found["symgrad"], min(found[peer] for peer in peers)
        share = f"{work.flops / ours / 1e3 / peak:.0%}"
        return (
            str(name),
            str(work),
            *timed[name].values(),
            f"**{best / ours:.1f}×**",
            share,
            f"{cost:.3g}, {its_cost:.3g}",
        )

    heads = ["", "Workload", "symgrad, µs", *(f"{PEERS[peer]}, µs" for peer in peers), "Lead", "Share of peak"]
    print_table(title, [*heads, "Cost: ours, fastest peer's"], (row(*item) for item in workloads.items()))
    return timed


def chart(timed, path):
    from matplotlib.figure import Figure

    picture = Figure(figsize=(8, 3.4), layout="constrained")
    axes = picture.subplots()
    libraries = list(next(iter(timed.values())))
    for place, (library, colour) in enumerate(zip(libraries, ("#c8452d", "#3b6ea5", "#8a8f98", "#c3c7cd"))):
        speeds = [min(t for name, t in row.items() if name != "symgrad") / row[library] for row in timed.values()]
        at = [group + (place - (len(libraries) - 1) / 2) * 0.2 for group in range(len(timed))]
        bars = axes.bar(at, speeds, 0.19, color=colour, label=PEERS.get(library, library))
        if library == "symgrad":
            axes.bar_label(bars, fmt="%.1f×", fontweight="bold")
    axes.set_xticks(range(len(timed)), list(timed))
    axes.set_ylabel("training speed (fastest peer = 1)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2)
    picture.savefig(path, dpi=120)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument(
        "--drawn", type=int, default=20, help="random workloads on a log scale; half as many on an even one"
    )
    parser.add_argument("--drawn-peers", default="jax", help="the others are slower, and take long to time")
    parser.add_argument("--seed", type=int, default=1, help="for the random workloads")
    parser.add_argument("--chart", type=Path, help="a picture to write")
    options = parser.parse_args(arguments)
    peers, peak = options.peers.split(","), elsewhere(peak_rate) * len(CORES)
    print(f"\nThe {len(CORES)} cores' peak is {figure(peak)} GFLOP/s in float32.")
    standard = table("The six workloads", STANDARD, peers, peak)
    if options.chart:
        chart(standard, options.chart)
    rivals = options.drawn_peers.split(",")
    for scale, count in ("a log scale", options.drawn), ("an even scale", options.drawn // 2):
        if chosen := list(drawn(count, options.seed, logarithmic="log" in scale)):
            timed = table(f"Drawn on {scale}", dict(enumerate(chosen, 1)), rivals, peak)
            leads = [min(row[peer] for peer in rivals) / row["symgrad"] for row in timed.values()]
            print(f"\nThe geometric mean is {statistics.geometric_mean(leads):.2f}×, and the least {min(leads):.2f}×.")


if __name__ == "__main__":
    main()
