"""`check` on Hessians and Jacobians."""

import pytest

import symgrad as sg

QUADRATIC = sg.Graph("c = x @ A @ x", {"A": "N,N", "x": "N"})
LOGISTIC = sg.Graph("z = X @ w; h = sigmoid(z); c = mean(softplus(z) - y * z)", {"X": "N,D", "w": "D", "y": "N"})
SOFTMAX = sg.Graph("p = softmax(z)", {"z": "K"})
LAYER = sg.Graph("a = W @ x; h = tanh(a)", {"W": "K,D", "x": "D"})
SQUARE = sg.Graph("h = tanh(W @ x)", {"W": "N,N", "x": "N"})
SQUARES = sg.Graph("R = Y - W @ X; c = sum(R**2) / 2", {"W": "K,D", "X": "D,N", "Y": "K,N"})
CLASSES = sg.Network("D", [sg.Dense("K", "softmax")], "cross_entropy")


@pytest.mark.parametrize(
    ("model", "kind", "wrt", "formula"),
    [
        (QUADRATIC, "hessian", "x", "A + A.T"),
        (QUADRATIC, "hessian", ("x[i]", "x[j]"), "A[i,j] + A[j,i]"),
        (QUADRATIC, "hessian", "x,A", "H[i,j,k] = delta(i,j) * x[k] + delta(i,k) * x[j]"),
        (LOGISTIC, "hessian", "w", "X.T @ diag(h * (1 - h)) @ X / N"),
        (LOGISTIC, "hessian", "z", "diag(h * (1 - h)) / N"),
        (SOFTMAX, "jacobian", "z", "diag(p) - outer(p, p)"),
        (LAYER, "jacobian", "W", "J[i,k,j] = delta(i,k) * (1 - h[i]**2) * x[j]"),
        (SQUARES, "hessian", "W", "kron(eye(K), X @ X.T)"),
        (CLASSES, "hessian", "a1", "diag(f) - outer(f, f)"),
        (CLASSES, "jacobian", "x", "(diag(f) - outer(f, f)) @ W1"),
    ],
)
def test_right_blocks_are_accepted(model, kind, wrt, formula):
    assert sg.check(model, wrt, formula, kind=kind)


@pytest.mark.parametrize(
    ("model", "kind", "wrt", "formula", "slip"),
    [
        (QUADRATIC, "hessian", "x", "A", "missing term"),
        (QUADRATIC, "hessian", "x", "2 * A", "transpose"),
        (QUADRATIC, "hessian", "x", "-A - A.T", "sign"),
        (LOGISTIC, "hessian", "w", "X.T @ diag(h * (1 - h)) @ X", "constant factor"),
        (SOFTMAX, "jacobian", "z", "diag(p)", "missing term"),
        (SOFTMAX, "jacobian", "z", "-outer(p, p)", "missing term"),
        (SOFTMAX, "jacobian", "z", "J[i,j] = -p[i] * p[j]", "missing term"),
        (SOFTMAX, "jacobian", "z", "J[i,j] = delta(i, j) * exp(p[i]) - p[i] * p[j]", "diagonal"),
        (LAYER, "jacobian", "a", "1 - h**2", "missing diag"),
        (LAYER, "jacobian", "x", "W.T @ diag(1 - h**2)", "transpose"),
        (SQUARE, "jacobian", "x", "J[i,j] = (1 - h[j]**2) * W[j,i]", "transpose"),
        (SQUARES, "hessian", "W", "kron(X @ X.T, eye(K))", "order of a product"),
    ],
)
def test_a_slip_is_named_and_its_hint_is_right(model, kind, wrt, formula, slip):
    verdict = sg.check(model, wrt, formula, kind=kind)
    assert not verdict and verdict.slip == slip
    assert verdict.method == "shape" or f"the {kind.title()}" in verdict.counterexample
    assert not verdict.mended or sg.check(model, wrt, verdict.mended, kind=kind)


@pytest.mark.parametrize(
    ("model", "kind", "wrt", "formula", "cause"),
    [
        (SOFTMAX, "hessian", "z", "z", "scalar cost"),
        (QUADRATIC, "second", "x", "A", "unknown kind"),
        (QUADRATIC, "jacobian", "x A", "A", "one name"),
        (QUADRATIC, "hessian", "x", "H[i,i] = 2 * A[i,i]", "index of its own"),
        (QUADRATIC, "hessian", "x", "H[i,j,k] = 0", "does not fit"),
        (LOGISTIC, "hessian", "w z", "X.T", "depends on"),
    ],
)
def test_a_bad_question_is_refused(model, kind, wrt, formula, cause):
    with pytest.raises(ValueError, match=cause):
        sg.check(model, wrt, formula, kind=kind)


@pytest.mark.slow
def test_overflow_does_not_refute_a_right_block():
    graph = sg.Graph("y = softmax(x @ x.T, axis=1) @ x; z = tanh(y)", {"x": "6,2"})
    assert sg.check(graph, "x", sg.derive(graph, kind="jacobian").formula("x"), kind="jacobian")
