import pickle
import re

import pytest
from graphs.costs import COSTS
from hypothesis import given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad.calculus.primitives import abstract
from symgrad.ir.equations import Index, Size
from symgrad.language import sources
from symgrad.language.reader.context import expression
from symgrad.language.reader.tensors import Mismatch
from symgrad.language.translate import program

SHAPES = {"A": "M,N", "B": "M,P", "S": "N,N", "x": "N", "u": "M", "F": "2,3"}


def test_equal_graphs_are_equal_however_they_are_spelt():
    graph = sg.Graph("R = Y - W @ X; c = sum(R**2)", shapes={"W": "K,D", "X": "D,3", "Y": "K, 3"})
    same = sg.Graph(
        "\n  R = Y -  W @ X  # the residual; of each row\n\n  c = sum(R**2);",
        shapes={"Y": ("K", 3), "X": "(D, 3)", "W": ["K", "D"]},
        wrt="Y, W, X",
    )
    assert graph == same == pickle.loads(pickle.dumps(graph)) == sources.from_dict(graph.to_dict())
    assert hash(graph) == hash(same)
    assert graph != sg.Graph(graph.equations, graph.shapes, wrt=["W"])


def test_a_line_goes_on_inside_brackets():
    assert sg.Graph("c = sum(x *\n x)", {"x": 3}).equations == "c = sum(x * x)"


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("Z = A @ B", ["(M, N)", "(M, P)"]),
        ("Z = A + B", ["(M, N)", "(M, P)"]),
        ("Z = A @ x + x", ["(M,)", "(N,)"]),
        ("Z = A @ S @ u", ["(M, N)", "(M,)"]),
        ("Z = tanh(A * u)", ["(M, N)", "(M,)"]),
        ("Z = F @ x", ["(2, 3)", "(N,)"]),
        ("Z = A @ w", ["(M, N)", "()"]),
        ("Z = x if u > 0 else 0", ["(M,)", "(N,)"]),
        ("Z = solve(S, u)", ["(N, N)", "(M,)"]),
        ("Z = outer(A, x)", ["(M, N)", "(N,)"]),
        ("Z = einsum('ij,ij', A, B)", ["(M, N)", "(M, P)"]),
        ("Z = inv(A)", ["(M, N)"]),
        ("Z = trace(A)", ["(M, N)"]),
        ("Z = sum(x, axis=1)", ["(N,)"]),
        ("Z = F[2, 0]", ["(2, 3)"]),
        ("Z = x[0, 0]", ["(N,)"]),
        ("B = A", ["(M, N)", "(M, P)"]),
    ],
)
def test_a_mismatch_shows_its_equation_and_both_shapes(text, shapes):
    with pytest.raises(ValueError) as error:
        sg.Graph(f"q = 2 * w; {text}", SHAPES)
    assert all(part in str(error.value) for part in [text, *shapes])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "from 1 to"),
        ("sum(x)", "expected an equation"),
        ("c =", "expected an equation"),
        ("c == x", "expected an equation"),
        ("c = x; c = 2 * x", "defined twice"),
        ("c = c + x", "before it is defined"),
        ("c = d; d = x", "before it is defined"),
        ("x_bar = x", "_bar"),
        ("c = 3", "no input"),
        ("c = sum(X)", "x has a shape and is never used"),
        ("c = logdeet(S)", "did you mean 'logdet'"),
        ("c = torch.var(x)", "write var(...)"),
        ("c = x.shape", "no meaning"),
        ("c = x[1.5]", "whole numbers"),
        ("c = x[tanh(w)]", "an index is"),
        ("c = sum(x, dim=0)", "no dim="),
        ("c = sum(A, axis=(0, -2))", "twice"),
        ("c = trace(S, S)", "takes 1 argument"),
        ("c = tanh(x, axis=0)", "no axis="),
        ("c = einsum('ij->k', A)", "after einsum's ->"),
        ("c = einsum(A, x)", "subscripts first"),
        ("c = x * eye(Q)", "not a size"),
        ("c = sum(x) / 0", "finite"),
        ("c = x // 2", "operator"),
        ("c = dropout(x, 0.5)", "unknown function"),
        ("c = x[None, None, None, None, None, None]", "at most 6 axes"),
    ],
)
def test_bad_equations_are_refused(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        sg.Graph(text, SHAPES)


@pytest.mark.parametrize(
    "options",
    [
        *({"shapes": {"x": shape}} for shape in ["0", "-1", "N,,M", "N/2", 2.5, (True,), "a,b,c,d,e,f,g", None]),
        *({"wrt": wrt} for wrt in [[], ["z"], ["c"], [1], 5]),
        {"shapes": ["x"]},
        {"shapes": {3: "N"}},
    ],
)
def test_bad_shapes_and_wrt_are_refused(options):
    with pytest.raises(ValueError):
        sg.Graph("c = sum(x)", **options)


@pytest.mark.parametrize(
    "text",
    [
        "c = __import__('os').system('touch {marker}')",
        "c = open('{marker}', 'w')",
        "c = x.__class__",
        "c = (lambda: x)()",
        "c = [x for x in x]",
        "c = x * 9**9**9",
        "c = sum(x) * 9**9**9",
        "c = x * exp(10**10 * log(2))",
        "c = ((x * 9**999)**999)**999",
        "c = " + "(" * 10_000 + "x" + ")" * 10_000,
        "c = " + "-" * 10_000 + "x",
        "c = x" + " + x" * 4000,
        "c = x" + ".T" * 4000,
        "c = max(" + "x, " * 4000 + "x)",
        "c = x * ones(10**100)",
        "c = x" + " " * 200_000,
        ";".join(f"v{n} = x" for n in range(5000)),
    ],
    ids=lambda text: text[:30],
)
def test_hostile_text_is_refused_with_nothing_run(text, tmp_path):
    with pytest.raises(ValueError) as error:
        sg.Graph(text.replace("{marker}", str(tmp_path / "ran")), {"x": "N"})
    assert len(str(error.value)) < 500
    assert not list(tmp_path.iterdir())


def _wrapped(inner):
    functions = "sum mean trace diag softmax logsumexp inv det tanh max outer solve eye ones len where elu tril"
    calls = st.tuples(st.sampled_from(functions.split()), st.lists(inner, max_size=3).map(", ".join))
    return st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "@", "**", "<", "==", "and", "&"]), inner).map(
            lambda parts: "({} {} {})".format(*parts)
        ),
        st.tuples(st.sampled_from(["{}.T", "{}[0]", "{}[:, None]", "(-{})", "(not {})", "sum({}, 0)"]), inner).map(
            lambda parts: parts[0].format(parts[1])
        ),
        calls.map(lambda parts: "{}({})".format(*parts)),
    )


