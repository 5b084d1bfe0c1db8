"""What the derivations say, word for word."""

from dataclasses import replace

import pytest
import sympy as sp

import symgrad as sg
from symgrad.calculus.grad import grad
from symgrad.ir.equations import Call, Equation, Index, Size, Term, entry
from symgrad.show.counts import operations
from symgrad.show.formats import text

SHAPES = {"A": "N,N", "B": "N,P", "X": "M,P", "Y": "P,N", "x": "N", "y": "N", "a": "M", "T": "M,N,P"}


def graph(equations):
    return sg.Graph(equations, {name: shape for name, shape in SHAPES.items() if name in equations})


def formulas(page):
    """The lines of a page without their notes."""
    return [line.strip().split("    ")[0] for line in page.splitlines() if line.startswith("  ")]


def test_the_first_lecture():
    page = str(sg.derive("islr"))
    assert set(formulas(page)) >= {
        "z_ik = w_k0 + Σ_{j=1}^p w_kj·x_ij",
        "f(x_i) = β_0 + Σ_{k=1}^K β_k·g(z_ik)",
        "∂R_i/∂w_kj = ∂R_i/∂f(x_i) · ∂f(x_i)/∂g(z_ik) · ∂g(z_ik)/∂z_ik · ∂z_ik/∂w_kj",
        "∂R_i/∂f(x_i) = −(y_i − f(x_i))",
        "∂f(x_i)/∂g(z_ik) = β_k",
        "∂g(z_ik)/∂z_ik = g′(z_ik)",
        "∂z_ik/∂w_kj = x_ij",
        "∂R_i/∂β_k = −(y_i − f(x_i))·g(z_ik)",
        "∂R_i/∂w_kj = −(y_i − f(x_i))·β_k·g′(z_ik)·x_ij",
        "∇R(θ) = Σ_{i=1}^n ∇R_i(θ)",
        "θ^(m+1) ← θ^m − ρ∇R(θ^m)",
    }
    assert {"∂R_i/∂β_0 = −(y_i − f(x_i))", "∂R_i/∂w_k0 = −(y_i − f(x_i))·β_k·g′(z_ik)"} <= set(formulas(page))


def test_the_second_lecture():
    lines = [" ".join(line.split()) for line in str(sg.derive("mlpr")).splitlines()]
    start = lines.index("f̄ = 2(f − y) K × 1")
    assert lines[start + 1 : start + 5] == [
        "ā⁽³⁾ = f̄ ⊙ g⁽³⁾′(a⁽³⁾) K × 1",
        "W̄⁽³⁾ = ā⁽³⁾h⁽²⁾ᵀ K × H₂",
        "b̄⁽³⁾ = ā⁽³⁾ K × 1",
        "h̄⁽²⁾ = W⁽³⁾ᵀā⁽³⁾ H₂ × 1",
    ]
    assert "W̄⁽¹⁾ = ā⁽¹⁾xᵀ H₁ × D" in lines


@pytest.mark.parametrize(
    "model, line", [("islr", "∂R_i/∂w_kj = −3(y_i − f(x_i))·β_k·g′(z_ik)·x_ij"), ("mlpr", "W̄⁽¹⁾ = 3ā⁽¹⁾xᵀ")]
)
def test_the_lectures_are_views_of_the_derivation(model, line, monkeypatch):
    def tripled(program, **options):
        derived = grad(program, **options)
        steps = [step.mapped(lambda body: 3 * body) if step.name == "W1_bar" else step for step in derived.backward]
        return replace(derived, backward=tuple(steps))

    monkeypatch.setattr("symgrad.show.passes.grad", tripled)
    assert line in formulas(str(sg.derive(model)))


@pytest.mark.parametrize(
    "equations, lines",
    [
        ("Z = X @ Y", ["Z = XY", "X̄ = Z̄Yᵀ", "Ȳ = XᵀZ̄"]),
        ("c = x @ A @ x", ["c = xᵀAx", "x̄ = (A + Aᵀ)x", "Ā = xxᵀ"]),
        ("C = inv(A)", ["Ā = −CᵀC̄Cᵀ"]),
        ("c = det(A)", ["Ā = cA⁻ᵀ"]),
        ("C = solve(A, B)", ["C = A⁻¹B", "B̄ = A⁻ᵀC̄", "Ā = −B̄Cᵀ"]),
        ("R = Z - X @ Y; c = sum(R**2) / 2", ["c = ½‖R‖_F²", "X̄ = −R̄Yᵀ", "∂c/∂X = −RYᵀ"]),
        ("f = softmax(x)", ["f = softmax(x)", "x̄ = (diag(f) − ffᵀ)f̄", "= f ⊙ (f̄ − fᵀf̄)"]),
        ("c = trace(B.T @ A @ B)", ["c = tr(BᵀAB)", "B̄ = (A + Aᵀ)B"]),
        ("c = logdet(X @ X.T)", ["X̄ = 2(XXᵀ)⁻¹X"]),
        ("c = sqrt(x @ x)", ["c = ‖x‖", "x̄ = x/c"]),
        ("C = X @ Y + x", ["C = XY + 𝟏xᵀ", "x̄ = C̄ᵀ𝟏"]),
        ("C = X / sqrt(2)", ["X̄ = C̄/√2"]),
        ("w = u / v", ["ū = 1/v", "v̄ = −u/v²"]),
        ("c = sum(y)", ["ȳ = 𝟏"]),
        ("v = einsum('mnp,n->mp', T, x)", ["v_mp = Σ_n T_mnp·x_n", "T̄_ijk = v̄_ik·x_j"]),
    ],
)
def test_textbook_answers(equations, lines):
    assert set(formulas(str(sg.derive(graph(equations))))) >= set(lines)


