"""scikit-learn's estimators: networks for arrays, in the place of its MLPs, and `symgrad train` for raw tables."""

from importlib import import_module
from typing import Any

from symgrad.extras import require

require("sklearn", "sklearn")

from symgrad.estimators.classifier import NetClassifier  # noqa: E402
from symgrad.estimators.regressor import NetRegressor  # noqa: E402
from symgrad.models.model import Model  # noqa: E402

__all__ = ["NetClassifier", "NetRegressor", "TableClassifier", "TableRegressor"]


def __getattr__(name: str) -> Any:
    """The table estimators load on first use, since the others need no reader of tables."""
    if name not in __all__:
        raise AttributeError(f"module 'symgrad.estimators' has no attribute {name!r}")
    return getattr(import_module("symgrad.estimators.tables"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def from_model(model: Model) -> Any:
    """The fitted estimator that `to_model` described."""
    if model.table is None:
        return (NetRegressor if model.classes is None else NetClassifier).from_model(model)
    return __getattr__("TableRegressor" if model.classes is None else "TableClassifier").from_model(model)
