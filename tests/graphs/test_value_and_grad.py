import re
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from graphs.costs import COSTS
from graphs.running import assert_close, compiled
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import symgrad as sg
from symgrad.cache import source

PENALISED = sg.Graph("c = sum((Y - W @ X)**2) / 2 + sum(W**2) / 2", {"W": "K,D", "X": "D,N", "Y": "K,N"})
GOOD = {"W": [[1, 2]], "X": [[1, 0], [1, 1]], "Y": [[1, 1]]}
SQUARE = {"A": "N,N", "B": "N,K", "b": "N"}


def run(equations, shapes=SQUARE, /, **arguments):
    return compiled(sg.Graph(equations, shapes))(**arguments)


@pytest.fixture(scope="module")
def penalised():
    return sg.compile(PENALISED).value_and_grad


@pytest.fixture(scope="module")
def determinant():
    return compiled(sg.Graph("c = det(A)", SQUARE))


def test_a_weight_used_in_the_fit_and_in_the_penalty(penalised):
    value, grads = penalised(**GOOD)
    assert (value, grads["W"].tolist()) == (5, [[3, 5]])


def test_the_lectures_scalar_example():
    value, grads = run("z = exp(sin(u^2) * log(u^2))", u=1.5)
    assert (value, grads["u"]) == pytest.approx((1.8794197128, -0.9223890978), abs=1e-10)


def test_a_name_used_twice():
    A, b = np.array([[1.0, 2], [5, 3]]), np.array([1.0, -2])
    assert_close(run("c = b @ A @ b", A=A, b=b)[1]["b"], (A + A.T) @ b)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_power_of_zero():
    _, grads = run("c = sum(a**b)", {"a": "N", "b": "N"}, a=[0, 3], b=[2, 2])
    assert_close(grads["a"], [0, 6])
    assert_close(grads["b"], [0, 9.8875106], 1e-8)


def test_the_rules_of_giles():
    rng = np.random.default_rng(0)
    (A, C_bar), (B, D_bar) = rng.normal(size=(2, 4, 4)), rng.normal(size=(2, 4, 3))
    C, grads = run("C = inv(A)", A=A, C_bar=C_bar)
    assert_close(grads["A"], -C.T @ C_bar @ C.T)
    c, grads = run("c = det(A)", A=A)
    assert_close(grads["A"], c * C.T)
    D, grads = run("D = solve(A, B)", A=A, B=B, D_bar=D_bar)
    assert_close(grads["B"], C.T @ D_bar)
    assert_close(grads["A"], -grads["B"] @ D.T)
    assert_close(run("C = solve(A, A)", A=A, C_bar=C_bar)[1]["A"], np.zeros((4, 4)))


def test_the_determinant_of_a_singular_matrix(determinant):
    value, grads = determinant(A=[[2, 6], [1, 3]])
    assert (value, grads["A"].tolist()) == (0, [[3, -1], [-6, 2]])


@given(st.integers(1, 5).flatmap(lambda n: arrays(int, (n, n), elements=st.integers(-2, 2))))
def test_the_gradient_of_a_determinant_is_the_cofactors_at_any_rank(determinant, A):
    def cofactor(i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(A, i, 0), j, 1))

    assert_close(determinant(A=A)[1]["A"], [[cofactor(i, j) for j in range(len(A))] for i in range(len(A))])


NO_ANSWER = [
    ("c = sum(inv(A))", [[2, 6], [1, 3]], "A is singular"),
    ("c = sum(inv(A))", [[1, 2, 3], [4, 5, 6], [7, 8, 9]], "A is singular"),
    ("c = sum(solve(A.T, A[0]))", [[0, 0], [0, 0]], "singular"),
    ("c = logdet(A @ A.T)", [[0.1, 0.3], [0.2, 0.6]], "AAᵀ is singular"),
    ("c = logdet(A)", [[1, 2], [2, 1]], "not positive definite"),
    ("c = sum(cholesky(A))", [[1, 2], [2, 1]], "A is not positive definite"),
    ("c = sum(cholesky(A))", [[0.1, 0.3], [0.3, 0.9]], "A is not positive definite"),
]


@pytest.mark.parametrize(("equations", "A", "message"), NO_ANSWER)
def test_a_matrix_with_no_answer_says_why(equations, A, message):
    graph = sg.Graph(equations, SQUARE)
    with pytest.raises(ValueError, match=message):
        compiled(graph)(A=A)


def test_bad_scaling_is_not_singularity():
    A = np.array([[2, 1], [1, 3]]) * np.outer([1e-100, 1e-30], [1e-100, 1e-30])
    assert run("c = logdet(A)", A=A)[0] == pytest.approx(np.log(5) - 260 * np.log(10))


