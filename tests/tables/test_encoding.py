from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from symgrad.tables import baseline, dataset, delimited, encoding, problem, reading, scores
from symgrad.tables.encoding import Encoder
from symgrad.tables.options import Dialect, TableOptions

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def table(tmp_path):
    def table(options=None, **columns):
        path = tmp_path / "table.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return dataset.load(path, "y", options or TableOptions())

    return table


def amounts(n):
    return np.random.default_rng(0).normal(size=n)


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (["b", "a"] * 20, None, ["a", "b"]),
        (["TRUE", "true", "False", "?"] * 10, None, ["False", "TRUE"]),
        ([10, 2, -1, 2] * 10, None, ["-1", "2", "10"]),
        (["01", "02"] * 20, None, ["01", "02"]),
        ([0.5, 1.5] * 20, None, None),
        (list(range(20)) * 2, None, None),
        ([0, 1] * 20, "regression", None),
        (list(range(20)) * 2, "classification", [str(k) for k in range(20)]),
    ],
)
def test_the_task_follows_the_target(table, y, task, classes):
    data = table(TableOptions(task=task), x=amounts(40), y=y)
    assert data.target.classes == classes
    assert data.notes[0].startswith("Regression" if classes is None else "Classification")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 8, "always 'a'"),
        ([2.5] * 8, "always 2.5"),
        ([None] * 8, "empty in every row"),
        (list("abcdefgh"), "classes must recur"),
        ([f"2024-01-0{day}" for day in range(1, 9)], "holds dates"),
    ],
)
def test_targets_that_cannot_be_learnt(table, y, message):
    with pytest.raises(ValueError, match=message):
        table(x=amounts(8), y=y)


def test_the_split_is_stratified_and_fixed_by_the_seed(table):
    data = table(x=amounts(101), y=["a"] * 80 + ["b"] * 20 + ["c"])
    training, test = dataset.split(data, 0.2, 3)
    assert np.bincount(test.y).tolist() == [16, 4]
    assert sorted([*training.rows, *test.rows]) == list(range(101))
    assert np.array_equal(test.rows, dataset.split(data, 0.2, 3)[1].rows)
    assert not np.array_equal(test.rows, dataset.split(data, 0.2, 4)[1].rows)


def test_nothing_is_learnt_from_other_rows(table):
    data = table(x=[1, 2, 3, None, 1e6], c=["a", "b", "b", "b", "new"], y=amounts(5))
    encoder = Encoder.learn(data.take(np.arange(4)))
    assert encoder.names() == ["x", "x: empty", "c=b"]
    z = 1.5**0.5
    expected = [[-z, 0, 0], [0, 0, 1], [z, 0, 1], [0, 1, 1], [(1e6 - 2) * z, 0, 0.75]]
    np.testing.assert_allclose(encoder(data), expected, rtol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-14, 0), (1e-60, 0), (1e200, 0), (1, 1e12), (1e-3, 5000)])
def test_units_do_not_matter(table, scale, offset):
    data = table(x=np.array([1, 2, 3]) * scale + offset, y=amounts(3))
    np.testing.assert_allclose(Encoder.learn(data)(data)[:, 0], [-(1.5**0.5), 0, 1.5**0.5], atol=1e-6)


def test_identifiers_and_constants_are_dropped_and_named(table):
    n = np.arange(30)
    columns = {"": n, "customer": 500 + n, "orderId": n**2, "name": [f"p{i}" for i in n], "same": 7, "void": None}
    useful = {"year": 1990 + n, "income": n**3, "paid": n**2, "x": amounts(30)}
    encoder = Encoder.learn(table(**columns, **useful, y=amounts(30)))
    assert encoder.names() == list(useful)
    assert "'unnamed 1', 'customer', 'orderId', 'name'" in encoder.notes[0]
    assert "'same', 'void'" in encoder.notes[1]


def test_options_overrule_the_guesses(table):
    options = TableOptions(keep=["ID"], categories=["zip"], ignore=["a,b", "c,d"])
    columns = {"id": range(12), "zip": [10, 20, 30] * 4, "a,b": amounts(12), "c": amounts(12), "d": amounts(12)}
    assert Encoder.learn(table(options, **columns, y=amounts(12))).names() == ["id", "zip=10", "zip=20", "zip=30"]


def test_the_only_input_is_never_an_identifier(table):
    assert Encoder.learn(table(n=range(30), y=amounts(30))).names() == ["n"]


