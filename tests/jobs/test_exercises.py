"""Exercises from courses on machine learning and from the Matrix Cookbook, each with a known answer."""

import numpy as np
import pytest
from jobs.answers import assert_gradients, close, compiled, drawn
from scipy.linalg import expm
from scipy.signal import correlate2d
from scipy.special import expit, softmax

import symgrad as sg

pytestmark = pytest.mark.slow


def test_word2vecs_softmax_with_a_class_index():
    at = drawn(U=(5, 3), v=3) | {"o": 2}
    _, grads = compiled("J = -log(softmax(U @ v)[o])", at).value_and_grad(**at)
    error = softmax(at["U"] @ at["v"]) - np.eye(5)[2]
    close(grads["v"], at["U"].T @ error)
    close(grads["U"], np.outer(error, at["v"]))


def test_a_multiclass_hinge_loss():
    at = drawn(X=(6, 3), W=(3, 4)) | {"y": np.array([0, 3, 1, 1, 2, 0])}
    hinge = "S = X @ W; c = sum(max(0, S[n, k] - S[n, y[n]] + 1), n, k) - len(X)"
    scores, right = at["X"] @ at["W"], np.eye(4)[at["y"]]
    wrong = (scores - (scores * right).sum(1, keepdims=True) + 1 > 0) * (1 - right)
    grads = compiled(hinge, at, "W").value_and_grad(**at)[1]
    close(grads["W"], at["X"].T @ (wrong - right * wrong.sum(1, keepdims=True)))


def test_a_convolution_and_max_pooling():
    equations = """
        Y[i, j] = sum(X[i + a, j + b] * K[a, b], a, b)
        P[i, j] = max(Y[2*i + a, 2*j + b] for a in range(2) for b in range(2))
        c = sum(P**2)
    """

    def peer(X, K):
        return np.sum(correlate2d(X, K, "valid").reshape(2, 2, 3, 2).max((1, 3)) ** 2)

    assert_gradients(equations, peer, drawn(X=(6, 8), K=(3, 3)))


def test_an_lstm_step_with_sliced_gates():
    equations = """
        a = W @ x + U @ h
        cell = sigmoid(a[2:4]) * s + sigmoid(a[:2]) * tanh(a[4:6])
        c = sum(sigmoid(a[6:]) * tanh(cell))
    """

    def peer(W, U, x, h, s):
        i, f, g, o = np.split(W @ x + U @ h, 4)
        return expit(o) @ np.tanh(expit(f) * s + expit(i) * np.tanh(g))

    assert_gradients(equations, peer, drawn(W=(8, 3), U=(8, 2), x=3, h=2, s=2))


def test_newtons_method_for_logistic_regression():
    X, noise = drawn(X=(50, 3), noise=50).values()
    at = {"X": X, "y": 1.0 * (X[:, 0] > noise), "w": np.zeros(3)}
    module = compiled("h = sigmoid(X @ w); J = -mean(y * log(h) + (1 - y) * log(1 - h))", at, "w")
    for _ in range(8):
        H, h = module.hessian(**at)["w"]["w"], expit(X @ at["w"])
        close(H, X.T @ np.diag(h * (1 - h)) @ X / 50)
        at["w"] -= np.linalg.solve(H, module.value_and_grad(**at)[1]["w"])
    close(X.T @ (expit(X @ at["w"]) - at["y"]), np.zeros(3))


def test_the_jacobians_of_softmax_and_of_a_product():
    at = drawn(A=(2, 3), x=3)
    y, J = softmax(at["x"]), compiled("f = A @ x", at).jacobian(**at)
    close(compiled("y = softmax(x)", at).jacobian(x=at["x"])["x"], np.diag(y) - np.outer(y, y))
    close(J["x"], at["A"])
    close(J["A"], np.multiply.outer(np.eye(2), at["x"]))


def test_an_abstract_function_applied_three_times():
    graph = sg.Graph("x = g(w); y = g(x); z = g(y)")
    assert sg.verify(graph) and sg.verify(graph, kind="hessian")
    assert sg.check(graph, "w", "g'(y) * g'(x) * g'(w)") and not sg.check(graph, "w", "g'(w)**3")
    second = "g''(y) * (g'(x) * g'(w))**2 + g'(y) * (g''(x) * g'(w)**2 + g'(x) * g''(w))"
    assert sg.check(graph, "w", second, kind="hessian")
    chain = sg.Network(1, [sg.Dense(1, "g")] * 3, "half_squared")
    assert sg.check(chain, "b1", "g1'(a1) * (W2 @ (g2'(a2) * (W3 @ (g3'(a3) * (f - y)))))")
    assert not sg.check(chain, "b1", "g1'(a1) * (W2 @ W3 @ (f - y))")


