"""Equations that use subscripts, layout and loops. Python runs the same text, or the text after `|`."""

import re
from functools import reduce
from importlib import import_module
from types import GeneratorType

import numpy as np

import symgrad as sg
from symgrad.language.translate import program

SIZES = {"M": 3, "N": 8, "F": 3, "T": 5, "K": 2, "V": 6}
SHAPES = {
    **{"x": "N", "z": "N", "k": "F", "u": "M", "one": "1", "g": "4*K", "e": "N+1", "h0": "K", "full": "N+F-1"},
    **{"A": "N,N", "X": "M,N", "Q": "F,F", "S": "T,M", "W": "K,M", "U": "K,K", "G": "4*K,K", "E": "V,K", "P": "T,V"},
    **{
        "B": "M,N,K",
        "C": "K,F,F,K",
        "Im": "N,N,K",
        "w": "T",
        "v": "V",
        "ws": "M,T",
        "o": "",
        "s": "",
        "D": "K,M,K,1,K,M",
    },
}
WHOLE = {"w": "V", "v": "T", "ws": "V", "o": "K"}  # each look-up, and the size that it stays below

SUBSCRIPTS = """
c = x[1:] - x[:-1]
c = x[::2] + x[::-2]
c = x[1::3]
c = x[-3:]
c = x[-2:0:-2]
c = x[5:1:-1] * x[:4]
c = x[:F] * k + x[-F:]
c = x[N - 1] + x[-N] + x[N // 2] + x[len(k)]
c = x[1:][1:][::-1][1]
c = x[: N + 3] + x[-N - 2 :]
n = len(k); c = x[:n] * n
c = x[: X.shape[0]] / X.shape[1]
c = g[:K] * g[K : 2 * K] + g[2 * K : 3 * K] * g[3 * K :]
c = e[1:] - e[:-1] + x
c = (A @ x)[2:5]
c = tanh(X)[1:, ::2] @ x[::2]
c = inv(A[:3, :3]) @ x[:3]
c = inv(A)[:3]
c = diag(x)[1:, :-1]
c = trace(eye(N)[1:, :-1] * A[1:, 1:].T)
c = eye(N)[::2] @ x
c = B[..., 0] + B[:, None, :, 1][:, 0]
c = softmax(x[2:])
c = logsumexp(X[:, ::-1], axis=0)
c = E[w]
c = E[ws]
c = E[w[1:]] - E[w[:-1]]
c = E[w[0]] * E[w[-1], 0]
c = E[w[v]]
c = E[flip(w)] * E[w]
r = w[1:]; c = E[r]
r = w[:4]; q = flip(r); c = E[q[1:]]
c = E.T[:, w]
c = E[w, o]
c = P[arange(T), w]
c = B[o, :, o]
c = D[:, o, :, 0, o]
c = transpose(P[:, :, None] * h0, (1, 2, 0))[w, :, 1]
c = (P[:, :, None] * h0)[0, None, w]
c = -log(softmax(U @ h0)[o])
c = x[1:][w]
c = ones(V)[w] * P[:, 0]
c = eye(V)[w] * P
c = (E @ U)[w] * w[:, None]
c = x * arange(N) + arange(1, N + 1)
"""

