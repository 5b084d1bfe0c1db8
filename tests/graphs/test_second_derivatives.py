"""`jacobian`, `hessian`, `jvp` and `hvp`: known answers, awkward points, bad input and the generated file."""

import subprocess
import sys

import numpy as np
import pytest
from graphs.higher import applied, assert_all_close
from scipy.special import expit

import symgrad as sg
from symgrad.cli import main

ROSENBROCK = "c = 100 * (x[1] - x[0]**2)**2 + (1 - x[0])**2"
FUNCTIONS = {"value", "value_and_grad", "jacobian", "hessian", "jvp", "hvp"}


def compiled(equations, wrt=None, dtype=None, /, **shapes):
    return sg.compile(sg.Graph(equations, shapes, wrt), dtype=dtype)


def test_rosenbrocks_hessian():
    module = compiled(ROSENBROCK, x=2)
    assert module.hessian(x=[1, 1])["x"]["x"].tolist() == [[802, -400], [-400, 200]]
    assert module.hvp({"x": [1, 0]}, x=[1, 1])["x"].tolist() == [802, -400]


def test_scalars_give_scalars_and_a_part_left_out_of_a_direction_is_zero():
    module = compiled("c = a * b**2")
    assert module.hessian(a=2, b=3) == {"a": {"a": 0, "b": 6}, "b": {"a": 6, "b": 4}}
    assert module.jvp({"b": 1}, a=2, b=3) == (18, 12)
    assert module.hvp({"a": 1}, a=2, b=3) == {"a": 0, "b": 6}


