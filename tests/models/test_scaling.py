import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from symgrad.models.scaling import BLOCK, Scaling

STANDARD = np.sqrt(1.5) * np.array([[-1.0], [0.0], [1.0]])


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-14, 0), (1e-200, 0), (1e200, 0), (1, 1.7e9), (1, -1e15)])
def test_units_and_offsets_do_not_matter(unit, offset):
    X = column(1, 2, 3) * unit + offset
    scaled = Scaling.learn(X).apply(X)
    assert scaled.dtype == np.float32
    assert_allclose(scaled, STANDARD, atol=1e-6)


@given(st.integers(0, 2**32 - 1), st.integers(3, 2000), st.integers(1, 40), st.booleans())
def test_learns_the_weighted_moments_of_the_chosen_rows(seed, n, width, weighted):
    rng = np.random.default_rng(seed)
    X = rng.normal(rng.normal(size=width) * 100, 1, (n, width)) * 10.0 ** rng.integers(-9, 9, width)
    rows = rng.permutation(n)[: max(3, n // 2)]
    weights = rng.integers(0, 4, n) if weighted else np.ones(n, int)
    weights[rows[:2]] = 1
    gaps = rng.random(X.shape) < 0.1
    gaps[rows[:2]] = False
    X[gaps] = np.nan
    repeated = X[rows].repeat(weights[rows], axis=0)

    scaling = Scaling.learn(X, rows, weights.astype(float) if weighted else None)

    assert_allclose(scaling.centre, np.nanmean(repeated, axis=0), rtol=1e-10)
    assert_allclose(scaling.scale, np.nanstd(repeated, axis=0), rtol=1e-8)
    assert not scaling.apply(X)[gaps].any()


def test_columns_of_zeros_and_ones_are_left_alone():
    X = np.array([[0, 0], [1, 0.5], [np.nan, 1], [1, 1]])
    scaled = Scaling.learn(X).apply(X, np.float64)
    assert_allclose(scaled[:, 0], [0, 1, 2 / 3, 1])
    assert scaled[:, 1].std() == pytest.approx(1)


@pytest.mark.parametrize("values", [(7, 7, 7), (0, 0, 0), (0.3, 0.1 + 0.2, 0.3), (np.nan,) * 3, (1e300, np.nan, 1e300)])
def test_a_constant_column_is_zero_whatever_comes_later(values):
    assert_array_equal(Scaling.learn(column(*values)).apply(column(*values, 1e9, -3)), 0)


def test_infinity_is_refused_with_its_place():
    with pytest.raises(ValueError, match="row 2 holds infinity, in column 1"):
        Scaling.learn(np.array([[1, 1], [2, 2], [3, -np.inf]]))


def test_parts_join():
    X = np.hstack([column(1, 2, 3), column(1, 2, 3) + 1e12])
    parts = [Scaling.learn(X[:, :1]), Scaling.learn(X[:, 1:])]
    scaling = Scaling.joined(parts)
    assert_allclose(scaling.apply(X), np.hstack([STANDARD, STANDARD]), atol=1e-6)
    assert_allclose(scaling.undo(scaling.apply(X)) - X, 0, atol=1e-3)


def test_a_big_table_is_scaled_in_place_without_a_copy():
    X = np.random.default_rng(0).random((8 * BLOCK, 10), np.float32)
    rows = np.arange(0, len(X), 2)
    tracemalloc.start()
    Scaling.learn(X, rows).apply(X, out=X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5
    assert_allclose(X[rows].std(axis=0, dtype=float), 1, atol=1e-5)
