"""The objective for one row, and one update of each parameter, by the optimisers' own equations."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symgrad.calculus import optimisers
from symgrad.calculus.learner import Parameter
from symgrad.calculus.penalties import one_weight, penalties
from symgrad.ir.equations import Equation, Index, Scalar, Setting, Term, bar, entry
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.interpret import Interpreter
from symgrad.proof.points import Point
from symgrad.runtime.training.checking import WEIGHT_DECAY
from symgrad.runtime.training.options import Settings
from symgrad.worked.given import setting
from symgrad.worked.problem import Problem

LEARNING_RATE = 0.1
# The trainer's defaults, each with the limit that it must be below.
_CONSTANTS = {
    optimisers.mu: (Settings.momentum, 1.0),
    optimisers.alpha: (Settings.decay, 1.0),
    optimisers.beta1: (Settings.betas[0], 1.0),
    optimisers.beta2: (Settings.betas[1], 1.0),
    optimisers.epsilon: (Settings.epsilon, np.inf),
    optimisers.weight_decay: (WEIGHT_DECAY, np.inf),
}


class Moved(NamedTuple):
    """The `gradient` that the optimiser is handed, and the value of each of its assignments, in order."""

    gradient: sp.Expr
    assigned: list[tuple[str, Array]]
    lasso: float


def constants_of(optimizer: str) -> tuple[str, ...]:
    used = sp.Tuple(*(value for _, value in optimisers.UPDATES[optimizer]))
    return tuple(symbol.name for symbol in _CONSTANTS if used.has(symbol))


def constants(optimizer: str, learning_rate: Any, given: Mapping[str, Any]) -> dict[sp.Symbol, float]:
    found = {optimisers.eta: setting("the learning rate", LEARNING_RATE if learning_rate is None else learning_rate)}
    for symbol, (default, below) in _CONSTANTS.items():
        if symbol.name in constants_of(optimizer):
            found[symbol] = setting(symbol.name, given.get(symbol.name, default), below)
    return found


def at_first(settings: Mapping[sp.Symbol, float], lasso: float) -> dict[sp.Symbol, float]:
    """All the constants of one parameter's first update."""
    powers = {optimisers.beta1_t: optimisers.beta1, optimisers.beta2_t: optimisers.beta2}
    return {**settings, optimisers.lasso: lasso, **{power: settings.get(beta, 0) for power, beta in powers.items()}}


def objective(problem: Problem, point: Point, values: Mapping[str, Array]) -> tuple[Array, dict[str, Array]]:
    """The cost with the penalties, and its gradient by parameter."""
    penalty = problem.learner and penalties(problem.learner)
    extra = problem.further(penalty.steps, point, point.arrays) if penalty else {}
    total = values[problem.passes.cost] + (extra[penalty.cost] if penalty else 0)
    return total, {name: values[bar(name)] + extra.get(bar(name), 0) for name in problem.program.wrt}


def moved(
    parameter: Parameter, optimizer: str, settings: Mapping[sp.Symbol, float], point: Point, values: Mapping[str, Array]
) -> Moved:
    """The first update, as the trainer makes it: the ridge is in the gradient, and the lasso is a step of its own."""
    name, start = parameter.name, values[parameter.name]
    own = {Scalar("w"): Scalar(name), Setting("strength"): parameter.ridge}
    gradient = Scalar(bar(name)) + one_weight("ridge").slope.xreplace(own)
    lasso = float(parameter.lasso.subs(point.symbols))
    symbols = at_first(settings, lasso)
    state = {"theta": start, "m": np.zeros_like(start), "v": np.zeros_like(start)}
    state["g"] = _each_entry(gradient, point.symbols, values, start.shape)
    assigned = [("g", state["g"])]
    for target, formula in (*optimisers.UPDATES[optimizer], *[("theta", optimisers.PROXIMAL)] * bool(lasso)):
        state[target] = _each_entry(formula, symbols, state, start.shape)
        assigned.append((target, state[target]))
    if not np.isfinite(state["theta"]).all():
        raise ValueError(f"the update of {name} is undefined or too large at these values")
    return Moved(gradient, assigned, lasso)


def _each_entry(
    formula: sp.Expr, symbols: Mapping[sp.Symbol, float], arrays: Mapping[str, Array], shape: tuple[int, ...]
) -> Array:
    i, read = Index("i", int(np.prod(shape))), formula.atoms(Scalar)
    step = Equation("_new", (i,), (Term(formula.xreplace({node: entry(node.name, i) for node in read})),))
    flat = {node.name: np.ravel(arrays[node.name]) for node in read}
    return Interpreter(Floats(), symbols).run([step], flat)[step.name].reshape(shape)
