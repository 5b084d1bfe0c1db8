"""`sg.train` on a frame is `symgrad train` on the same table."""

import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import symgrad as sg
from symgrad.tables import keywords
from symgrad.tables.reading import arrow_schema, frames
from symgrad.tables.training import fitting, procedure

PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"
QUICK = {"epochs": 2, "members": 2, "linear": False}
KINDS = {
    "pandas": lambda table: table,
    "pandas on Arrow": lambda table: arrow(table).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda table: table.astype(object),
    "Polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "Arrow": lambda table: pa.concat_tables([arrow(table[:7]), arrow(table[7:])], promote_options="permissive"),
    "batches": lambda table: arrow(table).to_reader(25),
    "lists": lambda table: {name: table[name].tolist() for name in table},
}


def arrow(table):
    return pa.Table.from_pandas(table, preserve_index=False)


def random_table(seed, rows=90):
    rng = np.random.default_rng(seed)
    moments = pd.Timestamp("1968-05-01") + pd.to_timedelta(rng.integers(0, 10**14, rows), "us")
    words = rng.choice(["north", " north", "café", "cafe\u0301", "NA", "a,b", '"q"', "?"], rows)
    table = pd.DataFrame(
        {
            "amount": rng.normal(size=rows) * 10.0 ** rng.integers(-3, 9),
            "short": rng.integers(-999, 999, rows).astype(np.float32) / 8,
            "count": pd.array(rng.integers(0, 20, rows), "Int16"),
            "share": pd.array(rng.random(rows), "Float64"),
            "money": [Decimal(int(cents)) / 100 for cents in rng.integers(0, 10**6, rows)],
            "priced": [f"${n:,}.50" for n in rng.integers(0, 5000, rows)],
            "word": words,
            "level": pd.Categorical(rng.choice(["low", "mid", "high"], rows), ["unused", "mid", "low", "high"]),
            "flag": pd.array(rng.random(rows) < 0.5, "boolean"),
            "day": moments.date,
            "moment": moments.as_unit("ns") + pd.Timedelta(999, "ns"),
            "zoned": moments.tz_localize("UTC").tz_convert(["America/New_York", "Asia/Kolkata", "UTC"][seed % 3]),
            "clock": moments.floor("s").time,
            "wait": pd.to_timedelta(rng.integers(-(10**5), 10**6, rows), "s"),
            "constant": 1,
            "key": [f"k{n}" for n in range(rows)],
        }
    )
    table["y"] = [rng.normal(size=rows), rng.choice(["yes", "no", "maybe"], rows), rng.random(rows) < 0.4][seed % 3]
    table = table.mask(rng.random(table.shape) < 0.1 * (rng.random(table.shape[1]) < 0.6))
    return table.iloc[:, rng.permutation(table.shape[1])].set_axis(rng.permutation(rows))


def posed(data, target="y", **options):
    return procedure.problem_of(keywords.table_of(data), target, keywords.options_of(options))


def inputs(problem):
    return [name.lower() for name in problem.encoder.names()]  # only the spelling of true may differ


