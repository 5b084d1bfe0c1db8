from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression

from symgrad.tables.encoding import dataset
from symgrad.tables.encoding import encoder as encoding
from symgrad.tables.encoding.encoder import Encoder
from symgrad.tables.options import Dialect, TableOptions
from symgrad.tables.reading import delimited, identifiers, reader
from symgrad.tables.training import baseline, division, problem, scores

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


def test_labels_that_differ_only_in_case_are_named(table):
    data = table(city=["Köln", "KÖLN", "Bonn", "Bonn"] * 5, kind=["a", "b"] * 10, y=["yes", "no", "Yes", "no"] * 5)
    [note] = (note for note in data.notes if "letter case" in note)
    assert "'Köln'" in note and "'KÖLN'" in note and "'city'" in note and "'y'" in note and "kind" not in note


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
    training, test = division.split(data, 0.2, 3)
    assert np.bincount(test.y).tolist() == [16, 4]
    assert sorted([*training.rows, *test.rows]) == list(range(101))
    assert np.array_equal(test.rows, division.split(data, 0.2, 3)[1].rows)
    assert not np.array_equal(test.rows, division.split(data, 0.2, 4)[1].rows)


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
        {"accuracy": 0.5, "log_loss": -np.log(0.8 * 0.4) / 2, "auc": 1}
    )


def test_a_long_run_of_identifiers_is_not_held_in_memory(table, monkeypatch):
    monkeypatch.setattr(reader, "LONG_BLOCK", 50)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
    columns = {"who": [f"p{i}" for i in range(300)], "x": amounts(300), "y": amounts(300)}
    data = table(**columns)
    assert (list(data.columns), len(data)) == (["x"], 300)
    assert "identify a row (--keep uses them): 'who'" in Encoder.learn(data).notes[0]
    assert list(table(TableOptions(keep=["who"]), **columns).columns) == ["who", "x"]


@settings(max_examples=40)
@given(
    name=st.sampled_from(["X", "x", "V1", "t", "year", "age", "obs", "...1"]),
    kept=st.sampled_from([1, 0.8, 0.4]),
    order=st.sampled_from(["rising", "falling", "shuffled"]),
    first=st.sampled_from([0, 1]),
    classes=st.sampled_from([2, 5, None]),
    alone=st.booleans(),
)
def test_row_numbers_of_sorted_rows_never_become_inputs(name, kept, order, first, classes, alone):
    assume(classes or name not in ("t", "year", "age"))  # an amount that rises with time is a curve
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=200) if classes is None else rng.integers(classes, size=200))
    rows = np.flatnonzero(rng.random(200) < kept)
    rows = {"rising": rows, "falling": rows[::-1], "shuffled": rng.permutation(rows)}[order]
    numbers = (rows + first).astype(float)
    numbers[7] = np.nan
    assert identifiers.identifies(name, numbers, y[rows], len(rows), alone)


def test_row_numbers_do_not_give_the_class_away(table):
    posed = problem.of(table(X=range(1, 201), noise=amounts(200), y=["a"] * 100 + ["b"] * 100), "0.2", 0)
    assert posed.encoder.names() == ["noise"]
    assert scores.linear(posed)["accuracy"] < 0.7


def test_row_numbers_of_a_sparse_sample_or_of_joined_tables_are_dropped(table):
    sparse = np.sort(np.random.default_rng(0).choice(10**6, 200, replace=False)) + 10**6
    columns = {"": [*range(150), *range(50)], "n": sparse, "noise": amounts(200)}
    assert Encoder.learn(table(**columns, y=["a"] * 150 + ["b"] * 50)).names() == ["noise"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("temperature", np.random.default_rng(0).permutation(np.arange(20, 80))),
        ("year", np.arange(1960, 2020)),
        ("x", np.arange(60)),
        ("dose", np.arange(0, 300, 5)),
        ("income", np.random.default_rng(0).choice(10**5, 60, replace=False)),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_real_inputs_are_not_taken_for_row_numbers(table, name, values, noise):
    y = (values - values.min()) ** 1.5 + noise * values.std() ** 1.5 * amounts(60)
    assert name in Encoder.learn(table(**{name: values}, other=amounts(60)[::-1], y=y)).names()


def test_the_inputs_of_a_steep_curve_are_kept(table):
    columns = {"temperature": np.arange(0, 400, 20), "time": np.arange(20)}
    assert Encoder.learn(table(**columns, y=np.round(1.8 ** np.arange(20)))).names() == list(columns)


def test_na_among_codes_is_a_label(table):
    data = table(home=["NA", "", "ZA"] * 10, y=["NA", "EU", "AS", "", "EU"] * 6)
    assert (data.target.classes, len(data)) == (["AS", "EU", "NA"], 24)
    assert Encoder.learn(data).names() == ["home=ZA", "home: empty"]
    assert len(table(x=amounts(30), y=["NA", "yes", "no"] * 10)) == 20


@pytest.mark.parametrize(("cure", "rows"), [(Dialect(label=["NA"]), 30), (Dialect(missing=["NA"]), 20)])
def test_a_doubtful_na_in_the_target_stops_with_cures(table, tmp_path, cure, rows):
    with pytest.raises(ValueError, match="--label NA or --missing NA"):
        table(x=amounts(30), y=["NA", "EU", "AS"] * 10)
    assert len(dataset.load(tmp_path / "table.csv", "y", dialect=cure)) == rows


@pytest.mark.parametrize("clock", ["local", "UTC"])
def test_times_with_zones_keep_both_clocks(table, clock):
    rng = np.random.default_rng(0)
    local = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(24 * 60, size=300), unit="h")
    offsets = rng.choice([-8, 0, 8], 300)
    moment = local if clock == "local" else local - pd.to_timedelta(offsets, unit="h")
    y = np.sin(2 * np.pi * moment.hour.to_numpy() / 24) + (local.day_of_week == 6)
    data = table(when=[f"{time.isoformat()}{offset:+03}:00" for time, offset in zip(local, offsets)], y=y)
    X = Encoder.learn(data)(data)
    np.testing.assert_allclose(baseline.least_squares(X, y, X), y, atol=1e-4)
