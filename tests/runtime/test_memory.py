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
