"""A trainable model as equations: all that code generation knows of a network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.ir.equations import Equation, Gradient, Program, Step, entry
from symgrad.ir.rewriting import substituted
from symgrad.ir.trimming import trimmed


@dataclass(frozen=True)
class Parameter:
    """An input that is learnt. It starts at `centre` plus normal noise with the standard deviation `spread`."""

    name: str
    spread: sp.Expr
    centre: sp.Expr = sp.S.Zero
    ridge: sp.Expr = sp.S.Zero
    lasso: sp.Expr = sp.S.Zero


@dataclass(frozen=True)
class Mask:
    """An input of zeros and ones, each 0 with probability `rate`. It appears as `name[k] / (1 − rate)`.

    `site` is the array that it thins, and its key in `backward(masks=...)`.
    """

    name: str
    site: str
    rate: sp.Expr


@dataclass(frozen=True, eq=False)
class Learner:
    """`row` takes one example, the arrays `x` and `y`, through the prediction `f` to its scalar cost `c`.

    A cost that the user has written may read no `y`. The inputs named in `noises` are fresh standard normal numbers
    in training, and otherwise 0.

    `target` says which values of y the loss admits: `classes` (class numbers, or rows of probabilities),
    `unit` (0 to 1), `counts` (not negative) or `real`.
    """

    row: Program
    parameters: tuple[Parameter, ...]
    masks: tuple[Mask, ...]
    target: Literal["classes", "unit", "counts", "real"]
    reduction: Literal["mean", "sum"]
    noises: tuple[str, ...] = ()

    @property
    def cost(self) -> str:
        """The cost's name: `c`, unless the equations use that for something else."""
        return self.row.steps[-1].name

    @property
    def drawn(self) -> tuple[str, ...]:
        return *(mask.name for mask in self.masks), *self.noises

    def with_draws(self, steps: Iterable[Step], training: bool) -> list[Equation]:
        """A mask takes in its factor 1/(1 − φ). Outside training it is gone, and noise is 0."""
        rates = {mask.name: mask.rate for mask in self.masks}

        def value(name: str, at: Sequence[sp.Expr]) -> sp.Expr:
            drawn = entry(name, *at) if training else sp.Integer(name in rates)
            return (1 - rates.get(name, 0)) * drawn

        return [substituted(cast("Equation", step), self.drawn, value) for step in steps]  # a network has no calls

    @cached_property
    def gradient(self) -> Gradient:
        return grad(trimmed(self.row, ["f"]))
