"""The steps, shapes and demands that subscripts and loops give, and what they refuse."""

import re

import numpy as np
import pytest
from graphs.running import interpreted
from graphs.spellings import SHAPES
from hypothesis import given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad.ir.equations import Size
from symgrad.ir.loops import in_turns
from symgrad.language import sources
from symgrad.language.reader import sizes
from symgrad.language.translate import program

RECURRENCE = "h = zeros(K)\nfor t in range(T):\n    a = W @ S[t] + U @ h\n    h = tanh(a)\nc = sum(h)"


def read(text):
    return program(sg.Graph(text, SHAPES))


@pytest.mark.parametrize(
    ("text", "shape", "demands"),
    [
        ("c[i] = sum(x[i + a] * k[a], a)", ["N - F + 1"], ["N >= F"]),
        ("c[i] = sum(x[2 * i + a] * k[a], a)", ["(N - F) // 2 + 1"], ["N >= F"]),
        ("c[i] = max(x[2 * i + a] for a in range(2))", ["N // 2"], ["N >= 2"]),
        ("p[i] = x[2 * i + 1]; c[i] = p[2 * i] + p[2 * i + 1]", ["N // 4"], ["N >= 2", "N >= 4"]),
        ("full[m] = x[m] if m < N else k[0]", ["N + F - 1"], []),
        ("c = x[:5]", [5], ["N >= 5"]),
        ("c = g[K : 2 * K]", ["K"], []),
        ("c = x[::3]", ["(N + 2) // 3"], []),
        ("c = reshape(x, (4, -1))", [4, "N // 4"], ["Eq(N, 4*floor(N/4))"]),
        ("c = reshape(x, (M, K)) + W.T", ["M", "K"], ["Eq(N, K*M)"]),
        ("c = concatenate([x, pad(k, 1)])", ["N + F + 2"], []),
        ("for t in range(1, T): c = S[t] * x[t]", ["M"], ["T >= 2", "N >= T"]),
    ],
)
def test_sizes_stay_formulas(text, shape, demands):
    found = read(text)
    assert found.steps[-1].shape == tuple(map(sizes.parse, shape))
    assert list(map(str, found.demands)) == demands


formulas = st.recursive(
    st.sampled_from(["H", "F", "1", "2", "7"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*"), inner).map(lambda parts: "({} {} {})".format(*parts)),
        st.tuples(inner, st.integers(1, 4)).map(lambda parts: "({} // {})".format(*parts)),
    ),
    max_leaves=5,
)


@settings(max_examples=50)
@given(formulas, st.integers(1, 30), st.integers(1, 30))
def test_a_size_has_pythons_value_and_reads_back(formula, H, F):
    size = sizes.parse(f"{formula} + 9999 + N")
    assert size.subs({Size("H"): H, Size("F"): F, Size("N"): 1}) == eval(formula) + 10_000
    assert sizes.parse(str(size)) == size


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("c[i, j, m] = sum(Im[2*i + a, 2*j + b, n] * C[m, a, b, n], a, b, n) + h0[m]", 1),
        ("c[i, j, m] = max(Im[2*i + a, 2*j + b, m] for a in range(2) for b in range(2))", 1),
        ("c = pad(Im, ((1, 1), (1, 1), (0, 0)))", 1),
        ("c = concatenate([X, A])", 1),
        ("c = flip(A)[1:, ::2] @ x[::2]", 1),
        ("c = reshape(X @ A.T, (M, 4, N // 4))", 1),
        ("c = E[w[1:]] @ U", 1),
        ("c = reshape(B, -1)", 1),
        (RECURRENCE, 3),
    ],
)
def test_nothing_is_copied_without_need(text, count):
    found = read(text)
    assert len(found.steps) == count and not found.hidden


def test_a_loop_is_its_arrays_over_all_turns():
    found = read("h = 2 * h0\nfor t in range(T):\n h = U @ h\n h = tanh(h + W @ S[t])")
    visible = {step.name: str(step.shape) for step in found.steps if step.name not in found.hidden}
    assert visible == {"h_start": "(K,)", "h_1": "(T, K)", "h_turns": "(T, K)", "h": "(K,)"}
    assert in_turns(read(RECURRENCE).steps) == {"a", "h"}


