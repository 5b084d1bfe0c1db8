import os
import subprocess
import sys

import numpy as np
import pytest

import symgrad as sg
from symgrad.cache import source

PREDICT = """
import sys, numpy as np, symgrad as sg
module = sg.compile(sg.Network(1, [sg.Dense(1, "tanh")], "squared"), dtype="float64")
print(module.forward([2, 0], [[1]])[0, 0], *sorted({"sympy", "jinja2"} & set(sys.modules)))
"""


def start(script, cache, **options):
    environment = os.environ | {"SYMGRAD_CACHE": str(cache)}
    return subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment, text=True, **options
    )


def printed(process):
    words = process.communicate()[0].split()
    assert process.returncode == 0
    return words


@pytest.mark.slow
def test_processes_race_to_fill_the_cache_and_the_next_needs_no_sympy(tmp_path):
    for process in [start(PREDICT, tmp_path) for _ in range(3)]:
        assert float(printed(process)[0]) == pytest.approx(np.tanh(2))
    assert len(list(tmp_path.glob("*.py"))) == 1
    compiled = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.code")}
    value, *imported = printed(start(PREDICT, tmp_path))
    assert (float(value), imported) == (pytest.approx(np.tanh(2)), [])
    assert compiled
    assert compiled == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.code")}


def test_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert float(printed(start(PREDICT, tmp_path / "file" / "cache"))[0]) == pytest.approx(np.tanh(2))


@pytest.mark.slow
def test_two_files_of_one_name_keep_their_own_code(tmp_path):
    for activation in ("tanh", "sin"):
        (tmp_path / activation).mkdir()
        text = source(sg.Network(1, [sg.Dense(1, activation)], "squared"))
        (tmp_path / activation / "net.py").write_text(text, encoding="utf-8")
    script = """
import importlib.util, sys
for folder in {}:
    spec = importlib.util.spec_from_file_location("net", folder + "/net.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    print(module.forward([2, 0], [[1]])[0, 0])
"""
    for folders in (["tanh"], ["sin"], ["tanh", "sin"]):  # each is compiled alone, and then both are loaded
        found = printed(start(script.format(folders), tmp_path, cwd=tmp_path))
        assert list(map(float, found)) == pytest.approx([getattr(np, name)(2) for name in folders])


def test_module_runs_uncached_where_nothing_can_be_written(tmp_path):
    (tmp_path / "net.py").write_text(source(sg.Network(1, [sg.Dense(1, "tanh")], "squared")), encoding="utf-8")
    (tmp_path / "__pycache__").touch()  # a file, which stops even the superuser
    script = f"""
import os
os.environ.update(HOME={str(tmp_path / "__pycache__")!r}, XDG_CACHE_HOME={str(tmp_path / "__pycache__")!r})
import net
print(net.forward([2, 0], [[1]])[0, 0])
"""
    assert float(printed(start(script, tmp_path, cwd=tmp_path))[0]) == pytest.approx(np.tanh(2))


def test_equal_declarations_share_a_module_and_types_do_not():
    net = sg.Network(2, [sg.Dense(3, "tanh"), sg.Dense(1)], "half_squared")
    assert sg.compile(net) is sg.compile("2-3:tanh-1", dtype=np.float32)
    assert sg.compile(net, dtype="float64").init(0).dtype == np.float64
    assert sg.compile(net).init(0).dtype == np.float32


@pytest.mark.parametrize(("model", "dtype", "cause"), [("2-1", "float16", "dtype"), ("islr", None, "any function")])
def test_what_cannot_be_compiled_is_refused(model, dtype, cause):
    with pytest.raises(ValueError, match=cause):
        sg.compile(model, dtype=dtype)
