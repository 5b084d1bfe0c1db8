"""What a table estimator is given, as the columns of one table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import check_array

from symgrad.estimators.arguments import dense
from symgrad.tables.reading import frames, names
from symgrad.tables.reading.series import series_of


@dataclass
class Columns:
    """`labels` are a frame's names for them, or an array's column numbers."""

    labels: list[Any]
    cells: list[Any]
    from_frame: bool
    added: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Any, estimator: Any, fewest_rows: int = 1) -> "Columns":
        if frames.is_frame(X):
            labels, fetch = frames.columns_of(X)
            return cls(labels, list(map(fetch, range(len(labels)))), True)
        if isinstance(X, list | tuple):
            X = np.array(X, object)  # NumPy would otherwise turn the numbers beside text into text
        limits = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_samples": fewest_rows}
        X = dense(check_array(X, dtype=None, estimator=estimator, input_name="X", **limits))
        cells = [series_of(column) for column in X.T]
        if any(column and column.kind == "nested" for column in cells):
            raise TypeError("each cell of the argument must be a string, a number, a date or a gap, not a collection")
        return cls(list(range(X.shape[1])), cells, False)

    @property
    def names(self) -> list[str]:
        return names.header(map(str, self.labels))

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    def add(self, name: str, cells: Any, argument: str) -> str:
        """A further column, under this name or a free one like it."""
        if (column := series_of(cells)) is None or len(column) != len(self):
            raise ValueError(f"{argument} must have one value for each of the {len(self):,} rows of X")
        taken = {each.casefold() for each in (*self.names, *self.added)}
        (name,) = names.header([name])
        while name.casefold() in taken:
            name += "_"
        self.added[name] = column
        return name

    def without(self, unwanted: Iterable[str]) -> "Columns":
        folded = set(map(str.casefold, unwanted))
        kept = [(name, cells) for name, cells in zip(self.names, self.cells) if name.casefold() not in folded]
        return Columns([name for name, _ in kept], [cells for _, cells in kept], self.from_frame)

    def frame(self, title: str) -> frames.Frame:
        cells = [*self.cells, *self.added.values()]
        return frames.Frame(([*self.labels, *self.added], cells.__getitem__), title)
