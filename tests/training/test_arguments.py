"""What the module takes, what it refuses, and that it changes none of it."""

import copy
import dataclasses
import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from training.support import CLASSIFIER, HITTERS, LINEAR, SUMMED, compiled, examples, pair

import symgrad as sg
from symgrad import augment

X, LABELS = np.arange(36.0).reshape(12, 3) % 7, np.arange(12) % 3

CALLS = {
    "forward": lambda module, theta, X, y: module.forward(theta, X),
    "cost": lambda module, theta, X, y: module.cost(theta, X, y),
    "backward": lambda module, theta, X, y: module.backward(theta, X, y)[1],
    "sgd_step": lambda module, theta, X, y: module.sgd_step(theta, X, y, 0.1),
    "fit": lambda module, theta, X, y: module.fit(X, y, theta=theta, epochs=2, seed=0).theta,
    "validation": lambda module, theta, *held: (
        module.fit(X, LABELS, theta=theta, epochs=2, seed=0, validation=held).theta
    ),
}


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "every other row": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "masked": np.ma.array,
    "pandas": lambda array: pd.DataFrame(array) if array.ndim == 2 else pd.Series(array, index=-np.arange(len(array))),
    **{kind: lambda array, kind=kind: array.astype(kind) for kind in ("u1", "i8", "f2", "f4", ">f8", "g", "O")},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_array_like_gives_the_same_answer(form):
    module = compiled(CLASSIFIER)
    theta = np.arange(36.0) % 2
    for call in CALLS.values():
        expected = call(module, theta, X, LABELS)
        np.testing.assert_array_equal(call(module, theta, FORMS[form](X), FORMS[form](LABELS)), expected)
        np.testing.assert_array_equal(call(module, FORMS[form](theta), X, LABELS), expected)


def test_targets_may_be_flat_a_column_booleans_or_probabilities():
    for module, forms in [
        (compiled(CLASSIFIER), [LABELS, LABELS[:, None], np.eye(3)[LABELS]]),
        (compiled(SUMMED, M=1), [LABELS % 2, LABELS[:, None] % 2, LABELS == 1]),
    ]:
        first, *others = (module.fit(X, y, epochs=2, seed=0).theta for y in forms)
        np.testing.assert_array_equal(others, [first, first])


def test_results_have_the_modules_type():
    module, rows = sg.compile(HITTERS), np.ones((4, 19))
    theta = np.float64(module.init(0))
    results = [module.init(), module.pack(module.unpack(theta)), module.forward(theta, rows)]
    results += [CALLS[name](module, theta, rows, np.ones(4)) for name in ("backward", "sgd_step", "fit")]
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    assert module.forward(theta, rows).shape == (4, 1)


def test_no_argument_is_changed_or_shared_with_a_result():
    module, plain = pair(CLASSIFIER, p1=0.5, lasso=0.01)
    (rows, y), held = examples(plain, 20), examples(plain, 5)
    theta, weights, masks = module.init(0), np.arange(20.0), {"h1": np.ones((20, 3))}
    named, fit = plain.unpack(theta), module.fit(rows, y, epochs=1, seed=0)
    arguments = [rows, y, held, theta, weights, masks, named, fit.theta, fit.history, fit.state]
    before = copy.deepcopy(arguments)

    results = [call(module, theta, rows, y) for call in CALLS.values()]
    results += [module.pack(named), *module.unpack(theta).values(), module.backward(theta, rows, y, masks, weights)[1]]
    for options in ({"resume": fit}, {"theta": theta, "validation": held, "augment": augment.noise(1)}):
        later = module.fit(rows, y, sample_weight=weights, epochs=2, **options)
        results += [later.theta, *later.history.values(), *later.state.values()]
    for result in results:
        np.asarray(result)[...] = 7
    np.testing.assert_equal(arguments, before)


