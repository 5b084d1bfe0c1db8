"""The network and the arguments of `fit` that the user's options and the defaults add up to."""

# ruff: noqa: B008 (the groups of options are frozen)

from dataclasses import replace
from typing import Any, Literal

from symgrad.language import sources
from symgrad.language.catalogue import facts
from symgrad.language.layers import Conv, Embedding
from symgrad.language.network import Network
from symgrad.models import columns
from symgrad.models.stacks import stack
from symgrad.runtime.training.options import NOT_FOR_LBFGS
from symgrad.tables.options import FitOptions, NetworkOptions, TableOptions
from symgrad.tables.training import defaults
from symgrad.tables.training.problem import Problem

_NO_LAYERS = ("", "0")


def task(options: NetworkOptions) -> Literal["regression", "classification"] | None:
    """The task that the network or its loss implies, if it implies one."""
    own = sources.resolve(options.model, loss=options.loss) if options.model else None
    if (last := getattr(own, "last", None)) in ("softmax", "sigmoid"):
        return "classification" if last == "softmax" else None
    return facts(getattr(own, "loss", options.loss)).task


def table(options: TableOptions, design: NetworkOptions) -> TableOptions:
    """The options, with the task and the seed that the network implies where they give none."""
    return options.over({"task": options.task or task(design), "seed": _training(design.model).get("seed")})


def declared(options: NetworkOptions) -> Any:
    """The network that --model names, if it is given."""
    if not options.model:
        return None
    own = sources.resolve(options.model, loss=options.loss, activation=options.activation)
    if not hasattr(own, "loss"):
        raise ValueError(f"{options.model} is a graph, and training needs a network")
    return own


def network(problem: Problem, options: NetworkOptions = NetworkOptions(), fit: FitOptions = FitOptions()) -> Any:
    hidden = None
    if options.hidden is not None:
        hidden = [] if options.hidden.strip() in _NO_LAYERS else _numbers(options.hidden, int, "--hidden")
    if options.model:
        return _declared(problem, options, [defaults.WIDTH] if hidden is None else hidden)
    chosen = defaults.network(problem, fit.given().get("optimizer") or problem.description.fit.get("optimizer"), hidden)
    for name in ("dropout", "ridge", "lasso"):
        if (text := getattr(options, name)) is not None:
            values = _numbers(text, float, f"--{name}")
            chosen[name] = values[0] if len(values) == 1 else values
    chosen["activation"] = options.activation or chosen["activation"]
    return stack(problem.encoder.width, classes=problem.classes, loss=options.loss, **chosen)


def _declared(problem: Problem, options: NetworkOptions, hidden: list[int]) -> Any:
    """The user's own network. Sizes that it only names are filled in from the table and from --hidden."""
    if extra := [name for name in ("dropout", "ridge", "lasso") if getattr(options, name) is not None]:
        raise ValueError(f"--{extra[0]} does not go with --model; set it in the model's TOML file")
    own, width = declared(options), problem.encoder.width
    if columns.are_placed(own):
        own = columns.with_width(own, width)
    if not isinstance(own, Network):
        return own
    *inner, last = own.layers
    sizes: dict[Any, int] = {}
    if isinstance(first := own.layers[0], Embedding) and isinstance(first.count, str):
        sizes[first.count] = 1 + int(max(problem.X.max(), problem.X_test.max(initial=0)))
    named = (getattr(layer, key) for layer in inner for key in layer.sized)
    open_sizes = [size for size in named if isinstance(size, str) and size not in sizes]
    if options.hidden is not None and len(hidden) != len(open_sizes):
        raise ValueError(f"with --model, --hidden gives just the widths that it leaves open: {len(open_sizes)} here")
    if options.hidden is None and any(isinstance(layer, Conv) and layer.size in open_sizes for layer in inner):
        raise ValueError(f"give the sizes {', '.join(open_sizes)} with --hidden, or write them as numbers")
    if last.sized:
        outputs = 1 if problem.classes == 2 and last.last == "sigmoid" else problem.classes or 1
        sizes.setdefault(getattr(last, last.sized[0]), outputs)
    sizes |= {own.inputs: width} | dict(zip(open_sizes, [*hidden, *hidden[-1:] * len(open_sizes)]))
    sizes = {name: size for name, size in sizes.items() if isinstance(name, str)}
    return columns.with_sizes(replace(own, inputs=width) if isinstance(own.inputs, str) else own, sizes)


def fit(
    problem: Problem, options: FitOptions = FitOptions(), design: NetworkOptions = NetworkOptions()
) -> dict[str, Any]:
    """JSON data for `fitting.train`. Options outrank a TOML file's `[training]`, which outranks the defaults."""
    chosen, earlier = given(options, design.model), problem.description.fit
    earlier = suited(earlier, chosen.get("optimizer"))
    return earlier | chosen if earlier else defaults.fit(len(problem.X), averaging(problem, design) | chosen)


def averaging(problem: Problem, design: NetworkOptions) -> dict[str, Any]:
    """The user's own network, or a linear one, is by default trained just as it stands."""
    as_it_stands = design.model or (design.hidden is not None and design.hidden.strip() in _NO_LAYERS)
    return {} if as_it_stands else defaults.average(len(problem.X))


def given(options: FitOptions, model: str | None) -> dict[str, Any]:
    """What the user chose of the fit, but for the seed, which is the table's."""
    written = suited(_training(model), options.given().get("optimizer"))
    chosen = {name: value for name, value in written.items() if name != "seed"} | options.given()
    if options.batch_size is not None:
        whole = options.batch_size.lower() in ("all", "full", "none")
        chosen["batch_size"] = None if whole else _numbers(options.batch_size, int, "--batch-size", most=1)[0]
    return chosen


def suited(earlier: dict[str, Any], optimizer: str | None) -> dict[str, Any]:
    """The earlier choices, without those that an optimiser chosen over them cannot take."""
    unsuited = ["weight_decay"] * (optimizer not in (None, "adamw")) + [*NOT_FOR_LBFGS] * (optimizer == "lbfgs")
    return {name: value for name, value in earlier.items() if name not in unsuited}


def _training(model: str | None) -> dict[str, Any]:
    return sources.training_options(model) if isinstance(model, str) and model.lower().endswith(".toml") else {}


def _numbers(text: str, kind: type, flag: str, most: int = 101) -> list[Any]:
    try:
        values = [kind(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not 0 < len(values) <= most:
        what = "whole number" if kind is int else "number"
        raise ValueError(f"{flag} takes a {what}{', or several with commas between' * (most > 1)}, not {text!r}")
    return values
