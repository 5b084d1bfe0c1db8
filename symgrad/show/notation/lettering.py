"""Subscripts: the letters of indices, and the places, conditions and reductions that are written in them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Self

import sympy as sp

from symgrad.ir.equations import Index, Size, entries, free_indices
from symgrad.show.notation import layout, tree
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import REDUCTIONS, Binder, letter
from symgrad.show.notation.form import Form, as_difference
from symgrad.show.notation.guards import Range, Understood
from symgrad.show.notation.tree import Node


class Lettering(Form):
    """For one line. It gives the indices their `letters`, and uses no array's name and none that is `taken`."""

    def __init__(
        self, shapes: Arrays | None = None, letters: Mapping[Index, str] | None = None, taken: Collection[str] = ()
    ) -> None:
        super().__init__(shapes)
        self.letters, self.taken = dict(letters or {}), taken

    def name(self, indices: Iterable[Index], *, after_sizes: bool = True) -> None:
        """Letter new indices as their author did; or k for one that runs to K, if `after_sizes`; or i, j, k, ..."""
        authors = self.shapes.letters
        spare = [c for c in "mnpqrsuvijkl" if c not in authors] if len(authors) > 1 else ""
        for index in indices:
            own = [index.size.name.lower()] if after_sizes and isinstance(index.size, Size) else []
            pool = chain(
                (c for c in (letter(index), index.name) if c in authors),
                "s" * any(letter(index) == turn.letter for turn in self.shapes.loops.values()),
                (c for c in own if len(c) == 1 and c in "dijklmnpqrstuv"),
                spare,
                (c for c in "ijklmnpqrst" if c not in authors),
                map("i{}".format, count()),
            )
            used = {
                *self.taken,
                *self.letters.values(),
                *(getattr(other.size, "name", "") for other in (index, *self.letters)),
            }
            self.letters[index] = next(c for c in pool if c not in used and c not in self.shapes.stems)

    def within(self, indices: Iterable[Index]) -> Self:
        inner = type(self)(self.shapes, self.letters, self.taken)
        inner.name(indices)
        return inner

    def entry(self, array: Node, at: Sequence[sp.Expr]) -> Node:
        return Node("entry", (array, *map(self.place, at))) if at else array

    def place(self, expr: sp.Expr) -> Node:
        """A subscript or a size, in the usual order: 2i + a − 1, iW + j, N − i − 1."""

        letters = [*(c for c in self.letters.values() if c not in self.shapes.letters), *self.shapes.letters]

        def order(term: sp.Expr) -> tuple[object, ...]:
            step = sp.S(term.xreplace(dict.fromkeys(free_indices(term), 1) | dict.fromkeys(term.atoms(Size), 99)))
            rank = min((letters.index(self.letters[index]) for index in free_indices(term)), default=0)
            return term.is_number, bool(step < 0), not free_indices(term), -abs(step), rank, str(term)

        def written(term: sp.Expr) -> Node:
            return tree.times(*map(self.node, sorted(sp.Mul.make_args(term), key=lambda f: not free_indices(f))))

        if entries(expr) or not expr.args or expr.is_infinite:
            return self.node(expr)
        shift, rest = expr.as_coeff_Add()
        if isinstance(rest, sp.floor) and shift < 0:
            return self.node(sp.floor(rest.args[0] + shift, evaluate=False))
        terms = tuple(map(written, sorted(sp.Add.make_args(expr), key=order)))
        terms = (terms[-1], *terms[:-1]) if shift > 0 and tree.factors(terms[0])[0] < 0 else terms
        return Node("add", terms) if len(terms) > 1 else terms[0]

    def condition(self, test: sp.Basic) -> Node:
        if isinstance(test, Range) and test.args[1:] == (0, sp.oo):
            test = sp.Ge(test.args[0], 0, evaluate=False)
        if isinstance(test, sp.Ge | sp.Le) and test.lts == 0 and len(free_indices(test)) > 1:
            # a ≤ m, and not 0 ≤ m − a
            more, less = as_difference(test.gts)
            test = sp.Le(less, more, evaluate=False)
        if test.is_Relational:
            sides = (self.place(side) if side.is_integer else self.node(side) for side in test.args)
            return Node("infix", tuple(sides), test.rel_op)
        if not isinstance(test, Range):
            return self.node(test)
        place, low, high = map(self.place, test.args)
        if test.args[1] == -sp.oo:
            return Node("infix", (place, high), "<")
        return Node("infix", (place, low), ">=") if test.args[2] == sp.oo else Node("between", (low, place, high))

    def reduced(self, expr: Binder, indices: Sequence[Index], body: Node, conditions: Iterable[sp.Basic]) -> Node:
        """The reduction over some of its indices. One that runs along no axis is shown with its range."""
        short = [index for index in indices if not layout.along_an_axis(index, expr.body, self.shapes)]
        tests = [
            Node("unsaid", (self.condition(c),)) if isinstance(c, Understood) else self.condition(c) for c in conditions
        ]
        return self.over(REDUCTIONS[type(expr)], indices, body, short, tests)

    def over(
        self, kind: str, indices: Sequence[Index], body: Node, short: Collection[Index] = (), tests: Sequence[Node] = ()
    ) -> Node:
        if not indices:
            return body
        coefficient, rest = tree.factors(body) if kind == "sum" else (1, [body])
        named = (Node("bounded" if i in short else "index", (self.place(i.size),), self.letters[i]) for i in indices)
        return tree.times(tree.number(coefficient), Node("over", (tree.times(*rest), *named, *tests), kind, body.shape))
