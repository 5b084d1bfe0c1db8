"""The forward and backward passes through a stack of layers, one example a row."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from symgrad.reference.functions import LOSSES_OF_LOGITS, Pair, activation_pair, loss_pair
from symgrad.reference.layers import Arrays, Conv, Dense, Embedding, Layer, Pool, Recurrence, Shape


@dataclass(frozen=True)
class Examples:
    """X and y have the shapes of the network's input and output: class numbers have become rows of zeros with a one."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Examples":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])


def by_hand(layer: Any, below: Shape, number: Any, formulas: dict[str, Pair]) -> Layer:
    """The reference's own layer for a declared one, on an input of the shape `below`."""
    match layer.kind:
        case "dense":
            return Dense(below, number(layer.units), layer.bias)
        case "conv":
            return Conv(below, number(layer.channels), number(layer.size), layer.stride, layer.padding)
        case "maxpool" | "meanpool":
            return Pool(below, layer.size, layer.stride, largest=layer.kind == "maxpool")
        case "embedding":
            return Embedding(below, number(layer.count), number(layer.units))
        case "rnn":
            return Recurrence(below, number(layer.units), activation_pair(layer.activation, formulas), layer.sequences)
    raise ValueError(f"the reference has no {type(layer).__name__}: only Dense, Conv, pooling, Embedding and RNN")


