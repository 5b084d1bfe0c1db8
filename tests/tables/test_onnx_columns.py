"""A model of a table, as ONNX, takes the table's own columns and gives `predict`'s answers."""

import json
from dataclasses import replace
from datetime import timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.exported import WORDS, answers, moments, respelt, session

import symgrad as sg
from symgrad.estimators import TableClassifier, TableRegressor
from symgrad.models.average import Average, FitRecord, Linear, Team
from symgrad.models.basis import Basis
from symgrad.models.export import export, to_onnx
from symgrad.models.files import load_model
from symgrad.models.stacks import bound, stack
from symgrad.tables.loaded import from_model
from symgrad.tables.options import Dialect, TableOptions
from symgrad.tables.training import problem

pytestmark = pytest.mark.filterwarnings("ignore:Labels not seen", "ignore:Values far", "ignore:Rows with no input")
slow = pytest.mark.slow
PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"
VERSION_1 = Path(__file__).parents[1] / "data" / "version1-table.safetensors"
NAMES = [
    "prediction",
    "prediction_",
    "probabilities",
    "X",
    "rows",
    "Concat_3",
    "constant_1",
    "größe (m²)",
    "a/b:0",
    "7",
]
LABELS = [WORDS, ["1", "2.0", "-3", "10", "1.5"], ["True", "False"], ["EU", "NA", "US"], ["None", "some"], ["a", "b"]]
GAPS = ["", " ", "NA", "?", " N/A ", "null", "nan", "-999", "lost"]


def assert_agrees(model, table, given, tolerance=1e-5):
    if model.classes is None:
        ours = model.predict(table)
        assert_allclose(
            given[0], ours, rtol=0, atol=tolerance * max(abs(ours - model.target.centre).max(), *model.target.scale)
        )
    else:
        ours = model.predict_proba(table)
        assert_allclose(given[1], ours, rtol=0, atol=tolerance)
        clear = np.diff(np.sort(ours)[:, -2:])[:, 0] > 1e-4
        assert_array_equal(given[0][clear], model.predict(table)[clear])


def untrained(table, folder, missing=None, **options):
    """With random weights, to which every input matters."""
    pd.DataFrame(table).to_csv(folder / "table.csv", index=False)
    posed = problem.prepare(
        folder / "table.csv", "y", TableOptions(test="0", **options), Dialect(missing=missing, header=True)
    )
    model = posed.model(stack(posed.encoder.width, 8, classes=posed.classes), {})
    return from_model(model.with_fit(SimpleNamespace(theta=model.module.init(0), history={}, stopped="", state={})))


def averaged(rng, model):
    """With teams of members, each on a basis of its own or none, and a linear part."""
    width, classes = len(model.features), None if model.classes is None else len(model.classes)
    X = np.vstack([rng.normal(size=(50, width)), 1e-3 * rng.normal(size=(30, width))]).astype(np.float32)
    teams, shares = [], rng.dirichlet(np.ones(3))
    for share in shares[:2]:
        amounts, flags = np.split(rng.permutation(width)[: rng.integers(1, width + 1)], [rng.integers(width + 1)])
        basis = Basis.learn(X, amounts, flags, rng.choice([1, 16])) if rng.random() < 0.8 else None
        network = stack(len(basis) if basis else width, int(rng.integers(2, 9)), classes=classes)
        fits = (
            FitRecord(bound(network).init(int(seed)), {}, "", {}) for seed in rng.integers(99, size=rng.integers(1, 4))
        )
        teams.append(Team(network, tuple(fits), basis, share))
    linear = Linear(rng.normal(0, 0.3, (width, network.outputs)), rng.normal(size=network.outputs), shares[2])
    return model.averaging(Average(tuple(teams), linear))


