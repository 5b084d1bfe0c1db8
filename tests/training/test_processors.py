"""The same comparisons, compiled for narrower processors and with Numba's bounds checks."""

import os
import platform
import subprocess
import sys

import pytest
from training.support import ROOT

TESTS = ["test_shapes.py", "test_architectures.py::test_every_float32_width_to_70_and_beyond_a_block"]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["NUMBA_CPU_NAME=haswell", "NUMBA_CPU_NAME=generic", "NUMBA_BOUNDSCHECK=1"])
def test_the_reference_is_followed_with(setting, tmp_path):
    name, value = setting.split("=")
    if value == "haswell" and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("needs an x86 processor")
    tests = TESTS if name == "NUMBA_CPU_NAME" else ["test_techniques.py"]
    # A cache of its own, because Numba's does not record whether bounds were checked.
    environment = {**os.environ, name: value, "SYMGRAD_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-qx", "-m", "", "-p", "no:cacheprovider", *tests]
    result = subprocess.run(command, cwd=ROOT / "tests" / "training", env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
