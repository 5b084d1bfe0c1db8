"""Finding the columns that alone give the target away, as a copy of it does. A merely strong input is let pass."""

from collections.abc import Iterable

import numpy as np

from symgrad.tables.encoding.dataset import Dataset
from symgrad.tables.reading.columns import Column, Labels, absent
from symgrad.tables.reading.names import listed, quoted

# Every column is tried on a small sample, and a suspect again on a larger one.
SAMPLES = (1000, 50_000)
_EVIDENCE = 10  # rows that a blind guess would miss; with fewer, a column can be right by luck
_SLIPS = 0.01  # the share of those that the column may miss too
_EXPLAINED = 0.998  # of the variance of an amount's ranks
_EXPLAINED_BY_BANDS = 0.85  # as by three equal ones


class Truth:
    """Amounts or class numbers. The rows are in random order, so that the order of ties says nothing."""

    def __init__(self, y: np.ndarray) -> None:
        self.y, self.answers = y, _numbered(y)
        self.varies = _blind_misses(self.answers) >= _EVIDENCE

    def is_given_by(self, column: Column) -> bool:
        if not self.varies:
            return False
        is_text, gaps, answers = isinstance(column, Labels), absent(column), self.answers
        values = column.codes if isinstance(column, Labels) else column.real
        labels = _numbered(values)
        if gaps.any() and (_marks_one_value(gaps, answers) or _marks_one_value(~gaps, answers)):
            return True
        recurring = labels.max() < len(labels) / 3
        if self.y.dtype.kind != "f":
            by_thresholds = not is_text and _in_runs(answers[np.argsort(labels, kind="stable")])
            return by_thresholds or bool(recurring and _decides(labels, answers))
        if not is_text and self._follows(values, labels, ~gaps):
            return True
        explained = _explained(labels, _ranks(answers)) if recurring else 0
        bands = explained >= _EXPLAINED_BY_BANDS and _in_runs(labels[np.argsort(answers, kind="stable")])
        return explained >= _EXPLAINED or bands

    def _follows(self, values: np.ndarray, labels: np.ndarray, known: np.ndarray) -> bool:
        """Whether the known values rise or fall with y, or are y itself in most rows."""
        answers = self.answers[known]
        if _blind_misses(answers) < 2 * _EVIDENCE:
            return False
        uncommon = known & (self.answers != np.bincount(answers).argmax())
        y, ours, theirs = self.y[uncommon], _ranks(answers), _ranks(labels[known])
        with np.errstate(over="ignore"):  # a copy may have been kept in float32
            copied = np.mean(values[uncommon] == y.astype(values.dtype))
        return bool(copied >= 0.9 or (ours @ theirs) ** 2 > _EXPLAINED * (ours @ ours) * (theirs @ theirs))


def notes(data: Dataset, names: Iterable[str]) -> list[str]:
    suspects, y = list(names), data.y
    for size in SAMPLES:
        rows = _sample(y, size)
        truth, read = Truth(y[rows]), data.rows[rows]
        suspects = [name for name in suspects if truth.is_given_by(data.columns[name][read])]
        if len(rows) == len(y) or not suspects:
            break
    if not suspects:
        return []
    subject = f"{listed(suspects)} alone gives" if len(suspects) == 1 else f"Each of {listed(suspects)} alone gives"
    cure = "If it is not known when you predict, the score is too good: leave it out with --ignore."
    return [f"{subject} {quoted(data.target.name)} away. {cure}"]


def _sample(y: np.ndarray, size: int) -> np.ndarray:
    """In random order. A rare class keeps enough of its rows to count, as do the rare amounts among many zeros."""
    rng = np.random.default_rng(0)
    if len(y) <= size:
        return rng.permutation(len(y))
    rows = rng.choice(len(y), size, replace=False)
    values, counts = np.unique(y[rows], return_counts=True)
    if counts.max() > 0.9 * size:
        rare = np.flatnonzero(y != values[counts.argmax()])
        rows = rng.permutation(np.union1d(rows, rng.choice(rare, min(len(rare), size // 10), replace=False)))
    return rows


def _numbered(values: np.ndarray) -> np.ndarray:
    """From 0, in rising order. The gaps share one number."""
    return np.unique(values, return_inverse=True)[1]


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Ties share the mean of theirs, and the mean of all is 0."""
    counts = np.bincount(numbers)
    return (np.cumsum(counts) - counts / 2)[numbers] - len(numbers) / 2


def _blind_misses(numbers: np.ndarray) -> int:
    return len(numbers) - int(np.bincount(numbers).max(initial=0))


def _marks_one_value(marked: np.ndarray, answers: np.ndarray) -> bool:
    """Whether the marked rows are just those with one value of the target."""
    if (fewer := min(marked.sum(), (~marked).sum())) < _EVIDENCE:
        return False
    return bool(np.count_nonzero(marked != (answers == np.bincount(answers[marked]).argmax())) <= _SLIPS * fewer)


def _in_runs(numbers: np.ndarray) -> bool:
    """Whether equal numbers lie together."""
    needed = numbers.max()
    blind = _blind_misses(numbers) - needed
    return bool(blind >= _EVIDENCE and np.count_nonzero(np.diff(numbers)) - needed <= 2 * _SLIPS * blind)


def _decides(labels: np.ndarray, answers: np.ndarray) -> bool:
    """Whether the rows of a label share their class. Its first row proves nothing."""
    order = np.argsort(labels, kind="stable")
    again = np.diff(labels[order]) == 0
    blind = _blind_misses(answers[order][1:][again])
    slips = np.count_nonzero(np.diff(answers[order])[again])
    return bool(blind >= _EVIDENCE and slips <= 2 * _SLIPS * blind)


def _explained(labels: np.ndarray, ranks: np.ndarray) -> float:
    """The adjusted R² of the labels' means."""
    means = np.bincount(labels, ranks) / np.bincount(labels)
    return float(1 - np.sum((ranks - means[labels]) ** 2) / (len(ranks) - len(means)) / ranks.var(ddof=1))
