"""What a network's own part of the file tells the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Shape = tuple[int | str, ...]  # a name stands for a value given to `bind`
Pass = list[Callable[..., None]]  # a deep network's comes in sections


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
    parameters: dict[str, Parameter]
    dropouts: dict[str, Dropout]
    arrays: dict[str, Shape]  # kept for each example
    cost: str  # the name of the one that holds its cost
    target: str
    reduction: str
    prediction: Pass
    evaluation: Pass
    propagation: Pass
    gradients: Pass
    optimizers: dict[str, Callable[..., Any]]
    ridge: Penalty
    lasso: Penalty
    shrink: Callable[..., Any]


DECLARED: Declaration  # a generated file sets this in its last lines


def declared() -> Declaration:
    return DECLARED  # noqa: F821
