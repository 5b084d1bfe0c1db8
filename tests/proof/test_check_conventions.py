"""How `check` takes a loop's start and ties, and what it says of spellings that it cannot read."""

import re

import pytest

import symgrad as sg


def loop(start):
    equations = f"h = {start}\nfor t in range(T): a = W @ x[t] + U @ h; h = tanh(a)\nc = sum(h**2)"
    return sg.Graph(equations, {"W": "K,D", "U": "K,K", "x": "T,D", "h0": "K"})


@pytest.mark.parametrize("start", ["h0", "tanh(h0)", "ones(K)"])
def test_before_its_first_turn_an_array_is_its_start(start):
    verdict = sg.check(loop(start), "U", "sum(outer(a_bar[t], h[t-1]), t)")
    assert verdict and "h counts as its start" in str(verdict)


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("U_bar[i,j] = a_bar[t,i] * h[t-1,j]", True),
        ("sum(outer(a_bar[t], h[t-1] if t > 0 else h0), t)", True),
        ("sum(outer(a_bar[t], h[t-1]) for t in range(1, T)) + outer(a_bar[0], h0)", True),
        ("sum(outer(a_bar[t], h[t-1]) for t in range(1, T))", False),
        ("sum(outer(a_bar[t], h[t-2]), t)", False),
        ("sum(outer(a_bar[T-1-t], h[T-2-t]) for t in range(T))", True),
    ],
)
def test_the_start_counts_once(formula, right):
    assert bool(sg.check(loop("h0"), "U", formula)) == right


def test_the_derivations_own_formula_is_right():
    assert sg.check(loop("h0"), "U", sg.derive(loop("h0")).formula("U"))


@pytest.mark.parametrize(
    ("formula", "remark"),
    [
        ("x == c", "Right only away from ties"),
        ("(x == c) * sum(x == c)**5", "Right only away from ties"),
        ("(x == c) / sum(x == c)", "also held at points where entries tie"),
    ],
)
def test_the_verdict_speaks_of_ties(formula, remark):
    verdict = sg.check(sg.Graph("c = max(x)", {"x": "N"}), "x", formula)
    assert verdict and remark in str(verdict)


def test_ties_in_a_window_are_tested():
    pooling = sg.Graph("y[i] = max(x[2*i+a] for a in range(2))", {"x": "N"})
    assert "only away from ties" in str(sg.check(pooling, "x[n]", "y_bar[n//2] * (x[n] == y[n//2])"))


def test_ties_count_where_they_come_by_themselves():
    verdict = sg.check(sg.Graph("h = relu(x); c = max(h)", {"x": "N"}), "h", "h == c")
    assert not verdict and "Ties count here" in str(verdict)


@pytest.mark.parametrize(
    ("formula", "cure"),
    [
        ("x_bar[n] = sum(x[2*(n//2) + a] for a in range(2))", "only as a whole subscript"),
        ("x_bar[n] = sum(y_bar[i] for i in range(N//2) if i == n//2)", "only as a whole subscript"),
        ("x_bar[n] = sum(y_bar[(n-a)//2] for a in range(2) if (n-a)%2 == 0)", "if 2*i + a == n"),
        ("x_bar[w[t]] = y_bar[t]", "if w[t] == v"),
        ("x_bar[2*i] += y_bar[i]", "write each entry as one sum"),
    ],
)
def test_a_spelling_that_cannot_be_read_has_its_cure(formula, cure):
    with pytest.raises(ValueError, match=re.escape(cure)):
        sg.check(sg.Graph("y[i] = mean(x[2*i+a] for a in range(2))", {"x": "N"}), "x", formula)
