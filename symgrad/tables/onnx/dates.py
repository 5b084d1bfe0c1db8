"""Reading times in ONNX: dates as ISO 8601 writes them, and durations as pandas and Python do."""

from collections.abc import Collection, Sequence
from functools import partial, reduce

import numpy as np
import onnx

from symgrad.models.onnx.nodes import Nodes
from symgrad.tables.onnx import patterns
from symgrad.tables.reading.cells import NO_LABEL, NO_NUMBER

_DAY = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_MONTH = r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,18})?)?"
_ZONE = r"(?:Z|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_MINUTES = r":[0-5]\d:[0-5]\d(?:\.\d{1,18})?"
_DAYS_AND_TIME = rf"-?\d{{1,8}} days?,? \+?\d\d?{_MINUTES}"
_SECONDS, _SECONDS_A_DAY = (3600, 60, 1), 86_400


def days(nodes: Nodes, matrix: str, zoned: Sequence[bool], missing: Collection[str]) -> tuple[str, str]:
    """Days since 1970 began in UTC, and how far the local clock is ahead, in float64.

    An empty cell gives NaN. One that is no date, or lacks the zone that its column is `zoned` with, gives infinity.
    """
    add, text, reading = nodes.add, nodes.text, _Reading(nodes)
    cells = add("Reshape", matrix, nodes.whole([-1]))
    shaped = partial(_in_shape, nodes, matrix)
    fine = reading.matches(cells, f"{_DAY}(?:[T ]{_CLOCK}{_ZONE}?)?|{_MONTH}|{_CLOCK}")
    # What is no number would stop the whole run at the Cast.
    cells = add("Where", fine, cells, text("1970-01-01"))
    cells = add("Where", reading.matches(cells, _CLOCK), add("StringConcat", text("1970-01-01 "), cells), cells)
    day, time = reading.cut(reading.replaced(reading.replaced(cells, "T", " "), "Z", ""), " ")
    count, exists = reading.day(day)
    time, east = reading.cut(time, "+")
    time, west = reading.cut(time, "-")
    ahead = add("Sub", reading.offset(east), reading.offset(west))
    # Whole seconds are exact, so the one division rounds as Python's does, and midnight stays on its own day.
    seconds = add("Sub", reading.total((count, _SECONDS_A_DAY), *zip(reading.three(time, ":"), _SECONDS)), ahead)
    since, ahead = (shaped(add("Div", each, reading.real(_SECONDS_A_DAY))) for each in (seconds, ahead))
    fine = shaped(add("And", fine, exists))
    if any(zoned):
        has_zone = shaped(reading.matches(cells, f".*{_CLOCK}{_ZONE}"))
        fine = add("And", fine, add("Or", has_zone, nodes.constant(np.logical_not(zoned), bool)))
    return reading.checked(since, fine, matrix, missing), ahead


def hours(nodes: Nodes, matrix: str, missing: Collection[str]) -> str:
    """Of durations, with NaN and infinity as for `days`."""
    add, text, reading = nodes.add, nodes.text, _Reading(nodes)
    cells = add("Reshape", matrix, nodes.whole([-1]))
    short, long = reading.matches(cells, rf"\d{{1,9}}{_MINUTES}"), reading.matches(cells, _DAYS_AND_TIME)
    cells = add("Where", long, cells, add("StringConcat", text("0 days "), add("Where", short, cells, text("0"))))
    count, rest = reading.cut(cells, " ")
    clock = reading.three(reading.replaced(reading.cut(rest, " ")[1], "+", ""), ":")
    seconds = reading.total((add("Cast", count, to=onnx.TensorProto.DOUBLE), _SECONDS_A_DAY), *zip(clock, _SECONDS))
    values, fine = add("Div", seconds, reading.real(3600)), add("Or", short, long)
    return reading.checked(_in_shape(nodes, matrix, values), _in_shape(nodes, matrix, fine), matrix, missing)


