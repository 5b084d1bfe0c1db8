"""The training jobs that are timed."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from datasets import fashion_mnist

LEARNING_RATE = 1e-3


class Workload(NamedTuple):
    """One output means regression with half the squared error, and more mean softmax with cross-entropy."""

    widths: list[int]
    activation: str
    dropout: list[float]
    batch: int
    batches: int
    optimizer: str
    epochs: int

    def __str__(self):
        extras = [f"dropout {'/'.join(map(str, self.dropout))}"] * any(self.dropout)
        activation = [self.activation] * (len(self.widths) > 2)
        return ", ".join(["-".join(map(str, self.widths)), *activation, *extras, f"batch {self.batch}", self.optimizer])

    @property
    def classifies(self):
        return self.widths[-1] > 1

    @property
    def updates(self):
        return self.batches * self.epochs

    @property
    def flops(self):
        """In one update's matrix products, zeros included. The first layer passes no gradient back."""
        weights = [a * b for a, b in pairwise(self.widths)]
        return 2 * self.batch * (3 * sum(weights) - weights[0])

    def examples(self):
        n, rng = self.batch * self.batches, np.random.default_rng(2)
        if self.widths[0] == 784:
            return tuple(part[:n] for part in fashion_mnist("train"))
        X = rng.standard_normal((n, self.widths[0]), np.float32)
        scores = X @ rng.normal(0, self.widths[0] ** -0.5, (self.widths[0], self.widths[-1])).astype(np.float32)
        return X, scores.argmax(axis=1) if self.classifies else np.sin(scores)

    def start(self):
        """Each layer's weights, inputs × outputs. Biases start at zero."""
        rng = np.random.default_rng(3)
        return [rng.normal(0, a**-0.5, (a, b)).astype(np.float32) for a, b in pairwise(self.widths)]


STANDARD = {
    "hitters": Workload([19, 50, 1], "relu", [0.4], 32, 8, "rmsprop", 400),
    "online": Workload([10, 16, 1], "tanh", [0], 1, 5000, "sgd", 4),
    "tabular": Workload([8, 64, 64, 1], "relu", [0, 0], 32, 640, "adam", 4),
    "cover": Workload([54, 128, 64, 7], "relu", [0, 0], 256, 400, "adam", 2),
    "fashion": Workload([784, 256, 128, 10], "relu", [0.4, 0.3], 128, 375, "rmsprop", 3),
    "wide": Workload([512, 1024, 1024, 10], "relu", [0, 0], 256, 40, "adam", 1),
}


def drawn(count, seed=0, logarithmic=True):
    """One to six layers, odd widths from 3 to 699, and batches from 1 to 1,000. Even draws favour large ones."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high))) if logarithmic else rng.uniform(low, high)

    for number in range(count):
        widths = [int(between(3, 700)) | 1 for _ in range(rng.integers(2, 8))]
        widths[-1] = int(rng.choice([1, widths[-1]]))
        dropout = [float(rng.choice([0, 0, 0.2])) for _ in widths[2:]]
        batch, optimizer = round(between(1, 1000)), ("sgd", "momentum", "rmsprop", "adam")[number % 4]
        work = Workload(widths, str(rng.choice(["relu", "tanh"])), dropout, batch, 1, optimizer, 2)
        yield work._replace(batches=int(np.clip(4e9 / (work.flops * (1 + 16 / batch)), 10, 500)))
