"""The rules in their order, for the derivatives of one forward pass."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symgrad.ir.equations import arrays_in, bar
from symgrad.show.notation import sides
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Definition, Summed, length
from symgrad.show.notation.recognising import in_names
from symgrad.show.simplifying import identities, normalising
from symgrad.show.simplifying.algebra import TooManyTerms, effort, factored, opened, shortened
from symgrad.show.simplifying.facts import Facts, Used
from symgrad.show.simplifying.quotients import quotients

_LONGEST = 80  # values; a longer line is left as it is
_WORTH_A_NAME = 3  # the least effort that a quotient's name must save


class Simplifier:
    """`stable` holds the other spellings of some `forward` lines, such as sigmoid(z) for 1/(1 + exp(−z))."""

    def __init__(
        self, forward: Sequence[Definition], stable: Iterable[Definition], arrays: Arrays, properties: Mapping[str, str]
    ) -> None:
        self.arrays = arrays
        self.brackets = identities.Brackets(line.value for line in forward)
        lines = {line.name: line for line in forward if line.name not in arrays.loops}
        self.facts = Facts(lines, arrays, properties)
        spellings = (line for line in (*lines.values(), *stable) if line.name in lines)
        self.named = [(line, set(arrays_in(line.value))) for line in spellings]

    def in_names(self, value: sp.Expr) -> sp.Expr:
        """With the author's names for its parts."""
        read = set(arrays_in(value))
        for line, needs in self.named:
            if needs <= read and (named := in_names(value, [line])) != value:
                value, read = named, set(arrays_in(named))
        return value

    def plain(self, value: sp.Expr) -> sp.Expr:
        """By the author's names, by identities and by algebra."""
        return value if length(value) > _LONGEST else self.brackets.restored(self._rearranged(self._usual(value)))

    def _usual(self, value: sp.Expr) -> sp.Expr:
        usual = identities.usual(named := self.in_names(value), self.arrays)
        return named if usual == named else self.in_names(usual)

    def _rearranged(self, value: sp.Expr) -> sp.Expr:
        return (
            shortened(self._with_quotients(value)) if self.arrays.loops.keys().isdisjoint(arrays_in(value)) else value
        )

    def _with_quotients(self, value: sp.Expr) -> sp.Expr:
        read = set(arrays_in(value))
        for quotient in (each for line, needs in self.named if needs & read for each in quotients(line)):
            if (named := quotient.put_in(value)) == value:
                continue
            ways = [(effort(shortened(value)), shortened(named))]
            with suppress(TooManyTerms):
                # Multiplying out must bring about a new saving, and not just regroup the terms.
                terms = opened(value)
                deep = factored(quotient.put_in(terms))
                if effort(deep) < effort(factored(opened(named))) or not deep.is_Add:
                    ways.append((min(ways[0][0], effort(factored(terms))), deep))
            worthwhile = (way for before, way in ways if effort(way) <= before - _WORTH_A_NAME)
            value = min(worthwhile, key=effort, default=value)
        return value

    def tidied(self, line: Definition) -> Definition:
        """Algebra on entries can spoil the matrix form, and is then left undone."""
        if length(line.value) > _LONGEST:
            return line
        usual = self._usual(line.value)
        rearranged = self._rearranged(usual)
        full = replace(line, value=self.brackets.restored(rearranged))
        mild = full if rearranged == usual else replace(line, value=self.brackets.restored(usual))
        if full == mild or not mild.value.has(Summed):
            return full
        return min(full, mild, key=self._awkwardness)

    def _operations(self, line: Definition) -> list[str]:
        return [part.op for part in sides.of(line, self.arrays, "matrix")[1].walk()]

    def _awkwardness(self, line: Definition) -> tuple[bool, int]:
        operations = self._operations(line)
        return "over" in operations or "entry" in operations, operations.count("diag")

    def totalled(self, line: Definition) -> Definition:
        """With the totals that the forward pass fixes, such as a softmax's."""
        value = self.facts.totalled(line.value) if length(line.value) <= _LONGEST else line.value
        return line if value == line.value else replace(line, value=self.plain(value))

    def assuming(self, line: Definition) -> Definition:
        """Under the declared properties. It `assumes` those that made a difference."""
        if not (self.facts.sums_to_one or self.facts.symmetric) or length(line.value) > _LONGEST:
            return line
        used: Used = set()
        if (value := self.facts.totalled(line.value, used)) != line.value:
            line = replace(line, value=self.plain(value), assumes=tuple(sorted(used)))
        if grounds := self.facts.grounds(line.value):
            assumes = (*line.assumes, *((name, "symmetric") for name in sorted(grounds)))
            value = min(line.value, self.plain(self.facts.mirrored(line.value)), key=effort)
            mirrored = replace(line, value=value, assumes=assumes, symmetric=frozenset(self.facts.symmetric))
            if effort(value) < effort(line.value) or self._operations(mirrored) != self._operations(line):
                return mirrored
        return line

    def finished(self, line: Definition) -> Definition:
        return self.assuming(self.totalled(self.tidied(line)))

    @cached_property
    def normalisations(self) -> list[normalising.Normalisation]:
        return list(normalising.normalisations(self.facts))

    def compact(self, bars: Mapping[str, Definition]) -> dict[str, Definition]:
        """The compact form of each normalised array's bar."""
        found: dict[str, Definition] = {}
        for each in self.normalisations:
            name = bar(each.source)
            if name in bars.keys() - found and (value := normalising.compact(each, self.facts, bars)) is not None:
                found[name] = replace(bars[name], value=value)
        return found
