"""Modules specialised to fixed sizes, with every activation and loss. Each is a compilation of its own."""

import itertools

import numpy as np
import pytest
from training.support import LOG_COSH, MISH, OPTIMIZERS, agree, close, examples, fit_both, follow, identical, pair

import symgrad as sg
from symgrad.language.catalogue import ACTIVATIONS

pytestmark = pytest.mark.slow

# The last layer's width and activation, and the loss.
ENDINGS = [
    (1, "identity", "half_squared"),
    (33, "tanh", "squared"),
    (2, "softmax", "cross_entropy"),
    (1, "sigmoid", "binary_cross_entropy"),
    (5, "exp", "poisson"),
    (2, "identity", "gaussian"),
    (8, "leaky_relu", "absolute"),
    (3, "identity", "huber(0.5)"),
    (1, "softplus", "pinball(0.9)"),
    (17, "softmax", LOG_COSH),
]


def random_networks():
    rng = np.random.default_rng(0)
    hidden = itertools.cycle([*ACTIVATIONS, MISH, "sqrt(z^2 + 1) if z > 0 else cos(z)"])

    def sometimes(value):
        return value * int(rng.integers(2))

    def layer(units, activation, dropout=0):
        penalties = {"ridge": sometimes(1e-3), "lasso": sometimes(1e-3)}
        return sg.Dense(units, activation, dropout=dropout, bias=rng.random() < 0.8, **penalties)

    for turn, (units, last, loss) in enumerate(ENDINGS):
        inputs, *widths = rng.integers(1, 71, 2 + turn % 3)
        layers = [*(layer(width, next(hidden), sometimes(0.25)) for width in widths), layer(units, last)]
        yield sg.Network(inputs, layers, loss, reduction="mean" if turn % 3 else "sum", input_dropout=sometimes(0.1))


@pytest.mark.parametrize("network", list(random_networks()), ids=lambda network: network.loss)
def test_random_networks(network):
    module, plain = pair(network)
    agree(module, plain)
    X, y = examples(plain, 330)
    for optimizer, batch in zip(OPTIMIZERS, (1, 7, 290, 50)):
        options = {"batch_size": batch, "optimizer": optimizer, "learning_rate": 1e-4, "seed": batch}
        follow(module, plain, X, y, sample_weight=np.abs(X[:, 0]), **options)
    identical(*(module.fit(X, y, epochs=2, seed=0, threads=threads) for threads in (1, 3)))


WIDE = sg.Network(
    150,
    [sg.Dense(320, "relu", dropout=0.4), sg.Dense(129, "relu", dropout=0.6), sg.Dense(256, "relu"), sg.Dense(1)],
    "half_squared",
    input_dropout=0.5,
)


def test_fixed_widths_beyond_a_block():
    module, plain = pair(WIDE)
    agree(module, plain, rows=300)
    X, y = examples(plain, 640)
    for batch in (61, 128, 300):
        alone = fit_both(module, plain, X, y, epochs=1, batch_size=batch, seed=0, threads=1)
        identical(module.fit(X, y, epochs=1, batch_size=batch, seed=0, threads=3), alone)


def test_every_float32_width_to_70_and_beyond_a_block():
    layers = [sg.Dense("K", "relu", dropout=0.5), sg.Dense("L", "tanh"), sg.Dense("M", "softmax")]
    network = sg.Network("D", layers, "cross_entropy", input_dropout=0.5)
    widths = np.random.default_rng(1).permuted(np.tile([*range(1, 71), 129, 200, 256, 301, 530], (5, 1)), axis=1)
    for D, K, L, M, batch in widths.T:
        module, plain = pair(network, "float32", D=D, K=K, L=L, M=M + 1)
        X, y = examples(plain, batch + 9)
        options = {"epochs": 2, "batch_size": batch, "optimizer": "momentum", "learning_rate": 0.01, "seed": 0}
        ours, theirs = module.fit(X, y, validation=0, **options), plain.fit(X, y, validation=0, **options)
        assert ours.theta.dtype == np.float32
        close(ours.theta, theirs.theta, 2e-6)
        close(module.forward(ours.theta, X), plain.forward(ours.theta, X), 2e-6)
        identical(module.fit(X, y, validation=0, threads=2, **options), ours)


EXTREMES = [(name, "f") for name in (*ACTIVATIONS, MISH) if name not in ("identity", "exp")]
EXTREMES += [(last, loss) for _, last, loss in ENDINGS]


@pytest.mark.parametrize(("last", "loss"), EXTREMES)
def test_float32_is_finite_wherever_the_truth_fits(last, loss):
    units = 2 if last == "softmax" or loss == "gaussian" else 1
    module, plain = pair(sg.Network(1, [sg.Dense(units, last)], loss), "float32")
    for *logits, y in itertools.product(*[(-1e4, -100, 0.5, 100, 1e4)] * units, (0, 1)):
        theta = [*[0] * units, *logits]
        target = [[y] * (units if loss == LOG_COSH else 1)]
        cost, gradient = module.backward(theta, [[1]], target)
        with np.errstate(all="ignore"):
            true_cost, true_gradient = plain.backward(theta, [[1]], target)
            truth = np.float32([true_cost, *true_gradient])
        ours, fits = np.array([cost, *gradient]), np.isfinite(truth)
        assert not np.isnan(ours).any(), (logits, y)
        np.testing.assert_allclose(ours[fits], truth[fits], rtol=1e-5, atol=1e-6, err_msg=f"{logits}, {y}")
