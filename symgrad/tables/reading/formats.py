"""How a column is written: telling its kind from some of its cells, and reading the rest."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np

from symgrad.tables.reading import cells
from symgrad.tables.reading.columns import Column, Labels
from symgrad.tables.reading.names import quoted

Kind = Literal["number", "date", "text"]

ZONE = "a time zone"  # the unit of times that are not all in UTC
HOURS_IN = {cells.HOURS: 1, "days": 24}  # the units that a duration can be read in
_SCALES = frozenset({"%", "‰", "k", "K", "m", "M", "mn", "B", "bn", "0:00", "0:00:00"})
_EITHER_MARK = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# A number with a flag or a bound, a few numbers joined as in 5'11" or 18.00.00, or anything with a time of day in it.
_MEASURED = re.compile(r"[-+<>~≈≤≥±]?=? ?\d[\d.,]*+([^\d-]{1,4}\d\d?){0,2}\D{0,4}|.{0,20}\b\d\d?:\d\d\b.{0,20}")
_CODE = re.compile(r"\d+([A-Za-z]| ?[A-Z]\d+)?|(\d+\.){3}\d+")  # a seat, a plot, or an IP address
_OR_EMPTY = "correct it, or count it as empty with --missing"


class CellError(Exception):
    """Carries the cell's position, and what is wrong with it."""


@dataclass
class Format:
    kind: Kind
    unit: str = ""
    decimal: str | None = None  # "." or ",", once the file has shown which
    order: str | None = None  # "dmy" or "mdy", likewise
    mixed: bool = False  # text, though many cells are numbers
    literal: tuple[str, ...] = ()  # cells such as NA that are labels in this column
    last_year: int | None = None  # the latest that two digits can mean, if it is not 2068
    delimiter: str | None = None  # of the file

    @property
    def needs_unit(self) -> bool:
        """Among dollars, a bare 12 is $12. Among percentages, a bare 0.25 could be either of two things."""
        return self.unit in _SCALES


def any_labels(mixed: bool = False) -> Format:
    """Text in which only an empty cell is empty, until the whole column can say what an NA in it means."""
    return Format("text", mixed=mixed, literal=tuple(sorted(cells.NO_LABEL - {""})))


def of_type(timed: str) -> Format:
    """The format of one of a source's `timed` columns."""
    return Format("number", cells.HOURS) if timed == "duration" else Format("date", ZONE * (timed == "zoned"))


def infer(sample: Sequence[str]) -> Format | None:
    """The format of a column with these different, tidy cells; None if they say nothing yet."""
    values = [cell for cell in sample if not cells.is_blank(cell)]
    if not values:
        return any_labels() if any(cell not in cells.NO_LABEL for cell in sample) else None
    numbers = [read for cell in values if (read := cells.number(cell, ".") or cells.number(cell, ","))]
    unit, count = max(Counter(unit for _, unit in numbers).items(), key=lambda item: item[1], default=("", 0))
    # 1a and 2a are labels; 1 kg and $2 are numbers.
    if _nearly_all(count, len(values)) and not (len(unit) == 1 and unit.isalpha() and count < 10):
        # 9:30 is a time of day, unless the column goes on to 39:59.
        clock = ":" in unit and sum(map(cells.is_date, values)) >= count
        return Format("date") if clock else Format("number", unit)
    moments = {cell: moment for cell in values if (moment := cells.moment(cell, "dmy") or cells.moment(cell, "mdy"))}
    if _nearly_all(len(moments), len(values)):
        offsets = {moment.utcoffset() for moment in moments.values()}
        years = {moment.year for cell, moment in moments.items() if str(moment.year) not in cell}
        return Format("date", ZONE * (None not in offsets and any(offsets)), last_year=_last_year(sorted(years)))
    return any_labels(mixed=len(numbers) >= len(values) / 4)


def _last_year(years: Sequence[int]) -> int | None:
    """Two-digit years are kept together: births from 45 to 99 are not 1969 to 1999 and then 2045 to 2068."""
    gap, before = max(((after - before, before) for before, after in pairwise(years)), default=(0, 0))
    return before + gap // 2 if gap and gap > 2 * (100 + years[0] - years[-1]) else None


def _nearly_all(count: int, total: int) -> bool:
    strays = total - count
    return count > strays and strays <= max(3, total / 10)


