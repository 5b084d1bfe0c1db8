"""Each printed bar is the cost's derivative with respect to that name, and each name is printed as itself."""

import random
import re
from dataclasses import replace

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad.show.notation import sides, tree
from symgrad.show.passes import Passes

TEXTBOOK = sg.Graph("a = x^2; b = exp(a); c = a + b; d = sqrt(c); e = cos(c); f = d + e")
TWO_PATHS = sg.Graph("h = sigmoid(x); c = sum(log(h)) + sum(h**2)", {"x": "N"})


def squeezed(model, **options):
    return re.sub(r"\s+", " ", sg.derive(model).text(**options))


def edges(model):
    return {(read, card.vertex.label) for card in sg.derive(model)._drawing().cards for read in card.vertex.reads}


def test_the_textbook_exercise():
    assert "c̄ = d̄/(2d) − ē sin(c)" in squeezed(TEXTBOOK)
    assert sg.check(TEXTBOOK, "c", "d_bar / (2 * sqrt(c)) - e_bar * sin(c)")
    assert edges(TEXTBOOK) == {tuple(edge) for edge in ["xa", "ab", "ac", "bc", "cd", "ce", "df", "ef"]}


def test_a_shortcut_is_a_second_side():
    text = squeezed(TWO_PATHS)
    assert "h̄ = 2h + 1 ⊘ h " in text
    assert "x̄ = h̄ ⊙ h ⊙ (1 − h) = 1 − h + 2h² ⊙ (1 − h)" in text
    assert edges(TWO_PATHS) == {("x", "h"), ("h", "c")}
    assert all(sg.check(TWO_PATHS, name, sg.derive(TWO_PATHS).formula(name)) for name in "hx")


@pytest.mark.parametrize(
    ("equations", "name", "truth"),
    [
        ("s = sum(x); c = s * sum(x)", "s", "sum(x)"),
        ("P = 2 * inv(A); Q = inv(A); c = sum(P * Q)", "Q", "P"),
        ("Q = inv(A); c = sum(Q * inv(A))", "Q", "inv(A)"),
        ("e = exp(x); unused = 2 * e; c = log(sum(e))", "unused", "zeros(N)"),
    ],
)
def test_a_name_does_not_stand_for_an_equal_value(equations, name, truth):
    graph = sg.Graph(equations, {"x": "N", "A": "N,N"})
    assert sg.check(graph, name, truth)
    assert sg.check(graph, name, sg.derive(graph).formula(name))
    assert sg.verify(graph, compiled=False)


def delicate_graph(seed):
    """Vectors whose logs, roots and reciprocals are taken in other equations. Each is known to be positive, or not."""
    rng = random.Random(seed)
    real, positive, equations = ["x", "y"], [], []
    for name in "pqrsuv"[: rng.randint(3, 6)]:
        a, b = rng.choice(real[-3:]), rng.choice(real)
        ways = {f"exp({a} / 3)": True, f"sigmoid({a})": True, f"softmax({a})": True, f"softplus({a} - {b} / 2)": True}
        if positive:
            u, v = rng.choice(positive[-2:]), rng.choice(positive)
            ways |= {f"log({u})": False, f"{b} * log({u} + {v})": False, f"{a} - log(sum({u}))": False}
            ways |= {f"{u} / sum({u})": True, f"sqrt({u})": True, f"{v} / (1 + {u})": True, f"{u} * {v}": True}
        text, is_positive = rng.choice(list(ways.items()))
        equations.append(f"{name} = {text}")
        real.append(name)
        positive += [name] * is_positive
    terms = [f"sum(sin({name}))" for name in rng.sample(real, 2)] + [f"{real[-1]} @ log({rng.choice(positive)})"]
    return sg.Graph([*equations, f"c = {' + '.join(terms)}"], {"x": "N", "y": "N"}), real[2:]


