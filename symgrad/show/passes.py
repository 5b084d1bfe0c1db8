"""The forward and backward passes as the lines that a reader sees: one for each array that has a name of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from symgrad.calculus.grad import grad
from symgrad.calculus.shortcuts import LEFT_OUT, respelt, with_shortcuts
from symgrad.calculus.spectral import FUNCTIONS
from symgrad.ir.equations import Call, Gradient, Step, arrays_in, bar, entry, named_values
from symgrad.ir.ranges import demands
from symgrad.language.graph import Graph, Trainable
from symgrad.language.reader.filling import filled
from symgrad.show import loops
from symgrad.show.declaration import declared, index_letters, without_totals, words
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Definition, Folder, copied, length
from symgrad.show.notation.tree import Node
from symgrad.show.simplifying import stages
from symgrad.show.simplifying.identities import goes_by_logs
from symgrad.show.simplifying.jacobians import in_matrix_form, with_jacobian
from symgrad.show.simplifying.simplifier import Simplifier

# A hidden step that names more values than this keeps a line to itself. It also stops nesting from growing without end.
LONGEST = 40
# A gradient is also shown with no bars in it, if that makes it no longer than this.
_SHORT = 14


class Passes:
    """`derived` follows the equations as they were declared, and `stable` is the derivation that is compiled.

    `given` says how some of the inputs are to be written, and `equations` is the text that was declared. Its
    `letters` for indices are kept. The lines are simplified under the `properties`, and not at all if they are `raw`.
    """

    def __init__(
        self,
        derived: Gradient,
        stable: Gradient | None = None,
        *,
        longest: int = LONGEST,
        given: Iterable[Definition] = (),
        equations: str = "",
        letters: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
        raw: bool = False,
    ) -> None:
        self.both, self.properties = (derived, stable or derived), properties or {}
        # A running total is shown as a sum, but counted as the loop that it is.
        self._counted = {step.name: step for step in derived.steps}
        if (summed := loops.with_totals_as_sums(derived.forward)) is not derived.forward:
            derived = grad(summed, shortcuts=False)
        self.derived = derived
        self.program = derived.forward
        self.cost = self.program.steps[-1].name
        self.steps = derived.steps
        self.given = {line.name: line for line in given}
        names = {*derived.shapes, *map(str, named_values(derived))}
        self.shapes = Arrays(derived.shapes, demands(derived), letters or index_letters(equations, names))
        self.shapes.loops = loops.turns(self.steps, names, self.shapes.letters)
        # These lack the reads within the loop, so they are not what a reader means by the array's bar.
        self._partial = set(map(bar, filled(self.program)))
        hidden = derived.hidden | set(map(bar, self.program.bypassed)) | self._partial
        if self.shapes.loops:
            states = loops.cut_points(self.program.steps, hidden)
            hidden -= states | set(map(bar, states - self.program.bypassed))
            hidden -= loops.cut_points(self.steps, hidden)
        self.lines = self._fold(hidden, longest)
        # A bar can only be shown if its array is.
        if orphans := {name for name in self.program.hidden if bar(name) in self.lines and name not in self.lines}:
            self.lines = self._fold(hidden - orphans - self.lines.keys(), longest)
        forward = self.program.shapes
        self.equations = equations
        for name, own in words(equations).items():
            if name in self.lines:
                self.lines[name] = replace(self.lines[name], words=own)
        self.forward = [line for name, line in self.lines.items() if name in forward]
        loops.find_starts(self.forward, self.shapes)
        self.stable: Passes | None = None
        if stable and stable.steps != self.both[0].steps:
            self.stable = Passes(
                stable, longest=longest, given=self.given.values(), equations=equations, letters=letters, raw=True
            )
        self.stages: dict[str, list[Definition]] = {}
        if not raw:
            self._simplify(self.properties)
        self.backward = [line for name, line in self.lines.items() if name not in forward]

    def _simplify(self, properties: Mapping[str, str]) -> None:
        """Tidy the backward lines, and find the `stages` that follow the first side of each line."""
        self.simplifier = Simplifier(self.forward, self._spellings(), self.shapes, properties)
        self.compact = self.simplifier.compact(self.lines)
        self.lines |= stages.around_statistics(self.lines, self.simplifier)
        for name, line in self.lines.items():
            stable = self.stabilised.get(name)
            if name in self.program.shapes:
                self.stages[name] = [stable] if stable else []
            else:
                self.lines[name], *self.stages[name] = stages.of(line, stable, self.compact.get(name), self.simplifier)
        self.forward = [self.lines[line.name] for line in self.forward]
        self.shapes.mixed = set(self.jacobians)

    def _spellings(self) -> list[Definition]:
        """The stable spellings of the forward lines."""
        return [side for name, side in self.stabilised.items() if name in self.program.shapes]

    @cached_property
    def jacobians(self) -> dict[str, Definition]:
        """The lines that come through a softmax, with its Jacobian formed."""
        own = (line for name, line in self.lines.items() if name not in self.program.shapes)
        found = ((line, with_jacobian(line.value)) for line in own if line.name not in self.shapes.loops)
        return {line.name: replace(line, value=value) for line, value in found if value != line.value}

    def through_jacobian(self, name: str) -> tuple[Node, Node] | None:
        """The two sides of such a line in matrix form, for the whole array or else for one row."""
        return in_matrix_form(self.jacobians[name], self.shapes) if name in self.jacobians else None

    @cached_property
    def shortcuts(self) -> dict[str, Definition]:
        """The last side of each line that has several."""
        return {name: stages[-1] for name, stages in self.stages.items() if stages}

    def _alike(self, lines: Mapping[str, Definition]) -> dict[str, Definition]:
        """Those of the stable derivation's lines in which each name means what it does here."""
        assert self.stable
        whole = (
            self.lines.keys()
            - (self.derived.hidden - self.program.hidden)
            - set(map(bar, self.stable.program.bypassed))
        )
        known = whole | (self.shapes.keys() - {step.name for step in self.steps})
        return {name: line for name, line in lines.items() if known.issuperset([name, *arrays_in(line.value)])}

    @cached_property
    def stabilised(self) -> dict[str, Definition]:
        """Each line that is computed in another way than it is written, as it is computed."""
        sides = self._alike(self.stable.lines) if self.stable else {}
        moved = (replace(self.lines[name], value=side.at(self.lines[name].indices)) for name, side in sides.items())
        # What stands for −∞ belongs to the arithmetic, and would only puzzle a reader.
        shown = (side for side in moved if not side.value.has(LEFT_OUT) and not self._goes_by_logs(side))
        return {side.name: side for side in shown if side.value != self.lines[side.name].value}

    def _goes_by_logs(self, side: Definition) -> bool:
        """Whether a bar multiplies by adding logs, which keeps it from overflow but is nobody's answer."""
        return (
            side.name not in self.program.shapes
            and goes_by_logs(side.value)
            and not goes_by_logs(self.lines[side.name].value)
        )

    def written_out(self, kept: Collection[str], longest: float) -> dict[str, Definition]:
        """The backward lines with no bars in them but the `kept` ones, each the shorter of its two forms."""

        def own(passes: Passes) -> dict[str, Definition]:
            return passes.without((line.name for line in passes.backward if line.name not in kept), longest)

        found = own(self)
        for name, line in self._alike(own(self.stable)).items() if self.stable else ():
            if not self._goes_by_logs(line):
                found[name] = min(line, found.get(name, line), key=lambda each: length(each.value))
        return found

    @cached_property
    def answers(self) -> dict[str, Definition]:
        """The inputs' bars with the bars between written out, where that is short."""
        wanted = [bar(name) for name in self.program.wrt]
        found = self.written_out(wanted, 2 * _SHORT)  # simplifying may yet shorten them
        own = (line for name, line in found.items() if name in wanted and name not in self.compact)
        return {line.name: line for line in map(self.simplifier.finished, own) if length(line.value) <= _SHORT}

    def _fold(self, hidden: Collection[str], longest: int) -> dict[str, Definition]:
        self.folder = Folder(self.shapes, self.program.shapes)
        self.folder.folded.update(self.given)
        forward = self.program.shapes
        # Where a bar only copies a hidden array, the hidden one takes its name, as in B̄ = A⁻ᵀC̄ and Ā = −B̄Cᵀ.
        heirs: dict[str, str] = {}
        for step in self.steps:
            source = None if step.name in hidden else copied(step, self.shapes)
            if (
                source
                and source in hidden
                and source not in forward
                and not source.endswith(bar(""))
                and source not in self.shapes.loops
            ):
                heirs.setdefault(source, step.name)
        lines: dict[str, Definition] = {}
        for step in loops.hidden_first(self.steps, hidden):
            if step.name in lines:
                continue
            line = self._defined(step, lines)
            if heir := heirs.get(step.name):
                lines[heir] = Definition(heir, line.indices, line.value)
                self.folder.folded[step.name] = Definition(step.name, line.indices, entry(heir, *line.indices))
            elif step.name in hidden and self._is_folded(step, line, longest):
                self.folder.folded[step.name] = line
            else:
                lines[step.name] = line
        if not self.shapes.loops:
            return lines
        return {step.name: lines[step.name] for step in self.steps if step.name in lines}

    def _defined(self, step: Step, lines: dict[str, Definition]) -> Definition:
        """The step's line. `lines` are those before it."""
        return self.folder.define(step, gather=step.name not in self.program.shapes)

    def _is_folded(self, step: Step, line: Definition, longest: int) -> bool:
        """Whether a hidden step is written out where it is read."""
        return length(line.value) <= longest or step.name in self._partial

    def in_order(self, lines: Iterable[Definition], form: str) -> list[Definition | loops.Loop]:
        """The lines of a pass as they are printed in this form, with each loop as one."""
        if not self.shapes.loops:
            return list(lines)
        found = list(loops.grouped(self.steps, {line.name: line for line in lines}))
        return [
            loops.handed_on(each, self.shapes, self.shortcuts)
            if isinstance(each, loops.Loop) and form == "matrix"
            else each
            for each in found
        ]

    @cached_property
    def parts(self) -> dict[str, list[Step]]:
        """The steps that make up each line: its own, and the hidden ones that it is the first to need."""
        unclaimed = {step.name: step for step in self.steps}

        # A factor that a rule asks for again is not worked out again.
        factors = [step for step in self.steps if isinstance(step, Call) and step.function in FUNCTIONS]
        first = {(call.function, call.reads): call.name for call in reversed(factors)}
        repeats = {call.name for call in factors} - set(first.values())

        def claim(name: str) -> list[Step]:
            steps = [unclaimed.pop(name)]
            for step in steps:
                steps += [unclaimed.pop(read) for read in step.reads if read in unclaimed and read not in self.lines]
            return [self._counted.get(step.name, step) for step in steps if step.name not in repeats]

        return {name: claim(name) for name in self.lines}

    def uses(self, function: str) -> bool:
        return any(isinstance(step, Call) and step.function == function for step in self.steps)

    def without(self, names: Iterable[str], longest: float = float("inf")) -> dict[str, Definition]:
        """The backward lines with the bars in `names` written out. Any that grows beyond `longest` is left out.

        The bars that a loop carries stay as they are.
        """
        folder, names = Folder(self.shapes, self.program.shapes), set(names) - self.shapes.loops.keys()
        folder.folded = {name: line for name, line in self.folder.folded.items() if name in self.program.shapes}
        lines: dict[str, Definition] = {}
        lost: set[str] = set()
        for step in loops.hidden_first(self.steps, names | (self.shapes.keys() - self.lines.keys())):
            if step.name in self.program.shapes:
                if isinstance(step, Call):
                    folder.define(step)  # to learn of determinants and factors
                continue
            written_out = step.name in names or step.name not in self.lines
            line = folder.define(step, gather=True) if lost.isdisjoint(step.reads) else None
            if line and length(line.value) <= longest:
                lines[step.name] = line
                folder.folded.update({step.name: line} if written_out else {})
            elif written_out:
                lost.add(step.name)
        return lines


def printed(model: Graph | Trainable) -> Passes:
    """The lines of a model's derivation, in the names of its equations."""
    program, given, equations = declared(model)
    free = without_totals(program)
    derived, rewritten = grad(free, shortcuts=False), with_shortcuts(free)
    # Where no step has a stabler spelling, the two derivations are one.
    same = rewritten.steps == respelt(free).steps == free.steps and rewritten.bypassed == free.bypassed
    stable = derived if same else grad(free)
    return Passes(derived, stable, given=given, equations=equations, properties=program.properties)
