"""Checking the arrays that `symgrad.tune` is given, and telling its task as `train` does."""

from typing import Any

import numpy as np

from symgrad.models.model import Model, with_nan
from symgrad.tables.encoding.target import choose
from symgrad.tables.options import NetworkOptions
from symgrad.tables.reading.formats import Format
from symgrad.tables.training import choices


def inputs(X: Any) -> np.ndarray:
    try:
        X = with_nan(X)
        X = X.astype(np.float64) if X.dtype.kind == "O" else X
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold real numbers (the command symgrad tune also takes text): {error}") from None
    if X.dtype.kind not in "biuf" or X.ndim != 2 or not X.size:
        raise ValueError(f"X must be rows × inputs of real numbers, and it is {X.dtype} of shape {X.shape}")
    return X


def implied_task(loss: str | None) -> str | None:
    return choices.task(NetworkOptions(loss=loss))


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
    """The user's own rows for early stopping, scaled and encoded. None where `given` is a share."""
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
    return X, model.encode(y)


def _column(y: Any, rows: int) -> np.ndarray:
    y = np.asarray(y)
    if y.shape not in ((rows,), (rows, 1)) or y.dtype.kind == "c":
        raise ValueError(f"y must hold one amount or label for each of {rows} rows, and its shape is {y.shape}")
    numbers = y.dtype.kind == "O" and all(type(value) in (int, float) for value in y.flat)
    return np.array(y.ravel().tolist()) if numbers else y.ravel()