def test_the_index_form_collapses_the_delta():
    lines = formulas(sg.derive(graph("Z = X @ Y")).text("index"))
    assert lines[:2] == ["Z_mn = Σ_p X_mp·Y_pn", "X̄_ij = Σ_{m,n} Z̄_mn·∂Z_mn/∂X_ij"]
    assert lines[2:4] == ["= Σ_{m,n} Z̄_mn·δ_im·Y_jn", "= Σ_n Z̄_in·Y_jn"]


@pytest.mark.parametrize(
    "last, loss", [("softmax", "cross_entropy"), ("sigmoid", "binary_cross_entropy"), ("exp", "poisson")]
)
def test_matched_outputs_give_the_residual(last, loss):
    derivation = sg.derive(sg.Network(4, [sg.Dense(3, last)], loss))
    assert {"= f − y", "ā⁽¹⁾ = f − y"} <= set(formulas(derivation.text()))
    assert {"= f_i − y_i", "= f_j − y_j"} & set(formulas(derivation.text("index")))


def test_dropout_penalties_and_optimisers():
    layers = [sg.Dense("K", "tanh", dropout=0.4, ridge="lambda", lasso=0.01), sg.Dense(1)]
    derivation = sg.derive(sg.Network("n", layers, "squared"))
    assert set(formulas(derivation.text(optimizer="adam"))) >= {
        "h⁽¹⁾ = m⁽¹⁾ ⊙ tanh(a⁽¹⁾)/(1 − 0.4)",
        "∂J/∂W⁽¹⁾ = (1/B) Σ_rows ā⁽¹⁾xᵀ + 2λW⁽¹⁾ + 0.01 sign(W⁽¹⁾)",
        "m ← β₁m + (1 − β₁)g",
        "v ← β₂v + (1 − β₂)g²",
    }
    assert "θ ← θ − η∇_θ J" in formulas(derivation.text())


def test_counts():
    page = sg.derive(graph("Z = X @ Y")).text(counts=True)
    assert page.count("2MNP ops") == 3
    assert {"forward = 2MNP", "backward = 4MNP"} <= set(formulas(page))
    assert "2.00 times" in page
    assert " ops" not in str(sg.derive(graph("Z = X @ Y")))


def test_hidden_steps_are_counted_once_and_products_in_pairs():
    assert "forward = 4N³" in formulas(sg.derive(graph("C = A @ A @ A")).text(counts=True))
    N = Size("N")
    assert operations(Call("C", (N, N), "inv", ("A",)), {"A": (N, N)}) == 2 * N**3


def test_one_line_needs_no_context():
    i, j = Index("i", 3), Index("j", Size("N"))
    step = Equation("x_bar", (j,), (Term(entry("W1", i, j) * entry("a1_bar", i), (i,)),))
    assert text.line(step) == "x̄ = W⁽¹⁾ᵀā⁽¹⁾"
    assert text.line(step, "index") == "x̄_i = Σ_j ā⁽¹⁾_j·W⁽¹⁾_ji"
    assert text.line(Equation("top", (), (Term(entry("a", i), (i,)),), "max")) == "top = max(a)"
    assert text.line(Call("v", (sp.Integer(3),), "solve", ("A", "b"))) == "v = A⁻¹b"


def test_deep_nesting_is_given_lines_of_its_own():
    derivation = sg.derive(graph("c = y @ " + "softmax(A @ " * 12 + "x" + ")" * 12))
    assert max(map(len, formulas(str(derivation)))) < 3000
    with pytest.raises(ValueError, match="too long"):
        derivation.sympy("x")


def test_bad_options_are_named():
    derivation = sg.derive("3-2")
    with pytest.raises(ValueError, match="'index' or 'matrix'"):
        derivation.text("tensor")
    with pytest.raises(ValueError, match="did you mean 'adam'"):
        derivation.latex(optimizer="adams")
    with pytest.raises(ValueError, match="unknown gradient 'V'"):
        derivation.formula("V")
