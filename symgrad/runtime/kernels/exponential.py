"""The matrix exponential, by scaling and squaring with a Padé approximant of degree 13 (Al-Mohy and Higham 2009)."""

import math
from collections.abc import Sequence
from typing import Any

from symgrad.runtime.kernels.lapack import dense, factoring, filled, fortran, read, write
from symgrad.runtime.kernels.linear import factor, solve_rows
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, repeat, steps, when
from symgrad.runtime.simd.loops import singly
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT64, Value, convert, llvm, maximum, minimum, where

PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
PADE_REACH = 4.25  # the norm up to which it is exact to rounding, as its derivative is
PADE_ERROR = 1 / (math.comb(26, 13) * math.factorial(27))  # the coefficient of x²⁷


def multiply(C: Array, A: Array, B: Array, add: bool = False) -> None:
    n = C.shape[0]
    fortran("dgemm", "N", "N", n, n, n, 1.0, B, n, A, n, float(add), C, n)


def log_norm(A: Array) -> Value:
    """log₂ of the largest sum of sizes in a row, which may itself be too large for a double."""
    most = Variable(0.0)
    for i in steps(0, A.shape[0]):
        row = Variable(0.0)
        for j in steps(0, A.shape[0]):
            row.value += abs(read(A, i, j)) * 2.0**-20
        most.value = maximum(most.value, row.value)
    return llvm("log2", most.value) + 20.0


def rescale(A: Array, exponent: Value) -> None:
    scale = llvm("exp2", exponent)
    filled(A, lambda i, j: read(A, i, j) * scale)


def quarters(A: Array, half: Value) -> list[Value]:
    """The largest sizes in the diagonal blocks of 2·`half` rows: in their own diagonal quarters, above, and below."""
    sizes = [Variable(0.0) for _ in range(3)]
    for corner in steps(0, A.shape[0], 2 * half):
        for i, j in singly(half, half):
            for size, down, right in ((0, 0, 0), (0, half, half), (1, 0, half), (2, half, 0)):
                sizes[size].value = maximum(sizes[size].value, abs(read(A, corner + down + i, corner + right + j)))
    return [size.value for size in sizes]


def balance(A: Array, scales: Pointer) -> None:
    """Replace A by D⁻¹AD, where D has these powers of two, so that a triangle of blocks has no large corner.

    A derivative is the corner of exp([[A, E], [0, A]]), and a large E would have A scaled down to nothing.
    """
    n = A.shape[0]
    half, triangular = Variable(n), Variable(True)
    for i in steps(0, n):
        scales[i] = 1.0
    for _ in repeat(lambda: triangular.value & (half.value % 2 == 0)):
        _, above, below = quarters(A, half.value // 2)
        triangular.value = minimum(above, below) == 0.0
        half.value = where(triangular.value, half.value // 2, half.value)
    for _ in repeat(lambda: half.value < n):
        own, above, below = quarters(A, half.value)
        excess = llvm("floor", llvm("log2", maximum(above, below) / maximum(own, 1.0)))
        for _ in when(excess > 0.0):
            scale = llvm("exp2", where(above > 0.0, -1.0, 1.0) * minimum(excess, 1000.0))

            def of(i: Any) -> Value:
                return where(i // half.value % 2 == 1, scale, 1.0)  # noqa: B023

            filled(A, lambda i, j: read(A, i, j) * (of(j) / of(i)))
            for i in steps(0, n):
                scales[i] = scales[i] * of(i)
        half.value *= 2


def spared(A: Array, A4: Array, A6: Array, x: Pointer, y: Pointer) -> Value:
    """How often A may be doubled again, since its powers are smaller than its norm suggests."""
    n, fourth = A.shape[0], log_norm(A4)
    by_powers = math.log2(PADE_REACH) - maximum(fourth / 4, (fourth + log_norm(A6)) / 10)
    # They may be small only by cancellation, which the powers of |A| show.
    most = Variable(0.0)
    for i in steps(0, n):
        x[i] = 1.0
    for _ in steps(0, 27):
        for i in steps(0, n):
            row = Variable(0.0)
            for j in steps(0, n):
                row.value += abs(read(A, i, j)) * x[j]
            y[i] = row.value
        most.value = 0.0
        for i in steps(0, n):
            x[i], most.value = y[i], maximum(most.value, y[i])
    by_rounding = (log_norm(A) - 53 - llvm("log2", PADE_ERROR * most.value)) / 26
    return maximum(llvm("floor", minimum(minimum(by_powers, by_rounding), 36.0)), 0.0)  # or those would underflow


def is_triangular(A: Array) -> Value:
    upper, lower = Variable(True), Variable(True)
    for i in steps(0, A.shape[0]):
        for j in steps(0, i):
            upper.value &= read(A, i, j) == 0.0
            lower.value &= read(A, j, i) == 0.0
    return upper.value | lower.value


@factoring
def expm(C: Array, room: Array, given: Array) -> None:
    n = given.shape[0]
    A, A2, A4, A6, U, V = (dense(room.start + k * n * n, n, n) for k in range(6))
    LU = dense(room.start + 6 * n * n, n + 2, n)
    spare, (scales, x, y) = dense(LU.start, n, n), (LU.at(n + 2 + k, 0) for k in range(3))

    def series(into: Array, b: Sequence[float]) -> None:
        """Σ b[k]·A²ᵏ, up to A¹²."""

        def mixed(i: Any, j: Any, weights: Sequence[float]) -> Any:
            return sum(weight * read(power, i, j) for weight, power in zip(weights, (A2, A4, A6)))

        filled(spare, lambda i, j: mixed(i, j, b[4:]))
        filled(into, lambda i, j: mixed(i, j, b[1:4]) + where(i == j, b[0], 0.0))
        multiply(into, A6, spare, add=True)

    sound = filled(A, lambda i, j: read(given, i, j))
    for _ in when(sound):
        balance(A, scales)
        needed = llvm("ceil", log_norm(A) - math.log2(PADE_REACH))
        halvings = Variable(where((needed > 0.0) & (needed < math.inf), needed, 0.0))
        rescale(A, -halvings.value)
        multiply(A2, A, A)
        multiply(A4, A2, A2)
        multiply(A6, A4, A2)
        for _ in when(halvings.value > 0.0):
            back = minimum(spared(A, A4, A6, x, y), halvings.value)
            for power, degree in ((A, 1), (A2, 2), (A4, 4), (A6, 6)):
                rescale(power, degree * back)
            halvings.value -= back
        series(V, PADE[1::2])
        multiply(U, A, V)
        series(V, PADE[0::2])
        # The two sides commute, so the rows of V + U can be solved for, with the transpose.
        factor(LU, lambda i, j: read(V, i, j) - read(U, i, j))
        filled(U, lambda i, j: read(V, i, j) + read(U, i, j))
        solve_rows(LU, U, True)
        triangular = is_triangular(given)
        for done in steps(0, convert(halvings.value, INT64)):
            multiply(V, U, U)
            filled(U, lambda i, j: read(V, i, j))
            # A slow rate is otherwise lost beside a fast one.
            for i in steps(0, where(triangular, n, 0)):
                write(U, i, i, llvm("exp", read(given, i, i) * llvm("exp2", done + 1 - halvings.value)))
        filled(C, lambda i, j: read(U, i, j) * (scales[i] / scales[j]))
    for _ in when(~sound):
        filled(C, lambda i, j: math.nan)
