"""A backward pass for every entry of the output at once, which gives a Jacobian.

The output's bar is δ between its own indices and new ones, the seeds. A backward pass is linear in its bars, so each is
written out in the next, where the deltas collapse. What is left shows the Jacobian's structure: a δ that stays marks
a diagonal, or a block that repeats. Only a bar that grows too long, or is part of a loop, is kept as an array.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entries, entry, free_indices, parts, reached
from symgrad.ir.indices import collapsed, delta, fresh_indices, split_deltas
from symgrad.ir.loops import in_turns
from symgrad.ir.ranges import may_leave, without_implied

_MOST_TERMS = 24
_LONGEST_CANCELLED = 30  # operations
_MOST_FACTORS = 9  # of a term; the best order for more is hard to find


def seeded(
    backward: Sequence[Step], output: str, results: Sequence[str], shapes: Mapping[str, Shape], fresh: Callable[[], str]
) -> list[Step]:
    """The steps, with the `results` given the axes of the `output` bar before their own."""
    return _Seeding(backward, output, dict(shapes), fresh).run(results)


class _Seeding:
    def __init__(self, steps: Sequence[Step], output: str, shapes: dict[str, Shape], fresh: Callable[[], str]) -> None:
        self.given, self.shapes, self.fresh = steps, shapes, fresh
        self.linear, self.cycles = reached(steps, [output]), in_turns(steps)
        taken = {index.name for step in steps if isinstance(step, Equation) for index in _all_indices(step)}
        names = (name for n in count(1) if (name := f"s{n}") not in taken)
        self.seeds = tuple(Index(name, size) for size, name in zip(shapes[output], names))
        self.serial = count()
        self.steps: list[Step] = []
        axes = self._new(shapes[output])
        # What each bar stands for. The seeds are free in its terms, beside its own indices.
        self.bars = {output: Equation(output, axes, (Term(sp.Mul(*map(delta, self.seeds, axes))),))}
        for step in (step for step in steps if step.name in self.linear & self.cycles):
            self._stored(step.name, step.shape)

    def run(self, results: Sequence[str]) -> list[Step]:
        for step in self.given:
            if step.name not in self.linear:
                self.steps.append(self._spread(step) if step.name in results else step)
            elif isinstance(step, Call):
                self._call(step)
            else:
                self._equation(step, step.name in results)
        return self.steps

    def _new(self, shape: Sequence[sp.Expr]) -> tuple[Index, ...]:
        return tuple(Index(f"#s{next(self.serial)}", size) for size in shape)

    def _around(self, name: str, indices: Sequence[Index]) -> tuple[Index, ...]:
        """A loop's turn stays first."""
        turns = int(name in self.cycles)
        return *indices[:turns], *self.seeds, *indices[turns:]

    def _stored(self, name: str, shape: Shape) -> None:
        axes = self._new(shape)
        self.bars[name] = Equation(name, axes, (Term(entry(name, *self._around(name, axes))),))

    def _spread(self, step: Step) -> Step:
        """A bar that is 0 whatever the output's is."""
        assert isinstance(step, Equation)
        return replace(step, indices=(*self.seeds, *step.indices))

    def _write(self, name: str, indices: Sequence[Index], terms: Sequence[Term]) -> None:
        """With plain letters for all the indices."""
        free = fresh_indices([index.size for index in indices], ())
        lettered = []
        for term in terms or [Term(sp.S.Zero)]:
            over = fresh_indices([index.size for index in term.over], {index.name for index in free})
            lettered.append(Term(term.body.xreplace(dict(zip((*indices, *term.over), free + over))), over))
        self.steps.append(Equation(name, free, tuple(lettered), absorbing=True))

    def _equation(self, step: Equation, is_result: bool = False) -> None:
        terms = _like_terms_added(piece for term in step.terms for piece in self._written_out(term))
        if is_result or step.name in self.cycles:
            self._write(step.name, self._around(step.name, step.indices), terms)
            self._stored(step.name, step.shape)
            return
        if len(terms) > _MOST_TERMS or any(len(entries(term.body)) > _MOST_FACTORS for term in terms):
            terms = list(self._shortened(terms, (*self.seeds, *step.indices)))
        self.bars[step.name] = replace(step, terms=tuple(terms))

    def _shortened(self, terms: Sequence[Term], indices: Sequence[Index]) -> Iterator[Term]:
        """An array for the terms that have the same deltas, with only the entries that those leave."""
        groups: dict[sp.Expr, list[Term]] = defaultdict(list)
        for deltas, rest in (split_deltas(term, indices) for term in terms):
            groups[sp.Mul(*deltas)].append(rest)
        for deltas, group in groups.items():
            name, used = self.fresh(), free_indices(sp.Tuple(*(term.body for term in group)))
            own = [index for index in indices if index in used]
            self._write(name, own, group)
            yield Term(deltas * entry(name, *own))

    def _written_out(self, term: Term) -> Iterator[Term]:
        for piece in sp.Add.make_args(term.body):
            bars = [node for node in entries(piece) if parts(node)[0] in self.bars]
            if not bars:
                yield Term(piece, term.over)
                continue
            (node,), (name, places) = bars, parts(bars[0])
            rest = sp.Mul(*map(_cancelled, sp.Mul.make_args(piece.xreplace({node: sp.S.One}))))
            bar = self.bars[name]
            for inner in bar.terms:
                over = self._new([index.size for index in inner.over])
                body = inner.body.xreplace(dict(zip(bar.indices + inner.over, places + over)))
                product = Term(sp.Mul(rest, body, *may_leave(node, self.shapes)), term.over + over)
                yield from (without_implied(each, self._known) for each in collapsed(product))

    @property
    def _known(self) -> Mapping[str, Shape]:
        """The arrays whose axes the seeds have not changed."""
        return {name: shape for name, shape in self.shapes.items() if name not in self.linear}

    def _call(self, call: Call) -> None:
        """What is linear in a bar becomes an equation, so that its structure is kept."""
        indices, (first, *others) = self._new(call.shape), call.reads
        if call.function == "tril":
            body = Where(indices[-1] <= indices[-2], 1, 0) * entry(first, *indices)
            self._equation(Equation(call.name, indices, (Term(body),)))
        elif call.function == "solve" and first not in self.linear:
            lead, inverse = len(self.shapes[first]) - 2, self.fresh()
            self.steps.append(Call(inverse, self.shapes[first], "inv", (first,)))
            (k,), (i, *column) = self._new(self.shapes[first][-1:]), indices[lead:]
            body = entry(inverse, *indices[:lead], i, k) * entry(others[0], *indices[:lead], k, *column)
            self._equation(Equation(call.name, indices, (Term(body, (k,)),)))
        else:
            reads = [self.fresh() for _ in call.reads]
            for name, read in zip(reads, call.reads):
                axes = self._new(self.shapes[read])
                self._write(name, self._around(call.name, axes), list(self._written_out(Term(entry(read, *axes)))))
            shape = tuple(index.size for index in self._around(call.name, indices))
            self.steps.append(replace(call, shape=shape, reads=tuple(reads)))
            self._stored(call.name, call.shape)


