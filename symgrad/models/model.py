"""A network with what it takes to speak in its user's units and labels.

model = Model.prepare(stack(X.shape[1], (64,)), X, y, rows=training)
model.inputs.apply(X, out=X)
model = model.with_fit(model.module.fit(X, model.encode(y), rows=training))
model.predict(X_new)
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symgrad.models import columns, intervals, logits, targets
from symgrad.models.average import Average, FitRecord, Team
from symgrad.models.basis import WithBasis
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import bound
from symgrad.runtime.limits import limit_threads


@dataclass(frozen=True, eq=False)
class Model:
    """`network` is the declaration as the user gave it. It sees scaled inputs, and predicts scaled targets.

    `target` is None where the target is not scaled. `classes` holds the labels in the order of their class numbers,
    and is None for a regression. With `multilabel`, each output is a yes or no of its own.
    `features` names the inputs, where they have names.
    With an `average`, that is what answers, and `network` and `fit` are its first member's.
    `misses` are a regression's errors on rows held out in training, as `intervals.misses` gives them.
    `table` and `estimator` are JSON data that belong to the command line and to the estimators.
    """

    network: Any
    inputs: Scaling
    target: Scaling | None = None
    classes: np.ndarray | None = None
    multilabel: bool = False
    fit: FitRecord | None = None
    dtype: str = "float32"
    features: tuple[str, ...] | None = None
    table: Any = field(default=None, repr=False)
    estimator: Any = field(default=None, repr=False)
    average: Average | None = field(default=None, repr=False)
    misses: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def prepare(
        cls,
        network: Any,
        X: np.ndarray,
        y: ArrayLike,
        *,
        rows: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
        classes: ArrayLike | None = None,
        inputs: Scaling | None = None,
        standardize: bool = True,
        dtype: str = "float32",
        table: Any = None,
    ) -> Model:
        """An untrained model, with its scalings learnt from these rows. `inputs` is one that is already known."""
        if inputs is None:
            X = _columns(X)
            inputs = columns.learnt(network, X, rows, sample_weight) if standardize else Scaling.identity(X.shape[1])
        if classes is not None:
            classes = np.asarray(classes)
            targets.check_classifier(network, len(classes))
            return cls(network, inputs, classes=classes, dtype=dtype, table=table)
        target = targets.scaling(network, _columns(y), rows, sample_weight) if standardize else None
        return cls(network, inputs, target, dtype=dtype, table=table)

    @classmethod
    def of(cls, network: Any, fit: Any) -> Model:
        """A network that its own module trained: nothing is scaled, and any classes are class numbers."""
        inputs, outputs = targets.sizes(network)
        # An image of probabilities is a prediction, and not a choice among classes.
        chooses = network.facts.is_log_loss and outputs == network.output_shape[-1]
        model = cls(
            network,
            Scaling.identity(inputs),
            classes=np.arange(max(outputs, 2)) if chooses else None,
            multilabel=chooses and network.facts.target == "unit" and outputs > 1,
            dtype=fit.theta.dtype.name,
        )
        return model.with_fit(fit)

    def check(self) -> None:
        """Refuse parts that do not fit together, as in a file that another program wrote."""
        inputs, outputs = targets.sizes(self.network)
        if self.average is not None:
            self.average.check(inputs := len(self.inputs.centre), outputs)
        for team in self.parts.teams:
            for theta in (fit.theta for fit in team.fits or [self.trained]):
                if self.dtype not in ("float32", "float64") or theta.dtype != self.dtype:
                    raise ValueError(f"the weights are {theta.dtype}, and the model's type is {self.dtype}")
                if theta.shape != (count := targets.parameter_count(team.network),):
                    raise ValueError(
                        f"the network has {count} parameters, and the weights have the shape {theta.shape}"
                    )
        if self.misses is not None and (self.misses.ndim != 2 or len(self.misses) != 2):
            raise ValueError("the errors for intervals are not two rows")
        for scaling, width in (self.inputs, inputs), (self.target, 1 if self.network.facts.spread else outputs):
            if scaling and not scaling.fill.shape == scaling.centre.shape == scaling.scale.shape == (width,):
                raise ValueError(f"a scaling does not have the network's {width} columns")
        if self.features is not None and len(self.features) != inputs:
            raise ValueError(f"there are {len(self.features)} names for {inputs} inputs")
        if self.classes is not None:
            targets.check_classifier(self.network, len(self.classes))

    def with_fit(self, fit: Any) -> Model:
        """This model with the result of `module.fit`, as its only member."""
        return self.averaging(Average((Team(self.network, (FitRecord.of(fit),), self.parts.teams[0].basis),)))

    def averaging(self, average: Average) -> Model:
        """This model with other members."""
        first = average.teams[0]
        alone = len(average.teams) == len(first.fits) == 1 and first.basis is None and average.linear is None
        return replace(self, network=first.network, fit=first.fits[0], average=None if alone else average, misses=None)

    @property
    def parts(self) -> Average:
        """What answers, even if that is one network."""
        return self.average or Average((Team(self.network, (self.fit,) if self.fit else ()),))

    @property
    def members(self) -> int:
        return sum(len(team.fits) for team in self.parts.teams)

    @property
    def linear_share(self) -> float:
        return self.average.linear.share if self.average and self.average.linear else 0.0

    @property
    def is_bounded(self) -> bool:
        """Whether its answers stay within limits, however far out the inputs lie."""
        return not self.linear_share and all(team.basis is not None for team in self.parts.teams)

    @property
    def trained(self) -> FitRecord:
        if self.fit is None:
            raise ValueError("the model has not been trained")
        return self.fit

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @cached_property
    def module(self) -> Any:
        """The generated functions, which work in scaled units."""
        module, basis = bound(targets.in_scaled_units(self.network, self.target), self.dtype), self.parts.teams[0].basis
        return module if basis is None else WithBasis(module, basis, len(self.inputs.centre))

    def encode(self, y: ArrayLike) -> np.ndarray:
        """What `module.fit` takes as y, from targets in the user's units or from class numbers."""
        if self.classes is None or self.multilabel:
            return np.asarray(y) if self.target is None else self.target.apply(_columns(y), self.dtype)
        width = targets.own_width(self.network) if self.network.loss is None else targets.sizes(self.network)[1]
        if self.network.facts.target == "classes" or width == 1:
            return np.asarray(y)
        return (np.reshape(y, (-1, 1)) == np.arange(len(self.classes))).astype(self.dtype)

    def outputs(self, X: ArrayLike, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        """The network's f, in scaled units. With `scaled`, X has been through `inputs.apply` already."""
        if threads is not None:
            with limit_threads(threads):
                return self.outputs(X, scaled=scaled)
        theta, rows = self.trained.theta, X if scaled else self.inputs.apply(self.checked(X), self._given_type)
        if self.average is None:
            return self.module.forward(theta, rows)
        if self.classes is not None and self.network.last in ("softmax", "sigmoid"):
            return self.predict_proba(rows, scaled=True)[:, -self.network.outputs :]
        return self.average.outputs(np.asarray(rows), self.target, self.dtype)

    @cached_property
    def _given_type(self) -> str:
        """A look-up that is not whole must not be rounded before it is checked."""
        return "float64" if columns.has_look_ups(self.network) else self.dtype

    def predict(self, X: ArrayLike, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        """Labels, or values in the target's units: one a row, or for several targets an array shaped as f."""
        if self.classes is not None:
            a = self._logits(X, scaled, threads)
            if self.multilabel:
                return (a > 0).astype(np.int64)
            return self.classes.take(a[:, 0] > 0 if a.shape[1] == 1 else a.argmax(axis=1))
        shaped = self.outputs(X, scaled=scaled, threads=threads)
        f = _columns(shaped)[:, : 1 if self.network.facts.spread else None]
        values = f.astype(np.float64) if self.target is None else self.target.undo(f)
        return values[:, 0] if values.shape[1] == 1 else values.reshape(shaped.shape)

    def predict_proba(self, X: ArrayLike, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        """A column for each of `classes`."""
        if self.multilabel:
            return np.exp(self.predict_log_proba(X, scaled=scaled, threads=threads))
        p = np.exp(logits.log_odds(self._logits(X, scaled, threads), self.network.last))
        p /= p.sum(axis=1, keepdims=True)
        return p

    def predict_log_proba(self, X: ArrayLike, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        """The log of `predict_proba`, which stays exact where that rounds to 0."""
        a = self._logits(X, scaled, threads)
        if self.multilabel:
            return logits.log_sigmoid(a.astype(np.float64))
        odds = logits.log_odds(a, self.network.last)
        return odds - np.logaddexp.reduce(odds, axis=1, keepdims=True)

    @cached_property
    def up_to_logits(self) -> Model:
        """This classifier without its last activation, for its `outputs`."""
        if self.classes is None:
            raise ValueError("a regression has no class probabilities")
        return replace(self, network=self.network.up_to_logits(), average=self.average and self.average.up_to_logits())

    def _logits(self, X: ArrayLike, scaled: bool, threads: int | None) -> np.ndarray:
        a = _columns(self.up_to_logits.outputs(X, scaled=scaled, threads=threads))
        if not np.isfinite(a).all():  # a NaN would pass for the first class
            raise ValueError("a row has no class: its inputs overflow the network, or lie outside a formula's domain")
        return a

    def predict_spread(self, X: ArrayLike, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        """The standard deviation that the loss `gaussian` learnt for each row, in the target's units."""
        if not self.network.facts.spread:
            raise ValueError("only a model with the loss gaussian predicts a spread")
        spread = np.exp(_columns(self.outputs(X, scaled=scaled, threads=threads))[:, 1], dtype=np.float64)
        return spread if self.target is None else spread * self.target.scale

    def intervals(
        self, X: ArrayLike, level: float = 0.9, *, scaled: bool = False, threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of intervals that hold this share of new rows' targets."""
        if self.classes is not None:
            raise ValueError("intervals are for a regression; a classifier gives probabilities")
        if self.misses is None:
            raise ValueError(
                "this model has no record of its errors for intervals: train it on a table, with validation "
                "(the smallest tables have none by default), or resume it if it is old or was interrupted"
            )
        predicted = self.predict(X, scaled=scaled, threads=threads)
        half = intervals.half_widths(self.misses, predicted, level)
        low, high = targets.limits(self.network)
        return np.maximum(predicted - half, low), np.minimum(predicted + half, high)

    def checked(self, X: ArrayLike) -> np.ndarray:
        """X as an array of real numbers with a column for each input, though it may come in the input's shape.

        A data frame's columns are found by name.
        """
        names = column_names(X)
        if self.features and names and names != self.features:
            if missing := [name for name in self.features if name not in names]:
                raise ValueError(f"X has no column {missing[0]!r}")
            X = X[list(self.features)]  # type: ignore[index, call-overload]
        X = with_nan(X)
        if X.shape[1:] != self.inputs.centre.shape:
            shape = self.network.input_shape if self.parts.teams[0].basis is None else self.inputs.centre.shape
            if X.shape[1:] != shape:
                shaped = f" or rows × {' × '.join(map(str, shape))}" * (len(shape) > 1)
                raise ValueError(f"X must be rows × {math.prod(shape)} inputs{shaped}, and its shape is {X.shape}")
            X = _columns(X)
        if X.dtype.kind in "biuf":
            return X
        if X.dtype.kind != "O":
            raise ValueError(f"X must hold real numbers, not {X.dtype}")
        try:
            return X.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"X must hold real numbers: {error}") from None

    def __getstate__(self) -> Mapping[str, Any]:
        # Not the cached module, which another process loads for itself.
        return {each.name: getattr(self, each.name) for each in fields(self)}


def column_names(X: Any) -> tuple[str, ...] | None:
    """Those of a data frame, if they are all text."""
    columns = tuple(getattr(X, "columns", ()))
    return columns if columns and all(isinstance(name, str) for name in columns) else None


def with_nan(X: Any) -> np.ndarray:
    """X as an array, with NaN for the gaps of pandas' nullable types, which NumPy cannot turn into numbers."""
    array = np.asarray(X)
    return np.where(X.isna(), np.nan, array) if array.dtype.kind == "O" and hasattr(X, "isna") else array


def _columns(y: ArrayLike) -> np.ndarray:
    y = np.asarray(y)
    return y if y.ndim == 2 else y.reshape(len(y), math.prod(y.shape[1:]))