LAYOUT = """
c = reshape(X, (-1,))
c = reshape(X.T, -1)
c = reshape(X, (N, M))
c = reshape(x, (2, -1))
c = reshape(x, (2, N // 4, 2))
c = reshape(g, (K, 4)).T
c = reshape(g, (-1, K))
c = reshape(B, (M, -1))
c = reshape(B, (-1, K))
c = reshape(B, (K, 1, N * M))
c = reshape(D, (K * M, K, K * M))
c = reshape(D, (K, M, K, K, M))
c = reshape(one, ()) * reshape(s, (1, 1))
c = reshape(x[:, None], (1, N))
c = reshape(X @ A, (M, 4, N // 4))
q = reshape(X, (M, 2, N // 2)); c = reshape(tanh(q), (M, -1)) + X
q = transpose(reshape(X, (M, 2, N // 2)), (1, 0, 2)); c = q @ transpose(q, (0, 2, 1)) / sqrt(N // 2)
c = reshape(x, (-1, 2))[1:, 1]
c = reshape(E[w], -1)
c = reshape(ones((M, N)), -1) * reshape(X, -1)
c = reshape(eye(N), -1) @ reshape(A, -1)
c = transpose(B)
c = transpose(B, axes=(-1, 0, 1))
c = sum(D * transpose(D, (2, 5, 4, 3, 0, 1)), axis=(0, 3))
c = flip(X)
c = flip(B, axis=(0, 2)) * flip(B, 1)
c = pad(x, 2)
c = pad(X, (1, 2))
c = pad(X, ((0, 0), (F - 1, 0)))
c = pad(X, [[1], [2]])
c = pad(X, ((1, 0),))
c = exp(pad(exp(x), 1))
c = pad(x[1:-1], 1) * x
c = pad(pad(x, 1), (0, 1))[2:]
c = pad(flip(x), (2, 0))
c = pad(ones(N), (1, 0)) * e
c = pad(E[w], 1)
c = pad(x, 0)
c = concatenate([x, k])
c = concatenate((x[:2], tanh(x), zeros(2), ones(1), x))
c = concatenate([X, A])
c = concatenate([X, X[:, :1], u[:, None]], axis=-1)
c = concatenate([X, k], axis=None)
c = concatenate([one, x]) @ e
c = concatenate([A @ x, [s]])
c = stack([x, z, x * z])
c = stack([X, 2 * X], axis=1)
c = stack((x, A @ x), axis=-1)
c = stack([s, 1, x[0]])
c = stack([x])
c = U[:2, :2] @ [s, 1] + [[1, 2], [3, s]]
c = cumsum(x)
c = cumsum(X)
c = cumsum(X, axis=1) * cumsum(X, 0)
r = cumsum(A @ x); c = sum(r * cumsum(r))
c = flip(cumsum(flip(x)))
c = cumsum(one)
"""

REDUCTIONS = """
c = max(x) - min(X)
c = max(X, axis=1)
c = min(B, axis=(0, 2), keepdims=True) * B
c = max(x * z) + max(x, z) + min(x, z, 0)
c = max(s)
c = prod(x)
c = prod(X, axis=0)
c = var(X) + std(x)
c = var(X, axis=1, keepdims=True) * X
c = std(X @ A, 0, ddof=1)
c = norm(x) + norm(X) + norm(X, 'fro') + norm(x, 1) + norm(x, ord=2)
c = X / norm(X, axis=1, keepdims=True)
c = clip(x, -0.5, 0.5) + clip(x, None, 0.1) + clip(x, z, None) + clip(X, s, 1)
c = sum(x[i] * k[i] for i in range(F))
c = sum(x[i] * i for i in range(2, N, 2))
c = mean(X[i] for i in range(1, M))
c = max(X[i, j] for i in range(M) for j in range(N) if i != j)
c = min(tanh(X[i]) for i in range(M) if i > 0)
c = mean(x[i] for i in range(N) if i >= 2 if i != 4)
c = mean(x[i] for i in range(N) if x[i] >= x[0])
c = prod(x[i] for i in range(N) if i != 1)
c = sum(A[i, j] for i in range(N) for j in range(i + 1))
c = sum(A[i, j] * x[j] for i in range(N) for j in range(i, N))
c = sum(x[i] * x[i - 1] for i in range(N) if i > 0)
c = sum(x[i - 1] if i else 0 for i in range(N))
c = sum(x[-1 - i] * k[i] for i in reversed(range(F)))
c = sum(x[i : i + F] @ k for i in range(N - F + 1))
c = sum(sum(A[i, j] * x[j] for j in range(N)) ** 2 for i in range(N))
c = sum(outer(S[t], S[t - 1]) for t in range(T) if t >= 1)
c = sum(P[t] for t in range(T) if w[t] == w[0])
c = sum(s for i in range(N))
c = logsumexp(x[i] for i in range(N) if i < F)
"""

