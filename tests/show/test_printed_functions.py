"""Matrix functions, special functions and derivatives inside equations are printed, and truly."""

from itertools import product
from math import lgamma

import pytest

import symgrad as sg

KALMAN = """
m = zeros(K)
P = P0
for t in range(T):
    S = P + R
    m = m + P @ solve(S, y[t] - m)
    P = P - P @ solve(S, P)
c = m @ m
"""
OSCILLATOR = """
h1 = tanh(W1 @ (4 * x - 2) + b1)
h2 = tanh(W2 @ h1 + b2)
f = 1 + x[0]**2 * (w @ h2)
speed = grad(f, x)[0]
c = (grad(speed, x)[0] + 2 * speed + 101 * f)**2
"""
# The first array is the one to differentiate by.
CASES = {
    "eigvalsh": ("c = sum(log(eigvalsh(A)))", {"A": "N,N"}),
    "eigh": ("w, V = eigh(A); c = V[:, -1] @ x", {"A": "N,N", "x": "N"}),
    "svdvals": ("c = sum(svdvals(X))", {"X": "M,N"}),
    "svd": ("U, s, Vt = svd(X); c = sum(U @ Vt * Y)", {"X": "4,3", "Y": "4,3"}),
    "expm": ("c = trace(expm(A))", {"A": "N,N"}),
    "kron": ("c = trace(kron(X, X))", {"X": "N,N"}),
    "matrix_power": ("c = trace(matrix_power(A, 3))", {"A": "N,N"}),
    "gammaln": ("c = sum(gammaln(x))", {"x": "N"}),
    "arctan": ("c = sum(arctan(x))", {"x": "N"}),
    "stack": ("c = sum(logdet(S))", {"S": "B,N,N"}),
    "kalman": (KALMAN, {"R": "K,K", "P0": "K,K", "y": "T,K"}),
    "grad": ("u = sum(tanh(W @ x)); g = grad(u, x); c = g @ g", {"W": "M,N", "x": "N"}),
    "hessian": ("u = sum(tanh(W @ x)); H = hessian(u, x); c = trace(H)", {"W": "M,N", "x": "N"}),
    "grad of eigh": ("w, V = eigh(A); u = x @ V @ (exp(w) * (x @ V)); c = sum(grad(u, A)**2)", {"A": "N,N", "x": "N"}),
}


def model(name):
    if name == "oscillator":
        shapes = {"x": 1, "W1": (16, 1), "b1": 16, "W2": (16, 16), "b2": 16, "w": 16}
        return sg.Network.from_equations(OSCILLATOR, shapes=shapes, parameters=list(shapes)[1:], loss=None)
    equations, shapes = CASES[name]
    return sg.Graph(equations, shapes=shapes, wrt=list(shapes)[:1])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [*product(CASES, ["gradient", "hessian"]), ("oscillator", "gradient")])
def test_each_format_is_printed_and_verified(name, kind):
    derivation = sg.derive(model(name), kind)
    for page in (derivation.text(counts=True), derivation.text("index"), derivation.latex(), derivation.markdown()):
        assert "doubt" not in page and "sin(" not in page and "|gaps" not in page
    assert "<math" in derivation.html()
    assert sg.verify(model(name), kind=kind, compiled=False)


@pytest.mark.slow
def test_a_hessian_of_too_many_values_is_refused():
    with pytest.raises(ValueError, match="too large to read: it names"):
        sg.derive(model("oscillator"), "hessian").text()


@pytest.mark.parametrize(
    ("name", "kind", "wanted"),
    [
        ("eigvalsh", "gradient", ["eigenvectors(A) diag(1 ⊘ eigvalsh(A)) eigenvectors(A)ᵀ", "eigenvectors has"]),
        ("eigh", "gradient", ["gaps(w)", "gaps of a vector"]),
        ("svd", "gradient", ["gap_sums(s)", "gap_sums of a vector", "reciprocals gives"]),
        ("svdvals", "gradient", ["svd_u has", "svd_vt has"]),
        ("gammaln", "gradient", ["digamma is"]),
        ("gammaln", "hessian", ["diag(polygamma(1, x))", "polygamma of n"]),
    ],
)
def test_lines_and_their_legend(name, kind, wanted):
    page = " ".join(sg.derive(model(name), kind).text().split())
    assert [part for part in wanted if part not in page] == []


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("eigvalsh", "Sum(eigenvectors(A, i, n)*eigenvectors(A, j, n)/eigvalsh(A, n), (n, 0, N - 1))"),
        ("svdvals", "svd_u(X, i, "),
        ("expm", "expm(FunctionMatrix(N, N, Lambda((n, k), A[k, n])), i, j)"),
    ],
)
def test_a_sympy_expression_names_its_matrix_functions(name, wanted):
    assert wanted in str(sg.derive(model(name)).sympy(next(iter(CASES[name][1]))))


def test_sympy_can_evaluate_the_gamma_functions():
    slope = sg.derive(sg.Graph("c = gammaln(x)**2", {"x": ()})).sympy("x")
    by_differences = (lgamma(-0.5 + 1e-6) ** 2 - lgamma(-0.5 - 1e-6) ** 2) / 2e-6
    assert float(slope.subs(*slope.free_symbols, -0.5)) == pytest.approx(by_differences)


def test_a_rule_uses_its_authors_names():
    assert "V diag(w̄) Vᵀ" in sg.derive(sg.Graph("w, V = eigh(A); c = sum(log(w))", shapes={"A": "N,N"})).text()


def test_the_guards_against_ties_are_not_shown():
    assert "sin" not in sg.derive(model("eigh"), "hessian").text()


@pytest.mark.parametrize(
    ("equations", "shape", "count"),
    [
        ("Y = inv(S)", "B,N,N", "2N³B"),
        ("Y = expm(S)", "N,N", "15N³"),
        ("Y = eigvalsh(S)", "5,3,3", " 180 "),
        ("Y = svdvals(S)", "3,6", " 180 "),
    ],
)
def test_a_call_is_counted_for_each_matrix(equations, shape, count):
    page = sg.derive(sg.Graph(equations, shapes={"S": shape})).text(counts=True)
    assert count in next(line for line in page.splitlines() if line.startswith("  Y")) + " "
