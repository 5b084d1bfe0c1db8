"""`symgrad generate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from symgrad.cli.model import Activation, Equations, Loss, Model, Shapes, Wrt, chosen


def generate(
    model: Model = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The file to write, such as net.py.")] = None,
    dtype: Annotated[str | None, typer.Option(help="float32 (the default for networks) or float64.")] = None,
    equations: Equations = None,
    shapes: Shapes = None,
    wrt: Wrt = None,
    loss: Loss = None,
    activation: Activation = None,
) -> None:
    """Write a model's Numba module, which runs without symgrad."""
    from symgrad.cache import source
    from symgrad.files import write_text

    if output is not None and model is not None and output.exists() and output.resolve() == Path(model).resolve():
        raise ValueError(f"{output} is the model itself; choose another file for the module")
    text = source(chosen(model, equations, shapes, wrt, loss, activation), dtype)
    if output is None:
        sys.stdout.write(text)
    else:
        write_text(output, text)
