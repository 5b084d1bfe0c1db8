"""The options by which a command is told its model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

Model = Annotated[
    str | None,
    typer.Argument(
        metavar="MODEL",
        help="A lecture's network (islr or mlpr), shorthand such as 784-256:relu-10:softmax, a TOML file, "
        "or a saved model.",
        show_default=False,
    ),
]
Equations = Annotated[
    str | None,
    typer.Option("--equations", "-e", metavar="TEXT", help='Equations in place of MODEL, such as "Z = X @ Y".'),
]
File = Annotated[
    Path | None, typer.Option("--file", "-f", metavar="FILE", help="As -e, with the equations read from this file.")
]
Shapes = Annotated[
    list[str] | None,
    typer.Option(
        "--shape",
        metavar="NAME=SIZES",
        help="With -e or -f, an input's shape, such as X=M,P or y=K:onehot (or :probabilities, :symmetric). "
        "Repeat for each.",
    ),
]
Wrt = Annotated[
    list[str] | None,
    typer.Option("--wrt", metavar="NAMES", help="With -e or -f, the inputs to differentiate by. All by default."),
]
Upstream = Annotated[
    bool, typer.Option("--upstream", help="Start from a given gradient of a scalar output, as c_bar, and not from 1.")
]
Loss = Annotated[
    str | None,
    typer.Option("--loss", help="A loss's name, or a formula in f and y, in place of the network's own."),
]
Activation = Annotated[
    str | None,
    typer.Option(
        "--activation", help="An activation's name, or a formula in z, in place of the unspecified activation g."
    ),
]


def chosen(
    model: str | None,
    equations: str | None = None,
    shapes: list[str] | None = None,
    wrt: list[str] | None = None,
    loss: str | None = None,
    activation: str | None = None,
    *,
    file: Path | None = None,
    default: str | None = None,
    upstream: bool = False,
) -> Any:
    """The declaration that the options name. `default` is the model to use when they name none."""
    from symgrad.language.graph import Graph

    if file is not None:
        if equations is not None:
            raise ValueError("give -e or -f, not both")
        equations = _read(file)
    option = "-e" if file is None else "-f"
    if equations is None:
        if shapes or wrt:
            raise ValueError(f"{'--shape' if shapes else '--wrt'} goes with equations, given by -e or -f")
        if (source := default if model is None else model) is None:
            raise ValueError("name a model, or give equations with -e or -f")
        from symgrad.language.sources import resolve

        declared = resolve(source, loss=loss, activation=activation)
        if not upstream:
            return declared
        if not isinstance(declared, Graph):
            raise ValueError("--upstream goes with a graph, such as equations given by -e or -f")
        return replace(declared, upstream=True)
    if model is not None:
        raise ValueError(f"give a model or {option}, not both")
    if loss is not None or activation is not None:
        raise ValueError(f"--loss and --activation go with a network, not with {option}")
    names = [name.strip() for listed in wrt or () for name in listed.split(",")]
    return Graph(equations, shapes=_shapes(shapes or []), wrt=names or None, upstream=upstream)


def kind_of(jacobian: bool, hessian: bool) -> str:
    if jacobian and hessian:
        raise ValueError("give --jacobian or --hessian, not both")
    return "jacobian" if jacobian else "hessian" if hessian else "gradient"


def _read(file: Path) -> str:
    from symgrad.language.reader.text import MAX_CHARACTERS

    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not text in UTF-8") from None
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{file}: the equations may have at most {MAX_CHARACTERS:,} characters")
    return text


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
