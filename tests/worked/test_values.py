"""`values` against published examples, the compiled modules and finite differences, and the pages against `values`."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import run
from graphs.random_graphs import random_graph
from graphs.running import assert_close
from show.exercises import TITLES, exercise
from training.layered import drawn
from worked.pages import CIRCUIT, CONVOLUTION, MAZUR, MAZURS, RECURRENCE, is_shown, lines, numbers, plain, stated

import symgrad as sg
from symgrad.show.formats import latex
from symgrad.show.notation import tree

FORMATS = ("text", "latex", "markdown", "html")
slow = pytest.mark.slow


def command(capsys, *arguments):
    status, out, err = run(capsys, "derive", *arguments)
    assert status == 0, err
    return out


def test_mazurs_example():
    found = sg.derive(MAZUR).values(MAZURS, learning_rate=0.5)
    ours = [found["c"], found["W2_bar"][0, 0], found["W2_new"][0, 0], found["W1_new"][0, 0]]
    assert ours == pytest.approx([0.298371109, 0.082167041, 0.358916480, 0.149780716], abs=1e-9)


def test_mazurs_example_on_the_command_line(capsys):
    at = [word for name, value in MAZURS.items() for word in ("--at", f"{name}={value}")]
    model = ["2-2:sigmoid-2:sigmoid", "--loss", "half_squared"]
    page = command(capsys, *model, *at, "--learning-rate", "0.5", "--digits", "9")
    assert "c = ½‖y − f‖² = 0.298371109" in page
    assert re.search(r"W̄⁽²⁾ = ā⁽²⁾h⁽¹⁾ᵀ\s+= ⎡ *0.0821670406 ", page)
    assert re.search(r"W⁽²⁾ ← W⁽²⁾ − ηW̄⁽²⁾ = ⎡ *0.35891648 ", page)
    assert re.search(r"W⁽¹⁾ ← W⁽¹⁾ − ηW̄⁽¹⁾ = ⎡ *0.149780716 ", page)


def test_the_cs231n_circuit(capsys):
    found = sg.derive(CIRCUIT).values({"x": -2, "y": 5, "z": -4})
    bars = {"x_bar": -4, "y_bar": -4, "z_bar": 3, "q_bar": -4, "f_bar": 1}
    assert found == {"x": -2, "y": 5, "z": -4, "q": 3, "f": -12, **bars}
    page = lines(command(capsys, "-e", CIRCUIT.equations, "--at", "x=-2", "--at", "y=5", "--at", "z=-4"))
    assert {"q = x + y = −2 + 5 = 3", "f = qz = 3 · (−4) = −12", "x̄ = q̄ = −4", "ȳ = q̄ = −4", "z̄ = q = 3"} <= set(page)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_shows_every_value(format):
    derivation = sg.derive(MAZUR)
    found = numbers(getattr(derivation, format)(at=MAZURS, learning_rate=0.5))
    for name, value in derivation.values(MAZURS, learning_rate=0.5).items():
        assert name == "c_bar" or all(is_shown(row, found) for row in np.atleast_2d(value)), name


def assert_on_the_page(derivation, values, page):
    """The last line for each small array outside a loop ends in its value."""
    found, passes = stated(page), derivation._printed
    for name in passes.lines.keys() - passes.shapes.loops.keys():
        left = latex.render(derivation._typesetter.box(tree.symbol(name))).strip()
        if np.ndim(values[name]) <= 2 and left in found and len(found[left][-1]) == np.size(values[name]):
            np.testing.assert_allclose(found[left][-1], np.ravel(values[name]), rtol=1e-5, atol=1e-11, err_msg=name)
        elif np.ndim(values[name]) <= 2 and max(np.shape(values[name]), default=0) <= 12:
            shown = numbers(page)
            assert all(is_shown([value], shown) for value in np.ravel(values[name])), name


def assert_slopes(derivation, graph, seed):
    """Each bar against a central difference, at drawn values, which must therefore be at no kink."""
    values, rng = derivation.values("random", seed=seed), np.random.default_rng(seed)
    program = derivation._printed.program
    cost, at = program.steps[-1].name, {name: values[name] for name in derivation._printed.derived.inputs}
    for name in graph.wrt:
        way = rng.normal(size=np.shape(at[name]))
        ends = [derivation.values(at | {name: at[name] + step * way}, random=True)[cost] for step in (1e-6, -1e-6)]
        slope = np.sum(values[f"{cost}_bar"] * (ends[0] - ends[1])) / 2e-6
        assert np.sum(values[f"{name}_bar"] * way) == pytest.approx(slope, rel=1e-4, abs=1e-5), name
    for form in ("matrix", "index"):
        assert_on_the_page(derivation, values, derivation.markdown(form, at="random", seed=seed))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=slow) for seed in range(2, 12))])
def test_random_graphs(seed):
    graph, peer, _ = random_graph(seed)
    derivation = sg.derive(graph)
    values = derivation.values("random", seed=seed)
    assert_close(values[derivation._printed.cost], peer(np, **{name: values[name] for name in graph.wrt}))
    assert_slopes(derivation, graph, seed)


@pytest.mark.parametrize(
    "title", [title if title in ("pooling", "labels") else pytest.param(title, marks=slow) for title in TITLES]
)
def test_exercises(title):
    assert_slopes(sg.derive(exercise(title)), exercise(title), 1)


@slow
@pytest.mark.parametrize("plan", ["2 conv maxpool", "1 embedding lstm"])
def test_layers_against_the_compiled_module(plan):
    network = drawn(plan, 0)
    derivation, module = sg.derive(network), sg.compile(network, dtype="float64")
    values = derivation.values("random", seed=0)
    theta = module.pack({name: values[name] for name in network.wording.parameters})
    masks = {mask.site: values[mask.name][None] for mask in network.prediction.masks}
    gradient = module.unpack(module.backward(theta, values["x"][None], values["y"][None], masks=masks)[1])
    for name, array in gradient.items():
        assert_close(values[f"{name}_gradient"], array)
    assert_on_the_page(derivation, values, derivation.markdown(at="random", seed=0))


def values_of(derivation, values):
    return {name: values[name] for name in derivation._printed.program.inputs}


@slow
@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "rmsprop", "adam", "adamw"])
def test_the_update_is_the_trainers(optimizer):
    network = sg.Network(2, [sg.Dense(3, "tanh", ridge=0.1, lasso=0.3), sg.Dense(2, "softmax")], "cross_entropy")
    derivation, module = sg.derive(network), sg.compile(network, dtype="float64")
    options = {"optimizer": optimizer, "learning_rate": 0.3}
    values = derivation.values("random", seed=4, **options)
    theta = module.pack({name: values[name] for name in network.wording.parameters})
    X, y = values["x"][None], values["y"][None]
    fit = module.fit(X, y, theta=theta, epochs=1, validation=0, **options)
    shown = numbers(derivation.text(at="random", seed=4, **options).partition("The first update")[2])
    for name, array in module.unpack(fit.theta).items():
        assert_close(values[f"{name}_new"], array)
        assert all(is_shown([value], shown) for value in array.flat)


def test_penalties_and_a_given_mask():
    network = sg.Network(1, [sg.Dense(2, "relu", dropout="p", ridge=0.5, lasso="l"), sg.Dense(1)], "squared")
    at = {"x": 2, "y": 1, "W1": [1, 3], "b1": [0, 0], "W2": [1, 1], "b2": 0, "m1": [1, 0], "p": 0.5, "l": 2}
    found = sg.derive(network).values(at, learning_rate=0.01)
    assert (found["c"], found["objective"]) == (9, 9 + 0.5 * 10 + 2 * 4)
    assert found["W1_new"].ravel() == pytest.approx([1 - 0.01 * (24 + 1) - 0.02, 3 - 0.01 * 3 - 0.02])
    assert is_shown(
        [24 + 1 + 2, 3 + 2], stated(sg.derive(network).markdown(at=at))[r"\frac{\partial J}{\partial W^{(1)}}"][-1]
    )


def test_filled_formulas_come_to_their_values():
    graph = sg.Graph("a = x**2 / (2*y) - z; b = -a * z / (y - x); d = exp(-b / 9) * (1 - a); c = -d - 3*a*b + 1/d")
    derivation, count = sg.derive(graph), 0
    for seed in range(4):
        page = plain(derivation.text(at="random", seed=seed, digits=12)).replace("scalar", "")
        for line in re.sub(r"\n +=", " =", page).splitlines():
            *_, filled, value = ["", *line.split(" = ")]
            source = filled.replace("·", "*").replace("²", "**2").replace("³", "**3").replace("½", "(1/2)")
            if re.fullmatch(r"([-+*/(). 0-9e]|exp)+", source):
                assert eval(source, {"exp": np.exp}) == pytest.approx(float(value), rel=1e-8), line
                count += 1
    assert count >= 16


def test_an_upstream_bar_is_given():
    derivation = sg.derive(sg.Graph("w = u / v", upstream=True))
    assert "ū = w̄/v = 3/2 = 1.5" in lines(derivation.text(at={"u": 1, "v": 2, "w_bar": 3}))
    with pytest.raises(ValueError, match="no value is given for w_bar"):
        derivation.values({"u": 1, "v": 2})


def test_a_graph_is_updated_only_if_asked():
    at = {"x": -2, "y": 5, "z": -4}
    assert "←" not in sg.derive(CIRCUIT).text(at=at)
    assert "x ← x − ηx̄ = −2 − 0.5 · (−4) = 0" in lines(sg.derive(CIRCUIT).text(at=at, learning_rate=0.5))


def test_a_loop_has_a_value_for_each_turn():
    graph = sg.Graph("h = a\nfor t in range(T):\n    h = w * h + x[t]\nc = h**2", {"x": "T"})
    page = lines(sg.derive(graph).text(at={"a": 1, "w": 2, "x": [1, -1, 3]}))
    turns = ["h_0 = 2 · 1 + 1 = 3", "h_1 = 2 · 3 + (−1) = 5", "h_2 = 2 · 5 + 3 = 13"]
    assert [
        line.replace("1 · 2", "2 · 1").replace("3 · 2", "2 · 3").replace("5 · 2", "2 · 5")
        for line in page
        if re.match(r"h_\d", line)
    ] == turns
    assert [line.split()[-1] for line in page if re.match(r"h̄_\d", line)] == ["52", "104"]
    long = lines(sg.derive(graph).text(at={"a": 1, "w": 1, "x": np.ones(500)}))
    assert [line.split()[0] for line in long if re.match(r"h_\d", line)] == ["h_0", "h_1", "h_2", "h_498", "h_499"]


def test_the_first_lecture_takes_either_set_of_names():
    derivation = sg.derive("islr")
    shared = {"x": [1, 2], "y": 1, "g": "relu"}
    ours = shared | {"W1": [[1, 1], [1, -1]], "b1": [0, 0], "W2": [[2, 3]], "b2": [1]}
    its = shared | {"w": [[1, 1], [1, -1]], "w0": [0, 0], "beta": [2, 3], "beta0": 1}
    assert derivation.text(at=ours) == derivation.text(at=its)
    found = derivation.values(its)
    assert found["R_i"] == found["c"] == 18 and found["beta_bar"].tolist() == found["W2_bar"][0].tolist() == [18, 0]
    assert {"[z_ik] = [3, −1]", "[∂g(z_ik)/∂z_ik] = [1, 0]", "[∂R_i/∂β_k] = [18, 0]"} <= set(
        lines(derivation.text(at=its))
    )


def test_an_abstract_function_is_the_activation_of_that_name():
    filled = sg.derive(sg.Network("D", [sg.Dense(n, "tanh") for n in ("H1", "H2", "K")], "squared"))
    values = filled.values("random", seed=0)
    for name, value in sg.derive("mlpr").values(values_of(filled, values) | {"g": "tanh"}).items():
        assert_close(value, values[name])


def test_the_stable_side_gives_the_value():
    derivation = sg.derive(sg.Graph("p = softmax(z); c = -sum(t * log(p))", {"z": "K", "t": "K:onehot"}, wrt="z"))
    found = derivation.values({"z": [1000, 0], "t": [0, 1]})
    assert found["c"] == 1000 and found["z_bar"].tolist() == [1, -1]
    assert "∞" in derivation.text(at={"z": [1000, 0], "t": [0, 1]})


def test_rounding_is_not_shown_but_small_numbers_are():
    derivation = sg.derive(sg.Graph("q = x + y - z; f = q * z"))
    assert "z̄ = q − q̄ = 0 − 0.3 = −0.3" in lines(derivation.text(at={"x": 0.1, "y": 0.2, "z": 0.3}))
    assert is_shown([2e-20], numbers(derivation.text(at={"x": 1e-20, "y": 4e-20, "z": 3e-20})))


@pytest.mark.parametrize("form", ["matrix", "index"])
def test_jacobians_and_hessians(form):
    graph = sg.Graph("a = W @ x; c = sum(a**3)", {"W": "2,3", "x": "3"})
    at = {"W": np.array([[1.0, 2, -1], [3, 1, 2]]), "x": np.array([2.0, -1, 3])}
    curvature = 6 * at["W"] @ at["x"]
    mixed = np.einsum("i,j,ik->ijk", curvature, at["x"], at["W"]) + np.multiply.outer(curvature**2 / 12, np.eye(3))
    derivation = sg.derive(graph, "hessian")
    found = derivation.values(at)["hessian"]
    assert_close(found["W"]["x"], mixed)
    assert_close(found["x"]["W"], mixed.transpose(2, 0, 1))
    assert is_shown(mixed.ravel(), numbers(derivation.markdown(form, at=at)))
    derivation = sg.derive(sg.Graph("a = W @ x", graph.shapes), "jacobian")
    assert_close(derivation.values(at)["jacobian"]["x"], at["W"])
    assert is_shown(np.kron(np.eye(2), at["x"]).ravel(), numbers(derivation.markdown(form, at=at)))


def test_a_networks_jacobian_needs_no_target():
    at = {name: value for name, value in MAZURS.items() if name != "y"}
    assert sg.derive(MAZUR, "jacobian").values(at)["jacobian"]["W1"].shape == (2, 2, 2)


def test_the_picture_has_values_and_bars():
    page = sg.derive(CIRCUIT).html(at={"x": -2, "y": 5, "z": -4})
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", page, re.DOTALL)[0])
    cards = {texts[0]: texts[2:] for card in svg.iter("g") for texts in [[text.text for text in card.iter("text")]]}
    assert cards == {"x": ["−2", "−4"], "y": ["5", "−4"], "z": ["−4", "3"], "q": ["3", "−4"], "f": ["−12", "1"]}


def test_a_large_network_is_abridged():
    page = sg.derive("784-128:relu-10:softmax").text(at="random", seed=0)
    assert "⋱" in page and "Dots stand for" in page and "kink" not in page
    assert len(page.splitlines()) < 250 and max(map(len, page.splitlines())) <= 110


def test_a_wide_matrix_is_shown_whole_in_panels():
    X = np.random.default_rng(0).normal(size=(2, 12))
    page = sg.derive(sg.Graph("Y = sin(X)", {"X": "2,12"})).text(at={"X": X, "Y_bar": X})
    assert "Y_{:,0:6} = " in page and "Dots" not in page and is_shown(np.sin(X[1, 6:]), numbers(page))


@slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "model", [CIRCUIT, MAZUR, CONVOLUTION, RECURRENCE, "islr", "784-16:relu-10:softmax"], ids=range(6)
)
def test_the_latex_compiles_and_fits(model, tmp_path):
    (tmp_path / "page.tex").write_text(sg.derive(model).latex(at="random", seed=0, learning_rate=0.1, optimizer="adam"))
    run = subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Overfull" not in run.stdout
