import ast
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symgrad as sg

LEAST_SQUARES = ("R = Y - W @ X; c = sum(R**2) / 2", {"W": "K,D", "X": "D,N", "Y": "K,N"})
SQUARES = ("R = Y - W @ X; c = sum(R**2) / 2", {"W": "3,3", "X": "3,3", "Y": "3,3"})
PRODUCT = ("Z = X @ Y", {"X": "M,P", "Y": "P,N"})
QUADRATIC = ("c = x @ A @ x", {"x": "N", "A": "N,N"})
INVERSE = ("C = inv(A)", {"A": "N,N"})
SOLVE = ("C = solve(A, B)", {"A": "N,N", "B": "N,M"})
DETERMINANT = ("c = det(A)", {"A": "N,N"})
LOGDET = ("c = logdet(A)", {"A": "N,N"})
MEAN = ("c = mean(x**2)", {"x": "N"})
CLASSIFIER = "4-5:relu-3:softmax"
LARGE = "784-256:relu-128:relu-10:softmax"


def of_x(equations):
    return equations, {"x": "N"}


def check(model, wrt, formula):
    return sg.check(sg.Graph(*model) if isinstance(model, tuple) else model, wrt, formula)


@pytest.mark.parametrize(
    ("model", "wrt", "formula"),
    [
        ("islr", "w[k,j]", "-(y - f) * beta[k] * g'(z[k]) * x[j]"),
        ("islr", "w[k,j]", "-(y[i] - f(x[i])) * beta[k] * g'(z[i,k]) * x[i,j]"),
        ("islr", "w_kj", "−(y_i − f(x_i))·β_k·g′(z_ik)·x_ij"),
        ("islr", "w[i,j]", "(f - y) * beta[i] * g'(z[i]) * x[j]"),
        ("islr", "w[k,j]", "(beta0 + sum(beta[m] * g(z[m]), m) - y) * beta[k] * g'(w0[k] + w[k,l] * x[l]) * x[j]"),
        ("islr", "w", "outer((f - y) * beta * g'(z), x)"),
        ("islr", "beta[k]", "-(y - f) * g(z[k])"),
        ("islr", "beta", "(f - y) * g(w @ x + w0)"),
        ("islr", "beta0", "f - y"),
        ("islr", "beta_0", "f - y"),
        ("islr", "beta[0]", "f - y"),
        ("islr", "beta[1]", "(f - y) * g(z[1])"),
        ("islr", "w0[k]", "(f - y) * beta[k] * g'(z[k])"),
        ("islr", "w[k,0]", "z_bar[k]"),
        ("mlpr", "f", "2 * (f - y)"),
        ("mlpr", "a2", "h2_bar * g'(a2)"),
        ("mlpr", "W1", "W1_bar = outer(a1_bar, x)"),
        ("mlpr", "b2", "g2'(a2) * (W3.T @ (2 * (f - y) * g3'(a3)))"),
        ("mlpr", "h1[j]", "sum(W2[k,j] * a2_bar[k])"),
        ("mlpr", "W2[k,j]", "(W3.T @ a3_bar)[k] * g'(a2[k]) * h1[j]"),
        ("mlpr", "b2", "h2_bar * g'(W2 @ g(W1 @ x + b1) + b2)"),
        ("mlpr", "x", "W1.T @ a1_bar"),
        (CLASSIFIER, "a2", "f - y"),
        (CLASSIFIER, "f", "-y / f"),
        (CLASSIFIER, "W1", "outer((W2.T @ (f - y)) * (a1 > 0), x)"),
        (CLASSIFIER, "b1", "h1_bar * relu'(a1)"),
        (LARGE, "W3", "outer(f - y, h2)"),
        ("3-4:tanh-2:sigmoid", "b1", "(W2.T @ (f - y)) / cosh(a1)**2"),
        ("3-4:tanh-1", "W2", "(f - y) * h1"),
        ("3-4:tanh-1", "b1", "(f - y) * W2 * (1 - h1**2)"),
        ("3-4:tanh-1", "W1", "outer((f - y) * W2 * (1 - h1**2), x)"),
        ("3-4:gelu-2", "a1", "h1_bar * ((1 + erf(a1 / sqrt(2))) / 2 + a1 * exp(-a1**2 / 2) / sqrt(2 * pi))"),
        (CLASSIFIER, "a2[k]", "-sum((delta(m, k) - f[k]) * y[m], m)"),
        ("3-4:tanh-1", "W1[k,j]", "(f - y) * W2[0,k] * g'(a1[k]) * x[j]"),
        (LEAST_SQUARES, "W", "-R @ X.T"),
        (LEAST_SQUARES, "W", "W @ (X @ X.T) - (X @ Y.T).T"),
        (LEAST_SQUARES, "W", "-einsum('kn,dn->kd', R_bar, X)"),
        (LEAST_SQUARES, "W[k,d]", "-R[k,n] * X[d,n]"),
        (LEAST_SQUARES, "X", "-W.T @ R"),
        (PRODUCT, "X", "Z_bar @ Y.T"),
        (PRODUCT, "X[i,j]", "sum(Z_bar[m,n] * delta(i, m) * Y[j,n], m, n)"),
        (QUADRATIC, "x", "(A + A.T) @ x"),
        (INVERSE, "A", "-C.T @ C_bar @ C.T"),
        (INVERSE, "A", "-inv(A.T) @ C_bar @ inv(A).T"),
        (SOLVE, "B", "inv(A).T @ C_bar"),
        (SOLVE, "A", "-B_bar @ C.T"),
        (DETERMINANT, "A", "c_bar * c * inv(A).T"),
        (LOGDET, "A", "inv(A.T)"),
        (MEAN, "x", "2 * x / N"),
        (("c = trace(A)", {"A": "N,N"}), "A", "eye(N)"),
        (("c = lambda * u**2", {}), "u", "2 * lambda * u"),
    ],
)
def test_right_formulas_are_proved(model, wrt, formula):
    report = check(model, wrt, formula)
    assert report, report
    assert report.method == "proved"
    assert "Proved" in str(report)


