"""Corner cases, each run by NumPy from the very same text."""

import numpy as np
import pytest
import scipy.special
from graphs.costs import SIZES
from graphs.running import assert_matches_differences, compiled

import symgrad as sg

SHAPES = {"A": "N,N", "X": "M,N", "x": "N", "a": "M", "u": "1", "U": "1,1", "r": "1,N", "q": "M,1", "T": "M,N,N"}
NUMPY = {**vars(scipy.special), **vars(np.linalg), **vars(np), **SIZES}
CASES = """
c = s
c = x
c = X.T
c = x * 0
c = sum(x - x)
b = 2; c = b * x
c = logsumexp(s * ones(4))
c = softmax(s + zeros(4))
c = softmax(s)
c = logsumexp(s)
c = sum(s)
c = u * x
c = sum(u * x)
c = inv(U) * X
c = det(U)
c = q @ r
c = r @ r.T
c = sum(q * r)
c = trace(U)
c = diag(u)
c = solve(U, r)
c = softmax(q, axis=1)
c = logsumexp(r, axis=0)
c = X / sum(X, axis=1, keepdims=True)
c = mean(X, keepdims=True) * X
c = sum(X, axis=0, keepdims=True) @ x
c = diag(diag(A)) @ x
c = diag(x) @ diag(x)
c = trace(diag(x))
c = exp(diag(x))
D = diag(x); c = exp(D) @ x
D = diag(x); c = det(D) + sum(D)
c = diag(x)[1]
c = diag(x)[1, 1] + diag(x)[0, -1] + diag(x)[-1, 3]
c = eye(N)[-1] * x
c = einsum('mii->m',T)
c = einsum('mij,mjk->mik',T,T)
c = T @ x
c = x @ T
c = T.T
c = sum(T, axis=(0, 2))
c = T[0] @ T[1, :, 2]
c = tril(X)
c = sum(tril(A) @ A)
c = x > 0
c = (x > 0) * x
c = (X > 0) @ x
c = sum(x > 0) * s
b = x > 0; c = where(b, x, -2 * x)
c = where((x > 0) & (x<1), x, s)
c = A[None]
c = len(x) * x
c = ones(N) @ x
c = ones((3, N)) @ x
c = x @ ones((N, 3))
c = sum(outer(a, x))
c = A @ A.T + A.T
B = A.T; C = B.T; c = C
B = -A; c = inv(B)
B = A; c = solve(B.T, x) + solve(B, x)
b = 0 * s; c = x / (b + 1)
c = X @ X.T @ X @ X.T @ X @ X.T @ X
c = (X @ A) @ (A @ x)
c = einsum('ij,ij,ij->',X,X,X)
c = einsum('ij,j',X,u)
c = X * q + r
c = A * A.T
c = (A * A.T) @ x
c = sum(A, axis=0) @ A
c = sum(X) * X
c = x[0] * A @ x
B = s * ones((N, N)); c = B @ x + diag(B)
c = sum(A @ A, axis=0) * sum(A @ A, axis=0)
b = X @ x; d = X @ x; c = b * sin(d)
B = tanh(A); C = B + B.T; c = C * B
c = logsumexp(diag(x))
D=diag(x); c = logsumexp(D, axis=0)
b = s * ones(4); c = logsumexp(b)
c = sum(q @ r)
c = x**len(x)
""".strip().splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("equations", CASES)
def test_equations_mean_what_they_do_in_numpy(equations):
    def peer(_, **inputs):
        names = {**NUMPY, **inputs}
        exec(equations, names)
        return np.asarray(names["c"], float)

    graph, rng = sg.Graph(equations, SHAPES), np.random.default_rng(0)
    inputs = {name: rng.normal(size=[SIZES.get(size, 1) for size in graph.shapes.get(name, ())]) for name in graph.wrt}
    assert_matches_differences(compiled(graph), graph, peer, inputs, 1e-5)
