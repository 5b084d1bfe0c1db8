"""Printed answers read as a person would write them, however the exercise is spelt, and each is true."""

import random

import pytest
from show.exercises import exercise
from show.test_literally import assert_true

import symgrad as sg
from symgrad.show import chain, passes
from symgrad.show.simplifying import normalising
from symgrad.show.simplifying.simplifier import Simplifier

DATA, CLASSES, SQUARE = "X=N,D w=D y=N", "a=K t=K:onehot", "X=N,N"
LOGISTIC = "h = sigmoid(X @ w); J = -mean(y*log(h) + (1-y)*log(1-h))"
SOFTMAX = "y = softmax(a); E = -t @ log(y)"
LAYER = "mu = mean(x); v = mean((x - mu)**2); s = sqrt(v + eps); xhat = (x - mu)/s"
BATCH = "mu = mean(X, axis=0); s = sqrt(mean((X - mu)**2, axis=0) + eps); Xhat = (X - mu)/s"
COMPACT = "(x̂̄ − mean(x̂̄) − x̂·mean(x̂̄ ⊙ x̂))"
ROSENBROCK = "f = 100*(x[1] - x[0]**2)**2 + (1 - x[0])**2"


def graph(equations, shapes="", wrt="", **options):
    return sg.Graph(equations, dict(each.split("=") for each in shapes.split()), wrt.split() or None, **options)


def sides(page):
    """Each side of each line, by itself."""
    lines = (line.strip().split("    ")[0] for line in page.splitlines() if line.startswith("  "))
    return {side.strip() for line in lines for side in f" {line}".split(" = ")}


def case(equations, shapes, wrt, gradient=(), hessian=(), index=(), *, quick=False):
    expected = {("gradient", "matrix"): gradient, ("hessian", "matrix"): hessian, ("gradient", "index"): index}
    expected = {key: {found} if isinstance(found, str) else set(found) for key, found in expected.items() if found}
    return pytest.param((equations, shapes, wrt), expected, id=equations, marks=[] if quick else pytest.mark.slow)


