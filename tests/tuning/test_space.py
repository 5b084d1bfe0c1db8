"""Spaces, and the candidates that they give."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgrad.language import sources
from symgrad.models.stacks import stack, with_names
from symgrad.tables.training import defaults
from symgrad.tuning import arrays, space
from symgrad.tuning.candidates import Candidate

GIVEN = {"optimizer": "adamw", "weight_decay": 0.1, "bins": 16, "patience": 7}
NETWORK = stack(5, (24, 12), dropout=(0.1, 0.2), ridge=(0.1, 0.2, 0.3))
FIRST = Candidate.of(NETWORK, defaults.fit(500, GIVEN), 500, GIVEN)


def drawn(dimensions, data):
    ranges = {name: each.distribution() for name, each in dimensions.items()}
    return {name: dimensions[name].value(data.draw(st.floats(each.low, each.high))) for name, each in ranges.items()}


@given(st.integers(10, 10**8), st.data())
def test_every_draw_is_within_the_default_space(rows, data):
    dimensions, ends = space.chosen(None, replace(FIRST, rows=rows), ()), space.default(rows)
    values = drawn(dimensions, data)
    for name, value in values.items():
        low, high = ends[dimensions[name].key]
        assert low <= value <= high
    candidate = FIRST.varied(values)
    depth = values["layers"]
    assert [layer.units for layer in candidate.network.layers] == [values[f"units{k + 1}"] for k in range(depth)] + [1]
    assert candidate.network.layers[0].lasso == values["lasso1"]
    varied = {key: values[key] for key in ("learning_rate", "batch_size", "weight_decay", "bins")}
    assert candidate.training.items() >= (GIVEN | varied).items()
    assert with_names(candidate.network)[0] == with_names(stack(5, [1] * depth))[0]  # one compilation a depth


def test_each_layer_has_settings_of_its_own():
    names = set(space.chosen(space.default(1000), FIRST, ()))
    assert {f"{key}{k}" for key in ("units", "dropout", "ridge", "lasso") for k in (1, 2, 3)} < names


def test_larger_tables_get_wider_layers_larger_batches_and_lighter_penalties():
    small, large = space.default(200), space.default(10**6)
    assert small["units"][1] < large["units"][1]
    assert small["batch_size"][0] < large["batch_size"][0]
    assert small["ridge"][1] > large["ridge"][1]


def test_weight_decay_brings_adamw_unless_another_optimizer_is_named():
    plain = Candidate.of(NETWORK, defaults.fit(500, {}), 500, ())
    assert plain.varied({"weight_decay": 0.0}) == plain
    assert plain.varied({"weight_decay": 0.1}).training == plain.training | {"optimizer": "adamw", "weight_decay": 0.1}
    named = replace(plain, training=plain.training | {"optimizer": "adam"})
    assert {"ridge1", "weight_decay"} & space.chosen(None, named, ()).keys() == {"ridge1"}
    with pytest.raises(ValueError, match="only adamw"):
        space.chosen({"weight_decay": [0, 1]}, named, ())


@pytest.mark.parametrize("key", ["dropout", "ridge", "lasso", "noise"])
def test_a_range_from_zero_gives_zero_and_its_top(key):
    dimension = space.read({key: [0, 0.5]})[key]
    assert dimension.value(dimension.distribution().low) == dimension.value(dimension.nearest(0)) == 0
    assert dimension.value(dimension.distribution().high) == 0.5
    assert dimension.value(dimension.nearest(0.02)) == 0.02


def test_what_a_space_leaves_out_stays_as_it_was():
    deeper = FIRST.varied({"layers": 3, "units1": 8})
    assert deeper.network == stack(5, (8, 12, 12), dropout=(0.1, 0.2, 0.2), ridge=(0.1, 0.2, 0.2, 0.3))
    assert FIRST.varied({"layers": 0}).network == stack(5, (), ridge=0.3)
    assert FIRST.varied(FIRST.settings(2)).network == FIRST.network


def test_given_options_are_not_varied():
    names = set(space.chosen(None, FIRST, space.fixed_by({"hidden", "lasso", "noise", "patience", "bins"})))
    assert names == {"dropout1", "dropout2", "weight_decay", "learning_rate", "batch_size"}
    with pytest.raises(ValueError, match="varies units, and another option fixes it"):
        space.chosen({"units": [1, 2]}, FIRST, space.fixed_by({"model"}))
    with pytest.raises(ValueError, match="nothing to tune"):
        space.chosen(None, FIRST, space.LIMITS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("unit = 3", "did you mean 'units'"),
        ("units = [8, 4]", "lower end first"),
        ("units = [4, 8, 16]", "choices"),
        ("units = {choices = []}", "choices"),
        ("units = 2.5", "whole numbers"),
        ("layers = [1, 1000]", "from 0 to 10"),
        ("dropout = [0, 1]", "from 0 to 0.99"),
        ("ridge = nan", "not nan"),
        ("noise = true", "not True"),
        ("learning_rate = [0, 1]", "not 0"),
        ("batch_size = 'all'", "not 'all'"),
        ("units = [", "not valid TOML"),
    ],
)
def test_bad_spaces(tmp_path, text, message):
    (tmp_path / "space.toml").write_text(text)
    with pytest.raises(ValueError, match=f"space.toml.*{message}"):
        space.read(tmp_path / "space.toml")


def test_toml_reads_back(tmp_path):
    candidate = FIRST.varied({"learning_rate": 0.003, "noise": 0.25})
    (path := tmp_path / "winner.toml").write_text(candidate.toml())
    assert sources.resolve(path) == candidate.network
    assert sources.training_options(path) == candidate.training
    assert candidate.training["noise"] == 0.25


def test_the_rest_of_the_fit_follows_what_is_varied():
    drawn = {"batch_size": 256, "learning_rate": 1e-5}
    assert Candidate.of(NETWORK, defaults.fit(500, {}), 500, ()).varied(drawn).training == defaults.fit(500, drawn)


@given(st.integers(10, 10**8), st.sets(st.sampled_from(["hidden", "dropout", "lasso", "learning_rate"])))
def test_suggestions_differ_and_leave_what_is_given(rows, options):
    first = replace(FIRST, rows=rows)
    dimensions = space.chosen(None, first, space.fixed_by(options))
    suggestions = space.suggested(first, dimensions)
    assert suggestions
    assert len(set(map(repr, suggestions))) == len(suggestions)
    assert all(each.keys() == dimensions.keys() for each in suggestions)


def test_a_space_is_stored_and_read_back():
    dimensions = space.chosen({"layers": 2, "ridge": [0, 1], "units": {"choices": [4, 8]}, "bins": [0, 8]}, FIRST, ())
    assert space.stored(json.loads(json.dumps({name: vars(each) for name, each in dimensions.items()}))) == dimensions


def test_no_hidden_units_are_a_linear_model_for_arrays_as_for_a_table():
    X = np.random.default_rng(0).normal(size=(50, 2))
    first = arrays.start_of(X, X[:, 0], hidden=0)[0].first
    assert len(first.network.layers) == 1 and "members" not in first.training
