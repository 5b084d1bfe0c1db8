import csv
import io
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symgrad as sg
from symgrad.language import sources
from symgrad.models.files import load_model
from symgrad.models.stacks import stack
from symgrad.tables.encoding import dataset
from symgrad.tables.reading import delimited
from symgrad.tables.training import choices, division, fitting, members, problem, report

HITTERS, DEFAULT = (Path(__file__).parents[1] / "data" / name for name in ("Hitters.csv", "Default.csv"))
PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"


def test_the_score_is_that_of_the_saved_model_on_the_test_rows(train, predict):
    result = train(HITTERS, "salary", "--seed", 2)
    assert (result["task"], result["rows"], result["features"]) == ("regression", 263, 19)
    _, test = division.split(dataset.load(HITTERS, "Salary"), 0.2, 2)
    predicted = predict(HITTERS)["prediction"].to_numpy()
    assert len(predicted) == 322
    assert np.abs(predicted[test.rows] - test.y).mean() == pytest.approx(result["metrics"]["mae"], rel=1e-5)


def test_test_rows_play_no_part_in_training(train):
    train(HITTERS, "Salary")
    before = load_model("model").fit.theta
    table, (_, test) = pd.read_csv(HITTERS), division.split(dataset.load(HITTERS, "Salary"), 0.2, 0)
    table.loc[test.rows, ["Hits", "Salary", "League"]] = [9999, 5.5, "new"]
    table.to_csv("changed.csv", index=False)
    train("changed.csv", "Salary")
    assert np.array_equal(before, load_model("model").fit.theta)


def test_predict_finds_columns_by_name(train, predict, run, monkeypatch):
    train(PENGUINS, "species")
    table, expected = pd.read_csv(PENGUINS), predict(PENGUINS)
    assert list(expected) == ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert (expected["prediction"] == table["species"]).mean() > 0.97
    other = table.iloc[:, :0:-1].rename(columns=str.upper).assign(extra="x")
    other.to_csv("other.csv", index=False, sep=";", decimal=",")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2000)
    pd.testing.assert_frame_equal(predict("other.csv"), expected)
    table.drop(columns=["sex", "year"]).to_csv("short.csv", index=False)
    printed = run("predict", "model", "short.csv", status=2)
    assert "no column 'sex', 'year'" in printed.err
    assert printed.out == ""


def test_predict_copes_with_new_labels_and_empty_cells(train, run):
    train(PENGUINS, "species")
    header = PENGUINS.read_text().splitlines()[0]
    Path("new.csv").write_text(
        f"{header}\n,Atlantis,50,15,225,5500,,2008\n,,,,,,,\n\n,dream,39,18,,3700,?,2008\n,,,,,,,\n"
    )
    assert "'island'" in run("predict", "model", "new.csv", "-o", "out.csv").err
    result = pd.read_csv("out.csv")
    assert result["prediction"][::2].tolist() == ["Gentoo", "Adelie"]
    np.testing.assert_allclose(result.iloc[:, 1:].sum(axis=1), [1, 1, 1], atol=1e-6)
    Path("none.csv").write_text(header)
    assert run("predict", "model", "none.csv").out == "prediction,p_Adelie,p_Chinstrap,p_Gentoo\n"


def test_labels_stay_text_in_output_and_plots(train, run):
    labels = ["=1+1", "-1", '$\\frac{"<b>,$']
    x = np.random.default_rng(0).uniform(0, 3, 150)
    pd.DataFrame({"x'\"": x, "$y^$": np.take(labels, x.astype(int))}).to_csv("odd.csv", index=False)
    train("odd.csv", "$y^$", "--plot", "run.svg")
    header, *rows = csv.reader(io.StringIO(run("predict", "model", "odd.csv").out))
    assert sorted(header[1:]) == sorted(f"p_{label}" for label in labels)
    assert {row[0] for row in rows} == {"'=1+1", *labels[1:]}
    assert "best check" in Path("run.svg").read_text()


def test_predictions_keep_the_digits_of_a_target_far_from_zero(train, predict):
    x = np.random.default_rng(0).normal(size=200)
    pd.DataFrame({"x": x, "y": 1e9 + x}).to_csv("far.csv", index=False)
    train("far.csv", "y", "--plot", "run.png")
    assert np.median(np.abs(predict("far.csv")["prediction"] - 1e9 - x)) < 0.1