def with_entry(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


BAD_X = [
    (X[:, :2], r"3\).*\(12, 2\)"),
    (X[0], r"shape.*\(3,\)"),
    (X[:, :, None], r"\(12, 3, 1\)"),
    (1.0, "shape"),
    (None, "shape"),
    (X[:0], "no rows"),
    (with_entry(X, (7, 2), np.nan), "nan in row 7"),
    (with_entry(X, (11, 0), -np.inf), "-inf in row 11"),
    (np.ma.masked_equal(X, 0), "masked"),
    (X + 0j, "real numbers"),
    (X.astype(str), "real numbers"),
    ([[1, 2, 3], [4, 5]], "real numbers"),
    ([[1, 2, None]] * 12, "row 0"),
    ([[1, 2, 10**400]] * 12, "real numbers"),
    (sparse.csr_array(X), "dense"),
]


@pytest.mark.parametrize("call", CALLS)
def test_bad_inputs_and_weights_are_refused(call):
    module = compiled(CLASSIFIER)
    theta = module.init(0)
    CALLS[call](module, theta, X, LABELS)  # `forward` takes a short cut from its second call on
    for bad, message in BAD_X:
        with pytest.raises(ValueError, match=f"X .*{message}"):
            CALLS[call](module, theta, bad, LABELS)
    for bad, message in [
        (theta[1:], r"\(36,\).*\(35,\)"),
        (theta[None], "shape"),
        (with_entry(theta, 35, np.nan), "35"),
    ]:
        with pytest.raises(ValueError, match=f"theta .*{message}"):
            CALLS[call](module, bad, X, LABELS)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (LABELS[:11], r"12.*\(11,\)"),
        (np.ones((12, 2)) / 2, r"\(12, 3\).*\(12, 2\)"),
        *((with_entry(LABELS, 5, label), "row 5") for label in (3, -1, 0.5, 2**32, np.nan, np.inf)),
        (with_entry(np.eye(3)[LABELS], (4, 0), 0.1), "row 4.*sum to 1"),
        (with_entry(np.eye(3)[LABELS], 4, [2, -1, 0]), "row 4"),
        (["a"] * 12, "real numbers"),
    ],
)
def test_bad_targets_are_refused(y, message):
    module = compiled(CLASSIFIER)
    for call in CALLS.keys() - {"forward"}:
        with pytest.raises(ValueError, match=f"y .*{message}"):
            CALLS[call](module, module.init(0), X, y)


def test_targets_outside_the_losss_range_are_refused():
    with pytest.raises(ValueError, match="2 in row 2"):
        compiled(SUMMED, M=1).fit(X, LABELS)
    with pytest.raises(ValueError, match="-1 in row 0"):
        sg.compile(sg.Network(3, [sg.Dense(1, "exp")], "poisson"), dtype="float64").fit(X, LABELS - 1)


def test_a_bad_row_is_found_anywhere_in_a_long_table():
    module = sg.compile(HITTERS)
    theta, rows = module.init(0), np.zeros((40_000, 19))
    for row, value in [(0, np.nan), (13_700, 1e39), (39_999, np.inf)]:
        for call in ("forward", "fit"):
            with pytest.raises(ValueError, match=f"row {row}:"):
                CALLS[call](module, theta, with_entry(rows, (row, 18), value), rows[:, 0])


BAD_OPTIONS = {
    "epochs": [0, -1, 2.5, "3", True, 10**30],
    "batch_size": [0, 0.5, "auto"],
    "optimizer": ["adagrad", None, np.ones(2)],
    "learning_rate": [-1, np.nan, np.inf, "0.1", None, 10**400],
    "momentum": [1, -0.1],
    "decay": [1],
    "betas": [0.9, (0.9,), (0.9, 1)],
    "epsilon": [0, -1, 1e-40],
    "validation": [1, -0.1, True, "0.1", X, (X,), (X, LABELS, -np.ones(12)), (X, LABELS, np.zeros(12))],
    "patience": [0, None],
    "check_every": [0],
    "on_plateau": ["halve"],
    "reduce_factor": [0, 1],
    "min_learning_rate": [0],
    "weight_decay": [-1, 0.1],
    "clip": [0, np.inf],
    "schedule": ["step", 1],
    "augment": [0.1, lambda X, y, rng: X, lambda X, y, rng: (X * np.nan, y), lambda X, y, rng: (X, y + 3)],
    "sample_weight": [
        np.ones(11),
        -np.ones(12),
        np.zeros(12),
        with_entry(LABELS, 1, np.nan),
        np.ones((12, 2)),
        [1e308] * 12,
    ],
    "rows": [[12], [-1], [0, 0], [], [0.5], LABELS > 0],
    "shuffle": ["no", None],
    "seed": [-1, 2**64, 0.5],
    "restarts": [0],
    "interrupt": [True],
    "resume": ["model.safetensors", np.ones(36)],
    "threads": [0, 10**6],
    "progress": ["no"],
    "callback": [3],
}


@pytest.mark.parametrize("name", BAD_OPTIONS)
def test_bad_options_are_refused_by_name(name):
    for value in BAD_OPTIONS[name]:
        with pytest.raises(ValueError, match=name):
            compiled(CLASSIFIER).fit(X, LABELS, **{"epochs": 1, name: value})


