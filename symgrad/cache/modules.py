"""A generated module, taken from the cache or put there, and able to go to another process."""

import hashlib
import marshal
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from symgrad.cache import folder
from symgrad.runtime.limits import THREAD_LIMIT
from symgrad.runtime.sealed import read_sealed

Recipe = Callable[[], ModuleType]


class Name(str):
    """A module's name. Pickle stores a function or a class as its module's name and its own, and no other process
    could import this one. So unpickling the name makes the module."""

    recipe: Recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return _name_of, (self.recipe,)


def _name_of(recipe: Recipe) -> str:
    return str(recipe().__name__)


class Generated(ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        return vars(self)["__name__"].recipe, ()


def load(name: str, generate: Callable[[], str], recipe: Recipe) -> ModuleType:
    """`generate` gives the source if the cache does not. `recipe` can be pickled, and gives the module anywhere."""
    home, most = folder.location(), folder.limit()

    def cached(path: Path, make: Callable[[], bytes]) -> bytes:
        if home is None:
            return make()
        if (content := read_sealed(path)) is None:
            folder.keep(home, most, path, content := make())
        return content

    path = Path(home or "", f"{name}.py")
    source = cached(path, lambda: generate().encode())
    # Python's own bytecode files have no checksum, and a damaged one can crash it.
    key = hashlib.sha256(f"{sys.version} {sys.flags.optimize}".encode() + source).hexdigest()[:24]
    bytecode = path.parent / folder.COMPILED / f"{name}.{key}.bytecode"
    code: CodeType = marshal.loads(cached(bytecode, lambda: marshal.dumps(compile(source, path, "exec"))))

    module, label = Generated(name), Name(name)
    label.recipe = recipe
    vars(module).update(__name__=label, __file__=str(path), __spec__=spec_from_file_location(name, path))
    vars(module).update(SOURCE=source, CODE_FOLDER=home and bytecode.parent, THREAD_LIMIT=THREAD_LIMIT)
    exec(code, vars(module))
    if home:
        vars(module)["write_sealed"] = partial(folder.keep, home, most)
    return module
