"""Costs with an outside opinion on each: the same function written for `numpy` or `jax.numpy`.

Import it as `graphs.costs`.
"""

from dataclasses import dataclass
from importlib import import_module

import numpy as np

# All different, so that no slip of a transpose or an axis fits by luck.
SIZES = {"M": 3, "N": 5, "P": 4, "K": 2, "D": 6}
KNOWN = {
    "A": "N,N", "B": "N,N", "S": "N,N", "X": "M,N", "Y": "N,P", "Z": "M,P", "U": "M,N", "V": "P,M", "G": "M,M",
    "x": "N", "y": "N", "a": "M", "b": "M", "p": "P",
}  # fmt: skip


@dataclass(frozen=True)
class Cost:
    """`positive` inputs have entries above 0, `definite` ones a positive definite symmetric part."""

    equations: str
    shapes: dict
    peer: object
    positive: tuple = ()
    definite: tuple = ()

    @property
    def names(self):
        code = self.peer.__code__
        return code.co_varnames[1 : code.co_argcount]

    def graph(self):
        import symgrad as sg

        return sg.Graph(self.equations, shapes=self.shapes)

    def inputs(self, seed=0):
        rng = np.random.default_rng(seed)
        arrays = {}
        for name in self.names:
            sizes = self.shapes[name].split(",") if name in self.shapes else []
            array = rng.normal(size=[SIZES.get(size) or int(size) for size in sizes])
            if name in self.definite:
                array = array @ array.T / len(array) + np.eye(len(array)) + 0.2 * (array - array.T)
            arrays[name] = 0.5 + abs(array) if name in self.positive else array
        return arrays


COSTS = {}


def cost(title, equations, peer, positive="", definite="", /, **shapes):
    """Add a row. The peer takes `jax.numpy`, then the inputs, whose shapes are KNOWN's unless given."""
    names = peer.__code__.co_varnames[1 : peer.__code__.co_argcount]
    shapes = {name: shape for name in names if (shape := shapes.get(name, KNOWN.get(name)))}
    COSTS[title] = Cost(equations, shapes, peer, tuple(positive.split()), tuple(definite.split()))


def lse(n, Z, axis=None, keepdims=False):
    return n.log(n.sum(n.exp(Z), axis=axis, keepdims=keepdims))


def softmax(n, Z, axis=None):
    return n.exp(Z - lse(n, Z, axis, True))


def sigmoid(n, z):
    return 1 / (1 + n.exp(-z))


def logdet(n, A):
    return n.log(n.linalg.det(A))


def erf(n, z):
    return import_module("scipy.special" if n is np else "jax.scipy.special").erf(z)


def gaussian_process(n, X, y, s, l, noise):
    K = s**2 * n.exp(-n.sum((X[:, None] - X) ** 2, axis=2) / (2 * l**2)) + noise * n.eye(len(y))
    return y @ n.linalg.solve(K, y) / 2 + logdet(n, K) / 2


def whitened(n, S, y):
    L = n.linalg.cholesky((S + S.T) / 2)
    return n.sum(n.linalg.solve(L, y) ** 2) / 2 + n.sum(n.log(n.diag(L)))


