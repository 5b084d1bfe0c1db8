"""The compiled functions that read the caller's arrays as they are: prediction, and the scan for NaNs."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir

from symgrad.runtime.kernels.products import pieces
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, when
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.loops import Lanes, any_lane, lanes, loop
from symgrad.runtime.simd.objects import array_fields, finite
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, INT64, Value, call, convert, real, stage, where
from symgrad.runtime.training.building import by_name, perform
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.examples import copy_in
from symgrad.runtime.training.layout import staged_layout

PREDICTED, UNSUITABLE, NO_MEMORY = range(3)
BLOCK = 128  # rows


def open_prediction(table: Pointer, theta: Pointer, memory: Pointer, rows: Any) -> tuple[Any, Any, Any]:
    layout = staged_layout(table)
    rows = layout.capacity if declared().across else rows
    stage.scratch, stage.longest_skipped = memory + layout.work, layout.longest
    stage.share, stage.meet = (0, 2**16), lambda: None
    arrays = {
        **{name: place.array(stage.scratch + layout.scratch) for name, place in layout.in_plane.items()},
        **{name: place.array(theta, padded=False) for name, place in layout.in_theta.items()},
        **{name: place.array(memory).rows(0, rows) for name, place in layout.arrays.items()},
    }
    return by_name(arrays), rows, layout.n


def predict_rows(table: Pointer, theta: Pointer, X: Array, f: Array, memory: Pointer) -> Value:
    """True if X was finite."""
    good, layout = Variable(real(0.0) == 0.0), staged_layout(table)
    perform("prediction_once", open_prediction, table, theta, memory, 0)
    for first, rows in pieces(X.shape[0], min(BLOCK, layout.capacity)):

        def checked(row: Value, j: Lanes) -> Value:
            x = real(X[row, j])
            good.value &= abs(x) < math.inf
            return x

        v, _, _ = opened = open_prediction(table, theta, memory, rows)
        copy_in(layout.flat("x", v.x), rows, lambda i: partial(checked, first + i))  # noqa: B023
        perform("prediction", open_prediction, table, theta, memory, rows, opened=opened)
        for i in loop(rows):
            for k in lanes(layout.outputs):
                f[first + i, k] = layout.flat("f", v.f)[i, k]
    return ~any_lane(~good.value)


def predict(theta: Value, X: Value, f: Value, table: Value, x_itemsize: int) -> Value:
    """The caller answers for the arrays' types and their numbers of axes."""
    numbers, itemsize = Pointer(table, INT64), stage.bits // 8
    layout, status = staged_layout(numbers), Variable(UNSUITABLE)
    (weights, size, gap), (x, shape, gaps), (out, _, _) = map(array_fields, (theta, X, f))
    rows, width, row_gap = shape[0], shape[1], gaps[0]
    fits = (size[0] == layout.size) & (width == layout.inputs) & (rows > 0)
    for _ in when(fits & (gap[0] == itemsize) & (gaps[1] == x_itemsize) & (row_gap % x_itemsize == 0)):
        needed = layout.work + layout.scratch + layout.plane * ("prediction_once" in declared().passes)
        block = call("malloc", ir.IntType(8).as_pointer(), convert(needed * itemsize + 64, INT64))
        start = Pointer(block.ir, stage.real).address
        status.value = NO_MEMORY
        for _ in when(start != 0):
            strides = Value(stage.builder.sdiv(row_gap.ir, INT64(x_itemsize))), 1
            examples = Array(Pointer(x, DOUBLE if x_itemsize == 8 else ir.FloatType()), (rows, width), strides, False)
            results = Array(Pointer(out, stage.real), (rows, layout.outputs), (layout.outputs, 1), padded=False)
            given = Pointer(weights, stage.real)
            good = predict_rows(numbers, given, examples, results, Pointer((start + 63) & -64, stage.real))
            status.value = where(good & finite(given, layout.size), PREDICTED, UNSUITABLE)
            call("free", ir.VoidType(), block)
    return status.value


@cache
def predictor(dtype: np.dtype) -> Callable[..., int]:
    """`predict` for an X of this type."""
    return exported(declared().real, predict, 1, objects=3, x_itemsize=dtype.itemsize)


def all_finite(array: Value, count: Value) -> Value:
    return finite(Pointer(array_fields(array)[0], stage.real), count)


@cache
def scanner() -> Callable[[np.ndarray, int], int]:
    return exported(declared().real, all_finite, 1, objects=1, shared=True)
