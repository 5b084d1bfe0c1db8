"""A forward line such as x̂ = (x − μ)/s also names its numerator: x − μ is s·x̂."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from symgrad.ir.equations import arrays_in, entries, entry, free_indices
from symgrad.show.notation.folding import Applied, Definition, LogSumExp, Summed
from symgrad.show.notation.recognising import is_divisor, places_in
from symgrad.show.simplifying.algebra import alike, is_polynomial, mapped, unlettered


class Quotient(NamedTuple):
    """The `part`, which has the indices of a forward line, is `meaning`, in which that line's name stands."""

    part: Definition
    meaning: sp.Expr
    cancelling: frozenset[str] = frozenset()  # arrays that the meaning divides by, though they may be 0

    def put_in(self, value: sp.Expr) -> sp.Expr:
        """The value with the part, and any multiple of it, replaced wherever it is only added and multiplied."""
        kept = {unlettered(each) for each in self.meaning.atoms(sp.Expr)}

        def named(expr: sp.Expr) -> sp.Expr:
            if type(expr) is not type(self.part.value):
                return expr
            times, core = expr.primitive() if expr.is_Add else (sp.S.One, expr)
            for sign in (1, -1)[: 1 + expr.is_Add]:
                if (at := places_in(sign * core, self.part)) is not None:
                    return sign * times * self.meaning.xreplace(at)
            return expr

        found = alike(mapped(value, named, lambda part: is_polynomial(part) and unlettered(part) not in kept))
        return found if self.cancelling.isdisjoint(_divisors(found)) else value


def _divisors(value: sp.Expr) -> set[str]:
    return {name for power in value.atoms(sp.Pow) if power.exp.is_negative for name in arrays_in(power.base)}


def quotients(line: Definition) -> Iterator[Quotient]:
    """What the line says of its numerator, which may be a mean's total; of an exponential in it; or of its logits."""
    left, value = entry(line.name, *line.indices), line.value
    if isinstance(value, Applied) and value.function == "softmax":
        logits = value.operands[0]
        if isinstance(logit := logits.at(value.at), sp.Indexed):
            yield Quotient(Definition("", line.indices, logit), sp.log(left) + LogSumExp(*logits.args))
    above = [factor for factor in sp.Mul.make_args(value) if not is_divisor(factor)]
    if len(above) == 1 and value.is_Mul and free_indices(top := above[0]) == set(line.indices):
        is_mean = isinstance(top, Summed) and isinstance(top.body, sp.Indexed)
        if entries(top) and (entries(value / top) or is_mean):
            yield Quotient(Definition("", line.indices, top), left * top / value)
    for top in above if len(above) > 1 else ():
        if isinstance(top, sp.exp) and free_indices(top) == set(line.indices):
            others = [factor for factor in above if factor != top and not factor.is_number]
            if all(factor in entries(factor) for factor in others):
                cancelling = frozenset(arrays_in(sp.Mul(*others)))
                yield Quotient(Definition("", line.indices, top), left * top / value, cancelling)
