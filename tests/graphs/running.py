"""Running a graph's generated source, and asking JAX for the same answer."""

import numpy as np

import symgrad as sg
from symgrad.calculus.grad import grad
from symgrad.ir.equations import Size
from symgrad.ir.ranges import demands
from symgrad.language.translate import program
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter


def compiled(graph, dtype="float64"):
    return sg.compile(graph, dtype=dtype).value_and_grad


def interpreted(graph, sizes):
    """The same as `compiled`, from the derived steps as they stand."""
    gradient, symbols = grad(program(graph)), {Size(name): size for name, size in sizes.items()}
    assert all(demand.subs(symbols) for demand in demands(gradient))

    def value_and_grad(**inputs):
        arrays = {name: np.asarray(values, float) for name, values in inputs.items()}
        found = Interpreter(Floats(), symbols).run(gradient.steps, arrays)
        return found[gradient.cost], {name: found[gradient.bars[name]] for name in graph.wrt}

    return value_and_grad


def with_bar(graph, inputs, value):
    """The arguments, with a random bar for a cost that is not a scalar, and that bar."""
    if not np.ndim(value):
        return inputs, 1.0
    bar = np.random.default_rng(1).normal(size=np.shape(value))
    return {**inputs, program(graph).steps[-1].name + "_bar": bar}, bar


def assert_close(actual, expected, tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def assert_matches_jax(value_and_grad, graph, peer, inputs, tolerance=1e-9):
    import jax

    def function(named):
        return peer(jax.numpy, **named)

    with jax.enable_x64():
        arguments, bar = with_bar(graph, inputs, jax.eval_shape(function, inputs))

        def both(named):
            value, pull_back = jax.vjp(function, named)
            return value, pull_back(bar)[0]

        expected, gradients = jax.tree.map(np.asarray, jax.jit(both)(inputs))
    value, grads = value_and_grad(**arguments)
    assert_close(value, expected, tolerance)
    assert list(grads) == list(graph.wrt)
    for name in grads:
        assert_close(grads[name], gradients[name], tolerance)


def assert_matches_differences(value_and_grad, graph, peer, inputs, tolerance=1e-6):
    """The value against NumPy's, and each gradient against a central difference in a random direction."""
    expected = peer(np, **inputs)
    arguments, bar = with_bar(graph, inputs, expected)
    value, grads = value_and_grad(**arguments)
    assert_close(value, expected, tolerance)
    for name in graph.wrt:
        assert np.shape(grads[name]) == np.shape(inputs[name])
        way = np.random.default_rng(2).normal(size=np.shape(inputs[name]))
        up, down = (np.sum(bar * peer(np, **{**inputs, name: inputs[name] + h * way})) for h in (1e-6, -1e-6))
        assert_close(np.sum(grads[name] * way), (up - down) / 2e-6, tolerance * max(1, np.abs(expected).max()))
