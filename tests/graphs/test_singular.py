"""Branches not taken, infinite slopes, ties, and values that overflow on the way to a finite cost."""

import numpy as np
import pytest
from graphs.running import compiled

import symgrad as sg

SHAPES = {"x": "N", "m": "N", "a": "N", "y": "N", "X": "N,D", "w": "D", "A": "N,N", "B": "N,N"}
ROOT, LOG2 = np.cos(2) / 4, np.log(2)
ROWS = {"X": [[1, 2], [0, 3]], "m": [1, 0], "w": [1, 1]}
POINTS = {"X": [[0, 0], [3, 4]], "l": 5}
DISTANCES = "S = sum(((X[:,None,:] - X[None,:,:]) / l)**2, axis=2)"
SMALL = 0.1 * np.eye(400)
FAR = {"a": [0, 1000]}
CASES = [
    # A branch not taken
    ("u = sqrt(x); v = sin(u); c = sum(where(x > 0, v, 0))", {"x": [-1, 4]}, np.sin(2), {"x": [0, ROOT]}),
    ("c = sum(where(m > 0, log(X) @ w, 0))", ROWS, LOG2, {"w": [0, LOG2], "X": [[1, 0.5], [0, 0]]}),
    ("Z = log(X); v = tanh(Z @ w) * sum(Z, axis=1); c = v[0]", ROWS, 0.6 * LOG2, {"w": [0, 0.64 * LOG2**2]}),
    ("c = sum(where(m > 0, logsumexp(log(X - 0.5), axis=1), 0))", ROWS, LOG2, {"X": [[0.5, 0.5], [0, 0]]}),
    ("e = exp(a); s = log(1 + e); c = sum(where(a < 50, s * e, a))", FAR, LOG2 + 1000, {"a": [0.5 + LOG2, 1]}),
    ("u = log(x); c = sum(max(u, 1))", {"x": [0, np.e**2]}, 3, {"x": [0, np.e**-2]}),
    ("v = solve(sqrt(A), x); c = sum(v) if t > 0 else t", {"A": -np.eye(2), "x": [1, 2], "t": -1}, -1, {"x": [0, 0]}),
    ("c = logdet(A) if det(A) > 0 else trace(A)", {"A": [[2, 6], [1, 3]]}, 5, {"A": np.eye(2)}),
    ("L = cholesky(A); c = sum(L) if A[0, 0] > 0 else 1", {"A": -np.eye(2)}, 1, {"A": np.zeros((2, 2))}),
    # An infinite slope that meets an exact zero
    (f"{DISTANCES}; c = sum(exp(-sqrt(S)))", POINTS, 2 + 2 / np.e, {"l": 0.1471518}),
    (f"{DISTANCES}; r = sqrt(S); c = sum((1 + r) * exp(-r))", POINTS, 2 + 4 / np.e, {"l": 0.4 / np.e}),
    ("h = relu(x); c = sum(sqrt(h))", {"x": [-1, 4]}, 2, {"x": [0, 0.25]}),
    ("c = sqrt(x @ x)**3", {"x": [0, 0]}, 0, {"x": [0, 0]}),
    # Stable forms
    ("c = log(det(A))", {"A": SMALL}, -921.034037, {"A": 100 * SMALL}),
    ("d = det(A); c = log(abs(d) / 2)", {"A": -SMALL}, -921.034037 - LOG2, {"A": -100 * SMALL}),
    ("s = sqrt(det(A)); c = log(1 / s)", {"A": SMALL}, 460.517019, {"A": -50 * SMALL}),
    ("c = log(det(A) / det(B))", {"A": -np.eye(401) / 10, "B": -np.eye(401) / 10}, 0, {"B": 10 * np.eye(401)}),
    ("e = exp(a); c = log(sum(e))", FAR, 1000, {"a": [0, 1]}),
    ("c = log(sum(exp(a)))", FAR, 1000, {"a": [0, 1]}),
    ("e = exp(a); s = mean(e); c = log(s)", FAR, 1000 - LOG2, {"a": [0, 1]}),
    ("c = sum(log(sum(exp(X), axis=1)))", {"X": [[-1000, 0, 1000]]}, 1000, {"X": [[0, 0, 1]]}),
    ("c = log(1 + sum(exp(a)))", FAR, 1000, {"a": [0, 1]}),
    ("c = log(y @ exp(-a - 800))", FAR | {"y": [2, 1]}, LOG2 - 800, {"a": [-1, 0], "y": [0.5, 0]}),
    ("c = log(y @ exp(a))", FAR | {"y": [2, 0]}, LOG2, {"a": [1, 0], "y": [0.5, np.inf]}),
    ("c = log(y @ exp(a / 1000))", FAR | {"y": [2, 0]}, LOG2, {"a": [1e-3, 0], "y": [0.5, np.e / 2]}),
    ("c = log(exp(a) @ y)", FAR | {"y": [0, 0]}, -np.inf, {}),
    ("c = sum(log(A @ exp(a)))", FAR | {"A": np.eye(2)}, 1000, {"a": [1, 1]}),
    ("c = trace(log(A @ exp(B)))", {"A": np.eye(2), "B": [[0, 900], [900, 1]]}, 1, {"B": np.eye(2)}),
    ("e = exp(a); s = sum(e); p = e / s; c = p @ p - y @ log(p)", FAR | {"y": [1, 0]}, 1001, {"a": [-1, 1]}),
    # Ties
    ("c = max(p, q) + min(p, q)", {"p": 2, "q": 2}, 4, {"p": 1, "q": 1}),
    ("c = max(p, q, r) - min(r, p, q)", {"p": 2, "q": 2, "r": 2}, 0, {"p": 0, "q": -0.25, "r": 0.25}),
    ("c = sum(max(x, y))", {"x": [1, 2, 3], "y": [2, 2, 2]}, 7, {"x": [0, 0.5, 1], "y": [1, 0.5, 0]}),
]


