import csv
import gzip
import io
import re

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symgrad.tables import cells, database, dataset, delimited, parquet, reading
from symgrad.tables.columns import Labels
from symgrad.tables.options import Dialect, TableOptions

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


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)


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
    "gzip": gzip.compress(CLEAN.encode()),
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
        (b"PK\x03\x04", "save its table as CSV"),
        (b"PAR1\x15 and no more", "as Parquet"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot unpack"),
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
    monkeypatch.setattr(parquet, "_ROW_GROUP", 2)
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
    assert database.connect().execute(sql).fetchall() == [("false",), ("false",)]


def test_too_many_columns_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_COLUMNS", 3)
    with pytest.raises(ValueError, match="4 columns; the limit is 3"):
        read(CLEAN)


def test_a_stray_and_a_line_of_spaces_in_one_late_block(read, small_blocks):
    assert read("x,y\n" + "1,2\n" * 300 + "  \n?,3\n  ,4\n")["x"] == [1] * 300 + [None, None]
