"""Each step as one SymPy expression, with the hidden steps that it reads folded back in."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

import sympy as sp
from sympy.core.symbol import Str

from symgrad.calculus.primitives import Abs, Sign
from symgrad.calculus.rules import operand_axes
from symgrad.calculus.spectral import FUNCTIONS
from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entries, entry, free_indices, parts
from symgrad.ir.ranges import is_inside, may_leave
from symgrad.show.notation.arrays import Arrays


class Binder(sp.Expr):
    """An expression with indices of its own. Their names come from its depth, so equal sums compare equal.

    The letter that its author gave to an index follows a colon in its name.
    """

    is_commutative = True
    is_real = True

    @property
    def body(self) -> sp.Expr:
        return self.args[0]

    @property
    def over(self) -> tuple[Index, ...]:
        return self.args[1:]

    binds = over

    def at(self, places: Iterable[sp.Expr]) -> sp.Expr:
        """The body, with these in place of its indices."""
        return self.body.xreplace(dict(zip(self.over, places)))

    @classmethod
    def of(cls, body: sp.Expr, over: Sequence[Index]) -> Binder:
        names = (f"#{_depth(body) + 1}.{place}:{letter(index)}" for place, index in enumerate(over))
        own = {index: Index(name, index.size) for index, name in zip(over, names)}
        return cls(body.xreplace(own), *own.values())


class Summed(Binder):
    pass


class LogSumExp(Binder):
    pass


class Largest(Binder):
    pass


class Smallest(Binder):
    pass


class Product(Binder):
    pass


class Mean(Binder):
    """Only a finished line has one. To the equations, a mean is a sum over its size."""


REDUCTIONS = {Summed: "sum", Mean: "mean", LogSumExp: "logsumexp", Largest: "max", Smallest: "min", Product: "prod"}


def letter(index: Index) -> str:
    return index.name.partition(":")[2]


class Array(Binder):
    """The whole array whose entries are `body`."""


class Applied(sp.Expr):
    """One entry of a function of whole arrays, such as (A⁻¹)[i, j]."""

    is_commutative = True
    is_real = True

    @classmethod
    def of(cls, function: str, operands: Iterable[sp.Expr], shape: Shape, at: Iterable[sp.Expr]) -> Applied:
        return cls(Str(function), sp.Tuple(*operands), sp.Tuple(*shape), sp.Tuple(*at))

    @property
    def function(self) -> str:
        return self.args[0].name

    @property
    def operands(self) -> tuple[Array, ...]:
        return self.args[1].args

    @property
    def lengths(self) -> Shape:
        return self.args[2].args

    @property
    def at(self) -> tuple[sp.Expr, ...]:
        return self.args[3].args


@dataclass(frozen=True)
class Definition:
    """`name[indices] = value`. `words` are the names and numbers as its author wrote them, if there is one.

    In a loop it may give only the array's value at one `turn`: t − 1 in place of its first index t, or else a `fixed`
    turn, for which it has no index.

    It holds where each input that it `assumes` has the property beside it, and so the `symmetric` arrays need no ᵀ.
    """

    name: str
    indices: tuple[Index, ...]
    value: sp.Expr
    words: tuple[str, ...] = ()
    turn: sp.Expr | None = None
    assumes: tuple[tuple[str, str], ...] = ()
    symmetric: frozenset[str] = frozenset()

    @property
    def fixed(self) -> bool:
        return self.turn is not None and not free_indices(self.turn)

    def at(self, indices: Sequence[sp.Expr]) -> sp.Expr:
        return self.value.xreplace({own: new for own, new in zip(self.indices, indices) if own != new})


@lru_cache(maxsize=1 << 14)
def _depth(expr: sp.Basic) -> int:
    inner = max(map(_depth, expr.args), default=0)
    if not isinstance(expr, Binder):
        return inner
    # A sum keeps its indices when a part of it is given a name, and no sum around it may take them.
    levels = (re.match(r"#(\d+)\.", index.name) for index in expr.over)
    return max([inner + 1, *(int(level[1]) for level in levels if level)])


@lru_cache(maxsize=1 << 14)
def length(expr: sp.Basic) -> int:
    """How many values an expression names when written out."""
    if isinstance(expr, Binder):
        return length(expr.body)
    if isinstance(expr, Applied):
        return sum(map(length, expr.operands))
    return 1 if isinstance(expr, sp.Indexed) or not expr.args else sum(map(length, expr.args))


def axes(shape: Shape) -> tuple[Index, ...]:
    return tuple(Index(f"axis{place}", size) for place, size in enumerate(shape))


def summed(body: sp.Expr, over: Sequence[Index]) -> sp.Expr:
    """Σ body, with deltas collapsed and whatever is constant taken outside."""
    over = list(over)
    factors = sp.Mul.make_args(body)
    for delta in factors:
        if isinstance(delta, sp.KroneckerDelta):
            for index, other in permutations(delta.args):
                if index in over and not other.has(index) and (not free_indices(other) or is_inside(other, index.size)):
                    return summed(body.xreplace({index: other}), [kept for kept in over if kept != index])
    inside = [factor for factor in factors if not free_indices(factor).isdisjoint(over)]
    outside = [factor for factor in factors if factor not in inside]
    outside += [index.size for index in over if index not in free_indices(body)]
    over = [index for index in over if index in free_indices(body)]
    if not inside:
        return sp.Mul(*outside)
    if len(inside) == 1 and isinstance(inside[0], Summed):
        return sp.Mul(*outside, Summed.of(inside[0].body, [*over, *inside[0].over]))
    return sp.Mul(*outside, Summed.of(sp.Mul(*inside), over))


def gathered(terms: Iterable[sp.Expr]) -> sp.Expr:
    """The sum of the terms, with the factors that they all share taken out."""
    total = sp.Add(*terms)
    if not total.is_Add:
        return total
    factors = [sp.Mul.make_args(term) for term in total.args]
    shared = [factor for factor in factors[0] if not factor.is_Number and all(factor in rest for rest in factors)]
    # A vector taken out of a matrix would have to be written as a diagonal matrix.
    shared = [factor for factor in shared if free_indices(factor) in (set(), free_indices(total))]
    if not shared:
        return total
    return sp.Mul(*shared, sp.Add(*(sp.Mul(*(f for f in rest if f not in shared)) for rest in factors)))


def _softmax(power: sp.Expr) -> sp.Expr:
    """exp(a − logsumexp(a)) under its usual name."""
    for term in sp.Add.make_args(power.exp):
        if isinstance(total := -term, LogSumExp) and not total.has(-sp.oo):
            logit = power.exp - term
            read = {place for node in entries(logit) for place in parts(node)[1]}
            places = free_indices(logit) | {place for place in read if free_indices(place) <= free_indices(logit)}
            for at in permutations(sorted(places, key=str), len(total.over)):
                if total.at(at) == logit:
                    return Applied.of("softmax", [Array(*total.args)], tuple(k.size for k in total.over), at)
    return power


def as_quotient(softmax: Applied) -> sp.Expr:
    """exp(a_i)/Σ exp(a)."""
    (logits,) = softmax.operands
    return sp.exp(logits.at(softmax.at)) / Summed(sp.exp(logits.body), *logits.over)


class Folder:
    """Turns steps into definitions. What is put in `folded` is written out wherever it is read."""

    def __init__(self, shapes: Arrays, forward: Collection[str] = ()) -> None:
        self.shapes, self._forward = shapes, forward
        self._factors: dict[tuple[str, tuple[str, ...]], str] = {}
        self.folded: dict[str, Definition] = {}
        self._determinants: dict[tuple[str, ...], str] = {}

    def unfolded(self, body: sp.Expr) -> sp.Expr:
        known = {
            node: sp.Mul(self._at(self.folded[name], at), *may_leave(node, self.shapes))
            for node in entries(body)
            for name, at in [parts(node)]
            if name in self.folded
        }
        if not known:
            return body
        body = body.xreplace(known)
        if any(value.has(LogSumExp) for value in known.values()):
            body = body.xreplace({power: _softmax(power) for power in body.atoms(sp.exp)})
        return body

    def _at(self, definition: Definition, places: Sequence[sp.Expr]) -> sp.Expr:
        """Its value there. A look-up cannot be shifted or cut short, so it then chooses a term of a sum."""
        for index, place in zip(definition.indices, places):
            if entries(place) and not self._runs_along_axes(index, definition.value):
                other = Index(f"{definition.name}.{index.name}", index.size)
                inner = self._at(definition, [other if each is place else each for each in places])
                return Summed.of(sp.KroneckerDelta(other, place) * inner, [other])
        return definition.at(places)

    def _runs_along_axes(self, index: Index, value: sp.Expr) -> bool:
        read = (pair for name, at in map(parts, entries(value)) for pair in zip(at, self.shapes[name]))
        return all((place, size) == (index, index.size) for place, size in read if place.has(index))

    def term(self, term: Term) -> sp.Expr:
        return summed(*self._lettered(term)) if term.over else self.unfolded(term.body)

    def _lettered(self, term: Term) -> tuple[sp.Expr, list[Index]]:
        own = {index: Index(f":{index.name}", index.size) for index in term.over if index.name in self.shapes.letters}
        return self.unfolded(term.body.xreplace(own)), [own.get(index, index) for index in term.over]

    def define(self, step: Step, *, gather: bool = False) -> Definition:
        if isinstance(step, Call):
            return self._called(step)
        if step.reduce != "sum":
            binder = next(binder for binder, name in REDUCTIONS.items() if name == step.reduce)
            return Definition(step.name, step.indices, binder.of(*self._lettered(step.terms[0])))
        terms = [self.term(term) for term in step.terms]
        return Definition(step.name, step.indices, gathered(terms) if gather and len(terms) > 1 else sp.Add(*terms))

    def _called(self, call: Call) -> Definition:
        """A stack is shown a matrix at a time."""
        indices, count = axes(call.shape), len(self.shapes[call.reads[0]]) - operand_axes(call.function)
        leading, at, shape = indices[:count], indices[count:], call.shape[count:]
        operands = [self._array(name, leading) for name in call.reads]
        if call.function in ("logabsdet", "signdet"):
            det = Applied.of("det", operands, (), ())
            return Definition(call.name, indices, Sign(det) if call.function == "signdet" else sp.log(Abs(det)))
        if call.name in self._forward and call.function in FUNCTIONS:
            self._factors.setdefault((call.function, call.reads), call.name)
        elif known := self._factors.get((call.function, call.reads)):
            return Definition(call.name, indices, self.unfolded(entry(known, *indices)))
        if call.function == "det":
            self._determinants[call.reads] = call.name
        if call.function == "cofactor" and call.reads in self._determinants:
            determinant = self.unfolded(entry(self._determinants[call.reads], *leading))
            return Definition(call.name, indices, determinant * Applied.of("inv", operands, shape, at[::-1]))
        return Definition(call.name, indices, Applied.of(call.function, operands, shape, at))

    def _array(self, name: str, leading: Sequence[Index]) -> Array:
        indices = axes(self.shapes[name])[len(leading) :]
        return Array.of(self.unfolded(entry(name, *leading, *indices)), indices)


def copied(step: Step, shapes: Mapping[str, Shape]) -> str | None:
    """The array of which `step` is a plain copy, if there is one."""
    if isinstance(step, Equation) and len(step.terms) == len(step.reads) == 1 and not step.terms[0].over:
        name = step.reads[0]
        if step.terms[0].body == entry(name, *step.indices) and shapes[name] == step.shape:
            return name
    return None
