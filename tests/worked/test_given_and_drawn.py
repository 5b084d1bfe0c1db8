"""Values as they are typed, refused and drawn."""

import re

import numpy as np
import pytest
from worked.pages import CIRCUIT, CONVOLUTION, MAZUR, MAZURS, RECURRENCE, is_shown, lines, numbers

import symgrad as sg
from symgrad.cli import main
from symgrad.worked import reading

PICK = sg.Graph("c = E[w] @ v", {"E": "V,D", "v": "D", "w": ()})
DROPOUT = sg.Network(1, [sg.Dense(2, dropout="p"), sg.Dense(2, "softmax")], "cross_entropy")


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "−2": -2,
        "1/4": 0.25,
        "+.5e1": 5,
        "1, 2.": [1, 2],
        "(1,-2)": [1, -2],
        "[3]": [3],
        "1,2;3,4": [[1, 2], [3, 4]],
        "[1 -2; 3 4]": [[1, -2], [3, 4]],
        "[[1 2]\n [3 4]]": [[1, 2], [3, 4]],
        "[1,2],[3,4]": [[1, 2], [3, 4]],
    }.items(),
)
def test_spellings(text, value):
    assert reading.array("x", text).tolist() == value


@pytest.mark.parametrize(
    "value",
    [
        *[
            "",
            "1+2",
            "1 - 2",
            "1,,2",
            "[[1,2],[3]]",
            "1/0",
            "nan",
            "1e999",
            "2**3",
            "print(1)",
            "1.2.3",
            "[" * 5000,
            "[]",
        ],
        1j,
        np.inf,
        [1, None],
        ["1"],
        {"a": 1},
        10**400,
        set(),
    ],
    ids=lambda value: repr(value)[:7],
)
def test_what_is_no_array_is_refused(value):
    with pytest.raises(ValueError, match=r"^x (must be|is empty)") as error:
        reading.array("x", value)
    assert len(str(error.value)) < 200


