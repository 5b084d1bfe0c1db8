"""The prover and the interpreter, each against NumPy."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad.language import translate
from symgrad.language.reader.tensors import axes_for
from symgrad.proof.arithmetic import Digits, Floats
from symgrad.proof.interpret import Interpreter
from symgrad.proof.prover import Prover

RNG = np.random.default_rng(0)
VALUES = {name: RNG.normal(size=(3, 3)) for name in "AB"}


def combined(parts):
    (one, a), (other, b) = parts
    return st.sampled_from(
        [
            (f"({one} @ {other})", a @ b),
            (f"({one} * {other})", a * b),
            (f"({one} - {other})", a - b),
            (f"({one}).T", a.T),
            (f"tanh({one})", np.tanh(a)),
            (f"diag(diag({one}))", np.diag(np.diag(a))),
            (f"(trace({one}) * {other})", np.trace(a) * b),
            (f"(sum({one}, axis=0) + {other})", a.sum(0) + b),
        ]
    )


expressions = st.recursive(
    st.sampled_from([*VALUES.items(), ("A.T", VALUES["A"].T)]),
    lambda inner: st.tuples(inner, inner).flatmap(combined),
    max_leaves=4,
)


def program(one, other):
    return translate.program(sg.Graph(f"U = {one}; V = {other}", dict.fromkeys("AB", "3,3")))


def proved(one, other):
    both = program(one, other)
    prover, at = Prover(both), axes_for(both.shapes["U"])
    return prover.equal(prover.value("U", *at), prover.value("V", *at))


@settings(max_examples=40)
@given(expressions, expressions)
@example(("A @ A.T", VALUES["A"] @ VALUES["A"].T), ("A.T @ A", VALUES["A"].T @ VALUES["A"]))
def test_only_equal_arrays_are_proved_equal(one, other):
    assert np.allclose(one[1], other[1]) or not proved(one[0], other[0])
    assert proved(f"({one[0]} @ {other[0]}).T", f"({other[0]}).T @ ({one[0]}).T")


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("trace(A @ B @ A.T)", "sum(B * (A.T @ A))", True),
        ("trace(A @ A @ B @ B)", "trace(A @ B @ A @ B)", False),
        ("sum(A)**2", "sum(A**2)", False),
        ("sum(A + 1)", "sum(A) + 9", True),
        ("inv(A @ B)", "inv(B.T @ A.T).T", True),
        ("inv(A @ B)", "inv(B @ A)", False),
        ("sigmoid(2 * A)", "(1 + tanh(A)) / 2", True),
        ("A >= 0", "1 - (0 > A)", True),
        ("A > B", "B > A", False),
    ],
)
def test_identities_and_their_near_misses(one, other, equal):
    assert proved(one, other) == equal


@pytest.mark.parametrize("numbers", [Floats(), Digits(40)])
@settings(max_examples=20)
@given(expressions)
def test_the_interpreter_computes_what_numpy_does(numbers, expression):
    text, expected = expression
    steps = program(text, "solve(A, U) + cofactor(B) + cholesky(A @ A.T) * logsumexp(B)").steps
    values = Interpreter(numbers, {}).run(steps, {name: numbers.array(value) for name, value in VALUES.items()})
    A, B = VALUES.values()
    rest = np.linalg.det(B) * np.linalg.inv(B).T + np.linalg.cholesky(A @ A.T) * np.log(np.exp(B).sum())
    np.testing.assert_allclose(values["V"].astype(float), np.linalg.solve(A, expected) + rest, atol=1e-9)
