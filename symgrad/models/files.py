"""Saving and loading models. A file holds only numbers and JSON, so loading one executes nothing."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from symgrad.language import sources
from symgrad.models import container, labels
from symgrad.models.container import Path
from symgrad.models.model import FitRecord, Model
from symgrad.models.scaling import Scaling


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
    description = {
        "dtype": model.dtype,
        "stopped": model.trained.stopped,
        "history": list(model.trained.history),
        "classes": None if model.classes is None else labels.to_json(model.classes),
        "multilabel": model.multilabel,
        "features": model.features,
        "table": model.table,
        "estimator": model.estimator,
    }
    groups = {
        "inputs": asdict(model.inputs),
        "target": {} if model.target is None else asdict(model.target),
        "history": model.trained.history,
        "state": model.trained.state,
    }
    arrays = {f"{group}.{name}": array for group, members in groups.items() for name, array in members.items()}
    metadata = {"network": json.dumps(model.network.to_dict()), "model": json.dumps(description)}
    container.write(path, metadata, {"theta": model.trained.theta, **arrays})


def load_model(path: Path) -> Model:
    """Any model file as a `Model`. This needs no scikit-learn."""
    metadata, arrays = container.read(path)
    try:
        return _assemble(metadata, arrays)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a valid model file: {cause}") from None


def _assemble(metadata: dict[str, str], arrays: dict[str, np.ndarray]) -> Model:
    def group(name: str) -> dict[str, np.ndarray]:
        return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}

    description = json.loads(metadata["model"])
    history = {name: arrays[f"history.{name}"] for name in description["history"]}
    model = Model(
        network=sources.from_dict(sources.stored(metadata)),
        inputs=Scaling(**group("inputs")),
        target=Scaling(**group("target")) if group("target") else None,
        classes=None if description["classes"] is None else labels.from_json(description["classes"]),
        multilabel=description["multilabel"],
        fit=FitRecord(arrays["theta"], history, description["stopped"], group("state")),
        dtype=description["dtype"],
        features=None if description["features"] is None else tuple(description["features"]),
        table=description["table"],
        estimator=description["estimator"],
    )
    model.check()
    return model
