import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics

from symgrad.models.files import load_model
from symgrad.tables.options import FitOptions, TableOptions
from symgrad.tables.training import baseline, choices, fitting, importance, members, problem, procedure, scores
from symgrad.tables.training.splits import Splits
from symgrad.tuning import tables
from symgrad.tuning.scoring import Fold, Scorer

SMALL = ("--members", 2, "--hidden", "32,32")
QUICK = (*SMALL, "--epochs", 3)


@pytest.fixture
def panel(run):
    """Forty people over six years, each with a level that only a trait of theirs could tell."""
    rng, (who, year) = np.random.default_rng(0), np.divmod(np.arange(240), 6)
    x = rng.normal(size=240)
    table = pd.DataFrame({"who": who, "year": 2000 + year, "x": x, "trait": rng.normal(size=40)[who]})
    table = table.assign(w=rng.uniform(0.5, 3, 240), y=2 * x + rng.normal(size=40)[who])
    table.to_csv("panel.csv", index=False)
    return table


def posed(table, target="y", **options):
    table.to_csv("posed.csv", index=False)
    return problem.prepare(Path("posed.csv"), target, TableOptions(**options))


@pytest.mark.slow
def test_groups_and_weights_are_not_inputs_and_resume_keeps_them(panel, train, predict, run):
    first = train("panel.csv", "y", "--groups", "WHO", "--time", "year", "--weight", "w", *QUICK)
    assert (first["columns"], first["groups"]) == (["year", "x", "trait"], "who")
    assert "Left out" in first["notes"][-1]
    panel[["year", "x", "trait"]].to_csv("new.csv", index=False)
    assert len(predict("new.csv")) == 240
    again = train("panel.csv", "y", "--resume", *QUICK)
    assert (again["weight"], again["baseline"]) == ("w", first["baseline"])
    resume = ("--target", "y", "-o", "model", "--resume")
    assert "another --groups" in run("train", "panel.csv", *resume, "--groups", "x", status=2).err
    panel.assign(w=panel.w[::-1].to_numpy()).to_csv("other.csv", index=False)
    assert "other rows" in run("train", "other.csv", *resume, status=2).err


def test_a_time_is_an_input_unless_it_is_ignored(panel):
    dated = panel.assign(year=panel.year.astype(str) + "-01-31").sample(frac=1, random_state=0)
    found = posed(dated, time="year", ignore=["year"])
    assert "year" not in found.encoder.formats
    assert sorted(found.y_test) == pytest.approx(sorted(panel.y[panel.year == 2005]))


@pytest.mark.parametrize("form", ["2024-{}", "2024 M{}", "2024-W{:02}"])
def test_periods_are_put_in_order(panel, form):
    found = posed(panel.assign(year=[form.format(year - 1993) for year in panel.year]), time="year")
    assert found.y_test == pytest.approx(panel.y[panel.year == 2005].to_numpy())


def test_gaps_in_groups_times_and_weights(panel):
    panel = panel.astype(float)
    panel.loc[:2, "who"], panel.loc[10:11, "year"], panel.loc[20:21, "w"] = np.nan, np.nan, [0, np.nan]
    found = posed(panel, groups="who", test="0")
    assert len(np.unique(found.splits.groups)) == 43
    assert "count as a group each: 3" in found.notes[1]
    found = posed(panel, time="year", weight="w")
    assert (found.rows, found.weights.mean()) == (236, pytest.approx(1))
    assert "'year' is empty" in found.notes[1]


def test_long_numbers_stay_different_groups(panel):
    assert len(np.unique(posed(panel.assign(who=panel.who + 10**18), groups="who", test="0").splits.groups)) == 40


def test_classes_that_a_split_cannot_serve_are_named(panel):
    y = ["a", "b", "b", "a", "b"] * 48
    assert "one group" in posed(panel.assign(y=np.where(panel.who == 3, "c", y)), groups="who").notes[-1]
    assert "no training row" in posed(panel.assign(y=np.where(panel.year == 2005, "c", y)), time="year").notes[-1]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"groups": "y"}, "both the target and --groups"),
        ({}, {"groups": "who", "weight": "who"}, "both --groups and --weight"),
        ({}, {"time": "yaer"}, "no column 'yaer'"),
        ({"who": 1}, {"groups": "who"}, "too few groups"),
        ({"who": None}, {"groups": "who"}, "empty in every row"),
        ({"year": ["early", "late"] * 120}, {"time": "year"}, "needs numbers, dates"),
        ({"y": list("aaaaab") * 40}, {"time": "year"}, "only the class 'a'"),
        ({"w": [1, -2] * 120}, {"weight": "w"}, "holds -2"),
        ({"w": 0}, {"weight": "w"}, "holds 0"),
        ({"w": "heavy"}, {"weight": "w"}, "not a plain number"),
        ({}, {"groups": "who", "test": "panel.csv"}, "share the groups '0', '1'"),
        ({"year": 2000}, {"time": "year", "test": "panel.csv"}, "later than the training rows, and 40 are not"),
    ],
)
def test_refusals(panel, changes, options, message):
    with pytest.raises(ValueError, match=message):
        posed(panel.assign(**changes), **options)