def test_huge_logits_and_branches_not_taken_stay_finite():
    value, grads = run("p = softmax(b); c = -log(p[0])", b=[-1000, 0, 1000])
    assert (value, grads["b"].tolist()) == (2000, [-1, 0, 1])
    with np.errstate(all="ignore"):
        value, grads = run("c = sum(sqrt(b) if b > 0 else 0)", b=[-1, 0, 4])
    assert (value, grads["b"].tolist()) == (2, [0, 0, 0.25])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda a: np.array(a, np.float32),
        lambda a: np.array(a, ">f8"),
        lambda a: np.array(a, np.uint8),
        lambda a: np.repeat(np.array(a, float), 2, axis=1)[:, ::2],
        lambda a: np.broadcast_to(np.array(a, float), np.shape(a)),
        lambda a: [[Fraction(entry) for entry in row] for row in a],
    ],
)
def test_any_array_like_will_do(penalised, convert):
    assert penalised(**{name: convert(array) for name, array in GOOD.items()})[1]["W"].tolist() == [[3, 5]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W": [1, 2]}, "W must have shape (K, D), but has shape (2,)"),
        ({"X": np.ones((3, 2))}, "has shape (3, 2); D is 2 in W, of shape (1, 2)"),
        ({"X": np.ones((2, 0)), "Y": np.ones((1, 0))}, "N must be at least 1"),
        ({"X": [[1, 0], [np.nan, 1]]}, "in row 1 X[1, 0] is NaN"),
        ({"Y": [[1, -np.inf]]}, "Y[0, 1] is infinite"),
        ({"W": [[1j, 2]]}, "W must hold real numbers"),
        ({"W": [["1", "2"]]}, "W must hold real numbers"),
        ({"X": [[1, 0], [1]]}, "X must be a dense array of real numbers"),
        ({"W": np.ma.masked_equal([[1.0, 2.0]], 2)}, "W has masked entries"),
        ({"W": None}, "W must have shape"),
        ({"V": 1}, "V was also given"),
    ],
)
def test_bad_arguments_are_named(penalised, change, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        penalised(**{**GOOD, **change})


def test_a_missing_bar_and_an_entry_past_the_end_are_refused():
    with pytest.raises(ValueError, match="Z_bar is missing"):
        run("Z = A @ B", A=np.eye(2), B=np.eye(2))
    for equations in ["c = b[2]", "c = b[-3]", "c = eye(N)[2] @ b", "e = eye(N)[2]; c = e @ b"]:
        with pytest.raises(ValueError, match="N must be at least 3"):
            run(equations, b=[1, 2])


@pytest.mark.parametrize("title", ["addition", "least squares", "kept axis", "weighted gram form"])
def test_results_share_no_memory_and_arguments_are_unchanged(title):
    cost = COSTS[title]
    arguments = cost.inputs() | ({"C_bar": np.ones((3, 5))} if cost.equations.startswith("C =") else {})
    for array in arguments.values():
        array.flags.writeable = False
    value, grads = compiled(cost.graph())(**arguments)
    every = [value, *grads.values(), *arguments.values()]
    assert not any(np.shares_memory(a, b) for n, a in enumerate(every) for b in every[:n])


def test_any_name_is_the_users_own():
    names = ["lambda", "np", "range", "real", "finite", "N", "n", "E", "I", "θ", "µ", "μ", "total1", "t1", "given"]
    equations = f"exp = {' + '.join(names)}; c = exp * sum(tanh(A @ b))"
    _, grads = run(equations, SQUARE | {"N": ""}, A=np.eye(2), b=[1, 0], **dict.fromkeys(names, 1))
    assert [grads[name] for name in names] == [np.tanh(1)] * len(names)


@pytest.mark.parametrize(
    "equations",
    [
        "c = sum(sin(diag(b) @ B))",
        "D = diag(b); c = sum(sin(D @ B))",
        "c = trace(B @ B.T) + sum(b)",
        "P = B @ B.T; c = trace(P) + diag(P) @ b",
        "c = sum(sin(B @ B.T @ B @ B.T @ B @ B.T @ b))",
        "c = sum(sin(B @ B.T @ B)) + sum(b)",
        "c = sum(sin(outer(b, b) @ B))",
        "c = sum(softmax(b) * B[:, 0])",
    ],
)
def test_no_square_matrix_is_built_needlessly(equations):
    value_and_grad, n = compiled(sg.Graph(equations, SQUARE)), 4000
    value_and_grad(b=np.ones(2), B=np.ones((2, 2)))
    tracemalloc.start()
    value_and_grad(b=np.ones(n), B=np.ones((n, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n


@pytest.mark.slow
def test_float32_sums_keep_growing():
    graph = sg.Graph("v = sum(B, axis=0); c = sum(v) + sum(B)", SQUARE)
    value, _ = sg.compile(graph, dtype="float32").value_and_grad(B=np.full((3_000_000, 1), 0.1))
    assert value == pytest.approx(600_000, rel=1e-6)


@pytest.mark.slow
def test_the_file_runs_alone_and_again_from_its_cache(tmp_path):
    (tmp_path / "alone.py").write_text(source(sg.Graph("c = logdet(A)", SQUARE)), encoding="utf-8")
    script = (
        "import sys; sys.modules['symgrad'] = sys.modules['sympy'] = None\n"
        "import alone; print(alone.value_and_grad(A=[[2, 1], [2, 2]])[1]['A'].tolist())"
    )
    written = []
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout == "[[1.0, -1.0], [-0.5, 1.0]]\n", done.stderr
        written.append({path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.code")})
    assert written[0] and written[0] == written[1]
