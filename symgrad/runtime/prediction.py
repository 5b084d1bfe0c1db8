"""The compiled functions that read the caller's arrays as they are: prediction, and the scan for NaNs."""

import math
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic

from symgrad.runtime.arrays import Array, lanes, loop, total
from symgrad.runtime.caching import jit
from symgrad.runtime.control import Variable, building, perform, steps, when
from symgrad.runtime.declaration import declared
from symgrad.runtime.layout import staged_layout
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.processor import aim
from symgrad.runtime.products import pieces
from symgrad.runtime.staging import INT64, Value, call, convert, real, stage, where

PREDICTED, UNSUITABLE, NO_MEMORY = range(3)
BLOCK = 128  # rows


def finite(numbers: Pointer, count: Any) -> Value:
    """Zero times a number is zero, unless that number is infinite or NaN."""
    stride = 4 * stage.lanes
    whole = count - count % stride
    sums = [Variable(real(0.0)) for _ in range(4)]
    for start in steps(0, whole, stride):
        for j, running in enumerate(sums):
            running.value += 0.0 * (numbers + start + j * stage.lanes).load()
    rest = Array(numbers + whole, (count - whole,), (1,), padded=False)
    last = total(0.0 * rest[k] for k in lanes(count - whole))
    return all_lanes(sum((running.value for running in sums), last) == 0.0)


def all_lanes(condition: Value) -> Value:
    return (~condition).reinterpret(ir.IntType(stage.lanes)) == 0


def open_prediction(table: Pointer, theta: Pointer, memory: Pointer, rows: Value) -> tuple[Any, Any, Any]:
    layout = staged_layout(table)
    stage.scratch = memory + layout.work
    v = SimpleNamespace(
        **{name: place.array(theta, padded=False) for name, place in layout.in_theta.items()},
        **{name: place.array(memory).rows(0, rows) for name, place in layout.arrays.items()},
    )
    return v, rows, layout.n


def predict_rows(table: Pointer, theta: Pointer, X: Array, f: Array, memory: Pointer) -> Value:
    """True if X was finite."""
    good = Variable(real(0.0) == 0.0)
    for first, rows in pieces(X.shape[0], BLOCK):
        v, _, _ = opened = open_prediction(table, theta, memory, rows)
        for i in loop(rows):
            for j in lanes(v.x.shape[1]):
                v.x[i, j] = x = real(X[first + i, j])
                good.value &= abs(x) < math.inf
        perform(declared().prediction, opened, open_prediction, table, theta, memory, rows)
        for i in loop(rows):
            for k in lanes(v.f.shape[1]):
                f[first + i, k] = v.f[i, k]
    return all_lanes(good.value)


@intrinsic
def predict_into(typing: Any, theta: Any, X: Any, f: Any, table: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def opened(position: int) -> tuple[Pointer, list[Value], list[Value]]:
            kind = signature.args[position]
            array = context.make_array(kind)(context, builder, arguments[position])
            shape, strides = ([*map(Value, unpack_tuple(builder, part))] for part in (array.shape, array.strides))
            return Pointer(array.data, context.get_data_type(kind.dtype)), shape, strides

        with building(builder):
            aim(context, declared().real)
            numbers = Pointer(Value(arguments[3]), INT64)
            layout = staged_layout(numbers)
            (weights, (size,), (gap,)), (x, (rows, width), (row_gap, x_gap)), (out, _, _) = map(opened, range(3))
            itemsize, x_itemsize = stage.bits // 8, X.dtype.bitwidth // 8
            status = Variable(UNSUITABLE)
            fits = (size == layout.size) & (width == layout.inputs) & (rows > 0)
            contiguous = (gap == itemsize) & (x_gap == x_itemsize) & (row_gap % x_itemsize == 0)
            for _ in when(fits & contiguous):
                needed = (layout.work + layout.scratch) * itemsize + 64
                block = call("malloc", ir.IntType(8).as_pointer(), convert(needed, INT64))
                address = Pointer(block.ir, stage.real).address
                status.value = NO_MEMORY
                for _ in when(address != 0):
                    row_stride = Value(builder.sdiv(row_gap.ir, INT64(x_itemsize)))
                    examples = Array(x, (rows, width), (row_stride, 1), padded=False)
                    results = Array(out, (rows, layout.outputs), (layout.outputs, 1), padded=False)
                    good = predict_rows(numbers, weights, examples, results, Pointer((address + 63) & -64, stage.real))
                    status.value = where(good & finite(weights, layout.size), PREDICTED, UNSUITABLE)
                    call("free", ir.VoidType(), block)
            return status.value.ir

    return numba.int64(theta, X, f, table), emit


@intrinsic
def scan_numbers(typing: Any, address: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with building(builder):
            aim(context, declared().real)
            return finite(Pointer(Value(arguments[0]), stage.real), Value(arguments[1])).ir

    return numba.boolean(address, count), emit


@jit
def predict(theta: Any, X: Any, f: Any, table: int) -> int:
    return predict_into(theta, X, f, table)  # type: ignore[call-arg]


@jit
def all_finite(address: int, count: int) -> bool:
    return scan_numbers(address, count)  # type: ignore[call-arg]


@cache
def predictor(dtype: Any) -> Callable[..., int]:
    """`predict` for an X of this type, without Numba's dispatch: the caller answers for types and axes."""
    kind = numba.from_dtype(np.dtype(declared().real))
    signature = numba.types.Array(kind, 1, "A"), numba.types.Array(numba.from_dtype(dtype), 2, "A"), kind[:, ::1]
    return predict.compile((*signature, numba.int64))
