"""Convolutions, look-ups, layout and loops read as a textbook has them, and pass `verify` and `check`."""

import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
from show.exercises import TITLES, exercise
from worked import pages

import symgrad as sg
from symgrad.ir.equations import Equation, Index, Size, Term, entry
from symgrad.show import loops
from symgrad.show.formats import mathml, text
from symgrad.show.notation import guards

LENET = sg.Network((12, 12, 1), [sg.Conv(6, 5, "relu"), sg.MaxPool(2), sg.Dense(10, "softmax")], "cross_entropy")
WORDS = sg.Network("T", [sg.Embedding("V", "D", ridge=0.1), sg.LSTM("K"), sg.Dense(1)], "squared")


def lines(model, **options):
    return pages.lines(sg.derive(exercise(model) if isinstance(model, str) else model).text(**options))


@pytest.mark.parametrize(
    ("title", "expected"),
    {
        "convolution": [
            "Y_ij = Σ_{a,b} X_{i+a,j+b}·K_ab",
            "K̄_ab = Σ_{i,j} Ȳ_ij·X_{i+a,j+b}",
            "X̄_mn = Σ_{a,b: 0≤m−a<H−F+1, 0≤n−b<W−F+1} Ȳ_{m−a,n−b}·K_ab",
        ],
        "stride": ["x̄_n = Σ_{i,a: 2i+a=n} z̄_i·k_a"],
        "padded convolution": ["z_i = Σ_{a: 0≤i+a−1<N} x_{i+a−1}·k_a"],
        "full convolution": ["z_m = y_m + Σ_{a: a≤m} x_{m−a}·k_a"],
        "pooling": [
            "m_i = max_{a<2}(x_{2i+a})",
            "x̄_n = Σ_{i,a: 2i+a=n, a<2} m̄_i·[x_n = m_i]/(Σ_{p<2} [x_{2i+p} = m_i])",
        ],
        "embedding": ["A_t = E_{w_t}", "Ē_i = Σ_{t: w_t=i} Ā_t"],
        "word2vec": ["v̄ = Eᵀ(softmax(Ev) − e_o)"],
        "named softmax": ["= Eᵀ(p − e_o)"],
        "labels": ["= P_t − e_{w_t}"],
        "differences": ["d = x_{1:N} − x_{0:N−1}", "x̄ = [0; d̄] − [d̄; 0]"],
        "flatten": ["a = A flatten(X)", "X̄ = reshape(Aᵀā, H × W)"],
        "concatenate": ["z = A[x; tanh(v)]", "x̄ = A_{:,0:N}ᵀ z̄"],
        "pad": ["Z = exp(pad(X, 1))", "X̄ = Z̄_{1:H+1,1:W+1} ⊙ Z_{1:H+1,1:W+1}"],
        "reshape": ["Z = reshape(X, W × H)", "X̄ = reshape(Z̄, H × W)"],
        "flip": ["x̄ = flip(y)"],
        "named cumsum": ["s = cumsum(x)", "x̄ = flip(cumsum(flip(s̄)))"],
        "extremes": ["x̄ = [x = max(x)]/(𝟏ᵀ[x = max(x)])"],
        "prod": ["x̄_i = Π_{n: n≠i} x_n"],
        "short recurrence": ["h_{−1} = h⁽⁰⁾", "h_t = tanh(Wx_t + Uh_{t−1} + b)", "h̄⁽⁰⁾ = Uᵀ(h̄_0 ⊙ (1 − h_0²))"],
        "running cost": ["h_{−1} = 𝟏", "c = Σ_t ‖h_t‖²", "h̄_{t−1} = 2h_{t−1} + h̄_t ⊙ b"],
        "LSTM": [
            "f_t = sigmoid(a_{t,K:2K})",
            "c̄_T = 0",
            "c̄_t = h̄_t ⊙ o_t ⊙ (1 − tanh(c_t)²) + c̄_{t+1} ⊙ f_{t+1}",
            "ā_{t,0:K} = ī_t ⊙ i_t ⊙ (1 − i_t)",
            "ā_{t,2K:3K} = ḡ_t ⊙ (1 − g_t²)",
        ],
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_textbook_answers(title, expected):
    found = lines(title)
    assert [line for line in expected if line not in found] == []


def test_backpropagation_through_time_is_printed_once():
    found = "\n".join(lines("recurrence"))
    assert "h_{−1} = 0\nFor t = 0, …, T − 1:\na_t = Wx_t + Uh_{t−1} + b\nh_t = tanh(a_t)\nAfter the loop:" in found
    assert "h̄_{T−1} = 2(h_{T−1} − y)\nFor t = T − 1, …, 0:\nā_t = h̄_t ⊙ (1 − h_t²)\nh̄_{t−1} = Uᵀā_t\nAfter" in found
    assert "Ū = Σ_t ā_t h_{t−1}ᵀ" in found
    assert {"ā_{T,k} = 0", "= Σ_t ā_ti·h_{t−1,k}"} <= set(lines("recurrence", form="index"))


def test_the_index_form_shows_a_convolutions_deltas():
    assert "= Σ_{i,j} Ȳ_ij·Σ_{a,b} δ_{m,i+a}·δ_{n,j+b}·K_ab" in lines("convolution", form="index")


def test_a_loops_made_up_names_leave_room_for_the_turn():
    graph = sg.Graph("h = x\nfor t in range(3):\n    h = 2 * h\n    h = sin(h)", {"x": "N"})
    assert {"h⁽¹⁾_t = 2h′_{t−1}", "h′_t = sin(h⁽¹⁾_t)", "h = h′_2"} <= set(lines(graph))


def test_networks():
    assert {"h⁽¹⁾ = relu(a⁽¹⁾)", "h̄⁽²⁾ = reshape(W⁽³⁾ᵀā⁽³⁾, 4 × 4 × 6)"} <= set(lines(LENET))
    assert "∂J/∂W⁽¹⁾_v = (1/n) Σ_rows Σ_{t: x_t=v} h̄⁽¹⁾_t + 0.2W⁽¹⁾_v" in lines(WORDS)
    assert "θ ← θ − ηλ_decay θ" in lines(WORDS, optimizer="adamw")
    noisy = sg.Network.from_equations(
        "e = normal(D); f = W @ x + e; c = sum((f - x)**2)", parameters=["W"], shapes={"x": "D", "W": "D,D"}, loss=None
    )
    assert any(line.startswith("Noise:") for line in lines(noisy))


@pytest.mark.parametrize(
    ("title", "count", "times"),
    [
        ("convolution", "2F²(H − F + 1)(W − F + 1)", 3),
        ("stride", "2F(1 + ⌊(N − F)/2⌋)", 3),
        ("flatten", "2DHW", 2),
        ("LSTM", "8DKT", 2),
        ("named cumsum", "HW", 2),
    ],
)
def test_counts(title, count, times):
    assert sg.derive(exercise(title)).text(counts=True).count(f"  {count} ops") >= times


def test_one_line_states_a_range_if_it_has_the_shapes():
    m, a = Index("m", Size("N")), Index("a", 3)
    step = Equation("z", (m,), (Term(entry("x", m - a) * entry("k", a), (a,)),))
    assert text.line(step) == "z_n = Σ_i k_i·x_{n−i}"
    assert text.line(step, shapes={"x": (Size("N"),), "k": (sp.Integer(3),)}) == "z_n = Σ_{i: i≤n} k_i·x_{n−i}"


def test_a_loop_is_drawn_as_a_cycle():
    drawing = sg.derive(exercise("recurrence"))._drawing()
    edges = {(read, card.vertex.label) for card in drawing.cards for read in card.vertex.reads}
    assert {("a", "h"), ("h", "a")} <= edges and drawing.has_loop
    assert not sg.derive(exercise("flip"))._drawing().has_loop


_QUICK = ("stride", "pooling", "word2vec", "differences", "short recurrence")


@pytest.mark.parametrize("title", [t if t in _QUICK else pytest.param(t, marks=pytest.mark.slow) for t in TITLES])
def test_formulas_pass_verify_and_check(title):
    graph = exercise(title)
    report, derivation = sg.verify(graph, compiled=False), sg.derive(graph)
    assert report, report
    for line in derivation._printed.backward:
        verdict = sg.check(graph, name := line.name.removesuffix("_bar"), derivation.formula(name))
        assert verdict, verdict


def test_a_named_running_total_has_its_own_bar():
    assert "p̄ = 2p" in lines(sg.Graph("p = cumsum(x); c = sum(p**2)", {"x": "N"}))


def test_an_operand_in_index_form_is_verified_but_has_no_formula():
    graph = sg.Graph("c = logdet(A[::2, ::2] @ A[::2, ::2].T + eye(2))", {"A": (4, 4)})
    assert sg.verify(graph, compiled=False)
    with pytest.raises(ValueError, match="give it a name"):
        sg.derive(graph).formula("A")


def test_a_look_up_has_no_formula():
    with pytest.raises(ValueError, match="w holds whole numbers"):
        sg.derive(exercise("embedding")).formula("w")


def test_a_loop_of_one_turn_is_counted():
    assert "forward = " in sg.derive(sg.Network((1, 2), [sg.LSTM(2)], "squared")).text(counts=True)


def test_formulas_name_their_indices():
    written = "x_bar[n] = sum(z_bar[i] * k[a] for i in range((N - F) // 2 + 1) for a in range(F) if 2 * i + a == n)"
    assert sg.derive(exercise("stride")).formula("x") == written
    assert (
        sg.derive(exercise("recurrence")).formula("U") == "sum(outer(a_bar[t], h[t - 1]) for t in range(T) if t >= 1)"
    )


def test_verify_notices_a_misprinted_range(monkeypatch):
    true = guards._range
    monkeypatch.setattr(guards, "_range", lambda kind, place, low, high: true(kind, place, low + 1, high))
    assert not sg.verify(exercise("padded convolution"), compiled=False)


def test_verify_notices_a_misprinted_first_turn(monkeypatch):
    true = loops.handed_on

    def doubled(*arguments):
        loop = true(*arguments)
        return replace(loop, first=tuple(replace(line, value=2 * line.value) for line in loop.first))

    monkeypatch.setattr(loops, "handed_on", doubled)
    assert "∂c/∂h" in [check.name for check in sg.verify(exercise("recurrence"), compiled=False).failures]


@pytest.mark.parametrize(
    ("equations", "truth"),
    [
        ("z[i] = sum(x[i+a] * k[a], a); c = sum(z)", lambda x, k: np.convolve(np.ones(4), k)),
        ("z[i] = sum(x[2*i+a] * k[a], a); c = sum(z)", lambda x, k: [*k, *k, 0]),
        ("c = prod(x) + sum(pad(k, (2, 1)) * x)", lambda x, k: np.prod(x) / x + [0, 0, *k, 0]),
    ],
)
def test_sympy_expressions_have_the_gradients_value(equations, truth):
    values = {"x": np.arange(1.0, 6), "k": np.array([0.5, 3])}
    gradient = sg.derive(sg.Graph(equations, {"x": 5, "k": 2})).sympy("x")
    (index,) = (symbol for symbol in gradient.free_symbols if symbol.is_integer)
    for place, expected in enumerate(truth(**values)):
        at = gradient.subs(index, place).doit()
        numbers = {node: values[node.base.name][int(node.indices[0])] for node in at.atoms(sp.Indexed)}
        assert float(at.xreplace(numbers)) == pytest.approx(expected)


def test_sympy_keeps_a_loops_bars_and_names_a_maximum():
    assert "a_bar[t, k]*x[t, d]" in str(sg.derive(exercise("recurrence")).sympy("W"))
    assert "max_over(Lambda(" in str(sg.derive(exercise("extremes")).sympy("x"))


@pytest.mark.parametrize("title", ["convolution", "prod", "LSTM"])
def test_mathml_is_well_formed(title):
    derivation = sg.derive(exercise(title))
    page = mathml.page(derivation._document("index", True, "sgd"), derivation._drawing(), [])
    for element in re.findall(r"<math.*?</math>|<svg.*?</svg>", page, re.DOTALL):
        ElementTree.fromstring(element)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["matrix", "index"])
def test_pdflatex_takes_every_exercise(form, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    pages = [sg.derive(model).latex(form, counts=True) for model in (*map(exercise, TITLES), LENET, WORDS)]
    assert not any(r"\mathtt" in page for page in pages)
    opening = pages[0].partition(r"\begin{document}")[0]
    bodies = (page.partition(r"\begin{document}")[2].partition(r"\end{document}")[0] for page in pages)
    (tmp_path / "all.tex").write_text(opening + r"\begin{document}" + "".join(bodies) + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
