"""Runs steps by evaluating their printed source literally with NumPy, as a back end would."""

import re

import numpy as np
import scipy.special
import sympy as sp

from symgrad.calculus.zeros import absorbed, guarded
from symgrad.emit.scalars import definitions, python
from symgrad.ir.equations import Index, parts
from symgrad.plan.logsumexp import without_logsumexp

BASE = "exp log log1p expm1 sqrt sin cos tan sinh cosh tanh power abs maximum minimum where"


def typed(source):
    return re.sub(r"(?<![\w.'])(\d+\.\d+(e[+-]\d+)?|\d+e[+-]\d+)", r"real(\1)", source)


def evaluate(body, values, dtype=np.float64):
    """`values` holds arrays, settings and index grids by name."""

    def write(node):
        if isinstance(node, sp.Indexed):
            name, indices = parts(node)
            return f"at[{name!r}][{', '.join(write(i) if isinstance(i, Index) else str(i) for i in indices)}]"
        return f"at[{node.name!r}]"

    scope = {name: getattr(np, name) for name in BASE.split()} | {"erf": scipy.special.erf, "real": dtype, "at": values}
    for name, arguments, source in definitions([body]):
        scope[name] = eval(f"lambda {', '.join(arguments)}: {typed(source)}", scope)
    with np.errstate(all="ignore"):
        result = np.asarray(eval(typed(python(body, write)), scope))
    assert result.dtype == dtype
    return result


def run(steps, inputs, dtype=np.float64):
    values = {name: np.asarray(value, dtype) for name, value in inputs.items()}
    for step in without_logsumexp(guarded(steps)):
        step = step.mapped(absorbed) if step.absorbing else step
        total = dtype(0)
        for term in step.terms:
            indices = (*step.indices, *term.over)
            assert len({index.name for index in indices}) == len(indices)
            shape = tuple(int(index.size) for index in indices)
            grids = dict(zip((index.name for index in indices), np.indices(shape, sparse=True)))
            full = np.broadcast_to(evaluate(term.body, values | grids, dtype), shape)
            with np.errstate(all="ignore"):
                total = total + getattr(full, step.reduce)(axis=tuple(range(len(step.indices), len(indices))))
        values[step.name] = total
    return values


def both_passes(derived, inputs, dtype=np.float64):
    return run(derived.steps, inputs, dtype)


def assert_gradients(program, derived, inputs):
    """The derived bars against central differences of the program as it was declared."""
    cost = program.steps[-1].name
    values = both_passes(derived, inputs)
    np.testing.assert_allclose(values[cost], run(program.steps, inputs)[cost], rtol=1e-9, atol=1e-12)
    rng = np.random.default_rng(0)
    for name in program.wrt:
        way = rng.normal(size=np.shape(inputs[name]))
        up, down = (run(program.steps, inputs | {name: inputs[name] + h * way})[cost] for h in (1e-6, -1e-6))
        expected = np.sum(inputs.get(f"{cost}_bar", 1) * (up - down)) / 2e-6
        assert values[f"{name}_bar"].shape == way.shape
        np.testing.assert_allclose(np.sum(values[f"{name}_bar"] * way), expected, rtol=1e-5, atol=1e-6, err_msg=name)
