"""The indices that are bound at one point of an equation, and what is known of them there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from symgrad.ir.equations import Index, free_indices
from symgrad.ir.ranges import bounds, never_negative


@dataclass(frozen=True)
class Scope:
    """`values` gives each bound name in terms of the `indices`: under `for t in range(1, T)`, t is its index plus 1.

    Each of the `guards` is at least 0 here, because of a condition. `turn` is the index of the loop, if there is one.
    """

    indices: tuple[Index, ...] = ()
    values: Mapping[str, sp.Expr] = field(default_factory=dict)
    guards: tuple[sp.Expr, ...] = ()
    turn: Index | None = None

    def binding(self, name: str, index: Index, value: sp.Expr | None = None) -> Scope:
        values = {**self.values, name: index if value is None else value}
        return replace(self, indices=(*self.indices, index), values=values)

    def guarded(self, guards: Iterable[sp.Expr]) -> Scope:
        return replace(self, guards=(*self.guards, *guards))

    def least(self, room: sp.Expr) -> sp.Expr:
        """A formula in sizes that `room` is never below here."""
        spare = [sp.expand(room - guard) for guard in self.guards]
        lows = [lowest(room), *map(lowest, spare)]
        if any(map(never_negative, lows)):
            return sp.S.Zero
        return next((left for left in spare if not (free_indices(left) or never_negative(-left))), lows[0])


def lowest(place: sp.Expr) -> sp.Expr:
    return bounds(place)[0]  # type: ignore[index]


def highest(place: sp.Expr) -> sp.Expr:
    return bounds(place)[1]  # type: ignore[index]
