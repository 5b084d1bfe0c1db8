"""Published numbers, and faults that users have met in other tools."""

import math
import runpy

import numpy as np
import pytest
from sklearn.linear_model import Lasso
from training.support import CLASSIFIER, HITTERS, LINEAR, OPTIMIZERS, ROOT, SUMMED, close, compiled, hitters, table

import symgrad as sg

ONE_STEP = {"epochs": 1, "validation": 0, "optimizer": "sgd"}


def bias_alone(y):
    """With inputs of zero, the prediction is the bias. Gives the module, X and y."""
    return compiled(LINEAR, D=1, M=1), np.zeros((len(y), 1)), y


def test_parameter_counts():
    assert compiled(CLASSIFIER, D=784, K=256, L=128, M=10).init().shape == (235_146,)
    small = sg.compile("4-2:relu-3:relu-1")
    assert small.init().shape == (23,)
    np.testing.assert_array_equal(small.unpack(range(23))["W1"], [[0, 2, 4, 6], [1, 3, 5, 7]])


def test_an_epoch_uses_the_last_short_minibatch():
    module, X, y = bias_alone(np.ones(60_000))
    assert module.fit(X, y, batch_size=128, **ONE_STEP).updates == 469


@pytest.mark.parametrize(("rows", "epochs"), [(64, 25_000), (32 * 300, 200)])
def test_the_default_is_200_epochs_or_50000_updates(rows, epochs):
    module, X, y = bias_alone(np.ones(rows))
    assert module.fit(X, y, validation=0).history["epoch"][-1] == epochs


@pytest.mark.slow
@pytest.mark.parametrize(("start", "end"), [(2.3, 4.6122215592), (1.4, -1.6709637480)])
def test_descent_on_sin_beta_plus_a_tenth_of_beta(start, end):
    module = sg.compile(sg.Network(1, [sg.Dense(1, bias=False)], "sin(f) + f / 10"), dtype="float64")
    options = {"theta": [start], "optimizer": "sgd", "learning_rate": 0.1, "validation": 0, "epochs": 2000}
    close(module.fit([[1]], [0], batch_size=1, **options).theta, [end], 1e-10)
    ruled = module.fit([[1]], [0], batch_size=None, **options)
    assert ruled.stopped == "no decrease"
    close(ruled.theta, [end], 1e-6)


def test_the_islp_lab_beats_least_squares_on_hitters():
    (X, y), (X_test, y_test) = hitters()
    beta = np.linalg.lstsq(np.insert(X, 0, 1, axis=1), y)[0]
    assert np.abs(beta[0] + X_test @ beta[1:] - y_test).mean() == pytest.approx(259.7153, abs=1e-4)

    module = sg.compile(HITTERS)
    recipe = {"optimizer": "rmsprop", "learning_rate": 0.01, "batch_size": 32, "epochs": 50, "validation": 0}
    fits = [module.fit(X, y, seed=seed, **recipe) for seed in range(30)]
    assert np.median([np.abs(module.forward(fit.theta, X_test)[:, 0] - y_test).mean() for fit in fits]) <= 245


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_plain_sgd_on_unscaled_hitters_never_gives_a_model(dtype):
    for seed in range(30):
        with pytest.raises(FloatingPointError, match="learning_rate"):
            sg.compile(HITTERS, dtype=dtype).fit(*hitters()[0], optimizer="sgd", learning_rate=0.01, seed=seed)


@pytest.mark.slow
def test_logistic_regression_on_default():
    X, y = table("Default.csv", "default")
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    module = sg.compile("3-1:sigmoid", dtype="float64")
    fit = module.fit(X, y, optimizer="sgd", batch_size=None, validation=0, learning_rate=5, seed=0)
    assert fit.stopped == "no decrease"
    assert module.cost(fit.theta, X, y) == pytest.approx(0.078577, abs=5e-7)
    assert np.sum((module.forward(fit.theta, X)[:, 0] > 0.5) != y) == 268
    assert y.sum() == 333


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "accuracy"),
    [({"patience": 3}, 0.87), ({"optimizer": "rmsprop", "decay": 0.9, "epochs": 30}, 0.875)],
    ids=["early stopping", "the lab's"],
)
def test_fashion_mnist(recipe, accuracy):
    fashion_mnist = runpy.run_path(ROOT / "benchmarks" / "datasets.py")["fashion_mnist"]
    layers = [sg.Dense(256, "relu", dropout=0.4), sg.Dense(128, "relu", dropout=0.3), sg.Dense(10, "softmax")]
    module = sg.compile(sg.Network(784, layers, "cross_entropy"))
    train, (X, y) = fashion_mnist("train"), fashion_mnist("test")
    # One run's score moves by half a point with the processor's rounding, so the mean of three is judged.
    fits = [module.fit(*train, validation=0.2, batch_size=128, seed=seed, **recipe) for seed in range(3)]
    assert all(fit.updates == 375 * len(fit.history["epoch"]) for fit in fits)
    assert np.mean([module.forward(fit.theta, X).argmax(axis=1) == y for fit in fits]) >= accuracy


