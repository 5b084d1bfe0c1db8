import ast
import math

import numpy as np
import pytest
import sympy as sp
from core.evaluating import evaluate
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from symgrad import Dense, Network
from symgrad.calculus.primitives import Relu, abstract
from symgrad.calculus.slopes import slope
from symgrad.calculus.spellings import stabilised
from symgrad.emit.scalars import python
from symgrad.ir.equations import Scalar, Setting
from symgrad.language import translate
from symgrad.language.reader import formulas, syntax

z = Scalar("z")


def read(text):
    return formulas.scalar(text, {"z": z})


def test_a_caret_binds_like_a_power():
    assert read("-2 * z^2 + 2^3^2") == -2 * z**2 + 512


def test_any_word_is_a_name():
    names = {name: Scalar(name) for name in ("lambda", "E", "I", "in", "β", "gamma")}
    assert formulas.scalar("lambda + E + I + in + β + gamma", names) == sum(names.values())


def test_primes_strings_and_keywords():
    tree = syntax.parse("g'(z) + einsum('ij->i', A.T, axis=0) * g′′(z)")
    assert ast.unparse(tree) == "g'(z) + einsum('ij->i', A.T, axis=0) * g''(z)"


@pytest.mark.parametrize("text", ["max(0, z)", "max(z, 0)", "max(0.0, z)", "z if z > 0 else 0", "0 if z <= 0 else z"])
def test_spellings_of_relu(text):
    assert stabilised(read(text)) == Relu(z)


@pytest.mark.parametrize(
    ("text", "message", "culprit"),
    [
        ("z^2 + β^2", "unknown name β", "β"),
        ("1 + sigmod(z)", "did you mean 'sigmoid'", "sigmod(z)"),
        ("z + tanh(z, z)", "one argument", "tanh(z, z)"),
        ("z $ 2", "cannot contain", "$"),
        ("z * (1 + z", "never closed", "("),
        ("z + 1 / 0", "no real, finite value", "1 / 0"),
        ("z + sqrt(-2)", "no real, finite value", "sqrt(-2)"),
        ("z + 0**z", "0 cannot", "0**z"),
        ("z + z.real", "cannot be used", "z.real"),
        ("z + __import__('os')", "cannot be a name", "__import__"),
        ("z * 9**9**9", "at most 1000", "9**9**9"),
        ("z * 1e999", "too large", "1e999"),
        ("z * exp(10**10 * log(2))", "too large", "exp(10**10 * log(2))"),
        ("exp(10**10 * log(2 * z))", "at most 1000", "exp(10**10 * log(2 * z))"),
        ("1 + (z**1000)**1000", "at most 1000", "(z**1000)**1000"),
    ],
)
def test_a_refusal_marks_its_place(text, message, culprit):
    with pytest.raises(ValueError, match=message) as caught:
        read(text)
    _, shown, marks = str(caught.value).split("\n")
    assert shown[marks.index("^") : len(marks)] == culprit


@pytest.mark.parametrize(
    "text",
    ["(" * 9000 + "z" + ")" * 9000, "-" * 9000 + "z", "z" + "+z" * 9000, "z" + "^z" * 100, "z" * 30_000],
    ids=len,
)
def test_limits(text):
    with pytest.raises(ValueError, match="at most"):
        syntax.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "(12 * z**2 + 1)**0.123456789 * 12**0.123456789",
        "sigmoid(z) * " + "*".join(f"(1+exp({k}*z))" for k in range(1, 30)),
        "tanh(" * 40 + "z" + ")" * 40,
    ],
    ids=len,
)
def test_awkward_formulas_do_not_blow_up(text):
    assert len(python(slope(stabilised(read(text)), z))) < 50_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(z)", "no finite value at z = 0"),
        ("sqrt(z)", "no finite slope at z = 0"),
        ("sqrt(z + 3)", "no finite value at z = -5"),
        ("1 / (z - 7)", "no finite value at z = 7"),
        ("cosh(z) - sinh(z)", "overflows float32 at z = 100"),
        ("sqrt(log(sigmoid(z)))", "no real, finite value"),
        ("z - z", "does not depend on z"),
        ("z" + " + z" * 200, "at most 500"),
    ],
)
def test_unusable_activations(text, message):
    with pytest.raises(ValueError, match=message):
        Dense(1, text)


@pytest.mark.parametrize("last", ["identity", "relu", "tanh"])
def test_a_loss_is_probed_on_what_the_last_activation_gives(last):
    with pytest.raises(ValueError, match=r"no finite value at f = 0\.0"):
        Network(1, [Dense(1, last)], "f - y * log(f)")


@pytest.mark.parametrize(
    ("last", "loss", "target"),
    [
        ("softplus", "f - y * log(f)", "real"),
        ("identity", "abs(f - y) / abs(y)", "real"),
        ("exp", "log(1 + (f - y)**2)", "real"),
        ("relu", "(sqrt(f) - sqrt(y))**2", "counts"),
        ("exp", "(log(f) - log(y))**2", "counts"),
        ("identity", "(f - log(y / (1 - y)))**2", "unit"),
    ],
)
def test_losses_that_are_fine_on_their_own_ground(last, loss, target):
    assert translate.learner(Network(1, [Dense(1, last)], loss)).target == target


def test_printing():
    assert python(read("z / 3 - 0.1")) == f"{1 / 3!r} * z - 0.1"
    assert python(read("z**2 / 2")) == "0.5 * z**2"
    assert python(z * Scalar("m") / (1 - Setting("p"))) == "1.0 / (1.0 - p) * m * z"
    with pytest.raises(ValueError, match="g2 stands for any function"):
        python(abstract("g2")(z).diff(z))


FUNCTIONS = {name: getattr(math, name) for name in formulas.FUNCTIONS if hasattr(math, name)} | {
    "abs": abs,
    "sigmoid": lambda z: 1 / (1 + math.exp(-z)),
    "softplus": lambda z: math.log1p(math.exp(z)),
}
FORMS = ["({} + {})", "({} - {})", "{} * {}", "{} / ({})", "max({}, {})", "min({}, {})", "({} if z > 0.5 else {})"]
texts = st.recursive(
    st.sampled_from(["z", "-z", "2 * z", "exp(z)", "(1 + exp(-z))", "1", "0.3"]),
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), inner)
        | st.builds(str.format, st.sampled_from(FORMS), inner, inner)
        | st.builds("({})**{}".format, inner, st.sampled_from([2, 5, -1, -2, 0.5, 1.5, -0.5, "z"]))
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(texts, st.sampled_from([-1.37, 0.61, 1.13]))
def test_printed_values_and_slopes_mean_what_python_means(text, at):
    try:
        down, value, up = (float(eval(text, FUNCTIONS | {"z": at + h})) for h in (-1e-6, 0, 1e-6))
        body = stabilised(read(text))
    except (ValueError, ArithmeticError, TypeError):
        assume(False)
    assume(abs(value) < 1e3 and abs(up - down) < 1e-3)
    values = {"z": np.float64(at)}
    assert evaluate(body, values) == pytest.approx(value, rel=1e-8, abs=1e-10)
    found = evaluate(slope(body, z) if body.has(z) else sp.S.Zero, values)
    assert found == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-5)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"z12.()[],'\"+-*/^<=&:e \n", "if", "else", "not", "exp", "**", "None"]), max_size=9))
def test_any_text_is_read_or_refused(words):
    try:
        assert isinstance(read("".join(words)), sp.Expr)
    except ValueError as error:
        assert str(error)
