import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symgrad.runtime.training import holdout
from symgrad.tables.training.splits import Splits


def check(splits, training, held):
    assert len(training)
    assert len(held)
    assert (np.diff(training) > 0).all()
    assert (np.diff(held) > 0).all()
    assert not np.isin(held, training).any()
    if splits.groups is not None:
        assert not np.isin(splits.groups[held], splits.groups[training]).any()
    if splits.time is not None:
        assert splits.time[held].min() > splits.time[training].max()


@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    groups=st.sampled_from([None, 4, 30, 500]),
    times=st.sampled_from([None, 4, 9, 1000]),
    classes=st.sampled_from([None, 2, 4]),
    share=st.sampled_from([0.01, 0.2, 0.5, 0.9]),
    cohorts=st.booleans(),
)
def test_no_division_mixes_groups_or_times(seed, groups, times, classes, share, cohorts):
    rng, n = np.random.default_rng(seed), 200
    classes, groups, times = (count and rng.integers(0, count, n) for count in (classes, groups, times))
    if cohorts and groups is not None and times is not None:
        times = times + groups * times.max() // 2
    splits, rows = pickle.loads(pickle.dumps(Splits(n, classes, groups, times))), rng.permutation(n)[:150]
    for training, held in [splits.holdout(share, seed, rows), *splits.folds(5, seed, rows)]:
        check(splits, training, held)
        assert np.isin([*training, *held], rows).all()
    if groups is None or times is None:
        assert sum(map(len, splits.holdout(share, seed))) == n
    if times is None:
        assert {row for _, held in splits.folds(5, seed) for row in held} == set(range(n))


def test_plain_rows_are_divided_as_stored_models_and_studies_expect():
    classes = np.arange(23) % 3
    splits = Splits(23, classes)
    assert np.array_equal(splits.holdout(0.2, 4)[1], holdout.split(23, 0.2, 4, classes)[1])
    order = np.random.default_rng([4, 3, 0]).permutation(23)
    order = order[np.argsort(classes[order], kind="stable")]
    assert np.array_equal(splits.folds(5, 4)[2][1], np.sort(order[2::5]))


@pytest.mark.parametrize("seed", range(5))
def test_groups_give_each_class_its_share_and_keep_it_in_training(seed):
    groups = np.repeat(np.arange(100), 4)
    classes = np.where(groups < 10, 1, 0) + 2 * (groups == 99)
    training, held = Splits(400, classes, groups).holdout(0.2, seed)
    assert (len(held), set(classes[training])) == (80, {0, 1, 2})
    assert 4 <= classes[held].sum() <= 12
    assert not np.array_equal(held, Splits(400, classes, groups).holdout(0.2, seed + 1)[1])


@pytest.mark.parametrize("seed", range(5))
def test_a_group_with_most_of_the_rows_trains(seed):
    assert 0 in Splits(100, groups=np.maximum(0, np.arange(100) - 79)).holdout(0.2, seed)[0]


def test_groups_that_follow_each_other_in_time_lose_no_row():
    training, held = Splits(100, None, np.arange(100) // 5, np.arange(100)).holdout(0.2, 0)
    assert (len(training), len(held)) == (80, 20)


def test_a_panel_keeps_the_share_and_over_half_of_its_rows():
    training, held = Splits(1200, None, *np.divmod(np.arange(1200), 12)).holdout(0.2, 0)
    assert len(held) / (len(held) + len(training)) == pytest.approx(0.2, abs=0.01)
    assert len(held) + len(training) > 600


def test_folds_by_time_hold_the_later_half_and_recur_if_times_are_few():
    assert [held[0] for _, held in Splits(100, time=np.arange(100)).folds(5, 0)] == [90, 80, 70, 60, 50]
    assert [held[0] for _, held in Splits(40, time=np.arange(40) // 10).folds(3, 0)] == [30, 20, 30]


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (Splits(4, groups=np.zeros(4, int)), "too few groups"),
        (Splits(4, time=np.zeros(4)), "too few different times"),
        (Splits(4, np.arange(4) // 2, np.arange(4) // 2), "each has a class that is in no other"),
    ],
)
def test_rows_that_cannot_be_divided(splits, message):
    assert len(splits.holdout(0, 0)[0]) == 4
    with pytest.raises(ValueError, match=message):
        splits.holdout(0.2, 0)
