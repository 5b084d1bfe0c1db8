"""`sg.compile`: a model's module, generated once and kept on disk."""

import hashlib
import importlib.util
import json
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from symgrad.files import write_text
from symgrad.language.catalogue import unknown
from symgrad.language.graph import Graph
from symgrad.language.sources import resolve

_PACKAGE = Path(__file__).parent
_GENERATORS = ("ir", "calculus", "language", "plan", "show", "emit", "runtime", "templates", "../templates")
_importing = threading.Lock()


def _unlock() -> None:
    global _importing
    _importing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)  # the thread that held the lock does not exist in the child


def _type_name(model: object, dtype: Any) -> str:
    if dtype is None:
        return "float64" if isinstance(model, Graph) else "float32"
    name = "float64" if dtype is float else getattr(dtype, "__name__", str(dtype))
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    return name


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
    return compiler.source(model, _type_name(model, dtype), list(dict.fromkeys(functions)))


@cache
def _generator() -> bytes:
    """A digest of the code that writes modules, so that no module outlives a change to it."""
    digest = hashlib.sha256()
    found = (path for folder in _GENERATORS for kind in ("*.py", "*.j2") for path in (_PACKAGE / folder).rglob(kind))
    for path in sorted([_PACKAGE / "compiler.py", *found]):
        digest.update(path.read_bytes())
    return digest.digest()


def _folder() -> Path:
    if chosen := os.environ.get("SYMGRAD_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("symgrad", appauthor=False)


def _write(path: Path, text: str) -> None:
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # A second write would change the file's date, and so discard the bytecode that Python has kept for it.
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_text(path, text)


def _import(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return sys.modules.setdefault(name, module)


def _generate(name: str, path: Path, text: str) -> ModuleType:
    try:
        _write(path, text)
    except OSError:
        import atexit
        import tempfile

        scratch = tempfile.TemporaryDirectory(prefix="symgrad-")  # a cache that cannot be written only costs time
        atexit.register(scratch.cleanup)
        path = Path(scratch.name, path.name)
        write_text(path, text)
    return _import(name, path)


def compile(model: Any, *, dtype: Any = None) -> Any:
    """The model's generated module, imported. Its functions are compiled when first called.

    `dtype` is "float32" (the default for networks) or "float64" (the default for graphs).
    """
    model = resolve(model)
    main, *others = functions_of(model)
    module = _module(model, _type_name(model, dtype), main)
    if not isinstance(model, Graph):
        vars(module)["elsewhere"] = partial(_module, model, _type_name(model, dtype))
    elif "__getattr__" not in vars(module):

        def on_demand(name: str) -> Any:
            if name not in others:
                raise AttributeError(f"this module has no attribute {name!r}")
            return vars(module).setdefault(name, getattr(_module(model, _type_name(model, dtype), name), name))

        vars(module).update(__getattr__=on_demand, __dir__=lambda: [*vars(module), *others])
    return module


def _module(model: Any, dtype: str, function: str) -> ModuleType:
    declared = json.dumps([model.to_dict(), dtype, function]).encode()
    name = "symgrad_" + hashlib.sha256(_generator() + declared).hexdigest()[:24]
    with _importing:
        if name in sys.modules:
            return sys.modules[name]
        path = _folder() / f"{name}.py"
        if os.path.exists(path):
            return _import(name, path)
        from symgrad import compiler

        return _generate(name, path, compiler.source(model, dtype, [function]))
