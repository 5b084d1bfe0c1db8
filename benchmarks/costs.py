"""Varied graphs, each written as equations and as a function for JAX, with the sizes and the type to time it at."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

import symgrad as sg


@dataclass
class Cost:
    equations: str
    shapes: str
    wrt: str
    peer: Callable
    sizes: dict[str, int]
    dtype: str

    def graph(self):
        return sg.Graph(self.equations, dict(part.split(":") for part in self.shapes.split()), self.wrt)

    def inputs(self):
        """Of a size that keeps each product near 1."""
        rng, arrays = np.random.default_rng(0), {}
        for name, shape in self.graph().shapes.items():
            lengths = [self.sizes.get(size, size) for size in shape]
            arrays[name] = rng.normal(0, (1, *lengths)[-1] ** -0.5, lengths).astype(self.dtype)
        return arrays


def least_squares(side, dtype):
    def peer(W, X, Y):
        return jnp.sum((Y - W @ X) ** 2) / 2

    sizes = dict.fromkeys("KDN", side)
    return Cost("R = Y - W @ X; c = sum(R**2) / 2", "W:K,D X:D,N Y:K,N", "W X", peer, sizes, dtype)


def dense(rows, inputs, width, dtype):
    def peer(X, W1, b1, W2, b2, W3, b3, Y):
        return jnp.mean((jnp.tanh(jnp.tanh(X @ W1.T + b1) @ W2.T + b2) @ W3.T + b3 - Y) ** 2)

    return Cost(
        "H1 = tanh(X @ W1.T + b1); H2 = tanh(H1 @ W2.T + b2); F = H2 @ W3.T + b3; c = mean((F - Y)**2)",
        "X:N,D W1:H,D b1:H W2:H,H b2:H W3:1,H b3:1 Y:N,1",
        "W1 b1 W2 b2 W3 b3",
        peer,
        {"N": rows, "D": inputs, "H": width},
        dtype,
    )


def attention(batch, steps, width, dtype="float32"):
    def peer(X, Wq, Wk, Wv):
        shares = jax.nn.softmax(jnp.einsum("bte,bse->bts", X @ Wq, X @ Wk) / 8)
        return jnp.sum((shares @ (X @ Wv)) ** 2)

    return Cost(
        "Q = X @ Wq; K = X @ Wk; V = X @ Wv\n"
        "A = softmax(einsum('bte,bse->bts', Q, K) / 8, axis=2); c = sum((A @ V)**2)",
        "X:B,T,E Wq:E,E Wk:E,E Wv:E,E",
        "X Wq Wk Wv",
        peer,
        {"B": batch, "T": steps, "E": width},
        dtype,
    )


def logistic(rows, inputs, dtype):
    def peer(X, w, y):
        return jnp.mean(jax.nn.softplus(X @ w) - y * (X @ w))

    equations = "z = X @ w; c = mean(softplus(z) - y * z)"
    return Cost(equations, "X:N,D w:D y:N", "w", peer, {"N": rows, "D": inputs}, dtype)


def softmax_regression(rows, inputs, classes, dtype):
    def peer(X, W, b, Y):
        return jnp.sum(logsumexp(X @ W + b, axis=1)) - jnp.sum(Y * (X @ W + b))

    equations = "Z = X @ W + b; c = sum(logsumexp(Z, axis=1)) - sum(Y * Z)"
    return Cost(equations, "X:N,D W:D,K b:K Y:N,K", "W b", peer, {"N": rows, "D": inputs, "K": classes}, dtype)


def masked_factorisation(rows, columns, rank, dtype):
    def peer(M, Y, U, V):
        return jnp.sum(M * (Y - U @ V.T) ** 2) + jnp.sum(U**2) + jnp.sum(V**2)

    equations = "c = sum(M * (Y - U @ V.T)**2) + sum(U**2) + sum(V**2)"
    return Cost(equations, "M:N,P Y:N,P U:N,R V:P,R", "U V", peer, {"N": rows, "P": columns, "R": rank}, dtype)


def gaussian_process(points):
    def peer(t, y, a, l):
        K = jnp.exp(a - (t[:, None] - t) ** 2 * jnp.exp(l)) + jnp.eye(len(t))
        return y @ jnp.linalg.solve(K, y) / 2 + jnp.linalg.slogdet(K)[1] / 2

    equations = "K = exp(a - (t[:, None] - t)**2 * exp(l)) + eye(N); c = y @ solve(K, y) / 2 + logdet(K) / 2"
    return Cost(equations, "t:N y:N a: l:", "a l", peer, {"N": points}, "float64")


def _heads(Q, K, V):
    shares = jax.nn.softmax(jnp.einsum("bthd,bshd->bhts", Q, K))
    return jnp.sum(jnp.tanh(jnp.einsum("bhts,bshd->bthd", shares, V)))


def _normalised(X, g, b):
    U = X - X.mean(1, keepdims=True)
    return jnp.sum(jnp.sin(g * U / jnp.sqrt((U**2).mean(1, keepdims=True) + 1e-5) + b))


def _mixture(X, M, w):
    return jnp.mean(logsumexp(w - jnp.sum((X[:, None, :] - M) ** 2, axis=2), axis=1))


COSTS = {
    "least squares, 10 × 10": least_squares(10, "float64"),
    "least squares, 1000 × 1000": least_squares(1000, "float64"),
    "dense 8-64-64-1, 4,096 rows": dense(4096, 8, 64, "float32"),
    "dense 20-32-32-1, 32 rows": dense(32, 20, 32, "float64"),
    "dense 300-500-500-1, 512 rows": dense(512, 300, 500, "float32"),
    "logistic regression, 200 × 10": logistic(200, 10, "float64"),
    "logistic regression, 100,000 × 50": logistic(100_000, 50, "float32"),
    "softmax regression, 10,000 × 100 × 10": softmax_regression(10_000, 100, 10, "float32"),
    "quadratic form, 2,000": Cost(
        "c = x @ A @ x / 2 - b @ x", "A:N,N x:N b:N", "x", lambda A, x, b: x @ A @ x / 2 - b @ x, {"N": 2000}, "float64"
    ),
    "masked factorisation, 1000 × 800, rank 20": masked_factorisation(1000, 800, 20, "float32"),
    "element-wise, a million": Cost(
        "c = sum(log(1 + x**2) * tanh(y) + exp(-x * y))",
        "x:N y:N",
        "x y",
        lambda x, y: jnp.sum(jnp.log(1 + x**2) * jnp.tanh(y) + jnp.exp(-x * y)),
        {"N": 1_000_000},
        "float64",
    ),
    "scalar circuit": Cost(
        "a = x**2; b = exp(a); u = a + b; c = sqrt(u) + cos(u * y)",
        "x: y:",
        "x y",
        lambda x, y: jnp.sqrt(x**2 + jnp.exp(x**2)) + jnp.cos((x**2 + jnp.exp(x**2)) * y),
        {},
        "float64",
    ),
    "attention, 8 × 16 × 16": attention(8, 16, 16, "float64"),
    "attention with heads, 32 × 32 × 4 × 16": Cost(
        "A = softmax(einsum('bthd,bshd->bhts', Q, K), axis=3); c = sum(tanh(einsum('bhts,bshd->bthd', A, V)))",
        "Q:B,T,H,D K:B,T,H,D V:B,T,H,D",
        "Q K V",
        _heads,
        {"B": 32, "T": 32, "H": 4, "D": 16},
        "float32",
    ),
    "layer normalisation, 2,048 × 256": Cost(
        "U = X - mean(X, axis=1, keepdims=True); s = sqrt(mean(U**2, axis=1, keepdims=True) + 1e-5)\n"
        "c = sum(sin(g * U / s + b))",
        "X:N,D g:D b:D",
        "X g b",
        _normalised,
        {"N": 2048, "D": 256},
        "float32",
    ),
    "mixture, 5,000 points, 16 centres in 8 dimensions": Cost(
        "S = sum((X[:, None, :] - M)**2, axis=2); c = mean(logsumexp(w - S, axis=1))",
        "X:N,D M:K,D w:K",
        "M w",
        _mixture,
        {"N": 5000, "K": 16, "D": 8},
        "float64",
    ),
    "CP decomposition, 60 × 70 × 80, rank 12": Cost(
        "c = sum((T - einsum('ir,jr,kr->ijk', A, B, C))**2)",
        "T:I,J,K A:I,R B:J,R C:K,R",
        "A B C",
        lambda T, A, B, C: jnp.sum((T - jnp.einsum("ir,jr,kr->ijk", A, B, C)) ** 2),
        {"I": 60, "J": 70, "K": 80, "R": 12},
        "float64",
    ),
    "four axes, 24 each": Cost(
        "c = sum(tanh(einsum('abcd,dbef->acef', S, T)))",
        "S:N,N,N,N T:N,N,N,N",
        "S T",
        lambda S, T: jnp.sum(jnp.tanh(jnp.einsum("abcd,dbef->acef", S, T))),
        {"N": 24},
        "float32",
    ),
    "Gaussian process, 20 points": gaussian_process(20),
    "Gaussian process, 500 points": gaussian_process(500),
}
