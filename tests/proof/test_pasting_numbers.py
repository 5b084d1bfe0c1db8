"""Lines from a page of worked numbers, and lines that give no gradient."""

import pytest
from proof import printed_lines

import symgrad as sg

CIRCUIT = sg.Graph("q = x + y; f = q * z + k / 3 + exp(u) * relu(v)")
LAYER = sg.Graph("a = W @ x; y = softmax(a); E = -t @ log(y)", shapes={"W": "K,D", "x": "D", "t": "K:onehot"})
NETWORK = sg.Network(2, [sg.Dense(2, "tanh"), sg.Dense(1)], "half_squared")
LEFT_OUT = "The numbers after the formula were left out"


@pytest.mark.parametrize(
    ("model", "line"),
    [
        (CIRCUIT, "q̄ = z = −4    scalar"),
        (CIRCUIT, "x̄ = q̄·∂q/∂x\n  = q̄ = −4"),
        (CIRCUIT, "k̄ = 1/3 = 0.333333"),
        (CIRCUIT, "q̄ = z = −4; x̄ = q̄"),
        (CIRCUIT, "ū = relu(v) exp(u) = relu(1) · exp(−30) = 9.35762×10⁻¹⁴"),
        (LAYER, "ā = y − t = [0.6, −0.6]"),
        (LAYER, "W̄ = āxᵀ = ⎡ 0.6   1.2⎤    K × D\n          ⎣−0.6  −1.2⎦"),
        (LAYER, "ā = y − t = [0.1, …, −0.6]"),
    ],
)
def test_values_after_a_formula_are_left_out(model, line):
    assert (verdict := sg.check(model, None, line))
    assert LEFT_OUT in str(verdict)


@pytest.mark.parametrize(
    "line",
    [
        "x̄ = 3",
        "x̄ = ∂f/∂x = 3",
        "x̄ = dx = 3",
        "x̄ = 3 = z",
        "x̄ = q = −4",
        "x̄ = 2·2 = 4",
        "k̄ = ∂f/∂k = 3",
        "k̄ = 1/3 = 0.4",
    ],
)
def test_a_number_that_is_claimed_is_judged(line):
    assert not (verdict := sg.check(CIRCUIT, None, line))
    assert LEFT_OUT not in str(verdict)


def test_a_bare_value_gets_no_factor_as_a_hint():
    verdict = sg.check(CIRCUIT, "x", "0.78559")
    assert verdict.hint is None and "It has only numbers" in str(verdict)


@pytest.mark.slow
@pytest.mark.parametrize("cut", [printed_lines.in_text, printed_lines.in_markdown, printed_lines.in_latex])
@pytest.mark.parametrize(("model", "sizes"), [(CIRCUIT, {}), (NETWORK, {}), (LAYER, {}), (LAYER, {"D": 30})])
def test_worked_lines_are_right(model, sizes, cut):
    lines = cut(sg.derive(model), at=sizes, random=True, seed=1)
    lines = [line for line in lines if line.count("=") > 1]
    assert lines
    for line in lines:
        assert sg.check(model, None, line), line


@pytest.mark.parametrize(
    "line", ["a⁽¹⁾ = W⁽¹⁾x + b⁽¹⁾", "h⁽¹⁾_i = tanh(a⁽¹⁾_i)", "f_i = a⁽²⁾_i", "b⁽²⁾ = 0.9", "a1 = x"]
)
def test_a_forward_line_is_called_one(line):
    with pytest.raises(ValueError, match=r"the left side is \w+ itself, and check judges only gradients"):
        sg.check(NETWORK, None, line)


def test_beside_wrt_a_name_may_be_a_label():
    assert sg.check(LAYER, "a", "a = y - t")
    assert "The left side is a itself" in str(sg.check(LAYER, "a", "a = W @ x"))
    with pytest.raises(ValueError, match="not the gradient for a"):
        sg.check(LAYER, "a", "dx = y - t")


@pytest.mark.parametrize("wrt", [None, "W"])
@pytest.mark.parametrize(
    "line", ["W ← W − ηW̄", r"W \gets W - \eta\bar{W}", "W -= lr*dW", "W := W - dW", "W = W - lr*dW"]
)
def test_an_update_is_called_one(wrt, line):
    with pytest.raises(ValueError, match="update") as error:
        sg.check(LAYER, wrt, line)
    assert "judges only gradients" in str(error.value)
