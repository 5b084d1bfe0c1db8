"""What Windows would do, as far as it can be imitated here."""

import ast
import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from symgrad import cli
from symgrad.files import check_outputs, replacing, write_text

ROOT = Path(__file__).parents[2]
SOURCES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "symgrad").rglob("*.py")}
POSIX = re.compile(
    r"signal\.(SIGKILL|SIGTERM|SIGVTALRM|SIGALRM|SIGHUP|setitimer)|os\.(mkfifo|fork|killpg|geteuid|symlink|sched_\w+)|"
    r"import (resource|fcntl|pty|termios)|get_context\('fork'\)"
)


def test_one_file_knows_the_platform():
    asks = re.compile(r"\b(sys\.platform|os\.name\b|import platform\b|os\.sched_|os\.sysconf)")
    assert len([path for path, text in SOURCES.items() if asks.search(text)]) == 1


def test_the_rest_of_the_compiled_code_calls_only_what_every_system_has():
    elsewhere = "".join(
        text for path, text in SOURCES.items() if "runtime" in path.parts and "sys.platform" not in text
    )
    called = set(re.findall(r'\bcall\(\s*"(\w+)"', elsewhere))
    assert {name for name in called if not name.startswith("Py")} == {"malloc", "free"}


def test_tests_that_need_posix_are_collected_and_skipped_without_it():
    for path in (ROOT / "tests").rglob("test_*.py"):
        text = path.read_text(encoding="utf-8")
        for node in ast.parse(text).body if POSIX.search(text) and path != Path(__file__) else ():
            marks = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
            assert not POSIX.search(marks if hasattr(node, "decorator_list") else ast.unparse(node)), path
            if getattr(node, "name", "").startswith("test_") and POSIX.search(ast.unparse(node)):
                assert "posix" in marks or "skipif" in marks, (path, node.name)


def test_a_formula_is_not_taken_for_a_pattern_of_files(tmp_path, monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    def echo(formula: str):
        seen.append(formula)

    seen, app = [], cli.typer.Typer()
    app.command()(echo)
    (tmp_path / "Appendix").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "application", lambda: app)
    monkeypatch.setattr("typer.core.os", Windows())
    monkeypatch.setattr(sys, "argv", ["symgrad", "A*x"])
    for command in (app, cli.main):
        with pytest.raises(SystemExit):
            command()
    assert seen == ["Appendix", "A*x"]


def refusing(source, target):
    raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))


def test_an_output_that_another_program_holds_is_named(tmp_path, monkeypatch):
    write_text(path := tmp_path / "out.csv", "old")
    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(PermissionError, match="open in another program") as refused:
        write_text(path, "new")
    assert (refused.value.filename, refused.value.filename2) == (str(path), None)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_it_is_refused_before_the_work(tmp_path, monkeypatch):
    (path := tmp_path / "out.csv").touch()
    monkeypatch.setattr(Path, "open", refusing)
    with pytest.raises(ValueError, match=r"out\.csv: it is open in another program"):
        check_outputs([path], [])


def test_an_input_that_fails_during_a_write_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="input"), replacing(tmp_path / "out.csv"):
        (tmp_path / "input").read_bytes()


STRICT = """
import os, sys, warnings
from symgrad.cli import main

def refuse_if_open(event, arguments):
    for path in arguments[: {"os.rename": 2, "os.remove": 1, "shutil.rmtree": 1}.get(event, 0)]:
        for number in os.listdir("/proc/self/fd"):
            if (os.path.realpath(f"/proc/self/fd/{number}") + "/").startswith(os.path.realpath(path) + "/"):
                print("in use:", event, path, file=sys.stderr)

sys.addaudithook(refuse_if_open)
warnings.filterwarnings("error", category=EncodingWarning, module="symgrad")
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as ending:
        assert not ending.code, line
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_commands_name_their_encodings_and_replace_no_open_file(tmp_path):
    rows = "".join(f"{k % 7},{'αβ'[k % 2]},{k % 7 + k % 2 + k % 3 / 10}\n" for k in range(60))
    (tmp_path / "größe.csv").write_text("größe,γ,y\n" + rows, encoding="utf-8")
    small = "größe.csv --target y --hidden 4 --epochs 2 -o model"
    commands = [
        "derive",
        "derive -o page.md",
        f"train {small} --members 1",
        "train größe.csv --target y --epochs 2 -o model --resume",
        "predict model größe.csv",
        *2 * ["predict model größe.csv -o out.csv"],
        f"tune {small} --trials 2 --study study",
    ]
    command = [sys.executable, "-X", "warn_default_encoding", "-c", STRICT, *commands]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "in use" not in done.stderr, done.stderr
    assert "∂" in done.stdout
