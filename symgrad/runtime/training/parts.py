"""`input_gradient` and `hvp` are networks of their own, so they cost nothing until they are called."""

import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from symgrad.runtime.limits import THREAD_LIMIT
from symgrad.runtime.simd.compiling import CODE_FOLDER, SOURCE

# A generated file fills these in its last lines.
PARTS: dict[str, Callable[[], Any]] = {}  # the function that gives each part's declaration
REFUSED: dict[str, str] = {}  # why the network cannot have a part
WHOLE_FILE = sys._getframe().f_code  # as it was imported, whatever has become of it on the disk


def elsewhere(name: str) -> Any:
    """`symgrad.compile` puts in its place a function that generates the part."""
    raise ValueError(REFUSED.get(name, f"this file was generated without {name}"))


@cache
def part_module(name: str) -> Any:
    """The fixed code serves one declaration, so a part in this file runs in a second copy of the module."""
    if name not in PARTS:
        return elsewhere(name)
    module = ModuleType(__name__)
    vars(module).update(__file__=globals().get("__file__", ""), SOURCE=SOURCE, CODE_FOLDER=CODE_FOLDER, SERVING=name)
    vars(module).update(THREAD_LIMIT=THREAD_LIMIT)
    exec(WHOLE_FILE, vars(module))
    return module