@pytest.mark.parametrize(
    ("model", "wrt", "formula"),
    [
        (of_x("c = sum(sin(x)**2)"), "x", "sin(2 * x)"),
        (of_x("c = sum(abs(x))"), "x", "x / abs(x)"),
        (of_x("c = sum(log(x - 5) + 1e-30 * sin(x)**2)"), "x", "1 / (x - 5) + 1e-30 * sin(2 * x)"),
        (of_x("c = sum(tanh(1000 * x) + sin(x)**2)"), "x", "1000 / cosh(1000 * x)**2 + sin(2 * x)"),
        (of_x("c = sum(x) / sqrt(2)"), "x", "0.7071067811865476 * ones(N)"),
        (of_x("c = sum(sin(x)**2 + cos(x)**2 + 2 * sin(x / 2)**2 + cos(x))"), "x", "0 * x"),
        (("L = cholesky(A); c = sum(log(diag(L)))", {"A": "N,N"}), "A", "inv(A + A.T)"),
        (LARGE, "b1", "h1_bar * (h1 > 0)"),
    ],
)
def test_what_cannot_be_proved_is_tested(model, wrt, formula):
    report = check(model, wrt, formula)
    assert report, report
    assert report.method == "numerical"
    assert "numerically" in str(report)


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "slip", "advice"),
    [
        (LEAST_SQUARES, "W", "R @ X.T", "sign", "negative"),
        (LEAST_SQUARES, "W", "-2 * R @ X.T", "constant factor", "times 1/2"),
        (MEAN, "x", "2 * x", "constant factor", "times 1/N"),
        (LEAST_SQUARES, "W", "-R @ X", "transpose", "X should be transposed"),
        (LEAST_SQUARES, "W", "-X @ R.T", "transpose", "should be transposed"),
        (LEAST_SQUARES, "W", "-(X.T @ R)", "order of a product", "the factors of X.T @ R"),
        (LEAST_SQUARES, "W", "-R", "missing factor", "(K, N)"),
        (LEAST_SQUARES, "W[k,d]", "-R[k,n]", "wrong shape", "index n"),
        (LEAST_SQUARES, "W", "-W @ X @ X.T - Y @ X.T", "sign", "has the wrong sign"),
        (SQUARES, "W", "-R @ X", "transpose", "X should be transposed"),
        (SQUARES, "W", "-X.T @ R", "order of a product", "wrong order"),
        (SQUARES, "W[k,d]", "-R[k,n] * X[n,d]", "transpose", "the indices of X[n, d]"),
        (QUADRATIC, "x", "2 * A @ x", "undeclared property", "symmetric"),
        (QUADRATIC, "x", "A @ x", "missing term", "each use of x"),
        (LOGDET, "A", "inv(A)", "transpose", "numerator layout"),
        (INVERSE, "A", "-C @ C_bar @ C", "transpose", "the first and the last factor"),
        (DETERMINANT, "A", "inv(A).T", "missing factor", "factor c"),
        ("islr", "w[k,j]", "(y - f) * beta[k] * g'(z[k]) * x[j]", "sign", "negative"),
        ("islr", "w[k,j]", "-(y - f) * beta[k] * x[j]", "missing factor", "g'(z)"),
        ("islr", "w[k,j]", "-(y - f) * g'(z[k]) * x[j]", "missing factor", "beta"),
        ("islr", "w[k,j]", "-(y - f) * beta[k] * g'(z[k])", "missing factor", "factor x"),
        ("islr", "w[k,j]", "-beta[k] * g'(z[k]) * x[j]", "missing factor", "factor -f + y"),
        ("islr", "w[k,j]", "-(y - f) * beta[k] * g(z[k]) * x[j]", "prime", "its derivative"),
        ("islr", "w[k,j]", "-(y - f) * beta[j] * g'(z[k]) * x[j]", "wrong index", "j runs over p"),
        ("mlpr", "W2", "outer(h1, a2_bar)", "order of a product", "wrong order"),
        ("mlpr", "a1", "W2.T @ a2_bar", "missing factor", "g1'(a1)"),
        ("3-4:tanh-1", "W2", "outer(h1, f - y)", "order of a product", "transpose"),
        ("3-4:sigmoid-2", "b1", "W2.T @ (f - y)", "missing factor", "h1"),
        (LARGE, "W2", "outer(h2_bar, h1)", "missing factor", "step(a2)"),
        (("c = sum(A @ x)", {"A": "M,N", "x": "N"}), "A", "x", "wrong shape", "(M, N)"),
    ],
)
def test_slips_are_named(model, wrt, formula, slip, advice):
    report = check(model, wrt, formula)
    assert not report
    assert report.slip == slip, report
    assert slip in str(report).lower()
    assert advice in str(report)
    assert report.method == "shape" or (report.counterexample in str(report).replace("\n  ", "\n"))
    assert len(str(report)) < 1200
    assert not report.mended or check(model, wrt, report.mended)


