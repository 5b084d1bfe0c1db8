"""Every technique of `fit`, alone and in combination, against the reference."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training.support import (
    CLASSIFIER,
    LINEAR,
    OPTIMIZERS,
    SUMMED,
    close,
    examples,
    fit_both,
    identical,
    pair,
    same_fit,
)

from symgrad import augment

REGULARISERS = {"p0": 0.1, "p1": 0.3, "p2": 0.2, "ridge": 0.01, "lasso": 0.003}


def doubled(X, y, rng):
    return np.vstack([X, X + rng.normal(0, 0.1, X.shape)]), np.concatenate([y, y])


def some(X, y, rng):
    kept = rng.permutation(len(X))[: rng.integers(5, len(X))]
    return X[kept], y[kept]


@st.composite
def jobs(draw):
    on = draw(st.sets(st.sampled_from(sorted(REGULARISERS))))
    network = draw(st.sampled_from([CLASSIFIER, SUMMED, LINEAR]))
    outputs = draw(st.integers(2 if network is CLASSIFIER else 1, 4))
    module, plain = pair(network, D=4, K=9, L=6, M=outputs, **{name: REGULARISERS[name] for name in on})
    X, y = examples(plain, 41)
    held = examples(plain, 9, seed=1)
    choices = {
        "optimizer": OPTIMIZERS,
        "batch_size": [7, 16, 1000, None],
        "learning_rate": [0.01, 0.02],
        "validation": [0.25, 0, held, (*held, np.arange(9))],
        "patience": [1, 3],
        "check_every": [None, 1, 4],
        "on_plateau": ["stop", "reduce"],
        "shuffle": [True, False],
        "restarts": [1, 3],
        "theta": [None, plain.init(99)],
        "sample_weight": [None, np.arange(41) % 4],
        "augment": [None, augment.noise(0.2), augment.shifts(2, 2), doubled, some],
    }
    options = {name: choices[name][draw(st.integers(0, len(choices[name]) - 1))] for name in choices}
    if options["augment"] in (doubled, some):
        options["sample_weight"] = None
    if draw(st.booleans()):
        options |= {"momentum": 0.5, "decay": 0.9, "betas": (0.8, 0.95), "epsilon": 1e-4}
        options |= {"reduce_factor": 0.5, "min_learning_rate": 0.003}
    return module, plain, X, y, options | {"seed": draw(st.integers(0, 2**64 - 1))}


@pytest.mark.slow
@settings(max_examples=150)
@given(jobs())
def test_techniques_in_combination_and_then_resumed(job):
    module, plain, X, y, options = job
    ours, theirs = module.fit(X, y, epochs=8, **options), plain.fit(X, y, epochs=8, **options)
    same_fit(ours, theirs)
    again = {name: options[name] for name in ("validation", "sample_weight", "augment")}
    same_fit(module.fit(X, y, epochs=3, resume=ours, **again), plain.fit(X, y, epochs=3, resume=theirs))


@settings(max_examples=60)
@given(jobs(), st.integers(1, 5))
def test_a_resumed_run_is_as_if_never_stopped(job, pause):
    module, _, X, y, options = job
    options |= {"restarts": 1, "patience": 10**6}
    whole = module.fit(X, y, epochs=6, **options)
    again = options | {"theta": None}
    by_callback = module.fit(X, y, epochs=6, callback=lambda history: len(history["epoch"]) == pause, **options)
    for part in (module.fit(X, y, epochs=pause, **options), by_callback):
        done = int(part.state["epoch"])
        if done < 6 and part.stopped != "no decrease":
            identical(module.fit(X, y, epochs=6 - done, resume=pickle.loads(pickle.dumps(part)), **again), whole)


@pytest.mark.parametrize("check_every", [None, 3])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_early_stopping_returns_the_best_weights(optimizer, check_every):
    module, plain = pair(CLASSIFIER, K=20, L=20, p1=0.1)
    (X, y), held = examples(plain, 30), examples(plain, 20, seed=1)
    rate = 0.1 if optimizer == "sgd" else 0.01
    options = {"optimizer": optimizer, "learning_rate": rate, "check_every": check_every, "batch_size": 8}
    fit = fit_both(module, plain, X, y, validation=held, patience=5, seed=0, **options)
    costs = fit.history["validation"]
    assert fit.stopped == "patience"
    assert fit.best == costs.argmin() == len(costs) - 6
    close(module.cost(fit.theta, *held), costs.min())

    later = module.fit(X, y, validation=held, resume=fit)
    assert len(later.history["validation"]) >= len(costs) + 5


def test_reduce_lowers_the_rate_to_its_floor_and_then_stops():
    module, plain = pair(CLASSIFIER, K=20, L=20)
    X, y = examples(plain, 60)
    options = {"validation": 0.3, "learning_rate": 0.03, "patience": 3, "on_plateau": "reduce", "seed": 0}
    for extras, rates in [({}, [0.03, 3e-3, 3e-4, 3e-5]), ({"min_learning_rate": 0.01}, [0.03, 0.01])]:
        fit = fit_both(module, plain, X, y, **options, **extras)
        assert fit.stopped == "patience"
        close(np.unique(fit.history["learning_rate"])[::-1], rates)


def test_full_batch_descent_ends_at_its_lowest_point():
    module, plain = pair(SUMMED, K=4, M=1)
    X, y = examples(plain, 40)
    options = {"optimizer": "sgd", "batch_size": None, "validation": 0, "epochs": 300, "seed": 0}
    fit = fit_both(module, plain, X, y, learning_rate=0.22, **options)
    costs = fit.history["train"]
    assert fit.stopped == "no decrease" and len(costs) > 2
    assert (np.diff(costs[:-1]) < 0).all() and costs[-1] >= costs[-2]
    close(module.cost(fit.theta, X, y), costs[-2])

    gentler = module.fit(X, y, resume=fit, learning_rate=1e-4, epochs=3)
    assert gentler.stopped == "epochs" and gentler.history["train"][-1] < costs[-2]


def test_restarts_keep_the_best_start_on_one_split():
    module, plain = pair(CLASSIFIER)
    X, y = examples(plain, 60)
    train, held = module.split(60, 0.3, 7, y)
    starts = [module.fit(X[train], y[train], validation=(X[held], y[held]), epochs=3, seed=7 + i) for i in range(5)]
    best = min(starts, key=lambda fit: fit.history["validation"].min())
    assert best is not starts[0]
    np.testing.assert_array_equal(module.fit(X, y, validation=0.3, epochs=3, seed=7, restarts=5).theta, best.theta)


def test_rows_train_as_a_copy_of_them_would():
    module, plain = pair(CLASSIFIER, p1=0.2)
    X, y = examples(plain, 90)
    rows, weights = np.random.default_rng(0).permutation(90)[:50], np.arange(90) % 3
    options = {"epochs": 3, "validation": 0.3, "seed": 7, "restarts": 5, "augment": augment.noise(0.1)}
    ours = module.fit(X, y, rows=rows, sample_weight=weights, **options)
    theirs = plain.fit(X[rows], y[rows], sample_weight=weights[rows], **options)
    same_fit(ours, theirs)
    assert ours.state["seed"] != 7  # a later start won, and the split must still be the first seed's
    ours = module.fit(X, y, rows=rows, sample_weight=weights, resume=ours, **options)
    same_fit(ours, plain.fit(X, y, resume=theirs, epochs=3))


def test_resume_goes_on_with_other_rows_and_options():
    module, plain = pair(LINEAR)
    X, y = examples(plain, 64)
    options = {"epochs": 1, "batch_size": 8, "validation": 0, "shuffle": False, "seed": 0}
    first = module.fit(X[:40], y[:40], **options)
    second = module.fit(X[40:], y[40:], epochs=1, resume=first)
    np.testing.assert_array_equal(second.theta, module.fit(X, y, **options).theta)

    changed = {"optimizer": "momentum", "learning_rate": 0.05}
    close(
        module.fit(X, y, epochs=1, resume=first, **changed).theta,
        plain.fit(X, y, theta=first.theta, **options, **changed).theta,
    )


def test_augment_sees_each_epoch_only_the_training_rows_as_they_were_given():
    module, plain = pair(CLASSIFIER)
    X, y = examples(plain, 40)
    train, _ = module.split(40, 0.25, 0, y)
    draws = []

    def spoil(rows, labels, rng):
        np.testing.assert_array_equal(rows, X[train])
        np.testing.assert_array_equal(labels, y[train], strict=True)
        draws.append(rng.random())
        rows *= 2
        return rows, labels

    module.fit(X, y, epochs=4, validation=0.25, augment=spoil, seed=0)
    assert len(draws) == len(set(draws)) == 4


def test_noise_has_the_scale_asked_for():
    noisy, _ = augment.noise([0, 0.5, 2])(np.ones((20_000, 3)), None, np.random.default_rng(0))
    close(noisy.mean(axis=0), [1, 1, 1], 0.02)
    close(noisy.std(axis=0), [0, 0.5, 2], 0.01)


@pytest.mark.parametrize("channels", [1, 3])
def test_shifts_move_whole_images_and_fill_with_zeros(channels):
    image = np.arange(1.0, 1 + 4 * 5 * channels).reshape(4, 5, channels)
    moved, _ = augment.shifts(4, 5, 2)(np.tile(image.ravel(), (500, 1)), None, np.random.default_rng(0))
    framed = np.pad(image, [(2, 2), (2, 2), (0, 0)])
    assert set(map(tuple, moved)) == {tuple(framed[i : i + 4, j : j + 5].ravel()) for i, j in np.ndindex(5, 5)}


@given(st.lists(st.integers(0, 5), min_size=1, max_size=60), st.floats(0, 0.99), st.integers(0, 2**64 - 1))
def test_splits(labels, share, seed):
    module, plain = pair(CLASSIFIER)
    for classes in (labels, None):
        np.testing.assert_equal(*(trainer.split(len(labels), share, seed, classes) for trainer in (module, plain)))


def test_without_a_seed_runs_differ_and_can_be_repeated():
    module, plain = pair(CLASSIFIER, p1=0.5)
    X, y = examples(plain, 40)
    first, second = (module.fit(X, y, epochs=2) for _ in range(2))
    assert not np.array_equal(first.theta, second.theta)
    identical(module.fit(X, y, epochs=2, seed=int(first.state["seed"])), first)


def test_restarts_side_by_side_keep_the_same_start():
    module, plain = pair(CLASSIFIER)
    X, y = examples(plain, 60)
    one, several = (module.fit(X, y, epochs=3, seed=7, restarts=5, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.theta, several.theta)
