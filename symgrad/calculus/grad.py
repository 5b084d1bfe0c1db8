"""Reverse-mode differentiation of a program. Every gradient that symgrad prints or runs comes from here.

There is one rule. For each array that an equation reads, multiply the output's bar by the local derivative, sum over
the output's indices, collapse the Kronecker deltas, and add the result to that array's bar.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain, count

import sympy as sp

from symgrad.calculus import linear
from symgrad.calculus.primitives import Tied, Where
from symgrad.calculus.shortcuts import respelt, with_shortcuts
from symgrad.calculus.slopes import slope
from symgrad.calculus.symmetry import is_own_mirror, mirrored, symmetric_arrays
from symgrad.calculus.totals import Totals
from symgrad.ir.equations import (
    Call,
    Equation,
    Gradient,
    Index,
    Link,
    Program,
    Step,
    Term,
    arrays_in,
    bar,
    entries,
    entry,
    free_indices,
    needed,
    parts,
    reached,
    sizes_in,
    unused,
)
from symgrad.ir.indices import delta, fresh_indices, renamed
from symgrad.ir.ranges import without_implied
from symgrad.ir.rewriting import only_needed


def grad(program: Program, *, shortcuts: bool = True) -> Gradient:
    """`program` and its backward pass. To differentiate again, take the result `up_to` one of its steps.

    With `shortcuts=False` the steps are differentiated as they stand. Each then has its true bar, but may overflow.
    """
    if shortcuts:
        return _Sweep(with_shortcuts(program)).run()
    return replace(_Sweep(respelt(program)).run(), forward=program)


class _Sweep:
    """One pass from the cost back to the inputs."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.cost = program.steps[-1]
        self.active = _between(program)
        self.bars: dict[str, str] = {}
        for name in program.shapes:
            # The bar of an earlier differentiation is an array like any other.
            stems = chain([name], (f"{name}_{order}" for order in count(2)))
            self.bars[name] = next(
                bar(s) for s in stems if bar(s) not in program.shapes and (s == name or s not in program.shapes)
            )
        self.shapes = program.shapes | {self.bars[name]: shape for name, shape in program.shapes.items()}
        self.size_names = {size.name for size in sizes_in(program.shapes.values())}
        self.names = _Names(program)
        self.totals = Totals(program)
        # What each array's bar has gathered so far, and the indices that it is written in.
        self.shares: dict[str, list[Term]] = defaultdict(list)
        self.indices = {step.name: step.indices for step in program.steps if isinstance(step, Equation)}
        # Bars that are plain numbers and have no step.
        self.constants = {} if program.takes_bar else {self.cost.name: sp.S.One}
        self.backward: list[Step] = []
        self.links: list[Link] = []
        self.extra: set[str] = set()
        self.helpers: dict[Equation, Equation] = {}

    def run(self) -> Gradient:
        steps = [step for step in self.program.steps if step.name in self.active]
        readers = Counter(name for step in steps for name in set(step.reads))
        inputs = [name for name in dict.fromkeys(self.program.wrt) if name in self.program.inputs]
        # A loop reads a later step's last turn. That step's bar is written first, so it must have this share by then.
        place = {step.name: n for n, step in enumerate(steps)}
        ahead = {s.name: [name for name in s.reads if place.get(name, -1) >= place[s.name]] for s in steps}
        for step in steps:
            if isinstance(step, Equation):
                self.through_equation(step, ahead[step.name])
        for step in reversed(steps):
            if step is not self.cost:
                hidden = isinstance(step, Equation) and step.name in self.program.hidden
                self.close(step.name, may_vanish=hidden and not ahead[step.name])
            if isinstance(step, Call):
                self.through_call(step)
            else:
                self.through_equation(step, [name for name in step.reads if name not in ahead[step.name]])
            readers.subtract(set(step.reads))
            for name in inputs:
                if name in step.reads and not readers[name]:
                    self.close(name)
        for name in dict.fromkeys(self.program.wrt):
            if name not in self.active:
                self.close(name)
        unnamed = self.extra | {self.bars[name] for name in self.program.hidden}
        kept = only_needed(self.backward, (step.name for step in self.backward if step.name not in self.extra))
        backward = tuple(replace(step, absorbing=True) if isinstance(step, Equation) else step for step in kept)
        unnamed &= {step.name for step in backward}
        return Gradient(
            forward=self.program, backward=backward, bars=self.bars, links=tuple(self.links), hidden=frozenset(unnamed)
        )

    def through_equation(self, step: Equation, reads: list[str]) -> None:
        own_bar = self.constants.get(step.name, entry(self.bars[step.name], *step.indices))
        for name in reads:
            if name in self.active:
                link, at, usual = self.link(step, name)
                self.links.append(link)
                self.indices.setdefault(name, usual)
                for term in link.terms:
                    product = Term(own_bar * term.body, (*step.indices, *term.over))
                    self.add(name, at, self.totals.collapsed(product))

    def link(self, step: Equation, name: str) -> tuple[Link, tuple[Index, ...], tuple[Index, ...]]:
        """∂step/∂name, the new indices that it gives `name`, and the indices that the step reads `name` with."""
        taken = {index.name for term in step.terms for index in (*step.indices, *term.over)}
        usual = at = fresh_indices(self.program.shapes[name], taken | self.size_names)
        terms = []
        for term in step.terms:
            for node in entries(term.body):
                read, indices = parts(node)
                if read != name:
                    continue
                whole = {index for index, size in zip(indices, at) if getattr(index, "size", None) == size.size}
                if len(whole) == len(indices) and usual is at:
                    usual = indices
                local = self.names.reused(slope(term.body, node) * self.share(step))
                deltas = sp.Mul(*map(delta, at, indices))
                terms += self.totals.collapsed(Term(deltas * local, term.over), shifts=False)
        return Link(step.left, entry(name, *at), tuple(terms)), at, usual

    def share(self, step: Equation) -> sp.Expr:
        """The slope of a reduction with respect to one of its terms."""
        term, *_ = step.terms
        if step.reduce in ("sum", "logsumexp"):
            return sp.S.One if step.reduce == "sum" else sp.exp(term.body - step.left)
        if step.reduce == "prod":
            # The product of the others, which needs no division by a zero.
            others = fresh_indices([i.size for i in term.over], {i.name for i in step.indices + term.over})
            same = sp.And(*map(sp.Eq, others, term.over))
            rest = Term(Where(same, 1, term.body.xreplace(dict(zip(term.over, others)))), others)
            return self.helper(Equation("", step.indices + term.over, (rest,), "prod"))
        # Those that tie for the largest share its bar equally.
        chosen = Tied(term.body, step.left)
        return chosen / self.helper(Equation("", step.indices, (Term(chosen, term.over),)))

    def helper(self, unnamed: Equation) -> sp.Expr:
        if unnamed not in self.helpers:
            self.helpers[unnamed] = replace(unnamed, name=self.fresh_name())
            self.backward.append(self.helpers[unnamed])
        return self.helpers[unnamed].left

    def through_call(self, step: Call) -> None:
        extra, shares = linear.pull_back(step, self.bars[step.name], self.program.shapes, self.fresh_name)
        known = {entry(self.bars[step.name]): self.constants[step.name]} if step.name in self.constants else {}
        self.backward += extra
        for name, (at, terms) in shares.items():
            if name in self.active:
                self.add(name, at, [Term(term.body.xreplace(known), term.over) for term in terms])

    def fresh_name(self) -> str:
        name = unused("T", self.extra | self.program.shapes.keys() | self.size_names)
        self.extra.add(name)
        return name

    def add(self, name: str, at: tuple[Index, ...], terms: list[Term]) -> None:
        indices = self.indices.setdefault(name, at)
        self.shares[name] += [renamed(without_implied(t, self.shapes), at, indices, self.size_names) for t in terms]

    def close(self, name: str, may_vanish: bool = False) -> None:
        """Write the step for a bar that has all its shares."""
        terms = self.gathered(self.shares.pop(name, []))
        if may_vanish and len(terms) == 1 and not terms[0].over and terms[0].body.is_number:
            self.constants[name] = terms[0].body
            return
        indices = self.indices.get(name) or fresh_indices(self.program.shapes[name], self.size_names)
        if self.program.properties.get(name) == "symmetric":
            terms = self.symmetrised(terms, indices)
        self.backward.append(Equation(self.bars[name], indices, terms))
        self.totals.learn(self.backward[-1])

    def symmetrised(self, terms: tuple[Term, ...], indices: tuple[Index, ...]) -> tuple[Term, ...]:
        """(G + Gᵀ)/2, since a symmetric input moves only among symmetric matrices. No sum in G is made twice."""
        if is_own_mirror(terms, indices, symmetric_arrays(self.program)):
            return terms
        if any(term.over for term in terms):
            terms = (Term(self.helper(Equation("", indices, terms))),)
        return self.gathered([Term(term.body / 2, term.over) for term in (*terms, *mirrored(terms, indices))])

    def gathered(self, terms: list[Term]) -> tuple[Term, ...]:
        """Like terms added up. Those with no bar and no sum make one term, such as f − y."""
        weights: dict[Term, sp.Expr] = defaultdict(int)
        plain = sp.S.Zero
        for term in terms:
            if term.over or any(name not in self.program.shapes for name in arrays_in(term.body)):
                weight, core = term.body.as_coeff_Mul()
                weights[Term(core, term.over)] += weight
            else:
                plain += term.body
        found = tuple(Term(weight * term.body, term.over) for term, weight in weights.items() if weight != 0)
        return found if found and plain == 0 else (*found, Term(plain))


