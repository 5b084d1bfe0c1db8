"""What a derivation prints, read back as steps, so that the very formulas on the page can be tested."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import sympy as sp

from symgrad.calculus.primitives import Abstract
from symgrad.ir.equations import Equation, Step, Term, named_values
from symgrad.language.reader import syntax
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.tensors import StepList
from symgrad.show.formats import source
from symgrad.show.notation import sides, tree
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.tree import Node
from symgrad.show.passes import Passes

_TERMS_AT_ONCE = 20  # a line may be longer than a formula that is read


@dataclass(frozen=True)
class Printed:
    """Each form of the backward pass defines bars from the forward values. `first` has every bar that is shown."""

    first: tuple[Step, ...]
    others: tuple[tuple[Step, ...], ...] = ()


def read_back(passes: Passes) -> Printed:
    """The lines' first sides; their last sides; and the answers."""
    reading = _Reading(passes)
    first = {line.name: reading.steps(line) for line in passes.backward}
    last = first | {name: reading.steps(line) for name, line in passes.shortcuts.items() if name in first}
    answers = [reading.steps(line) for line in passes.answers.values()]
    others = [_joined(last.values())] * (last != first) + [_joined(answers)]
    return Printed(_joined(first.values()), tuple(others))


def _joined(runs: Iterable[Iterable[Step]]) -> tuple[Step, ...]:
    return tuple(step for run in runs for step in run)


class _Reading:
    def __init__(self, passes: Passes) -> None:
        self.arrays, self.shapes = passes.shapes, dict(passes.shapes)
        # An array may have the name of a size or a rate, so those go by other names here.
        self.values = {f"_{symbol.name}": symbol for symbol in named_values(passes.program)}

    def steps(self, line: Definition) -> tuple[Step, ...]:
        written = StepList(self.shapes)
        functions = {node.label: node.func for node in line.value.atoms(Abstract)}
        terms = sp.Add.make_args(line.value)
        total: list[Term] = []
        for start in range(0, len(terms), _TERMS_AT_ONCE):
            part = replace(line, value=sp.Add(*terms[start : start + _TERMS_AT_ONCE]))
            text = source.write(self._apart(sides.whole(part, self.arrays)))
            total += Reader(written, text, self.values, functions).array(syntax.parse(text)).at(line.indices)
        self.shapes = {**self.shapes, **{step.name: step.shape for step in written.steps}}  # no name is given twice
        steps = (*written.steps, Equation(line.name, line.indices, tuple(total)))
        return tuple(replace(step, absorbing=True) if isinstance(step, Equation) else step for step in steps)

    def _apart(self, node: Node) -> Node:
        if node.op == "setting":
            return tree.symbol(f"_{node.label}")
        return replace(node, args=tuple(map(self._apart, node.args)))
