"""Minibatches, epochs, early stopping and restarts."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from symgrad.reference import draws
from symgrad.reference.backpropagation import Examples, Stack
from symgrad.reference.optimisers import Optimiser

HISTORY = ("epoch", "train", "validation", "learning_rate")


@dataclass(frozen=True)
class Options:
    """The arguments of `fit`, as in a generated module."""

    theta: Any = None
    epochs: int | None = None
    batch_size: int | None = 32
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    decay: float = 0.99
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    weight_decay: float | None = None
    clip: float | None = None
    schedule: str | None = None
    validation: Any = 0.1
    patience: int = 20
    check_every: int | None = None
    on_plateau: str = "stop"
    reduce_factor: float = 0.1
    min_learning_rate: float | None = None
    augment: Any = None
    sample_weight: Any = None
    shuffle: bool = True
    seed: Any = None
    restarts: int = 1
    callback: Any = None


@dataclass(frozen=True)
class Fit:
    theta: np.ndarray
    history: dict[str, np.ndarray]
    stopped: str
    updates: int
    best: int
    run: "Run" = field(repr=False)


class Data:
    """The training rows, and the validation rows if there are any."""

    def __init__(self, stack: Stack, X: Any, y: Any, options: Options) -> None:
        everything = stack.examples(X, y, options.sample_weight)
        if options.sample_weight is not None:
            y = np.asarray(y)[np.flatnonzero(options.sample_weight)]
        if isinstance(options.validation, tuple | list):
            held, self.held = np.zeros(0, int), stack.examples(*options.validation)
        else:
            held = draws.split(len(everything), options.validation, options.seed, classes(stack, everything.y))[1]
            self.held = everything[held]
        self.training = everything[np.setdiff1d(np.arange(len(everything)), held)]
        # `augment` sees the rows in the caller's form.
        self.given_X = self.training.X.reshape(len(self.training), *np.shape(X)[1:] or (1,))
        self.given_y = np.delete(y, held, axis=0)


def classes(stack: Stack, y: np.ndarray) -> np.ndarray | None:
    if stack.loss_name == "cross_entropy":
        return y.argmax(axis=1)
    return y.ravel() > 0.5 if stack.loss_name == "binary_cross_entropy" and y.size == len(y) else None


class Run:
    """Training from one start."""

    def __init__(self, stack: Stack, data: Data, options: Options, theta: np.ndarray) -> None:
        self.stack, self.data, self.options = stack, data, options
        self.optimiser = Optimiser(
            options.optimizer, options.momentum, options.decay, options.betas, options.epsilon, options.weight_decay
        )
        self.theta, self.eta = theta, options.learning_rate
        self.scheduled = 1.0  # the share of eta that the last update took
        self.last_epoch = self.epoch = self.position = self.updates = self.waited = 0
        self.epoch_cost = 0.0
        self.unchecked: list[tuple[float, int]] = []  # each minibatch's Σ wᵢcᵢ and size, since the last check
        self.checks: list[tuple[float, ...]] = []
        self.start = stack.objective(theta, data.training)
        plain = options.optimizer == "sgd" and not any(stack.dropout.values()) and options.augment is None
        self.descending = plain and options.batch_size is None and not len(data.held)
        self.best, self.best_theta, self.best_cost = -1, theta, self.start if self.descending else math.inf

    def epoch_rows(self) -> Examples:
        rows, options = self.data.training, self.options
        if options.augment is not None:
            rng = np.random.default_rng([options.seed, 2, self.epoch])
            X, y = options.augment(self.data.given_X.copy(), self.data.given_y.copy(), rng)
            rows = self.stack.examples(X, y, None if options.sample_weight is None else rows.weights)
        if options.shuffle and options.batch_size is not None:
            rows = rows[draws.order(options.seed, self.epoch, len(rows))]
        return rows

    def schedule(self, n: int) -> float:
        """The share of the learning rate for the coming update, in an epoch of n rows."""
        size = self.options.batch_size or n
        done = (self.epoch + self.position // size / math.ceil(n / size)) / self.last_epoch
        return {None: 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[self.options.schedule]

    def update(self, batch: Examples, rows: Examples) -> None:
        """One step on a minibatch of the epoch's rows."""
        stack, masks = self.stack, {}
        for stream, (site, rate) in enumerate(stack.dropout.items(), 1):
            shape = len(batch), *stack.shape_at(site)
            masks[site] = draws.mask(self.options.seed, stream, self.updates, shape, rate)
        cost, gradient = stack.backpropagate(self.theta, batch, masks)
        if stack.summed:
            share = len(batch) / len(rows)
        else:
            share, gradient = 1.0, gradient / (len(batch) * rows.weights.mean())
        gradient = gradient + share * 2 * stack.ridge * self.theta
        if self.options.clip is not None:
            gradient = gradient * min(1.0, self.options.clip / (np.linalg.norm(gradient) + 1e-6))
        self.scheduled = self.schedule(len(rows))
        self.theta = self.optimiser.step(self.theta, gradient, self.eta * self.scheduled, share * stack.lasso)
        self.updates += 1
        self.unchecked.append((cost, len(batch)))
        self.epoch_cost += cost / stack.divisor(rows)
        if not self.epoch_cost <= self.start + 1e6 * max(1, abs(self.start)):
            raise FloatingPointError("training diverged; lower learning_rate")

    def check(self, rows: Examples) -> str | None:
        """Add to the history, and give the reason to stop if there is one."""
        stack, held = self.stack, self.data.held
        cost, count = np.sum(self.unchecked, axis=0)
        self.unchecked = []
        train = cost / count * len(rows) / stack.divisor(rows) + stack.penalty(self.theta)
        validation = stack.data_cost(self.theta, held) if len(held) else math.nan
        if self.descending:
            train = stack.objective(self.theta, rows)
        self.checks.append((self.epoch + self.position / len(rows), train, validation, self.eta * self.scheduled))

        watched = validation if len(held) else train
        if not math.isfinite(watched):
            raise FloatingPointError("training diverged; lower learning_rate")
        if watched < self.best_cost or not (len(held) or self.descending):
            self.best, self.best_theta, self.best_cost, self.waited = len(self.checks) - 1, self.theta, watched, 0
            return None
        if self.descending:
            if self.updates == 1 and not math.isclose(watched, self.start, rel_tol=1e-14):
                raise FloatingPointError("the first step raised the objective; lower learning_rate")
            return "no decrease"
        self.waited += 1
        return self.on_plateau() if self.waited >= self.options.patience else None

    def on_plateau(self) -> str | None:
        options, self.waited = self.options, 0
        floor = options.min_learning_rate or options.learning_rate / 1000
        if options.on_plateau == "stop" or self.eta < floor or math.isclose(self.eta, floor):
            return "patience"
        self.theta, self.eta = self.best_theta, max(self.eta * options.reduce_factor, floor)
        return None

    def train(self) -> Fit:
        options, n = self.options, len(self.data.training)
        updates_an_epoch = math.ceil(n / (options.batch_size or n))
        if options.epochs or not options.schedule:
            self.last_epoch = self.epoch + (options.epochs or max(200, math.ceil(50_000 / updates_an_epoch)))
        while self.epoch < self.last_epoch:
            rows = self.epoch_rows()
            size = options.batch_size or len(rows)
            for first in range(self.position, len(rows), size):
                self.update(rows[first : first + size], rows)
                self.position = first + size
                if self.position >= len(rows):
                    self.epoch, self.position, self.epoch_cost = self.epoch + 1, 0, 0.0
                every = None if self.descending else options.check_every
                if len(self.unchecked) >= every if every else self.position == 0:
                    stopped = self.check(rows)
                    if options.callback is not None and options.callback(self.history()):
                        stopped = stopped or "callback"
                    if stopped:
                        return self.result(stopped)
        return self.result("epochs")

    def history(self) -> dict[str, np.ndarray]:
        return dict(zip(HISTORY, np.reshape(self.checks, (-1, len(HISTORY))).T))

    def result(self, stopped: str) -> Fit:
        judged = self.descending or (len(self.data.held) and self.checks)
        return Fit(self.best_theta if judged else self.theta, self.history(), stopped, self.updates, self.best, self)


def fit(stack: Stack, X: Any, y: Any, options: Options) -> Fit:
    if options.seed is None:
        options = replace(options, seed=int(np.random.default_rng().integers(2**56)))
    data = Data(stack, X, y, options)
    fits = []
    for restart in range(options.restarts):
        seed = (options.seed + restart) % 2**64
        theta = stack.init(seed) if restart or options.theta is None else np.array(options.theta, float)
        fits.append(Run(stack, data, replace(options, seed=seed), theta).train())
        if fits[-1].stopped == "callback":
            break

    def score(fit: Fit) -> float:
        return stack.data_cost(fit.theta, data.held) if len(data.held) else stack.objective(fit.theta, data.training)

    best = min(fits, key=score)
    return replace(best, stopped="callback") if fits[-1].stopped == "callback" else best


def resume(earlier: Fit, epochs: int | None, callback: Any) -> Fit:
    """Go on with the same rows and options."""
    run = copy.copy(earlier.run)
    run.optimiser, run.checks, run.unchecked = copy.copy(run.optimiser), run.checks[:], run.unchecked[:]
    run.options = replace(run.options, epochs=epochs, callback=callback)
    if run.descending:
        run.theta = run.best_theta
    return run.train()
