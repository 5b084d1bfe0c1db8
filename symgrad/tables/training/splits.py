"""The one way to divide rows: at random, by group, by time, or by both."""

from dataclasses import dataclass

import numpy as np

from symgrad.runtime.training import holdout
from symgrad.runtime.training.inputs import real_number

Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Splits:
    """What decides the side of each of `count` rows. A division is two arrays of rising row numbers: training, held.

    No group is on both sides, and every held row is later than all of training. To have both, a division leaves out
    the early rows of the groups that it holds and the late rows of the others.
    """

    count: int
    classes: np.ndarray | None = None  # numbers from 0
    groups: np.ndarray | None = None  # likewise
    time: np.ndarray | None = None

    @property
    def is_random(self) -> bool:
        """Whether any row may go to either side, as in the split that `fit` makes for itself."""
        return self.groups is None and self.time is None

    def take(self, rows: np.ndarray) -> "Splits":
        return Splits(len(rows), *(None if each is None else each[rows] for each in self._arrays))

    def holdout(self, share: float, seed: int, rows: np.ndarray | None = None) -> Pair:
        """About this share is held. Unless time decides, each class gives its share and stays in training too."""
        if rows is not None:
            return _within(rows := np.sort(rows), self.take(rows).holdout(share, seed))
        if self.is_random or not real_number("share", share, below=1):
            return holdout.split(self.count, share, seed, self.classes)
        rng = np.random.default_rng([seed, 1])
        return self._some_groups(share, rng) if self.time is None else self._latest(share, rng)

    def folds(self, count: int, seed: int, rows: np.ndarray | None = None) -> list[Pair]:
        """Each row is held once. Too few groups or times make folds recur.

        By time, the folds hold successive stretches of the later half, the latest first.
        """
        if rows is not None:
            return [_within(np.sort(rows), fold) for fold in self.take(np.sort(rows)).folds(count, seed)]
        rng = np.random.default_rng([seed, 3, 0])
        if self.time is not None:
            return self._stretches(count, rng)
        if self.groups is not None:
            parts = self._dealt_groups(count, rng)
            return [_sides(parts == part % (parts.max() + 1)) for part in range(count)]
        order, parts = rng.permutation(self.count), np.empty(self.count, np.int32)
        if self.classes is not None:
            order = order[np.argsort(self.classes[order], kind="stable")]
        parts[order] = np.arange(self.count) % count
        return [_sides(parts == part) for part in range(count)]

    def confined_classes(self) -> np.ndarray:
        """Those that lie in a single group."""
        if self.groups is None or self.classes is None:
            return np.empty(0, int)
        return np.flatnonzero(np.bincount(self._memberships(self.groups)[1]) == 1)

    @property
    def _arrays(self) -> tuple[np.ndarray | None, ...]:
        return self.classes, self.groups, self.time

    def _numbered_groups(self) -> Pair:
        """Each row's group, numbered without gaps, and the groups' sizes."""
        assert self.groups is not None
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise _too_few("--groups", "groups")
        return group, sizes

    def _memberships(self, group: np.ndarray) -> Pair:
        """Each different pair of a group and a class."""
        classes = np.zeros(self.count, int) if self.classes is None else self.classes
        width = int(classes.max()) + 1
        return np.divmod(np.unique(group.astype(np.int64) * width + classes), width)

    def _places(self, group: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random place from 0 to 1 for each group. Those with the same rarest class are spread evenly."""
        strata = np.zeros(len(sizes), int)
        if self.classes is not None:
            commonness = np.argsort(np.argsort(np.bincount(self.classes), kind="stable"))
            strata += len(commonness)
            np.minimum.at(strata, group, commonness[self.classes])
        order, totals = np.lexsort((rng.random(len(sizes)), strata)), np.bincount(strata, sizes)
        before = np.empty(len(sizes))
        before[order] = np.cumsum(sizes[order]) - sizes[order]
        return (before - (np.cumsum(totals) - totals)[strata] + rng.random(len(sizes)) * sizes) / totals[strata]

    def _some_groups(self, share: float, rng: np.random.Generator) -> Pair:
        group, sizes = self._numbered_groups()
        members, classes = self._memberships(group)
        places = self._places(group, sizes, rng) + (sizes > max(0.5, share) * self.count)
        places[members[np.isin(classes, self.confined_classes())]] += 2
        # Each class keeps its last group for training.
        last = np.zeros(classes.max() + 1)
        np.maximum.at(last, classes, places[members])
        order = np.argsort(places)
        order = order[~np.isin(order, members[places[members] == last[classes]])]
        if not len(order):
            raise _too_few("--groups", "groups, since each has a class that is in no other")
        held = np.cumsum(sizes[order])
        return _sides(np.isin(group, order[: 1 + _misses(held, self.count - held, share).argmin()]))

    def _dealt_groups(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's part. No part is empty, so there may be fewer than `count`."""
        group, sizes = self._numbered_groups()
        order, count = np.argsort(self._places(group, sizes, rng)), min(count, len(sizes))
        middles, starts = np.cumsum(sizes[order]) - sizes[order] / 2, [0]
        for part in range(1, count):
            even = int(np.searchsorted(middles, part * self.count / count))
            starts.append(min(max(even, starts[-1] + 1), len(sizes) - count + part))
        return (np.searchsorted(starts, np.argsort(order), side="right") - 1)[group]

    def _latest(self, share: float, rng: np.random.Generator) -> Pair:
        assert self.time is not None
        times, counts = np.unique(self.time, return_counts=True)
        if len(times) < 2:
            raise _too_few("--time", "different times")
        early = np.cumsum(counts)[:-1]

        def cut(late: float) -> float:
            return times[1 + _misses(self.count - early, early, late).argmin()]

        if self.groups is None:
            return _sides(self.time >= cut(share))
        # Where groups last long, an earlier cut lets fewer of them be held, and so leaves out fewer rows.
        group, sizes = self._numbered_groups()
        lots, cuts = rng.random(len(sizes)), sorted({cut(late) for late in np.linspace(share, 0.5, 6)}, reverse=True)
        pairs = (_new_and_late(group, sizes, self.time >= each, lots, share) for each in cuts)
        training, held = max(pairs, key=lambda pair: min(len(pair[0]) * share, len(pair[1]) * (1 - share)))
        return training, held

    def _stretches(self, count: int, rng: np.random.Generator) -> list[Pair]:
        assert self.time is not None
        folds, rows = [], np.arange(self.count)
        for _ in range(count):
            folds.append(_within(rows, self.take(rows)._latest(self.count / (2 * count) / len(rows), rng)))
            rows = rows[self.time[rows] < self.time[folds[-1][1]].min()]
            # The next fold's training rows must be enough to divide once more, for early stopping.
            keys = [each[rows] for each in (self.groups, self.time) if each is not None]
            if len(rows) <= 0.55 * self.count or any(len(np.unique(each)) < 3 for each in keys):
                rows = np.arange(self.count)
        return folds


def _new_and_late(group: np.ndarray, sizes: np.ndarray, late: np.ndarray, lots: np.ndarray, share: float) -> Pair:
    """The early rows of some groups, and the late rows of the others, which are those that lie latest."""
    lates = np.bincount(group[late], minlength=len(sizes))
    order = np.lexsort((lots, -lates / sizes))
    held, training = np.cumsum(lates[order]), np.count_nonzero(~late) - np.cumsum((sizes - lates)[order])
    # A group that lies on one side of the cut costs nothing there.
    first, last = max(1, int(np.sum(lates == sizes))), min(len(sizes) - 1, int(np.sum(lates > 0)))
    count = first + _misses(held[first - 1 : last], training[first - 1 : last], share).argmin()
    chosen = np.isin(group, order[:count])
    return np.flatnonzero(~chosen & ~late), np.flatnonzero(chosen & late)


def _misses(held: np.ndarray, training: np.ndarray, share: float) -> np.ndarray:
    """How far each division is from the share. Half as many rows as were asked for is as bad as twice as many."""
    return abs(np.log(held / training * (1 - share) / share))


def _sides(held: np.ndarray) -> Pair:
    return np.flatnonzero(~held), np.flatnonzero(held)


def _within(rows: np.ndarray, pair: Pair) -> Pair:
    return rows[pair[0]], rows[pair[1]]


def _too_few(flag: str, what: str) -> ValueError:
    needs = "training, early stopping, the test and tune's folds each need their own"
    return ValueError(f"{flag} finds too few {what}: {needs}; do without some, as with --validation 0 or --test 0")