# fmt: off
# First-order results of the Matrix Cookbook (Petersen and Pedersen 2012, chapter 2).
cost("inner", "c = x @ y", lambda n, x, y: x @ y)
cost("bilinear", "c = a @ X @ x", lambda n, a, X, x: a @ X @ x)
cost("bilinear transposed", "c = x @ X.T @ a", lambda n, x, X, a: x @ X.T @ a)
cost("quadratic", "c = x @ A @ x", lambda n, x, A: x @ A @ x)
cost("gram form", "c = x @ X.T @ X @ y", lambda n, x, X, y: x @ X.T @ X @ y)
cost("weighted gram form", "c = x @ X.T @ G @ X @ y", lambda n, x, X, G, y: x @ X.T @ G @ X @ y)
cost("affine form", "c = (X @ x + a) @ G @ (U @ x + b)", lambda n, X, x, a, G, U, b: (X @ x + a) @ G @ (U @ x + b))
cost("centred form", "c = (x - y) @ A @ (x - y)", lambda n, x, y, A: (x - y) @ A @ (x - y))
cost("matrix power", "c = x @ A @ A @ A @ y", lambda n, x, A, y: x @ A @ A @ A @ y)
cost("rayleigh", "c = (x @ A @ x) / (x @ B @ x)", lambda n, x, A, B: (x @ A @ x) / (x @ B @ x), "", "B")
cost("trace", "c = trace(A)", lambda n, A: n.trace(A))
cost("trace of a product", "c = trace(X @ U.T)", lambda n, X, U: n.trace(X @ U.T))
cost("trace of three", "c = trace(X @ Y @ V)", lambda n, X, Y, V: n.trace(X @ Y @ V))
cost("trace of a square", "c = trace(A @ A @ B)", lambda n, A, B: n.trace(A @ A @ B))
cost("trace sandwich", "c = trace(X.T @ G @ X)", lambda n, X, G: n.trace(X.T @ G @ X))
cost("trace of four", "c = trace(G @ X @ A @ X.T)", lambda n, G, X, A: n.trace(G @ X @ A @ X.T))
cost("trace of six", "c = trace(Y.T @ X.T @ G @ X @ A @ Y)", lambda n, Y, X, G, A: n.trace(Y.T @ X.T @ G @ X @ A @ Y))
cost("trace of a residual", "R = X @ Y + Z; c = trace(R @ R.T)", lambda n, X, Y, Z: n.sum((X @ Y + Z) ** 2))
cost("traces multiplied", "c = trace(A) * trace(A @ B)", lambda n, A, B: n.trace(A) * n.trace(A @ B))
cost("trace of a named product", "Q = X @ U.T; c = trace(Q)", lambda n, X, U: n.trace(X @ U.T))
cost("norm", "c = sqrt(sum((x - y)^2))", lambda n, x, y: n.linalg.norm(x - y))
cost("frobenius", "c = sqrt(sum(X**2))", lambda n, X: n.linalg.norm(X))
cost("unit vector", "u = x / sqrt(x @ x); c = u @ y", lambda n, x, y: x @ y / n.linalg.norm(x))
cost("determinant", "c = det(A)", lambda n, A: n.linalg.det(A))
cost("determinant of a product", "c = det(X @ A @ U.T)", lambda n, X, A, U: n.linalg.det(X @ A @ U.T))
cost("determinant of a power", "c = det(A @ A)", lambda n, A: n.linalg.det(A @ A))
cost("log determinant", "c = logdet(S)", lambda n, S: logdet(n, S), "", "S")
cost("log determinant of a gram", "c = logdet(X @ X.T)", lambda n, X: logdet(n, X @ X.T))
cost("log abs determinant", "c = log(abs(det(A)))", lambda n, A: n.linalg.slogdet(A)[1])
cost("inverse form", "c = x @ inv(A) @ y", lambda n, x, A, y: x @ n.linalg.inv(A) @ y)
cost("determinant of an inverse", "c = det(inv(S))", lambda n, S: 1 / n.linalg.det(S), "", "S")
cost("trace of an inverse", "c = trace(X @ inv(A) @ U.T)", lambda n, X, A, U: n.trace(X @ n.linalg.inv(A) @ U.T))
cost("generalised ratio", "c = trace(inv(X @ S @ X.T) @ X @ B @ X.T)",
     lambda n, X, S, B: n.trace(n.linalg.inv(X @ S @ X.T) @ X @ B @ X.T), "", "S")

# Giles (2008): results that are matrices, whose bars are given.
cost("addition", "C = X + U", lambda n, X, U: X + U)
cost("product", "Z = X @ Y", lambda n, X, Y: X @ Y)
cost("inverse", "C = inv(A)", lambda n, A: n.linalg.inv(A))
cost("solve", "C = solve(A, Y)", lambda n, A, Y: n.linalg.solve(A, Y))
cost("solve a vector", "v = solve(A.T, x)", lambda n, A, x: n.linalg.solve(A.T, x))
cost("first quadratic form", "C = Y.T @ A @ Y", lambda n, Y, A: Y.T @ A @ Y)
cost("second quadratic form", "C = Y.T @ solve(A, Y)", lambda n, Y, A: Y.T @ n.linalg.solve(A, Y))
cost("polynomial", "C = u * eye(N) + v * A + w * A @ A", lambda n, u, v, A, w: u * n.eye(len(A)) + v * A + w * A @ A)
cost("cholesky", "L = cholesky(S)", lambda n, S: n.linalg.cholesky((S + S.T) / 2), "", "S")
cost("gaussian likelihood", "d = y - x; c = -logdet(S) / 2 - d @ solve(S, d) / 2",
     lambda n, y, x, S: -logdet(n, S) / 2 - (y - x) @ n.linalg.solve(S, y - x) / 2, "", "S")