def test_files_of_held_rows_are_weighted_and_kept_apart(panel):
    for year in 2003, 2004, 2005:
        panel[panel.year == year].to_csv(f"{year}.csv", index=False)
    found = posed(panel[panel.year < 2003], time="year", weight="w", test="2004.csv")
    weights = panel.w[panel.year == 2004].to_numpy()
    assert found.weights_test == pytest.approx(weights / weights.mean())
    assert len(found.encoded(Path("2003.csv"), None)) == 3
    with pytest.raises(ValueError, match="the test rows must all be later"):
        found.encoded(Path("2005.csv"), None)


@pytest.mark.parametrize("options", [{"groups": "who"}, {"time": "year"}, {"groups": "who", "time": "year"}])
def test_a_trial_trains_stops_and_is_scored_on_rows_that_are_apart(panel, options):
    found = posed(panel, weight="w", **options)
    start = tables.start_of(found, procedure.Options(fit=FitOptions(validation="0.2")))
    scorer = Scorer(start.rows)
    for fold, (rows, scored) in enumerate(scorer.folds):
        training, stopping = (rows[part] for part in scorer.training(start.first, Fold(fold)).divisions[0])
        for one, other in (training, stopping), (stopping, scored), (training, scored):
            if "groups" in options:
                assert not np.isin(found.splits.groups[one], found.splits.groups[other]).any()
            if "time" in options:
                assert found.splits.time[one].max() < found.splits.time[other].min()
    plain = replace(start.rows, splits=Splits(len(found.y)))
    assert scorer.digest != Scorer(plain).digest != Scorer(replace(plain, weights=None)).digest


@pytest.mark.parametrize("role", [{"groups": "who"}, {"time": "year"}])
def test_members_validate_on_rows_that_are_apart(panel, role):
    found = posed(panel, **role)
    network, keys = choices.network(found), getattr(found.splits, *role)
    rows, arguments = fitting.rows_of(found, network, {"members": 5, "validation": 0.2})
    for training, held in map(members.Training(rows, network, arguments).unseen, range(5)):
        assert len(held)
        assert not np.isin(keys[held], keys[training]).any()


@pytest.mark.slow
def test_weights_decide_between_rows_that_disagree(panel, train, predict):
    heavy = np.arange(240) % 2 == 0
    table = pd.DataFrame({"x": panel.x, "w": np.where(heavy, 1e9, 1e3), "y": np.where(heavy, 1, -1) * panel.x})
    table.to_csv("two.csv", index=False)
    result = train("two.csv", "y", "--weight", "w")
    assert min(result["metrics"]["r2"], result["baseline"]["r2"]) > 0.95
    start = tables.start_of(posed(table, weight="w"), procedure.Options())
    assert (scorer := Scorer(start.rows)).score(scorer.advance(start.first, [Fold(0)], None)) < 0.25


@pytest.mark.slow
def test_models_and_studies_with_an_identifier_among_their_inputs_resume(panel, train, run):
    panel.rename(columns={"who": "id"}).to_csv("ids.csv", index=False)
    train("ids.csv", "y", "--keep", "id", *QUICK)
    assert "id" in train("ids.csv", "y", "--resume", *QUICK)["columns"]
    tune = ("tune", "ids.csv", "--target", "y", "--trials", 1, "--json", "--epochs", 3, "--study")
    run(*tune, "study", "--keep", "id")
    assert "id" in json.loads(run(*tune, "study", "--keep", "id").out)["columns"]
    assert "other data" in run(*tune, "study", "--groups", "id", status=2).err
    for _ in range(2):
        assert "id" not in json.loads(run(*tune, "fresh").out)["columns"]


@pytest.mark.parametrize("seed", range(3))
def test_weighted_scores_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    (y, f), w, k = rng.normal(size=(2, 60)), rng.uniform(0.1, 4, 60), rng.integers(0, 2, 60)
    expected = {
        "pinball": metrics.mean_pinball_loss(y, f, sample_weight=w, alpha=0.8),
        "coverage": w[y <= f].sum() / w.sum(),
        "rmse": metrics.root_mean_squared_error(y, f, sample_weight=w),
        "mae": metrics.mean_absolute_error(y, f, sample_weight=w),
        "r2": metrics.r2_score(y, f, sample_weight=w),
    }
    assert scores.metrics(y, f, w, 0.8) == pytest.approx(expected)
    p = rng.choice([0.1, 0.3, 0.6, 0.8], 60)
    expected = {
        "accuracy": metrics.accuracy_score(k, p > 0.5, sample_weight=w),
        "log_loss": metrics.log_loss(k, p, sample_weight=w),
        "auc": metrics.roc_auc_score(k, p, sample_weight=w),
    }
    assert scores.metrics(k, np.column_stack([1 - p, p]), w) == pytest.approx(expected)
    assert scores.metrics(0 * k, np.column_stack([1 - p, p]))["auc"] is None


