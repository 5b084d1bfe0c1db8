"""What `check` says of a wrong answer is true, and is no more than a hint."""

import ast
import copy
import random
import re

import pytest
from graphs.random_graphs import random_graph
from proof import random_models

import symgrad as sg
from symgrad.proof.hints.trees import nodes_of, replaced
from symgrad.proof.notation import written

SQUARES = sg.Graph("r = X @ theta - y; c = r @ r / 2", {"X": "N,D", "theta": "D", "y": "N"})
ONE_LINE = sg.Graph("c = sum((X @ theta - y)**2) / 2", SQUARES.shapes)
RIDGE = sg.Graph("r = X @ w - y; c = mean(r**2) + lam * w @ w", {"X": "N,D", "w": "D", "y": "N"})
NORM = sg.Graph("mu = mean(x); d = x - mu; s = sqrt(mean(d**2) + eps); xhat = d / s", {"x": "N"})
SHORT_NORM = sg.Graph("s = std(x); xhat = (x - mean(x)) / s", {"x": "N"})
LOGISTIC = sg.Graph("h = sigmoid(X @ w); J = -mean(y*log(h) + (1-y)*log(1-h))", RIDGE.shapes)
LAYERS = sg.Graph(
    "a = W @ x + b; h = tanh(a); f = V @ h; c = sum((f - y)**2) / 2",
    {"W": "K,D", "x": "D", "b": "K", "V": "M,K", "y": "M"},
)
ABSTRACT = sg.Graph("y = W @ x; z = g(y); c = sum(z**2) / 2", {"W": "K,D", "x": "D"})
QUOTIENT = sg.Graph("w = u / v", upstream=True)
STATES = "H = zeros((T + 1, K))\nfor t in range(T):\n  a = U @ H[t] + x[t]\n  H[t + 1] = tanh(a)\nc = sum(H**2)"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("model", "wrt", "formula", "slip", "words"),
    [
        (SQUARES, "theta", "X.T @ X @ theta", "missing term", "only where y is 0"),
        (ONE_LINE, "theta", "X.T @ X @ theta", "missing term", "a term is missing"),
        slow(ONE_LINE, "theta", "-X.T @ y", "missing term", "a term is missing"),
        (RIDGE, "w", "2 * X.T @ r / N", "missing term", "each use of w"),
        (NORM, "x", "(xhat_bar - mean(xhat_bar)) / s", "missing term", "from the line for s"),
        slow(SHORT_NORM, "x", "(xhat_bar - mean(xhat_bar)) / s", "missing term", "from the line for s"),
        slow(NORM, "x", "xhat_bar / s", "missing term", "more than one term"),
        slow(NORM, "x", "(xhat_bar - xhat * mean(xhat_bar * xhat)) / s", "missing term", "from the line for mu"),
        slow(NORM, "x", "xhat_bar - mean(xhat_bar) - xhat * mean(xhat_bar * xhat)", "missing factor", "1/s"),
        slow(NORM, "x", "(xhat_bar - mean(xhat_bar) - mean(xhat_bar * xhat)) / s", "missing factor", "factor xhat"),
        slow(LOGISTIC, "w", "X.T @ h / N", "missing term", "y is 0"),
        slow(LOGISTIC, "w", "-X.T @ y / N", "missing term", "only the part that has y"),
        slow(LOGISTIC, "w", "X.T @ ((h - y) * h * (1 - h)) / N", "extra factor", "h and 1 - h"),
        (SQUARES, "theta", "X.T @ r + theta", "extra term", "the term theta"),
        (SQUARES, "theta", "X.T @ (r - y)", "extra term", "the term y"),
        (RIDGE, "w", "2 * X.T @ r / N + lam * w", "constant factor", "the term lam * w lacks the factor 2"),
        slow(RIDGE, "w", "2 * X.T @ r + 2 * lam * w", "constant factor", "1/N"),
        (SQUARES, "theta", "r", "missing factor", "product with X"),
        slow(LAYERS, "b", "-h_bar", "missing factor", "the factor h**2 - 1"),
        slow(LAYERS, "a", "h_bar * (1 - a**2)", "wrong name", "a stands where"),
        (ABSTRACT, "x", "W.T @ (z * g(y))", "prime", "its derivative"),
        (ABSTRACT, "x", "W.T @ z", "missing factor", "g'(y)"),
        (QUOTIENT, "u", "1 / v", "missing factor", "w_bar"),
        (sg.Graph("c = sum(2**x)", {"x": "N"}), "x", "2**x", "constant factor", "about 0.693147"),
        (sg.Graph("c = logdet(A)", {"A": "N,N"}), "A", "-(A^-1).T", "sign", "negative"),
        (LAYERS, "a", "h_bar * (1 - h)**2", None, "right up to h_bar, and wrong in the step from h_bar to a_bar"),
        slow(LAYERS, "W", "outer((V.T @ (f - y)) * cos(h), x)", None, "(your V.T @ (f - y) is h_bar)"),
        slow(LAYERS, "W", "outer(h_bar * h, sin(x))", None, "from h_bar through a_bar to W_bar"),
        slow(LAYERS, "W", "outer(sin(a), x)", None, "sin(a), which stands for a_bar"),
        slow(LAYERS, "W[k,j]", "sum(V[m,k] * f_bar[m], m) * cos(h[k]) * x[j]", None, "right up to h_bar"),
        slow(LAYERS, "V", "outer(f, a_bar)", None, "does not pass through a_bar"),
        slow(RIDGE, "w", "X.T @ r_bar + lam * sin(w)", None, "The mistake is in what comes along the other paths"),
    ],
)
def test_a_hint(model, wrt, formula, slip, words):
    verdict = sg.check(model, wrt, formula)
    assert not verdict and verdict.slip == slip, verdict
    assert words in verdict.hint and verdict.hint in str(verdict).replace("\n  ", "\n")
    if verdict.mended:
        assert sg.check(model, wrt, verdict.mended)
        assert verdict.mended not in verdict.hint