@pytest.mark.slow
def test_input_dropout_on_a_linear_model_is_ridge_on_average():
    phi, rng = 0.3, np.random.default_rng(0)
    network = sg.Network(3, [sg.Dense(1)], "half_squared", reduction="sum", input_dropout=phi)
    module = sg.compile(network, dtype="float64")
    X, y, theta = rng.normal(size=(6, 3)), rng.normal(size=6), rng.normal(size=4)
    masks = np.array(list(np.ndindex(2, 2, 2)))
    costs = [module.backward(theta, X, y, masks={"x": np.tile(mask, (6, 1))})[0] for mask in masks]
    ridge = phi / (1 - phi) / 2 * theta[:3] ** 2 @ (X**2).sum(axis=0)
    close(np.where(masks, 1 - phi, phi).prod(axis=1) @ costs, module.cost(theta, X, y) + ridge)


def at_logits(module, logits, y):
    """The cost and ā of the last layer, with every weight at zero and the logits as its biases."""
    theta = np.zeros_like(module.init())
    theta[-len(logits) :] = logits
    cost, gradient = module.backward(theta, np.zeros((1, 3)), [y])
    return [cost, *gradient[-len(logits) :]]


def test_losses_at_large_and_zero_logits():
    close(at_logits(compiled(SUMMED, M=1), [0], 0), [math.log(2), 0.5])
    close(at_logits(compiled(SUMMED, M=1), [-50], 1), [50, -1])
    close(at_logits(compiled(CLASSIFIER), [-1000, 0, 1000], 0), [2000, -1, 0, 1])


def test_the_best_weights_are_returned_when_the_epochs_run_out():
    # At rate 1 the bias lands on the epoch's target, so the targets set the validation costs.
    module, X, y = bias_alone([0])
    targets = iter(np.sqrt([6, 2, 4, 4]))
    options = {"optimizer": "sgd", "learning_rate": 1, "epochs": 4, "validation": (X, y)}
    fit = module.fit(X, y, theta=[0, 0], augment=lambda X, y, rng: (X, [next(targets)]), **options)
    close(fit.history["validation"], [3, 1, 2, 2])
    close(fit.theta, [0, math.sqrt(2)])
    assert fit.stopped == "epochs"


@pytest.mark.parametrize("batch_size", [1, 2, 3, None])
def test_the_reported_cost_is_the_mean_over_rows_not_over_minibatches(batch_size):
    module, X, y = bias_alone(np.sqrt([2, 2, 8]))
    fit = module.fit(X, y, theta=[0, 0], epochs=1, learning_rate=0, batch_size=batch_size, validation=(X, y))
    close([*fit.history["train"], *fit.history["validation"], module.cost([0, 0], X, y)], [2, 2, 2])


def test_a_row_of_no_weight_does_not_count():
    module, X, y = bias_alone(np.sqrt([10, 2]))
    close(module.cost([0, 0], X, y, sample_weight=[0, 1]), 1)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_minibatch_of_no_weight_gives_no_nan(optimizer):
    module, X, y = bias_alone([5, 5, 1, 1])
    options = {"batch_size": 2, "check_every": 1, "shuffle": False, "validation": 0, "epochs": 3}
    fit = module.fit(X, y, sample_weight=[0, 0, 1, 1], optimizer=optimizer, seed=0, **options)
    assert np.isfinite([*fit.theta, *fit.history["train"]]).all()


