"""A first row of data is never a header, and a header is never data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symgrad as sg
from symgrad.models.model import Model
from symgrad.models.stacks import stack
from symgrad.tables.encoding import dataset
from symgrad.tables.reading import header as layout

PENGUINS = Path(sg.__file__).parent / "data" / "penguins.csv"
CELLS = {
    "fraction": lambda rng: f"{rng.normal():.3f}",
    "comma": lambda rng: f"{rng.normal():.2f}".replace(".", ","),
    "count": lambda rng: str(rng.integers(200)),
    "money": lambda rng: f"${rng.integers(200)}",
    "date": lambda rng: f"2024-03-{rng.integers(10, 30)}",
    "label": lambda rng: str(rng.choice(["red", "blue"])),
}


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from(list(CELLS)), min_size=2, max_size=5), st.sampled_from(layout.DELIMITERS), st.booleans()
)
def test_a_first_row_is_told_from_a_header(kinds, delimiter, named):
    assume("comma" not in kinds or delimiter not in ", ")
    rng = np.random.default_rng(0)
    rows = [[CELLS[kind](rng) for kind in kinds] for _ in range(12)]
    rows = [[f"{kind}_{k}" for k, kind in enumerate(kinds)]] * named + rows
    for wanted in [], rows[0][-1:]:
        found = layout.find([delimiter.join(row) + "\n" for row in rows], wanted, headed=True)
        assert (found.header, found.is_data) == (rows[0], not named)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("0,1,2\n0.5,1.5,2.5\n3.5,1,0.5\n", "2"),
        ("land,2019,2020,2021\na,5,6,7.5\nb,3,4,2.5\n", "2021"),
        ("400,402,405,fat\n1,2,3,4.5\n2,3,4,1.5\n", "fat"),
    ],
)
def test_numbers_may_be_names(tmp_path, text, target):
    (tmp_path / "table.csv").write_text(text)
    assert len(dataset.load(tmp_path / "table.csv", target)) == 2


def test_a_doubtful_header_stops_with_cures(run, train, predict):
    pd.DataFrame(np.random.default_rng(0).integers(20, size=(30, 3))).to_csv("numbered.csv", index=False)
    assert "add --header" in run("train", "numbered.csv", "-t", 2, status=2).err
    assert train("numbered.csv", 3, "--no-header", "--epochs", 1)["rows"] == 31
    assert train("numbered.csv", 2, "--header", "--epochs", 1)["rows"] == 30
    assert len(predict("numbered.csv")) == 30


def test_a_file_without_a_header_loses_no_row(run, train, predict):
    table = pd.read_csv(PENGUINS)
    table.to_csv("bare.data", index=False, header=False)
    for target in "Adelie", "1", "species":
        assert "--no-header" in run("train", "bare.data", "-t", target, status=2).err
    named = train(PENGUINS, "species", "--epochs", 2)
    expected = predict(PENGUINS)
    assert "--no-header" in run("predict", "model", "bare.data", status=2).err
    pd.testing.assert_frame_equal(predict("bare.data", "--no-header"), expected)

    bare = train("bare.data", 1, "--no-header", "--epochs", 2)
    assert (bare["rows"], bare["metrics"], bare["columns"][0]) == (344, named["metrics"], "2")
    table.iloc[:, 1:].to_csv("inputs.data", index=False, header=False)
    for arguments in ["bare.data"], ["bare.data", "--no-header"], ["inputs.data"]:
        pd.testing.assert_frame_equal(predict(*arguments), expected)
    assert sg.load("model").predict("bare.data").tolist() == expected["prediction"].tolist()

    table.set_axis(range(1, 9), axis=1).to_csv("numbered.csv", index=False)
    assert "--header or --no-header" in run("predict", "model", "numbered.csv", status=2).err
    pd.testing.assert_frame_equal(predict("numbered.csv", "--header"), expected)
    table.iloc[:, 2:].to_csv("short.data", index=False, header=False)
    assert "must have these columns" in run("predict", "model", "short.data", status=2).err
    assert train("bare.data", 1, "--resume")["epochs"] == 4


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("delimiter", [" ", ","])
def test_rows_from_savetxt_each_get_their_prediction(run, predict, rows, delimiter):
    X = np.random.default_rng(0).normal(size=(20, 3))
    model = Model.prepare(stack(3, (4, 4)), X, X[:, 0])
    model = model.with_fit(model.module.fit(model.inputs.apply(X), model.encode(X[:, 0]), epochs=1))
    sg.save(model, "model")
    np.savetxt("rows.txt", X[:rows], delimiter=delimiter)
    assert "--no-header" in run("predict", "model", "rows.txt", status=2).err
    np.testing.assert_allclose(predict("rows.txt", "--no-header")["prediction"], model.predict(X[:rows]), rtol=1e-5)


def test_tune_takes_a_file_without_a_header(run):
    pd.read_csv(PENGUINS).to_csv("bare.data", index=False, header=False)
    assert (
        "275 to train, 69 to test" in run("tune", "bare.data", "-t", 1, "--no-header", "--trials", 1, "--epochs", 1).out
    )
