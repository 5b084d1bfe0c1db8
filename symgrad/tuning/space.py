"""What a search may vary, and over which values."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from symgrad.language import sources
from symgrad.language.catalogue import unknown
from symgrad.models.columns import has_look_ups
from symgrad.tables.training import defaults
from symgrad.tables.training.members import MOST_BINS
from symgrad.tuning.candidates import OF_HIDDEN_LAYERS, OF_LAST_LAYER, OF_THE_FIT, Candidate

# The least and the greatest value of each key. Keys with whole limits take whole numbers.
LIMITS: dict[str, tuple[float, float]] = {
    "layers": (0, 10),
    "units": (1, 10_000),
    "dropout": (0.0, 0.99),
    "ridge": (0.0, 1e6),
    "lasso": (0.0, 1e6),
    "learning_rate": (1e-12, 1e12),
    "batch_size": (1, 10**9),
    "noise": (0.0, 1e6),
    "weight_decay": (0.0, 1e6),
    "bins": (0, MOST_BINS),
}
OF_THE_NETWORK = ("layers", *OF_HIDDEN_LAYERS)
MOST_CHOICES = 100
_LINEAR = ("layers", "dropout", "noise")
_PENALTY_SPAN = 1e3  # a penalty from 0 is either 0 or within this factor of its top

# Each is among the best on some of the tables that benchmarks/real_tables.py chooses on, and they err differently.
# The lasso is to be divided by the rows, and the last three multiply trial 0's.
_SUGGESTED = ("layers", "dropout", "lasso", "weight_decay", "units", "bins", "learning_rate")
SUGGESTIONS = (
    (2, 0, 0, 0.1, 1, 2, 1),
    (2, 0.05, 3, 0, 1, 1.35, 3),
    (2, 0, 0.5, 0, 1, 0.25, 2.5),
    (3, 0, 1, 0.1, 0.75, 0, 1),
    (2, 0, 1, 0.02, 0.75, 2, 2.5),
    (2, 0, 8, 0.1, 0.75, 0.15, 2.5),
    (2, 0, 0.1, 0, 1, 2.7, 3),
    (1, 0.3, 0.1, 0.3, 2, 0.35, 2.5),
)


@dataclass(frozen=True)
class Choices:
    values: tuple[float, ...]

    @property
    def high(self) -> float:
        return max(self.values)

    def distribution(self) -> BaseDistribution:
        return CategoricalDistribution(self.values)

    def value(self, drawn: float) -> float:
        return drawn

    def nearest(self, value: float) -> float:
        return min(self.values, key=lambda choice: abs(choice - value))


@dataclass(frozen=True)
class Range:
    """A rate or penalty that starts from 0 is drawn from a range that reaches lower, so that it is often just 0."""

    key: str
    low: float
    high: float

    def distribution(self) -> FloatDistribution:
        if self.key == "layers":
            return FloatDistribution(self.low - 0.499, self.high + 0.499)
        if self.key in _LINEAR or (_is_whole(self.key) and not self.low):
            return FloatDistribution(self.low or -self.high / 2, self.high)
        return FloatDistribution(self.low or self.high / _PENALTY_SPAN**2, self.high, log=True)

    def value(self, drawn: float) -> float:
        """The setting that a draw stands for, rounded as a person would write it."""
        if _is_whole(self.key):
            step = 8 if drawn >= 16 else 1  # multiples of 8 fill the processor's vectors
            rounded: float = step * round(drawn / step)
        elif not self.low and drawn < self.high / _PENALTY_SPAN:
            rounded = 0.0
        else:
            rounded = float(f"{drawn:.2g}")
        return min(max(rounded, self.low), self.high)

    def nearest(self, value: float) -> float:
        """A draw that stands for this setting, or for the closest in the range."""
        drawn = self.distribution()
        if not self.low and not value and self.key != "layers":
            return drawn.low * math.sqrt(_PENALTY_SPAN) if drawn.log else drawn.low / 2
        return min(max(value, self.low, drawn.low), self.high)


Dimension = Choices | Range
Dimensions = dict[str, Dimension]


def default(rows: int) -> dict[str, Any]:
    """More rows allow wider layers and larger batches, and need less to hold them back."""
    batch = 2 ** round(math.log2(min(max(math.sqrt(rows) * 0.7, 32), 256)))
    return {
        "layers": [1, 3],
        "units": [32, 128] if rows < 20_000 else [32, 256] if rows < 200_000 else [64, 512],
        "dropout": [0, 0.3],
        "ridge": [0, float(f"{min(0.1, 20 / rows):.1g}")],
        "lasso": [0, float(f"{min(0.1, 10 / rows):.1g}")],
        "learning_rate": [2e-3, 2e-2],
        "batch_size": [batch, 4 * batch],
        "noise": [0, 0.5 if rows < 5000 else 0.2],
        "weight_decay": [0, 0.3],
        "bins": [1, 64],
    }


def suggested(first: Candidate, dimensions: Dimensions) -> list[dict[str, float]]:
    """The `SUGGESTIONS` that still differ from each other and from trial 0, once they are held to these dimensions."""
    own, found = first.settings(len(dimensions)), []

    def setting(name: str, values: dict[str, float]) -> float:
        if (key := key_of(name)) not in values:
            return own[name]
        factor = 1 / first.rows if key == "lasso" else own[name] if key in _SUGGESTED[-3:] else 1
        return values[key] * factor

    for row in ((), *SUGGESTIONS):
        values = dict(zip(_SUGGESTED, row))
        settings = {name: setting(name, values) for name in dimensions if own.get(name) is not None}
        held = {name: dimensions[name].value(dimensions[name].nearest(value)) for name, value in settings.items()}
        if held not in found:
            found.append(held)
    return found[1:]


def read(space: Mapping[str, Any] | str | os.PathLike[str]) -> Dimensions:
    """The checked dimensions of a dict, or of a TOML file."""
    if isinstance(space, Mapping):
        if not space:
            raise ValueError(f"the space is empty; give it some of {', '.join(LIMITS)}")
        return {key: _dimension(key, given) for key, given in space.items()}
    if not isinstance(space, str | os.PathLike):
        raise ValueError(f"space must be a dict or the path of a TOML file, not {space!r:.60}")
    values = sources.read_toml(Path(space))
    try:
        return read(values)
    except ValueError as error:
        raise ValueError(f"{space}: {error}") from None


def fixed_by(options: Collection[str]) -> set[str]:
    """The keys that these options of `train` settle."""
    whole = {"hidden": ("layers", "units"), "model": OF_THE_NETWORK}
    return {key for option in options for key in whole.get(option, (option,))}


def key_of(name: str) -> str:
    """That of a dimension, whose name may end in its layer."""
    return name.removesuffix("_last").rstrip("0123456789")


def stored(data: dict[str, Any]) -> Dimensions:
    """The dimensions that a study holds."""
    return {
        name: _dimension(key_of(name), {"choices": each["values"]} if "values" in each else [each["low"], each["high"]])
        for name, each in data.items()
    }


def chosen(space: Any, first: Candidate, fixed: Collection[str]) -> Dimensions:
    """A dimension for each setting of each layer. `fixed` names the keys that the user has settled."""
    keys, training = read(default(first.rows) if space is None else space), first.training
    fixed = {*fixed, *defaults.ruled_out(training)}
    if not first.is_dense:
        fixed |= {*OF_THE_NETWORK, "bins"}
    elif len(first.network.layers) == 1:
        fixed |= {"layers", "units", "dropout"}
    decays = training.get("optimizer", "adamw") == "adamw"
    if space is None:
        # Weight decay does the work of ridge. Noise seldom helps, and is tried only where little else can be.
        fixed.add("ridge" if decays else "weight_decay")
        fixed |= {"noise"} if has_look_ups(first.network) or (training.get("bins") and "lasso" not in fixed) else set()
        fixed |= set() if training.get("bins") else {"bins"}
    elif "noise" in keys and has_look_ups(first.network):
        raise ValueError("the space varies noise, which would spoil the whole numbers that this network looks up")
    elif "weight_decay" in keys and not decays:
        raise ValueError("the space varies weight_decay, and of the optimizers only adamw has that")
    elif both := [key for key in keys if key in fixed]:
        raise ValueError(f"the space varies {both[0]}, and another option fixes it; leave one of them out")
    keys = {key: keys[key] for key in LIMITS if key in keys and key not in fixed}
    if not keys:
        raise ValueError("the options fix every setting, which leaves nothing to tune")
    depth = int(keys["layers"].high) if "layers" in keys else first.settings(0).get("layers", 0)
    names = {key: key for key in ("layers", *OF_THE_FIT)}
    names |= {f"{key}{k}": key for k in range(1, depth + 1) for key in OF_HIDDEN_LAYERS}
    names |= {f"{key}_last": key for key in OF_LAST_LAYER}
    if space is None and depth:  # a lasso is for choosing among the inputs
        names = {name: key for name, key in names.items() if key != "lasso" or name == "lasso1"}
    return {name: keys[key] for name, key in names.items() if key in keys}


def _dimension(key: str, given: Any) -> Dimension:
    if key not in LIMITS:
        raise unknown("key", str(key), tuple(LIMITS))
    if isinstance(given, list | tuple) and len(given) == 2:
        low, high = (_number(key, end) for end in given)
        if low > high:
            raise ValueError(f"{key} must have its lower end first, not [{low}, {high}]")
        return Range(key, low, high) if low < high else Choices((low,))
    if not isinstance(given, Mapping | list | tuple):
        return Choices((_number(key, given),))
    choices = given["choices"] if isinstance(given, Mapping) and list(given) == ["choices"] else None
    if not isinstance(choices, list | tuple) or not 0 < len(choices) <= MOST_CHOICES:
        raise ValueError(
            f"{key} must be a number, a range [low, high], or {{choices = [up to {MOST_CHOICES} numbers]}}"
        )
    return Choices(tuple(sorted({_number(key, choice) for choice in choices})))


def _number(key: str, value: Any) -> float:
    (least, most), whole = LIMITS[key], _is_whole(key)
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most:
        raise ValueError(f"{key} takes {'whole ' * whole}numbers from {least:g} to {most:g}, not {value!r:.40}")
    return int(value) if whole else float(value)


def _is_whole(key: str) -> bool:
    return isinstance(LIMITS[key][0], int)
