"""The sections of a derivation in the second lecture's bar notation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symgrad.ir.equations import bar
from symgrad.ir.properties import PROPERTIES
from symgrad.show import counts, legend, loops
from symgrad.show.chain import Chain
from symgrad.show.formats.document import EQUALS, Line, Meaning, Prose, Section, prose
from symgrad.show.notation import sides, tree
from symgrad.show.notation.boxes import COMMA, Atom, Box, joined, row
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.passes import Passes

_TWO_SIDES = prose("Where a line has two sides, the second is the one that is computed, as it is more stable.")
_SHORTCUT = prose("Where a bar's side skips a link of the chain, the compiled code does too, as that is more stable.")
_MIRRORED = prose("A symmetric input's bar is symmetric too: each entry is the mean of its own slope and its mirror's.")
_COMPACT = prose("The last side of a normalised array's bar has the bars of its statistics written out and gathered.")


class SectionWriter:
    """Writes the passes of one program in one form."""

    def __init__(self, passes: Passes, form: str, counted: bool, typesetter: Typesetter) -> None:
        self.passes, self.form, self.counted, self.type = passes, form, counted, typesetter
        self._signs: set[str] = set()
        self._sides: dict[Definition, tuple[Node, Node]] = {}  # the gradients repeat lines of the backward pass

    def name(self, name: str) -> Box:
        return self.type.box(tree.symbol(name))

    def sides(self, line: Definition) -> tuple[Node, Node]:
        if line not in self._sides:
            self._sides[line] = sides.of(line, self.passes.shapes, self.form)
        return self._sides[line]

    def line(self, left: Node, rights: Iterable[Node], notes: Iterable[Box] = ()) -> Line:
        """The line, without a side that only repeats another."""
        rights = list(rights)
        self._signs.update(*map(legend.signs_in, (left, *rights)))
        shown = tuple(dict.fromkeys(map(self.type.box, rights)))
        return Line(self.type.box(left), shown, tuple(notes), meaning=Meaning(left, tuple(rights)))

    def shape(self, name: str) -> Box:
        return self.type.shape(self.passes.shapes[name])

    def _operations(self, names: Iterable[str]) -> sp.Expr:
        steps = (step for name in names for step in self.passes.parts[name])
        return sp.Add(*(counts.operations(step, self.passes.shapes) for step in steps))

    def _count(self, count: sp.Expr) -> Box:
        terms = sorted(sp.Add.make_args(sp.expand(count)), key=lambda term: (-counts.degree(term), str(term)))
        return self.type.box(Node("add", tuple(map(IndexForm().node, terms))))

    def notes(self, name: str) -> list[Box]:
        if not self.counted:
            return [self.shape(name)]
        count = self._operations([name])
        return [self.shape(name), row(self._count(count), Atom(" op" if count == 1 else " ops", "prose"))]

    def forward(self) -> Section:
        passes = self.passes
        given = [
            part for name in passes.program.inputs for part in (", ", self.name(name), "\u00a0(", self.shape(name), ")")
        ]
        blocks: list[Line | Prose] = [prose("Given: ", *given[1:], ".", *self._declared())] if given else []
        blocks += self.blocks(passes.forward)
        two_sided = any(isinstance(block, Line) and len(block.rights) > 1 for block in blocks)
        return Section("Forward pass", (*blocks, *[_TWO_SIDES] * two_sided))

    def _declared(self) -> Iterator[str | Box]:
        for name, own in self.passes.properties.items():
            if name in self.passes.program.inputs:
                yield from (" ", self.name(name), f" {self._phrase(name, own)}.")

    def _phrase(self, name: str, declared: str) -> str:
        by_rows = PROPERTIES[declared].axes == 1 and len(self.passes.shapes[name]) > 1
        return PROPERTIES[declared].phrase + " in each row" * by_rows

    def blocks(self, lines: Iterable[Definition], chain: Chain | None = None) -> Iterator[Line | Prose]:
        run = self.passes.in_order(lines, self.form)
        for each, following in zip(run, [*run[1:], None]):
            if isinstance(each, Definition):
                yield from self._with_stages(each, chain)
                continue
            for line in (*loops.starts(each, self._shown, self.passes.shapes), *each.first):
                left, right = self.sides(line)
                yield self.line(left, [right])
            turn = Atom(self.passes.shapes.loops[each.lines[0].name].letter)
            ends = [Atom("0", "number"), Atom("…", "mark"), self.type.size(each.turn.size - 1)]
            yield prose("For ", row(turn, EQUALS, joined(ends[::-1] if each.backward else ends, COMMA)), ":")
            for line in each.lines:
                late = [row(Atom("if ", "prose"), turn, Atom("≥", "relation"), Atom("1", "number"))] * bool(line.turn)
                for block in self._with_stages(line, chain):
                    yield replace(block, notes=(*block.notes, *late), in_loop=True)
            if following:
                yield prose("After the loop:")

    @cached_property
    def _shown(self) -> list[Definition]:
        """Every right side that the passes print."""
        run = self.passes.in_order(self.passes.lines.values(), self.form)
        lines = [line for each in run for line in ([each] if isinstance(each, Definition) else each.lines)]
        return [*lines, *self.passes.shortcuts.values(), *self.passes.answers.values()]

    def reasons(self, line: Definition) -> list[Box]:
        """A note of the declared properties that the line rests on."""
        words = [
            part
            for name, own in line.assumes
            for part in (Atom(" and ", "prose"), self.name(name), Atom(f" {self._phrase(name, own)}", "prose"))
        ]
        return [row(Atom("as ", "prose"), *words[1:])] if words else []

    def _with_stages(self, line: Definition, chain: Chain | None) -> list[Line]:
        shapes, forms = self.passes.shapes, [line, *self.passes.stages.get(line.name, ())]
        if len(forms) > 1:
            left, rights = sides.alike(forms, shapes, self.form)
        else:
            left, *rights = self.sides(line)
        notes = self.notes(line.name) + self.reasons(forms[-1])
        if len(rights) == 1 and tree.is_bar(left) and len(parts := sides.in_parts(left, *rights)) > 1:
            return [self.line(left, [right], () if n else notes) for n, (left, right) in enumerate(parts)]
        if chain:
            return [self.line(left, [*chain.working(line, sides.lettered(line, shapes)), *rights], notes)]
        # A batch has a Jacobian for each row, and so a line for one row.
        own, formed = self.passes.through_jacobian(line.name) or (left, None)
        if formed and own != left:
            return [self.line(own, [formed]), self.line(left, rights, notes)]
        return [self.line(left, [formed, *rights] if formed else rights, notes)]

    def backward(self) -> Section:
        passes, cost = self.passes, self.passes.cost
        if passes.program.takes_bar:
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
        blocks += self.blocks(passes.backward, chain)
        blocks += [_MIRRORED] * any(passes.properties.get(name) == "symmetric" for name in passes.program.wrt)
        blocks += [_SHORTCUT] * any(
            line.name in passes.stabilised and line.name in passes.shortcuts for line in passes.backward
        )
        blocks += [_COMPACT] * any(name in passes.shortcuts for name in passes.compact)
        if (passes.stable or passes).uses("cofactor"):
            blocks.append(
                prose("A determinant times an inverse is computed from cofactors, which a singular matrix has too.")
            )
        return Section("Backward pass", tuple(blocks))

    def partial(self, cost: str, array: Node) -> Node:
        """∂cost/∂array, where `array` is the left side of its bar's line."""
        whole = array.args[0] if array.args else array
        plain = tree.symbol(whole.label.removesuffix(bar("")))
        return Node(
            "partial", (tree.symbol(cost), replace(array, args=(plain, *array.args[1:])) if array.args else plain)
        )

    def gradients(self) -> list[Section]:
        """The answers with the bars between written out, where that is short. Nothing, if it changes none of them."""
        passes = self.passes
        wanted, found = [bar(name) for name in passes.program.wrt], passes.answers
        last = passes.lines | passes.shortcuts
        if all(self._is_same(line, last[name]) for name, line in found.items()):
            return []
        blocks = []
        for name in wanted:
            left, right = self.sides(line := found.get(name, last[name]))
            partial = left if passes.program.takes_bar else self.partial(passes.cost, left)
            blocks.append(self.line(partial, [right], [self.shape(name), *self.reasons(line)]))
        return [Section("Gradients", tuple(blocks))]

    def _is_same(self, line: Definition, other: Definition) -> bool:
        if line.at(other.indices) == other.value:
            return True
        return len({self.type.box(sides.of(each, self.passes.shapes, "matrix")[1]) for each in (line, other)}) == 1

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
        return legend.sections(self._signs, self.type)
