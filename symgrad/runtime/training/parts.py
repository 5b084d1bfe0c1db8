"""`input_gradient` and `hvp` are networks of their own, so they cost nothing until they are called."""

import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any

# A generated file fills these in its last lines.
PARTS: dict[str, Callable[[], Any]] = {}  # the function that gives each part's declaration
REFUSED: dict[str, str] = {}  # why the network cannot have a part


def elsewhere(name: str) -> Any:
    """`symgrad.compile` puts in its place a function that generates the part."""
    raise ValueError(REFUSED.get(name, f"this file was generated without {name}"))


@cache
def part_module(name: str) -> Any:
    """The fixed code serves one declaration, so a part in this file runs in a second copy of the module."""
    if name not in PARTS:
        return elsewhere(name)
    spec = importlib.util.spec_from_file_location(__name__, __file__)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    vars(module)["SERVING"] = name
    spec.loader.exec_module(module)
    return module
