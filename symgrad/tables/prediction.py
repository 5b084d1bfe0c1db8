"""A model's predictions for a file of any length, as CSV."""

# ruff: noqa: B008 (the groups of options are frozen)

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from symgrad.models import columns as placing
from symgrad.models.blocks import blocks
from symgrad.models.model import Model
from symgrad.tables.encoding.encoder import Encoder, far_out_note
from symgrad.tables.encoding.features import NEW, Feature
from symgrad.tables.options import Dialect
from symgrad.tables.reading import names
from symgrad.tables.reading.blocks import FEWEST_ROWS
from symgrad.tables.reading.cells import PLAIN_NUMBERS
from symgrad.tables.reading.columns import Labels, absent
from symgrad.tables.reading.delimited import DelimitedFile
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.frames import Table
from symgrad.tables.reading.names import listed
from symgrad.tables.reading.reader import Reader, opened
from symgrad.tables.training.problem import Description

_CELLS_AT_ONCE = 500_000


def inert(label: str) -> str:
    """The label, with a leading ' if a spreadsheet would run it as a formula."""
    runs = label.lstrip().startswith(tuple("=+-@＝＋－＠")) or label.startswith(("\t", "\r"))
    return f"'{label}" if runs and not PLAIN_NUMBERS["."].fullmatch(label) else label


