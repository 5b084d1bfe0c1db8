"""A picture of a search: its scores in order, and against the learning rate and the size of the network."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

from symgrad.models import targets
from symgrad.tables.training.plots import check_format, figure
from symgrad.tuning import report
from symgrad.tuning.procedure import Findings


def draw(path: Path, findings: Findings) -> None:
    check_format(path)
    trials = findings.trials
    scores = np.array([np.nan if trial.score is None else trial.score for trial in trials])
    states, numbers = np.array([trial.state for trial in trials]), np.array([trial.number for trial in trials])
    complete = np.where(states == "complete", scores, np.nan)
    # A few hopeless trials would squash the rest, so those beyond the axis sit on its edge.
    low, upper = np.nanmin(scores), np.nanpercentile(scores, 75)
    top = max(min(np.nanmax(scores), upper + 2 * (upper - low)), np.nan_to_num(complete[0], nan=low))
    shown, won = np.fmin(scores, top), numbers == findings.winner.number
    averaged = np.isin(numbers, list(findings.outcome.shares)) & ~won
    across = {
        "trial": numbers,
        "learning rate": np.array([report.described(trial, findings)["learning_rate"] for trial in trials]),
        "weights": np.array([targets.parameter_count(trial.candidate.network) for trial in trials]),
    }
    kinds = [
        ("complete", states == "complete", {"color": "C0", "marker": "o"}),
        ("pruned", (states == "pruned") & (scores <= top), {"color": "0.65", "marker": "."}),
        ("pruned, off the scale", (states == "pruned") & (scores > top), {"color": "0.65", "marker": "^"}),
        ("failed", states == "failed", {"color": "C3", "marker": "x"}),
        ("trial 0", numbers == 0, {"color": "C1", "marker": "s"}),
        ("in the model", averaged, {"color": "C2", "marker": "o", "fillstyle": "none", "markersize": 11}),
        ("winner", won, {"color": "black", "marker": "o", "fillstyle": "none", "markersize": 13}),
    ]
    with figure(path, len(across)) as panels:
        panels[0].step(numbers, np.fmin.accumulate(complete), where="post", linewidth=1, label="best so far")
        for axes, (name, x) in zip(panels, across.items()):
            for label, chosen, style in kinds:
                if chosen.any():
                    axes.plot(x[chosen], shown[chosen], linestyle="", label=label, **style)  # type: ignore[arg-type]
            axes.set(xlabel=name, ylabel=f"validation {findings.metric}")
        panels[0].locator_params(axis="x", integer=True)
        for axes in panels[1:]:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter("{x:,g}")  # the usual labels are maths, which these figures do not read
        panels[0].figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=8)
