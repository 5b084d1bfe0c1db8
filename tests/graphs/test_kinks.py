"""Smooth functions that are written through a kink, at the kink itself."""

import numpy as np
import pytest

import symgrad as sg

SMOOTH = {
    "a = abs(x); c = sum(a**2)": 2,
    "r = norm(x); c = exp(-r**2)": -2,
    "r = norm(x); c = log(1 + r**2)": 2,
    "c = cos(norm(x))": -1,
    "r = norm(x); c = (1 + r) * exp(-r)": -1,
    "a = abs(x); q = minimum(a, 1); c = sum(0.5*q**2 + a - q)": 1,
    "c = sum(abs(x) + log1p(exp(-2*abs(x))))": 1,
    "c = sum(maximum(x, 0) + log1p(exp(-abs(x))))": 0.25,
}


@pytest.mark.parametrize("equations", SMOOTH)
def test_the_curvature_at_zero(equations):
    module, x = sg.compile(sg.Graph(equations, shapes={"x": "N"})), np.zeros(2)
    np.testing.assert_allclose(module.hessian(x=x)["x"]["x"], SMOOTH[equations] * np.eye(2), atol=1e-6)
    np.testing.assert_allclose(module.hvp({"x": [1, -2]}, x=x)["x"], SMOOTH[equations] * np.array([1, -2]), atol=1e-6)


def test_log1p_spells_the_stable_cross_entropy():
    graph = sg.Graph("c = maximum(z, 0) - z*y + log1p(exp(-abs(z)))")
    assert sg.compile(graph).value_and_grad(z=0, y=1)[1]["z"] == -0.5


def test_a_named_distance_inside_equations():
    graph = sg.Graph("r = norm(x); u = exp(-r**2); c = trace(hessian(u, x))", shapes={"x": 2})
    assert sg.compile(graph).value(x=np.zeros(2)) == -4


def test_the_distance_from_each_point_to_itself():
    graph = sg.Graph("D = sqrt(sum((x[:, None, :] - x)**2, axis=2)); c = sum((D - 1)**2)", shapes={"x": "N,K"})
    found = sg.compile(graph).hessian(x=[[0.0], [2.0]])["x"]["x"]
    np.testing.assert_allclose(found.reshape(2, 2), [[4, -4], [-4, 4]], atol=1e-6)


def test_lbfgs_gets_away_from_a_pole():
    network = sg.Network.from_equations("f = a*log(x[0] + b)", shapes={"x": 1}, parameters=["a", "b"], loss="squared")
    t = np.linspace(0, 1, 30)
    fit = sg.compile(network, dtype="float64").fit(
        t, 2 * np.log(t + 0.01), theta=[1, 1], optimizer="lbfgs", validation=0
    )
    np.testing.assert_allclose(fit.theta, [2, 0.01], rtol=1e-5)


@pytest.mark.parametrize("energy", ["where(D > 0, 1 / D, 0)", "1 / maximum(D, 1e-12)"])
def test_a_distance_that_is_left_out_stays_out(energy):
    graph = sg.Graph(f"D = norm(x[:, None, :] - x, axis=2); c = sum({energy})", shapes={"x": "N,K"})
    found = sg.compile(graph).hessian(x=[[0.0], [2.0]])["x"]["x"]
    np.testing.assert_allclose(found.reshape(2, 2), [[0.5, -0.5], [-0.5, 0.5]])


def test_a_network_whose_centre_is_on_a_point():
    network = sg.Network.from_equations("f = cos(norm(x - m)); c = sum(f)", shapes={"x": 2, "m": 2}, parameters="m")
    found = sg.compile(network, dtype="float64").hvp(np.zeros(2), np.zeros((1, 2)), None, np.array([1.0, -2.0]))
    np.testing.assert_allclose(found, [-1, 2], atol=1e-6)
