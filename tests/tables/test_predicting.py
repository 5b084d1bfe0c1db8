"""New rows are read as the training file wrote its own, and what is odd about them is said."""

import warnings
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import symgrad as sg
from symgrad.tables.reading import reader

PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"


@pytest.fixture
def trained(train):
    def trained(cells, *options, delimiter=";"):
        table = pd.DataFrame({"x": cells * 8, "y": 20 + np.arange(8 * len(cells)) % 13})
        table.to_csv("table.csv", index=False, sep=delimiter)
        train("table.csv", "y", "--epochs", 1, *options)
        return sg.load("model")

    return trained


def saved(text):
    Path("new.csv").write_text(text, encoding="utf-8")
    return "new.csv"


@pytest.mark.filterwarnings("ignore:Values far beyond")
@pytest.mark.parametrize(
    ("cells", "options", "new", "value"),
    [
        (["1.250,5", "980,5", "2.000"], [], "x\n1.250", 1250),
        (["1.250,5", "980,5", "2.000"], [], "x;z\n1,250;a", 1.25),
        (["1.250,5", "980,5", "2.000"], [], "x\n1250.5", 1250.5),
        (["1.250,5", "980,5", "2.000"], [], "x\n1.250,5", 1250.5),
        (["1.250", "3.500", "2.000"], ["--decimal", "comma"], "x,z\n1.250,a", 1250),
        (["1,250.5", "980.5", "2,000"], [], "x;z\n1,250;a", 1250),
        (["1.5", "0.5", "2"], [], "x;z\n1.250;a", 1.25),
        (["$5", "$7", "$9"], [], "x\n6", 6),
        (["5%", "7%", "9%"], [], "x\n6 %", 6),
        (["13/01/1970", "02/01/1970", "03/01/1970"], [], "x\n05/01/1970", pd.Timestamp("1970-01-05")),
    ],
)
def test_predict_reads_cells_as_training_wrote_them(trained, predict, cells, options, new, value):
    model = trained(cells, *options)
    expected = model.predict({"x": [value]} if isinstance(value, pd.Timestamp) else [[value]])
    np.testing.assert_allclose(predict(saved(new))["prediction"], expected, rtol=1e-6)


def test_a_frame_is_read_as_a_file_is(trained):
    model = trained(["1.250,5", "980,5", "2.000"])
    expected = model.predict(np.array([[1250], [1125.125], [np.nan]]))
    for cells in ["1.250", "1.125,125", None], ["1.250", 1125.125, pd.NA], np.array([1250, 1125.125, np.nan]):
        with pytest.warns(UserWarning, match="no input at all"):
            np.testing.assert_allclose(model.predict({"X": cells}), expected, rtol=1e-6)


def test_semicolons_cast_doubt_on_the_point_of_training(trained, run, predict):
    model = trained(["1.5", "0.5", "2"], delimiter=",")
    assert "--decimal" in run("predict", "model", saved("x;z\n1,250;a"), status=2).err
    assert predict("new.csv", "--decimal", "comma")["prediction"][0] == pytest.approx(model.predict([[1.25]])[0])


@pytest.mark.parametrize(
    ("cells", "bare", "message"),
    [
        (["25%", "30%", "35%"], 0.25, "lacks the column's unit, %"),
        (["2024-01-01T09:00+08:00", "2024-01-02T17:00+08:00"], "2024-01-01T09:00", "lacks a time zone"),
    ],
)
def test_a_missing_unit_is_named(trained, run, cells, bare, message):
    model = trained(cells)
    assert message in run("predict", "model", saved(f"x\n{bare}\n"), status=2).err
    with pytest.raises(ValueError, match=message):
        model.predict(pd.DataFrame({"x": [bare]}))


def test_na_stays_a_label_and_a_gap_stays_a_gap(trained):
    model = trained(["NA", "EU", "AS"])
    assert model.features == ("x=AS", "x=EU", "x=NA")
    with pytest.warns(UserWarning, match="no input at all"):
        predicted = model.predict({"x": ["NA", None]})
    np.testing.assert_allclose(predicted, model.predict([[0, 0, 1], [np.nan] * 3]), rtol=1e-6)


def test_predictions_match_the_rows(trained, run, predict):
    trained(["1", "2", "4"])
    assert (
        "line 4: this looks like a row of totals"
        in run("predict", "model", saved("n,x\na,1\nb,2\nTotal,3\n"), status=2).err
    )
    pd.DataFrame({"x": [1, None], "z": [2, None]}).to_csv("gap.csv", index=False)
    assert "at the end of gap.csv, which are skipped: 1." in run("predict", "model", "gap.csv").err
    pd.DataFrame({"x": [1, None, 2, None]}).to_csv("one.csv", index=False)
    assert len(predict("one.csv")) == 4
    trained(["Total", "Shell", "Eni"])
    assert len(predict(saved("x,z\nEni,1\nTotal,2\n"))) == 2


def test_far_out_inputs_are_named(train, run):
    table = pd.read_csv(PENGUINS)
    assert not [note for note in train(PENGUINS, "species", "--epochs", 1)["notes"] if "far beyond" in note]
    assert "far beyond" not in run("predict", "model", PENGUINS).err
    table.loc[0, "bill_depth_mm"] *= 10
    table.to_csv("typo.csv", index=False)
    assert "unsafe, in: 'bill_depth_mm'." in run("predict", "model", "typo.csv").err
    with pytest.warns(UserWarning, match="far beyond.*'bill_depth_mm'"):
        sg.load("model").predict(table)
    assert "'bill_depth_mm'" in train(PENGUINS, "species", "--epochs", 1, "--test", "typo.csv")["notes"][-1]


def test_python_warns_of_an_unseen_label(train):
    train(PENGUINS, "species", "--epochs", 1)
    model, table = sg.load("model"), pd.read_csv(PENGUINS)
    with pytest.warns(UserWarning, match="not seen in training.*'island'"):
        model.predict_proba(table.assign(island="Atlantis"))
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(model.predict_proba(table.convert_dtypes()), model.predict_proba(PENGUINS))


def test_tune_reads_the_gaps_of_nullable_columns():
    table = pd.read_csv(PENGUINS)
    X, y = table[["body_mass_g", "bill_depth_mm"]], table["species"]
    nullable = X.astype({"body_mass_g": "Int64", "bill_depth_mm": "Float64"})
    assert nullable.isna().any().all()
    predicted = [sg.tune(each, y, trials=1, epochs=1).predict_proba(each) for each in (nullable, X)]
    np.testing.assert_array_equal(*predicted)


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", PENGUINS, "-t", "species", "--target", "sex"],
        ["tune", PENGUINS, "-t", "species", "--shuffle", "--no-shuffle"],
        ["predict", "model", PENGUINS, "-o", "a.csv", "-o", "b.csv"],
        ["derive", "-e", "a = x", "-e", "b = a"],
    ],
)
def test_a_repeated_option_is_refused(run, arguments):
    assert "can be given only once" in run(*arguments, status=2).err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_running_out_of_memory_is_a_short_error(run, monkeypatch, suffix):
    def starved(self, file, dialect):
        start(self, file, dialect)
        file.connection.execute("SET memory_limit = '100KB'").fetchall()

    duckdb.sql(f"COPY (SELECT random() AS x, random() AS y FROM range(50000)) TO 'table.{suffix}'")
    start = reader.Reader.__init__
    monkeypatch.setattr(reader.Reader, "__init__", starved)
    assert (
        run("train", f"table.{suffix}", "-t", "y", status=2).err == "symgrad: there is not enough memory for this job\n"
    )
