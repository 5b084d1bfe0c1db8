"""A picture of a run: its learning curves, and its test predictions against the truth."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from symgrad.files import replacing
from symgrad.models.model import Model
from symgrad.tables.training import report, scores
from symgrad.tables.training.problem import Problem

_MOST_POINTS = 5000
_MOST_CLASSES = 25


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise ValueError(f"cannot draw {path}: end its name with .png, .svg or .pdf")


@contextmanager
def figure(path: Path, panels: int) -> Iterator[list[Axes]]:
    """Panels side by side, saved at the end of the block. Their text is never read as maths or as LaTeX."""
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box, which is warning enough
        drawing = Figure(figsize=(5.5 * panels, 4.6), layout="constrained")
        yield list(drawing.subplots(1, panels, squeeze=False)[0])
        with replacing(path) as draft:
            drawing.savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def draw(path: Path, problem: Problem, model: Model) -> None:
    with figure(path, 2 if len(problem.y_test) else 1) as (first, *others):
        curves(first, model)
        for axes in others:
            test_rows(axes, problem, model)


def curves(axes: Axes, model: Model) -> None:
    assert model.fit
    history, best = model.fit.history, report.best_check(model)
    marker = "." if len(history["epoch"]) < 20 else ""
    axes.plot(history["epoch"], history["train"], marker=marker, label="training, with dropout and penalties")
    if best is not None:
        epoch, cost = history["epoch"][best], history["validation"][best]
        axes.plot(history["epoch"], history["validation"], marker=marker, label="validation")
        axes.plot(
            epoch, cost, "o", color="black", fillstyle="none", markersize=9, label=f"best check, epoch {epoch:.4g}"
        )
    # At each of these the run went back to its best weights, so the training curve jumps.
    scheduled = model.table and model.table["fit"].get("schedule")  # then the rate falls at every check
    for count, epoch in enumerate([] if scheduled else history["epoch"][:-1][np.diff(history["learning_rate"]) < 0]):
        axes.axvline(epoch, color="grey", linestyle=":", label=None if count else "back to the best, at a lower rate")
    costs = np.concatenate([history["train"], history["validation"]])
    if np.nanmax(costs) > 10 * np.nanmin(costs) > 0:
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())  # its own are written as maths
    units = "" if model.target is None else ", scaled target"
    title = "Learning curves" + f" of the first of {model.members} networks" * (model.members > 1)
    axes.set(title=title, xlabel="epoch", ylabel=f"cost ({_short(model.network.loss or 'c')}{units})")
    axes.legend()


def test_rows(axes: Axes, problem: Problem, model: Model) -> None:
    predicted, name = scores.predictions(model, problem.X_test), _short(problem.target.name)
    if problem.target.classes is None:
        step = len(predicted) // _MOST_POINTS + 1
        axes.scatter(problem.y_test[::step], predicted[::step], s=12, alpha=0.6, linewidths=0)
        ends = [min(problem.y_test.min(), predicted.min()), max(problem.y_test.max(), predicted.max())]
        axes.plot(ends, ends, color="grey", linewidth=1)
        axes.set(title="Test rows", xlabel=f"actual {name}", ylabel=f"predicted {name}")
    else:
        _confusion(axes, problem.y_test, predicted.argmax(axis=1), problem.target.classes)
        axes.set(title="Test rows", xlabel=f"predicted {name}", ylabel=f"actual {name}")


def _confusion(axes: Axes, actual: np.ndarray, predicted: np.ndarray, classes: list[str]) -> None:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (actual, predicted), 1)
    # Shading by the share of each actual class keeps a rare class visible.
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_CLASSES:
        labels = [_short(label, 16) for label in classes]
        axes.set_xticks(range(len(labels)), labels, rotation=90 * (len(labels) * max(map(len, labels)) > 40))
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=min(11, 110 / len(labels)))


def _short(text: str, most: int = 40) -> str:
    shown = "".join(character for character in text if character.isprintable())
    return shown if len(shown) <= most else shown[: most - 1] + "…"
