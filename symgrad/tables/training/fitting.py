"""Fitting a problem's model: its members, and then their average."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgrad.models.model import Model
from symgrad.runtime.limits import limit_blas
from symgrad.tables.encoding import dataset
from symgrad.tables.training import blending, choices
from symgrad.tables.training.members import FOR_ONE_RUN, OF_AN_AVERAGE, Rows, Training
from symgrad.tables.training.problem import Problem

_FEW_LABELS = 8  # of a column, which keeps even its rare ones


def train(problem: Problem, network: Any, arguments: dict[str, Any], resume: Model | None = None) -> Model:
    """The trained model. On Ctrl-C, the error carries the best so far as `model`, if training had begun."""
    rows, own = rows_of(problem, network, arguments)
    if resume is None:
        return averaged([Training(rows, network, own)])
    kept = OF_AN_AVERAGE | problem.description.fit
    changed = {name: value for name, value in arguments.items() if value != kept.get(name)}
    if "bins" in changed or changed.get("members", np.inf) < kept["members"]:
        raise ValueError("--resume keeps a model's --bins, and all of its --members")
    if kept["members"] > 1 and changed.get("validation", "0") != "0" and rows.validation is None:
        raise ValueError("--resume keeps the --validation of an average, whose members have trained on the other rows")
    teams = resume.parts.teams
    if not arguments.get("linear") and any((team.options or {}).get("residuals") for team in teams):
        raise ValueError("--resume keeps this model's linear part, since its members learnt what that leaves")
    changed |= {name: own[name] for name in own.keys() & {"validation"}}
    options = [choices.suited(team.options or own, changed.get("optimizer")) | changed for team in teams]
    return averaged([Training(rows, team.network, each, team) for team, each in zip(teams, options)])


def rows_of(problem: Problem, network: Any, arguments: dict[str, Any]) -> tuple[Rows, dict[str, Any]]:
    """The training rows, and the arguments with a number for `validation`."""
    model = problem.model(network, {name: value for name, value in arguments.items() if name not in FOR_ONE_RUN})
    arguments, own_rows = dict(arguments), None
    if isinstance(option := arguments.get("validation"), str):
        if isinstance(held := dataset.share_or_file(option, "--validation"), float):
            arguments["validation"] = held
        else:
            own_rows = problem.encoded(held, network)
    amounts, flags = _columns(problem)
    seed, splits = problem.description.seed, problem.splits
    return Rows(model, problem.X, problem.y, seed, splits, amounts, flags, problem.weights, own_rows), arguments


def _columns(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the amounts, and of the flags but those of rare labels, whose weights would only fit noise."""
    amounts, flags, start = [], [], 0
    fewest = np.clip(len(problem.X) // 80, 2, 10)
    for feature in problem.encoder.features:
        own = np.arange(start, start := start + len(feature.names()))
        amounts.append(own[: feature.amounts])
        if len(feature.labels) > _FEW_LABELS:
            common = problem.encoder.scaling.fill[own] * len(problem.X) > fewest - 0.5
            own = own[common] if common.any() else own
        flags.append(own[feature.amounts :])
    return np.concatenate(amounts), np.concatenate(flags)


def averaged(trainings: Sequence[Training]) -> Model:
    """Train each network's members, and give each network its share."""
    # With one thread in BLAS, no sum's order depends on the cores.
    with limit_blas(1):
        try:
            for training in trainings:
                training.run()
            return blending.blended(trainings, bool(trainings[0].arguments.get("linear")))
        except KeyboardInterrupt as interrupt:
            if begun := [training for training in trainings if 0 in training.fits]:
                interrupt.model = blending.average_of(begun, [1 / len(begun)] * len(begun))  # type: ignore[attr-defined]
            raise
