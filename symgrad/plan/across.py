"""Networks with images, sequences or look-ups run their vectors across the examples.

Every subscript is then the same in all the lanes, so shifts, strides, windows and few channels cost nothing.
"""

from dataclasses import dataclass

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Term, entries, free_indices, parts, reached
from symgrad.ir.loops import in_turns
from symgrad.ir.ranges import look_ups
from symgrad.plan.batch import ROW
from symgrad.plan.memory import Memory, Pair, split_constant
from symgrad.plan.placing import Placed


def suits(row: Program, per_example: tuple[str, ...]) -> bool:
    """A network of vectors does better with its units across the lanes, which needs no batch to fill them."""
    varying = reached(row.steps, per_example) & row.shapes.keys()
    deep = any(sum(size != 1 for size in row.shapes[name]) > 1 for name in varying)
    return deep or bool(look_ups(row)) or not varying.isdisjoint(in_turns(row.steps))


def has_examples(equation: Equation) -> bool:
    return ROW in equation.indices or ROW in equation.terms[0].over


@dataclass(frozen=True)
class AcrossExamples(Memory):
    """Each entry of an example's array is a vector. Work on parameters alone is planned as in any network."""

    def is_fixed(self, index: Index) -> bool:
        return index == ROW or super().is_fixed(index)

    def order(self, equation: Equation) -> tuple[Index, ...]:
        """A table's gradient follows the examples' arrays."""
        table = isinstance(equation, Placed) and ROW in equation.indices and ROW not in equation.axes
        return super().order(equation)[:: -1 if table else 1]

    def is_tiled(self, equation: Equation) -> bool:
        """A dense layer's gradient sums over one vector of examples alone, so its units go across the lanes."""
        outer = all(term.over == (ROW,) for term in equation.terms)
        return has_examples(equation) and not (outer and all(Memory.pair(self, t, equation) for t in equation.terms))

    def across(self, equation: Equation) -> Index | None:
        if has_examples(equation):
            return None if ROW in equation.indices else ROW
        return super().across(equation)

    def strided(self, body: sp.Expr, index: Index) -> list[sp.Expr]:
        return [] if index == ROW else super().strided(body, index)

    def fastest(self, node: sp.Expr) -> sp.Expr | None:
        return ROW if ROW in parts(node)[1] else super().fastest(node)

    def is_operand(self, body: sp.Expr) -> bool:
        """Any subscripts will do, but a look-up's."""
        return entries(body) == [body] and parts(body)[0] not in self.drawn

    def pair(self, term: Term, equation: Equation) -> Pair | None:
        if not self.is_tiled(equation):
            return super().pair(term, equation)
        constant, arrays = split_constant(term.body)
        if equation.reduce != "sum" or not (term.over and 0 < len(arrays) < 3 and all(map(self.is_operand, arrays))):
            return None
        arrays.sort(key=lambda array: (ROW not in free_indices(array), -len(free_indices(array))))
        return constant, arrays[0], sp.Mul(*arrays[1:])
