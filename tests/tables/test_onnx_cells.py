"""The graph reads a label, a date or a duration as `predict` does."""

import unicodedata

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.exported import WORDS, answers, moments, respelt, session

from symgrad.models.onnx.nodes import Nodes, per_row
from symgrad.tables.encoding.features import EMPTY, NEW, Feature
from symgrad.tables.onnx import dates, labels
from symgrad.tables.reading import formats
from symgrad.tables.reading.cells import HOURS
from symgrad.tables.reading.columns import distinct
from symgrad.tables.reading.formats import Format

slow = pytest.mark.slow


def alone(build, cells, *kinds):
    """What some nodes make of a column of text."""
    nodes = Nodes()
    values = build(nodes, nodes.input("cells", object, [1]))
    outputs = [per_row(value, kind, [1]) for value, kind in zip(values, kinds)]
    graph = onnx.helper.make_graph(nodes.nodes, "part", list(nodes.inputs.values()), outputs, nodes.constants)
    opsets = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("ai.onnx.ml", 2)]
    running = session(onnx.helper.make_model_gen_version(graph, opset_imports=opsets))
    return [each[:, 0] for each in answers(running, {"cells": np.array(cells, object)[:, None]})]


def codes(known, cells):
    feature = Feature("c", Format("text"), labels=tuple(known))
    (theirs,) = alone(lambda nodes, given: [labels.codes(nodes, given, feature, ())], cells, np.int64)
    return theirs, feature.codes(formats.read(distinct(cells), feature.format, ()))


def test_every_space_and_every_sign():
    spaces = [chr(code) for code in range(0x3100) if chr(code).isspace()]
    known = [f"a{chr(code)}b" for code in range(1, 128) if not chr(code).isspace()] + ["a b"]
    cells = [f"{space}A{space}{space}b{space}" for space in [*spaces, "\u200b"]] + [f" {label}" for label in known]
    assert_array_equal(*codes(known, cells))


@slow
def test_every_letter_in_every_case():
    letters = {unicodedata.normalize("NFC", c) for c in map(chr, range(0x2000)) if c.lower() != c.upper()}
    letters = sorted(letter for letter in letters if len(letter.casefold()) == 1 or letter in "ßẞİ")
    cells = [f" {way(letter)}" for letter in letters for way in (str, str.lower, str.upper, str.casefold)]
    for known in letters, letters[::3]:
        assert_array_equal(*codes(known, cells))


@slow
def test_many_long_labels(capfd):
    rng = np.random.default_rng(0)
    known = [" ".join(rng.choice(WORDS[3:], 8)) + f" {n}" for n in range(1000)] + ["x" * 100_000]
    assert_array_equal(*codes(known, [*(respelt(rng, label) for label in known[:-1:3]), known[-1]]))
    assert not capfd.readouterr().err


def test_where_labels_differ_from_predict():
    """All of these are in the docs."""
    theirs, ours = codes(["fin", "ab", "x" * 1001], ["ﬁn", "a\0b", "X" * 1001, "None"])
    assert (theirs.tolist(), ours.tolist()) == ([NEW, NEW, NEW, EMPTY], [0, 1, 2, NEW])


def test_dates_are_exact():
    rng = np.random.default_rng(0)
    cells = [cell for form in range(7) for _ in range(10) for cell in moments(rng, 10, form) if cell[:2] != "18"]
    cells += ["0001-01-01", "9999-12-31", "2000-02-29", "1900-03-01", " 9:05:01.5 ", "2014-11-10 00:00+05", "", "NaT"]
    ours = formats.read(distinct(cells), Format("date"), ())
    days, ahead = alone(lambda nodes, given: dates.days(nodes, given, [False], ()), cells, float, float)
    assert_allclose(days, ours.real, rtol=1e-15)
    assert_array_equal(ahead, ours.imag)
    bad = ["1900-02-29", "2024-04-31", "2024-13-01", "0000-01-01", "2024-01-01 25:00", "01/02/2024", "soon", "19000"]
    assert np.isinf(alone(lambda nodes, given: dates.days(nodes, given, [False], ()), bad, float)).all()


def test_durations_are_exact():
    cells = ["26:30:00", "0:00:01.25", " 2 days 03:04:05.000006 ", "-1 days +23:59:00", "1 day, 1:00:00", "NaT", ""]
    ours = formats.read(distinct(cells), Format("number", HOURS), ())
    (hours,) = alone(lambda nodes, given: [dates.hours(nodes, given, ())], [*cells, "12", "1:30", "a day"], float)
    assert_allclose(hours, [*ours, *[np.inf] * 3], rtol=1e-15)
