"""Values for the named sizes that a program admits, and at which a wrong formula would show."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count

import numpy as np
import sympy as sp

from symgrad.ir.equations import Equation, Program, Size, Step, entries, free_indices, parts
from symgrad.ir.ranges import Within, demands
from symgrad.proof.grid import exactly, is_whole

_VALUES = (*range(2, 130), *range(130, 1100, 7), *(2**power + 1 for power in range(11, 21)))
_DRAWS = 30  # of sizes at which a formula's own demands are tested
_ROUNDS = 40  # of changing one size
_LARGEST_SHIFT = 60  # that a size is made to exceed


class Sizes:
    """`others` are further steps that will be run, for which each size is made large enough."""

    def __init__(self, program: Program, others: Sequence[Step], names: Iterable[Size]) -> None:
        self._program = program
        both = Program(program.inputs, (*program.steps, *others), ())
        equations = [step for step in both.steps if isinstance(step, Equation)]
        self.lengths = {size for shape in both.shapes.values() for size in shape}
        self.lengths |= {index.size for step in equations for term in step.terms for index in term.over}
        self.needs = [demand for demand in demands(program) if demand.free_symbols]
        self.names = sorted({*names, *sp.Tuple(*self.lengths, *self.needs).atoms(Size)}, key=str)
        self.wants = list(filter(is_least, demands(both))) if others else []
        # Along an axis of length 1 nothing can be turned round, and along a short one a shift may reach nothing.
        wishes = {size - 2 for size in self.lengths} | {room for step in equations for room in _rooms(step)}
        self.wishes = [sp.Ge(room, 0, evaluate=False) for room in sorted(wishes, key=str) if room.free_symbols]

    def unmet(self, further: Iterable[sp.Basic]) -> dict[sp.Basic, str]:
        """Those of a formula's own demands that the program's do not imply, each with sizes at which it fails."""
        new = [demand for demand in further if demand not in self.needs]
        alone, rng = Sizes(self._program, (), self.names), np.random.default_rng(0)
        return {
            demand: " and ".join(f"{name} = {sizes[name]}" for name in sorted(demand.free_symbols, key=str))
            for sizes in [alone.draw(rng) for _ in range(_DRAWS if new else 0)][::-1]
            for demand in new
            if not exactly(demand, sizes)
        }

    def draw(self, rng: np.random.Generator | None) -> dict[sp.Symbol, float]:
        """Where the program allows, they differ from each other and from the sizes that are numbers.

        With no `rng` they are the smallest such.
        """
        unused = (length for length in count(2) if length not in self.lengths)
        choices = [next(unused) for _ in range(len(self.names) + 2)]
        start = dict(zip(self.names, rng.permutation(choices).tolist() if rng else choices))
        for extra in (self.wants + self.wishes, self.wants, self.wishes, []):
            if (found := meeting(self.needs + extra, dict(start), rng)) is not None:
                return found
        # Such as N = 1, or sizes that only chance brings together.
        chance = np.random.default_rng(0)
        for _ in range(20):
            start = {name: int(chance.integers(1, 7)) for name in self.names}
            if (found := meeting(self.needs, start, chance, (1, *_VALUES))) is not None:
                return found
        raise ValueError(f"found no sizes for which {' and '.join(map(str, self.needs))}")


def is_least(demand: sp.Basic) -> bool:
    """Whether it asks only that one size be large enough."""
    names = demand.free_symbols
    return isinstance(demand, sp.Ge) and len(names) == 1 and bool(exactly(demand, dict.fromkeys(names, 10**9)))


def least_sizes(least: Sequence[sp.Basic]) -> Iterator[tuple[Size, int]]:
    """The least value of each size that such demands allow."""
    for name in sorted(sp.Tuple(*least).free_symbols, key=str):
        own = sp.And(*(demand for demand in least if demand.has(name)), evaluate=False)
        yield name, bisect_left(range(10**9), True, key=partial(_holds_at, own, name))


def _holds_at(demand: sp.Basic, name: Size, size: int) -> bool:
    return bool(exactly(demand, {name: size}))


def _rooms(step: Equation) -> Iterable[sp.Expr]:
    """Each is not negative if an index runs past a number that it is shifted by or compared with."""
    for term in step.terms:
        gaps = [place for node in entries(term.body) for place in parts(node)[1]]
        gaps += [node.args[0] - node.args[1] for node in term.body.atoms(sp.Rel, sp.KroneckerDelta)]
        gaps += [node.args[0] for node in term.body.atoms(Within)]
        for gap in filter(is_whole, gaps):
            shift = abs(gap.as_coeff_Add()[0])
            if 1 < shift <= _LARGEST_SHIFT and len(indices := free_indices(gap)) == 1:
                yield from (index.size - shift - 1 for index in indices)


def meeting(
    conditions: Sequence[sp.Basic], sizes: dict, rng: np.random.Generator | None, values: Sequence[int] = _VALUES
) -> dict[sp.Symbol, float] | None:
    """Change one size at a time, to mend a condition that fails and break as few others as can be."""

    def holds(condition: sp.Basic, change: dict) -> bool:
        try:
            return bool(exactly(condition, sizes | change))
        except ZeroDivisionError:
            return False

    for _ in range(_ROUNDS):
        failing = next((condition for condition in conditions if not holds(condition, {})), None)
        if failing is None:
            return sizes
        changes = []
        for name in sorted(failing.free_symbols, key=str):
            mends = ({name: value} for value in values if holds(failing, {name: value}))
            changes += [change for _, change in zip(range(6), mends)]
        if not changes:
            return None
        # Chance gives strides their remainders, and gets out of a circle.
        costs = [
            (sum(not holds(condition, change) for condition in conditions), value in sizes.values(), chance, value)
            for change in changes
            for value, chance in [(*change.values(), rng.random() if rng else 0)]
        ]
        sizes |= changes[costs.index(min(costs))]
    return None
