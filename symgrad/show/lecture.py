"""The first lecture's notation, as a view of the one derivation: other names, and no axis for the single output."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import sympy as sp

from symgrad.ir.equations import (
    Equation,
    Gradient,
    Index,
    Link,
    Program,
    Size,
    Step,
    Term,
    bar,
    entries,
    entry,
    free_indices,
    parts,
)
from symgrad.show import training
from symgrad.show.chain import Chain
from symgrad.show.formats.document import Line, Meaning, Section, prose
from symgrad.show.notation import tree
from symgrad.show.notation.boxes import SPACE, Atom, Bar, Box, Fence, Script, row
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.passes import Passes
from symgrad.show.sections import SectionWriter

NAMES = {"W1": "w", "b1": "w0", "a1": "z", "h1": "A", "W2": "beta", "b2": "beta0", "c": "R_i"}
_ONE_OUTPUT = ("W2", "b2", "a2", "f", "y")
_ZERO = Atom("0", "label")
SYMBOLS: dict[str, Box] = {
    "w0": Script(Atom("w"), _ZERO),
    "beta0": Script(Atom("β"), _ZERO),
    "w0_bar": Script(Bar(Atom("w")), _ZERO),
    "beta0_bar": Script(Bar(Atom("β")), _ZERO),
    "R_i": Script(Atom("R"), Atom("i")),
}


def renamed(name: str, axes: Sequence[sp.Expr] = ()) -> tuple[str, tuple[sp.Expr, ...]]:
    """An array's name in the lecture, and those of its axes that are left."""
    plain = name.removesuffix(bar(""))
    return NAMES.get(plain, plain) + name.removeprefix(plain), tuple(axes[plain in _ONE_OUTPUT :])


def _entry(node: sp.Expr) -> sp.Expr:
    name, at = renamed(*parts(node))
    return entry(name, *at)


def _terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(
        Term(term.body.xreplace({node: _entry(node) for node in entries(term.body)}), term.over) for term in terms
    )


def program(old: Program) -> Program:
    inputs = dict(renamed(name, shape) for name, shape in old.inputs.items())
    return Program(inputs, _steps(old.steps), tuple(renamed(name)[0] for name in old.wrt), frozenset({"a2"}))


def _steps(stack: Iterable[Step]) -> tuple[Equation, ...]:
    steps = cast("Iterable[Equation]", stack)  # a stack has no calls
    return tuple(Equation(*renamed(step.name, step.indices), _terms(step.terms)) for step in steps)


def _link(link: Link) -> Link:
    output, source = _entry(link.output), _entry(link.input)
    dropped = dict.fromkeys(
        (free_indices(link.output) | free_indices(link.input)) - free_indices(output) - free_indices(source), sp.S.Zero
    )
    return Link(output, source, _terms(Term(term.body.xreplace(dropped), term.over) for term in link.terms))


def view(derived: Gradient) -> Gradient:
    links = tuple(map(_link, derived.links))
    return replace(
        derived,
        forward=program(derived.forward),
        backward=_steps(derived.backward),
        links=links,
        hidden=frozenset({bar("a2")}),
    )


class _Form(IndexForm):
    """Sums have their limits, and intercepts come first."""

    def name(self, indices: Iterable[Index], *, after_sizes: bool = True) -> None:
        for index in indices:
            self.letters[index] = next(letter for letter in "kjlm" if letter not in self.letters.values())

    def over(self, kind: str, indices: Sequence[Index], body: Node, *_: object, **__: object) -> Node:
        for index in indices:
            body = Node("range", (body, self.node(index), self.node(index.size)))
        return body

    def term_order(self, node: Node) -> int:
        return 9 if node.op == "range" else super().term_order(node)


