"""The convolutional network of docs/examples.md on Fashion-MNIST, beside the same in PyTorch."""

import argparse
import math

import numpy as np
from contestants import ready_torch
from datasets import fashion_mnist
from layered_contestants import predictor, torch_logits
from measuring import elsewhere, print_table, timed

import symgrad as sg

NETWORK = sg.Network(
    (28, 28, 1),
    [
        sg.Conv(32, 3, "relu", padding="same"),
        sg.MaxPool(2),
        sg.Conv(64, 3, "relu", padding="same"),
        sg.MaxPool(2, dropout=0.25),
        sg.Dense(128, "relu", dropout=0.25),
        sg.Dense(10, "softmax"),
    ],
    "cross_entropy",
)
EPOCHS, BATCH, RATE, DECAY = 14, 128, 3e-3, 0.05


def images(part, rows):
    """Standardised by the training pixels' mean and standard deviation."""
    X, y = fashion_mnist(part)
    return (X[:rows].reshape(-1, 28, 28, 1) - 0.286) / 0.353, y[:rows]


def with_symgrad(module, X, y, epochs, seed):
    recipe = {"optimizer": "adamw", "learning_rate": RATE, "weight_decay": DECAY, "schedule": "cosine"}
    fit = module.fit(X, y, epochs=epochs, batch_size=BATCH, validation=0, seed=seed, progress=False, **recipe)
    return module.unpack(fit.theta)


def with_torch(module, X, y, epochs, seed):
    """From symgrad's first weights."""
    torch = ready_torch()
    torch.manual_seed(seed)
    X, y, start = torch.as_tensor(X), torch.as_tensor(y), module.unpack(module.init(seed))
    named = {name: torch.tensor(np.ascontiguousarray(w), requires_grad=True) for name, w in start.items()}
    rule = torch.optim.AdamW(named.values(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(rule, epochs * math.ceil(len(X) / BATCH))
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(BATCH):
            rule.zero_grad()
            torch.nn.functional.cross_entropy(torch_logits(NETWORK, named, X[rows], training=True), y[rows]).backward()
            rule.step()
            schedule.step()
    return {name: w.detach().numpy() for name, w in named.items()}


def trained(library, epochs, seed, rows):
    """The test accuracy, and the seconds of training after a short run that compiles and warms up."""
    module, train = sg.compile(NETWORK), {"symgrad": with_symgrad, "torch": with_torch}[library]
    (X, y), (X_test, y_test) = images("train", rows), images("test", rows)
    train(module, X[: 2 * BATCH], y[: 2 * BATCH], 1, seed)
    seconds, named = timed(train, module, X, y, epochs, seed)
    predict = predictor(library, NETWORK, named)
    f = np.concatenate([predict(part) for part in np.array_split(X_test, 40)])
    return f"{np.mean(f.argmax(axis=1) == y_test):.4f}", seconds


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", default="symgrad,torch")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    parser.add_argument("--rows", type=int, help="use only this many, for a quick trial")
    options = parser.parse_args(arguments)
    rows = (
        (library.replace("torch", "PyTorch"), seed, *elsewhere(trained, library, options.epochs, seed, options.rows))
        for library in options.libraries.split(",")
        for seed in range(options.seeds)
    )
    print_table(f"Fashion-MNIST in {options.epochs} epochs", ["Library", "Seed", "Test accuracy", "Seconds"], rows)


if __name__ == "__main__":
    main()
