"""arctan, log |Γ| and its derivatives on whole vectors, to a few units in the last place away from their zeros."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.elementary import by_precision, horner, log, polynomial, sin
from symgrad.runtime.simd.loops import any_lane
from symgrad.runtime.simd.routines import elementary, routine
from symgrad.runtime.simd.staging import Value, llvm, real, where

# B₂, B₄, ..., by their k in B₂ₖ.
BERNOULLI = dict(
    enumerate(
        map(
            Fraction,
            ["1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510", "43867/798", "-174611/330"],
        ),
        1,
    )
)


@elementary
def arctan(x: Any) -> Value:
    size = abs(x)
    far, middle = size > 1 + math.sqrt(2), size > math.sqrt(2) - 1
    r = where(far, -1.0, where(middle, size - 1.0, size)) / where(far, size, where(middle, size + 1.0, 1.0))
    rest = r * r * polynomial(r * r, [(-1) ** k / (2 * k + 1) for k in range(1, by_precision(10, 21))])
    return llvm("copysign", where(far, math.pi / 2, where(middle, math.pi / 4, 0.0)) + (r + r * rest), x)


def euler_maclaurin(s: int) -> list[Fraction]:
    """Σ (x + j)⁻ˢ over j ≥ 0 is about x¹⁻ˢ·(1/(s − 1) + 1/2x + Σ c[k − 1]/x²ᵏ). Gives c."""
    return [B * math.perm(s + 2 * k - 2, 2 * k - 1) / math.factorial(2 * k) for k, B in BERNOULLI.items()]


def zeta_less_one(s: int) -> float:
    tail = 1 / (s - 1) + 1 / 60 + sum(c / 900**k for k, c in enumerate(euler_maclaurin(s), 1))
    return math.fsum([*(j**-s for j in range(2, 30)), tail * 30 ** (1 - s)])


def nearest(x: Value) -> Value:
    return llvm("rint", x)


@elementary
def gammaln(x: Any) -> Value:
    reflected = x < -0.5
    z = where(reflected, -x, x)
    # Below 10, from the series of log Γ(2 + t) and Γ(z + 1) = z·Γ(z).
    n = nearest(z)
    t, factors = z - n, where(n == 0.0, abs(z) * (1.0 + z), where(n == 1.0, z, 1.0))
    for j in range(2, 10):
        factors = where(n > float(j), factors * (t + float(j)), factors)
    series = [1 - np.euler_gamma, *((-1) ** k * zeta_less_one(k) / k for k in range(2, by_precision(13, 28)))]
    logged = log(where(z < 10.0, factors, z))
    near = t * polynomial(t, series) + where(n < 2.0, -logged, logged)
    stirling = polynomial(1.0 / (z * z), [float(B / (2 * k * (2 * k - 1))) for k, B in BERNOULLI.items()]) / z
    result = Variable(where(z < 10.0, near, (z - 0.5) * (logged - 1.0) + (stirling + (math.log(2 * math.pi) - 1) / 2)))
    for _ in when(any_lane(reflected)):
        mirrored = -log(abs(z * sin(math.pi * t)) / math.pi) - result.value
        result.value = where(reflected, where(n == z, math.inf, mirrored), result.value)
    return result.value


def polygamma_of(x: Value, *, order: int) -> Value:
    reflected, sign, shift = x < 0.0, (-1.0) ** (order + 1), by_precision(4, 9) + order
    z = where(reflected, 1.0 - x, x)
    # The series for a large argument, and then the terms between, from the smallest.
    far = z + float(shift)
    u = 1.0 / far
    tail = u * (0.5 + u * polynomial(u * u, [float(c) for c in euler_maclaurin(order + 1)]))
    terms = Variable((tail + 1 / order) * u**order if order else tail)
    for back in steps(0, shift):
        terms.value += (1.0 / (z + (shift - 1 - back) * 1.0)) ** (order + 1)
    result = Variable(sign * float(math.factorial(order)) * terms.value if order else log(far) - terms.value)
    for _ in when(any_lane(reflected)):
        # Each derivative of c = cot θ is a polynomial in c, since c′ = −1 − c².
        slope = np.polynomial.Polynomial([0.0, 1.0])
        for _ in range(order):
            slope = slope.deriv() * np.polynomial.Polynomial([-1.0, 0.0, -1.0])
        t = x - nearest(x)
        cotangent = sin(math.pi * (0.5 - abs(t))) / sin(math.pi * t)
        mirrored = -sign * result.value - math.pi ** (order + 1) * horner(cotangent, list(slope.coef))
        pole = sign * math.inf if order else math.nan
        result.value = where(reflected, where(t == 0.0, pole, mirrored), result.value)
    return result.value


def polygamma(order: float, x: Any) -> Value:
    return routine(polygamma_of, shared=True, pure=True)(real(x), order=int(order))
