"""`fit`: what Python does between the compiled loop's calls."""

import math
import os
from dataclasses import replace
from functools import cached_property
from threading import Event
from typing import Any, NoReturn

import numpy as np

from symgrad.runtime.properties import as_array
from symgrad.runtime.training.augment import augmented_copy
from symgrad.runtime.training.checking import checked_options
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.holdout import chosen_rows, without
from symgrad.runtime.training.inputs import Sample, checked_sample
from symgrad.runtime.training.layout import BEST, Layout
from symgrad.runtime.training.lineage import Lineage
from symgrad.runtime.training.progress import ProgressBar
from symgrad.runtime.training.results import (
    Fit,
    as_number,
    carried_options,
    history_of,
    restore_run,
    save_run,
    set_rate,
)
from symgrad.runtime.training.session import Session, measured_cost
from symgrad.runtime.training.state import CHECKED, COSINE, DIVERGED, PLATEAU, SUSPECT

BLOW_UP = 1e6  # an epoch's cost may exceed the starting cost c₀ by this many times max(1, |c₀|)
SUSPICIOUS_GROWTH = 100  # of the largest weight, in one run


class Job:
    """The checked arguments of one call of `fit`."""

    def __init__(self, layout: Layout, table: np.ndarray, X: Any, y: Any, given: dict[str, Any]) -> None:
        self.layout, self.table = layout, table
        self.abandoned = Event()  # stops the restarts that run side by side
        self.options = options = checked_options(given, carried_options(given, layout.size))
        if options.seed is None:
            options.seed = int.from_bytes(os.urandom(7))
        sample = chosen_rows(checked_sample(layout, X, y, options.sample_weight), options.rows)
        # `augment` sees the rows as the caller shaped them.
        self.x_shape, self.y_shape = np.shape(X)[1:] or (1,), None if y is None else np.shape(y)[1:]
        self.lineage = Lineage(layout, sample, options.augment, options.resume and options.resume.state)
        self.held: Sample | None = None
        if not isinstance(options.validation, float):
            self.held_rows = sample.rows[:0]
            self.held = checked_sample(layout, *options.validation, of="the validation ")  # type: ignore[misc]
        else:
            self.held_rows = self.lineage.held(options.validation, options.seed)
        if len(self.held_rows):
            self.held = chosen_rows(sample, self.held_rows)
        self.training = without(sample, self.held_rows)
        if not len(self.training.rows):
            raise ValueError("no rows are left for training")
        dropout = any(layout.value(site.rate) for site in declared().dropouts.values())
        plain = options.optimizer == "sgd" and not (dropout or declared().noises) and options.augment is None
        self.descending = plain and options.batch_size is None and self.held is None

    def cost(self, theta: np.ndarray, sample: Sample, penalised: float) -> float:
        """The rows' cost, plus this share of the penalties."""
        cost, penalty = measured_cost(self.layout, self.table, theta, sample, self.options.threads)
        return cost + penalised * penalty if penalised else cost

    def augmented(self, seed: int, epoch: int) -> Sample:
        sample, n, y = self.training, len(self.training.rows), None
        if self.y_shape is not None:
            y = sample.y[sample.rows].astype(np.int64 if sample.labels else sample.y.dtype, copy=False)
            y = y.reshape(n, *self.y_shape) if y.size else None
        rng = np.random.default_rng([seed, 2, epoch])
        X, y = augmented_copy(self.options.augment, sample.X[sample.rows].reshape(n, *self.x_shape), y, rng)
        X, weights = as_array("the augmented X", X), None if sample.weights is None else sample.weights[sample.rows]
        if weights is not None and X.shape[:1] != weights.shape:
            raise ValueError(f"with sample_weight, augment must return the {len(weights)} rows that it was given")
        return checked_sample(self.layout, X, y, weights, of="the augmented ")


