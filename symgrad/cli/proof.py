"""`symgrad verify` and `symgrad check`."""

import shlex
from collections.abc import Mapping
from typing import Annotated

import typer

from symgrad.cli.model import Activation, Equations, File, Loss, Model, Shapes, Upstream, Wrt, chosen, kind_of

Hessian = Annotated[bool, typer.Option("--hessian", help="The Hessian, not the gradient.")]
Jacobian = Annotated[bool, typer.Option("--jacobian", help="The Jacobian, not the gradient.")]


def verify(
    model: Model = None,
    equations: Equations = None,
    file: File = None,
    shape: Shapes = None,
    wrt: Wrt = None,
    upstream: Upstream = False,
    loss: Loss = None,
    activation: Activation = None,
    compiled: Annotated[bool, typer.Option(help="Compile the model and test its module too.")] = True,
    hessian: Hessian = False,
    jacobian: Jacobian = False,
) -> None:
    """Test a model's gradients by independent means. With no model, prove the lectures' formulas (islr, mlpr)."""
    from symgrad.proof.verify import verify

    options = (model, equations, shape, wrt, loss, activation)
    kind = kind_of(jacobian, hessian)
    named = upstream or kind != "gradient" or any(option is not None for option in (*options, file))
    _conclude(
        verify(
            chosen(*options, file=file, default="islr", upstream=upstream) if named else None,
            kind=kind,
            compiled=compiled,
        )
    )


def check(
    formula: Annotated[str, typer.Option(metavar="TEXT", help='Your gradient, such as "-R @ X.T".')],
    model: Model = None,
    wrt: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What the gradient is for, such as W1 or w_kj; U,V for a Hessian. "
            "Not needed if the formula has a left side, such as W1_bar =.",
        ),
    ] = None,
    equations: Equations = None,
    file: File = None,
    shape: Shapes = None,
    upstream: Upstream = False,
    loss: Loss = None,
    activation: Activation = None,
    hessian: Hessian = False,
    jacobian: Jacobian = False,
) -> None:
    """Judge your own formula for a gradient. The model is islr by default.

    Example: symgrad check -e "Z = X @ Y" --shape X=M,P --shape Y=P,N --wrt Y --formula "X.T @ Z_bar"
    """
    from symgrad.proof.check import marked
    from symgrad.proof.hints.assumptions import in_a_file

    found = chosen(model, equations, shape, None, loss, activation, file=file, default="islr", upstream=upstream)
    _conclude(marked(found, wrt, formula, kind_of(jacobian, hessian), _as_options if model is None else in_a_file))


def _as_options(shapes: Mapping[str, str]) -> str:
    return " ".join(f"--shape {shlex.quote(f'{name}={shape}')}" for name, shape in shapes.items())


def _conclude(report: object) -> None:
    print(report)
    if not report:
        raise typer.Exit(1)