INDEX_FORM = """
c[j] = sum(X[j, i] * x[i], i) | c = X @ x
c[i, j] = X[j, i] | c = X.T
c[i, j] = u[i] * x[j] + s | c = outer(u, x) + s
c[t] = W @ S[t] + h0 | c = S @ W.T + h0
c[j] = tanh(sum(X[j, i] * x[i], i) + u[j]) | c = tanh(X @ x + u)
c = sum(u[j] * sum(X[j, i] * x[i], i), j) | c = u @ X @ x
c = sum(A[i, i], i) + mean(X[i, j], i, j) | c = trace(A) + mean(X)
c = sum(X[i], i) | c = sum(X, axis=0)
c[i] = exp(x[i] - logsumexp(x[j], j)) | c = softmax(x)
c[j] = prod(X[j, i], i) | c = prod(X, axis=1)
c[j] = (X @ x)[j] * X[j][0] | c = (X @ x) * X[:, 0]
c[t, j] = tanh(W @ S[t])[j] | c = tanh(S @ W.T)
c[j] = softmax(X[j]) @ cumsum(X[j]) | c = sum(softmax(X, axis=1) * cumsum(X, axis=1), axis=1)
c[j] = concatenate([X[j], k]) | c = concatenate([X, ones((M, 1)) * k], axis=1)
c[j] = reshape(B[j], -1) | c = reshape(B, (M, -1))
c[i] = x[i + 1] - x[i] | c = x[1:] - x[:-1]
c[i] = x[2 * i] * x[2 * i + 1] | c = x[:-1:2] * x[1::2]
c[i] = x[N - 1 - i] + x[-1 - i] | c = 2 * x[::-1]
c[i] = sum(x[i + a] * k[a], a) | c = correlate(x, k)
c[i] = sum(x[i + a] * k[F - 1 - a], a) | c = convolve(x, k, 'valid')
c[i] = sum(x[3 * i + a] * k[a], a) | c = correlate(x, k)[::3]
c[i] = sum(x[i + 2 * a] * k[a], a) | c = correlate(x, [k[0], 0, k[1], 0, k[2]])
c[i] = sum(tanh(A @ x)[i + a] * k[a], a) + x[i] | c = correlate(tanh(A @ x), k) + x[: N - F + 1]
c[i] = x[i : i + F] @ k | c = correlate(x, k)
c[i, j] = sum(A[i + a, j + b] * Q[a, b], a, b) | c = einsum('ijab,ab', windows(A, (F, F)), Q)
c[i,j,m] = sum(Im[2*i+a,2*j+b,n]*C[m,a,b,n], a, b, n) | c = einsum("ijnab,mabn", windows(Im, (F,F), (0,1))[::2,::2], C)
c[i] = max(x[2 * i + a] for a in range(2)) | c = max(reshape(x, (-1, 2)), axis=1)
c[i] = mean(x[3 * i + a] for a in range(3)) | c = mean(reshape(x[:6], (-1, 3)), axis=1)
c[i] = max(x[i + a] * k[a] for a in range(F)) | c = max(windows(x, F) * k, axis=1)
c[i] = max(x[i - a] for a in range(3) if a <= i) | c = array([max(x[max(0, i - 2) : i + 1]) for i in range(N)])
full[m] = sum(x[m - a] * k[a] for a in range(F) if 0 <= m - a < N); c = full | c = convolve(x, k)
c[m] = sum(x[m - a] * k[a] for a in range(F) if m >= a) | c = convolve(x, k)[:N]
c[i] = sum(x[a] for a in range(i + 1)) | c = cumsum(x)
c[i] = x[i - 1] if i > 0 else s | c = concatenate([[s], x])
c[i] = x[i] if i < N else k[i - N] | c = concatenate([x, k])
c[i, j] = A[i, j] * (i <= j) | c = triu(A)
c[i, j] = g[i * K + j] * h0[j] | c = reshape(g, (4, K)) * h0
c = sum(x[i + a] * k[a] * u[i], a, i) | c = correlate(x, k)[:M] @ u
c[i] = u[i] * sum(x[i + a], a) | c = u * sum(windows(x, N - M + 1), axis=1)
c = sum(log(P[n, w[n]] ** 2), n) | c = sum(log(P[arange(T), w] ** 2))
c[t, j] = E[w[t + 1], j] | c = E[w[1:]]
"""

