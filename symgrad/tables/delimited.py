"""A CSV or TSV file as blocks of rows.

Python turns the bytes into text, and DuckDB parses a block of it at a time from a scratch file. So every encoding
and line end reads alike, memory does not grow with the file, and DuckDB never sees the user's path.
"""

import csv
import glob
import io
import re
import string
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np

from symgrad.tables import layout, names
from symgrad.tables.database import BLOCK_CELLS, Block

BLOCK_CHARACTERS = 12_000_000
LONGEST_ROW = 1_000_000
_TOTAL = re.compile(r'\W*(?:grand )?(?:totals?|sum)[ :"]*[,;\t|]', re.I)


class DelimitedFile:
    numeric: frozenset[int] = frozenset()

    def __init__(
        self,
        path: Path,
        stream: TextIO,
        wanted: Sequence[str],
        connection: duckdb.DuckDBPyConnection,
        folder: Path,
        helper: Executor,
    ) -> None:
        self.path, self.stream, self.connection, self.folder, self.helper = path, stream, connection, folder, helper
        self.head = [line for _ in range(layout.HEAD_LINES) if (line := self._line())]
        if self.head:
            self.head[0] = self.head[0].removeprefix("\ufeff")
        self.layout = layout.find(self.head, wanted)
        if not self.layout.header:
            raise ValueError(f"{path} is empty")
        if any("\0" in cell for cell in self.layout.header):
            raise ValueError(f"{path} is not a CSV, TSV or Parquet file; if it is text, name its --encoding")
        self.delimiter, self.names = self.layout.delimiter, names.header(self.layout.header)
        self.expected_rows = 0

    def _line(self) -> str:
        line = self.stream.readline(LONGEST_ROW)
        if len(line) == LONGEST_ROW:
            raise ValueError(f"{self.path} has a line of over {LONGEST_ROW:,} characters")
        return line

    def blocks(self, examples: bool) -> Iterator[Block]:
        """If the rows are `examples` to learn from, a last row of totals is refused."""
        blocks = self._blocks(examples)
        block = next(blocks, None)
        while block:
            following = self.helper.submit(next, blocks, None)  # is read while DuckDB parses this one
            yield block
            block = following.result()

    def _blocks(self, examples: bool) -> Iterator[Block]:
        scratches = cycle([self.folder / "even.csv", self.folder / "odd.csv"])
        cell_length = sum(map(len, self.head)) / len(self.head) / len(self.names)
        size = min(BLOCK_CHARACTERS, int(BLOCK_CELLS * max(2, cell_length)))
        line = self.layout.lines + 1
        text = self._read(size, "".join(self.head[self.layout.lines :]))
        self.expected_rows = int(1.1 * text.count("\n") * max(1, self.path.stat().st_size / (len(text) + 1))) + 1
        while text:
            following = self._read(size)
            if not following:
                # Spreadsheets end a file with rows of bare separators.
                filled = len(text.rstrip(string.whitespace + self.delimiter))
                text = text[: text.find("\n", filled) + 1 or None] if filled else ""
                if examples:
                    self._refuse_totals(text, line)
            yield _Lines(self, text, line, next(scratches))
            line += text.count("\n") if following else 0
            text = following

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

    def _refuse_totals(self, text: str, line: int) -> None:
        above, _, last = text.rstrip(f"\n {self.delimiter}").rpartition("\n")
        if above and (total := _TOTAL.match(last)) and f"\n{total[0]}" not in f"\n{above}":
            line += above.count("\n") + 1
            raise ValueError(f"{self.path}, line {line}: this looks like a row of totals; remove it")


@dataclass
class _Lines(Block):
    file: DelimitedFile
    text: str
    first_line: int
    scratch: Path

    def __post_init__(self) -> None:
        # DuckDB would take a quote after two spaces for part of the cell.
        if '"' in self.text and '  "' in self.text:
            self._write_tidily()
        else:
            self.scratch.write_text(self.text, encoding="utf-8", newline="")

    def _write_tidily(self) -> None:
        with self.scratch.open("w", encoding="utf-8", newline="") as scratch:
            writer = csv.writer(scratch, delimiter=self.file.delimiter, lineterminator="\n")
            writer.writerows(cells for _, cells in self._rows())

    def query(self, select: str) -> dict[str, np.ndarray]:
        try:
            return self._query(select)
        except duckdb.InvalidInputException:
            self._write_tidily()  # this forgives a line of spaces, and names the line of any other fault
        try:
            return self._query(select)
        except duckdb.InvalidInputException as error:
            raise ValueError(f"cannot read {self.file.path}: {str(error).splitlines()[0]}") from None

    def _query(self, select: str) -> dict[str, np.ndarray]:
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.file.names)))
        sql = f"""SELECT {select} FROM read_csv($file, columns = {{{columns}}}, delim = $delimiter, quote = '"',
            escape = '"', new_line = '\\n', header = false, auto_detect = false, hive_partitioning = false,
            max_line_size = {LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"""
        values = {"file": glob.escape(str(self.scratch)), "delimiter": self.file.delimiter}
        return self.file.connection.execute(sql, values).fetchnumpy()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line number and its cells."""
        delimiter, width = self.file.delimiter, len(self.file.names)
        text = re.sub(f'" +(?=[{delimiter}\n]|$)', '"', self.text)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        line = self.first_line
        try:
            for cells in reader:
                if len(cells) > 1 or "".join(cells).strip() or width == 1:
                    cells += [""] * (len(cells) < width and not self.file.layout.header[-1].strip())
                    if any(map(str.strip, cells[width:])) or (width > 1 and len(cells) < width):
                        counts = f"{len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
                        raise ValueError(
                            f"{self.file.path}, line {line}: {names.quoted(delimiter.join(cells))} has {counts}"
                        )
                    yield line, cells[:width] or [""]
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise ValueError(f"{self.file.path}, line {line}: its quotes do not pair up ({error})") from None

    def place(self, row: int) -> str:
        return f"{self.file.path}, line {next(islice(self._rows(), row, None))[0]}"
