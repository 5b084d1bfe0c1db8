"""The indices that are bound at one point of an equation, and what keeping them in range demands of the sizes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sympy as sp

from symgrad.ir.equations import Index, Shape, free_indices, sizes_in
from symgrad.ir.ranges import bounds, never_negative
from symgrad.language.reader import sizes

MOST_BOUND = 16
MOST_GUARDS = 32


class Mismatch(ValueError):
    """Shapes that do not fit an operation."""


@dataclass(frozen=True)
class Scope:
    """`values` gives each bound name in terms of the `indices`: under `for t in range(1, T)`, t is its index plus 1.

    Each of the `guards` is at least 0 here, because of a condition. `turn` is the index of the loop, if there is one.
    """

    indices: tuple[Index, ...] = ()
    values: Mapping[str, sp.Expr] = field(default_factory=dict)
    guards: tuple[sp.Expr, ...] = ()
    turn: Index | None = None

    def __post_init__(self) -> None:
        if len(self.indices) > MOST_BOUND or len(self.guards) > MOST_GUARDS:
            raise ValueError(f"at most {MOST_BOUND} indices, and {MOST_GUARDS} conditions on them, can hold at once")

    def binding(self, name: str, index: Index, value: sp.Expr | None = None) -> Scope:
        values = {**self.values, name: index if value is None else value}
        return replace(self, indices=(*self.indices, index), values=values)

    def guarded(self, guards: Iterable[sp.Expr]) -> Scope:
        return replace(self, guards=(*self.guards, *guards))

    def least(self, room: sp.Expr) -> sp.Expr:
        """A formula in sizes that `room` is never below here."""
        spare = [sp.expand(room - guard) for guard in self.guards]
        if any(never_negative(lowest(left)) for left in (room, *spare)):
            return sp.S.Zero
        return next((left for left in spare if not (free_indices(left) or never_negative(-left))), lowest(room))


class Ranges:
    """The `sizes` that the inputs name, the present `scope`, and the `demands` that the sizes must satisfy so far."""

    def __init__(self, shapes: Iterable[Shape], outer: Sequence[Index]) -> None:
        self.sizes = sizes_in(shapes)
        self.scope = Scope(tuple(outer))
        self.demands: tuple[sp.Basic, ...] = ()
        self.wholes: dict[str, sp.Expr] = {}  # from lines such as n = len(x)
        self.settled: dict[ast.Name, sp.Expr] = {}  # the size of each index, by the place that binds it
        self._equal: dict[sp.Expr, sp.Expr] = {}
        self._demanding = True

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outside, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outside

    @contextmanager
    def undemanding(self) -> Iterator[None]:
        """For reading with indices whose sizes are not yet known."""
        before, self._demanding = self._demanding, False
        try:
            yield
        finally:
            self._demanding = before

    def demand(self, room: sp.Expr, complaint: str = "these sizes cannot fit") -> None:
        """`room` must never be negative. That is refused now if no sizes, or only the very smallest, would do."""
        if not self._demanding or never_negative(least := self.scope.least(sp.expand(room))):
            return
        if never_negative(-least):
            raise Mismatch(complaint)
        if (condition := sizes.at_least_zero(least)) != sp.true:
            self._demand(condition)

    def demand_equal(self, old: sp.Expr, new: sp.Expr, complaint: str = "these sizes cannot fit") -> None:
        if never_negative(old - new - 1) or never_negative(new - old - 1):
            raise Mismatch(complaint)
        if old != new:
            short, long = sorted([old, new], key=lambda size: (sp.count_ops(size), str(size)))
            self._demand(sp.Eq(short, long, evaluate=False))
            if long.has(sp.floor):
                self._equal[long] = short

    def simplest(self, size: sp.Expr) -> sp.Expr:
        """D for 4·(D // 4), once they are demanded to be equal."""
        for long, short in self._equal.items():
            if sp.denom(rest := sp.cancel(size / long)) == 1:
                size = sp.expand(rest * short)
        return size

    def _demand(self, condition: sp.Basic) -> None:
        self.demands += (condition,) * (condition not in self.demands)


def lowest(place: sp.Expr) -> sp.Expr:
    return bounds(place)[0]  # type: ignore[index]


def highest(place: sp.Expr) -> sp.Expr:
    return bounds(place)[1]  # type: ignore[index]
