"""Finding the separator and the header in the first lines of a text file."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise, zip_longest

from symgrad.tables.reading.cells import is_blank, is_date, number, tidy

HEAD_LINES = 100
MOST_TITLE_LINES = 50
DELIMITERS = ",;\t| "  # a space stands for any run of them


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    lines: int  # up to and including the header
    is_data: bool = False  # the header looks like the rows below it
    ends_in_numbers: bool = False


def find(head: Sequence[str], wanted: Sequence[str], headed: bool) -> Layout:
    """The likeliest header. A title may mention a wanted column too, but it is not as wide as the rows below it."""
    known = {tidy(name).casefold() for name in wanted if headed}
    candidates = [candidate for delimiter in DELIMITERS for candidate in _candidates(head, delimiter, known)]
    if not candidates:
        return Layout(",", [], 0)
    best = max(candidates, key=lambda candidate: candidate[0])[1]
    lines = head[best.lines * headed :]
    rows = [row for row, _ in _rows(lines, best.delimiter) if any(row)]
    if not headed:
        widths = [len(row) for row in rows] or [len(best.header)]
        best = Layout(best.delimiter, [str(k + 1) for k in range(max(widths[0], max(widths, key=widths.count)))], 0)
    elif _names_its_rows(best.header, rows, all(line.startswith('"') for line in lines[:1])):
        best = replace(best, header=["", *best.header])
    elif len(best.header) == 1 and "," in "".join(lines) and all(number(",".join(row), ",") for row in rows):
        best = replace(best, delimiter=";")  # a single column has none to show that its commas are decimal
    last = [row[-1] for row in rows if len(row) == len(best.header)]
    is_data = headed and _is_data(best.header, [row for row in rows if row != best.header], known)
    return replace(best, is_data=is_data, ends_in_numbers=_column_kind(last) is not None)


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and how many lines have been read with it."""
    stripped = (line.strip() for line in lines)
    reader = csv.reader(stripped if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):  # a long line is one huge field under the wrong delimiter
        for row in reader:
            yield list(map(str.strip, row)), reader.line_num


def _candidates(head: Sequence[str], delimiter: str, known: set[str]) -> Iterator[tuple[tuple, Layout]]:
    rows = []
    for start, line in enumerate(head):
        # Each line is a fresh start, so that a lone quote in a title does not swallow the header.
        if line.strip(f' \n"{delimiter}'):
            rows += [Layout(delimiter, row, start + read) for row, read in islice(_rows(head[start:], delimiter), 1)]
    if delimiter == " " and rows and rows[0].header[:1] == ["#"]:  # as NumPy writes a header
        rows[0] = replace(rows[0], header=rows[0].header[1:])
    widths = Counter(len(row.header) for row in rows)
    for position, row in enumerate(rows[:MOST_TITLE_LINES]):
        width, filled = len(row.header), [tidy(cell).casefold() for cell in row.header if cell]
        # A row of data may hold a wanted name too, as when the user names a label in place of its column.
        above = [len(other.header) == width and _full(other) for other in rows[max(0, position - 3) : position]]
        is_data = above == [True] * 3 or (above[-1:] == [True] and any(number(cell, ".") for cell in filled))
        usual = widths[width] > len(rows) / 2 and all(len(below.header) == width for below in rows[position + 1 :][:1])
        # Any prose has spaces, so they separate only in rows of about one width that have no other separator.
        prose = widths[width] + widths[width + 1] <= len(rows) / 2 or set(head[row.lines - 1]) & set(DELIMITERS[:-1])
        if delimiter != " " or not prose:
            # Cut at its commas, 1,5;2,5 would leave the cell 5;2.
            clean = all(_kind(cell) or not set(cell) & set(DELIMITERS[:-1]) for cell in row.header[:20])
            split = (len(filled) > 1, usual and width > 1, delimiter != " ", _full(row), -row.lines, clean, width)
            yield (not is_data, len(known.intersection(filled)), split), row


def _full(row: Layout) -> bool:
    return sum(map(bool, row.header)) > max(1, len(row.header) / 2)


def _names_its_rows(header: list[str], rows: list[list[str]], quoted: bool) -> bool:
    """R starts each row with its name or number, and gives that column no cell in the header."""
    if {len(row) for row in rows} != {len(header) + 1} or not any(row[-1] for row in rows):
        return False
    first = [row[0] for row in rows]
    counted = len(rows) > 2 and all(map(str.isdecimal, first)) and first == sorted(first, key=float)
    return len(set(first)) == len(first) and (quoted or counted or not any(map(_kind, first)))


def _kind(cell: str) -> tuple[str, str] | None:
    """That of a number, with its unit, or of a date."""
    read = number(cell, ".") or number(cell, ",")
    return ("number", read[1]) if read else ("date", "") if is_date(cell) else None


def _column_kind(cells: Sequence[str]) -> tuple[str, str] | None:
    kinds = [_kind(cell) for cell in islice((cell for cell in cells if not is_blank(cell)), 3)]
    return max(kinds, key=kinds.count, default=None)


def _is_data(first: list[str], rows: list[list[str]], known: set[str]) -> bool:
    """Whether the cells of the first row are like those below them: numbers over numbers, or labels that recur."""
    columns = list(zip_longest(*rows, fillvalue=""))
    alike = unlike = recurring = 0
    for cell, column in zip_longest(first, columns[: len(first)], fillvalue=""):
        kind, below = _kind(cell), _column_kind(column)
        if kind and below in (kind, None):
            alike += below is not None or all(map(is_blank, column))
        elif below and tidy(cell).casefold() in known:
            return False
        elif not is_blank(cell):
            unlike += below is not None
            recurring += cell in column
    return (alike > unlike and not _is_a_series(first, columns, known)) or recurring > len(first) / 2


def _is_a_series(first: list[str], columns: list[tuple[str, ...]], known: set[str]) -> bool:
    """Whether the wanted names are among ones like 2019, 2020, 2021, or like pandas' 0, 1, 2 over fractions."""
    if not known or not known <= {cell.casefold() for cell in first}:
        return False
    numbered = {k: int(cell) for k, cell in enumerate(first[: len(columns)]) if cell.isdecimal() and len(cell) < 10}
    steps = {after - before for before, after in pairwise(numbered.values())}
    if len(numbered) < 3 or len(steps) > 1 or min(steps) < 1 or sum(map(bool, map(_kind, first))) > len(numbered):
        return False
    return any(all(len(cell) != len(first[k]) or not cell.isdecimal() for cell in columns[k]) for k in numbered)