class Lecture:
    """The derivation for example i, entry by entry."""

    def __init__(self, passes: Passes) -> None:
        self.passes, self.chain, self.type = passes, Chain(passes), Typesetter()
        units, inputs = passes.shapes["w"]
        self.i, self.k, self.j = Index("row", Size("n")), Index("unit", units), Index("input", inputs)
        self.form = _Form(None, {self.i: "i", self.k: "k", self.j: "j"})
        self.prediction = sp.Function("f")(entry("x", self.i))

    def _at(self, name: str) -> tuple[Index, ...]:
        return (self.k, self.j)[: len(self.passes.shapes[name])]

    def _spelt(self, value: sp.Expr) -> sp.Expr:
        """With the example's index, the intercepts as weight 0, and g(z) for the hidden unit."""
        found = {}
        for node in entries(value):
            match parts(node):
                case "A", at:
                    found[node] = self._spelt(self.passes.lines["A"].at(at))
                case "f", _:
                    found[node] = self.prediction
                case "w0" | "beta0" as name, at:
                    found[node] = entry(name.removesuffix("0"), *at, 0)
                case "x" | "y" | "z" | "R_i" as name, at:
                    found[node] = entry(name.removesuffix("_i"), self.i, *at)
        return value.xreplace(found)

    def _array(self, name: str) -> Node:
        return self.form.node(self._spelt(entry(name, *self._at(name))))

    def _partial(self, output: str, name: str) -> Node:
        return Node("partial", (self._array(output), self._array(name)))

    def _path(self, name: str) -> list[tuple[str, str]]:
        """The links from the cost down to `name`."""
        return [link for user in self.chain.locals[name] for link in (*self._path(user), (user, name))]

    def _factor(self, output: str, name: str) -> sp.Expr:
        return sp.Add(*self.chain.locals[name][output].value(self._at(output), self._at(name)))

    def _product(self, value: sp.Expr, order: Sequence[sp.Expr] = ()) -> Node:
        """A product in the order of the chain rule's factors, with f − y as the lecture's residual −(y − f)."""

        def place(factor: sp.Expr) -> int:
            return next((n for n, link in enumerate(order) if factor in sp.Mul.make_args(link)), 0)

        def written(factor: sp.Expr) -> Node:
            weight, residual = factor.coeff(entry("y")), entry("y") - entry("f")
            if factor.is_Add and weight.is_number and factor == weight * residual:
                return tree.times(tree.number(weight), self.form.node(self._spelt(residual)))
            return self.form.node(self._spelt(factor))

        return tree.times(*map(written, sorted(sp.Mul.make_args(value), key=place)))

    def _line(self, left: Node, right: Node, value: str | sp.Expr) -> Line:
        """`value` is what it comes to for one example: an array's name, or a formula in the arrays' entries."""
        formula = entry(value, *self._at(value)) if isinstance(value, str) else value
        letters = {node.label for node in left.walk() if node.op == "index"}
        indices = tuple(index for index in (self.k, self.j) if self.form.letters[index] in letters)
        meaning = Meaning(left, (right,), Definition("", indices, formula))
        return Line(self.type.box(left), (self.type.box(right),), meaning=meaning)

    def _over_examples(self, node: Node) -> Node:
        coefficient, rest = tree.factors(node)
        return tree.times(tree.number(coefficient), self.form.over("sum", [self.i], tree.times(*rest)))

    def _model(self) -> Section:
        lines = []
        for name in ("z", "f", "R_i"):
            at = self._at(name)
            form = _Form(None, {index: self.form.letters[index] for index in (self.i, *at)})
            lines.append(self._line(self._array(name), form.node(self._spelt(self.passes.lines[name].at(at))), name))
        whole = self._line(tree.symbol("R"), self._over_examples(self._array("R_i")), "R_i")
        i, k, j = (self.type.box(self.form.node(index)) for index in (self.i, self.k, self.j))
        return Section("Model", (prose("For example ", i, ", hidden unit ", k, " and input ", j, ":"), *lines, whole))

    def sections(self, optimizer: str) -> list[Section]:
        cost, given = self.passes.cost, ("beta", "w", "beta0", "w0")
        paths = {name: self._path(name) for name in given}
        bars = self.passes.without(line.name for line in self.passes.backward)
        gradients = {
            name: self._product(bars[bar(name)].at(self._at(name)), [self._factor(*link) for link in paths[name]])
            for name in given
        }
        links = dict.fromkeys(link for name in given for link in paths[name])
        rules = [
            self._line(
                self._partial(cost, name), Node("chain", tuple(self._partial(*link) for link in paths[name])), bar(name)
            )
            for name in given
        ]
        factors = [
            self._line(self._partial(*link), self._product(self._factor(*link)), self._factor(*link)) for link in links
        ]
        results = [self._line(self._partial(cost, name), gradients[name], bar(name)) for name in given]
        sums = [
            self._line(
                Node("partial", (tree.symbol("R"), self._array(name))), self._over_examples(gradients[name]), bar(name)
            )
            for name in given
        ]
        return [
            self._model(),
            Section("Chain rule", tuple(rules)),
            Section("Its factors", tuple(factors)),
            Section("Gradients for one example", tuple(results)),
            _total(*sums),
            _update(optimizer),
        ]


def sections(writer: SectionWriter, optimizer: str) -> list[Section]:
    if writer.form == "matrix":
        return [writer.forward(), writer.backward(), *writer.gradients(), _total(), _update(optimizer)]
    # The lecture's own lines repeat work, so the counts are shown on the steps that run.
    counted = [writer.forward(), writer.backward()] if writer.counted else []
    return [*Lecture(writer.passes).sections(optimizer), *counted]


def _total(*lines: Line) -> Section:
    sign = Script(Atom("Σ", "big"), row(Atom("i"), Atom("=", "mark"), Atom("1", "number")), Atom("n"))
    whole = Line(_gradient(Atom("R"), Atom("θ")), (row(sign, SPACE, _gradient(SYMBOLS["R_i"], Atom("θ"))),))
    return Section("Sum over the examples", (whole, *lines))


def _gradient(cost: Box, at: Box) -> Box:
    return row(Atom("∇", "mark"), cost, Fence(at))


def _update(optimizer: str) -> Section:
    names: dict[str, Box] = {"eta": Atom("ρ")}
    # The other optimisers have an m of their own.
    if optimizer == "sgd":
        names["theta"] = Script(Atom("θ"), above=Atom("m"))
        names["next"] = Script(Atom("θ"), above=row(Atom("m"), Atom("+", "mark"), Atom("1", "number")))
    return training.update(optimizer, _gradient(Atom("R"), names.get("theta", Atom("θ"))), names=names)
