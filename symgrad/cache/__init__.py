"""`sg.compile`: a model's module, generated once and kept on disk."""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from symgrad.cache.modules import load
from symgrad.language.catalogue import unknown
from symgrad.language.graph import Graph
from symgrad.language.sources import resolve

_PACKAGE = Path(__file__).parent.parent
_GENERATORS = ("ir", "calculus", "language", "plan", "show", "emit", "runtime", "templates", "../templates")
_importing: dict[int, threading.Lock] = {}  # by process, since a fork leaves the thread that held a lock behind


def type_name(dtype: Any) -> str:
    name = "float64" if dtype is float else getattr(dtype, "__name__", str(dtype))
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    return name


def _type_for(model: object, dtype: Any) -> str:
    if dtype is None:
        return "float64" if isinstance(model, Graph) else "float32"
    return type_name(dtype)


def functions_of(model: object) -> tuple[str, ...]:
    """What a module can be generated with. The first is its main part, and each of the others is derived on demand."""
    if isinstance(model, Graph):
        return "value_and_grad", "value", "jacobian", "hessian", "jvp", "hvp"
    return "fit", "input_gradient", "hvp"


def source(model: Any, dtype: Any = None, functions: Sequence[str] = ()) -> str:
    """The text of the model's module: its main part, or these `functions`."""
    from symgrad import compiler

    model = resolve(model)
    for name in set(functions) - set(functions_of(model)):
        raise unknown("function", name, functions_of(model))
    if not (functions and isinstance(model, Graph)):
        functions = [functions_of(model)[0], *functions]  # a network's others are called through its main part
    return compiler.source(model, _type_for(model, dtype), list(dict.fromkeys(functions)))


@cache
def _generator() -> bytes:
    """A digest of the code that writes modules, so that no module outlives a change to it."""
    digest = hashlib.sha256()
    # Plain text, since pathlib would take longer to list the files than it takes to read them.
    found = [os.path.join(_PACKAGE, name) for name in ("compiler.py", "templating.py")]
    for folder in _GENERATORS:
        for place, _, names in os.walk(_PACKAGE / folder):
            found += [os.path.join(place, name) for name in names if name.endswith((".py", ".j2"))]
    for path in sorted(found):
        with open(path, "rb", buffering=0) as file:
            digest.update(file.read())
    return digest.digest()


def compile(model: Any, *, dtype: Any = None) -> Any:
    """The model's generated module, imported. Its functions are compiled when first called.

    `dtype` is "float32" (the default for networks) or "float64" (the default for graphs).
    """
    model = resolve(model)
    return _module(model, _type_for(model, dtype), functions_of(model)[0])


def _module(model: Any, dtype: str, function: str) -> ModuleType:
    declared = json.dumps([model.to_dict(), dtype, function]).encode()
    name = "symgrad_" + hashlib.sha256(_generator() + declared).hexdigest()[:24]

    def generate() -> str:
        from symgrad import compiler

        return compiler.source(model, dtype, [function])

    with _importing.setdefault(os.getpid(), threading.Lock()):
        if name not in sys.modules:
            module = load(name, generate, partial(_module, model, dtype, function))
            if function == functions_of(model)[0]:
                _offer_the_rest(module, model, dtype)
            sys.modules[name] = module
        return sys.modules[name]


def _offer_the_rest(module: ModuleType, model: Any, dtype: str) -> None:
    """Each of the other functions has a module of its own, which is derived when it is first asked for."""
    if not isinstance(model, Graph):
        vars(module)["elsewhere"] = partial(_module, model, dtype)
        return
    others = functions_of(model)[1:]

    def on_demand(name: str) -> Any:
        if name not in others:
            raise AttributeError(f"this module has no attribute {name!r}")
        return vars(module).setdefault(name, getattr(_module(model, dtype, name), name))

    vars(module).update(__getattr__=on_demand, __dir__=lambda: [*vars(module), *others])
