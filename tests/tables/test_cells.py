from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgrad.tables.prediction import inert
from symgrad.tables.reading import cells, formats


@pytest.mark.parametrize(
    ("cell", "decimal", "expected"),
    [
        ("1,234.5", ".", (1234.5, "")),
        ("1.234,5", ",", (1234.5, "")),
        ("1\u202f234,5", ",", (1234.5, "")),
        ("1'234.5", ".", (1234.5, "")),
        ("1,23,456", ".", (123456, "")),
        ("(7.25)", ".", (-7.25, "")),
        ("7.25-", ".", (-7.25, "")),
        ("−7.25", ".", (-7.25, "")),
        ("１２", ".", (12, "")),
        ("-$3", ".", (-3, "$")),
        ("$-3", ".", (-3, "$")),
        ("12,5 %", ",", (12.5, "%")),
        ("2e3 kg", ".", (2000, "kg")),
        ("12,5", ".", None),
        ("0,250", ".", None),
        ("1.2.3", ".", None),
        ("10-19", ".", None),
        ("-3-", ".", None),
        ("10²", ".", None),
        ("about 3", ".", None),
    ],
)
def test_numbers_as_people_write_them(cell, decimal, expected):
    assert cells.number(cell, decimal) == expected


@given(st.floats(-1e12, 1e12))
def test_grouped_numbers_read_back_under_either_mark(value):
    text = f"{value:,.2f}"
    assert cells.number(text, ".") == (round(value, 2), "")
    assert cells.number(text.translate(str.maketrans(",.", ".,")), ",") == (round(value, 2), "")


@given(st.text() | st.text("0123456789.,-+e:/ ()$", max_size=12))
def test_no_text_raises(cell):
    form = formats.infer([cells.tidy(cell)])
    assert form is None or form.kind in ("number", "date", "text")


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            ("%Y-%m-%d %H:%M", "mdy"),
            ("%Y/%m/%d %H:%M", "dmy"),
            ("%d/%m/%Y %H:%M", "dmy"),
            ("%m/%d/%y %I:%M %p", "mdy"),
            ("%d.%m.%Y %H:%M", "dmy"),
            ("%d %b %Y %H:%M", "mdy"),
            ("%B %d, %Y %H:%M", "dmy"),
        ]
    ),
)
def test_dates_read_back(moment, spelling):
    pattern, order = spelling
    expected = (moment.replace(second=0, microsecond=0) - datetime(1970, 1, 1)) / timedelta(days=1)
    assert cells.days(cells.moment(moment.strftime(pattern), order)) == pytest.approx(expected, abs=1e-9)


def test_a_zone_is_taken_into_account():
    assert cells.days(cells.moment("1970-01-02T06:00:00+06:00", "dmy")) == 1 + 0.25j


@pytest.mark.parametrize(
    ("sample", "kind"),
    [
        (["1", "2", "oops"], "number"),
        (["0", "1", "?", "n/a", "#DIV/0!", "-"], "number"),
        (["1st", "2nd", "3rd"], "text"),
        (["1a", "2a", "3a"], "text"),
        (["4", "f", "r"], "text"),
        (["none", "-"], "text"),
        (["2024-01-05", "2024-02-05", "soon"], "date"),
    ],
)
def test_kinds(sample, kind):
    assert formats.infer(sample).kind == kind


@pytest.mark.parametrize("label", ["=1+1", "+a", "-1+1", "@SUM(A1)", "\t=1", "-"])
def test_formulas_are_made_inert(label):
    assert inert(label) == "'" + label


@pytest.mark.parametrize("label", ["-1", "+2.5", "-1e-3", "a=b", "Adelie"])
def test_numbers_and_words_stay(label):
    assert inert(label) == label
