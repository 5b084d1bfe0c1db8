"""A run as its user sees it: the callback, the progress bar, Ctrl-C, divergence and memory."""

import gc
import io
import itertools
import signal
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
from training.support import CLASSIFIER, HITTERS, LINEAR, close, compiled, examples, identical, pair

import symgrad as sg
from symgrad import augment


@pytest.fixture
def job():
    module, plain = pair(CLASSIFIER, K=20, p1=0.2)
    return module, *examples(plain, 100)


def test_the_callback_sees_every_check_and_can_stop_the_run(job):
    module, X, y = job
    seen = []
    fit = module.fit(X, y, check_every=2, patience=999, seed=0, callback=lambda h: seen.append(h) or len(seen) == 150)
    assert (fit.stopped, fit.updates) == ("callback", 300)
    assert list(fit.history) == ["epoch", "train", "validation", "learning_rate"]
    for checks, history in enumerate(seen, 1):
        np.testing.assert_equal(history, {name: values[:checks] for name, values in fit.history.items()})


def test_watching_changes_nothing(job):
    module, X, y = job
    watched = module.fit(X, y, epochs=99, seed=0, callback=lambda history: None, progress=True)
    identical(watched, module.fit(X, y, epochs=99, seed=0, progress=False))


def test_an_error_in_the_callback_is_the_callers_own(job):
    module, X, y = job
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        module.fit(X, y, threads=2, callback=lambda history: 1 / 0)
    assert threading.active_count() == before


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "shown"),
    [(Terminal, None, True), (Terminal, False, False), (io.StringIO, None, False), (io.StringIO, True, True)],
)
def test_the_bar_shows_the_costs_on_a_terminal(job, monkeypatch, capsys, stream, progress, shown):
    module, X, y = job
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(time, "perf_counter", itertools.count().__next__)  # a run long enough for a bar
    fit = module.fit(X, y, epochs=3, seed=0, progress=progress)
    text = sys.stderr.getvalue()
    assert (f"validation {fit.history['validation'][-1]:.4g}" in text and "3/3" in text) if shown else text == ""
    assert capsys.readouterr().out == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("batch_size", [7, 300])
def test_ctrl_c_carries_the_best_so_far_and_can_be_resumed(threads, batch_size, request):
    module, plain = pair(CLASSIFIER, K=20, p1=0.2)
    X, y = examples(plain, 1000)
    options = {"batch_size": batch_size, "patience": 10**9, "threads": threads, "seed": 0}
    module.fit(X, y, epochs=1, **options)
    gc.disable()  # Hypothesis watches collections, and its callback would swallow the interrupt
    request.addfinalizer(gc.enable)
    # Ctrl-C's own handler, after some processor time, however busy the machine is.
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as caught:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        module.fit(X, y, epochs=10**9, **options)
    fit = caught.value.fit
    assert fit.stopped == "interrupted" and fit.updates > 0
    if fit.best >= 0:
        held = fit.state["held"]
        close(module.cost(fit.theta, X[held], y[held]), fit.history["validation"].min())
    whole = module.fit(X, y, epochs=int(fit.state["epoch"]) + 2, **options)
    identical(module.fit(X, y, epochs=2, resume=fit), whole)


@pytest.mark.parametrize("validation", [0, 0.3])
def test_ctrl_c_in_a_later_start_carries_the_best_start(job, validation):
    module, X, y = job
    options = {"epochs": 30, "learning_rate": 0.01, "validation": validation, "seed": 0}
    checks = itertools.count(1)

    def press(history):
        if next(checks) == 31:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        module.fit(X, y, restarts=3, patience=99, callback=press, **options)
    assert caught.value.fit.stopped == "interrupted"
    np.testing.assert_array_equal(caught.value.fit.theta, module.fit(X, y, patience=99, **options).theta)


def rising(**options):
    """A bias alone, whose error doubles at each update, so that the epochs cost ½, 2, 8, ..."""
    module = compiled(LINEAR, D=1, M=1)
    return module.fit(
        [[0]], [0], **{"theta": [0, 1], "optimizer": "sgd", "learning_rate": 3, "validation": 0} | options
    )


def test_divergence_is_a_millionfold_rise():
    assert rising(epochs=10).history["train"][-1] == 4**9 / 2
    with pytest.raises(FloatingPointError, match="lower learning_rate") as caught:
        rising(epochs=99)
    assert (caught.value.fit.stopped, caught.value.fit.updates) == ("diverged", 12)
    assert rising(epochs=9, theta=[0, 1e30]).updates == 9
    with pytest.raises(FloatingPointError):
        rising(epochs=11, theta=[0, 1e30])


def test_a_last_step_that_blows_up_never_gives_a_model():
    for options in ({}, {"validation": ([[0]], [0])}, {"validation": ([[0]], [0]), "check_every": 5}):
        with pytest.raises(FloatingPointError):
            rising(epochs=1, learning_rate=1e200, **options)


def test_divergence_carries_the_best_weights_and_can_be_resumed_more_gently():
    held = [[0]], [4]
    with pytest.raises(FloatingPointError) as caught:
        rising(validation=held)
    np.testing.assert_array_equal(caught.value.fit.theta, [0, 4])
    gentler = rising(theta=None, resume=caught.value.fit, validation=0, learning_rate=0.5, epochs=2)
    np.testing.assert_array_equal(gentler.theta, [0, 1])


def test_full_batch_descent_diverges_if_its_first_step_rises_but_not_if_it_starts_at_the_minimum():
    with pytest.raises(FloatingPointError, match="first step"):
        rising(batch_size=None)
    fit = rising(batch_size=None, theta=[5, 0])
    assert (fit.stopped, list(fit.theta)) == ("no decrease", [5, 0])


def test_costs_that_overflow_at_the_first_weights_are_blamed_on_the_data():
    with pytest.raises(FloatingPointError, match=r"first weights.*standardise"):
        sg.compile(HITTERS).fit(np.full((9, 19), 1e30), np.zeros(9), seed=0)


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
def test_an_optimiser_that_overflow_has_frozen_never_gives_a_model(optimizer):
    with pytest.raises(FloatingPointError, match="overflowed"):
        sg.compile(HITTERS).fit(np.full((9, 19), 1e12), np.zeros(9), optimizer=optimizer, epochs=2, seed=0)


def test_denormals_work_again_after_a_fit(job):
    module, X, y = job
    module.fit(X, y, epochs=1)
    assert np.float32([1e-30]) * np.float32(1e-10) > 0


@pytest.mark.parametrize(
    ("kind", "options", "copies"),
    [
        (np.float32, {}, 0),
        (np.float32, {"batch_size": None, "restarts": 2}, 0),
        (np.float64, {}, 1),
        (np.uint8, {}, 1),
        (np.float32, {"augment": augment.noise(0.1)}, 1),
        (np.float32, {"augment": augment.shifts(19, 1, 0)}, 1),
    ],
)
def test_fit_holds_at_most_one_copy_of_the_data(kind, options, copies):
    module, X, y = sg.compile(HITTERS), np.ones((200_000, 19), kind), np.ones(200_000, np.float32)
    module.fit(X[:99], y[:99], epochs=1)
    tracemalloc.start()
    try:
        module.fit(X, y, epochs=2, seed=0, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Row numbers, for the split and the order, take a few bytes a row.
    assert peak < copies * 4 * X.size + 32 * len(X)