class Stack:
    """A `Network` with a number for each of its names. Layers count from 1, and h₀ is the input."""

    def __init__(self, network: Any, values: dict[str, Any], formulas: dict[str, Pair]) -> None:
        def number(given: Any) -> Any:
            if isinstance(given, str) and given not in values:
                raise ValueError(f"the network names {given}: pass values={{{given!r}: ...}}")
            return values.get(given, given)

        if not hasattr(network, "layers"):
            raise ValueError("the reference trains only a Network of layers")
        layers = dict(enumerate(network.layers, 1))
        self.depth, self.summed = len(layers), network.reduction == "sum"
        self.layers: dict[int, Layer] = {}
        self.outputs = [tuple(map(number, network.input_shape))]  # the shape of each h
        for k, layer in layers.items():
            self.layers[k] = by_hand(layer, self.outputs[-1], number, formulas)
            self.outputs.append(self.layers[k].shape)
        self.widths = [math.prod(shape) for shape in self.outputs]
        self.activations = {k: layer.last for k, layer in layers.items()}
        self.g = {k: activation_pair(name, formulas) for k, name in self.activations.items() if name != "softmax"}
        self.loss_name, self.loss = network.loss, loss_pair(network.loss, formulas)

        self.sites = ["x", *(f"h{k}" for k in layers)]
        rates = [network.input_dropout, *(layer.dropout for layer in network.layers)]
        self.dropout = {site: number(rate) for site, rate in zip(self.sites, rates) if rate}

        self.letters = {f"{letter}{k}": (k, letter) for k, layer in self.layers.items() for letter in layer.shapes}
        self.shapes = {name: self.layers[k].shapes[letter] for name, (k, letter) in self.letters.items()}
        # The strength of each penalty on each entry of θ.
        self.ridge = self._on_weights({k: number(layer.penalties[0]) for k, layer in layers.items()})
        self.lasso = self._on_weights({k: number(layer.penalties[1]) for k, layer in layers.items()})

    def _on_weights(self, strengths: dict[int, float]) -> np.ndarray:
        each = {name: 0.0 if letter == "b" else strengths[k] for name, (k, letter) in self.letters.items()}
        return self.pack({name: np.full(shape, each[name]) for name, shape in self.shapes.items()})

    def init(self, seed: int | None = None) -> np.ndarray:
        """Normal weights, drawn layer by layer in θ's order, and biases of zero."""
        rng = np.random.default_rng(seed)
        named = {name: np.zeros(shape) for name, shape in self.shapes.items()}
        for name, (k, letter) in self.letters.items():
            if letter != "b":
                spread = self.layers[k].spread(letter) or self.spread(k)
                named[name] = rng.normal(0, spread, self.shapes[name][::-1]).T
        return self.pack(named)

    def spread(self, k: int) -> float:
        """He's for a rectifier, which rises on the right and is nearly flat on the left; otherwise Glorot's."""
        outputs, inputs = self.shapes[f"W{k}"][0], math.prod(self.shapes[f"W{k}"][1:])
        if self.activations[k] == "exp":
            return 0.25 / np.sqrt(inputs)
        if k in self.g:
            left, _, right = np.abs(np.diff(self.g[k][0](np.array([-10.0, -5, 5, 10]))))
            if right > 1 and right > 2 * left:
                return np.sqrt(2 / max(inputs, outputs))
        return np.sqrt(2 / (inputs + outputs))

    def pack(self, named: Arrays) -> np.ndarray:
        """θ = vec(W1), b1, vec(W2), ... with each parameter in Fortran order."""
        return np.concatenate([np.ravel(named[name], order="F") for name in self.shapes], dtype=float)

    def unpack(self, theta: Any) -> Arrays:
        ends = np.cumsum([np.prod(shape) for shape in self.shapes.values()])
        parts = np.split(np.array(theta, float), ends[:-1])
        return {name: part.reshape(shape, order="F") for (name, shape), part in zip(self.shapes.items(), parts)}

    def examples(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        """The rows that have any weight."""
        X = np.asarray(X, float).reshape(-1, *self.outputs[0])
        y = np.asarray(y, float).reshape(len(X), -1)
        if self.loss_name == "cross_entropy" and y.shape[1] == 1:
            y = np.eye(self.widths[-1])[y[:, 0].astype(int)]
        y = y.reshape(len(X), *self.outputs[-1][:-1], -1)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float).ravel()
        return Examples(X, y, weights)[weights > 0]

    def shape_at(self, site: str) -> Shape:
        return self.outputs[self.sites.index(site)]

    def thinned(self, k: int, values: np.ndarray, masks: Arrays) -> np.ndarray:
        """Dropout on layer k's output. It is a fixed scaling of each entry, so it serves the bars too."""
        site = self.sites[k]
        return values * masks[site] / (1 - self.dropout[site]) if site in masks else values

    def own(self, k: int, p: Arrays) -> Arrays:
        return {letter: p[f"{letter}{k}"] for letter in self.layers[k].shapes}

    def forward_pass(self, p: Arrays, X: np.ndarray, masks: Arrays) -> tuple[dict[int, Any], dict[int, Any]]:
        a, h = {}, {0: self.thinned(0, X, masks)}
        for k in range(1, self.depth + 1):
            a[k] = self.layers[k].forward(self.own(k, p), h[k - 1])
            h[k] = self.thinned(k, self.g[k][0](a[k]) if k in self.g else softmax(a[k], axis=1), masks)
        return a, h

    def through_activation(self, k: int, a: np.ndarray, h_bar: np.ndarray) -> np.ndarray:
        """ā, from h̄."""
        if k in self.g:
            return h_bar * self.g[k][1](a)
        f = softmax(a, axis=1)
        return f * (h_bar - (h_bar * f).sum(axis=1, keepdims=True))

    def backpropagate(self, theta: Any, rows: Examples, masks: Arrays) -> tuple[float, np.ndarray]:
        """Σ wᵢcᵢ over the rows, and its gradient."""
        p, last = self.unpack(theta), self.depth
        a, h = self.forward_pass(p, rows.X, masks)
        value, slope = self.loss
        weights = rows.weights.reshape(-1, *[1] * len(self.outputs[-1]))
        if self.loss_name in LOSSES_OF_LOGITS:
            costs, a_bar = value(a[last], rows.y), weights * slope(a[last], rows.y)
        else:
            costs, f_bar = value(h[last], rows.y), weights * slope(h[last], rows.y)
            a_bar = self.through_activation(last, a[last], f_bar)

        bars: Arrays = {}
        for k in range(last, 0, -1):
            h_bar, own = self.layers[k].backward(self.own(k, p), h[k - 1], a_bar)
            bars |= {f"{letter}{k}": bar for letter, bar in own.items()}
            if k > 1:
                a_bar = self.through_activation(k - 1, a[k - 1], self.thinned(k - 1, h_bar, masks))
        return float(np.sum(weights * costs)), self.pack(bars)

    def divisor(self, rows: Examples) -> float:
        """What the reduction divides Σ wᵢcᵢ by."""
        return 1.0 if self.summed else float(rows.weights.sum())

    def data_cost(self, theta: Any, rows: Examples) -> float:
        return self.backpropagate(theta, rows, {})[0] / self.divisor(rows)

    def penalty(self, theta: Any) -> float:
        return float(np.sum(self.ridge * np.square(theta) + self.lasso * np.abs(theta)))

    def objective(self, theta: Any, rows: Examples) -> float:
        return self.data_cost(theta, rows) + self.penalty(theta)
