"""Reading a file's columns, a block of rows at a time or whole."""

import gzip
import io
import random
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.tables.options import Dialect
from symgrad.tables.reading import cells, database, formats, identifiers, names
from symgrad.tables.reading.blocks import Block, Source
from symgrad.tables.reading.columns import Column, Growing, Labels, distinct, narrowed
from symgrad.tables.reading.delimited import DelimitedFile
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.frames import Frame, Table
from symgrad.tables.reading.parquet import ParquetFile

MOST_COLUMNS = 20_000
LONG_BLOCK = 10_000
SAMPLE = 200
_MARKS = {"point": ".", "comma": ",", None: None}


@contextmanager
def opened(path: Table, wanted: Sequence[str], dialect: Dialect) -> Iterator["Reader"]:
    """A reader of the table. A file's header is the row that holds the `wanted` names."""
    if isinstance(path, Frame):
        yield Reader(path, dialect)
        return
    with path.open("rb") as raw, database.connected() as connection, tempfile.TemporaryDirectory() as folder:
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
                yield Reader(DelimitedFile(path, stream, wanted, dialect, connection, Path(folder), helper), dialect)
        except UnicodeEncodeError:  # from the caller's block, and no fault of the file
            raise
        except UnicodeError:
            cure = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            raise ValueError(f"{path} is not {encoding} text; {cure}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"cannot unpack {path}: {error}") from None


class Reader:
    """`formats` holds what has been learnt of each column so far, and `sample` some of the target's cells.

    A column that is given `limits` must hold whole numbers from 0 to below its limit.
    """

    def __init__(self, file: Source, dialect: Dialect) -> None:
        if len(file.names) > MOST_COLUMNS:
            raise ValueError(f"{file.title} has {len(file.names):,} columns; the limit is {MOST_COLUMNS:,}")
        self.file, self.dialect, self.names = file, dialect, file.names
        self.missing = frozenset(map(cells.tidy, dialect.missing or ()))
        self.formats: dict[str, Format] = {}
        self.known: Mapping[str, Format] = {}
        self.positions: dict[str, int] = {}
        self.sample: list[str] = []
        self.identifiers: list[str] = []
        self.limits: Mapping[str, int] = {}
        self.copied: dict[int, list[str]] = {}  # for any positions put here, the latest block's cells

    def find(self, wanted: Sequence[str]) -> dict[str, int]:
        return names.find(wanted, self.names, self.file.title, self.file.advice)

    def whole(
        self, inputs: Sequence[str], target: str, known: Mapping[str, Format], keep: Collection[str] = ()
    ) -> dict[str, Column]:
        """All rows of `blocks`, with the inputs in as little memory as keeps their values apart.

        Text that never repeats in a long first block goes to `identifiers` unread, unless it is `known` or to `keep`.
        """
        growing: dict[str, Growing] = {}
        for block in self.blocks([*inputs, target], known, target, keep):
            if not growing:
                optional = (name for name in inputs if name not in known and name not in keep)
                self.identifiers = [name for name in optional if _never_repeats(block[name])]
                growing = {name: Growing(self.file.expected_rows) for name in block if name not in self.identifiers}
            for name, each in growing.items():
                column = block[name]
                exact = isinstance(column, Labels) or name == target or self.formats[name].kind == "date"
                each.add(column if exact else narrowed(column))  # type: ignore[arg-type]
        if not growing:
            raise ValueError(f"{self.file.title} has a header but no rows")
        return {name: each.column() for name, each in growing.items()}

    def blocks(
        self, wanted: Sequence[str], known: Mapping[str, Format], target: str | None = None, keep: Collection[str] = ()
    ) -> Iterator[dict[str, Column]]:
        """The wanted columns of each block. Those not `known` get their format from the first block with a value."""
        self.positions, self.known, timed = self.find(wanted), known, self.file.timed
        given = {name: Format("number") for name in wanted if self.positions[name] in self.file.numeric}
        given |= {name: formats.of_type(timed[i]) for name, i in self.positions.items() if i in timed} | dict(known)
        # The kind and unit hold for any file. This one may show that it writes its decimals and dates another way.
        self.formats = {name: self._settled(name, form) for name, form in given.items()}
        for block in self.file.blocks():
            for name in self.identifiers:
                self.positions.pop(name, None)
            if target and target not in known and all(map(cells.is_blank, self.sample)):
                self.sample = self.sampled(next(block.texts([self.positions[target]])))
            self._learn_kinds(block, keep)
            self._learn_decimals(block)
            columns = self._columns(block)
            if block.may_hold_totals and (row := _row_of_totals(columns, self.formats)):
                cure = "remove it or, if it is data, move it up"
                raise ValueError(f"{block.place(row)}: this looks like a row of totals; {cure}")
            self._check_limits(block, columns)
            self.copied = dict(zip(self.copied, block.verbatim(list(self.copied))))
            yield columns

    def _check_limits(self, block: Block, columns: Mapping[str, Any]) -> None:
        for name, limit in self.limits.items():
            values = columns[name]
            if (bad := (values < 0) | (values >= limit) | (values != np.floor(values))).any():
                row = int(bad.argmax())
                cell = "an empty cell" if np.isnan(values[row]) else f"{values[row]:.15g}"
                fault = f"the network looks it up, so it must be a whole number from 0 to {limit - 1:,}, not {cell}"
                raise ValueError(f"{block.place(row)}, column {names.quoted(name)}: {fault}")

    def _settled(self, name: str, form: Format) -> Format:
        decimal = (
            "."
            if self.positions[name] in self.file.numeric or self._is_timed(name, form)
            else _MARKS[self.dialect.decimal]
        )
        return replace(form, decimal=decimal, order=self.dialect.dates, delimiter=self.file.delimiter)

    def _at(self, chosen: Iterable[str]) -> list[int]:
        return [self.positions[name] for name in chosen]

    def sampled(self, texts: list[str]) -> list[str]:
        """Some of a column's different cells, drawn from the whole block, and the same on every run."""
        different = list(dict.fromkeys(texts))
        if len(different) > SAMPLE:
            different = random.Random(0).sample(different, SAMPLE)
        return [cell for cell in map(cells.tidy, different) if cell not in self.missing]

    def _odd(self, block: Block, numbers: Mapping[str, np.ndarray], most: int | None = None) -> dict[str, list[str]]:
        """The cells that need a closer look, for each column that has any."""
        odd = {name: np.flatnonzero(mask)[:most] for name, each in numbers.items() if (mask := np.isinf(each)).any()}
        return dict(zip(odd, block.texts(self._at(odd), list(odd.values()))))

    def _numbers(self, block: Block, chosen: Sequence[str], decimal: str | None) -> dict[str, np.ndarray]:
        return dict(zip(chosen, block.numbers(self._at(chosen), decimal)))

    def _learn_kinds(self, block: Block, keep: Collection[str]) -> None:
        fresh = [name for name in self.positions if name not in self.formats]
        for decimal in ".,":  # plain numbers and gaps need no look at each cell
            numbers = self._numbers(block, fresh, decimal)
            numbers = {name: each for name, each in numbers.items() if np.isfinite(each).any()}
            odd = self._odd(block, numbers)
            for name in numbers:
                if all(cells.is_blank(cells.tidy(cell)) for cell in set(odd.get(name, ()))):
                    self.formats[name] = self._settled(name, Format("number"))
            fresh = [name for name in fresh if name not in self.formats]
        for name, texts in zip(fresh, block.texts(self._at(fresh))):
            if not (form := formats.infer(sample := self.sampled(texts))):
                continue
            self.formats[name] = self._settled(name, form)
            doubtful = form.kind == "text" and name not in keep and not identifiers.named_so(name)
            if doubtful and (cell := formats.unread_amount(sample, len(texts))):
                fault = "seems to be an amount or a time, but is not written as a plain number or a date"
                cure = "rewrite the column, leave it out with --ignore, or take it for labels with --categories"
                row = list(map(cells.tidy, texts)).index(cell)
                raise ValueError(f"{block.place(row)}, column {names.quoted(name)}: {cell!r} {fault}; {cure}")

    def _learn_decimals(self, block: Block) -> None:
        """A mark is settled before the first cell that has one is read, so that all blocks read a cell alike."""
        numeric = {name: form for name, form in self.formats.items() if form.kind == "number"}
        unsettled = [name for name, form in numeric.items() if not form.decimal]
        if not unsettled:
            return
        numbers = self._numbers(block, unsettled, None)
        for most in (8, None):  # a few cells usually show it
            odd = self._odd(block, {name: each for name, each in numbers.items() if not numeric[name].decimal}, most)
            for name, texts in odd.items():
                numeric[name].decimal = formats.decimal_shown(texts)
        shown = {name: form.decimal for name, form in numeric.items() if form.decimal}
        earlier = {name: self._earlier_mark(form) for name, form in self.known.items() if form.kind == "number"}
        # Next to the column itself count the columns that have changed since training, and then training.
        spelt = (name for name in shown if self.positions[name] not in self.file.numeric)
        changed = _only(shown[name] for name in spelt if shown[name] != earlier.get(name))
        usual = _only(shown.values()) or _only(earlier.values())
        for name in unsettled:
            # 1.250 is a fraction unless something hints at decimal commas, as semicolons do.
            written = "".join(odd.get(name, ()))
            likely = "." if "." in written and "," not in written and self.file.delimiter != ";" else None
            numeric[name].decimal = shown.get(name) or changed or earlier.get(name) or usual or likely

    def _earlier_mark(self, form: Format) -> str | None:
        """Training's decimal mark, unless a spreadsheet may have changed it when it put in semicolons."""
        return None if form.decimal == "." and self.file.delimiter == ";" != form.delimiter else form.decimal

    def _columns(self, block: Block) -> dict[str, Column]:
        timed = {name: self._times(block, name) for name, form in self.formats.items() if self._is_timed(name, form)}
        numeric = {name: form for name, form in self.formats.items() if form.kind == "number" and name not in timed}
        numbers: dict[str, np.ndarray] = {}
        for decimal in {form.decimal for form in numeric.values()}:
            numbers |= self._numbers(block, [name for name in numeric if numeric[name].decimal == decimal], decimal)
        if codes := cells.codes(self.missing):
            numbers = {
                name: np.where(np.isin(each, np.array(codes, each.dtype)), np.nan, each)
                for name, each in numbers.items()
            }
        for name, form in numeric.items():
            if form.needs_unit:
                numbers[name] = np.where(np.isnan(numbers[name]), np.nan, np.inf)
        for name, texts in self._odd(block, numbers).items():
            rows = np.flatnonzero(np.isinf(numbers[name]))
            values = self._read(block, name, distinct(texts), rows)
            numbers[name] = numbers[name].astype(np.float64)
            numbers[name][rows] = np.where(np.isin(values, codes), np.nan, values)
        numbers |= timed
        others = [name for name in self.positions if name not in numbers]
        read = {name: self._read(block, name, coded) for name, coded in zip(others, block.coded(self._at(others)))}
        return {name: numbers[name] if name in numbers else read[name] for name in self.positions}

    def _is_timed(self, name: str, form: Format) -> bool:
        """Whether the column's type gives what its format asks for. If not, its text is read, or says what is wrong."""
        if not (timed := self.file.timed.get(self.positions.get(name, -1))):
            return False
        if timed == "duration":
            return form.unit in formats.HOURS_IN
        return form.kind == "date" and (timed == "zoned" or form.unit != formats.ZONE)

    def _times(self, block: Block, name: str) -> np.ndarray:
        form, values = self.formats[name], block.times(self.positions[name])
        if form.kind == "date":
            codes = cells.date_codes(self.missing, form.order)
        else:
            values = values / formats.HOURS_IN[form.unit]
            read = filter(None, (cells.number(cell, ".") for cell in self.missing))
            codes = [value * formats.HOURS_IN.get(unit, 1) / formats.HOURS_IN[form.unit] for value, unit in read]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def _read(
        self, block: Block, name: str, coded: tuple[np.ndarray, list[str]], rows: np.ndarray | None = None
    ) -> Any:
        earlier = self.known.get(name)
        try:
            form = self.formats.get(name) or formats.any_labels()
            return formats.read(coded, form, self.missing, earlier.order if earlier else None)
        except formats.CellError as error:
            row, fault = error.args
            place = f"{block.place(row if rows is None else rows[row])}, column {names.quoted(name)}"
            raise ValueError(
                f"{place}: {fault}{' (for a column of labels, use --categories)' * (not earlier)}"
            ) from None


def _only(marks: Iterable[str | None]) -> str | None:
    different = set(marks) - {None}
    return different.pop() if len(different) == 1 else None


def _never_repeats(column: Column) -> bool:
    return isinstance(column, Labels) and len(column.labels) == len(column) >= LONG_BLOCK


def _row_of_totals(columns: Mapping[str, Column], forms: Mapping[str, Format]) -> int | None:
    """The last row, if in most columns of numbers it is the sum of the rest, and too large to be so by chance."""
    numbers = [each for name, each in columns.items() if isinstance(each, np.ndarray) and forms[name].kind == "number"]
    filled = [each for each in numbers if not np.isnan(each[-1])]
    with np.errstate(all="ignore"):
        large = [each for each in filled if abs(each[-1]) > 2 * np.fmax.reduce(abs(each[:-1]), initial=0) > 0]
        sums = [each for each in large if np.isclose(np.nansum(each[:-1]), each[-1], rtol=1e-4, atol=0)]
    return len(sums[0]) - 1 if 2 * len(sums) > len(filled) and len(sums) * (len(sums[0]) - 1) >= 8 else None
