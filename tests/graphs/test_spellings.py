"""Subscripts, layout and loops mean what they do in Python, and their gradients are right."""

import pytest
from graphs.random_layouts import random_graphs
from graphs.running import assert_matches_differences, compiled, interpreted
from graphs.spellings import CASES, SIZES, declared
from hypothesis import given, note, settings
from hypothesis import strategies as st

each = pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case.split())[:90])
either = pytest.mark.parametrize("named", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["named", "numbers"])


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


seeds = st.integers(0, 2**32)


@settings(max_examples=12)
@given(seeds)
def test_random_layouts_mean_what_python_does(seed):
    graphs, peer, sizes, inputs = random_graphs(seed)
    for graph in graphs:
        note(graph)
        assert_matches_differences(interpreted(graph, sizes), graph, peer, inputs, 1e-4)


@pytest.mark.slow
@settings(max_examples=20)
@given(seeds)
def test_random_layouts_compile(seed):
    graphs, peer, _, inputs = random_graphs(seed)
    for graph in graphs:
        note(graph)
        assert_matches_differences(compiled(graph), graph, peer, inputs, 1e-4)
