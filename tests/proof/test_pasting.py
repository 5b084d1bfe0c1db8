"""Whatever `derive` prints is read by `check`, and a line that has been changed is not taken for the original."""

import ast
import random
import re

import pytest
from graphs.random_graphs import random_graph
from proof import printed_lines, random_models
from show.exercises import exercise

import symgrad as sg
from symgrad.language.sources import resolve
from symgrad.proof.blocks import BlockQuestion
from symgrad.proof.judging import is_right
from symgrad.proof.question import Question

slow = pytest.mark.slow
PAGES = (printed_lines.in_text, printed_lines.in_markdown, printed_lines.in_latex)
LEAST_SQUARES = sg.Graph("R = Y - W @ X; c = sum(R**2) / 2", {"W": "K,D", "X": "D,N", "Y": "K,N"}, wrt=["W"])
RIDGE = sg.Network("D", [sg.Dense("K", "tanh", dropout=0.4, ridge="lambda", lasso=0.1), sg.Dense(1)], "squared")


def sides(model, line, kind="gradient", wrt=None):
    question = Question(model, wrt, line) if kind == "gradient" else BlockQuestion(model, wrt, line, kind)
    return [question.side(number) for number in range(len(question.line.sides))]


def assert_all_are_right(model, kind="gradient", forms=("matrix", "index")):
    """A line that is read as an earlier one was need not be judged again."""
    model, judged = resolve(model), set()
    derivation = sg.derive(model, kind=kind)
    for form in forms:
        pages = [cut(derivation, form) for cut in PAGES]
        assert pages[0]
        for line in (line for alike in zip(*pages, strict=True) for line in alike):
            for side in sides(model, line, kind):
                if (reading := (side.title, ast.dump(side.tree))) not in judged:
                    assert is_right(side, side.tree), (line, side.read_as)
                    judged.add(reading)


def test_a_small_derivation():
    assert_all_are_right(LEAST_SQUARES)


@slow
@pytest.mark.parametrize("model", ["islr", RIDGE])
def test_networks(model):
    assert_all_are_right(model)


@slow
@pytest.mark.parametrize("seed", [3, 4])
def test_random_graphs(seed):
    assert_all_are_right(random_graph(seed)[0])


@slow
@pytest.mark.parametrize("seed", [1])
def test_random_shifts_and_layouts(seed):
    assert_all_are_right(random_models.graph(seed, stages=1))


@slow
def test_a_random_network():
    rng = random.Random(1)
    layers = [sg.Dense(rng.choice([1, 3, "K"]), rng.choice(["relu", "g", "elu"])), sg.Dense(3, "softmax")]
    assert_all_are_right(sg.Network("D", layers, "cross_entropy"), forms=[rng.choice(["matrix", "index"])])


@slow
@pytest.mark.parametrize("title", ["convolution", "pooling", "word2vec", "differences"])
def test_exercises(title):
    assert_all_are_right(exercise(title))


@slow
def test_a_start_that_only_the_page_states():
    assert sg.check(exercise("two turns back"), "o", "ō = Σ_t z̄′_t·z′_{t−1}")


@slow
def test_a_loop():
    equations = "h = zeros(K)\nfor t in range(T):\n  a = U @ h + x[t]\n  h = tanh(a)\nc = sum(h)"
    assert_all_are_right(sg.Graph(equations, {"U": "K,K", "x": "T,K"}, wrt=["U"]))


@slow
@pytest.mark.parametrize(
    ("equations", "shapes", "kind"),
    [
        ("y = softmax(a)", {"a": "K"}, "jacobian"),
        ("c = sum((W @ X)**2) + trace(A) * sum(W)", {"W": "K,D", "X": "D,N", "A": "K,K"}, "hessian"),
        ("c = (x @ x) / (v @ x)", {"x": "N", "v": "N"}, "hessian"),  # its blocks share a part
    ],
)
def test_blocks(equations, shapes, kind):
    assert_all_are_right(sg.Graph(equations, shapes, wrt=list(shapes)[:1]), kind)


@slow
@pytest.mark.parametrize(
    ("equations", "shapes"),
    [
        ("c = (a * b + ab + a * b * s * (x + 1)) * x", {}),
        ("c = sum(x[2:4]**2) + x[0]**T", {"x": "T"}),
        ("c = A[2] @ v", {"A": "N,N", "v": "N"}),
        ("c = d * sum(W * x)", {"W": "d", "x": "d"}),
        ("c = e @ softmax(I @ x) * delta", {"e": "N", "I": "N,N", "x": "N"}),
        ("c = logdet(Sigma) + sum(Sigma @ x)", {"Sigma": "D,D", "x": "D"}),
        ("c = sum(sigma2 * v_c * xhat**2) * eps", {"sigma2": "N", "v_c": "N", "xhat": "N"}),
    ],
)
def test_names_that_could_be_taken_for_something_else(equations, shapes):
    assert_all_are_right(sg.Graph(equations, shapes, wrt=list(shapes)[-2:] or ["x"]))


