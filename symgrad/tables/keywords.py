"""The options of `symgrad train` as Python's keywords: their values, and their names in messages."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np

from symgrad.models.files import load_model
from symgrad.models.model import Model
from symgrad.tables.encoding.dataset import HeldFrame
from symgrad.tables.options import OptionGroup
from symgrad.tables.reading import frames
from symgrad.tables.reading.frames import Frame, Table
from symgrad.tables.training.procedure import Earlier, Options

GROUPS = {each.name: type(each.default) for each in fields(Options) if isinstance(each.default, OptionGroup)}
OPTIONS = {each.name: each for group in GROUPS.values() for each in fields(group)}

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FLAG = re.compile(
    rf"(?<!\w)(?:{_QUOTED})(?!\w)"  # the user's own text, which stays as it is
    rf"|(?<![\w/\\.-])--(?P<no>no-)?(?P<name>[a-z]+(?:-[a-z]+)*)(?: (?P<next>{_QUOTED}|\w+(?:[-.]\w+)*))?"
)


def table_of(data: Any, title: str = "the table", wanted: Sequence[str] | None = None) -> Table:
    if isinstance(data, str | os.PathLike):
        return Path(data)
    if not frames.is_frame(data):
        kinds = "a path, a pandas or Polars frame, an Arrow table or a dict of columns"
        raise ValueError(f"{title} must be {kinds}, not a {type(data).__name__}")
    return Frame(data, title, wanted)


def column_name(name: Any, keyword: str) -> str:
    """A frame's columns may be named by numbers or tuples, and are known by their text."""
    if isinstance(name, Iterable) and not isinstance(name, str | tuple):
        raise ValueError(f"{keyword} takes the name of one of the table's columns, not a {type(name).__name__}")
    return str(name)


def options_of(keywords: Mapping[str, Any]) -> Options:
    """None leaves the choice to symgrad, as leaving the keyword out does."""
    if unknown := [name for name in keywords if name not in OPTIONS and name != "resume"]:
        near = get_close_matches(unknown[0], [*OPTIONS, "resume"], n=1)
        hint = f"; did you mean {near[0]}?" if near else ""
        raise ValueError(f"there is no option called {unknown[0]}{hint}")
    given = {name: _value(name, value) for name, value in keywords.items() if name in OPTIONS and value is not None}
    groups: dict[str, Any] = {
        name: group(**{each.name: given.get(each.name) for each in fields(group)}) for name, group in GROUPS.items()
    }
    return Options(**groups, resume=_earlier(keywords.get("resume")))


def _earlier(resume: Any) -> Earlier | None:
    if resume is None or resume is False:
        return None
    if isinstance(resume, str | os.PathLike):
        return Earlier(load_model(resume), Path(resume))
    model = resume.to_model() if hasattr(resume, "to_model") and not isinstance(resume, Model) else resume
    if not isinstance(model, Model):
        raise ValueError(f"resume takes a model or the path of its file, not {resume!r:.60}")
    return Earlier(model, Path("the model"))


def _kind(name: str) -> Any:
    return get_args(OPTIONS[name].type)[0]


def _value(name: str, value: Any) -> Any:
    """What the command line would have made of the option."""
    kind, metavar = _kind(name), OPTIONS[name].metadata["metavar"]
    if metavar == "COLUMN":
        return column_name(value, name)
    if metavar == "SHARE|FILE" and frames.is_frame(value):
        return HeldFrame.of(value, name)
    if metavar == "MODEL" and not isinstance(value, os.PathLike):
        return value
    if isinstance(value, np.generic) and not isinstance(value, np.floating):
        value = value.item()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = list(value) if several else [value]
    numbers = all(isinstance(item, Real) and not isinstance(item, bool) for item in items)
    if kind == list[str]:
        return [column_name(item, name) if metavar == "COLUMNS" else frames.text(item) for item in items]
    if kind is str and isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if kind is str and numbers and metavar not in (None, "NAME") and (not several or "|" not in metavar):
        return ",".join(map(str, items))
    if get_origin(kind) is tuple and numbers and len(items) == len(get_args(kind)):
        return tuple(map(float, items))
    if (kind is float and numbers and not several) or (kind is int and numbers and isinstance(value, Integral)):
        return kind(value)
    if (kind is bool and isinstance(value, bool)) or (isinstance(value, str) and value in _choices(kind)):
        return value
    shown = f"a {type(value).__name__}" if len(repr(value)) > 60 else repr(value)
    raise ValueError(f"{name} takes {_described(kind, metavar)}, not {shown}")


def _choices(kind: Any) -> tuple[str, ...]:
    return get_args(kind) if get_origin(kind) is Literal else ()


def _described(kind: Any, metavar: str | None) -> str:
    if get_origin(kind) is tuple:
        return f"{len(get_args(kind))} numbers"
    if kind is str:
        texts = {"SHARE|FILE": "a share, a frame or a path", "N|all": "a whole number or 'all'"}
        return "text" if metavar in (None, "NAME") else texts.get(str(metavar), "a number, or several")
    return " or ".join(map(repr, _choices(kind))) or {bool: "True or False", int: "a whole number"}.get(
        kind, "a number"
    )


def reworded(message: str) -> str:
    """With `task='regression'` for --task regression, and `ignore=` for --ignore."""
    return _FLAG.sub(_keyword, message)


def _keyword(match: re.Match[str]) -> str:
    name, word = (match["name"] or "").replace("-", "_"), match["next"] or ""
    if name not in OPTIONS and name != "resume":
        return match[0]
    kind, rest = _kind(name) if name in OPTIONS else None, f" {word}" * bool(word)
    if kind is bool:
        return f"{name}={not match['no']}{rest}"
    # A word of the sentence is in small letters, with no digit.
    if not word or (word.isalpha() and word.islower() and word not in _choices(kind)):
        return f"{name}={rest}"
    value = word if word[0] in "'\"0123456789" else "..." if word == OPTIONS[name].metadata["metavar"] else repr(word)
    return f"{name}=[{value}]" if kind == list[str] else f"{name}={value}"


@contextmanager
def in_messages(reword: Callable[[str], str] = reworded) -> Iterator[None]:
    """Errors from this block name keywords, and not the command line's options."""
    try:
        yield
    except (ValueError, FloatingPointError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (reword(error.args[0]),)
        raise
