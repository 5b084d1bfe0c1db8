"""Whole processes: a script that imports, fits the Hitters network for 50 epochs and predicts."""

import subprocess
import sys
from pathlib import Path

from measuring import environment, from_empty_cache, print_table, times

TABLE = Path(__file__).parent.parent / "tests" / "data" / "Hitters.csv"
LOAD = f"""
import csv, numpy as np
rows = [row for row in csv.DictReader(open({str(TABLE)!r})) if row["Salary"]]
y = np.array([float(row.pop("Salary")) for row in rows])
X = np.array([[float(cell) if cell[0].isdigit() else cell in "NW" for cell in row.values()] for row in rows])
"""
OURS = """
import symgrad as sg
module = sg.compile(sg.Network(19, [sg.Dense(50, "relu", dropout=0.4), sg.Dense(1)], "squared"))
module.forward(module.fit(X, y, epochs=50, optimizer="rmsprop", learning_rate=0.01, validation=0).theta, X)
"""
THEIRS = """
from sklearn.neural_network import MLPRegressor
MLPRegressor(hidden_layer_sizes=[50], batch_size=32, max_iter=50, n_iter_no_change=50).fit(X, y).predict(X)
"""


def run(*arguments, **settings):
    subprocess.run([sys.executable, *arguments], env=environment(**settings), check=True, capture_output=True)


def main():
    peer = min(times(lambda: run("-c", LOAD + THEIRS), 4))
    cases = {
        "symgrad, warm cache": lambda: run("-c", LOAD + OURS),
        "symgrad, empty cache": lambda: from_empty_cache(run, "-c", LOAD + OURS),
        "`symgrad --help`": lambda: run("-m", "symgrad", "--help"),
        "`symgrad derive`": lambda: run("-m", "symgrad", "derive"),
    }
    ours = ((name, min(times(case, 4))) for name, case in cases.items())
    rows = ((name, seconds, f"{seconds / peer:.2f}×") for name, seconds in [("scikit-learn", peer), *ours])
    print_table("The whole process", ["Script", "Seconds", "Against scikit-learn"], rows)


if __name__ == "__main__":
    main()
