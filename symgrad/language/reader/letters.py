"""Indices while an equation is read, when each must differ from all others, and their letters once it is written."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count

import sympy as sp

from symgrad.ir.equations import Index, Size, free_indices

_serial = count()


def axes_for(shape: Iterable[sp.Expr]) -> tuple[Index, ...]:
    """Indices that are distinct from all others."""
    return tuple(Index(f"#{next(_serial)}", size) for size in shape)


def index_called(letter: str, size: sp.Expr) -> Index:
    """An index that is distinct from all others, and keeps the user's letter in the equations if it can."""
    return Index(f"{letter}#{next(_serial)}", size)


def spelt(place: sp.Expr) -> str:
    """A subscript in the user's letters."""
    return str(place.xreplace({i: sp.Symbol(i.name.partition("#")[0] or ":") for i in free_indices(place)}))


def letter_of(index: Index) -> str:
    return index.name.partition("#")[0] if "#" in index.name else ""


def lettered(indices: Sequence[Index], others: Sequence[Index], kept: Iterable[str] = ()) -> tuple[Index, ...]:
    """The indices with the user's letters, or each after its size (k runs over K), or else i, j, k and so on."""
    used, kept = {index.name for index in others}, {*kept, *map(letter_of, indices)}
    named = []
    for index in indices:
        given = [letter] if re.fullmatch("[a-z]", letter := letter_of(index)) else []
        own = str(index.size)[0].lower() if isinstance(index.size, Size) else ""
        letters = [own] * (own.isalpha() and own != str(index.size)) + list("ijklmnpqrs")
        spare = (n for n in (*letters, *(f"i{n}" for n in range(len(used | kept) + 1))) if n not in kept)
        name = next(n for n in chain(given, spare) if n not in used)
        used.add(name)
        named.append(Index(name, index.size))
    return tuple(named)
