"""`adamw`, `clip` and `schedule`."""

from dataclasses import replace

import numpy as np
import pytest
from training.support import CLASSIFIER, LINEAR, SUMMED, close, examples, fit_both, follow, identical, pair

from symgrad.reference import draws

PENALISED = {"ridge": 0.02, "lasso": 0.002, "p1": 0.2}
SHORT = {"epochs": 4, "batch_size": 16, "learning_rate": 0.02, "seed": 0}


@pytest.fixture(scope="module")
def small():
    module, plain = pair(CLASSIFIER, D=5, K=9, L=6, **PENALISED)
    return module, plain, *examples(plain, 60)


@pytest.mark.parametrize("seed", range(12))
def test_random_combinations_match_the_reference(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    sizes = dict(zip("DKLM", rng.integers(2, 40, 4).tolist()))
    module, plain = pair((CLASSIFIER, SUMMED)[seed % 2], **sizes, **PENALISED)
    X, y = examples(plain, 300, seed)
    options = one_of({"optimizer": "adamw"}, {"optimizer": "adamw", "weight_decay": 0.7}, {"optimizer": "momentum"})
    options |= {"clip": one_of(None, 0.05, 1.0), "schedule": one_of(None, "cosine", "linear")}
    options |= {"batch_size": one_of(7, 64, None), "validation": one_of(0, 0.2), "check_every": one_of(None, 3)}
    options |= {"sample_weight": one_of(None, rng.random(300)), "augment": one_of(None, module.noise(0.1))}
    fit_both(module, plain, X, y, epochs=3, learning_rate=0.002, seed=seed, **options)


@pytest.mark.parametrize(("sizes", "batch"), [({"D": 400, "K": 90}, 24), ({"D": 30, "K": 150}, 600)])
def test_clipping_gives_the_same_bits_on_any_threads(sizes, batch):
    module, plain = pair(CLASSIFIER, L=40, **sizes, **PENALISED)
    X, y = examples(plain, 700)
    options = {"optimizer": "adamw", "clip": 0.1, "schedule": "cosine", "batch_size": batch, "epochs": 1, "seed": 0}
    one = fit_both(module, plain, X, y, threads=1, **options)
    for threads in (2, 3):
        identical(module.fit(X, y, threads=threads, **options), one)


def test_a_clipped_step_has_the_length_of_the_clip_even_if_its_square_overflows():
    module, _ = pair(LINEAR, "float32", D=2, M=1)
    options = {"optimizer": "sgd", "learning_rate": 1, "epochs": 1, "validation": 0, "theta": np.zeros(3)}
    close(module.fit([[3e25, 4e25]], [1.0], clip=2, **options).theta, [1.2, 1.6, 0], 1e-6)
    close(module.fit([[3, 4]], [1.0], clip=6, **options).theta, [3, 4, 1], 0)


def test_the_rates_of_a_schedule(small):
    module, _, X, y = small
    done = np.arange(16) / 16
    for schedule, shares in {"linear": 1 - done, "cosine": (1 + np.cos(np.pi * done)) / 2}.items():
        fit = module.fit(X, y, schedule=schedule, check_every=1, validation=0, **SHORT)
        close(fit.history["learning_rate"], 0.02 * shares, 1e-15)


def test_a_plateau_lowers_the_rate_that_the_schedule_takes_its_share_of(small):
    options = SHORT | {"epochs": 15, "learning_rate": 0.3, "patience": 2, "on_plateau": "reduce", "reduce_factor": 0.5}
    fit = fit_both(*small, schedule="linear", **options)
    assert fit.state["eta"] in 0.3 * 0.5 ** np.arange(1, 9)


def test_a_stopped_run_finishes_its_schedule(small):
    module, _, X, y = small
    options = SHORT | {"optimizer": "adamw", "weight_decay": 0, "clip": 0.3, "schedule": "cosine", "check_every": 1}
    stopped = module.fit(X, y, callback=lambda history: len(history["epoch"]) == 6, **options)
    for rest in ({}, {"epochs": 3}):
        identical(module.fit(X, y, resume=stopped, **rest), module.fit(X, y, **options))
    follow(*small, **options)


def test_more_epochs_stretch_a_schedule_and_another_schedule_starts_afresh(small):
    module, _, X, y = small
    first = module.fit(X, y, schedule="linear", **SHORT | {"batch_size": None})

    def shares(X, **options):
        return module.fit(X, y, resume=first, epochs=2, **options).history["learning_rate"][4:] / 0.02

    close(shares(X), [2 / 6, 1 / 6])
    close(shares(X, schedule="cosine"), [1, 0.5])
    close(shares(X + 1), [1, 0.5])
    close(shares(X, schedule=None), [1, 1])
    with pytest.raises(ValueError, match="schedule needs epochs"):
        module.fit(X, y, resume=first)


def test_weight_decay_stays_with_its_optimiser(small):
    module, _, X, y = small
    first = module.fit(X, y, optimizer="adamw", weight_decay=0.5, **SHORT)
    assert module.fit(X, y, resume=first, epochs=1).state["weight_decay"] == 0.5
    other = module.fit(X, y, resume=first, epochs=1, optimizer="adam")
    assert module.fit(X, y, resume=other, epochs=1, optimizer="adamw").state["weight_decay"] == 0.01


def test_a_fit_stored_before_these_options_resumes(small):
    module, _, X, y = small
    fit = module.fit(X, y, **SHORT)
    state = {name: value for name, value in fit.state.items() if not name.startswith(("clip", "sched", "weight_"))}
    for options in ({"epochs": 1}, {"epochs": 2, "schedule": "linear"}):
        identical(*(module.fit(X, y, resume=each, **options) for each in (replace(fit, state=state), fit)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_decay": 0.1}, "weight_decay needs the optimizer adamw, not adam"),
        ({"optimizer": "adamw", "weight_decay": -1}, "weight_decay must be a number of at least 0"),
        ({"clip": 0}, "clip must be a number above 0"),
        ({"clip": np.nan}, "clip must be a number above 0"),
        ({"schedule": "step", "epochs": 1}, "schedule must be one of cosine, linear"),
        ({"schedule": "cosine"}, "schedule needs epochs"),
    ],
)
def test_refusals(small, options, message):
    module, _, X, y = small
    with pytest.raises(ValueError, match=message):
        module.fit(X, y, **options)


@pytest.mark.peers
@pytest.mark.parametrize("schedule", ["cosine", "linear"])
@pytest.mark.parametrize("decay", [{}, {"weight_decay": 0.4}])
def test_whole_runs_match_pytorch(schedule, decay):
    import torch
    from torch.optim import AdamW, lr_scheduler

    module, plain = pair(CLASSIFIER, D=5, K=9, L=6, ridge=0.02)
    X, y = examples(plain, 50)
    p = {name: torch.tensor(array, requires_grad=True) for name, array in module.unpack(module.init(0)).items()}
    stepper = AdamW(p.values(), lr=0.02, **decay)
    if schedule == "cosine":
        rates = lr_scheduler.CosineAnnealingLR(stepper, T_max=40)
    else:
        rates = lr_scheduler.LinearLR(stepper, 1.0, 0.0, total_iters=40)
    norms = []
    for epoch in range(10):
        for rows in np.split(draws.order(0, epoch, 50), [16, 32, 48]):
            h = (torch.tensor(X[rows]) @ p["W1"].T + p["b1"]).relu()
            a = (h @ p["W2"].T + p["b2"]).relu() @ p["W3"].T + p["b3"]
            ridge = 0.02 * (p["W2"].square().sum() + p["W3"].square().sum())
            stepper.zero_grad()
            (torch.nn.functional.cross_entropy(a, torch.tensor(y[rows])) + ridge).backward()
            norms.append(torch.nn.utils.clip_grad_norm_(p.values(), 0.8))
            stepper.step()
            rates.step()
    assert min(norms) < 0.8 < max(norms)
    options = SHORT | decay | {"epochs": 10, "validation": 0, "optimizer": "adamw", "clip": 0.8, "schedule": schedule}
    close(fit_both(module, plain, X, y, **options).theta, module.pack({name: w.detach() for name, w in p.items()}))
