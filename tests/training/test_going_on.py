"""Resuming on other rows, or under another objective."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training.support import CLASSIFIER, LINEAR, SUMMED, compiled, examples, identical, pair

import symgrad as sg
from symgrad import augment

POOL = np.arange(300)
CHANGES = {
    "one more": lambda ids, new, rng: np.append(ids, new[:1]),
    "many more": lambda ids, new, rng: np.append(ids, new[:40]),
    "more in front": lambda ids, new, rng: np.append(new[:7], ids),
    "shuffled": lambda ids, new, rng: rng.permutation(ids),
    "fewer": lambda ids, new, rng: ids[3:],
    "a window": lambda ids, new, rng: np.append(ids[20:], new[:20]),
    "all come back": lambda ids, new, rng: rng.permutation(POOL),
}


@settings(max_examples=60)
@given(st.sampled_from([CLASSIFIER, LINEAR]), st.lists(st.sampled_from(sorted(CHANGES)), min_size=1, max_size=3))
def test_going_on_validates_on_no_row_that_was_trained_on(network, changes):
    module, plain = pair(network)
    X, y = examples(plain, len(POOL))
    rng, ids, fit, trained, seen = np.random.default_rng(0), POOL[:100], None, set(), set()
    for change in [None, *changes]:
        ids = ids if change is None else CHANGES[change](ids, np.setdiff1d(POOL, list(seen)), rng)
        fit = module.fit(X[ids], y[ids], epochs=1, validation=0.2, seed=0, resume=fit)
        held = set(ids[fit.state["held"]])
        assert not held & trained
        assert 0.12 * len(ids) < len(held) < 0.2 * len(ids) + 2
        trained |= set(ids) - held
        seen |= set(ids)


@pytest.mark.parametrize("kind", ["scaled anew", "repeated rows", "an older file", "named by rows"])
def test_rows_that_their_numbers_alone_identify_keep_their_side(kind):
    module, plain = pair(LINEAR)
    X, y = examples(plain, 150)
    X, y = (np.sign(X), np.sign(y)) if kind == "repeated rows" else (X, y)
    if kind == "named by rows":
        first = module.fit(X, y, rows=np.arange(100), epochs=1, seed=0)
    else:
        first = module.fit(X[:100], y[:100], epochs=1, seed=0)
    if kind == "an older file":
        added = ("marks", "penalties", "objective", "penalised")
        first = replace(first, state={name: value for name, value in first.state.items() if name not in added})
    held = module.fit(X * 1.01 if kind == "scaled anew" else X, y, epochs=1, resume=first).state["held"]
    assert sorted(held[held < 100]) == sorted(first.state["held"]) and len(held) == 15


def test_another_share_takes_no_row_that_was_trained_on():
    module, plain = pair(LINEAR)
    X, y = examples(plain, 200)
    first = module.fit(X, y, epochs=1, seed=0, restarts=3)
    for share, count in (0.05, 10), (0.5, 20):
        held = module.fit(X, y, epochs=1, resume=first, validation=share).state["held"]
        assert len(held) == count and set(held) <= set(first.state["held"])
    first = module.fit(X[:100], y[:100], epochs=1, validation=0)
    with pytest.raises(ValueError, match="have been trained on"):
        module.fit(X[:100], y[:100], epochs=1, resume=first, validation=0.1)
    assert len(module.fit(X[100:], y[100:], epochs=1, resume=first, validation=0.1).state["held"]) == 10


@pytest.mark.parametrize(("network", "penalty"), [(LINEAR, "ridge"), (LINEAR, "lasso"), (SUMMED, "ridge")])
def test_the_old_best_does_not_win_under_a_new_penalty(network, penalty):
    module, plain = pair(network)
    X, y = examples(plain, 200)
    first = module.fit(X, y, learning_rate=0.01, on_plateau="reduce", seed=0)
    strict = compiled(network, **{penalty: 1000})
    second = strict.fit(X, y, resume=first)
    assert abs(strict.unpack(second.theta)["W1"]).max() < 0.1 * abs(module.unpack(first.theta)["W1"]).max()
    assert second.best >= len(first.history["epoch"])
    halfway = strict.fit(X, y, resume=first, epochs=2)
    identical(strict.fit(X, y, resume=halfway, epochs=2), strict.fit(X, y, resume=first, epochs=4))


@pytest.mark.parametrize("change", ["dropout", "weights", "noise", "targets"])
def test_the_old_best_does_not_win_under_any_other_new_objective(change):
    module, plain = pair(LINEAR)
    (X, y), held = examples(plain, 200), examples(plain, 200, seed=1)
    first = module.fit(X, y, validation=held, learning_rate=0.01, seed=0)
    options = {"weights": {"sample_weight": y[:, 0] > 1}, "noise": {"augment": augment.noise(5)}}.get(change, {})
    module = compiled(LINEAR, p0=0.9 * (change == "dropout"))
    second = module.fit(X, -y if change == "targets" else y, validation=held, resume=first, **options)
    assert second.best >= len(first.history["epoch"]) and not np.array_equal(second.theta, first.theta)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_rows_mark_does_not_rest_on_the_width_of_a_vector(dtype):
    """Model files keep the marks, so every machine must find the same."""
    family = sg.compile("D-1", dtype=dtype)
    for width in 1, 7, 16, 37:
        rows = np.random.default_rng(width).normal(size=(9, width + 1)).astype(dtype)
        fit = family.bind(D=width).fit(rows[:, :-1], rows[:, -1], epochs=1, validation=0)
        words = rows.view(np.uint32)
        factors = np.random.PCG64(0).random_raw(words.shape[1]) | np.uint64(1)
        assert fit.state["marks"].tolist() == ((words @ factors) >> np.uint64(32)).tolist()
