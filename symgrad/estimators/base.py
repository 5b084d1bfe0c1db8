"""What the two estimators share."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from symgrad.cache import type_name
from symgrad.estimators import parameters
from symgrad.estimators.arguments import checked_weights, dense, own_validation, plain, seed_of
from symgrad.language.network import Network
from symgrad.models import targets
from symgrad.models.average import FitRecord
from symgrad.models.model import Model
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import stack
from symgrad.runtime.training.options import Settings

ARRAYS = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
TYPICAL = 10  # rows; fewer may be a run of outliers


# The dataclass only writes `__init__`. Equality and printing stay scikit-learn's.
@dataclass(eq=False, repr=False)
class NetEstimator(Settings, BaseEstimator):
    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str | Sequence[str] = "relu"
    _: KW_ONLY
    dropout: float | Sequence[float] = 0.0
    input_dropout: float = 0.0
    ridge: float | Sequence[float] = 0.0
    lasso: float | Sequence[float] = 0.0
    loss: str | None = None
    standardize: bool = True
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = None
    dtype: str = "float32"
    progress: bool | None = False

    # These have no other use, so a pipeline routes them here without a call of `set_fit_request`.
    __metadata_request__fit = dict.fromkeys(("X_val", "y_val", "sample_weight_val"), True)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train from new weights, or with `warm_start` go on from where the last fit ended.

        `X_val` and `y_val` are rows for early stopping, in the place of the share `validation`.
        """
        held = own_validation(self.validation, X_val, y_val, sample_weight_val)
        if not self.warm_start:
            # A fit that fails must not leave the last model behind, under new feature names.
            for name in ("model_", "n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        return self._train(X, y, sample_weight, held)

    def _train(
        self, X: Any, y: Any, sample_weight: Any, held: Any = None, *, partial: bool = False, classes: Any = None
    ) -> Self:
        fresh = not self.__sklearn_is_fitted__()
        X, y, weights = self._rows(X, y, sample_weight, reset=fresh)
        model = self._start(X, y, weights, classes) if fresh else self._continued(X, y, weights)
        options = {each.name: getattr(self, each.name) for each in fields(Settings)}
        if self.optimizer == "lbfgs" and self.batch_size == Settings.batch_size:
            del options["batch_size"]  # the default cannot be told from a choice
        if partial:
            options.update(epochs=1, validation=0, restarts=1, check_every=None, schedule=None, progress=False)
        elif held is not None:
            options["validation"] = self._encoded(model, *self._rows(*held))
        if self.augment is not None:
            options["augment"] = _in_scaled_units(self.augment, model)
        options.update(
            {"seed": seed_of(self.random_state)}
            if fresh
            else {"resume": _from_best(model.trained) if partial else model.fit}
        )
        X, y, weights = self._encoded(model, X, y, weights)
        try:
            self.model_ = model.with_fit(model.module.fit(X, y, sample_weight=weights, **options))
        except KeyboardInterrupt as interrupt:
            if (best := getattr(interrupt, "fit", None)) is not None:
                self.model_ = model.with_fit(best)
            raise
        return self

    def _start(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, classes: Any) -> Model:
        dtype = type_name(self.dtype)
        inputs = Scaling.learn(X, None, weights, fill=False) if self.standardize else Scaling.identity(X.shape[1])
        features = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        model = self._untrained(inputs, X, y, weights, classes)
        return replace(model, dtype=dtype, features=features)

    def _continued(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Model:
        """The fitted model, with any dropout and penalties that were set since, and scalings that suit these rows."""
        model, network = self.model_, self._network(self.model_)
        if network != model.network:
            if _outline(network) != _outline(model.network):
                raise ValueError("cannot go on training after a change of hidden_layer_sizes, activation or loss")
            # An older model file does not record its penalties, and `fit` would take them to be unchanged.
            fit = replace(model.trained, state={"penalties": np.zeros(0)} | model.trained.state)
            model = replace(model, network=network, fit=fit)
        if not self.standardize:
            return model
        typical = len(X) >= TYPICAL or bool(model.trained.state["updates"] < TYPICAL)
        inputs, target = model.inputs.widened(X, weights, typical=typical), model.target
        if target is not None and y.shape[1:] == target.scale.shape:
            target = targets.suited(network, target.widened(y, weights, typical=typical))
        return replace(model, inputs=inputs, target=target)

    def _stack(self, inputs: int, **outputs: Any) -> Network:
        return stack(
            inputs,
            self.hidden_layer_sizes,
            activation="sigmoid" if str(self.activation) == "logistic" else self.activation,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            ridge=self.ridge,
            lasso=self.lasso,
            **outputs,
        )

    def _rows(self, X: Any, y: Any, sample_weight: Any = None, *, reset: bool = False) -> tuple[Any, Any, Any]:
        """Checked arrays, in the user's units and labels."""
        X, y = validate_data(self, X, y, reset=reset, multi_output=True, **ARRAYS)
        return dense(X), self._checked_target(dense(y)), checked_weights(sample_weight, len(y))

    def _answer(self, method: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        """`method(model, X)`. scikit-learn's checks cost many times a prediction, so plain input goes round them."""
        model = vars(self).get("model_")
        if model is not None and (rows := plain(X, model.features)) is not None:
            # The model makes its own checks. If they fail, scikit-learn's give the message that its users know.
            try:
                return method(model, rows, threads=self.threads if len(rows) > 1 else None)
            except ValueError:
                pass
        check_is_fitted(self)
        return method(self.model_, dense(validate_data(self, X, reset=False, **ARRAYS)), threads=self.threads)

    def _untrained(self, inputs: Scaling, X: np.ndarray, y: np.ndarray, weights: Any, classes: Any) -> Model:
        raise NotImplementedError

    def _network(self, model: Model) -> Network:
        """The network that today's parameters declare for this model's inputs and outputs."""
        raise NotImplementedError

    def _checked_target(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _encoded(self, model: Model, X: np.ndarray, y: np.ndarray, weights: Any) -> tuple[Any, Any, Any]:
        """X, y and the sample weights as the generated `fit` takes them."""
        if weights is not None and not weights.all():
            # `fit` leaves out the rows of weight 0, but would refuse one that overflowed when scaled.
            rows = np.where(weights > 0, np.arange(len(X)), weights.argmax())
            X, y = X[rows], y[rows]
        return model.inputs.apply(X, model.dtype), model.encode(y), weights

    @property
    def network_(self) -> Network:
        """The declaration, for `symgrad.derive` and `symgrad.verify`."""
        return self.model_.network

    @property
    def history_(self) -> dict[str, np.ndarray]:
        """`epoch`, `train`, `validation` and `learning_rate` at each check. Costs are in scaled units."""
        return self.model_.trained.history

    @property
    def stopped_(self) -> str:
        return self.model_.trained.stopped

    @property
    def n_iter_(self) -> int:
        """The epochs begun."""
        return int(np.ceil(self.history_["epoch"].max(initial=0)))

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, inputs × outputs as in scikit-learn, for scaled inputs and targets."""
        return [W.T for W in self._weights("W")]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return self._weights("b")

    def _weights(self, letter: str) -> list[np.ndarray]:
        named = self.model_.module.unpack(self.model_.trained.theta)
        return [named[f"{letter}{k + 1}"] for k in range(len(self.network_.layers))]

    def to_model(self) -> Model:
        """The fitted model with this estimator's parameters, as `symgrad.save` writes it."""
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"dtype": self.model_.dtype}
        return replace(self.model_, estimator={"parameters": parameters.to_json(settings)})

    @classmethod
    def from_model(cls, model: Model) -> Self:
        with parameters.of_a(cls):
            estimator = cls(**parameters.from_json(model.estimator["parameters"]))
        estimator.model_ = replace(model, estimator=None)
        estimator.n_features_in_ = len(model.inputs.centre)
        if model.features is not None:
            estimator.feature_names_in_ = np.array(model.features, dtype=object)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _from_best(fit: FitRecord) -> FitRecord:
    """A fit that resumes from the weights that predict, not from those that early stopping turned down."""
    return replace(fit, state=fit.state | {"last": fit.theta})


def _outline(network: Network) -> tuple[Any, ...]:
    return network.loss, network.layer_shapes, [layer.last for layer in network.layers]


def _in_scaled_units(augment: Callable[..., Any], model: Model) -> Callable[..., Any]:
    """The user's function sees the user's units: a shifted image must not be a shift of standardised pixels."""

    def scaled(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> tuple[Any, Any]:
        if model.target is not None:
            y = model.target.undo(y)
        X, y = augment(model.inputs.undo(X), y, rng)
        return model.inputs.apply(model.checked(X), model.dtype), y if model.target is None else model.encode(y)

    return scaled
