"""Linear algebra over leading axes, in loops and in indexed lines, and derivatives inside equations."""

import re

import numpy as np
import pytest
from scipy import linalg, special

import symgrad as sg
from symgrad.calculus.higher import derived
from symgrad.ir.equations import Size
from symgrad.language.reader import lines
from symgrad.proof.arithmetic import Digits, Floats
from symgrad.proof.interpret import Interpreter

SIZES = {"K": 2, "N": 3, "M": 4, "T": 4}
SHAPES = {"A": "N,N", "S": "K,N,N", "B": "M,N", "W": "K,N,M", "Q": "4,3", "R": "2,3", "x": "N", "X": "T,N", "P": "K,N"}
SHAPES |= {"a": ""}


def signed(vectors):
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2)[..., None, :], -2))


def eigh(matrix):
    values, vectors = np.linalg.eigh((matrix + matrix.swapaxes(-1, -2)) / 2)
    return values, vectors * signed(vectors)


def svd(matrix):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left * signed(left), values, right * signed(left).swapaxes(-1, -2)


NUMPY = {
    name: getattr(np, name)
    for name in ["sum", "sin", "log", "abs", "eye", "zeros", "kron", "tril", "trace", "arctan", "tanh"]
}
NUMPY |= {name: getattr(np.linalg, name) for name in ("inv", "det", "solve", "matrix_power")}
NUMPY |= {name: getattr(special, name) for name in ("gammaln", "digamma", "polygamma")}
NUMPY |= {"eigh": eigh, "svd": svd, "eigvalsh": lambda A: eigh(A)[0], "svdvals": lambda A: svd(A)[1]}
NUMPY |= {"logdet": lambda A: np.linalg.slogdet(A)[1], "expm": linalg.expm}
NUMPY |= {"cholesky": lambda A: np.linalg.cholesky((A + A.swapaxes(-1, -2)) / 2)}

KALMAN = """
m = zeros(N); C = eye(N); c = 0
for t in range(T):
    G = C + A @ A.T
    v = X[t] - m
    c += logdet(G) + v @ solve(G, v)
    m = m + C @ solve(G, v)
    C = C - C @ inv(G) @ C + eye(N)
c /= 2
"""
# Each is Python too, unless what it means follows.
CASES = [
    *(f"c = sum(sin({f}(S)))" for f in ["inv", "det", "logdet", "cholesky", "tril", "eigvalsh", "svdvals"]),
    "c = sum(sin(expm(S / 3)))",
    "c = sum(log(det(S))) + sum(log(abs(det(S - 9))))",
    "c = sum(sin(solve(S, x))) + sum(sin(solve(S, A))) + sum(sin(solve(A, W)))",
    ("c = sum(sin(solve(S, P)))", "c = sum(sin(solve(S, P[..., None])))"),
    (
        "q[k, t] = X[t] @ solve(S[k], X[t] - P[k]) + logdet(S[k]); c = sum(sin(q))",
        "c = sum([sin(v @ solve(s, v - p) + logdet(s)) for v in X for s, p in zip(S, P)])",
    ),
    ("w[k], V[k] = eigh(S[k]); c = sum(sin(V) * w[:, None])", "w, V = eigh(S); c = sum(sin(V) * w[:, None])"),
    "_, V = eigh(A); c = sum(sin(V + A))",
    "U, s, Vt = svd(B); c = sum(sin(U * s)) + sum(sin(Vt))",
    "U, s, Vt = svd(W); c = sum(sin(U)) + sum(sin(Vt)) + sum(s**3)",
    "c = sum(sin(svd(Q)[0])) + sum(sin(svd(R)[2])) + sum(sin(svd(R)[0]))",
    "c = sum(sin(kron(A, B) @ kron(x, x))) + sum(sin(kron(x, R)))",
    "c = sum(sin(matrix_power(S / 3, 5) + matrix_power(A, -2) + matrix_power(S, 0)))",
    "c = sum(gammaln(x) + digamma(x**2 + 1) * arctan(x) + polygamma(2, x**2 + 1))",
    KALMAN,
    "V = A; c = 0\nfor t in range(T):\n    w, V = eigh(V + A * X[t])\n    c += log(det(A)) * w[0] + V[0, 1]",
    "C = A\nfor t in range(3):\n    C = inv(cholesky(A + C @ C.T)) * log(det(C + A)) + expm(-C)\nc = sum(C**2)",
    ("u = sum(sin(A @ x)); c = grad(u, x) @ x", "c = sin(A @ x + 1.5707963267948966) @ A @ x"),
    ("c = sum(hessian(sum(x**4) * a, x)**2)", "c = sum((12 * a * x**2)**2)"),
    ("c = sum(sin(jacobian(solve(A, x), x) + grad(logdet(A), A)))", "c = sum(sin(inv(A) + inv(A).T))"),
    ("c = grad(grad(grad(sin(a)**2, a), a), a)", "c = -4 * sin(2 * a)"),
    ("g[t] = grad(sin(X[t] @ x), x); c = sum(g**2)", "c = (1 - sin(X @ x)**2) @ sum(X**2, 1)"),
    (
        "c = 0\nfor t in range(T): c = sin(c) + grad((X[t] @ x)**2, x)[0]",
        "c = 0\nfor v in X: c = sin(c) + 2 * v @ x * v[0]",
    ),
    ("h = 1\nfor t in range(4): h = h * a\nc = grad(h, a)", "c = T * a**(T - 1)"),
]


