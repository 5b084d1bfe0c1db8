"""A Jacobian or a Hessian as lines: a block for each array, or pair of arrays, and the parts that the blocks share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from symgrad.calculus.higher import derived
from symgrad.calculus.shortcuts import respelt, with_shortcuts
from symgrad.ir.equations import Call, Gradient, Program, Step, arrays_in, bar
from symgrad.ir.rewriting import only_needed
from symgrad.language.graph import Graph, Trainable
from symgrad.show import loops
from symgrad.show.declaration import declared, without_totals
from symgrad.show.doubts import without_doubts
from symgrad.show.notation import kronecker, sides, tree
from symgrad.show.notation.folding import Definition, length
from symgrad.show.notation.guards import is_ordinary
from symgrad.show.notation.layout import NoMatrixForm
from symgrad.show.notation.recognising import in_names
from symgrad.show.notation.tree import Node
from symgrad.show.passes import LONGEST, Passes
from symgrad.show.simplifying.simplifier import Simplifier

Key = tuple[str, ...]
# The most that is printed: arrays to differentiate by, steps of the model, and values named on all the lines.
_MOST_ARRAYS = {"jacobian": 24, "hessian": 8}
_MOST_STEPS = 120
_MOST_VALUES = 4000
_LONGEST_REPEATED = 6  # values, in a part that is written out wherever it is read


def differentiated(model: Graph | Trainable, kind: str) -> Program:
    """A network's Hessian is that of one row's cost, and its Jacobian that of f, by x and by the parameters."""
    program = declared(model)[0]
    if isinstance(model, Graph) or kind == "hessian":
        return program
    return replace(program.up_to("f"), wrt=("x", *program.wrt))


class Blocks(Passes):
    """`results` names the line of each block on or above the diagonal. `shared` are the other lines that they need."""

    def __init__(self, model: Graph | Trainable, kind: str, wrt: Sequence[str] = (), longest: int = LONGEST) -> None:
        program, (_, given, equations) = differentiated(model, kind), declared(model)
        program = loops.with_totals_as_sums(respelt(replace(program, wrt=tuple(wrt) or program.wrt)))
        self.kind, self._whole = kind, longest > LONGEST
        if len(program.wrt) > _MOST_ARRAYS[kind] or len(program.steps) > _MOST_STEPS:
            raise self._too_large(
                f"it has {len(program.wrt)} arrays to differentiate by, and {len(program.steps)} steps"
            )
        found, order = derived(without_totals(program), kind), program.wrt.index
        self.results = {key: name for key, name in found.results.items() if order(key[0]) <= order(key[-1])}
        # The stable form has the same values under the same names, so the blocks can follow the declared steps.
        further = [step for step in without_doubts(found.program).steps if step.name not in program.shapes]
        further = only_needed(further, self.results.values())
        self._readings = Counter(name for step in further for name in _readings(step))
        hidden = frozenset(step.name for step in further) - set(self.results.values())
        cost = program.steps[-1].name
        steps = Gradient(forward=program, backward=tuple(further), bars={cost: bar(cost)}, links=(), hidden=hidden)
        super().__init__(steps, longest=longest, given=given, equations=equations, properties=program.properties)
        self.answers = {}
        self.shared = [line for line in self.backward if line.name not in self.results.values()]
        if not self._whole and (size := sum(length(line.value) for line in self.backward)) > _MOST_VALUES:
            raise self._too_large(f"it names {size:,} values")

    def _simplify(self, properties: Mapping[str, str]) -> None:
        """A block has only its finished side."""
        further = [name for name in self.lines if name not in self.program.shapes]
        self.shapes.derivatives = {step.name for step in self.derived.backward}
        self.simplifier, self.compact = Simplifier(self.forward, self._spellings(), self.shapes, properties), {}
        self.lines |= {name: self.simplifier.finished(self.lines[name]) for name in further}

    def _spellings(self) -> list[Definition]:
        stable = with_shortcuts(self.program)
        steps = Gradient(forward=stable, backward=(), bars=self.derived.bars, links=(), hidden=frozenset())
        lines = Passes(steps, given=self.given.values(), equations=self.equations, raw=True).forward
        return [line for line in lines if {*self.lines, *stable.inputs}.issuperset(arrays_in(line.value))]

    def _too_large(self, why: str) -> ValueError:
        return ValueError(f"this {self.kind.title()} is too large to read: {why}; take fewer arrays, or fewer layers")

    def _defined(self, step: Step, lines: dict[str, Definition]) -> Definition:
        line = super()._defined(step, lines)
        if step.name in self.program.shapes:
            return line
        named = (each for name, each in lines.items() if name in self.program.shapes and name not in self.shapes.loops)
        return replace(line, value=in_names(line.value, named))

    def _is_folded(self, step: Step, line: Definition, longest: int) -> bool:
        repeated = self._readings[step.name] > 1 and not self._whole
        return super()._is_folded(step, line, _LONGEST_REPEATED if repeated else longest)

    def places(self, key: Key) -> list[tuple[str, slice]]:
        """The output and each array of the key, with their axes among the block's."""
        found, start = [], 0
        for name in (self.cost, *key):
            found.append((name, slice(start, start := start + len(self.shapes[name]))))
        return found

    def side(self, key: Key, form: str) -> tuple[Node, bool]:
        """The block's right side, and whether that is one entry. A whole block has at most two axes."""
        line = self.lines[self.results[key]]
        columns = line.indices[self.places(key)[-1][1]]
        rows = line.indices[: len(line.indices) - len(columns)]
        if (form == "matrix" and len(line.indices) <= 2) or sides.is_table(line, self.shapes):
            left, right = sides.of(line, self.shapes, "matrix")
            if not left.args:
                is_row = not rows and len(columns) == 1 and line.value != 0
                return Node("transpose", (right,), shape=right.shape) if is_row else right, False
        elif form == "matrix" and rows and columns and is_ordinary(line.value, self.shapes):
            with suppress(NoMatrixForm):
                return kronecker.flattened(line.value, rows, columns, sides.lettered(line, self.shapes, 0)), False
        return sides.of(line, self.shapes, "index")[1], bool(line.indices)

    def left(self, key: Key, indexed: bool) -> Node:
        line = self.lines[self.results[key]]
        form = sides.lettered(line, self.shapes)
        arrays = (form.entry(tree.symbol(name), line.indices[at] if indexed else ()) for name, at in self.places(key))
        return Node("partial", tuple(arrays))


def _readings(step: Step) -> list[str]:
    if isinstance(step, Call):
        return list(step.reads)
    return [name for name, _ in step.accesses]
