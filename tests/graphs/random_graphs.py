"""Random graphs, each written twice: as equations, and as a function of `numpy` or `jax.numpy`."""

import random
from functools import partial

import numpy as np
from graphs.costs import SIZES, logdet, lse, sigmoid, softmax

import symgrad as sg

AXES = ("M", "N", "P")
MAPS = {
    "tanh({})": lambda n, a: n.tanh(a),
    "sin({})": lambda n, a: n.sin(a),
    "sigmoid({})": sigmoid,
    "log(1 + exp({}))": lambda n, a: n.logaddexp(0, a),
    "sqrt(1 + {}**2)": lambda n, a: n.sqrt(1 + a**2),
    "max({}, 0.1)": lambda n, a: n.maximum(a, 0.1),
    "(-{})": lambda n, a: -a,
    "({} / 3)": lambda n, a: a / 3,
}
PAIRS = {
    "({} + {})": lambda n, a, b: a + b,
    "({} - {})": lambda n, a, b: a - b,
    "({} * {})": lambda n, a, b: a * b,
    "({} / (2 + cos({})))": lambda n, a, b: a / (2 + n.cos(b)),
}


def definite(n, A):
    """Not symmetric, but with a positive definite symmetric part."""
    return n.tanh(A) + 6 * n.eye(len(A))


def cholesky(n, A):
    return n.linalg.cholesky((definite(n, A) + definite(n, A).T) / 2)


def choices(rng, shape):
    """The ways to make an array of this shape, as (text, function, the shapes of the operands)."""
    p = rng.choice(AXES)
    for text, function in rng.sample(sorted(MAPS.items()), 2):
        yield text, function, [shape]
    for text, function in PAIRS.items():
        yield text, function, rng.sample([shape, shape[rng.randint(0, len(shape)) :]], 2)
    shifted = f"tanh({{}}) + 6 * eye({(*shape, p)[0]})"
    if len(shape) < 2:
        axis = rng.randint(0, len(shape))
        wider = (*shape[:axis], p, *shape[axis:])
        yield f"sum({{}}, axis={axis})", lambda n, a: n.sum(a, axis=axis), [wider]
        yield f"mean({{}}, axis={axis})", lambda n, a: n.mean(a, axis=axis), [wider]
        yield f"logsumexp({{}}, axis={axis})", lambda n, a: lse(n, a, axis), [wider]
        yield "{}[1]", lambda n, a: a[1], [(p, *shape)]
        yield "({} @ {})", lambda n, a, b: a @ b, [(p,), (p, *shape)]
    if shape:
        yield from [("({} @ {})", lambda n, a, b: a @ b, [(shape[0], p), (p, *shape[1:])])] * 3
        yield "softmax({}, axis=0)", lambda n, a: softmax(n, a, 0), [shape]
        yield f"solve({shifted}, {{}})", lambda n, a, b: n.linalg.solve(definite(n, a), b), [shape[:1] * 2, shape]
        yield "(diag({}) @ {})", lambda n, a, b: n.diag(a) @ b, [shape[:1], shape]
    if not shape:
        yield "sum({})", lambda n, a: n.sum(a), [(p, rng.choice(AXES))]
        yield "trace({})", lambda n, a: n.trace(a), [(p, p)]
        yield f"logdet({shifted})", lambda n, a: logdet(n, definite(n, a)), [(p, p)]
        yield "det(tanh({}))", lambda n, a: n.linalg.det(n.tanh(a)), [(p, p)]
    elif len(shape) == 1:
        yield "diag({})", lambda n, a: n.diag(a), [shape * 2]
    else:
        yield from [("{}.T", lambda n, a: a.T, [shape[::-1]])] * 2
        yield "outer({}, {})", lambda n, a, b: n.outer(a, b), [shape[:1], shape[1:]]
        yield "({}[:, None] * {})", lambda n, a, b: a[:, None] * b, [shape[:1], shape]
        yield "einsum('ki,jk->ij', {}, {})", lambda n, a, b: a.T @ b.T, [(p, shape[0]), (shape[1], p)]
        if shape[0] == shape[1]:
            yield "diag({})", lambda n, a: n.diag(a), [shape[:1]]
            yield f"inv({shifted})", lambda n, a: n.linalg.inv(definite(n, a)), [shape]
            yield f"cholesky({shifted})", cholesky, [shape]


def random_graph(seed):
    """A graph, its peer, and inputs. Names are used many times, and the cost may be an array."""
    rng = random.Random(seed)
    shapes, given, lines = {}, {}, {}

    def expression(shape, depth):
        if depth == 0:
            known = [name for name in shapes if shapes[name] == shape]
            name = known[-rng.randint(1, min(3, len(known)))] if known and rng.random() < 0.8 else f"v{len(shapes)}"
            if name not in shapes:
                shapes[name] = given[name] = shape
            return name, lambda n, values: values[name]
        text, function, operands = rng.choice(list(choices(rng, shape)))
        texts, parts = zip(*(expression(operand, rng.randint(max(0, depth - 2), depth - 1)) for operand in operands))
        return text.format(*texts), lambda n, values: function(n, *(part(n, values) for part in parts))

    for _ in range(rng.randint(1, 5)):
        shape = tuple(rng.choices(AXES, k=rng.choice([0, 1, 2, 2])))
        line, name = expression(shape, 3), f"u{len(lines)}"
        lines[name], shapes[name] = line, shape

    def peer(n, **values):
        for name, (_, function) in lines.items():
            values[name] = function(n, values)
        return values[name]

    equations = "; ".join(f"{name} = {text}" for name, (text, _) in lines.items())
    draw = partial(np.random.default_rng(seed).normal, 0, 0.7)
    return sg.Graph(equations, given), peer, {name: draw([SIZES[s] for s in shape]) for name, shape in given.items()}
