"""What a printer knows of a program's arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, Shape, Size, bar, entries, free_indices, sizes_in
from symgrad.ir.ranges import bounds, never_negative


class Turn(NamedTuple):
    letter: str
    backward: bool


class Start(NamedTuple):
    """A loop's array before its first turn."""

    indices: tuple[Index, ...]
    value: sp.Expr


class Arrays(dict[str, Shape]):
    """Their shapes, by name, and also:

    - `demands`, which the sizes are known to meet, and without which x[3] is trusted to exist;
    - `letters`, which the author used as indices, in the order that they came;
    - `loops`, which gives the turn of each array of a loop;
    - `starts`, for those of them that do not start from 0;
    - `derivatives`, which are the names of those that, like bars, no author wrote;
    - `broadcast`, which are the lines that show a matrix beside the statistics of its rows or columns;
    - `mixed`, which are the bars that come through a softmax's Jacobian;
    - `symmetric`, for a line that assumes so.
    """

    def __init__(
        self,
        shapes: Mapping[str, Shape] | None = None,
        demands: Iterable[sp.Basic] | None = None,
        letters: Sequence[str] = (),
    ) -> None:
        super().__init__(shapes or {})
        self.facts = tuple(fact for demand in demands or () for fact in facts(demand))
        self.letters, self._trusting = letters, demands is None
        self.loops: dict[str, Turn] = {}
        self.starts: dict[str, Start] = {}
        self.derivatives: set[str] = set()
        self.broadcast: set[str] = set()
        self.mixed: set[str] = set()
        self.symmetric: frozenset[str] = frozenset()

    @cached_property
    def stems(self) -> set[str]:
        """What no index may be called: the names, and the v of v_c."""
        return {*self, *(name.partition("_")[0] for name in self)}

    @cached_property
    def sizes(self) -> set[Size]:
        return sizes_in(self.values())

    def assuming(self, symmetric: frozenset[str]) -> Arrays:
        arrays = copy(self) if symmetric else self
        arrays.symmetric = symmetric
        return arrays

    def is_derivative(self, name: str) -> bool:
        return name in self.derivatives or name.endswith(bar(""))

    def at_least_zero(self, room: sp.Expr, known: Iterable[sp.Expr] = ()) -> bool:
        """Whether that can be shown for every value of its indices, where those in `known` are at least 0."""
        return any(_at_least_zero(sp.S(room) - fact, self.facts) for fact in (0, *known))

    def may_lack(self, place: sp.Expr, size: sp.Expr) -> bool:
        """Whether an axis of this size may have no such place. A look-up always has one."""
        if entries(place) or getattr(place, "size", None) == size:
            return False
        if self._trusting and not free_indices(place) and not place.is_negative and not (place - size).is_nonnegative:
            return False
        return not (self.at_least_zero(place) and self.at_least_zero(size - 1 - place))

    def same(self, one: sp.Expr, other: sp.Expr) -> bool:
        """Whether two sizes are equal, as D and 2⌊D/2⌋ are where that is demanded."""
        return one == other or (self.at_least_zero(one - other) and self.at_least_zero(other - one))

    def lag(self, name: str, places: tuple[sp.Expr, ...]) -> int:
        """How many turns back an entry of a loop's array lies: 1 for h[t − 1], and for ā[t + 1] going backward."""
        if name not in self.loops:
            return 0
        shift, turn = places[0].as_coeff_Add()
        is_turn = isinstance(turn, Index) and turn.size == self[name][0]
        return max(0, int(shift if self.loops[name].backward else -shift)) if is_turn else 0


@lru_cache(maxsize=1 << 14)
def _at_least_zero(room: sp.Expr, given: tuple[sp.Expr, ...]) -> bool:
    if (span := bounds(sp.expand(room))) is None:
        return False
    least = span[0]
    bearing = (fact for fact in given if least.free_symbols & fact.free_symbols)
    return any(_survives(rest) and never_negative(rest) for rest in (least, *(least - fact for fact in bearing)))


def _survives(room: sp.Expr) -> bool:
    """A proof is slow, and a few values refute most."""
    small = dict.fromkeys(room.free_symbols, sp.S.One)
    return all(room.xreplace(small | large) >= 0 for large in ({}, *({size: sp.Integer(999)} for size in small)))


def facts(condition: sp.Basic) -> list[sp.Expr]:
    """What is at least 0 wherever a condition on whole numbers holds."""
    if isinstance(condition, sp.And):
        return [fact for part in condition.args for fact in facts(part)]
    if not condition.is_Relational or entries(condition) or condition.has(sp.Mod):
        return []
    gap = sp.expand(condition.lhs - condition.rhs)
    return {">=": [gap], ">": [gap - 1], "<=": [-gap], "<": [-gap - 1], "==": [gap, -gap]}.get(condition.rel_op, [])
