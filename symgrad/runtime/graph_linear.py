"""Factorisations for a graph's module, by LAPACK and always in float64.

LAPACK reads an array by columns, so what it factors is the transpose of the array that it is handed.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite.binding import add_symbol
from numba.extending import get_cython_function_address

from symgrad.runtime.caching import jit

Factors = tuple[np.ndarray, np.ndarray]


def lapack(name: str, arguments: int) -> Any:
    """A routine of SciPy's LAPACK. Compiled code calls it by name, as an address could not be cached."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
    add_symbol(f"symgrad_{name}", address)
    return numba.types.ExternalFunction(f"symgrad_{name}", numba.void(*[numba.types.voidptr] * arguments))


dgetrf, dgetrs, dpotrf = lapack("dgetrf", 6), lapack("dgetrs", 9), lapack("dpotrf", 5)


@jit
def boxed(number: int) -> np.ndarray:
    """A whole number, or a letter's code, as LAPACK takes it."""
    box = np.empty(1, np.int32)
    box[0] = number
    return box


@jit
def transposed(A: np.ndarray) -> np.ndarray:
    T = np.empty((A.shape[1], A.shape[0]))
    for i in range(A.shape[0]):
        for j in range(A.shape[1]):
            T[j, i] = A[i, j]
    return T


@jit
def lu(A: np.ndarray) -> Factors:
    """PA = LU. Entry (i, j) of L or U is at [j, i] of the first array, and the second holds the row swaps."""
    LU, swaps, n = transposed(A), np.empty(len(A), np.int32), boxed(len(A))
    dgetrf(n.ctypes, n.ctypes, LU.ctypes, n.ctypes, swaps.ctypes, boxed(0).ctypes)
    return LU, swaps


@jit
def singular(factors: Factors) -> bool:
    """Whether a pivot is no more than the rounding error of the sum that made it. Scaling A changes nothing."""
    LU = factors[0]
    for k in range(len(LU)):
        cancelled = 0.0
        for j in range(k):
            cancelled += abs(LU[j, k] * LU[k, j])
        if abs(LU[k, k]) <= 2 * len(LU) * 2.0**-52 * cancelled:
            return True
    return False


@jit
def solve_rows(factors: Factors, rows: np.ndarray, transpose: bool) -> None:
    """Replace each row b by A⁻¹b, or by A⁻ᵀb."""
    LU, swaps = factors
    how, n, count = boxed(84 if transpose else 78), boxed(len(LU)), boxed(len(rows))  # the letters T and N
    dgetrs(
        how.ctypes, n.ctypes, count.ctypes, LU.ctypes, n.ctypes, swaps.ctypes, rows.ctypes, n.ctypes, boxed(0).ctypes
    )


@jit
def solve(factors: Factors, B: np.ndarray, transpose: bool) -> np.ndarray:
    columns = transposed(B.reshape(len(B), B.size // len(B)))
    live = (columns != 0).sum(axis=1)
    solve_rows(factors, columns, transpose)
    columns[live == 0] = 0  # even if A holds a NaN
    return transposed(columns).reshape(B.shape)


@jit
def inv(factors: Factors) -> np.ndarray:
    rows = np.zeros(factors[0].shape)
    for i in range(len(rows)):
        rows[i, i] = 1
    solve_rows(factors, rows, True)
    return rows


@jit
def parity(swaps: np.ndarray) -> float:
    """The determinant of P."""
    sign = 1.0
    for k in range(len(swaps)):
        if swaps[k] != k + 1:
            sign = -sign
    return sign


@jit
def det(factors: Factors) -> float:
    LU, swaps = factors
    product = parity(swaps)
    for k in range(len(LU)):
        product *= LU[k, k]
    return product


@jit
def negative(factors: Factors) -> bool:
    """Whether the determinant is below 0, however small it is."""
    LU, swaps = factors
    sign = parity(swaps)
    for k in range(len(LU)):
        if LU[k, k] < 0:
            sign = -sign
    return sign < 0


@jit
def logdet(factors: Factors) -> float:
    LU, total = factors[0], 0.0
    for k in range(len(LU)):
        total += np.log(abs(LU[k, k]))
    return total


@jit
def signdet(factors: Factors) -> float:
    return -1.0 if negative(factors) else 1.0


logabsdet = logdet


@jit
def cofactor(factors: Factors) -> np.ndarray:
    """det(A)·A⁻ᵀ as the transpose of ±adj(U)·L⁻¹·P. Nothing is divided by a pivot, so A may be singular."""
    LU, swaps = factors
    n = len(LU)
    # Back substitution with its denominators cleared: adj(U)[i, j] = Z[i, j] × the pivots before i and after j.
    Z = np.zeros((n, n))
    for i in range(n - 1, -1, -1):
        Z[i, i] = 1
        for m in range(n - 1, i, -1):
            pivot, above = LU[m, m], LU[m, i]
            for j in range(m, n):
                Z[i, j] = pivot * Z[i, j] - above * Z[m, j]
    L = np.zeros((n, n))
    before = parity(swaps)
    for i in range(n):
        outside = before
        for j in range(n - 1, i - 1, -1):
            Z[i, j] *= outside
            outside *= LU[j, j]
            L[i, j] = LU[i, j]
        L[i, i] = 1
        before *= LU[i, i]
    solve_rows((L, swaps), Z, True)
    return transposed(Z)


@jit
def cholesky(A: np.ndarray) -> np.ndarray:
    """The factor of (A + Aᵀ)/2. Its first entry is −1 if that is not positive definite."""
    L, n, failed = np.zeros(A.shape), boxed(len(A)), boxed(0)
    for i in range(len(A)):
        for j in range(i + 1):
            L[i, j] = A[i, j] / 2 + A[j, i] / 2
    dpotrf(boxed(85).ctypes, n.ctypes, L.ctypes, n.ctypes, failed.ctypes)  # the letter U
    for i in range(len(A)):
        if failed[0] or not L[i, i] ** 2 > 2 * len(A) * 2.0**-52 * A[i, i]:
            L[0, 0] = -1
    return L


@jit
def tril(A: np.ndarray) -> np.ndarray:
    lower = np.zeros(A.shape)
    for i in range(A.shape[0]):
        for j in range(min(i + 1, A.shape[1])):
            lower[i, j] = A[i, j]
    return lower
