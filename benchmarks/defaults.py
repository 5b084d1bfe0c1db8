"""How well `symgrad train` does with no options, beside scikit-learn's MLP and the linear baseline.

All three get the same encoded, standardised inputs and the same test rows. MLPRegressor gets a standardised target
too. The defaults were chosen on other tables than these, apart from the first three.
The ISLP tables are included if that package is there: pip install --no-deps ISLP
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from symgrad.tables.encoding import dataset
from symgrad.tables.options import TableOptions
from symgrad.tables.training import choices, fitting, problem, report, scores

ROOT = Path(__file__).parents[1]
# Each table's target, and the columns that would give it away.
ISLP = {
    "Auto": ("mpg", ["name"]),
    "Bikeshare": ("bikers", ["casual", "registered"]),
    "Boston": ("medv", []),
    "Caravan": ("Purchase", []),
    "Carseats": ("Sales", []),
    "College": ("Outstate", []),
    "Credit": ("Balance", []),
    "OJ": ("Purchase", []),
    "Wage": ("wage", ["logwage"]),
}


def tuned_on() -> Iterator[tuple[str, dataset.Dataset]]:
    yield "Hitters", dataset.load(ROOT / "tests/data/Hitters.csv", "Salary")
    yield "penguins", dataset.load(ROOT / "symgrad/data/penguins.csv", "species")
    yield "Default", dataset.load(ROOT / "tests/data/Default.csv", "default")


def unseen(folder: Path) -> Iterator[tuple[str, dataset.Dataset]]:
    bundled = ["iris", "wine", "breast_cancer", "digits", "diabetes"]
    arrays = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in bundled}
    arrays |= {
        "make_friedman1": datasets.make_friedman1(2000, noise=1, random_state=0),
        "make_regression": datasets.make_regression(1000, 20, noise=30, random_state=0),
        "make_moons": datasets.make_moons(500, noise=0.25, random_state=0),
        "make_classification": datasets.make_classification(5000, 30, n_informative=10, n_classes=4, random_state=0),
        "make_hastie_10_2": datasets.make_hastie_10_2(12000, random_state=0),
    }
    for name, (X, y) in arrays.items():
        header = ",".join([*(f"v{j}" for j in range(X.shape[1])), "y"])
        np.savetxt(folder / "table.csv", np.column_stack([X, y]), "%.10g", ",", header=header, comments="")
        yield name, dataset.load(folder / "table.csv", "y")
    if (package := find_spec("ISLP")) and package.origin:
        for name, (target, ignore) in ISLP.items():
            path = Path(package.origin).parent / "data" / f"{name}.csv"
            yield name, dataset.load(path, target, TableOptions(ignore=ignore))


def mlp(posed: problem.Problem, seed: int) -> scores.Metrics:
    X, y = posed.X, posed.y
    if posed.classes:
        predicted = MLPClassifier(random_state=seed).fit(X, y).predict_proba(posed.X_test)
    else:
        fitted = MLPRegressor(random_state=seed).fit(X, (y - y.mean()) / y.std())
        predicted = fitted.predict(posed.X_test) * y.std() + y.mean()
    return scores.metrics(posed.y_test, predicted)


def row(name: str, data: dataset.Dataset, seeds: int) -> str:
    runs = []
    for seed in range(seeds):
        posed = problem.of(data, "0.2", seed)
        result = report.summary(posed, fitting.train(posed, choices.network(posed), choices.fit(posed)))
        runs.append((result["metrics"], mlp(posed, seed), result["baseline"]))
    metric = "log_loss" if posed.classes else "rmse"
    errors = np.array([[each[metric] for each in run] for run in runs])
    ours, theirs, linear = errors.mean(axis=0)
    spread = np.std(errors[:, 0] - errors[:, 1], ddof=1) / seeds**0.5 / theirs
    cells = [name, f"{len(data):,}", f"{ours:.4g}", f"{theirs:.4g}", f"{linear:.4g}"]
    cells.append(f"{ours / theirs:.2f} ± {spread:.2f}")
    cells += [f"{np.mean([run[k]['accuracy'] for run in runs]):.3f}" if posed.classes else "" for k in (0, 1)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="for each table; the first three get thrice as many")
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Table | Rows | symgrad | MLP | Linear | symgrad / MLP | Accuracy | MLP's accuracy |")
    print("|---|---|---|---|---|---|---|---|")
    for name, data in tuned_on():
        print(row(name, data, 3 * seeds), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in unseen(Path(folder)):
            print(row(name, data, seeds), flush=True)


if __name__ == "__main__":
    main()
