"""Conditions on indices as arithmetic, in one spelling, for the prover. Each is a product of steps and deltas."""

import sympy as sp

from symgrad.calculus.primitives import Step, Where
from symgrad.ir.equations import Index, Program, entries, free_indices, parts
from symgrad.ir.ranges import bounds, demands, look_ups, never_negative
from symgrad.proof.grid import is_whole


class Conditions:
    """Knows each index's range, what the `model` demands of its sizes, and that its look-ups are in range."""

    def __init__(self, program: Program, model: Program) -> None:
        self._shapes = program.shapes
        self._rooms = [sp.S.Zero, *(test.gts - test.lts for test in demands(model) if isinstance(test, sp.Ge | sp.Le))]
        self._looked_up = {
            (look_up.name, look_up.size)
            for look_up in look_ups(model)
            if look_up.slices == tuple((0, size, 1) for size in self._shapes[look_up.name])
        }
        self._known: dict[sp.Expr, sp.Expr] = {}

    def positive(self, gap: sp.Expr) -> sp.Expr:
        """1 where the whole number `gap` is above 0."""
        if gap not in self._known:
            self._known[gap] = Step(sp.expand(gap))
            if is_whole(gap) and not any(gap.diff(index).has(Index, sp.Derivative) for index in gap.atoms(Index)):
                low, high = bounds(gap) or (0, 1)
                for value, room in ((1, low - 1), (0, -high)):
                    if any(never_negative(room - spare) for spare in self._rooms):
                        self._known[gap] = sp.Integer(value)
        return self._known[gap]

    def inside(self, place: sp.Expr, size: sp.Expr) -> sp.Expr:
        if (isinstance(place, Index) and place.size == size) or place == 0 or size in self._sizes_for(place):
            return sp.S.One
        return self.positive(place + 1) * self.positive(size - place)

    def chosen(self, test: sp.Basic, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        """`Where` as arithmetic, so that `z > 0` and step(z) are the same."""
        if (holds := self._holds(test)) is not None:
            return b + (a - b) * holds
        if isinstance(test, sp.StrictGreaterThan | sp.StrictLessThan):
            return b + (a - b) * Step(test.gts - test.lts)
        if isinstance(test, sp.GreaterThan | sp.LessThan):
            return a + (b - a) * Step(test.lts - test.gts)
        return Where(test, a, b)

    def settled(self, product: sp.Expr) -> sp.Expr:
        """Without the tests that always hold, or that fail only where another factor lies outside its array."""
        for delta in (factor for factor in sp.Mul.make_args(product) if isinstance(factor, sp.KroneckerDelta)):
            for index, place in (delta.args, delta.args[::-1]):
                # δ(t, T − 1)·h[t] = δ(t, T − 1)·h[T − 1]
                if isinstance(index, Index) and not free_indices(place) and delta in sp.Mul.make_args(product):
                    product = delta * (product / delta).xreplace({index: place})
        if not product.has(Step):
            return product
        factors, implied = sp.Mul.make_args(product), set()
        for name, places in (parts(factor) for factor in factors if isinstance(factor, sp.Indexed)):
            for place, size in zip(places, self._shapes.get(name, ())):
                implied.update(sp.Mul.make_args(self.inside(place, size)))

        def needed(factor: sp.Expr) -> sp.Expr:
            base, power = factor.as_base_exp()
            if not (isinstance(base, Step) and is_whole(base.args[0]) and power.is_positive):
                return factor
            return sp.S.One if (test := self.positive(base.args[0])) in implied and test != 0 else test

        return sp.Mul(*map(needed, factors))

    def _sizes_for(self, place: sp.Expr) -> list[sp.Expr]:
        """The sizes of the axes that a look-up is known to fit."""
        is_entry = place in entries(place)
        return [size for name, size in self._looked_up if is_entry and name == parts(place)[0]]

    def _holds(self, test: sp.Basic) -> sp.Expr | None:
        if isinstance(test, sp.And):
            each = [self._holds(part) for part in test.args]
            return None if None in each else sp.Mul(*each)
        if isinstance(test, sp.Eq) and all(is_whole(side) or self._sizes_for(side) for side in test.args):
            return sp.KroneckerDelta(*test.args)
        if isinstance(test, sp.Gt | sp.Lt | sp.Ge | sp.Le) and all(map(is_whole, test.args)):
            return self.positive(test.gts - test.lts + int(isinstance(test, sp.Ge | sp.Le)))
        return None
