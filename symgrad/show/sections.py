"""The sections of a derivation in the second lecture's bar notation."""

from collections.abc import Iterable

import sympy as sp

from symgrad.ir.equations import bar
from symgrad.show import counts
from symgrad.show.chain import Chain
from symgrad.show.formats.document import Line, Prose, Section, prose
from symgrad.show.notation import sides, tree
from symgrad.show.notation.boxes import Atom, Box, Fence, Script, joined, row
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import SIGNS, Typesetter
from symgrad.show.passes import Passes

_TWO_SIDES = prose("Where a line has two sides, the second is the one that is computed, as it is more stable.")
_SHORTCUT = prose("Where a bar's last side skips a link of the chain, that side is computed, as it is more stable.")
_LEGEND: dict[str, tuple[Box, str]] = {
    "times": (Atom("⊙", "mark"), " multiplies entry by entry"),
    "divided": (Atom("⊘", "mark"), " divides entry by entry"),
    "ones": (Atom("1", "bold"), " is a column of ones"),
    "unit": (Atom("e", "bold"), " is a column of the identity, counted from 0"),
    "sizes": (Script(Fence(Atom("·", "mark"), "‖", "‖"), Atom("1", "label")), " adds up the entries' absolute values"),
    "step": (Atom("step", "word"), " is 1 above zero and otherwise 0"),
    "tril": (Atom("tril", "word"), " keeps the lower triangle"),
    "delta": (Atom("δ"), " is 1 where its two indices are equal and otherwise 0"),
}


