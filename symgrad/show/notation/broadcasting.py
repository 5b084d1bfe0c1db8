"""A matrix beside the statistics of its rows or columns, which are repeated to fit as NumPy repeats them."""

import sympy as sp

from symgrad.ir.equations import Shape, entries, free_indices, parts
from symgrad.show.notation import tree
from symgrad.show.notation.folding import REDUCTIONS, Mean, Summed
from symgrad.show.notation.form import Form
from symgrad.show.notation.layout import Axes, NoMatrixForm
from symgrad.show.notation.lettering import Lettering
from symgrad.show.notation.tree import Node


class Broadcasting(Form):
    """Every array's node has the shape of the `axes`, of which there are one or two. It may raise `NoMatrixForm`."""

    def __init__(self, named: Lettering, axes: Axes, shown: Axes = ()) -> None:
        """The indices that are `shown` are subscripts, which pick one matrix of a stack."""
        super().__init__(named.shapes)
        self.named, self.axes, self.shown, self.shape = named, axes, shown, tuple(axis.size for axis in axes)

    def whole(self, value: sp.Expr) -> Node:
        """An index along an axis of length 1 may be missing, but no other."""
        if not 1 <= len(self.axes) <= 2 or any(a.size != 1 and a not in free_indices(value) for a in self.axes):
            raise NoMatrixForm
        return self.node(value)

    def leaf(self, expr: sp.Expr) -> Node:
        if isinstance(expr, Summed | Mean) and len(expr.over) == 1:
            return self._reduced(expr)
        if not isinstance(expr, sp.Indexed):
            raise NoMatrixForm
        name, at = parts(expr)
        picked = len(self.shown) if at[: len(self.shown)] == self.shown else 0
        at, own = at[picked:], self.shapes[name][picked:]

        def array(shape: Shape) -> Node:
            places = map(self.named.place, self.shown)
            return Node("part", (tree.symbol(name), *places), shape=shape) if picked else tree.symbol(name, shape)

        pairs = zip(at[::-1], own[::-1], self.axes[::-1])
        if at and len(at) <= len(self.axes) and all(n == 1 or (place, n) == (a, a.size) for place, n, a in pairs):
            return array(self.shape if len(at) == len(self.axes) else (sp.S.One, *own))
        if at == self.axes[:1] and own == self.shape[:1]:
            return tree.product(array(own), tree.transpose(tree.ones(self.shape[1])))
        raise NoMatrixForm

    def _reduced(self, expr: Summed | Mean) -> Node:
        (index,), kept = expr.over, [axis for axis in self.axes if axis in free_indices(expr)]
        places = (at[len(self.shown) :] for _, at in map(parts, entries(expr.body)))
        orders = {at for at in places if len(at) == 2 and set(at) == {index, *kept}}
        if len(kept) != 1 or len(orders) != 1:
            raise NoMatrixForm
        (axes,) = orders
        along = axes.index(index)
        if len(self.axes) == 2 and self.axes[1 - along] != kept[0]:
            raise NoMatrixForm
        number, rest = tree.factors(Broadcasting(self.named, axes, self.shown).whole(expr.body))
        label = REDUCTIONS[type(expr)], (along,)
        return tree.times(tree.number(number), Node("reduce", (tree.times(*rest),), label, self.shape))
