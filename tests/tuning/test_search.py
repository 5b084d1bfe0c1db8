"""`symgrad.tune`, and the command within this process."""

import json
import sys
import threading
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest
from commands import run

import symgrad as sg
from symgrad.models.stacks import stack
from symgrad.tables.training import defaults, fitting
from symgrad.tuning import arrays, procedure
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.scoring import Fold, Scorer

HITTERS = str(Path(__file__).parents[1] / "data" / "Hitters.csv")
X = np.random.default_rng(0).normal(size=(150, 4))
Y = 50 + 10 * np.sin(2 * X[:, 0]) + 5 * X[:, 1]
# One depth, and so one compilation.
QUICK = {"hidden": (16, 16), "epochs": 60, "members": 4}


def history(tuned):
    return [(trial.number, trial.candidate, trial.state, trial.score) for trial in tuned.trials]


def scorer(rows=150, classes=None):
    y = np.resize(Y, rows) if classes is None else np.arange(rows) % 10 == 0
    return Scorer(arrays.start_of(np.resize(X, (rows, 4)), y, test=0, seed=1, hidden=(16, 16))[0].rows)


@pytest.fixture(scope="module")
def tuned():
    return sg.tune(X, Y, trials=24, **QUICK)


def test_a_search_improves_on_its_start_and_prunes(tuned):
    assert [trial.number for trial in tuned.trials] == list(range(24))
    assert {trial.state for trial in tuned.trials} == {"complete", "pruned"}
    alone = sg.tune(X, Y, trials=1, **QUICK)
    assert alone.network == tuned.trials[0].candidate.network
    assert tuned.metrics["rmse"] < 0.9 * alone.metrics["rmse"]
    errors = tuned.predict(X[tuned.test_rows]) - Y[tuned.test_rows]
    assert tuned.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_test_rows_and_threads_play_no_part(tuned):
    other_X, other_y = X.copy(), Y.copy()
    other_X[tuned.test_rows] += 100
    other_y[tuned.test_rows] *= -7
    again = sg.tune(other_X, other_y, trials=24, threads=1, **QUICK)
    assert [(each.state, each.score) for each in again.trials] == [(each.state, each.score) for each in tuned.trials]
    assert np.array_equal(again.predict(X), tuned.predict(X))
    assert again.metrics["rmse"] > 100


def test_saving_and_plotting(tuned, tmp_path):
    sg.save(tuned, tmp_path / "model")
    assert np.array_equal(sg.load(tmp_path / "model").predict(X), tuned.predict(X))
    tuned.plot(tmp_path / "search.svg")
    drawn = (tmp_path / "search.svg").read_text()
    assert "best so far" in drawn
    assert "mathdefault" not in drawn


@pytest.mark.parametrize("rows", [13, 150, 6000])
def test_folds_divide_the_rows_and_each_class(rows):
    made = scorer(rows, classes=2)
    assert len(made.folds) == (5 if rows < 5000 else 1)
    held = [held for _, held in made.folds]
    assert len(np.unique(np.concatenate(held))) == rows * len(held) // 5
    assert np.ptp([made.rows.y[part].sum() for part in held]) <= 1
    assert not set(made.folds[0][0]) & set(held[0])


def test_stages_add_up_to_one_fit_and_the_score_has_no_penalty():
    made = scorer()
    training = defaults.fit(150, {"epochs": 170, "noise": 0.1, "patience": 200, "bins": 4})
    candidate = Candidate(stack(4, (16, 16), ridge=0.01, dropout=0.1), training, 150)
    folds = [Fold(3)]
    for stage in made.stages:
        assert not folds[0].finished
        folds = made.advance(candidate, folds, stage)
    assert folds[0].finished
    whole, held = made.training(candidate, Fold(3)), made.folds[3][1]
    errors = fitting.averaged([whole]).predict(X[held]) - Y[held]
    assert whole.network.inputs == 20
    assert made.score(folds) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)


def test_a_trial_that_diverges_fails_alone():
    space = {"learning_rate": {"choices": [0.01, 1e6]}}
    tuned = sg.tune(X, Y, trials=10, space=space, optimizer="sgd", **QUICK)
    failed = [trial for trial in tuned.trials if trial.state == "failed"]
    assert failed == [trial for trial in tuned.trials if trial.candidate.training.get("learning_rate") == 1e6]
    assert len(tuned.trials) == 10
    assert "diverged" in failed[0].error
    with pytest.raises(FloatingPointError, match=r"no trial finished.*diverged"):
        sg.tune(X, Y, trials=3, optimizer="sgd", learning_rate=1e6, **QUICK)