@pytest.mark.parametrize(
    "line",
    [
        "−R̄Xᵀ",
        "= −R̄Xᵀ    K × D    2DKN ops",
        "W̄ = −R̄Xᵀ K × D",
        "∂c/∂W = −RXᵀ    by the chain rule",
        "−Σ_n R̄_in·X_jn",
        r"$\bar{W} = -\bar{R}X^{\top}$",
    ],
)
def test_a_line_may_come_with_or_without_its_left_side_and_notes(line):
    assert sg.check(LEAST_SQUARES, "W", line)


@slow
@pytest.mark.parametrize("title", ["stride", "labels", "recurrence"])
def test_a_right_side_says_which_index_is_which(title):
    model = exercise(title)
    for line in printed_lines.in_text(sg.derive(model), "index"):
        if not re.match(r"\s*\S+_\{", line):  # one turn of a loop
            whole = Question(model, None, line)
            assert Question(model, whole.line.wrt, line.rpartition(" = ")[2]).title == whole.title


@slow
@pytest.mark.parametrize("layer", [sg.Attention(1), sg.LSTM(1)])
def test_the_names_and_shapes_of_larger_layers_are_read(layer):
    model = sg.Network((3, 2), [layer, sg.Dense(1)], "squared")
    form = "index" if isinstance(layer, sg.LSTM) else "matrix"
    for line in printed_lines.in_text(sg.derive(model), form):
        if re.match(r"\s*(Ō|c\u0304)", line):
            for side in sides(model, line):
                side.read(side.tree)


def test_each_side_of_a_chain_is_judged():
    assert "Each of the 2 sides is right" in str(sg.check(LEAST_SQUARES, "W", "W̄ = −R̄Xᵀ = (WX − Y)Xᵀ"))
    assert "side 1 of 2" in str(verdict := sg.check(LEAST_SQUARES, "W", "W̄ = R̄Xᵀ = (WX − Y)Xᵀ"))
    assert not verdict and verdict.slip == "sign"


@pytest.mark.parametrize(
    ("wrt", "line", "words"),
    [
        ("W", "∂c/∂W", "very gradient"),
        ("W", "W̄ = ∂c/∂W = dW", "very gradient"),
        ("W", "R̄ = R", "not the gradient for W"),
        ("W", "∂R/∂W = X", "not the gradient for W"),
        (None, "−R̄Xᵀ", "give wrt"),
        ("W", "Σ_rows R̄Xᵀ", "only a network's parameter"),
    ],
)
def test_a_line_that_says_something_else_is_refused(wrt, line, words):
    with pytest.raises(ValueError, match=words):
        sg.check(LEAST_SQUARES, wrt, line)


@slow
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("(1/n²)(Σ_rows ā⁽¹⁾)(Σ_rows xᵀ)", "scaled and added"),
        ("(1/n)(Σ_rows ā⁽¹⁾)xᵀ", "belongs to one row"),
    ],
)
def test_what_holds_only_for_rows_that_are_alike_is_refused(line, words):
    with pytest.raises(ValueError, match=words):
        sg.check("D-K:tanh-1", "W1", line)


@slow
def test_a_batch_needs_its_mean_and_its_penalties():
    for line in ("(1/n) Σ_rows ā⁽¹⁾xᵀ + 2λW⁽¹⁾", "Σ_rows ā⁽¹⁾xᵀ + 2λW⁽¹⁾ + 0.1 sign(W⁽¹⁾)"):
        assert not sg.check(RIDGE, "W1", line)


# Every array is square and of one size, so that no shape gives a change away, and each of these changes the value.
SQUARE = sg.Graph(
    "Z = A @ X; h = tanh(Z @ v) * u; c = sum(h**2) + logdet(X)",
    {"A": "N,N", "X": "N,N", "v": "N", "u": "N"},
    wrt=["A", "X"],
)
CHANGES = [
    (r"(?<=[A-Z⁻])ᵀ", ""),
    (r"⁻ᵀ", "ᵀ"),
    (r" − ", " + "),
    (r" \+ ", " − "),
    (r"²", ""),
    (r" ⊙ ", " ⊘ "),
    (r"2(?=\w)", "3"),
    (r"(?<=[A-Z])\u0304", ""),
    (r"(?<=[A-Z]_)([a-z])([a-z])", r"\2\1"),
    (r"·", "/"),
    (r"δ_\w\w·", ""),
    (r"Z\u0304Xᵀ", "XᵀZ\u0304"),
]


@slow
@pytest.mark.parametrize("form", ["matrix", "index"])
def test_a_changed_line_is_not_accepted(form):
    rng, changed = random.Random(0), []
    for line in printed_lines.in_text(sg.derive(SQUARE), form):
        left, *rights = (re.split(r"\s{4}", part.strip())[0] for part in line.split("= "))
        for right, (pattern, new) in ((right, change) for right in rights for change in CHANGES):
            if found := list(re.finditer(pattern, right)):
                one = rng.choice(found)
                changed.append(f"{left} = {right[: one.start()]}{one.expand(new)}{right[one.end() :]}")
    assert len(changed) > 15
    for line in rng.sample(changed, min(30, len(changed))):
        try:
            (side,) = sides(SQUARE, line)
        except ValueError:
            continue
        assert not is_right(side, side.tree), (line, side.read_as)
