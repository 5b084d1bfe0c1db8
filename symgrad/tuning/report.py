"""The findings of a search, as JSON data and as text."""

from collections import Counter
from typing import Any

from symgrad.runtime.training.options import Options
from symgrad.tables.training.report import figure, outline
from symgrad.tuning.candidates import OF_THE_FIT
from symgrad.tuning.procedure import Findings
from symgrad.tuning.trials import Trial, ranked

SHOWN = 5


def described(trial: Trial, findings: Findings) -> dict[str, Any]:
    network, training = trial.candidate.network, trial.candidate.training
    layers = network.layers if trial.candidate.is_dense else ()
    return {
        "number": trial.number,
        "state": trial.state,
        "score": trial.score,
        "playoff": findings.playoff.get(trial.number),
        "error": trial.error,
        "network": outline(network),
        "hidden": [layer.units for layer in layers[:-1]],
        "dropout": [layer.dropout for layer in layers[:-1]],
        "ridge": [layer.ridge for layer in layers],
        "lasso": [layer.lasso for layer in layers],
        "learning_rate": training.get("learning_rate", Options.learning_rate),
        "batch_size": training.get("batch_size", Options.batch_size),
        "noise": training.get("noise", 0.0),
    }


def summary(findings: Findings) -> dict[str, Any]:
    return {
        "metric": findings.metric,
        "folds": findings.folds,
        "winner": findings.winner.number,
        "trials": [described(trial, findings) for trial in findings.trials],
        "toml": findings.winner.candidate.toml(),
    }


def text(findings: Findings) -> str:
    """The best trials, and trial 0 wherever it came."""
    states = Counter(trial.state for trial in findings.trials)
    counts = ", ".join(f"{states[state]:,} {state}" for state in ("complete", "pruned", "failed") if states[state])
    method = f"{findings.folds}-fold cross-validation" if findings.folds > 1 else "a fifth of the training rows"
    best = [trial for place, trial in enumerate(ranked(findings.trials)) if place < SHOWN or not trial.number]
    rows = [["Trial", findings.metric, "play-off", "hidden", "dropout", "ridge", "lasso", "rate", "batch", "noise"]]
    for trial in best:
        each = described(trial, findings)
        rows.append(
            [
                f"{trial.number}{' *' * (trial is findings.winner)}",
                *(figure(each[name]) for name in ("score", "playoff")),
                *(_listed(each[name]) for name in ("hidden", "dropout", "ridge", "lasso")),
                *(_listed([each[name]]) if each[name] is not None else "all" for name in OF_THE_FIT),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
    verdict = f"trial {findings.winner.number}"
    if not findings.winner.number:
        verdict += ", the starting network: no other was clearly better"
    return "\n".join([f"Search    {counts}; scored on {method}", f"Winner    {verdict}", "", *table])


def _listed(values: list[float]) -> str:
    if not any(values):
        return "0" if values else "-"
    return ",".join(f"{value:g}".replace("e-0", "e-") for value in values)
