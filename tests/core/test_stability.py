"""Printed expressions, evaluated in float32, against the formula as written, evaluated with thousands of digits."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from core.evaluating import both_passes, evaluate

from symgrad import Dense, Network
from symgrad.calculus import primitives
from symgrad.calculus.grad import grad
from symgrad.calculus.lowering import TanhSoftplus
from symgrad.ir.equations import Equation, Program, Scalar, Term
from symgrad.language import custom, translate
from symgrad.language.catalogue import ACTIVATIONS, LOSSES

EXACT = {name: getattr(mpmath, name) for name in ["exp", "log", "sqrt", "sin", "sinh", "cosh", "tanh", "erf", "pi"]} | {
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "softplus": lambda z: mpmath.log1p(mpmath.exp(z)),
}
SPELLINGS = [
    "1 / (1 + exp(-z))",
    "exp(z) / (1 + exp(z))",
    "1 / (1 + 2**-z)",
    "3 / (2 + 5 * exp(-z))",
    "z / (1 + exp(-1.702 * z))",
    "exp(z) / (1 + exp(z))**2",
    "log(1 + exp(5 * z)) / 5",
    "log(exp(z) + exp(2 * z) + 3)",
    "log(exp(z) + exp(2 * z))",
    "log(cosh(z))",
    "log((exp(z) + exp(-z)) / 2)",
    "log(sigmoid(z))",
    "log(1 - sigmoid(z))",
    "log(softplus(z))",
    "log(z + sqrt(z**2 + 1))",
    "z * tanh(softplus(z))",
    "z * tanh(log(1 + exp(z)))",
    "(exp(z) - exp(-z)) / (exp(z) + exp(-z))",
    "(exp(2 * z) - 1) / (exp(2 * z) + 1)",
    "1 / cosh(z)",
    "sqrt(1 + exp(z))",
    "sqrt(softplus(z))",
    "sigmoid(z) / sigmoid(2 * z)",
    "max(0, z) + min(0, exp(z) - 1)",
    "(z > 0) * z + (z <= 0) * (exp(z) - 1)",
    "max(0, z)**1.5",
    "z if -1 < z < 1 or not z < 50 else z**5 / 1e12",
]
LOGITS = [-1e4, -100, -17, -1.3, 0.7, 17, 100, 1e4]


def assert_close(found, exact, at):
    """`found` is a value and a slope, and `exact` is the function."""
    # Enough digits to tell 1 − exp(−|at|) from 1.
    with mpmath.workdps(60 + int(abs(at) / 2)):
        z, h = mpmath.mpf(float(np.float32(at))), mpmath.mpf(10) ** -15
        truths = exact(z), (exact(z + h) - exact(z - h)) / (2 * h)
    for number, truth in zip(found, truths):
        if abs(truths[0]) < 1e38 and abs(truth) < 1e38:
            assert number == pytest.approx(float(truth), rel=1e-4, abs=2e-6), at


def at_logits(last, loss, logits, y):
    """Both passes, in float32, of a layer whose a is `logits`."""
    derived = translate.learner(Network(1, [Dense(len(logits), last, bias=False)], loss)).gradient
    return both_passes(derived, {"x": [1], "W1": np.array(logits)[:, None], "y": y}, np.float32)


def activation_at(formula, z):
    program = Program({"z": ()}, (Equation("c", (), (Term(custom.activation_body(formula)),)),), ("z",))
    found = both_passes(grad(program), {"z": z}, np.float32)
    return found["c"], found["z_bar"]


@pytest.mark.parametrize("activation", [*ACTIVATIONS, *SPELLINGS])
def test_activations(activation):
    Dense(1, activation)
    exact = eval("lambda z: " + ACTIVATIONS.get(activation, activation), dict(EXACT))
    for at in LOGITS:
        assert_close(activation_at(activation, at), exact, at)


@pytest.mark.parametrize(
    ("formula", "z", "expected"),
    [("z * tanh(exp(z))", 1e4, (1e4, 1)), ("z * exp(-exp(-z))", -1e4, (0, 0)), ("tanh(sinh(z))", -100, (-1, 0))],
)
def test_double_exponentials(formula, z, expected):
    assert activation_at(formula, z) == expected


@pytest.mark.parametrize(
    ("last", "loss"),
    [
        *((row.after or "identity", name) for name, row in LOSSES.items() if name not in ("gaussian", "cross_entropy")),
        ("identity", "log(cosh(f - y))"),
        ("identity", "log(1 + exp(-y * f))"),
        ("sigmoid", "-y * (1 - f)**2 * log(f) - (1 - y) * f**2 * log(1 - f)"),
        ("sigmoid", "(sqrt(f) - sqrt(y))**2"),
        ("softplus", "f - y * log(f)"),
        ("exp", "y / f + log(f)"),
        ("tanh", "-y * log((1 + f) / 2)"),
    ],
)
def test_losses(last, loss):
    formula, t = (LOSSES[loss].formula, LOSSES[loss].t) if loss in LOSSES else (loss, None)
    g, cost = (eval(text, EXACT | {"t": t}) for text in (f"lambda z: {ACTIVATIONS[last]}", f"lambda f, y: {formula}"))
    for at in LOGITS if last != "tanh" else LOGITS[2:]:
        for y in (0, 1):
            found = at_logits(last, loss, [at], [y])
            assert_close((found["c"], found["a1_bar"][0]), lambda z, y=y: cost(g(z), y), at)


@pytest.mark.parametrize(
    ("last", "loss", "logits", "y", "cost", "slopes"),
    [
        ("sigmoid", "binary_cross_entropy", [0], [0], np.log(2), [0.5]),
        ("sigmoid", "binary_cross_entropy", [-50], [1], 50, [-1]),
        ("softmax", "cross_entropy", [-1000, 0, 1000], [1, 0, 0], 2000, [-1, 0, 1]),
        ("softmax", "cross_entropy", [1e8, 1e8], [1, 0], np.log(2), [-0.5, 0.5]),
        ("softmax", "-2 * y * log(f)", [1e8, 1e8], [1, 0], np.log(4), [-1, 1]),
        ("softmax", "squared", [1e4, -1e4], [0, 1], 2, [0, 0]),
        ("identity", "gaussian", [3, -1e4], [3], -1e4 + 0.9189385, [0, 1]),
        ("identity", "gaussian", [1e-10, -50], [0], np.exp(100) * 5e-21, [np.exp(100) * 1e-10, -np.exp(100) * 1e-20]),
        ("identity", "gaussian", [1e4, 100], [0], 100.9189385, [0, 1]),
    ],
)
def test_known_values(last, loss, logits, y, cost, slopes):
    found = at_logits(last, loss, logits, y)
    assert [found["c"], *found["a1_bar"]] == pytest.approx([cost, *slopes], rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("activation", [*ACTIVATIONS, "z * tanh(softplus(z))"])
def test_a_nan_is_passed_on(activation):
    assert np.isnan(activation_at(activation, np.nan)[0])


@pytest.mark.parametrize("activation", [*ACTIVATIONS, "z * tanh(softplus(z))", "log(cosh(z))"])
def test_the_ends_of_float32(activation):
    for at in (-3e38, 88 if activation == "exp" else 3e38):
        assert np.isfinite(activation_at(activation, at)).all()


def test_small_values_keep_their_digits():
    assert activation_at("elu", -1e-10)[0] == pytest.approx(-1e-10, rel=1e-6, abs=0)
    assert activation_at("log(1 + z**2)", 1e-10)[0] == pytest.approx(1e-20, rel=1e-6, abs=0)


z, other = Scalar("z"), Scalar("other")
RULES = [
    *(
        getattr(primitives, name)(z)
        for name in ["Abs", "Relu", "Step", "Sign", "Sigmoid", "Softplus", "Expm1", "Group"]
    ),
    *(primitives.LogCosh(z), primitives.LogSoftplus(z), primitives.Log1p(z**2), primitives.Where(z > other, z**2, -z)),
    *(rule(z, z * other) for rule in (primitives.Maximum, primitives.Minimum, primitives.LogAddExp)),
    primitives.Power(z**2, z),
]


@pytest.mark.parametrize("body", RULES, ids=str)
def test_each_rule_in_the_table(body):
    def at(expr, shift):
        return evaluate(expr, {"z": np.array([-3.1, -0.4, 0.2, 1.7]) + shift, "other": np.float64(0.3)})

    expected = (at(body, 1e-6) - at(body, -1e-6)) / 2e-6
    np.testing.assert_allclose(at(body.diff(z), 0), expected, rtol=1e-6, atol=1e-8)


def test_definitions_expand_into_the_base_set():
    body = primitives.LogSoftplus(primitives.Relu(z)) + TanhSoftplus(z)
    opened = primitives.expanded(body)
    assert not opened.atoms(primitives.Defined) and opened.has(sp.exp)
    values = {"z": np.array([-50.0, 0.5, 30.0])}
    np.testing.assert_allclose(evaluate(opened, values), evaluate(body, values), rtol=1e-14)
