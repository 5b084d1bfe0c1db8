"""The steps that the reader has written so far. A tensor becomes one only when it has to."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import count

import sympy as sp

from symgrad.ir.equations import (
    Call,
    Equation,
    Index,
    Program,
    Reduce,
    Scalar,
    Shape,
    Step,
    Term,
    entry,
    free_indices,
    parts,
)
from symgrad.language.reader import doubts, sizes
from symgrad.language.reader.letters import axes_for, letter_of, lettered
from symgrad.language.reader.scopes import Ranges
from symgrad.language.reader.tensors import MOST_AXES, Tensor, broadcast, gathered, has_domain, nodes_in
from symgrad.language.sizes import written as describe

MOST_STEPS = 5000
# A derivative grows with the square of its body, so a larger body is cut into steps.
LARGEST_BODY = 60


class StepList(Ranges):
    """The steps written so far, and the shape of every name.

    The `scope`'s indices, at first `outer`, stand for one fixed entry, as in a formula for w[k, j]. A step that depends
    on any of them has them as its first axes. Only `inputs`, by default all of `shapes`, can serve as look-ups.
    `longest_product` is the most arrays that are multiplied in one term.
    If `literal`, each log and root is a step, so that sqrt(x)**2 keeps its domain and does not become x.
    If `lenient`, a subscript with an index in it may leave its array, and then reads 0.
    If `uneven` too, one index may run along axes of T and of T + 1 places, and takes the longer.
    The `earlier` steps are those that the new ones follow. `judge` settles the spellings of `doubts.py`.
    """

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        *,
        taken: Iterable[str] = (),
        outer: Sequence[Index] = (),
        longest_product: int = 5,
        literal: bool = False,
        lenient: bool = False,
        inputs: Iterable[str] | None = None,
        earlier: Sequence[Step] = (),
        judge: doubts.Judge = doubts.refuse,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(shapes.values(), outer)
        self.shapes = dict(shapes)
        self.steps: list[Step] = []
        self.earlier, self.judge, self.is_trial = earlier, judge, False
        self.properties = properties or {}  # of the inputs
        self.hidden: set[str] = set()
        self.drawn: set[str] = set()  # inputs such as noise
        self.derivatives: dict[tuple[str, str], str] = {}  # the step that holds each ∂y/∂x
        self.inputs = set(shapes if inputs is None else inputs)
        # What a name means where it is not the whole array of that name, as in a loop.
        self.meanings: dict[str, Callable[[StepList], Tensor]] = {}
        # The arrays that the present loop fills, each as a way to read one row.
        self.rows: dict[str, Callable[[StepList, sp.Expr], Tensor]] = {}
        self.starts: dict[str, Equation] = {}  # what each array of a loop was before the first turn
        self.calls: dict[str, Callable[..., Tensor]] = {}  # further functions, each of a reader and a call's node
        self.tried: dict[ast.expr, Shape | ValueError] = {}
        self.longest_product, self.literal, self.lenient = longest_product, literal, lenient
        self.uneven = False
        self.taken = {*shapes, *taken}
        self._count = 0
        self._known: dict[Step, str] = {}

    def trial(self) -> StepList:
        """A copy to throw away, for finding a shape."""
        other = copy(self)
        other.shapes, other.steps, other.hidden = dict(self.shapes), [], set(self.hidden)
        other.settled, other._known, other._equal, other._demanding = {}, {}, dict(self._equal), False
        other.is_trial = True
        return other

    def program(self, inputs: Mapping[str, Shape], wrt: Iterable[str]) -> Program:
        """All that has been written. A line that only names its noise is an input, and no step."""
        return Program(
            inputs,
            tuple(step for step in self.steps if step.name not in self.drawn),
            tuple(wrt),
            frozenset(self.hidden),
            demands=self.demands,
            starts=tuple(self.starts.values()),
            derivatives=tuple((*key, step) for key, step in self.derivatives.items()),
        )

    def named(self, name: str) -> Tensor:
        return self.meanings[name](self) if name in self.meanings else Tensor.named(name, self.shapes[name])

    def new_input(self, name: str, shape: Shape) -> Tensor:
        """An input such as noise, which has this shape for each turn of a loop and each value of the bound indices."""
        axes = axes_for(shape)
        self.drawn.add(name)
        self.shapes[name] = tuple(index.size for index in self.scope.indices + axes)
        if len(self.shapes[name]) > MOST_AXES:
            raise ValueError(f"shape {describe(self.shapes[name])} has more than {MOST_AXES} axes")
        return Tensor.of(entry(name, *self.scope.indices, *axes), axes)

    def outer_of(self, tensor: Tensor) -> tuple[Index, ...]:
        """The bound indices that it depends on."""
        return tuple(i for i in self.scope.indices if any(i in free_indices(term.body) for term in tensor.terms))

    def define(self, name: str, tensor: Tensor) -> None:
        """Write `name = tensor`, a line of the user's own. A running total stays apart: its bar is not this one."""
        equation = self._equation(name, tensor)
        last = self.steps[-1] if self.steps else None
        copied = last and equation.terms == (Term(entry(last.name, *equation.indices)),) and last.shape == tensor.shape
        if last and copied and last.name in self.hidden and last.name not in last.reads:
            # The line is nothing but its last hidden step, as in C = inv(A).
            self.hidden.remove(last.name)
            del self.shapes[last.name], self.steps[-1]
            self._known.pop(replace(last, name=""), None)
            self.derivatives.update({key: name for key, step in self.derivatives.items() if step == last.name})
            self._write(replace(last, name=name))
        else:
            self._write(equation)

    def step(self, tensor: Tensor, reduce: Reduce = "sum") -> Tensor:
        """The same array, as the entries of a hidden step."""
        outer = self.outer_of(tensor)
        name = self._hide(self._equation("", Tensor(outer + tensor.axes, tensor.terms), reduce))
        return Tensor.of(entry(name, *outer, *tensor.axes), tensor.axes)

    def running_total(self, tensor: Tensor, along: Index) -> Tensor:
        """The cumulative sum, as a recurrence whose turn is `along`."""
        name, others = self.new_name(), (*self.outer_of(tensor), *(axis for axis in tensor.axes if axis != along))
        total = gathered((along, *others), (Term(entry(name, along - 1, *others)), *tensor.terms))
        self.add_hidden(self._equation(name, total))
        return Tensor.of(entry(name, along, *others), tensor.axes)

    def plain(self, tensor: Tensor) -> Tensor:
        """The same array, fit to be an operand of element-wise work."""
        small = tensor.is_plain and nodes_in(tensor.body) <= LARGEST_BODY
        return tensor if small or not isinstance(tensor.terms[0].body, sp.Expr) else self.step(tensor)

    def entries(self, tensor: Tensor) -> Tensor:
        """The same array, with a body that is a single entry."""
        return tensor if tensor.is_entry else self.step(tensor)

    def whole(self, tensor: Tensor) -> str:
        """The name of an array that is just this one. No index is free in it but its axes."""
        if tensor.is_plain and isinstance(tensor.body, sp.Indexed | Scalar):
            name, at = parts(tensor.body)
            if at == tensor.axes and self.shapes[name] == tensor.shape:
                return name
        return self._hide(self._equation("", tensor))

    def call(self, function: str, operands: Sequence[Tensor], shape: Shape) -> Tensor:
        """The bound indices that any operand depends on are further leading axes of all, with a loop's turn first."""
        outer = tuple(i for i in self.scope.indices if any(i in self.outer_of(tensor) for tensor in operands))
        reads = tuple(self.whole(Tensor(outer + tensor.axes, tensor.terms)) for tensor in operands)
        name, axes = self._hide(Call("", (*(i.size for i in outer), *shape), function, reads)), axes_for(shape)
        return Tensor.of(entry(name, *outer, *axes), axes)

    def mapped(self, function: Callable[..., sp.Expr], operands: Sequence[Tensor]) -> Tensor:
        """An element-wise function of the operands, broadcast together."""
        axes = axes_for(broadcast([operand.shape for operand in operands]))
        result = Tensor.of(function(*(self.plain(operand).spread(axes)[0].body for operand in operands)), axes)
        return self.step(result) if self.literal and has_domain(result.body) else result

    def _hide(self, unnamed: Step) -> str:
        """Equal hidden steps are one. A user's own name never stands in for one, as its bar would gain a path."""
        if unnamed not in self._known or self.literal:
            name = self._known[unnamed] = self.new_name()
            self.add_hidden(replace(unnamed, name=name))
        return self._known[unnamed]

    def add_hidden(self, step: Step) -> None:
        self._write(step)
        self.hidden.add(step.name)

    def new_name(self) -> str:
        self._count = next(n for n in count(self._count + 1) if f"t{n}" not in self.taken)
        return f"t{self._count}"

    def _write(self, step: Step) -> None:
        if len(self.steps) >= MOST_STEPS:
            raise ValueError(f"the equations take more than {MOST_STEPS} steps")
        if len(step.shape) > MOST_AXES:
            raise ValueError(f"shape {describe(step.shape)} has more than {MOST_AXES} axes")
        for size in step.shape:
            sizes.bounded(size)
        self.steps.append(step)
        self.shapes[step.name] = step.shape

    def _equation(self, name: str, tensor: Tensor, reduce: Reduce = "sum") -> Equation:
        """An equation with readable indices, chosen so that equal arrays give equal equations."""
        own = {letter_of(index) for term in tensor.terms for index in term.over}
        free = lettered(tensor.axes, (), own)
        terms = []
        for term in tensor.terms:
            bound = lettered(term.over, free)
            terms.append(Term(term.body.xreplace(dict(zip(tensor.axes + term.over, free + bound))), bound))
        return Equation(name, free, tuple(terms), reduce)