def test_every_option_is_in_the_signature_and_a_misspelt_one_gets_a_hint():
    module = compiled(CLASSIFIER)
    assert set(inspect.signature(module.fit).parameters) == {"X", "y", "theta", *BAD_OPTIONS}
    with pytest.raises(TypeError, match="did you mean 'optimizer'"):
        module.fit(X, LABELS, optimiser="sgd")


def test_numpy_scalars_serve_as_options():
    options = {"epochs": 2, "batch_size": 5, "learning_rate": 0.5, "validation": 0.25, "shuffle": False, "seed": 3}
    scalars = {name: np.array(value)[()] for name, value in options.items()}
    np.testing.assert_array_equal(*(compiled(CLASSIFIER).fit(X, LABELS, **each).theta for each in (options, scalars)))


def test_what_cannot_be_resumed_is_refused():
    module = compiled(CLASSIFIER)
    fit = module.fit(X, LABELS, epochs=1, validation=(X, LABELS))
    with pytest.raises(ValueError, match="validation set"):
        module.fit(X, LABELS, resume=fit)
    with pytest.raises(ValueError, match="not both"):
        module.fit(X, LABELS, resume=fit, theta=fit.theta)
    with pytest.raises(ValueError, match=r"resume.*36"):
        compiled(CLASSIFIER, K=4).fit(X, LABELS, resume=fit, validation=0)


def test_a_damaged_state_is_refused_or_harmless():
    module = compiled(CLASSIFIER)
    fit = module.fit(X, LABELS, epochs=1, seed=0, validation=0.3)
    states = [{**fit.state, name: np.array(value)} for name in fit.state for value in (-5, np.nan, [99, 99, 99], [])]
    for state in states + [{name: fit.state[name] for name in fit.state.keys() - {lost}} for lost in fit.state]:
        try:
            assert np.isfinite(
                module.fit(X, LABELS, epochs=1, resume=dataclasses.replace(fit, state=state)).theta
            ).all()
        except ValueError as error:
            assert len(str(error)) < 200


def test_bad_masks_parameters_values_and_splits_are_refused():
    module = compiled(CLASSIFIER, p1=0.5)
    theta = module.init(0)
    named = module.unpack(theta)
    for call, message in [
        (lambda: module.backward(theta, X, LABELS, masks={"h3": X}), "h3.*x, h1, h2"),
        (lambda: module.backward(theta, X, LABELS, masks={"h1": np.ones((11, 3))}), r"\(12, 3\).*\(11, 3\)"),
        (lambda: module.backward(theta, X, LABELS, masks={"h1": X}), "zeros and ones"),
        (lambda: module.backward(theta, X, LABELS, masks=np.ones((12, 3))), "masks"),
        (lambda: module.pack({"W1": named["W1"]}), "b1"),
        (lambda: module.pack(named | {"b2": np.ones(4)}), r"b2.*\(3,\)"),
        (lambda: module.sgd_step(theta, X, LABELS, -1), "learning_rate"),
        (lambda: module.init(-1), "seed"),
        (lambda: module.split(10, 1.5, 0), "share"),
        (lambda: module.split(0, 0.5, 0), "n must"),
        (lambda: module.split(10, 0.5, 0, [0, 1]), "labels"),
        (lambda: module.fit(X, LABELS, augment=augment.noise([1, 2])), "noise.*2.*3"),
        (lambda: module.fit(X, LABELS, augment=augment.shifts(2, 2)), "3 inputs"),
        (
            lambda: module.fit(X, LABELS, sample_weight=X[:, 0], augment=lambda X, y, rng: (X[1:], y[1:])),
            "augment must",
        ),
        (lambda: sg.compile(LINEAR, dtype="float64").fit(X, LABELS), r"bind\(D="),
        (lambda: sg.compile(LINEAR, dtype="float64").bind(D=3), "lasso"),
        (lambda: compiled(LINEAR, D=0), "D must"),
        (lambda: compiled(LINEAR, ridge=-1), "ridge"),
        (lambda: compiled(CLASSIFIER, M=1), "softmax"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("rows", [1, 2])
def test_the_smallest_tables_train(rows):
    fit = compiled(LINEAR, M=1).fit(X[:rows], LABELS[:rows], epochs=3, seed=0)
    assert fit.updates == 3
    assert np.isnan(fit.history["validation"]).all() == (rows == 1)
