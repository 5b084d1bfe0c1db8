"""Finding the separator and the header in the first lines of a text file."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from symgrad.tables.cells import number, tidy

HEAD_LINES = 100
MOST_TITLE_LINES = 50
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    lines: int  # up to and including the header


def find(head: Sequence[str], wanted: Sequence[str]) -> Layout:
    """The likeliest header. A title may mention a wanted column too, but it is not as wide as the rows below it."""
    known = {tidy(name).casefold() for name in wanted}
    candidates = [candidate for delimiter in DELIMITERS for candidate in _candidates(head, delimiter, known)]
    return max(candidates, key=lambda candidate: candidate[0], default=((), Layout(",", [], 0)))[1]


def _candidates(head: Sequence[str], delimiter: str, known: set[str]) -> Iterator[tuple[tuple, Layout]]:
    rows = []
    for start, line in enumerate(head):
        # Each line is a fresh start, so that a lone quote in a title does not swallow the header.
        reader = csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a long line is one huge field under the wrong delimiter
            if line.strip(f' \n"{delimiter}'):
                rows.append(Layout(delimiter, [cell.strip() for cell in next(reader)], start + reader.line_num))
    widths = Counter(len(row.header) for row in rows)
    for position, row in enumerate(rows[:MOST_TITLE_LINES]):
        width, filled = len(row.header), [tidy(cell).casefold() for cell in row.header if cell]
        # A row of data may hold a wanted name too, as when the user names a label in place of its column.
        above = [_full(other) and len(other.header) == width for other in rows[max(0, position - 3) : position]]
        is_data = above == [True] * 3 or (above[-1:] == [True] and any(number(cell, ".") for cell in filled))
        usual = widths[width] > len(rows) / 2 and all(len(below.header) == width for below in rows[position + 1 :][:1])
        named = len(known.intersection(filled))
        yield (not is_data, named, len(filled) > 1, usual and width > 1, _full(row), -row.lines, width), row


def _full(row: Layout) -> bool:
    return sum(map(bool, row.header)) > max(1, len(row.header) / 2)
