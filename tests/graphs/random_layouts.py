"""Random graphs of slices, layout, look-ups, ranges and loops, as text that Python runs too."""

import math
import random
from contextlib import suppress

import numpy as np
from graphs.spellings import as_python

import symgrad as sg
from symgrad.ir.equations import Size
from symgrad.ir.ranges import demands
from symgrad.language.reader.tensors import Mismatch
from symgrad.language.translate import program


def _slice(rng, length):
    while True:
        ends = [rng.choice([None, rng.randint(-length, length)]) for _ in range(2)]
        step = rng.choice([1, 1, 1, 2, 3, -1, -2])
        if range(length)[slice(*ends, step)]:
            return ":".join("" if end is None else str(end) for end in (*ends, step))


def _shape(rng, count):
    first = rng.choice([n for n in range(1, count + 1) if count % n == 0])
    return rng.choice([(-1,), (first, -1), (-1, first), (1, -1, first)])


def changes(rng, a, shape):
    """Formulas in the array `a`, each of which may have another shape."""
    yield f"sin({a})"
    yield f"({a} * cos({a} + s))"
    yield f"stack([{a}, tanh({a})], axis={rng.randint(0, len(shape))})"
    if not shape:
        return
    axis, length = rng.randrange(len(shape)), shape[0]
    before = ":, " * axis
    yield from [f"{a}[{', '.join(_slice(rng, size) for size in shape[: axis + 1])}]"] * 3
    yield f"{a}[{before}{rng.randrange(-shape[axis], shape[axis])}]"
    yield f"flip({a}, {axis})"
    yield f"transpose({a}, {tuple(rng.sample(range(len(shape)), len(shape)))})"
    yield from [f"reshape({a}, {_shape(rng, math.prod(shape))})"] * 2
    yield f"pad({a}, {tuple((rng.randint(0, 2), rng.randint(0, 1)) for _ in shape)})"
    yield f"concatenate([{a}[{before}{_slice(rng, shape[axis])}], cos({a})], axis={axis})"
    yield f"cumsum({a}, axis={axis})"
    yield f"{rng.choice(['sum', 'mean', 'max', 'min', 'var'])}({a}, axis={axis}, keepdims={rng.random() < 0.5})"
    yield f"prod(cos({a} / 4), axis={axis})"
    yield f"norm(2 + sin({a}), axis={axis})"
    yield f"softmax({a}, axis={axis})"
    yield f"(flip({a}, {axis}) * {a})"
    yield f"({a} @ flip(reshape({a}, (-1, {a}.shape[-1]))).T / 4)"
    how, width = rng.choice(["sum", "mean", "max", "min"]), rng.randint(1, length)
    yield f"{how}({a}[i : i + len({a}) - {width - 1} : {rng.randint(1, 2)}] * cos(s + i) for i in range({width}))"
    if length > 1:
        yield f"{how}({a}[i] * {a}[i - 1] for i in range(len({a})) if i > 0)"
        yield f"({a}[1:] - {a}[:-1])"
    if shape[axis] > 1:
        yield from (f"{a}[{before}w]", f"{a}[{before}w[::-1][0]]")


def loop(rng, a, shape, new):
    """Lines that run along `a` and end in the name `new`."""
    first = rng.randint(0, shape[0] > 1)
    turns = rng.choice([f"range({first}, len({a}))", f"reversed(range({first}, len({a})))"])
    h, H = f"h{new}", f"H{new}"
    yield f"{h} = {rng.choice([f'0 * {a}[0]', f'{a}[-1]', f'cos({a}[0] * s)'])}"
    yield f"{H} = {rng.choice([0, 1])} * {a}"
    yield f"for t in {turns}:"
    mixed = rng.choice([h, f"flip({h})", f"mean({h})", f"cumsum({h} / 9)[-1]", f"max({h}) * {h} / 2"])
    yield f"    {h} = sin({mixed} * s + {a}[t - {first}])"
    yield from [f"    {h} = {h} * cos({a}[t])"] * rng.randint(0, 1)
    yield f"    {H}[t] = {h}" + f" + {H}[t - 1] / 2" * first
    yield f"{new} = {rng.choice([h, H, f'{H} * {h}'])}"


def random_layout(seed):
    """Equations, the shapes of their inputs by name and by number, the sizes, and inputs."""
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    sizes = {name: rng.randint(1, 6) for name in "MNP"}
    named = {"x": tuple(rng.choices("MNP", k=rng.randint(1, 3))), "w": (3,)}
    numbers = {name: tuple(sizes.get(size, size) for size in shape) for name, shape in named.items()}
    inputs = {"x": draws.normal(size=numbers["x"]), "s": draws.normal(size=()), "w": draws.integers(2, size=3)}
    lines, last = [], "x"

    def shape_of(formula):
        return as_python("\n".join([*lines, f"c = {formula}"]), sizes)(np, **inputs).shape

    for number in range(rng.randint(1, 3)):
        formula = last
        if rng.random() < 0.3 and (shape := shape_of(last)):
            lines += loop(rng, last, shape, f"u{number}")
        else:
            for _ in range(rng.randint(1, 3)):
                changed = rng.choice(list(changes(rng, formula, shape_of(formula))))
                if len(changed) < 300 and len(shape := shape_of(changed)) < 5 and math.prod(shape) < 400:
                    formula = changed
            lines.append(f"u{number} = {formula}")
        last = f"u{number}"
    return "\n".join([*lines, f"c = {last}"]), named, numbers, sizes, inputs


def random_graphs(seed):
    """The graph with numbers for sizes; with names too, if these sizes meet its demands; its peer; and the rest."""
    equations, named, numbers, sizes, inputs = random_layout(seed)
    graphs = [sg.Graph(equations, numbers)]
    with suppress(Mismatch):
        graph = sg.Graph(equations, named)
        if all(demand.subs({Size(name): size for name, size in sizes.items()}) for demand in demands(program(graph))):
            graphs.append(graph)
    used = {name: inputs[name] for name in program(graphs[0]).inputs}
    return graphs, as_python(equations, sizes), sizes, used