def _cancelled(factor: sp.Expr) -> sp.Expr:
    """A short sum without the arrays that cancel out of it, as y does from yσ′ + (1 − y)σ′."""
    if not factor.is_Add or sp.count_ops(factor) > _LONGEST_CANCELLED:
        return factor
    frozen = {part: sp.Dummy() for part in (*entries(factor), *factor.atoms(sp.Function))}
    frozen |= {power: sp.Dummy() for power in factor.atoms(sp.Pow) if power.exp not in (2, -1)}
    pieces = sp.Mul.make_args(sp.factor(factor.xreplace(frozen)))
    turned = [piece for piece in pieces if piece.is_Add and piece.as_coeff_Add()[0] < 0]  # σ − 1 reads badly
    short = sp.Mul(*(-piece if piece in turned else piece for piece in pieces), (-1) ** len(turned))
    short = short.xreplace({dummy: part for part, dummy in frozen.items()})
    return short if len(entries(short)) < len(entries(factor)) else factor


def _all_indices(step: Equation) -> list[Index]:
    return [*step.indices, *(index for term in step.terms for index in term.over)]


def _like_terms_added(terms: Iterator[Term]) -> list[Term]:
    weights: dict[Term, sp.Expr] = defaultdict(int)
    for term in terms:
        # Bound indices are numbered by where they first stand, so that equal sums look alike.
        blind = dict.fromkeys(term.over, sp.Symbol("_"))
        read = sorted(entries(term.body), key=lambda node: str(node.xreplace(blind)))
        seen = (index for node in read for place in parts(node)[1] for index in sorted(free_indices(place), key=str))
        order = dict.fromkeys([*(index for index in seen if index in term.over), *term.over])
        numbered = {index: Index(f"#b{n}", index.size) for n, index in enumerate(order)}
        weight, core = term.body.xreplace(numbered).as_coeff_Mul()
        weights[Term(core, tuple(numbered.values()))] += weight
    return [Term(weight * term.body, term.over) for term, weight in weights.items() if weight != 0]
