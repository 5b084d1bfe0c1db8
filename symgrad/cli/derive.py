"""symgrad derive"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from symgrad.cli.model import Activation, Equations, File, Loss, Model, Shapes, Upstream, Wrt, chosen, kind_of
from symgrad.files import check_outputs, write_text
from symgrad.runtime.training.options import choices_of

Form = Literal["index", "matrix"]
Format = Literal["text", "latex", "markdown", "html"]
Optimizer: Any = Literal[tuple(name for name in choices_of("optimizer") if name != "lbfgs")]  # it has no one update

_SUFFIXES = {".tex": "latex", ".md": "markdown", ".html": "html", ".htm": "html"}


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
    format: Annotated[Format | None, typer.Option(help="By default as the suffix of -o says, or else text.")] = None,
    jacobian: Annotated[
        bool, typer.Option("--jacobian", help="Print the Jacobian, with a row for each output.")
    ] = False,
    hessian: Annotated[bool, typer.Option("--hessian", help="Print the Hessian, block by block.")] = False,
    counts: Annotated[bool, typer.Option("--counts", help="Show each step's number of operations.")] = False,
    optimizer: Annotated[Optimizer, typer.Option(help="The optimiser whose update is shown.")] = "sgd",
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="Show each line's value too, at x=1,2 or W=1,2;3,4. Repeat for each; --at random draws the rest.",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="With --at random, which exercise; by default a new one.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="With --at, the update's rate; 0.1 by default.")] = None,
    digits: Annotated[int | None, typer.Option(help="With --at, the significant digits shown; 6 by default.")] = None,
    question: Annotated[bool, typer.Option("--question", help="With --at, the exercise without its answers.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
) -> None:
    """Print a model's gradient formulas. The model is islr by default.

    Example: symgrad derive -e "c = sum((X @ w - y)**2)" --shape X=N,D --shape w=D --shape y=N --wrt w
    """
    check_outputs([output], [model, file])
    kind = kind_of(jacobian, hessian)
    from symgrad import derivation
    from symgrad.worked.reading import options

    declared = chosen(model, equations, shapes, wrt, loss, activation, file=file, default="islr", upstream=upstream)
    suffix = output.suffix.lower() if output else ""
    write = getattr(derivation.derive(declared, kind), format or _SUFFIXES.get(suffix, "text"))
    values, random = options(at or ())
    numbers = {"seed": seed, "learning_rate": learning_rate, "digits": digits, "question": question, "random": random}
    text = write(form, counts=counts, optimizer=optimizer, at=values if at else None, **numbers)
    if output:
        write_text(output, text)
    else:
        print(text, end="")
