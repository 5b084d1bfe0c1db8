"""Checks of what an estimator's methods are given."""

import inspect
import traceback
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, check_random_state


def plain(X: Any, features: tuple[str, ...] | None) -> np.ndarray | None:
    """X as an array, if scikit-learn would have nothing to say of its type or its column names."""
    if features is None:
        return X if type(X) is np.ndarray and X.dtype.kind in "fiu" and X.size else None
    if tuple(getattr(X, "columns", ())) != features or not hasattr(X, "to_numpy"):
        return None
    return plain(X.to_numpy(), None)


def dense(array: Any) -> np.ndarray:
    return array.toarray() if issparse(array) else array


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def class_numbers(y: np.ndarray, classes: Any) -> np.ndarray:
    present, positions = np.unique(y, return_inverse=True)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([numbers[label] for label in present.tolist()])[positions]
    except KeyError as error:
        raise ValueError(f"y holds the label {error}, which is not among the classes {classes.tolist()}") from None


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def own_validation(validation: Any, X_val: Any, y_val: Any, sample_weight_val: Any) -> tuple[Any, ...] | None:
    """The user's rows for early stopping, from `fit`'s arguments or else from the parameter. None for a share."""
    if X_val is not None or y_val is not None or sample_weight_val is not None:
        if X_val is None or y_val is None:
            raise ValueError("validation rows need both X_val and y_val")
        return X_val, y_val, sample_weight_val
    if not isinstance(validation, tuple | list):
        return None
    if len(validation) not in (2, 3):
        raise ValueError("validation must be a share, (X, y) or (X, y, sample_weight)")
    _refuse_under_a_transformer()
    return tuple(validation)


def _refuse_under_a_transformer() -> None:
    """The rows cannot show whether they were transformed, and only the stack tells a step what is fitting it."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline

    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller = frame.f_locals.get("self") if frame.f_code.co_name.startswith("fit") else None
        if isinstance(caller, Pipeline) and len(caller) > 1:
            raise ValueError(
                "validation=(X, y) would miss the pipeline's earlier steps. Give the pipeline "
                'transform_input=["X_val"], turn on enable_metadata_routing, and call fit(X, y, X_val=, y_val=)'
            )
        if isinstance(caller, TransformedTargetRegressor):
            raise ValueError(
                "validation=(X, y) would miss the target's transformation. "
                "Call fit(X, y, X_val=, y_val=), with y_val transformed"
            )