def test_resuming_is_as_if_never_stopped(train, run):
    train(HITTERS, "Salary", "--epochs", 10, "--seed", 4, "--batch-size", 16)
    straight = load_model("model").fit.theta
    train(HITTERS, "Salary", "--epochs", 5, "--seed", 4, "--batch-size", 16)
    assert train(HITTERS, "Salary", "--resume")["epochs"] == 10
    assert np.array_equal(straight, load_model("model").fit.theta)
    again = ["train", HITTERS, "--target", "Salary", "-o", "model", "--resume"]
    assert "trained on other rows" in run(*again, "--seed", 5, status=2).err
    assert "another network" in run(*again, "--hidden", 7, status=2).err
    for flag, value in ("--task", "classification"), ("--ignore", "runs,Hits"), ("--categories", "Years"):
        assert f"another {flag}" in run(*again, flag, value, status=2).err


def test_the_same_command_resumes(train):
    options = ["--ignore", "Hits", "--categories", "Years,Hits", "--task", "regression", "--epochs", 2]
    train(HITTERS, "Salary", *options)
    assert train(HITTERS, "Salary", *options, "--resume")["epochs"] == 4


def test_a_toml_files_seed_and_noise_are_those_of_the_options(train, run):
    def weights(training, *options):
        Path("net.toml").write_text(sources.to_toml(stack(19, (5, 5)), {"epochs": 2} | training))
        train(HITTERS, "Salary", "--model", "net.toml", *options)
        return load_model("model").fit.theta.tolist()

    assert weights({"noise": 0.3}) == weights({}, "--noise", 0.3) != weights({})
    assert weights({"seed": 3}) == weights({}, "--seed", 3) == weights({"seed": 4}, "--seed", 3) != weights({})
    refusal = run("train", HITTERS, "--target", "Salary", "--model", "net.toml", "-o", "net.toml", status=2)
    assert "uses that file for something else" in refusal.err


def test_options_outrank_the_toml_file(train):
    layers = '[[layers]]\nunits = 5\nactivation = "relu"\n' * 2 + "[[layers]]\nunits = 1\n"
    Path("net.toml").write_text(f'inputs = "p"\nloss = "half_squared"\n{layers}[training]\nepochs = 3\n')
    result = train(HITTERS, "Salary", "--model", "net.toml")
    assert (result["network"], result["epochs"]) == ("19-5:relu-5:relu-1", 3)
    assert train(HITTERS, "Salary", "--model", "net.toml", "--epochs", 2)["epochs"] == 2


def test_files_of_test_and_validation_rows(train):
    table = pd.read_csv(HITTERS).dropna()
    for name, rows in {"a.csv": table[:150], "b.csv": table[150:200], "c.csv": table[200:]}.items():
        rows.to_csv(name, index=False)
    result = train("a.csv", "Salary", "--validation", "b.csv", "--test", "c.csv", "--noise", 0.1, "--epochs", 20)
    assert (result["train_rows"], result["test_rows"]) == (150, 63)
    assert train("a.csv", "Salary", "--test", 0)["metrics"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "nowhere/model"], "folder does not exist"),
        (["-o", HITTERS], "uses that file for something else"),
        (["--plot", "run.txt"], "end its name with"),
        (["--test", "1.5"], "--test takes a share"),
        (["--test", "absent.csv"], "there is no file absent.csv"),
        (["--hidden", "a,b"], "--hidden takes a whole number"),
        (["--ignore", "Hitz"], "did you mean 'Hits'"),
        (["--ignore", "salary"], "is the target"),
        (["--model", "5-3:relu-1"], "takes 5 inputs, and the table gives 19"),
        (["--seed", "-1"], "--seed must be"),
        (["--test", HITTERS], "both DATA and --test"),
        (["--validation", HITTERS], "both DATA and --validation"),
        (["--test", DEFAULT, "--validation", DEFAULT], "both --test and --validation"),
        (["--loss", "binary_cross_entropy"], "from 0 to 1, and 'Salary' holds"),
        (["--resume"], "name it with -o"),
    ],
)
def test_bad_options(run, options, message):
    assert message in run("train", HITTERS, "--target", "Salary", *options, status=2).err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced(run):
    os.mkfifo("pipe")
    assert "device or a pipe" in run("train", HITTERS, "--target", "Salary", "-o", "pipe", status=2).err


