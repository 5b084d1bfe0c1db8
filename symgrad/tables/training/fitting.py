"""Fitting a network to a problem."""

from typing import Any

import numpy as np

from symgrad.models import targets
from symgrad.models.model import Model
from symgrad.tables.encoding import dataset
from symgrad.tables.training.problem import Problem

_FOR_ONE_RUN = ("threads", "progress", "restarts")


def train(problem: Problem, network: Any, arguments: dict[str, Any], resume: Model | None = None) -> Model:
    """The trained model. On Ctrl-C, the error carries the best so far as `model`, if training had begun."""
    model = problem.model(network, {name: value for name, value in arguments.items() if name not in _FOR_ONE_RUN})
    arguments = with_noise(arguments, model.module)
    if isinstance(arguments.get("validation"), str):
        arguments["validation"] = validation(problem, model, arguments["validation"])
    first = start(model, problem.y, problem.description.seed) if resume is None else {"resume": resume.fit}
    first["sample_weight"] = problem.weights
    try:
        return model.with_fit(model.module.fit(problem.X, model.encode(problem.y), **(first | arguments)))
    except KeyboardInterrupt as interrupt:
        if (fit := getattr(interrupt, "fit", None)) is not None:
            interrupt.model = model.with_fit(fit)  # type: ignore[attr-defined]
        raise


def with_noise(arguments: dict[str, Any], module: Any) -> dict[str, Any]:
    """The arguments as `module.fit` takes them, with an `augment` in place of `noise`."""
    arguments = dict(arguments)
    if noise := arguments.pop("noise", None):
        arguments["augment"] = module.noise(noise)
    return arguments


def validation(problem: Problem, model: Model, option: str) -> float | tuple[np.ndarray, ...]:
    """What --validation names: a share, or a file's encoded rows."""
    held = dataset.share_or_file(option, "--validation")
    if isinstance(held, float):
        return held
    X, y, *weights = problem.encoded(held, model.network)
    return X, model.encode(y), *weights


def start(model: Model, y: np.ndarray, seed: int) -> dict[str, Any]:
    """The seed, and for a target that cannot be scaled, first weights that predict its mean."""
    network = model.network
    if model.classes is not None or model.target is not None or not (last := targets.dense_last(network)):
        return {"seed": seed}
    mean, k = y.mean(), len(network.layers)
    if not last.bias or not (last.activation == "identity" or (last.activation == "exp" and mean > 0)):
        return {"seed": seed}
    named = model.module.unpack(model.module.init(seed))
    named[f"W{k}"] = named[f"W{k}"] / 10
    named[f"b{k}"] = np.full_like(named[f"b{k}"], np.log(mean) if last.activation == "exp" else mean)
    return {"seed": seed, "theta": model.module.pack(named)}
