"""Imports point one way, and a command loads only what it needs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_layers():
    script = "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(no_cache=True))"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"sympy", "numba", "numpy"}), (["derive"], {"numba"}), (["derive", "--format", "html"], {"numba"})],
)
def test_start_up(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "symgrad", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not unwanted & imported


def test_formulas_print_in_any_locale():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "∂R_i/∂β_k".encode() in subprocess.check_output([sys.executable, "-m", "symgrad", "derive"], env=environment)
