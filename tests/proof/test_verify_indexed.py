"""`verify` on shifts, windows, look-ups and loops: it passes what is right, and catches each usual mistake."""

from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from proof import random_models

import symgrad as sg
from symgrad import cache
from symgrad.calculus.primitives import Tied
from symgrad.ir.equations import Size, entries, entry, parts
from symgrad.ir.ranges import Within, demands
from symgrad.language import translate
from symgrad.proof.grid import exactly
from symgrad.proof.samples import Sampler

CONVOLUTION = sg.Graph("y[i] = sum(x[i+a] * k[a], a); c = sum(sin(y))", {"x": "N", "k": "F"})
SLICE = sg.Graph("c = sum(x[1:] ** 2)", {"x": "N"})
LOOK_UP = sg.Graph("A = E[w]; c = sum(sin(A))", {"E": "V,K", "w": "T"})
LARGEST = sg.Graph("m = max(x); c = m**2", {"x": "N"})
RECURRENCE = sg.Graph(
    "h = zeros(K)\nfor t in range(T):\n    a = x[t] + U @ h\n    h = tanh(a)\nc = sum(h**2)", {"U": "K,K", "x": "T,K"}
)


def failures(report):
    return {check.name for check in report if not check.passed}


def unflipped(body):
    read = [node for node in entries(body) if parts(node)[0] == "k"]
    return body.xreplace({node: entry("k", Size("F") - 1 - node.indices[0]) for node in read})


def without_range(body):
    return body.xreplace(dict.fromkeys(body.atoms(Within), sp.S.One))


def without_next_turn(body):
    return 0 * body if any(parts(node)[0] == "U" for node in entries(body)) else body


def unshared(body):
    return sp.numer(body) if body.has(Tied) else body


@pytest.mark.parametrize(
    ("model", "name", "change", "expected"),
    [
        (CONVOLUTION, "x_bar", unflipped, ["x"]),
        (SLICE, "x_bar", without_range, ["x"]),
        (LARGEST, "x_bar", unshared, ["x"]),
        (RECURRENCE, "h_bar", without_next_turn, ["h", "a", "U", "x"]),
    ],
)
def test_a_corrupted_derivation_is_noticed(corrupt, model, name, change, expected):
    assert sg.verify(model, compiled=False)
    corrupt(name, change)
    assert failures(sg.verify(model, compiled=False)) == {f"∂c/∂{name}" for name in expected}


def convolution(wrong, x, k):
    y = np.correlate(x, k)
    return np.sin(y).sum(), {"x": np.convolve(np.cos(y), k[::-1] if wrong else k), "k": np.correlate(x, np.cos(y))}


def sliced(wrong, x):
    return x[1:] @ x[1:], {"x": 2 * x * (wrong | (np.arange(len(x)) > 0))}


def look_up(wrong, E, w):
    rows, E_bar = w.astype(int), np.zeros_like(E)
    if wrong:
        E_bar[rows] = np.cos(E[rows])
    else:
        np.add.at(E_bar, rows, np.cos(E[rows]))
    return np.sin(E[rows]).sum(), {"E": E_bar}


def largest(wrong, x):
    return x.max() ** 2, {"x": 2 * x * (x == x.max()) / (1 if wrong else np.sum(x == x.max()))}


def recurrence(wrong, U, x):
    """If `wrong`, the bar goes back only one turn."""
    h, a_bar = np.zeros((len(x) + 1, len(U))), np.zeros_like(x)
    for t in range(len(x)):
        h[t + 1] = np.tanh(x[t] + U @ h[t])
    h_bar = 2 * h[-1]
    for t in list(reversed(range(len(x))))[: 2 if wrong else None]:
        a_bar[t] = h_bar * (1 - h[t + 1] ** 2)
        h_bar = U.T @ a_bar[t]
    return h[-1] @ h[-1], {"U": a_bar.T @ h[:-1], "x": a_bar}


