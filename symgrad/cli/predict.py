"""`symgrad predict`"""

# ruff: noqa: B008 (the groups of options are frozen)

import sys
from pathlib import Path
from typing import Annotated

import typer

from symgrad.cli.table_options import Data, grouped, say
from symgrad.files import check_outputs, replacing
from symgrad.runtime.limits import limit_threads
from symgrad.tables.options import Dialect


@grouped
def predict(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved model.", show_default=False)],
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMNS", help="Columns to copy to the output, separated by commas."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Add lower and upper bounds that hold about this share of targets, such as 0.9."
        ),
    ] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="The most threads to use.")] = None,
    dialect: Dialect = Dialect(),
) -> None:
    """Write a saved model's prediction for each row of a table, as CSV."""
    check_outputs([output], [file, data])
    from symgrad.models.files import load_model
    from symgrad.tables.prediction import Predictor

    predictor = Predictor(load_model(file), file, dialect)
    pieces = (piece.encode() for piece in predictor.text(data, ids or (), interval))
    with limit_threads(threads):
        if output is None:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
        else:
            with replacing(output) as draft, draft.open("wb") as stream:
                stream.writelines(pieces)
    say(*predictor.notes)
