"""NetClassifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from symgrad.estimators.arguments import class_numbers
from symgrad.estimators.base import NetEstimator
from symgrad.language.catalogue import default_loss, facts
from symgrad.language.network import Network
from symgrad.models.model import Model
from symgrad.models.scaling import Scaling


@dataclass(eq=False, repr=False, kw_only=True)
class NetClassifier(ClassifierMixin, NetEstimator):
    """A dense network for two or more classes, or for several yes-or-no labels, trained by generated code.

    `dropout` and `activation` are one value or one a hidden layer; `ridge` and `lasso` are one value or one a layer.
    `loss` is cross-entropy by default; another loss, or a formula in f and y, compares softmax outputs with one-hot
    targets. `class_weight` is "balanced" or a dict by label. `standardize` scales the inputs.
    The other parameters are those of a generated module's `fit`.

    Fitting sets `classes_`, `history_`, `stopped_`, `n_iter_`, `network_`, `coefs_`, `intercepts_` and `model_`.
    """

    class_weight: dict[Any, float] | str | None = None

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """One more epoch on these rows, with no validation. The first call fixes `classes`."""
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the rows at once; give partial_fit a dict of weights")
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as before: {self.classes_!r}")
        return self._train(X, y, sample_weight, partial=True, classes=classes)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._answer(Model.predict, X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._answer(Model.predict_proba, X)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        return self._answer(Model.predict_log_proba, X)

    @property
    def classes_(self) -> Any:
        return self.model_.classes

    def _untrained(self, inputs: Scaling, X: np.ndarray, y: np.ndarray, weights: Any, classes: Any) -> Model:
        multilabel = y.ndim == 2
        classes = np.arange(y.shape[1]) if multilabel else np.unique(y if classes is None else classes)
        network = self._declared(X.shape[1], len(classes), multilabel)
        return Model(network, inputs, classes=classes, multilabel=multilabel)

    def _network(self, model: Model) -> Network:
        return self._declared(model.network.inputs, len(self.classes_), model.multilabel)

    def _declared(self, inputs: int, classes: int, multilabel: bool) -> Network:
        loss = None if self.loss == "log_loss" else self.loss
        if not multilabel:
            return self._stack(inputs, classes=classes, loss=loss)
        if not _takes_several(loss):
            raise ValueError(f"several labels a row need the loss {default_loss('sigmoid')}, not {loss}")
        return self._stack(inputs, targets=classes, loss=default_loss("sigmoid"))

    def _checked_target(self, y: np.ndarray) -> np.ndarray:
        if y.ndim == 1 or y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
        elif not np.isin(y, (0, 1)).all():
            raise ValueError("Unknown label type: a y of several columns must hold only zeros and ones")
        return y

    def _encoded(self, model: Model, X: np.ndarray, y: np.ndarray, weights: Any) -> tuple[Any, Any, Any]:
        if (y.ndim == 2) != model.multilabel:
            raise ValueError(f"y has the shape {y.shape}, unlike the y of the first fit")
        if model.multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight does not apply to several labels a row; use sample_weight")
            return super()._encoded(model, X, y.astype(model.dtype), weights)
        numbers = class_numbers(y, model.classes)
        if self.class_weight is not None:
            by_class = self._class_weights(model.classes, numbers, weights)[numbers]
            weights = by_class if weights is None else by_class * weights
        return super()._encoded(model, X, numbers, weights)

    def _class_weights(self, classes: Any, numbers: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if isinstance(given := self.class_weight, dict):
            known = classes.tolist()
            # A fold may lack a class, so a spare key is a slip only if some class has no weight.
            if (spare := given.keys() - known) and set(known) - given.keys():
                raise ValueError(f"class_weight names {spare.pop()!r}, which is not among the classes {known}")
            by_class = np.array([given.get(label, 1) for label in known], np.float64)
            if not (np.isfinite(by_class) & (by_class >= 0)).all():
                raise ValueError(f"each class_weight must be finite and not negative, not {given}")
            return by_class
        if self.class_weight != "balanced":
            raise ValueError(f"class_weight must be 'balanced', a dict or None, not {self.class_weight!r}")
        totals = np.bincount(numbers, weights, len(classes))
        return np.divide(totals.mean(), totals, out=np.zeros(len(classes)), where=totals > 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.class_weight is None and _takes_several(self.loss)
        return tags


def _takes_several(loss: str | None) -> bool:
    return loss is None or facts(loss).target == "unit"
