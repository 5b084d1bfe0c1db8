"""symgrad derive"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from symgrad.cli.model import Activation, Equations, File, Loss, Model, Shapes, Upstream, Wrt, chosen
from symgrad.files import check_outputs, write_text


class Form(StrEnum):
    index = "index"  # type: ignore[assignment]
    matrix = "matrix"


class Format(StrEnum):
    text = "text"
    latex = "latex"
    markdown = "markdown"
    html = "html"


class Optimizer(StrEnum):
    sgd = "sgd"
    momentum = "momentum"
    rmsprop = "rmsprop"
    adam = "adam"
    adamw = "adamw"


_SUFFIXES = {".tex": Format.latex, ".md": Format.markdown, ".html": Format.html, ".htm": Format.html}


def derive(
    model: Model = None,
    equations: Equations = None,
    file: File = None,
    shapes: Shapes = None,
    wrt: Wrt = None,
    upstream: Upstream = False,
    loss: Loss = None,
    activation: Activation = None,
    form: Annotated[
        Form | None, typer.Option(help="Entry by entry, or whole arrays. By default index for islr, else matrix.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="By default as FILE's suffix says, or else text.")] = None,
    jacobian: Annotated[
        bool, typer.Option("--jacobian", help="Print the Jacobian, with a row for each output.")
    ] = False,
    hessian: Annotated[bool, typer.Option("--hessian", help="Print the Hessian, block by block.")] = False,
    counts: Annotated[bool, typer.Option("--counts", help="Show each step's number of operations.")] = False,
    optimizer: Annotated[Optimizer, typer.Option(help="The optimiser whose update is shown.")] = Optimizer.sgd,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="Show each line's value too, at x=1,2 or W=1,2;3,4. Repeat for each; --at random draws the rest.",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="With --at random, which exercise; by default a new one.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="With --at, that of the update; 0.1 by default.")] = None,
    digits: Annotated[int | None, typer.Option(help="With --at, the significant digits shown; 6 by default.")] = None,
    question: Annotated[bool, typer.Option("--question", help="With --at, the exercise without its key.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
) -> None:
    """Print a model's gradient formulas; those of islr by default."""
    check_outputs([output], [model, file])
    if jacobian and hessian:
        raise ValueError("give --jacobian or --hessian, not both")
    from symgrad import derivation
    from symgrad.worked.reading import options

    declared = chosen(model, equations, shapes, wrt, loss, activation, file=file, default="islr", upstream=upstream)
    format = format or _SUFFIXES.get(output.suffix.lower() if output else "", Format.text)
    kind = "jacobian" if jacobian else "hessian" if hessian else "gradient"
    write = getattr(derivation.derive(declared, kind), format.value)
    values, random = options(at or ())
    numbers = {"seed": seed, "learning_rate": learning_rate, "digits": digits, "question": question, "random": random}
    text = write(form and form.value, counts=counts, optimizer=optimizer.value, at=values if at else None, **numbers)
    if output:
        write_text(output, text)
    else:
        print(text, end="")
