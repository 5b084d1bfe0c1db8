"""The benchmarks take too long to run here, but their imports must exist, and what runs them must work."""

import ast
import importlib
import os
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
SCRIPTS = sorted(FOLDER.glob("*.py"))
RACE = """
from races import Family, Lead, print_leads
for family in Family:
    print_leads(family, ["", "Lead"], [("near", Lead(2, 4)), ("far", Lead(1, 8))])
"""


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_imports_resolve(script):
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom) and (line := ast.unparse(node)).split()[1].startswith(
            "symgrad"
        ):
            exec(line, {})


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Imports the benchmarks and a test's own scripts, here and in other processes, and forgets them afterwards."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(FOLDER), str(tmp_path)]))
    monkeypatch.setattr(sys, "path", [str(FOLDER), str(tmp_path), *sys.path])
    yield importlib.import_module
    for name in ("timers", *(script.stem for script in SCRIPTS)):
        sys.modules.pop(name, None)


@pytest.mark.posix
def test_a_run_outlasts_a_failure_and_draws_only_from_leads_that_stand(load, monkeypatch, tmp_path, capsys):
    run, results = load("run"), tmp_path / "results"
    monkeypatch.setattr(run, "SCRIPTS", tmp_path)
    (tmp_path / "nyse.py").write_text("raise SystemExit(1)")
    (tmp_path / "graphs.py").write_text(RACE)
    with pytest.raises(SystemExit, match=r"failed: nyse$"):
        run.main(["nyse", "graphs", "--results", str(results), "--pictures", str(tmp_path / "first")])
    assert "mean lead is 4.00×, and the least 2.00×" in (results / "graphs.md").read_text()
    assert load("races").recorded(results)["Hessians"] == {"near": 2, "far": 8}
    assert {path.name for path in (tmp_path / "first").iterdir()} == {"speed.png", "leads.png"}

    (tmp_path / "graphs.py").write_text("")
    run.main(["graphs", "--results", str(results), "--pictures", str(tmp_path / "second")])
    assert "leads.png is not drawn" in capsys.readouterr().out
    assert not list((tmp_path / "second").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="processes are held to their cores")
def test_a_peer_keeps_its_process_and_its_better_time(load, monkeypatch, tmp_path):
    timers = """
import os
def timer(library):
    print("a library's chatter")
    return {"slower": 1, "faster": -1}.get(library, 0) * len(os.sched_getaffinity(0)), os.getpid()
def broken(library):
    raise ValueError
"""
    (tmp_path / "timers.py").write_text(timers)
    measuring, races, timers = map(load, ("measuring", "races", "timers"))
    monkeypatch.setattr(measuring, "SETTLING", 0)
    first, second = (races.race(timers.timer, ["slower", "faster"]) for _ in range(2))
    assert [taken for taken, _ in first] == [0, 1, -len(measuring.CORES)]
    assert first[0] != second[0] and first[1:] == second[1:]
    with pytest.raises(SystemExit):
        races.race(timers.broken, ["slower"])
