"""The network's inputs that one column gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from symgrad.tables.reading.cells import identity
from symgrad.tables.reading.columns import Column, Labels
from symgrad.tables.reading.formats import Format

# Each period, in days, is given as a point on a circle, so that its end lies beside its start.
PERIODS = {"year": 365.2425, "day": 1.0, "local day": 1.0}
WEEKDAYS = ["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"]  # from 1 January 1970
EMPTY, NEW = -1, -2  # the codes of cells that hold no known label


@dataclass(frozen=True)
class Feature:
    """A number gives itself. A date gives itself and its place in `cycles`. Text gives a 0/1 for each of `labels`.

    With `gaps`, a last 0/1 says that the cell was empty. Any other value that is not known is NaN.
    """

    column: str
    format: Format
    gaps: bool = False
    labels: tuple[str, ...] = ()
    cycles: tuple[str, ...] = ()
    reference: str | None = None  # of just two labels, the one that the other's 0 stands for
    reach: float = 0.0  # how many standard deviations from their mean the training rows went

    def names(self) -> list[str]:
        parts = [f"={label}" for label in self.labels] if self.format.kind == "text" else [""]
        parts += [
            f": {wave} of the {cycle}" for cycle in self.cycles if cycle in PERIODS for wave in ("sine", "cosine")
        ]
        parts += [f": {weekday}" for weekday in WEEKDAYS if self._week]
        return [self.column + part for part in parts + [": empty"] * self.gaps]

    @property
    def amounts(self) -> int:
        """How many of the first inputs are amounts. The rest are zeros and ones."""
        return 0 if self.format.kind == "text" else 1 + 2 * sum(cycle in PERIODS for cycle in self.cycles)

    @property
    def _week(self) -> str | None:
        return next((cycle for cycle in self.cycles if cycle.endswith("week")), None)

    def inputs(self, column: Column) -> np.ndarray:
        """A row for each cell, and a column for each of `names`."""
        if isinstance(column, Labels):
            codes = self.codes(column)
            unknown = (codes == NEW) | ((codes == EMPTY) & (not self.gaps))
            parts, empty = [_one_hot(codes, len(self.labels), unknown)], codes == EMPTY
        else:
            values, empty = column.real.astype(np.float64)[:, None], np.isnan(column)
            clocks = {cycle: values + column.imag[:, None] * cycle.startswith("local") for cycle in self.cycles}
            angles = [2 * np.pi * (clocks[cycle] / PERIODS[cycle] % 1) for cycle in self.cycles if cycle in PERIODS]
            parts = [values, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))]
            if self._week:
                parts.append(_one_hot(np.floor(clocks[self._week][:, 0]) % 7, 7, empty))
        return np.hstack([*parts, empty[:, None]] if self.gaps else parts)

    def codes(self, column: Labels) -> np.ndarray:
        """Each cell's position among the labels, or EMPTY or NEW."""
        present, codes = np.unique(column.codes, return_inverse=True)
        keys = [identity(column.labels[code]) if code >= 0 else None for code in present]
        exact, folded = self.positions
        found = [EMPTY if key is None else exact.get(key, folded.get(key.casefold(), NEW)) for key in keys]
        return np.array(found)[codes]

    @property
    def known(self) -> tuple[str, ...]:
        return self.labels if self.reference is None else (*self.labels, self.reference)

    @cached_property
    def positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """Of the known labels: by their identity, and by that in any letter case."""
        exact = {identity(label): position for position, label in enumerate(self.known)}
        return exact, {key.casefold(): position for key, position in exact.items()}


def spans(features: Iterable[Feature]) -> list[range]:
    """Where each one's inputs lie, when all are side by side."""
    return [range(*ends) for ends in pairwise(accumulate((len(each.names()) for each in features), initial=0))]


def _one_hot(codes: np.ndarray, count: int, unknown: np.ndarray) -> np.ndarray:
    return np.where(unknown[:, None], np.nan, codes[:, None] == np.arange(count))