class Run:
    """Training from one start."""

    def __init__(self, job: Job, seed: int, theta: np.ndarray) -> None:
        self.job, self.seed, self.start = job, seed, theta
        self.options = options = replace(job.options, seed=seed)
        n = len(job.training.rows)
        batch = min(options.batch_size or n, n)
        self.session = session = Session(job.layout, job.table, batch, options.threads)
        self.s = session.s
        self.shuffle = bool(options.shuffle) and options.batch_size is not None
        session.train_on(job.training, self.shuffle)
        session.set(batch=options.batch_size or 2**62, seed=np.uint64(seed).view(np.int64))
        set_rate(session, options.learning_rate)
        session.set(weight_decay=options.weight_decay or 0, clip=options.clip or 0)
        if options.optimizer in declared().optimizers:
            session.set(optimizer=list(declared().optimizers).index(options.optimizer), mu=options.momentum)
        session.set(alpha=options.decay, beta1=options.betas[0], beta2=options.betas[1], epsilon=options.epsilon)
        session.set(check_every=options.check_every or 0, patience=options.patience)
        session.set(pause_at_check=options.callback is not None)
        if options.resume is None:
            session.put(theta)
            session.put(theta, BEST)
        else:
            restore_run(session, options, job.lineage)
        if job.descending:
            session.put(theta)  # a resumed descent goes on from its lowest point, not from the step that failed
            session.watch(job.training)
            session.set(descending=True, check_every=0, patience=1, best_cost=self.starting_cost)
        elif job.held is not None:
            session.watch(job.held)
            if job.lineage.record["penalised"]:
                session.set(held_penalty=job.held.weight / job.training.weight if self.s["summed"] else 1)
            if job.lineage.same_objective and options.resume.state["validated"].item():
                session.set(best_cost=job.cost(theta, job.held, self.s["held_penalty"]))
        self.first_epoch = int(self.s["epoch"])
        self.last_epoch = self.first_epoch + (options.epochs or max(200, math.ceil(50_000 / math.ceil(n / batch))))
        if options.schedule:
            session.set(schedule=COSINE + as_number("schedule", options.schedule), schedule_to=self.last_epoch)
        # No limit can be lower than this, so the starting cost is only measured if an epoch's cost gets there.
        self.set_limit(BLOW_UP - 1)

    @cached_property
    def starting_cost(self) -> float:
        return self.job.cost(self.start, self.job.training, penalised=True)

    def set_limit(self, cost: float) -> None:
        """The compiled loop compares the sum of an epoch's weighted row costs, as far as it has got."""
        self.limit = cost
        self.session.set(limit=cost * self.divisor)

    @property
    def divisor(self) -> float:
        return 1.0 if self.s["summed"] else float(self.s["n"] * self.s["mean_weight"])

    def result(self, stopped: str) -> Fit:
        return save_run(self.session, self.options, stopped, self.job.held_rows, self.job.lineage)

    def diverge(self, how: str) -> NoReturn:
        cure = f"lower learning_rate (now {self.s['full_eta']:g}), or standardise the inputs and the target"
        if not math.isfinite(self.starting_cost):
            how = "the cost is not finite at the first weights"
            cure = "standardise the data, and check the loss's domain"
        raise FloatingPointError(f"training diverged by update {self.s['updates']}: {how}; {cure}")

    def judge(self, cost: float) -> None:
        if not math.isfinite(cost):
            self.diverge("the cost is not finite")
        self.set_limit(self.starting_cost + BLOW_UP * max(1.0, abs(self.starting_cost)))
        if not cost <= self.limit:
            self.diverge(f"the cost rose a millionfold from {self.starting_cost:.4g}")

    def judge_last(self, theta: np.ndarray) -> None:
        """No epoch has seen the last update's result. Measuring it takes a sweep, so it needs grounds for suspicion."""
        largest = float(np.abs(theta).max())
        if not math.isfinite(largest):
            self.diverge("the weights are not finite")
        if largest > SUSPICIOUS_GROWTH * max(1.0, float(np.abs(self.start).max())) and not self.job.descending:
            self.judge(self.job.cost(theta, self.job.training, penalised=False))

    def on_plateau(self) -> str | None:
        options, s = self.options, self.s
        if self.job.descending:
            rise = self.session.history[1, s["checks"] - 1] - self.starting_cost
            rounding = 64 * np.finfo(declared().real).eps
            if s["updates"] == 1 and rise > rounding * max(abs(self.starting_cost), rounding):
                self.diverge("the first step raised the objective")
            return "no decrease"
        floor = options.min_learning_rate or options.learning_rate / 1000
        if options.on_plateau == "stop" or s["full_eta"] <= floor * (1 + 1e-9):
            return "patience"
        self.session.put(self.session.get(BEST))
        set_rate(self.session, max(s["full_eta"] * options.reduce_factor, floor))
        self.session.set(waited=0)
        return None

    def listen(self) -> None:
        """Ctrl-C reaches only the main thread."""
        if self.job.abandoned.is_set() or (self.options.interrupt is not None and self.options.interrupt.is_set()):
            raise KeyboardInterrupt

    def go_on(self) -> str | None:
        """One call of the compiled loop. Gives the reason to stop, if it brought one."""
        self.listen()
        event = self.session.go_on()
        if event == SUSPECT:
            self.judge(float(self.s["epoch_cost" if self.s["position"] else "last_epoch_cost"]) / self.divisor)
        elif event == DIVERGED:
            self.diverge("the cost is not finite")
        elif event in (CHECKED, PLATEAU):
            stopped = self.on_plateau() if event == PLATEAU else None
            if self.options.callback is not None:
                history = history_of(self.session)
                for values in history.values():
                    values.flags.writeable = False
                if self.options.callback(history):
                    return stopped or "callback"
            return stopped
        return None

    def begin_augmented_epoch(self) -> None:
        session, s = self.session, self.s
        session.train_on(self.job.training)  # lets go of the last epoch's rows before the next are made
        session.train_on(self.job.augmented(self.seed, int(s["epoch"])), self.shuffle)
        session.set(last_epoch=s["epoch"] + 1)
        if s["position"] >= s["n"]:
            session.set(position=0, batch_start=0)
        self.set_limit(self.limit)

    def train(self, bar: ProgressBar) -> str:
        session, s = self.session, self.s
        session.set(last_epoch=self.last_epoch if self.options.augment is None else s["epoch"])
        while True:
            if session.finished and s["epoch"] < self.last_epoch:
                self.begin_augmented_epoch()
            elif session.finished:
                return "epochs"
            stopped = self.go_on()
            bar.show(session, self.first_epoch, self.last_epoch)
            if stopped:
                return stopped

    def complete(self, bar: ProgressBar) -> Fit:
        with self.session.threads:
            stopped = self.train(bar)
        fit = self.result(stopped)
        self.judge_last(fit.state["last"])
        if fit.state["v"].max() == math.inf:  # the optimiser divides by it, so those weights have stopped moving
            self.diverge("the gradient's square overflowed")
        return fit