class _Names:
    """Recognises in a derivative what the forward pass has already computed, such as tanh(a) or exp(a − L)."""

    def __init__(self, program: Program) -> None:
        self.known: dict[sp.Expr, sp.Expr] = {}
        for step in program.steps:
            body = step.elementwise if isinstance(step, Equation) else None
            if body is None or not (body.is_Function or (body.is_Pow and not body.exp.is_Integer)):
                continue
            pattern, numbered = _pattern(body)
            if numbered.keys() == set(step.indices):  # type: ignore[union-attr]
                left = step.left.xreplace(numbered)  # type: ignore[union-attr]
                self.known.setdefault(pattern, left)
                if body.is_Pow and body.exp.is_number:
                    self.known.setdefault(1 / pattern, 1 / left)

    def reused(self, body: sp.Expr) -> sp.Expr:
        found = {}
        for node in body.atoms(sp.Function, sp.Pow):
            pattern, numbered = _pattern(node)
            if pattern in self.known:
                found[node] = self.known[pattern].xreplace({new: old for old, new in numbered.items()})
        return body.xreplace(found)


def _pattern(body: sp.Expr) -> tuple[sp.Expr, dict[Index, Index]]:
    """The body with its indices numbered in order, which hides what they were called."""
    places = (place for node in entries(body) for place in parts(node)[1])
    indices = dict.fromkeys(index for place in places for index in sorted(free_indices(place), key=str))
    numbered = {index: Index(f"_{n}", index.size) for n, index in enumerate(indices)}
    return body.xreplace(numbered), numbered


def _between(program: Program) -> set[str]:
    """The arrays on a path from `wrt` to the cost."""
    return reached(program.steps, program.wrt) & needed(program.steps, [program.steps[-1].name])
