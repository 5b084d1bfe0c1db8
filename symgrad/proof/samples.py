"""Points at which to test: sizes that differ, entries of both signs and many scales, inside the cost's domain."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product

import numpy as np
import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Program, Step, needed
from symgrad.ir.properties import having
from symgrad.ir.rewriting import only_needed
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.branches import Branches, has_ties
from symgrad.proof.interpret import Interpreter
from symgrad.proof.points import Point, look_up_limits, with_property
from symgrad.proof.survey import Survey

MOST_ENTRIES = 50_000_000
SEARCH = 200  # changes tried to bring one point into the domain
ORDINARY = (1.0, 1.0, 3.0, 0.3)


class Sampler(Survey):
    """Draws seeded points at which `program` has a finite cost."""

    def __init__(self, program: Program, learner: Learner | None = None, others: Iterable[Step] = ()) -> None:
        super().__init__(program, learner, others)
        self.program = replace(program, steps=tuple(only_needed(program.steps, [program.steps[-1].name])))
        self.learner, self.rng = learner, np.random.default_rng(0)
        self.branches = Branches(self.program.steps, self.whole)

    def arithmetic(self) -> Floats:
        return self.arithmetic_at(self.symbols())

    def first(self) -> Iterator[Point]:
        """The first few points, at scales near 1."""
        return islice(self.points(), len(ORDINARY))

    def every(self) -> Iterator[Point]:
        return chain(self.points(), self.tied())

    def points(self, mixed: int = 2, choices: Sequence[Step] | None = None) -> Iterator[Point]:
        """Drawn points, and then some that were sought, to take the branches of the cost or of these `choices`."""
        self.branches = Branches(self.program.steps if choices is None else choices, self.whole)
        start = None
        for point in self._drawn(mixed):
            start = start or point
            self.branches.note(point.symbols, point.arrays)
            yield point
        if start:
            every = choices is not None and self.arithmetic().precise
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
        for threshold, sign, side in product(self.thresholds[:6], (1, -1), (1, -1)):
            if point := self.point((threshold * sign,), side=side):
                yield point

    def point(
        self, scales: tuple[float, ...] = (1.0,), symbols: dict[sp.Symbol, float] | None = None, *, side: int = 0
    ) -> Point | None:
        """A point with each input at one of the scales, or None if none was found in the domain.

        With `side` 1 or −1, half of the entries are just above or below the scale itself.
        """
        point = Point(symbols or self.symbols(), {}, max(scales) <= 1 and min(scales) >= 0.1 and not side)
        if self.entries(point.symbols) > MOST_ENTRIES:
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

    def symbols(self, *, smallest: bool = False) -> dict[sp.Symbol, float]:
        """A value for each named size and setting."""
        sizes = self.sizes.draw(None if smallest else self.rng)
        return sizes | {setting: 0.5 if smallest else self.rng.uniform(0.1, 0.4) for setting in self.settings}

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
        values, limits = np.array(values), look_up_limits(self.look_ups, name, np.shape(values), point)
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
