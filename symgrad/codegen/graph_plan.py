"""A graph's steps as single operations: matrix products, calls, and loops that hold at most one sum."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise, permutations

import sympy as sp

from symgrad.algebra.equations import Call, Equation, Index, Shape, Step, Term, entry, parts
from symgrad.algebra.primitives import Where
from symgrad.algebra.zeros import absorbed
from symgrad.codegen.graph_storage import split_deltas

# What a named size is taken to be when the orders of a product are compared.
TYPICAL_SIZE = 100


@dataclass(frozen=True)
class Product:
    """`name` = the matrix product of whole arrays, each transposed or not. Of three, the order is chosen when run."""

    name: str
    shape: Shape
    operands: tuple[tuple[str, bool], ...]
    absorbing: bool = False

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.operands)


Operation = Equation | Call | Product


class Plan:
    """The operations so far. A partial result that is needed twice is worked out once."""

    def __init__(self, taken: Collection[str]) -> None:
        self.operations: list[Operation] = []
        self._taken = taken
        self._counts: dict[str, count[int]] = defaultdict(lambda: count(1))
        self._known: dict[object, str] = {}
        self._absorbing = False

    def add(self, step: Step) -> None:
        if isinstance(step, Call) or step.reduce != "sum":
            self.operations.append(step)
            return
        start, self._absorbing = len(self.operations), step.absorbing
        body = sp.Add(*(self._term(term, step.indices) for term in step.terms))
        if len(self.operations) > start and body == entry(self.operations[-1].name, *step.indices):
            last = self.operations.pop()
            self._known[_meaning(last)] = step.name
            self.operations.append(replace(last, name=step.name))
        else:
            self.operations.append(Equation(step.name, step.indices, (Term(body),)))

    def _term(self, term: Term, free: tuple[Index, ...]) -> sp.Expr:
        """A term with no sum left in it. One bound index goes at a time, the cheapest first."""
        deltas, term = split_deltas(term, free)
        order = (*free, *term.over)
        factors = list(sp.Mul.make_args(term.body))
        factors += [index.size for index in term.over if not term.body.has(index)]
        while bound := [index for index in term.over if any(factor.has(index) for factor in factors)]:
            summands = [factor for factor in factors if factor.has(*bound)]
            if not self._absorbing and (chain := _chain(summands, bound, order)):
                group, result = summands, self._product(*chain)
            else:
                cheapest = min(bound, key=lambda index: _work([f for f in factors if f.has(index)]))
                group = [factor for factor in factors if factor.has(cheapest)]
                span = _indices(group)
                outside = _indices([factor for factor in factors if factor not in group])
                over = tuple(index for index in bound if index in span and index not in outside)
                result = self._sum(group, tuple(i for i in order if i in span and i not in over), over)
            factors = [factor for factor in factors if factor not in group] + [result]
        return selected(sp.Mul(*deltas, self._multiplied(factors)))

    def _multiplied(self, factors: Sequence[sp.Expr]) -> sp.Expr:
        return absorbed(sp.Mul(*factors)) if self._absorbing else sp.Mul(*factors)

    def _sum(self, factors: Sequence[sp.Expr], kept: tuple[Index, ...], over: tuple[Index, ...]) -> sp.Expr:
        if len(over) == 1 and len(kept) in (1, 2):
            (p,) = over
            left = [factor for factor in factors if factor.has(kept[0])]
            right = [factor for factor in factors if factor not in left]
            # BLAS repays a copy of its operands for two matrices, but not for a matrix and a vector.
            if right and not any(f.has(*kept[1:]) for f in left) and (len(kept) == 2 or _is_array(sp.Mul(*left))):
                operands = [self._operand(left, (kept[0], p)), self._operand(right, (p, *kept[1:]))]
                return self._product(operands, kept)
        return self._emit("total", Equation("", kept, (Term(selected(self._multiplied(factors)), over),)), kept)

    def _operand(self, factors: Sequence[sp.Expr], indices: tuple[Index, ...]) -> tuple[str, bool]:
        body = self._multiplied(factors)
        if not _is_array(body):
            stored = next((f.indices for f in factors if _is_array(f) and len(f.indices) == len(indices)), indices)
            body = self._emit("factor", Equation("", stored, (Term(selected(body)),)), stored)
        return parts(body)[0], body.indices != indices

    def _product(self, operands: Sequence[tuple[str, bool]], indices: tuple[Index, ...]) -> sp.Expr:
        shape = tuple(index.size for index in indices)
        return self._emit("product", Product("", shape, tuple(operands), self._absorbing), indices)

    def _emit(self, kind: str, unnamed: Operation, indices: tuple[Index, ...]) -> sp.Expr:
        meaning = _meaning(unnamed)
        if meaning not in self._known:
            self._known[meaning] = next(name for n in self._counts[kind] if (name := f"{kind}{n}") not in self._taken)
            self.operations.append(replace(unnamed, name=self._known[meaning]))
        return entry(self._known[meaning], *indices)


def selected(body: sp.Expr) -> sp.Expr:
    """Deltas as selections, so that a zero stays zero beside an infinity."""

    def select(node: sp.Expr) -> sp.Expr:
        deltas, others = sp.sift(sp.Mul.make_args(node), lambda f: isinstance(f, sp.KroneckerDelta), binary=True)
        return Where(sp.And(*(sp.Eq(*delta.args) for delta in deltas)), selected(sp.Mul(*others)), 0)

    if not body.has(sp.KroneckerDelta):
        return body
    if any(isinstance(factor, sp.KroneckerDelta) for factor in sp.Mul.make_args(body)):
        return select(body)
    return body.func(*map(selected, body.args))


def _meaning(operation: Operation) -> object:
    """What an operation computes, whatever it and its indices are called."""
    if not isinstance(operation, Equation):
        return replace(operation, name="")
    (term,) = operation.terms
    numbered = {index: Index(str(n), index.size) for n, index in enumerate(operation.indices + term.over)}
    return operation.shape, term.body.xreplace(numbered)


def _indices(factors: Sequence[sp.Expr]) -> set[Index]:
    return set().union(*(factor.atoms(Index) for factor in factors))


def _is_array(body: sp.Expr) -> bool:
    """Whether a body is all of one array, as it lies in memory or transposed."""
    return isinstance(body, sp.Indexed) and len(body.atoms(Index)) == len(body.indices)


def _work(factors: Sequence[sp.Expr]) -> int:
    return math.prod(int(index.size) if index.size.is_number else TYPICAL_SIZE for index in _indices(factors))


def _chain(
    factors: Sequence[sp.Expr], bound: Sequence[Index], order: Sequence[Index]
) -> tuple[list[tuple[str, bool]], tuple[Index, ...]] | None:
    """Three matrices whose product is a matrix, if its best order depends on their sizes."""
    ends = tuple(index for index in order if index in _indices(factors) and index not in bound)
    if (len(factors), len(bound), len(ends)) != (3, 2, 2) or not all(map(_is_array, factors)):
        return None
    by_indices = {frozenset(factor.indices): factor for factor in factors}
    for middle in permutations(bound):
        path = (ends[0], *middle, ends[1])
        links = list(pairwise(path))
        if all(frozenset(link) in by_indices for link in links) and len({index.size for index in path}) > 1:
            matrices = [by_indices[frozenset(link)] for link in links]
            return [(parts(matrix)[0], matrix.indices != link) for matrix, link in zip(matrices, links)], ends
    return None
