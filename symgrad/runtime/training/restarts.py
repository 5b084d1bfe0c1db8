"""Training from each of several starts, and keeping the best."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Lock

import numpy as np

from symgrad.runtime.training.fitting import Job, Run
from symgrad.runtime.training.inputs import checked_theta
from symgrad.runtime.training.progress import ProgressBar
from symgrad.runtime.training.results import Fit
from symgrad.runtime.training.together import shared_out, side_by_side


class Restarts:
    def __init__(self, job: Job, init: Callable[[int], np.ndarray], kind: type[Run]) -> None:
        self.job, self.init, self.kind = job, init, kind
        self.under_way: dict[int, Run] = {}
        self.best: tuple[float, int, Fit] | None = None
        self.lock, self.called_back = Lock(), False

    def fit(self) -> Fit:
        options, workers, threads = self.job.options, 1, self.job.options.threads
        # A function of the user's may count on being called in order, from one thread.
        if options.restarts > 1 and not options.callback and getattr(options.augment, "_in_parts", not options.augment):
            workers, options.threads = shared_out(threads, options.restarts)
        try:
            with ProgressBar(options.progress) as bar:
                tasks = [partial(self.train, restart, bar) for restart in range(options.restarts)]
                side_by_side(tasks, workers, self.job.abandoned, threads)
        except (KeyboardInterrupt, FloatingPointError) as error:
            error.fit = self.so_far("interrupted" if isinstance(error, KeyboardInterrupt) else "diverged")  # type: ignore[union-attr]
            raise
        assert self.best is not None
        return replace(self.best[2], stopped="callback") if self.called_back else self.best[2]

    def train(self, restart: int, bar: ProgressBar) -> None:
        if self.called_back:
            return
        job, options = self.job, self.job.options
        given = options.theta if options.resume is None else options.resume.theta
        seed = ((options.seed or 0) + restart) % 2**64
        theta = self.init(seed) if restart or given is None else checked_theta(job.layout, given)
        run = self.under_way[restart] = self.kind(job, seed, theta)
        fit, cost = run.complete(bar), 0.0
        if options.restarts > 1:
            cost = job.cost(fit.theta, job.held or job.training, penalised=job.held is None)
        with self.lock:
            if self.best is None or (cost, restart) < self.best[:2]:
                self.best = cost, restart, fit
            del self.under_way[restart]
        self.called_back = fit.stopped == "callback"

    def so_far(self, stopped: str) -> Fit | None:
        begun = [run for _, run in sorted(self.under_way.items()) if run.s["updates"] or stopped == "diverged"]
        run = min(begun, key=lambda run: run.s["best_cost"], default=None)
        if self.best is not None and not (run and self.job.held and run.s["best_cost"] < self.best[0]):
            return replace(self.best[2], stopped=stopped)
        return run.result(stopped) if run else None
