import re

import numpy as np
import pytest
import sympy as sp
from core.evaluating import assert_gradients, both_passes
from hypothesis import given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad import Dense, Network
from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import Relu, Sigmoid, Softplus, Step, abstract
from symgrad.ir.equations import Equation, Index, Program, Scalar, Term, entries, entry, parts
from symgrad.language import translate
from symgrad.language.catalogue import ACTIVATIONS, LOSSES
from symgrad.language.reader import formulas
from symgrad.language.sources import resolve
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter

i, j, k = (Index(name, 3) for name in "ijk")


def drawn(program, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=tuple(map(int, shape))) for name, shape in program.inputs.items()}


def check_network(network):
    learner = translate.learner(network)
    inputs = drawn(learner.row)
    if learner.target != "real":
        inputs["y"] = np.abs(inputs["y"]) / np.abs(inputs["y"]).sum()
    assert_gradients(learner.row, learner.gradient, inputs)


def bars(network):
    return {step.name: step for step in translate.learner(network).gradient.backward}


def scalars(text, wrt, **inputs):
    """Both passes of lines such as "a = exp(x); c = log(a)"."""
    names, steps = {name: Scalar(name) for name in inputs}, []
    for name, formula in (line.strip().split(" = ") for line in text.split(";")):
        steps.append(Equation(name, (), (Term(formulas.scalar(formula, names)),)))
        names[name] = Scalar(name)
    return both_passes(grad(Program(dict.fromkeys(inputs, ()), tuple(steps), tuple(wrt))), inputs)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation(activation):
    layers = [Dense(4, activation, dropout=0.2), Dense(1, activation, bias=False)]
    check_network(Network(3, layers, "squared", input_dropout=0.5))


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss(loss):
    check_network(Network(3, [Dense(1, "tanh"), Dense(2, LOSSES[loss].after or "identity")], loss))


@pytest.mark.parametrize("loss", ["squared", "huber(0.1)", "-y * (1 - f)**2 * log(f)", "sqrt(f) * y"])
def test_other_losses_after_softmax(loss):
    check_network(Network(2, [Dense(3, "softmax")], loss))


@pytest.mark.parametrize(
    ("last", "loss"),
    [
        ("softmax", "cross_entropy"),
        ("sigmoid", "binary_cross_entropy"),
        ("exp", "poisson"),
        ("1 / (1 + exp(-z))", "-(y * log(f) + (1 - y) * log(1 - f))"),
    ],
)
def test_matched_losses_give_the_residual(last, loss):
    step = bars(Network("D", [Dense("K", last)], loss))["a1_bar"]
    assert step.terms == (Term(entry("f", *step.indices) - entry("y", *step.indices)),)


def test_derivatives_reuse_forward_names():
    found = bars(resolve("D-H:relu-H:tanh-H:sigmoid-1"))
    (at,) = found["a1_bar"].indices
    assert found["a1_bar"].elementwise == entry("h1_bar", at) * Step(entry("a1", at))
    assert found["a2_bar"].elementwise == entry("h2_bar", at) * (1 - entry("h2", at) ** 2)
    assert found["a3_bar"].elementwise == entry("h3_bar", at) * entry("h3", at) * (1 - entry("h3", at))


def test_each_abstract_layer_has_its_own_function():
    for n, above in enumerate(("h1", "h2", "f"), 1):
        step = bars(resolve("mlpr"))[f"a{n}_bar"]
        assert step.elementwise == entry(f"{above}_bar", *step.indices) * abstract(f"g{n}", 1)(
            entry(f"a{n}", *step.indices)
        )


def test_printed_indices_avoid_the_names_of_sizes():
    subscripts = re.findall(r"_\{?([a-z,]+)", sg.derive("j-k:tanh-i").text("index").replace("_rows", ""))
    assert subscripts and set("".join(subscripts)).isdisjoint("ijk")


def test_a_link_keeps_its_delta():
    product = Equation("Z", (i, j), (Term(entry("X", i, k) * entry("Y", k, j), (k,)),))
    (link,) = grad(Program({"X": (i.size,) * 2, "Y": (i.size,) * 2}, (product,), ("X",))).links
    row, column = link.input.indices
    assert link.terms == (Term(sp.KroneckerDelta(row, i) * entry("Y", column, j)),)


def test_the_lecture_example():
    found = scalars("v = u**2; s = sin(v); l = log(v); p = s * l; z = exp(p)", "u", u=1.5)
    assert (found["z"], found["u_bar"]) == pytest.approx((1.8794197128, -0.9223890978))


@pytest.mark.parametrize(("a", "b", "slopes"), [(0, 2, (0, 0)), (3, 2, (6, 9.8875106)), (0, 0, (0, 0)), (0, 1, (1, 0))])
def test_a_varying_power(a, b, slopes):
    found = scalars("c = a**b", "ab", a=a, b=b)
    assert (found["a_bar"], found["b_bar"]) == pytest.approx(slopes)


