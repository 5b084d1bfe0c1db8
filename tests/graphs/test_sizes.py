"""One compilation serves every size, however the work is cut into tiles, chunks, parts and threads."""

import sys

import numpy as np
import pytest
from graphs.random_graphs import random_graph
from hypothesis import given, note, settings
from hypothesis import strategies as st
from runtime.edges import at_the_edge

import symgrad as sg
from symgrad.cache import source
from symgrad.calculus.grad import grad
from symgrad.ir.equations import Size
from symgrad.language.translate import program
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter

GRAPHS = {
    "dense": (
        "H = relu(X @ W.T + b); G = tanh(H @ V.T); c = mean((G - Y)**2)",
        {"X": "M,P", "W": "N,P", "b": "N", "V": "Q,N", "Y": "M,Q"},
    ),
    "columns": ("H = relu(W @ X + b[:, None]); c = sum(logsumexp(H, axis=0))", {"X": "P,M", "W": "N,P", "b": "N"}),
    "attention": (
        "S = einsum('bte,bse->bts', X @ W, X); A = softmax(S / 9, axis=2); c = sum((A @ X)**2)",
        {"X": "Q,N,P", "W": "P,P"},
    ),
    "four axes": ("Z = einsum('abcd,dbe->eca', T, U); c = sum(sin(Z))", {"T": "Q,R,N,P", "U": "P,R,M"}),
    "batch last": ("Z = einsum('ikb,kjb->ijb', T, U)", {"T": "Q,N,R", "U": "N,P,R"}),
    "distances": ("S = sum((X[:, None, :] - X[None, :, :])**2, axis=2); c = sum(exp(-sqrt(S)))", {"X": "N,Q"}),
    "vectors": ("r = A @ x - y; c = sum(softplus(r)) + x @ x + logsumexp(A)", {"A": "M,N", "x": "N", "y": "M"}),
    "three matrices": ("c = sum(tanh(A @ B @ C))", {"A": "M,Q", "B": "Q,N", "C": "N,P"}),
    "tied": ("c = sum((tanh(X @ W) @ W.T - X)**2) + sum(W**2)", {"X": "M,N", "W": "N,P"}),
    "ones": ("c = sum(tanh(X @ w + u) * v)", {"X": "M,N", "w": "N,1", "u": "1,1", "v": "M,1"}),
    "solves": (
        "K = X @ X.T + eye(N); c = logdet(K) + sum(Y * solve(K, Y)) + sum(cholesky(K))",
        {"X": "N,Q", "Y": "N,P"},
    ),
}
LONG = st.sampled_from([1, 2, 3, 7, 16, 17, 63, 65, 130, 300, 777])
SIZES = st.fixed_dictionaries({"M": LONG, "N": LONG, "P": LONG, "Q": st.integers(1, 40), "R": st.integers(1, 5)})


def drawn(graph, sizes, dtype):
    rng, symbols = np.random.default_rng(0), {Size(name): size for name, size in sizes.items()}
    shapes = {name: [int(n.subs(symbols)) for n in shape] for name, shape in grad(program(graph)).inputs.items()}
    arrays = {name: rng.normal(0, (1, *shape)[-1] ** -0.5, shape).astype(dtype) for name, shape in shapes.items()}
    return {name: array if sys.platform == "win32" else at_the_edge(array) for name, array in arrays.items()}, symbols


def assert_follows_the_equations(graph, sizes, dtype="float64"):
    (arrays, symbols), gradient = drawn(graph, sizes, dtype), grad(program(graph))
    expected = Interpreter(Floats(), symbols).run(gradient.steps, {n: a.astype(float) for n, a in arrays.items()})
    value, grads = sg.compile(graph, dtype=dtype).value_and_grad(**arrays)
    for name, found in [(gradient.cost, value), *((f"{name}_bar", found) for name, found in grads.items())]:
        tolerance = (1e-9 if dtype == "float64" else 2e-3) * max(1e-3, np.abs(expected[name]).max())
        np.testing.assert_allclose(found, expected[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("title", GRAPHS)
@settings(max_examples=8)
@given(SIZES)
def test_any_sizes(title, dtype, sizes):
    if title == "four axes":
        sizes = sizes | {"M": sizes["M"] % 20 + 1, "P": sizes["P"] % 50 + 1}
    elif title == "attention":
        sizes = sizes | {"Q": sizes["Q"] % 9 + 1, "N": sizes["N"] % 200 + 1}
    assert_follows_the_equations(sg.Graph(*GRAPHS[title]), sizes, dtype)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([(300, 17, 70), (5, 260, 33), (129, 130, 1 + 2**8)]))
def test_random_graphs_at_larger_sizes(seed, sizes):
    graph = random_graph(seed)[0]
    note(graph)
    # The determinants and the shifted matrices are tame only while they are small.
    largest = 6 if any(word in graph.equations for word in ("det", "eye")) else max(sizes)
    assert_follows_the_equations(graph, {name: min(size, largest) for name, size in zip("MNP", sizes)})


def test_the_bits_are_the_same_on_any_number_of_threads(monkeypatch):
    graph = sg.Graph(*GRAPHS["dense"])
    module, (arrays, _) = sg.compile(graph), drawn(graph, {"M": 3000, "N": 70, "P": 33, "Q": 9}, "float64")
    results = []
    for threads in (1, 2, 7):
        monkeypatch.setattr(module, "cores", lambda threads=threads: threads)
        value, grads = module.value_and_grad(**arrays)
        results.append([value, *(gradient.tobytes() for gradient in grads.values())])
    assert results[0] == results[1] == results[2]


def test_a_long_graph_compiles_each_kind_of_loop_once():
    def chain(length):
        lines = [f"u{n + 1} = sin(A @ u{n}) * s + mean(u{n})" for n in range(length)]
        return sg.Graph([*lines, f"c = sum(u{length})"], {"u0": "N", "A": "N,N"})

    short, long = (sg.compile(chain(length)) for length in (5, 15))
    assert (
        len(long.Loops(long.declare_value_and_grad()).distinct)
        <= len(short.Loops(short.declare_value_and_grad()).distinct) + 2
    )
    assert_follows_the_equations(chain(15), {"N": 21})


def test_a_batch_of_products_is_on_the_tiles_with_its_work_fused():
    head = source(sg.Graph("Z = tanh(einsum('bte,bse->bts', Q, K) / 8)", {"Q": "B,T,E", "K": "B,T,E"}))
    first = head.split("\ndef ")[1]
    assert 'product("ijl,ikl->ijk", v.Q, v.K' in first and "tanh(" in first