@pytest.mark.parametrize(
    ("equations", "formula"),
    [
        # The change would mend the formula at ordinary points, but not beyond the threshold.
        ("c = sum(x**2 if abs(x) < 500 else x)", "-2 * x"),
        ("c = sum(x**2 if abs(x) < 500 else x)", "2 * x + x**3"),
        ("c = sum(x**2)", "0 * x"),
    ],
)
def test_a_hint_that_would_not_suffice_is_not_given(equations, formula):
    verdict = sg.check(sg.Graph(equations, {"x": "N"}), "x", formula)
    assert not verdict and verdict.slip is None


@pytest.mark.slow
def test_a_factor_is_missed_in_a_hessian_too():
    verdict = sg.check(LOGISTIC, "w", "X.T @ diag(h) @ X / N", kind="hessian")
    assert "lacks the factor 1 - h" in verdict.hint and sg.check(LOGISTIC, "w", verdict.mended, kind="hessian")


@pytest.mark.slow
def test_working_is_judged_line_by_line():
    working = "f_bar = f - y; h_bar = V.T @ f_bar\na_bar = {}\n  = h_bar * (1 - h**2); W_bar = outer(a_bar, x)"
    verdict = sg.check(LAYERS, "W", working.format("h_bar - h_bar * h**2"))
    assert verdict and "Each of the 4 lines" in str(verdict)
    verdict = sg.check(LAYERS, "W", working.format("-h_bar * (1 - h**2)"))
    assert verdict.slip == "sign" and "right up to ∂c/∂h. This is line 3 of 4" in str(verdict)
    assert sg.check(LAYERS, None, verdict.mended)
    for line in ("d = f - y", "h = tanh(a)"):
        with pytest.raises(ValueError, match="line 1 of the working"):
            sg.check(LAYERS, "f", f"{line}; f_bar = f - y")
    with pytest.raises(ValueError, match="at most 30 lines"):
        sg.check(LAYERS, "f", "f_bar = f - y;" * 31)


def test_a_row_is_right_with_a_remark():
    column = sg.Graph("c = sum(x * y)", {"x": "N,1", "y": "N,1"})
    for verdict in (
        *(sg.check(SQUARES, "theta", row) for row in ("r[None, :] @ X", "rᵀX")),
        sg.check(column, "x", "y.T"),
    ):
        assert verdict and "numerator layout" in str(verdict)
    for verdict in (sg.check(SQUARES, "theta", "X.T @ r"), sg.check(SQUARES, "theta", "X.T @ r[:, None]")):
        assert verdict and "layout" not in str(verdict)
    assert not sg.check(SQUARES, "theta", "-r[None, :] @ X")


@pytest.mark.parametrize("sizes", [("N", "N"), ("M", "N")])
def test_a_transposed_matrix_is_wrong(sizes):
    graph = sg.Graph("c = u @ A @ v", {"A": sizes, "u": sizes[0], "v": sizes[1]})
    verdict = sg.check(graph, "A", "outer(u, v).T")
    assert not verdict and "transpose" in verdict.hint


