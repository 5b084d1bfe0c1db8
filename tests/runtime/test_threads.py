"""The same bits however the work is divided, and wherever it is started."""

import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symgrad as sg
from symgrad import reference
from symgrad.runtime.training.threads import Threads, threads_for

NET = sg.Network(
    "D", [sg.Dense("H", "relu", dropout="phi"), sg.Dense("K", "relu"), sg.Dense("C", "softmax")], "cross_entropy"
)
RNG = np.random.default_rng(0)
X, Y = np.maximum(RNG.normal(size=(700, 150)), 0).astype(np.float32), RNG.integers(5, size=700)


def bound():
    return sg.compile(NET).bind(D=150, H=300, K=129, C=5, phi=0.5)


def train(threads=None, batch_size=100):
    return bound().fit(X, Y, seed=1, epochs=2, batch_size=batch_size, threads=threads).theta


@pytest.mark.parametrize("batch_size", [3, 100, 300])
def test_any_number_of_threads_gives_the_same_bits(batch_size):
    alone = train(1, batch_size)
    assert not np.array_equal(alone, bound().init(1))
    for threads in (2, 5, None):
        assert np.array_equal(train(threads, batch_size), alone)


def test_fits_from_several_python_threads():
    alone = train(1)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(theta, alone) for theta in pool.map(train, [2, 1, 2]))


def train_on_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    return train(2), threads_for(10**6, 10**6)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_after_fork_and_under_an_affinity_mask():
    before = train(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        theta, chosen = pool.apply_async(train_on_one_core).get(120)
    assert np.array_equal(theta, before)
    assert chosen == 1


def test_a_row_is_predicted_the_same_alone_or_among_zeros_or_among_dense_rows():
    """Zeros are skipped or not by how many the neighbouring rows hold."""
    module, theta = bound(), bound().init(0)
    alone = module.forward(theta, X[:1])[0]
    for others in (np.zeros((99, 150)), np.ones((99, 150)), np.tile(X, (20, 1))):
        assert np.array_equal(module.forward(theta, np.vstack([X[:1], others]))[0], alone)


def test_the_callers_floating_point_mode_is_left_as_it_was():
    train(2)
    assert np.float32(1e-38) / np.float32(4) > 0


def test_a_group_of_threads_that_is_kept_from_the_processor_shrinks_and_later_grows(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)

    def task(thread):
        clock[0] += 0.02 * (thread == 0)

    with Threads(4) as workers:
        sizes = []
        for _ in range(200):
            workers.run(task)
            sizes.append(workers.size)
    assert sizes.count(1) / len(sizes) > 0.9
    assert max(sizes[sizes.index(1) :]) > 1


@pytest.mark.parametrize(("parts", "batch_size"), [(2, 699), (4, 233), (4, None), (16, 650)])
def test_a_batch_cut_into_parts_follows_the_reference(parts, batch_size, monkeypatch):
    """The last batch has fewer rows than there are parts, and a part may take several chunks."""
    values = {"D": 150, "H": 40, "K": 500, "C": 5, "phi": 0.5}
    module = sg.compile(NET, dtype="float64")
    trainer = module.bind(**values)
    monkeypatch.setattr(module, "many_parts", lambda *_: parts)
    assert module.divide(trainer._layout, batch_size or 700).parts == parts
    options = {"seed": 1, "epochs": 2, "batch_size": batch_size, "validation": 0, "sample_weight": Y + 1}
    expected = reference.Trainer(NET, values=values).fit(X, Y, **options)
    fits = [trainer.fit(X, Y, threads=threads, **options) for threads in (1, 2, 3, 16)]
    np.testing.assert_allclose(fits[0].theta, expected.theta, rtol=0, atol=1e-9)
    np.testing.assert_allclose(fits[0].history["train"], expected.history["train"], rtol=1e-9)
    assert all(np.array_equal(fit.theta, fits[0].theta) for fit in fits)