def test_cumsum_is_a_recurrence_and_never_the_last_step():
    steps = read("c = cumsum(x)").steps
    assert in_turns(steps) == {steps[0].name} and not any(term.over for step in steps for term in step.terms)


@pytest.mark.parametrize(
    "text",
    [
        "h = zeros(K)\nfor t in range(T): a = W @ S[t] + U @ h; h = tanh(a)\nc = sum(h)",
        "h = zeros(K); for t in range(T) :\n\ta = W @ S[t] + U @ h  # one; two\n\n\th = tanh(a)\r\nc = sum(h)",
        "h = zeros(K)\n    for t in range(T):\n      a = W @ S[t] + U @ h\n# so\n      h = tanh(a)\n    c = sum(h)\n  ",
        RECURRENCE.splitlines(),
    ],
)
def test_a_loop_has_one_standard_form(text):
    graph = sg.Graph(text, SHAPES)
    assert graph.equations == RECURRENCE and sources.from_dict(graph.to_dict()) == graph


def test_a_shape_has_one_standard_form():
    spellings = ["(N + 1) // 2, 4*K", "((1+N)//2, K*4)", ["(N+1)//2", "2 * (2 * K)"]]
    graph, *others = (sg.Graph("c = sum(x)", {"x": shape}) for shape in spellings)
    assert all(other == graph for other in (*others, sources.from_dict(graph.to_dict())))


def test_for_and_in_are_still_names():
    assert sg.Graph("for = in * ones(out) @ W; c = for", {"W": "out,in", "in": ""}).wrt == ("in", "W")


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("c = reshape(x, (2, -1))", "reshape(c_bar, -1)"),
        ("c[i] = x[i] if i < N else k[i - N]", "x_bar[n] = c_bar[n] * step(N - n)"),
    ],
)
def test_check_knows_what_the_equations_say_of_sizes(text, formula):
    assert sg.check(sg.Graph(text, SHAPES), "x", formula)


def test_a_look_up_has_no_gradient():
    assert sg.Graph("c = sum(E[w]) + h0[o]", SHAPES).wrt == ("E", "h0")
    with pytest.raises(ValueError, match="w is used as an index"):
        sg.Graph("c = sum(E[w])", SHAPES, wrt=["w"])


