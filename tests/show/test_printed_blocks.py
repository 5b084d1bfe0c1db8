"""Jacobians and Hessians are printed as a person would write them."""

import pytest

import symgrad as sg
from symgrad.cli import main

LOGISTIC = "h = sigmoid(X @ w); J = -mean(y*log(h) + (1-y)*log(1-h))"


@pytest.mark.parametrize(
    ("kind", "equations", "shapes", "wrt", "line"),
    [
        ("hessian", LOGISTIC, {"X": "N,D", "w": "D", "y": "N"}, "w", "Xᵀ diag(h ⊙ (1 − h)) X/N"),
        ("hessian", "y = softmax(a); E = -t @ log(y)", {"a": "K", "t": "K"}, "a", "(𝟏ᵀt)(diag(y) − yyᵀ)"),
        ("hessian", "c = sum((U @ V.T - R)**2)", {"U": "N,K", "V": "M,K", "R": "N,M"}, "U", "2 I ⊗ VᵀV"),
        ("hessian", "c = x @ A @ x", {"A": "N,N", "x": "N"}, "x", "= A + Aᵀ"),
        ("jacobian", "c = x @ A @ x", {"A": "N,N", "x": "N"}, "x", "1 × N"),
        ("jacobian", "y = softmax(a)", {"a": "K"}, "a", "diag(y) − yyᵀ"),
    ],
)
def test_textbook_blocks(kind, equations, shapes, wrt, line):
    derivation = sg.derive(sg.Graph(equations, shapes=shapes, wrt=[wrt]), kind=kind)
    assert line in derivation.text()
    assert "δ" in derivation.text("index") or "Σ" in derivation.text("index") or "A_ij" in derivation.text("index")
    assert derivation.latex() and derivation.markdown() and derivation.formula(wrt)
    assert derivation.sympy(wrt) != 0


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (["--hessian"], "∂²c/∂x² = A + Aᵀ"),
        (["--jacobian"], "There is a row for each entry of c"),
        (["--hessian", "--format", "latex"], r"\partial"),
        (["--hessian", "--jacobian"], "give --jacobian or --hessian, not both"),
    ],
)
def test_the_command_line(capsys, options, wanted):
    with pytest.raises(SystemExit) as ending:
        main(["derive", "-e", "c = x @ A @ x", "--shape", "A=N,N", "--shape", "x=N", "--wrt", "x", *options])
    failed = bool(ending.value.code)
    assert failed == ("not both" in wanted)
    assert wanted in capsys.readouterr()[failed]


def test_one_block_as_a_formula():
    graph = sg.Graph("c = sum((U @ V.T - R)**2)", shapes={"U": "N,K", "V": "M,K", "R": "N,M"}, wrt=["U", "V"])
    derivation = sg.derive(graph, "hessian")
    for pair in (("U", "V"), ("V", "U")):
        assert derivation.formula(*pair).startswith("H[i, j, k, l] = ")
        assert sg.check(graph, pair, derivation.formula(*pair), kind="hessian")
    with pytest.raises(ValueError, match="input"):
        derivation.formula("U", "Q")
    with pytest.raises(ValueError, match="give one name"):
        sg.derive(graph, "jacobian").formula("U", "V")


@pytest.mark.parametrize(("kind", "count"), [("hessian", 9), ("jacobian", 25)])
def test_too_many_arrays_are_refused(kind, count):
    names = [f"x{n}" for n in range(count)]
    graph = sg.Graph(f"c = sum({' * '.join(names)})", shapes=dict.fromkeys(names, "N"))
    with pytest.raises(ValueError, match=f"too large to read: it has {count} arrays"):
        sg.derive(graph, kind).text()


def test_too_many_steps_are_refused():
    chain = "; ".join(f"h{n + 1} = sin(h{n})" for n in range(121))
    with pytest.raises(ValueError, match=r"too large to read.* 121 steps"):
        sg.derive(sg.Graph(chain, shapes={"h0": "N"}), "jacobian").text()


def test_a_hessian_needs_a_scalar():
    with pytest.raises(ValueError, match="needs a scalar cost"):
        sg.derive(sg.Graph("y = tanh(x)", shapes={"x": "N"}), "hessian")


def test_a_loop_keeps_its_letter():
    loop = "h = zeros(K)\nfor t in range(T):\n    h = tanh(U @ h + x[t])\ny = 2*h"
    page = sg.derive(sg.Graph(loop, shapes={"U": "K,K", "x": "T,K"}, wrt=["U"]), "jacobian").text()
    assert "_s" not in page and "{s" not in page


def test_a_number_beside_a_diagonal_is_spread_in_sight():
    graph = sg.Graph("c = sum(exp(a)) + sin(sum(a))", shapes={"a": "K"})
    assert "diag(exp(a)) − sin(𝟏ᵀa) 𝟏𝟏ᵀ" in sg.derive(graph, kind="hessian").text()


def test_a_block_that_is_printed_as_0_may_be_typed_so():
    shapes = {"a": "N", "x": "N"}
    assert sg.check(sg.Graph("c = a @ x", shapes=shapes), "x", "0", kind="hessian")
    assert not sg.check(sg.Graph("c = a @ x**2", shapes=shapes), "x", "0", kind="hessian")
