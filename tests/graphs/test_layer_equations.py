"""What the layers' equations, and a user's own, compute: against plain NumPy, and against differences."""

import re

import numpy as np
import pytest
import sympy as sp
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax

import symgrad as sg
from symgrad.ir.equations import Size
from symgrad.ir.ranges import demands, look_ups
from symgrad.language.sources import from_dict, resolve, to_toml
from symgrad.language.translate import learner
from symgrad.proof.interpret import Floats, Interpreter

RNN = "h = zeros(3)\nfor t in range(len(x)):\n    h = tanh(W @ {} + U @ h)\nf = w @ h"
RECURRENT = {"shapes": {"x": (4, 2), "W": (3, 2), "U": (3, 3), "w": 3}, "parameters": "W U w", "loss": "squared"}
VAE = {
    "equations": "mu = A @ x; e = normal(2); f = B @ (mu + exp(v) * e); c = sum((f - x)**2 * exp(-s) + s) + mu @ mu",
    "shapes": {"x": 3, "A": (2, 3), "B": (3, 2), "v": 2, "s": 3},
    "parameters": "A B v s",
}


def declared(equations, **options):
    return sg.Network.from_equations(equations, **options)


def drawn(network, seed=0, **sizes):
    """Random inputs for one row, and a function that runs both passes on them."""
    rng, taught, named = np.random.default_rng(seed), learner(network), {Size(key): n for key, n in sizes.items()}
    shapes = {name: [int(size.subs(named)) for size in shape] for name, shape in taught.row.inputs.items()}
    inputs = {name: rng.normal(size=shape) / 2 for name, shape in shapes.items()}
    for name, _, size in look_ups(taught.row):
        inputs[name] = np.asarray(rng.integers(int(size.subs(named)), size=shapes[name]), float)
    return inputs, lambda arrays: Interpreter(Floats(), named).run(taught.gradient.steps, arrays)


def assert_gradients(network, **sizes):
    (inputs, run), taught, rng = drawn(network, **sizes), learner(network), np.random.default_rng(1)
    if taught.target == "classes":
        inputs["y"] = softmax(inputs["y"])
    ways = {name: rng.normal(size=inputs[name].shape) for name in taught.row.wrt}
    up, down = (run(inputs | {n: inputs[n] + h * way for n, way in ways.items()})[taught.cost] for h in (1e-6, -1e-6))
    values = run(inputs)
    assert sum(np.sum(values[f"{n}_bar"] * way) for n, way in ways.items()) == pytest.approx((up - down) / 2e-6, 1e-5)


def windows(h, size, stride):
    axes = tuple(range(h.ndim - 1))
    return sliding_window_view(h, [size] * len(axes), axes)[(slice(None, None, stride),) * len(axes)]


