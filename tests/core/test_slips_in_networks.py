"""A slip in declaring a network is refused with its cure."""

import re

import pytest

import symgrad as sg
from symgrad.language import shorthand
from symgrad.models.targets import check_classifier
from symgrad.tables.options import FitOptions
from symgrad.tables.training import choices


@pytest.mark.parametrize(
    ("piece", "cure"),
    [
        ("relu", "write :relu"),
        ("LeakyReLU", "write :leaky_relu"),
        ("softmax()", "write :softmax"),
        ("conv(2,tanh)", "write :tanh"),
        ("Flatten", "Dense flattens by itself"),
        ("MaxPool2d", "write maxpool(2)"),
        ("dropout", "dropout=0.2"),
        ("dropout(0.5)", "dropout=0.2"),
        ("lstm:relu", "write lstm(8)"),
    ],
)
def test_a_word_for_a_layer_or_an_activation_is_no_width(piece, cure):
    with pytest.raises(ValueError, match=f"layer 2: .*{re.escape(cure)}"):
        shorthand.read(f"6x2-conv(2,3)-{piece}-1")


def test_other_names_are_widths():
    assert shorthand.read("D-hidden-G-K2-LayerNorm-1").named_sizes == ("D", "hidden", "G", "K2")


def test_a_recurrent_layer_gives_no_last_activation():
    with pytest.raises(ValueError, match="RNN's own is part of its loop, so end with a Dense layer"):
        sg.Network((5, 2), [sg.RNN(1, "sigmoid")], "binary_cross_entropy")
    with pytest.raises(ValueError, match="end with a Dense layer"):
        check_classifier(shorthand.read("8x2-rnn(1):sigmoid"), 2)
    assert shorthand.read("8x2-rnn(4)-1:sigmoid").loss == "binary_cross_entropy"


@pytest.mark.parametrize("kind", [sg.LayerNorm, sg.LSTM, sg.MaxPool, sg.MeanPool])
def test_wrong_arguments_name_the_layer(kind):
    with pytest.raises(TypeError, match=f"^{kind.__name__}"):
        kind(2, 2, "relu")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("1x28x28-conv(4,3)-1", "channels last"),
        ("3x32x32-conv(4,3)-maxpool(2)-1", "channels last"),
        ("5x2-lstm(2)-lstm(3)", "give layer 1 sequences=True"),
        ("5x2-rnn(2)-attention(1)", "give layer 1 sequences=True"),
    ],
)
def test_a_shape_that_does_not_fit_has_a_hint(text, hint):
    with pytest.raises(ValueError, match=hint):
        shorthand.read(text)


@pytest.mark.parametrize(
    "text", ["(F,F,C)-conv(2,F)", "(F,W,1)-conv(2,F)", "1x2-conv(2,F,padding=same)", "3x2-conv(2,3)"]
)
def test_a_filter_may_be_as_large_as_its_input(text):
    assert shorthand.read(text).prediction.program.shapes["f"][0] == 1


def test_another_optimiser_drops_what_it_cannot_take_from_a_file(tmp_path):
    file = tmp_path / "net.toml"
    file.write_text(
        'inputs = 2\n[[layers]]\nunits = 1\n[training]\noptimizer = "adamw"\nweight_decay = 0.1\nbatch_size = 4'
    )
    assert choices.given(FitOptions(), str(file))["weight_decay"] == 0.1
    assert choices.given(FitOptions(optimizer="sgd"), str(file)) == {"optimizer": "sgd", "batch_size": 4}
    assert choices.given(FitOptions(optimizer="lbfgs"), str(file)) == {"optimizer": "lbfgs"}
