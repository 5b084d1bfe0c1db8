import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import symgrad as sg
from symgrad.cli import main
from symgrad.estimators import NetClassifier, NetRegressor
from symgrad.models import container
from symgrad.models.files import load_model
from symgrad.models.stacks import bound, stack

DATA = Path(__file__).parent.parent / "data"
X = np.random.default_rng(0).normal(size=(60, 3))
y = X.sum(axis=1)
numbers = np.arange(60) % 3


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    sg.save(NetRegressor(2, epochs=2, random_state=0).fit(X, y), path)
    return path


def round_trip(model, folder, **options):
    sg.save(model, folder / "model", **options)
    return sg.load(folder / "model")


def test_an_estimator_comes_back_whole(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "é", "__import__('os')"])
    model = NetClassifier([5], dropout=(0.1,), ridge=np.float64(0.01), class_weight={0: 2.0}, epochs=3, random_state=1)
    loaded = round_trip(model.set_params(warm_start=True).fit(frame, numbers), tmp_path)
    assert type(loaded) is NetClassifier
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.feature_names_in_, frame.columns)
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert list(loaded.history_) == list(model.history_)
    assert_array_equal(loaded.fit(frame, numbers).predict_proba(frame), model.fit(frame, numbers).predict_proba(frame))


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["1", "=2", "три"]),
        np.array(["a", "b", "c"], dtype=object),
        np.array([-1, 2**62, 2**62 + 1]),
        np.array([0, 5, 255], np.uint8),
        np.array([1.0, 2.0, 3.0], np.float32),
        np.array([False, True]),
        np.array(["2020-01-01", "2021-06-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: classes.dtype.name,
)
def test_labels_keep_their_types(classes, tmp_path):
    model = NetClassifier(2, epochs=1).fit(X, np.resize(classes, len(X)))
    assert_array_equal(round_trip(model, tmp_path).predict(X), model.predict(X), strict=True)


def test_what_a_file_cannot_hold_is_left_out_with_a_warning(tmp_path):
    model = NetRegressor(2, epochs=1, callback=lambda history: False, validation=(X, y)).fit(X, y)
    with pytest.warns(UserWarning, match="(callback|validation) is not saved") as caught:
        loaded = round_trip(model, tmp_path)
    assert len(caught) == 2
    assert (loaded.callback, loaded.validation) == (None, 0.1)


def test_a_plain_network_is_saved_with_its_fit(tmp_path):
    network = stack(3, 4, classes=3, dropout=0.2)
    module = bound(network)
    loaded = round_trip(network, tmp_path, fit=module.fit(X, numbers, epochs=2, seed=0))
    assert loaded.network == network
    assert_allclose(loaded.predict_proba(X), module.forward(loaded.fit.theta, X), rtol=1e-6)
    resumed = module.fit(X, numbers, epochs=3, resume=loaded.fit)
    assert_array_equal(resumed.theta, module.fit(X, numbers, epochs=5, seed=0).theta)
    with pytest.raises(ValueError, match="has 39 parameters"):
        sg.save(stack(5, 4, classes=3), tmp_path / "other", fit=resumed)


def test_equal_models_are_equal_files(saved, tmp_path):
    for _ in range(3):
        sg.save(NetRegressor(2, epochs=2, random_state=0).fit(X, y), tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_only_trained_models_are_saved(tmp_path):
    with pytest.raises(NotFittedError):
        sg.save(NetRegressor(), tmp_path / "model")
    with pytest.raises(ValueError, match="fit="):
        sg.save(stack(3, 4), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def half(path, contents):
        path.write_text("half")
        raise OSError("no space left")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(OSError, match="no space"):
        sg.save(sg.load(saved), tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_arrays_are_saved_by_value_whatever_their_strides(saved, tmp_path):
    model = load_model(saved)
    strided = dataclasses.replace(model.fit, theta=np.repeat(model.fit.theta, 2)[::2])
    assert_array_equal(round_trip(dataclasses.replace(model, fit=strided), tmp_path).predict(X), model.predict(X))


@given(st.randoms(use_true_random=False), st.sampled_from(["flip", "cut", "extend"]))
def test_any_damage_is_noticed(saved, random, damage):
    contents = bytearray(saved.read_bytes())
    place = random.randrange(len(contents))
    if damage == "flip":
        contents[place] ^= 1 << random.randrange(8)
    else:
        contents = contents[:place] if damage == "cut" else contents + contents[: place + 1]
    saved.with_name("damaged").write_bytes(contents)
    with pytest.raises(ValueError, match=r"is damaged|not a symgrad model|newer symgrad"):
        sg.load(saved.with_name("damaged"))


def test_newer_foreign_and_missing_files_are_told_apart(saved, tmp_path, monkeypatch):
    model = sg.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", 3)
        sg.save(model, tmp_path / "newer")
    safetensors.numpy.save_file({"weight": X}, tmp_path / "foreign")
    with pytest.raises(ValueError, match=r"format version 3.*newer symgrad"):
        sg.load(tmp_path / "newer")
    with pytest.raises(ValueError, match="safetensors file, but not a symgrad model"):
        sg.load(tmp_path / "foreign")
    with pytest.raises(ValueError, match="not a symgrad model file"):
        sg.load(DATA / "Hitters.csv")
    with pytest.raises(FileNotFoundError):
        sg.load(tmp_path / "missing")


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("network", '"relu"', "\"__import__('pathlib').Path('ran').touch()\""),
        ("network", '"inputs": 3', '"inputs": 4'),
        ("model", '"float32"', '"float64"'),
        ("model", '"features": null', '"features": ["a"]'),
        ("model", '"classes": null', '"classes": {"dtype": "U99999999", "values": ["a", "b"]}'),
        ("model", '"stopped"', '"other"'),
        ("model", '"patience"', '"unknown"'),
        ("model", "{", "[" * 100_000),
    ],
    ids=range(8),
)
def test_a_right_checksum_does_not_excuse_wrong_contents(saved, tmp_path, monkeypatch, key, old, new):
    monkeypatch.chdir(tmp_path)
    metadata, arrays = container.read(saved)
    container.write("model", metadata | {key: metadata[key].replace(old, new, 1)}, arrays)
    with pytest.raises(ValueError, match=r"not a valid model file|saved parameters"):
        sg.load("model")
    assert not Path("ran").exists()


def test_derive_prints_a_saved_models_formulas(saved, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["derive", str(saved)])
    assert capsys.readouterr().out.strip() == str(sg.derive(sg.load(saved).network_)).strip()


@pytest.mark.slow
def test_a_custom_activation_and_loss_predict_alike_in_a_new_process(tmp_path):
    model = NetRegressor(8, "z * tanh(softplus(z))", loss="log(cosh(f - y))", epochs=5).fit(X, y)
    sg.save(model, tmp_path / "model")
    script = "import json, sys, symgrad; print(symgrad.load(sys.argv[1]).predict(json.load(sys.stdin)).tolist())"
    command = [sys.executable, "-c", script, tmp_path / "model"]
    answer = subprocess.run(command, input=json.dumps(X.tolist()), text=True, capture_output=True, check=True)
    assert json.loads(answer.stdout) == model.predict(X).tolist()


def test_a_file_from_train_predicts_from_a_path_a_frame_or_a_dict(tmp_path):
    table, model, answers = Path(sg.__file__).parent / "data" / "penguins.csv", tmp_path / "model", tmp_path / "out.csv"
    for arguments in (
        ["train", table, "--target", "species", "--hidden", "8", "--epochs", "20", "-o", model],
        ["predict", model, table, "-o", answers],
    ):
        with pytest.raises(SystemExit, match="0"):
            main([str(argument) for argument in arguments])
    loaded, expected, frame = sg.load(model), pd.read_csv(answers), pd.read_csv(table).iloc[:, ::-1]
    for rows in table, frame, frame.convert_dtypes(), frame.to_dict("list"):
        assert loaded.predict(rows).tolist() == expected["prediction"].tolist()
        assert_allclose(loaded.predict_proba(rows), expected.iloc[:, 1:], rtol=1e-5)
    assert_allclose(loaded.predict_proba(frame[3:4]), expected.iloc[3:4, 1:], rtol=1e-5)
    with pytest.raises(ValueError, match="island"):
        loaded.predict(frame.drop(columns="island"))
