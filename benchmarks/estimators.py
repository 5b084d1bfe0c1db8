"""NetRegressor and NetClassifier beside scikit-learn's MLPs, and their default threads within a grid search.

Both sides make the same number of Adam updates to the same network, on the same float32 rows, with no early stopping.
Ours also standardises. Each time is the best of several, taken in turn, with the compiled code already loaded.
"""

import argparse
import statistics
import timeit
import warnings
from functools import partial

import numpy as np
from measuring import CORES, elsewhere, in_turns, print_table, timed
from races import Lead
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor

from symgrad.estimators import NetClassifier, NetRegressor

# Rows, inputs, hidden layers, classes (None for a regression) and epochs.
WORKLOADS = [
    (263, 19, (50,), None, 200),
    (5000, 8, (64, 64), None, 10),
    (5000, 20, (100,), 2, 10),
    (5000, 54, (128, 64), 7, 10),
]


def examples(rows, inputs, classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, inputs), np.float32)
    scores = np.tanh(X @ rng.normal(0, inputs**-0.5, (inputs, classes or 1))) + rng.normal(0, 0.3, (rows, classes or 1))
    return X, scores.argmax(axis=1) if classes else scores[:, 0].astype(np.float32)


def beside_mlp(rows, inputs, hidden, classes, epochs, repeats):
    """`fit` at batch 32, and `predict` on one row."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y = examples(rows, inputs, classes)
    ours = (NetClassifier if classes else NetRegressor)(hidden, epochs=epochs, validation=0, random_state=0)
    theirs = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=hidden, batch_size=32, max_iter=epochs, n_iter_no_change=epochs, alpha=0, random_state=0
    )

    def cells(calls, number, unit):
        for call in calls:
            call()
        best = in_turns(lambda call: timeit.timeit(call, number=number) / number / unit, calls, repeats)
        return *best, Lead(*best)

    fit = cells([partial(model.fit, X, y) for model in (ours, theirs)], 1, 1e-3)
    assert ours.n_iter_ == theirs.n_iter_ == epochs
    predict = cells([partial(model.predict, X[:1]) for model in (ours, theirs)], 500, 1e-6)
    name = "-".join(map(str, [inputs, *hidden, ours.network_.layers[-1].units]))
    return f"{type(ours).__name__} {name}", epochs * -(-rows // 32), *fit, *predict


def grid_search(jobs, repeats):
    """Twelve fits, of a network that takes two threads when it is alone.

    The median counts, since the best would hide threads that only sometimes fight for a core.
    """
    X, y = examples(15_360, 54, 7)

    def search(threads):
        model = NetClassifier((256, 256), batch_size=256, epochs=10, validation=0, random_state=0, threads=threads)
        grid = {"learning_rate": [3e-4, 1e-3, 3e-3, 1e-2]}
        return GridSearchCV(model, grid, cv=3, n_jobs=jobs, refit=False, error_score="raise").fit(X, y)

    search(None)  # starts the workers, which load the module
    default, single = in_turns(lambda threads: timed(search, threads)[0], (None, 1), repeats, statistics.median)
    return str(jobs), default, single, default / single


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    heads = ["Network", "Updates", "`fit`, ms", "MLP", "Lead", "`predict` of one row, µs", "MLP", "Lead"]
    print_table("Beside the MLPs", heads, (elsewhere(beside_mlp, *workload, repeats) for workload in WORKLOADS))
    heads = ["`n_jobs`", "Default threads, s", "`threads=1`, s", "Ratio"]
    rows = (elsewhere(grid_search, jobs, repeats) for jobs in (-1, 1))
    print_table(f"`GridSearchCV`: 12 fits of 54-256-256-7 at batch 256, on {len(CORES)} cores", heads, rows)


if __name__ == "__main__":
    main()
