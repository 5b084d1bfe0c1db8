import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import symgrad
from symgrad.estimators import NetClassifier, NetRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = X @ [1.0, -2.0, 0.5] + X[:, 0] ** 2
labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 1], [-0.5, 0.5])]


SMALL = {"hidden_layer_sizes": (16,), "learning_rate": 0.01, "random_state": 0}
regressor, classifier = partial(NetRegressor, **SMALL), partial(NetClassifier, **SMALL)


def penguins():
    table = pd.read_csv(Path(symgrad.__file__).parent / "data" / "penguins.csv").dropna()
    return table.drop(columns="species"), table["species"]


def test_predictions_are_in_the_users_units_however_far_from_one():
    inputs, target = X * [1e-14, 1, 1e9] + [0, 1.7e9, 0], 1e12 + 1e3 * y
    model = regressor(epochs=20).fit(inputs, target)
    assert model.score(inputs, target) > 0.9
    assert_allclose((model.predict(inputs) - 1e12) / 1e3, regressor(epochs=20).fit(X, y).predict(X), atol=1e-3)


def test_several_outputs_each_get_their_own_scale():
    Y = np.column_stack([y * 1e6, X[:, 2] * 1e-6])
    model = regressor().fit(X, Y)
    assert model.predict(X).shape == Y.shape
    assert model.score(X, Y) > 0.97
    with pytest.raises(ValueError, match="1 columns, and the model predicts 2"):
        model.partial_fit(X, y)


def test_a_constant_column_does_no_harm():
    model = regressor().fit(np.column_stack([X, np.full(len(X), 5.0)]), y)
    assert_array_equal(model.predict(np.array([[1.0, 1, 1, 5]])), model.predict(np.array([[1.0, 1, 1, 1e6]])))


def test_one_compilation_serves_every_width_rate_and_penalty():
    regressor(epochs=1).fit(X, y)
    modules = set(sys.modules)
    regressor(epochs=1, hidden_layer_sizes=7, dropout=0.3, ridge=[0.1, 0], lasso=0.01).fit(X[:, :2], y)
    assert not [name for name in set(sys.modules) - modules if name.startswith("symgrad_")]


def test_text_labels_with_early_stopping():
    model = classifier(patience=3).fit(X, labels)
    assert model.stopped_ == "patience"
    assert model.n_iter_ == len(model.history_["validation"])
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert (model.predict(X) == labels).mean() > 0.95
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_partial_fit_on_a_batch_that_lacks_classes():
    model = classifier().partial_fit(X[labels == "low"], labels[labels == "low"], classes=["middle", "low", "high"])
    assert model.predict_proba(X).shape == (len(X), 3)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    for _ in range(30):
        model.partial_fit(X, labels)
    assert model.score(X, labels) > 0.9
    with pytest.raises(ValueError, match="'other', which is not among"):
        model.partial_fit(X[:1], ["other"])
    with pytest.raises(ValueError, match="not the same as before"):
        model.partial_fit(X, labels, classes=["low", "high"])
    with pytest.raises(ValueError, match="first call"):
        classifier().partial_fit(X, labels)


def test_partial_fits_are_the_epochs_of_one_fit():
    model = regressor(dropout=0.2)
    for _ in range(3):
        model.partial_fit(X, y)
    assert_array_equal(model.predict(X), regressor(dropout=0.2, epochs=3, validation=0).fit(X, y).predict(X))
    assert model.n_iter_ == 3


def test_partial_fit_learns_one_row_at_a_time():
    model = regressor()
    for row in list(range(len(X))) * 2:
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.score(X, y) > 0.8


def test_partial_fit_goes_on_from_the_weights_that_predict():
    model = regressor(patience=2, learning_rate=0.1).fit(X, y)
    before = model.predict(X)
    assert_array_equal(model.set_params(learning_rate=0).partial_fit(X, y).predict(X), before)


