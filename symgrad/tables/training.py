"""Fitting a network to a problem."""

from pathlib import Path
from typing import Any

import numpy as np

from symgrad.declare.network import Network
from symgrad.models.model import Model
from symgrad.tables import dataset
from symgrad.tables.problem import Problem

_FOR_ONE_RUN = ("threads", "progress", "restarts")


def train(problem: Problem, network: Any, arguments: dict[str, Any], resume: Model | None = None) -> Model:
    """The trained model. On Ctrl-C, the error carries the best so far as `model`, if training had begun."""
    model = problem.model(network, {name: value for name, value in arguments.items() if name not in _FOR_ONE_RUN})
    arguments = dict(arguments)
    if isinstance(arguments.get("validation"), str):
        held = arguments["validation"] = dataset.share_or_file(arguments["validation"], "--validation")
        if isinstance(held, Path):
            X, y = problem.encoded(held)
            arguments["validation"] = X, model.encode(y)
    if noise := arguments.pop("noise", None):
        arguments["augment"] = model.module.noise(noise)
    start = _start(problem, model) if resume is None else {"resume": resume.fit}
    try:
        return model.with_fit(model.module.fit(problem.X, model.encode(problem.y), **(start | arguments)))
    except KeyboardInterrupt as interrupt:
        if (fit := getattr(interrupt, "fit", None)) is not None:
            interrupt.model = model.with_fit(fit)  # type: ignore[attr-defined]
        raise


def _start(problem: Problem, model: Model) -> dict[str, Any]:
    """The seed, and for a target that cannot be scaled, first weights that predict its mean."""
    network, seed, mean = model.network, problem.description.seed, problem.y.mean()
    if problem.classes or model.target is not None or not isinstance(network, Network):
        return {"seed": seed}
    last, k = network.layers[-1], len(network.layers)
    if not last.bias or not (last.activation == "identity" or (last.activation == "exp" and mean > 0)):
        return {"seed": seed}
    named = model.module.unpack(model.module.init(seed))
    named[f"W{k}"] = named[f"W{k}"] / 10
    named[f"b{k}"] = np.full_like(named[f"b{k}"], np.log(mean) if last.activation == "exp" else mean)
    return {"seed": seed, "theta": model.module.pack(named)}
