"""`check` on answers with shifts, ranges, look-ups, slices and a loop's turns."""

import pytest
from proof import random_models

import symgrad as sg
from symgrad.ir.equations import Index, Size
from symgrad.language import translate
from symgrad.language.reader.context import expression
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter
from symgrad.proof.prover import Prover
from symgrad.proof.samples import Sampler

LINE = sg.Graph("y[i] = sum(x[i+a] * k[a], a)", {"x": "N", "k": "F"})
IMAGE = sg.Graph("Y[i,j] = sum(X[i+a,j+b] * K[a,b], a, b)", {"X": "H,W", "K": "F,F"})
STRIDE = sg.Graph("y[i] = sum(x[2*i+a] * k[a], a)", {"x": "N", "k": "F"})
STEPS = sg.Graph("y = x[1:] - x[:-1]", {"x": "N"})
MEANS = sg.Graph("m[i] = mean(x[2*i+a] for a in range(2))", {"x": "N"})
POOL = sg.Graph("r = relu(x); m[i] = max(r[2*i+a] for a in range(2))", {"x": "N"})
TOTALS = sg.Graph("y = cumsum(x)", {"x": "N"})
ROWS = sg.Graph("A = E[w]; c = sum(tanh(A))", {"E": "V,K", "w": "T"})
WORD = sg.Graph("p = softmax(U @ v); J = -log(p[o])", {"U": "V,K", "v": "K"})
LOOP = sg.Graph(
    "h = zeros(K)\nfor t in range(T):\n    a = x[t] + U @ h\n    h = tanh(a)\nc = sum(h**2)", {"U": "K,K", "x": "T,K"}
)
NETWORK = sg.Network((7, 1), [sg.Conv(2, 3, "tanh"), sg.MaxPool(2), sg.Dense(1)], "squared")
OUTSIDE = "outside its array counts as 0"


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "method", "outside"),
    [
        (LINE, "x[m]", "sum(y_bar[m-a] * k[a], a)", "proved", True),
        (LINE, "x", "x_bar[m] = sum(y_bar[m-a] * k[a] for a in range(F) if 0 <= m-a < N-F+1)", "proved", False),
        (LINE, "x[m]", "y_bar[i] * k[m-i]", "numerical", True),
        (LINE, "x[m]", "sum(y_bar[m+a-F+1] * k[F-1-a], a)", "numerical", True),
        (LINE, "x[m]", "sum(pad(y_bar, F-1)[m+a] * flip(k)[a], a)", "numerical", False),
        (LINE, "k[a]", "y_bar @ x[a : a+N-F+1]", "proved", False),
        (IMAGE, "X[m,n]", "Y_bar[m-a,n-b] * K[a,b]", "proved", True),
        (IMAGE, "K[a,b]", "Y_bar[i,j] * X[i+a,j+b]", "proved", False),
        (STRIDE, "x[m]", "y_bar[i] * k[m-2*i]", "numerical", True),
        (STRIDE, "x[m]", "sum(y_bar[i] * k[a] * delta(m, 2*i+a), i, a)", "proved", False),
        (LINE, "x[m]", "y_bar[m-a] * k[a] + sum(x[F+1:]) - sum(flip(x[F+1:]))", "numerical", True),
        (STEPS, "x[m]", "y_bar[m-1] - y_bar[m]", "proved", True),
        (STEPS, "x", "pad(y_bar, (1, 0)) - pad(y_bar, (0, 1))", "proved", False),
        (sg.Graph("u = pad(x, (0, 2))", {"x": "N"}), "x[n]", "u_bar[n]", "proved", False),
        (MEANS, "x[n]", "m_bar[n//2] / 2", "numerical", False),
        (TOTALS, "x", "x_bar[m] = y_bar[m] + x_bar[m+1]", "numerical", True),
        (ROWS, "E[v]", "sum(A_bar[t] for t in range(T) if w[t] == v)", "proved", False),
        (ROWS, "E[v,k]", "delta(v, w[t]) * A_bar[t,k]", "proved", False),
        (WORD, "v", "U.T @ p - U[o]", "proved", False),
        (LOOP, "U", "sum(outer(a_bar[t], h[t-1]) for t in range(1, T))", "numerical", False),
        (LOOP, "U", "outer(a_bar[t], h[t-1])", "proved", True),
        (LOOP, "h", "h_bar[t] = U.T @ a_bar[t+1] + (2 * h[t] if t == T-1 else 0)", "proved", True),
        (LOOP, "h[t-1]", "U.T @ a_bar[t]", "numerical", True),
        (LOOP, "a[t]", "(U.T @ a_bar[t+1] + 2 * delta(t, T-1) * h[t]) * (1 - h[t]**2)", "numerical", True),
        (NETWORK, "W1[k,a,c]", "h1_bar[i,k] * g1'(a1[i,k]) * x[i+a,c]", "proved", False),
    ],
)
def test_right_answers(model, wrt, formula, method, outside):
    verdict = sg.check(model, wrt, formula)
    assert verdict, verdict
    assert method == "numerical" or verdict.method == "proved"
    assert (OUTSIDE in str(verdict)) == outside


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "slip", "words"),
    [
        (LINE, "x[m]", "sum(y_bar[m+a-F+1] * k[a], a)", "flip", "put flip(k) for k"),
        (LINE, "k[a]", "y_bar[i] * x[i+F-1-a]", "flip", "gives flip(k_bar)"),
        (IMAGE, "X[m,n]", "Y_bar[m+a,n+b] * K[a,b]", "flip", "put m - a for m + a"),
        (LINE, "x[m]", "y_bar[m-a+1] * k[a]", "off by one", "put m - a for m - a + 1"),
        (LINE, "x[m]", "sum(y_bar[m-a] * k[a] for a in range(F) if m > a)", "off by one", "put m >= a for m > a"),
        (STEPS, "x[m]", "y_bar[m+1] - y_bar[m]", "direction of a shift", "put m - 1 for m + 1"),
        (LOOP, "U", "sum(outer(a_bar[t], h[t-1]) for t in range(2, T))", "off by one", "range(1, T)"),
        (LOOP, "U", "a_bar.T @ h", "off by one", "the gradient has h[t - 1]"),
        (LOOP, "U", "outer(a_bar[T-1], h[T-2])", "missing term", "in the next"),
        (LOOP, "h[t]", "U.T @ a_bar[t+1]", "missing term", "after the loop"),
        (LOOP, "h[t]", "U.T @ a_bar[t+1] + delta(t, T-1) * sin(h[t])", "edge", "except at the last t"),
        (POOL, "r[n]", "m_bar[n//2] * (r[n] == m[n//2])", "ties", "share the bar"),
        (ROWS, "E[v]", "max(A_bar[t] * (w[t] == v) for t in range(T))", None, "w = ["),
        (MEANS, "x", "reshape(outer(m_bar, ones(2)), (N,)) / 2", "wrong shape", "does not fit where N = "),
    ],
)
def test_wrong_answers(model, wrt, formula, slip, words):
    verdict = sg.check(model, wrt, formula)
    assert not verdict
    assert verdict.slip == slip
    assert words in str(verdict)
    assert not verdict.mended or sg.check(model, wrt, verdict.mended)


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "words"),
    [
        (ROWS, "w", "w", "no gradient"),
        (ROWS, "E[v]", "A_bar[E[0,0]]", "E cannot be an index"),
        (LOOP, "a[t]", "a_bar[t]", "the very gradient"),
        (LOOP, "a[t]", "a_bar[t+1] + a_bar[t-1]", "the very gradient"),
        (LOOP, "a[t]", "sum(a_bar[t+1] for t in range(T))", "the very gradient"),
    ],
)
def test_refusals(model, wrt, formula, words):
    with pytest.raises(ValueError, match=words):
        sg.check(model, wrt, formula)


