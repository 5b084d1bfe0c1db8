"""The named activations and losses. Each is its forward formula and no more."""

import math
import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Literal

Target = Literal["classes", "unit", "counts", "real"]

ACTIVATIONS = {
    "identity": "z",
    "relu": "max(0, z)",
    "leaky_relu": "z if z > 0 else 0.01 * z",
    "elu": "z if z > 0 else exp(z) - 1",
    "gelu": "z * (1 + erf(z / sqrt(2))) / 2",
    "silu": "z * sigmoid(z)",
    "softplus": "softplus(z)",
    "sigmoid": "sigmoid(z)",
    "tanh": "tanh(z)",
    "sin": "sin(z)",
    "exp": "exp(z)",
}
# softmax is not element-wise, and g is any function.
ACTIVATION_NAMES = (*ACTIVATIONS, "softmax", "g")


@dataclass(frozen=True)
class Loss:
    """The cost of one output. `after` is the last activation that it needs, and `t` is its constant's default."""

    formula: str
    after: str | None = None
    target: Target = "real"
    t: float | None = None
    task: Literal["regression", "classification"] | None = None  # the only one that it suits
    scalable: bool = False  # its best prediction follows the target through any change of units
    t_in_units: bool = False  # its constant is in the target's units
    squares: float | None = None  # it is this multiple of the squared error
    spread: bool = False  # it takes two outputs for one target: the mean, and the log of the spread

    @property
    def is_log_loss(self) -> bool:
        return self.target in ("classes", "unit")


_distance = partial(Loss, task="regression", scalable=True)
LOSSES = {
    "half_squared": _distance("(y - f)**2 / 2", squares=0.5),
    "squared": _distance("(f - y)**2", squares=1),
    "cross_entropy": Loss("-y * log(f)", "softmax", "classes", task="classification"),
    "binary_cross_entropy": Loss("-y * log(f) - (1 - y) * log(1 - f)", "sigmoid", "unit"),
    "poisson": Loss("f - y * log(f)", "exp", "counts", task="regression"),
    "gaussian": _distance("f2 + ((y - f1) / exp(f2))**2 / 2 + log(2 * pi) / 2", spread=True),
    "absolute": _distance("abs(f - y)"),
    "huber": _distance("(f - y)**2 / 2 if abs(f - y) <= t else t * (abs(f - y) - t / 2)", t=1.0, t_in_units=True),
    "pinball": _distance("t * max(0, y - f) + (1 - t) * max(0, f - y)", t=0.5),
}


def facts(loss: object) -> Loss:
    """What is known of a loss, however it was written. Of a formula, nothing is."""
    return LOSSES.get(str(loss).partition("(")[0].strip(), Loss(str(loss)))


def named_loss(text: str) -> tuple[str, float | None] | None:
    """The name and constant of a loss such as `huber(1.0)`, or None for a formula."""
    found = re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text)
    if not found or found[1] not in LOSSES:
        return None
    name, written = found.groups()
    if written is None:
        return name, LOSSES[name].t
    if LOSSES[name].t is None:
        raise ValueError(f"the loss {name} takes no argument")
    try:
        t = float(written)
    except ValueError:
        t = math.nan
    if name == "pinball" and not 0 < t < 1:
        raise ValueError(f"pinball takes a quantile between 0 and 1, as in pinball(0.9), not {written!r}")
    if not 1e-18 <= t <= 1e18:
        raise ValueError(f"{name} takes a positive number from 1e-18 to 1e18, not {written!r}")
    return name, t


def default_loss(last_activation: str = "identity") -> str:
    matched = (name for name, loss in LOSSES.items() if loss.is_log_loss and loss.after == last_activation)
    return next(matched, "half_squared")


def unknown(kind: str, name: str, known: tuple[str, ...]) -> ValueError:
    """An error that suggests the nearest known name, or else lists them all."""
    near = get_close_matches(name.lower()[:100], known, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(dict.fromkeys(known))}"
    return ValueError(f"unknown {kind} {name[:100]!r}; {hint}")
