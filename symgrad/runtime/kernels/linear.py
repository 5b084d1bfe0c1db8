"""Solving, inverses, determinants and Cholesky factors. LAPACK does all but the small matrices.

LAPACK reads an array by columns. `LU` holds PA = LU that way, so entry (i, j) of L or U is at [j, i]. It has two more
rows: the swaps, and whether A is singular.
"""

import math
from collections.abc import Callable
from typing import Any

from symgrad.runtime.kernels.lapack import (
    INDEFINITE,
    NEGATIVE,
    SINGULAR,
    SMALL,
    dense,
    factoring,
    filled,
    lapack,
    read,
    write,
)
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.loops import lanes, singly
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, INT32, INT64, Value, convert, llvm, minimum, stage, where, wide


def swaps_of(LU: Array) -> Pointer:
    """The row that each was exchanged with, counting from 1."""
    return Pointer(LU.at(LU.shape[1], 0).ir, INT32)


def singular(LU: Array) -> Value:
    return read(LU, LU.shape[1] + 1, 0) != 0.0


def exchange(x: Pointer, i: Any, j: Any) -> None:
    x[i], x[j] = x[j], x[i]


def factor(LU: Array, entry: Callable[[Any, Any], Any]) -> None:
    """A is singular if a pivot is no more than the rounding error of the sum that made it, whatever A's scale."""
    n = LU.shape[1]
    large = filled(dense(LU.start, n, n), lambda j, i: entry(i, j)) & (n > SMALL)
    for _ in when(large):
        lapack("dgetrf", n, n, LU, n, swaps_of(LU))
    for k in steps(0, where(large, 0, n)):
        column, best, size = LU.at(k, 0), Variable(k), Variable(abs(read(LU, k, k)))
        for i in steps(k + 1, n):
            better = abs(column[i]) > size.value
            best.value, size.value = where(better, i, best.value), where(better, abs(column[i]), size.value)
        swaps_of(LU)[k] = best.value + 1
        for j in steps(0, n):
            exchange(LU.at(j, 0), k, best.value)
        pivot = where(column[k] == 0.0, 1.0, column[k])
        for i in steps(k + 1, n):
            column[i] = multiple = column[i] / pivot
            for j in steps(k + 1, n):
                write(LU, j, i, read(LU, j, i) - multiple * read(LU, j, k))
    found = Variable(False)
    for k in steps(0, n):
        cancelled = Variable(0.0)
        for j in steps(0, k):
            cancelled.value += abs(read(LU, j, k) * read(LU, k, j))
        found.value |= abs(read(LU, k, k)) <= 2 * n * 2.0**-52 * cancelled.value
    write(LU, n + 1, 0, found.value)


@factoring
def lu(LU: Array, A: Array) -> None:
    factor(LU, lambda i, j: read(A, i, j))


def pivots(LU: Array, change: Callable[[Value], Any]) -> Value:
    """The determinant of P, times the product of the changed pivots."""
    result = Variable(1.0)
    for k in steps(0, LU.shape[1]):
        result.value *= where(convert(swaps_of(LU)[k], INT64) != k + 1, -1.0, 1.0) * change(read(LU, k, k))
    return result.value


def sign_of(pivot: Value) -> Value:
    return where(pivot < 0.0, -1.0, 1.0)


def substitute(LU: Array, x: Pointer, transposed: bool) -> None:
    """Replace x by A⁻¹x, or by A⁻ᵀx. Its entries may be vectors, with a right side in each lane."""
    n, factors = LU.shape[1], LU if transposed else LU.T

    def eliminate(i: Any, start: Any, stop: Any, divide: bool) -> None:
        rest = Variable(x[i])
        for k in steps(start, stop):
            rest.value -= read(factors, i, k) * x[k]
        x[i] = rest.value / read(LU, i, i) if divide else rest.value

    for k in () if transposed else steps(0, n):
        exchange(x, k, convert(swaps_of(LU)[k], INT64) - 1)
    for i in steps(0, n):
        eliminate(i, 0, i, transposed)
    for back in steps(0, n):
        eliminate(n - 1 - back, n - back, n, not transposed)
    for back in steps(0, n) if transposed else ():
        exchange(x, n - 1 - back, convert(swaps_of(LU)[n - 1 - back], INT64) - 1)


def solve_rows(LU: Array, rows: Array, transposed: bool) -> None:
    """Replace each row b by A⁻¹b, or by A⁻ᵀb."""
    count, n = rows.shape
    for _ in when(n > SMALL):
        lapack("dgetrs", "T" if transposed else "N", n, count, LU, n, swaps_of(LU), rows, n)
    for j in steps(0, where(n > SMALL, 0, count)):
        substitute(LU, rows.at(j, 0), transposed)


def solve_small(C: Array, LU: Array, right: Callable[[Any, Any], Value], transposed: bool) -> None:
    """A vector of columns at a time."""
    with stage.builder.goto_entry_block():
        x = Pointer(stage.builder.alloca(wide(DOUBLE), SMALL), wide(DOUBLE))
    for j in lanes(C.shape[1]):
        live = Variable(convert(0.0, wide(DOUBLE)) != 0.0)
        for i in steps(0, C.shape[0]):
            x[i] = where(j.live, right(i, j), 0.0)
            live.value |= x[i] != 0.0
        substitute(LU, x, transposed)
        for i in steps(0, C.shape[0]):
            C[i, j] = where(live.value, where(singular(LU), math.nan, x[i]), 0.0)


