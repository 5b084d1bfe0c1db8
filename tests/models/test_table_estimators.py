"""The table estimators are `sg.train` with no test rows, in scikit-learn's manner."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import symgrad as sg
from symgrad.cli import main
from symgrad.estimators import TableClassifier, TableRegressor
from symgrad.tables import keywords

PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"
TABLE = pd.read_csv(PENGUINS).dropna(subset="body_mass_g").sample(frac=1, random_state=0)
QUICK = {"epochs": 2, "members": 2}
TASKS = [(TableRegressor, "body_mass_g"), (TableClassifier, "species")]
GROUPS = np.arange(len(TABLE)) // 6


def split(target):
    return TABLE.drop(columns=target), TABLE[target]


def answers(model, X):
    return model.predict(X) if getattr(model, "model_", model).classes is None else model.predict_proba(X)


@pytest.mark.parametrize(("kind", "target"), TASKS)
def test_they_give_the_model_of_train(kind, target):
    (X, y), weights = split(target), np.arange(len(TABLE)) % 3
    options = {"hidden": (8, 8), "categories": ["year"], "ignore": "island", **QUICK}
    table = TABLE.assign(w=weights, g=GROUPS)
    expected = answers(sg.train(table, target, test=0, seed=3, weight="w", groups="g", **options), X)
    fitted = kind(random_state=3, **options).fit(X, y, sample_weight=weights, groups=GROUPS)
    by_name = kind(seed=3, weight="w", groups="g", **options).fit(pl.from_pandas(table.drop(columns=target)), y)
    np.testing.assert_array_equal(answers(by_name, X), expected)
    for rows in X, X.iloc[:, ::-1], TABLE, pl.from_pandas(X).lazy(), pa.table(X), X.to_numpy(), X.to_numpy().tolist():
        np.testing.assert_array_equal(answers(fitted, rows), expected)
    assert list(fitted.feature_names_in_) == list(X)
    with pytest.raises(ValueError, match="cannot also take groups"):
        by_name.fit(table, y, groups=GROUPS)
    with pytest.raises(NotFittedError):
        by_name.predict(X)


@pytest.mark.parametrize(("kind", "target"), TASKS)
@pytest.mark.parametrize("as_array", [False, True])
def test_they_pickle_and_save(kind, target, as_array, tmp_path):
    X, y = split(target)
    X = X.to_numpy() if as_array else X
    fitted = kind(hidden=(8, 8), ignore=[1] if as_array else ["island"], **QUICK).fit(X, y)
    sg.save(fitted, tmp_path / "model")
    for other in pickle.loads(pickle.dumps(fitted)), sg.load(tmp_path / "model"), clone(fitted).fit(X, y):
        assert (type(other), other.get_params(), other.notes_) == (kind, fitted.get_params(), fitted.notes_)
        assert hasattr(other, "feature_names_in_") != as_array
        np.testing.assert_array_equal(other.predict(X), fitted.predict(X))


def test_members_and_intervals(tmp_path):
    X, y = split("body_mass_g")
    fitted = TableRegressor(epochs=10, members=3).fit(X[100:], y[100:])
    lower, upper = fitted.intervals(X[:100], 0.8)
    assert fitted.model_.members == 3
    assert 0.65 < np.mean((lower < y[:100]) & (y[:100] < upper)) < 0.95
    sg.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(sg.load(tmp_path / "model").intervals(X[:100], 0.8), (lower, upper))


def test_the_command_line_reads_their_files(tmp_path):
    sg.save(fitted := TableClassifier(**QUICK).fit(*split("species")), tmp_path / "model")
    TABLE.to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(tmp_path / "model"), str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")])
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == fitted.predict(TABLE).tolist()


def test_every_option_is_a_parameter():
    left_out = keywords.OPTIONS.keys() - inspect.signature(TableRegressor).parameters.keys()
    assert left_out == {"task", "test", "importance", "encoding", "header"}
    assert repr(TableRegressor(hidden=(4,))) == "TableRegressor(hidden=(4,))"


@pytest.mark.parametrize("labels", [["NA", "", "?"], ["10", "9", "9.0"], [0, 1, 2], [True, False], ["a", " a", "A"]])
def test_classes_are_scikit_learns(labels):
    y = np.array(labels * 20)
    X = {"y": [f"kind {k}" for k in range(len(labels))] * 20}
    fitted = TableClassifier(missing=[0], epochs=30).fit(X, y)
    np.testing.assert_array_equal(fitted.classes_, np.unique(y), strict=True)
    np.testing.assert_array_equal(fitted.predict(X), y, strict=True)


@pytest.mark.parametrize(("kind", "target"), TASKS)
def test_rows_of_ones_own_for_validation(kind, target):
    (X, y), weights = split(target), np.arange(100) % 3 + 1
    fitted = kind(**QUICK).fit(X[100:], y[100:], X_val=X[:100], y_val=y[:100], sample_weight_val=weights)
    validation = TABLE[:100].assign(w=weights)
    model = sg.train(TABLE[100:].assign(w=1), target, test=0, weight="w", validation=validation, **QUICK)
    np.testing.assert_array_equal(fitted.model_.fit.history["validation"], model.fit.history["validation"])


def test_y_val_outranks_a_column_of_x_val_with_the_targets_name():
    X, y = split("body_mass_g")
    plain, spare = (
        TableRegressor(**QUICK).fit(X[100:], y[100:], X_val=rows, y_val=y[:100]).model_.fit.history["validation"]
        for rows in (X[:100], X[:100].assign(body_mass_g=1.0))
    )
    np.testing.assert_array_equal(spare, plain)


@pytest.mark.slow
def test_in_searches_and_pipelines():
    X, y = split("species")
    chosen = make_column_transformer(("passthrough", ["island", "bill_length_mm", "sex"]))
    assert cross_val_score(make_pipeline(chosen, TableClassifier(epochs=15)), X, y, cv=2).min() > 0.8
    search = GridSearchCV(TableClassifier(**QUICK), {"hidden": [(4, 4), (32, 32)]}, cv=2, scoring="roc_auc_ovr")
    assert search.fit(X, y.astype("category")).best_score_ > 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        routed = TableRegressor(**QUICK).set_fit_request(groups=True)
        found = cross_val_predict(routed, *split("body_mass_g"), cv=GroupKFold(2), params={"groups": GROUPS})
    assert np.isfinite(found).all()


@pytest.mark.parametrize(
    ("estimator", "changes", "message"),
    [
        (TableClassifier(), {"y": ["a", None] * 10}, "contains NaN or None"),
        (TableClassifier(), {"y": pd.Series(["a", None] * 10, dtype="string")}, "contains NaN or None"),
        (TableClassifier(), {"y": ["a"] * 20}, "only one class"),
        (TableRegressor(), {"y": pd.Series([1, None] * 10, dtype="Int64")}, "contains NaN"),
        (TableRegressor(), {"y": np.arange(19)}, "one value for each of the 20 rows"),
        (TableRegressor(), {"groups": [1, 2]}, "one value for each of the 20 rows"),
        (TableRegressor(ignore=["z"]), {}, "X has no column 'z'"),
        (TableRegressor(hidden="wide"), {}, "hidden= takes a whole number"),
        (TableRegressor(validation=([[1]], [1])), {}, "as X_val and y_val"),
    ],
)
def test_bad_input(estimator, changes, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(**{"X": {"x": [0.5, 1.5] * 10}, "y": np.arange(20)} | changes)


REASON = "a weighted row and its repeats fall into different minibatches, and on different sides of the split"
EXPECTED = {f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [TableRegressor(epochs=20, members=2), TableClassifier(epochs=20, members=2)],
    expected_failed_checks=lambda estimator: EXPECTED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_other_estimators_load_no_reader_of_tables():
    code = "import sys, symgrad.estimators; assert 'duckdb' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
