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
from measuring import print_table

import symgrad as sg


def in_turns(*contenders, rounds=5):
    """The median microseconds of each."""
    calls = [timeit.Timer(contender).autorange()[0] // 2 + 1 for contender in contenders]

    def microseconds(contender, number):
        time.sleep(0.2)  # the other's threads spin for a while before they rest
        contender()
        return timeit.timeit(contender, number=number) / number * 1e6

    taken = [list(map(microseconds, contenders, calls)) for _ in range(rounds)]
    return list(map(statistics.median, zip(*taken)))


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
    mine, other = in_turns(lambda: ours(**inputs), lambda: theirs()[0].block_until_ready())
    return cost.dtype, mine, other, other / mine


def graph_beside_network(dtype):
    cost = dense(4096, 8, 64, dtype)
    inputs, graph = cost.inputs(), sg.compile(cost.graph(), dtype=dtype)
    network = sg.compile(
        sg.Network(8, [sg.Dense(64, "tanh"), sg.Dense(64, "tanh"), sg.Dense(1)], "squared"), dtype=dtype
    )
    theta = network.pack({name: inputs[name] for name in cost.graph().wrt})
    mine, other = in_turns(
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
    mine, other = (each / steps for each in in_turns(step("(W * sigmoid(G))", "W", "G"), step("W", "W")))
    return f"a step of {inputs}-{units}-10 at batch 256: `W * sigmoid(G)`, `W`", mine, other, mine / other


def main(words):
    jax.config.update("jax_enable_x64", True)
    heads, leads = ["Cost", "Type", "symgrad, µs", "JAX, µs", "Lead"], []

    def rows(costs):
        for name, cost in costs.items():
            if not words or any(word in name for word in words):
                yield (row := (name, *beside_jax(cost)))
                leads.append(row[-1])

    print_table("Twenty graphs", heads, rows(COSTS))
    if leads:
        print(f"\nGeometric mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}.")
    shapes = [(64, 64, 32), (256, 16, 64), (16, 256, 64)]
    print_table(
        "Batched attention", heads, rows({"batch {}, {} steps, width {}".format(*n): attention(*n) for n in shapes})
    )
    if not words or "ways" in words:
        ways = [
            *map(graph_beside_network, ["float32", "float64"]),
            gated_beside_plain(64, 64),
            gated_beside_plain(784, 256),
        ]
        print_table("Two ways to write one thing", ["Job", "First, µs", "Second, µs", "Ratio"], ways)


if __name__ == "__main__":
    main(sys.argv[1:])