def random_column(rng, kind):
    """Cells for training, and later ones."""
    if kind == "number":
        cells = (rng.normal(rng.choice([0, 1e4, 1e9]), 1, 160) * 10.0 ** rng.integers(-6, 6)).astype(object)
        later, gaps = cells[80:], [np.nan, -999.0]
    elif kind == "date":
        cells = np.array(list(moments(rng, 160, rng.integers(7))), object)
        later, gaps = cells[80:], [*GAPS, "NaT", "-", "Unknown"]
    else:
        words = rng.permutation(LABELS[rng.integers(len(LABELS))])[: rng.integers(2, 15)].tolist()
        cells = rng.choice(np.array(words, object), 160)
        later, gaps = np.array([respelt(rng, cell) for cell in cells[80:]], object), GAPS
    earlier = cells[:80]
    for some in [later, earlier][: rng.integers(1, 3)]:
        some[rng.choice(80, 15)] = rng.choice(np.array(gaps, object), 15)
    return earlier, later


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=slow) for seed in range(3, 24))])
def test_random_tables(seed, tmp_path):
    rng = np.random.default_rng(seed)
    kinds = {
        str(name): rng.choice(["number", "date", "text", "text"])
        for name in rng.permutation(NAMES)[: rng.integers(1, 11)]
    }
    columns = {name: random_column(rng, kind) for name, kind in kinds.items()}
    earlier, later = ({name: both[n] for name, both in columns.items()} for n in (0, 1))
    y = [rng.normal(size=80), rng.choice(["u", "v"], 80), rng.choice(["u", "v", "w"], 80)][seed % 3]
    text = [name for name, kind in kinds.items() if kind == "text"]
    model = untrained({**earlier, "y": y}, tmp_path, ["-999", "lost"], categories=text, keep=list(kinds))
    if seed % 2:
        model = averaged(rng, model)
    running = session(to_onnx(model))
    assert [each.name for each in running.get_inputs()] == list(kinds)
    for table in earlier, later, {name: cells[:1] for name, cells in later.items()}:
        assert_agrees(model, table, answers(running, table))
    assert answers(running, {name: cells[:0] for name, cells in later.items()})[0].shape == (0,)
    packed = session(to_onnx(model, inputs="packed"))
    held = json.loads(packed.get_modelmeta().custom_metadata_map["columns"])
    matrices = {
        each.name: np.column_stack([later[column["name"]] for column in held if column["input"] == each.name])
        for each in packed.get_inputs()
    }
    assert_agrees(model, later, answers(packed, matrices))


def test_rows_that_predict_refuses(tmp_path):
    when = [f"2024-01-{day:02} 09:00+01:00" for day in range(1, 31)]
    later = {"when": [when[0], "2024-01-02 09:00", "then", when[0]], "x": [1, 1, 1, np.inf]}
    table = {"when": when, "x": np.sin(range(30))}
    (values,) = answers(session(to_onnx(untrained({**table, "y": np.cos(range(30))}, tmp_path))), later)
    assert np.isnan(values).tolist() == [False, True, True, True]
    running = session(to_onnx(untrained({**table, "y": ["u", "v"] * 15}, tmp_path)))
    with pytest.raises(Exception, match="a row has no class"):
        answers(running, later)
    with pytest.raises(Exception, match="Concat"):
        answers(session(to_onnx(sg.load(VERSION_1))), dict(pd.read_csv(PENGUINS)) | {"year": [2007]})


def test_the_cells_of_a_data_frame_go_in_as_they_are(tmp_path):
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 20_000, 60), "h")
    table = pd.DataFrame({"naive": when.tz_localize(None), "zoned": when.tz_convert(timezone(timedelta(hours=-5)))})
    table["shop"], table["open"] = rng.integers(1, 5, 60), pd.array(rng.random(60) < 0.5, "boolean")
    table["kind"], table["plain"] = pd.Categorical(rng.choice(["a", "b", "c"], 60)), rng.choice(["a", "b", None], 60)
    table["count"] = pd.array(rng.integers(0, 9, 60), "Int64")
    table["took"] = pd.to_timedelta(rng.integers(-(10**9), 10**9, 60), "ms")
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3, 60), "D")
    table["depth"] = rng.choice(np.float32([1, 2.5, 4, -999.9]), 60)
    table.loc[::9, "naive"] = pd.Timestamp("1900-01-01")
    table = table.mask(rng.random(table.shape) < 0.1)
    table["plain"] = pd.Series([cell if isinstance(cell, str) else None for cell in table["plain"]], dtype=object)
    model = untrained(
        table.assign(y=rng.normal(size=60)), tmp_path, ["1900-01-01", "-999.9"], categories=["shop", "day"]
    )
    assert_agrees(model, table, answers(session(to_onnx(model)), table))
    assert_agrees(model, table, answers(session(to_onnx(model, dtype="float32")), table))


