"""Points at which to test: sizes that differ, entries of both signs and many scales, inside the cost's domain."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, product

import numpy as np
import sympy as sp

from symgrad.calculus import primitives
from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Equation, Index, Program, Setting, Size, Step, entries, needed, parts
from symgrad.proof.arithmetic import Array, Digits, Floats
from symgrad.proof.branches import Branches
from symgrad.proof.interpret import Interpreter

MOST_ENTRIES = 50_000_000
MOST_PRECISE_WORK = 8_000  # multiplications in one run; beyond this, float64
SEARCH = 200  # changes tried to bring one point into the domain
ORDINARY = (1.0, 1.0, 3.0, 0.3)
_CHOICES = (sp.Rel, primitives.Relu, primitives.Step, primitives.Abs, primitives.Maximum, primitives.Minimum)


@dataclass(frozen=True)
class Point:
    """A value for each size, setting and input. At a point that is not `ordinary`, float64 may overflow."""

    symbols: dict[sp.Symbol, float]
    arrays: dict[str, Array]
    ordinary: bool = True

    def shape(self, sizes: Iterable[sp.Expr]) -> tuple[int, ...]:
        return tuple(int(size.subs(self.symbols)) for size in sizes)


class Sampler:
    """Draws seeded points at which `program` has a finite cost. `others` are further steps that will be run there."""

    def __init__(self, program: Program, learner: Learner | None = None, others: Iterable[Step] = ()) -> None:
        read = needed(program.steps, [program.steps[-1].name])
        self.program = replace(program, steps=tuple(step for step in program.steps if step.name in read))
        self.learner = learner
        self.rng = np.random.default_rng(0)
        self._steps = (*program.steps, *others)
        self.branches = Branches(self.program.steps)
        terms = [term for step in self._steps if isinstance(step, Equation) for term in step.terms]
        self._bodies = [term.body for term in terms]
        self._lengths = {size for shape in program.shapes.values() for size in shape}
        self._lengths |= {index.size for term in terms for index in term.over}
        factors = [part for body in self._bodies for part in sp.Mul.make_args(body) if not isinstance(part, sp.Indexed)]
        self._tables = [*program.inputs.values(), *(step.shape for step in self._steps)]
        self._tables += [tuple(i.size for i in part.atoms(Index)) for part in factors]
        # The formulas' own constants say at which scales something happens: thresholds, saturation, small terms.
        self.constants = _magnitudes(self._bodies)
        self._thresholds = _magnitudes(node for body in self._bodies for node in body.atoms(*_CHOICES))

    def arithmetic(self) -> Floats:
        """Many digits where the program is small enough, and more the further apart its constants are."""
        point = Point(self.symbols(), {})
        spaces = [(*step.shape, *(i.size for i in term.over)) for step in self._equations() for term in step.terms]
        spaces += [(*shape, *shape[:1]) for shape in self.program.inputs.values() if len(set(shape)) < len(shape)]
        if sum(math.prod(point.shape(space)) for space in spaces) > MOST_PRECISE_WORK:
            return Floats()
        numbers = {number for body in self._bodies for number in _constants(body) if number.is_Rational and number != 0}
        spread = sum(math.log10(max(abs(number.p), number.q)) for number in numbers)
        return Digits(60 + min(3 * round(spread), 1500))

    def points(self, mixed: int = 2, choices: Sequence[Step] | None = None) -> Iterator[Point]:
        """Drawn points, and then some that were sought, to take the branches of the cost or of these `choices`."""
        self.branches = Branches(self.program.steps if choices is None else choices)
        start = None
        for point in self._drawn(mixed):
            start = start or point
            self.branches.note(point.symbols, point.arrays)
            yield point
        if start:
            every = choices is not None and self.arithmetic().digits > Floats.digits
            for arrays in self.branches.search(start.symbols, start.arrays, self._movable(start), every):
                if self._shares(point := Point(start.symbols, arrays, False))[-1] == 1:
                    self.branches.note(point.symbols, arrays)
                    yield point

    def _movable(self, start: Point) -> Callable[[str, Array], Array]:
        """Masks and restricted targets stay as they are."""
        fixed = {mask.name for mask in self.learner.masks} if self.learner else set()
        fixed |= {"y"} if self.learner and self.learner.target != "real" else set()
        return lambda name, values: start.arrays[name] if name in fixed else np.asarray(values)

    def _drawn(self, mixed: int) -> Iterator[Point]:
        """Ordinary points first, then some at each scale that might show more, and `mixed` at several at once."""
        far = [value for c in self.constants if not 0.1 <= c <= 2 for value in (c, 1 / c)]
        far = [10.0, 0.03, *self.rng.permutation(far)[:12]]
        plans = [(scale,) for scale in (*ORDINARY, *far)] + [ORDINARY] + [(1.0, *far)] * mixed
        misses = 0
        for scales in plans:
            if point := self.point(scales):
                yield point
            elif (misses := misses + 1) > len(ORDINARY):
                return
        # A branch may be taken only in a narrow band, so try just either side of each threshold.
        for threshold, sign, side in product(self._thresholds[:6], (1, -1), (1, -1)):
            if point := self.point((threshold * sign,), side=side):
                yield point

    def point(
        self, scales: tuple[float, ...] = (1.0,), symbols: dict[sp.Symbol, float] | None = None, *, side: int = 0
    ) -> Point | None:
        """A point with each input at one of the scales, or None if none was found in the domain.

        With `side` 1 or −1, half of the entries are just above or below the scale itself.
        """
        point = Point(symbols or self.symbols(), {}, max(scales) <= 1 and min(scales) >= 0.1 and not side)
        if sum(math.prod(point.shape(shape)) for shape in self._tables) > MOST_ENTRIES:
            raise ValueError(f"too large to test: over {MOST_ENTRIES:,} entries. Give the sizes as names instead")
        for name, sizes in self.program.inputs.items():
            shape = point.shape(sizes)
            scale = self.rng.choice(scales)
            values = self.signed(shape) * scale
            if side:
                near = scale * (1 + side * 10 ** self.rng.uniform(-7, -2, shape))
                values = np.where(self.rng.permutation(near.size).reshape(shape) % 2, values, near)
            point.arrays[name] = self.admitted(name, values)
        if self.inside(point):
            return point
        # The cost can be finite though an entry that it passes over is not. Such a point reaches more branches.
        partial = replace(point, arrays=dict(point.arrays)) if self._shares(point)[-1] == 1 else None
        if partial and self.rng.random() < 0.4:
            return partial
        return point if self._repair(point) else partial

    def symbols(self, *, smallest: bool = False) -> dict[sp.Symbol, float]:
        """Named sizes are above 1, and differ from each other and from the sizes that are numbers."""
        penalties = [value for p in self.learner.parameters for value in (p.ridge, p.lasso)] if self.learner else []
        everything = sp.Tuple(*self._lengths, *self._bodies, *penalties)
        names = sorted(everything.atoms(Size), key=str)
        fixed = [i for body in self._bodies for node in entries(body) for i in parts(node)[1] if i.is_Integer]
        least = max([2, *(abs(int(index)) + 1 for index in fixed)])
        unused = (length for length in count(least) if length not in self._lengths)
        choices = [next(unused) for _ in range(len(names) + 2)]
        symbols: dict[sp.Symbol, float] = dict(
            zip(names, choices if smallest else self.rng.permutation(choices).tolist())
        )
        for setting in sorted(everything.atoms(Setting), key=str):
            symbols[setting] = 0.5 if smallest else self.rng.uniform(0.1, 0.4)
        return symbols

    def signed(self, shape: tuple[int, ...]) -> Array:
        """Entries away from 0, where most kinks are; smaller in a wide matrix, so that products do not saturate."""
        values = self.rng.uniform(-1.6, 1.6, shape)
        return (values + np.copysign(0.2, values)) / (max(1, math.sqrt(shape[-1] / 2)) if len(shape) > 1 else 1)

    def admitted(self, name: str, values: Array) -> Array:
        """`values`, unless the input is a mask or a target that the loss restricts."""
        if self.learner is None:
            return np.asarray(values)
        shape = np.shape(values)
        if any(mask.name == name for mask in self.learner.masks):
            kept = np.ones(math.prod(shape))
            kept[: (kept.size + 1) // 3] = 0
            return self.rng.permutation(kept).reshape(shape)
        if name != "y" or self.learner.target == "real":
            return np.asarray(values)
        if self.learner.target == "classes":
            # Whole numbers over a power of two sum to exactly 1.
            return self.rng.multinomial(1024, self.rng.dirichlet(np.ones(shape))) / 1024
        return self.rng.uniform(0, 1, shape) if self.learner.target == "unit" else np.abs(values)

    def another_row(self, point: Point) -> Point:
        """A point with the same parameters and another example, or the same example if no other is in the domain."""
        data = [name for name in point.arrays if name not in self.program.wrt]
        for turn in range(8):
            new = {}
            for name in data:
                factor = self.signed(point.arrays[name].shape)
                new[name] = self.admitted(name, point.arrays[name] * (factor if turn < 2 else 1 + factor / 2**turn))
            if self.inside(row := replace(point, arrays=point.arrays | new)):
                return row
        return point

    def inside(self, point: Point) -> bool:
        return self._progress(point)[0] == len(self.program.steps)

    def _equations(self) -> list[Equation]:
        return [step for step in self._steps if isinstance(step, Equation)]

    def _near_constants(self, shape: tuple[int, ...]) -> Array:
        centres = self.rng.choice([1.0, *self.constants], shape) * self.rng.choice([-1, 1], shape)
        return centres * (1 + self.signed(shape) * 10 ** self.rng.uniform(-4, -1, shape))

    def _shares(self, point: Point) -> list[float]:
        """The share of each step's entries that are finite."""
        values = Interpreter(Floats(), point.symbols).run(self.program.steps, point.arrays)
        return [float(np.isfinite(values[step.name]).mean()) for step in self.program.steps]

    def _progress(self, point: Point) -> tuple[int, float]:
        """The place of the first step that is not finite, and the share of it that is."""
        shares = self._shares(point)
        return next((pair for pair in enumerate(shares) if pair[1] < 1), (len(shares), 1.0))

    def _repair(self, point: Point) -> bool:
        """Redraw inputs until every step is finite, keeping each change that does no harm."""
        best = self._progress(point)
        changed: set[str] = set()
        for _ in range(SEARCH):
            if best[0] == len(self.program.steps):
                self._loosen(point, sorted(changed))
                return True
            suspects = sorted(needed(self.program.steps, [self.program.steps[best[0]].name]) & point.arrays.keys())
            if not suspects:
                return False
            names = [name for name in suspects if self.rng.random() < 0.5] or [str(self.rng.choice(suspects))]
            style = int(self.rng.integers(7))
            new = {name: self.admitted(name, self._redrawn(point.arrays[name], style)) for name in names}
            if (progress := self._progress(Point(point.symbols, point.arrays | new))) >= best:
                best = progress
                point.arrays.update(new)
                changed.update(new)
        return False

    def _redrawn(self, old: Array, style: int) -> Array:
        new = self.signed(old.shape)
        scale = self.rng.choice([1, 1, 0.3, 0.01, 10, self.rng.choice([1, *self.constants]) * 6])
        if style < 2 and old.ndim == 2 and len(set(old.shape)) == 1:
            # Not symmetric, but its symmetric part is positive definite.
            return new + (np.abs(new).sum(0) + np.abs(new).sum(1)) * np.eye(len(new))
        if style < 4:
            return np.abs(new) * scale
        if style == 4:
            return new * scale if self.rng.random() < 0.5 else -np.abs(new) * scale
        if style == 5:
            centre = self.rng.choice([1, *self.constants]) * self.rng.choice([-1, 1, 1])
            return centre * (1 + np.abs(new) * self.rng.choice([-0.3, -0.01, 0.01, 0.3]))
        return np.where(self.rng.random(old.shape) < 0.3, self._near_constants(old.shape), old)

    def _loosen(self, point: Point, names: list[str]) -> None:
        """Turn signs back where the domain allows: a wrong formula can be right for all positive entries."""
        for name in names:
            old = point.arrays[name]
            flips = [self.rng.choice([-1, 1], old.shape)]
            flips += [np.where(np.arange(old.size) == spot, -1, 1) for spot in self.rng.permutation(old.size)[:4]]
            for flip in flips:
                new = {name: self.admitted(name, point.arrays[name] * np.reshape(flip, old.shape))}
                if self.inside(Point(point.symbols, point.arrays | new)):
                    point.arrays.update(new)


def _magnitudes(bodies: Iterable[sp.Basic]) -> list[float]:
    numbers = {abs(number) for body in bodies for number in _constants(body)}
    return sorted(float(number) for number in numbers if 1e-300 < number < 1e300)


def _constants(body: sp.Basic) -> Iterator[sp.Expr]:
    if body.is_Number or (getattr(body, "is_number", False) and body.is_real):  # such as exp(5)
        yield body
    if not isinstance(body, sp.Indexed | Index):
        for argument in body.args:
            yield from _constants(argument)
