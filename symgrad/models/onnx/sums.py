"""One term's sum or other reduction, in memory that is at most in proportion to its work."""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Index, Shape, Term, entries, free_indices, parts
from symgrad.ir.indices import collapsed
from symgrad.ir.ranges import Within, step_of
from symgrad.models.onnx import windows
from symgrad.models.onnx.scalars import Scalars
from symgrad.models.onnx.tensors import Axes, Tensor, without

_REDUCTIONS = {"max": "ReduceMax", "min": "ReduceMin", "prod": "ReduceProd"}


class Sums:
    """`wild` names the arrays that may hold a NaN which a range's condition leaves out."""

    def __init__(self, scalars: Scalars, shapes: Mapping[str, Shape], wild: Container[str]) -> None:
        self.scalars, self.tensors, self._shapes, self._wild = scalars, scalars.tensors, shapes, wild

    def body(self, term: Term, how: str, free: Axes) -> sp.Expr:
        """The term with no bound index left."""
        if how == "sum":
            terms = collapsed(Term(_with_deltas(term.body), term.over)) if term.over else [term]
            return sp.Add(*(self._sum(each, free) if each.over else each.body for each in terms))
        value = windows.pooled(self.scalars, how, term.body, term.over) or self.scalars.value(term.body)
        value = self.tensors.filled(value, term.over if how == "prod" else ())
        return self.scalars.symbol(self.tensors.reduced(_REDUCTIONS[how], value, term.over))

    def _sum(self, term: Term, free: Axes) -> sp.Expr:
        term, scatters = self._without_scatters(term, free)
        factors, tests = _conditions(term.body)
        inside, outside = sp.sift(factors, lambda factor: factor.has(*term.over), binary=True)
        tests = [test for test in tests if not self._is_implied(test, inside)]
        ranges, whole = sp.sift(tests, lambda test: test.has(*term.over), binary=True)
        over = without(term.over, [index for *_, moved in scatters for index in moved])
        total = self._contracted(self._selected(inside, ranges), over)
        for index, place, moved in scatters:
            total = self.scalars.entries.scattered(total, index, place, moved)
        return Where(sp.And(*whole), sp.Mul(*outside, self.scalars.symbol(total)), 0)

    def _without_scatters(self, term: Term, free: Axes) -> tuple[Term, list[tuple[Index, sp.Expr, Axes]]]:
        """For each δ(m, 2i + a) that is taken out: m, its place, and the bound indices that it sums over."""
        factors, found = list(sp.Mul.make_args(term.body)), []
        used: set[Index] = set()
        for delta in [factor for factor in factors if isinstance(factor, sp.KroneckerDelta)]:
            moved = tuple(index for index in term.over if delta.has(index))
            rest = [factor for factor in factors if factor is not delta]
            # With m in another factor of the sum too, the table over m is part of the work.
            summed = sp.Tuple(*(factor for factor in rest if factor.has(*term.over)))
            alone = [index for index in free if not summed.has(index) and index not in used]
            if moved and used.isdisjoint(free_indices(delta)) and (solved := _solved(delta, alone)):
                found.append((*solved, moved))
                factors, used = rest, used | free_indices(delta)
        return Term(sp.Mul(*factors), term.over), found

    def _is_implied(self, test: Boolean, factors: Sequence[sp.Expr]) -> bool:
        """Whether a test only keeps a subscript inside its array, outside which the product is 0 anyway."""
        if not (hasattr(test, "gts") and all(map(self._is_tame, factors))):
            return False
        room = sp.expand(test.gts - test.lts - int(test.rel_op in ("<", ">")))
        reads = (zip(places, self._shapes[name]) for name, places in map(parts, factors))
        return any(room in (place, sp.expand(size - 1 - place)) for read in reads for place, size in read)

    def _is_tame(self, factor: sp.Expr) -> bool:
        return isinstance(factor, sp.Indexed) and parts(factor)[0] not in self._wild

    def _selected(self, factors: Sequence[sp.Expr], tests: Sequence[Boolean]) -> list[sp.Expr]:
        """The factors, with those of the same indices as one, and each test put where it hides any NaN."""
        alike: dict[frozenset[Index], list[sp.Expr]] = defaultdict(list)
        for factor in factors:
            alike[free_indices(factor)].append(factor)
        found, unused = [], list(tests)
        for indices, group in alike.items():
            tame = all(map(self._is_tame, group))
            own = [t for t in tests if (free_indices(t) <= indices if tame else free_indices(t) & indices)]
            found.append(Where(sp.And(*own), sp.Mul(*group), 0))
            unused = [test for test in unused if test not in own]
        return found + [Where(test, 1, 0) for test in unused]

    def _contracted(self, factors: Sequence[sp.Expr], over: Collection[Index]) -> Tensor:
        slid = None
        if len(factors) == 1:
            slid = windows.pooled(self.scalars, "sum", factors[0], over)
        elif len(factors) == 2:
            a, b = factors
            slid = windows.convolved(self.scalars, a, b, over) or windows.convolved(self.scalars, b, a, over)
        if slid:
            return self.tensors.reduced("ReduceSum", slid, over)
        values = [self.scalars.value(factor) for factor in factors] or [self.tensors.number(1)]
        lacking = without(over, [axis for value in values for axis in value.axes])
        return self.tensors.contracted([self.tensors.filled(values[0], lacking), *values[1:]], over)


def _solved(delta: sp.KroneckerDelta, indices: Axes | list[Index]) -> tuple[Index, sp.Expr] | None:
    """One of these indices that a delta fixes, and its value."""
    for index, place in delta.args, delta.args[::-1]:
        if index in indices and not place.has(index):
            return index, place
    gap = delta.args[0] - delta.args[1]
    steps = ((index, step_of(gap, index)) for index in indices if not entries(gap))
    return next(((index, sp.expand(index - gap * step)) for index, step in steps if step in (1, -1)), None)


def _with_deltas(body: sp.Expr) -> sp.Expr:
    """A range's condition 2i + a = m as a delta, which needs no table."""
    factors, tests = _conditions(body)

    def is_delta(test: Boolean) -> bool:
        if not isinstance(test, sp.Eq) or entries(test):
            return False
        gap = test.lhs - test.rhs
        return bool(gap.is_integer) and all(gap.diff(index).is_Integer for index in free_indices(gap))

    if not (body.has(Where) and any(map(is_delta, tests))):
        return body
    deltas, others = sp.sift(tests, is_delta, binary=True)
    return sp.Mul(*(sp.KroneckerDelta(*test.args) for test in deltas), Where(sp.And(*others), sp.Mul(*factors), 0))


def _conditions(body: sp.Expr) -> tuple[list[sp.Expr], list[Boolean]]:
    """A product's factors, and the tests of its indices without which it is 0."""
    factors: list[sp.Expr] = []
    tests: list[Boolean] = []
    for factor in sp.Mul.make_args(body):
        if isinstance(factor, Within):
            tests += sp.And.make_args(factor.condition)
        elif isinstance(factor, sp.KroneckerDelta):
            tests.append(sp.Eq(*factor.args))
        elif isinstance(factor, Where) and factor.args[2] == 0 and not entries(factor.args[0]):
            inner, more = _conditions(factor.args[1])
            factors, tests = factors + inner, [*tests, *more, *sp.And.make_args(factor.args[0])]
        else:
            factors.append(factor)
    return factors, tests