class SectionWriter:
    """Writes the passes of one program in one form."""

    def __init__(self, passes: Passes, form: str, counted: bool, typesetter: Typesetter) -> None:
        self.passes, self.form, self.counted, self.type = passes, form, counted, typesetter
        self._signs: set[str] = set()

    def name(self, name: str) -> Box:
        return self.type.box(tree.symbol(name))

    def sides(self, line: Definition) -> tuple[Node, Node]:
        return sides.of(line, self.passes.shapes, self.form)

    def line(self, left: Node, rights: Iterable[Node], notes: Iterable[Box] = ()) -> Line:
        """The line, without a side that only repeats another."""
        rights = list(rights)
        self._signs.update(sign for right in rights for node in right.walk() for sign in _signs(node))
        return Line(self.type.box(left), tuple(dict.fromkeys(map(self.type.box, rights))), tuple(notes))

    def shape(self, name: str) -> Box:
        return self.type.shape(self.passes.shapes[name])

    def _operations(self, names: Iterable[str]) -> sp.Expr:
        steps = (step for name in names for step in self.passes.parts[name])
        return sp.Add(*(counts.operations(step, self.passes.shapes) for step in steps))

    def _count(self, count: sp.Expr) -> Box:
        terms = sorted(sp.Add.make_args(sp.expand(count)), key=lambda term: (-counts.degree(term), str(term)))
        return joined(map(self.type.scalar, terms), Atom("+", "binary"))

    def _notes(self, name: str) -> list[Box]:
        if not self.counted:
            return [self.shape(name)]
        count = self._operations([name])
        return [self.shape(name), row(self._count(count), Atom(" op" if count == 1 else " ops", "prose"))]

    def forward(self) -> Section:
        passes = self.passes
        given = [
            part for name in passes.program.inputs for part in (", ", self.name(name), "\u00a0(", self.shape(name), ")")
        ]
        blocks: list[Line | Prose] = [prose("Given: ", *given[1:], ".")] if given else []
        found = [self._with_shortcut(line) for line in passes.forward]
        return Section("Forward pass", (*blocks, *found, *[_TWO_SIDES] * any(len(line.rights) > 1 for line in found)))

    def _with_shortcut(self, line: Definition, working: Iterable[Node] = ()) -> Line:
        """Both sides are in index form if either has no other."""
        forms = [line, *([self.passes.shortcuts[line.name]] if line.name in self.passes.shortcuts else [])]
        pairs = list(map(self.sides, forms))
        if pairs[0][0] != pairs[-1][0]:
            pairs = [sides.of(form, self.passes.shapes, "index") for form in forms]
        return self.line(pairs[0][0], [*working, *(right for _, right in pairs)], self._notes(line.name))

    def backward(self) -> Section:
        passes, cost = self.passes, self.passes.cost
        if passes.shapes[cost]:
            opening = prose(
                "A bar is the derivative of a later cost, and has its array's shape. ",
                *(self.name(bar(cost)), " (", self.shape(cost), ") is given."),
            )
        else:
            opening = prose(
                "A bar is the derivative of ", self.name(cost), " with respect to an array, and has that array's shape."
            )
        blocks: list[Line | Prose] = [opening]
        chain = Chain(passes) if self.form == "index" else None
        if chain:
            blocks.append(
                prose(
                    "Each ",
                    Atom("∂", "mark"),
                    " is local: it follows one line of the forward pass, with the rest held fixed.",
                )
            )
        for line in passes.backward:
            working = chain.working(line, sides.lettered(line, passes.shapes)) if chain else []
            blocks.append(self._with_shortcut(line, working))
        blocks += [_SHORTCUT] * any(line.name in passes.shortcuts for line in passes.backward)
        if passes.uses("cofactor"):
            blocks.append(
                prose("A determinant times an inverse is computed from cofactors, which a singular matrix has too.")
            )
        return Section("Backward pass", tuple(blocks))

    def partial(self, cost: str, array: Node) -> Node:
        """∂cost/∂array, where `array` is the left side of its bar's line."""
        whole = array.args[0] if array.op == "entry" else array
        plain = tree.symbol(whole.label.removesuffix(bar("")))
        return Node("partial", (tree.symbol(cost), Node("entry", (plain, *array.args[1:])) if array.args else plain))

    def gradients(self) -> list[Section]:
        """The answers with the bars between written out, where that is short. Nothing, if it changes none of them."""
        passes = self.passes
        wanted, found = [bar(name) for name in passes.program.wrt], passes.answers
        last = passes.lines | passes.shortcuts
        if all(line.at(last[name].indices) == last[name].value for name, line in found.items()):
            return []
        blocks = []
        for name in wanted:
            left, right = self.sides(found.get(name, last[name]))
            partial = left if passes.shapes[passes.cost] else self.partial(passes.cost, left)
            blocks.append(self.line(partial, [right], [self.shape(name)]))
        return [Section("Gradients", tuple(blocks))]

    def totals(self) -> list[Section]:
        if not self.counted:
            return []
        forward, backward = (
            self._operations(line.name for line in run) for run in (self.passes.forward, self.passes.backward)
        )
        blocks: list[Line | Prose] = [
            prose("An addition, a multiplication and a function's value each count as one operation."),
            Line(Atom("forward", "prose"), (self._count(forward),)),
            Line(Atom("backward", "prose"), (self._count(backward),)),
        ]
        if (ratio := counts.ratio(backward, forward)) is not None:
            when = ", when all named sizes are large and equal" if (forward + backward).free_symbols else ""
            size = f"{ratio:.2f} times as many operations as" if ratio < 1e6 else "an order more operations than"
            blocks.append(prose(f"The backward pass takes {size} the forward pass{when}."))
        return [Section("Operations", tuple(blocks))]

    def legend(self) -> list[Section]:
        """What the less usual signs in the lines so far mean."""
        meanings = [
            (self.type.signs.get(sign, box), text) for sign, (box, text) in _LEGEND.items() if sign in self._signs
        ]
        if "identity" in self._signs and self.type.signs["identity"] != SIGNS["identity"]:
            meanings.append((self.type.signs["identity"], " is the identity"))
        parts: list[str | Box] = [part for meaning in meanings for part in ("; ", *meaning)]
        parts = parts[1:]
        entrywise = ["Functions, powers and choices act on each entry. "] if "entrywise" in self._signs else []
        return [Section("Notation", (prose(*entrywise, *parts, *["."] * bool(parts)),))] if parts or entrywise else []


def _signs(node: Node) -> set[str]:
    signs = {node.label if node.op in ("call", "function") else node.op} - {"times"}
    if node.op == "norm" and node.label == 1:
        signs.add("sizes")
    if node.rank and node.op in ("call", "power", "cases"):
        signs.add("divided" if tree.is_reciprocal(node) else "entrywise")
    if node.op == "times" and sum(bool(arg.rank) and not tree.is_reciprocal(arg) for arg in node.args) > 1:
        signs.add("times")
    return signs
