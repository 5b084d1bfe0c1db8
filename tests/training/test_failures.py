"""Nothing that compiled code refuses, or fails at, passes for a result."""

import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training.support import CLASSIFIER, LINEAR, close, examples, pair

import symgrad as sg


def in_records(array, before, after):
    """The same numbers, as a field between others of these many bytes."""
    fields = [("before", "u1", before), ("x", array.dtype, array.shape[1:]), ("after", "u1", after)]
    records = np.zeros(len(array), fields)
    records["x"] = array
    return records["x"]


@settings(max_examples=60)
@given(
    st.sampled_from([1, 2]),
    st.sampled_from(["f8", "f4", ">f8"]),
    st.tuples(st.integers(0, 8), st.integers(0, 8)),
    st.sampled_from([slice(2, 3), slice(None), slice(None, None, -2)]),
)
def test_a_field_of_records_gives_what_a_copy_would(inputs, dtype, padding, rows):
    module, plain = pair(LINEAR, D=inputs, M=1)
    X, y = examples(plain, 5)
    theta, X, weights = plain.init(0), X.astype(dtype), np.arange(1.0, 6)
    odd = [in_records(theta, *padding), *(in_records(array, *padding)[rows] for array in (X, y, weights))]
    for _ in range(2):  # the second call takes the short way
        close(module.forward(*odd[:2]), plain.forward(theta, X[rows]))
    ours = module.backward(*odd[:3], sample_weight=odd[3])
    close(ours[1], plain.backward(theta, X[rows], y[rows], sample_weight=weights[rows])[1])


def test_a_refusal_with_no_known_cause_is_an_error(monkeypatch):
    module, plain = pair(LINEAR)
    generated = sys.modules[type(module).__module__]
    monkeypatch.setattr(generated, "predictor", lambda dtype: lambda *arguments: generated.UNSUITABLE)
    with pytest.raises(RuntimeError, match="refused"):
        module.forward(plain.init(0), np.ones((2, 3)))


def test_a_failure_in_another_thread_ends_the_fit(monkeypatch):
    module, plain = pair(LINEAR)
    generated = sys.modules[type(module).__module__]
    advance, main = generated.training_loop(), threading.get_ident()

    def failing(*arguments):
        if threading.get_ident() != main:
            raise MemoryError
        advance(*arguments)

    monkeypatch.setattr(generated, "training_loop", lambda: failing)
    with pytest.raises(MemoryError):
        module.fit(*examples(plain, 50), threads=2)


def test_a_failed_restart_stops_the_others_and_leaves_the_callers_event_alone(monkeypatch):
    module, plain = pair(LINEAR)
    generated, event = sys.modules[type(module).__module__], threading.Event()

    def go_on(run):
        run.listen()
        if run.seed == 0:
            run.diverge("as arranged")
        event.wait(0.01)

    monkeypatch.setattr(generated.Run, "go_on", go_on)
    with pytest.raises(FloatingPointError, match="as arranged"):
        module.fit(*examples(plain, 50), restarts=2, threads=2, seed=0, interrupt=event)
    assert not event.is_set()


def test_full_batches_with_noise_do_not_stop_at_a_step_that_fails():
    network = sg.Network.from_equations(
        "f = w * x + normal(1)", shapes={"x": "1", "w": "1"}, parameters=["w"], loss="squared"
    )
    X = np.ones((1, 1))
    fit = sg.compile(network).fit(X, X, theta=[1.0], optimizer="sgd", batch_size=None, validation=0, epochs=9, seed=0)
    assert (fit.stopped, fit.updates) == ("epochs", 9)


def test_an_interrupt_before_the_first_update_carries_no_fit(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    module, plain = pair(LINEAR)
    monkeypatch.setattr(sys.modules[type(module).__module__], "training_loop", lambda: interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        module.fit(*examples(plain, 50))
    assert caught.value.fit is None


@pytest.mark.parametrize("network", [LINEAR, CLASSIFIER])
def test_a_row_of_weight_0_has_no_effect_even_if_it_overflows(network):
    module, plain = pair(network, p0=0.1)
    X, y = examples(plain, 40)
    weights = np.arange(40) % 3
    kept, theta, mask = weights > 0, 10 * plain.init(0), np.random.default_rng(0).random(X.shape) > 0.1
    X[~kept] = 1.7e308
    expected = plain.backward(theta, X[kept], y[kept], {"x": mask[kept]}, weights[kept])
    for trainer in module, plain:
        for ours, theirs in zip(trainer.backward(theta, X, y, {"x": mask}, weights), expected):
            close(ours, theirs)
        options = {"epochs": 3, "batch_size": 8, "seed": 0}
        without = trainer.fit(X[kept], y[kept], sample_weight=weights[kept], **options)
        np.testing.assert_array_equal(trainer.fit(X, y, sample_weight=weights, **options).theta, without.theta)
