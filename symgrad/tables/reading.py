"""Reading a file's columns, a block of rows at a time or whole."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from symgrad.tables import cells, database, formats, names
from symgrad.tables.columns import Column, Growing, Labels, narrowed
from symgrad.tables.database import Block
from symgrad.tables.delimited import DelimitedFile
from symgrad.tables.formats import Format
from symgrad.tables.options import Dialect
from symgrad.tables.parquet import ParquetFile

MOST_COLUMNS = 20_000
LONG_BLOCK = 10_000
_MARKS = {"point": ".", "comma": ",", None: None}


@contextmanager
def opened(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator["Reader"]:
    """A reader of the file, whose header is the row that holds the `wanted` names."""
    with path.open("rb") as raw, database.connect() as connection, tempfile.TemporaryDirectory() as folder:
        start, encoding = raw.peek(5), dialect.encoding or "utf-8"
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError(f"{path} is a spreadsheet or an archive; save its table as CSV")
        if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and path.suffix.lower() == ".parquet"):
            yield Reader(ParquetFile(path, connection), dialect)
            return
        try:
            stream = io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if start.startswith(b"\x1f\x8b") else raw, encoding)
        except LookupError:
            raise ValueError(f"there is no encoding called {encoding!r}; try cp1252 or utf-16") from None
        try:
            with ThreadPoolExecutor(1) as helper:
                yield Reader(DelimitedFile(path, stream, wanted, connection, Path(folder), helper), dialect)
        except UnicodeEncodeError:  # from the caller's block, and no fault of the file
            raise
        except UnicodeError:
            cure = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            raise ValueError(f"{path} is not {encoding} text; {cure}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"cannot unpack {path}: {error}") from None


class Reader:
    """`formats` holds what has been learnt of each column so far, and `samples` some of its cells as written."""

    def __init__(self, file: DelimitedFile | ParquetFile, dialect: Dialect) -> None:
        if len(file.names) > MOST_COLUMNS:
            raise ValueError(f"{file.path} has {len(file.names):,} columns; the limit is {MOST_COLUMNS:,}")
        self.file, self.dialect, self.names = file, dialect, file.names
        self.missing = frozenset(map(cells.tidy, dialect.missing or ()))
        self.formats: dict[str, Format] = {}
        self.samples: dict[str, list[str]] = {}
        self.identifiers: list[str] = []
        self.strict = True  # until a cell has failed a strict cast

    def find(self, wanted: Sequence[str]) -> dict[str, int]:
        return names.find(wanted, self.names, str(self.file.path))

    def whole(
        self, inputs: Sequence[str], target: str, known: Mapping[str, Format], keep: Collection[str] = ()
    ) -> dict[str, Column]:
        """All rows of `blocks`, with the inputs in as little memory as keeps their values apart.

        Text that never repeats in a long first block goes to `identifiers` unread, unless it is `known` or to `keep`.
        """
        growing: dict[str, Growing] = {}
        for block in self.blocks([*inputs, target], known, target):
            if not growing:
                optional = (name for name in inputs if name not in known and name not in keep)
                self.identifiers = [name for name in optional if _never_repeats(block[name])]
                growing = {name: Growing(self.file.expected_rows) for name in block if name not in self.identifiers}
            for name, each in growing.items():
                column = block[name]
                exact = name in self.formats and (name == target or self.formats[name].kind == "date")
                each.add(column if exact or isinstance(column, Labels) else narrowed(column))
        if not growing or not growing[target].rows:
            raise ValueError(f"{self.file.path} has a header but no rows")
        return {name: each.column() for name, each in growing.items()}

    def blocks(
        self, wanted: Sequence[str], known: Mapping[str, Format], target: str | None = None
    ) -> Iterator[dict[str, Column]]:
        """The wanted columns of each block. Those not `known` get their format from the first block with a value."""
        positions = self.find(wanted)
        typed = [name for name in wanted if positions[name] in self.file.numeric]
        given = {name: Format("number") for name in typed} | dict(known)
        # The kind and unit hold for any file. This one may write its decimals and dates another way.
        self.formats = {name: self._settled(form, positions[name]) for name, form in given.items()}
        unsampled = {name: position for name, position in positions.items() if name not in typed or name == target}
        for block in self.file.blocks(examples=target is not None):
            positions = {name: position for name, position in positions.items() if name not in self.identifiers}
            self._learn(block, unsampled)
            yield self._columns(block, positions, known)

    def _settled(self, form: Format, position: int) -> Format:
        decimal = "." if position in self.file.numeric else _MARKS[self.dialect.decimal]
        return replace(form, decimal=decimal, order=self.dialect.dates)

    def _learn(self, block: Block, unsampled: dict[str, int]) -> None:
        for (name, position), sample in zip(list(unsampled.items()), block.samples(list(unsampled.values()))):
            values = self.samples[name] = [value for value in map(cells.tidy, sample) if value not in self.missing]
            if name not in self.formats:
                if not (inferred := formats.infer(values)):
                    continue
                self.formats[name] = self._settled(inferred, position)
            if (form := self.formats[name]).kind == "number":
                form.decimal = form.decimal or formats.decimal_shown(values)
            del unsampled[name]

    def _fetch(self, block: Block, positions: dict[str, int], marks: dict[str, str | None]) -> dict[str, np.ndarray]:
        """Numbers for the columns that have a decimal mark, and text for the others."""
        select = [
            block.number(i, marks[name], self.strict) if name in marks else database.text(i)
            for name, i in positions.items()
        ]
        try:
            return dict(zip(positions, block.fetch(select)))
        except duckdb.ConversionException:
            if not self.strict:
                raise
        self.strict = False
        return self._fetch(block, positions, marks)

    def _columns(self, block: Block, positions: dict[str, int], known: Mapping[str, Format]) -> dict[str, Column]:
        numeric = {name: form for name, form in self.formats.items() if form.kind == "number"}
        shown = {form.decimal for form in numeric.values()} - {None}
        decimal = shown.pop() if len(shown) == 1 else None
        # 1.250 is a fraction unless something hints at decimal commas, as semicolons do.
        likely = decimal or (None if self.file.delimiter == ";" else ".")
        marks = {name: form.decimal or likely for name, form in numeric.items()}
        fetched = self._fetch(block, positions, marks)
        odd = [name for name in marks if np.isinf(fetched[name]).any()]
        odd_texts = block.fetch([database.not_number(positions[name], marks[name]) for name in odd])

        def read(name: str, texts: np.ndarray) -> Any:
            # A column that has shown no value yet is read as numbers, all missing.
            form = self.formats.get(name) or Format("number")
            try:
                return formats.read(texts, form, self.missing, decimal, known[name].order if name in known else None)
            except formats.CellError as error:
                row, fault = error.args
                labels = "" if name in known else " (for a column of labels, use --categories)"
                raise ValueError(f"{block.place(row)}, column {names.quoted(name)}: {fault}{labels}") from None

        for name, texts in zip(odd, odd_texts):
            fetched[name] = np.where(np.isinf(fetched[name]), read(name, texts), fetched[name])
        if codes := [number[0] for cell in self.missing if (number := cells.number(cell, "."))]:  # such as -999
            fetched |= {name: np.where(np.isin(fetched[name], codes), np.nan, fetched[name]) for name in marks}
        return {name: column if name in marks else read(name, column) for name, column in fetched.items()}


def _never_repeats(column: Column) -> bool:
    return isinstance(column, Labels) and len(column.labels) == len(column) >= LONG_BLOCK