@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_every_kind_of_frame_poses_the_problem_of_its_files(seed, tmp_path, monkeypatch):
    table = random_table(seed)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "pandas.parquet", index=False)
    pl.from_pandas(table).write_parquet(tmp_path / "polars.parquet")
    expected, before = posed(tmp_path / "t.csv", seed=seed), table.copy(deep=True)
    found = {name: posed(tmp_path / name, seed=seed) for name in ("pandas.parquet", "polars.parquet")}
    monkeypatch.setattr(tempfile, "TemporaryDirectory", None)
    monkeypatch.setattr(frames, "MOST_ROWS", [1000, 37][seed % 2])
    found |= {name: posed(made(table), seed=seed) for name, made in KINDS.items()}
    for name, problem in found.items():
        assert inputs(problem) == inputs(expected), name
        for part in ("X", "y", "X_test", "y_test"):
            np.testing.assert_array_equal(getattr(problem, part), getattr(expected, part), f"{part} of {name}")
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_results_are_the_commands(train, predict):
    table = random_table(0)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet", index=False)
    flags = "--epochs 2 --members 2 --no-linear --hidden 8,8 --ignore share --test 0.3 --seed 4 --importance"
    result = train("t.csv", "y", *flags.split())
    options = {"hidden": (8, 8), "ignore": ["share"], "test": 0.3, "seed": np.int64(4), "importance": True, **QUICK}
    assert sg.train("t.csv", "y", **options).result == result
    model = sg.train(table, "y", **options)
    assert (model.metrics, model.baseline) == (result["metrics"], result["baseline"])
    assert model.importance == result["importance"]
    assert model.notes == [note.replace("t.csv", "the table") for note in result["notes"]]
    assert "RMSE" in repr(model) and "(keep= uses them)" in str(model)
    expected = model.predict("t.csv")
    np.testing.assert_allclose(predict("t.csv")["prediction"], expected, rtol=1e-5)
    np.testing.assert_array_equal(model.predict("t.parquet"), expected)
    sg.save(model, "saved")
    again = pickle.loads(pickle.dumps(model))
    assert again.metrics == model.metrics
    for made, each in zip(KINDS.values(), [model, again, sg.load("saved"), sg.load("model")] * 2):
        np.testing.assert_array_equal(each.predict(made(table)), expected)


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (np.array([3, 1], np.int8), "i"),
        (np.array([1.0, 0.0]), "f"),
        ([True, False], "b"),
        (["10", "9"], "U"),
        ([" a  b", "c"], "U"),
        (pd.array([2**60 + 1, 2**60], "Int64").astype("category"), "i"),
        (pd.Categorical([0.5, 1.5], [0.5, 1.0, 1.5]), "f"),
        (["a", 1], "O"),
        ([Decimal(1), Decimal(2)], "O"),
    ],
)
def test_classes_keep_their_type(y, kind, tmp_path):
    column = y * 10 if isinstance(y, list) else y[[0, 1] * 10]
    table = {"x": [0.5, 1.5] * 10, "y": column}
    model = sg.train(table, "y", **QUICK)
    assert model.predict(table).dtype.kind == kind
    assert set(model.classes.tolist()) == set(y)
    sg.save(model, tmp_path / "model")
    assert list(map(str, sg.load(tmp_path / "model").predict(table))) == list(map(str, model.predict(table)))


@pytest.mark.parametrize("kind", ["pandas", "pandas on Arrow", "Arrow"])
def test_a_category_of_numbers_holds_labels(kind):
    table = pd.DataFrame({"zip": pd.Categorical([10, 20, 30] * 9, [5, 10, 20, 30]), "y": np.arange(27.0) % 13})
    assert inputs(posed(KINDS[kind](table))) == ["zip=10", "zip=20", "zip=30"]
    assert posed(KINDS[kind](table), "zip", task="regression", keep="y").classes is None


def test_names_need_not_be_text_or_different():
    values = np.random.default_rng(0).normal(size=(30, 4))
    assert inputs(posed(pd.DataFrame(values), "3", ignore=[0])) == ["1", "2"]
    table = pd.DataFrame(values, columns=pd.MultiIndex.from_product([["a", "b"], ["c", "d"]]))
    assert sg.train(table, ("b", "d"), ignore=[("a", "c")], **QUICK).predict(table).shape == (30,)
    table = pd.DataFrame(values, columns=["a", "a", "b", "y"])
    with pytest.raises(ValueError, match="more than one column called 'a'"):
        posed(table)
    assert inputs(posed(table, ignore="a")) == ["b"]


def test_an_index_is_not_a_column():
    table = pd.read_csv(PENGUINS).set_index("island")
    assert "The index of the table, 'island', is not an input" in " ".join(posed(table, "species").notes)
    with pytest.raises(ValueError, match="reset_index"):
        posed(table, "island")


def test_odd_columns():
    y = np.arange(40.0) % 13
    paris, noon = timezone(timedelta(hours=1)), datetime(2020, 1, 1, 12, tzinfo=UTC)
    assert inputs(posed({"x": [True, 1, 1.0, "a", None] * 8, "y": y})) == ["x=1", "x=a", "x=true", "x: empty"]
    assert inputs(posed({"x": [1, "2.5", Decimal(3), pd.NA] * 10, "y": y})) == ["x", "x: empty"]
    assert "x: sine of the local day" in inputs(posed({"x": [noon, noon.astimezone(paris)] * 20, "y": y}))
    for kind in float, int, "m8[h]":
        assert inputs(posed({"x": np.ma.array((y % 3).astype(kind), mask=y == 0), "y": y})) == ["x", "x: empty"]
    assert inputs(posed(np.rec.fromarrays([np.array([b"a", b"b"] * 20), y], names="x,y"))) == ["x=b"]
    assert inputs(posed(duckdb.sql("SELECT range % 3 AS x, range % 13 AS y FROM range(40)"))) == ["x"]
    assert inputs(posed(pl.DataFrame({"x": ["a", "b"] * 20, "y": y}).to_arrow(compat_level=pl.CompatLevel.newest())))
    short = pa.array([Decimal("1.5"), Decimal(2)] * 20, pa.decimal32(5, 1))
    assert inputs(posed({"x": short, "y": y}, categories="x")) == ["x=2.0"]
    days = {"x": pd.to_datetime([date(1900, 1, 1), date(2020, 1, 1), date(2020, 1, 2), None] * 10), "y": y}
    assert abs(posed(days, missing=[date(1900, 1, 1)]).encoder.scaling.centre[0] - 18262.5) < 0.5
    assert inputs(posed(days, categories="x"))[0] == "x=1900-01-01"
    assert "x: empty" in inputs(posed({"x": np.float32([-99.9, 1, 2, 3] * 10), "y": y}, missing=-99.9))
    for made in dict, pd.DataFrame, pl.DataFrame, pa.table:
        nested = made({"x": [[1, 2]] * 40, "z": y % 3, "y": y})
        with pytest.raises(ValueError, match=r"column 'x' of the table holds lists.*with ignore=$"):
            sg.train(nested, "y")
        assert inputs(posed(nested, ignore="x")) == ["z"]