@pytest.mark.parametrize(
    ("text", "x", "slope"),
    [
        ("c = norm(x)", [0, 0, 0], [0, 0, 0]),
        ("c = max(x)", [2, 1, 2], [0.5, 0, 0.5]),
        ("c = prod(x)", [2, 0, 3], [0, 6, 0]),
        ("c = sum(log(x[i]) for i in range(N) if x[i] > 0)", [2, 0, -1], [0.5, 0, 0]),
    ],
)
def test_slopes_at_zeros_and_ties(text, x, slope):
    np.testing.assert_array_equal(interpreted(sg.Graph(text, SHAPES), {"N": 3})(x=x)[1]["x"], slope)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c[j] = X[j, i] * x[i]", "i is not on the left side or summed over"),
        ("c = sum(x[i] * u[i], i)", "both N and M"),
        ("c[i] = sum(x[i + a], a)", "cannot tell how far i runs"),
        ("c[i] = x[i + 1] * u[i]", "least of N - 1, M"),
        ("c[i] = x[i - 1]", "outside shape (N,)"),
        ("c[i] = sum(x[i - a] * k[a], a)", "outside shape (N,)"),
        ("for t in range(N): c = sum(x[t - a] * k[a], a)", "outside shape (N,)"),
        ("c[i] = sum(k[i + a] * full[a + 1] * x[0], a) + one[i + 1]", "no value of the index i"),
        ("c[i] = sum(x[i - a] * k[a] for a in range(F) if a > 0)", "outside shape (N,)"),
        ("c[i, i] = A[i, i]", "named twice"),
        ("c[i] = x[i * i]", "multiply two indices"),
        ("c[i] = x[i // 2]", "no index in it"),
        ("c = sum(x[z], z)", "cannot also name an input"),
        ("c = sum(x[i], i) + z[i]", "cannot also name an input"),
        ("a = x; c = sum(x[a], a)", "cannot also name an array"),
        ("c = sum(x[N], N)", "cannot also name a size"),
        ("c = max(x[i], i)", "write max(... for i in range(...))"),
        ("c = tanh(x[i] for i in range(N))", "not in tanh"),
        ("c = sum([x[i] for i in range(N)])", "no square brackets"),
        ("c = sum(x[i] for i in x)", "over a range"),
        ("c = sum(x[i] for i in range(J))", "J is not a size"),
        ("c = sum(x[i] for i in range(N + 1))", "outside shape (N,)"),
        ("c = sum(x[i] for i in range(3, 3))", "empty"),
        ("c = sum(x[i] for i in range(N) if x > 0)", "one truth"),
        ("c = sum(x[:i] for i in range(N))", "cannot depend on an index"),
        ("c = x[3:1]", "empty"),
        ("c = x[::0]", "other than 0"),
        ("c = x[N]", "outside shape (N,)"),
        ("c = x[:3][3]", "outside shape (3,)"),
        ("c = x[N / 2]", "with //"),
        ("c = x[x > 0]", "use where"),
        ("c = E[w] + E[w + 1]", "must stand alone"),
        ("r = pad(w, 1); c = E[r]", "computed"),
        ("c = reshape(x, (N, 2))", "cannot be reshaped"),
        ("c = reshape(x[:7], (2, -1))", "cannot be reshaped"),
        ("c = reshape(x, (-1, -1))", "one may be -1"),
        ("c = reshape(x, (F, -1)) + k", "F must divide N"),
        ("c = pad(x, -1)", "negative"),
        ("c = pad(X, (1, 2, 3))", "a pair for each axis"),
        ("c = concatenate(x, z)", "in one list"),
        ("c = concatenate([X, x])", "cannot be joined"),
        ("c = stack([x, u])", "one shape"),
        ("c = transpose(B, (0, 1))", "each axis"),
        ("c = norm(X, 2)", "not ord=2"),
        ("c = var(one, ddof=1)", "more entries"),
        ("c = x; c += 1", "defined twice"),
        ("for t in range(T):\nc = S[t]", "needs a body"),
        ("for t in range(T)\n  c = S[t]", "expected a loop"),
        ("for t in range(T):\n for j in range(M):\n  c = S[t, j]", "cannot hold another"),
        ("for t in range(T): h = h + S[t]", "give it a start"),
        ("for t in range(T): h = S[t]\nc = S[t]", "t is an index here"),
        ("for t in range(T): c = S[t - 1]", "outside shape (T, M)"),
        ("h = h0\nfor t in range(T): h = S[t] * sum(h)", "starts with shape (K,)"),
        ("H = 0 * S\nfor t in range(T): H[t] = sum(H)", "still filling H"),
        ("H = 0 * S\nfor t in range(T): H[t] = H[0]", "still filling H"),
        ("H = 0 * S\nfor t in range(T): H[0] = S[t]", "the next row"),
        ("H = 0 * S\nfor t in range(T): H[:, t] = S[t]", "a loop's turn first"),
        ("for t in range(1, T): H[t] = S[t]", "does not set every row"),
        ("c = pad(pad(x, 2000000000), 2000000000)", "too large"),
        ("c = x[(N + F + M + K + 1)**6] + X + k + U", "too long"),
        ("c = sum(x[i0], " + ", ".join(f"i{n}" for n in range(17)) + ")", "at most 16 indices"),
        ("c = sum(x[i] for i in range(N)" + "".join(f" if i < N - {n}" for n in range(40)) + ")", "32 conditions"),
        ("c = x[: " + "(" * 30 + "N" + " * 3 + F) // 2" * 30 + "] + k", "too long"),
    ],
)
def test_bad_subscripts_and_loops_are_refused(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        sg.Graph(text, SHAPES)
