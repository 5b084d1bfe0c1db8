"""`value_and_grad` of ½‖Y − WX‖² in float64 beside jitted JAX, with NumPy arrays in and out.

Run it as `env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python benchmarks/graphs.py`.
"""

import statistics
import time
import timeit
from collections.abc import Callable

import jax
import numpy as np

import symgrad as sg

EQUATIONS = "R = Y - W @ X; c = sum(R**2) / 2"
SHAPES = {"W": "K,D", "X": "D,N", "Y": "K,N"}
# The side of each matrix, the calls in a round, and the most that our time may be of JAX's.
CASES = ((10, 5000, 0.25), (1000, 5, 1.25))
ROUNDS = 7


def contenders(side: int, wrt: list[str]) -> tuple[Callable[[], tuple], Callable[[], tuple]]:
    W, X, Y = np.random.default_rng(0).normal(size=(3, side, side))
    compiled = sg.compile(sg.Graph(EQUATIONS, shapes=SHAPES, wrt=wrt)).value_and_grad
    jitted = jax.jit(jax.value_and_grad(lambda W, X, Y: ((Y - W @ X) ** 2).sum() / 2, tuple(range(len(wrt)))))

    def ours() -> tuple:
        return compiled(W=W, X=X, Y=Y)

    def theirs() -> tuple:
        value, grads = jitted(W, X, Y)
        return np.asarray(value), [np.asarray(grad) for grad in grads]

    (value, grads), (expected, gradients) = ours(), theirs()
    for mine, other in zip([value, *grads.values()], [expected, *gradients], strict=True):
        np.testing.assert_allclose(mine, other, rtol=0, atol=1e-9 * np.abs(other).max())
    return ours, theirs


def microseconds(function: Callable[[], tuple], calls: int) -> float:
    time.sleep(0.3)  # the other's worker threads spin for a while before they rest
    function()
    return timeit.timeit(function, number=calls) / calls * 1e6


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print("| Size | Gradients | symgrad, µs | JAX, µs | Ratio | Target |\n|---|---|---|---|---|---|")
    for side, calls, target in CASES:
        for wrt in (["W"], ["W", "X", "Y"]):
            pair = contenders(side, wrt)
            rounds = [[microseconds(function, calls) for function in pair] for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds))
            print(
                f"| {side}×{side} | {', '.join(wrt)} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} | {target} |"
            )


if __name__ == "__main__":
    main()
