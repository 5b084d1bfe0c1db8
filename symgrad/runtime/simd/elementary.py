"""exp, log and their kin on whole vectors, to within a few units in the last place.

The C library's take one number at a time, and are some fifty times slower.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir

from symgrad.runtime.simd.control import Variable, when
from symgrad.runtime.simd.loops import any_lane
from symgrad.runtime.simd.routines import elementary
from symgrad.runtime.simd.staging import (
    DOUBLE,
    Value,
    convert,
    is_real,
    llvm,
    maximum,
    minimum,
    real,
    stage,
    where,
    wide,
)

LN2 = Fraction("0.693147180559945309417232121458176568075500134360255")
HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687553")


def by_precision(single: Any, double: Any) -> Any:
    return single if stage.bits == 32 else double


def as_whole(x: Value) -> Value:
    return x.reinterpret(wide(ir.IntType(stage.bits)))


def as_real(bits: Value) -> Value:
    return bits.reinterpret(wide(stage.real))


def polynomial(x: Value, coefficients: Sequence[float]) -> Any:
    """Coefficients from the constant up. The even and the odd ones form two chains, which run side by side."""
    if len(coefficients) > 4:
        return horner(x * x, coefficients[0::2]) + x * horner(x * x, coefficients[1::2])
    return horner(x, coefficients)


def horner(x: Value, coefficients: Sequence[float]) -> Any:
    result: Any = float(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + float(coefficient)
    return result


def reduced(x: Value, period: Fraction, fraction_bits: int, pieces: int) -> tuple[Value, Value]:
    """x = n·period + r. Gives r, and a number whose low bits are n.

    The period is taken off in pieces so short that their products with n are exact.
    """
    shift = 1.5 * 2.0**fraction_bits  # adding this rounds to a whole number
    shifted = x * float(1 / period) + shift
    n, r = shifted - shift, x
    for piece in range(1, pieces):
        grain = 2 ** (piece * (fraction_bits * 3 // 5))
        head = Fraction(round(period * grain), grain)
        r, period = r - n * float(head), period - head
    return r - n * float(period), shifted


def exponential_parts(x: Value) -> tuple[Value, Value]:
    """exp(x) = (1 + q)·2ⁿ. Gives q and n."""
    r, shifted = reduced(x, LN2, by_precision(23, 52), 2)
    q = r + r * r * polynomial(r, [1 / math.factorial(k) for k in range(2, by_precision(8, 14))])
    return q, as_whole(shifted) - as_whole(real(1.5 * 2.0 ** by_precision(23, 52)))


def two_to(n: Value) -> Value:
    return as_real((n + by_precision(127, 1023)) << by_precision(23, 52))


@elementary
def exp(x: Any) -> Value:
    limit = by_precision(150.0, 1000.0)
    q, n = exponential_parts(minimum(maximum(real(x), -limit), limit))
    half = Value(stage.builder.ashr(n.ir, convert(1, n.ir.type).ir))
    scale = two_to(half)  # in two steps, so that results overflow and fade as they should
    return (q * scale + scale) * two_to(n - half)


def moderate_expm1(x: Value) -> Value:
    q, n = exponential_parts(maximum(x, -40.0))
    scale = two_to(n)
    return q * scale + (scale - 1.0)


@elementary
def expm1(x: Any) -> Value:
    return where(real(x) > 40.0, exp(x), moderate_expm1(real(x)))


@elementary
def tanh(x: Any) -> Value:
    t = moderate_expm1(-2.0 * abs(real(x)))
    return llvm("copysign", t / (t + 2.0), real(x))


@elementary
def cosh(x: Any) -> Value:
    root = exp(0.5 * abs(real(x)))  # its square may overflow where cosh does not
    return 0.5 * root * root + 0.5 / (root * root)


@elementary
def sinh(x: Any) -> Value:
    size = abs(real(x))
    t = moderate_expm1(size)
    return llvm("copysign", where(size > 40.0, cosh(x), 0.5 * (t + t / (t + 1.0))), real(x))


def logarithm(u: Value, offset: Any, u_less_one: Value | None = None) -> Value:
    """log u − offset·log 2, from u = m·2ᵉ with m near 1 and log m = 2·atanh((m − 1)/(m + 1))."""
    fraction_bits, root_half = by_precision(23, 52), as_whole(real(math.sqrt(0.5)))
    moved = as_whole(u) + (as_whole(real(1.0)) - root_half)
    e = as_real((moved >> fraction_bits) | as_whole(real(2.0**fraction_bits)))
    e = e - (2.0**fraction_bits + by_precision(127, 1023))
    d = as_real((moved & (2**fraction_bits - 1)) + root_half) - 1.0
    if u_less_one is not None:
        d = where(e == 0.0, u_less_one, d)
    s = d / (d + 2.0)
    series = s * s * polynomial(s * s, [2 / (2 * k + 1) for k in range(1, by_precision(5, 11))])
    result = (e - offset) * float(LN2) + (d - s * (d - series))
    return where(u > 0.0, where(u < math.inf, result, u), where(u == 0.0, -math.inf, math.nan))


@elementary
def log(x: Any) -> Value:
    x = real(x)
    denormal = x < by_precision(2.0**-126, 2.0**-1022)
    return logarithm(where(denormal, x * 2.0**60, x), where(denormal, 60.0, 0.0))


@elementary
def log1p(x: Any) -> Value:
    return logarithm(real(x) + 1.0, 0.0, real(x))


def sqrt(x: Any) -> Any:
    if isinstance(x, Value):
        return llvm("sqrt", x if is_real(x) else x * 1.0)
    return math.sqrt(x)


def power(base: Any, exponent: Any) -> Any:
    if not isinstance(base, Value) and not isinstance(exponent, Value):
        return base**exponent
    return raised(base, exponent)


@elementary
def raised(base: Value, exponent: Value) -> Value:
    size = where(exponent == 0.0, 1.0, exp(exponent * log(abs(base))))
    even, whole = llvm("floor", 0.5 * exponent) == 0.5 * exponent, llvm("floor", exponent) == exponent
    return where(base < 0.0, where(even, size, where(whole, -size, math.nan)), size)


@elementary
def erf(x: Any) -> Value:
    x = real(x)
    taylor = [
        (-1) ** k * 2 / math.sqrt(math.pi) / (math.factorial(k) * (2 * k + 1)) for k in range(by_precision(6, 12))
    ]
    # From ½ to 6, where erf reaches 1, exp(x²)·erfc(x) is nearly a polynomial in u, which runs from 1 to −1.
    slope, intercept = 80 / 11, -21 / 11
    chebyshev = np.polynomial.chebyshev
    nodes = chebyshev.chebpts1(200)
    tail = [math.exp(z * z) * math.erfc(z) for z in slope / (nodes - intercept) - 2]
    fitted = chebyshev.cheb2poly(chebyshev.chebfit(nodes, tail, by_precision(7, 17)))
    size = minimum(abs(x), 6.0)
    far = 1.0 - exp(-size * size) * polynomial(slope / (size + 2.0) + intercept, list(fitted))
    return where(size < 0.5, x * polynomial(x * x, taylor), llvm("copysign", far, x))


def sine(x: Value, quarter_turns: int, name: str) -> Value:
    r, shifted = reduced(convert(x, wide(DOUBLE)), HALF_PI, 52, 3)
    r = real(r)
    quadrant = convert(shifted.reinterpret(wide(ir.IntType(64))), wide(ir.IntType(stage.bits))) + quarter_turns
    series = [(-1) ** (k // 2) / math.factorial(k) for k in range(by_precision(10, 18))]
    value = where((quadrant & 1) == 0, r * horner(r * r, series[1::2]), horner(r * r, series[0::2]))
    result = Variable(where((quadrant & 2) == 0, value, -value))
    huge = abs(x) > 1e6  # too many turns to take off exactly
    for _ in when(any_lane(huge)):
        result.value = where(huge, llvm(name, x), result.value)
    return result.value


@elementary
def sin(x: Any) -> Value:
    return sine(real(x), 0, "sin")


@elementary
def cos(x: Any) -> Value:
    return sine(real(x), 1, "cos")


@elementary
def tan(x: Any) -> Value:
    return sin(x) / cos(x)
