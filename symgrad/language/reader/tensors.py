"""Arrays as index expressions, which are written down as steps only when they have to be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from symgrad.calculus.primitives import Log1p
from symgrad.ir.equations import Index, Shape, Term, entries, entry, free_indices, parts
from symgrad.ir.indices import collapsed
from symgrad.ir.ranges import Within
from symgrad.language.reader.letters import axes_for, index_called, letter_of
from symgrad.language.reader.scopes import Mismatch
from symgrad.language.sizes import written as describe

MOST_AXES = 6


@dataclass(frozen=True)
class Tensor:
    """The array whose entry at `axes` is the sum of the terms."""

    axes: tuple[Index, ...]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, body: sp.Expr, axes: Sequence[Index] = ()) -> Tensor:
        return cls(tuple(axes), (Term(body),))

    @classmethod
    def named(cls, name: str, shape: Shape) -> Tensor:
        axes = axes_for(shape)
        return cls.of(entry(name, *axes), axes)

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def is_plain(self) -> bool:
        """Whether there is one term and no sum in it."""
        return len(self.terms) == 1 and not self.terms[0].over

    @property
    def is_zero(self) -> bool:
        return self.is_plain and self.body == 0

    @property
    def is_entry(self) -> bool:
        return self.is_plain and isinstance(self.body, sp.Indexed)

    @property
    def body(self) -> sp.Expr:
        (term,) = self.terms
        return term.body

    def at(self, indices: Sequence[sp.Expr]) -> tuple[Term, ...]:
        """The terms of one entry, with new bound indices, so that it can be multiplied by anything."""
        terms = []
        for term in self.terms:
            over = tuple(index_called(letter_of(index), index.size) for index in term.over)
            body = term.body.xreplace(dict(zip(self.axes + term.over, (*indices, *over))))
            terms.append(Term(_expanded(body) if any(not index.is_Atom for index in indices) else body, over))
        return tuple(terms)

    def spread(self, axes: Sequence[Index]) -> tuple[Term, ...]:
        """The terms after broadcasting to `axes`."""
        trailing = axes[len(axes) - len(self.axes) :]
        return self.at([axis if axis.size == size else sp.S.Zero for axis, size in zip(trailing, self.shape)])


def _expanded(body: sp.Expr) -> sp.Expr:
    """With its subscripts multiplied out, as E·(i + 1) is not."""
    places = {place for node in entries(body) for place in parts(node)[1] if place.is_Add or place.is_Mul}
    return body.xreplace({place: flat for place in places if (flat := sp.expand(place)) != place})


def summed(terms: Iterable[Term], over: Sequence[Index] = ()) -> list[Term]:
    """The terms summed over more indices, with their Kronecker deltas collapsed."""
    pieces = [piece for term in terms for piece in collapsed(Term(term.body, (*term.over, *over)))]
    # A fixed place, as in x[3], is among the program's demands.
    fixed = {test: 1 for piece in pieces for test in piece.body.atoms(Within) if not free_indices(test)}
    return [Term(piece.body.xreplace(fixed), piece.over) for piece in pieces] if fixed else pieces


def gathered(axes: Sequence[Index], terms: Iterable[Term]) -> Tensor:
    """A sum of terms, where those with no bound index become one."""
    terms = [term for term in terms if term.body != 0]
    plain = sp.Add(*(term.body for term in terms if not term.over))
    sums = [term for term in terms if term.over]
    if plain != 0 or not sums:
        place = next((n for n, term in enumerate(terms) if not term.over), 0)
        sums.insert(place, Term(plain))
    return Tensor(tuple(axes), tuple(sums))


def broadcast(shapes: Sequence[Shape]) -> Shape:
    result: Shape = ()
    for shape in shapes:
        rank = max(len(result), len(shape))
        pairs = list(zip(*((sp.S.One,) * (rank - len(s)) + s for s in (result, shape))))
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            raise Mismatch(f"shapes {describe(result)} and {describe(shape)} do not broadcast together")
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def has_domain(body: sp.Basic) -> bool:
    """Whether a log or a root in it can be undefined."""
    roots = (power for power in body.atoms(sp.Pow) if not power.exp.is_Integer)
    return any(not node.args[0].is_nonnegative for node in (*body.atoms(sp.log, Log1p), *roots) if not node.is_number)


def nodes_in(body: sp.Basic) -> int:
    return 1 if isinstance(body, sp.Indexed) else 1 + sum(map(nodes_in, body.args))
