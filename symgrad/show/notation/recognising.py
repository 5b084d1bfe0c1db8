"""Putting an author's names back: a stable derivation reads sigmoid(Xw) where they wrote h."""

from collections.abc import Iterable
from itertools import permutations

import sympy as sp

from symgrad.calculus.primitives import Sigmoid
from symgrad.ir.equations import entries, entry, free_indices
from symgrad.show.notation.folding import Binder, Definition, length


def in_names(value: sp.Expr, lines: Iterable[Definition]) -> sp.Expr:
    """With each part that is an entry of one of the lines under that line's name. Earlier lines go first."""
    for line in lines:
        if not entries(line.value) or line.value.is_Indexed or not line.value.args:
            continue
        meanings = [(line, entry(line.name, *line.indices))]
        if isinstance(line.value, Sigmoid):
            meanings.append((Definition("", line.indices, Sigmoid(-line.value.args[0])), 1 - meanings[0][1]))
        for pattern, name in meanings:
            alike = (part for part in value.atoms(type(pattern.value)) if length(part) == length(pattern.value))
            found = {part: name.xreplace(at) for part in alike if (at := _places(part, pattern)) is not None}
            value = value.xreplace(found)
    return value


def _places(part: sp.Expr, line: Definition) -> dict[sp.Expr, sp.Expr] | None:
    own = sorted(free_indices(part), key=str)
    for at in permutations(own) if len(own) == len(line.indices) <= 4 else ():
        fits = all(place.size == index.size for place, index in zip(at, line.indices))
        if fits and not _is_bound(at, line.value) and line.at(at) == part:
            return dict(zip(line.indices, at))
    return None


def _is_bound(indices: Iterable[sp.Expr], value: sp.Expr) -> bool:
    return any(index in binder.over for binder in value.atoms(Binder) for index in indices)
