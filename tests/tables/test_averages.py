"""The default model of a table: members on bounded numbers and bins, with a linear model where it helps."""

import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables.exported import answers, session

import symgrad as sg
from symgrad.models import container, intervals
from symgrad.models.basis import Basis
from symgrad.models.export import to_onnx
from symgrad.tables.training import members
from symgrad.tables.training.splits import Splits
from symgrad.tuning.arrays import start_of

QUICK = {"hidden": 16, "members": 4, "epochs": 30}


def table(rule, rows=600, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    return {"a": a, "b": b, "y": rule(a, b) + noise * rng.normal(size=rows)}


def wavy(a, b):
    return np.sin(3 * a) + np.abs(b)


def line(a, b):
    return 3 * a - 2 * b


def inputs(columns):
    return np.column_stack([columns["a"], columns["b"]])


@pytest.fixture(scope="module")
def bent():
    return sg.train(table(wavy), "y", **QUICK)


@pytest.fixture(scope="module")
def straight():
    return sg.train(table(line, noise=0.001), "y", **QUICK)


def test_the_answer_is_the_mean_of_different_members(bent):
    X = inputs(table(wavy, seed=1))
    each = [bent.module.forward(fit.theta, bent.inputs.apply(X))[:, 0] for fit in bent.parts.teams[0].fits]
    assert bent.members == 4 and np.std(each, axis=0).mean() > 0.01
    assert bent.predict(X) == pytest.approx(bent.target.undo(np.mean(each, axis=0)), abs=1e-5)


def test_the_model_does_not_depend_on_the_threads(bent):
    X = inputs(table(wavy, seed=1))
    for threads in (1, 3):
        assert np.array_equal(sg.train(table(wavy), "y", threads=threads, **QUICK).predict(X), bent.predict(X))


def test_a_nearly_linear_table_is_fitted_as_well_as_by_least_squares(straight):
    assert straight.linear_share > 0.9
    assert straight.metrics["rmse"] < 1.05 * straight.baseline["rmse"]


def test_far_out_inputs_are_bounded_unless_the_linear_model_joined(bent, straight):
    far = {"a": [1e6, 1e30], "b": [0.0, 0.0]}
    with pytest.warns(UserWarning, match="bounded effect.*'a'"):
        near, further = bent.predict(far)
    assert near == further and abs(near) < 10
    with pytest.warns(UserWarning, match="unsafe.*'a'"):
        assert straight.predict(far)[0] == pytest.approx(3e6, rel=0.05)
    assert sg.train(table(line), "y", linear=False, **QUICK).is_bounded
    with pytest.raises(ValueError, match="inf in row 0"):
        bent.predict(np.array([[np.inf, 0]]))


def test_networks_learn_what_a_line_with_long_tails_leaves(tmp_path):
    def made(seed):
        rng = np.random.default_rng(seed)
        a, b = rng.standard_t(2, 1500), rng.normal(size=1500)
        return {"a": a, "b": b, "y": a + 0.5 * np.sin(3 * b) + 0.05 * rng.normal(size=1500)}

    model, new = sg.train(made(0), "y", test=0, **QUICK), made(1)
    assert model.parts.teams[0].options["residuals"]
    sg.save(model, tmp_path / "model")
    resumed = sg.train(made(0), "y", resume=tmp_path / "model", epochs=2)
    for each in model, resumed:
        assert np.std(each.predict(inputs(new)) - new["y"]) < 0.2  # a line alone leaves 0.35


def test_a_file_holds_every_part_and_a_wrong_one_is_refused(bent, straight, tmp_path):
    X = inputs(table(wavy, seed=1))
    for model in straight, bent:
        sg.save(model, path := tmp_path / "model")
        assert np.array_equal(sg.load(path).intervals(X), model.intervals(X))
    metadata, arrays = container.read(path)
    container.write(path, metadata, arrays | {"team0.basis.sources": arrays["team0.basis.sources"] + 2})
    with pytest.raises(ValueError, match="not a valid model file: the basis"):
        sg.load(path)


def test_the_first_member_goes_on_through_the_module(bent):
    columns = table(wavy)
    X, y = bent.inputs.apply(inputs(columns)), bent.encode(columns["y"])
    assert bent.module.fit(X, y, epochs=2, resume=bent.fit).updates > bent.fit.state["updates"]


def test_every_member_is_resumed():
    half = sg.train(table(wavy), "y", **QUICK | {"epochs": 3})
    whole, X = sg.train(table(wavy), "y", **QUICK | {"epochs": 6}), inputs(table(wavy))
    assert np.array_equal(sg.train(table(wavy), "y", resume=half, epochs=3).predict(X), whole.predict(X))
    for change in {"bins": 3}, {"members": 2}, {"validation": 0.3}:
        with pytest.raises(ValueError, match=f"keeps .*{next(iter(change))}"):
            sg.train(table(wavy), "y", resume=half, **change)


def test_ctrl_c_stops_members_on_other_threads_and_keeps_them(monkeypatch):
    start = members.start

    def press(history):
        if len(history["epoch"]) == 3:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as raised:
        patch.setattr(members, "start", lambda *given: start(*given) | {"callback": None if given[2] else press})
        sg.train(table(wavy), "y", threads=2, patience=10**6, **QUICK | {"epochs": 10**6})
    assert raised.value.model.members <= 2
    assert sg.train(table(wavy), "y", resume=raised.value.model, epochs=2).members == 4


def test_a_member_that_diverges_is_the_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        sg.train(table(wavy), "y", optimizer="sgd", learning_rate=1e6, threads=2, **QUICK)


@pytest.mark.parametrize("option", [{"members": 0}, {"members": 101}, {"bins": -1}, {"bins": 257}])
def test_limits(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        sg.train(table(wavy), "y", **option)


@pytest.mark.parametrize("groups", [None, np.arange(240) // 5])
def test_each_row_validates_one_member_and_trains_the_others(groups):
    rows = members.Rows(None, np.zeros((240, 1)), None, 3, Splits(240, groups=groups), [], [])
    divisions = rows.divisions(1 / 8, 8)
    assert sorted(np.concatenate([held for _, held in divisions])) == list(range(240))
    for training, held in divisions:
        assert sorted([*training, *held]) == list(range(240))
        assert groups is None or set(groups[training]).isdisjoint(groups[held])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(-30, 30, width=32), min_size=2, max_size=60), st.integers(1, 24))
def test_a_basis_is_bounded_and_never_falls(values, bins):
    basis = Basis.learn(np.array(values, np.float32)[:, None], [0], [], bins)
    U = basis(np.array([-3e38, *sorted(values), 3e38], np.float32)[:, None])
    assert len(basis) <= 1 + bins and abs(U).max() < 3.001 and (np.diff(U, axis=0) > -1e-5).all()


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_hold_their_share_where_errors_are_small_and_where_they_are_large(level):
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 10, (2, 20_000))
    y = predicted * (1 + 0.1 * rng.normal(size=predicted.shape))
    held = abs(y - predicted)[1] <= intervals.half_widths(intervals.misses(predicted[0], y[0]), predicted[1], level)
    for part in predicted[1] < 3.25, predicted[1] > 7.75:
        assert held[part].mean() == pytest.approx(level, abs=0.05 * (1 - level) ** 0.5)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 900), min_size=1, max_size=6))
