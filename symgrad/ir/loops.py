"""A loop is no step of its own, but steps that read one another in a cycle, as h[t] = tanh(a[t]) and a[t] = Uh[t − 1].

The first index of each is the loop's turn. It reads the earlier steps of the cycle at this turn or an earlier one, and
itself and the later steps only at an earlier one: t − 1, say, or t + 1 in a loop that runs backward. Before the first
turn every entry is 0. So the one reverse rule gives backpropagation through time, with no rule for loops.
A call in a loop has the turn as its first leading axis, and reads its operands at the same turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from symgrad.ir.equations import Equation, Step


@dataclass(frozen=True)
class Recurrence:
    """Steps that are worked out together, a turn at a time."""

    steps: tuple[Step, ...]
    backward: bool


def in_order(steps: Sequence[Step]) -> list[Step | Recurrence]:
    """The steps, each after all that it reads, with each cycle as one."""
    place = {step.name: n for n, step in enumerate(steps)}
    found: list[Step | Recurrence] = []
    start = end = 0
    for n, step in enumerate(steps):
        furthest = max((place.get(name, -1) for name in step.reads), default=-1)
        end = max(end, furthest)
        if n >= end:
            found += [step] if n == start and furthest < n else _untangled(steps[start : n + 1])
            start = n + 1
    return found


def _untangled(steps: Sequence[Step]) -> Iterator[Step | Recurrence]:
    reaches = {step.name: 0 for step in steps}  # a bit for each step that it reads, however indirectly
    bits, before = {step.name: 1 << n for n, step in enumerate(steps)}, None
    while reaches != before:
        before = dict(reaches)
        for step in steps:
            for name in reaches.keys() & step.reads:
                reaches[step.name] |= bits[name] | reaches[name]
    groups: dict[int, list[Step]] = {}
    for step in steps:
        groups.setdefault(reaches[step.name] | bits[step.name], []).append(step)
    for _, group in sorted(groups.items(), key=lambda item: item[0].bit_count()):
        if reaches[group[0].name] & bits[group[0].name]:
            yield Recurrence(tuple(group), _runs_backward(group))
        else:
            yield group[0]


def _runs_backward(steps: Sequence[Step]) -> bool:
    names = {step.name for step in steps}
    equations = (step for step in steps if isinstance(step, Equation))
    leads = (places[0] - step.indices[0] for step in equations for name, places in step.accesses if name in names)
    return any(lead.is_positive for lead in leads)


def in_turns(steps: Sequence[Step]) -> set[str]:
    """The names of the steps that are part of a cycle."""
    return {step.name for each in in_order(steps) if isinstance(each, Recurrence) for step in each.steps}
