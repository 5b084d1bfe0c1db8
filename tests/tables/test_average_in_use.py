"""Resuming an average, and what its notes, report, picture, intervals and ONNX file say."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import symgrad as sg
from symgrad.estimators import TableClassifier
from symgrad.models.export import to_onnx
from symgrad.tables.training import plots

QUICK = {"hidden": 16, "members": 2, "epochs": 5}
A, B, NOISE = np.random.default_rng(0).normal(size=(3, 300))
TABLE = {"a": A, "b": B, "y": 3 * A + np.abs(B) + NOISE / 10}


@pytest.fixture(scope="module")
def corrected():
    return sg.train(TABLE, "y", **QUICK | {"epochs": 30})


@pytest.mark.parametrize(
    ("first", "then"), [({"optimizer": "adamw", "weight_decay": 0.1}, "adam"), ({"dropout": 0, "lasso": 0}, "lbfgs")]
)
def test_another_optimiser_drops_what_it_cannot_take(first, then):
    model = sg.train(TABLE, "y", **QUICK, **first, linear=False)
    for given in {"optimizer": then}, {}:
        model = sg.train(TABLE, "y", resume=model, epochs=2, **given)
        assert model.parts.teams[0].options["optimizer"] == then


def test_members_that_correct_a_line_cannot_lose_it(corrected):
    assert corrected.parts.teams[0].options["residuals"]
    with pytest.raises(ValueError, match="keeps this model's linear part"):
        sg.train(TABLE, "y", resume=corrected, linear=False)


def test_the_report_says_what_a_linear_share_of_one_leaves_to_the_networks(corrected):
    assert corrected.result["network_share"] > 0 and "corrected by the networks" in str(corrected)
    alone = sg.train(TABLE | {"y": 3 * A + NOISE / 100}, "y", **QUICK | {"epochs": 1})
    assert alone.result["network_share"] == 0 and "which predicts alone" in str(alone)


def test_the_curves_say_whose_they_are(corrected):
    plots.curves(axes := Figure().subplots(), corrected)
    assert "first of 2 networks" in axes.get_title()


def test_a_missing_model_is_named(run, tmp_path):
    (tmp_path / "table.csv").write_text("a,y\n1,2\n")
    assert "no file lost" in run("train", "table.csv", "-t", "y", "-o", "lost", "--resume", status=2).err


def test_intervals_of_counts_start_at_zero():
    counts = TABLE | {"y": np.random.default_rng(1).poisson(np.exp(A))}
    lower, upper = sg.train(counts, "y", loss="poisson", **QUICK).intervals(counts)
    assert lower.min() == 0 and (upper > lower).all()


def test_an_onnx_file_has_no_constant_that_a_runtime_would_warn_of():
    dated = TABLE | {"day": np.datetime64("2024-01-01") + np.arange(300) % 40}
    graph = to_onnx(sg.train(dated, "y", **QUICK)).graph
    assert {each.name for each in graph.initializer} <= {name for node in graph.node for name in node.input}


@pytest.mark.parametrize("code", [999, -9999999, 1e12])
def test_a_column_that_one_cell_swamps_is_named(code):
    columns = TABLE | {"a": np.append(A[1:], code), "skewed": np.exp(2 * B), "rare": 1000.0 * (np.arange(300) < 2)}
    notes = sg.train(columns, "y", test=0, **QUICK).notes
    assert [note[-8:] for note in notes if "swamp" in note] == ["in: 'a'."]
    assert "swamp" not in str(sg.train(columns, "y", test=0, missing=[code], **QUICK))


@pytest.mark.slow
def test_a_search_exports_as_its_model():
    tuned = sg.tune(TABLE, "y", trials=1, **QUICK)
    assert to_onnx(tuned) == to_onnx(tuned.model)


def test_what_is_no_model_is_not_exported():
    with pytest.raises(ValueError, match="cannot export a str"):
        to_onnx("model.safetensors")


def test_a_classifier_names_classes_as_they_were_given():
    with pytest.raises(ValueError, match="such as 'a', in 4 rows"):
        TableClassifier().fit(A[:4, None], list("abcd"))
