import pickle
import re

import numpy as np
import pytest
import sympy as sp

import symgrad as sg
from symgrad.language import sources
from symgrad.language.translate import learner

SKIP = {
    "equations": "h = relu(W1 @ x + b1); r = h + dropout(tanh(W2 @ h + b2), 0.1); f = softmax(W3 @ r + b3)",
    "shapes": {"x": 6, "W1": (17, 6), "b1": 17, "W2": (17, 17), "b2": 17, "W3": (3, 17), "b3": 3},
    "parameters": ["W1", "b1", "W2", "b2", "W3", "b3"],
    "loss": "cross_entropy",
}
TIED = {
    "equations": "h = tanh(W @ x + b); f = W.T @ h + e",
    "shapes": {"x": 6, "W": (3, 6), "b": 3, "e": 6},
    "parameters": ["W", "b", "e"],
    "loss": "squared",
}
GATED = {
    "equations": "g = sigmoid(U @ x + u); h = g * tanh(W @ x + b) + (1 - g) * (V @ x); f = w @ h + w0",
    "shapes": {"x": 6, "U": (9, 6), "u": 9, "W": (9, 6), "b": 9, "V": (9, 6), "w": 9},
    "parameters": ["U", "u", "W", "b", "V", "w", "w0"],
    "loss": "huber(1.0)",
    "ridge": 1e-5,
}
NORMED = {
    "equations": "a = W @ x; d = a - mean(a); h = gelu(s * d / sqrt(mean(d^2) + 0.01) + b); f = V @ h + exp(k) * x[0]",
    "shapes": {"x": 6, "W": (8, 6), "s": 8, "b": 8, "V": (1, 8)},
    "parameters": ["W", "s", "b", "V", "k"],
    "loss": "log(cosh(f - y))",
}


def network(declaration, **changes):
    return sg.Network.from_equations(**{**declaration, **changes})


def data(declaration):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6)) / 3
    if declaration is SKIP:
        return X, np.digitize(X[:, 0] * X[:, 1], np.quantile(X[:, 0] * X[:, 1], [1 / 3, 2 / 3]))
    return X, X if declaration is TIED else np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]


def test_a_network_survives_being_saved():
    net = network(GATED, lasso={"w": "mu"})
    assert net == sources.from_dict(net.to_dict()) == pickle.loads(pickle.dumps(net))
    assert len({net, network(GATED, lasso={"w": "mu"}), network(GATED)}) == 2


def test_a_stack_written_as_equations_has_the_stacks_steps_and_first_weights():
    written = sg.Network.from_equations(
        "h1 = dropout(relu(W1 @ x + b1), p); f = softmax(W2 @ h1 + b2)",
        shapes={"x": "D", "W1": "K,D", "b1": "K", "W2": "3,K", "b2": 3},
        parameters="W1 b1 W2 b2",
        loss="cross_entropy",
        ridge={"W1": "lam"},
    )
    stack = sg.Network("D", [sg.Dense("K", "relu", dropout="p", ridge="lam"), sg.Dense(3, "softmax")], "cross_entropy")
    ours, theirs = learner(written), learner(stack)
    assert (ours.parameters, ours.masks, ours.target) == (theirs.parameters, theirs.masks, theirs.target)
    assert (written.named_sizes, written.named_settings) == (stack.named_sizes, stack.named_settings)

    def outline(row):
        return [(step.shape, [sp.count_ops(term.body) for term in step.terms]) for step in row.steps]

    assert outline(ours.row) == outline(theirs.row)


def test_first_values_follow_each_parameters_use():
    first = {p.name: (p.centre, p.spread != 0) for p in learner(network(NORMED)).parameters}
    assert first == {"W": (0, True), "s": (1, False), "b": (0, False), "V": (0, True), "k": (0, False)}
    assert {p.name for p in learner(network(GATED)).parameters if p.spread} == {"U", "W", "V", "w"}
    assert {p.name for p in learner(network(GATED)).parameters if p.ridge} == {"U", "W", "V"}


def test_each_dropout_has_its_own_site():
    equations = "h = dropout(tanh(W @ dropout(x, 0.1) + b), 0.2); f = W.T @ dropout(h, 0.3) + dropout(e, 0)"
    sites = [mask.site for mask in learner(network(TIED, equations=equations)).masks]
    assert sites[:2] == ["x", "h"]
    assert len(set(sites)) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"equations": "h = W @ x + b; o = W.T @ h + e"}, "must define the prediction f"),
        ({"equations": "f = W.T @ (W @ x + b) + e + y"}, "y is the target"),
        ({"equations": "f = W.T @ (W @ x + b) + e + d"}, "d is not x, a parameter"),
        ({"equations": "q = b; f = W.T @ W @ x + e"}, "b must be an input"),
        ({"equations": "y = W @ x + b; f = W.T @ y + e"}, "y is the target"),
        ({"equations": "f = W.T @ b + e"}, "one example x"),
        ({"equations": "f = W.T @ solve(W @ W.T, W @ x + b) + e"}, "cannot use solve"),
        ({"equations": "f = dropout(W.T @ (W @ x + b) + e, 0.5)"}, "f cannot have dropout"),
        *(({"equations": f"f = W.T @ dropout(W @ x + b, {rate}) + e"}, "below 1") for rate in (1, -0.1, 1.5)),
        ({"loss": "cross_entropy"}, "needs softmax"),
        ({"loss": "gaussian"}, "2 outputs"),
        ({"loss": "sqared"}, "did you mean"),
        ({"loss": None}, "give a loss"),
        ({"parameters": []}, "one or more"),
        ({"ridge": -1}, "ridge must be"),
        ({"lasso": {"V": 1}}, "not a parameter"),
        ({"reduction": "max"}, "reduction"),
    ],
)
def test_bad_networks_are_refused(changes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        network(TIED, **changes)


@pytest.mark.parametrize(
    "declaration",
    [TIED, *(pytest.param(other, marks=pytest.mark.slow) for other in (SKIP, GATED, NORMED))],
    ids=["tied", "skip", "gated", "normed"],
)
def test_it_derives_and_trains(declaration):
    net, (X, y) = network(declaration), data(declaration)
    assert "W̄" in str(sg.derive(net))
    module = sg.compile(net)
    fit = module.fit(X, y, epochs=150, learning_rate=0.01, seed=0)
    assert module.cost(fit.theta, X, y) < module.cost(module.init(0), X, y) / 4


@pytest.mark.slow
@pytest.mark.parametrize("declaration", [TIED, SKIP, GATED, NORMED], ids=["tied", "skip", "gated", "normed"])
def test_it_verifies(declaration):
    report = sg.verify(network(declaration))
    assert report, str(report)


@pytest.mark.slow
def test_a_stack_written_as_equations_trains_as_the_stack_does():
    written = sg.Network.from_equations(
        "h1 = dropout(relu(W1 @ x + b1), 0.2); f = softmax(W2 @ h1 + b2)",
        shapes={"x": 6, "W1": (17, 6), "b1": 17, "W2": (3, 17), "b2": 3},
        parameters="W1 b1 W2 b2",
        loss="cross_entropy",
    )
    stack = sg.Network(6, [sg.Dense(17, "relu", dropout=0.2), sg.Dense(3, "softmax")], "cross_entropy")
    ours, theirs = (sg.compile(net, dtype="float64").fit(*data(SKIP), epochs=5, seed=1) for net in (written, stack))
    np.testing.assert_allclose(ours.theta, theirs.theta, atol=1e-12)
