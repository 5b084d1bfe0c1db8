"""What a derivation prints, read back as steps, so that the very formulas on the page can be tested."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Step, Term, entry, named_values, unused
from symgrad.language.graph import Graph, Trainable
from symgrad.language.reader import syntax
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Tensor
from symgrad.proof.abstract import uses
from symgrad.show.blocks import Blocks, Key
from symgrad.show.chain import Chain
from symgrad.show.formats import source
from symgrad.show.loops import Loop
from symgrad.show.notation import sides, tree
from symgrad.show.notation.folding import Definition, Mean
from symgrad.show.notation.guards import is_ordinary
from symgrad.show.notation.tree import Node
from symgrad.show.passes import Passes

_TERMS_AT_ONCE = 20  # a line may be longer than a formula that is read


@dataclass(frozen=True)
class Printed:
    """Each form of the backward pass defines bars from the forward values. `first` has every bar that is shown."""

    first: tuple[Step, ...]
    others: tuple[tuple[Step, ...], ...] = ()


def read_back(passes: Passes) -> Printed:
    """Each side of the lines in turn; the answers; and the index form, where it is more than a change of notation."""
    reading = _Reading(passes)
    first = reading.lines(passes.in_order(passes.backward, "matrix"))
    stages = [[line, *passes.stages[name][:-1]] for name, line in passes.shortcuts.items() if name in first]
    forms = [{line.name: reading.steps(line) for line in filter(None, run)} for run in zip_longest(*stages)]
    last = (passes.shortcuts.get(line.name, line) for line in passes.backward)
    unusual = [line for line in passes.backward if not is_ordinary(line.value, passes.shapes)]
    unusual += [line for line in last if line.value.has(Mean) or line.symmetric]
    forms.append({line.name: reading.steps(line, "index") for line in unusual})
    formed = {name: pair for name in passes.jacobians if (pair := passes.through_jacobian(name))}
    forms.append({name: reading.side(passes.jacobians[name], *pair) for name, pair in formed.items()})
    forms.append(dict(_local_derivatives(passes, reading)))
    # A loop's lines only make sense together.
    others = [form if passes.shapes.loops.keys().isdisjoint(form) else first | form for form in forms if form]
    answers = [reading.steps(line) for line in passes.answers.values()]
    return Printed(_joined(first.values()), (*(_joined(form.values()) for form in others), _joined(answers)))


def _local_derivatives(passes: Passes, reading: "_Reading") -> Iterator[tuple[str, tuple[Step, ...]]]:
    """The index form's stage with the local derivatives put in, where those are not just as `grad` gave them."""
    chain = Chain(passes)
    for line in passes.backward:
        filled = chain.working(line, sides.lettered(line, passes.shapes))[1:]
        if filled and line.name in chain.simplified:
            yield line.name, reading.side(line, sides.of(line, passes.shapes, "index")[0], *filled)


@dataclass(frozen=True)
class BlocksPrinted:
    """For the matrix form and the index form: steps to follow the `program`'s, and the one that holds each block."""

    program: Program
    forms: tuple[tuple[tuple[Step, ...], dict[Key, str]], ...]


def read_back_blocks(model: Graph | Trainable, kind: str) -> BlocksPrinted:
    """The printed Jacobian or Hessian. Each block has the axes that the compiled one has, and mirrors are left out."""
    blocks, forms = Blocks(model, kind), []
    for form in ("matrix", "index"):
        reading = _Reading(blocks)
        shared = reading.lines(blocks.in_order(blocks.shared, form), form).values()
        own = [reading.block(blocks.lines[name], *blocks.side(key, form)) for key, name in blocks.results.items()]
        forms.append((_joined([*shared, *own]), blocks.results))
    return BlocksPrinted(blocks.program, tuple(forms))


def as_steps(passes: Passes, node: Node, indices: Sequence[Index]) -> tuple[Step, ...]:
    """Steps that end in the value of any printed formula. The `indices` in it are the first axes."""
    return _Reading(passes).formula(node, indices)


def _joined(runs: Iterable[Iterable[Step]]) -> tuple[Step, ...]:
    return tuple(step for run in runs for step in run)


