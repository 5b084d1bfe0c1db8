"""Passing over a matrix a few rows at a time. Where blocks are summed, their size shows in the last digit."""

from collections.abc import Iterator


def blocks(rows: int, columns: int, cells: int = 2**17, fewest: int = 64) -> Iterator[slice]:
    """Each has about this many cells, but for the last at least the `fewest` rows."""
    step = max(fewest, cells // max(1, columns))
    return (slice(start, start + step) for start in range(0, rows, step))
