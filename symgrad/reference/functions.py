"""Each named activation and loss, as its value and its slope."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, ndtr, softmax

Function = Callable[..., Any]
Pair = tuple[Function, Function]

ROOT_2_PI = np.sqrt(2 * np.pi)

ACTIVATIONS: dict[str, Pair] = {
    "identity": (lambda a: a, np.ones_like),
    "relu": (lambda a: np.maximum(a, 0), lambda a: np.where(a > 0, 1.0, 0.0)),
    "leaky_relu": (lambda a: np.where(a > 0, a, 0.01 * a), lambda a: np.where(a > 0, 1.0, 0.01)),
    "elu": (lambda a: np.where(a > 0, a, np.expm1(np.minimum(a, 0))), lambda a: np.exp(np.minimum(a, 0))),
    "gelu": (lambda a: a * ndtr(a), lambda a: ndtr(a) + a * np.exp(-(a**2) / 2) / ROOT_2_PI),
    "silu": (lambda a: a * expit(a), lambda a: expit(a) * (1 + a * expit(-a))),
    "softplus": (lambda a: np.logaddexp(a, 0), expit),
    "sigmoid": (expit, lambda a: expit(a) * expit(-a)),
    "tanh": (np.tanh, lambda a: 1 - np.tanh(a) ** 2),
    "sin": (np.sin, np.cos),
    "exp": (np.exp, np.exp),
}

# These are functions of the last layer's a, not of f, whose logarithm would lose them at large logits.
LOSSES_OF_LOGITS: dict[str, Pair] = {
    "cross_entropy": (
        lambda a, y: -y * log_softmax(a, axis=1),
        lambda a, y: softmax(a, axis=1) * y.sum(axis=1, keepdims=True) - y,
    ),
    "binary_cross_entropy": (
        lambda a, y: y * np.logaddexp(-a, 0) + (1 - y) * np.logaddexp(a, 0),
        lambda a, y: expit(a) - y,
    ),
    "poisson": (lambda a, y: np.exp(a) - y * a, lambda a, y: np.exp(a) - y),
}


def gaussian() -> Pair:
    """The outputs are the mean and the log of the spread."""

    def value(f: np.ndarray, y: np.ndarray) -> np.ndarray:
        mean, spread = f[:, :1], np.exp(f[:, 1:])
        return ((y - mean) / spread) ** 2 / 2 + f[:, 1:] + np.log(ROOT_2_PI)

    def slope(f: np.ndarray, y: np.ndarray) -> np.ndarray:
        mean, spread = f[:, :1], np.exp(f[:, 1:])
        return np.hstack([(mean - y) / spread**2, 1 - ((y - mean) / spread) ** 2])

    return value, slope


def huber(t: float) -> Pair:
    return (
        lambda f, y: np.where(abs(f - y) <= t, (f - y) ** 2 / 2, t * abs(f - y) - t**2 / 2),
        lambda f, y: np.clip(f - y, -t, t),
    )


def pinball(t: float) -> Pair:
    return (
        lambda f, y: np.maximum(t * (y - f), (t - 1) * (y - f)),
        lambda f, y: np.select([f < y, f > y], [-t, 1 - t], 0.0),
    )


LOSSES: dict[str, Pair] = {
    "half_squared": (lambda f, y: (y - f) ** 2 / 2, lambda f, y: -(y - f)),
    "squared": (lambda f, y: (f - y) ** 2, lambda f, y: 2 * (f - y)),
    "absolute": (lambda f, y: abs(f - y), lambda f, y: np.sign(f - y)),
    "gaussian": gaussian(),
}
FAMILIES = {"huber": huber, "pinball": pinball}


def activation_pair(text: str, formulas: dict[str, Pair]) -> Pair:
    return ACTIVATIONS.get(text) or _supplied(text, formulas)


def loss_pair(text: str, formulas: dict[str, Pair]) -> Pair:
    name, _, constant = text.removesuffix(")").partition("(")
    if name in FAMILIES:
        return FAMILIES[name](float(constant))
    return LOSSES.get(text) or LOSSES_OF_LOGITS.get(text) or _supplied(text, formulas)


def _supplied(text: str, formulas: dict[str, Pair]) -> Pair:
    for formula, pair in formulas.items():
        if formula.split() == text.split():
            return pair
    raise ValueError(f"the reference derives nothing: pass formulas={{{text!r}: (value, slope)}}")