def test_durations_mean_the_same_from_every_source(tmp_path):
    table = pd.DataFrame({"x": pd.to_timedelta(np.arange(40) % 7, "D"), "y": np.arange(40.0) % 13})
    table.to_csv(tmp_path / "days.csv", index=False)
    duckdb.sql(f"COPY (SELECT to_days(range % 7) AS x FROM range(40)) TO '{tmp_path / 'interval.parquet'}'")
    for source in table, tmp_path / "days.csv":
        model = sg.train(source, "y", **QUICK)
        for other in "days.csv", "interval.parquet":
            np.testing.assert_array_equal(model.predict(tmp_path / other), model.predict(table))
    assert "Read as hours: 'x'." in posed(table).notes
    assert "7 different numbers of hours" in posed(table, "x", task="regression", keep="y").notes[0]
    with pytest.raises(ValueError, match="is not a plain number"):
        sg.train(table.assign(x=np.arange(40) % 7), "y", **QUICK).predict(table)


def test_a_parquet_files_zone(tmp_path):
    moments = pd.date_range("2020-01-01", periods=40, freq="7h", tz=timezone(-timedelta(hours=3, minutes=30)))
    table = pd.DataFrame({"x": moments, "y": np.arange(40.0) % 13})
    table.to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(posed(tmp_path / "t.parquet").X, posed(table).X)
    rng, schema = np.random.default_rng(0), np.frombuffer(arrow(table).schema.serialize(), np.uint8)
    for _ in range(200):
        damaged = np.where(rng.random(len(schema)) < 0.02, rng.integers(256, size=len(schema)), schema)
        arrow_schema.zones_and_units(arrow_schema.base64.b64encode(damaged.astype(np.uint8)), 2)


@pytest.mark.slow
def test_frames_to_test_on_and_models_to_resume(tmp_path):
    table = pd.read_csv(PENGUINS).sample(frac=1, random_state=0)
    table["species"] = table["species"].factorize()[0]
    parts = {"data": table[:200], "test": table[200:280], "validation": table[280:]}
    for name, part in parts.items():
        part.to_csv(tmp_path / name, index=False)
    paths = {name: tmp_path / name for name in parts}
    model = sg.train(target="species", **parts, **QUICK)
    assert model.metrics == sg.train(target="species", **paths, **QUICK).metrics
    sg.save(model, tmp_path / "model")
    more = sg.train(target="species", resume=model, **parts, **QUICK)
    from_files = sg.train(target="species", resume=tmp_path / "model", **paths, **QUICK)
    assert more.metrics == from_files.metrics != model.metrics
    assert more.classes.tolist() == from_files.classes.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="a frame for test=; to resume"):
        sg.train(parts["data"], "species", resume=model)


def test_a_network_and_a_plot(tmp_path):
    network = sg.Network("p", [sg.Dense(8, "relu"), sg.Dense(8, "relu"), sg.Dense("K", "softmax")], "cross_entropy")
    assert posed(PENGUINS, "species", model=network).classes == 3
    options = keywords.options_of({"model": network, "batch_size": "all", "betas": [0.8, 0.9], "dropout": None})
    assert procedure.network_of(posed(PENGUINS, "species"), options).layers[:2] == network.layers[:2]


@pytest.mark.slow
def test_a_plot(tmp_path):
    sg.train(pd.read_csv(PENGUINS), "species", plot=tmp_path / "run.svg", **QUICK)
    assert "Adelie" in (tmp_path / "run.svg").read_text()


