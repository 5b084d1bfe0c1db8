"""Equations may have NumPy's prefixes and methods, and a textbook's names for functions."""

import numpy as np
import pytest

import symgrad as sg

SHAPES = {"A": "3,3", "B": "3,2", "x": "3", "T": "2,3,2"}


@pytest.mark.parametrize(
    "text",
    [
        "np.dot(x, A.dot(x)) + np.inner(x, x) + np.dot(x.sum(), 2)",
        "np.sum(np.matmul(A, B).max(0) * B.mean(axis=0)) + np.max(B, 1).sum()",
        "np.linalg.norm(np.square(B).T.reshape(3, 2)[:, np.newaxis].flatten())",
        "np.trace(np.triu(A) @ np.linalg.inv(A)) * np.pi + np.e",
        "np.multiply(x, (x > 0).astype(float)).dot(np.log2(np.power(x, 2)))",
    ],
)
def test_they_mean_what_they_do_in_numpy(text):
    rng = np.random.default_rng(0)
    at = {"A": rng.normal(size=(3, 3)), "B": rng.normal(size=(3, 2)), "x": rng.normal(size=3)}
    at = {name: array for name, array in at.items() if name in compile(text, "", "eval").co_names}
    graph = sg.Graph(f"c = {text}", {name: SHAPES[name] for name in at})
    assert sg.derive(graph).values(at)["c"] == pytest.approx(eval(text, {"np": np}, at))


def test_triu_of_a_stack_is_that_of_each_matrix():
    stack = np.arange(1.0, 13).reshape(2, 3, 2)
    found = sg.derive(sg.Graph("U = np.triu(T); c = sum(U)", {"T": SHAPES["T"]})).values({"T": stack})
    np.testing.assert_array_equal(found["U"], np.triu(stack))


def test_a_textbook_name_is_the_same_function():
    graph = sg.Graph("c = tr(A) * ln(pi) + np.pi", {"A": "N,N", "pi": ""})
    assert sg.derive(graph).values({"A": np.eye(2), "pi": 2})["c"] == pytest.approx(2 * np.log(2) + np.pi)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dot(A, T)", "not @ for these shapes"),
        ("np.inner(A, A)", "not @ for these shapes"),
        ("dot(x, x.T)", "in doubt"),
        ("scipy.linalg.cholesky(A)", "not known here"),
        ("np.max(x, x)", "takes an axis"),
        ("x.where(x > 0, 1)", "not a method"),
        ("x.frob()", "unknown function"),
    ],
)
def test_one_that_would_mean_something_else_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        sg.Graph(f"c = {text}", SHAPES)