KEYS = [
    case(LOGISTIC, DATA, "w", "Xᵀ(h − y)/N", "Xᵀ diag(h ⊙ (1 − h)) X/N", quick=True),
    case(
        SOFTMAX,
        CLASSES,
        "a",
        ["(diag(y) − yyᵀ)ȳ", "(𝟏ᵀt)y − t", "y − t"],
        "diag(y) − yyᵀ",
        ["Σ_k ȳ_k·y_k·(δ_kj − y_j)", "y_j − t_j"],
        quick=True,
    ),
    case("c = log(abs(det(X)))", SQUARE, "", "X⁻ᵀ", quick=True),
    case("p = exp(-x^2/2) / sqrt(2*pi)", "", "", "−x exp(−½x²)/√(2π)", quick=True),
    case("c = x @ A @ x / 2", "x=N A=N,N:symmetric", "x", "Ax", "A", "Σ_n A_in·x_n", quick=True),
    case(LAYER, "x=D", "x", f"{COMPACT}/s", quick=True),
    case(BATCH, "X=N,D", "X", "(X̂̄ − mean_columns(X̂̄) − X̂ ⊙ mean_columns(X̂̄ ⊙ X̂)) ⊘ s", quick=True),
    case("p = softmax(U @ v); J = -log(p[o])", "U=V,D v=D o=", "v", "Uᵀ(p − e_o)", quick=True),
    case("J = -log(softmax(U @ v_c)[o])", "U=V,D v_c=D o=", "v_c", ["v̄_c", "Uᵀ(softmax(Uv_c) − e_o)"], quick=True),
    # The same exercises, spelt otherwise.
    case(
        "z = X @ theta + b; p = sigmoid(z); L = -sum((1-t)*log(1-p) + t*log(p))",
        "X=N,D theta=D t=N",
        "theta b",
        ["Xᵀ(p − t)", "𝟏ᵀ(p − t)"],
        "Xᵀ diag(p ⊙ (1 − p)) X",
    ),
    case("h = 1/(1 + exp(-X @ w)); J = -(y @ log(h) + (1-y) @ log(1-h))/N", DATA, "w", "Xᵀ(h − y)/N"),
    case(
        "J = -y @ log(sigmoid(X @ w)) - (1-y) @ log(1 - sigmoid(X @ w))",
        DATA,
        "w",
        "Xᵀ(sigmoid(Xw) − y)",
        "Xᵀ diag(sigmoid(Xw) ⊙ (1 − sigmoid(Xw))) X",
    ),
    case("h[n] = sigmoid(X[n] @ w); l = sum(y[n]*log(h[n]) + (1-y[n])*log(1-h[n]), n)", DATA, "w", "Xᵀ(y − h)"),
    case(
        "P = softmax(X @ W + b, axis=1); J = -sum(Y * log(P))/N",
        "X=N,D W=D,K b=K Y=N,K:onehot",
        "W b",
        ["Xᵀ(P − Y)/N", "(P − Y)ᵀ𝟏/N"],
        "(1/N) Σ_n X_n X_nᵀ ⊗ (diag(P_n) − P_n P_nᵀ)",
    ),
    case("e = exp(a); y = e/sum(e); E = -sum(log(y)*t)", "a=K t=K:probabilities", "a", "y − t", "diag(y) − yyᵀ"),
    case("y[k] = exp(a[k])/sum(exp(a[j]), j); E = -t @ log(y)", CLASSES, "a", ["(diag(y) − yyᵀ)ȳ", "y − t"]),
    case("y = softmax(a/tau); E = -t @ log(y)", CLASSES, "a", "(y − t)/τ", index="Σ_k ȳ_k·y_k·(δ_kj − y_j)/τ"),
    case("y = softmax(a); E = -log(t @ y)", CLASSES, "a", "y − t"),
    case("A = B @ X; d = abs(det(A)); c = -2*log(d)", "X=N,N B=N,N", "X", "−2A⁻ᵀ"),
    case("c = trace(X.T @ A @ X)", "X=N,K A=N,N:symmetric", "X", "2AX", "2A ⊗ I"),
    case("P = inv(S); c = x @ P @ x", "x=N S=N,N:symmetric", "", ["2Px", "−PxxᵀP"]),
    case("xhat = (x - mean(x))/sqrt(var(x) + eps)", "x=D", "x", f"{COMPACT}/√(mean((x − mean(x))²) + ε)"),
    case("mu = mean(x); s = std(x); xhat = (x - mu)/s; c = sum(tanh(xhat))", "x=5", "x", f"{COMPACT}/s"),
    case(
        "mu = sum(X, axis=0)/N; C = X - mu; Q = C**2; v = sum(Q, axis=0)/N; s = sqrt(v + eps); r = 1/s; Z = C*r",
        "X=N,D",
        "X",
        "r ⊙ (Z̄ − mean_columns(Z̄) − Z ⊙ mean_columns(Z̄ ⊙ Z))",
    ),
    case(
        "C = X - mean(X, axis=2, keepdims=True); s = sqrt(mean(C**2, axis=2, keepdims=True) + eps); Z = C/s",
        "X=B,T,D",
        "X",
        "(Z̄_i − mean_rows(Z̄_i) − Z_i ⊙ mean_rows(Z̄_i ⊙ Z_i)) ⊘ s_i",
    ),
    # The rest of the syllabus.
    case("J = sum((X @ w - y)**2)/2 + lambda*w@w/2", DATA, "w", "Xᵀ(Xw − y) + λw", "XᵀX + λI"),
    case("p = exp(-(x-mu)^2/(2*sigma^2))/(sigma*sqrt(2*pi))", "", "mu", "p(x − μ)/σ²"),
    case("l = -N*log(2*pi*sigma2)/2 - sum((x-mu)**2)/(2*sigma2)", "x=N", "mu", "𝟏ᵀ(x − μ)/σ²"),
    case("r = x - mu; l = -logdet(S)/2 - r @ inv(S) @ r/2", "x=D mu=D S=D,D:symmetric", "mu S", "½(S⁻¹rrᵀS⁻¹ − S⁻¹)"),
    case("c = (x @ A @ x)/(x @ x)", "x=N A=N,N:symmetric", "x", "2(Ax − cx)/‖x‖²"),
    case("y = x/norm(x)", "x=N", "", "(ȳ − (yᵀȳ)y)/‖x‖"),
    case("c = trace(kron(X, X))", SQUARE, "", ["tr(X ⊗ X)", "2 tr(X) I"]),
    case("c = trace(expm(X))", SQUARE, "", "expm(X)ᵀ"),
    case("c = sum(A * expm(X))", "X=N,N A=N,N", "X", "expm([Xᵀ, A; 0, Xᵀ])_{0:N,N:2N}"),
    case("c = trace(matrix_power(X, 3))", SQUARE, "", ["tr(X³)", "3(Xᵀ)²"]),
    case("J = mean(max(0, 1 - y*(X @ w)))", DATA, "w", "−Xᵀ(y ⊙ step(1 − y ⊙ (Xw)))/N"),
    case("c = sum(where(abs(r) < 1, r**2/2, abs(r) - 1/2))", "r=N", "", "(r if |r| < 1, else sign(r))"),
    case("q = softmax(z); c = sum(p*log(p/q))", "p=K:probabilities z=K", "z", "q − p"),
    case("p = softmax(z); H = -sum(p*log(p))", "z=K", "", "p ⊙ (pᵀ log(p) − log(p))"),
    case("A = softmax(S, axis=1); O = A @ V", "S=N,M V=M,D", "S", "(diag(A_i) − A_i A_iᵀ)Ā_i"),
    case(
        ROSENBROCK,
        "x=2",
        "",
        "[−2(1 − x_0) − 400x_0 (x_1 − x_0²); 200(x_1 − x_0²)]",
        "[1200x_0² − 400x_1 + 2, −400x_0; −400x_0, 200]",
    ),
    case(
        "h = zeros(K); c = 0\nfor t in range(T):\n h = tanh(x[t] + U @ h); p = softmax(V @ h); c = c - y[t] @ log(p)",
        "x=T,K U=K,K V=C,K y=T,C:onehot",
        "V U",
        "Σ_t (p_t − y_t)h_tᵀ",
    ),
]


