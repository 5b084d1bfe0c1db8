"""The cache only ever costs time: when it is damaged, full, shared or over its size."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import symgrad as sg
from symgrad import cache
from symgrad.cache import folder, modules
from symgrad.runtime.sealed import read_sealed, write_sealed

SINE, TANH = (sg.Graph(f"c = sum({name}(x))", {"x": "N"}) for name in ("sin", "tanh"))
X = np.array([1.0, 2.0])


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMGRAD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def afresh(graph):
    """The module as a new process would get it. Each has a code generator of its own."""
    known = sys.modules.copy()
    with pytest.MonkeyPatch.context() as patch:
        for name in known:
            if name.startswith("symgrad_"):
                patch.delitem(sys.modules, name)
        module = sg.compile(graph)
        del sys.modules[module.__name__]
    return module


def is_right(graph, module=None):
    value, grads = (module or afresh(graph)).value_and_grad(x=X)
    expected = (np.sin(X), np.cos(X)) if graph is SINE else (np.tanh(X), np.cosh(X) ** -2)
    return np.allclose(value, expected[0].sum()) and np.allclose(grads["x"], expected[1])


def files(home):
    return {path: path.stat().st_ino for path in sorted(home.rglob("*")) if path.is_file()}


def size(home):
    return sum(path.stat().st_size for path in files(home))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    home = tmp_path_factory.mktemp("filled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYMGRAD_CACHE", str(home))
        assert is_right(SINE) and is_right(TANH)
    return home


@pytest.fixture
def warm(filled, home):
    return shutil.copytree(filled, home)


def zeroed(content):
    return content[: len(content) // 2] + bytes(512) + content[len(content) // 2 + 512 :]


DAMAGE = {
    "emptied": lambda path, own, other: path.write_bytes(b""),
    "halved": lambda path, own, other: path.write_bytes(own[: len(own) // 2]),
    "zeroed": lambda path, own, other: path.write_bytes(zeroed(own)),
    "swapped": lambda path, own, other: path.write_bytes(other),
    "a folder": lambda path, own, other: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_counts_as_missing(tmp_path, damage):
    for name in "ab":
        write_sealed(tmp_path / name, name.encode() * 2000)
    assert read_sealed(tmp_path / "a") == b"a" * 2000
    DAMAGE[damage](tmp_path / "a", (tmp_path / "a").read_bytes(), (tmp_path / "b").read_bytes())
    assert read_sealed(tmp_path / "a") is None


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(warm, damage):
    assert {path.suffix for path in files(warm)} == {".py", ".bytecode", ".code"}
    for kind in (".py", ".bytecode", ".code"):
        paths = [path for path in files(warm) if path.suffix == kind]
        contents = [path.read_bytes() for path in paths]
        for path, own, other in zip(paths, contents, contents[1:] + contents[:1]):
            DAMAGE[damage](path, own, other)
    assert is_right(SINE)
    mended = files(warm)
    if damage != "a folder":
        assert is_right(SINE) and files(warm) == mended
    assert not list(warm.rglob("*.draft"))


@pytest.mark.slow
def test_code_is_made_again_when_what_it_calls_is_gone(warm):
    for path in warm.rglob("*.code"):
        if path.name.count(".") == 1:
            path.unlink()
    assert is_right(TANH)


@pytest.mark.posix
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert read_sealed(tmp_path / "pipe") is None


@pytest.mark.posix
def test_another_users_file_is_neither_loaded_nor_dropped(tmp_path, monkeypatch):
    path = tmp_path / f"symgrad_{'0' * 24}.py"
    write_sealed(path, b"theirs")
    assert not path.stat().st_mode & 0o022
    if os.geteuid() == 0:
        os.chown(path, 4242, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 4343)
    assert read_sealed(path) is None
    folder.trim(tmp_path, 0)
    assert path.exists()


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("sys.version", "3.99"),
        ("numpy.__version__", "9"),
        ("numba.__version__", "9"),
        ("llvmlite.__version__", "9"),
        ("llvmlite.binding.llvm_version_info", (99, 0, 0)),
        ("numba.core.codegen.CPUCodegen.magic_tuple", lambda _: ("x86_64", "another", "")),
    ],
)
def test_code_for_another_processor_or_version_has_another_name(monkeypatch, name, other):
    module = sg.compile(SINE)
    ours = {module.cache_file("f", shared) for shared in (False, True)}
    module.digest_of.cache_clear()
    try:
        monkeypatch.setattr(name, other)
        assert not ours & {module.cache_file("f", shared) for shared in (False, True)}
    finally:
        module.digest_of.cache_clear()


def test_each_python_has_its_own_bytecode(home, monkeypatch):
    for version in (sys.version, "3.99"):
        monkeypatch.setattr(sys, "version", version)
        assert modules.load(f"symgrad_{'0' * 24}", lambda: "answer = 1\n", list).answer == 1
    assert len(list(home.rglob("*.bytecode"))) == 2


def run(script, **environment):
    start = "import numpy as np, symgrad as sg\n"
    command, environment = [sys.executable, "-c", start + script], os.environ | environment
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


VALUE = "print(sg.compile(sg.Graph('c = sin(x) + {}')).value(x=1.0))\n"


@pytest.mark.slow
@pytest.mark.posix
def test_a_limit_on_the_size_of_files(home):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))\n"
    assert float(run(limit + VALUE.format(0)).communicate()[0]) == pytest.approx(np.sin(1))
    assert all(read_sealed(path) for path in files(home))


@pytest.mark.slow
@pytest.mark.parametrize("code", [28, 30])  # no space, and read-only
def test_a_disk_that_refuses(home, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "replace", refuse)
    assert is_right(SINE) and not files(home)


@pytest.mark.slow
def test_a_user_with_no_home_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.delenv("SYMGRAD_CACHE")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: Path("~/.cache/symgrad"))
    assert is_right(SINE) and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_processes_drop_each_others_modules_as_they_run(home):
    processes = [run(VALUE.format(k) + VALUE.format(1 - k), SYMGRAD_CACHE_MB="0.4") for k in (0, 1)]
    for k, process in enumerate(processes):
        assert list(map(float, process.communicate()[0].split())) == pytest.approx(np.sin(1) + np.array([k, 1 - k]))
    assert size(home) <= 1.1 * 0.4e6


@pytest.mark.slow
def test_a_dropped_module_goes_on_compiling(home):
    module = afresh(SINE)
    shutil.rmtree(home)
    assert is_right(SINE, module)
    assert module.hessian(x=X)["x"]["x"] == pytest.approx(np.diag(-np.sin(X)))
    compiled = files(home)
    assert is_right(SINE)
    assert {path for path in files(home) if path.suffix == ".code"} <= compiled.keys()


@pytest.mark.slow
def test_a_file_that_is_written_over_after_its_import_keeps_its_own_code(tmp_path):
    def imported(graph):
        (tmp_path / "own.py").write_text(cache.source(graph), encoding="utf-8")
        module = type(sys)("own")
        module.__file__ = str(tmp_path / "own.py")
        exec(cache.source(graph), vars(module))
        return module

    first, second = imported(SINE), imported(TANH)
    assert is_right(SINE, first) and is_right(TANH, second)


@pytest.mark.slow
@pytest.mark.parametrize(("used", "dropped"), [(SINE, TANH), (TANH, SINE)])
def test_the_least_recently_used_module_goes_with_its_code(warm, used, dropped):
    gone, kept = afresh(dropped).__name__, afresh(used).__name__
    for path in files(warm):
        os.utime(path, (1, 1) if path.name.startswith((gone, kept)) else None)
    before = files(warm)
    assert is_right(used) and files(warm) == before
    assert folder.trim(warm, size(warm) - 1) == size(warm)
    assert files(warm).keys() == {path for path in before if not path.name.startswith(gone)}


def test_the_cache_keeps_to_its_size_and_to_its_own_files(home):
    key = "symgrad_" + "a" * 24
    theirs = [home / name for name in ("notes.py", "symgrad_mine.py", f"{key}.py.bak", f"mine/{key}.py", "x.code")]
    earlier = [home / f"{key}.lock", home / f"__pycache__/{key}.cpython-311.pyc"]
    for path in theirs + earlier:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x")
        os.utime(path, (1, 1))
    keep, rng = partial(folder.keep, home, 20_000), np.random.default_rng(0)
    for number in range(60):
        keep(home / f"symgrad_{number:024x}.py", bytes(int(rng.integers(3000))))
        assert size(home) <= 20_000 + len(theirs)
    assert size(home) > 15_000
    assert all(path.exists() for path in theirs) and not any(path.exists() for path in earlier)


@pytest.mark.parametrize("text", ["big", "-1", "nan"])
def test_a_bad_limit_is_named(monkeypatch, text):
    monkeypatch.setenv("SYMGRAD_CACHE_MB", text)
    with pytest.raises(ValueError, match="SYMGRAD_CACHE_MB"):
        afresh(SINE)
