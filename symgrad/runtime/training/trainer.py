"""The module's public functions."""

import inspect
import math
from functools import partial
from typing import Any, NoReturn

import numpy as np

from symgrad.runtime.limits import limit_threads
from symgrad.runtime.properties import as_array
from symgrad.runtime.sizes import with_derived
from symgrad.runtime.training.augment import noise, shifts
from symgrad.runtime.training.checking import checked_option
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.fitting import Job, Run
from symgrad.runtime.training.holdout import split
from symgrad.runtime.training.inputs import (
    as_finite,
    as_rows,
    check_entries,
    checked_masks,
    checked_sample,
    checked_theta,
    is_packed,
    real_number,
    whole_number,
)
from symgrad.runtime.training.layout import GRADIENT, planned
from symgrad.runtime.training.lbfgs import QuasiNewtonRun
from symgrad.runtime.training.options import Options
from symgrad.runtime.training.parts import part_module
from symgrad.runtime.training.prediction import BLOCK, NO_MEMORY, PREDICTED, predictor
from symgrad.runtime.training.restarts import Restarts
from symgrad.runtime.training.results import Fit
from symgrad.runtime.training.session import Session, address_of, measured_cost
from symgrad.runtime.training.state import REPORT
from symgrad.runtime.training.threads import Threads, threads_for

MOST_UNITS, MOST_WEIGHTS = 1_000_000, 2_000_000_000
READ_AS_THEY_ARE = (np.dtype(np.float32), np.dtype(np.float64))


