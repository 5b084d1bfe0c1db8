"""The matrix form: sums over indices read as products, traces and norms of whole arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from string import ascii_letters
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import Index, Shape, free_indices, parts
from symgrad.show.notation import tree
from symgrad.show.notation.folding import Applied, Binder, Summed
from symgrad.show.notation.form import REDUCTIONS, Form, factor_order
from symgrad.show.notation.tree import Node

Axes = tuple[Index, ...]


class Piece(NamedTuple):
    """An array, and the index that runs along each of its axes."""

    node: Node
    axes: Axes

    def along(self, axes: Axes) -> Node:
        """The array with these axes in this order, repeated along any that it lacks."""
        if axes == self.axes:
            return self.node
        if len(axes) > 2:
            return _einsum([self], axes)
        if len(self.axes) == 2:
            return tree.transpose(self.node)
        vectors = [self.node if self.axes == (axis,) else tree.ones(axis.size) for axis in axes]
        spread = tree.product(vectors[0], *map(tree.transpose, vectors[1:]))
        return spread if self.axes else tree.times(self.node, spread)


def exists(node: Node) -> bool:
    """Whether matrix notation can say all of this."""
    return all(part.op != "einsum" and part.rank <= 2 for part in node.walk())


class MatrixForm(Form):
    """The node of an expression has an axis for each of its free indices, in the order of `scope`."""

    def __init__(self, shapes: Mapping[str, Shape], scope: Axes = ()) -> None:
        super().__init__(shapes)
        self.scope = scope

    def whole(self, body: sp.Expr, indices: Axes) -> Node:
        return MatrixForm(self.shapes, indices).piece(body).along(indices)

    def axes(self, expr: sp.Basic) -> Axes:
        return tuple(index for index in self.scope if index in free_indices(expr))

    def piece(self, expr: sp.Basic) -> Piece:
        node = self.node(expr)
        if node.rank == 2 and node.op in tree.ENTRYWISE:
            node = min(node, tree.transpose(tree.transpose(node)), key=tree.transposes)
        return Piece(node, self.axes(expr))

    def operands(self, expr: sp.Basic, args: Iterable[sp.Basic]) -> list[Node]:
        pieces = map(self.piece, args)
        return [piece.along(self.axes(expr)) if piece.axes else piece.node for piece in pieces]

    def multiplied(self, expr: sp.Expr) -> Node:
        axes = self.axes(expr)
        if len(axes) == 2 and axes[0].size == axes[1].size and sp.KroneckerDelta(*axes) in expr.args:
            return tree.diag(self.piece(expr.xreplace({axes[1]: axes[0]})).along(axes[:1]))
        return _combined([self.piece(factor) for factor in expr.args], axes)

    def leaf(self, expr: sp.Expr) -> Node:
        axes = self.axes(expr)
        if isinstance(expr, sp.Indexed):
            name, at = parts(expr)
            shape = self.shapes.get(name) or tuple(getattr(index, "size", sp.oo) for index in at)
            return _selected(tree.symbol(name, shape), at).along(axes)
        if isinstance(expr, sp.KroneckerDelta):
            shape = tuple(axis.size for axis in axes)
            return (
                Node("identity", shape=shape)
                if len(axes) == 2
                else Node("unit", (), next(at for at in expr.args if not free_indices(at)), shape)
            )
        if isinstance(expr, Applied):
            if expr.function == "softmax" and (outer := self.axes(expr.operands[0])):
                logits = expr.operands[0]
                whole = (*outer, *logits.over)
                node = _along_axes("softmax", "softmax", self.whole(logits.body, whole), len(outer))
                return _selected(node, (*outer, *expr.at)).along(axes)
            return _selected(self.applied(expr), expr.at).along(axes)
        if isinstance(expr, Summed):
            inner = MatrixForm(self.shapes, (*axes, *expr.over))
            return _contracted([inner.piece(factor) for factor in sp.Mul.make_args(expr.body)], list(expr.over), axes)
        assert isinstance(expr, Binder)
        return _along_axes("reduce", REDUCTIONS[type(expr)], self.whole(expr.body, (*axes, *expr.over)), len(axes))

    def applied(self, expr: Applied) -> Node:
        """The whole array of which `expr` is an entry."""
        return function(expr.function, [self.whole(array.body, array.over) for array in expr.operands], expr.lengths)


def function(name: str, operands: Sequence[Node], shape: Shape) -> Node:
    if name == "inv":
        return tree.inverse(operands[0])
    if name == "solve":
        return tree.product(tree.inverse(operands[0]), operands[1])
    if name == "softmax":
        return _along_axes("softmax", "softmax", operands[0], 0)
    return Node("function", tuple(operands), name, shape)


def _along_axes(op: str, name: str, array: Node, kept: int) -> Node:
    """A function that acts along all but the first `kept` axes. Its label holds those axes, or None for all."""
    along: tuple[int, ...] | None = tuple(range(kept, array.rank)) if kept else None
    shape = array.shape if op == "softmax" else array.shape[:kept]
    if array.rank == 2 and tree.transposes(flipped := tree.transpose(array)) < tree.transposes(array):
        node = Node(op, (flipped,), (name, along and (0,)), shape[::-1])
        return tree.transpose(node) if op == "softmax" else node
    return Node(op, (array,), (name, along), shape)


def _selected(array: Node, at: Sequence[sp.Expr]) -> Piece:
    """`array[at]`, where an index may be a number or come twice."""
    axes = tuple(index for index in at if isinstance(index, Index))
    if len(axes) < len(at):
        places = tuple(None if isinstance(index, Index) else index for index in at)
        array = Node("pick", (array,), places, tuple(axis.size for axis in axes))
    distinct = tuple(dict.fromkeys(axes))
    if distinct == axes:
        return Piece(array, axes)
    if len(axes) == 2:
        return Piece(Node("diagonal", (array,), shape=array.shape[:1]), distinct)
    return Piece(_einsum([Piece(array, axes)], distinct), distinct)


def _einsum(pieces: Sequence[Piece], axes: Axes) -> Node:
    arrays = [_unturned(piece) for piece in pieces if piece.axes]
    present = [axis for piece in arrays for axis in piece.axes]
    arrays += [Piece(tree.ones(axis.size), (axis,)) for axis in axes if axis not in present]
    letters = dict(zip(dict.fromkeys([*axes, *present]), ascii_letters[8:] + ascii_letters[:8]))
    *inputs, output = ("".join(letters[axis] for axis in own) for own in [*(piece.axes for piece in arrays), axes])
    shape = tuple(axis.size for axis in axes)
    node = Node("einsum", tuple(piece.node for piece in arrays), f"{','.join(inputs)}->{output}", shape)
    return tree.times(*(piece.node for piece in pieces if not piece.axes), node)


def _unturned(piece: Piece) -> Piece:
    """Subscripts can put axes in any order, so an operand need not."""
    node, axes = piece
    if node.op == "transpose":
        return Piece(node.args[0], axes[::-1])
    if node.op == "einsum" and len(node.args) == 1:
        before, after = node.label.split("->")
        if set(before) == set(after):
            return Piece(node.args[0], tuple(axes[after.index(letter)] for letter in before))
    return piece


def _factors(pieces: Iterable[Piece], axes: Axes) -> list[Node]:
    """Those of the pieces that have just these axes."""
    return sorted((piece.along(axes) for piece in pieces if set(piece.axes) == set(axes)), key=factor_order)


def _effort(nodes: Sequence[Node]) -> int:
    return sum(map(tree.transposes, nodes))


def _hadamard(nodes: Sequence[Node]) -> Node:
    node = tree.times(*nodes)
    return min(node, tree.transpose(tree.transpose(node)), key=tree.transposes) if node.rank == 2 else node


def _combined(pieces: Sequence[Piece], axes: Axes) -> Node:
    """The product of the pieces, with nothing summed."""
    scalars, full = _factors(pieces, ()), _factors(pieces, axes)
    if all(len(piece.axes) in (0, len(axes)) for piece in pieces):
        return tree.times(*scalars, *([_hadamard(full)] if axes else []))
    if len(axes) > 2:
        return _einsum(pieces, axes)
    left, right = _factors(pieces, axes[:1]), _factors(pieces, axes[1:])
    if not full:
        return tree.times(*scalars, tree.product(tree.times(*left), tree.transpose(tree.times(*right))))
    return tree.times(*scalars, tree.product(*_scaling(left), _hadamard(full), *_scaling(right)))


def _scaling(vectors: Sequence[Node]) -> list[Node]:
    return [tree.diag(tree.times(*vectors))] if vectors else []


def _contracted(pieces: list[Piece], over: list[Index], axes: Axes) -> Node:
    """Sum out one index at a time, the one with the fewest neighbours first."""

    def touching(*indices: Index) -> list[Piece]:
        return [piece for piece in pieces if set(piece.axes) & set(indices)]

    def neighbours(index: Index) -> Axes:
        return tuple(dict.fromkeys(axis for piece in touching(index) for axis in piece.axes if axis != index))

    while over:
        pairs = (pair for pair in combinations(over, 2) if all(set(p.axes) == set(pair) for p in touching(*pair)))
        gone = next(pairs, ()) or (min(over, key=lambda index: len(neighbours(index))),)
        used = touching(*gone)
        if len(gone) == 2:
            new = Piece(_total(min((_factors(used, way) for way in (gone, gone[::-1])), key=_effort)), ())
        elif len(others := neighbours(gone[0])) > 2 or any(len(piece.axes) > 2 for piece in used):
            return _einsum(pieces, axes)
        else:
            new = Piece(_summed_out(used, gone[0], others), others)
        pieces = [piece for piece in pieces if piece not in used] + [new]
        over = [index for index in over if index not in gone]
    return _combined(pieces, axes)


def _summed_out(pieces: Sequence[Piece], index: Index, others: Axes) -> Node:
    vectors = _factors(pieces, (index,))
    if not others:
        return _total(vectors)
    left = _hadamard(_factors(pieces, (others[0], index)))
    if len(others) == 1:
        return tree.product(left, tree.times(*vectors) if vectors else tree.ones(index.size))
    return tree.product(left, *_scaling(vectors), _hadamard(_factors(pieces, (index, others[1]))))


def _total(arrays: Sequence[Node]) -> Node:
    """The sum of all entries of an entrywise product of vectors, or of matrices."""
    if all(array.op == "power" and array.args[1] == tree.number(2) for array in arrays):
        return tree.power(Node("norm", (_upright(_hadamard([array.args[0] for array in arrays])),), 2), tree.number(2))
    first, *rest = sorted(arrays, key=tree.is_bar)
    if rest and not any(map(tree.is_reciprocal, arrays)):
        other = _hadamard(rest)
        if first.rank == 1:
            return tree.dot(first, other)
        ways = tree.product(tree.transpose(first), other), tree.product(first, tree.transpose(other))
        return tree.trace(min(ways, key=tree.transposes))
    array = _upright(_hadamard(arrays))
    if array.op == "diagonal":
        return tree.trace(array.args[0])
    if array.op == "call" and array.label == "abs":
        return Node("norm", array.args, 1)
    return tree.product(tree.transpose(tree.ones(array.shape[0])), array, *map(tree.ones, array.shape[1:]))


def _upright(array: Node) -> Node:
    """An array or its transpose, where it makes no difference which."""
    return min(array, tree.transpose(array), key=tree.transposes) if array.rank == 2 else array
