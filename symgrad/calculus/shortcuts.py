"""Rewriting a whole program so that it stays finite: a log, a root or a reciprocal reads past what would overflow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import sympy as sp

from symgrad.calculus.primitives import Abs, Where
from symgrad.calculus.spellings import exact_log, raised, saturates, singular, stabilised
from symgrad.ir.equations import Call, Equation, Index, Program, Scalar, Step, Term, entries, entry, parts
from symgrad.ir.ranges import Within, may_leave
from symgrad.ir.rewriting import rewritten

_MOST_NODES = 80
LEFT_OUT = sp.Integer(-(10**30))  # stands for −∞, which would give NaN if every weight were 0


def respelt(program: Program) -> Program:
    """Each step in stable primitives, reading what it read before."""
    return replace(program, steps=tuple(_stabilised(s) if isinstance(s, Equation) else s for s in program.steps))


def _stabilised(step: Equation) -> Equation:
    try:
        return step.mapped(stabilised)
    except ValueError as error:
        raise ValueError(f"in the equation for {step.name}: {error}") from None


def with_shortcuts(program: Program) -> Program:
    """The same values under the same names, with some further hidden steps.

    A step that takes the log of a sigmoid, say, reads what went into the sigmoid instead. The sigmoid is then
    `bypassed`: its bar lacks that path, and so is not the cost's derivative.
    """
    return _Rewriter(respelt(program)).run()


@dataclass(frozen=True)
class _Meaning:
    """An array's entry at `indices`, in terms of earlier arrays. It reads past those in `passed`."""

    indices: tuple[Index, ...]
    body: sp.Expr
    passed: frozenset[str]


