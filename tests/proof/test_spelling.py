"""How `check` reads what students type."""

import random
import re
from contextlib import suppress

import pytest
from graphs.random_graphs import random_graph

import symgrad as sg
from symgrad.language import translate
from symgrad.language.reader import syntax
from symgrad.proof.notation import written
from symgrad.proof.spelling.line import Line

SHAPES = {"X": "m,n", "G": "m,n", "A": "n,n", "w": "n", "v": "n", "y": "m", "W2": "m,n", "k": ()}
MODEL = sg.Graph("h = sigmoid(X @ A @ w + W2 @ v); Y = X * G; c = a * b * sum((h - y)**2) + Y[0, k]", SHAPES)


def read(formula, model=MODEL, wrt=None):
    program = translate.program(model)
    (side,) = Line(model, program, None, wrt or next(iter(program.inputs)), formula, "gradient").sides
    return written(side.tree)


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [
        ("2w", "2 * w"),
        (r"2 \arctan w", "2 * arctan(w)"),
        (r"\sgn w", "sign(w)"),
        ("ab", "a * b"),
        ("(1/m) X.T @ y", "1 / m * X.T @ y"),
        ("1/m X^Ty", "1 / m * X.T @ y"),
        ("w/2m + 1/2w", "w / (2 * m) + 1 / 2 * w"),
        ("Xᵀ(h − y)", "X.T @ (h - y)"),
        ("A' + A^{T} + A^-T", "A.T + A.T + inv(A).T"),
        ("A^{-1} + A⁻¹ + A^2 + A**2", "inv(A) + inv(A) + matrix_power(A, 2) + A ** 2"),
        ("X^2 + X^(⊙3)", "X ** 2 + X ** 3"),
        ("w @ v.T + wvᵀ + w ⊗ v", "outer(w, v) + outer(w, v) + outer(w, v)"),
        ("w.T @ v + wᵀAv", "w.T @ v + w.T @ A @ v"),
        ("w.T @ v.T", "w.T @ v"),
        ("h(1 - h) ⊙ Xw", "h * (1 - h) * (X @ w)"),
        ("σ(w) σ'(w)", "sigmoid(w) * sigmoid'(w)"),
        ("(A + aI)w", "(A + a * eye(n)) @ w"),
        ("Xᵀ𝟏 + e_k", "X.T @ ones(m) + eye(n)[k]"),
        ("W2_pq w_q + W⁽²⁾_{0,q}v_q", "W2[p, q] * w[q] + W2[0, q] * v[q]"),
        ("dY + dL/dY + ∂c/∂Y + Ȳ", "Y_bar + Y_bar + Y_bar + Y_bar"),
        ("||w|| + ‖w‖² + |a| + ||a| - b|", "norm(w) + sum(w ** 2) + abs(a) + abs(abs(a) - b)"),
        ("e^{-a} + √a + ln a + tanh²(a)", "exp(-a) + sqrt(a) + log(a) + tanh(a) ** 2"),
        ("Σ_{i=1}^m y_i X_i", "sum(y[i] * X[i], i)"),
        ("Σ_{j≠0} w_j", "sum(w[j] for j in range(n) if j != 0)"),
        ("w 𝟏[w > 0] + v[w = 0]", "w * (w > 0) + v * (w == 0)"),
        ("np.sum(G, axis=0, keepdims=True)", "sum(G, axis=0, keepdims=True)"),
        ("G.sum(0) + G.mean(axis=0)", "sum(G, 0) + mean(G, axis=0)"),
        ("np.max(X, 0) + X.max(0) + max(w, 0)", "max(X, axis=0) + max(X, axis=0) + max(w, 0)"),
        ("X.T.dot(y) + dot(X.T, y) + np.dot(a, w)", "X.T @ y + X.T @ y + a * w"),
        ("tr(np.linalg.inv(A)) / X.shape[0]", "trace(inv(A)) / X.shape[0]"),
        ("pinv(A)", "inv(A)"),
        ("np.ones_like(w)[:, np.newaxis].reshape(1, -1)", "reshape(ones((n,))[:, None], (1, -1))"),
        (r"\frac{1}{m}\sum_{i} y_i^2 \cdot \left\|w\right\|", "1 / m * sum(y[i] ** 2 * norm(w), i)"),
        (r"\begin{cases} a & a > 0 \\ 0 & \text{otherwise} \end{cases}", "a if a > 0 else 0"),
    ],
)
def test_a_spelling_has_one_reading(typed, meaning):
    assert read(typed, wrt="c") == meaning


@pytest.mark.parametrize(
    ("equations", "shapes", "typed", "meaning"),
    [
        ("c = a * b * ab", {}, "ab + ba", "ab + b * a"),
        ("c = sigma * z", {}, "σ(z)", "sigma * z"),
        ("c = I * x", {}, "Ix", "I * x"),
        ("c = d * Y", {}, "dY", "d * Y"),
        ("c = dY * Y", {}, "dY", "dY"),
        ("c = x**T", {}, "x^T", "x ** T"),
        ("c = sum(X)", {"X": "T,d"}, "X^T dX X^T", "X.T @ X_bar @ X.T"),
        ("c = e * x", {}, "e^x", "e ** x"),
        ("c = yhat * λ", {}, "lambda ŷ + y_hat", "λ * yhat + yhat"),
    ],
)
def test_a_models_own_name_wins(equations, shapes, typed, meaning):
    assert read(typed, sg.Graph(equations, shapes), "c") == meaning


