"""The chain rule behind each bar: X̄_ij = Σ_mn Z̄_mn ∂Z_mn/∂X_ij, with the local derivative and its deltas."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count, product, zip_longest

import sympy as sp

from symgrad.ir.equations import Call, Index, Link, Shape, Term, bar, entry, parts
from symgrad.show.loops import hidden_first
from symgrad.show.notation import tree
from symgrad.show.notation.folding import Definition, length, summed
from symgrad.show.notation.guards import guarded
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node
from symgrad.show.passes import LONGEST, Passes
from symgrad.show.simplifying.algebra import common, mapped


@dataclass(frozen=True)
class Local:
    """∂output[out]/∂input[at] as a sum of `terms`. They are None if there is no short index form, as for an inverse."""

    out: tuple[Index, ...]
    at: tuple[Index, ...]
    terms: tuple[sp.Expr, ...] | None

    def value(self, out: tuple[sp.Expr, ...], at: tuple[sp.Expr, ...]) -> list[sp.Expr]:
        return [term.xreplace(dict(zip(self.out + self.at, out + at))) for term in self.terms or ()]


class Chain:
    """Joins the derivation's links across hidden steps, so that each factor is between two arrays that are shown."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes
        self._serial = count()
        self.simplified: set[str] = set()  # the bars for which `working` has rewritten a local derivative
        self._links: dict[tuple[str, str], list[Link]] = defaultdict(list)
        for link in passes.derived.links:
            self._links[parts(link.output)[0], parts(link.input)[0]].append(link)
        carried = {step.name for step in passes.derived.backward} | {bar(passes.cost)}
        # For each array, the derivatives of the nearest shown arrays that are computed from it.
        self.locals: dict[str, dict[str, Local]] = defaultdict(dict)
        passed = {step.name for step in passes.program.steps[:-1] if bar(step.name) not in passes.lines}
        for step in reversed(hidden_first(passes.program.steps, passed)):
            shown = step.name not in passed
            for read in step.reads:
                if not (self._links.get((step.name, read)) or (isinstance(step, Call) and bar(read) in carried)):
                    continue
                direct = self._direct(step.name, read)
                onward = (
                    {step.name: direct}
                    if shown
                    else {n: self._joined(o, direct) for n, o in self.locals[step.name].items()}
                )
                for name, local in onward.items():
                    self.locals[read][name] = self._added(self.locals[read].get(name), local)

    def fresh(self, shape: Shape, letters: Iterable[str] = ()) -> tuple[Index, ...]:
        return tuple(
            Index(f"chain{next(self._serial)}:{own}", size) for size, own in zip_longest(shape, letters, fillvalue="")
        )

    def _direct(self, output: str, read: str) -> Local:
        letters = (index.name for index in self.passes.lines[output].indices) if output in self.passes.lines else ()
        out, at = self.fresh(self.passes.shapes[output], letters), self.fresh(self.passes.shapes[read])
        terms = []
        for link in self._links.get((output, read), ()):
            renamed = dict(zip(parts(link.output)[1] + parts(link.input)[1], out + at))
            terms += [self.passes.folder.term(Term(term.body.xreplace(renamed), term.over)) for term in link.terms]
        return Local(out, at, tuple(terms) or None)

    def _joined(self, outer: Local, inner: Local) -> Local:
        pairs = product(outer.terms or (), inner.terms or ())
        if outer.terms is None or inner.terms is None or sum(length(a) + length(b) for a, b in pairs) > LONGEST:
            return Local(outer.out, inner.at, None)
        products = (summed(a * b, inner.out) for a in outer.value(outer.out, inner.out) for b in inner.terms)
        return Local(outer.out, inner.at, tuple(products))

    def _added(self, known: Local | None, more: Local) -> Local:
        if known is None:
            return more
        if known.terms is None or more.terms is None or sum(map(length, known.terms + more.terms)) > LONGEST:
            return Local(known.out, known.at, None)
        return Local(known.out, known.at, (*known.terms, *more.value(known.out, known.at)))

    def working(self, line: Definition, form: IndexForm) -> list[Node]:
        """What comes before a bar's result: the chain rule, and then the same with each local derivative put in."""
        name = line.name.removesuffix(bar(""))
        users = self.locals.get(name) if line.name == bar(name) else None
        if not users:
            return []
        below = form.entry(tree.symbol(name), line.indices)
        rule, filled = [], []
        for user, local in reversed(users.items()):
            inner = form.within(local.out)
            partial = Node("partial", (inner.entry(tree.symbol(user), local.out), below))
            slope = self._slope(sp.Add(*local.value(local.out, line.indices)), inner, local.out, line.name)
            if user == self.passes.cost and not self.passes.program.takes_bar:
                rule.append(partial)
                filled.append(slope)
                continue
            carried = inner.node(entry(bar(user), *local.out))
            rule.append(inner.over("sum", local.out, tree.times(carried, partial)))
            filled.append(inner.over("sum", local.out, tree.times(carried, slope)))
        known = all(local.terms for local in users.values())
        return [tree.add(*rule), *([tree.add(*filled)] if known else [])]

    def _slope(self, value: sp.Expr, form: IndexForm, out: tuple[Index, ...], name: str) -> Node:
        """A local derivative. A softmax's is y_k·(δ_kj − y_j), with the output's index first."""
        if name in self.passes.shapes.loops:
            return form.node(guarded(value, form.shapes, deltas=True))
        plain, mixed = self.passes.simplifier.plain(value), name in self.passes.shapes.mixed
        plain = mapped(plain, lambda part: common(part, freely=True)) if mixed else plain
        self.simplified.update([name] * (plain != value))
        node = form.node(guarded(plain, form.shapes, deltas=True))
        return _led_by(node, [form.node(index) for index in out]) if mixed else node


def _led_by(node: Node, indices: list[Node]) -> Node:
    if node.op == "entry" and node.args[0].op == "delta":
        return replace(node, args=(node.args[0], *sorted(node.args[1:], key=lambda place: place not in indices)))
    return replace(node, args=tuple(_led_by(arg, indices) for arg in node.args))