@pytest.mark.parametrize(
    ("model", "at", "options", "message"),
    [
        (CIRCUIT, {"x": 1}, {}, "no value is given for y, z;"),
        (CIRCUIT, {"x": 1, "y": 1, "zz": 1}, {}, "unknown input 'zz'; did you mean 'z'"),
        (CIRCUIT, {"q": 1}, {"random": True}, "q is worked out from the inputs"),
        (CIRCUIT, {"x": [1, 2]}, {"random": True}, r"x must be one number, not \(2,\)"),
        (CIRCUIT, {"x": None}, {"random": True}, "x must be numbers"),
        (CIRCUIT, [1, 2, 3], {}, "at must be a dict"),
        (CIRCUIT, {"x": 1, "y": 1, "z": 1}, {"seed": 1}, "a seed goes with values that are drawn"),
        (CIRCUIT, "random", {"seed": -1}, "the seed must be a whole number"),
        (CIRCUIT, "random", {"digits": 0}, "digits must be a whole number from 1 to 15"),
        (CIRCUIT, "random", {"learning_rate": float("nan")}, "the learning rate must be finite"),
        (CIRCUIT, None, {"learning_rate": 0.1}, "--learning-rate goes with values"),
        (MAZUR, MAZURS | {"W1": [1, 2, 3, 4]}, {}, r"W1 must have shape \(2, 2\), not \(4,\)"),
        (MAZUR, MAZURS | {"mu": 1}, {"optimizer": "momentum"}, "mu must be one number that is at least 0 and below 1"),
        (PICK, {"E": [[1, 2]], "v": [1, 2, 3], "w": 0}, {}, r"v must have shape \(2,\) where D = 2 \(from E\)"),
        (PICK, {"E": [[1, 2]], "v": [1, 2], "w": 1}, {}, "w is an index, .* from 0 to 0, not 1"),
        (PICK, {"w": 0.5}, {"random": True}, "w is an index"),
        (PICK, {"V": 1.5}, {"random": True}, "the size V must be a whole number"),
        (PICK, {"V": 10**6, "D": 10**6}, {"random": True}, "too large to work out"),
        (PICK, {"V": 20}, {"random": True, "question": True}, "E is too large to print whole"),
        (RECURRENCE, {"T": 20_000}, {"random": True}, "a loop of 20,000 turns"),
        (CONVOLUTION, {"X": np.ones((2, 2)), "K": np.ones((3, 3))}, {}, r"equations need .* F = 3 \(from K\)"),
        (DROPOUT, {"m1": [1, 2]}, {"random": True}, "m1 is a dropout mask"),
        (DROPOUT, {"p": 1}, {"random": True}, "p must be one number that is at least 0 and below 1"),
        (DROPOUT, {"y": [1, 1]}, {"random": True}, "y .* sums to 2"),
        (sg.Graph("c = t @ t", {"t": "K:onehot"}), {"t": [0.5, 0.5]}, {}, "t is declared onehot"),
        (sg.Graph("c = sum(S)", {"S": "2,2:symmetric"}), {"S": "1,2;3,4"}, {}, "S is declared symmetric"),
        (DROPOUT, {"y": 2}, {"random": True}, "y must be a class number from 0 to 1"),
        ("islr", {"x": 1}, {}, "g is any function"),
        ("islr", {"g": "open(z)"}, {"random": True}, "g must be an activation's name or a formula in z"),
        (sg.Graph("u = log(x); c = u * y"), {"x": -1, "y": 1}, {}, "u is undefined or too large at these values of x$"),
        (sg.Graph("c = sqrt(x)"), {"x": 0}, {}, "x_bar is undefined"),
        (sg.Graph("c = sum(inv(A))", {"A": "N,N"}), {"A": [[1, 2], [2, 4]]}, {}, "A is singular at these values"),
        (sg.Graph("c = sum(inv(A))", {"A": "N,N"}), {"A": "0.1,0.2,0.3;0.4,0.5,0.6;0.7,0.8,0.9"}, {}, "singular"),
        (sg.Graph("c = log(-1 - x**2)"), "random", {"seed": 0}, "found no round numbers"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_refusals(model, at, options, message):
    with pytest.raises(ValueError, match=message):
        sg.derive(model).text(at=at, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--at x", "--at needs a name and its value"),
        ("--at x=1 --at x=2", "--at is given twice for x"),
        ("--seed 0", "--seed goes with values"),
        ("--question", "--question goes with values"),
        ("--at random --hessian --learning-rate 1", "a Hessian has no update"),
    ],
)
def test_refusals_on_the_command_line(arguments, message, capsys):
    with pytest.raises(SystemExit) as end:
        main(["derive", "-e", "f = x * y", *arguments.split()])
    assert end.value.code == 2 and message in capsys.readouterr().err


def test_sizes_come_from_the_arrays_and_the_rest_are_small():
    derivation = sg.derive(sg.Graph("c = sum(a[:K] * (W @ x))", {"a": "2*K", "W": "K,D", "x": "D"}))
    found = derivation.values({"a": np.arange(10.0)}, random=True, seed=0)
    assert found["a"].tolist() == list(range(10)) and found["W"].shape in ((5, 2), (5, 3))
    assert derivation.values({"K": 1, "D": 4, "a": "random", "W": "random", "x": [[1], [2], [3], [4]]})["x"].shape == (
        4,
    )
    with pytest.raises(ValueError, match="a must have shape"):
        derivation.values({"a": [1, 2, 3]}, random=True)


def test_drawn_sizes_leave_room_for_given_look_ups():
    assert len(sg.derive(PICK).values({"w": 6}, random=True)["E"]) == 7


def test_a_class_number_is_a_target():
    assert sg.derive(DROPOUT).values({"y": 1}, random=True)["y"].tolist() == [0, 1]


def test_a_seed_names_an_exercise():
    derivation = sg.derive(MAZUR)
    page = derivation.text(at="random")
    seed = int(re.search(r"with seed (\d+)", page)[1])
    assert page == sg.derive(MAZUR).text(at="random", seed=seed) != derivation.text(at="random", seed=seed + 1)
    assert len({derivation.text(at="random") for _ in range(3)}) > 1


@pytest.mark.parametrize("format", ["text", "latex", "markdown", "html"])
def test_a_question_has_the_values_of_its_key_and_no_answers(format):
    derivation = sg.derive(MAZUR)
    page = getattr(derivation, format)(at="random", seed=5, question=True)
    found = numbers(page.partition("<body>")[2] or page)
    assert "Backward pass" not in page and "Questions" in page and "seed 5" in page
    for name, value in derivation.values("random", seed=5).items():
        if name in MAZURS:
            assert all(is_shown(row, found) for row in np.atleast_2d(value))
        else:
            secret = [each for each in np.ravel(value) if abs(each - round(each, 2)) > 1e-3]
            assert not np.isclose(found[:, None], secret, rtol=6e-4, atol=0).any(), name


def test_typed_digits_are_kept_and_a_kink_is_named():
    derivation = sg.derive(sg.Graph("c = max(x, y)"))
    page = derivation.text(at={"x": 1.23456789, "y": 1.23456789}, digits=2)
    assert "x = 1.23456789" in lines(page) and "kink or a tie" in " ".join(page.split())


@pytest.mark.parametrize(
    ("equations", "shapes", "holds"),
    [
        ("c = log(x - 100) + sqrt(-y) / (y + z)", {}, lambda x, y, z, **_: x > 100 and y < 0 and y + z != 0),
        ("c = abs(x + y) * max(x, z)", {}, lambda x, y, z, **_: x != -y and x != z),
        ("c = sum(log(p) + log(1 - p))", {"p": "N"}, lambda p, **_: ((p > 0) & (p < 1)).all()),
        ("c = sum(inv(A))", {"A": "2,2"}, lambda A, **_: abs(np.linalg.det(A)) > 1e-3),
        (
            "c = sum(cholesky(S))",
            {"S": "3,3:symmetric"},
            lambda S, **_: (S.T == S).all() and min(np.linalg.eigvalsh(S)) > 0,
        ),
        ("c = max(x)", {"x": "12"}, lambda x, **_: (x == x.max()).sum() == 1),
        (
            "c = t @ log(p)",
            {"t": "3:onehot", "p": "3:probabilities"},
            lambda t, p, **_: max(t) == 1 == round(sum(p), 9),
        ),
        ("c = sum(E[w])", {"E": "3,2", "w": "5"}, lambda w, **_: set(w) <= {0, 1, 2}),
    ],
    ids=range(8),
)
def test_draws_are_round_and_in_the_domain(equations, shapes, holds):
    graph = sg.Graph(equations, shapes)
    derivation = sg.derive(graph)
    for seed in range(4):
        found = derivation.values("random", seed=seed)
        assert holds(**found) and all(np.array_equal(found[name], np.round(found[name], 2)) for name in graph.wrt)


def test_no_layer_is_dead_and_no_unit_is_at_its_kink():
    network = sg.Network(2, [sg.Dense(2, "relu", dropout=0.5), sg.Dense(1, "relu"), sg.Dense(1)], "squared")
    derivation = sg.derive(network)
    for seed in range(8):
        found = derivation.values("random", seed=seed)
        assert all(abs(found[name]).min() > 1e-6 for name in ("a1", "a2")) and found["W1_bar"].any()
        assert sorted(found["m1"]) == [0, 1]
