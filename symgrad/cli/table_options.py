"""The options, checks and output that the commands on tables share."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from symgrad.extras import require
from symgrad.tables import options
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


def check_files(data: Path, test: str | None, validation: str | None, output: Path | None, plot: Path | None) -> None:
    options.check_apart({"DATA": data, "--test": test, "--validation": validation})
    _check_model_output(output)
    _check_plot(plot)


def _check_model_output(output: Path | None) -> None:
    """A slip such as `-o results.csv` must not cost the user a file. An empty one may have been made for the model."""
    from symgrad.models import container

    if output and output.is_file() and output.stat().st_size and not container.holds_model(output):
        raise ValueError(f"cannot write {output}: it exists, and is not a model file; remove it, or name another")


def _check_plot(plot: Path | None) -> None:
    if plot:
        require("matplotlib", "plot")
        from symgrad.tables.training import plots

        plots.check_format(plot)


def say(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr)


def save(model: Any, output: Path | None) -> None:
    from symgrad.models import files

    if output:
        files.save(model, output)
    say(f"Saved the model in {output}." if output else "The model is not saved; -o FILE would keep it.")
