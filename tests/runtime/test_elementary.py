"""The vector functions against the C library's."""

import numpy as np
import pytest
import scipy.special

from symgrad.runtime.simd import elementary
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.loops import lanes
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import stage

EXACT = {
    name: getattr(np, name)
    for name in ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
}
EXACT["erf"] = scipy.special.erf
EXPONENTS = (0.0, 0.5, -1.5, 5.0, -6.0)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan, 88.7, 89.3, -87.0, -103.0, 709.7, 710.4, -745.0]


@pytest.fixture(scope="module", params=[np.float32, np.float64])
def computed(request):
    """Arguments, and a row of results for each function and then for each exponent."""
    dtype, rng = request.param, np.random.default_rng(0)
    info = np.finfo(dtype)
    sizes = np.exp(rng.uniform(np.log(float(info.smallest_subnormal)), np.log(float(info.max)) - 1, 20_000))
    spread = [rng.normal(0, scale, 10_000) for scale in (0.01, 1, 5, 100, 1e5)]
    x = np.concatenate([SPECIAL, sizes, -sizes, *spread]).astype(dtype)

    def apply(source, target, n):
        xs = Array(Pointer(source, stage.real), (n,), (1,), padded=False)
        ys = Array(Pointer(target, stage.real), (None, n), (n, 1), padded=False)
        for k in lanes(n):
            values = [getattr(elementary, name)(xs[k]) for name in EXACT]
            for row, value in enumerate(values + [elementary.power(xs[k], b) for b in EXPONENTS]):
                ys[row, k] = value

    results = np.empty((len(EXACT) + len(EXPONENTS), len(x)), dtype)
    exported(dtype, apply, 3)(x.ctypes.data, results.ctypes.data, len(x))
    return x, results


def assert_within(found, function, x, ulps):
    info = np.finfo(x.dtype)
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.float64)).astype(x.dtype)
    np.testing.assert_allclose(found, expected, rtol=ulps * info.eps, atol=ulps * info.smallest_subnormal)


@pytest.mark.parametrize("name", EXACT)
def test_function_is_right_everywhere(computed, name):
    x, results = computed
    assert_within(results[list(EXACT).index(name)], EXACT[name], x, ulps=6)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_power_has_the_sign_and_size_of_numpys(computed, exponent):
    x, results = computed
    chosen = (x == 0) & ~np.signbit(x) | (abs(x) > 1e-3) & (abs(x) < 1e3)
    found = results[len(EXACT) + EXPONENTS.index(exponent)]
    assert_within(found[chosen], lambda base: base**exponent, x[chosen], ulps=100)
