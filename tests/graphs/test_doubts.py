"""pi, a size as a number, ^ on a square matrix, a @ b.T, and the abstract g."""

import re

import numpy as np
import pytest
import sympy as sp
from graphs.running import assert_close, interpreted

import symgrad as sg
from symgrad.language.reader.context import expression
from symgrad.language.translate import learner, program

SHAPES = {"a": "N", "b": "N", "S": "N,N", "X": "N,M"}


def value(equations, shapes=None, wrt=None, **inputs):
    return interpreted(sg.Graph(equations, shapes or {}, wrt), {"N": 2})(**inputs)[0]


def network(equations, shapes, parameters):
    return sg.Network.from_equations(equations, shapes=shapes, parameters=parameters, loss="squared")


def test_pi_and_a_size_are_numbers():
    assert_close(value("c = pi * sum(x**2) / N", {"x": "N"}, x=[1, 3]), 5 * np.pi)
    assert_close(value("y[i] = x[i] * (N - i); c = sum(y)", {"x": "N"}, x=[1, 3]), 5)
    assert list(learner(network("f = pi * w @ x / D", {"x": "D", "w": "D"}, "w")).row.inputs) == ["x", "w", "y"]


@pytest.mark.parametrize("name", ["pi", "N"])
def test_a_name_of_ones_own_wins(name):
    assert value(f"{name} = 3; c = {name} * sum(x)", {"x": "N"}, x=[1, 1]) == 6
    assert value(f"c = {name} * sum(x)", {"x": "N"}, [name], x=[1, 1], **{name: 3}) == 6
    assert value(f"c = {name} * sum(x)", {"x": "N", name: ""}, ["x"], x=[1, 1], **{name: 3}) == 6
    assert name in learner(network(f"f = {name} * sum(x)", {"x": "N"}, name)).row.wrt


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("sqrt(2 * pi)", sp.sqrt(2 * sp.pi)),
        ("(2 * pi)**-1.5", (2 * sp.pi) ** sp.Rational(-3, 2)),
        ("arctan(1)", sp.pi / 4),
        ("2**0.2", 2 ** sp.Rational(1, 5)),
        ("sqrt(1 + sqrt(2))", sp.sqrt(1 + sp.sqrt(2))),
        ("sqrt(log(2))", sp.sqrt(sp.log(2))),
    ],
)
def test_constants_stay_exact(text, exact):
    body = program(sg.Graph(f"c = {text} * x")).steps[-1].elementwise
    assert body.subs(*body.free_symbols, 1) == exact


def test_a_shifted_tangent_has_a_rule():
    assert_close(value("c = tan(x + pi / 2)", x=1), np.tan(1 + np.pi / 2))


@pytest.mark.parametrize(
    ("text", "offers"),
    [
        ("S^-1", ["inv(S)", "S @ S", "S**(-1)"]),
        ("1 + S^2 / 2", ["inv(S)", "S @ S", "S**2"]),
        ("(X @ X.T)^3", ["matrix_power(X @ X.T, 3)", "(X @ X.T)**3"]),
        ("(" + "S + " * 20 + "S)^5", ["inv(X)", "X @ X", "X**2"]),
        ("a @ b.T", ["outer(a, b)", "a @ b "]),
        ("S @ a @ (a - b).T @ S", ["outer(S @ a, a - b)", "S @ a @ (a - b) "]),
    ],
)
def test_a_declaration_leaves_no_doubt(text, offers):
    with pytest.raises(ValueError, match="is in doubt") as error:
        sg.Graph(f"c = {text}", SHAPES)
    assert all(offer in str(error.value) for offer in offers)
    with pytest.raises(ValueError, match="is in doubt"):
        network(f"f = sum({text}) * sum(x)", SHAPES | {"x": 1}, sorted(set(re.findall(r"\b[abSX]\b", text))))


@pytest.mark.parametrize("text", ["S**2", "X^2", "a^2", "S[0, 0]^2", "2^S", "a.T @ b", "a @ S @ a.T", "a @ S.T"])
def test_what_is_in_no_doubt(text):
    sg.Graph(f"c = {text}", SHAPES)


def test_a_formula_for_one_number_has_pi_and_an_entrys_power():
    square = sg.Network((3, 2), [sg.Conv(2, 2, "z^2 / pi"), sg.Dense(1)], "(f - y)^2 * pi")
    assert square.layer_shapes[0] == (2, 2)
    same = sg.Network((3, 2), [sg.Conv(2, 2, "z**2 / pi"), sg.Dense(1)], "(f - y)**2 * pi")
    assert learner(square).row.steps == learner(same).row.steps


@pytest.mark.parametrize(
    ("text", "plain"),
    [("S^-1", "inv(S)"), ("S^(1 + 1)", "matrix_power(S, 2)"), ("S @ a @ b.T @ S", "outer(S @ a, b) @ S")],
)
def test_an_answer_is_read_as_in_a_textbook(text, plain):
    context = program(sg.Graph("c = a @ S @ b", SHAPES))
    assert expression(context, text).steps == expression(context, plain).steps


def test_a_matrix_has_only_whole_powers():
    with pytest.raises(ValueError, match="takes a whole number"):
        expression(program(sg.Graph("c = sum(S)", SHAPES)), "S^0.5")


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("c = sigmod(x)", "did you mean 'sigmoid'"),
        ("h = 2 * x; c = h(1 - x)", "h names an array, so it cannot be a function too"),
        ("c = g(x, x)", "takes one argument"),
    ],
)
def test_what_is_no_abstract_function(equations, message):
    with pytest.raises(ValueError, match=message):
        sg.Graph(equations)


def test_an_abstract_function_cannot_be_compiled():
    with pytest.raises(ValueError, match="g stands for any function, so it cannot be compiled"):
        sg.compile(sg.Graph("z = g(y)"))


@pytest.mark.slow
def test_an_abstract_function_stands_wherever_tanh_can():
    loop = "h = 0\nfor t in range(T): h = g(h + x[t])\nu[i] = f2(h)[i] * g'(h[i]); c = sum(u)"
    assert sg.verify(sg.Graph(loop, {"x": "T,N"}))
    assert sg.verify(sg.Graph("c = sum(g(W @ h(x)))", {"x": "N", "W": "M,N"}), kind="hessian")
    assert sg.verify(network("f = w @ g(W @ x)", {"x": 2, "w": 2, "W": "2,2"}, "w W"))
