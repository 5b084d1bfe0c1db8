"""Every kind of layer, in so few networks that an emulated processor can compile them all."""

import numpy as np
from graphs.test_layer_equations import by_hand
from training.support import agree, close, examples, fit_both, pair

import symgrad as sg

WORDS = sg.Network(
    9,
    [
        sg.Embedding(11, 5, dropout=0.2),
        sg.Conv(6, 3, "relu", padding=1, ridge=0.01),
        sg.MaxPool(2),
        sg.RNN(7, sequences=True, lasso=0.001),
        sg.MeanPool(2),
        sg.Dense(3, "softmax"),
    ],
    "cross_entropy",
)
IMAGES = sg.Network((9, 8, 2), [sg.Conv(5, 3, "tanh", stride=2, padding=1), sg.MaxPool(2), sg.Dense(2)], "squared")
OTHERS = sg.Network((5, 6), [sg.LayerNorm(), sg.Attention(2), sg.LSTM(3)], "squared")


def test_a_fit_on_words_follows_the_reference():
    module, plain = pair(WORDS)
    agree(module, plain)
    fit_both(module, plain, *examples(plain, 50), epochs=2, batch_size=9, learning_rate=0.01, seed=0)


def test_a_gradient_on_images_follows_the_reference_in_float32():
    module, plain = pair(IMAGES, "float32")
    theta, rows = module.init(0), examples(plain, 23)
    for ours, theirs in zip(module.backward(theta, *rows), plain.backward(theta, *rows)):
        close(ours, theirs, 1e-5)


def test_the_layers_that_the_reference_lacks_follow_numpy():
    module, rng = sg.compile(OTHERS, dtype="float64"), np.random.default_rng(0)
    X, y, theta = rng.normal(size=(5, 5, 6)), rng.normal(size=(5, 3)), module.init(0)
    theta += rng.normal(0, 0.1, len(theta))

    def cost(theta):
        rows, named = X, module.unpack(theta)
        for k, layer in enumerate(OTHERS.layers, 1):
            rows = [by_hand(layer, h, k, named) for h in rows]
        return np.sum((rows - y) ** 2) / len(X)

    found, gradient = module.backward(theta, X, y)
    close(found, cost(theta))
    for way in rng.normal(size=(5, len(theta))):
        close(gradient @ way, (cost(theta + 1e-6 * way) - cost(theta - 1e-6 * way)) / 2e-6, 1e-7)
