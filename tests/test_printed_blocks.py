"""Jacobians and Hessians are printed as a person would write them."""

import pytest

import symgrad as sg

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
