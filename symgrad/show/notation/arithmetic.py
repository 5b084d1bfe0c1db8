"""The layout of sums, products, quotients and powers."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symgrad.show.notation import tree
from symgrad.show.notation.boxes import MINUS, SPACE, Atom, Box, Built, Fence, joined, raised, row
from symgrad.show.notation.symbols import (
    ATOM,
    BIG,
    CONDITION,
    HADAMARD,
    POWER,
    PRODUCT,
    SUM,
    Placed,
    beside,
    fraction,
    held,
    is_plain_fraction,
    number,
)
from symgrad.show.notation.tree import Node


class Arithmetic:
    """A subclass lays out every other kind of node."""

    apart: frozenset[str] = frozenset()  # pairs of letters that may not touch

    def placed(self, node: Node) -> Placed:
        raise NotImplementedError

    def box(self, node: Node, tightness: int = CONDITION) -> Box:
        return held(self.placed(node), tightness)

    def _sum(self, terms: Sequence[Node]) -> Box:
        items = [self.box(terms[0], SUM)]
        for term in terms[1:]:
            negative = tree.factors(term)[0] < 0
            size = tree.times(tree.number(-1), term) if negative else term
            items += [Atom("−" if negative else "+", "binary"), self.box(size, BIG)]
        return row(*items)

    def _power(self, base: Node, exponent: Node) -> Placed:
        if exponent == tree.number(sp.S.Half):
            return Built("root", (self.box(base),), row(Atom("√", "mark"), self.box(base, ATOM))), POWER
        if base.rank == 2 and base.op == "symbol" and exponent == tree.number(2):
            return self._multiplied(sp.S.One, [base, base])
        low = self.box(base, POWER if base.op == "call" else ATOM)
        high = self.box(exponent)
        if exponent.op == "number" and exponent.label.is_Rational and 1 < exponent.label.q < 5:
            high = row(Atom(str(exponent.label.p), "number"), Atom("/", "mark"), Atom(str(exponent.label.q), "number"))
        if exponent.op == "setting" and high == Atom("T") and base.rank < 2:  # x^T would be a transpose
            high = Fence(high)
        if base.rank == 2:  # A² would be AA
            high = row(Atom("⊙", "mark"), high if isinstance(high, Atom) else Fence(high))
        return raised(low, high), HADAMARD if exponent.rank else POWER

    def _times(self, node: Node) -> Placed:
        coefficient, rest = tree.factors(node)
        if coefficient == 0:
            return Atom("0", "bold" if node.rank else "number"), ATOM
        if coefficient == -1 and len(rest) == 1 and rest[0].op == "add" and _has_weights(rest[0]):
            return self._sum([tree.times(tree.number(-1), term) for term in rest[0].args]), SUM
        if coefficient < 0:
            return row(MINUS, self.box(tree.times(tree.number(-1), node), BIG)), SUM
        above = [factor for factor in rest if not tree.is_reciprocal(factor)]
        below = [tree.reciprocal(factor) for factor in rest if tree.is_reciprocal(factor)]
        scalars, arrays = [f for f in below if not f.rank], [f for f in below if f.rank]
        if (
            not scalars
            and is_plain_fraction(coefficient)
            and above
            and not arrays
            and above[-1].op not in ("over", "range")
        ):
            return fraction(self._multiplied(sp.S(coefficient.p), above), number(sp.S(coefficient.q)))
        if not scalars:
            return self._multiplied(coefficient, above, arrays)
        top, bottom = (coefficient, 1) if coefficient.is_Float or coefficient.q > 9 else (coefficient.p, coefficient.q)
        # Sums and long products stand beside the fraction, as in (1/N) Σ.
        after = [f for f in above if f.op in ("over", "range")]
        if not after:
            return fraction(self._multiplied(sp.S(top), above, arrays), self._multiplied(sp.S(bottom), scalars))
        front = [f for f in above if f not in after]
        scale = held(fraction(self._multiplied(sp.S(top), front), self._multiplied(sp.S(bottom), scalars)), PRODUCT)
        return row(scale, SPACE, self._multiplied(sp.S.One, after)[0]), BIG

    def _multiplied(self, coefficient: sp.Expr, factors: Sequence[Node], divisors: Sequence[Node] = ()) -> Placed:
        arrays = [factor for factor in factors if factor.rank]
        if (
            arrays
            and not divisors
            and (means := [f for f in factors if f.op == "reduce" and f.label == ("mean", None)])
        ):
            first = self._multiplied(coefficient, [factor for factor in factors if factor not in means])
            return joined([held(first, PRODUCT), *map(self.box, means)], Atom("·", "mark")), PRODUCT
        scalars = [factor for factor in factors if not factor.rank]
        if coefficient != 1 or not factors:
            scalars.insert(0, tree.number(coefficient))
        if len(scalars) + len(arrays) == 1 and not divisors:
            return self.placed([*scalars, *arrays][0])
        several = len(arrays) + len(divisors) > 1 or bool(divisors)
        # A sum may end a product without brackets; a scalar such as xᵀy needs them before an array.
        open_ended = not arrays and not divisors and scalars[-1].op in ("over", "range")
        boxes = [self.box(f, POWER if f.op == "product" and len(factors) > 1 else PRODUCT) for f in scalars]
        if open_ended:
            boxes[-1] = self.box(scalars[-1])
        if len(arrays) == 1 and arrays[0].op == "kron" and not divisors:  # 2A ⊗ B needs no brackets
            return beside([*boxes, self.box(arrays[0])], False, self.apart), HADAMARD
        if arrays:
            boxes.append(joined((self.box(f, POWER if several else PRODUCT) for f in arrays), Atom("⊙", "binary")))
        box = beside(boxes, not arrays and any(map(_has_entries, factors)), self.apart)
        if divisors:
            return row(box, Atom("⊘", "binary"), self.box(tree.times(*divisors), POWER)), HADAMARD
        return box, BIG if open_ended else HADAMARD if several else PRODUCT


def _has_weights(total: Node) -> bool:
    """−2a − 3b reads better than −(2a + 3b)."""
    return all(tree.factors(term)[0] > 1 and term.op != "number" for term in total.args)


def _has_entries(node: Node) -> bool:
    return node.op in ("entry", "partial") or (not node.rank and any(map(_has_entries, node.args)))