def declared(text):
    return sg.Graph(text, {name: shape for name, shape in SHAPES.items() if re.search(rf"\b{name}\b", text)})


def drawn(graph, seed):
    rng = np.random.default_rng(seed)
    shapes = {name: [SIZES.get(size, size) for size in shape] for name, shape in graph.shapes.items()}
    values = {name: rng.normal(size=shape) / 2 for name, shape in shapes.items()}
    return {name: value + 3 * np.eye(3) if name in "AS" else value for name, value in values.items()}


def run(graph, kind, values, direction=None, numbers=None):
    numbers = numbers or Floats()
    found = derived(lines.program(graph.equations, graph.shapes, graph.wrt), kind)
    values = values | {own: direction[name] for name, own in found.directions.items()}
    interpreter = Interpreter(numbers, {Size(name): size for name, size in SIZES.items()})
    results = interpreter.run(found.program.steps, {name: numbers.array(value) for name, value in values.items()})
    return {key: np.asarray(results[name], float) for key, name in found.results.items()}


def in_numpy(text, values):
    names = NUMPY | SIZES | values
    exec(text, names)
    return names["c"]


def moved(values, direction, by):
    return {name: value + by * direction[name] for name, value in values.items()}


def setting(case):
    text, meaning = (case, case) if isinstance(case, str) else case
    graph = declared(text)
    direction = {name: value - 3 * np.eye(3) if name in "AS" else value for name, value in drawn(graph, 1).items()}
    return graph, meaning, drawn(graph, 0), direction


@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_and_gradients_agree_with_numpy(case):
    graph, meaning, values, direction = setting(case)
    found = run(graph, "value_and_grad", values)
    assert found[()] == pytest.approx(in_numpy(meaning, values))
    ahead, behind = (in_numpy(meaning, moved(values, direction, by)) for by in (1e-6, -1e-6))
    slope = sum(np.sum(found[name,] * direction[name]) for name in values)
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_rules_can_be_differentiated_again(case):
    graph, _, values, direction = setting(case)
    ahead, behind = (run(graph, "value_and_grad", moved(values, direction, by)) for by in (1e-6, -1e-6))
    product, blocks = run(graph, "hvp", values, direction), run(graph, "hessian", values)
    for x in values:
        np.testing.assert_allclose(product[x,], (ahead[x,] - behind[x,]) / 2e-6, rtol=1e-4, atol=1e-5)
        whole = sum(np.tensordot(blocks[x, y], direction[y], np.ndim(direction[y])) for y in values)
        np.testing.assert_allclose(whole, product[x,], rtol=1e-8, atol=1e-8)


