"""`sg.train`: the command `symgrad train` as a function."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from symgrad.tables import keywords
from symgrad.tables.loaded import TableModel
from symgrad.tables.training import procedure, report


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(TableModel):
    """A model with its scores. `result` is what `symgrad train --json` prints."""

    result: dict[str, Any] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, float | None] | None:
        return self.result["metrics"]

    @property
    def baseline(self) -> dict[str, float | None] | None:
        return self.result["baseline"]

    @property
    def importance(self) -> dict[str, float] | None:
        return self.result["importance"]

    @property
    def notes(self) -> list[str]:
        return self.result["notes"]

    def __repr__(self) -> str:
        return report.text(self.result)


def train(data: Any, target: str, **options: Any) -> TrainedModel:
    """Train a network on a table, and score it beside a linear model."""
    chosen = keywords.options_of(options)
    posed = procedure.problem_of(Path(data), target, chosen)
    model = procedure.trained(posed, chosen)
    parts = {each.name: getattr(model, each.name) for each in fields(model)}
    return TrainedModel(**parts, result=procedure.summary(posed, model, chosen))
