"""The command as a real process: interrupted, killed, and on a Dask cluster of the test's own."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import optuna
import pytest
from distributed import Client
from optuna.storages.journal import JournalFileBackend

pytestmark = pytest.mark.slow

HITTERS = Path(__file__).parents[1] / "data" / "Hitters.csv"
TUNE = ["symgrad", "tune", HITTERS, "--target", "Salary", "--hidden", "32,32", "--json"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def start(tmp_path):
    """Runs a Python module, until the test ends at the latest."""
    with ExitStack() as stack:

        def started(*arguments, cwd=tmp_path, **options):
            process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=cwd, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


def until(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def kept(path):
    study = optuna.load_study(
        study_name="symgrad", storage=optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    )
    return {trial.user_attrs["number"]: trial.value for trial in study.trials}


def trials_of(process):
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    return json.loads(out)["search"]["trials"]


@pytest.mark.posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_the_same_command_goes_on(start, tmp_path, ending):
    study, command = tmp_path / "study", [*TUNE, "--trials", 60, "--study", "study", "-o", "model"]
    first = start(*command, **PIPES)
    until(lambda: lines(study) >= 8, first)
    first.send_signal(getattr(signal, ending))
    err = first.communicate(timeout=60)[1]
    if ending == "SIGINT":
        assert first.returncode == 130
        assert "the same command goes on" in err
        assert "Traceback" not in err
    before = kept(study)
    assert 6 <= len(before) < 60
    assert not (tmp_path / "model").exists()

    trials = trials_of(start(*command, **PIPES))
    assert [trial["number"] for trial in trials] == list(range(60))
    assert {number: trials[number]["score"] for number in before} == before
    assert lines(study) == 2 + 60
    assert (tmp_path / "model").exists()


@pytest.fixture
def cluster(start, tmp_path):
    """The scheduler's address, its process, and two one-thread workers, each in a folder of its own."""
    contact = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", contact)
    until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"), scheduler)
    address, workers = json.loads(contact.read_text())["address"], []
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        options = "--nthreads", 1, "--no-nanny", "--name", name, "--local-directory", folder
        workers.append(start("dask", "worker", address, *LOOPBACK, *options, cwd=folder))
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client, scheduler, workers


def test_a_cluster_finishes_without_one_of_its_workers(cluster, start, tmp_path):
    client, _, workers = cluster
    search = start(*TUNE, "--trials", 40, "--study", "study", "--scheduler", client.scheduler.address, **PIPES)

    def of_each_worker(question):
        return list(client.run(question).values())

    until(lambda: lines(tmp_path / "study") >= 8, search)
    until(lambda: all(of_each_worker(lambda dask_worker: dask_worker.state.executed_count)), search)
    workers[0].kill()
    assert len(kept(tmp_path / "study")) < 40

    trials = trials_of(search)
    assert [trial["number"] for trial in trials] == list(range(40))
    assert {trial["state"] for trial in trials} == {"complete", "pruned"}
    assert of_each_worker(lambda dask_worker: [name for name in dask_worker.plugins if "symgrad" in name]) == [[]]
    assert trials[0]["score"] == trials_of(start(*TUNE, "--trials", 1, **PIPES))[0]["score"]


@pytest.mark.posix
def test_sigterm_takes_the_rows_off_the_cluster(cluster, start, tmp_path):
    client = cluster[0]
    search = start(*TUNE, "--trials", 500, "--study", "study", "--scheduler", client.scheduler.address, **PIPES)

    def copies():
        held = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        held = [*held, client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))]
        return sum("symgrad" in name for names in held for name in names)

    until(lambda: lines(tmp_path / "study") >= 3, search)
    assert copies() == 3
    search.terminate()
    assert "Traceback" not in search.communicate(timeout=60)[1]
    assert (search.returncode, copies()) == (-signal.SIGTERM, 0)


def test_the_recipe_in_the_docs_never_listens_on_every_interface():
    text = (Path(__file__).parents[2] / "docs/tuning.md").read_text(encoding="utf-8")
    commands = [line for line in text.splitlines() if line.startswith("dask ")]
    assert commands
    assert all("--host 10." in line and "--dashboard-address 127.0.0.1:0" in line for line in commands)


def test_losing_the_scheduler_is_an_error_that_keeps_the_study(cluster, start, tmp_path):
    client, scheduler, _ = cluster
    search = start(*TUNE, "--trials", 500, "--study", "study", "--scheduler", client.scheduler.address, **PIPES)
    client.close()
    until(lambda: lines(tmp_path / "study") >= 4, search)
    scheduler.kill()
    err = search.communicate(timeout=120)[1]
    assert search.returncode == 2
    assert err.endswith("lost the Dask scheduler\n"), err
    assert "Traceback" not in err, err
    assert len(kept(tmp_path / "study")) >= 2


def test_an_address_without_a_scheduler(start):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening, so connections are refused
        search = start(*TUNE, "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}", **PIPES)
        err = search.communicate(timeout=120)[1]
    assert search.returncode == 2
    assert "cannot reach a Dask scheduler" in err
    assert "Traceback" not in err


def test_a_result_that_is_cut_off_on_its_way_counts_as_a_lost_scheduler():
    from unittest.mock import Mock

    from distributed.comm import CommClosedError

    from symgrad.tuning.cluster import Cluster

    task = Mock(result=Mock(side_effect=CommClosedError("reset by peer")), cancelled=lambda: False)
    task.add_done_callback = lambda relay: relay(task)
    cluster = object.__new__(Cluster)
    cluster.name, cluster.client = "rows", Mock(status="running", submit=Mock(return_value=task))
    with pytest.raises(ConnectionError, match="lost the Dask scheduler"):
        cluster.submit(None, [], None).result()
