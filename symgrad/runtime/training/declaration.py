"""What a network's own part of the file tells the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from symgrad.runtime.sizes import Formulas, LookUp

Shape = tuple[int | str, ...]  # a name stands for a value given to `bind`


@dataclass(frozen=True)
class Parameter:
    """It starts at `centre` plus normal noise. `spread` gives that noise's standard deviation from the sizes."""

    shape: Shape
    spread: Callable[[dict[str, Any]], float]
    centre: float = 0
    ridge: float | str = 0
    lasso: float | str = 0


@dataclass(frozen=True)
class Dropout:
    site: str
    shape: Shape
    rate: float | str


@dataclass(frozen=True)
class Penalty:
    """One weight's penalty and its slope, as functions of the weight and the strength."""

    value: Callable[..., Any]
    slope: Callable[..., Any]


@dataclass(frozen=True)
class Declaration:
    real: Any
    sizes: dict[str, int]  # the least value of each
    settings: tuple[str, ...]
    derived: Formulas  # sizes that follow from the others
    demands: Formulas
    look_ups: list[LookUp]
    parameters: dict[str, Parameter]
    dropouts: dict[str, Dropout]
    tables: tuple[str, ...]  # the parameters whose rows are looked up
    noises: dict[str, Shape]
    arrays: dict[str, Shape]  # kept for each example
    once: dict[str, Shape]  # that are the same for all the examples, and are no parameter's
    sums: tuple[str, ...]  # those of them that are added over the examples
    aliases: dict[str, str]  # the names in the code, where they differ
    cost: str  # the name of the array that holds each example's cost
    at_once: bool  # whether a parameter may step as soon as its own gradient is known
    across: bool  # whether a vector spans examples, and not the entries of one
    target: str
    reduction: str
    passes: dict[str, list[Callable[..., None]]]  # a long one comes in sections
    optimizers: dict[str, Callable[..., Any]]
    ridge: Penalty
    lasso: Penalty
    shrink: Callable[..., Any]
    properties: dict[str, str] = field(default_factory=dict)  # that each example's x or y must have


DECLARED: Declaration  # a generated file sets this in its last lines


def declared() -> Declaration:
    return DECLARED  # noqa: F821
