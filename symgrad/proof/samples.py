"""Points at which to test: sizes that differ, entries of both signs and many scales, inside the cost's domain."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sympy as sp

from symgrad.calculus import primitives
from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Call, Equation, Index, Program, Setting, Size, Step, entries, free_indices, needed
from symgrad.ir.properties import having, made
from symgrad.ir.ranges import LookUp, Within, is_plain, look_ups
from symgrad.proof.arithmetic import Array, Digits, Floats
from symgrad.proof.branches import Branches, has_ties
from symgrad.proof.grid import exactly, lengths, scattered
from symgrad.proof.interpret import Interpreter
from symgrad.proof.sizes import Sizes

MOST_ENTRIES = 50_000_000
MOST_PRECISE_WORK = 8_000  # multiplications in one run; beyond this, float64
SWEEPS = 25  # matrix products that each of these functions is worth
_ITERATED = ("eig", "svd", "expm")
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
        return lengths(tuple(sizes), self.symbols)


class Sampler:
    """Draws seeded points at which `program` has a finite cost. `others` are further steps that will be run there."""

    def __init__(self, program: Program, learner: Learner | None = None, others: Iterable[Step] = ()) -> None:
        read = needed(program.steps, [program.steps[-1].name])
        self.program = replace(program, steps=tuple(step for step in program.steps if step.name in read))
        self.learner = learner
        self.rng = np.random.default_rng(0)
        others = tuple(others)
        self._steps = (*program.steps, *others)
        self._look_ups = look_ups(program)
        self.whole = {look_up.name for look_up in self._look_ups}
        self.branches = Branches(self.program.steps, self.whole)
        self._bodies = [term.body for step in self._equations() for term in step.terms]
        penalties = [value for p in learner.parameters for value in (p.ridge, p.lasso)] if learner else []
        everything = sp.Tuple(*self._bodies, *penalties)
        self.sizes = Sizes(program, others, everything.atoms(Size))
        self._settings = sorted(everything.atoms(Setting), key=str)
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
        self._thresholds = _magnitudes(node for body in self._bodies for node in body.atoms(*_CHOICES) if entries(node))

    def arithmetic(self) -> Floats:
        """Many digits where the program is small enough, and more the further apart its constants are."""
        point = Point(self.symbols(), {})
        spaces = [tuple(index.size for index in indices) for indices, _ in self._terms()]
        spaces += [(*shape, *shape[:1]) for shape in self.program.inputs.values() if len(set(shape)) < len(shape)]
        iterated = (s.reads[0] for s in self._steps if isinstance(s, Call) and s.function.startswith(_ITERATED))
        spaces += [(sp.S(SWEEPS), *self._shapes[name], self._shapes[name][-1]) for name in iterated]
        if sum(math.prod(point.shape(space)) for space in spaces) > MOST_PRECISE_WORK:
            return Floats()
        numbers = {number for body in self._bodies for number in _constants(body) if number.is_Rational and number != 0}
        spread = sum(math.log10(max(abs(number.p), number.q)) for number in numbers)
        return Digits(60 + min(3 * round(spread), 1500))

    def points(self, mixed: int = 2, choices: Sequence[Step] | None = None) -> Iterator[Point]:
        """Drawn points, and then some that were sought, to take the branches of the cost or of these `choices`."""
        self.branches = Branches(self.program.steps if choices is None else choices, self.whole)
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

    def tied(self) -> Iterator[Point]:
        """If anything takes a maximum or a minimum, points at which each input repeats one or two values."""
        for point in filter(None, (self.point() for _ in range(2 * has_ties(self.program.steps)))):
            for name in (name for name in self.program.wrt if name in point.arrays):
                values = point.arrays[name]
                choices = self.rng.permutation(values.size) % (2 if values.size > 3 else 1)
                repeated = np.reshape(values.flat[choices], values.shape)
                point.arrays[name] = with_property(self.program.properties.get(name), repeated)
            # A spread of 0, say, may leave a formula undefined.
            if self.inside(point):
                yield replace(point, ordinary=False)

    def _movable(self, start: Point) -> Callable[[str, Array], Array]:
        """Masks, whole numbers, probabilities and restricted targets stay as they are."""
        fixed = self.whole | ({mask.name for mask in self.learner.masks} if self.learner else set())
        fixed |= having(self.program.properties, "probabilities")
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
        if self.entries(point) > MOST_ENTRIES:
            raise ValueError(f"too large to test: over {MOST_ENTRIES:,} entries. Give the sizes as names instead")
        for name, sizes in self.program.inputs.items():
            shape = point.shape(sizes)
            scale = self.rng.choice(scales)
            values = self.signed(shape, name) * scale
            if side:
                near = scale * (1 + side * 10 ** self.rng.uniform(-7, -2, shape))
                values = np.where(self.rng.permutation(near.size).reshape(shape) % 2, values, near)
            point.arrays[name] = self.admitted(name, values, point)
        if self.inside(point):
            return point
        # The cost can be finite though an entry that it passes over is not. Such a point reaches more branches.
        partial = replace(point, arrays=dict(point.arrays)) if self._shares(point)[-1] == 1 else None
        if partial and self.rng.random() < 0.4:
            return partial
        return point if self._repair(point) else partial

    def entries(self, point: Point) -> int:
        """How many numbers the interpreter makes in one run."""
        return sum(math.prod(point.shape(shape)) for shape in self._tables)

    def symbols(self, *, smallest: bool = False) -> dict[sp.Symbol, float]:
        """A value for each named size and setting."""
        sizes = self.sizes.draw(None if smallest else self.rng)
        return sizes | {setting: 0.5 if smallest else self.rng.uniform(0.1, 0.4) for setting in self._settings}

    def signed(self, shape: tuple[int, ...], name: str = "") -> Array:
        """Entries away from 0, where most kinks are; smaller in a wide matrix, so that products do not saturate."""
        values = self.rng.uniform(-1.6, 1.6, shape)
        width = math.prod(shape[1:] if self.learner and name in self.program.wrt else shape[1:][-1:])
        return (values + np.copysign(0.2, values)) / max(1, math.sqrt(width / 2))

    def admitted(self, name: str, values: Array, point: Point) -> Array:
        """`values`, unless the input is looked up with, has a property, or is a mask or a restricted target."""
        if name in self.whole:
            return self._with_whole_numbers(name, values, point)
        if self.learner is None or name in self.program.properties:
            return with_property(self.program.properties.get(name), values)
        shape = np.shape(values)
        if any(mask.name == name for mask in self.learner.masks):
            kept = np.ones(math.prod(shape))
            kept[: (kept.size + 1) // 3] = 0
            return self.rng.permutation(kept).reshape(shape)
        if name != "y" or self.learner.target == "real":
            return np.asarray(values)
        return self.rng.uniform(0, 1, shape) if self.learner.target == "unit" else np.abs(values)

    def _with_whole_numbers(self, name: str, values: Array, point: Point) -> Array:
        values, limits = np.array(values), look_up_limits(self._look_ups, name, np.shape(values), point)
        for limit in np.unique(limits[limits < np.inf]):
            drawn = self.rng.integers(int(limit), size=np.count_nonzero(limits == limit))
            # Only a number that comes twice shows whether its gradients are added up.
            if len(drawn) > 1 and self.rng.random() < 0.7:
                one, other = self.rng.choice(len(drawn), 2, replace=False)
                drawn[one] = drawn[other]
            values[limits == limit] = drawn
        return values

    def another_row(self, point: Point) -> Point:
        """A point with the same parameters and another example, or the same example if no other is in the domain."""
        data = [name for name in point.arrays if name not in self.program.wrt]
        for turn in range(8):
            new = {}
            for name in data:
                factor = self.signed(point.arrays[name].shape)
                new[name] = self.admitted(
                    name, point.arrays[name] * (factor if turn < 2 else 1 + factor / 2**turn), point
                )
            if self.inside(row := replace(point, arrays=point.arrays | new)):
                return row
        return point

    def inside(self, point: Point) -> bool:
        return self._progress(point)[0] == len(self.program.steps)

    def _equations(self) -> list[Equation]:
        return [step for step in self._steps if isinstance(step, Equation)]

    def _terms(self) -> Iterator[tuple[list[Index], tuple[sp.Expr, ...]]]:
        """The indices that each term is worked out over, and its factors. A scatter has no table over its own axis."""
        for step in self._equations():
            for term in step.terms:
                places, factors = scattered(term, step.indices)
                yield [index for index in (*step.indices, *term.over) if index not in places], factors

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
            new = {name: self.admitted(name, self._redrawn(point.arrays[name], style), point) for name in names}
            if (progress := self._progress(Point(point.symbols, point.arrays | new))) >= best:
                best = progress
                point.arrays.update(new)
                changed.update(new)
        return False

    def _redrawn(self, old: Array, style: int) -> Array:
        new = self.signed(old.shape)
        scale = self.rng.choice([1, 1, 0.3, 0.01, 10, self.rng.choice([1, *self.constants]) * 6])
        if style < 2 and old.ndim >= 2 and old.shape[-1] == old.shape[-2]:
            # Not symmetric, but its symmetric part is positive definite.
            return new + (np.abs(new).sum(-2) + np.abs(new).sum(-1))[..., None] * np.eye(new.shape[-1])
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
                new = {name: self.admitted(name, point.arrays[name] * np.reshape(flip, old.shape), point)}
                if self.inside(Point(point.symbols, point.arrays | new)):
                    point.arrays.update(new)


def look_up_limits(uses: Iterable[LookUp], name: str, shape: tuple[int, ...], point: Point) -> Array:
    """For each entry of an input, the length of the shortest axis that it is used as an index of, or else infinity."""
    limits = np.full(shape, np.inf)
    for look_up in (look_up for look_up in uses if look_up.name == name):
        used = tuple(slice(*(int(exactly(end, point.symbols)) for end in ends)) for ends in look_up.slices)
        limits[used] = np.minimum(limits[used], point.shape([look_up.size])[0])
    return limits


def with_property(property: str | None, draws: Array, parts: int = 2**24) -> Array:
    """It holds exactly, at any number of digits: probabilities are whole numbers over `parts`, a power of two."""
    if property != "probabilities":
        return made(property, draws) if property else np.asarray(draws)
    # Cubes make some shares small and some near 1, whatever the scale of the draws.
    shares = made(property, 8 * (draws / (abs(draws).max() or 1)) ** 3)
    return np.diff(np.rint(shares.cumsum(-1) * parts), prepend=0) / parts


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
