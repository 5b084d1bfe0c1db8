"""What `symgrad.load` gives for a file of `symgrad train`: a model that reads tables as that command did."""

import csv
import os
import tempfile
from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.models.model import Model
from symgrad.tables import names, reading
from symgrad.tables.encoding import Encoder
from symgrad.tables.options import Dialect
from symgrad.tables.prediction import Predictor


def from_model(model: Model) -> "TableModel":
    return TableModel(**{each.name: getattr(model, each.name) for each in fields(model)})


class TableModel(Model):
    """X may be the path of a table, a data frame, a dict of columns, or an array with a column for each feature."""

    def outputs(self, X: Any, *, scaled: bool = False) -> np.ndarray:
        if isinstance(X, str | os.PathLike):
            return super().outputs(self._read(Path(X), self._predictor.dialect), scaled=True)
        if not isinstance(X, Mapping) and not hasattr(X, "columns"):
            return super().outputs(X, scaled=scaled)
        given = list(X if isinstance(X, Mapping) else X.columns)
        wanted = [feature.column for feature in self._predictor.features]
        places = names.find(wanted, [str(name) for name in given], "X")
        columns = [X[given[places[name]]] for name in wanted]
        if len({len(column) for column in columns}) > 1:
            raise ValueError("the columns of X differ in length")
        # By way of a file, so that each cell means just what it does to `symgrad predict`.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "X.csv")
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows([wanted, *zip(*columns)])
            return super().outputs(self._read(path, Dialect(missing=self._predictor.dialect.missing)), scaled=True)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self, Path("the loaded file"))

    def _read(self, path: Path, dialect: Dialect) -> np.ndarray:
        encoder = Encoder(self._predictor.features, self.inputs)
        parts = [np.empty((0, encoder.width), np.float32)]
        with reading.opened(path, list(encoder.formats), dialect) as reader:
            for columns in reader.blocks(list(encoder.formats), encoder.formats):
                parts.append(encoder.matrix(columns, np.arange(len(next(iter(columns.values()))))))
        return np.concatenate(parts)
