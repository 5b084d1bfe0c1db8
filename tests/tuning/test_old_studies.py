"""Studies of version 1 go on. Mend the code, never these files, which it made with two trials of `MADE_BY`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import symgrad as sg
from symgrad.tuning import journal, purposes

DATA = Path(__file__).parents[1] / "data"
X = np.random.default_rng(0).normal(size=(150, 4))
Y = 50 + 10 * np.sin(2 * X[:, 0]) + 5 * X[:, 1]
HITTERS = {"X": DATA / "Hitters.csv", "y": "Salary"}
SPACE = {"layers": 2, "units": {"choices": [16, 32]}, "ridge": [0, 0.1], "lasso": [0, 0.01]}
MADE_BY = {
    "table": HITTERS,
    "space": HITTERS | {"space": SPACE, "epochs": 20, "validation": 0.2},
    "fixed": HITTERS | {"hidden": (16, 16), "ridge": 0.01, "batch_size": "all", "optimizer": "rmsprop", "epochs": 20},
    "own": HITTERS | {"model": "N-H:relu-G:relu-1", "loss": "half_squared", "epochs": 5},
    "arrays": {"X": X, "y": Y, "epochs": 20, "validation": (X[:30], Y[:30]), "betas": (0.8, 0.9)},
}

# Zones, durations, NA among codes, two-digit years, bounds such as <0.5, and identifiers of several kinds.
READ_OTHERWISE = {"cells": DATA / "version1-cells.csv", "types": DATA / "version1-types.parquet"}
SMALL = {"hidden": (8, 8), "epochs": 5}


def copied(name, folder):
    return Path(shutil.copy(DATA / f"version1-{name}.study", folder))


@pytest.mark.parametrize(
    "name", [name if name == "space" else pytest.param(name, marks=pytest.mark.slow) for name in MADE_BY]
)
def test_the_same_command_goes_on(tmp_path, name):
    study = copied(name, tmp_path)
    before, (network, training) = study.read_text(), journal.purpose_of(study)[purposes.FIRST]
    tuned = sg.tune(**MADE_BY[name], trials=3, study=study)
    assert study.read_text().startswith(before)
    assert study.read_text().count("\n") == 2 + 3
    assert all(repr(trial.score) in before for trial in tuned.trials[:2])
    assert tuned.trials[0].candidate.network.layers[0].units == network["layers"][0]["units"]
    assert tuned.trials[0].candidate.training.items() >= training.items()
    for trial in tuned.trials:
        assert trial.candidate.training.keys() - training.keys() <= {"members", "linear", "noise", "validation"}
    assert tuned.model.members > 1 or name == "own"
    assert all(team.basis is None for team in tuned.model.parts.teams)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("table", {"seed": 1}, "another seed"),
        ("table", {"ignore": ["Hits"]}, "other data"),
        ("table", {"space": SPACE}, "another space"),
        ("table", {"hidden": (64, 64)}, "another space"),
        ("table", {"bins": 16}, "other options"),
        ("table", {"activation": "tanh"}, "other options"),
        ("table", {"optimizer": "adamw"}, "other options"),
        ("space", {"epochs": 21}, "other options"),
        ("fixed", {"ridge": 0.02}, "other options"),
        ("fixed", {"hidden": (16, 8)}, "other options"),
        ("own", {"model": "N-64:relu-G:relu-1"}, "other options"),
        ("arrays", {"validation": (X[:31], Y[:31])}, "other data"),
    ],
)
def test_what_contradicts_a_study_is_refused(tmp_path, name, change, message):
    with pytest.raises(ValueError, match=f"was made for {message}"):
        sg.tune(**MADE_BY[name] | change, trials=2, study=copied(name, tmp_path))


@pytest.mark.parametrize(
    ("old", "new"), [('"low"', '"least"'), ('"on_plateau"', '"callback"'), ('"units":128', '"units":[]')]
)
def test_a_damaged_purpose_is_refused(tmp_path, old, new):
    study = copied("table", tmp_path)
    study.write_text(study.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match="damaged"):
        sg.tune(**HITTERS, trials=2, study=study)


@pytest.mark.parametrize("name", ["arrays", "table"])
def test_a_column_with_a_far_code_keeps_its_centre(tmp_path, name):
    far = np.where(np.arange(150)[:, None] % 50 == [7, -1, -1, -1], 9999999999, X.round(2))
    data = {"arrays": (far, Y), "table": (DATA / "version1-far.csv", "y")}[name]
    assert len(sg.tune(*data, **SMALL, members=1, trials=2, study=copied(f"far-{name}", tmp_path)).trials) == 2


@pytest.mark.parametrize("name", READ_OTHERWISE)
def test_a_table_is_read_as_it_was(tmp_path, name):
    table, study = READ_OTHERWISE[name], copied(name, tmp_path)
    tuned = sg.tune(table, "y", **SMALL, members=2, trials=3, study=study)
    assert study.read_text().count("\n") == 2 + 3
    assert "read as they were" in str(tuned.model)
    assert {"visit", "customer_id", "region=US"} <= set(tuned.model.features)
    # The model file must read the table in that way too, or it would be refused as other rows.
    sg.save(tuned, tmp_path / "model")
    assert sg.train(table, "y", resume=tmp_path / "model", epochs=1).result["features"] == len(tuned.model.features)
    with pytest.raises(ValueError, match="was made for other data"):
        sg.tune(table, "y", **SMALL, ignore=["x", *["dose"] * (name == "cells")], trials=3, study=study)
