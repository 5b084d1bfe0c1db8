"""The average that a search ends with, and `symgrad.tune` on a table."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import symgrad as sg
from symgrad import cli
from symgrad.tables.training import blending
from symgrad.tuning import arrays, finals, report
from symgrad.tuning.procedure import Findings
from symgrad.tuning.scoring import Scorer
from symgrad.tuning.trials import Trial

slow = pytest.mark.slow
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = 5 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RNG.normal(size=200) / 4
TABLE = pd.DataFrame(X, columns=list("abc")).assign(kind=RNG.choice(["u", "v"], 200), y=Y)
QUICK = {"hidden": (16, 16), "epochs": 25, "trials": 5}


@pytest.fixture(scope="module")
def tuned():
    return sg.tune(TABLE, "y", linear=False, **QUICK)


def entered(rates, **options):
    """A scorer, and trials that differ in their rates. Trial 0 scored worst, and the others in their order."""
    start = arrays.start_of(X, Y, test=0, hidden=(16, 16), epochs=20, **options)[0]
    candidates = [start.first.varied({"learning_rate": rate}) for rate in rates]
    return Scorer(start.rows), [Trial(k, each, "complete", k or len(rates)) for k, each in enumerate(candidates)]


def test_the_shares_are_those_of_the_model(tuned):
    teams, summary = tuned.model.parts.teams, report.summary(tuned.findings)
    assert list(tuned.shares.values()) == [team.share for team in teams] == sorted(tuned.shares.values())[::-1]
    assert sum(tuned.shares.values()) == pytest.approx(1)
    for number, team in zip(tuned.shares, teams):
        assert replace(team.network, inputs=tuned.network.inputs) == tuned.trials[number].candidate.network
        assert summary["trials"][number]["share"] == team.share
    assert summary["winner"] == summary["shares"][0]["trial"] == next(iter(tuned.shares))
    assert summary["trials"][summary["winner"]]["playoff"] > 0
    assert "share" in str(tuned) and "least squares" in str(tuned)


def test_a_tuned_model_is_saved_gives_intervals_and_resumes(tuned, tmp_path):
    sg.save(tuned, tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(TABLE), tuned.predict(TABLE))
    lower, upper = loaded.intervals(TABLE)
    assert np.mean((lower < Y) & (upper > Y)) > 0.8
    resumed = sg.train(TABLE, "y", resume=tmp_path / "model")
    rates = {team.options["learning_rate"] for team in tuned.model.parts.teams}
    assert {team.options["learning_rate"] for team in resumed.parts.teams} <= rates
    assert resumed.result["epochs"] > 25


def test_the_toml_trains_the_winners_members(tuned, tmp_path):
    (path := tmp_path / "winner.toml").write_text(tuned.toml())
    again, winner = sg.train(TABLE, "y", model=path).parts.teams[0], tuned.model.parts.teams[0]
    assert np.array_equal([fit.theta for fit in again.fits], [fit.theta for fit in winner.fits])


def test_the_winners_network_and_training_suit_fit(tuned):
    assert tuned.network.inputs == len(tuned.model.features)
    assert not tuned.training.keys() & {"members", "bins", "linear"}


@slow
def test_the_command_and_any_number_of_threads_give_the_same(tuned, tmp_path, capsys):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    options = "--hidden", "16,16", "--epochs", "25", "--trials", "5", "--no-linear", "--threads", "1", "--json"
    with pytest.raises(SystemExit, match="0"):
        cli.main(["tune", str(tmp_path / "table.csv"), "-t", "y", *options])
    assert json.loads(capsys.readouterr().out)["metrics"] == tuned.metrics


@pytest.mark.parametrize(("enough", "finalists"), [(100, {0, 1, 2, 3, 4}), (101, {1, 2, 3})])
def test_more_trials_are_finalists_where_enough_rows_judge_them(monkeypatch, enough, finalists):
    monkeypatch.setattr(finals, "ENOUGH_ROWS", enough)
    scorer, trials = entered([0.001, 0.01, 0.02, 0.03, 0.04], members=2, validation=0.25)
    assert finals.held(scorer, trials).scores.keys() == finalists


def test_the_least_shares_leave_a_model_that_is_too_large(monkeypatch):
    monkeypatch.setattr(finals, "MOST_WEIGHTS", 10)
    outcome = finals.held(*entered([0.001, 0.01, 0.02, 0.03], members=2, validation=0))
    assert (outcome.shares, outcome.model.members) == ({1: 0.5, 2: 0.5}, 4)


def test_a_finalist_that_diverges_is_left_out():
    scorer, trials = entered([0.01, 1e6, 0.02], optimizer="sgd", members=4)
    outcome = finals.held(scorer, trials)
    assert set(outcome.errors) == {1} and 1 not in outcome.shares
    assert "Left out  trial 1" in report.text(Findings(trials, outcome, "RMSE", 5))
    assert list(finals.held(scorer, trials, alone=True).shares) == [2]
    with pytest.raises(FloatingPointError, match="diverged"):
        finals.held(scorer, trials[1:2])


@pytest.mark.parametrize("options", [{"validation": 0}, pytest.param({"loss": "huber"}, marks=slow)])
def test_with_nothing_to_judge_by_the_best_that_beat_trial_0_share_equally(options):
    scorer, trials = entered([0.001, 0.01, 0.02, 0.03, 0.04], members=2, **options)
    assert finals.held(scorer, trials).shares == pytest.approx({1: 1 / 3, 2: 1 / 3, 3: 1 / 3})
    assert finals.held(scorer, [replace(trials[0], score=1.5), *trials[1:]]).shares == {1: 0.5, 0: 0.5}


@slow
@pytest.mark.parametrize(
    "options",
    [
        {"groups": "who", "weight": "w"},
        {"time": "who"},
        {"validation": TABLE.assign(who=0, w=1.0, y=Y + 0.1)},
        {"model": "N-8:relu-8:relu-1", "hidden": None},
        {"test": 0.93},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_ways_to_divide_and_own_networks(options):
    table = TABLE.assign(who=np.arange(200) // 5, w=1.0 + np.arange(200) % 3)
    tuned = sg.tune(table, target="y", **QUICK | options)
    assert np.isfinite(tuned.metrics["rmse"])
    assert {team.basis is None for team in tuned.model.parts.teams} == {"model" in options}
    kept = {name: options[name] for name in options.keys() & {"validation"}}
    assert sg.train(table, "y", resume=tuned, **kept).result["epochs"] > 0


@slow
def test_labels_keep_their_type_and_one_member_is_one_network():
    table = TABLE.assign(y=Y > 5)
    tuned = sg.tune(table, "y", members=1, **QUICK)
    assert tuned.predict(table).dtype == bool
    assert tuned.model.members == 1


@pytest.mark.parametrize("seed", range(5))
def test_shares_favour_the_better_networks_and_keep_few(seed):
    rng = np.random.default_rng(seed)
    outputs = rng.normal(size=(9, 400, 1)) * np.array([*[1] * 8, 30])[:, None, None]
    shares = blending._shares(outputs, lambda mixed: float(np.mean(mixed**2)))
    assert shares.sum() == pytest.approx(1)
    assert shares[-1] == 0
    assert 1 < np.count_nonzero(shares) <= blending.MOST_NETWORKS
