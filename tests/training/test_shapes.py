"""Generated trainers follow the reference at every size. `test_processors.py` repeats this file for other CPUs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training.support import (
    CLASSIFIER,
    LINEAR,
    LOG_COSH,
    MISH,
    OPTIMIZERS,
    SUMMED,
    agree,
    examples,
    fit_both,
    follow,
    identical,
    pair,
)

import symgrad as sg

DEPTHS = pytest.mark.parametrize("network", [LINEAR, SUMMED, CLASSIFIER], ids=["linear", "summed", "classifier"])
ALL_ON = {"p0": 0.1, "p1": 0.4, "p2": 0.3, "ridge": 1e-3, "lasso": 1e-4}
WIDTHS = st.integers(1, 70)


@DEPTHS
def test_every_width_to_70_in_every_place(network):
    rng = np.random.default_rng(0)
    for turn, (D, K, L, M, batch) in enumerate(rng.permuted(np.tile(np.arange(1, 71), (5, 1)), axis=1).T):
        module, plain = pair(network, D=D, K=K, L=L, M=max(M, 2) if network is CLASSIFIER else M, **ALL_ON)
        agree(module, plain, rows=batch, seed=turn)
        X, y = examples(plain, 2 * batch + 5)
        fit_both(module, plain, X, y, epochs=2, batch_size=batch, optimizer=OPTIMIZERS[turn % 4], seed=turn)


@DEPTHS
@settings(max_examples=12)
@given(
    sizes=st.fixed_dictionaries({"D": WIDTHS, "K": WIDTHS, "L": WIDTHS, "M": st.integers(2, 70)}),
    on=st.sets(st.sampled_from(sorted(ALL_ON))),
    batch=st.integers(1, 40),
    optimizer=st.sampled_from(OPTIMIZERS),
    seed=st.integers(0, 2**64 - 1),
)
def test_update_by_update(network, sizes, on, batch, optimizer, seed):
    module, plain = pair(network, **sizes, **{name: ALL_ON[name] for name in on})
    follow(module, plain, *examples(plain, 47), batch_size=batch, optimizer=optimizer, seed=seed)


@pytest.mark.parametrize(
    ("D", "K", "L", "batch", "rate"),
    [(131, 257, 129, 37, 0.5), (301, 128, 310, 256, 0.9), (20, 330, 256, 257, 0.0), (65, 140, 77, 530, 0.3)],
)
def test_layers_and_batches_beyond_a_block_on_any_threads(D, K, L, batch, rate):
    module, plain = pair(CLASSIFIER, D=D, K=K, L=L, M=11, **ALL_ON | {"p0": rate, "p1": rate, "p2": rate})
    agree(module, plain, rows=batch)
    X, y = examples(plain, 900)
    options = {"epochs": 1 if batch < 256 else 2, "batch_size": batch, "validation": 0.3, "seed": 1}
    alone = fit_both(module, plain, X, y, threads=1, **options)
    for threads in (2, 3):
        identical(module.fit(X, y, threads=threads, **options), alone)


@DEPTHS
@pytest.mark.parametrize("batch", [1, 5, 300, None])
def test_threads_change_no_bit_even_with_too_little_to_share(network, batch):
    module, plain = pair(network, D=2, K=19, L=1, M=2, **ALL_ON)
    X, y = examples(plain, 700 if batch in (300, None) else 30)
    options = {"epochs": 2, "batch_size": batch, "sample_weight": np.abs(X[:, 1]), "seed": 2}
    alone = fit_both(module, plain, X, y, threads=1, **options)
    for threads in (2, 3):
        identical(module.fit(X, y, threads=threads, **options), alone)


def test_fixed_widths_of_one_with_formulas():
    layers = [
        sg.Dense(9, MISH, dropout=0.2, lasso=0.02),
        sg.Dense(1, "tanh", dropout=0.1, ridge=0.01),
        sg.Dense(1, "sin", bias=False, ridge=0.03),
        sg.Dense(17, "relu", lasso=0.01),
        sg.Dense(1),
    ]
    module, plain = pair(sg.Network(1, layers, LOG_COSH, input_dropout=0.1))
    agree(module, plain)
    for optimizer, batch in zip(OPTIMIZERS, (1, 7, 33, 270)):
        follow(module, plain, *examples(plain, 400), batch_size=batch, optimizer=optimizer, seed=3)
