"""The forward and backward passes as the lines that a reader sees: one for each array that has a name of its own."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.learner import Learner
from symgrad.calculus.primitives import Group
from symgrad.calculus.spectral import FUNCTIONS
from symgrad.ir.equations import Call, Gradient, Program, Step, bar, entries, entry, named_values, parts
from symgrad.ir.ranges import demands
from symgrad.language import translate
from symgrad.language.graph import Graph, Trainable
from symgrad.show import loops
from symgrad.show.doubts import without_doubts
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.folding import Definition, Folder, axes, copied, length

# A hidden step that names more values than this keeps a line to itself. It also stops nesting from growing without end.
LONGEST = 40
# A gradient is also shown with no bars in it, if that makes it no longer than this.
_SHORT = 14


class Passes:
    """`derived` follows the equations as they were declared, and `stable` is the derivation that is compiled.

    `given` says how some of the inputs are to be written, and `equations` is the text that was declared. Its
    `letters` for indices are kept.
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
    ) -> None:
        self.both = derived, stable or derived
        # A running total is shown as a sum, but counted as the loop that it is.
        self._counted = {step.name: step for step in derived.steps}
        if (summed := loops.with_totals_as_sums(derived.forward)) is not derived.forward:
            derived = grad(summed, shortcuts=False)
        self.derived = derived
        self.program = derived.forward
        self.cost = self.program.steps[-1].name
        self.steps = derived.steps
        self.given = {line.name: line for line in given}
        self.shapes = Arrays(derived.shapes, demands(derived), letters or _index_letters(equations, derived))
        self.shapes.loops = loops.turns(
            self.steps, {*self.shapes, *map(str, named_values(derived))}, self.shapes.letters
        )
        hidden = derived.hidden | set(map(bar, self.program.bypassed))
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
        for equation in equations.splitlines():
            name, *words = re.findall(r"[^\W\d]\w*", equation) or [""]
            if name in self.lines:
                own = reads(self.lines[name].value)
                self.lines[name] = replace(self.lines[name], words=tuple(word for word in words if word in own))
        self.forward = [line for name, line in self.lines.items() if name in forward]
        self.backward = [line for name, line in self.lines.items() if name not in forward]
        loops.find_starts(self.forward, self.shapes)
        self.stable: Passes | None = None
        if stable and stable.steps != self.both[0].steps:
            self.stable = Passes(
                stable, longest=longest, given=self.given.values(), equations=equations, letters=letters
            )

    def _alike(self, lines: Mapping[str, Definition]) -> dict[str, Definition]:
        """Those of the stable derivation's lines in which each name means what it does here."""
        assert self.stable
        whole = (
            self.lines.keys()
            - (self.derived.hidden - self.program.hidden)
            - set(map(bar, self.stable.program.bypassed))
        )
        known = whole | (self.shapes.keys() - {step.name for step in self.steps})
        return {name: line for name, line in lines.items() if known.issuperset([name, *reads(line.value)])}

    @cached_property
    def shortcuts(self) -> dict[str, Definition]:
        """The second side of each line that is computed in another way than it is written."""
        sides = self._alike(self.stable.lines) if self.stable else {}
        moved = (replace(self.lines[name], value=side.at(self.lines[name].indices)) for name, side in sides.items())
        return {side.name: side for side in moved if side.value != self.lines[side.name].value}

    def written_out(self, kept: Collection[str], longest: float) -> dict[str, Definition]:
        """The backward lines with no bars in them but the `kept` ones, each the shorter of its two forms."""

        def own(passes: Passes) -> dict[str, Definition]:
            return passes.without((line.name for line in passes.backward if line.name not in kept), longest)

        found = own(self)
        for name, line in self._alike(own(self.stable)).items() if self.stable else ():
            found[name] = min(line, found.get(name, line), key=lambda each: length(each.value))
        return found

    @cached_property
    def answers(self) -> dict[str, Definition]:
        """The inputs' bars with the bars between written out, where that is short."""
        wanted = [bar(name) for name in self.program.wrt]
        return {name: line for name, line in self.written_out(wanted, _SHORT).items() if name in wanted}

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
        return length(line.value) <= longest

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


def _index_letters(equations: str, program: Program) -> list[str]:
    subscripts = " ".join(re.findall(r"(?<=\w\[)[^]]*|(?<=\bfor )\w+", equations))
    names = {*program.shapes, *map(str, named_values(program))}
    return [word for word in dict.fromkeys(re.findall(r"\b[a-z]\b", subscripts)) if word not in names]


def reads(value: sp.Expr) -> list[str]:
    return list(dict.fromkeys(parts(node)[0] for node in entries(value)))


def printed(model: Graph | Trainable) -> Passes:
    """The lines of a model's derivation, in the names of its equations."""
    program, given, equations = declared(model)
    return Passes(grad(program, shortcuts=False), grad(program), given=given, equations=equations)


def declared(model: Graph | Trainable) -> tuple[Program, list[Definition], str]:
    """Its program, for one row if it is a network; how some inputs are to be written; and its text."""
    if isinstance(model, Graph):
        return without_doubts(translate.program(model)), [], model.equations
    learner = translate.learner(model)
    return without_doubts(learner.row), _scaled_masks(learner), model.wording.equations


def _scaled_masks(learner: Learner) -> list[Definition]:
    """SymPy has made m/(1 − 0.4) into 5m/3. Each of these is a mask times 1, written so as to undo that."""
    definitions = []
    for mask in learner.masks:
        if mask.rate.is_number:
            at = axes(learner.row.shapes[mask.name])
            kept = Group(sp.Add(1, -mask.rate, evaluate=False))
            definitions.append(Definition(mask.name, at, entry(mask.name, *at) * (1 - mask.rate) / kept))
    return definitions
