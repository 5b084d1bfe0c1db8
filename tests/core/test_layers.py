"""Declaring the layers: their shapes, their written forms and their errors."""

import json
import math
import pickle
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgrad import LSTM, RNN, Attention, Conv, Dense, Embedding, LayerNorm, MaxPool, MeanPool, Network
from symgrad.language import shorthand, sizes
from symgrad.language.sources import from_dict, resolve, to_toml

LENET = "28x28x1-conv(6,5):relu-maxpool(2)-conv(16,5):relu-maxpool(2)-120:relu-10:softmax"

widths = st.sampled_from([2, 6, "K", "max"])
rates = st.sampled_from([0, 0, 0.25, 1e-5, "rho"])
penalised = {"dropout": rates, "ridge": rates, "lasso": rates}
activations = st.sampled_from(["identity", "relu", "tanh", "g", "(exp(z) - 1)"])
windows = st.one_of(
    st.builds(
        Conv, widths, st.sampled_from([1, 3, "F"]), activations, stride=st.integers(1, 2), padding=st.integers(0, 2)
    ),
    st.builds(Conv, widths, st.integers(1, 4), padding=st.just("same"), **penalised),
    *(st.builds(pool, st.integers(1, 3), st.none() | st.integers(1, 3), dropout=rates) for pool in (MaxPool, MeanPool)),
    st.builds(LayerNorm, **penalised),
)
steps = st.one_of(
    st.builds(RNN, widths, activations, sequences=st.just(True), **penalised),
    st.builds(LSTM, widths, sequences=st.just(True), **penalised),
    st.builds(Attention, st.integers(1, 2), **penalised),
    windows,
)
tails = st.builds(Dense, widths, activations, bias=st.booleans(), ridge=rates).map(lambda last: [last])


def stacks(inputs, first, middle):
    return st.builds(
        lambda shape, *parts: Network(shape, [layer for part in parts for layer in part], "half_squared"),
        *(st.sampled_from(inputs), first, st.lists(middle, max_size=3), tails),
    )


networks = st.one_of(
    stacks([(50, 60, 3), ("H", "W", 1)], st.just([]), windows),
    stacks([(60, 4), ("maxlen", "D")], st.just([]), steps),
    stacks([60, "maxlen"], st.builds(Embedding, widths, widths, **penalised).map(lambda first: [first]), steps),
)


def shapes(network):
    return {name: shape for name, shape in network.wording.shapes if name != "x"}


@given(network=networks)
def test_round_trips(tmp_path_factory, network):
    path = tmp_path_factory.getbasetemp() / "layers.toml"
    path.write_text(to_toml(network), encoding="utf-8")
    assert resolve(path) == resolve(shorthand.written(network)) == network
    assert json.loads(json.dumps(network.to_dict())) == network.to_dict()
    assert from_dict(network.to_dict()) == network
    assert hash(pickle.loads(pickle.dumps(network))) == hash(network)
    assert shapes(network.unpenalised()) == shapes(network.up_to_logits()) == shapes(network)
    assert not any(any(network.unpenalised().penalties(name)) for name in shapes(network))


def test_a_dense_network_is_written_as_it_always_was():
    assert json.dumps(Network([3], [Dense(1)], "squared").to_dict()) == (
        '{"kind": "network", "inputs": 3, "layers": [{"units": 1, "activation": "identity", "dropout": 0.0, '
        '"ridge": 0.0, "lasso": 0.0, "bias": true}], "loss": "squared", "reduction": "mean", "input_dropout": 0.0, '
        '"notation": "mlpr"}'
    )


def test_the_cifar_network_of_the_islp_lab_has_its_parameters():
    blocks = [layer for n in (32, 64, 128, 256) for layer in (Conv(n, 3, "relu", padding="same"), MaxPool(2))]
    network = Network((32, 32, 3), [*blocks, Dense(512, "relu"), Dense(100, "softmax")], "cross_entropy")
    assert sum(map(math.prod, shapes(network).values())) == 964_516


def test_names_and_layouts():
    lenet = shapes(resolve(LENET))
    assert list(lenet) == ["W1", "b1", "W3", "b3", "W5", "b5", "W6", "b6"]
    assert (lenet["W3"], lenet["W5"]) == ((16, 5, 5, 6), (120, 256))
    text = resolve("9-embedding(50,6)-conv(4,3)-attention(2)-layernorm-lstm(5,sequences=true)-rnn(7)")
    assert shapes(text) == {
        **{"W1": (50, 6), "W2": (4, 3, 6), "b2": (4,), **dict.fromkeys(["Q3", "K3", "V3", "O3"], (4, 4))},
        **{
            "gain4": (4,),
            "b4": (4,),
            "W5": (20, 4),
            "U5": (20, 5),
            "b5": (20,),
            "W6": (7, 5),
            "U6": (7, 7),
            "b6": (7,),
        },
    }
    assert text.layer_shapes == ((9, 6), (7, 4), (7, 4), (7, 4), (7, 5), (7,))


def test_named_shapes_are_formulas():
    network = resolve("HxWxC-conv(K,F)-maxpool(2)-conv(3,3,stride=2,padding=1):sigmoid")
    assert network.named_sizes == ("H", "W", "C", "K", "F")
    assert network.layer_shapes[:2] == (("H-F+1", "W-F+1", "K"), ("(H-F+1)//2", "(W-F+1)//2", "K"))
    assert (network.last, network.up_to_logits().last, network.loss) == ("sigmoid", "identity", "binary_cross_entropy")


