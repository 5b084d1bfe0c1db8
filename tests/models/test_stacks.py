import numpy as np
import pytest

import symgrad as sg
from symgrad.models.model import Model
from symgrad.models.stacks import stack, with_names

X = np.random.default_rng(0).normal(size=(20, 3))
y = 500 + 100 * X[:, 0]


@pytest.mark.parametrize(
    ("options", "last", "loss"),
    [
        ({}, sg.Dense(1), "half_squared"),
        ({"targets": 3, "loss": "pinball(0.9)"}, sg.Dense(3), "pinball(0.9)"),
        ({"loss": " poisson "}, sg.Dense(1, "exp"), "poisson"),
        ({"loss": "gaussian"}, sg.Dense(2), "gaussian"),
        ({"classes": 2}, sg.Dense(1, "sigmoid"), "binary_cross_entropy"),
        ({"classes": 2, "loss": "cross_entropy"}, sg.Dense(2, "softmax"), "cross_entropy"),
        ({"classes": 4}, sg.Dense(4, "softmax"), "cross_entropy"),
    ],
)
def test_the_last_layer_follows_the_loss(options, last, loss):
    assert stack(3, np.array([5]), **options) == sg.Network(3, [sg.Dense(5, "relu"), last], loss)


def test_stacks_that_differ_in_numbers_share_a_general_form():
    general, values = with_names(stack(3, (5, 6), dropout=[0.1, 0.2], ridge=[1, 2, 3]))
    assert general == with_names(stack(40, (7, 1), lasso=0.5))[0]
    assert [values[layer.ridge] for layer in general.layers] == [1, 2, 3]
    assert general.layers[-1].units == 1


@pytest.mark.parametrize("loss", ["half_squared", "squared", "absolute", "pinball(0.9)", "gaussian"])
def test_the_target_is_standardised_where_the_loss_allows(loss):
    scaled = Model.prepare(stack(3, 4, loss=loss), X, y).encode(y)
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.parametrize(
    "network",
    [
        stack(3, 4, loss="poisson"),
        stack(3, 4, loss="log(cosh(f - y))"),
        sg.Network(3, [sg.Dense(1, "relu")], "squared"),
    ],
)
def test_the_target_is_left_alone_where_scaling_would_change_the_meaning(network):
    assert (Model.prepare(network, X, y).encode(y) == y).all()


def test_a_classifier_must_give_probabilities_of_its_classes():
    with pytest.raises(ValueError, match="softmax or sigmoid"):
        Model.prepare(stack(3, 4, targets=3), X, y, classes=["a", "b", "c"])
    with pytest.raises(ValueError, match="3 classes, and the network has 1 outputs"):
        Model.prepare(stack(3, 4, classes=2), X, y, classes=["a", "b", "c"])