def by_hand(layer, h, k, named):
    W, U, b = (named.get(f"{letter}{k}") for letter in "WUb")
    g = {"identity": lambda a: a, "tanh": np.tanh}[getattr(layer, "activation", "identity")]
    match layer:
        case sg.Dense():
            return g(W @ h.ravel() + b)
        case sg.Conv():
            size = W.shape[1]
            margins = ((size - 1) // 2, size // 2) if layer.padding == "same" else (layer.padding,) * 2
            padded = np.pad(h, [margins] * (h.ndim - 1) + [(0, 0)])
            return g(np.tensordot(windows(padded, size, layer.stride), np.swapaxes(W.T, 1, -2), h.ndim) + b)
        case sg.MaxPool() | sg.MeanPool():
            reduce = np.max if isinstance(layer, sg.MaxPool) else np.mean
            return reduce(windows(h, layer.size, layer.stride), tuple(range(h.ndim, 2 * h.ndim - 1)))
        case sg.Embedding():
            return W[h.astype(int)]
        case sg.LayerNorm():
            return named[f"gain{k}"] * (h - h.mean(-1)[..., None]) / np.sqrt(h.var(-1)[..., None] + 1e-5) + b
        case sg.Attention():
            heads = zip(*(np.split(h @ named[f"{letter}{k}"].T, layer.heads, axis=1) for letter in "QKV"))
            return np.hstack([softmax(q @ K.T / q.shape[1] ** 0.5, 1) @ v for q, K, v in heads]) @ named[f"O{k}"].T
    states, cell = [np.zeros(U.shape[1])], 0
    for row in h:
        a = W @ row + U @ states[-1] + b
        if isinstance(layer, sg.LSTM):
            i, f, u, o = np.split(a, 4)
            cell = expit(f) * cell + expit(i) * np.tanh(u)
        states.append(expit(o) * np.tanh(cell) if isinstance(layer, sg.LSTM) else g(a))
    return np.array(states[1:]) if layer.sequences else states[-1]


def random_stack(seed):
    rng = np.random.default_rng(seed)

    def n(low=1, high=3):
        return int(rng.integers(low, high + 1))

    spatial = [
        lambda: sg.Conv(n(), n(), "tanh", stride=n(), padding=n(0, 2)),
        lambda: sg.Conv(n(), n(1, 4), padding="same"),
        lambda: sg.MaxPool(n(), n()),
        lambda: sg.MeanPool(n(), n()),
        sg.LayerNorm,
        lambda: sg.RNN(n(), sequences=n() > 1),
        lambda: sg.LSTM(n(), sequences=n() > 1),
        lambda: sg.Attention(n()),
        lambda: sg.Dense(n(), "tanh"),
    ]
    while True:
        shape = [*(n(1, 7) for _ in range(n(1, 2))), n(1, 4)]
        layers = [spatial[seed % len(spatial)](), *(spatial[n(0, 8)]() for _ in range(n(0, 2)))]
        first = [sg.Embedding(n(1, 5), shape.pop())] if n() == 1 else []
        try:
            return sg.Network(shape, first + layers, "squared")
        except ValueError:
            continue


def assert_means_what_numpy_does(network, **sizes):
    inputs, run = drawn(network, **sizes)
    h = inputs["x"]
    for k, (layer, shape) in enumerate(zip(network.layers, network.layer_shapes), 1):
        h = by_hand(layer, h, k, inputs)
        assert h.shape == tuple(eval(str(size), dict(sizes)) for size in shape)
    values = run(inputs)
    np.testing.assert_allclose(values["f"], h, atol=1e-10)
    assert values[learner(network).cost] == pytest.approx(np.sum((h - inputs["y"]) ** 2))
    assert_gradients(network, **sizes)


@pytest.mark.parametrize("seed", [*range(27), *(pytest.param(n, marks=pytest.mark.slow) for n in range(27, 200))])
def test_random_stacks(seed):
    assert_means_what_numpy_does(random_stack(seed))


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        ("HxWxC-conv(K,F,stride=2,padding=1)-maxpool(2)-2", {"H": 9, "W": 6, "C": 2, "K": 3, "F": 3}),
        ("(i,c)-conv(k,u,padding=same)-meanpool(3,2)-1", {"i": 8, "c": 2, "k": 3, "u": 4}),
        ("t-embedding(V,D)-attention(2)-layernorm-lstm(h)-N", {"t": 3, "V": 5, "D": 4, "h": 2, "N": 2}),
        ("TxD-attention(1)-conv(2,2)-rnn(K,sequences=true)", {"T": 4, "D": 3, "K": 2}),
    ],
)
def test_named_sizes(model, sizes):
    network = resolve(model, loss="squared")
    assert set(network.named_sizes) == set(sizes)
    assert_means_what_numpy_does(network, **sizes)


@pytest.mark.parametrize(
    ("model", "fitting", "unfit"),
    [("Tx1-conv(2,F)", {"T": 3, "F": 3}, {"T": 3, "F": 4}), ("3xD-attention(2)", {"D": 4}, {"D": 5})],
)
def test_sizes_that_do_not_fit_break_a_demand(model, fitting, unfit):
    found = demands(learner(resolve(model)).row)
    holds = [all(each.subs({Size(name): n for name, n in at.items()}) for each in found) for at in (fitting, unfit)]
    assert holds == [True, False]


def test_each_layers_dropout_thins_its_output():
    layers = (
        "embedding(9,4,{0})-conv(4,2,{0})-maxpool(2,{0})-attention(2,{0})-layernorm({0})-lstm(3,sequences=true,{0})"
    )
    network = resolve(f"7-{layers}-rnn(2,{{0}})-1".format("dropout=0.5"))
    taught = learner(network)
    assert [(mask.site, taught.row.shapes[mask.name]) for mask in taught.masks] == [
        (f"h{k}", shape) for k, shape in enumerate(network.layer_shapes[:-1], 1)
    ]
    inputs, run = drawn(network)
    h = inputs["x"]
    for k, layer in enumerate(network.layers, 1):
        h = by_hand(layer, h, k, inputs) * 2 * inputs.get(f"m{k}", 0.5)
    np.testing.assert_allclose(run(inputs)["f"], h)


def test_first_weights():
    def variances(network):
        return {p.name: (p.spread**2, p.centre) for p in learner(network).parameters if p.spread or p.centre}

    over = [sp.Rational(1, n) for n in range(1, 100)]
    assert variances(resolve("9x9x2-conv(4,3):relu-layernorm")) == {"W1": (over[8], 0), "gain2": (0, 1)}
    assert variances(resolve("5-embedding(99,4)-attention(2)-lstm(8,sequences=true)-rnn(2)")) == {
        **dict.fromkeys(["W1", "Q2", "K2", "V2", "O2"], (over[3], 0)),
        **dict.fromkeys(["W3", "U3", "W4"], (over[23], 0)),
        "U4": (over[5], 0),
    }
    assert set(variances(declared(RNN.format("x[t]"), **RECURRENT))) == {"W", "U", "w"}
    assert set(variances(declared(**VAE))) == {"A", "B"}
    shapes = dict.fromkeys("xGB", (2, 3, 4)) | {"W": (5, 2, 3, 4)}
    equations = "h = G * x + B; V = W / 2; f = einsum('kabc,abc->k', V, h)"
    scaled = declared(equations, shapes=shapes, parameters="G B W", loss="squared")
    assert variances(scaled) == {"G": (0, 1), "W": (2 * over[28], 0)}