# Models.
cost("least squares", "R = Y - W @ X; c = sum(R**2) / 2", lambda n, Y, W, X: n.sum((Y - W @ X) ** 2) / 2,
     W="K,D", X="D,N", Y="K,N")
cost("ridge", "r = a - X @ x; c = mean(r^2) + lam * (x @ x)",
     lambda n, a, X, x, lam: n.mean((a - X @ x) ** 2) + lam * x @ x)
cost("lasso", "c = sum((a - X @ x)**2) / 2 + lam * sum(abs(x))",
     lambda n, a, X, x, lam: n.sum((a - X @ x) ** 2) / 2 + lam * n.sum(abs(x)))
cost("weighted least squares", "r = a - X @ x; c = r @ diag(b) @ r", lambda n, a, X, x, b: b @ (a - X @ x) ** 2)
cost("logistic", "q = sigmoid(X @ x + w); c = -sum(a * log(q) + (1 - a) * log(1 - q))",
     lambda n, X, x, w, a: n.sum(n.logaddexp(0, X @ x + w) - a * (X @ x + w)))
cost("logistic margin", "c = mean(log(1 + exp(-a * (X @ x))))", lambda n, a, X, x: n.mean(n.logaddexp(0, -a * (X @ x))))
cost("hinge", "c = sum(max(0, 1 - a * (X @ x)))", lambda n, a, X, x: n.sum(n.maximum(0, 1 - a * (X @ x))))
cost("huber", "r = a - X @ x; c = sum(r**2 / 2 if abs(r) < 1 else abs(r) - 0.5)",
     lambda n, a, X, x: n.sum(n.where(abs(a - X @ x) < 1, (a - X @ x) ** 2 / 2, abs(a - X @ x) - 0.5)))
cost("poisson", "z = X @ x; c = sum(exp(z) - a * z)", lambda n, X, x, a: n.sum(n.exp(X @ x) - a * (X @ x)))
cost("softmax regression", "Q = softmax(X @ Y + p, axis=1); c = -sum(Z * log(Q))",
     lambda n, X, Y, p, Z: -n.sum(Z * n.log(softmax(n, X @ Y + p, 1))))
cost("softmax by logsumexp", "L = X @ Y; c = mean(logsumexp(L, axis=1) - sum(Z * L, axis=1))",
     lambda n, X, Y, Z: n.mean(lse(n, X @ Y, 1) - n.sum(Z * (X @ Y), axis=1)))
cost("factorisation", "E = Z - X @ Y; c = sum(E**2) + lam * (sum(X**2) + sum(Y**2))",
     lambda n, Z, X, Y, lam: n.sum((Z - X @ Y) ** 2) + lam * (n.sum(X**2) + n.sum(Y**2)))
cost("completion", "c = sum((H * (Z - X @ Y))**2)", lambda n, H, Z, X, Y: n.sum((H * (Z - X @ Y)) ** 2), H="M,P")
cost("divergence", "Q = X @ Y; c = sum(Z * log(Z / Q) - Z + Q)",
     lambda n, X, Y, Z: n.sum(Z * n.log(Z / (X @ Y)) - Z + X @ Y), "X Y Z")
cost("attention", "O = softmax(Q @ K.T / sqrt(2), axis=-1) @ V", lambda n, Q, K, V: softmax(n, Q @ K.T / 2**0.5, 1) @ V,
     Q="M,K", K="N,K", V="N,P")
cost("self-attention", "Q = X @ Wq; K = X @ Wk; c = sum(Z * (softmax(Q @ K.T, axis=1) @ X @ Y))",
     lambda n, X, Wq, Wk, Z, Y: n.sum(Z * (softmax(n, X @ Wq @ (X @ Wk).T, 1) @ X @ Y)), Wq="N,K", Wk="N,K")
cost("gaussian process",
     "q = sum(X**2, axis=1); K = s**2 * exp(-(q[:, None] + q - 2 * X @ X.T) / (2 * l**2)) + noise * eye(M)\n"
     "c = y @ solve(K, y) / 2 + logdet(K) / 2", gaussian_process, "s l noise", y="M")
