"""Arrays with an index along each axis, multiplied and summed as products, traces and norms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from string import ascii_letters
from typing import NamedTuple

from symgrad.ir.equations import Index
from symgrad.show.notation import layout, tree
from symgrad.show.notation.form import in_order
from symgrad.show.notation.layout import Axes
from symgrad.show.notation.tree import Node


class Piece(NamedTuple):
    """An array, and the index that runs along each of its axes."""

    node: Node
    axes: Axes

    def along(self, axes: Axes) -> Node:
        """The array with these axes in this order, repeated along any that it lacks."""
        if axes == self.axes:
            return self.node
        if self.node.op == "reshape" and [a for a in axes if a.size != 1] == [a for a in self.axes if a.size != 1]:
            return layout.reshaped(self.node, axes)
        if len(axes) > 2:
            return einsum([self], axes)
        if len(self.axes) == 2:
            return tree.transpose(self.node)
        vectors = [self.node if self.axes == (axis,) else tree.ones(axis.size) for axis in axes]
        spread = tree.product(vectors[0], *map(tree.transpose, vectors[1:]))
        return spread if self.axes else tree.times(self.node, spread)


def einsum(pieces: Sequence[Piece], axes: Axes) -> Node:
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
    return in_order(piece.along(axes) for piece in pieces if set(piece.axes) == set(axes))


def _effort(nodes: Sequence[Node]) -> int:
    return sum(map(tree.transposes, nodes))


def _hadamard(nodes: Sequence[Node]) -> Node:
    node = tree.times(*nodes)
    return min(node, tree.transpose(tree.transpose(node)), key=tree.transposes) if node.rank == 2 else node


def combined(pieces: Sequence[Piece], axes: Axes) -> Node:
    """The product of the pieces, with nothing summed."""
    scalars, full = _factors(pieces, ()), _factors(pieces, axes)
    if all(len(piece.axes) in (0, len(axes)) for piece in pieces):
        return tree.times(*scalars, *([_hadamard(full)] if axes else []))
    if len(axes) > 2:
        return einsum(pieces, axes)
    left, right = _factors(pieces, axes[:1]), _factors(pieces, axes[1:])
    if not full:
        return tree.times(*scalars, tree.product(tree.times(*left), tree.transpose(tree.times(*right))))
    return tree.times(*scalars, tree.product(*_scaling(left), _hadamard(full), *_scaling(right)))


def _scaling(vectors: Sequence[Node]) -> list[Node]:
    return [tree.diag(tree.times(*vectors))] if vectors else []


def contracted(pieces: list[Piece], over: list[Index], axes: Axes) -> Node:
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
            return einsum(pieces, axes)
        else:
            new = Piece(_summed_out(used, gone[0], others), others)
        pieces = [piece for piece in pieces if piece not in used] + [new]
        over = [index for index in over if index not in gone]
    return combined(pieces, axes)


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
