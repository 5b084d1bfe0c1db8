"""Files of format version 1 must load for good. Mend the code, never these files, which were made by:

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = NetRegressor((8,), dropout=0.1, epochs=20, learning_rate=0.01, warm_start=True, random_state=0)
sg.save(model.fit(X, y), "version1-estimator.safetensors")

symgrad train penguins.csv --target species --hidden 8 --epochs 20 --learning-rate 0.01 -o version1-table.safetensors
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from sklearn.datasets import load_diabetes

import symgrad as sg
from symgrad.cli import main

ESTIMATOR, TABLE = (Path(__file__).parents[1] / f"data/version1-{kind}.safetensors" for kind in ("estimator", "table"))
PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"
X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


def test_an_estimator_predicts_what_the_documented_format_says():
    saved = load_file(ESTIMATOR)
    W1, b1, W2, b2 = np.split(saved["theta"], [80, 88, 96])
    x = (X.to_numpy() - saved["inputs.centre"]) / saved["inputs.scale"]
    f = np.maximum(x @ W1.reshape(10, 8) + b1, 0) @ W2 + b2
    model = sg.load(ESTIMATOR)
    assert_allclose(model.predict(X), f * saved["target.scale"] + saved["target.centre"], rtol=1e-5)
    assert model.score(X, y) > 0.4


def test_an_estimator_resumes():
    model = sg.load(ESTIMATOR)
    before = model.model_.fit
    after = model.set_params(epochs=2).fit(X, y).model_.fit
    assert after.history["epoch"].tolist() == list(range(1, 23))
    assert after.state["updates"] == before.state["updates"] * 22 // 20
    assert_array_equal(after.state["held"], before.state["held"])
    assert after.history["train"][20] == pytest.approx(before.history["train"][-1], rel=0.15)


def test_a_table_model_predicts_and_resumes(tmp_path):
    assert (sg.load(TABLE).predict(PENGUINS) == pd.read_csv(PENGUINS)["species"]).mean() > 0.97
    copy = str(shutil.copy(TABLE, tmp_path))
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(PENGUINS), "--target", "species", "--resume", "--epochs", "2", "-o", copy])
    assert sg.load(copy).fit.history["epoch"][-1] == 22
