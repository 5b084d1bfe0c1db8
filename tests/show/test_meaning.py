"""That what is printed has the value of what is derived."""

import itertools
import math
import operator
import re

import numpy as np
import pytest
import sympy as sp
from graphs.costs import COSTS
from graphs.random_graphs import random_graph
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sympy.parsing import sympy_parser

import symgrad as sg
from symgrad.calculus.grad import grad
from symgrad.ir.equations import Equation, Scalar, Size, Term
from symgrad.language import translate
from symgrad.language.reader.context import expression
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter
from symgrad.show.chain import Chain
from symgrad.show.formats import source, text
from symgrad.show.notation import sides
from symgrad.show.passes import Passes

SIZES = {Size(name): size for name, size in {"M": 3, "N": 5, "P": 4, "K": 2, "D": 6}.items()}


def run(steps, values):
    return Interpreter(Floats(), SIZES).run(steps, values)


def everything(derived, inputs):
    """The value of each array of both passes."""
    cost = derived.forward.steps[-1]
    given = {f"{cost.name}_bar": np.random.default_rng(0).normal(size=[int(n.subs(SIZES)) for n in cost.shape])}
    return run(derived.steps, {**inputs, **(given if cost.shape else {})})


def assert_matrix_lines_hold(graph, inputs):
    """Each line of both passes, read back in the input language."""
    derived = grad(translate.program(graph))
    passes, values = Passes(derived, longest=10**4, equations=graph.equations), everything(derived, inputs)
    for name, line in passes.lines.items():
        written = source.write(sides.whole(line, passes.shapes))
        read = expression(
            derived.forward, written, inputs={n: s for n, s in derived.shapes.items() if n.endswith("_bar")}
        )
        value = run(read.steps[len(derived.forward.steps) :], values)["_answer"]
        assert value.shape == values[name].shape, written
        np.testing.assert_allclose(value, values[name], rtol=1e-7, atol=1e-9, err_msg=written)


@pytest.mark.parametrize("title", COSTS)
def test_matrix_lines_of_known_costs(title):
    assert_matrix_lines_hold(COSTS[title].graph(), COSTS[title].inputs())


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_matrix_lines_of_random_graphs(seed):
    graph, _, inputs = random_graph(seed)
    assert_matrix_lines_hold(graph, inputs)


def entry_value(node, values, at):
    """An index-form tree at the indices `at`. Every axis has length 2."""
    if node.op == "over":
        body, *indices = node.args
        letters = [index.label for index in indices]
        assert at.keys().isdisjoint(letters)
        places = itertools.product(range(2), repeat=len(letters))
        terms = [entry_value(body, values, at | dict(zip(letters, place))) for place in places]
        return math.log(sum(map(math.exp, terms))) if node.label == "logsumexp" else getattr(np, node.label)(terms)
    args = [entry_value(arg, values, at) for arg in node.args]
    return {
        "number": lambda: int(node.label) if node.label.is_Integer else float(node.label),
        "symbol": lambda: values[node.label],
        "index": lambda: at[node.label],
        "delta": lambda: np.eye(2),
        "entry": lambda: args[0][tuple(args[1:])],
        "add": lambda: sum(args),
        "times": lambda: math.prod(args),
        "power": lambda: float(args[0]) ** args[1],
        "call": lambda: getattr(math, node.label)(*args),
    }[node.op]()


@pytest.mark.parametrize(
    "equations",
    [
        "Z = A @ B",
        "h = tanh(A @ x + y); c = h @ B @ h + sum(x * h)",
        "S = softmax(A @ B.T, axis=1) @ A",
        "u = x * x[0] + diag(A); c = logsumexp(u) * trace(A @ outer(u, y))",
        "C = A - mean(A, axis=0); D = C / sqrt(sum(C**2, axis=0) + 1)",
    ],
)
def test_each_stage_of_the_chain_rule_has_the_bars_value(equations):
    shapes = {
        name: shape for name, shape in {"A": (2, 2), "B": (2, 2), "x": (2,), "y": (2,)}.items() if name in equations
    }
    derived, rng = grad(translate.program(sg.Graph(equations, shapes))), np.random.default_rng(0)
    values = everything(derived, {name: rng.normal(size=shape) for name, shape in shapes.items()})
    passes = Passes(derived, equations=equations.replace("; ", "\n"))
    chain, filled = Chain(passes), 0
    for name, line in passes.lines.items():
        form = sides.lettered(line, passes.shapes)
        stages = [*chain.working(line, form)[1:], sides.of(line, passes.shapes, "index")[1]]
        filled += len(stages) - 1
        for stage, place in itertools.product(stages, np.ndindex(values[name].shape)):
            at = dict(zip(map(form.letters.get, line.indices), place))
            assert entry_value(stage, values, at) == pytest.approx(values[name][place])
    assert filled >= 2


