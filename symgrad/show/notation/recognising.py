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
            found = {part: name.xreplace(at) for part in alike if (at := places_in(part, pattern)) is not None}
            value = value.xreplace(found)
        value = _with_powers(value, line)
    return value


def _with_powers(value: sp.Expr, line: Definition) -> sp.Expr:
    """If s = √(v + ε), then (v + ε)^(−3/2) is 1/s³."""
    scale, root = line.value.as_independent(*entries(line.value), as_Add=False)
    if not (root.is_Pow and root.exp.is_Rational and not root.exp.is_Integer and scale.is_nonzero):
        return value
    base, name, found = Definition("", line.indices, root.base), entry(line.name, *line.indices), {}
    for power in value.atoms(sp.Pow):
        if (times := power.exp / root.exp).is_Integer and (at := places_in(power.base, base)) is not None:
            found[power] = (name.xreplace(at) / scale) ** times
    return value.xreplace(found)


def is_divisor(product: sp.Expr) -> bool:
    """Whether it cannot be 0, as each factor is a reciprocal or a constant that is not."""
    return all((f.is_Pow and f.exp.is_negative) or (not entries(f) and f.is_nonzero) for f in sp.Mul.make_args(product))


def places_in(part: sp.Expr, line: Definition) -> dict[sp.Expr, sp.Expr] | None:
    """What each of the line's indices must be, for the part to be that entry of it."""
    only = {index: sp.S.Zero for index in line.indices if index.size == 1 and index not in free_indices(line.value)}
    own, indices = sorted(free_indices(part), key=str), [index for index in line.indices if index not in only]
    for at in permutations(own) if len(own) == len(indices) <= 4 else ():
        fits = all(place.size == index.size for place, index in zip(at, indices))
        if fits and not _is_bound(at, line.value) and line.value.xreplace(found := dict(zip(indices, at))) == part:
            return found | only
    return None


def _is_bound(indices: Iterable[sp.Expr], value: sp.Expr) -> bool:
    return any(index in binder.over for binder in value.atoms(Binder) for index in indices)
