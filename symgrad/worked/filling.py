"""A short formula in scalars with its numbers put in: f = qz as 3 · (−4)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symgrad.proof.arithmetic import Array
from symgrad.show.notation import tree
from symgrad.show.notation.boxes import Box
from symgrad.show.notation.symbols import Placed
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import Typesetter
from symgrad.worked.numerals import Numerals

_MOST_VALUES = 8


class _Unfit(Exception):
    """The formula has an array, a sum or an index in it."""


class Filler(Typesetter):
    """`starts` has the values of a loop's arrays before its first turn, by name and turn."""

    def __init__(
        self, like: Typesetter, numerals: Numerals, values: Mapping[str, Array], symbols: Mapping[sp.Symbol, float]
    ) -> None:
        vars(self).update(vars(like))
        self.numerals, self.values = numerals, values
        self.named = {symbol.name: value for symbol, value in symbols.items()}
        self.starts: dict[tuple[str, int], Array] = {}

    def placed(self, node: Node) -> Placed:
        return self.numerals.number(node.label) if node.op == "value" else super().placed(node)

    def filled(self, node: Node, indices: Mapping[str, int]) -> Box | None:
        """None if it is not short, or not in scalars, or would only repeat its result."""
        try:
            found = self._filled(node, indices)
        except _Unfit:
            return None
        count = sum(part.op == "value" for part in found.walk())
        coefficient, rest = tree.factors(found)
        bare = abs(coefficient) == 1 and [part.op for part in rest] == ["value"]
        return self.box(found) if 0 < count <= _MOST_VALUES and not bare else None

    def place(self, node: Node, indices: Mapping[str, int]) -> int | None:
        """The whole number that a subscript comes to, unless it has an index that is free."""
        if node.op in ("add", "times", "floor"):
            parts = [part for arg in node.args if (part := self.place(arg, indices)) is not None]
            if len(parts) < len(node.args):
                return None
            return sum(parts) if node.op == "add" else math.prod(parts) if node.op == "times" else parts[0] // parts[1]
        if node.op == "index":
            return indices.get(node.label)
        try:
            number = node.label if node.op == "number" else self._value(node, indices)
        except _Unfit:
            return None
        return int(number) if number == int(number) else None

    def _value(self, node: Node, indices: Mapping[str, int]) -> float:
        found: Any
        if node.op in ("setting", "index"):
            found = (self.named if node.op == "setting" else indices).get(node.label)
        elif node.op == "symbol":
            found = self.values.get(node.label)
        elif node.op in ("entry", "part") and node.args[0].op == "symbol":
            found = self._entry_of(node.args[0].label, [self.place(place, indices) for place in node.args[1:]])
        else:
            found = None
        if found is None or np.size(found) != 1 or not np.isfinite(found).all():
            raise _Unfit
        return float(np.reshape(found, ()))

    def _entry_of(self, name: str, places: list[int | None]) -> Array | None:
        found = self.values.get(name)
        if (name, places[0]) in self.starts:
            found, places = self.starts[name, places[0]], places[1:]  # type: ignore[index]
        for place in places:
            if found is None or not np.ndim(found):
                return None
            place = 0 if place is None and len(found) == 1 else place
            found = found[place] if place is not None and 0 <= place < len(found) else None
        return found

    def _filled(self, node: Node, indices: Mapping[str, int]) -> Node:
        """Arrays with one entry count as scalars, so their products and transposes are plain arithmetic."""
        if node.op in ("number", "constant"):
            return node
        if node.op == "cases" and node.label == "guard":
            found = self._filled(node.args[-1], indices)
            # What a guard leaves unsaid would show, as in 0 · log(0).
            if any(part.label == "==" for part in node.args[1].walk()) and Node("value", label=0.0) in found.walk():
                raise _Unfit
            return found
        if node.op == "infix" and any(part.op == "index" for part in node.walk()):
            raise _Unfit
        if node.op == "power" and node.args[0].op == "norm" and node.args[1] == tree.number(2):
            node = replace(node, args=(node.args[0].args[0], node.args[1]))
        if node.op not in (*tree.ENTRYWISE, "product", "transpose"):
            return Node("value", label=self._value(node, indices))
        args = [self._filled(arg, indices) for arg in node.args]
        if node.op in ("times", "product", "transpose"):
            return _dotted(tree.times(*args))
        return Node(node.op, tuple(args), node.label)


def _dotted(product: Node) -> Node:
    """Numbers cannot stand side by side as letters do."""
    coefficient, rest = tree.factors(product)
    rest = [part for factor in rest for part in (factor.args if factor.op == "chain" else [factor])]
    above = [factor for factor in rest if not tree.is_reciprocal(factor)]
    below = [tree.reciprocal(factor) for factor in rest if tree.is_reciprocal(factor)]
    if below and coefficient.is_Rational and 1 < coefficient.q <= 9:
        coefficient, below = sp.S(coefficient.p), [tree.number(coefficient.q), *below]
    above[:0] = [tree.number(abs(coefficient))] * (abs(coefficient) != 1)
    top, bottom = ([Node("chain", tuple(run))] if len(run) > 1 else run for run in (above, below))
    return tree.times(tree.number(sp.sign(coefficient)), *top, *(Node("power", (b, tree.number(-1))) for b in bottom))
