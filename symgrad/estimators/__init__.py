"""Drop-in replacements for scikit-learn's MLPRegressor and MLPClassifier."""

from symgrad.extras import require

require("sklearn", "sklearn")

from symgrad.estimators.classifier import NetClassifier  # noqa: E402
from symgrad.estimators.regressor import NetRegressor  # noqa: E402
from symgrad.models.model import Model  # noqa: E402

__all__ = ["NetClassifier", "NetRegressor"]


def from_model(model: Model) -> NetClassifier | NetRegressor:
    """The fitted estimator that `to_model` described."""
    return (NetRegressor if model.classes is None else NetClassifier).from_model(model)
