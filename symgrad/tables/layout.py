"""Finding the separator and the header in the first lines of a text file."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from symgrad.tables.cells import tidy

HEAD_LINES = 100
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
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # a long line is one huge field under the wrong delimiter
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((cells, reader.line_num))
    widths = Counter(len(cells) for cells, _ in rows)
    for cells, lines in rows:
        filled = [tidy(cell).casefold() for cell in cells if cell.strip()]
        named = len(known.intersection(filled))
        usual = widths[len(cells)] > len(rows) / 2
        likelihood = (named, len(filled) > 1, usual, len(filled) > len(cells) / 2, -lines, len(cells))
        yield likelihood, Layout(delimiter, cells, lines)
