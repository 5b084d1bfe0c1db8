"""`sg.train`: the command `symgrad train` as a function."""

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.extras import require
from symgrad.files import check_outputs
from symgrad.models import labels
from symgrad.models.model import Model
from symgrad.tables import keywords, loaded
from symgrad.tables.loaded import TableModel
from symgrad.tables.options import check_apart
from symgrad.tables.reading import cells, frames, names
from symgrad.tables.reading.blocks import MOST_ROWS
from symgrad.tables.reading.frames import Frame, Table
from symgrad.tables.training import procedure, report
from symgrad.tables.training.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(TableModel):
    """A model with its scores. `result` is what `symgrad train --json` prints."""

    result: dict[str, Any] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, float | None] | None:
        """On the test rows. None if there are none."""
        return self.result["metrics"]

    @property
    def baseline(self) -> dict[str, float | None] | None:
        """The linear model's scores on the same rows."""
        return self.result["baseline"]

    @property
    def notes(self) -> list[str]:
        """All that was guessed, dropped or filled."""
        return self.result["notes"]

    @property
    def importance(self) -> dict[str, float] | None:
        """By column, with `importance=True`."""
        return self.result["importance"]

    def to_model(self) -> Model:
        """What `symgrad.save` writes. A label of a type that a file cannot hold, such as Decimal, becomes its text."""
        if self.classes is None or self.classes.dtype != object:
            return self
        plain = [each if isinstance(each, (*labels.PLAIN, np.number)) else frames.text(each) for each in self.classes]
        return replace(self, classes=np.array(plain, object))

    def __repr__(self) -> str:
        return "\n".join([report.text(self.result), "", *map(keywords.reworded, self.notes)])


def train(data: Any, target: Any, *, plot: str | os.PathLike[str] | None = None, **options: Any) -> TrainedModel:
    """Train a network on a table, and score it beside a linear model.

    `data` is a path, a pandas or Polars frame, an Arrow table or a dict of columns, and `target` names a column.
    The options are those of `symgrad train`, as in `hidden=(64, 64)`, `ignore=["id"]`, `test=0.2` or `resume=model`.
    On Ctrl-C, the error carries the best so far as `model`, if training had begun.
    """
    with keywords.in_messages():
        table, chosen = arguments(data, options)
        if plot is not None:
            require("matplotlib", "plot")
            from symgrad.tables.training import plots

            plots.check_format(Path(plot))
            check_outputs([Path(plot)], [table if isinstance(table, Path) else None, *_files(chosen)])
        posed = procedure.problem_of(table, keywords.column_name(target, "target"), chosen)
        try:
            model = procedure.trained(posed, chosen)
        except KeyboardInterrupt as interrupt:
            if hasattr(interrupt, "model"):
                interrupt.model = loaded.from_model(_with_labels(interrupt.model, table, posed, chosen))
            raise
        if plot is not None:
            with procedure.limited(chosen):
                plots.draw(Path(plot), posed, model)
        return scored(table, posed, model, chosen)


def arguments(data: Any, options: dict[str, Any]) -> tuple[Table, procedure.Options]:
    """What the procedure takes, from what a user of Python gives."""
    chosen = keywords.options_of(options)
    check_apart({"data": data, "--test": options.get("test"), "--validation": options.get("validation")})
    return keywords.table_of(data), chosen


def scored(table: Table, posed: Problem, model: Model, options: procedure.Options) -> TrainedModel:
    result, model = procedure.summary(posed, model, options), _with_labels(model, table, posed, options)
    return TrainedModel(**{each.name: getattr(model, each.name) for each in fields(Model)}, result=result)


def _files(options: procedure.Options) -> list[Any]:
    given = [options.table.test, options.fit.validation, options.design.model, options.resume and options.resume.title]
    return [each for each in given if isinstance(each, str | Path)]


def _with_labels(model: Model, table: Table, posed: Problem, options: procedure.Options) -> Model:
    """With the frame's own values for classes, in place of their text."""
    if posed.target.classes is None:
        return model
    if not isinstance(table, Frame):
        return replace(model, classes=options.resume.model.classes) if options.resume else model
    column = table.columns[names.find([posed.target.name], table.names, table.title)[posed.target.name]]
    keys = [cells.identity(label) for label in posed.target.classes]
    found: dict[str, Any] = {}
    for start in range(0, len(column), MOST_ROWS):
        for value in column.coded(slice(start, start + MOST_ROWS))[1]:
            found.setdefault(cells.identity(cells.tidy(frames.text(value))), value)
        if found.keys() >= set(keys):
            break
    values = [found.get(key, label) for key, label in zip(keys, posed.target.classes)]
    kind, *others = set(map(type, values))
    alike = not others and (kind in labels.PLAIN or issubclass(kind, np.generic)) and kind is not np.bytes_
    return replace(model, classes=np.array(values, None if alike else object))
