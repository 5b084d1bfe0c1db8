import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad import cache
from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import Abstract
from symgrad.ir.equations import entry
from symgrad.language.catalogue import ACTIVATIONS

# Every technique at once, with named values, so that one compilation serves all the tests of the module.
NETWORK = sg.Network(
    "D",
    [sg.Dense("K", "tanh", dropout="phi", ridge="lam"), sg.Dense("K", "softmax", lasso=0.01)],
    "cross_entropy",
    input_dropout=0.2,
)
GRAPH = sg.Graph("H = tanh(W @ X); Z = W @ H", {"W": "K,K", "X": "K,N"})


def failures(report):
    return [check.name for check in report if not check.passed]


def transposed(body):
    square = [node for node in body.atoms(sp.Indexed) if len(node.indices) == 2 and node.base.name in ("W", "W2")]
    return body.xreplace({node: entry(node.base.name, *node.indices[::-1]) for node in square})


def without_slope(body):
    """Loses g′, or tanh's 1 − h²."""
    lost = [factor for factor in sp.Mul.make_args(body) if isinstance(factor, Abstract) or factor.is_Add]
    return body / sp.Mul(*lost)


CORRUPTIONS = {"sign": lambda body: -body, "factor": lambda body: body * sp.Rational(1001, 1000)}


def test_every_formula_of_the_lectures_is_proved():
    report = sg.verify()
    assert report, report
    details = {check.name: check.detail for check in report}
    assert all(detail.startswith("proved") for detail in details.values())
    for given_formula in ("∂R_i/∂β_k", "∂R_i/∂w_kj", "∇R", "f̄ = 2", "ū", "v̄", "δ_im", "X̄ = Z̄Yᵀ", "Ȳ = XᵀZ̄", "E[R]"):
        assert {detail for name, detail in details.items() if given_formula in name} == {"proved"}
    for worked in ("∂β_0", "∂w_k0", "W̄⁽¹⁾", "W̄⁽³⁾", "b̄⁽²⁾"):
        assert ["worked" in detail for name, detail in details.items() if worked in name] == [True]


@pytest.mark.parametrize(
    ("name", "change", "noticed"),
    [
        ("W2_bar", CORRUPTIONS["sign"], ["∂R_i/∂β_k", "∇R", "W̄⁽²⁾"]),
        ("b1_bar", CORRUPTIONS["factor"], ["∂R_i/∂w_k0", "b̄⁽¹⁾"]),
        ("v_bar", CORRUPTIONS["sign"], ["v̄"]),
        ("a1_bar", without_slope, ["∂R_i/∂w_kj", "W̄⁽¹⁾"]),
        ("h1_bar", transposed, ["h̄⁽¹⁾", "W̄⁽¹⁾"]),
        ("W1_bar", CORRUPTIONS["factor"], ["E[∂R/∂β_j]"]),
    ],
)
def test_the_lectures_notice_a_corrupted_derivation(corrupt, name, change, noticed):
    corrupt(name, change)
    report = sg.verify()
    assert not report
    assert all(any(formula in failure for failure in failures(report)) for formula in noticed)
    assert "FAILED" in str(report)


def test_dropout_without_its_rescaling_is_not_ridge(monkeypatch):
    def unscaled(program):
        steps = [s.mapped(lambda b: sp.numer(b)) if s.name == "h0" else s for s in program.steps]
        return grad(replace(program, steps=tuple(steps)))

    monkeypatch.setattr("symgrad.proof.lectures.grad", unscaled)
    assert [name[:2] for name in failures(sg.verify())] == ["E[", "E["]


@pytest.mark.parametrize(
    ("model", "name", "change", "expected"),
    [
        *((NETWORK, "W2_bar", change, ["∂c/∂W2"]) for change in CORRUPTIONS.values()),
        (NETWORK, "h1_bar", transposed, ["∂c/∂h1", "∂c/∂a1", "∂c/∂W1", "∂c/∂b1"]),
        (NETWORK, "a1_bar", without_slope, ["∂c/∂a1", "∂c/∂W1", "∂c/∂b1"]),
        ("3-4:g-2", "a1_bar", without_slope, ["∂c/∂a1", "∂c/∂W1", "∂c/∂b1"]),
        ("784-256:relu-128:relu-10:softmax", "W1_bar", CORRUPTIONS["factor"], ["∂c/∂W1"]),
        (GRAPH, "X_bar", transposed, ["∂c/∂X"]),
        (GRAPH, "X_bar", lambda body: 0 * body, ["∂c/∂X"]),
        (GRAPH, "X_bar", lambda body: sp.log(-1 - body**2, evaluate=False), ["∂c/∂X"]),
        *(
            (sg.Graph(equations, {"x": "N"}), "x_bar", CORRUPTIONS["sign"], ["∂c/∂x"])
            for equations in (
                "c = sum(max(0, x - 1000))",
                "c = sum(sigmoid(x + 90))",
                "c = 0.1234567890123456 * sum(x**2)",
                "c = 0.1234567890123456 * sum(sigmoid(x + 90))",
                "c = 1e-60 * sum(x**2)",
                "c = 1e30 + sum(sin(x))",
            )
        ),
    ],
)
def test_numerical_differentiation_notices_a_corrupted_derivation(corrupt, model, name, change, expected):
    assert sg.verify(model, compiled=False)
    corrupt(name, change)
    assert failures(sg.verify(model, compiled=False)) == expected


