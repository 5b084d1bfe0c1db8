"""Lines with shifts, layout, look-ups and loops are true as they stand, read entry by entry."""

import random

import numpy as np
import pytest
from show import literal
from show.exercises import TITLES, exercise

import symgrad as sg
from symgrad.ir.equations import Size, named_values
from symgrad.ir.ranges import look_ups
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter
from symgrad.show import loops
from symgrad.show.chain import Chain
from symgrad.show.formats import source
from symgrad.show.notation import sides
from symgrad.show.passes import printed

SIZES = {"N": 7, "F": 3, "H": 5, "W": 4, "D": 2, "V": 3, "T": 4, "K": 3}


def assert_true(model, seed=0):
    passes, rng = printed(model), np.random.default_rng(seed)
    sizes = {size: SIZES[size.name] for size in named_values(passes.derived) if isinstance(size, Size)}

    def length(size):
        return int(size.xreplace(sizes))

    # Few different values, so that entries tie.
    inputs = {n: rng.integers(1, 5, list(map(length, shape))) / 4 for n, shape in passes.derived.inputs.items()}
    inputs |= {
        each.name: 1.0 * rng.integers(0, length(each.size), np.shape(inputs[each.name]))
        for each in sorted(look_ups(passes.program), key=lambda each: -length(each.size))
    }
    if "y" in passes.program.properties:
        inputs["y"] /= inputs["y"].sum()
    values = Interpreter(Floats(), sizes).run(passes.both[0].steps, inputs)
    values = Interpreter(Floats(), sizes).run(passes.derived.steps, inputs) | values
    names = {size.name: n for size, n in sizes.items()} | values

    def assert_side(line, left, right):
        shown = left.label if left.args else ()
        letters = sides.lettered(line, passes.shapes, len(shown)).letters
        codes = literal.compiled(left), literal.compiled(right)
        for place in np.ndindex(*(length(index.size) for index in shown)):
            if line.turn is None or line.fixed or place[0]:
                known = names | {letters[index]: n for index, n in zip(shown, place)}
                truth, found = (literal.value(code, known) for code in codes)
                assert np.shape(found) in (np.shape(truth), ()), source.statement(left, right)
                np.testing.assert_allclose(found, truth, 1e-9, 1e-11, err_msg=source.statement(left, right))

    for form in sides.FORMS:
        lines = [*(side for stages in passes.stages.values() for side in stages), *passes.answers.values()]
        for each in passes.in_order(passes.lines.values(), form):
            lines += [*each.first, *each.lines] if isinstance(each, loops.Loop) else [each]
        for line in lines:
            left, right = sides.of(line, passes.shapes, form)
            assert_side(line, left, right)
    chain = Chain(passes)
    for line in passes.backward:
        for stage in chain.working(line, sides.lettered(line, passes.shapes))[1:]:
            assert_side(line, sides.of(line, passes.shapes, "index")[0], stage)


@pytest.mark.slow
@pytest.mark.parametrize("title", TITLES)
def test_exercises(title):
    assert_true(exercise(title))


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ((5, 4, 1), [sg.Conv(2, 2, "tanh", padding="same"), sg.MaxPool(2), sg.Dense(2)]),
        (("N", "D"), [sg.Conv(2, "F", stride=2, padding=1), sg.MeanPool(2, 1)]),
        (3, [sg.Embedding(4, 2), sg.LSTM(2, sequences=True), sg.RNN(2)]),
        (("T", "W"), [sg.Attention(2), sg.LayerNorm()]),
    ],
    ids=["image", "signal", "words", "attention"],
)
def test_networks(shape, layers):
    assert_true(sg.Network(shape, layers, "squared"))


def random_graph(seed):
    """Each vector is made from earlier ones, whose lengths are tracked so that the slices fit."""
    rng = random.Random(seed)
    lengths, lines = {"x": 6, "y": 4}, []

    def vector(depth):
        if not depth:
            name = rng.choice(list(lengths)[-3:])
            return name, lengths[name]
        (u, n), (v, m) = vector(depth - 1), vector(rng.randrange(depth))
        low, short = rng.randrange(n), min(n, m)
        ways = [
            (f"tanh({u})", n),
            (f"cos({u})", n),
            (f"softmax({u})", n),
            (f"flip({u})", n),
            (f"cumsum({u})", n),
            (f"({u})[{low}:]", n - low),
            (f"({u})[::2]", (n + 1) // 2),
            (f"({u})[::-1]", n),
            (f"(({u})[:{short}] {rng.choice('+*')} ({v})[-{short}:])", short),
            (f"({u} * {rng.choice(['max', 'min', 'prod', 'mean'])}({v}))", n),
            (f"({u} - ({v})[{rng.randrange(m)}])", n),
        ]
        ways += [(f"pad({u}, (1, {low % 2}))", n + 1 + low % 2), (f"concatenate([{u}, {v}])", n + m)] * (n + m < 14)
        ways += [(f"reshape(outer({u}, {v}), (-1,))", n * m), (f"reshape(stack([{u}, cos({u})]).T, (-1,))", 2 * n)] * (
            n * m < 13
        )
        ways += [(f"{rng.choice(['sum', 'max'])}(reshape({u}, (2, -1)), axis=0)", n // 2)] * (n % 2 == 0)
        ways += [(f"({u})[w]", 3)] * (n > 2)
        return rng.choice(ways)

    for name in "pqr"[: rng.randint(1, 3)]:
        (u, n), (v, m), kind = vector(rng.randint(1, 2)), vector(1), rng.random()
        step, width = rng.randint(1, 2), min(n, m, 2)
        if kind < 0.25:
            how = rng.choice(["sum", "max", "mean"])
            lines.append(f"{name}[i] = {how}(({u})[{step}*i + a] * ({v})[a] for a in range({width}))")
            n = (n - width) // step + 1
        elif kind < 0.5:
            start = rng.choice([u, f"zeros({n})", f"ones({n})"])
            turn = rng.choice(
                [
                    "tanh({0} * ({1})[t])",
                    "flip({0}) / 2 + ({1})[t]",
                    "{0} + ({1})[t] * cos({2})",
                    "softmax({0}) * t + {2}",
                ]
            )
            lines += [f"s{name} = {start}", f"for t in range({m}):", f"    s{name} = {turn.format(f's{name}', v, u)}"]
            lines.append(f"{name} = cos(s{name})")
        else:
            lines.append(f"{name} = {u}")
        lengths[name] = n
    text = "\n".join([*lines, f"c = sum(sin({name})) + x @ x * sum(y)"])
    return sg.Graph(text, {"x": 6, "y": 4} | ({"w": 3} if "[w]" in text else {}))


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 80))])
def test_random_graphs(seed):
    assert_true(random_graph(seed), seed)
