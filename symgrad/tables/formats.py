"""How a column is written: telling its kind from some of its cells, and reading the rest."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from symgrad.tables import cells
from symgrad.tables.columns import Column, Labels, distinct
from symgrad.tables.names import quoted

Kind = Literal["number", "date", "text"]


class CellError(Exception):
    """Carries a row of the block, and what is wrong with its cell."""


@dataclass
class Format:
    kind: Kind
    unit: str = ""
    decimal: str | None = None  # "." or ",", once the file has shown which
    order: str | None = None  # "dmy" or "mdy", likewise
    mixed: bool = False  # text, though many cells are numbers


def infer(sample: Sequence[str]) -> Format | None:
    """The format of a column with these different, tidy cells; None if they say nothing yet."""
    values = [cell for cell in sample if not cells.is_blank(cell)]
    if not values:
        return Format("text") if any(cell not in cells.NO_LABEL for cell in sample) else None
    numbers = [read for cell in values if (read := cells.number(cell, ".") or cells.number(cell, ","))]
    unit, count = max(Counter(unit for _, unit in numbers).items(), key=lambda item: item[1], default=("", 0))
    # 1a and 2a are labels; 1 kg and $2 are numbers.
    if _nearly_all(count, len(values)) and not (len(unit) == 1 and unit.isalpha() and count < 10):
        return Format("number", unit)
    dates = sum(cells.days(cell, "dmy") is not None or cells.days(cell, "mdy") is not None for cell in values)
    if _nearly_all(dates, len(values)):
        return Format("date")
    return Format("text", mixed=len(numbers) >= len(values) / 4)


def _nearly_all(count: int, total: int) -> bool:
    strays = total - count
    return count > strays and strays <= max(3, total / 10)


def decimal_shown(values: Iterable[str]) -> str | None:
    """The decimal mark that these cells give away: 12,5 does, and 1,250 does not."""
    return _shown([cell for cell in values if "." in cell or "," in cell], cells.number, ".", ",")


def _shown(values: Iterable[str], read: Callable[[str, str], object], one: str, other: str) -> str | None:
    lead = sum((read(cell, one) is not None) - (read(cell, other) is not None) for cell in values)
    return one if lead > 0 else other if lead < 0 else None


def read(texts: np.ndarray, form: Format, missing: frozenset[str], decimal: str | None, order: str | None) -> Column:
    """The column that `texts` spell. `decimal` and `order` serve where the column itself does not show them."""
    codes, different = distinct(texts)
    values = ["" if (tidy := cells.tidy(cell)) in missing else tidy for cell in different]
    if form.kind == "text":
        kept = np.array([value not in cells.NO_LABEL for value in values], dtype=bool)
        labels = [value for value, keep in zip(values, kept) if keep]
        return Labels(np.where(kept, np.cumsum(kept) - 1, -1)[codes], labels)
    if form.kind == "number":
        form.decimal = form.decimal or decimal_shown(values)
        read_one = partial(_number, unit=form.unit, decimal=form.decimal or decimal)
    else:
        form.order = form.order or _shown((cell for cell in values if cell[4:5] != "-"), cells.days, "dmy", "mdy")
        read_one = partial(_days, order=form.order or order)
    numbers = np.full(len(values), np.nan)
    for position, value in enumerate(values):
        try:
            if not cells.is_blank(value):
                numbers[position] = read_one(value)
        except ValueError as error:
            raise CellError(int(np.argmax(codes == position)), f"{quoted(value)} {error}") from None
    return numbers[codes]


def _number(cell: str, unit: str, decimal: str | None) -> float:
    readings = {reading for mark in decimal or ".," if (reading := cells.number(cell, mark))}
    if len(readings) > 1:
        low, high = sorted(abs(value) for value, _ in readings)
        raise ValueError(f"could be {low:g} or {high:g}; say which with --decimal point or --decimal comma")
    for value, written in readings:
        if written in ("", unit) and math.isfinite(value):
            return value
    if cell.lower().lstrip("+-") in ("inf", "infinity", "∞") or any(math.isinf(value) for value, _ in readings):
        raise ValueError("is infinite; correct it, or count it as empty with --missing")
    like = (
        f" in {unit}"
        if unit
        else f" with a decimal {'point' if decimal == '.' else 'comma'}"
        if _other(cell, decimal)
        else ""
    )
    raise ValueError(f"is not a plain number{like}; correct it, or count it as empty with --missing")


def _other(cell: str, decimal: str | None) -> bool:
    return decimal_shown([cell]) not in (None, decimal)


def _days(cell: str, order: str | None) -> float:
    orders = [order] if order else ["dmy"] if cell[4:5] == "-" else ["dmy", "mdy"]
    readings = {cells.days(cell, each) for each in orders} - {None}
    if len(readings) > 1:
        raise ValueError("could have the day or the month first; say which with --dates dmy or --dates mdy")
    for reading in readings:
        if reading is not None:
            return reading
    raise ValueError("is not a date like the others; correct it, or count it as empty with --missing")
