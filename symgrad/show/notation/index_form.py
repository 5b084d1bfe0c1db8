"""The index form, which names every entry."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count

import sympy as sp

from symgrad.ir.equations import Index, Shape, Size, free_indices, parts
from symgrad.show.notation import matrix_form, tree
from symgrad.show.notation.folding import Applied, Binder, Summed
from symgrad.show.notation.form import REDUCTIONS, Form
from symgrad.show.notation.tree import Node


class IndexForm(Form):
    """Writes one line. It gives the indices their `letters`, and uses no array's name and none that is `taken`."""

    def __init__(
        self, shapes: Mapping[str, Shape], letters: Mapping[Index, str] | None = None, taken: Collection[str] = ()
    ) -> None:
        super().__init__(shapes)
        self.letters, self.taken = dict(letters or {}), taken

    def name(self, indices: Iterable[Index], *, after_sizes: bool = True) -> None:
        """Letter new indices: k for one that runs to K, if `after_sizes`, and otherwise i, j, k, ..."""
        for index in indices:
            own = [index.size.name.lower()] if after_sizes and isinstance(index.size, Size) else []
            pool = chain(
                (c for c in own if len(c) == 1 and c in "dijklmnpqrstuv"), "ijklmnpqrst", map("i{}".format, count())
            )
            used = {
                *self.taken,
                *self.letters.values(),
                *(getattr(other.size, "name", "") for other in (index, *self.letters)),
            }
            self.letters[index] = next(letter for letter in pool if letter not in used and letter not in self.shapes)

    def within(self, indices: Iterable[Index]) -> IndexForm:
        inner = type(self)(self.shapes, self.letters, self.taken)
        inner.name(indices)
        return inner

    def entry(self, array: Node, at: Sequence[sp.Expr]) -> Node:
        return Node("entry", (array, *map(self.node, at))) if at else array

    def over(self, kind: str, indices: Sequence[Index], body: Node) -> Node:
        if not indices:
            return body
        coefficient, rest = tree.factors(body) if kind == "sum" else (1, [body])
        return tree.times(tree.number(coefficient), Node("over", (tree.times(*rest), *map(self.node, indices)), kind))

    def leaf(self, expr: sp.Expr) -> Node:
        if isinstance(expr, Index):
            return Node("index", label=self.letters[expr])
        if isinstance(expr, sp.Indexed):
            name, at = parts(expr)
            return self.entry(tree.symbol(name), at)
        if isinstance(expr, sp.KroneckerDelta):
            return self.entry(
                Node("delta"), sorted(expr.args, key=lambda at: (not free_indices(at), self.letters.get(at, "")))
            )
        if isinstance(expr, Binder):
            inner = self.within(expr.over)
            return inner.over(REDUCTIONS[type(expr)], expr.over, inner.node(expr.body))
        return self._applied(expr)

    def _applied(self, expr: Applied) -> Node:
        """An inverse and its like have no index form, so their operands are written whole."""

        def whole(array: Binder) -> Node:
            node = matrix_form.MatrixForm(self.shapes).whole(array.body, array.over)
            if matrix_form.exists(node):
                return node
            inner = self.within(array.over)
            return Node("array", (inner.node(array.body), *map(inner.node, array.over)), shape=node.shape)

        if expr.function == "softmax":
            logits = expr.operands[0]
            logit = logits.body.xreplace(dict(zip(logits.over, expr.at)))
            return self.node(sp.exp(logit) / Summed(sp.exp(logits.body), *logits.over))
        return self.entry(matrix_form.function(expr.function, list(map(whole, expr.operands)), expr.lengths), expr.at)
