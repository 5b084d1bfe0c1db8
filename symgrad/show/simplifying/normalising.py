"""The compact gradient of an array that is scaled by its own statistics, as in batch and layer normalisation."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from symgrad.calculus.primitives import Group
from symgrad.ir.equations import arrays_in, bar, entries, entry, free_indices
from symgrad.show.notation.folding import Definition, Mean, Summed, length, summed
from symgrad.show.notation.guards import is_ordinary
from symgrad.show.notation.recognising import in_names, is_divisor
from symgrad.show.simplifying.algebra import TooManyTerms, effort, factored, is_polynomial, mapped, opened, unbound
from symgrad.show.simplifying.facts import Facts

_MOST_LINES = 10
_LONGEST = 160  # values, with the bars between written out


@dataclass(frozen=True)
class Normalisation:
    """The line `result` scales the array `source` by its statistics. The lines `between` work those out."""

    source: str
    between: tuple[str, ...]
    result: str


def normalisations(facts: Facts) -> Iterator[Normalisation]:
    """For each result, the nearest source comes first."""
    forward, arrays = facts.forward, facts.arrays
    order = {name: place for place, name in enumerate(forward)}
    for line in forward.values():
        if not line.indices or not any(_scaled(part, line) for part in line.value.atoms(sp.Mul)):
            continue
        near = [line.name]
        for name in near:
            if len(near) < 2 * _MOST_LINES and name in forward:
                near += [read for read in arrays_in(forward[name].value) if read not in near]
        for source in (name for name in near[1:] if arrays[name] == arrays[line.name]):
            moved = [source]
            for name in sorted(order.keys() & near, key=order.__getitem__):
                moved += [name] * (not set(moved).isdisjoint(arrays_in(forward[name].value)))
            values = [forward[name].value for name in moved[1:]]
            sums = [set(arrays_in(each)) for value in values for each in value.atoms(Summed)]
            sums = [read for read in sums if not read.isdisjoint(moved)]
            # Its paths must part at the source itself, and meet no weights on the way.
            parting = any(source in read for read in sums) or sum(source in arrays_in(value) for value in values) > 1
            own = parting and bool(sums) and all(read <= set(moved) for read in sums)
            if own and len(values) <= _MOST_LINES and all(is_ordinary(value, arrays) for value in values):
                found = Normalisation(source, tuple(moved[1:-1]), line.name)
                if _Compact(found, facts).centred() is not None:
                    yield found


def _scaled(product: sp.Expr, line: Definition) -> bool:
    """Whether a whole array is multiplied by a smaller one."""
    counts = {len(free_indices(factor)) for factor in product.args if entries(factor)}
    return len(line.indices) in counts and min(counts) < len(line.indices)


def with_means(value: sp.Expr) -> sp.Expr:
    """(Σ x)/N as mean(x)."""

    def rule(expr: sp.Expr) -> sp.Expr:
        for each in expr.args if expr.is_Mul else ():
            if isinstance(each, Summed):
                count = sp.Mul(*(index.size for index in each.over))
                if sp.denom(expr * count) * count == sp.denom(expr):
                    return rule(expr / each * count * Mean(*each.args))
        return expr

    return mapped(value, rule)


def without_lone_sums(value: sp.Expr) -> sp.Expr:
    """A statistic that keeps its axes is summed along those too, though they have one entry."""

    def rule(expr: sp.Expr) -> sp.Expr:
        if not isinstance(expr, Summed) or all(index.size != 1 for index in expr.over):
            return expr
        body, over = unbound(expr)
        lone = {index: sp.S.Zero for index in over if index.size == 1}
        return summed(body.xreplace(lone), [index for index in over if index not in lone])

    return mapped(value, rule)


def compact(found: Normalisation, facts: Facts, bars: Mapping[str, Definition]) -> sp.Expr | None:
    """The source's bar, without the bars between, and in terms of the normalised array where that has a name."""
    with suppress(TooManyTerms):
        return _Compact(found, facts).gradient(bars)
    return None


