"""Threads keep to the limits that users, libraries and containers set. The machine seems to have 16 cores."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import symgrad as sg
from symgrad.cli import application
from symgrad.estimators import NetRegressor, TableRegressor
from symgrad.models.model import Model
from symgrad.runtime.limits import limit_blas
from symgrad.runtime.simd import processor
from symgrad.runtime.simd.processor import cores, cores_in_quota
from symgrad.tables.reading import database

VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
NET = sg.Network("D", [sg.Dense("H", "relu"), sg.Dense(1)], "half_squared")
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(20_000, 64)).astype(np.float32), RNG.normal(size=20_000)


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    if processor.usable_cores() < 16 or processor.fast_cores() < 16:
        pytest.skip("this machine has limits of its own")
    import numba  # noqa: F401 (it refuses a NUMBA_NUM_THREADS that is no number)

    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def started(monkeypatch):
    """The threads that have been started."""
    found, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (found.append(thread), start(thread))[1])
    return found


@pytest.mark.parametrize(
    ("omp", "numba", "expected"),
    [("", "", 16), ("3", "", 3), ("", "5", 5), ("6", "4", 4), (" 4,2", "", 4), ("99", "", 16), ("0", "many", 16)],
)
def test_the_environments_variables(omp, numba, expected, monkeypatch):
    for name, text in zip(VARIABLES, (omp, numba)):
        monkeypatch.setenv(name, text)
    assert cores() == expected


def test_a_limit_outranks_the_variables_but_not_the_cores_and_ends_with_its_block(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with sg.limit_threads(99):
        assert cores() == 16
        with sg.limit_threads(np.int64(3)), sg.limit_threads(None):
            assert cores() == 3
    assert cores() == 2
    for bad in (0, 257, 1.5, True, "2"):
        with pytest.raises(ValueError, match="threads must be a whole number from 1 to 256"), sg.limit_threads(bad):
            pass


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 256),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/a/b", {"a/cpu.max": "350000 100000", "a/b/cpu.max": "800000 100000", "c/cpu.max": "1 1"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "400\n", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("1:cpu:/job\n0::/", {"cpu/job/cpu.cfs_quota_us": "500", "cpu/job/cpu.cfs_period_us": "100"}, 5),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 256),
        ("nonsense", {}, 256),
        (None, {}, 256),
    ],
)
def test_a_cgroups_quota(groups, files, expected, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name in filter(files.get, files):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(files[name])
    monkeypatch.setattr(processor, "cores_in_quota", lambda: cores_in_quota(str(tmp_path)))
    assert processor.cores_in_quota() == expected
    assert cores() == min(expected, 16)


def test_joblibs_threads_get_one_each_and_a_plain_loop_keeps_all(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    for jobs, expected in (2, 1), (1, 8):
        assert joblib.Parallel(jobs, "threading")(joblib.delayed(cores)() for _ in range(2)) == [expected] * 2


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_grid_search_on_all_the_cores_gives_each_fit_one_thread(backend, monkeypatch):
    monkeypatch.undo()
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    search = GridSearchCV(NetRegressor(epochs=1), {"learning_rate": [0.01]}, cv=2, n_jobs=-1, refit=False)
    search.scoring = lambda estimator, X, y: estimator.model_.module.fit.__func__.__globals__["cores"]()
    with joblib.parallel_config(backend):
        assert search.fit(X[:100], Y[:100]).best_score_ == 1


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_duckdb_and_blas():
    with sg.limit_threads(3), database.connected() as connection:
        assert connection.execute("SELECT current_setting('threads')").fetchone() == (3,)

    with threadpool_limits(2, "blas"):
        with limit_blas(1):
            assert blas_threads() <= {1}
        with limit_blas(8):
            assert blas_threads() <= {2}


def test_blas_gets_its_threads_back_from_limits_that_overlap():
    """As those of two threads do, of which the first to begin is the first to end."""
    with threadpool_limits(3, "blas"):
        before = blas_threads()
        with ExitStack() as second, limit_blas(2):
            second.enter_context(limit_blas(1))
        assert blas_threads() == before


def test_a_module_keeps_to_each_kind_of_limit(started, monkeypatch):
    module = sg.compile(NET).bind(D=64, H=100)
    theta = module.init(0)

    def work():
        module.fit(X, Y, epochs=1, batch_size=2000, restarts=2, seed=0)
        module.cost(theta, X, Y)
        return module.forward(theta, X)

    with sg.limit_threads(1):
        alone = work()
    module.forward(theta, X, threads=1)
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        work()
    assert not started
    with sg.limit_threads(2):
        module.fit(X, Y, epochs=1, batch_size=2000, restarts=2, seed=0)
    assert 0 < len(started) <= 2
    started.clear()
    assert np.array_equal(module.forward(theta, X), alone)
    assert started


def test_a_graph_keeps_to_a_limit(started):
    module = sg.compile(sg.Graph("c = sum(tanh(X))", {"X": "N,D"}))
    with sg.limit_threads(1):
        alone = module.value(X=X)
    assert not started
    with sg.limit_threads(3):
        assert module.value(X=X) == alone
    assert len(started) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", [NetRegressor, TableRegressor])
def test_estimators_and_models_predict_on_the_threads_that_they_are_given(kind, started):
    options = {"members": 2, "bins": 0} if kind is TableRegressor else {}
    estimator = kind(epochs=1, threads=1, **options).fit(X[:300], Y[:300])
    estimator.predict(X)
    Model.predict(estimator.model_, X, threads=1)
    assert not started
    estimator.model_.predict(X)
    assert started


@pytest.mark.slow
def test_the_commands_read_train_score_and_predict_within_the_limit(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    table, model, seen = str(tmp_path / "t.csv"), str(tmp_path / "m.model"), []
    np.savetxt(table, X[:200, :3], delimiter=",", header="a,b,y", comments="")
    outputs, connected = Model.outputs, database.connected
    monkeypatch.setattr(Model, "outputs", lambda *a, **k: (seen.append(cores()), outputs(*a, **k))[1])
    monkeypatch.setattr(database, "connected", lambda: (seen.append(cores()), connected())[1])
    quick = [table, "-t", "y", "--members", "2", "--epochs", "2", "--hidden", "8", "-o", model]
    for command in ["train", *quick], ["predict", model, table], ["tune", *quick, "--trials", "2"]:
        seen.clear()
        result = CliRunner().invoke(application(), [*command, "--threads", "3"])
        assert result.exit_code == 0, result.output
        assert len(seen) > 1
        assert max(seen) == 3


def test_no_limit_needs_an_import():
    code = "import sys; from symgrad.runtime.simd.processor import cores; cores(); print(*sys.modules)"
    assert not {"joblib", "threadpoolctl"} & {*subprocess.check_output([sys.executable, "-c", code], text=True).split()}
