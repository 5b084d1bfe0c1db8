"""TableRegressor and TableClassifier: `symgrad train` for scikit-learn."""

import re
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from symgrad.estimators import parameters
from symgrad.estimators.arguments import checked_weights, class_numbers, own_validation, seed_of
from symgrad.estimators.columns import Columns
from symgrad.language.catalogue import facts
from symgrad.models.model import Model, with_nan
from symgrad.tables import keywords, loaded
from symgrad.tables.reading import frames
from symgrad.tables.training import procedure
from symgrad.tables.training.division import FEWEST_ROWS

# The class settles the task, no rows are held out for a score, and no file is read.
_NOT_PARAMETERS = ("task", "test", "importance", "encoding", "header")
_DEFAULTS = {name: None for name in keywords.OPTIONS if name not in _NOT_PARAMETERS} | {"progress": False}
# The dataclass only writes `__init__`. Equality and printing stay scikit-learn's.
_Options: Any = make_dataclass(
    "Options",
    [(name, Any, field(default=value)) for name, value in _DEFAULTS.items()],
    kw_only=True,
    eq=False,
    repr=False,
)


@dataclass(eq=False, repr=False, kw_only=True)
class TableEstimator(_Options, BaseEstimator):
    random_state: int | np.random.RandomState | None = None

    # These have no other use, so a pipeline routes them here without a call of `set_fit_request`.
    __metadata_request__fit = dict.fromkeys(("X_val", "y_val", "sample_weight_val"), True)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train on all these rows. Those of one of the `groups` stay on one side of the validation split.

        `X_val` and `y_val` are rows for early stopping, in the place of the share `validation`.
        """
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)  # a fit that fails must not leave the last model behind
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        for name, argument, value in ("weight", "sample_weight", sample_weight), ("groups", "groups", groups):
            if value is not None and getattr(self, name) is not None:
                raise ValueError(f"the parameter {name} names a column, so fit cannot also take {argument}")
        held = own_validation(None, X_val, y_val, sample_weight_val)
        columns, options = Columns.of(X, self, FEWEST_ROWS), self._options()
        title, y = getattr(y, "name", None), self._checked_target(y)
        classes = self._classes(y)
        target = columns.add(title if title and isinstance(title, str) else "y", self._cells(y, classes), "y")
        weights = {}
        if sample_weight is not None or sample_weight_val is not None:
            if self.weight is not None:
                raise ValueError("the parameter weight names a column, so fit cannot also take sample_weight_val")
            options["weight"] = columns.add("sample_weight", _weights(sample_weight, len(y)), "sample_weight")
            weights = {options["weight"]: sample_weight_val}
        if groups is not None and not held:
            options["groups"] = columns.add("groups", groups, "groups")
        self._remember(columns.names, columns.from_frame, all(isinstance(each, str) for each in columns.labels))
        if held:
            rows = self._aligned(X_val).without(columns.added)  # a spare column must not pass for y_val
            rows.add(target, self._cells(self._checked_target(y_val), classes), "y_val")
            for name, given in weights.items():
                rows.add(name, _weights(given, len(rows)), "sample_weight_val")
            options["validation"] = rows.frame("X_val")
        with keywords.in_messages(_reworded):
            chosen = keywords.options_of(options)
            posed = procedure.problem_of(columns.frame("X"), target, chosen)
            self.notes_ = list(map(_reworded, posed.notes))
            try:
                self._keep(procedure.trained(posed, chosen), classes)
            except KeyboardInterrupt as interrupt:
                if hasattr(interrupt, "model"):
                    self._keep(interrupt.model, classes)
                raise
        return self

    def _options(self) -> dict[str, Any]:
        if isinstance(self.validation, tuple | list) or frames.is_frame(self.validation):
            raise ValueError("validation takes a share; give rows of your own to fit, as X_val and y_val")
        options = {name: getattr(self, name) for name in _DEFAULTS} | {"test": 0}
        return options if self.random_state is None else options | {"seed": seed_of(self.random_state)}

    def _remember(self, names: list[str], from_frame: bool, named: bool) -> None:
        self._columns, self._from_frame, self.n_features_in_ = names, from_frame, len(names)
        if named:
            self.feature_names_in_ = np.array(names, object)

    def _keep(self, model: Model, classes: np.ndarray | None) -> None:
        if classes is not None:
            target = model.table["target"] | {"classes": list(map(frames.text, classes))}
            model = replace(model, classes=classes, table=model.table | {"target": target})
        self.model_ = loaded.from_model(model)

    def _aligned(self, X: Any) -> Columns:
        """A frame's columns are known by name, if those of `fit` were. Any others go by position."""
        columns = Columns.of(X, self)
        if columns.from_frame and self._from_frame:
            return columns
        if len(columns.cells) != self.n_features_in_:
            expecting = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {len(columns.cells)} features, but {expecting}")
        return replace(columns, labels=list(self._columns))

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._aligned(X).frame("X")

    def _checked_target(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _classes(self, y: np.ndarray) -> np.ndarray | None:
        return None

    def _cells(self, y: np.ndarray, classes: Any) -> np.ndarray:
        return y

    def to_model(self) -> Model:
        """The fitted model with this estimator's parameters, as `symgrad.save` writes it."""
        check_is_fitted(self)
        columns = {"names": self._columns, "from_frame": self._from_frame, "named": hasattr(self, "feature_names_in_")}
        settings = parameters.to_json(self.get_params(deep=False))
        return replace(self.model_, estimator={"parameters": settings, "columns": columns, "notes": self.notes_})

    @classmethod
    def from_model(cls, model: Model) -> Self:
        with parameters.of_a(cls):
            estimator = cls(**parameters.from_json(model.estimator["parameters"]))
            estimator._remember(**model.estimator["columns"])
            estimator.notes_ = list(model.estimator["notes"])
        estimator.model_ = loaded.from_model(replace(model, estimator=None))
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class TableRegressor(RegressorMixin, TableEstimator):
    """`symgrad train` for an amount, on a raw frame with text, categories, dates and gaps. No test rows are held out.

    The parameters are the options of `symgrad.train`, and None leaves the choice to symgrad. `random_state` outranks
    `seed`. Fitting sets `model_` and `notes_`.
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions in the target's units; with `return_std` and the loss `gaussian`, their spreads too."""
        rows = self._rows(X)
        values = self.model_.predict(rows, threads=self.threads)
        return (values, self.model_.predict_spread(rows, threads=self.threads)) if return_std else values

    def intervals(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of intervals that hold this share of new rows' targets."""
        rows = self._rows(X)
        return self.model_.intervals(rows, level, threads=self.threads)

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"task": "regression"}

    def _checked_target(self, y: Any) -> np.ndarray:
        y = column_or_1d(with_nan(y), warn=True)
        if y.dtype.kind in "mM":
            raise ValueError("y holds dates or durations; predict a number of days instead")
        return check_array(
            y.astype(np.float64) if y.dtype == object else y, ensure_2d=False, dtype=np.float64, input_name="y"
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = facts(self.loss).target == "counts"
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    """`symgrad train` for classes, on a raw frame with text, categories, dates and gaps. No test rows are held out.

    The parameters are the options of `symgrad.train`, and None leaves the choice to symgrad. `random_state` outranks
    `seed`. Fitting sets `classes_`, `model_` and `notes_`.
    """

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.model_.predict(rows, threads=self.threads)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows, threads=self.threads)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.model_.predict_log_proba(rows, threads=self.threads)

    @property
    def classes_(self) -> Any:
        return self.model_.classes

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"task": "classification"}

    def _checked_target(self, y: Any) -> np.ndarray:
        y = column_or_1d(with_nan(y), warn=True)
        if y.dtype == object and any(not isinstance(each, str) and not frames.text(each) for each in set(y)):
            raise ValueError("Input y contains NaN or None; drop the rows that have no class")
        check_classification_targets(y)
        return y

    def _classes(self, y: np.ndarray) -> np.ndarray:
        if len(classes := np.unique(y)) == 1:
            raise ValueError("y has only one class, so there is nothing to learn")
        return classes

    def _cells(self, y: np.ndarray, classes: Any) -> np.ndarray:
        """Numbered, since scikit-learn's classes keep their order, and stay apart even if they read as NA or alike."""
        numbered = [f"class {k:0{len(str(len(classes) - 1))}}: {frames.text(each)}" for k, each in enumerate(classes)]
        return np.array(numbered, object)[class_numbers(y, classes)]


def _reworded(message: str) -> str:
    """With keywords for options, and without the numbers that `TableClassifier` puts before its classes."""
    return re.sub(r"""(?<=['"])class \d+: """, "", keywords.reworded(message))


def _weights(given: Any, rows: int) -> np.ndarray | None:
    return checked_weights(1.0 if given is None else given, rows)
