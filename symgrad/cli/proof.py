"""`symgrad verify` and `symgrad check`."""

from typing import Annotated

import typer

from symgrad.cli.model import Activation, Equations, File, Loss, Model, Shapes, Wrt, chosen


def verify(
    model: Model = None,
    equations: Equations = None,
    file: File = None,
    shape: Shapes = None,
    wrt: Wrt = None,
    loss: Loss = None,
    activation: Activation = None,
    compiled: Annotated[bool, typer.Option(help="Compile the model and test its module too.")] = True,
) -> None:
    """Prove the lectures' formulas, or test a model's gradients by independent means."""
    from symgrad.proof.verify import verify

    options = (model, equations, shape, wrt, loss, activation)
    named = any(option is not None for option in (*options, file))
    _conclude(verify(chosen(*options, file=file, default="islr") if named else None, compiled=compiled))


def check(
    wrt: Annotated[str, typer.Option(metavar="NAME", help="What the gradient is for, such as W1 or w[k,j].")],
    formula: Annotated[str, typer.Option(metavar="TEXT", help='Your gradient, such as "-R @ X.T".')],
    model: Model = None,
    equations: Equations = None,
    file: File = None,
    shape: Shapes = None,
    loss: Loss = None,
    activation: Activation = None,
) -> None:
    """Judge your own formula for a gradient. The model is islr by default."""
    from symgrad.proof.check import check

    _conclude(check(chosen(model, equations, shape, None, loss, activation, file=file, default="islr"), wrt, formula))


def _conclude(report: object) -> None:
    print(report)
    if not report:
        raise typer.Exit(1)
