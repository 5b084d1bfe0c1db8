"""A stack of dense layers."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from symgrad.declare.catalogue import ACTIVATION_NAMES, LOSSES, Target, named_loss, unknown

if TYPE_CHECKING:
    from symgrad.declare.graph import EquationNetwork

MAX_LAYERS = 100
MAX_UNITS = 10**7
MAX_NAME = 40


@dataclass(frozen=True)
class Dense:
    """A layer: h = activation(W·input + b). A size, dropout rate or penalty may be a name instead of a number."""

    units: int | str
    activation: str = "identity"
    _: KW_ONLY
    dropout: float | str = 0
    ridge: float | str = 0
    lasso: float | str = 0
    bias: bool = True

    def __post_init__(self) -> None:
        if self.bias not in (True, False):
            raise ValueError(f"bias must be true or false, not {self.bias!r}")
        _settle(
            self,
            units=checked_size("units", self.units),
            activation=_checked_activation(self.activation),
            dropout=checked_rate("dropout", self.dropout),
            ridge=checked_penalty("ridge", self.ridge),
            lasso=checked_penalty("lasso", self.lasso),
            bias=bool(self.bias),
        )


@dataclass(frozen=True)
class Network:
    """Layers from `inputs` numbers to the prediction f, and the loss that compares f with the target y."""

    inputs: int | str
    layers: Sequence[Dense]
    loss: str
    _: KW_ONLY
    reduction: Literal["mean", "sum"] = "mean"
    input_dropout: float | str = 0
    notation: Literal["mlpr", "islr"] = "mlpr"

    def __post_init__(self) -> None:
        layers = _checked_layers(self.layers)
        _settle(
            self,
            inputs=checked_size("inputs", self.inputs),
            layers=layers,
            loss=checked_loss(self.loss, layers[-1].activation, layers[-1].units),
            input_dropout=checked_rate("input_dropout", self.input_dropout),
        )
        if self.reduction not in ("mean", "sum"):
            raise ValueError(f"reduction must be 'mean' or 'sum', not {self.reduction!r}")
        if self.notation not in ("mlpr", "islr"):
            raise ValueError(f"notation must be 'mlpr' or 'islr', not {self.notation!r}")
        if self.notation == "islr" and not (len(layers) == 2 and layers[1] == Dense(1)):
            raise ValueError("the islr notation is for one hidden layer and one linear output")
        for name in set(self.named_sizes) & set(self.named_settings):
            raise ValueError(f"{name} cannot name both a size and a rate or penalty")

    @property
    def named_sizes(self) -> tuple[str, ...]:
        return _names([self.inputs, *(layer.units for layer in self.layers)])

    @property
    def named_settings(self) -> tuple[str, ...]:
        settings = [value for layer in self.layers for value in (layer.dropout, layer.ridge, layer.lasso)]
        return _names([self.input_dropout, *settings])

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "network", **asdict(self), "layers": [asdict(layer) for layer in self.layers]}

    @staticmethod
    def from_equations(equations: str, **options: Any) -> EquationNetwork:
        """A network of any shape, from equations that take one example from x to f.

        The options are `shapes`, `parameters` and `loss`, and the others of `EquationNetwork`.
        """
        from symgrad.declare.graph import EquationNetwork

        return EquationNetwork(equations, **options)


def checked_size(what: str, value: object) -> int | str:
    if isinstance(value, str):
        return _checked_name(what, value)
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= MAX_UNITS:
        raise ValueError(f"{what} must be a whole number from 1 to {MAX_UNITS:,}, or a name, not {value!r}")
    return int(value)


def checked_rate(what: str, value: object) -> float | str:
    return _checked_setting(what, value, 1, "at least 0 and below 1")


def checked_penalty(what: str, value: object) -> float | str:
    return _checked_setting(what, value, 1e38, "at least 0 and below 1e38")


def checked_loss(loss: object, last: str, outputs: int | str) -> str:
    """The loss in its standard spelling, if it can follow the activation `last` with this many outputs."""
    text = _checked_text("loss", loss)
    named = named_loss(text)
    if named is None:
        if _is_word(text) and text != "f":
            raise unknown("loss", text, tuple(LOSSES))
        target(text, last)
        return text
    name, t = named
    needed = LOSSES[name].after
    if needed not in (None, last):
        raise ValueError(f"the loss {name} needs {needed} as the last activation, not {last}")
    if name == "gaussian" and (outputs != 2 or last == "softmax"):
        raise ValueError("the loss gaussian needs 2 outputs without softmax: the mean and the log of the spread")
    return name if t is None else f"{name}({t!r})"


def target(loss: str, last: str) -> Target:
    """Which values of y the loss admits."""
    if named := named_loss(loss):
        return LOSSES[named[0]].target
    from symgrad.declare import custom

    return custom.target(loss, last)


def _checked_activation(activation: object) -> str:
    text = _checked_text("activation", activation)
    if text in ACTIVATION_NAMES:
        return text
    if _is_word(text) and text != "z":
        raise unknown("activation", text, ACTIVATION_NAMES)
    from symgrad.declare import custom

    custom.check_activation(text)
    return text


def _checked_layers(given: object) -> tuple[Dense, ...]:
    layers = tuple(given) if isinstance(given, Iterable) else ()
    if not layers or not all(isinstance(layer, Dense) for layer in layers):
        raise ValueError("layers must be a list of one or more Dense layers")
    if len(layers) > MAX_LAYERS:
        raise ValueError(f"a network may have at most {MAX_LAYERS} layers, and this has {len(layers)}")
    if any(layer.activation == "softmax" for layer in layers[:-1]):
        raise ValueError("only the last layer may use softmax")
    if layers[-1].activation == "softmax" and layers[-1].units == 1:
        raise ValueError("softmax over one unit is always 1; use sigmoid, or a unit for each class")
    if layers[-1].dropout:
        raise ValueError("the last layer cannot have dropout, which would drop the predictions")
    return layers


def _checked_setting(what: str, value: Any, limit: float, allowed: str) -> float | str:
    if isinstance(value, str):
        return _checked_name(what, value)
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value < limit:  # type: ignore[operator]
        raise ValueError(f"{what} must be {allowed}, or a name, not {value!r}")
    return abs(float(value))


def _checked_name(what: str, name: str) -> str:
    # Python normalises the names of keyword arguments, so `bind` could never be given any other spelling.
    name = unicodedata.normalize("NFKC", name)
    if not name.isidentifier() or name.startswith("_") or len(name) > MAX_NAME:
        raise ValueError(f"{what} must be a number or a name such as K1 (at most {MAX_NAME} characters), not {name!r}")
    return name


def _checked_text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{what} must be a name or a formula, as text, not {value!r}")
    return " ".join(value.split())


def _is_word(text: str) -> bool:
    return re.fullmatch(r"[^\W\d]\w*|[a-zA-Z]{2,}(?:[- ][a-zA-Z]{2,})+", text) is not None


def _names(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))


def _settle(declaration: object, **fields: object) -> None:
    """Store fields in their standard form, so that equal declarations compare and hash alike."""
    for name, value in fields.items():
        object.__setattr__(declaration, name, value)