@pytest.mark.parametrize(
    ("model", "by_hand", "expected"),
    [
        (CONVOLUTION, convolution, "x"),
        (SLICE, sliced, "x"),
        (LOOK_UP, look_up, "E"),
        (LARGEST, largest, "x"),
        (RECURRENCE, recurrence, "Ux"),
    ],
)
@pytest.mark.parametrize("wrong", [False, True])
def test_a_module_written_by_hand_fails_only_with_its_mistake(monkeypatch, model, by_hand, expected, wrong):
    module = SimpleNamespace(value_and_grad=lambda **inputs: by_hand(wrong, **inputs))
    monkeypatch.setattr(cache, "compile", lambda *_, **__: module)
    assert failures(sg.verify(model)) == {f"value_and_grad: ∂/∂{name}" for name in expected if wrong}


def drawn_sizes(program):
    sampler = Sampler(program)
    return [sampler.symbols() for _ in range(20)]


def test_named_sizes_meet_every_demand_and_leave_no_axis_of_one():
    layers = [sg.Conv("K", "F", stride=2), sg.MaxPool(2), sg.Conv("L", 3), sg.Attention(4)]
    program = translate.learner(sg.Network(("T", 2), layers, "squared")).row
    drawn = drawn_sizes(program)
    lengths = {size for shape in program.shapes.values() for size in shape}
    assert all(exactly(demand, sizes) for sizes in drawn for demand in demands(program))
    assert all(exactly(length, sizes) > 1 for sizes in drawn for length in lengths)
    assert {(sizes[Size("T")] - sizes[Size("F")]) % 2 for sizes in drawn} == {0, 1}


def test_a_size_runs_past_the_number_that_its_index_is_compared_with():
    graph = sg.Graph("c = sum(x[i]**2 for i in range(N) if i >= 12)", {"x": "N"})
    assert all(sizes[Size("N")] > 12 for sizes in drawn_sizes(translate.program(graph)))


def test_only_the_entries_that_are_looked_up_with_are_whole():
    program = translate.program(sg.Graph("c = x[2] * U[x[0]] @ V[x[1]]", {"x": 3, "U": "2,K", "V": "50,K"}))
    drawn = np.array([point.arrays["x"] for point in Sampler(program).points()])
    assert set(drawn[:, 0]) == {0, 1}
    assert set(drawn[:, 1]) <= set(range(50))
    assert (drawn[:, 2] % 1 != 0).all()


def test_rows_that_always_tie_have_a_slope_when_they_move_together():
    report = sg.verify(sg.Network(24, [sg.Embedding(2, 2), sg.MaxPool(3)], "squared"), compiled=False)
    assert report, report


@pytest.mark.slow
def test_chaos_in_a_long_loop_is_no_fault():
    layers = [sg.Embedding(5000, 32), sg.LSTM(32), sg.Dense(1, "sigmoid")]
    report = sg.verify(sg.Network(100, layers, "binary_cross_entropy"))
    assert report, report


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))])
def test_random_graphs(seed):
    report = sg.verify(random_models.graph(seed), compiled=seed >= 30)
    assert report, report


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_networks(seed):
    report = sg.verify(random_models.network(seed))
    assert report, report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equations", "shapes", "loss"),
    [
        ("z = W @ x + s * normal(2); f = tanh(z); c = sum((W.T @ f - x)**2)", {"x": 3, "W": "2,3", "s": 2}, None),
        ("f = softmax(W @ x); c = -log(f[y]) + sum(s**2)", {"x": 3, "W": "K,3", "s": 2, "y": ()}, None),
        ("f = W @ x; c = sum(sin(s * W[:, 0] * x[0]))", {"x": 3, "W": "2,3", "s": 2}, None),
        ("f = dropout(tanh(x @ W), 0.3) * s", {"x": "T,3", "W": "3,2", "s": 2}, "squared"),
    ],
)
def test_noise_own_costs_and_any_shape(equations, shapes, loss):
    report = sg.verify(sg.Network.from_equations(equations, shapes=shapes, parameters=["W", "s"], loss=loss))
    assert report, report
