"""A user's own activation or loss: its SymPy body, and the probe that it must pass when it is declared."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symgrad.calculus import numeric
from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import Group, Softplus
from symgrad.calculus.spellings import stabilised
from symgrad.calculus.zeros import absorbed, guarded
from symgrad.ir.equations import Equation, Program, Scalar, Term, bar
from symgrad.language.catalogue import ACTIVATIONS, Target
from symgrad.language.reader import formulas

MAX_CHARACTERS = 500

z, f, y = map(Scalar, "zfy")

_SIZES = (1, 0.5, 2, 0.01, 5, 20, 50, 100, 10_000)
_LOGITS = (0, *(sign * size for size in _SIZES for sign in (-1, 1)))
# A loss need only work on one of these kinds of target, tried in order. Some take log(y), or log(1 − y) too.
_TARGETS: tuple[tuple[Target, tuple[float, ...]], ...] = (
    ("real", (0.5, -0.5)),
    ("counts", (0.5, 2)),
    ("unit", (0.5, 0.25)),
    ("counts", (20, 100)),
)
# A little under the largest float32, to leave room for a constant factor.
_LARGEST = 1e37
# Any loss that squares a prediction past this would overflow.
_LARGEST_PREDICTION = 1e15


@dataclass(frozen=True)
class _Failure:
    """`undefined` tells a formula with no value from one that only overflows on the way to it."""

    part: str
    undefined: bool
    at: dict[sp.Expr, Any]

    def error(self, what: str, text: str, place: str) -> ValueError:
        if self.undefined:
            return ValueError(f"the {what} {text!r} has no finite {self.part} at {place}")
        return ValueError(
            f"the {self.part} of the {what} {text!r} overflows float32 at {place}, though its true value is finite; "
            "try writing it with sigmoid, softplus or tanh"
        )


@lru_cache(maxsize=256)
def activation_body(activation: str) -> sp.Expr:
    """An element-wise activation, named or not, in terms of z."""
    return _body("activation", ACTIVATIONS.get(activation, activation), z)


@lru_cache(maxsize=256)
def loss_body(formula: str) -> sp.Expr:
    """A loss formula in terms of f and y."""
    return _body("loss", formula, f, y)


@lru_cache(maxsize=256)
def check_activation(formula: str) -> None:
    if failure := _probe({"c": activation_body(formula)}, (0,)):
        raise failure.error("activation", formula, f"z = {failure.at[z]}")


@lru_cache(maxsize=256)
def target(formula: str, last: str) -> Target:
    """The widest kind of target that a loss formula admits after the activation `last`. Raises if it has none."""
    cost = loss_body(formula)
    if last == "g":
        return "real"
    # One class of a softmax, against all the others.
    output = sp.exp(Group(-Softplus(-z))) if last == "softmax" else activation_body(last)
    widest, failures = None, []
    for kind, targets in _TARGETS:
        failure = _probe({"f": output, "c": cost}, targets)
        if failure is None:
            return widest or kind
        if not failure.undefined:
            widest = widest or kind
        failures.append(failure)
    failure = failures[1]
    place = f"f = {mpmath.nstr(numeric.unbounded(output, failure.at), 3)}, y = {failure.at[y]}"
    if last != "identity":
        place += f" (f from {last} at {failure.at[z]})"
    elif failure.undefined:
        place += " (a last activation such as exp or sigmoid would limit f)"
    raise failure.error("loss", formula, place)


@lru_cache(maxsize=256)
def rectifies(activation: sp.Expr) -> bool:
    """Whether an activation, like ReLU, grows on one side of 0 and is nearly flat on the other."""
    low, lower, high, higher = (numeric.unbounded(activation, {z: at}) for at in (-5, -10, 5, 10))
    return bool(abs(higher - high) > max(1, 2 * abs(lower - low)))


def _body(what: str, formula: str, *names: Scalar) -> sp.Expr:
    if len(formula) > MAX_CHARACTERS:
        raise ValueError(f"the {what} may have at most {MAX_CHARACTERS} characters, and has {len(formula):,}")
    try:
        body = formulas.scalar(formula, {name.name: name for name in names})
        stable = stabilised(body)
    except ValueError as error:
        raise ValueError(f"in the {what}: {error}") from None
    if not stable.has(names[0]):
        raise ValueError(f"the {what} {formula!r} does not depend on {names[0]}")
    return stable


@lru_cache(maxsize=16)
def _derived(bodies: tuple[tuple[str, sp.Expr], ...]) -> list[tuple[Scalar, sp.Expr]]:
    steps = tuple(Equation(name, (), (Term(body),)) for name, body in bodies)
    derived = grad(Program({"z": (), "y": ()}, steps, ("z",)))
    both = (step for step in guarded(derived.steps) if isinstance(step, Equation))
    return [(Scalar(step.name), (step.mapped(absorbed) if step.absorbing else step).elementwise) for step in both]


def _probe(bodies: dict[str, sp.Expr], targets: tuple[float, ...]) -> _Failure | None:
    """The first point at which the derived steps give no finite float32, unless the true result is too large."""
    steps = _derived(tuple(bodies.items()))
    # A formula's own constants are where its poles tend to be.
    constants = {float(abs(number)) for body in bodies.values() for number in body.atoms(sp.Rational)}
    own = sorted(sign * size for size in constants if min(_SIZES) < size < max(_SIZES) for sign in (-1, 1))
    points = list(product(dict.fromkeys((*_LOGITS, *own)), targets))
    narrow = dict(zip((z, y), np.array(points, np.float32).T))
    for name, body in steps:
        narrow[name] = np.broadcast_to(numeric.in_float32(body, narrow), len(points))
    results = {"value": Scalar("c"), "slope": Scalar(bar("z"))}
    overflow = None
    for n in np.flatnonzero(~(np.isfinite(narrow[results["value"]]) & np.isfinite(narrow[results["slope"]]))):
        at = dict(zip((z, y), points[n]))
        wide = dict(at)
        for name, body in steps:
            wide[name] = numeric.unbounded(body, wide)
        for part, name in results.items():
            if mpmath.isnan(wide[name]):
                return _Failure(part, True, at)
            if abs(wide[name]) > _LARGEST or abs(wide.get(f, 0)) > _LARGEST_PREDICTION:
                break
            if not np.isfinite(narrow[name][n]):
                overflow = overflow or _Failure(part, False, at)
    return overflow