def graph(equations, inputs):
    return sg.Graph(equations, {name: SHAPES[name] for name in inputs if name in SHAPES})


@pytest.mark.parametrize(("equations", "inputs", "value", "gradients"), CASES, ids=[case[0] for case in CASES])
def test_the_right_value(equations, inputs, value, gradients):
    declared = graph(equations, {name: 0 for name in inputs if name in equations})
    found, grads = compiled(declared)(**{name: inputs[name] for name in declared.wrt})
    assert found == pytest.approx(value, rel=1e-6, abs=1e-9)
    for name, expected in gradients.items():
        np.testing.assert_allclose(grads[name], expected, rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(("equations", "inputs"), [case[:2] for case in CASES], ids=[case[0] for case in CASES])
def test_what_is_printed_holds(equations, inputs):
    report = sg.verify(graph(equations, inputs), compiled=False)
    assert report, report


def test_an_infinite_slope_that_meets_no_zero_stays_infinite():
    value_and_grad = compiled(sg.Graph("c = sum(sqrt(X @ w))", {"X": "N,D", "w": "D"}))
    _, grads = value_and_grad(X=[[1, 0], [1, 1]], w=[0, 4])
    assert grads["w"].tolist() == [np.inf, 0.25]


def test_a_network_takes_nothing_from_a_branch_not_taken():
    net = sg.Network.from_equations(
        "u = log(x); a = tanh(W @ u); f = w @ where(x[0] > 0, a, 0)",
        shapes={"x": 2, "W": "3,2", "w": 3},
        parameters=["W", "w"],
        loss="squared",
        reduction="sum",
    )
    module, X = sg.compile(net, dtype="float64"), np.array([[2.0, 3], [-1, 5], [0.5, 4], [-2, -2], [1, 2]])
    theta, y = module.init(0), np.array([1.0, 0, 2, 0, 1])
    expected = module.backward(theta, X[::2], y[::2])[1]
    assert np.abs(expected).min() > 0
    np.testing.assert_allclose(module.backward(theta, X, y)[1], expected, rtol=1e-12)
