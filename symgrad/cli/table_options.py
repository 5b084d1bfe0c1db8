"""The options, checks and output that the commands on tables share."""

import inspect
import json
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import typer

from symgrad.extras import require
from symgrad.files import same_file
from symgrad.tables.options import OptionGroup

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV or Parquet file.", show_default=False)]
Target = Annotated[str, typer.Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to save the model.")]
Plot = Annotated[Path | None, typer.Option("--plot", metavar="FILE", help="Draw the run, as .png, .svg or .pdf.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each parameter that is a group of `OptionGroup` as one option a field, under the group's heading."""
    parameters = inspect.signature(command).parameters
    groups = {name: type(each.default) for name, each in parameters.items() if isinstance(each.default, OptionGroup)}
    shown = [each for name, each in parameters.items() if name not in groups]
    for group in groups.values():
        for field in fields(group):
            option = Annotated[field.type, typer.Option(**field.metadata, rich_help_panel=group.__doc__)]  # type: ignore[name-defined]
            shown.append(inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    expanded.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in shown}
    return expanded


def check_apart(data: Path, test: str | None, validation: str | None) -> None:
    """One file in two roles would let the rows that are held out shape the model."""
    roles = {"DATA": data, "--test": test, "--validation": validation}
    files = {role: Path(path) for role, path in roles.items() if path and os.path.isfile(path)}
    for (first, one), (second, other) in combinations(files.items(), 2):
        if same_file(one, other):
            raise ValueError(f"{other} is both {first} and {second}; rows held out need their own file, or a share")


def check_plot(plot: Path | None) -> None:
    if plot:
        require("matplotlib", "plot")
        from symgrad.tables.training import plots

        plots.check_format(plot)


def say(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr)


def show(result: dict[str, Any], as_json: bool) -> None:
    from symgrad.tables.training import report

    print(json.dumps(result, indent=2) if as_json else report.text(result))
