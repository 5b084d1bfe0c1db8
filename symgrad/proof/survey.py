"""What a program's steps say about where to test it: its sizes, its constants, and how much work one run is."""

import math
from collections.abc import Iterable, Iterator

import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Call, Equation, Index, Program, Setting, Size, Step, entries, free_indices
from symgrad.ir.ranges import Within, is_plain, look_ups
from symgrad.proof.arithmetic import Digits, Floats
from symgrad.proof.branches import CHOICES
from symgrad.proof.grid import Symbols, lengths, scattered
from symgrad.proof.sizes import Sizes

MOST_PRECISE_WORK = 8_000  # multiplications in one run; beyond this, float64
SWEEPS = 25  # matrix products that each of these functions is worth
_ITERATED = ("eig", "svd", "expm")


class Survey:
    """`others` are further steps that will be run with the `program`. The inputs in `whole` are looked up with."""

    def __init__(self, program: Program, learner: Learner | None = None, others: Iterable[Step] = ()) -> None:
        others = tuple(others)
        self._inputs, self._steps = program.inputs, (*program.steps, *others)
        self.look_ups = look_ups(program)
        self.whole = {look_up.name for look_up in self.look_ups}
        self._bodies = [term.body for step in self._equations() for term in step.terms]
        penalties = [value for p in learner.parameters for value in (p.ridge, p.lasso)] if learner else []
        everything = sp.Tuple(*self._bodies, *penalties)
        self.sizes = Sizes(program, others, everything.atoms(Size))
        self.settings = sorted(everything.atoms(Setting), key=str)
        shapes = self._shapes = program.shapes | {step.name: step.shape for step in others}
        factors = [factor for _, factors in self._terms() for factor in factors]
        self._tables = [*program.inputs.values(), *(step.shape for step in self._steps)]
        self._tables += [
            tuple(i.size for i in free_indices(part))
            for part in factors
            if not (isinstance(part, sp.Indexed) and is_plain(part, shapes))
        ]
        # The formulas' own constants say at which scales something happens: thresholds, saturation, small terms.
        self.constants = _magnitudes(self._bodies)
        self.thresholds = _magnitudes(node for body in self._bodies for node in body.atoms(*CHOICES) if entries(node))

    def entries(self, symbols: Symbols) -> int:
        """How many numbers the interpreter makes in one run."""
        return sum(math.prod(lengths(shape, symbols)) for shape in self._tables)

    def arithmetic_at(self, symbols: Symbols) -> Floats:
        """Many digits where the program is small enough, and more the further apart its constants are."""
        spaces = [tuple(index.size for index in indices) for indices, _ in self._terms()]
        spaces += [(*shape, *shape[:1]) for shape in self._inputs.values() if len(set(shape)) < len(shape)]
        iterated = (s.reads[0] for s in self._steps if isinstance(s, Call) and s.function.startswith(_ITERATED))
        spaces += [(sp.S(SWEEPS), *self._shapes[name], self._shapes[name][-1]) for name in iterated]
        if sum(math.prod(lengths(space, symbols)) for space in spaces) > MOST_PRECISE_WORK:
            return Floats()
        numbers = {number for body in self._bodies for number in _constants(body) if number.is_Rational and number != 0}
        spread = sum(math.log10(max(abs(number.p), number.q)) for number in numbers)
        return Digits(60 + min(3 * round(spread), 1500))

    def _equations(self) -> list[Equation]:
        return [step for step in self._steps if isinstance(step, Equation)]

    def _terms(self) -> Iterator[tuple[list[Index], tuple[sp.Expr, ...]]]:
        """The indices that each term is worked out over, and its factors. A scatter has no table over its own axis."""
        for step in self._equations():
            for term in step.terms:
                places, factors = scattered(term, step.indices)
                yield [index for index in (*step.indices, *term.over) if index not in places], factors


def _magnitudes(bodies: Iterable[sp.Basic]) -> list[float]:
    numbers = {abs(number) for body in bodies for number in _constants(body)}
    return sorted(float(number) for number in numbers if 1e-300 < number < 1e300)


def _constants(body: sp.Basic) -> Iterator[sp.Expr]:
    if body.is_Number or (getattr(body, "is_number", False) and body.is_real):  # such as exp(5)
        yield body
    if not (
        isinstance(body, sp.Indexed | Index | sp.KroneckerDelta | Within) or (body.is_Relational and not entries(body))
    ):
        for argument in body.args:
            yield from _constants(argument)
