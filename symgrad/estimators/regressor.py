"""NetRegressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from symgrad.estimators.base import NetEstimator
from symgrad.language.catalogue import facts
from symgrad.language.network import Network
from symgrad.models.model import Model
from symgrad.models.scaling import Scaling


@dataclass(eq=False, repr=False)
class NetRegressor(RegressorMixin, NetEstimator):
    """A dense network for one or several numeric targets, trained by generated code.

    `dropout` and `activation` are one value or one a hidden layer; `ridge` and `lasso` are one value or one a layer.
    `loss` is any of symgrad's, or a formula in f and y, and is `half_squared` by default. `standardize` scales the
    inputs and, where the loss allows, the targets. The other parameters are those of a generated module's `fit`.

    Fitting sets `history_`, `stopped_`, `n_iter_`, `network_`, `coefs_`, `intercepts_` and `model_`.
    """

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """One more epoch on these rows, with no validation."""
        return self._train(X, y, sample_weight, partial=True)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predictions in the target's units; with `return_std` and the loss `gaussian`, their spreads too."""
        values = self._answer(Model.predict, X)
        return (values, self._answer(Model.predict_spread, X)) if return_std else values

    def _untrained(self, inputs: Scaling, X: np.ndarray, y: np.ndarray, weights: Any, classes: Any) -> Model:
        network = self._stack(X.shape[1], targets=y.shape[1], loss=self._loss())
        return Model.prepare(network, X, y, sample_weight=weights, inputs=inputs, standardize=self.standardize)

    def _network(self, model: Model) -> Network:
        return self._stack(model.network.inputs, targets=_targets(model), loss=self._loss())

    def _loss(self) -> str | None:
        return "half_squared" if self.loss == "squared_error" else self.loss

    def _checked_target(self, y: np.ndarray) -> np.ndarray:
        return check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y")

    def _encoded(self, model: Model, X: np.ndarray, y: np.ndarray, weights: Any) -> tuple[Any, Any, Any]:
        if y.shape[1] != _targets(model):
            raise ValueError(f"y has {y.shape[1]} columns, and the model predicts {_targets(model)}")
        return super()._encoded(model, X, y, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not facts(self.loss).spread
        tags.target_tags.positive_only = facts(self.loss).target == "counts"
        return tags


def _targets(model: Model) -> int:
    return 1 if model.network.facts.spread else model.network.outputs
