"""Estimators with validation rows of their own, and going on with later rows or other settings."""

import numpy as np
import pytest
import sklearn
from models.test_estimators import X, classifier, labels, regressor, y
from models.test_version_1 import ESTIMATOR
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import symgrad as sg

RAW = 50 + 10 * X


def size(model):
    return sum(np.square(W).sum() for W in model.coefs_)


def test_warm_start_trains_under_a_new_penalty():
    model = regressor(warm_start=True).fit(X, y)
    before = size(model)
    assert size(model.set_params(ridge=10).fit(X, y)) < before / 1000


def test_so_does_a_model_from_an_older_file():
    model = sg.load(ESTIMATOR)
    before = size(model)
    model.set_params(ridge=10, epochs=None).fit(*load_diabetes(return_X_y=True, as_frame=True, scaled=False))
    assert size(model) < before / 1000


def test_warm_start_with_one_more_row_keeps_its_validation_rows():
    model = make_pipeline(StandardScaler(), classifier(warm_start=True, epochs=2))
    first, second = (set(model.fit(RAW[:n], labels[:n])[-1].model_.fit.state["held"]) for n in (299, 300))
    assert first == second


@pytest.mark.parametrize(("first", "later"), [(0, 1), (1, 0), (7, 1e6), (0, 1e-9)])
def test_a_flag_that_was_constant_is_learnt_later(first, later):
    on = np.arange(len(X)) % 4 == 0
    model = regressor(warm_start=True).fit(np.column_stack([X, np.full(len(X), first)]), y)
    model.fit(np.column_stack([X, np.where(on, later, first)]), y + 5 * on)
    without, flagged = (model.predict(np.column_stack([X, np.full(len(X), value)])) for value in (first, later))
    assert np.mean(flagged - without) == pytest.approx(5, abs=0.4)


def test_inputs_and_targets_that_outgrow_their_scale_get_a_new_one():
    model = regressor(warm_start=True).fit(X / 1e4, y / 1e4)
    assert model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("first", [1, 50])
def test_partial_fit_needs_no_typical_first_batch(first):
    inputs, target = 1e5 * X, 1e5 * y
    inputs[:first, 1] = 0
    model = regressor()
    for start in [*range(0, len(X), first)] * (3 if first == 1 else 30):
        model.partial_fit(inputs[start : start + first], target[start : start + first])
    assert model.score(inputs[first:], target[first:]) > 0.8


def test_an_outlier_leaves_the_scaling_alone():
    model = regressor(epochs=5).fit(X, y)
    before = model.model_
    model.partial_fit(X[:1] * 1e3, y[:1] * 1e3).partial_fit(np.vstack([X[:1] * 1e3, X[1:20]]), y[:20])
    assert_array_equal(model.model_.inputs.scale, before.inputs.scale)
    assert_array_equal(model.model_.target.scale, before.target.scale)


def test_a_wild_row_of_weight_0_has_no_effect():
    wild = np.vstack([X, np.full(3, 1e300)]), np.append(y, 1e300), np.append(np.ones(len(X)), 0)
    assert_allclose(regressor(epochs=3).fit(*wild).predict(X), regressor(epochs=3).fit(X, y).predict(X), atol=1e-5)


def test_validation_rows_go_through_a_pipelines_earlier_steps():
    weights = np.arange(60) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), regressor(), transform_input=["X_val"])
        pipeline.fit(RAW[60:], y[60:], X_val=RAW[:60], y_val=y[:60], sample_weight_val=weights)
    errors = (pipeline.predict(RAW[:60]) - y[:60]) / y[60:].std()
    assert pipeline[-1].history_["validation"].min() == pytest.approx(np.average(errors**2, weights=weights) / 2, 1e-3)
    assert pipeline.score(RAW, y) > 0.97


def test_validation_rows_that_would_miss_a_transformation_are_refused():
    model = regressor(validation=(RAW[:60], y[:60]), epochs=1)
    for holder in make_pipeline(PCA(), model), TransformedTargetRegressor(model, transformer=StandardScaler()):
        with pytest.raises(ValueError, match=r"would miss.*X_val"):
            holder.fit(RAW[60:], y[60:])
    assert np.isfinite(cross_val_score(make_pipeline(model), RAW[60:], y[60:], cv=2)).all()
    with pytest.raises(ValueError, match="both X_val and y_val"):
        model.fit(X, y, X_val=X)