def test_a_file_of_version_1(run):
    model, table = sg.load(VERSION_1), pd.read_csv(PENGUINS)
    table.loc[::3, "island"] = "Atlantis"
    listing = run("export", VERSION_1, "-o", "model.onnx").out.splitlines()
    assert listing[:2] == [
        "input   island: text, rows; 'Biscoe', 'Dream', 'Torgersen'",
        "input   bill_length_mm: float64, rows",
    ]
    assert export(model, "same.onnx") == onnx.load("model.onnx")
    assert_agrees(model, table, answers(session(onnx.load("model.onnx")), table))
    assert (
        "column  1 of text: 'sex'; 'female', 'male'"
        in run("export", VERSION_1, "-o", "p.onnx", "--inputs", "packed").out
    )
    assert "column  1: 'island=Dream'" in run("export", VERSION_1, "-o", "x.onnx", "--inputs", "encoded").out
    X = np.random.default_rng(0).normal(model.inputs.centre, model.inputs.scale, (9, len(model.features))).astype("f4")
    assert_agrees(model, X, answers(session(onnx.load("x.onnx")), {"X": X}))


@slow
@pytest.mark.parametrize("target", ["species", "sex", "body_mass_g"])
def test_the_default_model(target):
    table = pd.read_csv(PENGUINS).dropna(subset=target)
    model = sg.train(table, target, epochs=20)
    assert model.members > 1
    later = table.assign(bill_depth_mm=table["bill_depth_mm"] * np.resize([1, 1, 1, 3, np.nan], len(table)))
    later.loc[::3, "island"] = "Atlantis"
    assert_agrees(model, later, answers(session(to_onnx(model)), later))
    spread = np.where(np.isinf(model.inputs.scale), 1, model.inputs.scale)
    X = np.random.default_rng(0).normal(model.inputs.centre, spread, (99, len(spread))).astype(np.float32)
    assert_agrees(model, X, answers(session(to_onnx(model, inputs="encoded", shaped=True)), {"X": X}))
    numbers = [each.name for each in session(to_onnx(model)).get_inputs() if each.type == "tensor(double)"]
    later = later.astype(dict.fromkeys(numbers, np.float32))
    assert_agrees(model, later, answers(session(to_onnx(model, dtype="float32")), later))


@slow
def test_the_table_estimators(run):
    table, small = pd.read_csv(PENGUINS).dropna(subset="body_mass_g"), {"members": 2, "hidden": 8, "epochs": 3}
    X, y = table.drop(columns="body_mass_g"), table["body_mass_g"]
    classifier = TableClassifier(**small).fit(X, y > 4000)
    sg.save(classifier, "model")
    run("export", "model", "-o", "model.onnx")
    assert onnx.load("model.onnx") == to_onnx(classifier)
    assert_agrees(classifier.model_, X, answers(session(to_onnx(classifier)), X))
    regressor = TableRegressor(loss="gaussian", **small).fit(X, y)
    assert_allclose(answers(session(to_onnx(regressor)), X), regressor.predict(X, return_std=True), rtol=1e-5)


def test_inputs_that_a_model_cannot_have():
    model = load_model(VERSION_1)
    for refused, inputs, cause in [
        (model, "rows", "must be"),
        (model, None, "symgrad.load"),
        (replace(model, table=None), "columns", "not made from a table"),
    ]:
        with pytest.raises(ValueError, match=cause):
            to_onnx(refused, inputs=inputs)


@slow
def test_a_wide_table(tmp_path, run):
    rng = np.random.default_rng(0)
    table = {f"n{n}": rng.normal(size=12) for n in range(1500)} | {
        f"t{n}": rng.permutation(["a", "b", "c"] * 4) for n in range(500)
    }
    model = untrained({**table, "y": rng.normal(size=12)}, tmp_path)
    sg.save(model, "model")
    assert "--inputs packed" in run("export", "model", "-o", "model.onnx").err
    assert_agrees(model, table, answers(session(onnx.load("model.onnx")), table))
    assert len(to_onnx(model, inputs="packed").graph.node) < 300


@slow
def test_placed_columns_stay_one_input(train, run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 5)), columns=[*"abcd", "y"]).mask(
        np.eye(40, 5, -1) * [1, 1, 0, 0, 0] > 0, -999
    )
    table.to_csv("table.csv", index=False)
    train("table.csv", "y", "--model", "2x2-1", "--missing", -999, "--epochs", 1)
    model, X = sg.load("model"), table[[*"abcd"]].to_numpy()
    for options, given in (
        ({}, {"X": X}),
        ({"shaped": True}, {"X": X.reshape(-1, 2, 2)}),
        ({"inputs": "columns"}, table),
    ):
        assert_agrees(model, table, answers(session(to_onnx(model, **options)), given))
    assert "cannot be shaped" in run("export", "model", "-o", "m.onnx", "--shaped", "--inputs", "columns", status=2).err
