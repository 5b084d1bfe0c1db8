"""Copying examples between the caller's rows and the working arrays, which hold a row or a lane for each."""

from collections.abc import Callable
from typing import Any

from symgrad.runtime.kernels.tiles import transposed
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import when
from symgrad.runtime.simd.loops import Lanes, lanes, loop
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT64, Value, convert, minimum, real, stage, where
from symgrad.runtime.training.declaration import declared

ROWS_AHEAD = 6


def copy_in(target: Array, rows: Any, source: Callable[[Any], Callable[[Lanes], Value]]) -> None:
    """`source(i)` reads the i-th example. Lanes that are left over repeat the last, so that they stay finite."""
    if not declared().across:
        for i in loop(rows):
            read = source(i)
            for j in lanes(target.shape[1]):
                target[i, j] = read(j)
        return
    readers = [source(minimum(i, rows - 1)) for i in range(stage.lanes)]
    for j in lanes(target.shape[1]):
        for k, vector in enumerate(transposed([real(read(j)) for read in readers])):
            target.at(0, j.first + k).store(vector)


def fetch(x: Array, y: Array, rows: Any, X: Value, Y: Value, labels: Value, numbers: Pointer) -> None:
    """Copy the numbered rows of the data. Class numbers become rows of zeros with a one."""
    xs, ys = (
        Array(Pointer(address, stage.real), (None, own.shape[1]), (own.shape[1], 1), padded=False)
        for address, own in ((X, x), (Y, y))
    )

    def inputs(i: Any) -> Callable[[Lanes], Value]:
        ahead = 0 if declared().across else ROWS_AHEAD
        row, coming = (convert(numbers[place], INT64) for place in (i, minimum(i + ahead, rows - 1)))

        def read(j: Lanes) -> Value:
            for _ in when(ahead):
                xs.at(coming, j).prefetch(writing=False)  # the processor cannot foresee a shuffled order
            return xs[row, j]

        return read

    def classes(i: Any) -> Callable[[Lanes], Value]:
        label = convert(ys.start[convert(numbers[i], INT64)], INT64)
        return lambda k: where(k == label, 1.0, 0.0)

    def targets(i: Any) -> Callable[[Lanes], Value]:
        row = convert(numbers[i], INT64)
        return lambda k: ys[row, k]

    copy_in(x, rows, inputs)
    is_label = declared().target == "classes" and labels != 0
    for _ in when(is_label):
        copy_in(y, rows, classes)
    for _ in when(declared().target != "none" and is_label ^ True):
        copy_in(y, rows, targets)