def test_the_verdict_shows_a_reading_that_could_be_doubted():
    graph = sg.Graph("r = X @ w - y; J = mean(r**2) / 2", {"X": "m,n", "w": "n", "y": "m"})
    assert "Read as 1 / m * X.T @ r." in str(verdict := sg.check(graph, "w", "(1/m) X.T @ r"))
    assert verdict
    assert "Read as w * w." in str(sg.check(graph, "w", "w·w"))
    assert "Read as" not in str(sg.check(graph, "w", "X.T @ r / m"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrt", "formula"),
    [
        ("A", "ḠB"),  # not the product that fits the answer
        ("A", "Ḡ ⊙ Bᵀ"),
        ("B", "A^-1 Ḡ"),
        ("x", "(B ⊙ A)xᵀ"),
    ],
)
def test_no_reading_is_chosen_for_being_right(wrt, formula):
    graph = sg.Graph("G = A @ B + outer(x, x)", {"A": "N,N", "B": "N,N", "x": "N"})
    assert not sg.check(graph, wrt, formula)


def test_a_networks_output_may_be_y_hat():
    assert sg.check("D-K:sigmoid-M", "W2", "(ŷ − y) h_1^T")


@pytest.mark.parametrize("seed", range(12))
def test_plain_python_keeps_its_meaning(seed):
    graph = random_graph(seed)[0]
    for line in re.split("[;\n]", graph.equations):
        text = line.partition("=")[2].replace("^", "**")
        assert read(text, graph) == written(syntax.parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "-a**-b**2 * a",
        "a if(a>0)else 1if not b<=0 and a or b else -b",
        "(w > 0) & (v < 1) | (w == v)",
        "sum(w[ab] * delta(ab, I) * v[I], ab, I)",
        "sum(w [j]  for j in range(1, n)  if 0 <= j - 1 < 2)",
        "einsum('ij,j->i', X, w)[::-1][..., None]  + 1e-3  * 2.",
        "[w, v] @ A . T",
        "a  *  m  +  b",
    ],
)
def test_pythons_odd_corners(text):
    assert read(text, wrt="c") == written(syntax.parse(text))


@pytest.mark.parametrize(
    ("formula", "words", "marked"),
    [
        ("Ȳᵀ Q̄", "unknown name 'Q̄'", "Q̄"),
        ("w_baar", "did you mean", "w_baar"),
        ("np.frob(w)", "unknown function 'frob'", "np.frob(w)"),
        ("w.real", "no other attribute", ".real"),
        ("np.max(w, v)", "maximum(a, b)", "max(w, v)"),
        (r"\bar{Y}^\top \int w", "does not read this LaTeX", r"\int"),
        ("tr(I) w", "nothing tells the size", "I"),
        ("Σ_j w_{j+1}", "range of j", "Σ_j w_{j+1}"),
        ("Ȳᵀ(h − y", "never closed", "("),
        ("w $ v ?", "cannot contain '?'", "?"),
    ],
)
def test_an_error_marks_its_place(formula, words, marked):
    with pytest.raises(ValueError, match=re.escape(words)) as caught:
        sg.check(MODEL, "w", formula)
    shown, marks = (re.sub("[\u0300-\u036f]", "", line) for line in str(caught.value).splitlines()[-2:])
    assert shown[marks.index("^") : len(marks)] == re.sub("[\u0300-\u036f]", "", marked)


@pytest.mark.parametrize(("wrt", "formula"), [(None, "w_bar[∂c/∂w] = w"), ("w[∂c/∂w]", "w")])
def test_a_derivative_is_no_index(wrt, formula):
    with pytest.raises(ValueError, match="cannot be an index"):
        sg.check(MODEL, wrt, formula)


@pytest.mark.parametrize(
    "formula",
    [
        "a" * 20_001,
        "ab" * 500,
        "-" * 9_000 + "a",
        "|" * 9_000,
        "a^" * 9_000 + "a",
        "Σ_i " * 4_000 + "a",
        r"\sqrt" * 3_000 + " a",
        "a_{" * 5_000,
        "a=" * 20 + "a",
        "pinv(" * 30 + "X" + ")" * 30,
        "w" + "ᵀ" * 500,
    ],
    ids=lambda formula: formula[:6],
)
def test_length_and_nesting_are_limited(formula):
    with pytest.raises(ValueError, match=r"at most|too long"):
        read(formula)


PIECES = [*"wvXAaki20_^{}()[]ᵀ'Σ∂/∇|‖⊙⊗=,;:.-I𝟏δed√ ", "⁻¹", r"\frac", r"\bar", " if ", "sum", "np."]


def test_any_text_is_read_or_refused():
    rng = random.Random(0)
    for _ in range(100):
        with suppress(ValueError):
            read("".join(rng.choices(PIECES, k=rng.randint(1, 7))))
