import csv
import gzip
import io
import re
from datetime import date

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symgrad.tables.encoding import dataset
from symgrad.tables.options import Dialect, TableOptions
from symgrad.tables.reading import cells, database, parquet
from symgrad.tables.reading import reader as reading
from symgrad.tables.reading.columns import Labels

CLEAN = """\
name,when,price,y
Zoë,2024-01-15,1234.5,3.5
Bob Lee,2024-02-03,-7.25,4.25
Zoë,2023-12-31,,1.5
"""
EXPECTED = {
    "name": ["Zoë", "Bob Lee", "Zoë"],
    "when": [19737, 19756, 19722],
    "price": [1234.5, -7.25, None],
    "y": [3.5, 4.25, 1.5],
}


def plain(column):
    if isinstance(column, Labels):
        return [column.labels[code] if code >= 0 else None for code in column.codes]
    return [None if np.isnan(value) else value for value in column.tolist()]


def contents(path, **dialect):
    data = dataset.load(path, "Y", TableOptions(task="regression"), Dialect(**dialect))
    return {name: plain(data.column(name)) for name in data.columns} | {"y": data.y.tolist()}


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **dialect):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return contents(path, **dialect)

    return read


SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": CLEAN + ",,,\n,,,\n",
    "spaces": CLEAN.replace(",", " ,  "),
    "spaces round quotes": CLEAN.replace("Bob Lee,", '   "Bob Lee"  ,'),
    "title": "Sales, 2024\n\n" + CLEAN,
    "title that is the target": "y\n" + CLEAN,
    "padded title": "y,,,\n,,,\n" + CLEAN,
    "title with commas over semicolons": "Prices, names, y\n" + SEMICOLONS,
    "title with a lone quote": '"Sales\n' + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "separator after rows": CLEAN.replace("5\n", "5,\n"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308", 1),
    "question mark": CLEAN.replace(",,", ",?,"),
    "n/a": CLEAN.replace(",,", ", n/a ,"),
    "currency": CLEAN.replace("1234", "$1234").replace("-7.25", "($7.25)"),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", CLEAN),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", CLEAN),
    "spaces between cells": re.sub(" *, *", "   ", CLEAN.replace("Bob Lee", '"Bob Lee"').replace(",,", ",NA,")),
    "accounting": CLEAN.replace("1234.5", '" $ 1,234.50 "').replace("-7.25", " $ (7.25)"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_result(read, variant):
    assert read(VARIANTS[variant]) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,z\n1,2\n", "no column 'Y'; its columns are 'x', 'z'"),
        ("x,x,y\n1,2,3\n", "more than one column called 'x'"),
        ("x,y\n1,2\n2,3\n\noops,4\n", "line 5, column 'x': 'oops' is not a plain number"),
        ('a,x,y\n"two\nlines",1,2\nb,2,3\nb,inf,4\n', "line 5, column 'x': 'inf' is infinite"),
        ("x,y\n1,2\n3\n4,5\n", "line 3: '3' has 1 cell, but the header has 2"),
        ("x,y\n1,2\n3,4,5\n4,5\n", "line 3: .* has 3 cells"),
        ("x,z\n3,y\n4,n\n6,y\n", "no column 'Y'; its columns are 'x', 'z'"),
        ('y,x\n1,a\n2,"b\n3,c\n', "line 3: its quotes do not pair up"),
        ("x,y\na,2\nb,3\nTotal,5\n", "line 4: this looks like a row of totals"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "line 2, column 'x': '01/02/2024' .*--dates"),
        ("x,y\n13/02/2024,1\n14/02/2024,2\n02/15/2024,3\n", "line 4.* is not a date like the others"),
        ("x;y\n1.250;1\n2.500;2\n", "'1.250' could be 1.25 or 1250; .*--decimal"),
        ('x,y\n"1,250",1\n"2,500",2\n', "'1,250' could be 1.25 or 1250"),
        ("x;y\n1,5;1\n2,5;2\n3.5;3\n", "line 4.* with a decimal comma"),
        ("x,y\n1 kg,1\n2 kg,2\n3 lb,3\n", "line 4.*'3 lb' is not a plain number in kg"),
        ("x,y\n1,1\n1_2,2\n3,3\n", "line 3.*'1_2' is not a plain number"),
        ("x,y\n1,1\n+-2,2\n3,3\n", "line 3.*is not a plain number"),
        ("x,y\n25%,1\n0.3,2\n35%,3\n", "line 3.*'0.3' lacks the column's unit, %"),
        ("x,y\n39:59,1\n1:02:10,2\n45:00,3\n", "line 3.*'1:02:10' is not a plain number in 0:00"),
        ("a,x,y\n1,1,2\n3,4\n4,5,6\n", "line 3: '3,4' has 2 cells"),
        ("a x y\n1 1 2\n3 4\n5 6\n4 5 6\n7 8 9\n", "line 3: '3 4' has 2 cells"),
        ("a,x,y\n1,1,2\nSource: us\nNote: none\n", "line 3: 'Source: us' has 1 cell"),
        ("x,y\n1,5,2\n7,5,3\n2,5,4\n", "line 2: '1,5,2' has 3 cells"),
        ("x,y\n" + "3,1\n4,2\n" * 3 + "21,9\n", "line 8: this looks like a row of totals"),
        (b"PK\x03\x04", "save its table as CSV"),
        (b"PAR1\x15 and no more", "as Parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cannot unpack"),
        (CLEAN.replace("ë", "e").encode("utf-16-le"), "--encoding"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_what_the_file_leaves_open(read):
    assert read("x;y\n1.250;1\n2.500;2\n", decimal="comma")["x"] == [1250, 2500]
    assert read("x;y\n1.250;1\n2.500;2\n", decimal="point")["x"] == [1.25, 2.5]
    assert read("x,y\n02/01/1970,1\n03/01/1970,2\n", dates="dmy")["x"] == [1, 2]
    assert read("x,y\n1,1\n-999.0,2\nlost,3\n2,4\n", missing=["-999", "lost"])["x"] == [1, None, None, 2]


def test_one_column_shows_the_decimal_mark_of_another(read):
    assert read("x;y\n1.250;1,5\n2.500;2\n")["x"] == [1250, 2500]


def test_blocks_join_up(read, small_blocks):
    rows = [(f'"line\n{i % 3}"', "" if i < 150 else "late", i, i / 2) for i in range(200)]
    table = read("a,b,x,y\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert table["a"] == [f"line {i % 3}" for i in range(200)]
    assert table["b"] == [None] * 150 + ["late"] * 50
    assert table["x"] == list(range(200))


def test_a_late_stray_is_refused_with_its_line(read, small_blocks):
    with pytest.raises(ValueError, match="line 302, column 'x'"):
        read("x,y\n" + "1,2\n" * 300 + "oops,3\n" + "1,2\n" * 300)


def test_large_offsets_keep_their_differences(read):
    values = [1e9 + 1, 1e9 + 2, 1e9 + 3]
    assert read("x,y\n" + "".join(f"{x},{x}\n" for x in values)) == {"x": values, "y": values}


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.text("ab ,;\"'\n\t=\\", max_size=6), st.integers(-999, 999)), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, rows, delimiter, ending):
    text = io.StringIO()
    rows = [("a" + label, y) for label, y in [*rows, ("", 1000)]]
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([("x", "y"), *rows])
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    assert contents(path) == {"x": [cells.tidy(label) for label, _ in rows], "y": [y for _, y in rows]}


def write_parquet(path, select):
    draft = path.parent / "draft"
    duckdb.connect().execute(f"COPY ({select}) TO '{draft}' (FORMAT parquet)").fetchall()
    return draft.rename(path)


def test_parquet_reads_as_csv_does(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_ROWS", 2)
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    assert contents(write_parquet(tmp_path / "table.parquet", f"FROM '{tmp_path}/clean.csv'")) == EXPECTED


def test_parquet_types(tmp_path):
    select = """SELECT i % 2 = 0 AS flag, (i / 4)::DECIMAL(9, 3) AS money, nullif(i, 1) AS file_row_number,
        TIMESTAMPTZ '1970-01-01 18:00:00+06' + to_days(i::INT) AS moment, i::VARCHAR AS digits, i::FLOAT AS y
        FROM range(3) AS t(i)"""
    assert contents(write_parquet(tmp_path / "table.parquet", select)) == {
        "flag": ["true", "false", "true"],
        "money": [0, 0.25, 0.5],
        "file_row_number": [0, None, 2],
        "moment": [0.5, 1.5, 2.5],
        "digits": [0, 1, 2],
        "y": [0, 1, 2],
    }


@pytest.mark.parametrize("name", ["t*.parquet", "t[1].parquet", "t?.parquet", "it's.parquet"])
def test_a_path_is_not_a_pattern(tmp_path, name):
    folder = tmp_path / "part=7"
    folder.mkdir()
    write_parquet(folder / "t1.parquet", "SELECT 9 AS x, 9 AS y")
    assert contents(write_parquet(folder / name, "FROM (VALUES (1, 2), (3, 4)) t(x, y)")) == {"x": [1, 3], "y": [2, 4]}


def test_names_and_cells_never_reach_sql(read):
    name = "a'); DROP TABLE t; --"
    assert read(f"{name},y\n{name},1\nb,2\n")[name] == [name, "b"]


def test_extensions_are_off():
    sql = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_extensions'"
    with database.connected() as connection:
        assert connection.execute(sql).fetchall() == [("false",), ("false",)]


def test_too_many_columns_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_COLUMNS", 3)
    with pytest.raises(ValueError, match="4 columns; the limit is 3"):
        read(CLEAN)


def test_a_stray_and_a_line_of_spaces_in_one_late_block(read, small_blocks):
    assert read("x,y\n" + "1,2\n" * 300 + "  \n?,3\n  ,4\n")["x"] == [1] * 300 + [None, None]


def test_a_dash_of_money_is_zero(read):
    assert read("x,y\n$5,1\n$-,2\n $ -  ,3\n-,4\n7,5\n")["x"] == [5, 0, 0, None, 7]


def test_durations_are_numbers(read):
    assert read("x,y\n15:00,1\n39:30,2\n100:15,3\n")["x"] == [15, 39.5, 100.25]
    assert read("x,y\n06:00,1\n18:00,2\n")["x"] == [0.25, 0.75]


@pytest.mark.parametrize("spelling", ["{0}.{1} {2}", "{0}.{1:02}.00", "{3}{0}.{1}", "{0}h {1}m", "Mon {0}:{1:02} CET"])
def test_amounts_that_cannot_be_read_are_not_taken_for_labels(tmp_path, spelling):
    path = tmp_path / "table.csv"
    rows = [f"{spelling.format(i % 24, 13 + i // 2, ' pe'[i % 3], '< >'[i % 3])},{i % 7},{i / 3}\n" for i in range(80)]
    path.write_text("x,z,y\n" + "".join(rows))
    with pytest.raises(ValueError, match=r"line \d+, column 'x': .* an amount or a time.*--ignore.*--categories"):
        dataset.load(path, "y")
    assert list(dataset.load(path, "y", TableOptions(ignore=["x"])).columns) == ["z"]
    assert len(dataset.load(path, "y", TableOptions(categories=["x"])).columns["x"].labels) == 80


@pytest.mark.parametrize("spelling", ["{0}{2}", "555-01{1}", "{0} Long Road", "10.0.{0}.{1}", "A/{0} {1}"])
def test_codes_with_digits_stay_labels(read, spelling):
    labels = [spelling.format(i, 10 + i, "ABC"[i % 3]) for i in range(80)]
    assert read("x,y\n" + "".join(f"{label},{i % 7}\n" for i, label in enumerate(labels)))["x"] == labels


@pytest.mark.parametrize(
    "text",
    [
        '"x" "y"\n"1" 5 1.5\n"2" 7 2.5\n"4" 6 0.5\n',
        "x\ty\n1\t5\t1.5\n2\t7\t2.5\n4\t6\t0.5\n",
        "x,y\nFiat,5,1.5\nAudi,7,2.5\nSeat,6,0.5\n",
        "# x y\n5 1.5\n7 2.5\n6 0.5\n",
    ],
)
def test_the_headers_of_r_and_numpy(read, text):
    table = read(text)
    assert (table["x"], table["y"]) == ([5, 7, 6], [1.5, 2.5, 0.5])


def test_rows_may_leave_out_their_last_empty_cells(read, tmp_path):
    assert read("y,x,note\n1,2,late\n2,3\n3,4,late\n")["note"] == ["late", None, "late"]
    assert read("y,x,z\n1,2,5\n2,3\n3,4\n")["z"] == [5, None, None]
    assert (
        "Short rows of table.csv, whose last cells count as empty: 2."
        in dataset.load(tmp_path / "table.csv", "y").notes
    )


def test_a_label_called_total_can_be_kept(read):
    with pytest.raises(ValueError, match="--label 'Total'"):
        read(text := "x,y\nShell,2\nEni,3\nTotal,4\n")
    assert read(text, label=["Total"])["x"] == ["Shell", "Eni", "Total"]


def test_blocks_never_disagree_on_the_decimal_mark(read, small_blocks):
    text = "x\ty\n" + "1.250\t1\n" * 600 + "1.250,5\t2\n"
    with pytest.raises(ValueError, match=r"line 602.*--decimal"):
        read(text)
    assert read(text, decimal="comma")["x"] == [1250] * 600 + [1250.5]
    assert read("x;y\n" + "1;1\n" * 600 + "2,5;2\n")["x"] == [1] * 600 + [2.5]


def test_a_column_may_be_empty_for_whole_blocks(read, small_blocks):
    table = read("x,c,y\n" + "NA,NA,1\n" * 600 + "2.5,EU,2\n")
    assert (table["x"], table["c"]) == ([None] * 600 + [2.5], ["NA"] * 600 + ["EU"])


@settings(max_examples=30)
@given(st.lists(st.text("0123456789.,+-e_ ", max_size=5), min_size=1, max_size=40), st.sampled_from([".", ",", None]))
def test_duckdb_reads_no_number_that_python_would_not(tmp_path_factory, texts, decimal):
    path = tmp_path_factory.mktemp("cells") / "table.csv"
    path.write_text("x;y\n" + "".join(f"{text};y\n" for text in texts))
    with reading.opened(path, ["x"], Dialect(header=True)) as reader:
        (values,) = next(reader.file.blocks()).numbers([0], decimal)
    assert len(values) == len(texts)
    for text, value in zip(texts, values):
        assert np.isinf(value) or value == pytest.approx(cells.plain(text.strip(), decimal), nan_ok=True)


def test_a_wide_table_takes_no_more_memory_than_its_cells_need(tmp_path):
    X = np.random.default_rng(0).integers(0, 256, (20, 3000))
    names = [*(f"p{j}" for j in range(2999)), "y"]
    np.savetxt(path := tmp_path / "wide.csv", X, "%d", ",", header=",".join(names), comments="")
    with reading.opened(path, ["y"], Dialect()) as reader:
        reader.file.connection.execute("SET threads = 2; SET memory_limit = '32MB'").fetchall()
        columns = reader.whole(names[:-1], "y", {})
    assert np.array_equal(np.column_stack(list(columns.values())), X)


def test_parquet_columns_join_up(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_COLUMNS_A_QUERY", 2)
    select = (
        "SELECT 1::TINYINT AS a, '2,5' AS b, 3::HUGEINT AS c, 'u' AS d, NULL::SMALLINT AS e, i AS y FROM range(2) t(i)"
    )
    expected = {"a": [1, 1], "b": [2.5, 2.5], "c": [3, 3], "d": ["u", "u"], "e": [None, None], "y": [0, 1]}
    assert contents(write_parquet(tmp_path / "table.parquet", select)) == expected


@pytest.mark.parametrize("years", [range(1945, 2005, 3), range(1975, 2045, 3), [1985, 2040]])
def test_two_digit_years_stay_in_order(read, years):
    table = read("x,y\n" + "".join(f"25/12/{year % 100:02},{year}\n" for year in years))
    assert table["x"] == [(date(year, 12, 25) - date(1970, 1, 1)).days for year in years]
