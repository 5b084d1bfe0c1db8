"""Using Σ y = 1 in a backward pass, also where the sum is over a multiple of y that has a name of its own."""

import sympy as sp

from symgrad.ir.equations import Equation, Program, Step, Term, entries, parts
from symgrad.ir.indices import collapsed
from symgrad.ir.properties import having
from symgrad.ir.ranges import may_leave


class Totals:
    """`shapes` are those of the inputs whose entries add up to 1 along the last axis."""

    def __init__(self, program: Program) -> None:
        self.shapes = {name: program.shapes[name] for name in having(program.properties, "probabilities")}
        self._multiples: dict[str, Equation] = {}
        for step in program.steps:
            self.learn(step)

    def learn(self, step: Step) -> None:
        """Note a step such as −y[k]/N, in which nothing but y varies along y's last axis."""
        if not (self.shapes and isinstance(step, Equation) and step.reduce == "sum" and step.elementwise is not None):
            return
        body = self._opened(step.elementwise)
        for factor in sp.Mul.make_args(body):
            if isinstance(factor, sp.Indexed) and parts(factor)[0] in self.shapes:
                last = factor.indices[-1]
                if last in step.indices and not (body / factor).has(last):
                    self._multiples[step.name] = Equation(step.name, step.indices, (Term(body),))

    def collapsed(self, term: Term, *, shifts: bool = True) -> list[Term]:
        return [each for piece in collapsed(term, self.shapes, shifts=shifts) for each in self._added_up(piece, shifts)]

    def _added_up(self, term: Term, shifts: bool) -> list[Term]:
        """With the multiples written out, but only if that does away with a sum."""
        if not (term.over and self._multiples):
            return [term]
        opened = collapsed(Term(self._opened(term.body), term.over), self.shapes, shifts=shifts)
        return opened if all(len(each.over) < len(term.over) for each in opened) else [term]

    def _opened(self, body: sp.Expr) -> sp.Expr:
        found = {}
        for node in set(entries(body)).intersection(sp.Mul.make_args(body)):
            name, at = parts(node)
            if (step := self._multiples.get(name)) and not may_leave(node, {name: step.shape}):
                found[node] = step.terms[0].body.xreplace(dict(zip(step.indices, at)))
        return body.xreplace(found)