def test_equal_predictions_leave_no_band_too_small(counts):
    predicted = np.repeat(np.arange(len(counts) + 1.0), [9, *counts])
    assert (intervals.half_widths(intervals.misses(predicted, predicted + 1), predicted, 0.9) == 1).all()


def test_intervals_need_rows_that_were_held_out(bent):
    with pytest.raises(ValueError, match="needs 9,999 rows"):
        bent.intervals(np.zeros((1, 2)), 0.9999)
    with pytest.raises(ValueError, match="with validation"):
        sg.train(table(wavy), "y", validation=0, **QUICK).intervals(np.zeros((1, 2)))


@pytest.mark.parametrize(
    ("code", "cells", "gaps"), [(99999, 1, 0), (9999999999, 1, 0), (1e30, 1, 20), (-3.4e38, 1, 0), (9999999999, 20, 0)]
)
def test_far_cells_do_not_wipe_out_their_column(code, cells, gaps, bent):
    columns, new = table(wavy), table(wavy, seed=1)
    columns["a"][: cells + gaps] = [code] * cells + [np.nan] * gaps
    model = sg.train(columns, "y", test=0, **QUICK)
    assert np.std(model.predict(new) - new["y"]) < 1.3 * np.std(bent.predict(new) - new["y"])
    assert "swamp" in str(model)
    new["a"][:2] = code, np.nan
    np.testing.assert_allclose(answers(session(to_onnx(model)), new)[0], model.predict(new), atol=1e-4)


@pytest.mark.parametrize("code", [1e10, 1e42, 1e300])
def test_a_far_cell_in_a_column_of_mostly_zeros(code):
    columns = table(lambda a, b: 3 * np.abs(b) + 2 * np.maximum(a - 1, 0))
    columns["a"] = np.append(code, np.maximum(columns["a"] - 1, 0)[1:])
    model = sg.train(columns, "y", test=0, **QUICK)
    none, some = model.predict({"a": [0, 1], "b": [1, 1]})
    assert some - none > 1 if code == 1e10 else np.isfinite([none, some]).all()  # the others are past float32


def test_a_search_of_arrays_keeps_a_column_with_a_far_cell():
    columns = table(wavy)
    columns["a"][:3] = 1e30
    X = start_of(inputs(columns), columns["y"])[0].rows.X
    assert len(np.unique(X[:, 0])) > 0.9 * len(X)
