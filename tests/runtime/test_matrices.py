"""Compiled linear algebra on stacks and in loops, against NumPy's and SciPy's, on arrays that end where memory does."""

import sys

import numpy as np
import pytest
import scipy.linalg
from runtime.edges import at_the_edge

import symgrad as sg

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def compiled(equations, **shapes):
    return sg.compile(sg.Graph(equations, shapes=shapes), dtype="float64")


def oriented(V):
    return V * np.sign(np.take_along_axis(V, abs(V).argmax(-2)[..., None, :], -2))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("solve(A, X)", np.linalg.solve),
        ("eigenvectors(A)", lambda A, X: oriented(np.linalg.eigh(A + A.swapaxes(1, 2))[1])),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (
                    "inv(A) + cholesky(A)",
                    lambda A, X: np.linalg.inv(A) + np.linalg.cholesky((A + A.swapaxes(1, 2)) / 2),
                ),
                ("svd_u(X)", lambda A, X: oriented(np.linalg.svd(X, full_matrices=False)[0])),
                ("svdvals(X)", lambda A, X: np.linalg.svd(X, compute_uv=False)),
                ("eigvalsh(A)", lambda A, X: np.linalg.eigvalsh(A + A.swapaxes(1, 2)) / 2),
            ]
        ),
    ],
)
def test_stacks_of_small_and_large_matrices(formula, expected):
    value, rng = compiled(f"f = {formula}", A="B,N,N", X="B,N,M").value, np.random.default_rng(0)
    for count, n, m in [(1, 1, 1), (3, 2, 5), (3000, 3, 2), (5, 16, 19), (4, 17, 3), (2, 70, 70)]:
        A, X = rng.normal(size=(count, n, n)) + (6 + n) * np.eye(n), rng.normal(size=(count, n, m))
        given = {name: at_the_edge(array) for name, array in {"A": A, "X": X}.items() if name in formula}
        np.testing.assert_allclose(value(**given), expected(A, X), atol=1e-9)


def test_expm_and_its_derivative_at_any_scale():
    value, rng = compiled("f = expm(A)", A="N,N").value, np.random.default_rng(0)
    for n, scale in [(n, scale) for n in (1, 2, 5, 20) for scale in (0, 1e-3, 1, 8)]:
        A, E = scale * rng.normal(size=(n, n)), rng.normal(size=(n, n))
        whole, slope = scipy.linalg.expm_frechet(A, E)
        assert abs(value(A=at_the_edge(A)) - whole).max() < 1e-12 * abs(whole).max()
        for size in (1e-100, 1, 1e100):
            corner = value(A=np.block([[A, size * E], [0 * A, A]]))[:n, n:]
            assert abs(corner / size - slope).max() < 1e-12 * abs(slope).max()
    stiff = np.array([[-1e12, 1.0], [0.0, -1.0]])
    np.testing.assert_allclose(value(A=stiff), scipy.linalg.expm(stiff), rtol=1e-13)


@pytest.mark.slow
def test_a_matrix_that_is_not_finite_gives_nan():
    value = compiled("L = log(A); c = sum(expm(L)) + sum(eigvalsh(L)) + sum(svd_vt(L)) + det(L)", A="N,N").value
    for n, entry in [(3, 0.0), (3, -1.0), (30, 0.0), (30, -1.0)]:
        assert np.isnan(value(A=np.where(np.eye(n), entry, 2.0)))


def test_a_fault_in_a_loop_names_its_matrix():
    equations = """
        x = b
        for t in range(3):
            P = A + outer(x, x); y = solve(P, x)
            Q = outer(y, y); x = solve(Q, y)
        c = sum(x)
    """
    with pytest.raises(np.linalg.LinAlgError, match=r"solve has no answer: .*Q.* is singular"):
        compiled(equations, A="2,2", b="2").value(A=np.eye(2), b=np.ones(2))


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 8])
def test_a_single_column_solved_in_a_loop_leaves_the_other_turns_alone(n):
    equations = "h = X\nfor t in range(3):\n    h = solve(h @ h.T + eye(N), h) + X\nc = sum(h)".replace("N", str(n))
    module, X = compiled(equations, X=f"{n},1"), np.random.default_rng(0).normal(size=(n, 1))
    above, below = (module.value_and_grad(X=X + step)[1]["X"] for step in (1e-6, -1e-6))
    np.testing.assert_allclose(module.hvp({"X": np.ones((n, 1))}, X=X)["X"], (above - below) / 2e-6, atol=1e-6)