def unread_amount(sample: Sequence[str], rows: int) -> str | None:
    """An example, if these cells of text seem to be amounts: as labels, too few would recur to be of use."""
    values = [cell for cell in sample if not cells.is_blank(cell)]
    measured = [cell for cell in values if _MEASURED.fullmatch(cell)]
    if len(values) < 10 or len(values) <= min(30, rows / 2) or len(measured) < 0.9 * len(values):
        return None
    examples = [cell for cell in measured if not _CODE.fullmatch(cell)]
    return min(examples, key=lambda cell: math.isfinite(cells.plain(cell, ".")), default=None)


def decimal_shown(values: Iterable[str]) -> str | None:
    """The decimal mark that these cells give away: 12,5 does, and 1,250 does not."""
    marked = (cell for cell in values if ("." in cell or "," in cell) and not _EITHER_MARK.fullmatch(cell))
    return _shown(map(cells.tidy, marked), cells.number, ".", ",")


def _shown(values: Iterable[str], read: Callable[[str, str], object], one: str, other: str) -> str | None:
    votes = ((read(cell, one) is not None) - (read(cell, other) is not None) for cell in values)
    lead = sum(islice(filter(None, votes), 3))
    return one if lead > 0 else other if lead < 0 else None


def read(
    coded: tuple[np.ndarray, list[str]], form: Format, missing: Collection[str], order: str | None = None
) -> Column:
    """The column that these `distinct` cells spell. `order` serves for dates that do not show their own."""
    codes, different = coded
    values = ["" if (tidy := cells.tidy(cell)) in missing else tidy for cell in different]
    if form.kind == "text":
        return Labels(codes, values).without(cells.NO_LABEL.difference(form.literal))
    if form.kind == "date" and not form.order:
        form.order = _shown((cell for cell in values if cell[4:5] != "-"), cells.moment, "dmy", "mdy") or order
    read_one, numbers = _number if form.kind == "number" else _days, np.full(len(values), np.nan, complex)
    for position, value in enumerate(values):
        try:
            if not cells.is_blank(value):
                numbers[position] = read_one(value, form)
        except ValueError as error:
            raise CellError(int(np.argmax(codes == position)), f"{quoted(value)} {error}") from None
    return (numbers if numbers.imag.any() else numbers.real)[codes]


def _number(cell: str, form: Format) -> complex:
    readings = {reading for mark in form.decimal or ".," if (reading := cells.number(cell, mark))}
    if len(readings) > 1:
        low, high = sorted(abs(value) for value, _ in readings)
        raise ValueError(f"could be {low:g} or {high:g}; say which with --decimal point or --decimal comma")
    for value, unit in readings:
        if unit != form.unit and unit in HOURS_IN and form.unit in HOURS_IN:
            return value * HOURS_IN[unit] / HOURS_IN[form.unit]
        if math.isfinite(value) and unit in ("", form.unit):
            if value and form.needs_unit and not unit:
                raise ValueError(f"lacks the column's unit, {form.unit}, so its size is in doubt; write the unit")
            return value
    if cell.lower().lstrip("+-") in ("inf", "infinity", "∞") or any(math.isinf(value) for value, _ in readings):
        raise ValueError(f"is infinite; {_OR_EMPTY}")
    if decimal_shown([cell]) not in (None, form.decimal):
        mark = "point" if form.decimal == "." else "comma"
        raise ValueError(f"is not a number with a decimal {mark}; correct it, or name the file's mark with --decimal")
    raise ValueError(f"is not a plain number{f' in {form.unit}' * bool(form.unit)}; {_OR_EMPTY}")


def _days(cell: str, form: Format) -> complex:
    orders = [form.order] if form.order else ["dmy"] if cell[4:5] == "-" else ["dmy", "mdy"]
    readings = {moment for order in orders if (moment := cells.moment(cell, order))}
    if len(readings) > 1:
        raise ValueError("could have the day or the month first; say which with --dates dmy or --dates mdy")
    for moment in readings:
        if form.unit == ZONE and not moment.tzinfo:
            raise ValueError("lacks a time zone, which the column's other times have; write it, as in +01:00")
        early = form.last_year and moment.year > form.last_year and str(moment.year) not in cell
        return cells.days(moment.replace(year=moment.year - 100) if early else moment)
    raise ValueError(f"is not a date like the others; {_OR_EMPTY}")
