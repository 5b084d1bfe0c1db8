import gc
import os
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis has no setting for this. It would parse every loaded module, generated ones too, for constants to draw:
# that is slow, and makes a test's examples depend on the tests before it.
providers.is_local_module_file = lambda path: False
# A job that a shell starts in the background ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """Keep compiled modules out of the user's cache. Workers and subprocesses inherit the folder."""
    if "SYMGRAD_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="symgrad-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["SYMGRAD_CACHE"] = folder.name


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX")


def pytest_runtest_logfinish():
    """Put what outlives a test out of the collector's sight: compiled modules make each full collection slow."""
    gc.collect()
    gc.freeze()
