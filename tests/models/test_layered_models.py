"""Networks beyond Dense stacks, as models: their scalings, files and ONNX."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import symgrad as sg
from symgrad.estimators import NetRegressor
from symgrad.language.sources import resolve
from symgrad.models import columns, container
from symgrad.models.export import to_onnx
from symgrad.models.model import Model

slow = pytest.mark.slow


def equations(text, loss="squared", **shapes):
    return sg.Network.from_equations(text, shapes=shapes, parameters=sorted(shapes.keys() - {"x", "y"}), loss=loss)


def rows(network, count=30):
    rng, shape = np.random.default_rng(0), (count, *network.input_shape)
    limits = columns.of(network).limits.reshape(shape[1:]) if columns.of(network) else 0
    return np.where(limits, rng.integers(0, np.maximum(limits, 1), shape), rng.normal(5, 3, shape)).astype(np.float32)


def run(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": X})


def with_weights(model):
    theta = model.module.init(0)
    theta += np.random.default_rng(0).normal(0, 0.1, theta.shape).astype(theta.dtype)
    return model.with_fit(SimpleNamespace(theta=theta, history={}, stopped="epochs", state={}))


@pytest.mark.parametrize(
    ("text", "shapes", "channels", "limits"),
    [
        ("f = W @ x + x[0]", {"x": "4", "W": "2,4"}, None, None),
        ("f = (W @ concatenate([x, x**2]))[1:]", {"x": "4", "W": "2,8"}, None, None),
        ("f = W @ x[1:] + E[x[0]]", {"x": "4", "W": "2,3", "E": "7,2"}, [0, 1, 2, 3], [7, 0, 0, 0]),
        ("f = E[x[0]] * V[x[1]] + E[x[1]]", {"x": "2", "E": "7,2", "V": "5,2"}, [0, 1], [7, 5]),
        ("f[i] = sum(x[i + a] * w[a], a)", {"x": "4", "w": "2"}, [0] * 4, [0] * 4),
        ("f = w * (x[1:] - x[:-1])", {"x": "4", "w": "3"}, [0] * 4, [0] * 4),
        ("f = reshape(x, (2, 2)) @ w", {"x": "4", "w": "2"}, [0] * 4, [0] * 4),
        ("h = zeros(2)\nfor t in range(4):\n  h = tanh(w * x[t] + h)\nf = h", {"x": "4", "w": "2"}, [0] * 4, [0] * 4),
        ("p = pad(x, 1); f[i, j] = sum(p[i + a, j + b] * w[a, b], a, b)", {"x": "2,2", "w": "3,3"}, [0] * 4, [0] * 4),
        ("f = x @ w", {"x": "2,2", "w": "2"}, [0, 1, 0, 1], [0] * 4),
    ],
)
def test_the_equations_say_what_the_columns_are(text, shapes, channels, limits):
    found = columns.of(equations(text, **shapes))
    assert (found and (found.channels.tolist(), found.limits.tolist())) == (channels and (channels, limits))


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1), st.sampled_from(["5x4x3-conv(2,3,padding=1)-1", "6x3-rnn(2)-1", "6x3-maxpool(2)-1"]))
def test_each_channel_is_standardised_as_one(seed, text):
    rng, network = np.random.default_rng(seed), resolve(text)
    shape = network.input_shape
    X = rng.normal(rng.normal(size=shape), 1, (20, *shape)) * 10.0 ** rng.integers(-9, 9, 3)
    X[:, 0], X[rng.random(X.shape) < 0.1], X[:15, 1] = 0, np.nan, np.nan
    scaling = Model.prepare(network, X, X[:, 0, 0], rows=np.arange(15), standardize=True).inputs
    training, size = X[:15].reshape(-1, 3), len(scaling.centre)
    assert_allclose(scaling.centre, np.resize(np.nanmean(training, axis=0), size))
    assert_allclose(scaling.scale, np.resize(np.nanstd(training, axis=0), size))
    assert_array_equal(scaling.fill, scaling.centre)


GRU = """
h = zeros(3)
for t in range(5):
    z = sigmoid(W[:3] @ x[t] + U[:3] @ h)
    h = (1 - z) * h + z * tanh(W[3:] @ x[t] + U[3:] @ (z * h))
