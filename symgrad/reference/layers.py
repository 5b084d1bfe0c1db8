"""Each layer forward and backward, by hand. An array's first axis is the rows, and its last is the channels.

`forward` takes a layer's parameters, by their letters, and its input h to its output before any activation.
`backward` also takes that output's bar, and gives h̄ and the parameters' bars.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from symgrad.reference.functions import Pair

Arrays = dict[str, np.ndarray]
Shape = tuple[int, ...]


class Layer:
    """`shape` is that of one example's output, and `shapes` those of the parameters."""

    shape: Shape
    shapes: dict[str, Shape]

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        raise NotImplementedError

    def spread(self, letter: str) -> float | None:
        """The standard deviation of a matrix's first weights, or None if the activation decides it."""
        return None


class Dense(Layer):
    def __init__(self, below: Shape, units: int, bias: bool) -> None:
        self.shape = (units,)
        self.shapes = {"W": (units, math.prod(below)), "b": (units,)} if bias else {"W": (units, math.prod(below))}

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        return h.reshape(len(h), -1) @ p["W"].T + p.get("b", 0)

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        return (a_bar @ p["W"]).reshape(h.shape), {"W": a_bar.T @ h.reshape(len(h), -1), "b": a_bar.sum(axis=0)}


class Sliding(Layer):
    """A window that moves along one axis or two, and leaves out any remainder."""

    def __init__(self, lengths: Shape, channels: int, size: int, stride: int) -> None:
        self.size, self.stride, self.shapes = size, stride, {}
        self.shape = (*((length - size) // stride + 1 for length in lengths), channels)

    def entries(self) -> Iterator[tuple[Any, Any]]:
        """Each place within the window, and the slice of the input that it meets as the window moves."""
        for place in np.ndindex(*[self.size] * (len(self.shape) - 1)):
            met = (slice(u, u + self.stride * count, self.stride) for u, count in zip(place, self.shape))
            yield (slice(None), *place), (slice(None), *met)


class Conv(Sliding):
    """Each place within the filter is a dense layer on the channels, and their outputs are added."""

    def __init__(self, below: Shape, channels: int, size: int, stride: int, padding: int | str) -> None:
        *lengths, depth = below
        before, after = ((size - 1) // 2, size // 2) if isinstance(padding, str) else (padding, padding)
        super().__init__(tuple(before + length + after for length in lengths), channels, size, stride)
        self.margins = [(0, 0), *[(before, after)] * len(lengths), (0, 0)]
        self.inside = (slice(None), *(slice(before, before + length) for length in lengths))
        self.shapes = {"W": (channels, *[size] * len(lengths), depth), "b": (channels,)}

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        h = np.pad(h, self.margins)
        return sum(h[met] @ p["W"][place].T for place, met in self.entries()) + p["b"]

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        h, outer = np.pad(h, self.margins), tuple(range(h.ndim - 1))
        h_bar, W_bar = np.zeros_like(h), np.zeros_like(p["W"])
        for place, met in self.entries():
            h_bar[met] += a_bar @ p["W"][place]
            W_bar[place] = np.tensordot(a_bar, h[met], (outer, outer))
        return h_bar[self.inside], {"W": W_bar, "b": a_bar.sum(axis=outer)}


class Pool(Sliding):
    def __init__(self, below: Shape, size: int, stride: int, largest: bool) -> None:
        super().__init__(below[:-1], below[-1], size, stride)
        self.largest = largest

    def windows(self, h: np.ndarray) -> np.ndarray:
        return np.stack([h[met] for _, met in self.entries()])

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        return self.windows(h).max(axis=0) if self.largest else self.windows(h).mean(axis=0)

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        """The bar is shared equally: by a mean's whole window, or by the entries that tie for the maximum."""
        windows, h_bar = self.windows(h), np.zeros_like(h)
        sharing = windows == windows.max(axis=0) if self.largest else np.ones_like(windows)
        for (_, met), share in zip(self.entries(), sharing / sharing.sum(axis=0)):
            h_bar[met] += share * a_bar
        return h_bar, {}


class Embedding(Layer):
    def __init__(self, below: Shape, count: int, units: int) -> None:
        self.shape, self.shapes = (*below, units), {"W": (count, units)}

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        return p["W"][h.astype(int)]

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        """A row of W collects the bars of all that chose it. Whole numbers have no bar."""
        W_bar = np.zeros_like(p["W"])
        np.add.at(W_bar, h.astype(int), a_bar)
        return None, {"W": W_bar}

    def spread(self, letter: str) -> float:
        return 1 / math.sqrt(self.shape[-1])


class Recurrence(Layer):
    """aₜ = W hₜ + U sₜ₋₁ + b and sₜ = g(aₜ), from a state s of zeros."""

    def __init__(self, below: Shape, units: int, g: Pair, sequences: bool) -> None:
        (self.steps, width), self.units, self.g, self.sequences = below, units, g, sequences
        self.shape = (self.steps, units) if sequences else (units,)
        self.shapes = {"W": (units, width), "U": (units, units), "b": (units,)}

    def unrolled(self, p: Arrays, h: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each step's a, and the states, of which s[t] is the one before step t."""
        a, s = [], [np.zeros((len(h), self.units))]
        for t in range(self.steps):
            a.append(h[:, t] @ p["W"].T + s[t] @ p["U"].T + p["b"])
            s.append(self.g[0](a[t]))
        return a, s

    def forward(self, p: Arrays, h: np.ndarray) -> np.ndarray:
        _, s = self.unrolled(p, h)
        return np.stack(s[1:], axis=1) if self.sequences else s[-1]

    def backward(self, p: Arrays, h: np.ndarray, a_bar: np.ndarray) -> tuple[Any, Arrays]:
        """Backpropagation through time."""
        (a, s), h_bar = self.unrolled(p, h), np.zeros_like(h)
        bars = {letter: np.zeros(shape) for letter, shape in self.shapes.items()}
        s_bar = 0.0 if self.sequences else a_bar
        for t in reversed(range(self.steps)):
            step_bar = (s_bar + a_bar[:, t] if self.sequences else s_bar) * self.g[1](a[t])
            bars["W"] += step_bar.T @ h[:, t]
            bars["U"] += step_bar.T @ s[t]
            bars["b"] += step_bar.sum(axis=0)
            h_bar[:, t], s_bar = step_bar @ p["W"], step_bar @ p["U"]
        return h_bar, bars

    def spread(self, letter: str) -> float:
        return 1 / math.sqrt(3 * max(self.shapes[letter]))
