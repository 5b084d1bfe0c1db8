"""The forward and backward passes as the lines that a reader sees: one for each array that has a name of its own."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symgrad.algebra.equations import Call, Reversed, Step, bar, entries, entry, parts
from symgrad.show.folding import Definition, Folder, copied, length

# A hidden step that names more values than this keeps a line to itself. It also stops nesting from growing without end.
LONGEST = 40


class Passes:
    """`given` says how some of the inputs are to be written, and `equations` is the text that was declared."""

    def __init__(
        self, derived: Reversed, *, longest: int = LONGEST, given: Iterable[Definition] = (), equations: str = ""
    ) -> None:
        self.derived = derived
        self.program = derived.forward
        self.cost = self.program.steps[-1].name
        self.steps = (*self.program.steps, *derived.backward)
        self.given = {line.name: line for line in given}
        self.shapes = derived.shapes
        hidden = self.program.hidden | derived.hidden
        self.lines = self._fold(hidden, longest)
        # A bar can only be shown if its array is.
        if orphans := {name for name in self.program.hidden if bar(name) in self.lines and name not in self.lines}:
            self.lines = self._fold(hidden - orphans - self.lines.keys(), longest)
        forward = self.program.shapes
        self.equations = equations
        for equation in equations.splitlines():
            name, *words = re.findall(r"[^\W\d]\w*", equation)
            if name in self.lines:
                own = reads(self.lines[name].value)
                self.lines[name] = replace(self.lines[name], words=tuple(word for word in words if word in own))
        self.forward = [line for name, line in self.lines.items() if name in forward]
        self.backward = [line for name, line in self.lines.items() if name not in forward]

    def _fold(self, hidden: Collection[str], longest: int) -> dict[str, Definition]:
        self.folder = Folder(self.shapes)
        self.folder.folded.update(self.given)
        forward = self.program.shapes
        # Where a named array only copies a hidden one, the hidden one takes its name, as in B̄ = A⁻ᵀC̄ and Ā = −B̄Cᵀ.
        heirs: dict[str, str] = {}
        for step in self.steps:
            source = None if step.name in hidden else copied(step, self.shapes)
            if (
                source
                and source in hidden
                and not source.endswith(bar(""))
                and (source in forward) == (step.name in forward)
            ):
                heirs.setdefault(source, step.name)
        lines: dict[str, Definition] = {}
        for step in self.steps:
            if step.name in lines:
                continue
            line = self.folder.define(step, gather=step.name not in forward)
            if heir := heirs.get(step.name):
                lines[heir] = Definition(heir, line.indices, line.value)
                self.folder.folded[step.name] = Definition(step.name, line.indices, entry(heir, *line.indices))
            elif step.name in hidden and length(line.value) <= longest:
                self.folder.folded[step.name] = line
            else:
                lines[step.name] = line
        return lines

    @cached_property
    def parts(self) -> dict[str, list[Step]]:
        """The steps that make up each line: its own, and the hidden ones that it is the first to need."""
        unclaimed = {step.name: step for step in self.steps}

        def claim(name: str) -> list[Step]:
            steps = [unclaimed.pop(name)]
            for step in steps:
                steps += [unclaimed.pop(read) for read in step.reads if read in unclaimed and read not in self.lines]
            return steps

        return {name: claim(name) for name in self.lines}

    def uses(self, function: str) -> bool:
        return any(isinstance(step, Call) and step.function == function for step in self.steps)

    def without(self, names: Iterable[str], longest: float = float("inf")) -> dict[str, Definition]:
        """The backward lines with the bars in `names` written out. Any that grows beyond `longest` is left out."""
        folder, names = Folder(self.shapes), set(names)
        folder.folded = {name: line for name, line in self.folder.folded.items() if name in self.program.shapes}
        lines: dict[str, Definition] = {}
        lost: set[str] = set()
        for step in self.steps:
            if step.name in self.program.shapes:
                if isinstance(step, Call):
                    folder.define(step)  # to learn of determinants
                continue
            written_out = step.name in names or step.name not in self.lines
            line = folder.define(step, gather=True) if lost.isdisjoint(step.reads) else None
            if line and length(line.value) <= longest:
                lines[step.name] = line
                folder.folded.update({step.name: line} if written_out else {})
            elif written_out:
                lost.add(step.name)
        return lines


def reads(value: sp.Expr) -> list[str]:
    return list(dict.fromkeys(parts(node)[0] for node in entries(value)))
