"""Every number that follows from the given ones."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symgrad.calculus.learner import Learner, Parameter
from symgrad.ir.equations import bar, unused
from symgrad.proof.arithmetic import Array
from symgrad.show import lecture
from symgrad.show.blocks import Blocks
from symgrad.show.passes import Passes
from symgrad.worked import reading, update
from symgrad.worked.draws import Draws
from symgrad.worked.given import Given
from symgrad.worked.options import At, ValueOptions

_FRESH_SEEDS = 1_000_000  # few enough to copy by hand


class Solution:
    """`values` are by the names of the model's own equations. `seed` is None if nothing was drawn.

    With `in_lecture`, the names of the first lecture are understood too.
    """

    def __init__(
        self, passes: Passes, learner: Learner | None, in_lecture: bool, at: At, options: ValueOptions
    ) -> None:
        self.passes, self.in_lecture = passes, in_lecture
        self.optimizer = optimizer = options["optimizer"]
        random, rate = options.get("random", False), options.get("learning_rate")
        if reading.is_random(at):
            at, random = {}, True
        if not isinstance(at, Mapping):
            raise ValueError(f'at must be a dict of values by name, or "random"; not {at!r:.60}')
        parameters = _parameters(passes, learner, rate is not None)
        aliases = {new: old for old, new in lecture.NAMES.items() if in_lecture}
        given = Given(passes, learner, at, random, aliases, update.constants_of(optimizer) if parameters else ())
        self.settings = update.constants(optimizer, rate, given.spare) if parameters else {}
        self.problem = problem = given.problem
        self.seed, self.drawn = _seed(options.get("seed"), random or bool(given.wanted)), given.wanted
        self.point = Draws(problem, given.point, self.seed or 0).point(given.wanted) if given.wanted else given.point
        self.values = problem.run(self.point)
        problem.check_values(self.values)
        self.objective: Array | None = None
        self.gradients: dict[str, Array] = {}
        if parameters:
            self.objective, self.gradients = update.objective(problem, self.point, self.values)
        self.moves = {p.name: update.moved(p, optimizer, self.settings, self.point, self.values) for p in parameters}

    def as_shown(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """By the names, and with the axes, that the page has."""
        if not self.in_lecture:
            return dict(values)
        renamed = ((*lecture.renamed(name, np.shape(array)), array) for name, array in values.items())
        return {name: np.reshape(array, shape) for name, shape, array in renamed}

    def public(self) -> dict[str, Any]:
        """As `Derivation.values` gives them."""
        passes = self.passes
        lines = passes.forward if isinstance(passes, Blocks) else passes.lines.values()
        found = {name: self.values[name] for name in (*self.point.arrays, *(line.name for line in lines))}
        if not isinstance(passes, Blocks):
            found.setdefault(bar(passes.cost), np.ones(()))
        found |= {name: array for name, array in self.as_shown(found).items() if name not in found}
        if self.problem.learner and self.objective is not None:
            found[unused("objective", found)] = self.objective
        new = {name: move.assigned[-1][1] for name, move in self.moves.items()}
        for ending, arrays in (("gradient", self.gradients if self.problem.learner else {}), ("new", new)):
            for name, array in (self.as_shown(arrays) | arrays).items():
                found[unused(f"{name}_{ending}", found)] = array
        result: dict[str, Any] = {name: _plain(array) for name, array in found.items()}
        if isinstance(passes, Blocks):
            result[unused(passes.kind, result)] = self._blocks(passes)
        return result

    def _blocks(self, blocks: Blocks) -> dict[str, Any]:
        """As the compiled module has them."""
        if blocks.kind == "jacobian":
            return {name: _plain(self.values[own]) for (name,), own in blocks.results.items()}
        found: dict[str, Any] = {name: {} for name in blocks.program.wrt}
        for (first, second), own in blocks.results.items():
            block, count = self.values[own], len(blocks.shapes[first])
            found[second][first] = _plain(block.transpose(*range(count, block.ndim), *range(count)))
            found[first][second] = _plain(block)
        return found


def _parameters(passes: Passes, learner: Learner | None, asked: bool) -> tuple[Parameter, ...]:
    """What an update moves: a network's parameters, or a graph's inputs if a learning rate is given."""
    if isinstance(passes, Blocks):
        if asked:
            raise ValueError(f"a {passes.kind.title()} has no update, so it takes no learning rate")
        return ()
    return learner.parameters if learner else tuple(Parameter(name, sp.S.Zero) for name in passes.program.wrt if asked)


def _seed(seed: Any, draws: bool) -> int | None:
    if seed is None:
        return secrets.randbelow(_FRESH_SEEDS) if draws else None
    if not draws:
        raise ValueError("a seed goes with values that are drawn, as by --at random")
    return int(seed)


def _plain(array: Array) -> Array | float:
    return np.array(array) + 0.0 if np.ndim(array) else float(array) + 0.0