@pytest.mark.parametrize(
    ("text", "x", "value", "slope"),
    [
        ("c = max(0, x) + max(x, 0) + abs(x) + min(0, x)", 0, 0, 0),
        ("c = sqrt(x) if x > 0 else x", -4, -4, 1),
        ("r = sqrt(x); c = r if x > 0 else x", -4, -4, 1),
        ("e = exp(x); c = x if x > 0 else e - 1", 1000, 1000, 1),
        ("h = max(0, x); c = sqrt(h)", -1, 0, 0),
        ("c = max(0, 1 - exp(x))", 1000, 0, 0),
        ("c = (2 * x * x + x)**1.5", 0, 0, 0),
        ("e = exp(-x); d = 1 + e; p = 1 / d; c = log(p)", -1000, -1000, 1),
        ("p = sigmoid(x); q = 1 - p; c = log(q)", 1000, -1000, -1),
        ("c = max(x, 0) + log(1 + exp(-abs(x)))", 0, np.log(2), 0.5),
    ],
)
def test_kinks_branches_and_extremes(text, x, value, slope):
    found = scalars(text, "x", x=x)
    assert (found["c"], found["x_bar"]) == pytest.approx((value, slope))


@pytest.mark.parametrize(
    "equations",
    [
        "h = tanh(A @ x); c = sum(softmax(h) * h) + x @ x",
        "e = exp(A @ x); c = log(sum(e)) * sqrt(x @ x)",
        "c = det(A) * sum(x) + logdet(A @ A.T) + x @ solve(A, x) + sum(cholesky(A @ A.T))",
    ],
)
def test_grad_applies_to_its_own_output(equations):
    """The second derivative along a direction, against differences of the first."""
    first = grad(translate.program(sg.Graph(equations, {"A": "3,3", "x": "3"})))
    second, rng = grad(first.up_to("A_bar")), np.random.default_rng(0)
    inputs = {"A": rng.normal(size=(3, 3)) + 2 * np.eye(3), "x": rng.normal(size=3)}
    way, run = rng.normal(size=(3, 3)), Interpreter(Floats(), {}).run
    found = run(second.steps, inputs | {second.bars["A_bar"]: way})
    up, down = (run(first.steps, inputs | {"A": inputs["A"] + h * way}) for h in (1e-6, -1e-6))
    for name in inputs:
        assert second.bars[name] not in first.up_to("A_bar").shapes
        expected = (up[f"{name}_bar"] - down[f"{name}_bar"]) / 2e-6
        np.testing.assert_allclose(found[second.bars[name]], expected, rtol=1e-5, atol=1e-6)


@st.composite
def programs(draw):
    """Any rank, repeated indices, numbers as indices, deltas, logsumexp, unread names and a cost of any shape."""
    ranks = {"s": 0, "u": 1, "A": 2, "T": 3}
    inputs = {name: (i.size,) * rank for name, rank in ranks.items()}

    def read(indices):
        name = draw(st.sampled_from(list(ranks)[::-1]))
        return entry(name, *(draw(st.sampled_from([*indices, *indices, 0, 2])) for _ in range(ranks[name])))

    def body(indices):
        function = draw(st.sampled_from([sp.tanh, sp.sin, Sigmoid, Softplus, Relu, sp.Id]))
        extra = sp.KroneckerDelta(*indices[-2:]) * read(indices) if len(indices) > 1 and draw(st.booleans()) else 0
        return function(read(indices) + sp.Rational(1, 7)) * (read(indices) + extra) / 3

    steps = []
    for n in range(draw(st.integers(1, 4))):
        order, free = draw(st.permutations([i, j, k])), draw(st.integers(0, 3))
        reduce = draw(st.sampled_from(["sum", "sum", "logsumexp"])) if free < 3 else "sum"
        ends = [3] if reduce == "logsumexp" else draw(st.lists(st.integers(free, 3), min_size=1, max_size=2))
        terms = tuple(Term(body(order[:end]), tuple(order[free:end])) for end in ends)
        steps.append(Equation(f"t{n}", tuple(order[:free]), terms, reduce))
        ranks[f"t{n}"] = free
    return Program(inputs, tuple(steps), tuple(inputs), frozenset(step.name for step in steps[:-1:2]))


@settings(max_examples=50)
@given(programs())
def test_random_programs(program):
    derived, cost = grad(program), program.steps[-1]
    seed = {f"{cost.name}_bar": np.random.default_rng(1).normal(size=(3,) * len(cost.shape))} if cost.shape else {}
    assert_gradients(program, derived, drawn(program) | seed)
    for term in (term for step in derived.backward for term in step.terms):
        factors = sp.Mul.make_args(term.body)
        assert not any(isinstance(factor, sp.KroneckerDelta) and factor.has(*term.over) for factor in factors)
        barred = [node for node in entries(term.body) if parts(node)[0].endswith("_bar")]
        assert len(barred) <= 1 and all(node in factors for node in barred)
