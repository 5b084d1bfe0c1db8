"""NumPy's arrays, as compiled code finds them, which spares a call the cost of asking Python."""

from typing import Any

from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, steps
from symgrad.runtime.simd.loops import any_lane, lanes, total
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT64, Value, real, stage


def array_fields(array: Value) -> tuple[Value, Pointer, Pointer]:
    """The data's address, the shape and the strides of an array, as NumPy's C interface has them."""
    fields = Pointer(array + object.__basicsize__, INT64)
    return fields[0], Pointer(fields[2], INT64), Pointer(fields[3], INT64)


def tuple_items(items: Value) -> Pointer:
    return Pointer(items + tuple.__basicsize__, INT64)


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
    return ~any_lane(sum((running.value for running in sums), last) != 0.0)
