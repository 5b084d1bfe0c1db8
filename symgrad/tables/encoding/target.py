"""The column to predict: whether it holds classes or amounts, and its values as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symgrad.tables.reading import cells
from symgrad.tables.reading.columns import Column, Labels
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.names import listed, quoted

MOST_NUMBERED_CLASSES = 10
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    name: str
    format: Format
    classes: list[str] | None  # as the table spells them; None for a regression

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def values(self, column: Column, file: str) -> np.ndarray:
        """Amounts or class numbers, with NaN where a row has none."""
        if self.classes is None:
            return np.asarray(column, np.float64)
        if isinstance(column, Labels):
            numbers = {cells.identity(label): float(k) for k, label in enumerate(self.classes)}
            found = [numbers.get(cells.identity(label), np.nan) for label in column.labels]
            y, unknown = column.mapped(found, np.nan), [label for label, k in zip(column.labels, found) if np.isnan(k)]
        else:
            amounts = [_amount(label, self.format) for label in self.classes]
            known = np.isin(column, amounts)
            y = np.where(known, np.searchsorted(amounts, column), np.nan)
            unknown = [f"{value:g}" for value in np.unique(column[~known & ~np.isnan(column)])]
        if unknown:
            raise ValueError(f"{file} has classes that the training table lacks: {listed(unknown)}")
        return y


def choose(name: str, column: Column, form: Format, sample: Sequence[str], task: str | None) -> tuple[Target, str]:
    """The target, and the reason for its task. `sample` holds cells as they were written."""
    if form.kind == "date":
        raise ValueError(f"the target {quoted(name)} holds dates; predict a number of days instead")
    if isinstance(column, Labels):
        if task == "regression":
            raise ValueError(f"a regression needs numbers, and {quoted(name)} holds {listed(column.labels, 3)}")
        classes = sorted(column.labels, key=lambda label: (_amount(label, form), label))
        reason = f"has {len(classes):,} labels"
    else:
        values = np.unique(column[~np.isnan(column)])
        if len(values) == 1:
            spelt = {cell for cell in sample if _amount(cell, form) == values[0]}
            cure = "; if its spellings are classes, use --task classification" * (len(spelt) > 1)
            raise ValueError(f"the target {quoted(name)} is always {values[0]:g}, so there is nothing to learn{cure}")
        few = len(values) <= max(2, min(MOST_NUMBERED_CLASSES, np.count_nonzero(~np.isnan(column)) / 3))
        if task == "regression" or not few or (values != np.round(values)).any():
            return Target(
                name, form, None
            ), f"has {len(values):,} different numbers{' of hours' * (form.unit == cells.HOURS)}"
        spellings = {_amount(cell, form): cell for cell in sorted(sample, key=lambda cell: (-len(cell), cell))}
        classes = [spellings.get(value, f"{value:.0f}") for value in values]
        reason = f"has only {len(classes)} different whole numbers (to treat them as amounts, use --task regression)"
    if len(classes) == 1:
        raise ValueError(f"the target {quoted(name)} is always {quoted(classes[0])}, so there is nothing to learn")
    if len(classes) > max(2, min(MOST_CLASSES, len(column) * 0.75)):
        rows = f"{len(column):,} rows; classes must recur, and number at most {MOST_CLASSES:,}"
        raise ValueError(
            f"the target {quoted(name)} has {len(classes):,} labels, such as {quoted(classes[0])}, in {rows}"
        )
    return Target(name, form, classes), reason


def _amount(label: str, form: Format) -> float:
    """The number that a label spells, or infinity."""
    return (cells.number(label, form.decimal or ".") or cells.number(label, ",") or (np.inf,))[0]
