"""Networks with images, sequences and look-ups: beside the reference, on any threads, and on bad input."""

import numpy as np
import pytest
from training.layered import BY_HAND, OTHERS, drawn, rows_for, with_names
from training.support import OPTIMIZERS, agree, close, compiled, examples, fit_both, identical, pair

import symgrad as sg
from symgrad import reference

IMAGES = sg.Network(
    (7, 6, 2),
    [sg.Conv(3, 3, "relu", padding=1, ridge=0.01), sg.MaxPool(2, dropout=0.2), sg.Dense(3, "softmax")],
    "cross_entropy",
)
WORDS = sg.Network(5, [sg.Embedding(11, 4, dropout=0.2), sg.RNN(3, lasso=0.001), sg.Dense(1)], "squared")
SHORT = {"epochs": 2, "batch_size": 8, "learning_rate": 0.01, "seed": 0}


@pytest.mark.parametrize("plan", BY_HAND)
def test_the_references_gradient_is_the_slope_of_its_cost(plan):
    network, rng = drawn(plan, 0), np.random.default_rng(0)
    plain, (X, y, masks) = reference.Trainer(network), rows_for(network, 3)
    theta, weights = plain.init(0) + rng.normal(0, 0.1, len(plain.ridge)), rng.random(3)
    gradient = plain.backward(theta, X, y, masks, weights)[1]
    for step in rng.normal(0, 1e-7, (3, len(theta))):
        above, below = (plain.backward(point, X, y, masks, weights)[0] for point in (theta + step, theta - step))
        close(gradient @ step / 1e-7, (above - below) / 2e-7, 1e-5)


def test_the_reference_names_a_layer_that_it_lacks():
    with pytest.raises(ValueError, match="has no LSTM"):
        reference.Trainer(sg.Network((3, 2), [sg.LSTM(2)], "squared"))


def test_tied_maxima_share_the_bar_equally():
    network = sg.Network((4, 2), [sg.Conv(1, 1), sg.MaxPool(4)], "f")
    X = [[[1, 2], [3, 0], [1, 1], [8, -5]]]  # under weights of 1, all but the third tie
    for trainer in pair(network)[::-1]:
        close(trainer.backward(np.array([1.0, 1, 0]), X, [[[0]]])[1], [4, -1, 1])


def test_a_window_that_moves_by_one_divides_by_no_count_outside_its_array():
    agree(*pair(sg.Network((3, 1), [sg.Conv(1, 1), sg.MaxPool(2, 1)], "squared")))


@pytest.mark.parametrize("network", [IMAGES, WORDS], ids=["images", "words"])
def test_a_whole_fit_matches_the_reference(network):
    module, plain = pair(network)
    agree(module, plain)
    X, y = examples(plain, 50)
    shaped = fit_both(module, plain, X, y, **SHORT)
    identical(module.fit(X.reshape(50, -1), y, **SHORT), shaped)


@pytest.mark.slow
@pytest.mark.parametrize("plan", BY_HAND)
def test_random_fits_match_the_reference(plan):
    turn = BY_HAND.index(plan)
    rng, network = np.random.default_rng(turn), drawn(plan, 3)
    network, values = with_names(network) if turn % 3 == 2 else (network, {})
    module, plain = pair(network, **values)
    agree(module, plain)
    X, y = examples(plain, 310)
    options = {"optimizer": [*OPTIMIZERS, "adamw"][turn % 5], "epochs": 2, "epsilon": 1e-4, "seed": turn}
    fit_both(module, plain, X[:40], y[:40], batch_size=int(rng.integers(1, 20)), **options)
    options |= {"clip": 0.5, "schedule": "cosine", "sample_weight": rng.random(310)}
    fit_both(module, plain, X, y, batch_size=int(rng.integers(100, 290)), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan", [plan for plan in BY_HAND + OTHERS if len(plan.split()) > 2 and not plan.endswith("whole")]
)
def test_results_are_the_same_on_any_threads(plan):
    network = drawn(plan, 4)
    module, (X, y, _) = sg.compile(network), rows_for(network, 700)
    for options in ({"batch_size": 13}, {"batch_size": 300, "clip": 0.5}):
        one = module.fit(X, y, threads=1, epochs=1, seed=0, **options)
        for threads in (2, 3):
            identical(module.fit(X, y, threads=threads, epochs=1, seed=0, **options), one)


