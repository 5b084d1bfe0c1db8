import numpy as np
import pytest
from graphs.costs import COSTS
from graphs.running import assert_matches_differences, assert_matches_jax, compiled, with_bar

import symgrad as sg


@pytest.mark.slow
@pytest.mark.parametrize("title", COSTS)
def test_cost_agrees_with_numpy_and_differences(title):
    cost = COSTS[title]
    assert_matches_differences(compiled(cost.graph()), cost.graph(), cost.peer, cost.inputs())


@pytest.mark.peers
@pytest.mark.parametrize("title", COSTS)
def test_cost_agrees_with_jax(title):
    cost = COSTS[title]
    assert_matches_jax(compiled(cost.graph()), cost.graph(), cost.peer, cost.inputs(1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "title",
    [
        "gaussian process",
        "gaussian process by cholesky",
        "attention",
        "entries",
        "three matrices",
        "determinant",
        "huber",
    ],
)
def test_float32_follows_float64(title):
    cost = COSTS[title]
    arguments, _ = with_bar(cost.graph(), cost.inputs(), cost.peer(np, **cost.inputs()))
    value, grads = sg.compile(cost.graph(), dtype="float32").value_and_grad(**arguments)
    expected, gradients = compiled(cost.graph())(**arguments)
    for narrow, wide in [(value, expected), *zip(grads.values(), gradients.values())]:
        assert narrow.dtype == np.float32
        np.testing.assert_allclose(narrow, wide, atol=1e-4 * np.abs(wide).max())
