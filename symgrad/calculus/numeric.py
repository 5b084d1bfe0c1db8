"""Evaluating a scalar body, either in float32 as compiled code would, or with room for any exponent."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symgrad.calculus import gamma
from symgrad.calculus.lowering import lowered
from symgrad.calculus.primitives import Defined, Primitive

_OPERATORS = {"add": operator.add, "mul": operator.mul, "and": operator.and_, "or": operator.or_}
_TESTS = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_SHARED = ("exp", "log", "log1p", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh", "power")
_HUGE = 10**7

_NARROW: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*_SHARED, "abs", "maximum", "minimum", "where")},
    "erf": np.vectorize(math.erf, otypes=[np.float32]),
    "atan": np.arctan,
    "gammaln": lambda z: np.float32(gamma.in_floats("gammaln", z)),
    "polygamma": lambda order, z: np.float32(gamma.in_floats("polygamma", order, z)),
    "number": lambda node: np.float32(float(node)),
}


def in_float32(body: sp.Expr, values: Mapping[sp.Expr, Any]) -> Any:
    """The body on float32 arrays, with overflow and NaN left in."""
    with np.errstate(all="ignore"):
        return _evaluate(lowered(body), dict(values), _NARROW)


def unbounded(body: sp.Expr, values: Mapping[sp.Expr, Any]) -> Any:
    """The body at one point, as an mpmath number. It is NaN where the body has no real, finite value."""
    with mpmath.workdps(60):
        return _evaluate(body, {node: mpmath.mpf(value) for node, value in values.items()}, _WIDE)


def _evaluate(node: sp.Basic, known: dict[sp.Basic, Any], functions: Mapping[str, Callable[..., Any]]) -> Any:
    if node in known:
        return known[node]
    if getattr(node, "is_number", False):
        return functions["number"](node)
    arguments = [_evaluate(argument, known, functions) for argument in node.args]
    name = node.label if isinstance(node, Primitive) else "power" if node.is_Pow else type(node).__name__.lower()
    if isinstance(node, Defined):
        places = [sp.Symbol(f"_{n}", real=True) for n in range(len(arguments))]
        known[node] = _evaluate(node.func(*places).definition(), dict(zip(places, arguments)), functions)
    elif isinstance(node, sp.Rel):
        known[node] = _TESTS[node.rel_op](*arguments)
    elif name in _OPERATORS:
        known[node] = reduce(_OPERATORS[name], arguments)
    else:
        known[node] = functions[name](*arguments)
    return known[node]


def _bounded(name: str) -> Callable[..., Any]:
    """An mpmath function that answers at once: arguments past any use are cut short."""

    def function(x: Any) -> Any:
        if mpmath.isnan(x) or (name == "log" and x <= 0) or (name == "log1p" and x <= -1):
            return mpmath.nan
        return getattr(mpmath, name)(x if name.startswith("log") else max(-_HUGE, min(_HUGE, x)))

    return function


def _power(base: Any, exponent: Any) -> Any:
    if mpmath.isnan(base) or mpmath.isnan(exponent) or (base == 0 and exponent < 0):
        return mpmath.nan
    if base < 0 and not mpmath.isint(exponent):
        return mpmath.nan
    return base ** max(-_HUGE, min(_HUGE, exponent))


_WIDE: dict[str, Callable[..., Any]] = {
    **{name: _bounded(name) for name in (*_SHARED, "erf")},
    "power": _power,
    "atan": mpmath.atan,
    "gammaln": partial(gamma.gammaln, mpmath.mp),
    "polygamma": partial(gamma.polygamma, mpmath.mp),
    "abs": abs,
    "maximum": lambda a, b: a if a > b or mpmath.isnan(a) else b,
    "minimum": lambda a, b: a if a < b or mpmath.isnan(a) else b,
    "where": lambda test, a, b: a if test else b,
    "number": lambda node: mpmath.mpf(node.evalf(60)),
}