@pytest.mark.parametrize(
    "equations",
    [
        "c = sum(abs(x)) + sum(max(A, A.T))",
        "c = sum(log(x - 5)) + sum(sqrt(1 - A**2))",
        "c = sum(log(-x)) + sum(log(A @ x))",
        "c = sum(x**(A @ x))",
        "c = sum(tan(30 * x)) + sum(sin(1e9 * A))",
        "c = sum(exp(exp(5 * x))) + sum(tanh(1e4 * A))",
        "c = sum(log(x) if x > 0 else A @ x)",
        "S = sqrt(A); c = (S @ x)[0]",
        "c = logdet(A) + x @ solve(A, x) + det(A) * trace(inv(A))",
        "c = det(max(A, 0)) + det(outer(x, x))",
        "L = cholesky(A + outer(x, x))",
        "c = logdet(exp(-(x[:, None] - x)**2) + A @ A.T)",
        "c = sum(softmax(x)) + A[4, -1]",
        "c = sum(max(0, -1 - x**2)) + 0 * sum(A)",
    ],
)
def test_kinks_saturation_and_domains_do_not_fail_a_right_derivation(equations):
    report = sg.verify(sg.Graph(equations, {"x": "N", "A": "N,N"}), compiled=False)
    assert report, report
    assert {"∂c/∂x", "∂c/∂A"} <= {check.name for check in report}


def test_a_vanishing_gradient_is_tested_link_by_link(corrupt):
    deep = sg.Network(60, [sg.Dense(60, "tanh(z) / 9 + 5")] * 9, "squared")
    report = sg.verify(deep, compiled=False)
    assert report, report
    assert "each link" in report.checks[-1].detail
    corrupt("h1_bar", CORRUPTIONS["factor"])
    assert failures(sg.verify(deep, compiled=False)) == ["∂c/∂h1", "∂c/∂a1", "∂c/∂W1", "∂c/∂b1"]


def test_a_cost_that_cannot_be_measured_does_not_pass():
    assert not sg.verify(sg.Graph("c = sum(log(-1 - x**2))", {"x": "N"}), compiled=False)
    assert not sg.verify(sg.Graph("c = sum(max(0, -1 - X**2))", {"X": "100,100"}), compiled=False)


def test_sizes_beyond_memory_are_refused():
    with pytest.raises(ValueError, match="too large"):
        sg.verify("100000-100000:relu-1", compiled=False)


layers = st.builds(
    sg.Dense,
    st.sampled_from([1, 2, 7, "K"]),
    st.sampled_from([*ACTIVATIONS, "g", "z * tanh(softplus(z))"]),
    dropout=st.sampled_from([0, 0.5]),
    lasso=st.sampled_from([0, "lam"]),
    bias=st.booleans(),
)
endings = st.sampled_from(
    [
        ("softmax", "cross_entropy"),
        ("sigmoid", "binary_cross_entropy"),
        ("exp", "poisson"),
        *(("identity", loss) for loss in ("gaussian", "absolute", "huber(1.0)", "pinball(0.9)", "log(cosh(f - y))")),
    ]
)
networks = st.builds(
    lambda hidden, end: sg.Network(3, [*hidden, sg.Dense(2, end[0])], end[1]), st.lists(layers, max_size=3), endings
)


@settings(max_examples=10)
@given(networks)
def test_random_networks_verify(network):
    report = sg.verify(network, compiled=False)
    assert report, report


@pytest.mark.slow
@settings(max_examples=5)
@given(networks)
def test_random_networks_verify_compiled(network):
    report = sg.verify(network)
    assert report, report


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "784-256:relu-128:relu-10:softmax",
        "5-" + "6:sigmoid-" * 25 + "1",
        sg.Graph("c = logdet(A) + sum(cholesky(A)) + x @ solve(A, x)", {"A": "N,N", "x": "N"}),
    ],
)
def test_demanding_models_verify_compiled(model):
    report = sg.verify(model)
    assert report, report


@pytest.mark.slow
def test_a_network_from_equations_verifies():
    network = sg.Network.from_equations(
        "h = dropout(tanh(W @ x + b), 0.2); f = W.T @ h + x",
        shapes={"x": "D", "W": "K,D", "b": "K"},
        parameters=["W", "b"],
        loss="squared",
    )
    report = sg.verify(network)
    assert report, report
    assert "backward: ∂/∂W" in [check.name for check in report]


