"""Test scores of `symgrad tune` beside those of `symgrad train`, both with no options, on the same splits.

The scores are RMSE or log loss. The ISLP tables are included if that package is there: pip install --no-deps ISLP
"""

import argparse
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
from defaults import tuned_on, unseen
from measuring import print_table

from symgrad.tables.training import fitting, problem, scores
from symgrad.tuning import tables


def pair(data, seed):
    """The default's test score, the winner's, and whether the winner is another network."""
    posed = problem.of(data, "0.2", seed)
    findings = tables.search(posed)

    def score(trial):
        model = fitting.train(posed, trial.candidate.network, trial.candidate.training)
        metrics = scores.metrics(posed.y_test, scores.predictions(model, posed.X_test))
        return metrics["log_loss" if posed.classes else "rmse"]

    return score(findings.trials[0]), score(findings.winner), findings.winner.number > 0


def row(name, data, seeds):
    default, tuned, changed = np.array([pair(data, seed) for seed in seeds]).T
    change = tuned - default
    error = change.std(ddof=1) / len(seeds) ** 0.5
    figures = f"{default.mean():.4g}", f"{tuned.mean():.4g}", f"{change.mean():+.2g} ± {error:.2g}"
    return name, f"{len(data):,}", "RMSE" if data.target.classes is None else "log loss", *figures, changed.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="all by default")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10), metavar=("FIRST", "END"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chosen = (each for each in chain(tuned_on(), unseen(Path(folder))) if each[0] in (options.tables or each[:1]))
        heads = ["Table", "Rows", "Score", "train", "tune", "Difference", "New winners"]
        print_table("Tuned against the default", heads, (row(*each, range(*options.seeds)) for each in chosen))


if __name__ == "__main__":
    main()
