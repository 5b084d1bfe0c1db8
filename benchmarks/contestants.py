"""The same training run in each library. Each function gives back one that trains and returns the final cost."""

import os
import warnings

import numpy as np
from measuring import times
from workloads import LEARNING_RATE, Workload


def network(work, widths=None):
    import symgrad as sg

    widths = widths or work.widths
    layers = [sg.Dense(width, work.activation, dropout=rate) for width, rate in zip(widths[1:], work.dropout)]
    if work.classifies:
        return sg.Network(widths[0], [*layers, sg.Dense(widths[-1], "softmax")], "cross_entropy")
    return sg.Network(widths[0], [*layers, sg.Dense(1)], "half_squared")


def fitter(module, work, X, y, **options):
    named = {}
    for layer, W in enumerate(work.start(), 1):
        named[f"W{layer}"], named[f"b{layer}"] = W.T, np.zeros(W.shape[1])
    options |= {"theta": module.pack(named), "epochs": work.epochs, "batch_size": work.batch}
    options |= {"optimizer": work.optimizer, "learning_rate": LEARNING_RATE, "validation": 0, "seed": 0}
    return lambda: module.fit(X, y, progress=False, **options).history["train"][-1]


def symgrad(work, X, y, dtype="float32", bind=False, threads=None):
    import symgrad as sg

    if bind:
        names = [f"n{layer}" for layer in range(len(work.widths) - (not work.classifies))]
        module = sg.compile(network(work, names), dtype=dtype).bind(**dict(zip(names, work.widths)))
    else:
        module = sg.compile(network(work), dtype=dtype)
    return fitter(module, work, X.astype(dtype), y, threads=threads)


def jax(work, X, y):
    """All the epochs in one compiled scan, which is JAX at its fastest."""
    import jax
    import optax

    rule = {
        "sgd": optax.sgd(LEARNING_RATE),
        "momentum": optax.sgd(LEARNING_RATE, 0.9),
        "rmsprop": optax.rmsprop(LEARNING_RATE, 0.99, eps_in_sqrt=False),
        "adam": optax.adam(LEARNING_RATE),
    }[work.optimizer]
    g = getattr(jax.nn, work.activation)

    def cost(layers, h, target, update):
        for place, (W, b) in enumerate(layers):
            h = h @ W + b
            if place < len(work.dropout):
                h, rate = g(h), work.dropout[place]
                if rate:
                    key = jax.random.fold_in(jax.random.key(place), update)
                    h = jax.numpy.where(jax.random.bernoulli(key, 1 - rate, h.shape), h / (1 - rate), 0)
        judge = optax.softmax_cross_entropy_with_integer_labels if work.classifies else optax.l2_loss
        return judge(h, target).mean()

    @jax.jit
    def scan(layers, X, y, schedule):
        def update(carried, rows):
            layers, moments, number = carried
            value, gradient = jax.value_and_grad(cost)(layers, X[rows], y[rows], number)
            change, moments = rule.update(gradient, moments)
            return (optax.apply_updates(layers, change), moments, number + 1), value

        return jax.lax.scan(update, (layers, rule.init(layers), 0), schedule)

    held = jax.device_put(([(W, np.zeros_like(W[0])) for W in work.start()], X, y))

    def train():
        schedule = np.random.default_rng(0).permuted(np.tile(np.arange(len(X)), (work.epochs, 1)), axis=1)
        _, costs = jax.block_until_ready(scan(*held, schedule.reshape(work.updates, work.batch)))
        return np.asarray(costs)[-work.batches :].mean()

    return train


def ready_torch():
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_flush_denormal(True)
    return torch


def torch(work, X, y):
    torch = ready_torch()
    nn = torch.nn
    X, y, start = torch.as_tensor(X), torch.as_tensor(y), work.start()

    def train():
        model = nn.Sequential()
        for place, W in enumerate(start):
            layer = nn.utils.skip_init(nn.Linear, *W.shape)
            layer.load_state_dict({"weight": torch.as_tensor(W.T), "bias": torch.zeros(W.shape[1])})
            model.append(layer)
            if place < len(work.dropout):
                model.append(nn.ReLU() if work.activation == "relu" else nn.Tanh())
                model.extend([nn.Dropout(work.dropout[place])] * bool(work.dropout[place]))
        if work.optimizer == "rmsprop":
            rule = torch.optim.RMSprop(model.parameters(), LEARNING_RATE)
        elif work.optimizer == "adam":
            rule = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        else:
            rule = torch.optim.SGD(model.parameters(), LEARNING_RATE, 0.9 * (work.optimizer == "momentum"), fused=True)
        for _ in range(work.epochs):
            total = 0.0
            for rows in torch.randperm(len(X)).view(-1, work.batch):
                f, target = model(X[rows]), y[rows]
                cost = (
                    nn.functional.cross_entropy(f, target) if work.classifies else nn.functional.mse_loss(f, target) / 2
                )
                rule.zero_grad()
                cost.backward()
                rule.step()
                total += cost.item()
        return total / work.batches

    return train


def sklearn(work, X, y):
    """It has no dropout, no RMSprop and no way to be given first weights, so its job is a little lighter."""
    from sklearn import neural_network

    warnings.simplefilter("ignore")
    kind = neural_network.MLPClassifier if work.classifies else neural_network.MLPRegressor
    model = kind(hidden_layer_sizes=work.widths[1:-1], activation=work.activation, alpha=0, random_state=0)
    model.set_params(batch_size=work.batch, max_iter=work.epochs, n_iter_no_change=work.epochs)
    model.set_params(solver="adam" if work.optimizer in ("adam", "rmsprop") else "sgd", nesterovs_momentum=False)
    model.set_params(learning_rate_init=LEARNING_RATE, momentum=0.9 if work.optimizer == "momentum" else 0)
    return lambda: model.fit(X, y.ravel()).loss_


def best_update(trainer, work, at_least):
    """The microseconds that an update takes at best, and the last epoch's mean cost."""
    train, costs = trainer(work, *work.examples()), []
    taken = times(lambda: costs.append(float(train())), 1, at_least)
    return min(taken) / work.updates * 1e6, costs[-1]


def time_update(library, work):
    return best_update(globals()[library], Workload(*work), at_least=2)
