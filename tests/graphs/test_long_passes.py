from unittest import mock

import numpy as np
import pytest
from graphs.running import assert_close, interpreted

import symgrad as sg
from symgrad.codegen import graph_parts
from symgrad.codegen.graph import source
from symgrad.translate import program

# Factors, scalars, sizes and overwritten arrays all cross the cuts. One input has the name of a part.
MIXED = sg.Graph(
    "S = A @ A.T + eye(N); s = logdet(S); u = tanh(solve(S, b)) * part1; c = s * mean(u**2) + b[-1] * det(S)",
    {"A": "N,K", "b": "N"},
)
GIVEN = {"A": np.random.default_rng(0).normal(size=(3, 2)), "b": np.array([1.0, -2, 0.5]), "part1": 0.7}


def assert_same(actual, expected, tolerance):
    assert_close(actual[0], expected[0], tolerance)
    for name, gradient in expected[1].items():
        assert_close(actual[1][name], gradient, tolerance)
        assert actual[1][name].dtype == gradient.dtype


@pytest.mark.parametrize("lines", [1, 7])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cutting_the_passes_changes_nothing(lines, dtype):
    with mock.patch.object(graph_parts, "PART_LINES", lines):
        assert "def part2(" in source(program(MIXED), dtype)
        cut = interpreted(MIXED, dtype)
    assert_same(cut(**GIVEN), interpreted(MIXED, dtype)(**GIVEN), 1e-6)
    with pytest.raises(ValueError, match="b must have shape"):
        cut(**{**GIVEN, "b": [1, 2]})


@pytest.mark.slow
def test_a_long_graph_is_compiled_once_in_parts():
    chain = "; ".join(f"u{n + 1} = sin(u{n}) * s + mean(u{n})" for n in range(16))
    graph = sg.Graph(f"{chain}; c = sum(u16)", {"u0": "N"})
    module, given = sg.compile(graph, dtype="float32"), {"u0": np.array([0.1, -0.3], np.float32), "s": 0.1}
    expected = interpreted(graph, "float32")(**given)
    for writeable in (True, False):
        given["u0"].flags.writeable = writeable
        assert_same(module.value_and_grad(**given), expected, 1e-5)
    assert len(module.part1.signatures) == len(module.part2.signatures) == 1


@pytest.mark.parametrize("cost", ["log(sum(exp(A)))", "sum(log(sum(exp(A), axis=1)))", "sum(log(sum(exp(A), 1)))"])
def test_logsumexp_written_out_does_not_overflow(cost):
    value, grads = interpreted(sg.Graph(f"c = {cost}", {"A": "M,N"}))(A=[[-1000, 0, 1000]])
    assert value == 1000 and grads["A"].tolist() == [[0, 0, 1]]
