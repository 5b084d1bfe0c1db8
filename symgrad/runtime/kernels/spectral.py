"""Eigenvalues of symmetric matrices and singular values, with their vectors, by LAPACK's divide and conquer.

A factorisation `F` has the values in its first row. Then come the eigenvectors, a row each, or U and then Vᵀ.
"""

import math
from collections.abc import Callable
from typing import Any

from symgrad.runtime.kernels.lapack import REPEATED, UNCONVERGED, dense, factoring, filled, lapack, read, write
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.staging import Value, maximum, minimum, stage, where

MOST_WORK = 2**31 - 1  # LAPACK counts in 32 bits


def greatest(count: Any, entry: Callable[[Any], Value]) -> Value:
    size = Variable(0.0)
    for i in steps(0, count):
        size.value = maximum(size.value, abs(entry(i)))
    return size.value


def orient(vectors: Array, *partners: Array) -> None:
    """Make the largest entry of each row positive. Of some that only rounding tells apart, the first is taken."""
    count, n = vectors.shape
    for r in steps(0, count):
        size, chosen = greatest(n, lambda i: read(vectors, r, i)), Variable(0.0)  # noqa: B023
        for back in steps(0, n):
            number = read(vectors, r, n - 1 - back)
            chosen.value = where(abs(number) >= size * (1 - 1e-9), number, chosen.value)
        sign = where(chosen.value < 0.0, -1.0, 1.0)
        for each in (vectors, *partners):
            for i in steps(0, each.shape[1]):
                write(each, r, i, sign * read(each, r, i))


def attempted(F: Array, sound: Value, routine: Callable[[], Value]) -> Value:
    """Run it if its matrix is `sound`. Otherwise, or if it fails, all of F is NaN."""
    failed = Variable(False)
    for _ in when(sound):
        failed.value = routine() != 0
    for _ in when(failed.value | ~sound):
        filled(F, lambda i, j: math.nan)
    return where(failed.value, UNCONVERGED, 0)


@factoring
def eigh(F: Array, room: Array, A: Array, *, vectors: bool = True) -> Value:
    """Of (A + Aᵀ)/2."""
    n = A.shape[0]
    taken = 4 * n + (0 if vectors else n * n)
    V = dense(F.at(1, 0) if vectors else room.start + 4 * n, n, n)
    sound = filled(V, lambda i, j: read(A, i, j) / 2 + read(A, j, i) / 2)
    work = room.start + taken, minimum(room.shape[0] - taken, MOST_WORK), room, 8 * n
    fault = attempted(F, sound, lambda: lapack("dsyevd", "V" if vectors else "N", "L", n, V, n, F, *work))
    if vectors:
        orient(V)
    return fault


def left_vectors(F: Array, m: Any) -> Array:
    return dense(F.at(1, 0), m, F.shape[1])


def right_vectors(F: Array, n: Any) -> Array:
    return dense(F.at(F.shape[0] - n, 0), F.shape[1], n)


@factoring
def svd(F: Array, room: Array, A: Array, *, vectors: bool = True) -> Value:
    """LAPACK sees Aᵀ, so its left vectors are our right ones."""
    (m, n), k = A.shape, F.shape[1]
    copy, taken = dense(room.start + 4 * k, m, n), 4 * k + m * n
    sound = filled(copy, lambda i, j: read(A, i, j))
    U, Vt = (left_vectors(F, m), right_vectors(F, n)) if vectors else (F, F)
    given = n, m, copy, n, F, Vt, n, U, k, room.start + taken, minimum(room.shape[0] - taken, MOST_WORK), room
    fault = attempted(F, sound, lambda: lapack("dgesdd", "S" if vectors else "N", *given))
    if vectors:
        orient(U.T, Vt)
    return fault


@factoring
def spectrum(w: Array, F: Array) -> None:
    for i in steps(0, w.shape[0]):
        write(w, i, 0, read(F, 0, i))


@factoring
def eigenvectors(V: Array, F: Array) -> None:
    filled(V, lambda i, j: read(F, j + 1, i))


@factoring
def svd_u(U: Array, F: Array) -> None:
    filled(U, lambda i, j: read(left_vectors(F, U.shape[0]), i, j))


@factoring
def svd_vt(Vt: Array, F: Array) -> None:
    filled(Vt, lambda i, j: read(right_vectors(F, Vt.shape[1]), i, j))


def inverted(C: Array, w: Array, divisor: Callable[[Any, Any], Value], wanted: Callable[[Any, Any], Any]) -> Value:
    """1 over each wanted divisor, or NaN if that is within the rounding error of the values `w`."""
    n, found = w.shape[0], Variable(False)
    least = greatest(n, lambda i: read(w, i)) * maximum(n * 2.0**-46, 2.0**-21 * (stage.bits == 32))
    for i in steps(0, n):
        for j in steps(0, n if len(C.shape) == 2 else 1):
            lost = abs(divisor(i, j)) <= least
            write(C, i, j, where(wanted(i, j), where(lost, math.nan, 1.0 / divisor(i, j)), 0.0))
            found.value |= lost & wanted(i, j)
    return where(found.value, REPEATED, 0)


@factoring
def inverse_gaps(C: Array, w: Array, *, sums: bool = False) -> Value:
    return inverted(C, w, lambda i, j: read(w, j) + (read(w, i) if sums else -read(w, i)), lambda i, j: i != j)


@factoring
def reciprocals(c: Array, s: Array) -> Value:
    return inverted(c, s, lambda i, j: read(s, i), lambda i, j: True)
