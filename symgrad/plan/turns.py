"""A recurrence's steps carry its turn as a marked index, which no pass sums over, tiles or runs across a vector."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entries, entry, parts, reached
from symgrad.ir.loops import Recurrence, in_order
from symgrad.ir.rewriting import Names, substituted
from symgrad.plan.calls import stacked

_FORWARD, _BACKWARD = "#turn", "#back"


def is_turn(index: sp.Basic) -> bool:
    return isinstance(index, Index) and index.name.startswith((_FORWARD, _BACKWARD))


def runs_backward(turn: Index) -> bool:
    return turn.name.startswith(_BACKWARD)


def turn_of(step: Step) -> Index | None:
    return next(filter(is_turn, getattr(step, "indices", ())), None)


def marked(steps: Sequence[Step], names: Names | None = None, inputs: Mapping[str, Shape] = {}) -> list[Step]:
    """The steps in the order of their work. Given `names`, a sum that needs no earlier turn is done before the loop."""
    found: list[Step] = []
    shapes = {**inputs, **{step.name: step.shape for step in steps}}
    for number, each in enumerate(in_order(steps)):
        if not isinstance(each, Recurrence):
            found.append(each)
            continue
        turn = Index(f"{_BACKWARD if each.backward else _FORWARD}{number}", each.steps[0].shape[0])
        cycle = {step.name for step in each.steps}
        inside: list[Step] = []
        if turn.size == 1:
            found += [step if isinstance(step, Call) else _only_turn(step, cycle) for step in each.steps]
            continue
        for step in each.steps:
            if isinstance(step, Call):
                inside.append(stacked(step, shapes, turn))
                continue
            free = [t for t in step.terms if t.over and cycle.isdisjoint(parts(e)[0] for e in entries(t.body))]
            if names and free:
                found.append(replace(step, name=names.part(step.name, "driven"), terms=tuple(free)))
                rest = (term for term in step.terms if term not in free)
                step = replace(step, terms=(*rest, Term(entry(found[-1].name, *step.indices))))
            first, *others = step.indices
            step = step.mapped(lambda body: body.xreplace({first: turn}))  # noqa: B023
            inside.append(replace(step, indices=(turn, *others)))
        found += inside
    return found


def _only_turn(step: Equation, cycle: Container[str]) -> Equation:
    """A loop of one turn has no earlier one to read."""
    step = step.mapped(lambda body: body.xreplace({step.indices[0]: sp.S.Zero}))
    return substituted(step, cycle, lambda name, at: entry(name, *at) if at[0] == 0 else sp.S.Zero)


def runs(operations: Sequence[Step]) -> Iterator[tuple[Index | None, list[Step]]]:
    """Each loop's turn with its operations, and the operations between loops. What has no turn moves out of a loop."""
    waiting = list(operations)
    while waiting:
        start = next((n for n, each in enumerate(waiting) if turn_of(each)), len(waiting))
        turn = turn_of(waiting[start]) if waiting[start:] else None
        end = max((n + 1 for n, each in enumerate(waiting) if turn and turn_of(each) == turn), default=start)
        inside = [each for each in waiting[start:end] if turn_of(each) == turn]
        others = [each for each in waiting[start:end] if turn_of(each) != turn]
        late = reached(others, [each.name for each in inside])
        before = waiting[:start] + [each for each in others if each.name not in late]
        yield from ((index, run) for index, run in ((None, before), (turn, inside)) if run)
        waiting = [each for each in others if each.name in late] + waiting[end:]
