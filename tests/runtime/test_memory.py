"""Compiled code touches nothing beyond the caller's arrays."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime.edges import at_the_edge

import symgrad as sg

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
NET = sg.Network("D", [sg.Dense("H", "relu"), sg.Dense("C", bias=False)], "squared")


@settings(max_examples=60)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 300), st.sampled_from([1, 2, 15, 16, 129, 257]))
def test_arrays_that_end_at_the_edge_of_memory(inputs, hidden, outputs, rows):
    module, rng = sg.compile(NET).bind(D=inputs, H=hidden, C=outputs), np.random.default_rng(0)
    X, y = (at_the_edge(rng.standard_normal((rows, width), np.float32)) for width in (inputs, outputs))
    theta = at_the_edge(module.init(0))
    named = module.unpack(theta)
    f = np.maximum(X @ named["W1"].T + named["b1"], 0) @ named["W2"].T
    np.testing.assert_allclose(module.forward(theta, X), f, atol=1e-4)
    cost, _ = module.backward(theta, X, y, sample_weight=at_the_edge(np.ones(rows)))
    assert cost == pytest.approx(np.mean(np.sum((f - y) ** 2, axis=1)), rel=1e-4)


DEEP = sg.Network(
    "T",
    [sg.Embedding("V", "E"), sg.Conv("C", "F", "tanh", stride=2, padding=2), sg.MaxPool(2), sg.RNN("K"), sg.Dense(2)],
    "squared",
)


@settings(max_examples=30)
@given(st.integers(8, 40), st.lists(st.integers(1, 19), min_size=4, max_size=4), st.integers(1, 5), st.integers(1, 35))
def test_shifts_strides_and_look_ups_stay_inside_a_network(steps, sizes, window, rows):
    module, rng = sg.compile(DEEP).bind(T=steps, F=window, **dict(zip("VECK", sizes))), np.random.default_rng(0)
    X = rng.integers(sizes[0], size=(rows, steps)).astype(np.float32)
    X[-1, -1] = sizes[0] - 1
    y, theta = rng.standard_normal((rows, 2), np.float32), module.init(0)
    f = module.forward(at_the_edge(theta), at_the_edge(X))
    cost, gradient = module.backward(at_the_edge(theta), at_the_edge(X), at_the_edge(y))
    assert cost == pytest.approx(np.mean(np.sum((f - y) ** 2, axis=1)), rel=1e-4)
    assert np.isfinite(gradient).all()


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(3, 40), st.integers(1, 40))
def test_they_stay_inside_a_graph(count, steps, width):
    equations = """p = pad(E[w], ((1, 1), (0, 2))); d[i, k] = p[2*i + 2, k + 2] * flip(E)[0, k]
    c = sum(d) + sum(E[:, ::2])"""
    function = sg.compile(sg.Graph(equations, shapes={"E": "V,K", "w": "T"}), dtype="float64").value_and_grad
    rng = np.random.default_rng(0)
    E, w = rng.standard_normal((count, width)), np.append(rng.integers(count, size=steps - 1), count - 1)
    cost, gradients = function(E=at_the_edge(E), w=at_the_edge(w.astype(float)))
    p = np.pad(E[w], ((1, 1), (0, 2)))
    assert cost == pytest.approx(np.sum(p[2::2, 2:] * E[-1, ::-1]) + E[:, ::2].sum())
    # The cost is a quadratic part and a linear one, so Euler's theorem gives this.
    assert np.sum(gradients["E"] * E) == pytest.approx(2 * cost - E[:, ::2].sum(), abs=1e-9)