cost("gaussian process by cholesky", "L = cholesky(S); z = solve(L, y); c = z @ z / 2 + sum(log(diag(L)))",
     whitened, "", "S")
cost("two layers", "h = tanh(X @ x + a); f = V @ h + p; c = sum((f - t)**2)",
     lambda n, X, x, a, V, p, t: n.sum((V @ n.tanh(X @ x + a) + p - t) ** 2), t="P")
cost("tied autoencoder", "h = sigmoid(X @ x); c = sum((X.T @ h - x)**2)",
     lambda n, X, x: n.sum((X.T @ sigmoid(n, X @ x) - x) ** 2))
cost("batch norm", "C = X - mean(X, axis=0); H = x * C / sqrt(mean(C**2, axis=0) + 1e-5) + y",
     lambda n, X, x, y: x * (X - X.mean(0)) / n.sqrt(X.var(0) + 1e-5) + y)

# The remaining operations, and NumPy's rules.
cost("lecture scalar", "z = exp(sin(u^2) * log(u^2))", lambda n, u: n.exp(n.sin(u**2) * n.log(u**2)))
cost("quotient", "w = u / v", lambda n, u, v: u / v)
cost("powers", "c = sum(x ** y)", lambda n, x, y: n.sum(x**y), "x")
cost("functions", "c = sum(cos(x) * tan(y) + sinh(x) / cosh(y) + erf(x) * softplus(y) + min(x, y))",
     lambda n, x, y: n.sum(n.cos(x) * n.tan(y) + n.sinh(x) / n.cosh(y)
                           + erf(n, x) * n.logaddexp(0, y) + n.minimum(x, y)))
cost("scaled rows", "C = diag(a) @ X", lambda n, a, X: a[:, None] * X)
cost("named diagonal", "E = diag(x); C = X @ E @ Y", lambda n, x, X, Y: X * x @ Y)
cost("diagonal of a product", "v = diag(X @ U.T)", lambda n, X, U: n.sum(X * U, axis=1))
cost("shifted diagonal", "c = logdet(S + diag(exp(x)))", lambda n, S, x: logdet(n, S + n.diag(n.exp(x))), "", "S")
cost("outer", "c = sum(tanh(outer(a, x) + X))", lambda n, a, x, X: n.sum(n.tanh(n.outer(a, x) + X)))
cost("three matrices", "C = 2 * X @ Y @ V", lambda n, X, Y, V: 2 * X @ Y @ V)
cost("einsum", "c = einsum('mn,np,mp->', X, Y, Z)", lambda n, X, Y, Z: n.einsum("mn,np,mp->", X, Y, Z))
cost("einsum implicit", "C = einsum('ji,kj', X, V)", lambda n, X, V: n.einsum("ji,kj", X, V))
cost("einsum of three axes", "v = einsum('mnp,n,p->m', T, x, p)", lambda n, T, x, p: T @ p @ x, T="M,N,P")
cost("stacked product", "c = sum(sin(T @ Y))", lambda n, T, Y: n.sum(n.sin(T @ Y)), T="K,M,N")
cost("entries", "c = X[0, 1] * X[2, 0] + x[-1]^2 + X[1] @ x + sum(X[:, 3] * a)",
     lambda n, X, x, a: X[0, 1] * X[2, 0] + x[-1] ** 2 + X[1] @ x + X[:, 3] @ a)
cost("column and row", "C = tanh(u * v + X) + w", lambda n, u, v, X, w: n.tanh(u * v + X) + w, u="M,1", v="1,N")
cost("sum of a broadcast", "c = sum(X @ Y + p + w)", lambda n, X, Y, p, w: n.sum(X @ Y + p + w))
cost("kept axis", "C = X - logsumexp(X, axis=1, keepdims=True)", lambda n, X: X - lse(n, X, 1, True))
cost("softmax of columns", "C = softmax(X, axis=0)", lambda n, X: softmax(n, X, 0))
cost("softmax of all", "c = sum(softmax(X) * U) + logsumexp(U)", lambda n, X, U: n.sum(softmax(n, X) * U) + lse(n, U))
cost("numbered shapes", "c = mean((X @ x)**3)", lambda n, X, x: n.mean((X @ x) ** 3), X="2,3", x="3")
cost("unused branch", "u = sum(y); c = sum(x)", lambda n, y, x: n.sum(x))
# fmt: on