@pytest.mark.parametrize("narrow", [0, 2000])
def test_weighted_baselines_match_scikit_learn(narrow, monkeypatch):
    monkeypatch.setattr(baseline, "_NARROW", narrow)
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(200, 3)), rng.uniform(0.1, 3, 200)
    y = X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=200)
    expected = linear_model.LinearRegression().fit(X, y, w).predict(X)
    np.testing.assert_allclose(baseline.least_squares(X, y, X, w), expected, atol=1e-6)
    expected = linear_model.LogisticRegression(tol=1e-9).fit(X, y > 0, w).predict_proba(X)
    np.testing.assert_allclose(baseline.logistic(X, (y > 0).astype(int), 2, X, w), expected, atol=1e-4)
    expected = linear_model.QuantileRegressor(quantile=0.9, alpha=0).fit(X, y, w).predict(X)
    ours, best = (scores.metrics(y, f, w, 0.9)["pinball"] for f in (baseline.quantile(X, y, 0.9, X, w), expected))
    assert ours == pytest.approx(best, rel=2e-3)


@pytest.mark.slow
def test_a_quantile_model_is_scored_as_one(panel, run):
    printed = run("train", "panel.csv", "--target", "y", "--loss", "pinball(0.9)", "--importance", *QUICK).out
    assert all(words in printed for words in ("quantile regression", "coverage", "rise in pinball"))
    assert "RMSE" not in printed


def test_importance_is_by_column(panel, train, run, monkeypatch):
    shade = np.array(["dark", "grey", "pale"])[np.arange(240) % 3]
    panel.assign(shade=shade, y=panel.y + 20 * (shade == "grey")).to_csv("shades.csv", index=False)
    result = train("shades.csv", "y", "--importance", *SMALL, "--epochs", 40)
    assert list(result["importance"])[:2] == ["shade", "x"]
    assert set(result["importance"]) == set(result["columns"])
    assert "test rows" in run("train", "shades.csv", "--target", "y", "--importance", "--test", 0, status=2).err
    found = problem.prepare(Path("shades.csv"), "y")
    assert importance.by_column(found, load_model("model")) == pytest.approx(result["importance"])
    monkeypatch.setattr(importance, "_USUAL_WORK", 1)
    assert importance.sizes(found, load_model("model")) == (48, 1)
    monkeypatch.setattr(importance, "_MOST_CELLS", 1)
    with pytest.raises(ValueError, match="too long on 6 columns"):
        importance.check(found)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_ids_are_copied_as_written_and_inert(panel, train, run, small_blocks, kind):
    train("panel.csv", "y", *QUICK)
    cells = ["007", "1e5", "NA", "", 'a,"b"\nc', " 1.50", "-3", "=1+1", "@x", "a\r=1" if kind == "parquet" else "é"]
    table = panel.assign(code=cells * 24, Prediction=1, input_prediction=2, **{"=x": 3})
    getattr(table, f"to_{kind}")(f"new.{kind}", index=False)
    printed = run("predict", "model", f"new.{kind}", "--id", "CODE,year", "--id", "Prediction,input_prediction,=x")
    header, *rows = csv.reader(io.StringIO(printed.out, newline=""))
    assert header == ["code", "year", "input_input_Prediction", "input_prediction", "'=x", "prediction"]
    assert [row[0] for row in rows] == [*cells[:7], "'=1+1", "'@x", cells[9]] * 24
    assert [row[1] for row in rows] == list(map(str, panel.year))
    assert [row[-1] for row in rows] == run("predict", "model", f"new.{kind}").out.split()[1:]
    assert "no column 'nope'" in run("predict", "model", f"new.{kind}", "--id", "nope", status=2).err


@pytest.mark.slow
def test_intervals(panel, train, predict, run):
    train("panel.csv", "y", *SMALL, "--epochs", 20)
    narrow, wide = (predict("panel.csv", "--interval", level) for level in (0.5, 0.9))
    assert list(wide) == ["prediction", "lower", "upper"]
    assert (wide.upper - wide.lower > narrow.upper - narrow.lower).all()
    assert panel.y.between(wide.lower, wide.upper).mean() > 0.75
    assert "between 0 and 1" in run("predict", "model", "panel.csv", "--interval", 90, status=2).err
    train("panel.csv", "year", *QUICK)
    assert "for a regression" in run("predict", "model", "panel.csv", "--interval", 0.9, status=2).err