def test_a_given_bar_and_an_abstract_function_are_judged():
    assert sg.check(QUOTIENT, "v", "-w_bar * u / v**2").method == "proved"
    assert "∂L/∂x" in str(sg.check(sg.Graph("c = x**2", upstream=True), "x", "2 * x * c_bar"))
    assert sg.check(ABSTRACT, "W", "outer(z * g'(y), x)").method == "proved"
    assert sg.check(ABSTRACT, "y", "diag(g'(y)**2 + z * g''(y))", kind="hessian")
    with pytest.raises(ValueError, match="unknown function"):
        sg.check(ABSTRACT, "x", "W.T @ h'(y)")


@pytest.mark.parametrize("turns", [slow("T"), slow("4")])
def test_an_index_may_run_over_the_turns_and_over_one_state_more(turns):
    graph = sg.Graph(STATES.replace("T", turns), {"U": "K,K", "x": f"{turns},K"})
    assert sg.check(graph, "U", "sum(outer(a_bar[t], H[t]), t)")
    assert sg.check(graph, "U", "outer(a_bar[t], H[t + 1])").slip == "off by one"
    assert sg.check(graph, "U", "outer(a_bar[t], U[t])").method == "shape"


def mutations(tree, names):
    """Each kind of change to a right formula, at each place where it can be made."""
    for node in nodes_of(tree):
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
                yield "lose a term", node, left
                yield "sign", node, ast.BinOp(left, ast.Sub() if isinstance(op, ast.Add) else ast.Add(), right)
            case ast.BinOp(left, ast.Mult() | ast.MatMult() as op, right):
                yield from (("lose a factor", node, kept) for kept in (left, right))
                yield "swap", node, ast.BinOp(right, op, left)
            case ast.Name():
                yield "transpose", node, ast.Attribute(node, "T")
                yield from (("rename", node, ast.Name(name)) for name in names)
        if not isinstance(node, ast.Compare | ast.GeneratorExp | ast.List | ast.Tuple | ast.Constant):
            yield "bend", node, ast.Call(ast.Name("arctan"), [node], [])
            yield "add a term", node, ast.BinOp(node, ast.Add(), ast.Call(ast.Name("cos"), [copy.deepcopy(node)], []))
    yield "scale", tree, ast.BinOp(ast.Constant(3), ast.Mult(), tree)


def mutated_answers(seed):
    rng = random.Random(seed)
    graph = random_models.graph(seed, 1) if seed % 3 == 2 else random_graph(seed)[0]
    derivation = sg.derive(graph)
    name = rng.choice(graph.wrt)
    left, _, right = derivation.formula(name).rpartition(" = ")
    tree = ast.parse(right, mode="eval").body
    by_kind = {}
    for kind, node, new in mutations(tree, list(graph.shapes)):
        by_kind.setdefault(kind, []).append(replaced(tree, {node: new}))
    for kind in rng.sample(sorted(by_kind), min(3, len(by_kind))):
        yield graph, name, kind, f"{left} = " * bool(left) + written(rng.choice(by_kind[kind]))


@pytest.mark.parametrize("seed", [11, *map(slow, (1, 5, 8, 12, 14, 17, 23, 28, 29, 31))])
def test_every_hint_mends_a_mutated_answer(seed):
    for graph, name, kind, formula in mutated_answers(seed):
        try:
            verdict = sg.check(graph, name, formula)
        except ValueError:
            continue
        if verdict:
            continue
        if verdict.mended:
            assert sg.check(graph, name, verdict.mended), (formula, verdict)
        elif verdict.slip in ("missing term", "missing factor"):
            # What is lacking cannot always be written, but then something was taken away.
            assert kind.startswith("lose"), (formula, verdict)
        if declared := dict(re.findall(r'"(\w+)": "([^"]+)"', verdict.hint or "")):
            assert sg.check(sg.Graph(graph.equations, {**graph.shapes, **declared}), name, formula)
        if kind in ("add a term", "scale", "sign", "transpose"):
            assert verdict.slip not in (None, "wrong shape"), (formula, verdict)


@pytest.mark.parametrize("name", ["steps", "trial", "self"])
def test_an_input_of_any_name_has_its_hint(name):
    graph = sg.Graph(f"c = sum({name} * w**2 + w)", {name: "N", "w": "N"})
    assert sg.check(graph, "w", "ones(N)").slip == "missing term"
