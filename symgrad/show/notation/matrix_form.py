"""The matrix form: sums over indices read as products, traces and norms of whole arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import sympy as sp

from symgrad.ir.equations import Index, Shape, entries, free_indices, parts
from symgrad.show.notation import layout, tree
from symgrad.show.notation.folding import REDUCTIONS, Applied, Binder, Summed
from symgrad.show.notation.form import Form
from symgrad.show.notation.guards import Among, Provided, Started
from symgrad.show.notation.layout import Axes, NoMatrixForm, Window
from symgrad.show.notation.lettering import Lettering
from symgrad.show.notation.pieces import Piece, combined, contracted, einsum
from symgrad.show.notation.tree import Node

# What can be said of an array with any number of axes.
_ANY_RANK = (*tree.ENTRYWISE, "symbol", "part", "reshape", "pad", "flip", "cumsum", "join", "zeros")


def exists(node: Node) -> bool:
    """Whether matrix notation can say all of this."""
    return all(part.op != "einsum" and (part.rank <= 2 or part.op in _ANY_RANK) for part in node.walk())


class MatrixForm(Form):
    """The node of an expression has an axis for each of its free indices that is in `scope`, in that order.

    Any other index is written as a subscript, with the letter that `named` gives it.
    """

    def __init__(self, named: Lettering, scope: Axes = ()) -> None:
        super().__init__(named.shapes)
        self.named, self.scope = named, scope

    def whole(self, body: sp.Expr, indices: Axes) -> Node:
        return MatrixForm(self.named, indices).piece(body).along(indices)

    def axes(self, expr: sp.Basic) -> Axes:
        return tuple(index for index in self.scope if index in free_indices(expr))

    def piece(self, expr: sp.Basic) -> Piece:
        node = self.node(expr)
        if node.rank == 2 and node.op in tree.ENTRYWISE:
            node = min(node, tree.transpose(tree.transpose(node)), key=tree.transposes)
        return Piece(node, self.axes(expr))

    def operands(self, expr: sp.Basic, args: Iterable[sp.Basic]) -> list[Node]:
        pieces = map(self.piece, args)
        # Beside a diagonal matrix, a bare number would be taken for a multiple of I.
        spread = isinstance(expr, Started) or (
            expr.is_Add and len(self.axes(expr)) == 2 and expr.has(sp.KroneckerDelta)
        )
        return [piece.along(self.axes(expr)) if piece.axes or spread else piece.node for piece in pieces]

    def multiplied(self, expr: sp.Expr) -> Node:
        axes = self.axes(expr)
        if len(axes) == 2 and axes[0].size == axes[1].size and sp.KroneckerDelta(*axes) in expr.args:
            return tree.diag(self.piece(expr.xreplace({axes[1]: axes[0]})).along(axes[:1]))
        return combined([self.piece(factor) for factor in expr.args], axes)

    def condition(self, test: sp.Basic) -> Node:
        if self.axes(test):
            raise NoMatrixForm
        return self.named.condition(test)

    def node(self, expr: sp.Basic) -> Node:
        axes = self.axes(expr)
        if len(axes) > 1 and isinstance(expr, sp.Expr) and (split := layout.as_split(expr, axes)):
            flat, group = split
            first = min(map(axes.index, group))
            before, after = axes[:first], tuple(axis for axis in axes[first:] if axis not in group)
            array = self.whole(flat, (*before, layout.merged(group), *after))
            return Piece(layout.reshaped(array, (*before, *group, *after)), (*before, *group, *after)).along(axes)
        if axes and (expr.is_Add or isinstance(expr, Provided)) and (joined := self._joined(expr, axes)):
            return joined
        return super().node(expr)

    def _joined(self, expr: sp.Expr, axes: Axes) -> Node | None:
        """Terms that each fill a window of the axes, as one array: concatenated, or padded with zeros."""
        filled = layout.by_window(expr, axes, self.shapes)
        others = filled.pop((), None)
        if not filled:
            return None

        def part(found: tuple[Window, ...]) -> Node:
            own = {window.axis: window.index for window in found}
            inner = tuple(own.get(axis, axis) for axis in axes)
            if found not in filled:
                return Node("zeros", shape=tuple(axis.size for axis in inner))
            return self.whole(layout.inside(filled[found], found), inner)

        single = all(len(found) == 1 for found in filled) and (len(filled) > 1 or len(axes) == 1)
        if single and (run := layout.end_to_end([found[0] for found in filled], self.shapes)):
            arrays = [layout.joined([part((window,)) for window in run], axes, run[0].axis)]
        elif expr.is_Add:
            return None
        else:
            arrays = [layout.padded(part(found), axes, found) for found in filled]
        return tree.add(*arrays, *([] if others is None else self.operands(expr, [others])))

    def leaf(self, expr: sp.Expr) -> Node:
        axes = self.axes(expr)
        if isinstance(expr, sp.Indexed):
            name, at = parts(expr)
            shape = self.shapes.get(name) or tuple(getattr(index, "size", sp.oo) for index in at)
            array = Node("symbol", (), name, shape, symmetric=name in self.shapes.symmetric and len(shape) == 2)
            return self._selected(array, at).along(axes)
        if isinstance(expr, Index | sp.KroneckerDelta):
            return self._delta(expr, axes) if axes else self.named.node(expr)
        if isinstance(expr, Applied):
            if expr.function == "softmax" and (outer := self.axes(expr.operands[0])):
                logits = expr.operands[0]
                whole = (*outer, *logits.over)
                node = _along_axes("softmax", "softmax", self.whole(logits.body, whole), len(outer))
                return self._selected(node, (*outer, *expr.at)).along(axes)
            if any(map(self.axes, expr.operands)):  # a stack, whose matrices need a subscript
                raise NoMatrixForm
            return self._selected(self.applied(expr), expr.at).along(axes)
        assert isinstance(expr, Binder)
        return self._reduced(expr, axes)

    def _delta(self, expr: sp.Expr, axes: Axes) -> Node:
        shape, others = tuple(axis.size for axis in axes), [side for side in expr.args if side not in axes]
        if len(axes) == 2 and not others and shape[0] == shape[1]:
            return Node("identity", shape=shape)
        at = others[0] if len(axes) == len(others) == 1 else expr
        if not self.axes(at) and not self.shapes.may_lack(at, shape[0]):
            return Node("unit", (self.named.place(at),), at, shape)
        raise NoMatrixForm

    def _reduced(self, expr: Binder, axes: Axes) -> Node:
        body, *tests = expr.body.args if isinstance(expr.body, Among) else [expr.body]
        if isinstance(expr, Summed) and (groups := layout.merges(body, tests, expr.over, axes, self.shapes)):
            return self._merged(expr, groups, axes)
        if isinstance(expr, Summed) and not axes and (split := layout.as_diagonal(body, tests, expr.over)):
            return tree.trace(self.whole(Summed(Among(body, *split[0]), *split[1]), split[2]))
        if isinstance(expr, Summed) and (running := layout.as_running(body, tests, expr.over, axes)):
            array = self.whole(body, tuple(expr.over[0] if axis == running[0] else axis for axis in axes))
            return layout.cumulative(array, axes.index(running[0]), running[1])
        shown = [index for index in expr.over if index in layout.subscripted(expr.body, self.shapes)]
        over = tuple(index for index in expr.over if index not in shown)
        inner = MatrixForm(self.named.within(shown), (*axes, *over))
        outer = [test for test in tests if shown and not inner.axes(test)]
        found = layout.windows([test for test in tests if test not in outer], over, self.shapes)
        if layout.slides(body, over, self.shapes):
            raise NoMatrixForm
        own = {window.axis: window.index for window in found}
        body, over = layout.inside(body, found), tuple(own.get(index, index) for index in over)
        inner.scope = (*axes, *over)
        if not over:
            node = inner.whole(body, axes)
        elif isinstance(expr, Summed):
            if not free_indices(body).issuperset(inner.scope):
                raise NoMatrixForm
            node = contracted([inner.piece(factor) for factor in sp.Mul.make_args(body)], list(over), axes)
        else:
            node = _along_axes("reduce", REDUCTIONS[type(expr)], inner.whole(body, inner.scope), len(axes))
        return inner.named.reduced(expr, shown, node, outer)

    def _merged(self, expr: Summed, groups: Mapping[Index, Axes], axes: Axes) -> Node:
        body, *tests = expr.body.args
        used = [index for group in groups.values() for index in group]
        if others := [index for index in expr.over if index not in used]:
            # The reshape is a factor of a sum over the other indices.
            own = [factor for factor in sp.Mul.make_args(body) if factor.has(*used)]
            rest = (factor for factor in sp.Mul.make_args(body) if factor not in own)
            return self.node(Summed(sp.Mul(*rest, Summed(Among(sp.Mul(*own), *tests), *used)), *others))

        if len(axes) == 2 and [len(groups.get(axis, ())) for axis in axes] == [2, 2]:
            slow, fast = zip(*(groups[axis] for axis in axes))
            first, second = body.as_independent(*fast, as_Add=False)
            if free_indices(first) == set(slow) and free_indices(second) == set(fast):
                factors = self.whole(first, slow), self.whole(second, fast)
                return Node("kron", factors, shape=tuple(axis.size for axis in axes))

        def in_order(order: Axes) -> Node:
            array = self.whole(body, tuple(index for axis in order for index in groups.get(axis, [axis])))
            return Piece(layout.reshaped(array, order), order).along(axes)

        node = in_order(axes)
        return in_order(axes[::-1]) if len(axes) == 2 and not exists(node) else node

    def applied(self, expr: Applied) -> Node:
        """The whole array of which `expr` is an entry."""
        return function(expr.function, [self.whole(array.body, array.over) for array in expr.operands], expr.lengths)

    def _selected(self, array: Node, at: Sequence[sp.Expr]) -> Piece:
        """`array[at]`, where a place may be a number, or an index may come twice."""
        axes = tuple(axis for place in at for axis in self.axes(place))
        whole = [place in axes and place.size == size for place, size in zip(at, array.shape)]
        fixed = all(full or not (free_indices(place) or entries(place)) for place, full in zip(at, whole))
        if not fixed or (self.shapes.loops and not all(whole[:1])):
            array = layout.part(array, at, self.scope, self.shapes, self.named.place)
        elif len(axes) < len(at):
            places = tuple(None if full else place for place, full in zip(at, whole))
            array = Node("pick", (array,), places, tuple(axis.size for axis in axes))
        distinct = tuple(dict.fromkeys(axes))
        if distinct == axes:
            return Piece(array, axes)
        if len(axes) == 2:
            return Piece(Node("diagonal", (array,), shape=array.shape[:1]), distinct)
        return Piece(einsum([Piece(array, axes)], distinct), distinct)


def function(name: str, operands: Sequence[Node], shape: Shape) -> Node:
    if name == "inv":
        return tree.inverse(operands[0])
    if name == "solve":
        return tree.product(tree.inverse(operands[0]), operands[1])
    if name == "expm" and tree.transposes(turned := tree.transpose(operands[0])) < tree.transposes(operands[0]):
        return tree.transpose(function(name, [turned], shape))
    if name == "softmax":
        return _along_axes("softmax", "softmax", operands[0], 0)
    return Node("function", tuple(map(layout.in_blocks, operands)), name, shape)


def _along_axes(op: str, name: str, array: Node, kept: int) -> Node:
    """A function that acts along all but the first `kept` axes. Its label holds those axes, or None for all."""
    along: tuple[int, ...] | None = tuple(range(kept, array.rank)) if kept else None
    shape = array.shape if op == "softmax" else array.shape[:kept]
    if array.rank == 2 and tree.transposes(flipped := tree.transpose(array)) < tree.transposes(array):
        node = Node(op, (flipped,), (name, along and (0,)), shape[::-1])
        return tree.transpose(node) if op == "softmax" else node
    return Node(op, (array,), (name, along), shape)
