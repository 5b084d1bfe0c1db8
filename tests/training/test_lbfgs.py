"""`fit(optimizer="lbfgs")`."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from commands import status_of
from numpy.testing import assert_allclose

import symgrad as sg

FAMILY = sg.Network(3, [sg.Dense("K", "tanh", dropout="p", lasso="l", ridge="r"), sg.Dense(1)], "half_squared")
X = np.random.default_rng(0).normal(size=(700, 3))
Y = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=700)


def bound(**values):
    return sg.compile(FAMILY, dtype="float64").bind(**{"K": 6, "p": 0, "l": 0, "r": 0.01} | values)


def fit(**options):
    return bound().fit(X, Y, **{"optimizer": "lbfgs", "seed": 0, "validation": 0} | options)


@pytest.mark.parametrize(("dtype", "reduction", "error"), [("float64", "sum", 1e-7), ("float32", "mean", 2e-3)])
def test_it_finds_the_weighted_ridge_solution(dtype, reduction, error):
    module = sg.compile(sg.Network(3, [sg.Dense(1, ridge=0.5)], "squared", reduction=reduction), dtype=dtype)
    weights, A = np.random.default_rng(2).random(700), np.column_stack([X, np.ones(700)])
    found = module.fit(X, Y, optimizer="lbfgs", validation=0, sample_weight=weights, seed=0)
    w = weights / (weights.sum() if reduction == "mean" else 1)
    assert_allclose(found.theta, np.linalg.solve(A.T * w @ A + np.diag([0.5, 0.5, 0.5, 0]), A.T * w @ Y), atol=error)
    assert found.stopped == "no decrease"
    assert found.history["train"][-1] == pytest.approx(module.cost(found.theta, X, Y, weights), rel=1e-6)
    assert len(module.fit(X, Y, optimizer="lbfgs", validation=0, theta=found.theta).history["train"])


def test_an_epoch_is_an_iteration():
    found = fit(epochs=80)
    assert (found.stopped, found.updates, found.best) == ("epochs", 80, 79)
    assert found.history["epoch"].tolist() == list(range(1, 81))
    assert (np.diff(found.history["train"]) < 0).all()
    assert fit(epochs=9, check_every=4).history["epoch"].tolist() == [4, 8]
    assert np.array_equal(fit(epochs=80, threads=1, progress=True).theta, found.theta)


def test_early_stopping_keeps_the_best():
    module, held = bound(K=30, r=0), (X[60:], Y[60:])
    found = module.fit(X[:60], Y[:60], optimizer="lbfgs", validation=held, patience=5, on_plateau="reduce", seed=0)
    assert (found.stopped, found.updates) == ("patience", found.best + 6)
    assert module.cost(found.theta, *held) == pytest.approx(found.history["validation"].min())


def test_callbacks_interrupts_and_restarts():
    three = fit(callback=lambda history: len(history["train"]) == 3)
    assert (three.stopped, three.updates) == ("callback", 3)

    def interrupt(history):
        if len(history["train"]) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fit(callback=interrupt)
    assert np.array_equal(caught.value.fit.theta, three.theta)
    lowest = min(fit(epochs=3, seed=seed).history["train"][-1] for seed in range(3))
    assert fit(epochs=3, restarts=3).history["train"][-1] == lowest


def test_resuming_from_and_to_adam():
    adam = fit(optimizer="adamw", epochs=2, batch_size=16, clip=1, schedule="cosine")
    polished = fit(resume=adam, epochs=5)
    assert np.array_equal(polished.theta, fit(theta=adam.theta, epochs=5).theta)
    assert bound().fit(X, Y, resume=polished, epochs=3).history["epoch"].tolist() == list(range(1, 11))
    assert fit(resume=polished, optimizer="adam", epochs=1).updates == polished.updates + 44


def test_it_backs_away_from_an_overflow():
    module = sg.compile(sg.Network(1, [sg.Dense(1, "exp")], "poisson"))
    x = 300 * X[:, 0]
    found = module.fit(x, np.exp(x / 600), optimizer="lbfgs", validation=0, theta=[0, 0])
    assert_allclose(found.theta * [600, 1], [1, 0], atol=0.01)
    with pytest.raises(FloatingPointError, match="not finite at the first weights"):
        module.fit(x, np.ones(700), optimizer="lbfgs", theta=[5, 0])


def test_what_cannot_work_is_refused():
    for name, value in {"batch_size": 32, "clip": 1, "schedule": "linear", "augment": bound().noise(0.1)}.items():
        with pytest.raises(ValueError, match=f"{name} does not go with lbfgs"):
            fit(**{name: value})
    for name, values in {"dropout": {"p": 0.1}, "a lasso": {"l": 0.1}}.items():
        with pytest.raises(ValueError, match=f"lbfgs cannot train a network with {name}"):
            bound(**values).fit(X, Y, optimizer="lbfgs")


@pytest.mark.slow
def test_the_commands_take_it(tmp_path, capsys):
    def run(command, *words):
        penguins = Path(sg.__file__).parent / "data/penguins.csv"
        status, printed = status_of(command, penguins, "--target", "species", *words), capsys.readouterr()
        assert not status, printed.err
        return printed.out

    train = partial(run, "train", "-o", tmp_path / "model.safetensors", "--epochs", "8")
    train("--optimizer", "lbfgs", "--plot", tmp_path / "history.png")
    train("--resume")
    train("--dropout", "0", "--lasso", "0", "--batch-size", "16")
    json.loads(train("--resume", "--optimizer", "lbfgs", "--json"), parse_constant=pytest.fail)
    run("tune", "--optimizer", "lbfgs", "--epochs", "8", "--trials", "3", "--jobs", "1")
    layers = '[[layers]]\nunits = 3\nactivation = "softmax"\n'
    (tmp_path / "net.toml").write_text(
        f'inputs = "D"\nloss = "cross_entropy"\n{layers}[training]\noptimizer = "lbfgs"\n', encoding="utf-8"
    )
    train("--model", tmp_path / "net.toml")
