"""An array of three or more axes as a matrix: its `rows` and its `columns` are each flattened, the last index fastest.

Then A[i, k]·B[j, l], with rows i, j and columns k, l, is A ⊗ B.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, free_indices
from symgrad.show.notation import layout, matrix_form, tree
from symgrad.show.notation.arranging import collected
from symgrad.show.notation.folding import Summed, gathered, summed
from symgrad.show.notation.layout import Axes, NoMatrixForm
from symgrad.show.notation.lettering import Lettering
from symgrad.show.notation.tree import Node

_MOST_TERMS = 64
_MOST_AXES = 6
Groups = tuple[Axes, ...]  # the axes of each factor: one of the rows, one of the columns, or one of each


class _Product(NamedTuple):
    """The Kronecker product of the factors, times a scale, and summed over at most one index."""

    groups: Groups
    over: Axes
    scale: sp.Expr
    factors: tuple[sp.Expr, ...]


def flattened(value: sp.Expr, rows: Axes, columns: Axes, named: Lettering) -> Node:
    """It may raise `NoMatrixForm`."""
    if len(rows + columns) > _MOST_AXES:
        raise NoMatrixForm
    node = _Flattening(rows, columns, named).node(value)
    if not matrix_form.exists(node):
        raise NoMatrixForm
    return node


def _groupings(rows: Axes, columns: Axes) -> Iterator[Groups]:
    if not rows + columns:
        yield ()
    for down, across in ((1, 1), (1, 0), (0, 1)):
        if down <= len(rows) and across <= len(columns):
            first = rows[:down] + columns[:across]
            yield from ((first, *rest) for rest in _groupings(rows[down:], columns[across:]))


class _Flattening:
    def __init__(self, rows: Axes, columns: Axes, named: Lettering) -> None:
        self.rows, self.columns, self.named = rows, columns, named
        self.groupings = sorted(_groupings(rows, columns), key=len)
        self.shape = tuple(sp.Mul(*(axis.size for axis in axes)) for axes in (rows, columns))
        self.serial = count()

    def node(self, value: sp.Expr) -> Node:
        if value == 0:
            return Node("zeros", shape=self.shape)
        splits: list[list[_Product]] = []
        others: list[Node] = []
        waiting: list[tuple[sp.Expr, Axes]] = [(value, ())]
        for done, (term, over) in enumerate(waiting):
            if done > 4 * _MOST_TERMS:
                raise NoMatrixForm
            if ways := self._products(term, over, None):
                splits.append(ways)
            elif node := self._of_whole_arrays(summed(term, over) if over else term):
                others.append(node)
            elif pieces := self._opened(term, over):
                waiting += pieces
            elif ways := next(filter(None, (self._products(term, over, index) for index in over)), []):
                splits.append(ways)
            else:
                raise NoMatrixForm
        # Terms that are split alike can be added up.
        popular = Counter(way.groups for ways in splits for way in ways)
        products = [min(ways, key=lambda way: (len(way.groups), -popular[way.groups])) for ways in splits]
        return tree.add(*map(self._written, _merged(products)), *others)

    def _axes(self, expr: sp.Expr) -> set[Index]:
        return set(free_indices(expr)).intersection(self.rows + self.columns)

    def _opened(self, term: sp.Expr, over: Axes) -> list[tuple[sp.Expr, Axes]]:
        """With the sum that joins the most indices multiplied out."""
        factors = sp.Mul.make_args(term)
        sums = [f for f in factors if (f.is_Add or isinstance(f, Summed)) and len(free_indices(f)) > 1]
        sums = [f for f in sums if len(self._axes(f)) > 1 or len(free_indices(f)) > 2]
        if not sums:
            return []
        widest = max(sums, key=lambda factor: len(free_indices(factor)))
        rest = sp.Mul(*(factor for factor in factors if factor is not widest))
        if widest.is_Add:
            return [(rest * piece, over) for piece in widest.args]
        own = tuple(Index(f"opened{next(self.serial)}", index.size) for index in widest.over)
        return [(rest * widest.at(own), over + own)]

    def _products(self, term: sp.Expr, over: Axes, outer: Index | None) -> list[_Product]:
        shown = () if outer is None else (Index("outer", outer.size),)
        term, inner = term.xreplace(dict(zip([outer], shown))), [index for index in over if index != outer]
        parts = list(sp.Mul.make_args(term))
        for index in inner:
            joined = [part for part in parts if index in free_indices(part)]
            parts = [part for part in parts if part not in joined] + [summed(sp.Mul(*joined), [index])]
        parts = [factor for part in parts for factor in sp.Mul.make_args(part)]
        found = []
        for groups in self.groupings:
            if all(any(self._axes(part) <= set(group) for group in groups) for part in parts):
                factors = (sp.Mul(*(part for part in parts if self._axes(part) & set(group))) for group in groups)
                found.append(_Product(groups, shown, sp.Mul(*(p for p in parts if not self._axes(p))), tuple(factors)))
        return found

    def _of_whole_arrays(self, term: sp.Expr) -> Node | None:
        """diag(flatten(A)), or flatten(A) flatten(B)ᵀ."""
        form, factors = matrix_form.MatrixForm(self.named), sp.Mul.make_args(term)

        def flat(value: sp.Expr, axes: Axes) -> Node:
            scalars, array = tree.scaled(form.whole(value, axes))
            return tree.times(*scalars, layout.reshaped(array, (layout.merged(axes),)) if len(axes) > 1 else array)

        deltas = [sp.KroneckerDelta(*pair) for pair in zip(self.rows, self.columns)]
        if [axis.size for axis in self.rows] == [axis.size for axis in self.columns] and set(deltas) <= set(factors):
            return tree.diag(flat(term.xreplace(dict(zip(self.columns, self.rows))), self.rows))
        down = [factor for factor in factors if self._axes(factor) <= set(self.rows)]
        across = [factor for factor in factors if factor not in down]
        if all(self._axes(factor) <= set(self.columns) for factor in across):
            return tree.product(flat(sp.Mul(*down), self.rows), tree.transpose(flat(sp.Mul(*across), self.columns)))
        return None

    def _written(self, product: _Product) -> Node:
        named = self.named.within(product.over)
        form = matrix_form.MatrixForm(named)
        inside, outside = product.scale.as_independent(*product.over, as_Add=False)[::-1] if product.over else (1, 1)
        scalars, arrays = [form.whole(sp.S(inside) if product.over else product.scale, ())], []
        for factor, group in zip(product.factors, product.groups):
            own, array = tree.scaled(collected(form.whole(factor, group)))
            scalars += own
            arrays.append(Node("transpose", (array,), shape=array.shape) if group[0] in self.columns else array)
        node = tree.times(*scalars, Node("kron", tuple(arrays), shape=self.shape))
        return tree.times(form.whole(sp.S(outside), ()), named.over("sum", product.over, node))


def _merged(products: Sequence[_Product]) -> list[_Product]:
    """A ⊗ C + B ⊗ C as (A + B) ⊗ C."""
    for place in range(max((len(product.groups) for product in products), default=0)):
        alike: dict[_Product, list[_Product]] = defaultdict(list)
        for product in products:
            others = product.factors[:place] + product.factors[place + 1 :]
            alike[product._replace(scale=sp.S.One, factors=others)].append(product)
        products = []
        for shared, group in alike.items():
            if len(group) == 1 or place >= len(shared.groups):
                products += group
                continue
            total = gathered(each.scale * each.factors[place] for each in group)
            scale, total = total.as_independent(*shared.groups[place], as_Add=False)
            factors = (*shared.factors[:place], total, *shared.factors[place:])
            products.append(shared._replace(scale=scale, factors=factors))
    return list(products)