def test_sample_weights_count_at_batch_size_one():
    module, X, y = bias_alone([0, 1])
    fit = module.fit(
        X, y, sample_weight=[1, 3], optimizer="sgd", learning_rate=0.01, batch_size=1, validation=0, seed=0
    )
    assert fit.theta[1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("rows", [1, 7, 300])
def test_one_step_of_a_penalty_alone(rows):
    X, y = np.zeros((rows, 1)), np.zeros(rows)
    for penalty, start, end in [({"ridge": 0.1}, 1, 0.98), ({"lasso": 1}, 0.05, 0)]:
        module = compiled(LINEAR, D=1, M=1, **penalty)
        fit = module.fit(X, y, theta=[start, 0], learning_rate=0.1, batch_size=rows, **ONE_STEP)
        assert fit.theta[0] == module.sgd_step([start, 0], X, y, 0.1)[0] == pytest.approx(end, rel=1e-12, abs=0)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_lasso_finds_scikit_learns_solution(optimizer):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 8)) * rng.uniform(0.5, 2, 8)
    y = X @ [2, -1, 0.5, 0, 0, 0, 0.02, 0] + 1 + rng.normal(0, 0.5, 100)
    known = Lasso(alpha=0.15, tol=1e-12).fit(X, y)
    options = {"optimizer": optimizer, "learning_rate": 1e-3, "batch_size": None, "validation": 0, "seed": 0}
    theta = compiled(LINEAR, D=8, M=1, lasso=0.15).fit(X, y, **options).theta
    close(theta, [*known.coef_, known.intercept_], 1e-3)
    assert list(theta[:8] == 0) == list(known.coef_ == 0)
    assert (known.coef_ == 0).sum() >= 3


def test_the_first_rmsprop_step():
    module, X, y = bias_alone([-1e-4])
    fit = module.fit(X, y, theta=[0, 0], learning_rate=0.01, **ONE_STEP | {"optimizer": "rmsprop"})
    assert fit.theta[1] == pytest.approx(-0.0999001, abs=1e-7)


def test_dropout_on_ones():
    # From zero weights, with a residual of 1 and a rate of 1, a step copies the thinned inputs into the weights.
    module, X = compiled(LINEAR, D=5000, M=1, p0=0.2), np.ones((1, 5000))
    first = module.fit(X, [1], theta=np.zeros(5001), learning_rate=1, seed=0, **ONE_STEP)
    thinned = first.theta[:-1]
    assert set(thinned) == {0, 1.25}
    assert np.mean(thinned == 0) == pytest.approx(0.2, abs=0.02)
    second = module.fit(X, [1], resume=first, epochs=1, learning_rate=1e-6)
    assert np.mean((second.theta[:-1] == thinned) & (thinned == 0)) == pytest.approx(0.2**2, abs=0.01)

    ones = np.append(np.ones(5000), 0)
    assert module.forward(ones, X).item() == 5000
    assert module.cost(ones, X, [5000]) == module.backward(ones, X, [5000])[0] == 0
    assert (
        module.fit(X, [5000], theta=ones, learning_rate=0, epochs=1, validation=(X, [5000])).history["validation"] == 0
    )


@pytest.mark.parametrize("rate", [1, -0.1, 1.5])
def test_impossible_dropout_is_refused(rate):
    with pytest.raises(ValueError, match="dropout"):
        sg.Dense(3, dropout=rate)
    with pytest.raises(ValueError, match="p0"):
        compiled(LINEAR, p0=rate)


@pytest.mark.parametrize("as_probabilities", [False, True])
def test_a_share_of_sorted_rows_has_every_class(as_probabilities):
    labels = np.repeat([0, 1, 2, 3], [80, 17, 2, 1])
    y = np.eye(4)[labels] if as_probabilities else labels
    for seed in range(5):
        held = compiled(CLASSIFIER, M=4).fit(np.ones((100, 3)), y, epochs=1, seed=seed).state["held"]
        assert list(np.bincount(labels[held], minlength=4)) == [8, 2, 1, 0]


def test_five_epochs_and_five_more_are_ten():
    module, (X, y) = sg.compile(HITTERS), hitters()[0]
    resumed = module.fit(X, y, epochs=5, resume=module.fit(X, y, epochs=5, seed=4))
    np.testing.assert_array_equal(resumed.theta, module.fit(X, y, epochs=10, seed=4).theta)


def test_the_defaults_fit_a_line():
    x = np.random.default_rng(0).normal(size=100)
    for seed in range(10):
        np.testing.assert_allclose(
            compiled(LINEAR, D=1, M=1).fit(x[:, None], 3 * x + 2, seed=seed).theta, [3, 2], atol=0.05
        )