def test_sixty_digits_agree_with_floats():
    text = "U, s, Vt = svd(R); w, V = eigh(S); c = sum(sin(U * s)) + sum(Vt) + sum(V) + sum(expm(A) + gammaln(-A))"
    graph, _, values, _ = setting(text)
    exact = run(graph, "value_and_grad", values, numbers=Digits(60))
    for key, value in run(graph, "value_and_grad", values).items():
        np.testing.assert_allclose(exact[key], value, rtol=1e-8, atol=1e-10)


TURN = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0]
REPEATED = [np.eye(3), np.zeros((3, 3)), np.diag([0.0, 0, 2]), TURN @ np.diag([1.0, 1, 2]) @ TURN.T]


def outcome(text, kind, direction=None, **values):
    graph = sg.Graph(text, {name: value.shape for name, value in values.items()})
    return list(run(graph, kind, values, dict.fromkeys(values, direction)).values())[-1]


@pytest.mark.parametrize("A", REPEATED)
def test_a_cost_of_the_values_has_its_gradient_where_they_repeat(A):
    texts = ["c = sum(eigvalsh(A)**2)", "c = sum(svdvals(A)**2)", "w, V = eigh(A); c = sum(w**2) + sum(V * (A > 9))"]
    for text in [*texts, "U, s, Vt = svd(A); c = s @ s + sum(where(A > 9, U + Vt, 0))"]:
        np.testing.assert_allclose(outcome(text, "value_and_grad", A=A), 2 * A, atol=1e-12)


@pytest.mark.parametrize("A", REPEATED)
def test_vectors_that_are_not_unique_have_no_gradient(A):
    for text in ("c = sum(sin(eigh(A)[1]))", "c = sum(sin(svd(A)[0]))", "c = sum(sin(svd(A)[2]))"):
        assert np.isnan(outcome(text, "value_and_grad", A=A)).any()


def test_a_zero_weight_that_moves_does_not_hide_a_tie():
    for product in ("V @ diag(log(w)) @ V.T", "(V * log(w)) @ V.T"):
        assert np.isnan(outcome(f"w, V = eigh(A); c = sum({product})", "value_and_grad", A=np.eye(3))).any()


@pytest.mark.parametrize("A", REPEATED)
@pytest.mark.parametrize("cost", ["sum(eigvalsh(A)**2)", "sum((eigvalsh(A) - 1)**2)", "sum(svdvals(A)**2)"])
def test_a_second_derivative_at_a_tie_is_right_or_undefined(A, cost):
    direction = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 0]])
    found = outcome(f"c = {cost}", "hvp", direction, A=A)
    assert np.isnan(found).any() or np.allclose(found, 2 * direction)


def test_a_second_derivative_at_a_zero_singular_value_is_right_or_undefined():
    direction = np.array([[0.0, 0], [0, 0], [0, 1]])
    found = outcome("c = sum(svdvals(A)**2)", "hvp", direction, A=np.array([[1.0, 0], [0, 0], [0, 0]]))
    assert np.isnan(found).any() or np.allclose(found, 2 * direction)


def test_other_values_may_repeat():
    A, direction = np.diag([1.0, 1, 3]), np.ones((3, 3))
    for text, kind in (("c = eigvalsh(A)[-1]", "hvp"), ("w, V = eigh(A); c = w[2] * sum(V[:, 2])", "value_and_grad")):
        near = outcome(text, kind, direction, A=A + np.diag([1e-6, 0, 0]))
        np.testing.assert_allclose(outcome(text, kind, direction, A=A), near, atol=1e-5)


