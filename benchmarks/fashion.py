"""Test accuracy on Fashion-MNIST of the recipes in docs/examples.md."""

import numpy as np
from datasets import fashion_mnist
from measuring import print_table

import symgrad as sg

SLOWING = {"on_plateau": "reduce", "patience": 15, "reduce_factor": 0.3, "min_learning_rate": 2e-5}
# Each has its dropout rates, from the inputs on, and its options of `fit`.
RECIPES = {
    "Dropout and early stopping": ((0, 0.4, 0.3), {"patience": 5}),
    "Input dropout and a falling rate": ((0.2, 0.2, 0.1), {"epochs": 300, **SLOWING}),
}


def row(name, rates, options):
    layers = [sg.Dense(256, "relu", dropout=rates[1]), sg.Dense(128, "relu", dropout=rates[2]), sg.Dense(10, "softmax")]
    module = sg.compile(sg.Network(784, layers, "cross_entropy", input_dropout=rates[0]))
    (X, y), (X_test, y_test) = fashion_mnist("train"), fashion_mnist("test")
    fits = [module.fit(X, y, batch_size=128, seed=seed, **options) for seed in range(5)]
    scores = [np.mean(module.forward(fit.theta, X_test).argmax(axis=1) == y_test) for fit in fits]
    epochs = np.mean([fit.history["epoch"][-1] for fit in fits])
    return name, f"{epochs:.0f}", f"{np.mean(scores):.4f}", f"{min(scores):.4f} to {max(scores):.4f}"


def main():
    heads = ["Recipe", "Mean epochs", "Mean accuracy", "Range"]
    print_table("Fashion-MNIST", heads, (row(name, *recipe) for name, recipe in RECIPES.items()))


if __name__ == "__main__":
    main()