@pytest.mark.parametrize(("declared", "expected"), KEYS)
def test_keys(declared, expected):
    model = graph(*declared)
    for (kind, form), wanted in expected.items():
        assert wanted <= sides(sg.derive(model, kind).text(form))
    for kind in {kind for kind, _ in expected}:
        report = sg.verify(model, kind=kind, compiled=False)
        assert report, report


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("convolution", {"Σ_{i,j} Ȳ_ij·X_{i+a,j+b}", "Σ_{a,b: 0≤m−a<H−F+1, 0≤n−b<W−F+1} Ȳ_{m−a,n−b}·K_ab"}),
        ("recurrence", {"h̄_{t−1}", "Uᵀā_t", "Σ_t ā_t h_{t−1}ᵀ"}),
    ],
)
def test_shifts_and_loops(title, expected):
    assert expected <= sides(str(sg.derive(exercise(title))))
    assert_true(exercise(title))


@pytest.mark.parametrize("equations", [BATCH, BATCH.replace("axis=0", "axis=1, keepdims=True")])
def test_means_and_broadcasts_are_true_as_numpy_reads_them(equations):
    assert_true(graph(equations + "; Y = g*Xhat + b", "X=N,D g=D b=D"))


def test_a_property_is_noted_where_it_is_used_and_nowhere_else():
    noted = [line for line in str(sg.derive(graph(SOFTMAX, CLASSES))).splitlines() if "sums to" in line]
    assert [" ".join(line.split()) for line in noted] == ["= y − t K × 1 as t sums to 1"]
    assert "y − t" not in sides(str(sg.derive(graph(SOFTMAX, "a=K t=K"))))
    assert "as A is symmetric" in str(sg.derive(graph("c = x @ A @ x", "x=N A=N,N:symmetric"), "hessian"))
    page = str(sg.derive(graph("c = x @ A @ y", "x=N y=N A=N,N:symmetric", "x")))
    assert "A is symmetric." in page and "as A" not in page


@pytest.mark.parametrize("factor", ["i", "x[i]", "(1 if i > 0 else 0)"])
def test_no_name_is_divided_by_what_may_be_zero(factor):
    assert_true(
        graph(
            f"z[i] = {factor} * exp(y[i])/sum(exp(y)); r[i] = {factor} * sqrt(y[i]); c = z @ r",
            "y=N" + " x=N" * ("x" in factor),
        )
    )


def test_a_network_shows_the_way_to_its_residual():
    derivation = sg.derive(sg.Network("D", [sg.LayerNorm(), sg.Dense("K", "softmax")], "cross_entropy"))
    assert {"(diag(f) − ffᵀ)f̄", "f − y"} <= sides(page := derivation.text())
    assert "as y sums to 1" in page and "Σ_k f̄_k·f_k·(δ_kj − f_j)" in sides(derivation.text("index"))


