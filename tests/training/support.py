"""The few networks that most tests share, since each costs a compilation, and the comparison with the reference."""

import csv
from pathlib import Path

import numpy as np
from scipy.special import expit

import symgrad as sg
from symgrad import reference

ROOT = Path(__file__).parents[2]
OPTIMIZERS = ["sgd", "momentum", "rmsprop", "adam"]

LINEAR = sg.Network("D", [sg.Dense("M", ridge="ridge", lasso="lasso")], "half_squared", input_dropout="p0")
SUMMED = sg.Network(
    "D",
    [sg.Dense("K", "tanh", dropout="p1", ridge="ridge"), sg.Dense("M", "sigmoid", lasso="lasso")],
    "binary_cross_entropy",
    reduction="sum",
    input_dropout="p0",
)
CLASSIFIER = sg.Network(
    "D",
    [
        sg.Dense("K", "relu", dropout="p1", lasso="lasso"),
        sg.Dense("L", "relu", dropout="p2", ridge="ridge", lasso="lasso"),
        sg.Dense("M", "softmax", ridge="ridge"),
    ],
    "cross_entropy",
    input_dropout="p0",
)
HITTERS = sg.Network(19, [sg.Dense(50, "relu", dropout=0.4), sg.Dense(1)], "squared")

MISH, LOG_COSH = "z * tanh(softplus(z))", "log(cosh(f - y))"
FORMULAS = {
    MISH: (
        lambda z: z * np.tanh(np.logaddexp(z, 0)),
        lambda z: (t := np.tanh(np.logaddexp(z, 0))) + z * (1 - t**2) * expit(z),
    ),
    LOG_COSH: (lambda f, y: np.logaddexp(f - y, y - f) - np.log(2), lambda f, y: np.tanh(f - y)),
    "sqrt(z^2 + 1) if z > 0 else cos(z)": (
        lambda z: np.where(z > 0, np.hypot(z, 1), np.cos(z)),
        lambda z: np.where(z > 0, z / np.hypot(z, 1), -np.sin(z)),
    ),
    "f": (lambda f, y: f, lambda f, y: np.ones_like(f)),
}


def pair(network, dtype="float64", **given):
    """The generated module and the reference. Sizes that are not given are 3, and rates and penalties 0."""
    values = {name: given.get(name, 3) for name in network.named_sizes}
    values |= {name: given.get(name, 0) for name in network.named_settings}
    module = sg.compile(network, dtype=dtype)
    return module.bind(**values) if values else module, reference.Trainer(network, values=values, formulas=FORMULAS)


def compiled(network, **given):
    return pair(network, **given)[0]


def examples(plain, rows, seed=0):
    """Rows that suit the reference's network. The targets depend on the inputs, with noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, plain.widths[0]))
    signal = np.sin(X[:, :1] + np.arange(plain.widths[-1])) + rng.normal(0, 0.5, (rows, plain.widths[-1]))
    X, signal = X.reshape(rows, *plain.outputs[0]), signal.reshape(rows, *plain.outputs[-1])
    if isinstance(first := plain.layers[1], reference.layers.Embedding):
        X = rng.integers(first.shapes["W"][0], size=X.shape)
    return X, {
        "cross_entropy": signal.argmax(axis=-1),
        "binary_cross_entropy": (signal > 0) * 1.0,
        "poisson": rng.poisson(np.exp(signal)),
        "gaussian": signal[:, 0],
    }.get(plain.loss_name, signal)


def close(ours, theirs, tolerance=1e-9):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def same_fit(ours, theirs):
    """A generated module's fit, beside the reference's."""
    assert (ours.stopped, ours.updates, ours.best) == (theirs.stopped, theirs.updates, theirs.best)
    assert ours.history.keys() == theirs.history.keys()
    for name in theirs.history:
        close(ours.history[name], theirs.history[name])
    close(ours.theta, theirs.theta)
    close(ours.state["last"], theirs.run.theta)


def identical(first, second):
    np.testing.assert_array_equal(first.theta, second.theta)
    np.testing.assert_equal(first.history, second.history)
    np.testing.assert_equal(first.state, second.state)


def fit_both(module, plain, X, y, threads=None, **options):
    ours = module.fit(X, y, threads=threads, **options)
    same_fit(ours, plain.fit(X, y, **options))
    return ours


def follow(module, plain, X, y, updates=8, **options):
    """Stop both trainers after every update, and compare all their weights."""
    options |= {"check_every": 1, "callback": lambda history: True}
    ours = theirs = None
    for update in range(1, updates + 1):
        ours, theirs = module.fit(X, y, resume=ours, **options), plain.fit(X, y, resume=theirs, **options)
        assert ours.updates == update
        same_fit(ours, theirs)


def agree(module, plain, rows=23, seed=0):
    """Every function but `fit`."""
    X, y = examples(plain, rows, seed)
    rng = np.random.default_rng(seed + 1)
    close(module.init(seed), plain.init(seed), 1e-14)
    theta = plain.init(seed) + rng.normal(0, 0.05, len(plain.ridge))
    weights = rng.uniform(0.1, 2, rows)
    masks = {site: rng.random((rows, *plain.shape_at(site))) > 0.3 for site in plain.dropout}
    np.testing.assert_equal(module.unpack(theta), plain.unpack(theta))
    np.testing.assert_array_equal(module.pack(plain.unpack(theta)), theta)
    close(module.forward(theta, X), plain.forward(theta, X))
    close(module.cost(theta, X, y, weights), plain.cost(theta, X, y, weights))
    close(module.sgd_step(theta, X, y, 0.01), plain.sgd_step(theta, X, y, 0.01))
    for extras in ({}, {"masks": masks, "sample_weight": weights}):
        for ours, theirs in zip(module.backward(theta, X, y, **extras), plain.backward(theta, X, y, **extras)):
            close(ours, theirs)


def table(name, target):
    """A test table's complete rows, with each text column as 0 and 1."""
    with (ROOT / "tests" / "data" / name).open() as file:
        header, *rows = csv.reader(file)
    cells = np.array([row for row in rows if all(row)])
    numbers = np.column_stack([c == max(c) if c[0].isalpha() else c.astype(float) for c in cells.T])
    return np.delete(numbers, header.index(target), axis=1), numbers[:, header.index(target)]


def hitters():
    """The training rows and the test rows of the ISLP lab."""
    X, y = table("Hitters.csv", "Salary")
    test, train = np.split(np.random.RandomState(1).permutation(263), [88])
    return (X[train], y[train]), (X[test], y[test])