f = h
"""
CAUSAL = """
q = x @ W
a[t, s] = sum(q[t, e] * x[s, e], e)
L[t] = max(a[t, s] for s in range(5) if s <= t)
o[t, e] = sum(exp(a[t, s] - L[t]) * x[s, e] for s in range(5) if s <= t)
f = concatenate([cumsum(flip(o[:, 0])), min(o, axis=1), prod(tanh(o), axis=0), std(x, axis=0)])
"""
VAE = """
z = W @ x + exp(V @ x / 9) * normal(2)
f = sigmoid(U @ z)
c = sum((f - x)**2) + sum(z**2)
"""
NETWORKS = [
    pytest.param("7x6x2-conv(3,3,padding=1,stride=2):relu-maxpool(2)-3:softmax"),
    pytest.param("9x2-conv(3,4,padding=same,dropout=0.2):gelu-meanpool(3,2)-conv(2,1)", marks=slow),
    pytest.param("6x5x1-conv(2,2):tanh-conv(1,3,padding=same):sigmoid", marks=slow),
    pytest.param("5-embedding(11,4)-lstm(3,sequences=true)-rnn(4)-1:sigmoid", marks=slow),
    pytest.param("5x6-attention(2)-layernorm-attention(1)-1", marks=slow),
    pytest.param("1x1-rnn(1)", marks=slow),
    pytest.param({"text": GRU, "x": "5,2", "W": "6,2", "U": "6,3"}, marks=slow, id="gru"),
    pytest.param({"text": CAUSAL, "x": "5,2", "W": "2,2"}, marks=slow, id="causal"),
    pytest.param({"text": "f = W @ x[1:] + E[x[0]]", "x": "4", "W": "2,3", "E": "7,2"}, marks=slow, id="look-up"),
    pytest.param({"text": VAE, "loss": None, "x": "4", "W": "2,4", "V": "2,4", "U": "4,2"}, marks=slow, id="vae"),
]


@pytest.mark.parametrize("declared", NETWORKS)
def test_a_saved_model_and_its_onnx_predict_what_forward_does(declared, tmp_path):
    network = resolve(declared) if isinstance(declared, str) else equations(**declared)
    X = rows(network)
    flat, classes = X.reshape(len(X), -1), Model.of(network, SimpleNamespace(theta=X, history={}, stopped="", state={}))
    model = with_weights(Model(network, columns.learnt(network, flat, None, None), classes=classes.classes))
    sg.save(model, tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    assert loaded.network == network
    # Zeros of padding are zeros of the scaled input.
    f = model.module.forward(model.fit.theta, model.inputs.apply(flat))
    for given_rows, shaped in (X, True), (flat, False):
        prediction, *p = run(to_onnx(loaded, shaped=shaped), given_rows)
        assert prediction.shape == loaded.predict(given_rows).shape
        assert_allclose(prediction, loaded.predict(given_rows), atol=1e-5 * max(1, abs(f).max()))
        ours = loaded.predict_proba(given_rows)[:, -f.shape[1] :] if p else loaded.predict(given_rows)
        assert_allclose(ours.reshape(f.shape), f, atol=1e-6)
        assert not p or np.allclose(p[0], loaded.predict_proba(given_rows), atol=1e-5)
    with pytest.raises(ValueError, match=rf"X must be rows × {flat.shape[1]} inputs.* shape is \(30, 99\)"):
        loaded.predict(np.zeros((30, 99)))


@slow
def test_a_look_up_out_of_range_spoils_only_its_row():
    network = resolve("3-embedding(5,2)-1")
    model = with_weights(Model.prepare(network, rows(network), np.arange(30.0)))
    X = np.array([[0, 4, 2], [0, 5, 2], [-1, 0, 0], [1.5, 0, 0], [np.nan, 0, 0], [1e30, 0, 0]], np.float32)
    assert np.isnan(run(to_onnx(model), X)[0]).tolist() == [False, *[True] * 5]
    for row in [*X[1:], [1 + 1e-9, 0, 0]]:
        with pytest.raises(ValueError, match="row 1"):
            model.predict(np.array([X[0], row]))


@slow
def test_a_file_resumes_as_if_never_stopped(tmp_path):
    network = resolve("6x2-conv(3,2):tanh-rnn(3)-1")
    module, X = sg.compile(network), rows(network)
    options = {"optimizer": "adamw", "weight_decay": 0.1, "clip": 0.5, "seed": 0, "validation": 0}
    sg.save(network, tmp_path / "model", fit=module.fit(X, X[:, 0, 0], epochs=2, **options))
    resumed = module.fit(X, X[:, 0, 0], epochs=3, resume=sg.load(tmp_path / "model").fit)
    assert_array_equal(resumed.theta, module.fit(X, X[:, 0, 0], epochs=5, **options).theta)
    assert container.read(tmp_path / "model")[0]["version"] == "2"


def test_an_estimator_takes_and_keeps_the_newer_options_of_fit(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3))
    options = {"optimizer": "adamw", "weight_decay": 0.1, "clip": 2, "schedule": "linear"}
    sg.save(estimator := NetRegressor(5, epochs=2, **options).fit(X, X[:, 0]), tmp_path / "model")
    assert (estimator.model_.fit.state["weight_decay"], estimator.model_.fit.state["clip"]) == (0.1, 2)
    assert estimator.history_["learning_rate"][-1] < estimator.learning_rate
    assert sg.load(tmp_path / "model").get_params() == estimator.get_params()
    assert estimator.partial_fit(X, X[:, 0]).history_["learning_rate"][-1] == estimator.learning_rate
