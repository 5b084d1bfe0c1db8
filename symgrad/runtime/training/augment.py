"""Ready-made functions for `fit(augment=...)`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

PART = 2**18  # numbers


@dataclass(frozen=True)
class noise:
    """Adds Gaussian noise to the inputs.

    `scale` is its standard deviation: one number, one for each input, or for shaped rows one for each channel.
    """

    scale: Any
    _in_parts = True

    def __post_init__(self) -> None:
        scale = np.asarray(self.scale)
        if scale.dtype.kind not in "iuf" or not np.all((scale >= 0) & (scale < math.inf)):
            raise ValueError(f"the scale of noise must be finite and not negative, not {self.scale!r}")

    def __call__(self, X: np.ndarray, y: Any, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        scale, inputs = np.asarray(self.scale), math.prod(X.shape[1:])
        flat = scale.ndim < 2 or X.ndim == 2
        if flat and scale.size in (1, inputs):
            scale = scale.reshape(X.shape[1:] if scale.size > 1 else ())
        elif scale.shape != X.shape[1:][-scale.ndim :]:
            has, have = (" × ".join(map(str, shape)) for shape in (scale.shape, X.shape[1:]))
            raise ValueError(f"noise has {has} scales, but the rows have {have} inputs")
        noisy = rng.standard_normal(X.shape, np.float32 if X.dtype == np.float32 else np.float64)
        noisy *= scale.astype(noisy.dtype)
        noisy += X
        return noisy, y


@dataclass(frozen=True)
class shifts:
    """Moves each image by up to `most` pixels along each axis, and fills in with zeros.

    X is (rows, height, width, channels), or has each image flattened in that order.
    """

    height: int
    width: int
    most: int = 1
    _in_parts = True

    def __post_init__(self) -> None:
        whole = all(isinstance(number, int | np.integer) for number in (self.height, self.width, self.most))
        if not whole or not 0 <= self.most < min(self.height, self.width):
            raise ValueError("shifts needs whole numbers, and a shift smaller than the image")

    def __call__(self, X: np.ndarray, y: Any, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
        if X.shape[1] % (self.height * self.width) if X.ndim == 2 else X.shape[1:3] != (self.height, self.width):
            have = " × ".join(map(str, X.shape[1:]))
            raise ValueError(f"rows of {have} inputs are not images of {self.height} × {self.width} pixels")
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


def augmented_copy(augment: Any, X: np.ndarray, y: np.ndarray | None, rng: np.random.Generator) -> tuple[Any, Any]:
    """Augment a copy that may be overwritten. The ready-made functions go a part at a time, to need no second copy."""
    if not getattr(augment, "_in_parts", False):
        result = augment(X, y, rng)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError("augment must return a pair (X, y)")
        return result[0], result[1]
    for part in np.array_split(X, min(len(X), X.size // PART + 1)):
        part[...] = augment(part, None, rng)[0]
    return X, y