class _Rewriter:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps: list[Step] = []
        self.meanings: dict[str, _Meaning] = {}
        self.determinants: dict[str, Call] = {}
        self.bypassed: set[str] = set()
        self.added: dict[Step, str] = {}
        self._names = (name for n in count(1) if (name := f"t{n}") not in program.shapes)

    def run(self) -> Program:
        for step in self.program.steps:
            if isinstance(step, Equation):
                step = _stabilised(step.mapped(self._from_the_logits)).mapped(self._with_logdets)
                self._learn(step)
            elif step.function == "det":
                self.determinants[step.name] = step
            self.steps.append(step)
        return replace(rewritten(self.program, self.steps), bypassed=frozenset(self.bypassed))

    def _add(self, unnamed: Step, *indices: sp.Expr) -> sp.Expr:
        if unnamed not in self.added:
            self.added[unnamed] = next(self._names)
            self.steps.append(replace(unnamed, name=self.added[unnamed]))
        return entry(self.added[unnamed], *indices)

    def _learn(self, step: Equation) -> None:
        if step.reduce != "sum" or step.name in self.program.wrt or step.name in step.reads:
            return
        if any(term.body.has(sp.KroneckerDelta, Within) for term in step.terms if term.over):
            return
        openings = {node: body for term in step.terms for node, body in self._openings(term.body).items()}
        terms = [Term(term.body.xreplace(openings), term.over) for term in step.terms]
        if sum(1 for term in terms for _ in sp.preorder_traversal(term.body)) > _MOST_NODES:
            return
        bodies = [self._as_exponential(term, step.indices) if term.over else term.body for term in terms]
        if None not in bodies and any(map(self._is_delicate, _arithmetic(body := sp.Add(*bodies)))):
            self.meanings[step.name] = _Meaning(step.indices, body, self._passed(openings) | {step.name})

    def _as_exponential(self, term: Term, indices: tuple[Index, ...]) -> sp.Expr | None:
        """Σ exp(a) as exp(L), and Σ w·exp(a) as exp(L)·Σ w·exp(a − L), where L is logsumexp(a).

        L leaves out the entries whose w is 0, or a large one of those would push the rest below the type's range.
        """
        outside, inside = term.body.as_independent(*term.over, as_Add=False)
        factors = sp.Mul.make_args(inside)
        logs = {factor: log for factor in factors if saturates(factor) and (log := exact_log(factor)) is not None}
        if not any(factor.has(sp.exp) or factor.is_Pow for factor in logs):
            return None
        power, weight = sp.Add(*logs.values()), sp.Mul(*(factor for factor in factors if factor not in logs))
        counted = Where(sp.Eq(weight, 0), LEFT_OUT, power)
        free = tuple(index for index in indices if counted.has(index))
        over = tuple(index for index in term.over if counted.has(index))
        total = self._add(Equation("", free, (Term(counted, over),), "logsumexp"), *free)
        if weight != 1 or over != term.over:
            free = tuple(index for index in indices if inside.has(index))
            shares = Term(weight * sp.exp(power - total), term.over)
            outside *= self._add(Equation("", free, (shares,), absorbing=counted != power), *free)
        return outside * sp.exp(total)

    def _is_delicate(self, node: sp.Expr) -> bool:
        return saturates(node) or singular(node) or isinstance(node, sp.tanh) or self._determinant(node) is not None

    def _determinant(self, factor: sp.Expr) -> sp.Expr | None:
        """d, if the factor is a determinant d or |d|, to any power."""
        base, _ = raised(factor)
        base = base.args[0] if isinstance(base, Abs) else base
        known = isinstance(base, sp.Indexed | Scalar) and parts(base)[0] in self.determinants
        return base if known and not may_leave(base, self.program.shapes) else None

    def _openings(self, body: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        found = {}
        for node in set(entries(body)).intersection(_arithmetic(body)):
            name, at = parts(node)
            if (meaning := self.meanings.get(name)) and not may_leave(node, self.program.shapes):
                found[node] = meaning.body.xreplace(dict(zip(meaning.indices, at)))
        return found

    def _passed(self, openings: dict[sp.Expr, sp.Expr]) -> frozenset[str]:
        return frozenset().union(*(self.meanings[parts(node)[0]].passed for node in openings))

    def _from_the_logits(self, body: sp.Expr) -> sp.Expr:
        """`body` with an entry replaced by its meaning, wherever keeping the two apart could make a NaN."""
        chosen: dict[sp.Expr, sp.Expr] = {}
        for site in body.atoms(sp.Function, sp.Pow):
            if singular(site) and (openings := self._openings(site.args[0])):
                opened = site.xreplace(openings)
                factors = sp.Mul.make_args(site.args[0].xreplace(openings))
                logdet = isinstance(site, sp.log) and any(self._determinant(f) is not None for f in factors)
                extreme = any(saturates(factor) and exact_log(factor) is not None for factor in factors)
                if logdet or extreme or stabilised(opened) != opened:
                    chosen |= openings
        for product in body.atoms(sp.Mul) if chosen else ():
            # As in e / sum(e): what is divided must not overflow either.
            if any(singular(factor) and factor.is_Pow and factor.has(*chosen) for factor in product.args):
                chosen |= {node: meaning for node, meaning in self._openings(product).items() if saturates(meaning)}
        self.bypassed |= self._passed(chosen)
        return body.xreplace(chosen)

    def _with_logdets(self, body: sp.Expr) -> sp.Expr:
        if not self.determinants:
            return body
        return body.replace(lambda node: isinstance(node, sp.log), lambda node: self._log(node.args[0]))

    def _log(self, product: sp.Expr) -> sp.Expr:
        """A determinant overflows long before its log does."""
        found = {factor: d for factor in sp.Mul.make_args(product) if (d := self._determinant(factor)) is not None}
        rest, logs = sp.Mul(*(factor for factor in sp.Mul.make_args(product) if factor not in found)), []
        for factor, d in found.items():
            (name, at), (base, power) = parts(d), factor.as_base_exp()
            call = replace(self.determinants[name], name="")
            self.bypassed.add(name)
            signed = not (isinstance(base, Abs) or power.is_even)
            alone = signed and len(found) == 1 and rest.is_positive
            logs.append(power * self._add(replace(call, function="logdet" if alone else "logabsdet"), *at))
            if signed and not alone:
                rest *= self._add(replace(call, function="signdet"), *at) ** power
        return sp.Add(*logs, sp.log(rest))


def _arithmetic(body: sp.Expr) -> Iterator[sp.Expr]:
    """The parts of a body that are not inside any function."""
    yield body
    if body.is_Add or body.is_Mul or body.is_Pow:
        for argument in body.args:
            yield from _arithmetic(argument)