@given(st.integers(50, 99), st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3), st.integers(1, 2)), max_size=3))
def test_a_formula_has_the_value_that_numbers_give(length, layers):
    def through(size):
        for padding, window, stride in layers:
            size = sizes.product(2, sizes.windows(sizes.plus(size, padding), window, stride))
        return size

    assert eval(str(through("N")), {"N": length}) == through(length)


def test_penalties_spare_the_biases():
    network = Network((5, 4), [Attention(2, ridge=1), LayerNorm(lasso=2), LSTM(3, ridge="lam")], "squared")
    assert {name: network.penalties(name) for name in shapes(network) if any(network.penalties(name))} == {
        **dict.fromkeys(["Q1", "K1", "V1", "O1"], (1, 0)),
        **{"gain2": (0, 2), "W3": ("lam", 0), "U3": ("lam", 0)},
    }


def test_shorthand():
    assert resolve("8×8×1 - Conv(2, 3, padding='same') - MaxPool(2) - 4 - 1", activation="relu") == Network(
        (8, 8, 1), [Conv(2, 3, "relu", padding="same"), MaxPool(2, 2), Dense(4, "relu"), Dense(1)], "half_squared"
    )
    assert resolve("Tx3-rnn(4)-2-1", activation="relu").layers[0] == RNN(4, "tanh")
    assert [resolve(text).inputs for text in ("Dx-3", "HxW-3", "4xW-3", "(H,W)-3")] == [
        "Dx",
        "HxW",
        (4, "W"),
        ("H", "W"),
    ]
    assert shorthand.written(resolve(LENET)) == LENET
    network = Network(3, [Dense(2, "exp(z) - 1", dropout=0.5), Dense(1, ridge=1)], "squared")
    assert shorthand.written(network, settings=False) == "3-2:(exp(z) - 1)-1"


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("4x9x1-conv(2,5)", "layer 1: a filter of size 5 is larger than its input, which is 4×9"),
        ("6x6x1-conv(2,5)-maxpool(3)", "layer 2: a window of size 3 is larger than its input, which is 2×2"),
        ("784-conv(2,5)", "Conv takes shape (length, channels) or (height, width, channels), not (784,)"),
        ("5x3-rnn(4)-lstm(4)", "layer 2: LSTM takes shape (steps, width), not (4,)"),
        ("5x5x3-attention(1)", "Attention takes shape (steps, width), not (5, 5, 3)"),
        ("5x6-attention(4)", "4 heads do not divide the width, 6"),
        ("5-3-embedding(9,2)", "layer 2: an Embedding takes whole numbers, so it must be the first layer"),
        ("5x3-maxpool(2)", "needs a layer with weights"),
        ("5x3-conv(2,2):softmax", "only a Dense layer may use softmax"),
        ("5x3-conv(2,2,stride=2,padding=same)", "needs a stride of 1"),
        ("5x3-conv(2,2,padding=full)", "padding must be a whole number from 0 to 10,000,000, or 'same'"),
        ("5x3-conv(2,2,padding=-1)", "padding must be"),
        ("5x3-conv(2,2,stride=0)", "stride must be"),
        ("5x3-conv(2,2,strides=1)", "did you mean 'stride'"),
        ("5x3-conv(2)", "'size' is missing"),
        ("5x3-conv(2,2,1)", "write conv(channels,size), and name any other argument"),
        ("5x3-conv(2,2,size=3)", "size is given twice"),
        ("5x3-conv(2,2", "expected a size, or a layer"),
        ("5x3-convo(2,2)", "did you mean 'conv'"),
        ("5x3-maxpool(P)-1", "size must be a whole number"),
        ("5x3-maxpool(2):relu-1", "maxpool takes no activation"),
        ("5x3-maxpool(2,ridge=1)-1", "unknown key 'ridge'"),
        ("5x3-rnn(2,sequences=yes)", "sequences must be true or false"),
        ("5x3-rnn(2,dropout=0.5)", "last layer cannot have dropout"),
        ("5x0-1", "each size of inputs must be"),
        ("2x2x2x2x2-1", "a shape of 1 to 4 sizes"),
        ("9999x9999-1", "the input may hold at most 10,000,000 numbers"),
        ("999x999x1-conv(64,1)", "layer 1: its output may hold at most"),
        ("TxK1-attention(1)", "K1 cannot name a size"),
        ("5x3-rnn(h1)-1", "h1 cannot name a size"),
        (lambda: Network(5, [Embedding(9, 2)], "squared", input_dropout=0.1), "use its own dropout"),
        (lambda: Network((5, 3), [Conv(1, 4)], "gaussian"), "needs 2 outputs"),
        (lambda: Network((5, 3), [Dense(2), Dense(1)], "squared", notation="islr"), "islr notation"),
        (lambda: Network((5, 3), [LayerNorm], "squared"), "layers must be a list"),
        (lambda: Conv(2, (3, 3)), "size must be a whole number"),
        (lambda: from_dict({"inputs": 2, "layers": [{"kind": ["conv"]}]}), "layer 1: unknown kind of layer"),
    ],
)
def test_refusals(declared, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        declared() if callable(declared) else resolve(declared)


def test_declaring_them_needs_no_sympy():
    models = [LENET, "T-embedding(9,K)-attention(2)-layernorm-lstm(3)"]
    script = f"import sys, symgrad.language.sources as s; [s.resolve(m).outputs for m in {models}]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "symgrad.language.layers" in loaded and not {"sympy", "numpy"} & set(loaded)