def test_an_abstract_network_is_proved_and_tested_but_not_compiled():
    report = sg.verify("islr")
    assert report
    assert {"∇R = Σ_i ∇R_i", "∂c/∂W1"} <= {check.name for check in report}
    assert "compiled" not in str(report)


def test_without_the_module_numba_is_not_imported():
    script = (
        "import sys, symgrad as sg; assert sg.verify('2-2:relu-1', compiled=False); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def tampered(monkeypatch, function, change):
    """Makes verification see NETWORK's module with the result of one function changed."""
    module = sg.compile(NETWORK, dtype="float64")

    def bind(**values):
        bound = module.bind(**values)
        functions = {name: getattr(bound, name) for name in ("pack", "unpack", "forward", "cost", "backward")}
        changed = {function: lambda *args, **options: change(bound, functions[function], args, options)}
        return SimpleNamespace(**functions | changed)

    monkeypatch.setattr(cache, "compile", lambda model, dtype: SimpleNamespace(bind=bind))


def in_gradient(name, change):
    def backward(bound, original, args, options):
        objective, gradient = original(*args, **options)
        named = bound.unpack(gradient)
        return objective, bound.pack(named | {name: change(named[name], bound.unpack(args[0]))})

    return backward


def ignoring(option):
    return lambda bound, original, args, options: original(*args, **options | {option: None})


def test_the_compiled_module_verifies():
    report = sg.verify(NETWORK)
    assert report, report
    assert {"forward", "cost", "backward: ∂/∂W1", "∂P/∂W1"} <= {check.name for check in report}


@pytest.mark.parametrize(
    ("function", "change", "expected"),
    [
        ("backward", in_gradient("b2", lambda g, _: -g), "backward: ∂/∂b2"),
        ("backward", in_gradient("W2", lambda g, _: g.T), "backward: ∂/∂W2"),
        ("backward", in_gradient("W1", lambda g, _: 1.001 * g), "backward: ∂/∂W1"),
        ("backward", in_gradient("W2", lambda g, named: g - 0.01 * np.sign(named["W2"])), "backward: ∂/∂W2"),
        ("backward", lambda bound, f, args, options: (f(*args, **options)[0], np.nan * args[0]), "backward: ∂/∂W1"),
        ("backward", lambda bound, f, args, options: (f(*args, **options)[0], 0 * args[0]), "backward: ∂/∂W1"),
        ("backward", ignoring("masks"), "cost"),
        ("backward", ignoring("sample_weight"), "cost"),
        ("forward", lambda bound, f, args, options: f(*args)[:, ::-1], "forward"),
    ],
)
def test_a_tampered_module_fails(monkeypatch, function, change, expected):
    tampered(monkeypatch, function, change)
    assert expected in failures(sg.verify(NETWORK))


@pytest.mark.parametrize(
    "change", [*CORRUPTIONS.values(), transposed, without_slope], ids=["sign", "factor", "T", "g'"]
)
@pytest.mark.slow
def test_a_module_generated_from_a_corrupted_derivation_fails(monkeypatch, tmp_path, change):
    from symgrad.language import translate

    learner = replace(translate.learner(NETWORK))
    name = "h1_bar" if change is transposed else "a1_bar"
    backward = tuple(step.mapped(change) if step.name == name else step for step in learner.gradient.backward)
    vars(learner)["gradient"] = replace(learner.gradient, backward=backward)
    monkeypatch.setenv("SYMGRAD_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_generator", lambda: str(tmp_path).encode())
    monkeypatch.setattr("symgrad.compiler.translate", SimpleNamespace(learner=lambda _: learner))
    assert failures(sg.verify(NETWORK)) == ["backward: ∂/∂W1", "backward: ∂/∂b1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda Z, g: (Z, g), []),
        (lambda Z, g: (Z, g | {"W": g["W"].T}), ["value_and_grad: ∂/∂W"]),
        (lambda Z, g: (Z, g | {"X": g["X"].T}), ["value_and_grad: ∂/∂X"]),
        (lambda Z, g: (Z, g | {"X": -g["X"]}), ["value_and_grad: ∂/∂X"]),
        (lambda Z, g: (2 * Z, {name: 2 * value for name, value in g.items()}), ["value"]),
    ],
)
def test_a_graphs_module_is_tested(monkeypatch, change, expected):
    module = sg.compile(GRAPH)
    changed = SimpleNamespace(value_and_grad=lambda **arrays: change(*module.value_and_grad(**arrays)))
    monkeypatch.setattr(cache, "compile", lambda model, dtype: changed)
    assert failures(sg.verify(GRAPH)) == expected
