"""Inputs that are declared one-hot, probabilities or symmetric, and a scalar output's bar that is given."""

import re
from dataclasses import replace

import numpy as np
import pytest
from graphs.running import assert_close

import symgrad as sg
from symgrad.calculus.higher import derived
from symgrad.cli.model import chosen
from symgrad.ir.equations import Size
from symgrad.ir.properties import PROPERTIES, made
from symgrad.language import sources
from symgrad.language.translate import learner, program
from symgrad.proof.arithmetic import Floats
from symgrad.proof.interpret import Interpreter
from symgrad.runtime.properties import check_property

SIZES = {Size("N"): 2, Size("K"): 3}
KINDS = ("value_and_grad", "jacobian", "hessian", "jvp", "hvp")


def results(graph, kind, properties):
    """What one of the graph's functions gives, at a seeded point that has these properties."""
    found, rng = derived(program(graph), kind), np.random.default_rng(0)
    inputs = sorted(found.program.inputs.items())
    arrays = {name: rng.normal(size=[int(size.subs(SIZES)) for size in shape]) for name, shape in inputs}
    arrays |= {name: made(own, arrays[name]) for name, own in properties.items()}
    values = Interpreter(Floats(), SIZES).run(found.program.steps, arrays)
    return {key: values[name] for key, name in found.results.items()}


def assert_same(graph, other, kinds):
    for kind in kinds:
        found, expected = (results(each, kind, graph.properties) for each in (graph, other))
        assert found.keys() == expected.keys()
        for key in found:
            assert_close(found[key], expected[key])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def test_a_property_is_part_of_the_declaration(tmp_path):
    graph = sg.Graph("c = sum(y * a)", {"y": "N,K:onehot", "a": "N,K"}, upstream=True)
    assert graph.shapes["y"] == ("N", "K") and graph.properties == program(graph).properties == {"y": "onehot"}
    assert graph == chosen(None, graph.equations, ["y=N,K: one-hot", "a=N,K"], upstream=True)
    assert len({graph, replace(graph, properties={}), replace(graph, upstream=False)}) == 3
    assert sources.from_dict(graph.to_dict()) == graph
    path = tmp_path / "graph.toml"
    path.write_text(sources.to_toml(graph))
    assert sources.resolve(path) == graph
    path.write_text('equations = "c = sum(y * a)"\nshapes = {y = "N,K:onehot", a = "N,K"}')
    assert chosen(str(path), upstream=True) == graph
    with pytest.raises(ValueError, match="--upstream goes with a graph"):
        chosen("islr", upstream=True)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": "N,K:symmetric"}, r"symmetric needs a square matrix, and x has shape \(N, K\)"),
        ({"x": "N:symmetric"}, "symmetric needs a square matrix"),
        ({"x": ":onehot"}, "onehot needs an axis, and x is a scalar"),
        ({"x": "N:symetric"}, "unknown property 'symetric'; did you mean 'symmetric'"),
        ({"x": "N:"}, "unknown property ''; choose from onehot, probabilities, symmetric"),
        ({"x": "N", "p": "N:probabilities"}, "only an input can be declared probabilities, and p is defined by"),
    ],
)
def test_bad_declarations(shapes, message):
    with pytest.raises(ValueError, match=message):
        sg.Graph("p = softmax(x); c = sum(p**2)", shapes)


@pytest.mark.parametrize("property", PROPERTIES)
def test_arrays_that_are_made_pass_and_others_do_not(property):
    rng = np.random.default_rng(0)
    for shape in [(2, 2), (2, 3, 3), (7, 7), (60, 60)]:
        draws = rng.normal(size=shape)
        for array in (made(property, draws), made(property, draws, round=True)):
            check_property("y", array, property)
            check_property("y", array.astype(np.float32), property)
            array.flat[1] += 1e-3
            with pytest.raises(ValueError, match=f"y is declared {property}, but y"):
                check_property("y", array, property)


@pytest.mark.parametrize(
    "equations",
    [
        "c = -sum(y[0] @ log(softmax(a[1])))",
        slow("c = -sum(y * log(softmax(a, axis=1))) / N"),
        slow("u = y * sum(a) / 3; l = a - logsumexp(a, axis=1, keepdims=True); c = sum(u * l)"),
        slow("c = sum(y * y * logsumexp(a))"),
        slow("c = sum(y[:, 1:] * logsumexp(a)) + sum(y[:, 0] * sum(a**2)) + sum(pad(y, 1)[:, 1:-1] * norm(a))"),
        slow("c = sum(sum(y, axis=0) * logsumexp(a, axis=0))"),
        slow("c = sum(grad(-sum(y * log(softmax(a, axis=1))), a)**2)"),
        slow("c = 0\nfor t in range(N): c = c / 2 - y[t] @ log(softmax(a[t]))"),
    ],
)
def test_a_sum_of_1_changes_no_derivative_not_even_one_in_y(equations):
    graph = sg.Graph(equations, {"a": "N,K", "y": "N,K:probabilities"})
    assert_same(graph, replace(graph, properties={}), KINDS)


@pytest.mark.parametrize(
    ("equations", "shape"),
    [
        ("c = x @ {S} @ x**2", "K,K"),
        slow("c = logdet({S} + 9 * eye(K)) + x @ inv({S}) @ x", "K,K"),
        slow("c = sum({S}**3) + {S}[0, 1] * trace({S} @ diag(x) @ {S} @ outer(x, x**2))", "K,K"),
        slow("c = sum(tanh({S} @ x))", "N,K,K"),
        slow("c = sum(grad(x @ {S} @ x**2, S)[0]**2) + sum({S})", "K,K"),
        slow("h = x\nfor t in range(3): h = tanh({S} @ h)\nc = h[0]", "K,K"),
    ],
)
def test_every_derivative_in_a_symmetric_input_is_that_of_its_symmetric_part(equations, shape):
    graph = sg.Graph(equations.format(S="S"), {"x": "K", "S": f"{shape}:symmetric"}, "x S")
    part = "((S + S.T) / 2)" if shape == "K,K" else "((S + transpose(S, (0, 2, 1))) / 2)"
    assert_same(graph, sg.Graph(equations.format(S=part), graph.shapes, "x S"), KINDS)


