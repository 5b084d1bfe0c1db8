"""The speed of `symgrad tune`: beside Optuna driving scikit-learn's MLP, and on two workers against one."""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from measuring import elsewhere, environment, print_table, timed

DEFAULT = Path(__file__).parents[1] / "tests/data/Default.csv"


def scikit_learn(path, space, trials, seed, early_stopping):
    """The test log loss after the nearest search that MLPClassifier allows: it has no dropout, lasso or noise."""
    import optuna
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split
    from sklearn.neural_network import MLPClassifier

    def network(trial):
        depth = trial.suggest_int("layers", *space["layers"])
        batch = trial.suggest_int("batch_size", *space["batch_size"], log=True)
        return MLPClassifier(
            [trial.suggest_int(f"units{k}", *space["units"], log=True) for k in range(depth)],
            alpha=2 * batch * trial.suggest_float("ridge", space["ridge"][1] / 1e6, space["ridge"][1], log=True),
            batch_size=batch,
            learning_rate_init=trial.suggest_float("learning_rate", *space["learning_rate"], log=True),
            early_stopping=early_stopping,
            random_state=seed,
        )

    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    data = np.load(path)
    X, X_held, y, y_held = train_test_split(data["X"], data["y"], test_size=0.2, stratify=data["y"], random_state=seed)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: log_loss(y_held, network(trial).fit(X, y).predict_proba(X_held)), trials)
    best = network(study.best_trial).fit(data["X"], data["y"])
    return log_loss(data["y_test"], best.predict_proba(data["X_test"]))


def ours(trials, seed, *more):
    options = ["--target", "default", "--trials", str(trials), "--seed", str(seed), "--json", *more]
    command = [sys.executable, "-m", "symgrad", "tune", DEFAULT, *options]
    done = subprocess.run(command, env=environment(), capture_output=True, check=True)
    return json.loads(done.stdout)["metrics"]["log_loss"]


def against_scikit_learn(folder, trials, seeds):
    """Whole processes. The peer is spared reading the table: it gets our training and test rows as arrays."""
    from symgrad.tables.options import TableOptions
    from symgrad.tables.training import problem
    from symgrad.tuning import space

    runs = []
    for seed in range(seeds):
        searches = [(ours, trials, seed), (ours, trials, seed, "--members", "1")]
        for search in searches:
            timed(*search)  # fills the cache: each seed may meet networks of its own
        posed, path = problem.prepare(DEFAULT, "default", TableOptions(seed=seed)), str(folder / "rows.npz")
        np.savez(path, X=posed.X, y=posed.y, X_test=posed.X_test, y_test=posed.y_test)
        job = scikit_learn, path, space.default(len(posed.X)), trials, seed
        runs.append([timed(*search) for search in (*searches, (elsewhere, *job, False), (elsewhere, *job, True))])
    means = np.mean(runs, axis=0)
    names = ["symgrad tune", "the same, with --members 1", "Optuna and MLP", "the same, with early_stopping"]
    for name, (seconds, loss) in zip(names, means):
        yield name, seconds, f"{seconds / means[0, 0]:.1f}×", f"{seconds / means[1, 0]:.1f}×", f"{loss:.4f}"


def trials_a_minute(count, on_dask, trials):
    """The search alone, from its first trial to its last. Its trials are all alike, so none is pruned."""
    import optuna
    from distributed import LocalCluster

    from symgrad.tuning import arrays, space
    from symgrad.tuning.cluster import Cluster
    from symgrad.tuning.scoring import Scorer
    from symgrad.tuning.trials import Search
    from symgrad.tuning.workers import Threads

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    X = np.random.default_rng(0).standard_normal((40_000, 40), np.float32)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    start = arrays.start_of(X, y, test=0, hidden=(256, 256), bins=0, epochs=18, learning_rate=0.002)[0]
    scorer, first, dimensions = Scorer(start.rows), start.first, space.read({"learning_rate": 0.002})
    with ExitStack() as cleanup:
        if on_dask:
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
            cluster = cleanup.enter_context(LocalCluster(n_workers=count, threads_per_worker=1, **local))
        workers = Cluster(scorer, cluster.scheduler_address, None) if on_dask else Threads(scorer, count, count)
        cleanup.callback(workers.close)
        Search(scorer, first, dimensions).run(workers, count, None, lambda: None)  # each worker loads the module
        seconds, _ = timed(Search(scorer, first, dimensions).run, workers, trials, None, lambda: None)
    return 60 * trials / seconds


def scaling(trials):
    for name, on_dask in ("--jobs", False), ("Dask", True):
        one, two = (elsewhere(trials_a_minute, count, on_dask, trials) for count in (1, 2))
        yield name, 60 / one, one, two, f"{two / one:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50, help="on Default; a quarter as many for the workers")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = against_scikit_learn(Path(folder), options.trials, options.seeds)
        heads = ["Search", "Seconds", "Our lead", "With --members 1", "Test log loss"]
        print_table(f"{options.trials} trials on Default", heads, rows)
    heads = ["Workers", "Seconds a trial", "Trials a minute on one", "On two", "Gain"]
    print_table("One-thread workers", heads, scaling(2 * max(1, options.trials // 8)))


if __name__ == "__main__":
    main()
