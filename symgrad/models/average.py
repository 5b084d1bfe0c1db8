"""Several networks and a linear model that answer together."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgrad.models import targets
from symgrad.models.basis import Basis
from symgrad.models.blocks import blocks
from symgrad.models.scaling import Scaling
from symgrad.models.stacks import bound
from symgrad.runtime.limits import limit_blas
from symgrad.runtime.simd.processor import cores

_CELLS_AT_ONCE = 2**20
_TOO_FEW_FOR_BLAS_THREADS = 2**13  # cells


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The data of a generated module's `Fit`, free of that module so that it pickles. `resume=` takes it."""

    theta: np.ndarray
    history: dict[str, np.ndarray]
    stopped: str
    state: dict[str, np.ndarray]

    @classmethod
    def of(cls, fit: Any) -> FitRecord:
        return cls(fit.theta, dict(fit.history), fit.stopped, dict(fit.state))


@dataclass(frozen=True, eq=False)
class Team:
    """The members that have one network, and divide a share of the answer equally.

    The network takes the columns of `basis`, or without one the scaled inputs. `options` is JSON data on its training.
    """

    network: Any
    fits: tuple[FitRecord, ...]
    basis: Basis | None = None
    share: float = 1.0
    options: Any = None

    def outputs(self, X: np.ndarray, target: Scaling | None, dtype: str) -> np.ndarray:
        """The members' mean."""
        forward = bound(targets.in_scaled_units(self.network, target), dtype).forward

        def mean(rows: np.ndarray) -> np.ndarray:
            return sum(forward(fit.theta, rows) / len(self.fits) for fit in self.fits)  # type: ignore[return-value]

        if self.basis is None:
            return mean(X)
        return np.concatenate(
            [mean(self.basis(X[rows])) for rows in blocks(len(X) or 1, len(self.basis), _CELLS_AT_ONCE)]
        )


@dataclass(frozen=True, eq=False)
class Linear:
    """X @ weights + bias, for scaled inputs X, in float64. It gives scaled targets, or logits."""

    weights: np.ndarray  # inputs × outputs
    bias: np.ndarray
    share: float = 1.0

    def outputs(self, X: np.ndarray) -> np.ndarray:
        with limit_blas(cores()) if X.size > _TOO_FEW_FOR_BLAS_THREADS else nullcontext():
            return np.concatenate([X[rows] @ self.weights for rows in blocks(len(X) or 1, X.shape[1])]) + self.bias


@dataclass(frozen=True, eq=False)
class Average:
    """A regression's outputs are averaged, and a classifier's logits.

    The shares add up to 1, unless some networks learnt what the linear model leaves, and are added to it.
    """

    teams: tuple[Team, ...]
    linear: Linear | None = None

    def outputs(self, X: np.ndarray, target: Scaling | None, dtype: str) -> np.ndarray:
        f = sum(team.share * team.outputs(X, target, dtype) for team in self.teams)
        return f if self.linear is None else f + self.linear.share * self.linear.outputs(X)  # type: ignore[return-value]

    def up_to_logits(self) -> Average:
        return replace(self, teams=tuple(replace(team, network=team.network.up_to_logits()) for team in self.teams))

    def check(self, inputs: int, outputs: int) -> None:
        for team in self.teams:
            if team.basis is not None:
                team.basis.check(inputs)
            if targets.sizes(team.network) != (inputs if team.basis is None else len(team.basis), outputs):
                raise ValueError(f"a member does not take the model's {inputs} inputs and give its {outputs} outputs")
        shares = [part.share for part in (*self.teams, self.linear) if part is not None]
        if not (all(team.fits for team in self.teams) and all(0 <= share < 1.001 for share in shares)):
            raise ValueError("a network has no members, or a share outside 0 to 1")
        if self.linear and (self.linear.weights.shape, self.linear.bias.shape) != ((inputs, outputs), (outputs,)):
            raise ValueError(f"the linear part does not have {inputs} inputs and {outputs} outputs")
