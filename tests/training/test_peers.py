"""PyTorch as an outside judge, in float64: its own layers, losses, autograd and optimisers."""

import math

import numpy as np
import pytest
from training.support import LOG_COSH, MISH, OPTIMIZERS, close, examples, pair

import symgrad as sg
from symgrad.reference import draws

pytestmark = pytest.mark.peers

# Between them they have every named activation and loss: the hidden activations, the last layer, and the loss.
STACKS = [
    (["relu", "tanh"], (4, "softmax"), "cross_entropy"),
    (["gelu", "leaky_relu"], (2, "sigmoid"), "binary_cross_entropy"),
    (["silu", "sin"], (1, "exp"), "poisson"),
    (["elu", "softplus"], (2, "identity"), "gaussian"),
    ([MISH], (3, "identity"), LOG_COSH),
    (["sigmoid"], (1, "identity"), "huber(0.5)"),
    (["exp"], (2, "identity"), "absolute"),
    ([], (1, "identity"), "pinball(0.9)"),
    ([], (3, "softmax"), "squared"),
    (["tanh"], (1, "identity"), "half_squared"),
]
NETWORKS = [
    sg.Network(7, [*(sg.Dense(11, g, dropout=0.2, ridge=0.01) for g in hidden), sg.Dense(*last)], loss)
    for hidden, last, loss in STACKS
]


def objective(network, named, X, y, masks):
    import torch
    from torch.nn import functional as F

    special = {
        "identity": lambda a: a,
        "sin": torch.sin,
        "exp": torch.exp,
        "softmax": lambda a: a.softmax(1),
        MISH: F.mish,
    }
    h, y, penalty = torch.tensor(X), torch.tensor(y), 0
    for k, layer in enumerate(network.layers, 1):
        a = F.linear(h, named[f"W{k}"], named[f"b{k}"])
        f = h = (special.get(layer.activation) or getattr(F, layer.activation))(a)
        if layer.dropout:
            h = h * torch.tensor(masks[f"h{k}"]) / (1 - layer.dropout)
        penalty = penalty + layer.ridge * named[f"W{k}"].square().sum()
    losses = {
        "cross_entropy": lambda: F.cross_entropy(a, y, reduction="sum"),
        "binary_cross_entropy": lambda: F.binary_cross_entropy_with_logits(a, y, reduction="sum"),
        "poisson": lambda: F.poisson_nll_loss(a, y, reduction="sum"),
        "gaussian": lambda: -torch.distributions.Normal(f[:, 0], f[:, 1].exp()).log_prob(y).sum(),
        "huber(0.5)": lambda: F.huber_loss(f, y, delta=0.5, reduction="sum"),
        "absolute": lambda: F.l1_loss(f, y, reduction="sum"),
        "pinball(0.9)": lambda: torch.maximum(0.9 * (y - f), 0.1 * (f - y)).sum(),
        "squared": lambda: F.mse_loss(f, y, reduction="sum"),
        "half_squared": lambda: F.mse_loss(f, y, reduction="sum") / 2,
        LOG_COSH: lambda: (torch.logaddexp(f - y, y - f) - math.log(2)).sum(),
    }
    return losses[network.loss]() / len(X) + penalty


def tensors(module, theta):
    import torch

    return {name: torch.tensor(array, requires_grad=True) for name, array in module.unpack(theta).items()}


def masks_at(update, plain, rows):
    return {site: draws.mask(0, stream, update, (rows, 11), 0.2) for stream, site in enumerate(plain.dropout, 1)}


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.loss)
def test_gradients(network):
    module, plain = pair(network)
    X, y = examples(plain, 19)
    theta, masks = module.init(0) + 0.1, masks_at(0, plain, 19)
    named = tensors(module, theta)
    theirs = objective(network, named, X, y, masks)
    theirs.backward()
    for trainer in (module, plain):
        cost, gradient = trainer.backward(theta, X, y, masks)
        close(cost, theirs.item(), 1e-12)
        close(gradient, module.pack({name: tensor.grad for name, tensor in named.items()}), 1e-12)


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("network", NETWORKS[:5], ids=lambda network: network.loss)
def test_whole_runs(network, optimizer, tuned):
    from torch import optim

    module, plain = pair(network)
    X, y = examples(plain, 50)
    named = tensors(module, module.init(0))
    kind, usual, changed = {
        "sgd": (optim.SGD, {}, {}),
        "momentum": (optim.SGD, {"momentum": 0.9}, {"momentum": 0.6}),
        "rmsprop": (optim.RMSprop, {}, {"alpha": 0.9, "eps": 1e-3}),
        "adam": (optim.Adam, {}, {"betas": (0.7, 0.9), "eps": 1e-3}),
    }[optimizer]
    stepper, update = kind(named.values(), lr=0.003, **changed if tuned else usual), 0
    for epoch in range(25):
        for rows in np.split(draws.order(0, epoch, 50), [16, 32, 48]):
            stepper.zero_grad()
            objective(network, named, X[rows], y[rows], masks_at(update, plain, len(rows))).backward()
            stepper.step()
            update += 1

    constants = {"momentum": 0.6, "decay": 0.9, "betas": (0.7, 0.9), "epsilon": 1e-3} if tuned else {}
    fit = module.fit(
        X, y, optimizer=optimizer, learning_rate=0.003, epochs=25, batch_size=16, validation=0, seed=0, **constants
    )
    close(fit.theta, module.pack({name: tensor.detach() for name, tensor in named.items()}))
