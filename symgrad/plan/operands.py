"""The arrays that hold parts of a step, each made once, and lying the way that its reader needs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.calculus.zeros import absorbed
from symgrad.ir.equations import Call, Equation, Index, Step, Term, entries, entry, free_indices, parts
from symgrad.ir.ranges import Within
from symgrad.ir.rewriting import Names, running
from symgrad.plan.batch import ROWS
from symgrad.plan.memory import Memory
from symgrad.plan.sharing import is_costly


class Operands:
    """`operations` grows with each part. Unless it is `literal`, arrays that lie the wrong way round are copied."""

    _step: Step  # whose parts they are

    def __init__(self, memory: Memory, names: Names, literal: bool) -> None:
        self.memory, self.names, self.literal = memory, names, literal
        self.operations: list[Step] = []
        self._known: dict[object, str] = {}

    def _write(self, operation: Step) -> None:
        self.operations.append(operation)
        self.memory.shapes[operation.name] = operation.shape

    def _part(self, kind: str, unnamed: Step) -> str:
        if (meaning := meaning_of(unnamed)) not in self._known:
            self._known[meaning] = self.names.part(self._step.name, kind)
            self._write(replace(unnamed, name=self._known[meaning]))
        return self._known[meaning]

    def _array(self, kind: str, indices: Sequence[Index], *terms: Term, absorbing: bool = False) -> sp.Expr:
        equation = Equation("", tuple(indices), terms, absorbing=absorbing)
        if not self.memory.products(equation) and kind != "copy":
            equation = self._turned(replace(equation.mapped(absorbed) if absorbing else equation, absorbing=False))
        return entry(self._part(kind, equation), *indices)

    def _multiplied(self, factors: Iterable[sp.Expr]) -> sp.Expr:
        return selected(absorbed(sp.Mul(*factors)) if self._absorbing else sp.Mul(*factors))

    @property
    def _absorbing(self) -> bool:
        return isinstance(self._step, Equation) and self._step.absorbing and not self.literal

    def _one_array(self, factors: Sequence[sp.Expr], order: Sequence[Index]) -> sp.Expr:
        if self.memory.is_operand(sp.Mul(*factors)):
            return factors[0]
        return self._array("factor", [i for i in order if i in indices_of(factors)], Term(self._multiplied(factors)))

    def _tight(self, factors: Sequence[sp.Expr], indices: Sequence[Index]) -> sp.Expr:
        array = self._array("factor", indices, Term(self._multiplied(self._smaller_first(factors, indices))))
        self.memory.tight.add(parts(array)[0])
        return array

    def _smaller_first(self, factors: Sequence[sp.Expr], order: Sequence[Index]) -> list[sp.Expr]:
        """A costly factor that lacks some of a product's indices is worked out once for all their values."""
        costly = [free_indices(f) for f in factors if is_costly(f) and set() < free_indices(f) < indices_of(factors)]
        if self.literal or not costly:
            return list(factors)
        span = max(costly, key=len)
        inner, others = sp.sift(factors, lambda factor: free_indices(factor) <= span, binary=True)
        lying = (node.indices for node in entries(sp.Mul(*inner)) if free_indices(node) == span == set(node.indices))
        indices = list(dict.fromkeys(next(lying, (index for index in order if index in span))))
        array = self._array("factor", indices, Term(self._multiplied(self._smaller_first(inner, order))))
        return self._smaller_first([array, *others], order)

    def _merged(self, array: sp.Expr, over: Sequence[Index], last: Sequence[Index]) -> sp.Expr:
        """The array, or a copy of it, in which the sum's indices can be taken as one, and so can the `last`."""
        side_by_side = len(last) < 2 or (self.memory.merges(array, last) and self.memory.fastest(array) == last[-1])
        if self.memory.merges(array, over) and side_by_side:
            return array
        others = [index for index in running(array.indices) if index not in (*over, *last)]
        copy = self._array("copy", [*others, *over, *last], Term(array))
        self.memory.tight.update([] if len(last) == 1 else [parts(copy)[0]])
        return copy

    def _operand(self, factors: Sequence[sp.Expr], order: Sequence[Index], fastest: list[Index] | None) -> sp.Expr:
        """One array that holds the factors' product, and that lies along one of the `fastest` indices."""
        body, span = sp.Mul(*factors), indices_of(factors)
        if self.memory.is_whole(body) and (fastest is None or self.literal or self.memory.fastest(body) in fastest):
            return body
        # It is quickest to make if it lies as one of its parts does.
        lying = (self.memory.fastest(node) for node in entries(body) if free_indices(node) == span)
        last = next((index for index in lying if index in (fastest or span)), fastest[0] if fastest else None)
        factors = factors if self.memory.network else self._smaller_first(factors, order)
        return self._array("factor", self._ending(span, order, last), Term(self._multiplied(factors)))

    def _ending(self, span: Collection[Index], order: Sequence[Index], last: Index | None) -> list[Index]:
        """Indices for an array in which `last` runs fastest."""
        indices = sorted((i for i in order if i in span), key=lambda index: (index.size != ROWS, index == last))
        return indices[::-1] if self.memory.is_reversed([index.size for index in indices]) else indices

    def _turned(self, equation: Equation) -> Equation:
        """With a copy of each smaller array that the lanes would otherwise have to gather."""
        (term,) = equation.terms
        if self.literal or (across := self.memory.across(equation)) is None:
            return equation
        order, copies = running((*equation.indices, *term.over)), {}
        for node in self.memory.strided(term.body, across):
            if len(span := free_indices(node)) < len(order):
                copies[node] = self._array("copy", self._ending(span, order, across), Term(node))
        return equation.mapped(lambda body: body.xreplace(copies))


def selected(body: sp.Expr) -> sp.Expr:
    """Deltas as selections, so that a zero stays zero beside an infinity."""
    if not body.has(sp.KroneckerDelta, Within):
        return body
    deltas, others = sp.sift(sp.Mul.make_args(body), lambda f: isinstance(f, sp.KroneckerDelta | Within), binary=True)
    if deltas:
        tests = (each.condition if isinstance(each, Within) else sp.Eq(*each.args) for each in deltas)
        return Where(sp.And(*tests), selected(sp.Mul(*others)), 0)
    return body.func(*map(selected, body.args))


def meaning_of(operation: Step) -> object:
    """What an operation computes, whatever it and its indices are called."""
    if isinstance(operation, Call):
        return replace(operation, name="")
    numbered = [{i: Index(str(n), i.size) for n, i in enumerate(operation.indices + t.over)} for t in operation.terms]
    bodies = (term.body.xreplace(names) for term, names in zip(operation.terms, numbered))
    places = (sp.Tuple(*place).xreplace(numbered[0]) for place in getattr(operation, "places", ()))
    return operation.shape, operation.absorbing, *bodies, *places


def indices_of(factors: Iterable[sp.Expr]) -> frozenset[Index]:
    return frozenset().union(*map(free_indices, factors))
