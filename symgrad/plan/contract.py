"""Steps as single operations: a map, one sum, products of two arrays, or a call. What is needed twice is done once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Size, Step, Term, entries, entry, free_indices
from symgrad.ir.indices import split_deltas
from symgrad.ir.rewriting import Names, running, substituted
from symgrad.plan.batch import ROW, ROWS
from symgrad.plan.calls import lower_triangle
from symgrad.plan.memory import Memory, split_constant, work
from symgrad.plan.operands import Operands, indices_of, meaning_of, selected
from symgrad.plan.placing import Placed, covers, in_windows, placement
from symgrad.plan.turns import is_turn


@dataclass(frozen=True)
class Choice:
    """A size that is `length` if `cost` is at most `other`, or below it if `strict`, and otherwise 0."""

    length: sp.Expr
    cost: sp.Expr
    other: sp.Expr
    strict: bool


class Contraction(Operands):
    """`operations` grows with each step that is added. Those named in `results` are never read in place of another.

    Unless it is `literal`, the plan leaves the order of three matrices to their sizes, by the `choices`.
    """

    def __init__(self, memory: Memory, names: Names, results: Collection[str] = (), literal: bool = False) -> None:
        super().__init__(memory, names, literal)
        self.results = results
        self.choices: dict[Size, Choice] = {}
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
        if not self.literal and (windows := in_windows(step, self.memory.shapes)):
            self._write(windows.mapped(lambda body: self._multiplied(sp.Mul.make_args(body))))
            return
        if len(step.terms) == 1 and (placed := self._placed(step.terms[0], step.indices)):
            self._write(replace(placed, name=step.name))
            return
        body = self._joined(sp.Add(*(self._term(term, step.indices) for term in step.terms)), start)
        constant, rest = split_constant(body)
        last = self.operations[-1] if len(self.operations) > start else None
        if type(last) is Equation and rest == [last.left] and last.indices == running(step.indices):
            # The step is its last part, or a multiple of it.
            del self.operations[-1]
            del self._known[meaning_of(last)]
            if constant == 1 and last.indices == step.indices and step.name not in self.results:
                self._known[meaning_of(last)] = step.name
            self._write(replace(last.mapped(lambda body: constant * body), name=step.name, indices=step.indices))
        else:
            self._write(self._turned(Equation(step.name, step.indices, (Term(body),))))

    def _call(self, call: Call) -> None:
        if call.function == "tril":
            self._write(lower_triangle(call))
            return
        first = self._known.setdefault(meaning_of(call), call.name)
        # A loop may have read it already, for an earlier turn.
        if first == call.name or call.name in self.results or any(call.name in e.reads for e in self.operations):
            self._write(call)
        else:
            self._same[call.name] = first

    def _placed(self, term: Term, axes: tuple[Index, ...]) -> Placed | None:
        if (found := placement(term, axes, -1 if self.memory.is_reversed([a.size for a in axes]) else 1)) is None:
            return None
        place, indices, rest = found
        indices = tuple(sorted(indices, key=lambda index: (index.size != ROWS, not is_turn(index))))
        factors = sp.Mul.make_args(self._term(rest, indices) if rest.over else rest.body)
        # What the entries of a window share, such as its bar over its ties, is divided once.
        if span := next((free_indices(f) for f in factors if f.is_Pow and free_indices(f) < set(indices)), None):
            shared, others = sp.sift(factors, lambda factor: free_indices(factor) <= span, binary=True)
            kept = [index for index in indices if index in span]
            factors = (self._array("share", kept, Term(self._multiplied(shared))), *others)
        whole = covers(place, tuple(axis.size for axis in axes))
        return Placed("", indices, (Term(self._multiplied(factors)),), axes=axes, places=(place,), covers=whole)

    def _term(self, term: Term, free: tuple[Index, ...]) -> sp.Expr:
        """A term with no sum left in it. Indices that the same factors hold are summed together, the cheapest first."""
        if placed := self._placed(term, free):
            return entry(self._part("placed", placed), *(0 if index.size == 1 else index for index in free))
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
                cheapest = min(bound, key=lambda index: (index.size == ROWS, work(indices_of(holding(index)))))
                group = holding(cheapest)
                over = tuple(index for index in bound if holding(index) == group)
                result = self._sum(group, [i for i in order if i in indices_of(group) and i not in over], over)
            factors = [factor for factor in factors if factor not in group] + [result]
        return selected(sp.Mul(*deltas, self._multiplied(factors)))

    def _sum(self, factors: Sequence[sp.Expr], kept: list[Index], over: tuple[Index, ...]) -> sp.Expr:
        """A product of two arrays, if the factors fall into two that are each smaller than the whole.

        One may be as large, if it exists and lies along the sum, as the matrix does in Ax.
        """
        span, backwards = indices_of(factors), self.memory.is_reversed([index.size for index in kept])
        own = getattr(self._step, "indices", ())
        if ROW in span and self.memory.is_fixed(ROW):
            return self._tiled(factors, kept, over)
        if not (self.literal or self.memory.network) and (halves := _balanced(factors, kept)):
            a, b = (self._tight(half, [i for i in (*over, *kept) if i in indices_of(half)]) for half in halves)
            return self._array("product", kept, Term(a * b, over), absorbing=self._absorbing)
        for column in sorted(kept if backwards else kept[::-1], key=lambda index: index not in own):
            right, left = sp.sift(factors, lambda factor: column in free_indices(factor), binary=True)  # noqa: B023
            matrix = self.memory.is_whole(sp.Mul(*right)) and self.memory.fastest(right[0]) in over
            if (
                column.size != ROWS
                and not is_turn(column)
                and left
                and indices_of(left) != span
                and (indices_of(right) != span or matrix)
            ):
                others, order = [index for index in kept if index != column], [*kept, *over]
                a, b = self._operand(left, order, None), self._operand(right, order, [column, *over])
                rows = [index for index in a.indices if index in kept and index not in b.indices]
                if rows and not (self.literal or self.memory.network):
                    # One long sum is quicker than many short ones, and each operand is small beside the product.
                    over = tuple(index for index in b.indices if index in over)
                    columns = [*(i for i in others if i in b.indices and i not in a.indices), column]
                    a, b = self._merged(a, over, ()), self._merged(b, over, columns)
                indices = [column, *others] if backwards else [*others, column]
                return self._array("product", indices, Term(a * b, over), absorbing=self._absorbing)
        return self._array("total", kept, Term(self._multiplied(factors), over))

    def _tiled(self, factors: Sequence[sp.Expr], kept: list[Index], over: tuple[Index, ...]) -> sp.Expr:
        """Where the examples run across the lanes, the arrays may lie any way round."""
        span = indices_of(factors)
        for column in () if len(factors) < 3 and all(map(self.memory.is_operand, factors)) else kept[::-1]:
            halves = sp.sift(factors, lambda factor: column in free_indices(factor), binary=True)  # noqa: B023
            if not self.memory.is_fixed(column) and all(half and indices_of(half) != span for half in halves):
                order = sorted((*kept, *over), key=lambda index: index != ROW)
                factors = [self._one_array(half, order) for half in halves]
                break
        return self._array("product", kept, Term(sp.Mul(*factors), over), absorbing=self._absorbing)

    def _joined(self, body: sp.Expr, start: int) -> sp.Expr:
        """Products that are added, and that sum over the same sizes, share their tiles."""
        new = self.operations[start:]
        read = {name for operation in new for name in operation.reads}
        alike = [e for e in new if type(e) is Equation and e.left in body.args and body.is_Add and e.name not in read]
        inner = {node for term in body.args if not term.is_Indexed for node in entries(term)}
        alike = [e for e in alike if self.memory.products(e) and e.left not in inner]
        alike = [e for e in alike if e.indices == alike[0].indices and self._kind(e) == self._kind(alike[0])]
        if len(alike) < 2:
            return body
        self.operations[start:] = [operation for operation in new if operation not in alike]
        for equation in alike:
            del self._known[meaning_of(equation)]
        terms = (term for equation in alike for term in equation.terms)
        both = self._array("product", alike[0].indices, *terms, absorbing=self._absorbing)
        return body - sp.Add(*(equation.left for equation in alike)) + both

    def _kind(self, product: Equation) -> object:
        return None if self.memory.is_tiled(product) else [index.size for index in product.terms[0].over]

    def _chain(self, factors: Sequence[sp.Expr], bound: Sequence[Index], order: Sequence[Index]) -> sp.Expr | None:
        """ABC as (AB)C + A(BC), where the dearer way sums over no terms, if which that is depends on named sizes."""
        ends = [index for index in order if index in indices_of(factors) and index not in bound]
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
        self.memory.bounded[known] = size
        return known


def _balanced(factors: Sequence[sp.Expr], kept: Sequence[Index]) -> tuple[list[sp.Expr], list[sp.Expr]] | None:
    """Two products with two or more of the result's axes each, as in Σ_n (x_ni p_nj)(x_nk p_nl)."""
    for cut in sorted(range(2, len(kept) - 1), key=lambda cut: abs(2 * cut - len(kept))):
        right, left = sp.sift(factors, lambda f: not free_indices(f).isdisjoint(kept[cut:]), binary=True)  # noqa: B023
        if len(left) > 1 < len(right) and indices_of(right).isdisjoint(kept[:cut]):
            return left, right
    return None