def test_a_given_bar_and_an_abstract_function():
    ratio = sg.derive(graph("w = u/v", upstream=True))
    assert {"w̄/v", "−w̄u/v²"} <= sides(ratio.text()) and "w̄·∂w/∂u" in sides(ratio.text("index"))
    assert "b̄g′(a)" in sides(str(sg.derive(graph("a = g(x); b = g(a); z = g(b)"))))


def test_lettering():
    derivation = sg.derive(graph("xhat = v_c/sqrt(sigma2 + eps); theta_tilde = W_hh @ xhat", "v_c=D W_hh=D,D"))
    assert {"x̂", "x̂̄", "v_c/√(σ² + ε)", "v̄_c", "σ̄²", "W̄_hh", "θ̃"} <= sides(derivation.text())
    assert "v̄_{c,i}" in sides(derivation.text("index"))
    assert all(part in derivation.latex() for part in (r"\bar{\hat{x}}", r"\bar{v}_{c}", r"\tilde{\theta}"))
    assert "σ₁σ₂" in sides(str(sg.derive(graph("c = sigma1*sigma2"))))
    assert "v̄_c" not in sides(str(sg.derive(graph("c = v @ v_c", "v=D v_c=D"))))


def test_pi_stays_exact_in_a_formula():
    assert "sqrt(2 * pi)" in sg.derive(graph("p = exp(-x^2/2)/sqrt(2*pi)")).formula("x")


@pytest.mark.parametrize("model", ["islr", pytest.param("mlpr", marks=pytest.mark.slow)])
def test_only_verify_speaks_of_the_lecture(model):
    derivation = sg.derive(model)
    pages = [write(form) for write in (derivation.text, derivation.latex) for form in ("matrix", "index")]
    assert not any("lecture" in page for page in (*pages, derivation.markdown(), derivation.html()))
    assert "worked from its rules" in str(sg.verify(model, compiled=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "declared"),
    [
        (passes, "with_jacobian", (SOFTMAX, CLASSES, "a")),
        (chain, "common", (SOFTMAX, CLASSES, "a")),
        (normalising, "compact", (LAYER, "x=D", "x")),
    ],
)
def test_verify_notices_a_false_step(monkeypatch, owner, name, declared):
    true = getattr(owner, name)

    def false(*arguments, **options):
        found = true(*arguments, **options)
        return found if found == arguments[0] else 2 * found

    monkeypatch.setattr(owner, name, false)
    assert not sg.verify(graph(*declared), compiled=False)


def test_verify_notices_a_property_that_was_not_declared(monkeypatch):
    true = Simplifier.__init__
    monkeypatch.setattr(Simplifier, "__init__", lambda *arguments: true(*arguments[:-1], {"t": "onehot"}))
    assert not sg.verify(graph(SOFTMAX, "a=K t=K", "a"), compiled=False)


VECTORS = [
    "{u} - mean({u})",
    "{u}/sqrt(mean({u}**2) + 1)",
    "({u} - mean({v}))/sqrt(var({u}) + 1)",
    "{u}/(2 + {v} @ {v})",
    "softmax({u})",
    "sigmoid({u})",
    "{u}*(1 - {v})",
    "{u}*{v} - {v}*t",
    "S @ {u} + {v} @ S",
    "{u}*sum(p*{v})",
    "t*(t @ {u})",
    "max(0, 1 - {u}*{v})",
]
COSTS = ["-p @ log(softmax({u}))", "{u} @ S @ {v}", "sum(({u} - {v})**2)", "t @ log(sigmoid({u})) + sum({v})", "{u}"]


def random_exercise(seed):
    """One that gives the rules something to do."""
    rng, names, lines = random.Random(seed), ["x", "x", "w"], []
    for name, choices in zip("abec", [VECTORS] * 3 + [COSTS]):
        lines.append(f"{name} = {rng.choice(choices).format(u=names[-1], v=rng.choice(names))}")
        names.append(name)
    size, equations = rng.choice(["K", "3"]), "; ".join(lines)
    shapes = {"x": "K", "w": "K", "t": "K:onehot", "p": "K:probabilities", "S": "K,K:symmetric"}
    used = set("".join(c if c.isalpha() else " " for c in equations).split())
    return sg.Graph(equations, {name: shape.replace("K", size) for name, shape in shapes.items() if name in used})


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_simplified_lines_of_random_exercises_are_true(seed):
    report = sg.verify(random_exercise(seed), compiled=False)
    assert report, report
