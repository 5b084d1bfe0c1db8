import numpy as np
import pytest
from core.evaluating import both_passes, evaluate

from symgrad import Dense, Network
from symgrad.calculus.optimisers import PROXIMAL, UPDATES
from symgrad.calculus.penalties import one_weight, penalties
from symgrad.language import translate

SETTINGS = {"eta": 0.01, "mu": 0.9, "alpha": 0.99, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
SETTINGS["weight_decay"] = 0.01


def updated(optimiser, gradients):
    values = SETTINGS | dict.fromkeys(("theta", "m", "v"), 0.0)
    for t, g in enumerate(gradients, 1):
        values |= {"g": g, "beta1_t": 0.9**t, "beta2_t": 0.999**t}
        for name, body in UPDATES[optimiser]:
            values[name] = evaluate(body, values)
    return values


@pytest.mark.parametrize(
    ("optimiser", "theta", "rate"),
    [("sgd", -1e-6, 0.01), ("momentum", -1e-6, 0.1), ("rmsprop", -0.0999001, 999.001), ("adam", -0.009999, 99.99)],
)
def test_the_first_step(optimiser, theta, rate):
    found = updated(optimiser, [1e-4])
    assert (found["theta"], found["rate"]) == pytest.approx((theta, rate))


@pytest.mark.peers
@pytest.mark.parametrize("optimiser", UPDATES)
def test_updates_match_pytorch(optimiser):
    import torch

    gradients = np.random.default_rng(0).normal(size=(20, 3)) * [1, 1e-4, 1e-9]
    theta = torch.zeros(3, dtype=torch.float64)
    kinds = {"rmsprop": torch.optim.RMSprop, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
    kind = kinds.get(optimiser, torch.optim.SGD)
    peer = kind([theta], lr=0.01, **({"momentum": 0.9} if optimiser == "momentum" else {}))
    for g in gradients:
        theta.grad = torch.tensor(g)
        peer.step()
    np.testing.assert_allclose(updated(optimiser, gradients)["theta"], theta.numpy(), rtol=1e-11)


def test_the_lasso_step_gives_exact_zeros():
    found = evaluate(PROXIMAL, {"theta": np.array([-1, -0.05, 0.05, 1]), "rate": 0.125, "lasso": 2})
    assert found.tolist() == [-0.75, 0, 0, 0.75]


def test_one_weight():
    values = {"w": np.array([-2.0, 0, 3]), "strength": 0.5}
    assert [evaluate(part, values).tolist() for part in one_weight("ridge")] == [[2, 0, 4.5], [-2, 0, 3]]
    assert [evaluate(part, values).tolist() for part in one_weight("lasso")] == [[1, 0, 1.5], [-0.5, 0, 0.5]]


def test_a_networks_penalties():
    assert penalties(translate.learner(Network(2, [Dense(1)], "squared"))) is None
    network = Network(2, [Dense(1, ridge=0.5, lasso="lam"), Dense(1)], "squared")
    found = both_passes(penalties(translate.learner(network)), {"W1": [[-2, 3]], "lam": 10})
    assert found["P"] == 56.5 and found["W1_bar"].tolist() == [[-12, 13]]
