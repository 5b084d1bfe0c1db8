"""The options of `symgrad train` as Python's keywords."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from symgrad.tables.options import OptionGroup
from symgrad.tables.training.procedure import Options

GROUPS = {each.name: type(each.default) for each in fields(Options) if isinstance(each.default, OptionGroup)}


def options_of(keywords: Mapping[str, Any]) -> Options:
    left = dict(keywords)
    groups: dict[str, Any] = {
        name: group(**{each.name: _written(left.pop(each.name, None), each.type) for each in fields(group)})
        for name, group in GROUPS.items()
    }
    if left:
        raise ValueError(f"there is no option called {next(iter(left))!r}")
    return Options(**groups)


def _written(value: Any, kind: Any) -> Any:
    if value is None or kind != str | None:
        return value
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