def test_a_timeout_still_runs_the_first_trial():
    assert [trial.state for trial in sg.tune(X, Y, timeout=1e-9, **QUICK).trials] == ["complete"]


def test_jobs_do_not_outnumber_the_cores(monkeypatch):
    seen, advance = set(), Scorer.advance

    def watched(self, candidate, folds, until, cores, called_off):
        seen.add((threading.get_ident(), cores))
        return advance(self, candidate, folds, until, cores, called_off)

    monkeypatch.setattr(procedure, "cores", lambda: 2)
    monkeypatch.setattr(Scorer, "advance", watched)
    assert len(sg.tune(X, Y, trials=6, jobs=50, **QUICK).trials) == 6
    assert sum(cores for _, cores in seen) == 2


def test_a_data_frames_columns_are_found_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    other = frame[list("dcba")].assign(extra="text")
    tuned, again = (sg.tune(frame, Y, trials=1, validation=(rows, Y), **QUICK) for rows in (frame, other))
    assert np.array_equal(tuned.predict(X), again.predict(other))
    with pytest.raises(ValueError, match="no column 'b'"):
        tuned.predict(frame.rename(columns={"b": "e"}))


def test_labels_gaps_and_own_validation_rows():
    labels, gappy = np.where(X[:, 0] > 0, "yes", "no"), np.where(np.eye(150, 4), np.nan, X)
    tuned = sg.tune(gappy[:120], labels[:120], trials=6, test=0, validation=(X[120:], labels[120:]), **QUICK)
    assert tuned.metrics is None
    assert np.mean(tuned.predict(X) == labels) > 0.9
    assert tuned.findings.metric == "log loss"


def test_a_study_goes_on_and_survives_a_torn_line(tmp_path):
    study = tmp_path / "study"
    before = sg.tune(X, Y, trials=5, study=study, **QUICK)
    with study.open("ab") as file:
        file.write(b'{"op_code":4,"worker')
    after = sg.tune(X, Y, trials=9, study=study, **QUICK)
    assert history(after)[:5] == history(before)
    assert len({repr(trial.candidate) for trial in after.trials}) == 9
    kept = study.read_bytes()
    assert history(sg.tune(X, Y, trials=9, study=study, **QUICK)) == history(after)
    assert study.read_bytes() == kept


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": Y + (X[:, 2] > 1)}, "other data"),
        ({"y": Y * 2}, "other data"),
        ({"X": X[:, ::-1]}, "other data"),
        ({"seed": 1}, "another seed"),
        ({"space": {"ridge": [0, 1]}}, "another space"),
        ({"patience": 3}, "other options"),
        ({"bins": 3}, "another space"),
        ({"hidden": (8, 8)}, "other options"),
        ({"hidden": None}, "other options"),
    ],
)
def test_a_study_for_something_else_is_refused(tmp_path, change, message):
    arguments = {"X": X, "y": Y, "trials": 1, "study": tmp_path / "study", **QUICK}
    sg.tune(**arguments)
    with pytest.raises(ValueError, match=f"was made for {message}"):
        sg.tune(**arguments | change)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"notes", b"[1]\n", b'{"op_code":99}\n', b"\xff\x00\n\xfe\n"])
def test_another_file_is_not_taken_for_a_study(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match="not a study"):
        sg.tune(X, Y, study=path)
    assert path.read_bytes() == content


