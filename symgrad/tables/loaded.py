"""What `symgrad.load` gives for a file of `symgrad train`: a model that reads tables as that command did."""

import os
import warnings
from copy import copy
from dataclasses import fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.models.model import Model
from symgrad.tables import keywords
from symgrad.tables.prediction import Predictor
from symgrad.tables.reading.frames import is_frame


def from_model(model: Model) -> "TableModel":
    return TableModel(**{each.name: getattr(model, each.name) for each in fields(Model)})


class TableModel(Model):
    """X may be the path of a table, a data frame, a dict of columns, or an array with a column for each feature."""

    def outputs(self, X: Any, *, scaled: bool = False, threads: int | None = None) -> np.ndarray:
        if threads is not None or not (isinstance(X, str | os.PathLike) or is_frame(X)):
            return super().outputs(X, scaled=scaled, threads=threads)
        predictor = copy(self._predictor)  # with notes of its own, as threads may share the model
        with keywords.in_messages(), predictor.opened(keywords.table_of(X, "X", predictor.wanted)) as reader:
            answer = partial(super().outputs, scaled=True)
            # `answer` refuses a table with no rows.
            parts = list(map(answer, predictor.inputs(reader))) or [answer(np.empty((0, len(self.inputs.centre))))]
        for note in predictor.notes:
            warnings.warn(keywords.reworded(note), stacklevel=3)
        return np.concatenate(parts)

    def onnx_inputs(self, nodes: Any, real: np.dtype, packed: bool, shape: Any) -> tuple[str, np.dtype]:
        from symgrad.tables.onnx.inputs import declared

        return declared(nodes, self._predictor.features, self._predictor.dialect.missing or (), real, packed, shape)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self, Path("the loaded file"))
