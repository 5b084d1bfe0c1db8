"""Building the passes that stand at the top of a network's file."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from symgrad.runtime.simd.routines import routine
from symgrad.runtime.simd.staging import stage
from symgrad.runtime.training.declaration import declared


def by_name(arrays: Mapping[str, Any]) -> Any:
    """What the passes call `v`."""
    return SimpleNamespace(**{declared().aliases.get(name, name): array for name, array in arrays.items()})


def meet() -> None:
    """The next loop reads what all the threads have written."""
    stage.meet()


def perform(name: str, opening: Callable[..., tuple[Any, ...]], *given: Any, opened: Any = None) -> None:
    """Build a pass, whose arguments `opening(*given)` gives, unless they are `opened` already.

    Compiling one long function is slow, so each section after the first is a function of its own.
    """
    sections = declared().passes.get(name, [])

    @routine
    def section(*arguments: Any, of: str, number: int) -> None:
        sections[number](*opening(*arguments))

    for first in sections[:1]:
        first(*opened or opening(*given))
    for number in range(1, len(sections)):
        section(*given, of=name, number=number)
