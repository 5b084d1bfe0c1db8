"""A small probability keeps its digits, and a row that has no answer gets none: in Python and in ONNX."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.test_export import run
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import symgrad as sg
from symgrad.estimators import NetClassifier, NetRegressor
from symgrad.models.average import FitRecord
from symgrad.models.export import to_onnx
from symgrad.models.model import Model
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import stack

KINDS = ["two classes", "softmax", "each against the rest", "several labels"]
X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)


def passing_on(kind):
    """A model whose logits are its inputs."""
    width = 1 if kind == "two classes" else 3
    network = stack(width, (), classes=max(width, 2), loss=None if kind == "softmax" else "binary_cross_entropy")
    fit = FitRecord(np.eye(width + 1, width, dtype=np.float32).ravel(), {}, "epochs", {})
    classes = np.arange(max(width, 2))
    return Model(network, Scaling.identity(width), classes=classes, multilabel=kind == "several labels", fit=fit)


def exact_logs(kind, logits):
    logits = [-logits[0], logits[0]] if kind == "two classes" else logits
    shares = [mpmath.exp(a) if kind == "softmax" else 1 / (1 + mpmath.exp(-a)) for a in map(float, logits)]
    return np.array([float(mpmath.log(share / (1 if kind == "several labels" else sum(shares)))) for share in shares])


def test_two_classes_at_a_logit_of_30():
    model = NetClassifier((), epochs=1, standardize=False).fit(X[:, :1], X[:, 0] > 0)
    model.model_.fit.theta[:] = 1, 0
    assert_allclose(model.predict_log_proba([[30.09], [-30.09]]), [[-30.09, -8.552e-14], [-8.552e-14, -30.09]], 1e-4)
    assert model.predict_proba([[30.09]])[0, 0] == pytest.approx(np.exp(-30.09), rel=1e-5, abs=0)


@settings(max_examples=60)
@given(st.sampled_from(KINDS), st.lists(st.integers(-400, 400), min_size=3, max_size=3), st.sampled_from([0.125, 8]))
def test_probabilities_are_exact_at_any_logit(kind, logits, scale):
    model = passing_on(kind)
    row = scale * np.float32([logits[: model.network.inputs]])
    logs = exact_logs(kind, row[0])[None]
    assert_allclose(model.predict_log_proba(row), logs, rtol=1e-12, atol=1e-14)
    assert_allclose(model.predict_proba(row), np.exp(logs), rtol=1e-11, atol=1e-300)
    answers = run(to_onnx(model), row)
    assert_allclose(answers["probabilities"], np.exp(logs), rtol=1e-4, atol=1e-36)
    assert_array_equal(answers["prediction"], model.predict(row))


def test_saturated_sigmoids_still_tell_the_likeliest_class():
    assert passing_on("each against the rest").predict([[20, 30, 25], [-300, -400, -200]]).tolist() == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("equations", ["f = (sigmoid((w @ x) + (0 * w[0])^2))", "f = sigmoid(dropout(W @ x, 0.5))"])
def test_a_network_from_equations_has_logits_too(equations):
    name, shape = ("W", "1,1") if "W" in equations else ("w", "1")
    network = sg.Network.from_equations(
        equations, shapes={"x": "1", name: shape}, parameters=[name], loss="binary_cross_entropy"
    )
    model = Model.of(network, SimpleNamespace(theta=np.float32([2]), history={}, stopped="epochs", state={}))
    assert_allclose(model.predict_log_proba([[100]]), [[-200, 0]], atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_that_overflows_has_no_class(kind):
    model = passing_on(kind)
    model.fit.theta[:] *= 10
    rows = np.full((1, model.network.inputs), 1e38, np.float32)
    for method in (model.predict, model.predict_proba, model.predict_log_proba):
        with pytest.raises(ValueError, match="has no class"):
            method(rows)
    with pytest.raises(InvalidArgument, match="has no class"):
        run(to_onnx(model), rows)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("y", [X[:, 0] > 0, np.resize(["a", "b", "c"], 60), X > 0], ids=["two", "text", "several"])
def test_onnx_gives_no_label_where_the_model_refuses(y, bad):
    exported = to_onnx(NetClassifier(5, epochs=1).fit(X, y).model_)
    with pytest.raises(InvalidArgument, match="X holds NaN or infinity"):
        run(exported, np.float32([[0, 0, 0], [0, bad, 0]]))


def test_onnx_gives_no_amount_where_the_model_refuses():
    model = NetRegressor(5, epochs=1).fit(X, X[:, 0]).model_
    model.fit.theta[:] = 1  # so that the rectifiers would turn −∞ into 0
    answers = run(to_onnx(model), np.float32([[0, 0, 0], [0, np.nan, 0], [0, -np.inf, 0]]))
    assert np.isnan(answers["prediction"]).tolist() == [False, True, True]
