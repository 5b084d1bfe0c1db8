"""The findings of a search, as JSON data and as text."""

from collections import Counter
from typing import Any

from symgrad.runtime.training.options import Options
from symgrad.tables.training.report import figure, outline
from symgrad.tuning.procedure import Findings
from symgrad.tuning.trials import Trial, ranked

SHOWN = 5
_SETTINGS = {name: name for name in ("hidden", "dropout", "ridge", "lasso")}
_SETTINGS |= {"weight_decay": "decay", "bins": "bins", "learning_rate": "rate", "batch_size": "batch", "noise": "noise"}


def described(trial: Trial, findings: Findings) -> dict[str, Any]:
    network, training = trial.candidate.network, trial.candidate.training
    layers = network.layers if trial.candidate.is_dense else ()
    outcome, decays = findings.outcome, training.get("optimizer") == "adamw"
    return {
        "number": trial.number,
        "state": trial.state,
        "score": trial.score,
        "playoff": outcome.scores.get(trial.number),
        "share": outcome.shares.get(trial.number, 0.0),
        "error": trial.error or outcome.errors.get(trial.number),
        "network": outline(network),
        "hidden": [layer.units for layer in layers[:-1]],
        "dropout": [layer.dropout for layer in layers[:-1]],
        "ridge": [layer.ridge for layer in layers],
        "lasso": [layer.lasso for layer in layers],
        "learning_rate": training.get("learning_rate", Options.learning_rate),
        "batch_size": training.get("batch_size", Options.batch_size),
        "noise": training.get("noise", 0.0),
        "weight_decay": training.get("weight_decay") if decays else 0.0,
        "bins": training.get("bins", 0),
    }


def summary(findings: Findings) -> dict[str, Any]:
    return {
        "metric": findings.metric,
        "folds": findings.folds,
        "winner": findings.winner.number,
        "shares": [{"trial": number, "share": share} for number, share in findings.outcome.shares.items()],
        "trials": [described(trial, findings) for trial in findings.trials],
        "toml": findings.winner.candidate.toml(),
    }


def text(findings: Findings) -> str:
    """The best trials, with trial 0 and the finalists wherever they came."""
    states, outcome = Counter(trial.state for trial in findings.trials), findings.outcome
    counts = ", ".join(f"{states[state]:,} {state}" for state in ("complete", "pruned", "failed") if states[state])
    method = f"{findings.folds}-fold cross-validation" if findings.folds > 1 else "rows held out from training"
    wanted = {0, *outcome.shares, *outcome.scores}
    best = [trial for place, trial in enumerate(ranked(findings.trials)) if place < SHOWN or trial.number in wanted]
    shown = [described(trial, findings) for trial in best]
    columns = {
        "Trial": [f"{trial.number}{' *' * (trial is findings.winner)}" for trial in best],
        findings.metric: [figure(each["score"]) for each in shown],
        "final": [figure(each["playoff"]) for each in shown],
        "share": [f"{each['share']:.0%}" if each["share"] else "-" for each in shown],
    } | {heading: [_written(name, each[name]) for each in shown] for name, heading in _SETTINGS.items()}
    kept = [[heading, *cells] for heading, cells in columns.items() if heading == "Trial" or set(cells) - {"0", "-"}]
    widths = [max(map(len, column)) for column in kept]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in zip(*kept)]
    verdict = f"trial {findings.winner.number}{'' if findings.winner.number else ', the starting network'}"
    if others := list(outcome.shares)[1:]:
        verdict += f", averaged with trial{'s' * (len(others) > 1)} {', '.join(map(str, others))}"
    dropped = [f"Left out  trial {number}, on all the rows: {error}" for number, error in outcome.errors.items()]
    return "\n".join([f"Search    {counts}; scored on {method}", f"Winner    {verdict}", *dropped, "", *table])


def _written(name: str, value: Any) -> str:
    if value is None:
        return "all" if name == "batch_size" else "-"
    values = value if isinstance(value, list) else [value]
    if not any(values):
        return "0" if values else "-"
    return ",".join(f"{each:g}".replace("e-0", "e-") for each in values)