S = expit(1) * expit(-1)
# A cost of the vector x, a point, and the Hessian there, or its diagonal.
AWKWARD = {
    "relu": ("c = sum(relu(x)**2)", [-1, 0, 2], [0, 0, 2]),
    "abs": ("c = sum(abs(x)**3 + abs(x))", [-1, 0, 2], [6, 0, 12]),
    "squared abs": ("c = sum(abs(x)**2)", [-1, 0], [2, 2]),
    "huber": ("c = sum(where(abs(x) < 1, x**2 / 2, abs(x) - 0.5))", [-3, 0, 0.5], [0, 1, 1]),
    "maximum": ("c = max(x)**2", [1, 3, 2], [0, 2, 0]),
    "root not taken": ("u = sqrt(x); c = sum(where(x > 0, u, 0))", [-1, 0, 4], [0, 0, -1 / 32]),
    "entropy at zero": ("u = x * log(x); c = sum(where(x > 0, u, 0))", [-1, 0, 4], [0, 0, 1 / 4]),
    "overflow not taken": ("u = exp(x); c = sum(where(x < 1, u, x)**2)", [0, 1000], [4, 2]),
    "quotient not taken": ("u = 1 / x; v = where(x > 0, u, 0); c = sum(v)**2", [0, 1], [0, 6]),
    "saturated sigmoid": ("c = -sum(log(sigmoid(x)) + log(1 - sigmoid(x)))", [-800, 1, 800], [0, 2 * S, 0]),
    "saturated softplus": ("c = sum(log(1 + exp(x)))", [-800, 1, 800], [0, S, 0]),
    "saturated tanh": ("c = sum(tanh(x) + logcosh(x))", [-800, 0, 800], [0, 1, 0]),
    "saturated elu": ("c = sum(elu(x) + silu(x) + gelu(x))", [-800, 800], [0, 0]),
    "saturated softmax": ("c = -log(softmax(x)[0])", [-900, 900, 901], [[0, 0, 0], [0, S, -S], [0, -S, S]]),
    "sum of exponentials": ("c = log(sum(exp(x)))", [900, 901], [[S, -S], [-S, S]]),
    "softmax's entropy": ("p = softmax(x); c = p @ log(p)", [-900, 900], [0, 0]),
    "powers at zero": ("c = sum(x**2 + x**3 + x**2.5)", [0, 1], [2, 11.75]),
    "product with a zero": ("c = prod(x)", [0, 2, 3], [[0, 3, 2], [3, 0, 0], [2, 0, 0]]),
    "product with two zeros": ("c = prod(x)", [0, 0, 3], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    "squared norm at zero": ("c = norm(x)**2", [0, 0], [2, 2]),
    "determinant": ("c = det(reshape(x, (2, 2)))", [1, 2, 2, 5], np.fliplr(np.diag([1, -1, -1, 1]))),
    "zero residual": ("r = sin(x) - sin(1); c = r @ r", [1, 1], [2 * np.cos(1) ** 2] * 2),
    "size of one": ("c = logsumexp(x) + var(x) + prod(x)**2 + logdet(outer(x, x))", [2], [1.5]),
    "loop from zero": ("c = 1\nfor t in range(len(x)): c = c * x[t]", [0, 0, 3], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    "distances between others": (
        "D = sqrt((x[:, None] - x)**2); c = sum(where(D > 0, (D - 1)**2, 0))",
        [0, 2],
        [[4, -4], [-4, 4]],
    ),
    "linear": ("c = sum(x)", [1, 2], [0, 0]),
    "flat": ("c = sum(sign(x))", [1, 2], [0, 0]),
}


@pytest.mark.slow
@pytest.mark.parametrize("title", AWKWARD)
def test_awkward_points(title):
    equations, x, expected = AWKWARD[title]
    expected = np.diag(expected) if np.ndim(expected) == 1 else np.array(expected)
    module, way = compiled(equations, x="N"), np.arange(1.0, len(x) + 1)
    assert_all_close(module.hessian(x=x), {"x": {"x": expected}}, 1e-12)
    assert_all_close(module.hvp({"x": way}, x=x), {"x": expected @ way}, 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "equations, x, expected",
    [
        ("u = sqrt(x); f = where(x > 0, u, 0)", [-1, 0, 4], np.diag([0, 0, 0.25])),
        ("f = sqrt(x)[1:]", [0, 4], [[0, 0.25]]),
        ("f = softmax(x)", [-900, 900, 901], [[0, 0, 0], [0, S, -S], [0, -S, S]]),
        ("f = x", [1, 2], np.eye(2)),
        ("f = sign(x)", [1, 2], np.zeros((2, 2))),
    ],
)
def test_awkward_jacobians(equations, x, expected):
    module, way = compiled(equations, x="N"), {"x": np.arange(1.0, len(x) + 1)}
    assert_all_close(module.jacobian(x=x), {"x": np.array(expected)}, 1e-12)
    assert_all_close(module.jvp(way, x=x)[1], applied({"x": expected}, way), 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("side", [1, 4, 8])
def test_a_solve_for_one_column_leaves_the_other_turns_alone(side):
    equations = f"h = X\nfor t in range(3):\n    h = solve(h @ h.T + eye({side}), h) + X\nc = sum(sin(h))"
    module, X = compiled(equations, X=(side, 1)), np.linspace(0.3, 0.6, side)[:, None]
    above, below = (module.value_and_grad(X=X + h * X)[1]["X"] for h in (1e-6, -1e-6))
    assert_all_close(module.hvp({"X": X}, X=X), {"X": (above - below) / 2e-6}, 1e-7)


@pytest.mark.slow
def test_an_input_that_the_cost_does_not_read_has_blocks_of_zeros():
    module, inputs = compiled("u = sum(B); c = x @ x", x="N", B="M,N"), {"x": np.ones(2), "B": np.ones((3, 2))}
    expected = {
        "x": {"x": 2 * np.eye(2), "B": np.zeros((2, 3, 2))},
        "B": {"x": np.zeros((3, 2, 2)), "B": np.zeros((3, 2, 3, 2))},
    }
    assert_all_close(module.hessian(**inputs), expected, 0)
    assert_all_close(module.hvp(inputs, **inputs), {"x": np.full(2, 2), "B": np.zeros((3, 2))}, 0)


@pytest.mark.parametrize(
    "direction, fault",
    [
        (np.ones(2), "a direction is a dict of arrays for x"),
        ({}, "a direction is a dict of arrays for x"),
        ({"y": [1, 0]}, "a direction is a dict of arrays for x"),
        ({"x": [1, 0, 0]}, r"direction must have shape \(2,\), but has shape \(3,\)"),
        ({"x": [1, np.nan]}, "direction must be finite"),
        ({"x": ["a", "b"]}, "direction must hold real numbers"),
    ],
)
def test_a_wrong_direction_is_refused(direction, fault):
    with pytest.raises(ValueError, match=fault):
        compiled(ROSENBROCK, x=2).hvp(direction, x=[1, 1])


def test_a_missing_argument_is_named_with_the_function():
    with pytest.raises(ValueError, match="hvp takes x, and x is missing"):
        compiled(ROSENBROCK, x=2).hvp({"x": [1, 0]})


def test_an_array_has_no_hessian():
    module = compiled("f = tanh(x)", x="N")
    for call in (lambda: module.hessian(x=[1]), lambda: module.hvp({"x": [1]}, x=[1])):
        with pytest.raises(ValueError, match="needs a scalar cost, and f is an array"):
            call()


@pytest.mark.parametrize(
    "equations, function, instead", [("c = sum(x**4)", "hessian", "hvp"), ("f = tanh(x)", "jacobian", "jvp")]
)
def test_a_result_too_large_for_memory_is_refused_with_its_size(equations, function, instead):
    with pytest.raises(ValueError, match=f"{function} needs 32,000.0 GB.*{instead} gives"):
        getattr(compiled(equations, x="N"), function)(x=np.ones(2_000_000))


def generate(folder, *options):
    with pytest.raises(SystemExit) as ending:
        main(["generate", "-e", ROSENBROCK, "--shape", "x=2", "-o", str(folder / "alone.py"), *options])
    return ending.value.code or 0


def printed_alone(folder, *calls):
    script = "import sys; sys.modules['symgrad'] = sys.modules['sympy'] = None; import alone\n"
    script += "".join(f"print({call})\n" for call in calls)
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
def test_the_generated_file_has_all_six_functions_and_stands_alone(tmp_path):
    assert generate(tmp_path) == 0
    expected = {
        "alone.value(x=[0, 1])": "101.0",
        "alone.value_and_grad(x=[0, 1])[1]['x'].tolist()": "[-2.0, 200.0]",
        "alone.jacobian(x=[0, 1])['x'].tolist()": "[-2.0, 200.0]",
        "alone.hessian(x=[1, 1])['x']['x'].tolist()": "[[802.0, -400.0], [-400.0, 200.0]]",
        "alone.jvp({'x': [1, 1]}, x=[0, 1])[1]": "198.0",
        "alone.hvp({'x': [1, 1]}, x=[1, 1])['x'].tolist()": "[402.0, -200.0]",
    }
    assert printed_alone(tmp_path, *expected) == list(expected.values())


@pytest.mark.slow
def test_only_the_functions_asked_for_are_generated(tmp_path):
    assert generate(tmp_path, "--only", "value,hvp") == 0
    calls = f"sorted(set(dir(alone)) & {FUNCTIONS})", "alone.hvp({'x': [1, 1]}, x=[1, 1])['x'].tolist()"
    assert printed_alone(tmp_path, *calls) == ["['hvp', 'value']", "[402.0, -200.0]"]


def test_an_unknown_function_is_not_generated(tmp_path, capsys):
    assert generate(tmp_path, "--only", "hesian") != 0
    assert "hessian" in capsys.readouterr().err and not (tmp_path / "alone.py").exists()
