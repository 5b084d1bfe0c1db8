"""Following a schedule. This code is the same for every graph, however long.

Threads take numbered turns from one counter. None is ever waited for before it has taken one, so a thread that
starts late, or never, costs nothing.
"""

import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from symgrad.runtime.graphs.declaration import FAULT_CODES
from symgrad.runtime.graphs.loops import FRAME, MOST_OPERANDS
from symgrad.runtime.graphs.schedule import HEADER, OWN, PLACE, SHARED, TASK, TURN
from symgrad.runtime.simd.arrays import Array
from symgrad.runtime.simd.control import Variable, repeat, steps, when
from symgrad.runtime.simd.loops import Span, lanes
from symgrad.runtime.simd.objects import array_fields, finite, tuple_items
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.processor import wait_for
from symgrad.runtime.simd.routines import call_at
from symgrad.runtime.simd.staging import INT64, Value, maximum, minimum, stage, where

# The counters, each on a cache line of its own.
TAKEN, DONE, FAILURE, COUNTERS = 0, 8, 16, 24
NO_FAILURE = 2**62
NOT_FINITE = -1


def record(start: Pointer, names: tuple[str, ...]) -> Any:
    return SimpleNamespace(**{name: start[place] for place, name in enumerate(names)})


def follow(table_array: Value, arrays: Value, memory_array: Value, counters_array: Value, thread: Value) -> Value:
    """Take turns until there are none left. Gives 0, or the first failure.

    The arguments but the last are objects. A thread that is alone is given the table in place of counters.
    """
    table, build = Pointer(array_fields(table_array)[0], INT64), stage.builder
    header, alone = record(table, HEADER), Pointer(build.alloca(INT64, COUNTERS), INT64)
    frame, addresses = (Pointer(build.alloca(INT64, count), INT64) for count in (len(FRAME), MOST_OPERANDS))
    told = {name: frame + place for place, name in enumerate(FRAME)}
    alone[TAKEN] = alone[DONE] = alone[FAILURE] = 0
    counters = Pointer(where(counters_array == table_array, alone.address, array_fields(counters_array)[0]), INT64)
    shared = (array_fields(memory_array)[0] + 63) & -64
    own = shared + header.own + thread * header.own_bytes
    told["scratch"][0], told["sizes"][0], told["fault"][0] = own, (table + len(HEADER)).address, 0

    def address(place: Any, start: Value, part: Value) -> Value:
        base = Variable(where(place.base == OWN, own, shared))
        for _ in when(place.base > SHARED):
            base.value = array_fields(tuple_items(arrays)[place.base])[0]
        apart = shared + place.first_part + (part - 1) * place.per_part
        return where((part > 0) & (place.per_part != 0), apart, base.value + place.offset - start * place.per_row)

    def perform(task: Any) -> None:
        for start in steps(task.start, task.stop, task.chunk):
            told["start"][0], told["stop"][0] = start, minimum(start + task.chunk, task.stop)
            told["chunk"][0], told["fresh"][0] = task.chunk, start == task.start
            position = Variable(task.calls)
            for _ in steps(0, task.call_count):
                call = record(table + position.value, ("code", "number", "count"))
                for k in steps(0, call.count):
                    addresses[k] = address(record(table + position.value + 3 + k * len(PLACE), PLACE), start, task.part)
                position.value += 3 + call.count * len(PLACE)
                call_at(call.code, addresses.address, frame.address)
                for _ in when(told["fault"][0] != 0):
                    failure = (
                        where(call.number < 0, NOT_FINITE, call.number * FAULT_CODES + told["fault"][0]) - NO_FAILURE
                    )
                    build.atomic_rmw("min", (counters + FAILURE).ir, failure.ir, "monotonic")
                    told["fault"][0] = 0

    number = Variable(0)

    def has_turn() -> Value:
        number.value = Value(build.atomic_rmw("add", (counters + TAKEN).ir, INT64(1), "monotonic"))
        return number.value < header.turn_count

    for _ in repeat(has_turn):
        turn = record(table + header.turns + number.value * len(TURN), TURN)
        wait_for(counters + DONE, turn.after, patient=True)
        for k in steps(0, turn.task_count):
            perform(record(table + turn.tasks + k * len(TASK), TASK))
        build.atomic_rmw("add", (counters + DONE).ir, INT64(1), "release")
    for _ in when(thread == 0):
        wait_for(counters + DONE, header.turn_count)
    return where(counters[FAILURE] == 0, 0, counters[FAILURE] + NO_FAILURE)


def scan(addresses: Value, frame: Value) -> None:
    """The arrays are an argument's first row and its second."""
    told, (first, second) = record(Pointer(frame, INT64), FRAME), (Pointer(addresses, INT64)[place] for place in (0, 1))
    row = (second - first) // (stage.bits // 8)
    sound = finite(Pointer(first, stage.real) + told.start * row, (told.stop - told.start) * row)
    (Pointer(frame, INT64) + FRAME.index("fault"))[0] = ~sound


def combining(combine: Callable[[Any, Any], Any]) -> Callable[[Value, Value], None]:
    def body(addresses: Value, frame: Value) -> None:
        """The arrays are the first part's, the second's and the third's, and then comes the end of the last."""
        told = record(Pointer(frame, INT64), FRAME)
        first, second, third, end = (Pointer(addresses, INT64)[place] for place in range(4))
        whole = Array(Pointer(first, stage.real), (None,), (1,), padded=False)
        for k in lanes(Span(told.start, told.stop)):
            result = Variable(whole[k])
            for part in steps(second, end, third - second):
                result.value = combine(result.value, Array(Pointer(part, stage.real), (None,), (1,), padded=False)[k])
            whole[k] = result.value

    return body


HELPERS = {"scan": scan, "sum": combining(operator.add), "largest": combining(maximum)}
