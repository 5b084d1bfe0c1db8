"""The search that arrays pose. Their task is told as `train` tells a table's."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from symgrad.models import extremes
from symgrad.models.model import Model, column_names, with_nan
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import stack
from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.tables.encoding import dataset
from symgrad.tables.encoding.target import choose
from symgrad.tables.options import NetworkOptions
from symgrad.tables.reading.formats import Format
from symgrad.tables.training import choices, defaults
from symgrad.tables.training.members import Rows
from symgrad.tables.training.splits import Splits
from symgrad.tuning.candidates import Candidate, Start

_OF_THE_NETWORK = ("hidden", "activation", "dropout", "ridge", "lasso", "loss")
# Each fold needs its own rows, start and stopping point, and a study cannot record a function.
_NOT_FOR_A_SEARCH = ("theta", "resume", "rows", "sample_weight", "augment", "callback", "interrupt")
_NO_OPTIONS = ("residuals", "trial")  # though a `Training` takes them
_FOR_A_TABLE = ("groups", "time", "weight", "importance", "model")


def start_of(
    X: Any,
    y: Any,
    medians: bool = True,
    /,
    task: str | None = None,
    test: float = dataset.TEST_SHARE,
    seed: int = 0,
    **fit: Any,
) -> tuple[Start, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """With the numbers of the test rows, and their scaled X and their y. Version 1 centred nothing on `medians`."""
    for name in fit:
        if name in (*_NOT_FOR_A_SEARCH, *_NO_OPTIONS):
            raise ValueError(f"tune does not take {name}")
        if name in _FOR_A_TABLE:
            raise ValueError(f"{name} is for a table and the name of its target, as in tune(frame, 'price')")
    design = {name: value for name in _OF_THE_NETWORK if (value := fit.pop(name, None)) is not None}
    if np.array_equal(design.get("hidden", ()), 0):  # a linear model, as for a table
        design["hidden"] = ()
    fit = {name: value.item() if isinstance(value, np.generic) else value for name, value in fit.items()}
    seed, test = whole_number("seed", seed, 0, 2**63), real_number("test", test, below=1)
    # The other defaults are worked out from these, before `fit` could refuse them.
    whole_number("batch_size", fit.get("batch_size") or 1, 1)
    whole_number("members", fit.get("members", 1), 1)
    real_number("learning_rate", fit.get("learning_rate", 0))

    features, X = column_names(X), inputs(X)
    y, classes = target(y, len(X), task or choices.task(NetworkOptions(loss=design.get("loss"))))
    splits, count = Splits(len(X), None if classes is None else y), None if classes is None else len(classes)
    kept, tested = splits.holdout(test, seed)
    plain = Scaling.learn(X, kept)
    scaling = extremes.recentred(plain, X[kept]) if medians else plain
    known: Any = SimpleNamespace(X=scaling.apply(X[kept]), y=y[kept], classes=count)  # as much as defaults need
    usual = defaults.network(known, fit.get("optimizer"), design.get("hidden"))
    network = stack(X.shape[1], classes=count, **usual | design)
    model = replace(Model.prepare(network, X, y, rows=kept, classes=classes, inputs=scaling), features=features)

    amounts, own_rows = np.arange(X.shape[1]), validation(fit.get("validation"), model)
    rows = Rows(model, known.X, known.y, seed, splits.take(kept), amounts, amounts[:0], validation=own_rows)
    averaging = defaults.average(len(kept)) if len(network.layers) > 1 else {}
    first = Candidate.of(network, defaults.fit(len(kept), averaging | fit), len(kept), fit)
    return Start(rows, first, {*design, *fit}), tested, (scaling.apply(X[tested]), y[tested])


def inputs(X: Any) -> np.ndarray:
    try:
        X = with_nan(X)
        X = X.astype(np.float64) if X.dtype.kind == "O" else X
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold real numbers (for text, give a table and its target's name): {error}") from None
    if X.dtype.kind not in "biuf" or X.ndim != 2 or not X.size:
        raise ValueError(f"X must be rows × inputs of real numbers, and it is {X.dtype} of shape {X.shape}")
    return X


def target(y: Any, rows: int, task: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Amounts and None, or class numbers and their labels."""
    if task not in (None, "regression", "classification"):
        raise ValueError(f"task must be 'regression' or 'classification', not {task!r}")
    y = _column(y, rows)
    if y.dtype.kind in "iuf" or task == "regression":
        try:
            amounts = y.astype(np.float64)
        except (TypeError, ValueError):
            raise ValueError("a regression needs numbers in y") from None
        if not np.isfinite(amounts).all():
            raise ValueError(f"y is not finite in row {np.isfinite(amounts).argmin()}")
        if task != "classification" and choose("y", amounts, Format("number"), [], task)[0].classes is None:
            return amounts, None
    try:
        classes, numbers = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y has gaps, or mixes labels of different types") from None
    return numbers.astype(np.int32), classes


def validation(given: Any, model: Model) -> tuple[np.ndarray, np.ndarray] | None:
    """The user's own rows for early stopping, scaled and with class numbers. None where `given` is a share."""
    if not isinstance(given, tuple | list):
        return None
    if len(given) != 2:
        raise ValueError("validation must be a share, or a pair (X, y)")
    X = model.inputs.apply(model.checked(given[0]))
    y = _column(given[1], len(X))
    if model.classes is not None:
        if not np.isin(y, model.classes).all():
            raise ValueError("the validation rows have classes that y lacks")
        y = np.searchsorted(model.classes, y)
    return X, y


def _column(y: Any, rows: int) -> np.ndarray:
    y = np.asarray(y)
    if y.shape not in ((rows,), (rows, 1)) or y.dtype.kind == "c":
        raise ValueError(f"y must hold one amount or label for each of {rows} rows, and its shape is {y.shape}")
    numbers = y.dtype.kind == "O" and all(type(value) in (int, float) for value in y.flat)
    return np.array(y.ravel().tolist()) if numbers else y.ravel()