@pytest.mark.parametrize(
    ("model", "wrt", "formula"),
    [
        (of_x("c = sum(x**2)"), "x", "2 * abs(x)"),
        (of_x("c = sum(x**2)"), "x", "N * x"),
        (of_x("c = sum(x**2)"), "x", "2 * x + log(x) - log(abs(x))"),
        (of_x("c = sum(x**2)"), "x", "2 * mean(x) * ones(N)"),
        (of_x("c = sum(x**2)"), "x", "2 * x + 1e-320 * x"),
        (of_x("c = sum(x**2)"), "x", "2.000000001 * x"),
        (of_x("c = 1e-40 * sum(x**2)"), "x", "0 * x"),
        (of_x("c = 1e40 * sum(x**2) + sum(x)"), "x", "2e40 * x"),
        (of_x("c = sum(x**2) + 1e-200 * sum(sin(x))"), "x", "2 * x"),
        (of_x("c = sum(tanh(1e6 * x))"), "x", "0 * x"),
        (of_x("c = sum(max(0, x - 1e5))"), "x", "0 * x"),
        (of_x("c = sum(x**2 if abs(x) < 500 else x)"), "x", "2 * x"),
        (of_x("c = sum(x**2 if abs(x) > 1e-7 else x)"), "x", "2 * x"),
        (of_x("c = sum(2 * x if 3 < x < 3.01 else x)"), "x", "ones(N)"),
        (("c = sum(log(A @ x))", {"A": "M,N", "x": "N"}), "x", "abs(A).T @ (1 / (A @ x))"),
        (("c = sum(X**2) * 1e-30", {"X": "200,200"}), "X", "2e-30 * X.T"),
        (("c = sum(X**2) + 1e-30 * sum(X)", {"X": "200,200"}), "X", "2 * X"),
        (("c = mean(X**2)", {"X": "M,N"}), "X", "2 * X / N**2"),
        (("c = sum(x * y)", {"x": "3,2", "y": "3,2"}), "x", "y.T"),
        (("L = cholesky(A); c = sum(log(diag(L)))", {"A": "N,N"}), "A", "inv(A) / 2"),
        (("c = sum(x) if y @ y + mean(x) > 0 else 0", {"x": "N", "y": "M"}), "x", "ones(N)"),
        (CLASSIFIER, "a2", "f - y**2"),
        ("mlpr", "a2", "h2_bar * g1'(a2)"),
        (sg.Network(3, [sg.Dense(4, "tanh", dropout=0.5), sg.Dense(2)], "squared"), "a1", "h1_bar * tanh'(a1)"),
    ],
)
def test_formulas_that_are_right_only_in_special_cases_are_wrong(model, wrt, formula):
    assert not check(model, wrt, formula)


