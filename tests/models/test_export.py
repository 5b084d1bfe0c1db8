import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import symgrad as sg
from symgrad.cli import main
from symgrad.estimators import NetClassifier, NetRegressor
from symgrad.language.catalogue import ACTIVATIONS
from symgrad.models.export import to_onnx
from symgrad.models.model import Model
from symgrad.models.stacks import bound, stack

X = np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32)
y = X.sum(axis=1)


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString(), providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, {"X": rows})))


def assert_agrees(theirs, ours, scale=None):
    assert theirs.shape == ours.shape
    assert np.isfinite(ours).all()
    assert_allclose(theirs, ours, rtol=0, atol=1e-5 * (scale or abs(ours).max()))


def with_random_weights(model, seed=0):
    theta = model.module.init(seed)
    theta += np.random.default_rng(seed).normal(0, 0.1, theta.shape).astype(theta.dtype)
    return model.with_fit(SimpleNamespace(theta=theta, history={}, stopped="epochs", state={}))


def untrained(network):
    return with_random_weights(
        Model.of(network, SimpleNamespace(theta=bound(network).init(0), history={}, stopped="", state={}))
    )


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 9), st.integers(1, 40), st.integers(1, 3))
def test_a_regression_with_its_preprocessing(seed, inputs, units, outputs):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(rng.normal(size=inputs) * 100, 1, (50, inputs)) * 10.0 ** rng.integers(-14, 14, inputs)).astype(
        np.float32
    )
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[:40, 1:2] = 3
    network = stack(inputs, units, targets=outputs, dropout=0.3)
    model = with_random_weights(
        Model.prepare(network, rows, rng.normal(5, 30, (50, outputs)), rows=np.arange(40)), seed
    )
    assert_agrees(run(to_onnx(model), rows)["prediction"], model.predict(rows))


def test_timestamps_get_a_float64_input():
    rows, target = X.astype(float) + 1.7e9, 1e9 + y.astype(float)
    model = NetRegressor(5, epochs=5).fit(rows, target)
    assert_agrees(run(to_onnx(model.model_), rows)["prediction"], model.predict(rows), scale=y.std())


@pytest.mark.parametrize("classes", [["no", "yes", "¿qué?"], [False, True], [7, 8, 9], [1.0, 2.0]], ids=str)
def test_a_classifier_answers_in_its_labels(classes):
    model = NetClassifier(5, epochs=3, random_state=0).fit(X, np.resize(classes, len(X)))
    exported = to_onnx(model.model_)
    rows = np.vstack([X, X * 30])
    answers = run(exported, rows)
    assert answers["prediction"].tolist() == model.predict(rows).tolist()
    assert_agrees(answers["probabilities"], model.predict_proba(rows))
    assert np.isfinite(run(exported, X * 1e6)["probabilities"]).all()
    assert {note.key: json.loads(note.value) for note in exported.metadata_props}["classes"] == classes


def test_the_command(tmp_path, capsys):
    model = NetRegressor(5, epochs=2).fit(X, y)
    saved, exported = str(tmp_path / "model"), str(tmp_path / "model.onnx")
    sg.save(model, saved)
    with pytest.raises(SystemExit, match="0"):
        main(["export", saved, "-o", exported, "--dtype", "float64"])
    assert "X: float64, rows × 3" in capsys.readouterr().out
    assert_agrees(run(onnx.load(exported), X[:1].astype(float))["prediction"], model.predict(X[:1]), y.std())
    for arguments in [saved, "-o", saved], [exported, "-o", exported + "2"], [saved, "-o", exported, "--dtype", "int"]:
        with pytest.raises(SystemExit, match="2"):
            main(["export", *arguments])
    assert_array_equal(sg.load(saved).predict(X), model.predict(X))


FORMULAS = [
    "z * tanh(softplus(z))",
    "log(cosh(z)) + min(z, 1)**3 / (1 + z**2)",
    "sqrt(z) if 0 < z < 2 or z == 3 else (cos(z) if z != 0 else 1)",
    "log(1 + abs(z)) - 2**(-z**2) + tan(tanh(z)) * sinh(sigmoid(z)) + max(z, -z / 2)",
]


@pytest.mark.slow
@pytest.mark.parametrize("activation", [*ACTIVATIONS, *FORMULAS])
def test_every_activation(activation):
    model = untrained(sg.Network(3, [sg.Dense(9, activation), sg.Dense(2, bias=False)], "squared", input_dropout=0.1))
    exported = to_onnx(model)
    for size in (1e-3, 1, 3) if activation in ("exp", "sin", FORMULAS[2]) else (1e-3, 1, 100, 1e4):
        ours = model.predict(X * size)
        # The outputs may cancel to far less than the hidden values that were rounded.
        assert_agrees(run(exported, X * size)["prediction"], ours, max(abs(ours).max(), 0.1))


@pytest.mark.slow
def test_spreads_and_several_labels():
    gaussian = NetRegressor((), loss="gaussian", epochs=3).fit(X, 100 * y)
    answers, (mean, spread) = run(to_onnx(gaussian.model_), X), gaussian.predict(X, return_std=True)
    assert_agrees(answers["prediction"], mean)
    assert_agrees(answers["spread"], spread)
    tagger = NetClassifier(5, epochs=3, random_state=0).fit(X, X > 0)
    answers = run(to_onnx(tagger.model_), X)
    assert_array_equal(answers["prediction"], tagger.predict(X))
    assert_agrees(answers["probabilities"], tagger.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equations", "shapes"),
    [
        ("h = dropout(tanh(W @ x + b), 0.2); f = W.T @ h + x", {"W": "5,3", "b": "5"}),
        ("a = W @ x; u = a - mean(a); f = s * u / sqrt(mean(u**2) + 1) * sigmoid(a[0])", {"W": "4,3", "s": ""}),
        ("p = softmax(W @ x); f = sum((W - x)**2, axis=1) * p + diag(W @ W.T)", {"W": "4,3"}),
        ("f = einsum('ki,ij,j->k', U, outer(x, x) + V, x) + trace(V) + diag(x) @ x", {"U": "3,3", "V": "3,3"}),
    ],
)
def test_networks_from_equations(equations, shapes, tmp_path):
    network = sg.Network.from_equations(equations, shapes={"x": "3", **shapes}, parameters=list(shapes), loss="squared")
    model = untrained(network)
    sg.save(model, tmp_path / "model")
    assert_agrees(run(to_onnx(sg.load(tmp_path / "model")), X)["prediction"], model.predict(X))
