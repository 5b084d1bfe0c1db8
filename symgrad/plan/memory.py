"""How an operation suits the memory: which index runs across a vector, and whether it is a product for the tiles."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symgrad.ir.equations import Equation, Index, Size, Term, entries, free_indices, parts
from symgrad.ir.ranges import is_inside, step_of
from symgrad.ir.rewriting import running
from symgrad.plan.batch import ROWS
from symgrad.plan.placing import Placed
from symgrad.plan.turns import is_turn

Pair = tuple[sp.Expr, sp.Expr, sp.Expr]  # a constant and two arrays

TYPICAL_SIZE = 100  # what a named size is taken to be when ways are compared
_FEWEST_TILED = 600  # multiplications
_TYPICAL_LANES = 8


def length(index: Index) -> int:
    return int(index.size) if index.size.is_number else TYPICAL_SIZE


def work(indices: Iterable[Index]) -> int:
    return math.prod(map(length, indices))


def is_array(body: sp.Expr) -> bool:
    """Whether a body is all of one array, in some order. Its axes of length 1 are read at 0."""
    return isinstance(body, sp.Indexed) and len(free_indices(body)) == sum(index != 0 for index in body.indices)


@dataclass(frozen=True)
class Memory:
    """Arrays lie in C order. In a `network`, those with no row for each example lie as θ does, the other way round,
    and no vector spans two examples. What is `drawn`, as masks are, lies nowhere.

    `least` has the least values of the sizes, and `bounded` gives for some sizes the one that they never exceed.
    """

    shapes: dict[str, tuple[sp.Expr, ...]]
    network: bool = False
    drawn: Collection[str] = ()
    tight: set[str] = field(default_factory=set)
    least: dict[Size, int] = field(default_factory=dict)
    bounded: dict[sp.Expr, sp.Expr] = field(default_factory=dict)

    def is_fixed(self, index: Index) -> bool:
        """Whether an index has its value already when an operation's own loops begin."""
        return is_turn(index)

    def is_tiled(self, equation: Equation) -> bool:
        """Whether its sums go on tiles that take any subscripts, and not on those for matrices."""
        return False

    def spans(self, place: sp.Expr, size: sp.Expr) -> bool:
        """Whether a subscript is an index that runs along the whole axis."""
        return isinstance(place, Index) and size in (place.size, self.bounded.get(place.size))

    def is_inside(self, place: sp.Expr, size: sp.Expr) -> bool:
        return self.spans(place, size) or is_inside(place, size, self.least)

    def is_reversed(self, shape: Sequence[sp.Expr]) -> bool:
        return self.network and tuple(shape[:1]) != (ROWS,)

    def order(self, equation: Equation) -> tuple[Index, ...]:
        """Its indices that need a loop, from the slowest in memory to the fastest."""
        own = tuple(index for index in running(equation.indices) if not self.is_fixed(index))
        return own[:: -1 if self.is_reversed(equation.shape) else 1]

    def fastest(self, node: sp.Expr) -> sp.Expr | None:
        """The index of an entry's axis along which its neighbours lie."""
        name, indices = parts(node)
        long = [index for index, size in zip(indices, self.shapes[name]) if size != 1 and size != ROWS]
        return long[0 if self.is_reversed(self.shapes[name]) else -1] if long else None

    def is_whole(self, body: sp.Expr) -> bool:
        if not is_array(body) or parts(body)[0] in self.drawn:
            return False
        places = zip(body.indices, self.shapes[parts(body)[0]])
        return all(self.spans(place, size) or (place, size) == (0, 1) for place, size in places)

    def is_operand(self, body: sp.Expr) -> bool:
        """Whether a product can read it in place."""
        return self.is_whole(body)

    def merges(self, array: sp.Expr, indices: Sequence[Index]) -> bool:
        """Whether these indices of an array can be taken as one. Unless it is `tight`, its rows are padded."""
        start = array.indices.index(indices[0])
        together = array.indices[start : start + len(indices)] == tuple(indices)
        return together and (len(indices) == 1 or self.fastest(array) != indices[-1] or parts(array)[0] in self.tight)

    def strided(self, body: sp.Expr, index: Index) -> list[sp.Expr]:
        """The entries that cannot be loaded as whole vectors along this index."""

        def is_adjacent(node: sp.Expr) -> bool:
            places = [place for place in node.indices if index in free_indices(place)]
            return places == [self.fastest(node)] and step_of(places[0], index) == 1

        moving = (node for node in entries(body) if index in free_indices(node) and parts(node)[0] not in self.drawn)
        return [node for node in moving if not is_adjacent(node)]

    def across(self, equation: Equation) -> Index | None:
        """The index to run across the lanes: the result's fastest, or one that is summed."""
        order, over = self.order(equation), tuple(index for term in equation.terms for index in term.over)
        if isinstance(equation, Placed):
            return order[-1] if order and order[-1].size != ROWS and equation.moves(order[-1]) else None
        if any(index.size == ROWS for index in over):
            return order[-1] if order else next((index for index in reversed(over) if index.size != ROWS), None)
        (term, *_), span = equation.terms, {*running(equation.indices), *over}

        def cost(index: Index) -> float:
            strided = self.strided(term.body, index)
            # What is smaller than the loop can be copied the right way round.
            gathered = sum(8 if free_indices(node) == span else 0.2 for node in strided)
            return (1 + 0.5 * (index in over) + gathered) * max(1, _TYPICAL_LANES / length(index))

        return min((index for index in (*order[-1:], *over[::-1]) if index.size != ROWS), key=cost, default=None)

    def pair(self, term: Term, equation: Equation) -> Pair | None:
        """A constant and two arrays, if the term is their product and belongs on the tiles."""
        order, (constant, arrays) = self.order(equation), split_constant(term.body)
        if equation.reduce != "sum" or not (
            term.over and order and len(arrays) == 2 and all(map(self.is_whole, arrays))
        ):
            return None
        a, b = sorted(arrays, key=lambda array: order[-1] in array.indices)
        shared = free_indices(a) & free_indices(b)
        fits = order[-1] in free_indices(b) - shared and shared.issuperset(term.over) and order[-1].size != ROWS
        fits = fits and self.fastest(b) in (order[-1], *term.over) and free_indices(term.body).issuperset(order)
        # With no rows to share them, B's vectors need no tile.
        fits = fits and (self.fastest(b) in term.over or not all(map(self.is_fixed, free_indices(a) - shared)))
        sizes = [index.size for index in (*order, *term.over)]
        tiny = all(size.is_number for size in sizes) and math.prod(sizes) < _FEWEST_TILED
        return (constant, a, b) if fits and not tiny and not (self.network and len(order) == 1) else None

    def products(self, equation: Equation) -> list[Pair]:
        """Its terms as products for the tiles, or nothing."""
        found = [self.pair(term, equation) for term in equation.terms]
        return [pair for pair in found if pair] if all(found) else []


def split_constant(body: sp.Expr) -> tuple[sp.Expr, list[sp.Expr]]:
    """A product's factors that read nothing, multiplied together, and its others."""
    varying, fixed = sp.sift(sp.Mul.make_args(body), lambda f: bool(entries(f) or free_indices(f)), binary=True)
    return sp.Mul(*fixed), varying
