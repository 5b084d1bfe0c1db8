"""The one list of `fit`'s options. The command line, TOML, the estimators and model files take theirs from it.

It imports nothing heavy, so that `--help` is quick.
"""

# ruff: noqa: RUF009 (option is a field)

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, get_args, get_origin

from symgrad.runtime.limits import MOST_THREADS


def option(default: Any, description: str, *, kept: bool = False, **limits: Any) -> Any:
    """An option that text can give. One that is `kept` is saved with a fit, and holds when that is resumed.

    A whole number is `least` to `most`. Any other is not negative, and may have to be `positive` or `below` a limit.
    """
    return field(default=default, metadata={"help": description, "kept": kept, "limits": limits})


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """Those that suit any data. A model file keeps a choice by its place in the list, so add new ones at the end."""

    epochs: int | None = option(None, "The most sweeps over the training rows.", least=1)
    batch_size: int | None = option(32, "Rows in each update.", kept=True, least=1)
    optimizer: Literal["sgd", "momentum", "rmsprop", "adam", "adamw", "lbfgs"] = option(
        "adam", "The update rule; adam by default.", kept=True
    )
    learning_rate: float = option(1e-3, "The size of a step.", kept=True)
    momentum: float = option(0.9, "The share of the last step that momentum keeps.", kept=True, below=1)
    decay: float = option(0.99, "The share of its running average that rmsprop keeps.", kept=True, below=1)
    betas: tuple[float, float] = option(
        (0.9, 0.999), "The shares of its two averages that adam keeps.", kept=True, below=1
    )
    # A weight with no gradient has the rate η/ε, which must fit float32.
    epsilon: float = option(1e-8, "Keeps rmsprop and adam from dividing by 0.", kept=True, least=1e-30)
    weight_decay: float | None = option(None, "How fast adamw shrinks the weights; 0.01 by default.", kept=True)
    clip: float | None = option(None, "Scale the gradient down to at most this norm.", kept=True, positive=True)
    schedule: Literal["cosine", "linear"] | None = option(None, "Lower the rate to 0 over the epochs.", kept=True)
    validation: Any = option(0.1, "The share of training rows that decide when to stop.", below=1)
    patience: int = option(20, "How many checks with no new lowest validation cost make a plateau.", kept=True, least=1)
    check_every: int | None = option(None, "Updates between checks of the validation cost.", kept=True, least=1)
    on_plateau: Literal["stop", "reduce"] = option(
        "stop", "At a plateau, stop, or lower the learning rate and go on.", kept=True
    )
    reduce_factor: float = option(0.1, "What a plateau multiplies the rate by.", kept=True, below=1, positive=True)
    min_learning_rate: float | None = option(None, "The rate at which to stop lowering it.", kept=True, positive=True)
    shuffle: bool = option(True, "Draw a new order of rows each epoch, as by default.", kept=True)
    restarts: int = option(1, "Start from this many seeds, and keep the best.", least=1)
    threads: int | None = option(None, "The most to use; the result does not depend on it.", least=1, most=MOST_THREADS)
    progress: bool | None = option(None, "Show a progress bar; by default, on a terminal.")
    augment: Callable[..., Any] | None = None
    callback: Callable[..., Any] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Options(Settings):
    """With those that belong to one call."""

    seed: int | None = option(None, "Fixes the first weights, the order and dropout.", least=0, most=2**64 - 1)
    theta: Any = None
    sample_weight: Any = None
    rows: Any = None
    resume: Any = None
    interrupt: Any = None  # a threading.Event that, once set, acts as Ctrl-C


WRITTEN = {each.name: each for each in fields(Options) if each.metadata}
NOT_FOR_LBFGS = ("batch_size", "clip", "schedule", "augment")  # it takes all the rows, and chooses its own steps


@cache
def kind_of(name: str) -> Any:
    """The type of a written option's values other than None. For `validation`, that is a share."""
    kind: Any = WRITTEN[name].type
    return float if kind is Any else get_args(kind)[0] if type(None) in get_args(kind) else kind


@cache
def choices_of(name: str) -> tuple[str, ...]:
    return get_args(kind_of(name)) if get_origin(kind_of(name)) is Literal else ()


@cache
def may_be_none(name: str) -> bool:
    return type(None) in get_args(WRITTEN[name].type)