def calls(module, X, y):
    theta = module.init(0)
    return (
        lambda: module.fit(X, y, epochs=1),
        lambda: module.forward(theta, X),
        lambda: module.backward(theta, X, y),
        lambda: module.cost(theta, X, y),
    )


def refused(call, message):
    with pytest.raises(ValueError, match=message) as error:
        call()
    assert len(str(error.value)) < 200


@pytest.mark.parametrize(
    ("bad", "dtype"),
    [(bad, dtype) for bad in (11, -1, 2**31, 2**32 + 1, -(2**40)) for dtype in (np.int64, np.float64)]
    + [(bad, np.float32) for bad in (11, -1, 2.5, -0.5, 1e30, np.nan, np.inf)]
    + [(2 + 1e-9, np.float64)],
)
def test_an_index_must_be_whole_and_in_range(bad, dtype):
    module, X, y = compiled(WORDS, dtype="float32"), np.ones((20, 5), dtype), np.ones(20)
    good = X.copy()
    module.forward(module.init(0), good)  # the next call takes the quick way
    X[13, 4] = bad
    for call in calls(module, X, y):
        refused(call, "X has .* in row 13")
    refused(lambda: module.fit(good, y, epochs=1, validation=(X, y)), "validation X has .* in row 13")
    refused(lambda: module.fit(good, y, epochs=1, augment=lambda *_: (X, y)), "augmented X has .* in row 13")


@pytest.mark.parametrize("shape", [(4, 6, 7, 2), (4, 2, 7, 6), (4, 7, 6), (4, 7, 12), (4, 83), (7, 6, 2), (84,), ()])
def test_x_must_be_shaped_or_flat(shape):
    module = compiled(IMAGES)
    module.forward(module.init(0), np.ones((4, 7, 6, 2)))
    for call in calls(module, np.ones(shape), np.ones(4)):
        refused(call, r"X must have shape .*7, 6, 2")


@pytest.mark.parametrize("shape", [(7, 6, 2), (84,)])
def test_augment_gets_the_rows_as_the_caller_shaped_them(shape):
    module, plain = pair(IMAGES)
    X, y = examples(plain, 40)
    seen = []

    def mirrored(X, y, rng):
        seen.append(X.shape[1:])
        return X.reshape(-1, 7, 6, 2)[:, :, ::-1], y

    for augment in (mirrored, module.shifts(7, 6, 2), module.noise(0.1), module.noise(np.arange(84) / 84)):
        fit = fit_both(module, plain, X.reshape(40, *shape), y, augment=augment, **SHORT)
        identical(module.fit(X.reshape(40, -1), y, augment=augment, **SHORT), fit)
    assert seen[:4] == [shape] * 4


def test_ready_made_augmentations_of_shaped_rows():
    X, rng = np.zeros((50, 4, 5, 2)), np.random.default_rng(0)
    noisy, y = sg.augment.noise([0, 1])(X, None, rng)
    assert y is None and not noisy[..., 0].any() and noisy[..., 1].all()
    for rows in (X, X.reshape(50, -1)):
        assert sg.augment.noise(np.ones((4, 5, 2)))(rows, None, rng)[0].shape == rows.shape
    refused(lambda: sg.augment.noise([1, 2, 3])(X, None, rng), "3 scales, but the rows have 4 × 5 × 2 inputs")
    refused(lambda: sg.augment.shifts(5, 4)(X, None, rng), "4 × 5 × 2 inputs are not images of 5 × 4")


def test_a_cost_of_its_own_needs_no_targets():
    equations, shapes = "f = W @ tanh(reshape(x, (-1,))); c = sum((f - 1)**2)", {"x": (3, 3, 1), "W": (2, 9)}
    module = sg.compile(sg.Network.from_equations(equations, shapes=shapes, parameters=["W"], loss=None))
    X = np.random.default_rng(0).normal(1, 1, (40, 3, 3, 1))

    def halved(X, y, rng):
        assert y is None and X.shape == (30, 3, 3, 1)
        return X / 2, y

    for augment in (None, halved, module.noise(0.1), module.shifts(3, 3)):
        fit = module.fit(X, None, validation=0.25, augment=augment, **SHORT)
        assert len(fit.state["held"]) == 10 and np.diff(fit.history["validation"]) < 0
        whole = module.fit(X, None, validation=0.25, augment=augment, **SHORT | {"epochs": 3})
        np.testing.assert_array_equal(module.fit(X, None, resume=fit, augment=augment, epochs=1).theta, whole.theta)
    assert module.fit(X, None, validation=(X[:5], None), **SHORT).best == 1
