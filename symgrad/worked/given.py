"""The values that a user gives, matched to a model's inputs, sizes, settings and functions, and checked."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.calculus.spellings import stabilised
from symgrad.ir.equations import Size, needed
from symgrad.ir.ranges import demands
from symgrad.language.catalogue import ACTIVATIONS, unknown
from symgrad.language.reader import formulas
from symgrad.language.sizes import written
from symgrad.proof.abstract import Z, stems
from symgrad.proof.arithmetic import Array
from symgrad.proof.grid import exactly
from symgrad.proof.points import Point, look_up_limits
from symgrad.proof.sizes import meeting
from symgrad.runtime.properties import check_property
from symgrad.show.passes import Passes
from symgrad.worked import reading
from symgrad.worked.problem import MOST_ENTRIES, Problem, named

_FUNCTION, _RATE, _PENALTY, _TURNS, _CHOICES = "sigmoid", 0.5, 0.1, 3, 4  # where these are left to chance


class Given:
    """`point` has every size and setting, and the arrays that are given. Those in `wanted` are still to be drawn.

    `aliases` are further names for inputs. `others` may be given too, and are left in `spare`.
    """

    def __init__(
        self,
        passes: Passes,
        learner: Learner | None,
        at: Mapping[str, Any],
        random: bool,
        aliases: Mapping[str, str],
        others: tuple[str, ...],
    ) -> None:
        self._left: dict[str, Any] = {}
        self._random = random
        for name, value in at.items():
            if (own := aliases.get(name, name)) in self._left:
                raise ValueError(f"{name} and {own} are one array; give it once")
            self._left[own] = value
        self._spelling = {own: name for name, own in aliases.items() if name in at or own not in at}
        self._missing: list[str] = []
        self._sources: dict[sp.Symbol, str] = {}
        functions, symbols = stems(passes.program.steps), named(passes, learner)
        self.problem = problem = Problem(passes, learner, self._functions(functions))
        read = needed(problem.steps, [step.name for step in problem.steps]) | set(passes.program.wrt)
        typed = {name: self._take(name, name in read) for name in problem.inputs}
        self.wanted = [name for name, value in typed.items() if value is None and name in read]
        self.point = Point({}, {})
        for symbol in symbols:
            self._name(symbol, self._take(symbol.name, not isinstance(symbol, Size)))
        self.spare = {name: self._left.pop(name) for name in others if name in self._left}
        for name in self._left:
            if name in passes.shapes:
                raise ValueError(f"{name} is worked out from the inputs, so it takes no value")
            known = (*map(self._spelt, problem.inputs), *map(str, symbols), *functions, *others)
            raise unknown("input", str(name), known)
        arrays = {name: reading.array(self._spelt(name), value) for name, value in typed.items() if value is not None}
        self._refuse_missing()
        label = arrays.pop("y") if self._is_class_number(arrays.get("y")) else None
        arrays = {name: self._with_its_axes(name, array) for name, array in arrays.items()}
        self._find_sizes(arrays, [symbol for symbol in symbols if isinstance(symbol, Size)])
        problem.check_size(self.point)
        self.point.arrays.update(arrays | ({} if label is None else {"y": self._one_hot(label)}))
        for name, array in self.point.arrays.items():
            self._check_domain(name, array)

    def _spelt(self, name: str) -> str:
        return self._spelling.get(name, name)

    def _take(self, name: str, required: bool = True) -> Any:
        """What is given for a name, or None if it is left to chance."""
        if name not in self._left and required and not self._random:
            self._missing.append(self._spelt(name))
        if name in self._left and self._left[name] is None:
            raise ValueError(f"{self._spelt(name)} must be numbers, not None")
        value = self._left.pop(name, None)
        return None if reading.is_random(value) else value

    def _refuse_missing(self, why: str = "") -> None:
        if self._missing:
            names = ", ".join(self._missing[:12]) + ", ..." * (len(self._missing) > 12)
            raise ValueError(f"no value is given for {names}{why}; add --at NAME=VALUE, or --at random for the rest")

    def _functions(self, names: list[str]) -> dict[str, sp.Expr]:
        """g stands for g1, g2, ... too."""
        numbered = [name for name in names if re.fullmatch("g[0-9]+", name)]
        if numbered and "g" in self._left and "g" not in names:
            self._left = dict.fromkeys(numbered, self._left.pop("g")) | self._left
        found = {}
        for name in names:
            if name not in self._left and not self._random:
                raise ValueError(f"{name} is any function, so it has no values; choose one, as in --at {name}=tanh")
            text = self._take(name)
            try:
                formula = ACTIVATIONS.get(str(text).strip(), text) if text is not None else ACTIVATIONS[_FUNCTION]
                found[name] = stabilised(formulas.scalar(formula, {"z": Z}))
            except ValueError as error:
                raise ValueError(f"{name} must be an activation's name or a formula in z: {error}") from None
        return found

    def _name(self, symbol: sp.Symbol, value: Any) -> None:
        is_rate = symbol in self.problem.rates
        if value is None:
            self.point.symbols.update({} if isinstance(symbol, Size) else {symbol: _RATE if is_rate else _PENALTY})
            return
        number = setting(symbol.name, value, 1 if is_rate else np.inf)
        if isinstance(symbol, Size) and not (number == int(number) and 1 <= number <= MOST_ENTRIES):
            raise ValueError(f"the size {symbol} must be a whole number from 1 to {MOST_ENTRIES:,}, not {number:g}")
        self.point.symbols[symbol] = int(number) if isinstance(symbol, Size) else number

    def _is_class_number(self, y: Array | None) -> bool:
        learner = self.problem.learner
        return bool(learner and learner.target == "classes" and y is not None and y.ndim == 0)

    def _one_hot(self, label: Array) -> Array:
        shape = self.point.shape(self.problem.inputs["y"])
        if label not in np.arange(shape[-1]) or len(shape) > 1:
            raise ValueError(f"y must be a class number from 0 to {shape[-1] - 1}, or have shape {shape}")
        return 1.0 * (np.arange(shape[-1]) == label)

    def _with_its_axes(self, name: str, array: Array) -> Array:
        """Axes of length 1 may be left out or added, so that a vector may be a column."""
        shape = self.problem.inputs[name]
        if array.ndim == len(shape):
            return array
        squeezed, ones = array.squeeze(), [axis for axis, size in enumerate(shape) if size == 1]
        if squeezed.ndim + len(ones) == len(shape):
            return np.expand_dims(squeezed, ones)
        if array.size == 1:
            return array.reshape((1,) * len(shape))
        raise self._misshapen(name, array, shape)

    def _misshapen(self, name: str, array: Array, shape: tuple, why: str = "") -> ValueError:
        wanted = f"have shape {written(shape)}" if shape else "be one number"
        found = written(array.shape) if array.size > 1 or array.ndim > 1 else "one number"
        return ValueError(f"{self._spelt(name)} must {wanted}{why}, not {found}")

    def _find_sizes(self, arrays: Mapping[str, Array], names: list[Size]) -> None:
        known, inputs = self.point.symbols, self.problem.inputs
        axes = [(name, *pair) for name, array in arrays.items() for pair in zip(inputs[name], array.shape)]
        for name, size, length in sorted(axes, key=lambda axis: sp.count_ops(axis[1])) * 2:
            if len(free := size.free_symbols - known.keys()) == 1:
                (symbol,) = free
                known[symbol], self._sources[symbol] = _solved(size, length, symbol, known), name
        if free := [name for name in names if name not in known]:
            if not (self._random or self.wanted):
                self._missing += map(str, free)
                self._refuse_missing(", which the arrays' shapes do not settle")
            self._choose_sizes(free, [sp.Eq(size, length) for _, size, length in axes if size.has(*free)], arrays)
        for name, array in arrays.items():
            if array.shape != (shape := self.point.shape(inputs[name])):
                raise self._misshapen(name, array, shape, self._where(sp.Tuple(*inputs[name]), name))
        for demand in demands(self.problem.program):
            if not exactly(demand, known):
                raise ValueError(f"the equations need {demand}, which fails{self._where(demand)}")

    def _where(self, formula: sp.Basic, but: str = "") -> str:
        sizes = (size for size in sorted(formula.free_symbols, key=str) if self._sources.get(size) != but)
        origins = {size: f" (from {self._spelt(name)})" for size, name in self._sources.items()}
        found = " and ".join(f"{size} = {self.point.symbols[size]}{origins.get(size, '')}" for size in sizes)
        return found and f" where {found}"

    def _choose_sizes(self, free: list[Size], conditions: list[sp.Basic], arrays: Mapping[str, Array]) -> None:
        """Twos and threes, so that a transpose shows, unless the equations need more."""
        shapes, known = self.problem.passes.shapes, {s: sp.S(n) for s, n in self.point.symbols.items()}
        turns = {shapes[name][0] for name in shapes.loops}
        start = dict(zip((size for size in free if size not in turns), cycle((2, 3))))
        start |= {size: _TURNS for size in free if size in turns}
        for use in (use for use in self.problem.survey.look_ups if use.size in free):
            least = 1 + int(np.clip(arrays[use.name].max(), 0, MOST_ENTRIES)) if use.name in arrays else 1
            start[use.size] = max(start[use.size], _CHOICES, least)
        needs = [test.xreplace(known) for test in (*conditions, *demands(self.problem.program)) if test.has(*free)]
        wished = (*self.problem.survey.sizes.wishes, *self.problem.for_full_rank)
        wishes = [test.xreplace(known) for test in wished if test.has(*free)]
        for extra in (wishes, []):
            for values in (range(2, 7), range(1, 1100)):
                if (found := meeting(needs + extra, dict(start), None, values)) is not None:
                    self.point.symbols.update(found)
                    return
        raise ValueError(f"found no sizes for which {' and '.join(map(str, needs))}; give them with --at")

    def _check_domain(self, name: str, array: Array) -> None:
        learner, spelt = self.problem.learner, self._spelt(name)
        if own := self.problem.passes.properties.get(name):
            check_property(spelt, array, own)
        limits = look_up_limits(self.problem.survey.look_ups, name, array.shape, self.point)
        if (bad := (limits < np.inf) & ((array != np.rint(array)) | (array < 0) | (array >= limits))).any():
            most, found = limits[bad][0] - 1, array[bad][0]
            raise ValueError(f"{spelt} is an index, so it must hold whole numbers from 0 to {most:g}, not {found:g}")
        if learner and any(mask.name == name for mask in learner.masks) and not np.isin(array, (0, 1)).all():
            raise ValueError(f"{spelt} is a dropout mask, so it must hold only 0 and 1")
        if learner and name == "y" and learner.target == "unit" and ((array < 0) | (array > 1)).any():
            raise ValueError("this loss needs y to be from 0 to 1")
        if learner and name == "y" and learner.target == "counts" and (array < 0).any():
            raise ValueError("this loss needs y to be at least 0")


def setting(name: str, value: Any, below: float = np.inf) -> float:
    """One number that is not negative."""
    number = reading.array(name, value)
    if number.size != 1 or isinstance(value, bool) or not 0 <= number.item() < below:
        limit = f" and below {below:g}" if below < np.inf else ""
        raise ValueError(f"{name} must be one number that is at least 0{limit}, not {value!r:.60}")
    return float(number.item())


def _solved(size: sp.Expr, length: int, symbol: sp.Symbol, known: Mapping[sp.Symbol, float]) -> int:
    """The least value at which the size reaches this length. Whether it is then equal is tested later."""
    way = 1 if exactly(size, {**known, symbol: MOST_ENTRIES}) >= exactly(size, {**known, symbol: 1}) else -1
    return 1 + bisect_left(
        range(1, MOST_ENTRIES), way * length, key=lambda n: way * exactly(size, {**known, symbol: n})
    )