def assert_every_formula_passes(seed):
    graph, names = delicate_graph(seed)
    note(graph.equations)
    derivation = sg.derive(graph)
    for name in (*names, *graph.wrt):
        verdict = sg.check(graph, name, derivation.formula(name))
        assert verdict, verdict
    report = sg.verify(graph, compiled=False)
    assert report, report


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_every_intermediate_of_a_random_graph_passes_check(seed):
    assert_every_formula_passes(seed)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(2**32, 2**33))
def test_every_intermediate_of_many_random_graphs_passes_check(seed):
    assert_every_formula_passes(seed)


@pytest.mark.parametrize("name", "abcdex")
def test_verify_notices_each_misprinted_bar(monkeypatch, name):
    whole = sides.whole

    def misprinted(line, *others):
        node = whole(line, *others)
        return tree.times(tree.number(2), node) if line.name == f"{name}_bar" else node

    monkeypatch.setattr(sides, "whole", misprinted)
    assert f"∂f/∂{name}" in [check.name for check in sg.verify(TEXTBOOK, compiled=False).failures]


def test_verify_notices_a_false_bar_that_nothing_reads(monkeypatch):
    """The compiled derivation's own h̄ lacks the path through the log, though its x̄ is right."""
    monkeypatch.setattr("symgrad.show.passes.Passes", lambda _, stable, **options: Passes(hidden(stable)))

    def hidden(stable):
        return replace(stable, forward=replace(stable.forward, bypassed=frozenset()))

    assert "∂c/∂h" in [check.name for check in sg.verify(TWO_PATHS, compiled=False).failures]


@pytest.mark.parametrize("part", ["shortcuts", "answers"])
def test_verify_notices_a_false_second_side_or_answer(monkeypatch, part):
    true = getattr(Passes, part).func
    doubled = property(lambda passes: {name: replace(s, value=2 * s.value) for name, s in true(passes).items()})
    monkeypatch.setattr(Passes, part, doubled)
    assert [check.name for check in sg.verify(TWO_PATHS, compiled=False).failures] == ["∂c/∂x"]


@pytest.mark.parametrize("function", ["logdet({})", "sum(inv({}))", "sum(cholesky({}))", "sum(solve({}, T[0]))"])
@pytest.mark.parametrize("operand", ["einsum('k,kij->ij', w, T)", "sum(w) * sum(T, axis=0)"])
def test_a_matrix_function_of_a_reduced_array_prints(function, operand):
    derivation = sg.derive(sg.Graph(f"c = {function.format(operand)}", {"w": "K", "T": "K,N,N"}))
    assert "[" in derivation.text() and "[" in derivation.text("index") and "[" in derivation.latex()
    assert sg.check(derivation.model, "w", derivation.formula("w"))


@pytest.mark.parametrize(
    ("equations", "shapes", "shown"),
    [
        ("c = sum((I + eye(N))**2)", {"I": "N,N"}, "I + eye"),
        ("c = beta * β**2", {}, "beta β²"),
        ("c = N * mean(x)", {"x": "N", "N": ""}, "N_const"),
        ("c = pi * erf(x)", {"pi": ""}, "3.14159"),
        ("c = e[0] * sum(e)", {"e": "N"}, "unit_0"),
    ],
)
def test_different_things_print_differently(equations, shapes, shown):
    graph = sg.Graph(equations, shapes)
    assert shown in squeezed(graph)
    assert all(sg.check(graph, name, sg.derive(graph).formula(name)) for name in graph.wrt)


def test_the_kronecker_delta_gives_way_to_an_array_of_its_name():
    assert "Kronecker_" in squeezed(sg.Graph("Z = X @ delta", {"X": "M,P", "delta": "P,N"}), form="index")


@pytest.mark.parametrize("equations", ["c = a * ā", "c = µ * μ"])
def test_names_that_cannot_be_told_apart_are_refused(equations):
    with pytest.raises(ValueError, match="printed alike"):
        sg.derive(sg.Graph(equations)).text()
