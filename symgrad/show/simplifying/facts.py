"""What is known of the arrays: the properties that were declared, and totals that the forward pass fixes."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import sympy as sp

from symgrad.calculus.primitives import Group
from symgrad.ir.equations import Term, arrays_in, entries, entry, free_indices, parts
from symgrad.ir.indices import collapsed
from symgrad.ir.properties import having
from symgrad.ir.ranges import is_plain
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Applied, Binder, Definition, Summed, length, summed
from symgrad.show.simplifying.algebra import (
    TooManyTerms,
    effort,
    factored,
    is_polynomial,
    mapped,
    opened,
    unbound,
)

_DEEPEST = 4  # lines looked through, in search of a total
_LONGEST = 24
Used = set[tuple[str, str]]  # an input, and the property of it that a rule rested on


class Facts:
    def __init__(self, forward: Mapping[str, Definition], arrays: Arrays, properties: Mapping[str, str]) -> None:
        self.forward, self.arrays = forward, arrays
        self.sums_to_one = {name: arrays[name] for name in having(properties, "probabilities")}
        self.one_hot = having(properties, "onehot")
        # Each symmetric array, and the inputs whose symmetry makes it so. FFᵀ needs none.
        self.symmetric = {name: {name} for name in having(properties, "symmetric")}
        for line in forward.values() if self.symmetric else ():
            if len(line.indices) == 2 and line.indices[0].size == line.indices[1].size:
                grounds = self.grounds(line.value)
                if self.mirrored(line.at(line.indices[::-1])) == self.mirrored(line.value):
                    self.symmetric[line.name] = grounds
        self._totals: dict[sp.Expr, sp.Expr] = {}

    def grounds(self, value: sp.Expr) -> set[str]:
        """The symmetric inputs behind what it reads."""
        return {ground for name in arrays_in(value) for ground in self.symmetric.get(name, ())}

    def mirrored(self, value: sp.Expr) -> sp.Expr:
        """With the last two subscripts of each symmetric matrix, and of its inverse, in one order."""

        def ordered(at: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
            return *at[:-2], *sorted(at[-2:], key=lambda place: (str(place).startswith("#"), str(place)))

        own = [node for node in entries(value) if parts(node)[0] in self.symmetric]
        value = value.xreplace({node: node.func(node.base, *ordered(node.indices)) for node in own})
        found = {}
        for node in value.atoms(Applied):
            matrix = node.operands[0]
            whole = isinstance(matrix.body, sp.Indexed) and set(matrix.body.indices[-2:]) == set(matrix.over)
            if node.function in ("inv", "expm") and whole and parts(matrix.body)[0] in self.symmetric:
                found[node] = Applied.of(node.function, node.operands, node.lengths, ordered(node.at))
        return value.xreplace(found)

    def totalled(self, value: sp.Expr, used: Used | None = None) -> sp.Expr:
        """With the sums that are known put in. The declared properties count only if there is a set of those `used`."""

        def rule(expr: sp.Expr) -> sp.Expr:
            return self._total(expr) if used is None else self._declared(expr, used)

        if not (value.has(Summed) if used is None else self.sums_to_one.keys() & set(arrays_in(value))):
            return value
        before, value = value, mapped(value, rule)
        with suppress(TooManyTerms):
            if (known := mapped(terms := opened(value), rule)) != terms or value != before:
                value = min(value, factored(opened(known)), key=effort)
        return value

    def _declared(self, expr: sp.Expr, used: Used) -> sp.Expr:
        raised = expr.is_Pow and isinstance(expr.base, sp.Indexed) and expr.exp.is_positive
        if raised and (name := parts(expr.base)[0]) in self.one_hot:
            used.add((name, "onehot"))
            return expr.base
        for hot in expr.args if expr.is_Mul else ():
            if isinstance(hot, sp.Indexed) and parts(hot)[0] in self.one_hot:
                chosen = mapped(rest := expr / hot, partial(self._chosen, hot=hot), _is_outside_sums)
                if chosen != rest:
                    used.add((parts(hot)[0], "onehot"))
                    return hot * chosen
        for name in arrays_in(expr) if isinstance(expr, Summed) else ():
            if name in self.sums_to_one:
                term = Term(*unbound(expr))
                if (terms := collapsed(term, {name: self.arrays[name]})) != collapsed(term):
                    used.add((name, "probabilities"))
                    return sp.Add(*(summed(each.body, each.over) for each in terms))
        return expr

    def _chosen(self, expr: sp.Expr, hot: sp.Expr) -> sp.Expr:
        """Beside t_j, the sum of t_k·y_k is y_j."""
        if not (isinstance(expr, Summed) and len(expr.over) == 1 and is_plain(hot, self.arrays)):
            return expr
        (k,), (name, (*row, j)) = expr.over, parts(hot)
        own = entry(name, *row, k)
        fits = own in sp.Mul.make_args(expr.body) and k.size == self.arrays[name][-1]
        return (expr.body / own).xreplace({k: j}) if fits else expr

    def _total(self, expr: sp.Expr) -> sp.Expr:
        """A softmax adds up to 1, and the deviations from a mean to 0, however they were written."""
        if not isinstance(expr, Summed) or expr.body.is_Mul or not self.arrays.keys() >= set(arrays_in(expr)):
            return expr
        if expr not in self._totals:
            self._totals[expr], value = expr, expr
            with suppress(TooManyTerms):
                for _ in range(_DEEPEST):
                    value = mapped(opened(mapped(value, _plain)), _plain)
                    if not entries(value) and not free_indices(value):
                        self._totals[expr] = value
                    if length(value) > _LONGEST or value == (value := self._looked_through(value)):
                        break
        return self._totals[expr]

    def _looked_through(self, value: sp.Expr) -> sp.Expr:
        return mapped(value, lambda node: self.unfolded(node, self.forward), is_polynomial)

    def unfolded(self, node: sp.Expr, lines: Mapping[str, Definition]) -> sp.Expr:
        """Its value, if it is an entry that one of the lines surely has."""
        if node in entries(node) and parts(node)[0] in lines and is_plain(node, self.arrays):
            return lines[parts(node)[0]].at(parts(node)[1])
        return node


def _is_outside_sums(expr: sp.Basic) -> bool:
    return not isinstance(expr, Binder)


def _plain(expr: sp.Expr) -> sp.Expr:
    """Without brackets, and with 1 for the sum of a softmax."""
    if isinstance(expr, Summed) and isinstance(body := expr.body, Applied) and body.function == "softmax":
        whole = body.at == expr.over and body.lengths == tuple(index.size for index in expr.over)
        if whole and free_indices(body.operands[0]).isdisjoint(expr.over):
            return sp.S.One
    return expr.args[0] if isinstance(expr, Group) else expr