class _Compact:
    def __init__(self, found: Normalisation, facts: Facts) -> None:
        self.found, self.facts = found, facts
        self.line = facts.forward[found.result]
        self.between = [facts.forward[name] for name in found.between]
        # What only renames the source, or a power of a statistic, is looked through, so that like things meet.
        shape = facts.arrays[found.result]
        self.transparent = {
            line.name: replace(line, value=_sealed(line.value))
            for line in self.between
            if facts.arrays[line.name] == shape or _is_power(line.value)
        }

    def _through(self, value: sp.Expr, lines: Mapping[str, Definition]) -> sp.Expr:
        """With these lines written out, but not under a root."""
        value = _sealed(value)
        for _ in range(len(lines)):
            before = value
            value = _sealed(mapped(value, lambda node: self.facts.unfolded(node, lines), _is_rational))
            if length(value) > _LONGEST:
                raise TooManyTerms
            if value == before:
                break
        return value

    def centred(self) -> tuple[sp.Expr, sp.Expr] | None:
        """The result's factor x − μ, or just x, and all that multiplies it, if that divides by a statistic."""
        source, own = entry(self.found.source, *self.line.indices), {self.found.source, *self.found.between}
        with suppress(TooManyTerms):
            for term in sp.Add.make_args(self._through(self.line.value, self.transparent)):
                factors = sp.Mul.make_args(term)
                whole = [factor for factor in factors if source in sp.Add.make_args(factor)]
                below = (f for f in factors if f.is_Pow and f.exp.is_negative and not f.has(source))
                if len(whole) == 1 and any(own.intersection(arrays_in(factor)) for factor in below):
                    return None if (whole[0] - source).has(source) else (whole[0], term / whole[0])
        return None

    def gradient(self, bars: Mapping[str, Definition]) -> sp.Expr | None:
        line, centred = self.line, self.centred()
        assert centred
        whole, scale = centred
        inner = {name: bars[name] for name in map(bar, self.found.between) if name in bars}
        value = self._through(self._through(bars[bar(self.found.source)].value, inner), self.transparent)
        named = self._through(line.value, self.transparent) == whole * scale and is_divisor(scale)
        source = entry(self.found.source, *line.indices)
        unit = entry(line.name, *line.indices) / scale if named else Group(whole) if whole.is_Add else whole
        meaning = {self.found.source: Definition("", line.indices, unit - (whole - source))}
        # A mean that has no name must come out as it went in.
        means = (whole - source).atoms(Summed)
        value = mapped(
            value,
            lambda node: self.facts.unfolded(node, meaning),
            lambda part: is_polynomial(part) and not any(_same_sum(part, mean) for mean in means),
        )
        terms = sp.Add.make_args(opened(self.facts.totalled(opened(value))))
        named_terms = (with_means(in_names(mapped(term, _unsealed), self.between)) for term in terms)
        value = factored(sp.Add(*named_terms), freely=True)
        return value if effort(value) <= _LONGEST else None


class _Sealed(Group):
    """What a root or a reciprocal is taken of. It is never multiplied out, so its powers can cancel."""


def _sealed(value: sp.Expr) -> sp.Expr:
    def rule(expr: sp.Expr) -> sp.Expr:
        closed = expr.is_Pow and not is_polynomial(expr) and (expr.base.is_Add or isinstance(expr.base, Summed))
        return _Sealed(expr.base) ** expr.exp if closed else expr

    return mapped(value, rule, lambda part: not isinstance(part, _Sealed))


def _unsealed(expr: sp.Expr) -> sp.Expr:
    return expr.args[0] if isinstance(expr, _Sealed) else expr


def _same_sum(part: sp.Expr, mean: Summed) -> bool:
    return isinstance(part, Summed) and isinstance(part.body, sp.Indexed) and arrays_in(part) == arrays_in(mean)


def _is_rational(expr: sp.Basic) -> bool:
    return is_polynomial(expr) or (expr.is_Pow and expr.exp.is_Integer)


def _is_power(value: sp.Expr) -> bool:
    factors = [factor for factor in sp.Mul.make_args(value) if entries(factor)]
    return len(factors) == 1 and factors[0].is_Pow and factors[0].exp.is_Rational
