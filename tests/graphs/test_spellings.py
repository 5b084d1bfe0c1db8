"""Subscripts, layout and loops mean what they do in Python, and their gradients are right."""

import pytest
from graphs.running import assert_matches_differences, compiled, interpreted
from graphs.spellings import CASES, SIZES, declared

each = pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case.split())[:90])
either = pytest.mark.parametrize("named", [True, False], ids=["named", "numbers"])


@each
@either
def test_the_steps_mean_what_python_does(case, named):
    graph, peer, inputs = declared(case, named)
    assert_matches_differences(interpreted(graph, SIZES), graph, peer, inputs, 1e-5)


@pytest.mark.slow
@each
@either
def test_the_module_means_what_python_does(case, named):
    graph, peer, inputs = declared(case, named)
    assert_matches_differences(compiled(graph), graph, peer, inputs, 1e-5)
