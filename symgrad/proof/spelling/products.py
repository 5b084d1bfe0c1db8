"""Products, powers and transposes. What each means depends on the shapes that it meets. Vectors are columns."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest

import sympy as sp

from symgrad.ir.equations import Shape
from symgrad.language.reader import building, syntax
from symgrad.language.reader.building import call
from symgrad.proof.notation import subscripted
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.unknowns import Unknowns

ONE = sp.S.One


@dataclass(frozen=True)
class Value:
    """A plain tree and its shape.

    A vector may be a `row`. If it was turned with ᵀ and not with NumPy's .T, it is `strict`, and fits only as a row.
    One that is `upright` has an entry for each row of a matrix that it stands beside.
    """

    node: ast.expr
    shape: Shape = ()
    row: bool = False
    strict: bool = False
    upright: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def unturned(self) -> ast.expr:
        """A vector's tree without its .T, which changes nothing."""
        node = self.node
        while self.rank == 1 and isinstance(node, ast.Attribute) and node.attr == "T":
            node = node.value
        return node

    def as_matrix(self) -> "Value":
        if self.rank > 1:
            return self
        if not self.rank:
            return Value(ast.List([ast.List([self.node])]), (ONE, ONE))
        places: list[ast.expr] = [ast.Slice(), ast.Constant(None)]
        order = -1 if self.row else 1
        return Value(subscripted(self.unturned, places[::order]), (*self.shape, ONE)[::order])