def test_a_study_serves_one_search_at_a_time(tmp_path):
    with filelock.FileLock(tmp_path / "study.lock"), pytest.raises(ValueError, match="another search"):
        sg.tune(X, Y, study=tmp_path / "study")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trials": 0}, "trials"),
        ({"timeout": -1}, "timeout"),
        ({"jobs": 0}, "jobs"),
        ({"test": 1}, "test"),
        ({"seed": -1}, "seed"),
        ({"task": "ranking"}, "task"),
        ({"space": 3}, "space"),
        ({"patience": 0}, "patience"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": "many"}, "epochs"),
        ({"batch_size": "many"}, "batch_size"),
        ({"restarts": 0}, "restarts"),
        ({"sample_weight": Y}, "sample_weight"),
        ({"members": 0}, "members"),
        ({"bins": -1}, "bins"),
        ({"groups": "who"}, "for a table"),
        ({"y": None}, "arrays X and y"),
        ({"X": X[:, 0]}, "rows × inputs"),
        ({"X": X.astype(str)}, "real numbers"),
        ({"y": Y[1:]}, "each of 150 rows"),
        ({"y": np.where(X[:, 0] > 2, np.nan, Y)}, "not finite in row"),
        ({"y": ["a", None] * 75}, "gaps"),
        ({"X": X[:8], "y": Y[:8]}, "at least 10 training rows"),
    ],
)
def test_bad_arguments(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        sg.tune(**{"X": X, "y": Y, "trials": 2, "study": tmp_path / "study", **QUICK} | change)
    assert not (tmp_path / "study").exists()  # which would refuse the corrected call


def test_one_trial_is_train(capsys, tmp_path):
    common = HITTERS, "--target", "Salary", "--seed", 3, "--json"
    trained = json.loads(run(capsys, "train", *common, "-o", tmp_path / "trained")[1])
    tuned = json.loads(run(capsys, "tune", *common, "--trials", 1, "-o", tmp_path / "tuned")[1])
    assert len(tuned.pop("search")["trials"]) == 1
    assert tuned == trained
    assert np.array_equal(sg.load(tmp_path / "tuned").predict(HITTERS), sg.load(tmp_path / "trained").predict(HITTERS))


def test_a_declaration_of_the_users_is_not_overwritten(capsys, tmp_path):
    command = ["tune", HITTERS, "--target", "Salary", "--trials", 1, "--epochs", 1, "-o", tmp_path / "net"]
    (own := tmp_path / "net.toml").write_text("inputs = 3")
    status, _, err = run(capsys, *command)
    assert (status, own.read_text()) == (2, "inputs = 3")
    assert "--toml" in err
    assert run(capsys, *command, "--toml", own)[0] == 0
    assert run(capsys, *command)[0] == 0


@pytest.mark.slow
def test_trials_and_the_winner_start_at_the_mean_of_an_unscaled_target():
    y = 5000 + Y
    tuned = sg.tune(X, y, trials=1, loss="(f - y)**2", **QUICK)
    assert tuned.trials[0].score < 2 * y.var()
    assert tuned.metrics["rmse"] < 2 * y.std()


def test_train_reproduces_the_winner_from_its_toml(capsys, tmp_path):
    (space := tmp_path / "space.toml").write_text("learning_rate = [0.01, 0.02]\nunits = {choices = [64, 96]}\n")
    np.savetxt(tmp_path / "table.csv", np.column_stack([X, Y]), "%.6f", ",", header="a,b,c,d,y", comments="")
    common = tmp_path / "table.csv", "--target", "y"
    options = "--hidden", "4,4", "--trials", 8, "--epochs", 15, "--batch-size", "all", "-o", tmp_path / "model"
    options += "--members", 1
    assert "fixes it" in run(capsys, "tune", *common, "--space", space, *options)[2]
    shown = "--progress", "--plot", tmp_path / "search.png"
    code, out, err = run(capsys, "tune", *common, "--space", space, *options[2:], *shown)
    assert code == 0
    assert "8/8" in err
    assert "best RMSE" in err
    assert "Winner    trial" in out
    assert "Winner    trial 0" not in out
    assert (tmp_path / "search.png").read_bytes().startswith(b"\x89PNG")
    assert out.endswith(run(capsys, "train", *common, "--model", tmp_path / "model.toml")[1])


def test_outputs_do_not_overwrite_inputs(capsys):
    code, _, err = run(capsys, "tune", HITTERS, "--target", "Salary", "--study", HITTERS)
    assert code == 2
    assert "something else" in err


@pytest.mark.parametrize(
    ("missing", "options", "extra"), [("optuna", [], "tune"), ("distributed", ["--scheduler", "unused"], "cluster")]
)
def test_a_missing_extra_is_named(capsys, monkeypatch, missing, options, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    code, _, err = run(capsys, "tune", HITTERS, "--target", "Salary", *options)
    assert code == 2
    assert f"[{extra}]" in err


@pytest.mark.parametrize("kind", ["stack", pytest.param("equations", marks=pytest.mark.slow)])
def test_a_score_leaves_out_the_penalties(kind):
    network = stack(4, (16, 16), ridge=1, lasso=1)
    if kind == "equations":
        declared = {"shapes": {"x": "4", "W": "1,4"}, "parameters": ["W"], "loss": "half_squared"}
        network = sg.Network.from_equations("f = W @ x", **declared, ridge=1, lasso=1)
    made = scorer()
    (fold,) = made.advance(Candidate(network, {"validation": 0.1}, len(X)), [Fold(0)], 1)
    inputs, y = made.rows.held(made.folds[0][1], made.rows.X, made.rows.encoded)
    errors = replace(made.rows.model, network=network).module.forward(fold.team.fits[0].theta, inputs) - y
    assert fold.cost == pytest.approx(np.mean(errors**2) / 2, rel=1e-5)
