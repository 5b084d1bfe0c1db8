"""Equations that version 1 stored keep their meaning. Mend the code, never these files, which that version made by:

symgrad train version1-equations.csv --target y --model net.toml --epochs 30 --learning-rate 0.03 -o ...safetensors
symgrad tune version1-equations.csv --target y --model net.toml --epochs 5 --trials 2 --seed 0 --study ...study

There, net.toml was `TOML` with the equations `OLD`.
"""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import symgrad as sg
from symgrad.cli import main
from symgrad.language.migration import from_version_1
from symgrad.language.sources import resolve

ROWS, MODEL, STUDY = (
    Path(__file__).parents[1] / f"data/version1-equations.{s}" for s in ("csv", "safetensors", "study")
)
OLD = "h = dropout(tanh((A^2 - A) @ x + b)^2, 0.1)\nf = pi * h @ (w + x).T + x @ A @ x.T + D"
NEW = "h = dropout(tanh((A**2 - A) @ x + b)^2, 0.1)\nf = pi * h @ (w + x) + x @ A @ x.T + D"
TOML = """
shapes = {x = 2, A = "2,2", b = 2, w = 2}
parameters = ["A", "b", "w", "pi", "D"]
loss = "squared"
"""


def test_only_what_is_now_in_doubt_is_respelt():
    assert resolve(MODEL).equations == NEW
    shapes = {"x": ["N"], "A": ["N", "N"]}
    old = {
        "equations": "f = N * ((A ^ 2) ^ (N) @ x @ (x . T)) * x @ x.T.T.T",
        "shapes": shapes,
        "parameters": ["A", "N"],
    }
    new = from_version_1(old)
    assert new["equations"] == "f = N * ((A ** 2) ** (N) @ x @ (x )) * x @ x.T.T" and from_version_1(new) == new


@pytest.mark.slow
def test_a_model_predicts_what_it_did_and_is_saved_again(tmp_path):
    model = sg.load(MODEL)
    assert_allclose(model.predict(ROWS)[:4], [0.006930705, 0.5792862, -0.7019101, 2.403868], atol=1e-5)
    sg.save(model, tmp_path / "again.safetensors")
    assert resolve(tmp_path / "again.safetensors") == resolve(MODEL)


@pytest.mark.slow
def test_a_study_goes_on_with_the_new_spelling(tmp_path):
    study, toml = Path(shutil.copy(STUDY, tmp_path)), tmp_path / "net.toml"
    toml.write_text(f"equations = {json.dumps(NEW)}{TOML}")
    options = ["--target", "y", "--model", str(toml), "--epochs", "5", "--trials", "3", "--seed", "0"]
    with pytest.raises(SystemExit, match="0"):
        main(["tune", str(ROWS), *options, "--study", str(study)])
    assert json.dumps(OLD) in STUDY.read_text()
    assert study.read_text().startswith(STUDY.read_text()) and study.stat().st_size > STUDY.stat().st_size