class _Reading:
    def __init__(self, passes: Passes) -> None:
        self.arrays, self.program, self.taken = passes.shapes, passes.program, set(passes.shapes)
        self.shapes = dict(passes.shapes)
        self.written: list[Step] = []  # for the line in hand
        self.functions = {each.label: each.func for each in uses(passes.steps)}
        # An array may have the name of a size or a rate, so those go by other names here.
        self.values = {f"_{symbol.name}": symbol for symbol in named_values(passes.program)}

    def lines(self, lines: Iterable[Definition | Loop], form: str = "matrix") -> dict[str, tuple[Step, ...]]:
        found: dict[str, tuple[Step, ...]] = {}
        for each in lines:
            found |= self.loop(each, form) if isinstance(each, Loop) else {each.name: self.steps(each, form)}
        return found

    def block(self, line: Definition, right: Node, indexed: bool) -> tuple[Step, ...]:
        """`right` is one entry, or else the whole block, which may have been flattened."""
        self.written = []
        shape, letters = self.arrays[line.name], sides.lettered(line, self.arrays).letters
        indices = [Index(letters[index], index.size) for index in line.indices if indexed]
        total: list[Term] = []
        for term in right.args if right.op == "add" and all(a.rank == right.rank for a in right.args) else [right]:
            whole = term if indexed or len(shape) <= 2 else Node("reshape", (term,), shape=shape)
            total += self._read(whole, indices).at(line.indices)
        return self._end(Equation(line.name, line.indices, tuple(total)))

    def formula(self, node: Node, indices: Sequence[Index]) -> tuple[Step, ...]:
        array = self._read(node, indices)
        return self._end(Equation("_value", array.axes, array.terms))

    def _end(self, last: Equation) -> tuple[Step, ...]:
        return tuple(replace(s, absorbing=True) if isinstance(s, Equation) else s for s in (*self.written, last))

    def loop(self, loop: Loop, form: str) -> dict[str, tuple[Step, ...]]:
        """As it is printed: a line for the turn t − 1 is worked out at the end of turn t, and handed on."""
        starts, before = {line.name: line for line in loop.first}, {}
        for line in (line for line in loop.lines if line.name in starts):
            t, *rest = line.indices
            start = entry(f"_first_{line.name}", *rest) * sp.KroneckerDelta(t, t.size - 1)
            whole = Equation(line.name, line.indices, (Term(start), Term(entry(f"_next_{line.name}", t + 1, *rest))))
            before[line.name] = (
                *self.steps(starts[line.name], name=f"_first_{line.name}"),
                replace(whole, absorbing=True),
            )
        names = (f"_next_{line.name}" if line.name in starts else line.name for line in loop.lines)
        return before | {name: self.steps(line, form, name) for name, line in zip(names, loop.lines)}

    def steps(self, line: Definition, form: str = "matrix", name: str = "") -> tuple[Step, ...]:
        self.written = []
        terms = sp.Add.make_args(line.value)
        total: list[Term] = []
        for start in range(0, len(terms), _TERMS_AT_ONCE):
            part = replace(line, value=sp.Add(*terms[start : start + _TERMS_AT_ONCE]))
            left, right = sides.typed(part, self.arrays) if form == "matrix" else sides.of(part, self.arrays, form)
            total += self._terms(part, left, right)
        return self._end(Equation(name or line.name, line.indices, tuple(total)))

    def side(self, line: Definition, left: Node, right: Node) -> tuple[Step, ...]:
        self.written = []
        return self._end(Equation(line.name, line.indices, tuple(self._terms(line, left, right))))

    def _terms(self, line: Definition, left: Node, right: Node) -> Iterable[Term]:
        shown = left.label if left.args else ()
        letters = sides.lettered(line, self.arrays, len(shown)).letters
        indices = [Index(letters[index], index.size) for index in shown]
        return self._read(right, indices, line.name in self.arrays.loops and not line.fixed).at(line.indices)

    def _read(self, node: Node, indices: Sequence[Index], in_loop: bool = False) -> Tensor:
        """The indices, which the formula has as subscripts, are the first axes."""
        text, values = source.write(self._readable(node)), self.values | {index.name: index for index in indices}
        written = StepList(self.shapes, taken=self.taken, outer=indices, lenient=True, inputs=self.program.inputs)
        written.scope = replace(written.scope, turn=indices[0] if in_loop else None)
        array = Reader(written, text, values, self.functions).array(syntax.parse(text))
        self.written += written.steps
        self.taken.update(step.name for step in written.steps)
        return Tensor((*indices, *array.axes), array.terms)

    def _readable(self, node: Node) -> Node:
        if node.op == "setting":
            return tree.symbol(f"_{node.label}")
        if node.op == "constant":
            return source.with_sizes_apart(node, self.shapes)
        if node.op == "array":
            # The language can give an array entry by entry only on a line of its own.
            indices = tuple(Index(index.label, size) for index, size in zip(node.args[1:], node.shape))
            terms, name = self._read(node.args[0], indices).terms, unused("_array", self.shapes)
            self.written.append(Equation(name, indices, terms))
            self.shapes[name] = node.shape
            return tree.symbol(name, node.shape)
        return source.allowing_for_rounding(replace(node, args=tuple(map(self._readable, node.args))))
