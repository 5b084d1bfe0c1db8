"""A CSV or TSV file as blocks of rows.

Python turns the bytes into text, a block at a time. So every encoding and line end reads alike, memory does not grow
with the file, and DuckDB never sees the user's path.
"""

import re
import string
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import cycle
from pathlib import Path
from typing import TextIO

import duckdb

from symgrad.tables.options import Dialect
from symgrad.tables.reading import header, names
from symgrad.tables.reading.blocks import BLOCK_CELLS, FEWEST_ROWS, Block, Source
from symgrad.tables.reading.records import LONGEST_ROW, Lines

BLOCK_CHARACTERS = 12_000_000
_NO_HEADER = "if the file has no header, add --no-header, which calls its columns 1, 2, ..."


class DelimitedFile(Source):
    delimiter: str

    def __init__(
        self,
        path: Path,
        stream: TextIO,
        wanted: Sequence[str],
        dialect: Dialect,
        connection: duckdb.DuckDBPyConnection,
        folder: Path,
        helper: Executor,
    ) -> None:
        self.path, self.title, self.stream, self.labels = path, str(path), stream, dialect.label or ()
        self.connection, self.folder, self.helper = connection, folder, helper
        self.head = [self._line().removeprefix("\ufeff")]
        while len(self.head) < header.HEAD_LINES and sum(map(len, self.head[4:])) < LONGEST_ROW:
            if not (line := self._line()):
                break
            self.head.append(line)
        self.layout = found = header.find(self.head, wanted, headed=dialect.header is not False)
        if not found.header:
            raise ValueError(f"{path} is empty")
        if "\0" in self.head[max(0, found.lines - 1)]:
            raise ValueError(f"{path} is not a CSV, TSV or Parquet file; if it is text, name its --encoding")
        if found.is_data and dialect.header is None:
            row = f"{path}, line {found.lines}: {names.quoted(self.head[found.lines - 1].strip())}"
            raise ValueError(f"{row} looks like data; {_NO_HEADER} If these are the columns' names, add --header")
        if dialect.header is not False and (found.is_data or any(name.isdecimal() for name in wanted)):
            self.advice = f"; {_NO_HEADER}"
        self.delimiter, self.names = found.delimiter, names.header(found.header)
        self.expected_rows = self.short_rows = self.skipped_rows = 0

    def _line(self) -> str:
        line = self.stream.readline(LONGEST_ROW)
        if len(line) == LONGEST_ROW:
            raise ValueError(f"{self.path} has a line of over {LONGEST_ROW:,} characters")
        return line

    def notes(self) -> list[str]:
        notes = {
            f"Short rows of {self.path.name}, whose last cells count as empty": self.short_rows,
            f"Rows of empty cells at the end of {self.path.name}, which are skipped": self.skipped_rows,
        }
        return [f"{note}: {count:,}." for note, count in notes.items() if count]

    def blocks(self) -> Iterator[Block]:
        blocks = self._blocks()
        block = next(blocks, None)
        while block:
            following = self.helper.submit(next, blocks, None)  # is read while DuckDB parses this one
            if block.rows:
                yield block
            block = following.result()

    def _blocks(self) -> Iterator[Lines]:
        scratches = cycle([self.folder / "even.csv", self.folder / "odd.csv"])
        row_length = sum(map(len, self.head)) / len(self.head)
        size = min(BLOCK_CHARACTERS, int(BLOCK_CELLS * max(2, row_length / len(self.names))))
        size = max(size, int(min(FEWEST_ROWS * row_length, 4 * BLOCK_CHARACTERS)))
        line = first_line = self.layout.lines + 1
        text = self._read(size, "".join(self.head[self.layout.lines :]))
        self.expected_rows = int(1.1 * text.count("\n") * max(1, self.path.stat().st_size / (len(text) + 1))) + 1
        while text:
            following = self._read(size)
            if not following:
                text = self._trimmed(text)
                self._refuse_totals(text, line)
            block = Lines(text.encode(), line, self.title, self.layout, self.connection, next(scratches))
            block.may_hold_totals = line == first_line and not following
            self.short_rows += block.short_rows
            text, line = following, block.next_line
            yield block

    def _read(self, size: int, start: str = "") -> str:
        """About `size` more characters, to the end of a row: a line end inside quotes does not count."""
        parts = [start, self.stream.read(size), self._line()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        beyond = 0
        # The limit is for a lone quote, as in 5" disk, which opens nothing.
        while quotes % 2 and beyond < LONGEST_ROW and (line := self._line()):
            parts.append(line)
            quotes, beyond = quotes + line.count('"'), beyond + len(line)
        return "".join(parts)

    def _trimmed(self, text: str) -> str:
        """The last block without the rows of bare separators that spreadsheets add, and with a last line end."""
        filled = len(text.rstrip(string.whitespace + self.delimiter))
        last, *rest = text[filled:].split("\n") if filled else ["", *text.split("\n")]
        self.skipped_rows = sum(self.delimiter in row.strip(" ") or len(self.names) == 1 for row in rest[:-1])
        self.skipped_rows += bool(rest and self.delimiter in rest[-1].strip(" "))
        return f"{text[:filled]}{last}\n" if filled else ""

    def _refuse_totals(self, text: str, line: int) -> None:
        above, _, last = text.rstrip(f"\n {self.delimiter}").rpartition("\n")
        total = re.match(rf'\W*((?:grand )?(?:totals?|sum))[ :"]*[{self.delimiter}]', last, re.I)
        if above and total and f"\n{total[0]}" not in f"\n{above}" and total[1] not in self.labels:
            line += above.count("\n") + 1
            cure = f"remove it or, if it is data, add --label {total[1]!r}"
            raise ValueError(f"{self.path}, line {line}: this looks like a row of totals; {cure}")
