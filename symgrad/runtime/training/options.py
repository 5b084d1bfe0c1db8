"""The arguments of `fit`."""

import difflib
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.runtime.training.threads import MOST_THREADS

ON_PLATEAU = ("stop", "reduce")
SMALLEST_EPSILON = 1e-30  # a weight with no gradient has the rate η/ε, which must fit float32


@dataclass(kw_only=True)
class Options:
    theta: Any = None
    epochs: int | None = None
    batch_size: int | None = 32
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    decay: float = 0.99
    betas: tuple[float, ...] = (0.9, 0.999)
    epsilon: float = 1e-8
    validation: Any = 0.1
    patience: int = 20
    check_every: int | None = None
    on_plateau: str = "stop"
    reduce_factor: float = 0.1
    min_learning_rate: float | None = None
    augment: Any = None
    sample_weight: Any = None
    rows: Any = None
    shuffle: bool = True
    seed: int | None = None
    restarts: int = 1
    resume: Any = None
    threads: int | None = None
    progress: bool | None = None
    callback: Any = None

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "check_every"):
            if getattr(self, name) is not None:
                setattr(self, name, whole_number(name, getattr(self, name), 1))
        self.patience = whole_number("patience", self.patience, 1)
        self.restarts = whole_number("restarts", self.restarts, 1)
        self.threads = None if self.threads is None else whole_number("threads", self.threads, 1, MOST_THREADS)
        self.seed = checked_seed(self.seed)
        for name, choices in (("optimizer", tuple(declared().optimizers)), ("on_plateau", ON_PLATEAU)):
            if not isinstance(getattr(self, name), str) or getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise ValueError(f"betas must be a pair of numbers, not {self.betas!r}")
        self.betas = tuple(real_number("each of betas", beta, below=1) for beta in self.betas)
        self.momentum = real_number("momentum", self.momentum, below=1)
        self.decay = real_number("decay", self.decay, below=1)
        self.learning_rate = real_number("learning_rate", self.learning_rate)
        self.epsilon = real_number("epsilon", self.epsilon, positive=True)
        if self.epsilon < SMALLEST_EPSILON:
            raise ValueError(f"epsilon must be at least {SMALLEST_EPSILON:g}, not {self.epsilon:g}")
        self.reduce_factor = real_number("reduce_factor", self.reduce_factor, below=1, positive=True)
        if self.min_learning_rate is not None:
            self.min_learning_rate = real_number("min_learning_rate", self.min_learning_rate, positive=True)
        if not isinstance(self.validation, tuple | list):
            none = self.validation is None or self.validation is False
            self.validation = 0.0 if none else real_number("validation", self.validation, below=1)
        elif len(self.validation) not in (2, 3):
            raise ValueError("validation must be a share, or a pair (X, y)")
        for name, value in (("shuffle", self.shuffle), ("progress", False if self.progress is None else self.progress)):
            if not isinstance(value, int | np.integer | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        for name in ("augment", "callback"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise ValueError(f"{name} must be a function, not {getattr(self, name)!r}")


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


def check_option_names(given: dict[str, Any]) -> None:
    known = [field.name for field in fields(Options)]
    for name in given.keys() - known:
        hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
        raise TypeError(f"fit has no argument {name!r}{hint}")