def test_dates_give_the_trend_the_season_and_the_weekday(table):
    days = pd.date_range("2021-01-01", periods=800)
    y = np.arange(800) / 100 + np.sin(2 * np.pi * np.arange(800) / 365.2425) + 3 * (days.day_of_week == 6)
    data = table(day=days, y=y)
    encoder = Encoder.learn(data)
    X = encoder(data)
    assert np.array_equal(X[:, encoder.names().index("day: Sunday")], days.day_of_week == 6)
    np.testing.assert_allclose(baseline.least_squares(X, y, X), y, atol=1e-4)


def test_only_the_commonest_labels_are_kept(table, monkeypatch):
    monkeypatch.setattr(encoding, "MOST_LABELS", 3)
    encoder = Encoder.learn(table(c=list("aaabbbcccde"), y=amounts(11)))
    assert encoder.names() == ["c=a", "c=b", "c=c"]
    assert "3 commonest" in encoder.notes[0]


def test_a_test_file_uses_the_training_classes(table, tmp_path):
    data = table(x=amounts(12), y=[1, 5, 7] * 4)
    (tmp_path / "test.csv").write_text("Y;X\n7,0;0,5\n1;2\n")
    posed = problem.of(data, str(tmp_path / "test.csv"), 0)
    assert (len(posed.y), posed.y_test.tolist()) == (12, [2, 0])
    (tmp_path / "test.csv").write_text("y,x\n6,1\n")
    with pytest.raises(ValueError, match="classes that the training table lacks: '6'"):
        problem.of(data, str(tmp_path / "test.csv"), 0)


def test_least_squares_on_hitters_has_the_published_error():
    data = dataset.load(DATA / "Hitters.csv", "salary", TableOptions(), Dialect())
    order = np.random.RandomState(1).permutation(263)
    training, test = data.take(order[88:]), data.take(order[:88])
    encoder = Encoder.learn(training)
    predicted = baseline.least_squares(encoder(training), training.y, encoder(test))
    assert encoder.width == 19
    assert scores.metrics(test.y, predicted)["mae"] == pytest.approx(259.7153, abs=2e-3)


@pytest.mark.parametrize("narrow", [2000, 0])
@pytest.mark.parametrize("classes", [None, 2, 4])
def test_baselines_match_scikit_learn(classes, narrow, monkeypatch):
    monkeypatch.setattr(baseline, "_NARROW", narrow)
    rng = np.random.default_rng(1)
    X = (rng.normal(size=(400, 6)) @ rng.normal(size=(6, 6))).astype(np.float32)
    X = np.hstack([X, np.eye(3, dtype=np.float32)[rng.integers(3, size=400)]])  # collinear with the intercept
    signal, wide = X @ rng.normal(size=(9, classes or 1)) + rng.normal(size=(400, classes or 1)), X.astype(float)
    if classes is None:
        ours = baseline.least_squares(X[:300], signal[:300, 0], X[300:])
        theirs = LinearRegression().fit(wide[:300], signal[:300, 0]).predict(wide[300:])
    else:
        y = signal.argmax(axis=1)[:300]
        ours = baseline.logistic(X[:300], y, classes, X[300:])
        theirs = LogisticRegression(solver="newton-cg", tol=1e-10).fit(wide[:300], y).predict_proba(wide[300:])
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_metrics():
    assert scores.metrics(np.array([1.0, 3]), np.array([2.0, 3])) == pytest.approx(
        {"rmse": 0.5**0.5, "mae": 0.5, "r2": 0.5}
    )
    assert scores.metrics(np.array([2.0]), np.array([3.0]))["r2"] is None
    assert scores.metrics(np.array([0, 1]), np.array([[0.8, 0.2], [0.6, 0.4]])) == pytest.approx(
        {"accuracy": 0.5, "log_loss": -np.log(0.8 * 0.4) / 2}
    )


def test_a_long_run_of_identifiers_is_not_held_in_memory(table, monkeypatch):
    monkeypatch.setattr(reading, "LONG_BLOCK", 50)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
    columns = {"who": [f"p{i}" for i in range(300)], "x": amounts(300), "y": amounts(300)}
    data = table(**columns)
    assert (list(data.columns), len(data)) == (["x"], 300)
    assert "identify a row (--keep uses them): 'who'" in Encoder.learn(data).notes[0]
    assert list(table(TableOptions(keep=["who"]), **columns).columns) == ["who", "x"]