def test_warm_start_goes_on_as_if_never_stopped():
    model = regressor(epochs=5, warm_start=True).fit(X, y).fit(X, y)
    assert_array_equal(model.predict(X), regressor(epochs=10).fit(X, y).predict(X))
    assert not model.set_params(lasso=100).partial_fit(X, y).partial_fit(X, y).coefs_[0].any()
    with pytest.raises(ValueError, match="change of hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=5).fit(X, y)


def test_weights_count_as_repeated_rows():
    weights = np.arange(len(X)) % 3
    whole = regressor(batch_size=None, validation=0, epochs=20)
    repeated = clone(whole).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(whole.fit(X, y, weights).predict(X), repeated.predict(X), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {"2": 2, "3": 7}])
def test_class_weights_move_the_probabilities(class_weight):
    rare = np.array(["1"] * 70 + ["2"] * 20 + ["3"] * 10)
    model = classifier(batch_size=None, validation=0, epochs=500, class_weight=class_weight)
    shares = np.ones(3) if class_weight == "balanced" else np.array([70, 40, 70])
    assert_allclose(model.fit(np.zeros((100, 1)), rare).predict_proba([[0]])[0], shares / shares.sum(), atol=0.01)


def test_own_validation_rows_are_in_the_users_units():
    inputs, target = 50 + 10 * X, 1000 + 100 * y
    model = regressor(validation=(inputs[:50], target[:50]), epochs=5).fit(inputs[50:], target[50:])
    errors = (model.predict(inputs[:50]) - target[:50]) / target[50:].std()
    assert model.history_["validation"].min() == pytest.approx(np.mean(errors**2) / 2, rel=1e-4)


def test_augment_sees_the_users_units():
    seen = []

    def augment(rows, targets, rng):
        seen.append((rows, targets))
        return rows, targets + 1000

    inputs = np.column_stack([50 + X, np.full(len(X), 7.0)])
    model = regressor(augment=augment, validation=0, epochs=100).fit(inputs, 100 * y)
    assert_allclose(seen[0][0], inputs, atol=1e-4)
    assert_allclose(seen[0][1].ravel(), 100 * y, atol=1e-3)
    assert np.mean(model.predict(inputs) - 100 * y) == pytest.approx(1000, abs=20)


def test_weights_mean_what_scikit_learns_do_and_ridge_is_half_alpha_over_the_batch():
    theirs = MLPRegressor(
        hidden_layer_sizes=(16,), solver="sgd", alpha=30, momentum=0, batch_size=len(X), learning_rate_init=0.05
    )
    ours = regressor(optimizer="sgd", ridge=30 / (2 * len(X)), batch_size=None, learning_rate=0.05, standardize=False)
    theirs.partial_fit(X, y), ours.partial_fit(X, y)
    theirs.coefs_, theirs.intercepts_ = ([w.astype(float) for w in each] for each in (ours.coefs_, ours.intercepts_))
    assert_allclose(ours.partial_fit(X, y).predict(X), theirs.partial_fit(X, y).predict(X), atol=1e-4)


def test_data_frames_are_held_to_their_column_names():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = regressor(epochs=2).fit(frame, pd.Series(y))
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.array([[0, np.nan, 0]]), "NaN"),
        (np.array([[0, np.inf, 0]]), "infinity"),
        (np.zeros((1, 4)), "4 features"),
        (np.zeros((1, 1)), "1 features"),
        (np.zeros(3), "2D array"),
        (np.zeros((0, 3)), "0 sample"),
    ],
)
def test_the_quick_path_refuses_what_scikit_learn_refuses(rows, message):
    with pytest.raises(ValueError, match=message):
        regressor(epochs=1).fit(X, y).predict(rows)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (regressor(dropout=[0.1, 0.2]), r"dropout takes one value, or one for each hidden layer \(1\)"),
        (regressor(ridge=[0.1]), r"the last included \(2\)"),
        (regressor(dropout=1), "below 1"),
        (regressor(hidden_layer_sizes=(0,)), "whole number"),
        (regressor(hidden_layer_sizes="64"), "number"),
        (regressor(ridge="lam"), "number in place of"),
        (regressor(activation="rleu"), "relu"),
        (regressor(loss="cross_entropy"), "for classes"),
        (regressor(loss=3), "loss"),
        (regressor(optimizer="newton"), "optimizer"),
        (regressor(dtype="float16"), "dtype"),
        (classifier(loss="poisson"), "for a regression"),
        (classifier(class_weight="even"), "class_weight"),
        (classifier(class_weight={0: -1}), "negative"),
        (classifier(class_weight={"0": 2}), "not among the classes"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, np.arange(len(X)) % 3)


