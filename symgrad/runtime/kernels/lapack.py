"""Calling SciPy's LAPACK, always in float64, and what the routines for matrices share.

A routine takes one matrix of a stack. If it has no answer it gives NaN, and the number of its fault.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import binding, ir
from numba.extending import get_cython_function_address

from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps, when
from symgrad.runtime.simd.loops import is_one
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.routines import common
from symgrad.runtime.simd.staging import DOUBLE, FAULT_KINDS, INT32, INT64, Value, call, convert, is_real, stage

SINGULAR, NEGATIVE, INDEFINITE, UNCONVERGED, REPEATED = 1, 2, 3, 4, 5
SMALL = 16  # rows of a matrix that plain loops finish before LAPACK has got going

for routine_name in ("dgetrf", "dgetrs", "dgetri", "dpotrf", "dsyevd", "dgesdd", "dgemm"):
    routine_home = "scipy.linalg.cython_" + ("blas" if routine_name == "dgemm" else "lapack")
    binding.add_symbol(f"symgrad_{routine_name}", get_cython_function_address(routine_home, routine_name))


def fortran(name: str, *arguments: Any) -> None:
    """Call a routine with arrays, pointers, letters and numbers."""

    def address(x: Any) -> Value:
        if isinstance(x, Array | Pointer):
            return (x.start if isinstance(x, Array) else x).address
        box = Variable(convert(ord(x) if isinstance(x, str) else x, DOUBLE if is_real(x) else INT32))
        return Pointer(box.slot, INT32).address

    call(f"symgrad_{name}", ir.VoidType(), *map(address, arguments))


def lapack(name: str, *arguments: Any) -> Value:
    """Gives the routine's `info`."""
    info = Variable(convert(0, INT32))
    fortran(name, *arguments, Pointer(info.slot, INT32))
    return convert(info.value, INT64)


def of_any_size(array: Array) -> Array:
    """With no number fixed, but a last stride of 1."""
    strides: list[Any] = [convert(stride, INT64) for stride in array.strides]
    strides[-1:] = [1] if strides and is_one(array.strides[-1]) else strides[-1:]
    padded = array.padded and not any(map(is_one, array.shape[-1:]))  # the next numbers lie right behind an axis of 1
    return Array(array.start, tuple(convert(length, INT64) for length in array.shape), tuple(strides), padded)


def factoring(body: Callable[..., Any]) -> Callable[..., None]:
    """Compiled once for all sizes. A loop's first fault is noted, with its call's `place`: the others may follow it."""
    once = common(body)

    @wraps(body)
    def invoke(*arrays: Array, place: int = 0, **fixed: Any) -> None:
        fault = once(*map(of_any_size, arrays), **fixed)
        for _ in when((fault != 0) & (stage.fault[0] == 0)):
            stage.fault[0] = fault + place * FAULT_KINDS

    return invoke


def read(array: Array, *at: Any) -> Value:
    return convert(array.at(*at[: len(array.shape)])[0], DOUBLE)


def write(array: Array, i: Any, j: Any, value: Any) -> None:
    array.at(*(i, j)[: len(array.shape)])[0] = value


def dense(start: Pointer, rows: Any, columns: Any) -> Array:
    return Array(start, (rows, columns), (columns, 1), padded=False)


def filled(array: Array, value: Callable[[Any, Any], Any]) -> Value:
    """Set each entry of a matrix. Gives whether all are finite, since LAPACK may never return from one that is not."""
    sound = Variable(True)
    for i in steps(0, array.shape[0]):
        for j in steps(0, array.shape[1]):
            number = convert(value(i, j), DOUBLE)
            write(array, i, j, number)
            sound.value &= abs(number) < math.inf
    return sound.value
