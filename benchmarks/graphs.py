"""A graph's `value_and_grad` beside jitted JAX, and beside a network. Words given as arguments pick costs by name.

JAX keeps its arguments and results on its own device, so it pays for no copies. symgrad takes NumPy's arrays, and
checks them at every call.
"""

import statistics
import sys
import time
import timeit
from functools import partial

import jax
import numpy as np
from costs import COSTS, attention, dense
from measuring import SETTLING, in_turns, print_table
from races import Family, Lead, print_leads

import symgrad as sg

HEADS = ["Cost", "Type", "symgrad, µs", "JAX, µs", "Lead"]


def microseconds(*calls, rounds=5):
    """The median of each."""

    def measure(contender):
        call, number = contender
        time.sleep(SETTLING)
        call()
        return timeit.timeit(call, number=number) / number * 1e6

    contenders = [(call, timeit.Timer(call).autorange()[0] // 2 + 1) for call in calls]
    return in_turns(measure, contenders, rounds, statistics.median)


def table(title, heads, measure, costs, words, printer=print_leads):
    """Of the costs that the words pick."""
    if picked := {name: cost for name, cost in costs.items() if not words or any(word in name for word in words)}:
        printer(title, heads, ((name, *measure(cost)) for name, cost in picked.items()))


def for_jax(cost, transform):
    """A call of the transformed and jitted cost, on arguments that are on the device already."""
    wrt, inputs = cost.graph().wrt, cost.inputs()
    wanted, fixed = ({n: jax.device_put(a) for n, a in inputs.items() if (n in wrt) == side} for side in (1, 0))
    return partial(jax.jit(transform(lambda wanted, fixed: cost.peer(**wanted, **fixed))), wanted, fixed)


def assert_agree(ours, theirs):
    for mine, other in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert (mine.dtype, mine.shape) == (other.dtype, other.shape)
        np.testing.assert_allclose(mine, other, atol=(1e-9 if mine.dtype == "float64" else 2e-3) * abs(other).max())


def beside_jax(cost):
    ours, inputs = sg.compile(cost.graph(), dtype=cost.dtype).value_and_grad, cost.inputs()
    theirs = for_jax(cost, jax.value_and_grad)
    assert_agree(ours(**inputs), theirs())
    mine, other = microseconds(lambda: ours(**inputs), lambda: theirs()[0].block_until_ready())
    return cost.dtype, mine, other, Lead(mine, other)


def graph_beside_network(dtype):
    cost = dense(4096, 8, 64, dtype)
    inputs, graph = cost.inputs(), sg.compile(cost.graph(), dtype=dtype)
    network = sg.compile(
        sg.Network(8, [sg.Dense(64, "tanh"), sg.Dense(64, "tanh"), sg.Dense(1)], "squared"), dtype=dtype
    )
    theta = network.pack({name: inputs[name] for name in cost.graph().wrt})
    mine, other = microseconds(
        lambda: graph.value_and_grad(**inputs), lambda: network.backward(theta, inputs["X"], inputs["Y"])
    )
    return f"8-64-64-1 on 4,096 rows in {dtype}: a `Graph`, a `Network`", mine, other, mine / other


def gated_beside_plain(inputs, units, steps=20):
    def step(weights, *parameters):
        shapes = {"x": inputs, "b": units, "V": (10, units), **dict.fromkeys(parameters, (units, inputs))}
        equations = f"h = tanh({weights} @ x + b); f = softmax(V @ h)"
        module = sg.compile(
            sg.Network.from_equations(equations, shapes=shapes, parameters=list(shapes)[1:], loss="cross_entropy")
        )
        return lambda: module.fit(X, y, batch_size=256, epochs=2, validation=0, seed=0)

    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((128 * steps, inputs), np.float32), rng.integers(10, size=128 * steps)
    mine, other = (each / steps for each in microseconds(step("(W * sigmoid(G))", "W", "G"), step("W", "W")))
    return f"a step of {inputs}-{units}-10 at batch 256: `W * sigmoid(G)`, `W`", mine, other, mine / other


def main(words):
    jax.config.update("jax_enable_x64", True)
    table(Family.GRAPHS, HEADS, beside_jax, COSTS, words)
    shapes = [(64, 64, 32), (256, 16, 64), (16, 256, 64)]
    batched = {"batch {}, {} steps, width {}".format(*n): attention(*n) for n in shapes}
    table("Batched attention", HEADS, beside_jax, batched, words)
    if not words or "ways" in words:
        ways = [
            *map(graph_beside_network, ["float32", "float64"]),
            gated_beside_plain(64, 64),
            gated_beside_plain(784, 256),
        ]
        print_table("Two ways to write one thing", ["Job", "First, µs", "Second, µs", "Ratio"], ways)


if __name__ == "__main__":
    main(sys.argv[1:])
