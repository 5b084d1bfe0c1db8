"""What the reader needs of a table, whether it is a text file, a Parquet file or a data frame."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from symgrad.tables.reading.columns import distinct

# Few enough cells to hold as Python strings, and enough to keep DuckDB's threads busy.
BLOCK_CELLS = 1_500_000
# Each column of a block has a fixed cost, which a wide table must spread over some rows.
FEWEST_ROWS = 200
MOST_ROWS = 122_880  # a row group, as DuckDB writes them


class Block:
    """Consecutive rows of a table. Columns are given by their positions."""

    may_hold_totals = False

    def texts(self, positions: Sequence[int], rows: Sequence[np.ndarray] | None = None) -> Iterator[list[str]]:
        """Each column's cells as they are written: all, or those in that column's `rows`."""
        raise NotImplementedError

    def verbatim(self, positions: Sequence[int]) -> Iterator[list[str]]:
        """Each column's cells, to be copied to another table."""
        return self.texts(positions)

    def coded(self, positions: Sequence[int]) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Each column's `texts`, as `distinct` gives them."""
        return map(distinct, self.texts(positions))

    def numbers(self, positions: Sequence[int], decimal: str | None) -> list[np.ndarray]:
        """Each column's plain numbers, with NaN for an empty cell and infinity for one that needs a closer look.

        Without a `decimal` mark, only whole numbers are plain.
        """
        raise NotImplementedError

    def times(self, position: int) -> np.ndarray:
        """A `timed` column's days, as `cells.days` gives them, or its hours. A gap is NaN."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        """Where a person would look for this row of the block."""
        raise NotImplementedError


class Source:
    """A table. Its `numeric` columns hold numbers by their type, and so have no spelling to learn.

    Likewise, its `labelled` columns hold labels, and `timed` says which hold a "date", a "zoned" date or a "duration".
    """

    title: str
    names: list[str]
    expected_rows: int
    numeric: frozenset[int] = frozenset()
    labelled: frozenset[int] = frozenset()
    timed: Mapping[int, str] = MappingProxyType({})
    delimiter: str | None = None
    advice = ""  # for a user who names a column that is not there

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What the user should know of the rows, once they have been read."""
        return []