LOOPS = """
h = zeros(K)
for t in range(T):
    h = tanh(W @ S[t] + U @ h + h0)
c = sum((h - h0)**2)

h = h0
for t in range(T): a = W @ S[t] + U @ h; h = tanh(a)
c = h * a

h = tanh(h0) * s
before = sum(h)
for t in range(T):
    h = U @ h
    h = tanh(h + W @ S[t])
    h = h * h0
c = h + before

h = zeros(K); m = ones(K); H = zeros((T, K))
for t in range(T):
    a = G @ h + g * S[t, 0]
    i = sigmoid(a[:K])
    m = sigmoid(a[K:2*K]) * m + i * tanh(a[2*K:3*K])
    h = sigmoid(a[3*K:]) * tanh(m)
    H[t] = h
c = H @ U

c = 0
for t in range(1, T):
    c = c + sum((S[t] - S[t - 1])**2)

c = s
for t in range(T): c += S[t] @ u; c *= 0.5
c = c / len(S)

c = 0
for t in range(T):
    c = 0.9 * c + tanh(S[t])

c = x[0]
for t in range(N): c = max(c, x[t] + t / 10)

c = 0
for t in range(T):
    j = len(S) - 1 - t
    r = w[j]
    c = sin(c) + S[j] @ u + sum(E[r])

c = h0
for t in range(4): c = tanh(U @ c)

for t in range(T):
    c = S[t] * u

c = zeros((T, K))
for t in range(T): c[t] = W @ S[t]

c = ones((T, K)) * s
c[0] = h0
for t in range(1, T):
    c[t] = tanh(U @ c[t - 1] + W @ S[t]) + c[t]

c = zeros((T + 1, K))
for t in range(T):
    c[t + 1] = tanh(U @ c[t] + W @ S[t])

c = x * z
for t in range(2, N - 1):
    c[t] = c[t - 1] * s + c[t - 2] + c[t + 1]

h = h0; H = zeros((T, K))
for t in reversed(range(T)):
    h = tanh(U @ h + W @ S[t])
    H[t] = h
    r = H[t] * 2
c = H * h + pad(H, 1)[2:, 2:] + r

H = zeros((T, K))
for t in range(T - 2, -1, -1):
    H[t] = tanh(U @ H[t + 1] + W @ S[t])
c = exp(H)

h = zeros(K); H = zeros((T, K))
for t in range(T):
    h = tanh(W @ S[t] + U @ h)
    H[t] = h
h = zeros(K)
for t in range(T):
    h = tanh(H[t] + U.T @ h)
c = h

h = h0
for t in range(T): h = tanh(U @ h + E[w[t]])
for t in range(0, N, 3): h = h * x[t]
c = h

h = zeros(K); c = 0
for t in range(T - 1):
    h = tanh(U @ h + E[w[t]])
    c = c - log(softmax(E @ h)[w[t + 1]])

h = zeros(K)
for t in range(T):
    h = tanh(concatenate([U, W], axis=1) @ concatenate([h, S[t]]))
c = h

h = h0
for t in range(T):
    h = cumsum(h + W @ S[t]) / norm(h) - max(h) + std(h) + inv(U)[0] / 9
c = h

p = h0; q = 2 * h0
for t in range(T):
    r = p; p = q; q = sin(r) + W @ S[t]
c = p * q

R = U
for t in range(T):
    R = tanh(R @ R.T + outer(h0, W @ S[t]))
c = trace(R)

h = h0
for t in range(T):
    h = tanh(U @ h) + (W @ S[t - 1] if t > 0 else 0)
c = h

h = zeros(K)
for t in range(T):
    h = exp(-h * h) + softmax(h + h0) + sum(S[t, i] * W[:, i] for i in range(M))
c = h

c = 0
for t in range(T):
    c = c + sum(S[j] @ S[t] for j in range(t + 1))

h = zeros(K); H = zeros((T, K))
for t in range(T):
    h[j] = tanh(sum(W[j, i] * S[t, i], i) + sum(U[j, m] * h[m], m))
    H[t, j] = h[j] * h0[j]
c = H
|
h = zeros(K); H = zeros((T, K))
for t in range(T):
    h = tanh(W @ S[t] + U @ h)
    H[t] = h * h0
c = H
"""

