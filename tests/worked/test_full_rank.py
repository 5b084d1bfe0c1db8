"""A product such as XᵀX has an inverse only at some sizes."""

import numpy as np
import pytest

import symgrad as sg


@pytest.mark.parametrize("equations", ["c = log(det(X.T @ X))", "c = trace(inv(X.T @ X))", "c = logdet(X @ X.T)"])
def test_drawn_sizes_allow_full_rank(equations):
    found = sg.derive(sg.Graph(equations, {"X": "M,N"})).values(at="random", seed=1)
    rows, columns = found["X"].shape
    assert (rows > columns) == ("X.T @" in equations) and np.abs(found["c"]) < 20


def test_the_log_of_a_determinant_that_is_only_rounding_is_refused():
    derivation = sg.derive(sg.Graph("c = log(det(X.T @ X))", {"X": "2,3"}))
    with pytest.raises(ValueError, match="singular"):
        derivation.values({"X": [[0.02, -0.32, -0.29], [0.52, 0.55, -0.99]]})
