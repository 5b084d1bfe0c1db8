"""The options by which a command is told its model."""

from typing import Annotated, Any

import typer

Model = Annotated[
    str | None,
    typer.Argument(
        metavar="[MODEL]",
        help="islr, mlpr, shorthand such as 784-256:relu-10:softmax, a TOML file, or a saved model.",
        show_default=False,
    ),
]
Equations = Annotated[
    str | None,
    typer.Option("--equations", "-e", metavar="TEXT", help='Equations in place of MODEL, such as "Z = X @ Y".'),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="NAME=SIZES", help="With -e, an input's shape, such as X=M,P. Repeat for each."),
]
Wrt = Annotated[
    list[str] | None,
    typer.Option("--wrt", metavar="NAMES", help="With -e, the inputs whose gradients are wanted. All by default."),
]
Loss = Annotated[
    str | None,
    typer.Option("--loss", help="A loss's name, or a formula in f and y, in place of the network's own."),
]
Activation = Annotated[
    str | None,
    typer.Option("--activation", help="An activation's name, or a formula in z, to stand for the abstract g."),
]


def chosen(
    model: str | None,
    equations: str | None = None,
    shapes: list[str] | None = None,
    wrt: list[str] | None = None,
    loss: str | None = None,
    activation: str | None = None,
    *,
    default: str | None = None,
) -> Any:
    """The declaration that the options name. `default` is the model to use when they name none."""
    if equations is None:
        if shapes or wrt:
            raise ValueError(f"{'--shape' if shapes else '--wrt'} goes with equations, given by -e")
        if (source := default if model is None else model) is None:
            raise ValueError("name a model, or give equations with -e")
        from symgrad.language.sources import resolve

        return resolve(source, loss=loss, activation=activation)
    if model is not None:
        raise ValueError("give a model or -e, not both")
    if loss is not None or activation is not None:
        raise ValueError("--loss and --activation go with a network, not with -e")
    from symgrad.language.graph import Graph

    names = [name.strip() for listed in wrt or () for name in listed.split(",")]
    return Graph(equations, shapes=_shapes(shapes or []), wrt=names or None)


def _shapes(options: list[str]) -> dict[str, str]:
    shapes: dict[str, str] = {}
    for option in options:
        name, equals, sizes = (part.strip() for part in option.partition("="))
        if not (name and equals):
            raise ValueError(f"--shape needs a name and its sizes, such as X=M,P, not {option!r}")
        if name in shapes:
            raise ValueError(f"--shape is given twice for {name}")
        shapes[name] = sizes
    return shapes
