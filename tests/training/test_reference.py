"""The witness itself: its gradients against differences, and its random numbers against what they should be."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from training.support import CLASSIFIER, FORMULAS, LOG_COSH, MISH, close, examples

import symgrad as sg
from symgrad import reference
from symgrad.language.catalogue import ACTIVATIONS, LOSSES
from symgrad.reference import draws

ENDINGS = [(loss.after or "identity", name) for name, loss in LOSSES.items()]
ENDINGS += [("softmax", "squared"), ("tanh", "huber(0.3)"), ("elu", "pinball(0.9)"), ("identity", LOG_COSH)]


@pytest.mark.parametrize(
    ("hidden", "last", "loss"),
    [(name, "identity", "squared") for name in (*ACTIVATIONS, MISH)] + [("tanh", *ending) for ending in ENDINGS],
)
def test_its_gradient_is_the_slope_of_its_cost(hidden, last, loss):
    layers = [sg.Dense(4, hidden, dropout=0.3, ridge=0.1), sg.Dense(2, last, lasso=0.2)]
    plain = reference.Trainer(sg.Network(3, layers, loss, input_dropout=0.2), formulas=FORMULAS)
    X, y = examples(plain, 5)
    rng = np.random.default_rng(0)
    theta, weights = rng.normal(0, 0.5, 26), rng.random(5)
    masks = {"x": rng.random((5, 3)) > 0.2, "h1": rng.random((5, 4)) > 0.3}

    def cost(theta):
        return plain.backward(theta, X, y, masks, weights)[0]

    differences = [(cost(theta + step) - cost(theta - step)) / 2e-6 for step in 1e-6 * np.eye(26)]
    close(plain.backward(theta, X, y, masks, weights)[1], differences, 1e-7)


def test_it_loads_no_other_part_of_symgrad():
    code = "import sys, symgrad.reference; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[1] for name in loaded if name.startswith("symgrad.")} == {"reference"}
    assert not {"sympy", "numba"} & set(loaded)


def test_it_asks_for_what_it_cannot_know():
    with pytest.raises(ValueError, match=r"formulas=.*softplus"):
        reference.Trainer(sg.Network(2, [sg.Dense(1, MISH)], "squared"))
    with pytest.raises(ValueError, match=r"values=\{'D'"):
        reference.Trainer(CLASSIFIER)


def test_mix_is_splitmix64():
    # The published first outputs of the generator from the state 0.
    outputs = [draws.mix(i * draws.GAMMA) for i in (1, 2, 3)]
    assert outputs == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_every_order_is_as_likely_as_any_other():
    orders, counts = np.unique([draws.order(5, epoch, 4) for epoch in range(6000)], axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(4)).all() and len(orders) == 24
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.8])
def test_masks_are_independent_between_seeds_layers_updates_rows_and_units(rate):
    masks = np.array([draws.mask(*counters, (64, 64), rate) for counters in np.ndindex(3, 3, 8)])
    masks = (masks.reshape(3, 3, 8, 64, 64) - (1 - rate)) / np.sqrt(rate * (1 - rate))
    assert abs(masks.mean()) < 4 / np.sqrt(masks.size)
    for axis in range(masks.ndim):
        assert abs(np.mean(masks * np.roll(masks, 1, axis))) < 4 / np.sqrt(masks.size)