def test_ctrl_c_gives_a_model_that_reads_frames(monkeypatch):
    def interrupted(*arguments):
        interrupt = KeyboardInterrupt()
        interrupt.model = whole(*arguments)
        raise interrupt

    whole, table = fitting.train, {"x": [0.5, 1.5] * 10, "y": [0, 1] * 10}
    monkeypatch.setattr(fitting, "train", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        sg.train(table, "y", **QUICK)
    assert caught.value.model.predict(table).dtype.kind == "i"


TABLE = {"x": [0.5, 1.5, 2.5] * 10, "y": np.arange(30.0)}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE, {"hiden": 3}, "no option called hiden; did you mean hidden?"),
        (TABLE, {"hidden": (8.5,)}, "hidden= takes a whole number"),
        (TABLE, {"epochs": 2.5}, "epochs takes a whole number, not 2.5"),
        (TABLE, {"seed": True}, "seed takes a whole number, not True"),
        (TABLE, {"task": "Regression"}, "task takes 'regression' or 'classification', not 'Regression'"),
        (TABLE, {"test": 1.5}, "test= takes a share from 0 up to 1"),
        (TABLE, {"test": 0.99}, "test=0.99 leaves only one"),
        (TABLE, {"test": TABLE}, "one frame is both data and test="),
        (TABLE, {"validation": (np.ones(3), np.ones(3))}, "validation takes a share, a frame or a path"),
        (TABLE, {"weight": np.ones(30)}, "weight takes the name of one of the table's columns"),
        (TABLE, {"resume": True}, "resume takes a model or the path of its file"),
        (TABLE, {"ignore": ["--keep"]}, "no column '--keep'"),
        (TABLE | {"x": ["1/2/2020", "2/3/2020"] * 15}, {}, "with dates='dmy' or dates='mdy'"),
        (TABLE | {"x": [1, np.inf] * 15}, {}, "the table, row 1, column 'x': 'inf' is infinite"),
        (TABLE | {"y": ["EU", "NA"] * 15}, {}, "with label=['NA'] or missing=['NA']"),
        (TABLE | {"x": [1]}, {}, "differ in length"),
        (TABLE | {"x": 1}, {}, "one cell a row"),
        (TABLE | {"x": np.ones((30, 2))}, {}, "one cell a row"),
        ({"x": [], "y": []}, {}, "no rows"),
        ({}, {}, "no columns"),
        (np.ones((30, 2)), {}, "must be a path, a pandas or Polars frame"),
        (pd.Series([1, 2]), {}, "not a Series"),
    ],
)
def test_errors_name_keywords(data, options, message):
    with pytest.raises(ValueError) as caught:
        sg.train(data, "y", **options)
    assert message in str(caught.value)
    assert " --" not in str(caught.value)


@pytest.mark.parametrize("command", ["train", "tune"])
def test_only_a_model_is_replaced(run, command):
    Path("results.csv").write_text("a,b\n1,2\n")
    assert "is not a model file" in run(command, PENGUINS, "-t", "species", "-o", "results.csv", status=2).err
    assert Path("results.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.slow
def test_an_empty_file_and_a_model_are_replaced(train):
    Path("model").touch()
    for _ in range(2):
        train(PENGUINS, "species", "--epochs", 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pandas", "Polars", "Arrow"])
def test_a_long_frame_takes_no_call_for_each_cell_and_little_memory(kind):
    rng, rows = np.random.default_rng(0), 400_000
    table = pd.DataFrame(rng.normal(size=(rows, 20))).add_prefix("x")
    table["y"], table["word"] = table["x0"] + table["x1"], rng.choice(["a", "b"], rows)
    table["when"] = pd.to_datetime(rng.integers(0, 10**9, rows), unit="s", utc=True).tz_convert("Europe/Paris")
    frame, calls = KINDS[kind](table), []
    posed(KINDS[kind](table[:100]))
    tracemalloc.start()
    sys.setprofile(lambda *_: calls.append(None))
    try:
        problem = posed(frame)
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(calls) < 3 * rows
    assert peak < 3 * 4 * rows * problem.encoder.width


@pytest.mark.slow
def test_no_library_of_frames_is_needed():
    code = "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None); import symgrad as sg; "
    code += "t = {'x': ['a', 'b', None] * 9, 'y': [1, 2, 2] * 9}; sg.train(t, 'y', epochs=1).predict(t)"
    subprocess.run([sys.executable, "-c", code], check=True)
