"""Draws speed.png and leads.png from the leads that run.py has recorded."""

import argparse
import statistics
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from races import FOLDER, Family, recorded

DOCS = Path(__file__).parents[1] / "docs"
RED, BLUE, GREY = "#c8452d", "#3b6ea5", "#555555"
LABEL = {"fontweight": "bold", "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1}}


def named_workloads(axes, families):
    for (title, leads), colour in zip(families.items(), (RED, BLUE)):
        bars = axes.barh(list(leads), list(leads.values()), 0.7, color=colour, label=title)
        axes.bar_label(bars, fmt="%.1f×", padding=3, **LABEL)
    axes.margins(x=0.08, y=0.02)
    axes.set_xticks(sorted({1, 2, *axes.get_xticks()[1:-1]}))
    axes.set_xlabel("symgrad's training speed, as a multiple of the fastest peer's")
    axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)


def every_lead(axes, families):
    for row, leads in enumerate(families.values()):
        leads = sorted(leads.values())
        mean, heights = statistics.geometric_mean(leads), np.resize([0, -0.12, 0.12], len(leads))  # so that none hides
        dots = axes.scatter(leads, row + heights, 22, BLUE, alpha=0.7, linewidths=0, zorder=2)
        mark = axes.scatter(mean, row, 420, RED, marker="|", linewidths=2.5, zorder=3)
        axes.text(mean, row - 0.34, f"{mean:.1f}×", color=RED, ha="center", **LABEL)
    axes.set_yticks(range(len(families)), [f"{title} ({len(leads)})" for title, leads in families.items()])
    axes.set(xscale="log", ylim=(-0.7, len(families) - 0.5), xlabel="symgrad's lead over the fastest peer (log scale)")
    low, high = min(axes.get_xlim()[0], 0.9), axes.get_xlim()[1]
    axes.set_xticks([step * 10.0**power for power in range(-1, 4) for step in (1, 2, 5)])
    axes.set_xlim(low, high)
    axes.minorticks_off()
    axes.figure.legend(
        [dots, mark], ["a workload", "geometric mean"], loc="outside upper center", ncols=2, frameon=False
    )


NAMED = [Family.DENSE, Family.LAYERED]
CHARTS = {
    "speed.png": (named_workloads, NAMED),
    "leads.png": (every_lead, [family for family in Family if family not in NAMED]),
}


def draw(results, pictures):
    """A picture that lacks some of its leads is left as it is."""
    found = recorded(results)
    for name, (plot, families) in CHARTS.items():
        if missing := [family for family in families if not found.get(family)]:
            print(f"{name} is not drawn, for want of: {'; '.join(missing)}.")
            continue
        picture = Figure(figsize=(8, 4.2), layout="constrained")
        axes = picture.subplots()
        plot(axes, {family: found[family] for family in families})
        for lead, style in (1, "-"), (2, "--"):
            axes.axvline(lead, color=GREY, linestyle=style, linewidth=1, zorder=1.5)
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        picture.savefig(pictures / name, dpi=120)
        print(f"Drew {pictures / name}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=FOLDER, help="the folder that run.py was given")
    parser.add_argument("--pictures", type=Path, default=DOCS, help="the folder to draw in")
    draw(**vars(parser.parse_args()))
