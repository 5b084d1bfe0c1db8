"""What the jobs share: drawing inputs, and answers that owe nothing to symgrad."""

import numpy as np

import symgrad as sg


def drawn(**shapes):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=shape) for name, shape in shapes.items()}


def compiled(equations, inputs, wrt=None):
    """The module of a graph with the shapes of these inputs."""
    return sg.compile(sg.Graph(equations, {name: np.shape(array) for name, array in inputs.items()}, wrt))


def close(actual, expected, tolerance=1e-10):
    assert np.shape(actual) == np.shape(expected) and np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def differences(function, at, step=1e-6):
    steps = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + each) - function(at - each) for each in steps], at.shape) / (2 * step)


def assert_gradients(equations, peer, inputs, wrt=None):
    """The cost is the peer's, and each entry of each gradient is its central difference."""
    value, grads = compiled(equations, inputs, wrt).value_and_grad(**inputs)
    close(value, peer(**inputs))
    assert grads
    for name, found in grads.items():
        close(found, differences(lambda at, name=name: peer(**inputs | {name: at}), np.asarray(inputs[name])), 1e-6)
