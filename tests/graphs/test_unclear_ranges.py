"""Ranges that the reads do not fix, and ranges that are written wrongly."""

import re

import pytest

import symgrad as sg
from symgrad.language import translate


def shape_of_r(equations, **shapes):
    return str(translate.program(sg.Graph(equations, shapes)).shapes["r"])


@pytest.mark.parametrize("size", ["N", 6])
@pytest.mark.parametrize(
    "equations",
    [
        "r[a] = sum(x[i] * x[i+a], i)",
        "r = sum(x[i+a] * x[i], i, a)",
        "r[a] = sum(x[i+1] * x[i+a], i)",
        "r[i,a] = x[i] * x[i+a]",
    ],
)
def test_a_lag_has_no_largest_range(equations, size):
    with pytest.raises(ValueError, match="cannot tell how far"):
        shape_of_r(equations, x=size)


def test_nor_has_a_lag_between_arrays_of_one_named_size():
    with pytest.raises(ValueError, match="cannot tell how far"):
        shape_of_r("r[a] = sum(x[i] * y[i+a], i)", x="N", y="N")


def test_one_range_settles_the_other():
    assert shape_of_r("r[a] = sum(x[i] * x[i+a], i)", x="N", r=3) == "(3,)"
    assert shape_of_r("r[a] = sum(w[a] * x[i] * x[i+a], i)", x="N", w="L") == "(L,)"
    assert shape_of_r("r[a] = sum(x[i] * x[i+a] for i in range(N - 2))", x="N") == "(3,)"
    assert shape_of_r("r[i] = sum(K[a] * x[i+a] * x[i], a)", x="N", K=3) == "(N - 2,)"
    assert shape_of_r("r[i] = x[i+1] - x[i]", x="N") == "(N - 1,)"


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("h = zeros(N)\nfor v in x: h = h + v\nr = sum(h)", "write `for t in range(len(x))`"),
        ("h = zeros(N); r = sum(h * v for v in reversed(x))", "write `for t in range(len(x))`"),
        ("r = sum(x[i] for i in range(1, N+1))", "index i reaches outside"),
        ("r = sum(x[i+1] for i in reversed(range(N)))", "index i + 1 reaches outside"),
        ("r = 0\nfor t in range(2, N+1): r = r + x[t]", "index t reaches outside"),
    ],
)
def test_a_wrong_range_is_told_as_it_was_written(equations, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        shape_of_r(equations, x="N")
