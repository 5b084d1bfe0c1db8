"""Factorisations, by SciPy's LAPACK and always in float64.

LAPACK reads an array by columns. `LU` holds PA = LU that way, so entry (i, j) of L or U is at [j, i]. A function that
has no answer gives NaN, and the number of its fault.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import binding, ir
from numba.extending import get_cython_function_address

from symgrad.runtime.kernels.products import generic
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.loops import singly
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import common
from symgrad.runtime.simd.staging import DOUBLE, INT32, INT64, Value, call, convert, llvm, minimum, stage, where

SINGULAR, NEGATIVE, INDEFINITE = 1, 2, 3

for routine_name in ("dgetrf", "dgetrs", "dgetri", "dpotrf"):
    binding.add_symbol(
        f"symgrad_{routine_name}", get_cython_function_address("scipy.linalg.cython_lapack", routine_name)
    )


def lapack(name: str, *arguments: Any) -> Value:
    """Call a routine with arrays, letters and whole numbers. Gives its `info`."""
    boxes = [
        x if isinstance(x, Array) else Variable(convert(ord(x) if isinstance(x, str) else x, INT32))
        for x in (*arguments, 0)
    ]
    addresses = [(x.start if isinstance(x, Array) else Pointer(x.slot, INT32)).address for x in boxes]
    call(f"symgrad_{name}", ir.VoidType(), *addresses)
    return convert(boxes[-1].value, INT64)  # type: ignore[union-attr]


def factoring(body: Callable[..., Any]) -> Callable[..., None]:
    """Compiled once for all sizes. Its fault, if it has one, is noted."""
    once = common(body)

    @wraps(body)
    def invoke(*arrays: Array, **fixed: Any) -> None:
        fault = once(*map(generic, arrays), **fixed)
        for _ in when(fault != 0):
            stage.fault[0] = fault

    return invoke


def read(array: Array, *at: Any) -> Value:
    return convert(array.at(*at[: len(array.shape)])[0], DOUBLE)


def write(array: Array, i: Any, j: Any, value: Any) -> None:
    array.at(*(i, j)[: len(array.shape)])[0] = value


@factoring
def lu(LU: Array, swaps: Array, A: Array) -> None:
    n = A.shape[0]
    for i, j in singly(n, n):
        write(LU, j, i, read(A, i, j))
    lapack("dgetrf", n, n, LU, n, swaps)


def singular(LU: Array) -> Value:
    """Whether a pivot is no more than the rounding error of the sum that made it. Scaling A changes nothing."""
    n, found = LU.shape[0], Variable(False)
    for k in steps(0, n):
        cancelled = Variable(0.0)
        for j in steps(0, k):
            cancelled.value += abs(read(LU, j, k) * read(LU, k, j))
        found.value |= abs(read(LU, k, k)) <= 2 * n * 2.0**-52 * cancelled.value
    return found.value


def pivots(LU: Array, swaps: Array, change: Callable[[Value], Any]) -> Value:
    """The determinant of P, times the product of the changed pivots."""
    result = Variable(1.0)
    for k in steps(0, LU.shape[0]):
        swapped = convert(Pointer(swaps.start.ir, INT32)[k], INT64) != k + 1
        result.value *= where(swapped, -1.0, 1.0) * change(read(LU, k, k))
    return result.value


def sign_of(pivot: Value) -> Value:
    return where(pivot < 0.0, -1.0, 1.0)


def solve_rows(LU: Array, swaps: Array, rows: Array, count: Any, transposed: bool) -> None:
    """Replace each row b by A⁻¹b, or by A⁻ᵀb."""
    n = LU.shape[0]
    lapack("dgetrs", "T" if transposed else "N", n, count, LU, n, swaps, rows, n)


@factoring
def solve(C: Array, room: Array, LU: Array, swaps: Array, B: Array, *, transposed: bool = False) -> Value:
    n, count = (*B.shape, 1)[:2]
    for i, j in singly(n, count):
        room.start[j * n + i] = read(B, i, j)
    solve_rows(LU, swaps, room, count, transposed)
    failed = singular(LU)
    for j in steps(0, count):
        live = Variable(False)  # a column of zeros stays one, even if A holds a NaN
        for i in steps(0, n):
            live.value |= read(B, i, j) != 0.0
        for i in steps(0, n):
            write(C, i, j, where(live.value, where(failed, math.nan, room.start[j * n + i]), 0.0))
    return where(failed, SINGULAR, 0)


@factoring
def inv(C: Array, room: Array, work: Array, LU: Array, swaps: Array) -> Value:
    n = LU.shape[0]
    for i, j in singly(n, n):
        write(room, i, j, read(LU, i, j))
    lapack("dgetri", n, room, n, swaps, work, n * minimum(n, 128))
    failed = singular(LU)
    for i, j in singly(n, n):
        write(C, i, j, where(failed, math.nan, read(room, j, i)))
    return where(failed, SINGULAR, 0)


@factoring
def det(c: Array, LU: Array, swaps: Array) -> None:
    c.start[0] = pivots(LU, swaps, lambda pivot: pivot)


@factoring
def signdet(c: Array, LU: Array, swaps: Array) -> None:
    c.start[0] = pivots(LU, swaps, sign_of)


@factoring
def logdet(c: Array, LU: Array, swaps: Array, *, absolute: bool = False) -> Value:
    logs = Variable(0.0)
    for k in steps(0, LU.shape[0]):
        logs.value += llvm("log", abs(read(LU, k, k)))
    fault = where(singular(LU), SINGULAR, 0 if absolute else where(pivots(LU, swaps, sign_of) < 0.0, NEGATIVE, 0))
    c.start[0] = where(fault != 0, math.nan, logs.value)
    return fault


@factoring
def cofactor(C: Array, Z: Array, L: Array, LU: Array, swaps: Array) -> None:
    """det(A)·A⁻ᵀ as the transpose of ±adj(U)·L⁻¹·P. Nothing is divided by a pivot, so A may be singular."""
    n = LU.shape[0]
    for i, j in singly(n, n):
        write(Z, i, j, where(i == j, 1.0, 0.0))
        write(L, i, j, where(j > i, read(LU, i, j), read(Z, i, j)))
    # Back substitution with its denominators cleared: adj(U)[i, j] = Z[i, j] × the pivots before i and after j.
    for i in (n - 1 - back for back in steps(0, n)):
        for m in (n - back for back in steps(1, n - i)):
            pivot, above = read(LU, m, m), read(LU, m, i)
            for j in steps(m, n):
                write(Z, i, j, pivot * read(Z, i, j) - above * read(Z, m, j))
    before = Variable(pivots(LU, swaps, lambda pivot: 1.0))
    for i in steps(0, n):
        outside = Variable(before.value)
        for j in (n - 1 - back for back in steps(0, n - i)):
            write(Z, i, j, read(Z, i, j) * outside.value)
            outside.value *= read(LU, j, j)
        before.value *= read(LU, i, i)
    solve_rows(L, swaps, Z, n, True)
    for i, j in singly(n, n):
        write(C, i, j, read(Z, j, i))


@factoring
def cholesky(L: Array, room: Array, A: Array) -> Value:
    """The factor of (A + Aᵀ)/2."""
    n = A.shape[0]
    for i, j in singly(n, n):
        write(room, i, j, where(j <= i, read(A, i, j) / 2 + read(A, j, i) / 2, 0.0))
    failed = Variable(lapack("dpotrf", "U", n, room, n) != 0)
    for i in steps(0, n):
        failed.value |= ~(read(room, i, i) ** 2 > 2 * n * 2.0**-52 * read(A, i, i))
    for i, j in singly(n, n):
        write(L, i, j, where(failed.value, math.nan, read(room, i, j)))
    return where(failed.value, INDEFINITE, 0)
