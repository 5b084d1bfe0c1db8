"""Equations that are no plain stack still compile to the right gradient."""

import numpy as np
import pytest

import symgrad as sg
from symgrad.cache import source

slow = pytest.mark.slow
CASES = [
    ("V = W.T; h = tanh(W @ x); f = V @ h + c", {"x": "19", "W": "35,19", "c": "19"}),
    ("h = x @ (W * M); f = sum(h * exp(s)) * t", {"x": "5", "W": "5,18", "M": "5,18", "s": "18", "t": ""}),
    pytest.param("f = x @ A @ x + sum((V @ x)**2 - V**2 @ x**2)", {"x": "7", "A": "7,7", "V": "3,7"}, marks=slow),
    pytest.param(
        "a = W @ x; u = a - mean(a); f = s * u / sqrt(mean(u**2) + 0.1)", {"x": "4", "W": "21,4", "s": "21"}, marks=slow
    ),
    pytest.param(
        "S = softmax(outer(Q @ x, x), axis=1); f = S @ (d * x)", {"x": "6", "Q": "17,6", "d": "6"}, marks=slow
    ),
    pytest.param(
        "h = tanh(A @ x); f = B @ h + C @ x + h[1] * x[0]", {"x": "3", "A": "4,3", "B": "2,4", "C": "2,3"}, marks=slow
    ),
    pytest.param("f = diag(A) * x + trace(A) + A[0, 1]", {"x": "20", "A": "20,20"}, marks=slow),
    pytest.param("h = sin(W @ x + b); f = V @ h", {"x": "1", "W": "1,1", "b": "1", "V": "9,1"}, marks=slow),
    pytest.param(
        "total = lambda @ x; rows = tanh(total); v = rows * n; f = product @ v",
        {"x": "3", "lambda": "4,3", "n": "4", "product": "2,4"},
        marks=slow,
    ),
]


@pytest.mark.parametrize(("equations", "shapes"), CASES)
def test_gradient_matches_differences_of_the_cost(equations, shapes):
    net = sg.Network.from_equations(equations, shapes=shapes, parameters=list(shapes)[1:], loss="squared")
    module, rng = sg.compile(net, dtype="float64"), np.random.default_rng(0)
    theta, X = rng.normal(0, 0.3, module.init(0).shape), rng.normal(size=(21, int(shapes["x"])))
    f = module.forward(theta, X)
    y = rng.normal(size=f.shape)
    cost, gradient = module.backward(theta, X, y)
    assert cost == pytest.approx(np.mean(np.sum((f - y) ** 2, axis=1)))
    for direction in 1e-6 * rng.normal(size=(3, len(theta))):
        rise = (module.cost(theta + direction, X, y) - module.cost(theta - direction, X, y)) / 2
        assert gradient @ direction == pytest.approx(rise, rel=1e-5)
    # The step must use the gradient at θ, though it changes the parameters one after another.
    np.testing.assert_allclose(module.sgd_step(theta, X, y, 0.1), theta - 0.1 * gradient, atol=1e-12)


def test_a_stack_written_as_equations_has_the_same_loops():
    def loops(net):
        head = source(net).split("def evaluation")[0]
        return [line.count("product(") for line in head.splitlines() if line.startswith("    for ")]

    shapes = {"x": "5", "W1": "7,5", "b1": "7", "W2": "3,7", "b2": "3"}
    equations = "h = dropout(max(0, W1 @ x + b1), 0.2); f = softmax(W2 @ h + b2)"
    written = sg.Network.from_equations(equations, shapes=shapes, parameters=list(shapes)[1:], loss="cross_entropy")
    stack = sg.Network(5, [sg.Dense(7, "relu", dropout=0.2), sg.Dense(3, "softmax")], "cross_entropy")
    assert sorted(loops(written)) == sorted(loops(stack))


def test_an_entry_of_an_axis_with_a_named_size_must_exist():
    shapes = {"x": "D", "W": "K,D"}
    net = sg.Network.from_equations("h = W @ x; f = h[-2] * x[2]", shapes=shapes, parameters=["W"], loss="half_squared")
    module = sg.compile(net)
    bound = module.bind(D=3, K=20)
    W = np.arange(60.0).reshape(20, 3)
    assert bound.forward(bound.pack({"W": W}), [[1, 0, 2]]) == 2 * (W[-2, 0] + 2 * W[-2, 2])
    gradient = bound.unpack(bound.backward(bound.pack({"W": W}), [[1, 0, 2]], [331])[1])["W"]
    assert gradient.nonzero()[0].tolist() == [18, 18]
    assert gradient[18].tolist() == [2, 0, 4]
    for sizes in ({"D": 2, "K": 2}, {"D": 3, "K": 1}):
        with pytest.raises(ValueError, match=r"whole number from [23]"):
            module.bind(**sizes)


@pytest.mark.slow
def test_a_deep_network_is_compiled_in_sections():
    layers = [sg.Dense("K", "tanh", dropout=0.1) for _ in range(18)]
    net = sg.Network(3, [*layers, sg.Dense(2, "softmax")], "cross_entropy")
    assert "def prediction_2(" in source(net)
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 2
    ours, theirs = sg.compile(net, dtype="float64").bind(K=9), sg.reference.Trainer(net, values={"K": 9})
    fit, expected = ours.fit(X, y, epochs=2, seed=0, threads=2), theirs.fit(X, y, epochs=2, seed=0)
    np.testing.assert_allclose(fit.theta, expected.theta, atol=1e-9)
    np.testing.assert_allclose(fit.history["validation"], expected.history["validation"])
    np.testing.assert_allclose(ours.forward(fit.theta, X), theirs.forward(fit.theta, X))
