"""The time and memory of `forward`."""

import timeit
import tracemalloc

import numpy as np
from contestants import network, ready_torch
from datasets import fashion_mnist
from measuring import elsewhere, times
from races import NAMES, Lead, print_leads, race
from workloads import STANDARD

import symgrad as sg


def one_row():
    module = sg.compile(network(STANDARD["hitters"]))
    theta, x = module.init(0), np.ones((1, 19), np.float32)
    named = module.unpack(theta)
    names = {"forward": module.forward, "theta": theta, "x": x, "np": np, **named}
    names |= {"W1": named["W1"].T.copy(), "W2": named["W2"].T.copy()}
    codes = "forward(theta, x)", "h = np.maximum(x @ W1 + b1, 0); h @ W2 + b2"
    module.forward(theta, x)
    return [min(timeit.repeat(code, globals=names, number=20_000, repeat=15)) / 20_000 * 1e6 for code in codes]


def trained():
    module = sg.compile(network(STANDARD["fashion"]))
    return module, module.fit(*fashion_mnist("train"), batch_size=128, epochs=5, seed=0, progress=False).theta


def many_rows(library):
    module, theta = trained()
    X, named = fashion_mnist("test")[0], module.unpack(theta)
    layers = [(named[f"W{k}"].T.copy(), named[f"b{k}"]) for k in (1, 2, 3)]

    def through(h, layers, relu, softmax):
        for W, b in layers[:-1]:
            h = relu(h @ W + b)
        return softmax(h @ layers[-1][0] + layers[-1][1])

    if library == "jax":
        import jax

        compiled, held = (
            jax.jit(lambda X, layers: through(X, layers, jax.nn.relu, jax.nn.softmax)),
            jax.device_put((X, layers)),
        )
        taken = times(lambda: np.asarray(compiled(*held)))
    elif library == "torch":
        torch = ready_torch()
        held = torch.as_tensor(X), [tuple(map(torch.as_tensor, layer)) for layer in layers]
        taken = times(lambda: through(*held, torch.relu_, torch.nn.Softmax(1)).numpy())
    elif library == "numpy":
        from scipy.special import softmax

        taken = times(lambda: through(X, layers, lambda a: np.maximum(a, 0, out=a), lambda a: softmax(a, axis=1)))
    else:
        taken = times(lambda: module.forward(theta, X))
    return min(taken) * 1e3


def extra_memory(rows):
    """Megabytes beyond the result, for an X that has to be converted."""
    module, X = sg.compile(network(STANDARD["fashion"])), np.ones((rows, 784), np.uint8)
    theta = module.init(0)
    module.forward(theta, X[:1])
    tracemalloc.start()
    f = module.forward(theta, X)
    return (tracemalloc.get_traced_memory()[1] - f.nbytes) / 1e6


def main():
    ours, numpy = elsewhere(one_row)
    peers = "jax", "torch", "numpy"
    all_rows, *theirs = race(many_rows, peers)
    best, peer = min(zip(theirs, peers))
    rows = [
        ("One row of 19-50-1, µs", ours, f"NumPy, {numpy:.3g}", Lead(ours, numpy)),
        ("10,000 rows of 784-256-128-10, ms", all_rows, f"{NAMES[peer]}, {best:.3g}", Lead(all_rows, best)),
    ]
    print_leads("Prediction", ["", "symgrad", "Fastest peer", "Lead"], rows)
    few, many = (elsewhere(extra_memory, rows) for rows in (10_000, 100_000))
    print(f"\nBeyond its result, `forward` takes {few:.1f} MB for 10,000 rows of bytes, and {many:.1f} for 100,000.")


if __name__ == "__main__":
    main()
