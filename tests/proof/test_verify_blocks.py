"""`verify` on Hessians, Jacobians and the derivatives inside equations, right and sabotaged."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import sympy as sp
from proof import random_models

import symgrad as sg
from symgrad.cli import main
from symgrad.ir.equations import Equation, Term
from symgrad.language import translate
from symgrad.proof import printed, second
from symgrad.proof.jacobians import check_inner

CURVED = sg.Graph("c = sum(sin(u) * (A @ v)) + sum(u)**3", {"A": "N,N", "u": "N", "v": "N"}, wrt=["u", "v"])
SOFTMAX = sg.Graph("p = softmax(W @ x)", {"W": "N,N", "x": "N"})
RELU = sg.Network("D", [sg.Dense("K", "relu", dropout=0.2, ridge=0.1), sg.Dense(2, "softmax")], "cross_entropy")


def without_deltas(step):
    return replace(step, terms=tuple(term for term in step.terms if not term.body.has(sp.KroneckerDelta, sp.Eq)))


def transposed(step):
    return replace(step, indices=step.indices[::-1])


def negated(step):
    return replace(step, terms=tuple(Term(-term.body, term.over) for term in step.terms))


@pytest.mark.parametrize("kind", ["hessian", "jacobian"])
@pytest.mark.parametrize("model", [CURVED, RELU])
def test_printed_blocks_hold(model, kind):
    report = sg.verify(model, kind=kind, compiled=False)
    assert report, report
    assert any(kind.title() in check.group for check in report)


@pytest.mark.parametrize("form", [0, 1])
@pytest.mark.parametrize(
    ("model", "kind", "key", "change", "failure"),
    [
        (CURVED, "hessian", ("u", "u"), without_deltas, "∂²c/∂u ∂u"),
        (CURVED, "hessian", ("u", "v"), transposed, "∂²c/∂u ∂v"),
        (SOFTMAX, "jacobian", ("x",), negated, "∂p/∂x"),
    ],
)
def test_a_wrong_block_is_caught_in_either_form(monkeypatch, model, kind, key, change, failure, form):
    read = printed.read_back_blocks(model, kind)
    forms = list(read.forms)
    steps, held = forms[form]
    forms[form] = tuple(change(step) if step.name == held[key] else step for step in steps), held
    monkeypatch.setattr(printed, "read_back_blocks", lambda *_: replace(read, forms=tuple(forms)))
    assert [check.name for check in sg.verify(model, kind=kind, compiled=False).failures] == [failure]


@pytest.mark.parametrize("lines", ["g = grad(u, x); c = g @ g", "c = sum(jacobian(tanh(u * x), x)**2)"])
def test_a_wrong_derivative_inside_the_equations_is_caught(lines):
    graph = sg.Graph(f"u = sum(tanh(W @ x)); {lines}", {"W": "K,D", "x": "D"})
    report = sg.verify(graph, compiled=False)
    assert report and "inside the equations" in report.checks[0].group
    program = translate.program(graph)
    ((*_, name),) = program.derivatives
    steps = tuple(negated(s) if s.name == name and isinstance(s, Equation) else s for s in program.steps)
    assert not all(check_inner(replace(program, steps=steps), None))


def test_the_commands_take_a_kind():
    def code(*words):
        with pytest.raises(SystemExit) as ended:
            main([*words, "-e", "c = x @ A @ x", "--shape", "A=N,N", "--shape", "x=N"])
        return ended.value.code

    assert code("verify", "--hessian", "--no-compiled") == 0
    assert code("check", "--hessian", "--wrt", "x", "--formula", "A + A.T") == 0
    assert code("check", "--jacobian", "--wrt", "x", "--formula", "A @ x") == 1
    assert code("verify", "--hessian", "--jacobian") == 2


@pytest.mark.parametrize(
    ("equations", "shapes"),
    [
        ("w, V = eigh(A); c = (x @ V[:,0])**2", {"A": "N,N", "x": "N"}),
        ("U, s, Vt = svd(A); c = sum(U @ Vt * C)", {"A": "M,N", "C": "M,N"}),
        ("c = sum(cholesky(A)**3) + sum(log(eigvalsh(A)))", {"A": "B,N,N"}),
    ],
)
def test_points_are_found_for_factorisations(equations, shapes):
    assert sg.verify(sg.Graph(equations, shapes), compiled=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "kind", "function"),
    [(CURVED, "hessian", "hvp"), (SOFTMAX, "jacobian", "jvp"), (RELU, "hessian", "hvp"), (RELU, "jacobian", "input_")],
)
def test_compiled_functions_hold(model, kind, function):
    report = sg.verify(model, kind=kind)
    assert report, report
    assert any(check.name.startswith(function) for check in report)


@pytest.mark.slow
def test_a_wrong_compiled_function_is_caught():
    module = sg.compile(CURVED, dtype="float64")
    wrong = SimpleNamespace(
        hessian=lambda **given: {x: {y: b.T for y, b in row.items()} for x, row in module.hessian(**given).items()},
        hvp=lambda direction, **given: {x: -part for x, part in module.hvp(direction, **given).items()},
    )
    failed = {check.name for check in second.check_graph(wrong, translate.program(CURVED), "hessian") if not check}
    assert {"hessian: ∂²c/∂u ∂v", "hvp: ∂²c/∂u ∂u"} <= failed and "hessian: ∂²c/∂u ∂u" not in failed


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_random_graphs_block_is_verified_and_is_accepted_back(seed):
    graph = random_models.graph(seed, stages=1)
    kind = "jacobian" if seed % 2 or translate.program(graph).steps[-1].shape else "hessian"
    assert sg.verify(graph, kind=kind, compiled=False)
    if "for t" in graph.equations or "cumsum" in graph.equations:  # a loop's block is no one expression
        return
    key = ("x",) * (1 + (kind == "hessian"))
    assert sg.check(graph, key, sg.derive(graph, kind=kind).formula(*key), kind=kind)