any_text = st.recursive(st.sampled_from([*SHAPES, "s", "N", "(0)", "(2)", "None", "'ij'"]), _wrapped, max_leaves=6)


@pytest.mark.slow
@settings(max_examples=150)
@given(any_text)
def test_any_text_gives_a_module_or_a_value_error(text):
    from symgrad.cache import source

    try:
        graph = sg.Graph(f"c = {text}", SHAPES)
    except ValueError as error:
        assert str(error)
    else:
        assert compile(source(graph), "module", "exec")


def test_a_layer_is_a_sum_and_an_elementwise_step():
    before, after = program(sg.Graph("h = tanh(A @ x + u)", SHAPES)).steps
    assert [str(term.body) for term in before.terms] == ["A[m, n]*x[n]", "u[m]"]
    assert [str(term.body) for term in after.terms] == [f"tanh({before.name}[m])"]


@pytest.mark.parametrize("title", ["scaled rows", "trace of a product", "diagonal of a product", "quadratic"])
def test_diagonals_and_transposes_take_no_step(title):
    (step,) = program(COSTS[title].graph()).steps
    assert "Delta" not in str(step.terms)


def test_nesting_does_not_multiply_the_size_of_bodies():
    text = "x"
    for _ in range(18):
        text = f"softmax(elu({text}))"
    assert len(str(program(sg.Graph(f"c = {text}", SHAPES)).steps)) < 30_000


def test_a_size_in_a_shapes_text_may_hold_a_comma():
    graph = sg.Graph("c = sum(W * svdvals(A))", {"A": "M,N", "W": "K, min(M, N)"})
    assert graph.shapes["W"] == ("K", "Min(M, N)")


def test_one_more_expression_may_use_bars_sizes_and_free_indices():
    context = program(sg.Graph("h = tanh(A @ x); c = mean(h)", SHAPES))
    M, N = context.shapes["A"]
    assert expression(context, "outer(h_bar, x) / M", inputs={"h_bar": (M,)}).steps[-1].shape == (M, N)
    indices = [Index("k", M), Index("j", Size("N"))]
    longer = expression(context, "g'(A[k] @ x) * x[j]", indices=indices, functions={"g'": abstract("g", 1)})
    assert [step.shape for step in longer.steps[len(context.steps) :]] == [(M,), (M, N)]
    with pytest.raises(Mismatch):
        expression(context, "x[k]", indices=indices)
    with pytest.raises(ValueError, match="unknown name"):
        expression(context, next(iter(context.hidden)))
