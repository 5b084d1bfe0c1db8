"""`fit(optimizer="lbfgs")`. SciPy chooses the steps, and the compiled loop makes the checks as in any run."""

import math
from typing import Any

import numpy as np

from symgrad.runtime.limits import limit_blas
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.fitting import Job, Run
from symgrad.runtime.training.layout import GRADIENT
from symgrad.runtime.training.progress import ProgressBar
from symgrad.runtime.training.session import Session
from symgrad.runtime.training.state import REPORT

ITERATIONS = 1000  # unless `epochs` is given
REMEMBERED = 20  # steps, from which the curvature is estimated


def check_smooth(job: Job) -> None:
    """A line search needs the same objective at every try, with no corner at the answer."""
    maths, value = declared(), job.layout.value
    found = {
        "dropout": any(value(site.rate) for site in maths.dropouts.values()),
        "noise": maths.noises,
        "a lasso": any(value(parameter.lasso) for parameter in maths.parameters.values()),
    }
    for name in filter(found.get, found):
        raise ValueError(f"lbfgs cannot train a network with {name}; remove that, or use another optimizer")


class QuasiNewtonRun(Run):
    """An epoch is one iteration. `session` holds the point that was last accepted, and `trial` tries others."""

    def __init__(self, job: Job, seed: int, theta: np.ndarray) -> None:
        check_smooth(job)
        super().__init__(job, seed, theta)
        self.last_epoch = self.first_epoch + (self.options.epochs or ITERATIONS)
        self.session.set(eta=math.nan, position=0, batch_start=0, checking=False, epoch_cost=0, train_cost=0)
        self.trial = Session(job.layout, job.table, len(job.training.rows), self.options.threads)
        self.trial.train_on(job.training)
        self.trial.set(optimizer=REPORT, last_epoch=1)
        self.lowest, self.slope = math.inf, np.zeros(0)
        self.stopped: str | None = None

    def objective(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        trial = self.trial
        with np.errstate(over="ignore"):
            trial.put(theta)
        trial.set(epoch=0, checks=0)
        while not trial.finished:
            self.listen()
            trial.go_on()
        cost, gradient = float(trial.history[1, 0]), trial.get(GRADIENT).astype(np.float64)
        sound = math.isfinite(cost) and np.isfinite(gradient).all()
        if self.lowest == math.inf:
            if not sound:
                raise FloatingPointError(
                    "the cost or its gradient is not finite at the first weights; "
                    "standardise the data, and check the loss's domain"
                )
            self.lowest, self.slope, self.penalty = cost, gradient, float(trial.s["penalty"])
        # SciPy cannot back away from an overflow, or from a rise that dwarfs all else, so it is shown a plain hill.
        hill = self.lowest + max(1.0, abs(self.lowest))
        if not sound or cost - self.lowest > 1e6 * (hill - self.lowest):
            return hill, -self.slope
        self.latest = gradient
        return cost, gradient

    def on_plateau(self) -> str:
        return "patience"  # there is no rate to reduce

    def check(self) -> str | None:
        session = self.session
        session.set(train_cost=(self.lowest - self.penalty) * self.divisor, train_rows=self.s["n"])
        session.set(checking=True, last_epoch=self.s["epoch"])
        stopped = None
        while not session.finished:
            stopped = self.go_on()
        return stopped

    def accept(self, theta: np.ndarray, cost: float) -> str | None:
        """Gives the reason to stop, if this iteration brought one."""
        s = self.s
        self.lowest, self.slope, self.penalty = cost, self.latest, float(self.trial.s["penalty"])
        self.session.put(theta)
        self.session.set(**{name: s[name] + 1 for name in ("epoch", "updates", "since_check")})
        stopped = self.check() if s["since_check"] >= (self.options.check_every or 1) else None
        return stopped or ("epochs" if s["epoch"] >= self.last_epoch else None)

    def train(self, bar: ProgressBar) -> str:
        from scipy.optimize import minimize

        def iterated(intermediate_result: Any) -> None:  # SciPy looks for this name
            if lower := intermediate_result.fun < self.lowest:
                self.stopped = self.accept(reach * intermediate_result.x, float(intermediate_result.fun))
                bar.show(self.session, self.first_epoch, self.last_epoch)
            if self.stopped or not lower:
                raise StopIteration

        def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
            cost, gradient = self.objective(reach * point)
            return cost, reach * gradient

        reach = 1.0  # of a fresh start's first step, which may be too long to come back from beside a pole
        settings = {"maxcor": REMEMBERED, "ftol": 0, "gtol": 0, "maxiter": math.inf, "maxfun": math.inf}
        with self.trial.threads, limit_blas(1):  # SciPy's idle threads would spin on the gradient's cores
            # Rounding can spoil the estimated curvature, so only a fresh start that gets nowhere ends the run.
            while not self.stopped:
                before, theta = self.s["epoch"], self.session.get().astype(np.float64)
                minimize(scaled, theta / reach, jac=True, method="L-BFGS-B", callback=iterated, options=settings)
                reach = reach * 2**-14 if self.s["epoch"] == before else 1.0
                if reach < 2**-30:
                    if self.s["since_check"] or self.s["best"] < 0:
                        self.check()
                    return "no decrease"
        return self.stopped