@factoring
def solve(C: Array, room: Array, LU: Array, B: Array, *, transposed: bool = False) -> Value:
    """A column of zeros stays one, even if A holds a NaN."""
    n, count = (*B.shape, 1)[:2]
    small, rows = len(B.shape) == 2 and n <= SMALL, dense(room.start, count, n)
    for _ in when(small):
        solve_small(C, LU, lambda i, j: B[i, j], transposed)
    for _ in when(small ^ True):
        filled(rows, lambda j, i: read(B, i, j))
        solve_rows(LU, rows, transposed)
        for j in steps(0, count):
            live = Variable(False)
            for i in steps(0, n):
                live.value |= read(B, i, j) != 0.0
            for i in steps(0, n):
                write(C, i, j, where(live.value, where(singular(LU), math.nan, read(rows, j, i)), 0.0))
    return where(singular(LU), SINGULAR, 0)


@factoring
def inv(C: Array, room: Array, LU: Array) -> Value:
    n = LU.shape[1]
    inverse = dense(room.start, n, n)
    for _ in when(n <= SMALL):
        solve_small(C, LU, lambda i, j: where(j == i, 1.0, 0.0), False)
    for _ in when(n > SMALL):
        filled(inverse, lambda i, j: read(LU, i, j))
        lapack("dgetri", n, inverse, n, swaps_of(LU), room.start + n * n, n * minimum(n, 128))
        filled(C, lambda i, j: where(singular(LU), math.nan, read(inverse, j, i)))
    return where(singular(LU), SINGULAR, 0)


@factoring
def det(c: Array, LU: Array) -> None:
    c.start[0] = pivots(LU, lambda pivot: pivot)


@factoring
def signdet(c: Array, LU: Array) -> None:
    c.start[0] = pivots(LU, sign_of)


@factoring
def logdet(c: Array, LU: Array, *, absolute: bool = False) -> Value:
    logs = Variable(0.0)
    for k in steps(0, LU.shape[1]):
        logs.value += llvm("log", abs(read(LU, k, k)))
    fault = where(singular(LU), SINGULAR, 0 if absolute else where(pivots(LU, sign_of) < 0.0, NEGATIVE, 0))
    c.start[0] = where(fault != 0, math.nan, logs.value)
    return fault


@factoring
def cofactor(C: Array, room: Array, LU: Array) -> None:
    """det(A)·A⁻ᵀ as the transpose of ±adj(U)·L⁻¹·P. Nothing is divided by a pivot, so A may be singular."""
    n = LU.shape[1]
    Z, L = dense(room.start, n, n), dense(room.start + n * n, n + 2, n)
    for i, j in singly(n, n):
        write(Z, i, j, where(i == j, 1.0, 0.0))
        write(L, i, j, where(j > i, read(LU, i, j), read(Z, i, j)))
        swaps_of(L)[j] = swaps_of(LU)[j]
    # Back substitution with its denominators cleared: adj(U)[i, j] = Z[i, j] × the pivots before i and after j.
    for i in (n - 1 - back for back in steps(0, n)):
        for m in (n - back for back in steps(1, n - i)):
            pivot, above = read(LU, m, m), read(LU, m, i)
            for j in steps(m, n):
                write(Z, i, j, pivot * read(Z, i, j) - above * read(Z, m, j))
    before = Variable(pivots(LU, lambda pivot: 1.0))
    for i in steps(0, n):
        outside = Variable(before.value)
        for j in (n - 1 - back for back in steps(0, n - i)):
            write(Z, i, j, read(Z, i, j) * outside.value)
            outside.value *= read(LU, j, j)
        before.value *= read(LU, i, i)
    solve_rows(L, Z, True)
    filled(C, lambda i, j: read(Z, j, i))


@factoring
def cholesky(L: Array, room: Array, A: Array) -> Value:
    """The factor of (A + Aᵀ)/2."""
    n = A.shape[0]
    R = dense(room.start, n, n)
    failed = Variable(~filled(R, lambda i, j: where(j <= i, read(A, i, j) / 2 + read(A, j, i) / 2, 0.0)))
    for _ in when(~failed.value & (n > SMALL)):
        failed.value = lapack("dpotrf", "U", n, R, n) != 0
    for j in steps(0, where(n > SMALL, 0, n)):
        for i in steps(j, n):
            rest = Variable(read(R, i, j))
            for k in steps(0, j):
                rest.value -= read(R, i, k) * read(R, j, k)
            for _ in when(i == j):
                write(R, j, j, llvm("sqrt", rest.value))
            for _ in when(i > j):
                write(R, i, j, rest.value / read(R, j, j))
    for i in steps(0, n):
        failed.value |= ~(read(R, i, i) ** 2 > 2 * n * 2.0**-52 * read(A, i, i))
    filled(L, lambda i, j: where(failed.value, math.nan, read(R, i, j)))
    return where(failed.value, INDEFINITE, 0)