def test_a_counterexample_can_be_worked_by_hand():
    text = check(LEAST_SQUARES, "W", "-Y @ X.T").counterexample
    W, X, Y = (np.array(ast.literal_eval(re.search(rf"{name} = (\[.*)", text)[1])) for name in "WXY")
    yours, true = (ast.literal_eval(re.search(rf"{words} (\[.*)", text)[1]) for words in ("gives", "gradient is"))
    assert W.dtype == int
    assert np.array_equal(yours, -Y @ X.T)
    assert np.array_equal(true, (W @ X - Y) @ X.T)


def test_a_counterexample_has_masks_and_targets_that_can_occur():
    network = sg.Network(2, [sg.Dense(3, dropout=0.5), sg.Dense(2, "sigmoid")], "binary_cross_entropy")
    text = check(network, "a2", "y - f").counterexample
    mask, y = (ast.literal_eval(re.search(rf" {name} = (\[.*)", text)[1]) for name in ("m1", "y"))
    assert set(mask) == {0, 1}
    assert all(0 <= target <= 1 for target in y)


def test_a_large_network_gets_a_small_counterexample():
    assert "smaller model" in check(LARGE, "b3", "y - f").counterexample


@pytest.mark.parametrize(
    ("wrt", "formula", "message"),
    [
        ("V", "X", "unknown name 'V'"),
        ("W + 1", "X", "wrt must be a name"),
        ("W[i,j,k]", "X", "does not fit"),
        ("", "X", "wrt must be a name"),
        ("W", "-R @ Q.T", "unknown name 'Q'"),
        ("W", "-R @", "cannot read"),
        ("W", "", "expected a formula"),
        ("W", None, "expected a formula"),
        ("W", "1 * W_bar", "very gradient"),
        ("W", "__import__('os')", "cannot be a name"),
        ("W", "sum(sin(eye(1000000))) * W", "too large"),
        ("W", "9**9**9", "exponent"),
        ("W", "(" * 10_000, "nested"),
    ],
)
def test_bad_input_is_refused(wrt, formula, message):
    with pytest.raises(ValueError, match=message):
        check(LEAST_SQUARES, wrt, formula)


