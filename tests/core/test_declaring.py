import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from symgrad import Dense, Graph, Network
from symgrad.language import translate
from symgrad.language.sources import from_dict, resolve, to_toml, training_options

sizes = st.integers(2, 999) | st.sampled_from(["K", "ü"])
rates = st.floats(0, 0.99) | st.sampled_from(["lambda", "φ"])
activations = st.sampled_from(["identity", "relu", "g", "z * tanh(softplus(z))"])
networks = st.builds(
    lambda hidden, **others: Network(layers=[*hidden, Dense(2)], **others),
    st.lists(
        st.builds(Dense, sizes, activations, dropout=rates, ridge=rates, lasso=rates, bias=st.booleans()), max_size=3
    ),
    inputs=sizes,
    loss=st.sampled_from(["squared", "gaussian", "huber(2)", "log(cosh(f - y))"]),
    reduction=st.sampled_from(["mean", "sum"]),
    input_dropout=rates,
)


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "net.toml").write_text(text, encoding="utf-8")
        return tmp_path / "net.toml"

    return write


@given(network=networks)
def test_round_trips(written, network):
    assert resolve(written(to_toml(network))) == network
    assert from_dict(json.loads(json.dumps(network.to_dict()))) == network
    assert hash(pickle.loads(pickle.dumps(network))) == hash(network)


def test_other_declarations_round_trip(written):
    shapes = {"x": "D", "W": "K,D"}
    equations = Network.from_equations("a = W @ x; f = tanh(a)", shapes=shapes, parameters=["W"], loss="squared")
    for declared in (resolve("islr"), Graph("c = sum(W @ x)", shapes), equations):
        assert from_dict(declared.to_dict()) == resolve(written(to_toml(declared))) == declared


def test_equal_networks_have_one_spelling():
    one = Network(np.int64(3), (Dense(1, ridge=1, lasso=-0.0),), " huber( 1 ) ")
    assert json.dumps(one.to_dict()) == json.dumps(Network(3, [Dense(1, ridge=1.0)], "huber").to_dict())


@pytest.mark.parametrize(("model", "count"), [("4-2-3-1", 23), ("784-256:relu-128:relu-10:softmax", 235_146)])
def test_parameter_counts(model, count):
    learner = translate.learner(resolve(model))
    assert sum(sp.prod(learner.row.shapes[parameter.name]) for parameter in learner.parameters) == count


def test_first_weights_suit_the_activation():
    spreads = [p.spread**2 for p in translate.learner(resolve("8-4:relu-6:tanh-2:z*sigmoid(z)-1:exp")).parameters]
    assert spreads[::2] == [sp.Rational(2, n) for n in (8, 4 + 6, 6, 64)]
    assert not any(spreads[1::2])


def test_shorthand():
    assert resolve("D-8:(exp(z) - 1)-3:softmax") == Network(
        "D", [Dense(8, "(exp(z) - 1)"), Dense(3, "softmax")], "cross_entropy"
    )
    assert [resolve(text).loss for text in ("2-1:sigmoid", "2-1:exp")] == ["binary_cross_entropy", "half_squared"]
    assert resolve("2-1:exp", loss="poisson").loss == "poisson"
    assert resolve("2-4-4:elu-1", activation="tanh") == resolve("2-4:tanh-4:elu-1")


def test_an_activation_fills_in_g():
    assert resolve("mlpr", activation="tanh") == resolve("D-H1:tanh-H2:tanh-K:tanh", loss="squared")
    islr = resolve("islr", activation="relu")
    assert (islr.notation, islr.reduction, islr.layers) == ("islr", "sum", (Dense("K", "relu"), Dense(1)))


def test_a_saved_model_gives_its_network(tmp_path):
    network = resolve("3-2:softmax")
    save_file({"theta": np.zeros(8)}, tmp_path / "my-model", {"network": json.dumps(network.to_dict())})
    assert resolve(tmp_path / "my-model") == network
    (tmp_path / "my-model").write_bytes(b"not a model")
    with pytest.raises(ValueError, match="not a saved model"):
        resolve(tmp_path / "my-model")


