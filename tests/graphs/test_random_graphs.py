import pytest
from graphs.random_graphs import random_graph
from graphs.running import assert_matches_differences, assert_matches_jax, compiled
from hypothesis import given, note, settings
from hypothesis import strategies as st

import symgrad as sg

seeds = st.integers(0, 2**32)


@settings(max_examples=15)
@given(seeds)
def test_random_graphs_agree_with_differences(seed):
    graph, peer, inputs = random_graph(seed)
    note(graph)
    assert_matches_differences(compiled(graph), graph, peer, inputs, 1e-5)


@pytest.mark.peers
@settings(max_examples=25)
@given(seeds)
def test_random_graphs_agree_with_jax_and_their_printed_gradients_pass_check(seed):
    graph, peer, inputs = random_graph(seed)
    note(graph)
    assert_matches_jax(compiled(graph), graph, peer, inputs)
    derivation = sg.derive(graph)
    for name in graph.wrt:
        report = sg.check(graph, name, derivation.formula(name))
        assert report, str(report)
