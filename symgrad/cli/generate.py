"""`symgrad generate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from symgrad.cli.model import Activation, Equations, File, Loss, Model, Shapes, Upstream, Wrt, chosen
from symgrad.files import check_outputs, write_text


def generate(
    model: Model = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, such as net.py, not to standard output."),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(metavar="float32|float64", help="By default float32 for a network, and float64 for equations."),
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="NAMES", help="The functions to write, such as value,hvp; by default, all.")
    ] = None,
    equations: Equations = None,
    file: File = None,
    shapes: Shapes = None,
    wrt: Wrt = None,
    upstream: Upstream = False,
    loss: Loss = None,
    activation: Activation = None,
) -> None:
    """Write a model's Numba module, which runs without symgrad."""
    check_outputs([output], [model, file])
    from symgrad.cache import functions_of, source

    declared = chosen(model, equations, shapes, wrt, loss, activation, file=file, upstream=upstream)
    text = source(declared, dtype, only.replace(",", " ").split() if only else functions_of(declared))
    if output is None:
        sys.stdout.write(text)
    else:
        write_text(output, text)