class Predictor:
    """Its `notes` are about the rows that it has read."""

    def __init__(self, model: Model, saved: Path, dialect: Dialect = Dialect()) -> None:
        self.model, self.given = model, dialect
        self.described = None if model.table is None else Description.of(model, saved)
        if self.described is None:
            self.features = tuple(Feature(name, Format("number")) for name in model.features or ())
        else:
            self.features, earlier = self.described.features, self.described.dialect
            labels = [label for feature in self.features for label in (*feature.labels, feature.reference) if label]
            dialect = replace(
                dialect.over({"header": earlier.header}),
                missing=[*(earlier.missing or ()), *(dialect.missing or ())],
                label=[*labels, *(dialect.label or ())],
            )
        # A row that holds all of the model's names is a header, whatever they look like.
        self.dialect = dialect.over({"header": True}) if self.features else dialect
        self.wanted = [feature.column for feature in self.features]
        self.notes: list[str] = []

    def text(self, path: Path, ids: Sequence[str] = (), interval: float | None = None) -> Iterator[str]:
        """The CSV, a piece at a time. Nothing comes before the file's first rows have been read."""
        if interval is not None and not 0 < interval < 1:
            raise ValueError(f"--interval takes a share between 0 and 1, such as 0.9, not {interval:g}")
        if interval is not None and self.model.classes is not None:
            raise ValueError("--interval is for a regression; for classes, the columns p_... say how sure each row is")
        outputs = list(self._columns(np.zeros((1, len(self.model.inputs.centre)), np.float32), interval))
        with self.opened(path) as reader:
            reader.copied = {position: [] for position in reader.find(names.split(ids, reader.names)).values()}
            given = [reader.names[position] for position in reader.copied]
            headings = _apart(given, outputs)
            header = _csv([[*map(inert, headings), *outputs]])
            for X, rows in self._pieces(reader, len(outputs)):
                copies = (map(inert, cells[rows]) for cells in reader.copied.values())
                yield header + _csv(zip(*copies, *self._columns(X, interval).values()))
                header = ""
        if renamed := [name for name in headings if name not in given]:
            self.notes.append(f"Copied columns with the name of an output are written as: {listed(renamed)}.")
        yield header

    @contextmanager
    def opened(self, path: Table) -> Iterator[Reader]:
        with opened(path, self.wanted, self.dialect) as reader:
            if isinstance(reader.file, DelimitedFile) and self.dialect.header is False and self.features:
                if self.given.header is None and re.findall(r"[\w.]+", reader.file.head[0]) == reader.names:
                    raise ValueError(
                        f"{path}, line 1 could be a header or data; say which with --header or --no-header"
                    )
                reader.names = self._by_position(len(reader.names))
            yield reader

    def _by_position(self, width: int) -> list[str]:
        """The names of the columns of a file without a header: the training table's, or just the model's."""
        orders = [self.wanted]
        if self.described and (header := list(self.described.header)):
            target = self.described.target.name
            # If a column is lacking, it could otherwise be one that the model does not use.
            orders += [header, [name for name in header if name != target]] if header[-1] == target else [header]
        for order in orders:
            if len(order) == width:
                return order
        columns = " or ".join(f"{len(order):,} ({listed(order, 20)})" for order in orders[:2])
        raise ValueError(f"a file with no header must have these columns, in order: {columns}; this has {width:,}")

    def inputs(self, reader: Reader) -> Iterator[np.ndarray]:
        """The table's rows, encoded, a few at a time."""
        return (X for X, _ in self._pieces(reader))

    def _pieces(self, reader: Reader, outputs: int = 0) -> Iterator[tuple[np.ndarray, slice]]:
        """Encoded rows and their place in the block, so few that they and their `outputs` take little memory."""
        encoder = Encoder(self.features or self._in_order(reader), self.model.inputs)
        empty_rows = 0
        reader.limits = placing.limits(self.model.network, encoder.formats)
        unseen: dict[str, None] = {}
        far: dict[str, None] = {}
        for columns in reader.blocks(list(encoder.formats), encoder.formats):
            for feature in encoder.features:
                if isinstance(column := columns[feature.column], Labels) and (feature.codes(column) == NEW).any():
                    unseen[feature.column] = None
            empty = np.logical_and.reduce([absent(column) for column in columns.values()])
            empty_rows += int(empty.sum())
            rows = np.arange(len(empty))
            for part in blocks(len(rows), encoder.width + outputs, _CELLS_AT_ONCE, FEWEST_ROWS):
                X = encoder.matrix(columns, rows[part])
                far |= dict.fromkeys(encoder.far_out(X))
                yield X, part
        notes = {
            f"Labels not seen in training count as an average one, in: {listed(list(unseen))}.": unseen,
            f"Rows with no input at all got the prediction for an empty row: {empty_rows:,}.": empty_rows,
        }
        self.notes = [
            *reader.file.notes(),
            *filter(notes.get, notes),
            *far_out_note(list(far), "rows", self.model.is_bounded),
        ]

    def _in_order(self, reader: Reader) -> tuple[Feature, ...]:
        columns, width = reader.names, len(self.model.inputs.centre)
        if len(columns) != width:
            columns = [name for position, name in enumerate(columns) if position not in reader.copied]
        if len(columns) != width:
            raise ValueError(
                f"the model's {width} inputs have no names, so the table must hold just those, in order; "
                f"it has {len(columns)} columns"
            )
        return tuple(Feature(name, Format("number")) for name in columns)

    def _columns(self, X: np.ndarray, interval: float | None) -> dict[str, list[str]]:
        model = self.model
        if model.classes is None or model.multilabel:
            values = model.predict(X, scaled=True).reshape(len(X), -1).T
            # Seven digits are all that float32 holds; a target far from zero needs more before them.
            far = 1 if model.target is None else max(1, np.max(np.abs(model.target.centre) / model.target.scale))
            suffixes = [f"_{k}" for k in range(1, len(values) + 1)] if len(values) > 1 else [""]
            digits = min(17, 7 + int(np.log10(far)))
            columns = {f"prediction{suffix}": _figures(each, digits) for suffix, each in zip(suffixes, values)}
            if model.network.facts.spread:
                columns["spread"] = _figures(model.predict_spread(X, scaled=True))
            if interval is not None:
                for name, ends in zip(("lower", "upper"), model.intervals(X, interval, scaled=True)):
                    ends = ends.reshape(len(X), -1).T
                    columns |= {name + suffix: _figures(each, digits) for suffix, each in zip(suffixes, ends)}
            return columns
        labels, p = [str(label) for label in model.classes], model.predict_proba(X, scaled=True)
        chosen = np.array([inert(label) for label in labels], dtype=object)[p.argmax(axis=1)]
        return {"prediction": chosen.tolist(), **{f"p_{label}": _figures(each) for label, each in zip(labels, p.T)}}


def _apart(copied: list[str], outputs: list[str]) -> list[str]:
    """Names for the copied columns that no output has, in any letter case."""
    clashing = {name.casefold() for name in outputs}
    taken, headings = clashing | {name.casefold() for name in copied}, []
    for name in copied:
        if name.casefold() in clashing:
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
        headings.append(name)
    return headings


def _figures(values: np.ndarray, digits: int = 7) -> list[str]:
    return list(map(f"%.{digits}g".__mod__, values.tolist()))


def _csv(rows: Iterable[Sequence[str]]) -> str:
    # A cell with a lone CR is quoted only if the writer's own line end has one. Bare, it would start a new row.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines])
