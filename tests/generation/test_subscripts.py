"""What the planner does with scatters, windows and products of the others, against values worked out in NumPy."""

import numpy as np
import pytest

import symgrad as sg


def gradient(equations, shapes, **arrays):
    return sg.compile(sg.Graph(equations, shapes=shapes), dtype="float64").value_and_grad(**arrays)[1]


@pytest.mark.parametrize("zeros", [0, 1, 2])
@pytest.mark.parametrize(("shape", "axis"), [((7,), None), ((1,), None), ((3, 5), None), ((3, 1, 19), (0, 2))])
def test_the_slope_of_a_product_is_the_product_of_the_others(shape, axis, zeros):
    x = np.random.default_rng(0).uniform(0.5, 1.5, shape)
    x.flat[:zeros] = 0
    others = [np.prod(np.delete(x, place)) for place in range(x.size)]
    found = gradient(f"c = sum(prod(x, axis={axis}))", {"x": tuple("ABC"[: len(shape)])}, x=x)
    np.testing.assert_allclose(found["x"].ravel(), others)


def test_a_long_product_is_not_worked_out_for_each_entry():
    x = np.exp(np.random.default_rng(0).normal(0, 1e-3, 2_000_000))  # in quadratic time this would take an hour
    np.testing.assert_allclose(gradient("c = prod(x)", {"x": "N"}, x=x)["x"], np.prod(x) / x)


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_windows_that_overlap_or_leave_gaps_share_a_maximum(stride):
    x = np.random.default_rng(0).integers(3, size=40).astype(float)
    expected = np.zeros(40)
    for start in range(0, 39, stride):
        tied = x[start : start + 2] == x[start : start + 2].max()
        expected[start : start + 2] += tied / tied.sum()
    found = gradient(f"m[i] = max(x[{stride}*i + a] for a in range(2)); c = sum(m)", {"x": "N"}, x=x)
    np.testing.assert_allclose(found["x"], expected)


def test_a_product_in_a_network_of_vectors():
    network = sg.Network.from_equations("f = prod(w * x)", shapes={"x": 5, "w": 5}, parameters=["w"], loss="squared")
    module, X = sg.compile(network, dtype="float64"), np.random.default_rng(0).uniform(0.5, 1.5, (21, 5))
    w = np.arange(1.0, 6) / 3
    f = np.prod(w * X, axis=1)
    np.testing.assert_allclose(module.backward(w, X, np.zeros(21))[1], np.mean(2 * f**2) / w)


@pytest.mark.slow
def test_a_table_is_never_passed_over_for_each_example():
    network = sg.Network(3, [sg.Embedding(2_000_000, 2), sg.Dense(1)], "squared")
    module, X = sg.compile(network, dtype="float64"), np.array([[5, 1_999_999, 5]] * 4000)
    named = module.unpack(theta := module.init(0))
    error = module.forward(theta, X[:1]).item()
    expected = np.zeros_like(named["W1"])
    np.add.at(expected, X[0], 2 * error * named["W2"].reshape(3, 2))
    np.testing.assert_allclose(module.unpack(module.backward(theta, X, np.zeros(4000))[1])["W1"], expected)


def test_a_look_up_in_a_slice_or_a_reshaping():
    x, w = np.arange(1.0, 13), np.array([2, 0, 2])
    expected = np.zeros(12)
    np.add.at(expected, w + 1, 2 * x[w + 1])
    np.add.at(expected.reshape(3, 4), w, 1)
    found = gradient("c = sum(x[1:][w]**2) + sum(reshape(x, (3, 4))[w])", {"x": 12, "w": "T"}, x=x, w=w)
    np.testing.assert_allclose(found["x"], expected)


def test_a_loop_of_one_turn():
    graph = sg.Graph("h = x[0]\nfor t in range(1): h = sin(sum(h) + x[t])\nc = sum(h)", shapes={"x": (1, 3)})
    cost, found = sg.compile(graph).value_and_grad(x=np.ones((1, 3)))
    np.testing.assert_allclose([cost, *found["x"][0]], [3 * np.sin(4), *[4 * np.cos(4)] * 3])


def test_a_mask_is_not_taken_for_the_places_0_and_1():
    with pytest.raises(ValueError, match="cannot be a mask"):
        gradient("c = sum(x[m])", {"x": "N", "m": "N"}, x=np.arange(4.0), m=np.arange(4) > 1)


@pytest.mark.parametrize(
    "equations",
    [
        "f = x @ cumsum(a + normal(3))",
        "s = tanh(outer(a, a) @ dropout(a, 0.2)); f = x @ (outer(a, a) @ s)",
        "s = a\nfor t in range(4): s = tanh(a * dropout(s, 0.2))\nf = x @ s",
    ],
)
def test_arrays_that_differ_between_examples_only_by_noise(equations):
    assert sg.verify(sg.Network.from_equations(equations, shapes={"x": 3, "a": 3}, parameters="a", loss="squared"))