def _in_shape(nodes: Nodes, matrix: str, flat: str) -> str:
    return nodes.add("Reshape", flat, nodes.add("Shape", matrix), allowzero=1)


class _Reading:
    """Steps on a flat list of cells."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.add, self.real = nodes, nodes.add, partial(nodes.constant, dtype=np.float64)

    def matches(self, cells: str, pattern: str) -> str:
        return self.add("RegexFullMatch", cells, pattern=f" *(?:{pattern}) *")

    def checked(self, values: str, fine: str, cells: str, missing: Collection[str]) -> str:
        blanks = [f"(?i:{NO_NUMBER.pattern})", *map(patterns.cell, sorted({*NO_LABEL, *missing}))]
        empty = self.add("RegexFullMatch", cells, pattern=patterns.any_of(blanks))
        return self.add("Where", empty, self.real(np.nan), self.add("Where", fine, values, self.real(np.inf)))

    def cut(self, cells: str, mark: str) -> tuple[str, str]:
        """What comes before the first mark, and after it. A space stands for any number of them."""
        add, whole = self.add, self.nodes.whole
        # A last cell that has the mark makes sure of two columns.
        longer = add("Concat", cells, self.nodes.text([f"0{mark}0"]), axis=0)
        parts = add("StringSplit", longer, unused=1, maxsplit=1, **({} if mark == " " else {"delimiter": mark}))
        parts = add("Slice", parts, whole([0]), whole([-1]))
        return add("Gather", parts, whole(0), axis=1), add("Gather", parts, whole(1), axis=1)

    def replaced(self, cells: str, mark: str, other: str) -> str:
        before, after = self.cut(cells, mark)
        return self.add("StringConcat", self.add("StringConcat", before, self.nodes.text(other)), after)

    def number(self, digits: str) -> str:
        """No digits are 0."""
        digits, _ = self.cut(self.add("StringConcat", self.nodes.text("0"), digits), " ")
        return self.add("Cast", digits, to=onnx.TensorProto.DOUBLE)

    def three(self, cells: str, mark: str) -> list[str]:
        first, rest = self.cut(cells, mark)
        return [self.number(each) for each in (first, *self.cut(rest, mark))]

    def total(self, *terms: tuple[str, float]) -> str:
        return reduce(partial(self.add, "Add"), (self.add("Mul", value, self.real(times)) for value, times in terms))

    def quotient(self, value: str, divisor: int) -> str:
        return self.add("Floor", self.add("Div", value, self.real(divisor)))

    def offset(self, zone: str) -> str:
        """The seconds in 01, 0130 or 01:30."""
        digits = self.replaced(zone, ":", "")
        number = self.number(digits)
        number = self.add("Where", self.matches(digits, r"\d\d"), self.total((number, 100)), number)
        return self.total((number, 60), (self.quotient(number, 100), 3600 - 100 * 60))

    def day(self, cells: str) -> tuple[str, str]:
        """Days since 1970 began, and whether the calendar has such a day."""
        add, one = self.add, self.real(1)
        year, month, day = self.three(cells, "-")
        months = self.total((year, 12), (month, 1))
        count = add("Add", self._first(months), add("Sub", add("Max", day, one), one))
        return count, add(
            "And", add("Less", count, self._first(add("Add", months, one))), add("Less", self.real(0), year)
        )

    def _first(self, months: str) -> str:
        """The first day of month 12·year + month. Years run from March here, so that a leap day comes last."""
        months = self.add("Sub", months, self.real(3))
        year = self.quotient(months, 12)
        # Every five months from March have 153 days.
        within = self.quotient(self.add("Add", self.total((months, 153), (year, -12 * 153)), self.real(2)), 5)
        leaps = ((self.quotient(year, every), sign) for every, sign in ((4, 1), (100, -1), (400, 1)))
        return self.add("Sub", self.total((year, 365), *leaps, (within, 1)), self.real(719_468))
