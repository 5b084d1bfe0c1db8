"""NetRegressor and NetClassifier beside scikit-learn's MLPs: `fit` at batch 32, and `predict` on one row.

Both sides make the same number of Adam updates to the same network, on the same float32 rows, with no early stopping.
Ours also standardises. Each time is the best of several, taken in turn, with the compiled code already loaded.
"""

import os

# Read when BLAS loads, and they can slow it threefold.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import timeit
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from symgrad.estimators import NetClassifier, NetRegressor

# Rows, inputs, hidden layers, classes (None for a regression) and epochs.
WORKLOADS = [
    (263, 19, (50,), None, 200),
    (5000, 8, (64, 64), None, 10),
    (5000, 20, (100,), 2, 10),
    (5000, 54, (128, 64), 7, 10),
]


def best_times(calls: list[Callable[[], object]], number: int, repeats: int) -> np.ndarray:
    for call in calls:
        call()
    return np.min([[timeit.timeit(call, number=number) for call in calls] for _ in range(repeats)], axis=0) / number


def measure(rows: int, inputs: int, hidden: tuple[int, ...], classes: int | None, epochs: int, repeats: int) -> str:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, inputs), np.float32)
    scores = np.tanh(X @ rng.normal(0, inputs**-0.5, (inputs, classes or 1))) + rng.normal(0, 0.3, (rows, classes or 1))
    y = scores.argmax(axis=1) if classes else scores[:, 0].astype(np.float32)
    ours = (NetClassifier if classes else NetRegressor)(hidden, epochs=epochs, validation=0, random_state=0)
    theirs = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=hidden, batch_size=32, max_iter=epochs, n_iter_no_change=epochs, alpha=0, random_state=0
    )
    fit = 1e3 * best_times([partial(model.fit, X, y) for model in (ours, theirs)], 1, repeats)
    assert ours.n_iter_ == theirs.n_iter_ == epochs
    predict = 1e6 * best_times([partial(model.predict, X[:1]) for model in (ours, theirs)], 500, repeats)
    name = "-".join(map(str, [inputs, *hidden, ours.network_.layers[-1].units]))
    cells = [f"{a:.1f} | {b:.1f} | {b / a:.1f}×" for a, b in (fit, predict)]
    return f"| {type(ours).__name__} {name} | {epochs * -(-rows // 32):,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Network | Updates | `fit`, ms | MLP | Lead | `predict` of one row, µs | MLP | Lead |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for workload in WORKLOADS:
        print(measure(*workload, repeats), flush=True)


if __name__ == "__main__":
    main()
