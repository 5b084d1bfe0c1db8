"""Steps as single operations: a map, one sum, products of two arrays, or a call. What is needed twice is done once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.calculus.zeros import absorbed
from symgrad.ir.equations import Call, Equation, Index, Size, Step, Term, entries, entry, free_indices, parts
from symgrad.ir.indices import split_deltas
from symgrad.ir.rewriting import Names, running, substituted
from symgrad.plan.batch import ROWS
from symgrad.plan.memory import Memory, split_constant, work


@dataclass(frozen=True)
class Choice:
    """A size that is `length` if `cost` is at most `other`, or below it if `strict`, and otherwise 0."""

    length: sp.Expr
    cost: sp.Expr
    other: sp.Expr
    strict: bool


class Contraction:
    """`operations` grows with each step that is added. Those named in `results` are never read in place of another.

    Unless it is `literal`, the plan also copies arrays that lie the wrong way round, and leaves the order of three
    matrices to their sizes, by the `choices`.
    """

    def __init__(self, memory: Memory, names: Names, results: Collection[str] = (), literal: bool = False) -> None:
        self.memory, self.names, self.results, self.literal = memory, names, results, literal
        self.operations: list[Step] = []
        self.choices: dict[Size, Choice] = {}
        self._known: dict[object, str] = {}
        self._same: dict[str, str] = {}

    def add(self, step: Step) -> None:
        self._step, start = step, len(self.operations)
        if isinstance(step, Call):
            self._call(replace(step, reads=tuple(self._same.get(name, name) for name in step.reads)))
            return
        step = substituted(step, self._same, lambda name, indices: entry(self._same[name], *indices))
        if step.reduce != "sum":
            self._write(self._turned(step))
            return
        body = self._joined(sp.Add(*(self._term(term, step.indices) for term in step.terms)), start)
        constant, rest = split_constant(body)
        last = self.operations[-1] if len(self.operations) > start else None
        if isinstance(last, Equation) and rest == [last.left] and last.indices == running(step.indices):
            # The step is its last part, or a multiple of it.
            del self.operations[-1]
            del self._known[_meaning(last)]
            if constant == 1 and last.indices == step.indices and step.name not in self.results:
                self._known[_meaning(last)] = step.name
            self._write(replace(last.mapped(lambda body: constant * body), name=step.name, indices=step.indices))
        else:
            self._write(self._turned(Equation(step.name, step.indices, (Term(body),))))

    def _write(self, operation: Step) -> None:
        self.operations.append(operation)
        self.memory.shapes[operation.name] = operation.shape

    def _part(self, kind: str, unnamed: Step) -> str:
        if (meaning := _meaning(unnamed)) not in self._known:
            self._known[meaning] = self.names.part(self._step.name, kind)
            self._write(replace(unnamed, name=self._known[meaning]))
        return self._known[meaning]

    def _array(self, kind: str, indices: Sequence[Index], *terms: Term, absorbing: bool = False) -> sp.Expr:
        equation = Equation("", tuple(indices), terms, absorbing=absorbing)
        if not self.memory.products(equation) and kind != "copy":
            equation = self._turned(replace(equation.mapped(absorbed) if absorbing else equation, absorbing=False))
        return entry(self._part(kind, equation), *indices)

    def _call(self, call: Call) -> None:
        """Each matrix is factored once."""
        if call.function == "tril":
            i, j = (Index(name, size) for name, size in zip("ij", call.shape))
            body = Where(sp.Le(j, i), entry(call.reads[0], i, j), 0)
            self._write(Equation(call.name, (i, j), (Term(body.xreplace({k: 0 for k in (i, j) if k.size == 1})),)))
            return
        if call.function != "cholesky" and not self.literal:
            factors = self._part("lu", Call("", self.memory.shapes[call.reads[0]], "lu", call.reads[:1]))
            call = replace(call, reads=(factors, *call.reads[1:]))
        if call.name in self.results or self._known.setdefault(_meaning(call), call.name) == call.name:
            self._write(call)
        else:
            self._same[call.name] = self._known[_meaning(call)]

    def _multiplied(self, factors: Iterable[sp.Expr]) -> sp.Expr:
        return _selected(absorbed(sp.Mul(*factors)) if self._absorbing else sp.Mul(*factors))

    @property
    def _absorbing(self) -> bool:
        return isinstance(self._step, Equation) and self._step.absorbing and not self.literal

    def _term(self, term: Term, free: tuple[Index, ...]) -> sp.Expr:
        """A term with no sum left in it. Indices that the same factors hold are summed together, the cheapest first."""
        deltas, term = split_deltas(term, free)
        order = sorted((*free, *term.over), key=lambda index: index.size != ROWS)
        factors = list(sp.Mul.make_args(term.body))
        factors += [index.size for index in term.over if index not in free_indices(term.body)]

        def holding(index: Index) -> list[sp.Expr]:
            return [factor for factor in factors if index in free_indices(factor)]

        while bound := [index for index in term.over if holding(index)]:
            group = [factor for factor in factors if not free_indices(factor).isdisjoint(bound)]
            if (result := self._chain(group, bound, order)) is None:
                # A sum over the examples comes last, or what follows it would have to wait for the whole batch.
                cheapest = min(bound, key=lambda index: (index.size == ROWS, work(_indices(holding(index)))))
                group = holding(cheapest)
                over = tuple(index for index in bound if holding(index) == group)
                result = self._sum(group, [i for i in order if i in _indices(group) and i not in over], over)
            factors = [factor for factor in factors if factor not in group] + [result]
        return _selected(sp.Mul(*deltas, self._multiplied(factors)))

    def _sum(self, factors: Sequence[sp.Expr], kept: list[Index], over: tuple[Index, ...]) -> sp.Expr:
        """A product of two arrays, if the factors fall into two that are each smaller than the whole.

        One may be as large, if it exists and lies along the sum, as the matrix does in Ax.
        """
        span, backwards = _indices(factors), self.memory.is_reversed([index.size for index in kept])
        own = getattr(self._step, "indices", ())
        for column in sorted(kept if backwards else kept[::-1], key=lambda index: index not in own):
            right, left = sp.sift(factors, lambda factor: column in free_indices(factor), binary=True)  # noqa: B023
            matrix = self.memory.is_whole(sp.Mul(*right)) and self.memory.fastest(right[0]) in over
            if column.size != ROWS and left and _indices(left) != span and (_indices(right) != span or matrix):
                others, order = [index for index in kept if index != column], [*kept, *over]
                a, b = self._operand(left, order, None), self._operand(right, order, [column, *over])
                rows = [index for index in a.indices if index in kept and index not in b.indices]
                if rows and not (self.literal or self.memory.network):
                    # One long sum is quicker than many short ones, and each operand is small beside the product.
                    over = tuple(index for index in b.indices if index in over)
                    a, b = self._merged(a, over, ()), self._merged(b, over, (column,))
                indices = [column, *others] if backwards else [*others, column]
                return self._array("product", indices, Term(a * b, over), absorbing=self._absorbing)
        return self._array("total", kept, Term(self._multiplied(factors), over))

    def _merged(self, array: sp.Expr, over: Sequence[Index], last: Sequence[Index]) -> sp.Expr:
        if self.memory.merges(array, over):
            return array
        others = [index for index in running(array.indices) if index not in (*over, *last)]
        copy = self._array("copy", [*others, *over, *last], Term(array))
        self.memory.tight.update([] if last else [parts(copy)[0]])
        return copy

    def _operand(self, factors: Sequence[sp.Expr], order: Sequence[Index], fastest: list[Index] | None) -> sp.Expr:
        """One array that holds the factors' product, and that lies along one of the `fastest` indices."""
        body, span = sp.Mul(*factors), _indices(factors)
        if self.memory.is_whole(body) and (fastest is None or self.literal or self.memory.fastest(body) in fastest):
            return body
        # It is quickest to make if it lies as one of its parts does.
        lying = (self.memory.fastest(node) for node in entries(body) if free_indices(node) == span)
        last = next((index for index in lying if index in (fastest or span)), fastest[0] if fastest else None)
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

    def _joined(self, body: sp.Expr, start: int) -> sp.Expr:
        """Products that are added, and that sum over the same sizes, share their tiles."""
        new = self.operations[start:]
        read = {name for operation in new for name in operation.reads}
        alike = [
            e for e in new if isinstance(e, Equation) and e.left in body.args and body.is_Add and e.name not in read
        ]
        inner = {node for term in body.args if not term.is_Indexed for node in entries(term)}
        alike = [e for e in alike if self.memory.products(e) and e.left not in inner]
        alike = [e for e in alike if e.indices == alike[0].indices and _summed_sizes(e) == _summed_sizes(alike[0])]
        if len(alike) < 2:
            return body
        self.operations[start:] = [operation for operation in new if operation not in alike]
        for equation in alike:
            del self._known[_meaning(equation)]
        terms = (term for equation in alike for term in equation.terms)
        both = self._array("product", alike[0].indices, *terms, absorbing=self._absorbing)
        return body - sp.Add(*(equation.left for equation in alike)) + both

    def _chain(self, factors: Sequence[sp.Expr], bound: Sequence[Index], order: Sequence[Index]) -> sp.Expr | None:
        """ABC as (AB)C + A(BC), where the dearer way sums over no terms, if which that is depends on named sizes."""
        ends = [index for index in order if index in _indices(factors) and index not in bound]
        if (len(factors), len(bound), len(ends)) != (3, 2, 2) or self.literal or self.memory.network:
            return None
        matrices = {free_indices(factor): factor for factor in factors if self.memory.is_whole(factor)}
        for m, n, p, q in ((ends[0], *middle, ends[1]) for middle in permutations(bound)):
            links = [frozenset(link) for link in pairwise((m, n, p, q))]
            first, second = m.size * p.size * (n.size + q.size), n.size * q.size * (m.size + p.size)
            if all(link in matrices for link in links) and not sp.expand(first - second).is_number:
                A, B, C = (matrices[link] for link in links)
                p1 = Index(p.name, self._choice(p.size, Choice(p.size, first, second, False)))
                n1 = Index(n.name, self._choice(n.size, Choice(n.size, second, first, True)))
                AB = self._array("product", (m, p1), Term((A * B).xreplace({p: p1}), (n,)), absorbing=self._absorbing)
                BC = self._array("product", (n1, q), Term((B * C).xreplace({n: n1}), (p,)), absorbing=self._absorbing)
                terms = Term(AB * C.xreplace({p: p1}), (p1,)), Term(A.xreplace({n: n1}) * BC, (n1,))
                return self._array("product", (m, q), *terms, absorbing=self._absorbing)
        return None

    def _choice(self, size: sp.Expr, choice: Choice) -> Size:
        known = next((size for size, other in self.choices.items() if other == choice), None)
        self.choices[known := known or Size(f"{size} or 0" + "'" * len(self.choices))] = choice
        return known


def _selected(body: sp.Expr) -> sp.Expr:
    """Deltas as selections, so that a zero stays zero beside an infinity."""
    if not body.has(sp.KroneckerDelta):
        return body
    deltas, others = sp.sift(sp.Mul.make_args(body), lambda f: isinstance(f, sp.KroneckerDelta), binary=True)
    if deltas:
        return Where(sp.And(*(sp.Eq(*delta.args) for delta in deltas)), _selected(sp.Mul(*others)), 0)
    return body.func(*map(_selected, body.args))


def _meaning(operation: Step) -> object:
    """What an operation computes, whatever it and its indices are called."""
    if isinstance(operation, Call):
        return replace(operation, name="")
    numbered = [{i: Index(str(n), i.size) for n, i in enumerate(operation.indices + t.over)} for t in operation.terms]
    bodies = (term.body.xreplace(names) for term, names in zip(operation.terms, numbered))
    return operation.shape, operation.absorbing, *bodies


def _indices(factors: Iterable[sp.Expr]) -> frozenset[Index]:
    return frozenset().union(*map(free_indices, factors))


def _summed_sizes(equation: Equation) -> list[sp.Expr]:
    return [index.size for index in equation.terms[0].over]
