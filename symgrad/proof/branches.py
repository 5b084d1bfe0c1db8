"""Points on both sides of each choice in some steps, wherever its threshold lies."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Equation, Index, Step, Term, arrays_in, needed
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.interpret import Interpreter

Arrays = dict[str, Array]

MOST_CHOICES = 8  # that are looked for, and as many again whose thresholds are closed in on
_DECADES = (*range(1, 13), 16, 24, 50, 100, 200)
_HALVINGS = 40
_OF_TWO = (primitives.Maximum, primitives.Minimum)
_OF_ONE = (primitives.Relu, primitives.Step, primitives.Sign, primitives.Abs)
CHOICES = (sp.Rel, *_OF_TWO, *_OF_ONE)


def has_ties(steps: Iterable[Step]) -> bool:
    """Whether entries that are equal can make a kink, by sharing a maximum or a minimum."""
    return any(isinstance(step, Equation) and step.reduce in ("max", "min") for step in steps)


def margins(steps: Iterable[Step], whole: Collection[str] = ()) -> list[Equation]:
    """For each choice, an array that is positive on one side of it and negative on the other.

    A condition on indices, or on the inputs that hold `whole` numbers, is no choice: no scaling would move it.
    """
    found: dict[sp.Expr, None] = {}
    for term in (term for step in steps if isinstance(step, Equation) for term in step.terms):
        for node in sp.preorder_traversal(term.body):
            if isinstance(node, (sp.Gt, sp.Ge, sp.Lt, sp.Le, *_OF_TWO)):
                found[node.args[0] - node.args[1]] = None
            elif isinstance(node, _OF_ONE):
                found[node.args[0]] = None
    return [
        Equation(f"_margin{n}", tuple(sorted(body.atoms(Index), key=str)), (Term(body),))
        for n, body in enumerate(found)
        if any(name not in whole for name in arrays_in(body))
    ]


class Branches:
    """Notes which sides of each choice the points have reached, and looks for more."""

    def __init__(self, steps: Sequence[Step], whole: Collection[str] = ()) -> None:
        self.steps, self.margins = steps, margins(steps, whole)
        self.reached: set[tuple[str, int]] = set()

    def note(self, symbols: Mapping[sp.Symbol, float], arrays: Arrays) -> None:
        if self.unreached:
            values = Interpreter(Floats(), symbols).run((*self.steps, *self.margins), arrays)
            sides = ((margin.name, side) for margin in self.margins for side in (1, -1))
            self.reached.update((name, side) for name, side in sides if (side * values[name] > 0).any())

    @property
    def unreached(self) -> list[Equation]:
        return [margin for margin in self.margins if not {(margin.name, 1), (margin.name, -1)} <= self.reached]

    def search(
        self, symbols: Mapping[sp.Symbol, float], start: Arrays, admitted: Callable[[str, Array], Array], every: bool
    ) -> Iterator[Arrays]:
        """Points just either side of a threshold, and further past it: for `every` choice, or the unreached ones."""
        for margin in dict.fromkeys([*self.unreached[:MOST_CHOICES], *self.margins[: MOST_CHOICES * every]]):
            read = needed((*self.steps, margin), [margin.name])
            steps = [step for step in (*self.steps, margin) if step.name in read]

            def value(arrays: Arrays, steps: list[Step] = steps) -> Array:
                return Interpreter(Floats(), symbols).run(steps, arrays)[steps[-1].name]

            with np.errstate(all="ignore"):
                found = list(islice(_crossings(value, start, sorted(read & start.keys()), admitted), 6))
            yield from found


def _crossings(
    value: Callable[[Arrays], Array], start: Arrays, names: list[str], admitted: Callable[[str, Array], Array]
) -> Iterator[Arrays]:
    """Scale the inputs, together and then singly, until an entry changes sign. Then halve the way back."""
    first = np.sign(value(start))

    def crossed(arrays: Arrays) -> bool:
        return bool((np.sign(value(arrays)) * first < 0).any())

    for group in [names, *([name] for name in names[:4] if len(names) > 1)]:
        for size in (abs, lambda x: -abs(x), lambda x: x):
            scales = (10.0 ** (way * decade) for decade in (0, *_DECADES) for way in (1, -1))
            tried = (start | {name: admitted(name, size(start[name]) * scale) for name in group} for scale in scales)
            if far := next(filter(crossed, tried), None):
                low, high = 0.0, 1.0
                for _ in range(_HALVINGS):
                    middle = (low + high) / 2
                    low, high = (low, middle) if crossed(_between(start, far, middle)) else (middle, high)
                yield from (far, _between(start, far, high * (1 + 1e-7)), _between(start, far, low * (1 - 1e-7)))


def _between(start: Arrays, end: Arrays, share: float) -> Arrays:
    return {name: np.asarray(start[name] + share * (end[name] - start[name])) for name in start}