def test_a_diverged_run_saves_nothing(run):
    options = ["--optimizer", "sgd", "--learning-rate", 1000, "-o", "model"]
    assert "diverged" in run("train", HITTERS, "--target", "Salary", *options, status=1).err
    assert not Path("model").exists()


def test_a_table_of_a_new_width_needs_no_new_module(train):
    train(HITTERS, "Salary", "--epochs", 1)
    before = {name for name in sys.modules if name.startswith("symgrad_")}
    train(HITTERS, "Salary", "--epochs", 1, "--ignore", "Hits,Runs")
    assert before == {name for name in sys.modules if name.startswith("symgrad_")} != set()


def test_the_demo_does_the_whole_job_and_leaves_nothing(run, train):
    printed = run("demo").out
    assert not list(Path().iterdir())
    assert "checks passed" in printed
    assert f"{train(PENGUINS, 'species')['metrics']['log_loss']:#.4g}" in printed


def test_ctrl_c_saves_the_best_so_far(train, run, monkeypatch):
    def press_at_the_third_check(history):
        if len(history["epoch"]) == 3:
            signal.raise_signal(signal.SIGINT)

    train(HITTERS, "Salary", "--epochs", 8, "--members", 1, "--no-linear")
    straight, start = load_model("model").fit.theta, members.start
    os.remove("model")
    monkeypatch.setattr(members, "start", lambda *given: start(*given) | {"callback": press_at_the_third_check})
    assert (
        "--resume"
        in run("train", HITTERS, "--target", "Salary", "-o", "model", "--members", 1, "--no-linear", status=130).err
    )
    assert load_model("model").fit.stopped == "interrupted"
    assert train(HITTERS, "Salary", "--resume", "--epochs", 5)["epochs"] == 8
    assert np.array_equal(straight, load_model("model").fit.theta)


def over_seeds(path, target, metric):
    data, results = dataset.load(path, target), []
    for seed in range(30):
        posed = problem.of(data, "0.2", seed)
        results.append(report.summary(posed, fitting.train(posed, choices.network(posed), choices.fit(posed))))
    return [np.mean([result[who][metric] for result in results]) for who in ("metrics", "baseline")]


@pytest.mark.slow
def test_defaults_beat_least_squares_on_hitters():
    ours, linear = over_seeds(HITTERS, "Salary", "rmse")
    assert ours < linear


@pytest.mark.slow
def test_defaults_tell_penguins_apart():
    assert over_seeds(PENGUINS, "species", "accuracy")[0] >= 0.97


@pytest.mark.slow
def test_defaults_come_near_logistic_regression_on_default():
    ours, linear = over_seeds(DEFAULT, "default", "log_loss")
    assert ours < 1.05 * linear


def test_a_clean_relation_is_not_blurred_by_regularisation(train):
    x = np.arange(100) / 7
    pd.DataFrame({"x": x, "y": 3 * x + 2}).to_csv("line.csv", index=False)
    assert train("line.csv", "y")["metrics"]["r2"] > 0.999


@pytest.mark.slow
def test_counts_far_from_zero_are_learnt_unscaled(train):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 500)
    pd.DataFrame({"x": x, "y": rng.poisson(2000 * np.exp(np.sin(3 * x)))}).to_csv("counts.csv", index=False)
    assert train("counts.csv", "y", "--loss", "poisson")["metrics"]["r2"] > 0.95


@pytest.mark.slow
def test_a_preset_gets_its_sizes_from_the_table(train):
    result = train(HITTERS, "Salary", "--model", "islr", "--activation", "tanh", "--hidden", 5)
    assert result["network"] == "19-5:tanh-1"


@pytest.mark.slow
def test_predict_takes_an_estimators_file(predict):
    from symgrad.estimators import NetRegressor

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    estimator = NetRegressor(epochs=2, random_state=0).fit(X, X["a"])
    sg.save(estimator, "model")
    X[["b", "a"]].to_csv("rows.csv", index=False)
    np.testing.assert_allclose(predict("rows.csv")["prediction"], estimator.predict(X), rtol=1e-5)
