"""The package works away from the checkout, templates and data included."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("origin", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_demo_runs_from_an_installed_copy(origin, tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, origin], check=True)
    assert {path.name for path in site.iterdir() if "-info" not in path.name} <= {"symgrad", "bin"}
    script = "import symgrad.cli; print(symgrad.__file__); symgrad.cli.main(['demo'])"
    environment = os.environ | {"PYTHONPATH": str(site), "SYMGRAD_CACHE": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(site))
    assert "accuracy" in printed.lower()
