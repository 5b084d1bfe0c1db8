"""The optimisers, by PyTorch's definitions, and the lasso's proximal step."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Optimiser:
    name: str = "sgd"
    momentum: float = 0.9
    decay: float = 0.99
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    weight_decay: float | None = None
    m: Any = 0.0
    v: Any = 0.0
    t: int = 0

    def step(self, theta: np.ndarray, gradient: np.ndarray, eta: float, lasso: np.ndarray) -> np.ndarray:
        """`rate` is how far a steady gradient of 1 moves each weight, and so how far a lasso of 1 must pull it."""
        self.t += 1
        rate: Any = eta
        match self.name:
            case "sgd":
                theta = theta - eta * gradient
            case "momentum":
                self.m = self.momentum * self.m + gradient
                theta = theta - eta * self.m
                rate = eta / (1 - self.momentum)
            case "rmsprop":
                self.v = self.decay * self.v + (1 - self.decay) * gradient**2
                rate = eta / (np.sqrt(self.v) + self.epsilon)
                theta = theta - rate * gradient
            case "adam" | "adamw":
                if self.name == "adamw":
                    theta = theta * (1 - eta * (0.01 if self.weight_decay is None else self.weight_decay))
                beta1, beta2 = self.betas
                self.m = beta1 * self.m + (1 - beta1) * gradient
                self.v = beta2 * self.v + (1 - beta2) * gradient**2
                rate = eta / (np.sqrt(self.v / (1 - beta2**self.t)) + self.epsilon)
                theta = theta - rate * self.m / (1 - beta1**self.t)
            case _:
                raise ValueError(f"unknown optimizer {self.name!r}")
        return np.sign(theta) * np.maximum(abs(theta) - rate * lasso, 0)
