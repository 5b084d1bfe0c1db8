"""The bar of an array that a loop fills counts the reads within the loop too."""

import pytest

import symgrad as sg

SHAPES = {"x": "T,K", "U": "K,K", "h0": "K"}


def states(start=""):
    loop = "for t in range(T):\n  a = U @ H[t] + x[t]\n  H[t + 1] = tanh(a)"
    return sg.Graph(f"H = zeros((T + 1, K)){start}\n{loop}\nc = sum(H**2)", SHAPES, ["U"])


@pytest.mark.parametrize("start", ["", pytest.param("; H[0] = h0", marks=pytest.mark.slow)])
def test_the_textbook_recurrence_is_right(start):
    assert sg.check(states(start), "a[t]", "H_bar[t+1] * (1 - H[t+1]**2)")
    assert sg.check(states(start), "H[t]", "U.T @ a_bar[t] + 2 * H[t]")
    assert not sg.check(states(start), "H", "2 * H")


@pytest.mark.slow
def test_hints_speak_of_that_bar():
    assert sg.check(states(), "a[t]", "H_bar[t] * (1 - H[t+1]**2)").slip == "off by one"
    assert "from H_bar through a_bar" in sg.check(states(), "U", "sum(outer(H_bar[t+1], H[t]) for t in range(T))").hint


@pytest.mark.slow
def test_the_page_has_no_other_bar_of_that_name():
    graph = states("; H[0] = h0")
    assert sg.check(graph, "h0", "H_bar[0]") and sg.verify(graph, compiled=False)
    assert "H_bar" not in sg.derive(graph).values(at="random", seed=0)


@pytest.mark.slow
def test_it_may_be_filled_from_the_end():
    loop = "H = zeros((T + 1, K))\nfor t in reversed(range(T)):\n  H[t] = tanh(U @ H[t + 1] + x[t])"
    graph = sg.Graph(f"{loop}\nc = sum(H[0])", SHAPES)
    assert sg.check(graph, "x[t]", "H_bar[t] * (1 - H[t]**2)")


@pytest.mark.slow
def test_a_result_keeps_the_bar_that_is_given():
    graph = sg.Graph("H = zeros((T + 1, K))\nfor t in range(T):\n  H[t + 1] = U @ H[t] + x[t]", SHAPES)
    assert sg.check(graph, "H_turns[t]", "H_bar[t+1] + U.T @ H_turns_bar[t+1]")