leaves = st.sampled_from([*map(Scalar, "abc"), *map(sp.S, ("2", "-1", "1/2", "5/3", "2/5"))])
operators = st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv])
functions = st.sampled_from([sp.sqrt, sp.exp, lambda x: x**2, lambda x: x**-3, lambda x: x ** Scalar("b")])
scalars = st.recursive(
    leaves,
    lambda part: st.builds(operator.call, operators, part, part) | st.builds(operator.call, functions, part),
    max_leaves=7,
)


@settings(max_examples=200)
@given(scalars)
def test_brackets_are_where_a_reader_needs_them(body):
    point = {"a": 0.7, "b": 1.3, "c": 0.4}
    assume(not body.has(sp.zoo, sp.nan, sp.I))
    expected = body.xreplace({Scalar(name): sp.Float(value) for name, value in point.items()}).evalf()
    assume(expected.is_real and abs(expected) < 1e9)
    written = text.line(Equation("v", (), (Term(body),))).removeprefix("v = ")
    written = re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda raised: f"**({raised[0]})", written)
    written = re.sub(r"√([a-c]|[0-9.]+)", r"√(\1)", written)
    written = re.sub(r"\^([a-c])", r"^(\1)", written).replace("exp", " exp")
    spelling = dict(zip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−·×", "-0123456789-**")) | {"^": "**", "√": " sqrt"}
    spelling |= {"½": "(1/2)", "⅓": "(1/3)", "¼": "(1/4)", "¾": "(3/4)"}
    rules = (*sympy_parser.standard_transformations, sympy_parser.split_symbols, sympy_parser.implicit_multiplication)
    read = sympy_parser.parse_expr(written.translate(str.maketrans(spelling)), transformations=rules)
    assert complex(read.subs(point)) == pytest.approx(complex(expected)), written


@pytest.mark.parametrize(
    "model, names",
    [
        ("islr", ["w", "w0", "beta", "beta0", "W1"]),
        ("mlpr", ["W1", "a2", "b3"]),
        (sg.Network(3, [sg.Dense(4, "elu", dropout=0.4), sg.Dense(2, "softmax")], "cross_entropy"), ["W2", "a1", "a2"]),
    ],
)
def test_a_networks_formulas_pass_check(model, names):
    derivation = sg.derive(model)
    for name in names:
        assert sg.check(model, name, derivation.formula(name))


def test_formulas_are_as_a_person_would_type_them():
    derivation = sg.derive(sg.Graph("Z = X @ Y", {"X": "M,P", "Y": "P,N"}))
    assert [derivation.formula(name) for name in ("X", "Y_bar")] == ["Z_bar @ Y.T", "X.T @ Z_bar"]


@pytest.mark.parametrize(
    "equations", ["r = a - X @ x; c = sum(r**2)", "h = max(X @ x, 0); c = logsumexp(h * a)", "c = logdet(X @ X.T)"]
)
def test_sympy_expressions_have_the_gradients_value(equations):
    shapes = {
        name: shape
        for name, shape in {"X": (2, 3), "x": (3,), "a": (2,)}.items()
        if re.search(rf"\b{name}\b", equations)
    }
    graph, rng = sg.Graph(equations, shapes), np.random.default_rng(3)
    values = everything(
        grad(translate.program(graph)), {name: rng.normal(size=shape) for name, shape in shapes.items()}
    )
    gradient = sg.derive(graph).sympy("X")
    assert "_bar" not in str(gradient)
    at = gradient.subs({sp.Symbol("i", integer=True): 1, sp.Symbol("j", integer=True): 2})
    at = at.replace(lambda node: isinstance(node, sp.FunctionMatrix), lambda matrix: matrix.as_explicit().doit())
    at = at.replace(lambda node: isinstance(node, sp.Sum), lambda total: total.doit(deep=False))
    numbers = {node: values[node.base.name][tuple(map(int, node.indices))] for node in at.atoms(sp.Indexed)}
    numbers |= {node: float(values[node.name]) for node in at.atoms(Scalar)}
    assert float(at.xreplace(numbers).doit()) == pytest.approx(values["X_bar"][1, 2])
