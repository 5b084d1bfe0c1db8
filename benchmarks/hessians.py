"""Hessians beside `jax.jit(jax.hessian(...))`, `hvp` beside `value_and_grad`, and a Kalman filter beside JAX's scan.

Words given as arguments pick rows by name. The terms are those of graphs.py, and everything is in float64.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from costs import Cost, gaussian_process, logistic, masked_factorisation, softmax_regression
from graphs import HEADS, assert_agree, beside_jax, for_jax, microseconds, table
from measuring import print_table
from races import Family, Lead

import symgrad as sg


def poisson(rows, inputs):
    def peer(X, w, y):
        return jnp.sum(jnp.exp(X @ w) - y * (X @ w))

    return Cost("z = X @ w; c = sum(exp(z) - y * z)", "X:N,D w:D y:N", "w", peer, {"N": rows, "D": inputs}, "float64")


def log_barrier(constraints, unknowns):
    def peer(A, q, x):
        return q @ x - jnp.sum(jnp.log(1 - A @ x))

    sizes = {"M": constraints, "D": unknowns}
    return Cost("c = q @ x - sum(log(1 - A @ x))", "A:M,D q:D x:D", "x", peer, sizes, "float64")


def rosenbrock(unknowns):
    def peer(x):
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return Cost("c = sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)", "x:N", "x", peer, {"N": unknowns}, "float64")


def tanh_network(rows, inputs, units):
    def peer(X, W, b, v, y):
        return jnp.mean((jnp.tanh(X @ W.T + b) @ v - y) ** 2)

    equations, sizes = "H = tanh(X @ W.T + b); c = mean((H @ v - y)**2)", {"N": rows, "D": inputs, "K": units}
    return Cost(equations, "X:N,D W:K,D b:K v:K y:N", "W b v", peer, sizes, "float64")


def kalman_filter(steps, states, readings):
    """Minus the log-likelihood, by the dynamics, the read-out and the logs of the noises' variances."""

    def peer(A, C, q, r, Y):
        def step(belief, y):
            m, P = A @ belief[0], A @ belief[1] @ A.T + jnp.diag(jnp.exp(q))
            e, S = y - C @ m, C @ P @ C.T + jnp.diag(jnp.exp(r))
            G = jnp.linalg.solve(S, C @ P).T
            return (m + G @ e, P - G @ C @ P), (e @ jnp.linalg.solve(S, e) + jnp.linalg.slogdet(S)[1]) / 2

        return jnp.sum(jax.lax.scan(step, (jnp.zeros(states), jnp.eye(states)), Y)[1])

    equations = """
        m = zeros(K); P = eye(K); c = 0
        for t in range(T):
            m = A @ m; P = A @ P @ A.T + diag(exp(q))
            e = Y[t] - C @ m; S = C @ P @ C.T + diag(exp(r))
            G = solve(S, C @ P).T
            m = m + G @ e; P = P - G @ C @ P
            c += (e @ solve(S, e) + logdet(S)) / 2
    """
    sizes = {"T": steps, "K": states, "D": readings}
    return Cost(equations, "A:K,K C:D,K q:K r:D Y:T,D", "A C q r", peer, sizes, "float64")


HESSIANS = {
    "logistic regression, 200 × 10": logistic(200, 10, "float64"),
    "logistic regression, 20,000 × 100": logistic(20_000, 100, "float64"),
    "Poisson regression, 2,000 × 30": poisson(2000, 30),
    "softmax regression, 1,000 × 30 × 10": softmax_regression(1000, 30, 10, "float64"),
    "masked factorisation, 100 × 80, rank 5": masked_factorisation(100, 80, 5, "float64"),
    "log barrier, 1,000 × 300": log_barrier(1000, 300),
    "Rosenbrock, 10": rosenbrock(10),
    "Rosenbrock, 1,000": rosenbrock(1000),
    "tanh network 8-16-1, 256 rows": tanh_network(256, 8, 16),
    "Gaussian process, 100 points": gaussian_process(100),
}
FILTERS = {"Kalman filter, 200 steps, 4 states, 2 readings": kalman_filter(200, 4, 2)}


def hessian_beside_jax(cost):
    ours, theirs, inputs = sg.compile(cost.graph()).hessian, for_jax(cost, jax.hessian), cost.inputs()
    assert_agree(ours(**inputs), theirs())
    first = cost.graph().wrt[0]  # all blocks are ready at once
    mine, other = microseconds(lambda: ours(**inputs), lambda: theirs()[first][first].block_until_ready(), rounds=3)
    return mine, other, Lead(mine, other)


def hvp_beside_gradient(cost):
    module, inputs, rng = sg.compile(cost.graph()), cost.inputs(), np.random.default_rng(1)
    along = {name: rng.normal(size=inputs[name].shape) for name in cost.graph().wrt}

    def product(f):
        return lambda wanted, fixed: jax.jvp(lambda at: jax.grad(f)(at, fixed), (wanted,), (along,))[1]

    assert_agree(module.hvp(along, **inputs), for_jax(cost, product)())
    mine, other = microseconds(lambda: module.hvp(along, **inputs), lambda: module.value_and_grad(**inputs), rounds=3)
    return mine, other, mine / other


def main(words):
    jax.config.update("jax_enable_x64", True)
    table(Family.HESSIANS, ["Cost", *HEADS[2:]], hessian_beside_jax, HESSIANS, words)
    products = ["Cost", "`hvp`, µs", "`value_and_grad`, µs", "Ratio"]
    table("A Hessian's product with a direction", products, hvp_beside_gradient, HESSIANS, words, print_table)
    table("The gradient of a filter's likelihood", HEADS, beside_jax, FILTERS, words)


if __name__ == "__main__":
    main(sys.argv[1:])
