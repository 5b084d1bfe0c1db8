"""The runtime's source, ready to go into a generated file."""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RUNTIME = Path(__file__).parent.parent / "runtime"
_OWN = "symgrad.runtime."


@dataclass(frozen=True)
class _File:
    needs: tuple[str, ...]
    imports: tuple[ast.Import | ast.ImportFrom, ...]
    text: str


@cache
def _read(name: str) -> _File:
    source = RUNTIME.joinpath(*name.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    tree = ast.parse(source)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    own = {node: node.module for node in imports if isinstance(node, ast.ImportFrom) and _OWN in (node.module or "")}
    title = "".join(f"# {line}".rstrip() + "\n" for line in (ast.get_docstring(tree) or "").splitlines())
    body = "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip()
    return _File(
        needs=tuple(str(module).removeprefix(_OWN) for module in own.values()),
        imports=tuple(node for node in imports if node not in own),
        text=f"# {'-' * 118}\n{title}\n\n{body}\n",
    )


def _gather(names: tuple[str, ...]) -> list[_File]:
    """The named files and all that they import, each after those that it needs."""
    found: dict[str, _File] = {}

    def visit(name: str) -> None:
        if name not in found:
            for needed in _read(name).needs:
                visit(needed)
            found[name] = _read(name)

    for name in names:
        visit(name)
    return list(found.values())


def _imports(files: list[_File]) -> str:
    plain: set[str] = set()
    named: dict[str, set[str]] = {}
    for node in (node for file in files for node in file.imports):
        if isinstance(node, ast.Import):
            plain.add(ast.unparse(node))
        else:
            named.setdefault(str(node.module), set()).update(map(ast.unparse, node.names))
    return "\n".join([*sorted(plain), *(f"from {key} import {', '.join(sorted(named[key]))}" for key in sorted(named))])


@cache
def runtime(*names: str) -> str:
    """The named files of symgrad/runtime, and those that they import, as one piece of source."""
    files = _gather(names)
    return "\n\n".join([_imports(files) + "\n", *(file.text for file in files)])
