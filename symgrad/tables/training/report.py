"""The result of training on a table, as JSON data and as text."""

from typing import Any

import numpy as np

from symgrad.language import shorthand
from symgrad.language.network import Network
from symgrad.models.model import Model
from symgrad.tables.training import scores
from symgrad.tables.training.problem import Problem

_METRICS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "accuracy": "accuracy", "log_loss": "log loss"}
_ENDINGS = {
    "epochs": "ran to its last epoch, {:,}",
    "patience": "stopped after {:,} epochs, when validation no longer improved",
    "no decrease": "stopped after {:,} epochs, when the objective no longer fell",
}


def summary(problem: Problem, model: Model) -> dict[str, Any]:
    """Without test rows, `metrics` and `baseline` are None."""
    assert model.fit
    tested, epochs, best = len(problem.y_test) > 0, model.fit.history["epoch"], best_check(model)
    return {
        "task": problem.target.task,
        "target": problem.target.name,
        "classes": problem.target.classes,
        "rows": problem.rows,
        "train_rows": len(problem.y),
        "test_rows": len(problem.y_test),
        "features": problem.encoder.width,
        "columns": list(problem.encoder.formats),
        "network": outline(model.network),
        "loss": model.network.loss,
        "seed": problem.description.seed,
        "stopped": model.fit.stopped,
        "epochs": float(epochs[-1]) if len(epochs) else 0.0,
        "best_epoch": None if best is None else float(epochs[best]),
        "metrics": scores.metrics(problem.y_test, scores.predictions(model, problem.X_test)) if tested else None,
        "baseline": scores.linear(problem) if tested else None,
        "notes": list(problem.notes),
    }


def best_check(model: Model) -> int | None:
    """The check with the lowest validation cost, if there was validation."""
    assert model.fit
    costs = model.fit.history["validation"]
    return None if np.isnan(costs).all() else int(np.nanargmin(costs))


def outline(network: Any) -> str:
    """A stack in shorthand."""
    return shorthand.written(network, settings=False) if isinstance(network, Network) else "equations"


def text(result: dict[str, Any]) -> str:
    ending = _ENDINGS.get(result["stopped"], "stopped after {:,} epochs").format(round(result["epochs"]))
    kept = "" if result["best_epoch"] is None else f"; kept epoch {round(result['best_epoch']):,}"
    lines = [
        f"Task      {result['task']} of {result['target']}",
        f"Rows      {result['train_rows']:,} to train, {result['test_rows']:,} to test",
        f"Network   {result['network']}, {result['loss'] or 'its own cost'}",
        f"Training  {ending}{kept}",
    ]
    if result["metrics"] is None:
        return "\n".join(lines)
    linear = "least squares" if result["task"] == "regression" else "logistic regression"
    rows = [("Test rows", "network", linear)]
    rows += [
        (_METRICS[name], figure(value), figure(result["baseline"][name])) for name, value in result["metrics"].items()
    ]
    return "\n".join([*lines, "", *(f"{name:10}{ours:>10}  {theirs:>{len(linear)}}" for name, ours, theirs in rows)])


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}"