def test_an_even_power_of_abs_has_its_curvature_at_zero():
    assert outcome("c = sum(abs(x)**2)", "hessian", x=np.zeros(2)).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("c = grad(x, x)", "needs a scalar"),
        ("u = 2 * x; c = grad(sum(u), u)", "u is not one"),
        ("c = grad(sum(x), x[0])", "whole name"),
        ("c = grad(sum(x))", "an expression and an input"),
        ("c = grad(x[a], a)", "used as an index"),
        ("h = a\nfor t in range(3): h = h + grad(h**2, a)", "still carrying"),
        ("c = hessian(sum(hessian(sum(S**5), S)**2) * S, S)", "needs a scalar"),
        ("c = jacobian(hessian(sum(S**3), S), S)", "more than 6 axes"),
        ("c = " + "grad(" * 30 + "tanh(tanh(a))" + ", a)" * 30, "too many steps"),
        ("c = sum(eigh(A))", "w, V = eigh"),
        ("w, V = svd(A); c = sum(w)", "several names"),
        ("w, V = A; c = sum(w)", "several names"),
        ("w, w = eigh(A); c = sum(w)", "none twice"),
        ("U, s, Vt = svd(A, full_matrices=True); c = sum(s)", "thin"),
        ("c = eigh(A)[2]", "gives 2 arrays"),
        ("c = eigvalsh(B)", "square matrix"),
        ("c = svdvals(x)", "needs a matrix"),
        ("c = trace(S)", "for a stack"),
        ("c = matrix_power(A, a)", "whole number"),
        ("c = matrix_power(A)", "takes 2 arguments"),
        ("c = polygamma(a, x)", "order"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_refused_says_why(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        declared(text)


@pytest.mark.parametrize("line", ["_, h = eigh(W)", "h = expm(W)", "h = matrix_power(W, -1)"])
def test_a_network_refuses_factorisations(line):
    with pytest.raises(ValueError, match="a network cannot use"):
        sg.Network.from_equations(f"{line}; f = h @ x", shapes={"x": 2, "W": "2,2"}, parameters="W", loss="squared")


def test_check_reads_derivatives():
    graph = declared("u = sum(sin(A @ x)); c = sum(grad(u, x)**2) / 2")
    assert sg.check(graph, "x", "hessian(u, x) @ grad(u, x)")
    assert not sg.check(graph, "x", "grad(u, x)")


@pytest.mark.slow
def test_a_module_says_why_there_is_no_derivative():
    identity, why = np.eye(3), "repeat"
    logarithm = sg.compile(declared("w, V = eigh(A); c = sum(V @ diag(log(w)) @ V.T)"))
    with pytest.raises(np.linalg.LinAlgError, match=why):
        logarithm.value_and_grad(A=identity)
    distance = sg.compile(declared("c = sum((eigvalsh(A) - 1)**2)"))
    np.testing.assert_allclose(distance.value_and_grad(A=2 * identity)[1]["A"], 2 * identity)
    direction = {"A": 1 - identity}
    np.testing.assert_allclose(distance.hvp(direction, A=np.diag([1, 2, 4]))["A"], 2 * direction["A"], atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError, match=why):
        distance.hvp(direction, A=identity)


@pytest.mark.slow
@pytest.mark.parametrize("text", [KALMAN, "c = sum(log(det(S))) + sum(sin(solve(S, P)))", "c = sum(eigvalsh(S)**3)"])
def test_printed_stacks_and_loops_read_back(text):
    assert sg.verify(declared(text), compiled=False)


def test_a_weight_that_happens_to_be_zero_does_not_hide_a_tie():
    graph = sg.Graph("w, V = eigh(A); c = sum((X @ V)**2 * log(w))", shapes={"A": "N,N", "X": "M,N"}, wrt="A")
    function, X = sg.compile(graph).value_and_grad, np.array([[1.0, 2.0], [2.0, 1.0]])
    with pytest.raises(np.linalg.LinAlgError, match="repeat"):
        function(A=np.eye(2), X=X)
    found = function(A=np.diag([1.0, 2.0]), X=X)[1]["A"]
    np.testing.assert_allclose(found, X.T @ X * [[1, np.log(2)], [np.log(2), 0.5]])
