"""The forward and backward passes through a stack of dense layers, one example a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from symgrad.reference.functions import LOSSES_OF_LOGITS, Pair, activation_pair, loss_pair

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Examples:
    """`y` has a column for each target: class numbers have become rows of zeros with a one."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Examples":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])


class Stack:
    """A `Network` with a number for each of its names. Layers count from 1, and h₀ is the input."""

    def __init__(self, network: Any, values: dict[str, Any], formulas: dict[str, Pair]) -> None:
        def number(given: Any) -> Any:
            if isinstance(given, str) and given not in values:
                raise ValueError(f"the network names {given}: pass values={{{given!r}: ...}}")
            return values.get(given, given)

        if not hasattr(network, "layers"):
            raise ValueError("the reference trains only a Network of Dense layers")
        layers = dict(enumerate(network.layers, 1))
        self.depth, self.summed = len(layers), network.reduction == "sum"
        self.widths = [number(network.inputs), *(number(layer.units) for layer in network.layers)]
        self.activations = {k: layer.activation for k, layer in layers.items()}
        self.g = {k: activation_pair(name, formulas) for k, name in self.activations.items() if name != "softmax"}
        self.loss_name, self.loss = network.loss, loss_pair(network.loss, formulas)

        self.sites = ["x", *(f"h{k}" for k in layers)]
        rates = [network.input_dropout, *(layer.dropout for layer in network.layers)]
        self.dropout = {site: number(rate) for site, rate in zip(self.sites, rates) if rate}

        self.shapes: dict[str, tuple[int, ...]] = {}
        for k, layer in layers.items():
            self.shapes[f"W{k}"] = (self.widths[k], self.widths[k - 1])
            if layer.bias:
                self.shapes[f"b{k}"] = (self.widths[k],)
        # The strength of each penalty on each entry of θ.
        self.ridge = self._on_weights({f"W{k}": number(layer.ridge) for k, layer in layers.items()})
        self.lasso = self._on_weights({f"W{k}": number(layer.lasso) for k, layer in layers.items()})

    def _on_weights(self, strengths: dict[str, float]) -> np.ndarray:
        return self.pack({name: np.full(shape, strengths.get(name, 0.0)) for name, shape in self.shapes.items()})

    def init(self, seed: int | None = None) -> np.ndarray:
        """Normal weights, drawn layer by layer in θ's order, and biases of zero."""
        rng = np.random.default_rng(seed)
        named = {name: np.zeros(shape) for name, shape in self.shapes.items()}
        for k in self.activations:
            named[f"W{k}"] = rng.normal(0, self.spread(k), self.shapes[f"W{k}"][::-1]).T
        return self.pack(named)

    def spread(self, k: int) -> float:
        """He's for a rectifier, which rises on the right and is nearly flat on the left; otherwise Glorot's."""
        outputs, inputs = self.shapes[f"W{k}"]
        if self.activations[k] == "exp":
            return 0.25 / np.sqrt(inputs)
        if k in self.g:
            left, _, right = np.abs(np.diff(self.g[k][0](np.array([-10.0, -5, 5, 10]))))
            if right > 1 and right > 2 * left:
                return np.sqrt(2 / max(inputs, outputs))
        return np.sqrt(2 / (inputs + outputs))

    def pack(self, named: Arrays) -> np.ndarray:
        """θ = vec(W1), b1, vec(W2), ... with columns stacked."""
        return np.concatenate([np.ravel(named[name], order="F") for name in self.shapes], dtype=float)

    def unpack(self, theta: Any) -> Arrays:
        ends = np.cumsum([np.prod(shape) for shape in self.shapes.values()])
        parts = np.split(np.array(theta, float), ends[:-1])
        return {name: part.reshape(shape, order="F") for (name, shape), part in zip(self.shapes.items(), parts)}

    def examples(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        """The rows that have any weight."""
        X = np.asarray(X, float).reshape(-1, self.widths[0])
        y = np.asarray(y, float).reshape(len(X), -1)
        if self.loss_name == "cross_entropy" and y.shape[1] == 1:
            y = np.eye(self.widths[-1])[y[:, 0].astype(int)]
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float).ravel()
        return Examples(X, y, weights)[weights > 0]

    def thinned(self, k: int, values: np.ndarray, masks: Arrays) -> np.ndarray:
        """Dropout on layer k's output. It is a fixed scaling of each entry, so it serves the bars too."""
        site = self.sites[k]
        return values * masks[site] / (1 - self.dropout[site]) if site in masks else values

    def forward_pass(self, p: Arrays, X: np.ndarray, masks: Arrays) -> tuple[dict[int, Any], dict[int, Any]]:
        a, h = {}, {0: self.thinned(0, X, masks)}
        for k in range(1, self.depth + 1):
            a[k] = h[k - 1] @ p[f"W{k}"].T + p.get(f"b{k}", 0)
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
        weights = rows.weights[:, None]
        if self.loss_name in LOSSES_OF_LOGITS:
            costs, a_bar = value(a[last], rows.y), weights * slope(a[last], rows.y)
        else:
            costs, f_bar = value(h[last], rows.y), weights * slope(h[last], rows.y)
            a_bar = self.through_activation(last, a[last], f_bar)

        bars = {}
        for k in range(last, 0, -1):
            bars[f"W{k}"] = a_bar.T @ h[k - 1]
            bars[f"b{k}"] = a_bar.sum(axis=0)
            if k > 1:
                h_bar = self.thinned(k - 1, a_bar @ p[f"W{k}"], masks)
                a_bar = self.through_activation(k - 1, a[k - 1], h_bar)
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
