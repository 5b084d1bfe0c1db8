"""What a graph's own part of the file tells the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from symgrad.runtime.sizes import Formulas, LookUp

Shape = tuple[int | str, ...]  # a name stands for a length that the arguments give
PLACES = 2**24  # a loop's number is its sweep's times this, plus its place in the sweep
FAULT_CODES = 2**16  # for the faults of one loop


@dataclass(frozen=True)
class Sweep:
    """Loops that take one axis, of this `size`, a few `rows` at a time, so that what they share stays in cache.

    `axes` says where their arrays have that axis. Those in `sums` are added up along it, and those in `maxima` keep
    their largest values. Without a size, each loop runs once.
    """

    loops: list[Callable[..., None]]
    size: int | str = 1
    axes: dict[str, int] = field(default_factory=dict)
    sums: tuple[str, ...] = ()
    maxima: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declaration:
    """Arrays go by their names in the code. `arguments` gives those for the names in the equations."""

    name: str  # of the function
    real: Any
    arguments: dict[str, str]
    directions: dict[str, str]  # the argument that holds each part of a direction
    results: dict[tuple[str, ...], str]  # the key () is the value's, and the others name what is varied
    shapes: dict[str, Shape]
    doubles: tuple[str, ...]  # for LAPACK, and so in float64
    tight: tuple[str, ...]  # with no padding, like those and the caller's, so that a product can join their axes
    least: dict[str, int]  # of the sizes that must be above 1
    derived: Formulas  # sizes that follow from the others
    demands: Formulas
    look_ups: list[LookUp]
    matrices: dict[str, list[tuple[str, str, Shape]]]  # by loop, each call's function, matrix and result's shape
    sweeps: list[Sweep]
    properties: dict[str, str] = field(default_factory=dict)  # that arguments must have

    @property
    def outside(self) -> list[str]:
        """The arrays that are the caller's."""
        return [*self.arguments.values(), *self.results.values()]

    @property
    def sizes(self) -> list[str]:
        named = {size for shape in self.shapes.values() for size in shape if isinstance(size, str)}
        return sorted(named | self.derived.keys())
