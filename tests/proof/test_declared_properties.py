"""`check` and `verify` for inputs that are one-hot, probabilities or symmetric."""

import ast
import re
from dataclasses import replace

import numpy as np
import pytest

import symgrad as sg
from symgrad.calculus.grad import grad
from symgrad.cli import main
from symgrad.ir.equations import entry, free_indices
from symgrad.language import translate
from symgrad.proof.samples import Sampler


def softmax(property=""):
    return sg.Graph("y = softmax(a); E = -t @ log(y)", {"a": "K", "t": f"K{property}"})


def rows(property=""):
    return sg.Graph("Y = softmax(A, axis=1); E = -sum(T * log(Y))", {"A": "N,K", "T": f"N,K{property}"})


def form(property=""):
    return sg.Graph("c = x @ A @ y + logdet(A)", {"A": f"N,N{property}", "x": "N", "y": "N"})


def quadratic(property=""):
    return sg.Graph("c = x @ A @ x", {"A": f"N,N{property}", "x": "N"})


def listed(verdict, name):
    return np.array(ast.literal_eval(re.search(rf" {name} = (\[.*)", verdict.counterexample)[1]))


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "kind"),
    [
        (softmax(":probabilities"), "a", "y - t", "gradient"),
        (softmax(":onehot"), "a", "y - t**2", "gradient"),
        (softmax(":onehot"), "a", "y - t * (t @ t)", "gradient"),
        (softmax(":onehot"), "t", "-log(y)", "gradient"),
        (softmax(":onehot"), "a,t", "outer(y, ones(K)) - eye(K)", "hessian"),
        (rows(":probabilities"), "A", "Y - T", "gradient"),
        (quadratic(":symmetric"), "x", "2 * A @ x", "gradient"),
        (quadratic(":symmetric"), "x", "2 * A", "hessian"),
        (form(":symmetric"), "A", "inv(A) + (outer(x, y) + outer(y, x)) / 2", "gradient"),
    ],
)
def test_answers_are_proved_under_a_property(model, wrt, formula, kind):
    verdict = sg.check(model, wrt, formula, kind=kind)
    assert verdict and verdict.method == "proved", verdict


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "words", "shapes"),
    [
        (softmax(), "a", "y - t", "when t sums to 1", {"t": "K:probabilities"}),
        (softmax(), "a", "y - t**2", "when t is one-hot", {"t": "K:onehot"}),
        (softmax(":probabilities"), "a", "y - t**2", "when t is one-hot", {"t": "K:onehot"}),
        (rows(), "A", "Y - T", "each row of T sums to 1", {"T": "N,K:probabilities"}),
        (quadratic(), "x", "2 * A @ x", "when A is symmetric", {"A": "N,N:symmetric"}),
        (form(), "A", "inv(A) + (outer(x, y) + outer(y, x)) / 2", "A is symmetric", {"A": "N,N:symmetric"}),
        pytest.param(
            sg.Graph("c = x @ A @ x + x @ B @ x", {"A": "N,N", "B": "N,N", "x": "N"}),
            "x",
            "2 * (A + B) @ x",
            "A is symmetric and B is symmetric",
            {"A": "N,N:symmetric", "B": "N,N:symmetric"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_weakest_property_that_suffices_is_named(model, wrt, formula, words, shapes):
    verdict = sg.check(model, wrt, formula)
    assert not verdict and verdict.slip == "undeclared property" and words in verdict.hint
    assert dict(re.findall(r'"(\w+)": "([^"]+)"', verdict.hint)) == shapes
    assert sg.check(sg.Graph(model.equations, {**model.shapes, **shapes}), wrt, formula)


def test_a_hessian_is_judged_under_a_property():
    assert sg.check(softmax(":onehot"), "a", "diag(y) - outer(y, y)", kind="hessian")
    assert sg.check(softmax(), "a", "diag(y) - outer(y, y)", kind="hessian").slip == "undeclared property"


def test_a_wrong_sign_is_seen_through_an_undeclared_property():
    verdict = sg.check(softmax(), "a", "t - y")
    assert verdict.slip == "sign" and "K:probabilities" in verdict.hint


def test_a_network_is_not_told_to_declare_what_it_cannot():
    verdict = sg.check("3-2:softmax", "a1", "f - y**2")
    assert not verdict and "one-hot" in verdict.hint and "declare" not in verdict.hint.partition(";")[2]


def test_the_command_says_how_to_declare_in_its_own_words(capsys):
    words = ["check", "-e", softmax().equations, "--shape", "a=K", "--wrt", "a", "--formula", "y - t", "--shape"]
    for shape, code, said in (("t=K", 1, "--shape t=K:probabilities"), ("t=K:probabilities", 0, "Right")):
        with pytest.raises(SystemExit) as ending:
            main([*words, shape])
        assert (ending.value.code or 0) == code and said in capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("inv(A) + outer(x, y)", "its symmetric part is right"),
        ("2 * inv(A) + outer(x, y) + outer(y, x) - diag(diag(inv(A)) + x * y)", "Matrix Cookbook"),
    ],
)
def test_the_convention_for_a_symmetric_gradient_is_stated(formula, words):
    verdict = sg.check(form(":symmetric"), "A", formula)
    assert not verdict and verdict.slip == "convention"
    assert words in verdict.hint and "(G + Gᵀ)/2" in verdict.hint
    assert np.array_equal(listed(verdict, "A"), listed(verdict, "A").T)


def test_counterexamples_have_the_property():
    assert sorted(listed(sg.check(softmax(":onehot"), "a", "y + t"), "t"))[-2:] == [0, 1]
    shares = listed(sg.check(rows(":probabilities"), "A", "Y - T**2"), "T")
    assert np.all(shares.sum(1) == 1) and shares.min() >= 0


def test_every_point_has_the_properties_exactly():
    shapes = {"S": "N,N:symmetric", "p": "M,N:probabilities", "t": "N:onehot"}
    graph = sg.Graph("c = logdet(S) + max(S) + sum(relu(p @ S @ t - 40)) + max(p) + sum(log(p))", shapes)
    sampler = Sampler(translate.program(graph))
    points = [*sampler.points(), *sampler.tied()]
    assert len(points) > 10
    for S, p, t in ((point.arrays[name] for name in shapes) for point in points):
        assert np.array_equal(S, S.T) and np.all(p.sum(1) == 1) and p.min() >= 0 and sorted(t)[-2:] == [0, 1]


MIXED = sg.Graph(
    "y = softmax(S @ a); E = -t @ log(y) + p @ sin(S @ p) + logdet(S)",
    {"S": "K,K:symmetric", "a": "K", "t": "K:onehot", "p": "K:probabilities"},
)


@pytest.mark.parametrize(
    ("kind", "compiled"),
    [
        ("gradient", False),
        *(pytest.param(kind, True, marks=pytest.mark.slow) for kind in ("gradient", "hessian", "jacobian")),
    ],
)
def test_verify_passes_under_properties(kind, compiled):
    model = replace(MIXED, wrt=["S", "t"]) if kind == "hessian" else MIXED
    report = sg.verify(model, kind=kind, compiled=compiled)
    assert report, report


def test_verify_notices_a_gradient_that_is_not_symmetric(monkeypatch):
    monkeypatch.setattr("symgrad.proof.verify.grad", lambda program: grad(replace(program, properties={})))
    assert [check.name for check in sg.verify(form(":symmetric"), compiled=False).failures] == ["∂c/∂A"]


def test_verify_moves_the_zeros_of_a_one_hot_input(corrupt):
    corrupt("t_bar", lambda body: body * entry("t", *free_indices(body)))
    assert not sg.verify(softmax(":onehot"), compiled=False)
