"""Test R² of the ISLP lab's recurrent network for the New York Stock Exchange's trading volume, over ten seeds."""

import argparse
import time

import numpy as np
from datasets import nyse
from measuring import print_table

import symgrad as sg

NETWORK = sg.Network((5, 3), [sg.RNN(12, dropout=0.1), sg.Dense(1)], "squared")
RECIPE = {"optimizer": "rmsprop", "learning_rate": 0.001, "batch_size": 64, "validation": 0, "progress": False}


def r_squared(f, y):
    return 1 - np.mean((f.ravel() - y) ** 2) / y.var()


def least_squares(X, y, X_test):
    A, A_test = (np.column_stack([np.ones(len(part)), part.reshape(len(part), -1)]) for part in (X, X_test))
    return A_test @ np.linalg.lstsq(A, y, rcond=None)[0]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=200)
    options = parser.parse_args(arguments)
    (X, y), (X_test, y_test), module = nyse("train"), nyse("test"), sg.compile(NETWORK)
    module.fit(X, y, epochs=1, **RECIPE)  # compiles
    began = time.perf_counter()
    fits = [module.fit(X, y, epochs=options.epochs, seed=seed, **RECIPE) for seed in range(10)]
    seconds = (time.perf_counter() - began) / len(fits)
    scores = [r_squared(module.forward(fit.theta, X_test), y_test) for fit in fits]
    rows = [
        ("`RNN(12)`, seeds 0 to 9", f"{np.median(scores):.4f}", f"{min(scores):.4f} to {max(scores):.4f}", seconds),
        ("Least squares", f"{r_squared(least_squares(X, y, X_test), y_test):.4f}", "", ""),
    ]
    print_table("NYSE", ["Model", "Median test R²", "Range", "Seconds a fit"], rows)


if __name__ == "__main__":
    main()