def test_a_diverged_fit_leaves_no_model():
    model = regressor(epochs=1).fit(X, y)
    with pytest.raises(FloatingPointError):
        model.set_params(optimizer="sgd", learning_rate=1e3, epochs=50).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_interrupted_fit_keeps_the_best_so_far():
    def interrupt(history):
        if len(history["epoch"]) == 10:
            raise KeyboardInterrupt

    model = regressor(callback=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.stopped_ == "interrupted"
    assert_array_equal(model.predict(X), regressor(epochs=10).fit(X, y).predict(X))


def test_fit_changes_no_argument_and_takes_sparse_rows():
    inputs = X.astype(np.float32)
    dense = regressor(epochs=2).fit(inputs, y).predict(inputs)
    assert_array_equal(inputs, X.astype(np.float32))
    assert_array_equal(regressor(epochs=2).fit(sparse.csr_array(inputs), y).predict(sparse.csc_array(inputs)), dense)


def test_in_a_pipeline_under_cross_validation():
    encode = make_column_transformer((OneHotEncoder(), ["island", "sex"]), remainder="passthrough")
    assert cross_val_score(make_pipeline(encode, classifier()), *penguins(), cv=3).mean() > 0.95


def test_a_pickle_predicts_in_another_process():
    model = classifier(epochs=3).fit(X, labels)
    script = (
        "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); pickle.dump(m.predict_proba(X), sys.stdout.buffer)"
    )
    answer = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps((model, X)), capture_output=True, check=True
    )
    assert_array_equal(pickle.loads(answer.stdout), model.predict_proba(X))


@pytest.mark.slow
def test_a_grid_search_on_two_processes_equals_one_on_one():
    grid = {"hidden_layer_sizes": [(4,), (32,)], "dropout": [0, 0.2]}
    one, two = (GridSearchCV(classifier(), grid, cv=3, n_jobs=jobs).fit(X, labels) for jobs in (1, 2))
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert two.best_score_ > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["binary_cross_entropy", "squared", "-y * (1 - f)**2 * log(f)"])
def test_other_losses_classify_too(loss):
    model = classifier(loss=loss).fit(X, labels)
    assert model.score(X, labels) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.slow
def test_hubers_threshold_stays_in_the_users_units():
    # With the far tenth pulling by the threshold alone, the best constant is 0.1 × 90 / 0.9 = 10.
    target = np.array([0.0] * 90 + [1000.0] * 10)
    model = NetRegressor((), loss="huber(90)", batch_size=None, validation=0, epochs=3000)
    assert model.fit(np.zeros((100, 1)), target).predict([[0]])[0] == pytest.approx(10, abs=0.5)
    assert model.network_.loss == "huber(90.0)"


@pytest.mark.slow
def test_poisson_predicts_counts():
    rate = np.exp(2 + X[:, 0] / 2)
    model = regressor(loss="poisson", hidden_layer_sizes=()).fit(X, np.random.default_rng(1).poisson(rate))
    assert_allclose(model.predict(X), rate, rtol=0.25)


@pytest.mark.slow
def test_gaussian_predicts_a_spread_in_the_users_units():
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (4000, 1))
    target = 500 + 100 * x[:, 0] + 20 * np.exp(x[:, 0]) * rng.normal(size=len(x))
    mean, spread = NetRegressor((), loss="gaussian", random_state=0).fit(x, target).predict([[0], [1]], return_std=True)
    assert_allclose(mean, [500, 600], atol=4)
    assert_allclose(spread, [20, 20 * np.e], rtol=0.1)
