"""arctan, gammaln and polygamma against NumPy's, and SciPy's or, where that loses digits, mpmath's."""

import mpmath
import numpy as np
import pytest
from scipy.special import gammaln, polygamma

from symgrad.runtime.simd import special
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.loops import lanes
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import stage

ORDERS = (0, 1, 2, 3, 6)


@pytest.fixture(scope="module", params=[np.float32, np.float64])
def computed(request):
    """Arguments, and a row of results for arctan, for gammaln and for each order."""
    dtype, rng = request.param, np.random.default_rng(0)
    sizes = np.exp(rng.uniform(-10, 12, 500))
    x = np.concatenate([[0, 1, 2, -3, np.inf, np.nan], sizes, -sizes[sizes < 50], rng.normal(0, 5, 1000)]).astype(dtype)

    def apply_special(source, target, n):
        xs = Array(Pointer(source, stage.real), (n,), (1,), padded=False)
        ys = Array(Pointer(target, stage.real), (None, n), (n, 1), padded=False)
        for k in lanes(n):
            values = [special.arctan(xs[k]), special.gammaln(xs[k]), *(special.polygamma(m, xs[k]) for m in ORDERS)]
            for row, value in enumerate(values):
                ys[row, k] = value

    results = np.empty((2 + len(ORDERS), len(x)), dtype)
    exported(dtype, apply_special, 3)(x.ctypes.data, results.ctypes.data, len(x))
    return x.astype(np.float64), results


def assert_within(found, expected, ulps, floor=0.0):
    """Near a zero, the error is measured against `floor`."""
    finite = abs(expected) < np.finfo(found.dtype).max
    error = abs(found[finite] - expected[finite]) / np.maximum(abs(expected), floor + 1e-30)[finite]
    assert error.max() <= ulps * np.finfo(found.dtype).eps
    assert not np.isfinite(found[~finite]).any()


def exact(function, x, otherwise):
    """By mpmath, but at the poles."""
    with mpmath.workdps(30):
        return np.array([float(function(z)) if np.isfinite(y) else y for z, y in zip(x.tolist(), otherwise)])


def test_arctan(computed):
    x, results = computed
    assert_within(results[0], np.arctan(x), 3)


def test_gammaln(computed):
    x, results = computed
    expected = exact(lambda z: mpmath.loggamma(z).real, x, gammaln(x))
    assert_within(results[1], expected, 8, np.where(x < 0, 2.0, 0.0))


@pytest.mark.parametrize("order", ORDERS)
def test_polygamma(computed, order):
    x, results = computed
    # An even order has a zero between each two poles, where terms of this size cancel.
    floor = np.where(x < 0, abs(polygamma(order, 0.5)), float(order == 0))
    expected = polygamma(order, x) if order else exact(mpmath.digamma, x, polygamma(0, x))
    assert_within(results[2 + ORDERS.index(order)], expected, 8 + 4 * order, floor)