def test_training_options(written):
    options = {"batch_size": None, "learning_rate": 1e-5, "betas": (0.8, 0.9), "shuffle": False, "optimizer": "sgd"}
    assert training_options(written(to_toml(resolve("2-1"), options | {"epochs": None}))) == options


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        *((lambda rate=rate: Dense(2, dropout=rate), "dropout must") for rate in (1, -0.1, 1.5, np.nan, True, "0.5")),
        *((lambda units=units: Dense(units), "units must") for units in (0, 2.5, True, None, "a b", 10**9)),
        (lambda: Dense(2, ridge=np.inf), "ridge must"),
        (lambda: Dense(2, bias="no"), "bias must"),
        (lambda: Dense(2, np.tanh), "as text"),
        (lambda: Dense(2, "ReLu"), "did you mean 'relu'"),
        (lambda: Network(2, [], "squared"), "one or more Dense"),
        (lambda: Network(2, Dense(1), "squared"), "one or more Dense"),
        (lambda: Network(2, [Dense(1)] * 101, "squared"), "at most 100 layers"),
        (lambda: Network(2, [Dense(1, dropout="p")], "squared"), "last layer cannot have dropout"),
        (lambda: Network(2, [Dense(1)], "squared", reduction="max"), "reduction must"),
        (lambda: Network("K", [Dense(1, ridge="K")], "squared"), "both a size and"),
        (lambda: resolve("2-3:softmax-1"), "only the last"),
        (lambda: resolve("2-1:softmax"), "one unit"),
        (lambda: resolve("2-2", loss="cross_entropy"), "needs softmax"),
        (lambda: resolve("2-2:softmax", loss="binary_cross_entropy"), "needs sigmoid"),
        (lambda: resolve("2-1:softplus", loss="poisson"), "needs exp"),
        (lambda: resolve("2-3", loss="gaussian"), "needs 2 outputs"),
        (lambda: resolve("2-1", loss="crossentropy"), "did you mean 'cross_entropy'"),
        (lambda: resolve("2-1", loss="pinball(1)"), "between 0 and 1"),
        (lambda: resolve("2-1", loss="huber(-1)"), "positive"),
        (lambda: resolve("2-1", loss="squared(2)"), "no argument"),
        (lambda: resolve("2-1", loss="y**2"), "does not depend on f"),
        (lambda: resolve("2-4:relu-1", activation="tanh"), "no g"),
        (lambda: resolve("2-4:-1"), "layer 1: activation"),
        (lambda: resolve("2-4--1"), "layer 2: units"),
        (lambda: resolve("my-net.toml"), "not a file"),
        (lambda: resolve("my-model"), "not a file"),
        (lambda: resolve(None), "expected a Network"),
    ],
)
def test_refusals(declare, message):
    with pytest.raises(ValueError, match=message):
        declare()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input = 2\n[[layers]]\nunits = 1", "unknown key 'input'; did you mean 'inputs'"),
        ("inputs = 2\n[[layers]]\nunits = 1\ndropuot = 0", "layer 1: unknown key 'dropuot'; did you mean 'dropout'"),
        ("inputs = 2\n[[layers]]\nunits = 1\n[training]\nepoch = 1", "did you mean 'epochs'"),
        ("inputs = 2\n[[layers]]\nunits = 1\n[training]\nepochs = 'ten'", "epochs must be a whole number"),
        ("inputs = 2\n[[layers]]\nactivation = 'relu'", "'units' is missing"),
        ("inputs = 2\n[layers]\nunits = 1", "layers must be a list"),
        ("inputs = 2", "'layers' is missing"),
        ("inputs = ", "not valid TOML"),
        pytest.param("inputs = " + "[" * 9000, "nested too deeply", id="brackets"),
    ],
)
def test_bad_toml(written, text, message):
    with pytest.raises(ValueError, match=message):
        resolve(written(text))


def test_named_activations_and_losses_need_no_sympy():
    script = "import sys, symgrad.language.sources as s; s.resolve('2-3:gelu-1', loss='huber(2)'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "symgrad.language.network" in loaded and not {"sympy", "numpy"} & set(loaded)