CASES = [
    *(line for group in (SUBSCRIPTS, LAYOUT, REDUCTIONS, INDEX_FORM) for line in group.strip().splitlines()),
    *LOOPS.strip().split("\n\n"),
]


def _reduction(n, whole, rivals=None):
    def call(first, *rest, **options):
        if isinstance(first, GeneratorType):
            return whole(n.array(list(first)), axis=0)
        return reduce(rivals, rest, first) if rivals and rest else whole(first, *rest, **options)

    return call


def _vocabulary(n, scientific):
    special, linalg = (import_module(f"{scientific}.{part}") for part in ("special", "linalg"))
    return {
        **vars(special),
        **vars(n.linalg),
        **vars(n),
        **{name: _reduction(n, getattr(n, name)) for name in ("sum", "mean", "prod")},
        "logsumexp": _reduction(n, special.logsumexp),
        "max": _reduction(n, n.max, n.maximum),
        "min": _reduction(n, n.min, n.minimum),
        "sigmoid": special.expit,
        "expm": linalg.expm,
        "logdet": lambda A: n.linalg.slogdet(A)[1],
        "svd": lambda A: n.linalg.svd(A, full_matrices=False),
        "windows": np.lib.stride_tricks.sliding_window_view,
    }


NUMPY = _vocabulary(np, "scipy")


def as_python(equations, sizes):
    """A function of `numpy` or `jax.numpy`, whose arrays cannot be assigned to."""

    def peer(n, **inputs):
        text, words = equations, NUMPY
        if n is not np:
            text = re.sub(r"(\w+)\[([^]]*)\] = (.*)", r"\1 = \1.at[\2].set(\3)", text)
            words = _vocabulary(n, "jax.scipy")
        names = {**words, **sizes, **{name: n.array(values)[()] for name, values in inputs.items()}}
        exec(text, names)
        return n.asarray(names["c"], float)

    return peer


def declared(case, named=True, sizes=SIZES):
    """A case's graph, with named sizes or with numbers; the same as a function of NumPy; and random inputs."""
    equations, _, python = (part.strip() for part in case.partition("|"))
    numbers = {name: eval(f"[{shape}]", dict(sizes)) for name, shape in SHAPES.items()}
    if named:
        # Only a size that an input has can be named.
        graph = sg.Graph(f"spare = sum(E) + sum(X) + sum(P) + sum(k)\n{equations}", SHAPES)
    else:
        text = re.sub(r"\b[MNFTKV]\b(?<!\.T)", lambda size: str(sizes[size[0]]), equations)
        graph = sg.Graph(text, numbers)
    rng = np.random.default_rng(0)
    inputs = {
        name: rng.integers(sizes[WHOLE[name]], size=numbers[name])
        if name in WHOLE
        else rng.normal(size=numbers.get(name, ()))
        for name in program(graph).inputs
    }
    return graph, as_python(python or equations, sizes), inputs
