"""Runs the physics-informed example in docs/examples.md, and draws its picture."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import symgrad as sg

PAGE = Path(__file__).parents[1] / "docs" / "examples.md"


def main():
    found = {"np": np, "sg": sg}
    exec(re.search(r"```python\n(spring = .*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1], found)
    t, u, exact, history = found["t"], found["u"], found["exact"], found["fit"].history
    print(f"The relative error is {np.linalg.norm(u - exact) / np.linalg.norm(exact):.1e}.")

    picture = Figure(figsize=(9, 2.6), layout="constrained")
    solution, error, cost = picture.subplots(1, 3)
    solution.plot(t, exact, color="0.8", linewidth=5, label="exact")
    solution.plot(t, u, label="network")
    solution.legend(frameon=False)
    solution.set(title="u", xlabel="t")
    error.plot(t, u - exact)
    error.ticklabel_format(axis="y", scilimits=(0, 0))
    error.set(title="network − exact", xlabel="t")
    cost.semilogy(history["epoch"], history["train"])
    cost.set(title="mean squared residual", xlabel="iteration")
    for axes in picture.axes:
        axes.spines[["top", "right"]].set_visible(False)
    picture.savefig(PAGE.with_name("physics-informed.png"), dpi=90)


if __name__ == "__main__":
    main()
