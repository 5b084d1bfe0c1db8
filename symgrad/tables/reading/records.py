"""Some lines of a text file as a grid of cells.

DuckDB reads all the numbers as one long column. Asked for a column each, it would spend its time and memory on the
columns of a wide table, however few the rows.
"""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np

from symgrad.tables.reading import names
from symgrad.tables.reading.blocks import Block
from symgrad.tables.reading.header import Layout

LONGEST_ROW = 1_000_000
# These stand for a cell's quotes, and for a line end or a separator between them. All three count as spaces.
QUOTE, BREAK, SEPARATOR = b"\x1d", b"\x1e", b"\x1f"
_NUMBERS = f"""SELECT TRY_CAST(unnest(string_split(line, $delimiter)) AS DOUBLE) AS x
    FROM read_csv($file, columns = {{line: 'VARCHAR'}}, delim = '\x01', quote = '', escape = '', new_line = '\\n',
    header = false, auto_detect = false, hive_partitioning = false,
    max_line_size = {2 * LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"""


@dataclass
class Lines(Block):
    """`data` is whole rows in UTF-8. It is brought to a line a row, and a separator between each two cells."""

    data: bytes
    first_line: int
    title: str
    layout: Layout
    connection: duckdb.DuckDBPyConnection
    scratch: Path

    def __post_init__(self) -> None:
        self.delimiter, self.width = self.layout.delimiter.encode(), len(self.layout.header)
        self.short_rows = 0
        self._numbers: dict[bytes, np.ndarray] = {}
        for stand_in in QUOTE, BREAK, SEPARATOR:
            self.data = self.data.replace(stand_in, b" ")
        if b'"' in self.data:
            self._unquote()
        if self.delimiter == b" ":
            self.data = b"\n".join(b" ".join(line.split()) for line in self.data.split(b"\n"))
        self.written = self.data  # with its blank lines
        outline = self.data.translate(None, bytes(set(range(256)) - {*self.delimiter, *b"\n"}))  # just the separators
        self.rows = outline.count(b"\n")
        self.next_line = self.first_line + self.rows + (self.data.count(BREAK) if BREAK in self.data else 0)
        if outline != (self.delimiter * (self.width - 1) + b"\n") * self.rows:
            self._square()
        self._write(b"", b"")  # as most files need it, and while DuckDB is busy with the block before

    def _unquote(self) -> None:
        """Only a quote that starts a cell opens anything: 5" disk is a label."""
        delimiter = self.layout.delimiter
        # A pattern that starts with the quote is found far faster, so spaces are allowed for only where there are any.
        padded = delimiter != " " and b' "' in self.data
        opening = rf'(?<![^{delimiter}\n]) *"' if padded else rf'"(?<![^{delimiter}\n]")'
        parts = re.split(rf'{opening}([^"]*+(?:""[^"]*+)*+)"(?= *[{delimiter}\n])'.encode(), self.data)
        inside = QUOTE.join(parts[1::2]).replace(b"\n", BREAK).replace(self.delimiter, SEPARATOR)
        parts[1::2] = inside.replace(b'""', b'"').split(QUOTE) if len(parts) > 1 else []
        self.data = QUOTE.join(parts)
        if unpaired := re.search(opening.encode(), self.data):
            line = self.first_line + sum(self.data.count(end, 0, unpaired.start()) for end in (b"\n", BREAK))
            raise ValueError(f"{self.title}, line {line}: its quotes do not pair up")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """Each row, and the number of its first line."""
        number = self.first_line
        for line in self.written.split(b"\n")[:-1]:
            if self.width == 1 or self.delimiter in line or line.strip():
                yield number, line
            number += 1 + line.count(BREAK)

    def _square(self) -> None:
        """Drop blank lines and empty cells beyond the last column, and add those that a row leaves out."""
        rows, short = [], []
        for number, line in self._lines():
            lacking = self.width - 1 - line.count(self.delimiter)
            if lacking < 0:
                kept, *beyond = line.rsplit(self.delimiter, -lacking)
                if b"".join(beyond).strip(b" \t" + QUOTE):
                    raise self._misfit(number, line)
                line = kept
            elif lacking > (not self.layout.header[-1]):
                # Between spaces an empty cell leaves no trace, so it could have been any.
                if 2 * lacking >= self.width or self.delimiter == b" ":
                    raise self._misfit(number, line)
                short.append((number, line))
            rows.append(line + self.delimiter * lacking + b"\n")
        # Some programs always leave out last cells that are empty. One short row of numbers has lost a cell anywhere.
        if len(short) == 1 and self.layout.ends_in_numbers:
            raise self._misfit(*short[0])
        self.data, self.rows, self.short_rows = b"".join(rows), len(rows), len(short)

    def _misfit(self, number: int, line: bytes) -> ValueError:
        count, shown = line.count(self.delimiter) + 1, names.quoted(self._text(line.replace(QUOTE, b'"')))
        usual = f"the header has {self.width}" if self.layout.lines else f"other rows have {self.width}"
        return ValueError(f"{self.title}, line {number}: {shown} has {count} cell{'s' * (count > 1)}, but {usual}")

    def _text(self, data: bytes) -> str:
        return data.replace(SEPARATOR, self.delimiter).decode()

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each cell starts and ends, by column and row."""
        data = np.frombuffer(self.data, np.uint8)
        edges = np.append(-1, np.flatnonzero((data == self.delimiter[0]) | (data == ord("\n"))))
        return (edges[:-1] + 1).reshape(-1, self.width).T, edges[1:].reshape(-1, self.width).T

    def texts(self, positions: Sequence[int], rows: Sequence[np.ndarray] | None = None) -> Iterator[list[str]]:
        for k, position in enumerate(positions):
            starts, ends = (edges[position][... if rows is None else rows[k]].tolist() for edges in self._edges)
            data = self.data
            yield self._text(b"\n".join([data[i:j] for i, j in zip(starts, ends)])).split("\n")[: len(starts)]

    def verbatim(self, positions: Sequence[int]) -> Iterator[list[str]]:
        quote, line_end = QUOTE.decode(), BREAK.decode()
        for cells in self.texts(positions):
            yield [cell.split(quote)[1].replace(line_end, "\n") if quote in cell else cell for cell in cells]

    def numbers(self, positions: Sequence[int], decimal: str | None) -> list[np.ndarray]:
        if not positions:
            return []
        comma = SEPARATOR if self.delimiter == b"," else b","
        spoilt = b"." * (decimal != "." and b"." in self.data)
        point = comma * (decimal == "," and comma in self.data)
        if spoilt + point not in self._numbers:
            self._numbers[spoilt + point] = self._cast(spoilt, point)
        return [self._numbers[spoilt + point][position] for position in positions]

    def _write(self, spoilt: bytes, point: bytes) -> None:
        """A cell that holds `spoilt` is to be no number, and `point` is a decimal mark."""
        data = self.data.replace(b"+-", b"!") if b"+" in self.data else self.data  # DuckDB would read +-1, and 1_2
        for old, new in (b"_", b"!"), (b"\x01", b"!"), (spoilt, b"!"), (point, b"."), (QUOTE, b"\v"):
            data = data.replace(old, new) if old else data
        self.scratch.write_bytes(data.replace(b"\n", b"\v\n") if self.width == 1 else data)  # so that no line is blank

    def _cast(self, spoilt: bytes, point: bytes) -> np.ndarray:
        """All cells as numbers, by column and row."""
        if spoilt or point or self._numbers:
            self._write(spoilt, point)
        values = {"file": glob.escape(str(self.scratch)), "delimiter": self.layout.delimiter}
        try:
            cast = self.connection.execute(_NUMBERS, values).fetchnumpy()["x"]
        except duckdb.InvalidInputException as error:
            raise ValueError(f"cannot read {self.title}: {str(error).splitlines()[0]}") from None
        numbers = np.ma.filled(cast, np.inf).reshape(self.rows, self.width).T.copy()
        if np.ma.is_masked(cast):
            numbers[np.equal(*self._edges)] = np.nan
        return numbers

    def place(self, row: int) -> str:
        return f"{self.title}, line {[number for number, _ in self._lines()][row]}"