class Products:
    """In a `bookish` formula, an axis of length 1 may come or go, as it does in print."""

    def __init__(self, unknowns: Unknowns, bookish: bool) -> None:
        self.unknowns, self.bookish = unknowns, bookish
        self.is_doubtful = False  # even if it is plain Python

    def known(self, value: Value) -> Value:
        return replace(value, shape=self.unknowns.shape(value.shape))

    def entrywise(self, make: Callable[..., ast.expr], *values: Value) -> Value:
        """`make` takes the trees."""
        values = tuple(map(self.known, values))
        if self.bookish:
            shapes = [value.shape for value in values]
            values = tuple(thin if (thin := self.thinned(value)).shape in shapes else value for value in values)
        long = [value for value in values if value.rank == 1 and value.shape != (1,)]
        crossed = any(value.strict for value in long) and not all(value.row for value in long)
        matrices = [value.shape for value in values if value.rank == 2]

        def lifted(value: Value) -> Value:
            is_column = self.bookish and not value.row and (*value.shape, 1) in matrices
            return value.as_matrix() if value in long and (crossed or is_column or value.upright * matrices) else value

        values = tuple(map(lifted, values))
        shape = reduce(self._broadcast, (value.shape for value in values), ())
        vectors = [value for value in values if value.rank == 1 and (value.shape != (1,) or not long)]
        flags = (len(shape) == 1 and any(getattr(v, flag) for v in vectors) for flag in ("row", "strict", "upright"))
        return Value(make(*(value.node for value in values)), shape, *flags)

    def _broadcast(self, one: Shape, other: Shape) -> Shape:
        sizes = []
        for a, b in zip_longest(one[::-1], other[::-1]):
            if (
                a is not None
                and b is not None
                and (1 not in (a, b) or one == other == (1,) or self._all_one(one, other))
            ):
                self.unknowns.equate(a, b)
            sizes.append(b if a is None or (a == 1 and b is not None) else a)
        return tuple(sizes[::-1])

    def _all_one(self, one: Shape, other: Shape) -> bool:
        """Beside a 1 × 1 matrix, I is 1 × 1."""
        return len(one) == len(other) == 2 and (1, 1) in (one, other)

    def times(self, left: Value, right: Value) -> Value:
        return self.entrywise(lambda a, b: ast.BinOp(a, ast.Mult(), b), left, right)

    def transposed(self, value: Value, strict: bool) -> Value:
        if value.rank == 1 and strict and value.row:
            return Value(value.unturned, value.shape)
        if not value.rank and strict:
            return value
        value = self.thinned(value) if strict else value
        row = value.rank == 1 and not value.row
        return Value(ast.Attribute(value.node, "T"), value.shape[::-1], row, row and strict)

    def matmul(self, left: Value, right: Value) -> Value:
        """NumPy's @, but for a column times a row, which is their outer product."""
        if left.rank == right.rank == 1:
            if right.row and not left.row and (right.strict or right.unturned is not right.node):
                return Value(call("outer", left.unturned, right.unturned), left.shape + right.shape)
            right = replace(right, node=right.unturned)
        node = ast.BinOp(left.node, ast.MatMult(), right.node)
        if not (left.rank and right.rank):
            return Value(node, left.shape + right.shape)
        self.unknowns.equate(left.shape[-1], right.shape[-2:][0])
        stack = self._broadcast(left.shape[:-2], right.shape[:-2])
        shape = stack + left.shape[-2:-1] + right.shape[1:][-1:]
        row = len(shape) == 1 and left.row
        return Value(node, shape, row, row and left.strict)

    def beside(self, left: Value, right: Value) -> Value:
        """A scalar scales, two columns or two rows multiply entry by entry, and all else is a matrix product."""
        left, right = self.known(left), self.known(right)
        if left.rank and right.rank:
            left, right = self.thinned(left), self.thinned(right)
        if not (left.rank and right.rank) or (left.rank == right.rank == 1 and left.row == right.row):
            return self.times(left, right)
        if left.rank == right.rank == 1 and right.row:
            return self.matmul(left, replace(right, strict=True))
        inner = (left.shape[-1], right.shape[-2:][0])
        fits = inner[0] == inner[1] or any(map(self.unknowns.is_open, inner))
        if right.strict and left.rank == 2 and (inner[0] == 1 or not fits or right.shape != (1,)):
            return self.matmul(left, right.as_matrix())
        if not fits:
            if any(set(value.shape) == {1} for value in (left, right)):
                return self.times(
                    *(self.scalar(value) if set(value.shape) == {1} else value for value in (left, right))
                )
            if left.rank == 1 and not left.row and right.shape[:-1] == (1,):
                return self.matmul(left.as_matrix(), right)
        return self.matmul(left, right)

    def thinned(self, value: Value, rank: int = 2) -> Value:
        """Without as many axes of length 1 as leave this rank. In print, one head of attention is a matrix."""
        ones = [axis for axis, size in enumerate(value.shape) if size == 1][: max(0, value.rank - rank)]
        if not ones or value.rank - len(ones) > rank:
            return value
        places: list[ast.expr] = [ast.Constant(0) if axis in ones else ast.Slice() for axis in range(ones[-1] + 1)]
        return Value(
            subscripted(value.node, places), tuple(n for axis, n in enumerate(value.shape) if axis not in ones)
        )

    def scalar(self, value: Value) -> Value:
        return Value(subscripted(value.unturned, [ast.Constant(0)] * value.rank))

    def dot(self, left: Value, right: Value) -> Value:
        """As side by side, but matrices of one shape that have no matrix product multiply entry by entry."""
        left, right = self.known(left), self.known(right)
        self.is_doubtful |= bool(left.rank and right.rank)
        alike = left.rank > 1 and left.shape == right.shape and left.shape[-1] != left.shape[-2]
        return self.times(left, right) if alike else self.beside(left, right)

    def power(self, base: Value, op: ast.operator, exponent: Value) -> Value:
        base, n = self.known(base), building.whole_number(exponent.node)
        square = base.rank == 2 and base.shape[0] == base.shape[1]
        if n is None or not (square or (base.rank == 2 and isinstance(op, nodes.Inverted))):
            # The reader of equations has its own say on any other ^ of a square matrix.
            sign = syntax.Caret() if square else ast.Pow()
            self.is_doubtful |= base.rank > 1
            return self.entrywise(lambda a, b: ast.BinOp(a, sign, b), base, exponent)
        return Value(call("inv", base.node) if n == -1 else call("matrix_power", base.node, exponent.node), base.shape)

    def kron(self, factors: Sequence[Value]) -> Value:
        def pair(left: Value, right: Value) -> Value:
            if not (left.rank and right.rank):
                return self.times(left, right)
            left, right = left.as_matrix(), right.as_matrix()
            return Value(call("kron", left.node, right.node), tuple(a * b for a, b in zip(left.shape, right.shape)))

        return reduce(pair, factors)

    def joined(self, parts: Sequence[Value], axis: int, zeros: Sequence[ast.expr | None]) -> Value:
        """One above the other, or side by side. Each of the `zeros` is a block of whatever size is left for it."""
        given = [part for part, zero in zip(parts, zeros) if not zero]
        if not axis and all(part.rank < 2 and not part.row for part in given):
            parts = [part if part.rank else Value(ast.List([part.node]), (ONE,)) for part in parts]
        else:
            parts = [part if zero else part.as_matrix() for part, zero in zip(parts, zeros)]
        model = next((part for part, zero in zip(parts, zeros) if not zero), parts[0].as_matrix() if axis else parts[0])
        parts = [self._zeros(zero, part, model, axis) if zero else part for part, zero in zip(parts, zeros)]
        for part in parts:
            for place, (size, other) in enumerate(zip(part.shape, model.shape)):
                if place != axis:
                    self.unknowns.equate(size, other)
        shape = (*model.shape[:axis], sp.Add(*(part.shape[axis] for part in parts)), *model.shape[axis + 1 :])
        listed = ast.List([part.node for part in parts])
        return Value(call("concatenate", listed, **({"axis": axis} if model.rank > 1 else {})), shape)

    def _zeros(self, node: ast.expr, given: Value, model: Value, axis: int) -> Value:
        length = given.shape[0] if getattr(node, "places", None) else self.unknowns.new(node, 1)
        shape = (*model.shape[:axis], length, *model.shape[axis + 1 :])
        return Value(self.unknowns.call("zeros", *shape), shape)

    def fitted(self, value: Value, shape: Shape) -> Value:
        """With the axes of length 1 that the answer has, if those are all that differs."""
        own = self.unknowns.shape(value.shape)
        if len(own) == len(shape):
            for size, wanted in zip(own, shape):
                self.unknowns.equate(size, wanted)
        elif set(shape) == {1}:
            for size in own:
                self.unknowns.equate(size, ONE)
        elif len(long := [size for size in shape if size != 1]) == len(kept := [size for size in own if size != 1]):
            for size, wanted in zip(kept, long):
                self.unknowns.equate(size, wanted)
        own = self.unknowns.shape(own)
        same = [size for size in own if size != 1] == [size for size in shape if size != 1]
        if not (self.bookish and same) or len(own) == len(shape) or (len(own) == 2 and len(shape) == 1):
            return value
        if not shape:
            return self.scalar(value)
        return Value(call("reshape", value.node, ast.Tuple(self.unknowns.fill(shape))), shape)