def test_a_cost_with_no_domain_is_not_taken_for_agreement():
    with pytest.raises(ValueError, match="cannot judge"):
        check(of_x("c = sum(log(-1 - x**2))"), "x", "x")


@pytest.mark.slow
@settings(max_examples=10)
@given(st.permutations("ABC"), st.lists(st.booleans(), min_size=4, max_size=4), st.sampled_from(["2", "N"]))
def test_only_the_right_arrangement_of_square_matrices_passes(order, turned, n):
    factors = [(name, turn) for name, turn in zip(order, turned)]
    formula = f"({' @ '.join(name + '.T' * turn for name, turn in factors)}){'.T' * turned[3]}"
    if turned[3]:
        factors = [(name, not turn) for name, turn in reversed(factors)]
    graph = ("c = trace(X @ A @ B @ C)", dict.fromkeys("XABC", f"{n},{n}"))
    assert bool(check(graph, "X", formula)) == (factors == [("C", True), ("B", True), ("A", True)])
    assert check(graph, "X", "(A @ B @ C).T")


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "marked"),
    [
        ("islr", "w", "2*(z+x)", "z+x"),
        ("islr", "w[k,j]", "-(y-f)*beta[j]*g'(z[k])*x[j]", "beta[j]"),
        ("islr", "beta", "inv(w)", "inv(w)"),
        ("mlpr", "b1", "g'(a1)*x", "g'(a1)*x"),
        (sg.Graph(*PRODUCT), "X[i,j]", "Z_bar[i,n]*Y[j,n] + X[j,i]", "X[j,i]"),
    ],
)
def test_an_error_marks_the_formula_as_it_was_typed(model, wrt, formula, marked):
    assert f"    {formula}\n    {' ' * formula.index(marked)}{'^' * len(marked)}" in str(check(model, wrt, formula))


def test_the_names_on_offer_are_the_lectures():
    with pytest.raises(ValueError, match="choose from x, w, w0, beta, beta0, y, z, A"):
        check("islr", "w", "unheard")


@pytest.mark.parametrize(
    "formula",
    [
        "2 * sqrt(x)**2",
        "2 * exp(log(x))",
        "2 * x * sqrt(x) / sqrt(x)",
        "2 * (sqrt(x + 9)**2 - 9)",
        "2 * (x**1.5)**(2/3)",
    ],
)
def test_a_formula_that_is_undefined_where_the_gradient_exists_is_wrong(formula):
    verdict = sg.check(sg.Graph("c = sum(x**2)", {"x": "N"}), "x", formula)
    assert not verdict and "undefined" in verdict.counterexample


def test_a_formula_need_be_defined_only_where_the_cost_as_typed_is():
    assert sg.check(sg.Graph("c = sum(exp(2 * log(x)))", {"x": "N"}), "x", "2 * sqrt(x)**2")
    graph = sg.Graph("u = sqrt(x); c = sum(where(x > 0, u, 0))", {"x": "N"})
    assert sg.check(graph, "x", "(x > 0) / (2 * sqrt(x))")
    assert not sg.check(graph, "x", "1 / (2 * sqrt(x))")


@pytest.mark.parametrize(
    "equations",
    [
        "c = sum(relu(x - exp(5)))",
        "c = sum(relu(log(x) - 15))",
        "c = sum(relu(sqrt(x) - 400))",
        "s = log(1 + sum(x**2)); c = max(s, 40)",
        "c = sum(x if 2000 < x**3 < 2000.01 else 0)",
    ],
)
def test_a_branch_is_reached_wherever_its_threshold_lies(equations):
    graph = sg.Graph(equations, {"x": "N"})
    assert not sg.check(graph, "x", "zeros(N)")
    assert sg.check(graph, "x", sg.derive(graph).formula("x"))


def test_a_wrong_branch_in_the_answer_is_reached():
    assert not sg.check(sg.Graph("c = sum(x**2)", {"x": "N"}), "x", "2 * x + (log(1 + x**2) > 30)")
