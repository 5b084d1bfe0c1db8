"""A table's training and test rows, and what is to be said of how they were divided."""

import numpy as np

from symgrad.tables.encoding import roles
from symgrad.tables.encoding.dataset import Dataset
from symgrad.tables.reading.columns import Labels
from symgrad.tables.reading.names import listed, quoted
from symgrad.tables.training.splits import Splits

FEWEST_ROWS = 3


def splits_of(data: Dataset) -> Splits:
    columns = data.by_role()
    groups, time = columns.get("groups"), columns.get("time")
    return Splits(
        len(data),
        None if data.target.classes is None else data.y,
        roles.group_numbers(groups) if isinstance(groups, Labels) else None,
        time.real if isinstance(time, np.ndarray) else None,
    )


def weights_of(data: Dataset) -> np.ndarray | None:
    """With a mean of 1, so that their unit does not change what a penalty counts for."""
    if not isinstance(weights := data.by_role().get("weight"), np.ndarray) or not len(weights):
        return None
    weights = weights.astype(np.float64) / weights.max()
    return np.maximum(weights / weights.mean(), 1e-30)  # in float32 too, a row keeps a weight


def split(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and test rows."""
    if seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {seed}")
    if len(data) < FEWEST_ROWS:
        raise ValueError(f"training needs at least {FEWEST_ROWS} rows with a target, and the table has {len(data)}")
    training, test = map(data.take, splits_of(data).holdout(share, seed))
    if len(training) < 2:
        raise ValueError(f"--test {share} leaves only one of the {len(data):,} rows for training")
    if data.target.classes and data.roles and not np.ptp(training.y):
        only = quoted(data.target.classes[training.y[0]])
        raise ValueError(
            f"{quoted(data.target.name)} has only the class {only} in the training rows, so there is nothing to learn"
        )
    return training, test


def notes(data: Dataset, training: Dataset, test: Dataset) -> list[str]:
    """`test` may hold the rows of another file."""
    said, classes = [], np.array(data.target.classes or [], dtype=object)
    if test.targets is data.targets and (lost := len(data) - len(training) - len(test)):
        said.append(f"Left out {lost:,} rows, so that the test rows are both of other groups and later.")
    if len(confined := splits_of(data).confined_classes()):
        said.append(
            f"Classes that lie in one group cannot be both learnt and tested: {listed(list(classes[confined]))}."
        )
    if data.roles and len(classes) and len(unseen := np.setdiff1d(test.y, training.y)):
        said.append(f"Classes that are in no training row cannot be predicted: {listed(list(classes[unseen]))}.")
    return said
