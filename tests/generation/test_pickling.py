"""Modules, bound modules and their functions can go to another process."""

import os
import pickle
import subprocess
import sys

import cloudpickle
import joblib
import numpy as np
import pytest

import symgrad as sg

GRAPH = sg.Graph("c = sum(sin(x))", {"x": "N"})
PLAIN = sg.Network(1, [sg.Dense(1, "tanh")], "squared")
NAMED = sg.Network("D", [sg.Dense(1, "tanh")], "squared")
X, Y = np.linspace(0, 1, 8)[:, None], np.linspace(0, 0.5, 8)


def test_a_module_comes_back_as_itself():
    module = sg.compile(GRAPH)
    assert pickle.loads(pickle.dumps(module)) is module
    assert pickle.loads(pickle.dumps(module.value_and_grad)) == module.value_and_grad


def cases():
    plain, named, graph = sg.compile(PLAIN, dtype="float64"), sg.compile(NAMED), sg.compile(GRAPH)
    return [
        (plain.forward, "it([2, 0], [[1]])[0, 0]", np.tanh(2)),
        (plain, "it.unpack([2, 0])['W1'].item()", 2),
        (named.bind(D=2).init, "len(it(0))", 3),
        (named.bind(D=3), "len(it.init(0))", 4),
        (named.bind, "len(it(D=4).init(0))", 5),
        (graph.value, "it(x=[1])", np.sin(1)),
        (graph, "it.value_and_grad(x=[1])[1]['x'][0]", np.cos(1)),
    ]


@pytest.mark.slow
def test_in_a_process_with_an_empty_cache(tmp_path):
    # Each is the first that the process hears of its module.
    script = """
import pickle, sys
for pickled, use in pickle.load(sys.stdin.buffer):
    for name in [name for name in sys.modules if name.startswith("symgrad_")]:
        del sys.modules[name]
    it = pickle.loads(pickled)
    print(eval(use))
"""
    sent = [(library.dumps(it), use) for library in (cloudpickle, pickle) for it, use, _ in cases()]
    assert max(len(pickled) for pickled, _ in sent) < 2000
    environment = os.environ | {"SYMGRAD_CACHE": str(tmp_path)}
    out = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(sent), env=environment)
    assert list(map(float, out.split())) == pytest.approx(2 * [expected for _, _, expected in cases()])


@pytest.mark.slow
def test_joblib_fits_in_its_workers():
    module = sg.compile(PLAIN, dtype="float64")
    here = [module.fit(X, Y, epochs=3, seed=seed).theta for seed in range(2)]
    there = joblib.Parallel(2)(joblib.delayed(module.fit)(X, Y, epochs=3, seed=seed) for seed in range(2))
    assert np.array_equal(here, [fit.theta for fit in there])
