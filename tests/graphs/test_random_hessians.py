"""Jacobians, Hessians and their products with a direction, over random graphs of every form."""

import pytest
from graphs.higher import assert_higher_match_differences, assert_higher_match_jax, with_derivative
from graphs.random_graphs import random_graph
from graphs.random_layouts import random_graphs
from graphs.random_matrix_functions import random_matrix_function
from graphs.running import assert_matches_jax, compiled
from hypothesis import given, note, settings
from hypothesis import strategies as st

seeds = st.integers(0, 2**32)


@pytest.mark.slow
@settings(max_examples=2)
@given(seeds)
def test_random_graphs_agree_with_differences(seed):
    graph, peer, inputs = random_graph(seed)
    note(graph)
    assert_higher_match_differences(graph, peer, inputs)


@pytest.mark.peers
@settings(max_examples=6)
@given(seeds)
def test_random_graphs_agree_with_jax(seed):
    graph, peer, inputs = random_graph(seed)
    note(graph)
    assert_higher_match_jax(graph, peer, inputs)


@pytest.mark.peers
@settings(max_examples=6)
@given(seeds)
def test_random_layouts_look_ups_and_loops_agree_with_jax(seed):
    graphs, peer, _, inputs = random_graphs(seed)
    note(graphs[-1])
    assert_higher_match_jax(graphs[-1], peer, inputs)


@pytest.mark.peers
@settings(max_examples=3)
@given(seeds)
def test_random_matrix_functions_agree_with_jax(seed):
    graph, peer, inputs = random_matrix_function(seed)
    note(graph)
    assert_higher_match_jax(graph, peer, inputs)


@pytest.mark.peers
@pytest.mark.parametrize("kind", ["grad", "jacobian", "hessian"])
@settings(max_examples=2)
@given(seed=seeds)
def test_derivatives_in_random_equations_have_jaxs_gradients(kind, seed):
    *declared, inputs = random_graph(seed)
    graph, peer = with_derivative(*declared, inputs, kind)
    note(graph)
    assert_matches_jax(compiled(graph), graph, peer, inputs, 1e-8)
