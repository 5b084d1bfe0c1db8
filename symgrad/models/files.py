"""Saving and loading models. A file holds only numbers and JSON, so loading one executes nothing."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from symgrad.language import sources
from symgrad.models import container, labels
from symgrad.models.average import Average, FitRecord, Linear, Team
from symgrad.models.basis import Basis
from symgrad.models.container import Path
from symgrad.models.model import Model
from symgrad.models.scaling import Scaling

Arrays = dict[str, np.ndarray]


def save(model: Any, path: Path, *, fit: Any = None) -> None:
    """Save a fitted estimator, a model from `load`, or a network together with its `fit`."""
    if fit is not None:
        model = Model.of(sources.resolve(model), fit)
    elif hasattr(model, "to_model"):
        model = model.to_model()
    if not isinstance(model, Model):
        raise ValueError(
            f"cannot save a {type(model).__name__}: give one of symgrad's estimators, a model from train or load, "
            "or a network with fit=its Fit"
        )
    model.check()
    arrays = _named("inputs.", asdict(model.inputs)) | _named("target.", asdict(model.target) if model.target else {})
    arrays |= {} if model.misses is None else {"misses": model.misses}
    description = {
        "dtype": model.dtype,
        **_store_fit(model.trained, "", arrays),
        "classes": None if model.classes is None else labels.to_json(model.classes),
        "multilabel": model.multilabel,
        "features": model.features,
        "table": model.table,
        "estimator": model.estimator,
        "average": model.average and _store_average(model.average, arrays),
    }
    container.write(path, {"network": json.dumps(model.network.to_dict()), "model": json.dumps(description)}, arrays)


def _named(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _group(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def _member(team: int, member: int) -> str:
    """What its tensors' names start with. The first member's are the model's own."""
    return f"team{team}.member{member}." if team or member else ""


def _store_fit(fit: FitRecord, prefix: str, arrays: Arrays) -> dict[str, Any]:
    arrays |= _named(prefix, {"theta": fit.theta} | _named("history.", fit.history) | _named("state.", fit.state))
    return {"stopped": fit.stopped, "history": list(fit.history)}


def _fit(described: dict[str, Any], prefix: str, arrays: Arrays) -> FitRecord:
    history = {name: arrays[f"{prefix}history.{name}"] for name in described["history"]}
    return FitRecord(arrays[f"{prefix}theta"], history, described["stopped"], _group(f"{prefix}state.", arrays))


def _store_average(average: Average, arrays: Arrays) -> dict[str, Any]:
    teams = []
    for t, team in enumerate(average.teams):
        basis = {} if team.basis is None else dict(vars(team.basis))
        teams.append(
            {
                "network": team.network.to_dict(),
                "members": [_store_fit(fit, _member(t, m), arrays) for m, fit in enumerate(team.fits)],
                "smooth": basis.pop("smooth", None),
                "share": team.share,
                "options": team.options,
            }
        )
        arrays |= _named(f"team{t}.basis.", basis)
    if linear := average.linear:
        arrays |= {"linear.weights": linear.weights, "linear.bias": linear.bias}
    return {"teams": teams, "linear": linear and linear.share}


def _average(described: dict[str, Any], arrays: Arrays) -> Average:
    teams = (
        Team(
            sources.from_dict(team["network"]),
            tuple(_fit(member, _member(t, m), arrays) for m, member in enumerate(team["members"])),
            None if team["smooth"] is None else Basis(**_group(f"team{t}.basis.", arrays), smooth=team["smooth"]),
            team["share"],
            team["options"],
        )
        for t, team in enumerate(described["teams"])
    )
    share = described["linear"]
    return Average(tuple(teams), None if share is None else Linear(**_group("linear.", arrays), share=share))


def load_model(path: Path) -> Model:
    """Any model file as a `Model`. This needs no scikit-learn."""
    metadata, arrays = container.read(path)
    try:
        return _assemble(metadata, arrays)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a valid model file: {cause}") from None


def _assemble(metadata: dict[str, str], arrays: Arrays) -> Model:
    description, target = json.loads(metadata["model"]), _group("target.", arrays)
    model = Model(
        network=sources.from_dict(sources.stored(metadata)),
        inputs=Scaling(**_group("inputs.", arrays)),
        target=Scaling(**target) if target else None,
        classes=None if description["classes"] is None else labels.from_json(description["classes"]),
        multilabel=description["multilabel"],
        fit=_fit(description, "", arrays),
        dtype=description["dtype"],
        features=None if description["features"] is None else tuple(description["features"]),
        table=description["table"],
        estimator=description["estimator"],
        average=_average(description["average"], arrays) if description.get("average") else None,
        misses=arrays.get("misses"),
    )
    model.check()
    return model
