"""Ready-made functions for `fit(augment=...)`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class noise:
    """Adds Gaussian noise to the inputs. `scale` is its standard deviation: one number, or one for each input."""

    scale: Any

    def __post_init__(self) -> None:
        scale = np.asarray(self.scale)
        if scale.dtype.kind not in "iuf" or scale.ndim > 1 or not np.all((scale >= 0) & (scale < math.inf)):
            raise ValueError(f"the scale of noise must be finite and not negative, not {self.scale!r}")

    def __call__(self, X: np.ndarray, y: Any, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        noisy = rng.standard_normal(X.shape, np.float32 if X.dtype == np.float32 else np.float64)
        noisy *= np.asarray(self.scale, noisy.dtype)
        noisy += X
        return noisy, y


@dataclass(frozen=True)
class shifts:
    """Moves each image by up to `most` pixels along each axis, and fills in with zeros.

    A row of X is `height` lines of `width` pixels, with a pixel's channels side by side.
    """

    height: int
    width: int
    most: int = 1

    def __post_init__(self) -> None:
        whole = all(isinstance(number, int | np.integer) for number in (self.height, self.width, self.most))
        if not whole or not 0 <= self.most < min(self.height, self.width):
            raise ValueError("shifts needs whole numbers, and a shift smaller than the image")

    def __call__(self, X: np.ndarray, y: Any, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        if X.shape[1] % (self.height * self.width):
            raise ValueError(f"rows of {X.shape[1]} inputs are not images of {self.height} × {self.width} pixels")
        images = X.reshape(len(X), self.height, self.width, -1)
        moved = np.zeros_like(images)
        choices = 2 * self.most + 1
        drawn = rng.integers(choices**2, size=len(X))
        for choice in np.unique(drawn):
            down, right = (step - self.most for step in divmod(int(choice), choices))
            rows = np.flatnonzero(drawn == choice)
            to = rows, slice(max(down, 0), self.height + down), slice(max(right, 0), self.width + right)
            moved[to] = images[rows, max(-down, 0) : self.height - down, max(-right, 0) : self.width - right]
        return moved.reshape(X.shape), y