def test_a_network_in_index_form():
    at = drawn(W=(4, 3), V=(2, 4), x=3, y=2)
    equations = "h[j] = tanh(sum(W[j, i] * x[i], i)); f[k] = sum(V[k, j] * h[j], j); c = sum((f[k] - y[k])**2, k) / 2"
    grads, h = compiled(equations, at).value_and_grad(**at)[1], np.tanh(at["W"] @ at["x"])
    error = at["V"] @ h - at["y"]
    close(grads["V"], np.outer(error, h))
    close(grads["W"], np.outer(at["V"].T @ error * (1 - h**2), at["x"]))


def test_a_distance():
    at = drawn(x=3, a=3)
    module, length = compiled("c = norm(x - a)", at, "x"), np.linalg.norm(at["x"] - at["a"])
    unit = (at["x"] - at["a"]) / length
    close(module.value_and_grad(**at)[1]["x"], unit)
    close(module.hessian(**at)["x"]["x"], (np.eye(3) - np.outer(unit, unit)) / length)


def test_the_trace_of_a_kronecker_product():
    at = drawn(X=(3, 3))
    close(compiled("c = trace(kron(X, X))", at).value_and_grad(**at)[1]["X"], 2 * np.trace(at["X"]) * np.eye(3))


def test_the_trace_of_a_matrix_exponential():
    at = drawn(X=(3, 3))
    close(compiled("c = trace(expm(X))", at).value_and_grad(**at)[1]["X"], expm(at["X"]).T)


def test_an_eigenvalue():
    at = drawn(X=(4, 4))
    v = np.linalg.eigh(at["X"] + at["X"].T)[1][:, -1]
    close(compiled("c = eigvalsh(X)[-1]", at).value_and_grad(**at)[1]["X"], np.outer(v, v))


HINGE = "S = X @ W; c = sum(max(0, S[n, k] - S[n, y[n]] + 1), n, k) / N - 1"
LSTM = "a = W @ x + b; i = sigmoid(a[:K]); f = sigmoid(a[K:2*K]); u = tanh(a[2*K:3*K]); o = sigmoid(a[3*K:])"
LSTM += "; c = f * s + i * u; h = o * tanh(c)"
LOGISTIC = "h = sigmoid(X @ w); J = -sum(y * log(h) + (1 - y) * log(1 - h)) / N"
INDEXED = "h[j] = g(sum(W[j, i] * x[i], i)); f[k] = sum(V[k, j] * h[j], j); c = sum((f[k] - y[k])^2, k) / 2"
POOLED = "Y[i, j] = sum(X[i + a, j + b] * K[a, b], a, b); P[i, j] = max(Y[2*i : 2*i + 2, 2*j : 2*j + 2])"


@pytest.mark.parametrize(
    ("equations", "shapes", "kind", "wrt", "answer"),
    [
        ("p = softmax(U @ v); J = -log(p[o])", "U=V,D v=D", "gradient", "v", "U.T @ p - U[o]"),
        (HINGE, "X=N,D W=D,K y=N", "gradient", "W", "X.T @ S_bar"),
        (POOLED, "X=H,W K=F,F", "gradient", "K[a,b]", "sum(Y_bar[i, j] * X[i + a, j + b], i, j)"),
        (LSTM, "W=4*K,D x=D b=4*K s=K", "gradient", "s", "h_bar * o * (1 - tanh(c)^2) * f"),
        (LOGISTIC, "X=N,D w=D y=N", "hessian", "w", "X.T @ diag(h * (1 - h)) @ X / N"),
        ("y = softmax(x)", "x=K", "jacobian", "x", "diag(y) - y @ y.T"),
        ("f = A @ x", "A=M,N x=N", "jacobian", "x", "A"),
        (INDEXED, "W=H,D V=K,H x=D y=K", "gradient", "W[j,i]", "sum((f[k] - y[k]) * V[k, j], k) * g'(W[j] @ x) * x[i]"),
        ("c = norm(x - a)", "x=N a=N", "gradient", "x", "(x - a) / norm(x - a)"),
        ("c = trace(kron(X, X))", "X=N,N", "gradient", "X", "2 * trace(X) * eye(N)"),
        ("c = trace(expm(X))", "X=N,N", "gradient", "X", "expm(X).T"),
        ("w, V = eigh(X); c = w[-1]", "X=N,N:symmetric", "gradient", "X", "V[:, -1] @ V[:, -1].T"),
    ],
)  # fmt: skip
def test_each_can_be_set_with_named_sizes_and_marked(equations, shapes, kind, wrt, answer):
    graph = sg.Graph(equations, dict(shape.split("=") for shape in shapes.split()))
    assert str(sg.derive(graph, kind))
    assert sg.check(graph, wrt, answer, kind=kind)
    assert not sg.check(graph, wrt, f"2 * ({answer})", kind=kind)
