"""The interpreter on equations built by hand, against plain NumPy, in both kinds of number."""

import tracemalloc

import numpy as np
import pytest
import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Equation, Index, Program, Size, Term, entry
from symgrad.ir.ranges import Within
from symgrad.proof.arithmetic import Digits, Floats
from symgrad.proof.interpret import Interpreter, uncertainty

N, F, T, K = map(Size, "NFTK")
SIZES = {N: 7, F: 3, T: 4, K: 2}
i, a, n = Index("i", N - F + 1), Index("a", F), Index("n", N)
j, b = Index("j", sp.floor(N / 2)), Index("b", 2)
t, k, m = Index("t", T), Index("k", K), Index("m", K)
rng = np.random.default_rng(0)
x, f, U, E = rng.normal(size=7), rng.normal(size=3), rng.normal(size=(2, 2)), rng.normal(size=(7, 2))
w = np.array([5.0, 0, 5, 2])
INPUTS = {"x": x, "f": f, "U": U, "E": E, "w": w}
SHAPES = {"x": (N,), "f": (F,), "U": (K, K), "E": (N, K), "w": (T,)}
LOOP = (
    Equation("z", (t, k), (Term(entry("U", k, m) * entry("h", t - 1, m), (m,)), Term(entry("E", entry("w", t), k)))),
    Equation("h", (t, k), (Term(sp.tanh(entry("z", t, k))),)),
    Equation("c", (), (Term(entry("h", T - 1, k) ** 2, (k,)),)),
)
both = pytest.mark.parametrize("numbers", [Floats(), Digits(60)], ids=["floats", "digits"])


def run(numbers, steps, nudges=(), **inputs):
    arrays = {name: numbers.array(values) for name, values in (INPUTS | inputs).items()}
    found = Interpreter(numbers, SIZES).run(steps, arrays, dict(nudges))
    return {name: values.astype(float) for name, values in found.items()}


@both
@pytest.mark.parametrize(
    ("indices", "body", "over", "reduce", "expected"),
    [
        ((i,), entry("x", i + a) * entry("f", a), (a,), "sum", np.correlate(x, f)),
        ((n,), entry("x", n - 1), (), "sum", np.r_[0, x[:-1]]),
        ((n,), entry("x", N - 1 - n), (), "sum", x[::-1]),
        ((a,), entry("x", a), (), "sum", x[:3]),
        ((n,), entry("f", n) + entry("f", n - F), (), "sum", np.r_[f, f, 0]),
        ((t, k), entry("E", entry("w", t), k), (), "sum", E[w.astype(int)]),
        ((n,), sp.KroneckerDelta(n, entry("w", t)) * entry("x", n), (t,), "sum", x * [1, 0, 1, 0, 0, 2, 0]),
        (
            (n,),
            sp.KroneckerDelta(n, 3 * j + b) * entry("f", j),
            (j, b),
            "sum",
            f[[0, 0, 0, 1, 1, 1, 2]] * (np.arange(7) % 3 < 2),
        ),
        ((n,), Within(n - 4, F) / entry("f", n - 4), (), "sum", np.r_[0, 0, 0, 0, 1 / f]),
        ((), Within(n - 4, F) / entry("f", n - 4), (n,), "sum", np.sum(1 / f)),
        ((j,), entry("x", 2 * j + b), (b,), "min", x[:6].reshape(3, 2).min(1)),
        ((n,), Where(n - b >= 0, entry("x", n - b), -sp.oo), (b,), "max", np.maximum(x, np.r_[-9, x[:-1]])),
        ((), Where(n > 1, entry("x", n), -sp.oo), (n,), "logsumexp", np.log(np.exp(x[2:]).sum())),
        ((), entry("x", n), (n,), "prod", x.prod()),
        ((), entry("x", j) / j.size, (j,), "sum", x[:3].mean()),
    ],
)
def test_a_step(numbers, indices, body, over, reduce, expected):
    np.testing.assert_allclose(run(numbers, [Equation("y", indices, (Term(body, over),), reduce)])["y"], expected)


@both
def test_a_loop_runs_both_ways_and_a_nudge_reaches_its_later_turns(numbers):
    nudge, h = np.zeros((4, 2)), np.zeros(2)
    nudge[1, 0] = 1e-7
    for word in w:
        h = np.tanh(U @ h + E[int(word)])
    values = run(numbers, grad(Program(SHAPES, LOOP, ("U", "E"))).steps)
    np.testing.assert_allclose(values["c"], h @ h)
    slope = (run(numbers, LOOP, {"h": nudge})["c"] - run(numbers, LOOP, {"h": -nudge})["c"]) / 2e-7
    np.testing.assert_allclose(values["h_bar"][1, 0], slope, rtol=1e-5)


def test_rounding_does_not_lose_the_largest_entry():
    steps = (
        Equation("y", (n,), (Term(sp.tanh(entry("x", n))),)),
        Equation("c", (), (Term(Where(n + 1 < N, entry("y", n), -sp.oo), (n,)),), "max"),
    )
    steps = grad(Program(SHAPES, steps, ("x",))).steps
    assert uncertainty(steps, SIZES, run(Floats(), steps), Floats())["x_bar"].max() < 1e-13


def test_a_scatter_makes_no_table_over_both_ends():
    step = Equation("y", (n,), (Term(sp.KroneckerDelta(n, entry("w", t)), (t,)),))
    tracemalloc.start()
    found = Interpreter(Floats(), {N: 5000, T: 5000}).run([step], {"w": np.arange(5000.0)})["y"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found == 1).all()
    assert peak < 2e6
