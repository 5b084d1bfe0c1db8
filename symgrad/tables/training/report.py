"""The result of training on a table, as JSON data and as text."""

from typing import Any

import numpy as np

from symgrad.language import shorthand
from symgrad.language.network import Network
from symgrad.models.model import Model
from symgrad.tables.encoding.encoder import far_out_note
from symgrad.tables.encoding.roles import FLAGS
from symgrad.tables.reading.names import quoted
from symgrad.tables.training import importance, scores
from symgrad.tables.training.problem import Problem

_METRICS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "accuracy": "accuracy", "log_loss": "log loss", "auc": "AUC"}
_OF_A_QUANTILE = {"pinball": "pinball", "coverage": "coverage"}
_ROLES = {"groups": "split by groups of {}", "time": "the latest by {} held out", "weight": "weighted by {}"}
_MOST_COLUMNS = 20
_ENDINGS = {
    "epochs": "ran to its last epoch, {:,}",
    "patience": "stopped after {:,} epochs, when validation no longer improved",
    "no decrease": "stopped after {:,} epochs, when the objective no longer fell",
}


def summary(problem: Problem, model: Model, with_importance: bool = False) -> dict[str, Any]:
    """Without test rows, `metrics` and `baseline` are None."""
    assert model.fit
    tested, epochs, best = len(problem.y_test) > 0, model.fit.history["epoch"], best_check(model)
    roles, quantile = problem.description.roles, scores.quantile_of(model)
    return {
        "task": problem.target.task,
        "target": problem.target.name,
        "classes": problem.target.classes,
        "rows": problem.rows,
        "train_rows": len(problem.y),
        "test_rows": len(problem.y_test),
        **{flag: roles[flag].column if flag in roles else None for flag in FLAGS},
        "features": problem.encoder.width,
        "columns": list(problem.encoder.formats),
        "network": outline(model.network),
        "members": model.members,
        "network_share": sum(team.share for team in model.parts.teams),
        "linear_share": model.linear_share,
        "loss": model.network.loss,
        "seed": problem.description.seed,
        "stopped": model.fit.stopped,
        "epochs": float(epochs[-1]) if len(epochs) else 0.0,
        "best_epoch": None if best is None else float(epochs[best]),
        "metrics": scores.of(model, problem.X_test, problem.y_test, problem.weights_test) if tested else None,
        "baseline": scores.linear(problem, quantile) if tested else None,
        "importance": importance.by_column(problem, model) if with_importance else None,
        "notes": [*problem.notes, *later_notes(problem, model)],
    }


def later_notes(problem: Problem, model: Model) -> list[str]:
    """Those that only the trained model can give."""
    return far_out_note(problem.encoder.far_out(problem.X_test), "test rows", model.is_bounded)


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
    roles = "".join(f"; {phrase.format(quoted(result[flag]))}" for flag, phrase in _ROLES.items() if result[flag])
    lines = [
        f"Task      {result['task']} of {result['target']}",
        f"Rows      {result['train_rows']:,} to train, {result['test_rows']:,} to test{roles}",
        f"Network   {result['network']}, {result['loss'] or 'its own cost'}",
        *_average(result["members"], result["network_share"], result["linear_share"]),
        f"Training  {'the first ' * (result['members'] > 1)}{ending}{kept}",
    ]
    if result["metrics"] is None:
        return "\n".join(lines)
    linear = "least squares" if result["task"] == "regression" else "logistic regression"
    shown = _METRICS
    if "pinball" in result["metrics"]:
        linear, shown = "quantile regression", _OF_A_QUANTILE
    rows = [("Test rows", "network", linear)]
    rows += [
        (shown[name], figure(value), figure(result["baseline"][name]))
        for name, value in result["metrics"].items()
        if name in shown
    ]
    lines += ["", *(f"{name:10}{ours:>10}  {theirs:>{len(linear)}}" for name, ours, theirs in rows)]
    if result["importance"]:
        lines += ["", *_importance(result["importance"], shown[scores.error_name(result["metrics"])])]
    return "\n".join(lines)


def _average(members: int, own: float, share: float) -> list[str]:
    linear = f", and a linear model with a share of {share:.2f}" * bool(share)
    linear += ", which predicts alone" if not own else ", corrected by the networks" * (own + share > 1 + 1e-9)
    return [f"Average   {members} network{'s' * (members > 1)}{linear}"] * bool(members > 1 or share)


def _importance(rises: dict[str, float], error: str) -> list[str]:
    heading = f"rise in {error} when shuffled"
    rows = [
        ("Importance", heading),
        *((quoted(name)[1:-1], figure(rises[name])) for name in list(rises)[:_MOST_COLUMNS]),
    ]
    width, more = max(len(name) for name, _ in rows), len(rises) - _MOST_COLUMNS
    lines = [f"{name:{width}}  {rise:>{len(heading)}}" for name, rise in rows]
    return lines + [f"and {more:,} more, which --json lists"] * (more > 0)


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}"
