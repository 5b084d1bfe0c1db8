"""No command replaces its own input, or a good model with one that is not trained."""

import inspect
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from commands import status_of

from symgrad.cli import application
from symgrad.language import sources
from symgrad.models.files import load_model
from symgrad.models.stacks import stack
from symgrad.tables.training import members

DATA = Path(__file__).parents[1] / "data"
TRAIN = "train rows.csv -t Salary --hidden 4 --epochs 5"
# In each, {} is another spelling of the file that is named first.
CLASHES = [
    ("net.toml", "derive net.toml -o {}"),
    ("model", "derive {} -o model"),
    ("net.toml", "generate net.toml -o {}"),
    ("model", "export model -o {}"),
    ("model", "predict model rows.csv -o {}"),
    ("rows.csv", "predict model {} -o rows.csv"),
    *(
        (file, f"{command} rows.csv -t Salary {options}")
        for command in ("train", "tune")
        for file, options in [
            ("rows.csv", "-o {}"),
            ("rows.csv", "--plot {}"),
            ("more.csv", "--test more.csv -o {}"),
            ("more.csv", "--validation more.csv -o {}"),
            ("model", "--model model -o {}"),
            ("model", "-o model --plot {}"),
        ]
    ),
    ("net.toml", "train rows.csv -t Salary --resume -o model --model net.toml --plot {}"),
    ("net.toml", "tune rows.csv -t Salary --space net.toml --toml {}"),
    ("model", "tune rows.csv -t Salary -o model --study {}"),
    ("study.lock", "tune {} -t Salary --study study"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("rows.csv", "more.csv", "study.lock"):
        shutil.copy(DATA / "Hitters.csv", name)
    shutil.copy(DATA / "version1-table.safetensors", "model")
    Path("net.toml").write_text(sources.to_toml(stack(19, 4)))


def status(command):
    return status_of(*command.split() if isinstance(command, str) else command)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.posix
@pytest.mark.parametrize(("file", "command"), CLASHES)
def test_no_output_replaces_an_input(file, command, capsys):
    os.symlink(file, "soft.png")
    os.link(file, "hard.png")
    os.symlink(".", "here")
    before = contents()
    for spelling in (file, "soft.png", "hard.png", f"here/{file}", f"../{Path.cwd().name}/{file}"):
        assert status(command.format(spelling)) == 2
        assert "uses that file for something else" in capsys.readouterr().err
    assert contents() == before


def test_every_command_that_writes_is_among_the_clashes():
    commands = application().registered_commands
    writers = {each.name for each in commands if "output" in inspect.signature(each.callback).parameters}
    assert writers == {command.split()[0] for _, command in CLASHES}


def test_a_model_is_known_through_spaces_and_a_preset_is_no_file():
    assert status(["derive", " net.toml ", "-o", "net.toml"]) == 2
    assert status("derive mlpr -o mlpr") == 0


def test_a_read_only_file_is_not_replaced(monkeypatch, capsys):
    # Root may write to anything.
    monkeypatch.setattr(os, "access", lambda path, mode: (Path(path).name, mode) != ("model", os.W_OK))
    assert status(f"{TRAIN} -o model") == 2
    assert "it is read-only" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["model", "new"])
def test_ctrl_c_while_train_compiles_writes_nothing(output, monkeypatch):
    def compiling(model, y, seed):
        generated = sys.modules[type(model.module).__module__]
        monkeypatch.setattr(generated, "training_loop", lambda: signal.raise_signal(signal.SIGINT))
        return {"seed": seed}

    before = contents()
    monkeypatch.setattr(members, "start", compiling)
    assert status(f"{TRAIN} -o {output} --members 1") == 130
    assert contents() == before


def test_a_run_that_is_cut_short_is_saved_beside_the_old_model(monkeypatch, capsys):
    before = contents()
    monkeypatch.setattr(members, "start", lambda *given: {"callback": lambda _: signal.raise_signal(signal.SIGINT)})
    for name in ("model.interrupted", "model.interrupted2"):
        assert status(f"{TRAIN} -o model --members 1") == 130
        assert f"--resume -o {name}\n" in capsys.readouterr().err
    assert before.items() < contents().items()
    assert status(f"{TRAIN} --resume -o model.interrupted") == 0
    assert load_model("model.interrupted").fit.history["epoch"][-1] == 6