def test_a_formula_that_needs_a_longer_array_says_so():
    verdict = sg.check(sg.Graph("c = sum(x**2)", {"x": "N"}), "x", "2 * concatenate([x[:7], x[7:]])")
    assert verdict
    assert "N of at least 8" in str(verdict)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))])
def test_every_printed_formula_is_judged_right(seed):
    graph = random_models.graph(seed)
    derivation = sg.derive(graph)
    for name in (check.name.split("∂")[-1] for check in sg.verify(graph, compiled=False)):
        verdict = sg.check(graph, name, derivation.formula(name))
        assert verdict, verdict


# Each group holds formulas in i that are equal, or that differ only at an edge or in how they reduce.
NEAR_MISSES = [
    ["u[i-1]", "exp(x[i-1])", "(exp(x[i-1]) if i > 0 else 0)", "(exp(x[i-1]) if i > 1 else 0)", "u[i]", "u[i+1]"],
    ["sum(u[i+a] for a in range(2))", "u[i] + u[i+1]", "exp(x[i]) + exp(x[i+1])", "sum(u[i-a] for a in range(2))"],
    ["sum(x)", "sum(x[j+1] for j in range(N))", "sum(x[1:])", "min(x)", "prod(x)", "max(x)", "sum(x[w])"],
    ["sum(u[j] for j in range(N) if j == i+1)", "exp(x[i+1])", "u[i+1]", "sum(exp(x[j]) * (j == i+1), j)"],
    [
        "sum(exp(x[j]) * (j == 3), j)",
        "sum(exp(x[j+3]) * (j == 0) for j in range(N))",
        "sum(1 for j in range(N) if j < i)",
    ],
    ["s[i]", "s[i-1] + x[i]", "x[i]", "s[i-1]", "sum(x[j] for j in range(N) if j <= i)", "s[i+1] - x[i+1]"],
    ["sum(exp(x[j]) * (j == w[0]), j)", "u[w[0]]", "sum(exp(x[j]) for j in range(N - 1) if j == w[0])"],
    ["(i == N-1) * u[i]", "(i == N-1) * u[N-1]", "(i >= N-1) * u[i]", "(i <= N-1) * u[i]", "(i < N-1) * u[i]", "u[i]"],
    ["max(x[j] for j in range(N) if j <= i)", "logsumexp(x[j] for j in range(N) if j <= i)", "logsumexp(x)", "max(x)"],
]


@pytest.mark.parametrize("group", NEAR_MISSES)
def test_only_equal_formulas_are_proved_equal(group):
    model = program = translate.program(
        sg.Graph("u = exp(x); s = cumsum(x); c = u @ s + sum(x[w])", {"x": "N", "w": 3})
    )
    i = Index("i", Size("N"))
    names = [f"f{n}" for n in range(len(group))]
    for name, text in zip(names, group):
        program = expression(program, text, name, indices=[i])
    sampler = Sampler(model)
    points = [sampler.point(symbols={Size("N"): size}) for size in (2, 2, 2, 3, 5)]
    runs = [Interpreter(Floats(), point.symbols).run(program.steps, point.arrays) for point in points]
    for n, one in enumerate(names):
        for other in names[:n]:
            prover = Prover(program, model=model)
            if prover.equal(prover.value(one, i), prover.value(other, i)):
                assert all(run[one] == pytest.approx(run[other]) for run in runs), (one, other)