class Trainer:
    """A network with a value for each of its names."""

    Fit, noise, shifts, split = Fit, noise, shifts, staticmethod(split)

    def __init__(self, /, **values: Any) -> None:
        names = (*declared().sizes, *declared().settings)
        if values.keys() != set(names):
            raise ValueError(f"bind needs {', '.join(names)}, but was given {', '.join(values) or 'nothing'}")
        rates = [dropout.rate for dropout in declared().dropouts.values()]
        values |= {
            name: whole_number(name, values[name], least, MOST_UNITS) for name, least in declared().sizes.items()
        }
        values |= {
            name: real_number(name, values[name], 1 if name in rates else math.inf) for name in declared().settings
        }
        self._values = values
        self._layout, self._table = planned(with_derived(values, declared().derived, declared().demands))
        if self._layout.size > MOST_WEIGHTS:
            raise ValueError(f"the network has {self._layout.size:,} weights, over the limit of {MOST_WEIGHTS:,}")
        if declared().target == "classes" and self._layout.outputs < 2:
            raise ValueError("softmax needs at least 2 units")
        self._real = np.dtype(declared().real)
        self._outputs, self._address = self._layout.outputs, address_of(self._table)
        # The rows that are predicted sooner than a thread starts, if there is nothing to check or reshape.
        plain = not (declared().look_ups or "x" in declared().properties) and len(self._layout.shapes["f"]) == 1
        self._few = max(1, 4_000_000 // self._layout.effort) if plain else 0
        self._predictors: dict[np.dtype, Any] = {}
        self._parts: dict[str, Trainer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Trainer, **self._values), ()

    def init(self, seed: int | None = None) -> np.ndarray:
        """Random first weights θ: vec(W1), b1, vec(W2), ... with columns stacked."""
        rng = np.random.default_rng(checked_option("seed", seed))
        theta = np.empty(self._layout.size, self._real)
        for name, parameter in declared().parameters.items():
            place, spread = self._layout.in_theta[name], parameter.spread(self._layout.n)
            noise = rng.normal(0, spread, place.extent) if spread else 0
            theta[place.offset : place.offset + place.extent] = parameter.centre + noise
        return theta

    def pack(self, named: Any) -> np.ndarray:
        """θ, from a dict of each parameter's array."""
        theta = np.zeros(self._layout.size, self._real)
        if set(named) != set(self._layout.in_theta):
            raise ValueError(
                f"pack needs {', '.join(self._layout.in_theta)}, but was given {', '.join(map(str, named))}"
            )
        for name, view in self._views(theta).items():
            array = as_array(name, named[name])
            if array.shape != view.shape:
                raise ValueError(f"{name} must have shape {view.shape}, not {array.shape}")
            view[...] = as_finite(name, np.atleast_1d(array)).reshape(view.shape)
        return theta

    def unpack(self, theta: Any) -> dict[str, np.ndarray]:
        """A dict of each parameter's array, from θ or from a gradient."""
        return self._views(checked_theta(self._layout, theta).copy())

    def _views(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        layout, parameters = self._layout, declared().parameters
        return {
            name: place.view(theta).reshape(layout.lengths(parameters[name].shape))
            for name, place in layout.in_theta.items()
        }

    def forward(self, theta: Any, X: Any, threads: int | None = None) -> np.ndarray:
        """The predictions f, one row for each row of X, without dropout."""
        if type(X) is type(theta) is np.ndarray and theta.dtype is self._real and X.ndim == 2 and theta.ndim == 1:
            rows, predict = len(X), self._predictors.get(X.dtype)
            if predict and rows <= self._few:
                f = np.empty((rows, self._outputs), self._real)
                if predict(theta, X, f, self._address) == PREDICTED:
                    return f
        if threads is not None:
            with limit_threads(threads):
                return self.forward(theta, X)
        f = self._forward_in_parts(checked_theta(self._layout, theta), as_rows("X", X, self._layout.shapes["x"]))
        return f.reshape(len(f), *self._layout.shapes["f"])

    def _forward_in_parts(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Any X, a part at a time, so that memory stays small and Ctrl-C is heard."""
        direct = X.dtype in READ_AS_THEY_ARE and is_packed(X)
        kind = X.dtype if direct else self._real
        predict = self._predictors[kind] = predictor(kind)
        f = np.empty((len(X), self._outputs), self._real)
        effort, block = self._layout.effort, min(BLOCK, 4 * self._layout.capacity)
        step = max(block, min(2**28 // effort, 2**18 // X.shape[1]) // block * block)
        starts = list(range(0, len(X), step))
        failures: list[int] = []

        def work(thread: int) -> None:
            for start in pending:
                part = X[start : start + step]
                if not direct:
                    with np.errstate(over="ignore"):
                        part = np.array(part, self._real, order="C")
                status = predict(theta, part, f[start : start + step], self._address)
                if status == NO_MEMORY:
                    raise MemoryError
                if status != PREDICTED:
                    failures.append(start)

        check_entries(self._layout, "x", "X", X)
        pending = iter(starts)
        with Threads(min(len(starts), threads_for(len(X), effort)) if len(starts) > 1 else 1) as threads:
            threads.run(work, call_off=starts.clear)
        if failures:
            first = min(failures)
            as_finite("X", X[first : first + step], first)
            raise RuntimeError(f"the compiled code refused the rows from {first}")
        return f

    def cost(self, theta: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The objective, with its penalties and without dropout."""
        theta, sample = checked_theta(self._layout, theta), checked_sample(self._layout, X, y, sample_weight)
        return sum(measured_cost(self._layout, self._table, theta, sample))

    def _one_batch(self, theta: Any, X: Any, y: Any, masks: Any, sample_weight: Any, **fields: Any) -> Session:
        theta, sample = checked_theta(self._layout, theta), checked_sample(self._layout, X, y, sample_weight)
        session = Session(self._layout, self._table, len(sample.rows))
        session.put(theta)
        session.train_on(sample)
        if masks is not None or declared().dropouts or declared().noises:
            session.use_masks(checked_masks(self._layout, masks, sample))
        session.set(last_epoch=1, **fields)
        session.finish()
        return session

    def backward(
        self, theta: Any, X: Any, y: Any = None, masks: Any = None, sample_weight: Any = None
    ) -> tuple[float, np.ndarray]:
        """The objective, and its gradient laid out as θ. `masks={"h1": zeros_and_ones}` applies dropout."""
        session = self._one_batch(theta, X, y, masks, sample_weight, optimizer=REPORT)
        return float(session.history[1, 0]), session.get(GRADIENT)

    def _part(self, name: str) -> "Trainer":
        if name not in self._parts:
            module = part_module(name)
            names = (*module.DECLARED.sizes, *module.DECLARED.settings)
            self._parts[name] = module.Trainer(**{each: self._layout.n[each] for each in names})
        return self._parts[name]

    def input_gradient(self, theta: Any, X: Any, output: int = 0) -> np.ndarray:
        """The gradient of one output with respect to each row of X, without dropout. Outputs count in C order."""
        chosen = np.zeros(self._layout.shapes["f"], self._real)
        chosen.flat[whole_number("output", output, 0, self._outputs - 1)] = 1
        theta, X = checked_theta(self._layout, theta), as_array("X", X)
        return self._part("input_gradient").forward(np.append(theta, chosen.ravel("F")), X).reshape(X.shape)

    def hvp(self, theta: Any, X: Any, y: Any, direction: Any, sample_weight: Any = None) -> np.ndarray:
        """The Hessian of `cost` times a direction. Both that and the result are laid out as θ."""
        layout = self._layout
        theta, direction = checked_theta(layout, theta), checked_theta(layout, direction, "direction")
        product = self._part("hvp").backward(np.append(theta, direction), X, y, None, sample_weight)[1][: layout.size]
        for name, parameter in declared().parameters.items():
            if ridge := layout.value(parameter.ridge):  # its slope is linear in the weight
                place = layout.in_theta[name]
                place.view(product)[...] += declared().ridge.slope(place.view(direction), ridge)
        return product.copy()

    def sgd_step(self, theta: Any, X: Any, y: Any, learning_rate: float) -> np.ndarray:
        """θ after one step of gradient descent on these rows, without dropout."""
        sgd, eta = list(declared().optimizers).index("sgd"), real_number("learning_rate", learning_rate)
        stepped = self._one_batch(theta, X, y, None, None, optimizer=sgd, eta=eta).get()
        if not np.isfinite(stepped).all():
            raise FloatingPointError(
                "the step left weights that are not finite; lower learning_rate, or standardise the data"
            )
        return stepped

    def fit(self, X: Any, y: Any = None, **options: Any) -> Fit:  # type: ignore[valid-type]
        """Train with minibatches and early stopping. `Options` lists the arguments."""
        job = Job(self._layout, self._table, X, y, options)
        return Restarts(job, self.init, QuasiNewtonRun if job.options.optimizer == "lbfgs" else Run).fit()

    fit.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*list(inspect.signature(fit).parameters.values())[:3], *inspect.signature(Options).parameters.values()]
    )


def unbound(*arguments: Any, **options: Any) -> NoReturn:
    names = ", ".join(f"{name}=..." for name in (*declared().sizes, *declared().settings))
    raise ValueError(f"this network has named values: call this on bind({names})")
