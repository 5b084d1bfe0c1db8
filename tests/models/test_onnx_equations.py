"""Each form of equation as ONNX, against the interpreter, which shares none of the exporter's code."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import symgrad as sg
from symgrad.calculus.learner import Learner
from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Equation, Index, Program, Term, entry
from symgrad.ir.ranges import Within
from symgrad.language import translate
from symgrad.models.onnx.nodes import Nodes
from symgrad.models.onnx.steps import forward
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter

delta = sp.KroneckerDelta
i, j, k, a, b, t, m = (Index(name, size) for name, size in zip("ijkabtm", (4, 3, 5, 3, 2, 6, 12)))
x, W, U, h, u = (lambda *at, name=name: entry(name, *at) for name in "xWUhu")


def step(name, indices, body, *over, how="sum"):
    return Equation(name, tuple(indices), (Term(sp.S(body), over),), how)


def exported(shapes, *steps, noises=()):
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.6, shape) for name, shape in shapes.items() if name not in ("x", *noises)}
    program = Program({name: tuple(map(sp.S, shape)) for name, shape in shapes.items()}, steps, tuple(weights))
    nodes, described = Nodes(), onnx.helper.make_tensor_value_info
    nodes.add("Identity", forward(nodes, Learner(program, (), (), "real", "mean", noises), "X", weights), output="f")
    X = described("X", onnx.TensorProto.FLOAT, ["rows", math.prod(shapes["x"])])
    f = described("f", onnx.TensorProto.FLOAT, ["rows", *map(int, steps[-1].shape)])
    graph = onnx.helper.make_graph(nodes.nodes, "test", [X], [f], nodes.constants)
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 18)])
    onnx.checker.check_model(model, full_check=True)
    return model, weights


def check(shapes, *steps, whole=0, noises=()):
    """Gives the operators that were used."""
    model, weights = exported(shapes, *steps, noises=noises)
    weights |= {name: np.zeros(shapes[name]) for name in noises}
    rng, shape = np.random.default_rng(1), (7, *shapes["x"])
    X = (rng.integers(0, whole, shape) if whole else rng.normal(size=shape)).astype(np.float32)
    wanted = np.array([Interpreter(Floats(), {}).run(steps, weights | {"x": row.astype(float)})["f"] for row in X])
    assert np.isfinite(wanted).all()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for rows in 1, len(X):
        (got,) = session.run(None, {"X": X[:rows].reshape(rows, -1)})
        assert got.shape == wanted[:rows].shape
        assert_allclose(got, wanted[:rows], atol=2e-5 * max(1, abs(wanted).max()))
    return {node.op_type for node in model.graph.node}


@settings(max_examples=60)
@given(st.integers(0, 2**32 - 1))
def test_any_subscripts_under_any_reduction(seed):
    rng = np.random.default_rng(seed)
    indices = [Index(name, int(rng.integers(1, 5))) for name in "pqrs"]
    shapes = {name: tuple(rng.integers(1, 7, rng.integers(1, 4)).tolist()) for name in "xWU"}

    def place():
        chosen = rng.choice(4, rng.choice([0, 1, 1, 1, 2, 2, 3]), replace=False)
        moves = sum(int(rng.choice([1, 1, 1, 2, 3, -1, -2])) * indices[n] for n in chosen)
        return moves + int(rng.choice([0, 0, 1, 2, -1])) * bool(len(chosen))

    how, free = rng.choice(["sum", "sum", "sum", "max", "min", "prod"]), int(rng.integers(1, 4))
    names = "xWU"[: rng.integers(1, 4)] if how == "sum" else "x"
    body = sp.Mul(*(entry(name, *(place() for _ in shapes[name])) for name in names))
    if rng.random() < 0.3 and how == "sum":
        body *= Within(place(), 3) if rng.random() < 0.5 else delta(indices[0], place() + indices[3])
    first = step("h", indices[:free], body, *indices[free:], how=str(how))
    check(shapes, first, step("f", indices[:free], first.left + x(*[0] * len(shapes["x"]))))


n, o = Index("n", 2), Index("o", 4)


@pytest.mark.parametrize(
    ("operator", "shapes", "equation"),
    [
        (
            "Conv",
            {"x": (9, 5, 2), "W": (5, 3, 2, 2)},
            step("f", (i, j, k), x(2 * i + a, j + b, n) * W(k, a, b, n), a, b, n),
        ),
        ("Conv", {"x": (4,), "W": (3,)}, step("f", [i], x(i - a + 1) * sp.tanh(W(a)), a)),
        ("Conv", {"x": (8, 5), "W": (3, 5, 2)}, step("f", (i, k, n), x(i + 2 * a, k) * W(a, k, n), a)),
        ("Conv", {"x": (5, 4), "W": (3,)}, step("f", (k, i), Where((i >= a) & (i - a < 4), x(k, i - a) * W(a), 0), a)),
        ("MaxPool", {"x": (9, 7, 5)}, step("f", (i, j, k), x(2 * i + b, 2 * j + a, k), a, b, how="max")),
        ("AveragePool", {"x": (9, 5)}, step("f", (i, k), x(2 * i + b, k) / 2, b)),
        ("Reshape", {"x": (4, 3)}, step("f", [m], delta(m, 4 * j + i) * x(i, j), i, j)),
        ("Reshape", {"x": (12,)}, step("f", (j, i), x(3 * i + j))),
        ("ScatterElements", {"x": (4,), "W": (3,)}, step("f", [t], delta(t, 2 * i + a - 1) * x(i) * W(a), i, a)),
        ("ScatterElements", {"x": (4,)}, step("f", [t], Where(sp.Eq(2 * i + a, t) & (a > 0), x(i) * a, 0), i, a)),
        ("MatMul", {"x": (4, 5)}, step("f", (o, k), Where(i <= o, x(o, 0) * x(i, k), 0), i)),
    ],
)
def test_common_forms_get_the_operators_made_for_them(operator, shapes, equation):
    used = check(shapes, equation)
    assert operator in used
    assert "Gather" not in used or operator == "MatMul"


def test_a_condition_hides_what_it_leaves_out():
    logs = step("u", [i], sp.log(x(i) ** 2 * (sp.Rational(5, 2) - i)))
    check({"x": (4,), "W": (4, 4)}, logs, step("f", [o], Where(i < o, W(o, i) * u(i), 0), i))
    check({"x": (4,)}, step("f", [i], Where(i - a >= 0, x(i - a), -sp.oo), a, how="max"))
    check({"x": (4,)}, step("f", [i], Where(sp.Ne(i, o), x(o), 1), o, how="prod"))
    check({"x": (4,)}, step("f", [i], Where(o <= i, x(o), -sp.oo), o, how="logsumexp"))


def test_look_ups():
    check({"x": (6,), "W": (4, 5)}, step("f", (t, k), W(x(t), k)), whole=4)
    check({"x": (6,), "W": (4, 6)}, step("f", [n], W(x(t), t) * W(x(n), x(0)), t), whole=4)
    check({"x": (6,), "W": (4,)}, step("u", [i], W(i) * x(i)), step("f", [t], u(x(t))), whole=4)
    check({"x": (6,), "W": (6,)}, step("f", [i], delta(i, x(t)) * W(t), t), whole=4)


def test_noise_is_zero():
    check({"x": (4,), "U": (4,)}, step("f", [i], x(i) + sp.exp(x(i)) * U(i)), noises=("U",))


def recurrence(t, lag=1):
    s = Index("s", 5)
    terms = Term(W(k, j) * x(t, j), (j,)), Term(U(k, s) * h(t - lag, s), (s,)), Term(delta(t, 0) * W(k, 0))
    return Equation("u", (t, k), terms), step("h", (t, k), sp.tanh(u(t, k)) + h(t - 2 * lag, k) / (t + 2))


@pytest.mark.parametrize("lag", [1, 2, -1])
def test_loops(lag):
    shapes = {"x": (6, 3), "W": (5, 3), "U": (5, 5)}
    assert "Loop" in check(shapes, *recurrence(t, lag), step("f", (k, t), h(t, k) + u(5, k)))


def test_two_loops_and_one_that_reads_no_row():
    s, g = Index("s", 6), entry("g", Index("s", 6), k)
    second = step("g", (s, k), h(s, k) + entry("g", s - 1, k - 1) / 2 + entry("g", s - 1, s) * W(k, 1))
    check({"x": (6, 3), "W": (5, 3), "U": (5, 5)}, *recurrence(t), second, step("f", (s, k), g))
    check({"x": (6,), "W": (5,)}, step("h", (t, k), sp.sin(h(t - 1, k) + W(k))), step("f", [k], h(t, k) * x(t), t))


def test_a_loops_file_does_not_grow_with_its_length():
    def size(turns):
        steps = *recurrence(Index("t", turns)), step("f", [k], h(turns - 1, k))
        return exported({"x": (turns, 3), "W": (5, 3), "U": (5, 5)}, *steps)[0].ByteSize()

    assert size(100_000) - size(10) < 10


WRITTEN = [
    "f = stack([x[0], x[1], W[0]], axis=1)",
    "f = reshape(x*W, (2,2,3))",
    "f = reshape(transpose(reshape(x,(2,2,3)),(2,0,1)),(6,2))",
    "f = cumsum(x, axis=1) + flip(cumsum(flip(W*x,axis=0),axis=0),axis=0)",
    "f = concatenate([x, W, x**2], axis=0)",
    "f = pad(x, ((1,2),(0,3)))[::2, ::-1]",
    "f = var(x,axis=0) + std(x) + norm(x) + prod(x,axis=0) + min(x) + max(x*W,axis=0) + clip(x[1],-1,0.5)",
    "f[i,j] = x[i,j] * sin(i / 10**(j/3)) + (1 if i == j else 0) + (W[i-1,j] if i >= 1 else 2)",
    "f[i] = logsumexp(x[i,j] for j in range(4) if j <= i)",
    "f[i] = mean(x[i,j]*W[i,j] for j in range(4) if j != i)",
    "f = log(softmax(x @ W.T, axis=0))",
    "f = arange(4) * x",
    "h = W[0]\ng = ones(4)\nfor t in range(3):\n  g = g * sigmoid(h) + t\n"
    "  h = softmax(h * x[t]) + max(g) + log(sum(exp(g)))\n  h = h - mean(h)\n  H[t] = h\nf = H + g",
    "h = zeros(4)\nfor t in range(3):\n  h = tanh(h + x[2 - t] * W[t])\nf = h",
    "h = zeros(4)\nfor t in range(1, 3):\n  h = tanh(h + x[t] - x[t-1])\nf = h",
    "h = zeros(4)\nfor t in range(3):\n  p = pad(h, 1)\n  a[i] = sum(p[i+u] * W[u,0], u)\n  h = tanh(a + x[t])\nf = h",
    "h = x\nfor t in range(3):\n  a = softmax(h @ W.T, axis=1)\n  h = reshape(reshape(a @ x, (-1,)), (3,4)) + h\nf = h",
    "s = 0\nfor t in range(3):\n  s = s / 2 + x[t] @ W[t]\nf = s * W",
    "f[i,j] = max(x[i,j+a]*W[i,a] for a in range(2))",
    "f[i,j] = max(x[i,j+a-1] for a in range(3) if 0 <= j+a-1 < 4) * W[i,j]",
    "f[m,j] = sum(x[i,j]*W[a,0] for i in range(3) for a in range(3) if 2*i+a == m)*W[m,j]",
    "f = diag(x[0]) + eye(4) + outer(x[1],W[1]) + trace(x.T@W)",
    "f = reshape(x,(2,2,3)) @ reshape(W,(2,3,2))",
]
LOOKING_UP = [
    "f[v] = sum(W[0,t] for t in range(4) if x[0,t] == v) * W[v,0]",
    "f = W[x]",
    "f[t] = W[x[0, x[1,t]], t]",
    "f = softmax(W*x,axis=-1)[0][x[1]]",
    "h = W[0]\nfor t in range(4):\n  h = tanh(h * W[x[0,t]] + h[x[1,t]] + h[t])\nf = h",
]


@pytest.mark.parametrize("text", WRITTEN + LOOKING_UP)
def test_what_the_reader_writes(text):
    shapes = {name: (3, 4) for name in "xW" if name in text}
    program = translate.program(sg.Graph(text, shapes, list(shapes)[-1:]))
    check(shapes, *program.steps, whole=3 * (text in LOOKING_UP))
