from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symgrad as sg
from symgrad.tables.encoding import leaks
from symgrad.tables.options import TableOptions
from symgrad.tables.reading import identifiers
from symgrad.tables.reading.columns import Labels
from symgrad.tables.training import problem

rng = np.random.default_rng(0)
AMOUNT, CLASS, NOISE = np.exp(rng.normal(size=300)), rng.integers(0, 3, 300), rng.normal(size=300)
CLAIM = AMOUNT * (CLASS == 0)


def labels(codes):
    return Labels(np.asarray(codes, int), list(map(str, range(300))))


@pytest.fixture
def posed(tmp_path):
    def posed(options=None, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        return problem.prepare(tmp_path / "table.csv", "y", options or TableOptions())

    return posed


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (np.where(NOISE > 1.7, NOISE, AMOUNT).astype(np.float32), AMOUNT),
        (np.log(AMOUNT).round(2), AMOUNT),
        (np.where(NOISE > 0, np.nan, 1 / AMOUNT), AMOUNT),
        (labels(np.digitize(AMOUNT, [0.5, 1, 2])), AMOUNT),
        (np.where(CLAIM > 0, NOISE, np.nan), CLAIM),
        (labels(CLASS * 5 + rng.integers(0, 5, 300)), CLASS),
        (CLASS + 3.0 * rng.integers(0, 9, 300), CLASS),
        (NOISE, (NOISE > 0.5).astype(int)),
        (np.where(CLASS == 1, np.nan, NOISE), CLASS),
        (labels(np.where(CLASS == 1, np.arange(300), -1)), CLASS),
    ],
)
def test_columns_that_give_the_target_away(column, y):
    assert leaks.Truth(y).is_given_by(column)


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (np.log(AMOUNT) + NOISE / 8, AMOUNT),
        (CLASS + NOISE / 3, CLASS),
        (labels(np.where(NOISE > 1.5, 0, CLASS)), CLASS),
        (labels(np.arange(300) % 280), CLASS),
        (np.where(NOISE > 0, np.nan, 1.0), AMOUNT),
        (NOISE, (np.sort(NOISE)[-4] < NOISE).astype(int)),
    ],
)
def test_strong_inputs_and_luck_are_let_pass(column, y):
    assert not leaks.Truth(y).is_given_by(column)


def test_noise_never_raises_an_alarm():
    rng = np.random.default_rng(1)
    for _ in range(300):
        n = rng.integers(3, 80)
        y = rng.integers(0, rng.integers(2, 20), n).astype(rng.choice([int, float]))
        codes = rng.integers(-1, rng.integers(1, 40), n)
        assert not leaks.Truth(y).is_given_by(labels(codes))
        assert not leaks.Truth(y).is_given_by(np.where(codes < 0, np.nan, codes))


def test_real_tables_raise_no_alarm():
    data = Path(__file__).parents[1] / "data"
    penguins = Path(sg.__file__).parent / "data" / "penguins.csv"
    for path, target in (data / "Hitters.csv", "Salary"), (data / "Default.csv", "default"), (penguins, "species"):
        assert "away" not in " ".join(problem.prepare(path, target).notes)


def test_a_rare_class_of_a_long_table_is_sampled(posed, monkeypatch):
    monkeypatch.setattr(leaks, "SAMPLES", (200, 1000))
    y, x = np.arange(3000) % 100 == 0, np.random.default_rng(0).normal(size=3000)
    found = posed(x=x, refund=np.where(y, x, np.nan), y=y)
    assert found.notes[-1].startswith("'refund' alone gives 'y' away")
    assert "refund" in found.encoder.formats


@pytest.mark.parametrize("name", ["id", "person", "customer_id", "CustomerID", "userid", "Subject", "account no", "nr"])
@pytest.mark.parametrize("values", [np.arange(300) // 6, np.arange(300) % 50 + 1, CLASS * 100])
def test_identifiers_that_recur(name, values):
    assert identifiers.recurs(name, values.astype(float))


@pytest.mark.parametrize("name", ["paid", "acid", "number", "uv_index", "key", "school", "household", "customers"])
def test_amounts_that_recur(name):
    assert not identifiers.recurs(name, np.arange(300.0) % 18)
    assert not identifiers.recurs("has_id", np.arange(300.0) % 2)


@pytest.mark.parametrize("person", [np.arange(300) // 6, np.arange(300) % 50])
def test_an_identifier_that_recurs_is_no_number_unless_it_is_kept(posed, person):
    columns = {"id": person, "x": NOISE, "y": AMOUNT}
    found = posed(**columns)
    assert found.encoder.names() == ["x"]
    assert "--groups" in found.notes[-1]
    assert posed(TableOptions(keep=["id"]), **columns).encoder.names() == ["id", "x"]
    assert "id=7" in posed(TableOptions(categories=["id"]), **columns).encoder.names()
    assert "--groups" in posed(**columns | {"id": [f"p{k}" for k in person]}).notes[-1]
