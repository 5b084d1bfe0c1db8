"""The same comparisons, compiled for narrower processors."""

import os
import platform
import subprocess
import sys

import pytest
from training.support import ROOT

TESTS = [
    "test_shapes.py",
    "test_architectures.py::test_every_float32_width_to_70_and_beyond_a_block",
    "test_layers.py::test_a_whole_fit_matches_the_reference",
    "test_layers.py::test_random_fits_match_the_reference",
    "../graphs/test_sizes.py",
]


@pytest.mark.slow
@pytest.mark.parametrize("processor", ["haswell", "generic"])
def test_the_reference_is_followed_on(processor):
    if processor == "haswell" and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("needs an x86 processor")
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "+avx2,+fma" * (processor == "haswell"),
    }
    command = [sys.executable, "-m", "pytest", "-qx", "-m", "", "-p", "no:cacheprovider", *TESTS]
    result = subprocess.run(command, cwd=ROOT / "tests" / "training", env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
