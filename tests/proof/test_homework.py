"""Answers as students type them."""

import pytest

import symgrad as sg

SQUARES = sg.Graph("r = X @ w - y; J = sum(r**2) / (2*m)", shapes={"X": "m,n", "w": "n", "y": "m"})
LAYERS = sg.Graph("A1 = W1 @ X; Z2 = W2 @ A1", shapes={"W1": "h,n", "X": "n,m", "W2": "k,h"})
BILINEAR = sg.Graph("c = a @ X @ b", shapes={"X": "N,N", "a": "N", "b": "N"})


@pytest.mark.parametrize("formula", ["1/m(X^TXw - X^Ty)", "1/mX^T(Xw-y)", "1/mΣ_i r_i X_ij", "-1/m(y - Xw)^TX"])
def test_a_number_over_a_size_scales_what_follows(formula):
    assert sg.check(SQUARES, "w", formula)


def test_other_factors_stay_under_the_slash():
    assert sg.check(sg.Graph("c = sum(x) / (N * (N + 1))", shapes={"x": "N"}), "x[i]", "1/N(N+1)")
    assert sg.check(sg.Graph("c = mean(log(x))", shapes={"x": "N"}), "x", "1/Nx")


@pytest.mark.parametrize("formula", ["dZ^[2] A^[1]T", "dZ^{[2]} A^{[1]T}", "dZ^(2) A^(1)T", r"dZ^{[2]}A^{[1]\top}"])
def test_a_transpose_may_follow_a_layer(formula):
    assert sg.check(LAYERS, "W2", formula)


def test_a_primed_result_is_a_left_side():
    graph = sg.Graph("f = x**2 * y")
    assert sg.check(graph, "x", "f'(x) = 2xy") and sg.check(graph, None, "f′(y) = x²")
    assert not sg.check(graph, "x", "f'(x) = xy")


def test_the_left_side_says_which_entry_is_claimed():
    assert not sg.check(BILINEAR, "X[j,i]", "X̄_ij = a_j b_i")
    assert sg.check(BILINEAR, "X[j,i]", "X̄_ij = a_i b_j")


def test_arithmetic_in_words_is_no_note():
    with pytest.raises(ValueError, match="unknown name"):
        sg.check(SQUARES, "w", "X.T @ r / m  times two")


def test_a_lost_transpose_is_called_one():
    assert sg.check(SQUARES, "w", "1/m X(Xw - y)").slip == "transpose"


def test_a_row_among_columns_is_called_one():
    graph = sg.Graph("c = x @ A @ x", shapes={"A": "N,N", "x": "N"})
    assert "x.T @ A should be a column" in sg.check(graph, "x", "x^TA + Ax").hint


def test_a_sum_that_was_not_written_is_remarked_on():
    assert "Summed over i," in str(sg.check(SQUARES, "w[j]", "r_i X_ij / m"))
    for formula in ("Σ_i r_i X_ij / m", "sum(r[i] * X[i,j] for i in range(len(r))) / m", "r @ X[:m, j] / m"):
        assert "Summed" not in str(sg.check(SQUARES, "w[j]", formula))


def test_the_left_side_says_which_turn_is_claimed():
    loop = "h = zeros(K)\nfor t in range(T):\n    a = x[t] + U @ h\n    h = tanh(a)\nc = sum(h)"
    graph = sg.Graph(loop, shapes={"x": "T,K", "U": "K,K"})
    assert not sg.check(graph, "h[t-1]", "h̄_t = Uᵀā_t")
    assert sg.check(graph, "h[t]", "h̄_{t-1} = Uᵀā_t")
