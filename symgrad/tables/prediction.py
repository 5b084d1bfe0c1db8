"""A model's predictions for a file of any length, as CSV."""

# ruff: noqa: B008 (the groups of options are frozen)

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from symgrad.models.model import Model
from symgrad.tables import reading
from symgrad.tables.columns import Column, Labels, absent
from symgrad.tables.encoding import Encoder
from symgrad.tables.features import Feature
from symgrad.tables.formats import Format
from symgrad.tables.names import listed
from symgrad.tables.options import Dialect
from symgrad.tables.problem import Description

_CELLS_AT_ONCE = 500_000
_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def inert(label: str) -> str:
    """The label, with a leading ' if a spreadsheet would run it as a formula."""
    runs = label.lstrip().startswith(tuple("=+-@＝＋－＠")) or label.startswith(("\t", "\r"))
    return f"'{label}" if runs and not _PLAIN_NUMBER.fullmatch(label) else label


class Predictor:
    def __init__(self, model: Model, saved: Path, dialect: Dialect = Dialect()) -> None:
        self.model, self.dialect = model, dialect
        if model.table is None:
            self.features = tuple(Feature(name, Format("number")) for name in model.features or ())
        else:
            described = Description.of(model, saved)
            self.features = described.features
            self.dialect = replace(dialect, missing=[*(described.dialect.missing or ()), *(dialect.missing or ())])
        self.unseen: dict[str, None] = {}
        self.empty_rows = 0

    def text(self, path: Path) -> Iterator[str]:
        """The CSV, a piece at a time. Nothing comes before the file's first rows have been read."""
        with reading.opened(path, [feature.column for feature in self.features], self.dialect) as reader:
            encoder = Encoder(self.features or self._in_order(reader), self.model.inputs)
            header = _csv([list(self._columns(np.zeros((1, encoder.width), np.float32)))])
            step = _CELLS_AT_ONCE // (encoder.width + len(header.split(","))) + 1
            for columns in reader.blocks(list(encoder.formats), encoder.formats):
                rows = np.arange(self._inspect(encoder, columns))
                for start in range(0, len(rows), step):
                    X = encoder.matrix(columns, rows[start : start + step])
                    yield header + _csv(zip(*self._columns(X).values()))
                    header = ""
            yield header

    @property
    def notes(self) -> list[str]:
        notes = [f"Labels not seen in training count as an average one, in: {listed(list(self.unseen))}."]
        empty = f"Rows with no input at all got the prediction for an empty row: {self.empty_rows:,}."
        return notes * bool(self.unseen) + [empty] * bool(self.empty_rows)

    def _in_order(self, reader: reading.Reader) -> tuple[Feature, ...]:
        if len(reader.names) != (width := len(self.model.inputs.centre)):
            raise ValueError(
                f"the model's {width} inputs have no names, so the table must hold just those, in order; "
                f"it has {len(reader.names)} columns"
            )
        return tuple(Feature(name, Format("number")) for name in reader.names)

    def _inspect(self, encoder: Encoder, columns: Mapping[str, Column]) -> int:
        """Note what the user should know of this block, and give its number of rows."""
        for feature in encoder.features:
            if isinstance(column := columns[feature.column], Labels) and (feature.codes(column) == -2).any():
                self.unseen[feature.column] = None
        empty = np.logical_and.reduce([absent(column) for column in columns.values()])
        self.empty_rows += int(empty.sum())
        return len(empty)

    def _columns(self, X: np.ndarray) -> dict[str, list[str]]:
        model = self.model
        if model.classes is None or model.multilabel:
            values = model.predict(X, scaled=True).reshape(len(X), -1).T
            # Seven digits are all that float32 holds; a target far from zero needs more before them.
            far = 1 if model.target is None else max(1, np.max(np.abs(model.target.centre) / model.target.scale))
            suffixes = [f"_{k}" for k in range(1, len(values) + 1)] if len(values) > 1 else [""]
            digits = min(17, 7 + int(np.log10(far)))
            columns = {f"prediction{suffix}": _figures(each, digits) for suffix, each in zip(suffixes, values)}
            if model.network.loss == "gaussian":
                columns["spread"] = _figures(model.predict_spread(X, scaled=True))
            return columns
        labels, p = [str(label) for label in model.classes], model.predict_proba(X, scaled=True)
        chosen = np.array([inert(label) for label in labels], dtype=object)[p.argmax(axis=1)]
        return {"prediction": chosen.tolist(), **{f"p_{label}": _figures(each) for label, each in zip(labels, p.T)}}


def _figures(values: np.ndarray, digits: int = 7) -> list[str]:
    return list(map(f"%.{digits}g".__mod__, values.tolist()))


def _csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
