"""`train --model` where a row is an image, a sequence or words."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symgrad as sg
from symgrad.language.sources import resolve
from symgrad.tables.options import NetworkOptions, TableOptions
from symgrad.tables.training import choices, problem

slow = pytest.mark.slow
CONV, WORDS = "4x4x2-conv(4,3,padding=1):relu-maxpool(2)-2:softmax", "3-embedding(9,4)-1"


@pytest.fixture
def images(run):
    """A bright row or a bright column. One pixel is constant, one looks like an identifier, and one is a flag."""
    rng = np.random.default_rng(0)
    X, y = rng.normal([0, 500], [0.2, 100], (200, 4, 4, 2)), np.resize(["across", "down"], 200)
    for image, label, place in zip(X, y, rng.integers(1, 4, 200)):
        (image if label == "across" else image.swapaxes(0, 1))[place, :, 0] += 2
    table = pd.DataFrame(X.reshape(200, -1).round(3)).add_prefix("p").rename(columns={"p1": "id"})
    table = table.assign(p0=0, id=np.arange(200) + 400, p2=rng.integers(0, 2, 200))
    table.insert(5, "y", y)
    table.to_csv("images.csv", index=False)
    return table


@pytest.fixture
def words(run):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (200, 3)), columns=["a", "b", "c"])
    table["y"] = np.sin(table.a * 2) + np.cos(table.c * 3)
    table.to_csv("words.csv", index=False)
    return table


def posed(path, model, **options):
    design = NetworkOptions(model=model, **options)
    found = problem.prepare(Path(path), "y", TableOptions(test="0"), network=choices.declared(design))
    return found, choices.network(found, design)


def test_every_column_is_kept_in_order_with_a_scale_for_each_channel(images):
    found, _ = posed("images.csv", CONV)
    X = images.drop(columns="y")
    assert found.encoder.names() == list(X)
    pixels = X.to_numpy().reshape(-1, 2)
    assert_allclose(found.X, ((pixels - pixels.mean(axis=0)) / pixels.std(axis=0)).reshape(200, -1), atol=1e-5)


def test_words_stay_as_they_are(words):
    assert_array_equal(posed("words.csv", WORDS)[0].X, words[["a", "b", "c"]])


def test_the_table_settles_named_sizes(images, words):
    assert posed("images.csv", "(H,H,2)-conv(C,3)-K:softmax", hidden="5")[1] == resolve("4x4x2-conv(5,3)-2:softmax")
    assert posed("images.csv", "(T,4)-lstm(3)-K:sigmoid")[1] == resolve("8x4-lstm(3)-1:sigmoid")
    assert posed("words.csv", "T-embedding(V,E)-K", hidden="4")[1] == resolve(WORDS)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("images", ["5x5x1-conv(2,3)-2:softmax"], "shape (5, 5, 1) needs 25 columns, and the table has 32"),
        ("images", [CONV, "--ignore", "id"], "needs 32 columns, and the table has 31"),
        ("images", ["(T,3)-rnn(2)-2:softmax"], "shape (T, 3) cannot have 32 columns"),
        ("images", ["(H,W,1)-conv(2,3)-2:softmax"], "write them as numbers"),
        ("images", ["4x4x2-conv(2,F)-2:softmax"], "give the sizes F with --hidden"),
        ("images", [CONV, "--categories", "p2"], "'p2' cannot be a category"),
        ("images", ["4x4x2-conv(1,4,padding=1):sigmoid"], "must give a vector"),
        ("words", [WORDS, "--noise", "0.1"], "--noise would spoil"),
        ("words", ["3-embedding(9,4)"], "12 outputs, and a regression on one target needs 1"),
    ],
)
def test_what_does_not_fit_is_refused(table, options, message, images, words, run):
    assert message in run("train", f"{table}.csv", "-t", "y", "--model", *options, status=2).err


@pytest.mark.parametrize("cell", ["9", "-1", "2.5", "", "the"])
def test_a_bad_word_is_named(cell, words, run):
    words.astype(object).assign(b=[*words.b[:6], cell, *words.b[7:]]).to_csv("bad.csv", index=False)
    for files in ["bad.csv"], ["words.csv", "--test", "bad.csv"]:
        error = run("train", *files, "-t", "y", "--model", WORDS, status=2).err
        assert "bad.csv, line 8, column 'b'" in error
        assert cell == "the" or f"from 0 to 8, not {cell or 'an empty cell'}" in error


@slow
def test_images_from_training_to_onnx(images, train, predict, run):
    result = train("images.csv", "y", "--model", CONV, "--epochs", 40, "--learning-rate", 0.02, "--plot", "run.png")
    assert result["metrics"]["accuracy"] > 0.9
    assert (result["network"], result["features"]) == (CONV, 32)
    images[images.columns[::-1]].to_csv("reversed.csv", index=False)
    X, p = images.drop(columns="y").to_numpy(np.float32), predict("reversed.csv")[["p_across", "p_down"]]
    for rows in "images.csv", images, X, X.reshape(-1, 4, 4, 2):
        assert_allclose(sg.load("model").predict_proba(rows), p, atol=1e-5)
    for option, rows in ([], X), (["--shaped"], X.reshape(-1, 4, 4, 2)):
        assert len(run("export", "model", "-o", "model.onnx", *option).out.splitlines()) == 5
        assert_allclose(onnxruntime.InferenceSession("model.onnx").run(None, {"X": rows})[1], p, atol=1e-5)
    assert train("images.csv", "y", "--resume", "--model", CONV, "--epochs", 1)["epochs"] == result["epochs"] + 1


@slow
def test_words_from_training_to_tuning(words, train, predict, run):
    options = "--model", WORDS, "--optimizer", "adamw", "--schedule", "cosine", "--clip", 1
    assert train("words.csv", "y", *options, "--learning-rate", 0.05)["metrics"]["r2"] > 0.99
    assert_allclose(predict("words.csv")["prediction"], words.y, atol=0.2)
    words.assign(c=9).to_csv("bad.csv", index=False)
    assert "bad.csv, line 2, column 'c'" in run("predict", "model", "bad.csv", status=2).err
    assert "line 2" in run("train", "words.csv", "-t", "y", *options, "--validation", "bad.csv", status=2).err
    search = "--epochs", 5, "--trials", 3, "--members", 1, "--json"
    found = json.loads(run("tune", "words.csv", "-t", "y", *options, *search).out)
    assert {(trial["network"], trial["noise"]) for trial in found["search"]["trials"]} == {(WORDS, 0)}
    Path("best.toml").write_text(found["search"]["toml"])
    assert train("words.csv", "y", "--model", "best.toml")["metrics"] == found["metrics"]


def own_cost(last, cost, outputs, y):
    shapes = f'{{x = "32", W = "{outputs},32"{f", y = {y!r}" * (y is not None)}}}'
    equations = f"f = {last}(W @ x); c = {cost} + sum(W**2) / 1000"
    Path("own.toml").write_text(f'equations = "{equations}"\nparameters = ["W"]\nshapes = {shapes}\n')
    return "--model", "own.toml", "--keep", "id", "--epochs", 5


@slow
@pytest.mark.parametrize(("cost", "y"), [("-log(f[y])", ""), ("-y @ log(f)", "2")])
def test_an_own_cost_takes_class_numbers_or_rows(cost, y, images, train, predict):
    images.assign(p0=images.y == "down").astype({"p0": int}).to_csv("images.csv", index=False)
    result = train("images.csv", "y", *own_cost("softmax", cost, 2, y), "--learning-rate", 0.1)
    assert result["metrics"]["accuracy"] > 0.9
    assert (predict("images.csv")["prediction"] == images.y).mean() > 0.9


@pytest.mark.parametrize(("cost", "y", "message"), [("sum(f)", None, "reads no y"), ("f[0] * sum(y)", "3", "reads 3")])
def test_an_own_cost_must_read_the_target(cost, y, message, images, run):
    assert message in run("train", "images.csv", "-t", "y", *own_cost("softmax", cost, 2, y), status=2).err


@slow
def test_the_newer_options_of_fit_reach_it(words, train, run):
    options = "--optimizer", "adamw", "--weight-decay", 0.1, "--clip", 2, "--schedule", "linear"
    train("words.csv", "y", "--hidden", 4, *options, "--plot", "run.png")
    fit = sg.load("model").fit
    assert (fit.state["weight_decay"], fit.state["clip"]) == (0.1, 2)
    assert (np.diff(fit.history["learning_rate"]) < 0).all()
    train("words.csv", "y", "--resume", "--optimizer", "sgd", "--epochs", 1)


@slow
def test_a_model_from_python_predicts_a_flat_table(words, predict, run):
    network, X = resolve("3-embedding(9,2)-rnn(2,sequences=true)"), words[["a", "b", "c"]]
    module = sg.compile(network)
    fit = module.fit(X, np.zeros((200, 3, 2)), epochs=1)
    sg.save(network, "model", fit=fit)
    X.to_csv("rows.csv", index=False)
    assert_allclose(predict("rows.csv"), module.forward(fit.theta, X).reshape(200, 6), atol=1e-6)
    assert "it has 4 columns" in run("predict", "model", "words.csv", status=2).err
    X.assign(b=9).to_csv("rows.csv", index=False)
    assert "line 2, column 'b'" in run("predict", "model", "rows.csv", status=2).err
