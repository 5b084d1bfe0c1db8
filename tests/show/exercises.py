"""Graphs that use shifted indices, layout, look-ups, reductions and loops, as a textbook's exercises do."""

import re

import symgrad as sg

SHAPES = {"x": "N", "y": "N", "k": "F", "X": "H,W", "K": "F,F", "v": "D", "E": "V,D", "w": "T", "o": ()}
LOOPS = {"x": "T,D", "W": "K,D", "U": "K,K", "b": "K", "y": "K", "Y": "T,K", "h0": "K", "E": "V,K", "w": "T"}
GATES = LOOPS | {"W": "4*K,D", "U": "4*K,K", "b": "4*K"}

LSTM = """h = zeros(K); c = zeros(K)
for t in range(T):
    a = W @ x[t] + U @ h + b
    i = sigmoid(a[:K]); f = sigmoid(a[K:2*K]); g = tanh(a[2*K:3*K]); o = sigmoid(a[3*K:])
    c = f * c + i * g
    h = o * tanh(c)
J = sum((h - y)**2)"""


def loop(start, *turn, cost="c = sum((h - y)**2)"):
    return "\n".join([start, "for t in range(T):", *(f"    {line}" for line in turn), cost])


_EXERCISES = {
    "convolution": ("Y[i,j] = sum(X[i+a,j+b] * K[a,b], a, b)", SHAPES),
    "stride": ("z[i] = sum(x[2*i+a] * k[a], a)", SHAPES),
    "padded convolution": ("z[i] = sum(pad(x, 1)[i+a] * k[a], a)", SHAPES),
    "full convolution": ("z[m] = y[m] + sum(x[m-a] * k[a] for a in range(F) if 0 <= m-a < N)", SHAPES),
    "pooling": ("m[i] = max(x[2*i+a] for a in range(2))", SHAPES),
    "mean pooling": ("M[i,j] = mean(X[2*i+a,2*j+b] for a in range(2) for b in range(2))", SHAPES),
    "running maximum": ("m[i] = y[i] * max(x[j] for j in range(N) if j <= i)", SHAPES),
    "embedding": ("A = E[w]; c = sum(tanh(A @ v))", SHAPES),
    "word2vec": ("J = -log(softmax(E @ v)[o])", SHAPES),
    "named softmax": ("p = softmax(E @ v); J = -log(p[o])", SHAPES),
    "labels": ("P = softmax(A, axis=1); c = -sum(log(P[n, w[n]]), n)", SHAPES | {"A": "T,V"}),
    "differences": ("d = x[1:] - x[:-1]; c = sum(d**2)", SHAPES),
    "head": ("c = sum(x[:3] * y[2:5]) + sum(tanh(x[::2]))", SHAPES),
    "flatten": ("a = A @ reshape(X, (-1,))", SHAPES | {"A": "D,H*W"}),
    "split": ("Z = tanh(reshape(u, (H, W))) * X", SHAPES | {"u": "H*W"}),
    "reshape": ("Z = reshape(X, (W, H))", {"X": "H,W"}),
    "padded look-up": ("c = sum(pad(x, 1)[w]**2)", SHAPES),
    "one of two": ("z = concatenate([x, v]); c = tanh(concatenate([y, v])[4]) * z[8]", SHAPES),
    "masked": ("L[i] = logsumexp(x[j] * y[i] for j in range(N) if j <= i)", SHAPES),
    "concatenate": ("z = A @ concatenate([x, tanh(v)])", SHAPES | {"A": "F,N+D"}),
    "side by side": ("Z = tanh(concatenate([X, X**2], axis=1))", SHAPES),
    "stack": ("Z = stack([x, y**2])", SHAPES),
    "pad": ("Z = exp(pad(X, 1))", SHAPES),
    "flip": ("c = x @ flip(y)", SHAPES),
    "cumsum": ("c = sum(cumsum(x)**2)", SHAPES),
    "named cumsum": ("S = cumsum(X, axis=1); s = cumsum(x); c = sum(S**2) * (s @ y)", SHAPES),
    "extremes": ("m = max(X, axis=1); c = min(m) + max(x)", SHAPES),
    "prod": ("c = prod(x)", SHAPES),
    "weights by place": ("c = sum(x[i] * i, i)", SHAPES),
    "recurrence": (loop("h = zeros(K)", "a = W @ x[t] + U @ h + b", "h = tanh(a)"), LOOPS),
    "short recurrence": (loop("h = h0", "h = tanh(W @ x[t] + U @ h + b)"), LOOPS),
    "sequence": (loop("h = zeros(K)", "h = tanh(E[w[t]] + U @ h)", "H[t] = h", cost="c = sum((H - Y)**2)"), LOOPS),
    "running cost": (loop("h = ones(K); c = 0", "h = b * h + Y[t]", "c = c + h @ h", cost=""), LOOPS),
    "two turns back": ("z = 2 * x\nfor t in range(2, N):\n    z[t] = o * z[t-1] - z[t-2] + x[t]\nc = z @ z", SHAPES),
    "cumsum in a loop": (loop("h = h0", "h = tanh(cumsum(h) + Y[t])"), LOOPS),
    "LSTM": (LSTM, GATES),
}
TITLES = list(_EXERCISES)


def exercise(title):
    equations, shapes = _EXERCISES[title]
    defined = re.findall(r"(\w+)(?:\[[^]]*\])? = ", equations)
    used = set(re.findall(r"\w+", re.sub(r"(zeros|ones|range)\(\w\)|\(H, W\)|\b\d\*K|:K|K:", "", equations)))
    return sg.Graph(equations, {name: shape for name, shape in shapes.items() if name in used and name not in defined})