@pytest.mark.parametrize("cost", ["-t @ log(y)", "-sum(t * log(y))"])
def test_the_sum_of_a_one_hot_target_is_not_computed(cost):
    graph = sg.Graph(f"y = softmax(a); E = {cost}", {"a": "K", "t": "K:onehot"})
    assert not any(
        term.over for step in derived(program(graph), "value_and_grad").program.backward for term in step.terms
    )


@pytest.mark.slow
def test_compiled_functions_refuse_what_lacks_its_property():
    shapes = {"y": "N,K:onehot", "p": "K:probabilities", "S": "K,K:symmetric"}
    module = sg.compile(sg.Graph("c = sum(y @ S @ p)", shapes), dtype="float32")
    good = {"y": np.eye(2, dtype=bool), "p": [0.3, 0.7], "S": [[1, 2], [2 + 1e-6, 3]]}
    assert_close(module.value_and_grad(**good)[1]["S"], [[0.3, 0.5], [0.5, 0.7]], 1e-6)
    for name, value, message in [
        ("y", [[1, 0], [0.5, 0.5]], "y is declared onehot, but y[1, 0] is 0.5"),
        ("y", [[1, 0], [1, 1]], "y is declared onehot, but y[1] sums to 2, not 1"),
        ("p", [0.5, 0.6], "p is declared probabilities, but p sums to 1.1, not 1"),
        ("p", [1.5, -0.5], "p is declared probabilities, but p[1] is -0.5"),
        ("p", [np.nan, 1], "p must be finite"),
        ("S", [[1, 2], [3, 4]], "S is declared symmetric, but S[0, 1] is 2 and S[1, 0] is 3"),
    ]:
        for function in (module.value_and_grad, module.value):
            with pytest.raises(ValueError, match=re.escape(message)):
                function(**good | {name: value})
    plain = sg.Graph("c = sum(y @ S @ p)", {"y": "N,K", "p": "K", "S": "K,K"})
    sg.compile(plain, dtype="float32").value_and_grad(**good | {"p": [2, 2]})


def network(shapes, **options):
    shapes = {"x": 2, "W": "2,2"} | shapes
    return sg.Network.from_equations("f = softmax(W @ x)", shapes=shapes, parameters=["W"], **options)


def test_a_networks_properties():
    assert learner(network({}, loss="cross_entropy")).row.properties == {"y": "probabilities"}
    net = network({"x": "2:probabilities", "y": "2:onehot"}, loss="cross_entropy")
    assert learner(net).row.properties == {"x": "probabilities", "y": "onehot"}
    assert sources.from_dict(net.to_dict()) == net != replace(net, properties={})
    with pytest.raises(ValueError, match="the parameter W cannot be declared symmetric"):
        network({"W": "2,2:symmetric"}, loss="squared")
    with pytest.raises(ValueError, match=r"y has the shape of f, \(2,\), not \(3,\)"):
        network({"y": "3:onehot"}, loss="squared")


@pytest.mark.slow
def test_a_compiled_network_refuses_rows_that_lack_their_property():
    module = sg.compile(network({"x": "2:probabilities", "y": "2:onehot"}, loss="cross_entropy"))
    theta, X, bad = module.init(0), np.array([[0.5, 0.5], [0.2, 0.8]]), np.array([[0.5, 0.5], [0.2, 0.9]])
    assert module.cost(theta, X, [0, 1]) == module.cost(theta, X, np.eye(2))
    module.forward(theta, X)
    with pytest.raises(ValueError, match=r"X is declared probabilities, but X\[1\] sums to 1.1"):
        module.forward(theta, bad)
    with pytest.raises(ValueError, match=r"y is declared onehot, but y\[0, 0\] is 0.5"):
        module.backward(theta, X, X)
    with pytest.raises(ValueError, match="the augmented X is declared probabilities"):
        module.fit(X, [0, 1], epochs=1, validation=0.0, augment=module.noise(0.1))


def test_an_upstream_bar_is_checked():
    graph = sg.Graph("w = u / v", upstream=True)
    assert sg.check(graph, "u", "w_bar / v") and not sg.check(graph, "u", "1 / v")
    assert sg.check(graph, "u", "1 / v", kind="jacobian") and sg.check(graph, "v", "2 * u / v**3", kind="hessian")


@pytest.mark.slow
def test_an_upstream_bar_is_an_argument_as_an_arrays_is():
    graph = sg.Graph("w = u / v", upstream=True)
    module = sg.compile(graph)
    assert module.value_and_grad(u=1, v=2, w_bar=8) == (0.5, {"u": 4, "v": -2})
    assert module.jacobian(u=1, v=2) == {"u": 0.5, "v": -0.25}
    with pytest.raises(ValueError, match="w_bar is missing"):
        module.value_and_grad(u=1, v=2)
    assert sg.verify(graph) and sg.verify(graph, kind="hessian")
    assert sg.verify(sg.Graph("c = logdet(A @ A.T + eye(2))", {"A": "2,2"}, upstream=True), compiled=False)
    assert sg.verify(sg.Graph("c = det(A)", {"A": "2,2"}, upstream=True), compiled=False)