@pytest.mark.parametrize(
    ("read", "shape"),
    [("dropout(x[t], 0.5)", (4, 2)), ("dropout(x, 0.5)[t]", (4, 4, 2)), ("(x[t] + normal(2))", (4, 2))],
)
def test_each_turn_draws_afresh(read, shape):
    network = declared(RNN.format(read), **RECURRENT)
    assert list(learner(network).row.inputs.values())[-2] == shape
    assert_gradients(network)


def test_draws_in_index_form():
    equations = "e[i] = normal(); h[i] = dropout(sum(k[a] * x[i + a], a), p) + e[i] * normal((2, 3))[1, 0]; f = h / N"
    network = declared(equations, shapes={"x": "N", "k": 2, "e": "N-1"}, parameters="k", loss="squared")
    row, N = learner(network).row, Size("N")
    assert [row.inputs[name] for name in ("e", "m1", "noise", "y")] == [(N - 1,), (N - 1,), (N - 1, 2, 3), (N - 1,)]
    assert (network.named_sizes, network.named_settings) == (("N",), ("p",))


def test_a_cost_of_ones_own(tmp_path):
    network = declared(**VAE)
    taught = learner(network)
    assert (network.loss, taught.noises, taught.cost, "y" in taught.row.inputs) == (None, ("e",), "c", False)
    (tmp_path / "vae.toml").write_text(to_toml(network))
    assert from_dict(network.to_dict()) == resolve(tmp_path / "vae.toml") == network.up_to_logits() == network
    assert_gradients(network)


@pytest.mark.parametrize("cost", ["-log(f[y])", "logsumexp(a) - a[y]"])
def test_y_may_be_an_index(cost):
    network = declared(f"a = W @ x; f = softmax(a); c = {cost}", shapes={"x": 2, "W": (3, 2)}, parameters="W")
    inputs, run = drawn(network)
    logits = inputs["W"] @ inputs["x"]
    assert run(inputs)["c"] == pytest.approx(-np.log(softmax(logits)[int(inputs["y"])]))
    assert network.last == "softmax"
    np.testing.assert_allclose(drawn(network.up_to_logits())[1](inputs)["f"], logits)
    assert_gradients(network)


def test_a_scalar_f_is_one_output():
    shapes = {"x": 2, "U": (5, 3), "V": (4, 3), "b": 4}
    network = declared("f = U[x[0]] @ V[x[1]] + b[x[1]]; c = (f - y)**2", shapes=shapes, parameters="U V b", ridge=1)
    assert (network.input_shape, network.output_shape, network.ridge) == ((2,), (1,), {"U": 1, "V": 1})
    assert [p.spread**2 * 3 + p.centre for p in learner(network).parameters] == [1, 1, 0]
    assert_gradients(network)


def test_f_may_come_from_a_loop():
    loop = "h = zeros(3)\nfor t in range(4):\n    h = tanh(W @ x[t] + U @ h)\n    "
    each = declared(loop + "f[t] = sigmoid(w @ h)", **RECURRENT | {"loss": "binary_cross_entropy"})
    total = declared("f = 0\n" + loop + "f += w @ h", **RECURRENT)
    assert (each.output_shape, total.output_shape) == ((4,), (1,))
    inputs, run = drawn(each)
    logits = drawn(each.up_to_logits())[1](inputs)["f"]
    np.testing.assert_allclose(run(inputs)["f"], expit(logits))
    assert drawn(total)[1](inputs | {"y": np.zeros(1)})["f"] == pytest.approx(logits.sum())
    squashed = declared(total.equations + "\nf = sigmoid(f)", **RECURRENT | {"loss": "binary_cross_entropy"})
    assert drawn(squashed.up_to_logits())[1](inputs | {"y": np.zeros(1)})["f"] == pytest.approx(logits.sum())
    assert np.isfinite(run(inputs | {"w": 1e6 * inputs["w"]})["c"])


@pytest.mark.parametrize(
    ("equations", "loss", "message"),
    [
        ("f = W @ x", None, "give a loss, or end the equations with a cost c"),
        ("c = sum(W @ x)", None, "must define the prediction f, before the cost c"),
        ("f = W @ x; c = sum(f)", "squared", "for a cost of your own, give no loss"),
        ("f = W @ x; c = f**2", None, "so a scalar, not shape (3,)"),
        ("f = W @ x + y; c = sum(f)", None, "f cannot depend on the target y"),
        ("f = W @ x; c = sum(x)", None, "W must be an input of the equations that c depends on"),
        ("f = x[W]", "squared", "W is used as an index"),
        ("f = W @ x + normal(0, 1)", "squared", "normal takes only a shape"),
        ("f = W @ x + normal(Z)", "squared", "Z"),
        ("f = softmax(W * x)", "cross_entropy", "needs f to be a vector, not shape (3, 2)"),
    ],
)
def test_refusals(equations, loss, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        declared(equations, shapes={"x": 2, "W": (3, 2)}, parameters="W", loss=loss)
