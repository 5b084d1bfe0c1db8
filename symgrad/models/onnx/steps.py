"""A program's steps in order, with each cycle of them as one Loop."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.calculus.shortcuts import with_shortcuts
from symgrad.calculus.spellings import wild
from symgrad.ir.equations import Equation, Index, Step, needed
from symgrad.ir.loops import Recurrence, in_order
from symgrad.ir.rewriting import only_needed
from symgrad.models.onnx.entries import axes_of
from symgrad.models.onnx.nodes import Nodes
from symgrad.models.onnx.scalars import Scalars
from symgrad.models.onnx.sums import Sums
from symgrad.models.onnx.tensors import ROW, Axes, Tensor, Tensors
from symgrad.plan.logsumexp import without_logsumexp


def forward(nodes: Nodes, learner: Learner, x: str, parameters: Mapping[str, np.ndarray]) -> str:
    """The prediction f, shaped, for the flat rows x. Dropout is off, and noise is 0."""
    stable = without_logsumexp(only_needed(with_shortcuts(learner.row).steps, ["f"]))
    steps = only_needed(learner.with_draws(stable, training=False), ["f"])
    tensors, shapes = Tensors(nodes, x), learner.row.shapes
    read = sorted(needed(steps, ["f"]) & parameters.keys())
    given = {name: Tensor(nodes.constant(parameters[name], name=name), axes_of(shapes[name])) for name in read}
    given["x"] = tensors.ungrouped(x, [(ROW,), axes_of(shapes["x"])])
    f = _Steps(tensors, given, steps).arrays["f"]
    if ROW not in f.axes:
        raise ValueError("the network's prediction does not depend on its inputs")
    return tensors.arranged(f, (ROW, *axes_of(shapes["f"])))


class _Steps:
    def __init__(self, tensors: Tensors, given: Mapping[str, Tensor], steps: Sequence[Step]) -> None:
        self.tensors, self.nodes, self.scalars = tensors, tensors.nodes, Scalars(tensors)
        self.arrays = self.scalars.arrays
        self.arrays.update(given)
        shapes = {name: tuple(axis.size for axis in each.axes if axis != ROW) for name, each in given.items()}
        risky = {s.name for s in steps if isinstance(s, Equation) and any(wild(term.body) for term in s.terms)}
        self.sums = Sums(self.scalars, shapes | {step.name: step.shape for step in steps}, risky)
        for each in in_order(steps):
            if isinstance(each, Recurrence):
                self._loop(each, {name for step in steps if step not in each.steps for name in step.reads})
            else:
                assert isinstance(each, Equation)
                self.arrays[each.name] = self._stored(self._value(each, each.indices), each.indices)

    def _value(self, step: Equation, free: Axes) -> Tensor:
        return self.scalars.value(sp.Add(*(self.sums.body(term, step.reduce, free) for term in step.terms)))

    def _stored(self, value: Tensor, indices: Axes) -> Tensor:
        own = axes_of(index.size for index in indices)
        return self.tensors.filled(value, indices).renamed(dict(zip(indices, own)))

    def _loop(self, cycle: Recurrence, read_later: Collection[str]) -> None:
        tensors, nodes, recent = self.tensors, self.nodes, self.scalars.recent
        equations = cast("Sequence[Equation]", cycle.steps)
        turn, count = Index("#turn", equations[0].indices[0].size), nodes.carried()
        last = int(turn.size) - 1
        tensors.turn = turn, nodes.add("Sub", nodes.whole(last), count) if cycle.backward else count
        steps = [_with_turn(step, turn) for step in equations]
        outer = {name for step in steps for name in step.reads if name in self.arrays}
        rows = (ROW,) * any(map(self.scalars.is_per_row, outer))
        axes = {step.name: (*rows, *axes_of(step.shape[1:])) for step in steps}
        earlier = _reach(steps, turn)
        recent.update({(name, back): Tensor(nodes.carried(), axes[name]) for name, back in earlier})
        for step in steps:
            value = tensors.at_turn(self._value(step, step.indices[1:]))
            recent[step.name, 0] = self._stored(tensors.filled(value, rows), step.indices[1:])

        def laid(name: str, back: int) -> str:
            return tensors.arranged(recent[name, back], axes[name])

        zeros = {name: tensors.filled(tensors.number(0), axes[name]).name for name, _ in earlier}
        states = [(zeros[name], laid(name, back), laid(name, back - 1)) for name, back in earlier]
        kept = [step for step in steps if step.name in read_later]
        results = nodes.loop(last + 1, count, states, [laid(step.name, 0) for step in kept])
        tensors.turn = None
        recent.clear()
        self.scalars.known.clear()
        for step, name in zip(kept, results):
            value = Tensor(name, (turn, *rows, *step.indices[1:]))
            value = tensors.sliced(value, turn, turn, last, -1) if cycle.backward else value
            self.arrays[step.name] = self._stored(value, step.indices)


def _with_turn(step: Equation, turn: Index) -> Equation:
    return replace(step.mapped(lambda body: body.xreplace({step.indices[0]: turn})), indices=(turn, *step.indices[1:]))


def _reach(steps: Sequence[Equation], turn: Index) -> list[tuple[str, int]]:
    """The earlier values that a loop must carry: each by its name, and how many turns ago it was made."""
    furthest = dict.fromkeys((step.name for step in steps), 0)
    for name, places in (read for step in steps for read in step.accesses):
        if name in furthest:
            furthest[name] = max(furthest[name], abs(int(places[0] - turn)))
    return [(name, back) for name, most in furthest.items() for back in range(1, most + 1)]
