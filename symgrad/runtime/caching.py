"""Compiling with Numba, with a disk cache that is safe for any copy of this file."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def fingerprint(filename: str) -> str:
    target = repr((numba.config.CPU_NAME, numba.config.CPU_FEATURES, numba.config.BOUNDSCHECK))  # type: ignore[attr-defined]
    return hashlib.sha256(Path(filename).read_bytes() + target.encode()).hexdigest()[:16]


def jit(function: Callable[..., Any]) -> Any:
    """`function`, compiled when first called. It releases the GIL, and keeps IEEE's infinities and NaNs."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract"},
        "no_cfunc_wrapper": True,
    }
    # Numba finds cached code by module and name. Two files of one name would share their code, and
    # a file that is missing from sys.modules would not load its own.
    function.__module__ = "builtins"
    try:
        function.__qualname__ += "_" + fingerprint(function.__code__.co_filename)
        return numba.njit(function, cache=True, **options)
    except (OSError, RuntimeError):  # no file to key on, or no folder to write to
        return numba.njit(function, **options)
