"""Layers, and a stack of them. Each is only a short way to write equations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Literal, Self

from symgrad.language.catalogue import ACTIVATION_NAMES, default_loss, unknown
from symgrad.language.checks import (
    checked_penalty,
    checked_rate,
    checked_size,
    checked_text,
    is_word,
    settle,
)
from symgrad.language.graph import EquationNetwork, Trainable, Wording
from symgrad.language.losses import checked_loss

MAX_LAYERS = 100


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
        settle(
            self,
            units=checked_size("units", self.units),
            activation=_checked_activation(self.activation),
            dropout=checked_rate("dropout", self.dropout),
            ridge=checked_penalty("ridge", self.ridge),
            lasso=checked_penalty("lasso", self.lasso),
            bias=bool(self.bias),
        )

    def equations(self, k: int, below: str, out: str, g: str) -> list[str]:
        """Of layer k, which takes the vector `below` to the vector `out`. `g` is its name for any function."""
        a = f"a{k}"
        named = {"g": g}.get(self.activation, self.activation)
        value = f"{named}({a})" if self.activation in ACTIVATION_NAMES else re.sub(r"\bz\b", a, self.activation)
        return [f"{a} = W{k} @ {below}" + f" + b{k}" * self.bias, f"{out} = {_thinned(value, self.dropout)}"]

    def parameters(self, k: int, inputs: int | str) -> dict[str, tuple[int | str, ...]]:
        return {f"W{k}": (self.units, inputs), **({f"b{k}": (self.units,)} if self.bias else {})}


@dataclass(frozen=True)
class Network(Trainable):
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
        settle(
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

    @property
    def wording(self) -> Wording:
        lines = [f"h0 = {_thinned('x', self.input_dropout)}"] * bool(self.input_dropout)
        below, width = "h0" if lines else "x", self.inputs
        shapes: dict[str, tuple[int | str, ...]] = {"x": (width,)}
        masks, functions = [("h0", "m0", "x")], []
        for k, layer in enumerate(self.layers, 1):
            out, g = "f" if k == len(self.layers) else f"h{k}", "g" if self.notation == "islr" else f"g{k}"
            lines += layer.equations(k, below, out, g)
            shapes |= layer.parameters(k, width)
            masks.append((out, f"m{k}", out))
            functions.append(g)
            below, width = out, layer.units
        return Wording("\n".join(lines), tuple(shapes.items()), tuple(shapes)[1:], tuple(masks), tuple(functions))

    @property
    def last(self) -> str:
        return self.layers[-1].activation

    @property
    def outputs(self) -> int | str:
        return self.layers[-1].units

    def penalties(self, parameter: str) -> tuple[float | str, float | str]:
        layer = self.layers[int(parameter[1:]) - 1]
        return (layer.ridge, layer.lasso) if parameter[0] == "W" else (0.0, 0.0)

    def unpenalised(self) -> Self:
        return replace(self, layers=[replace(layer, ridge=0, lasso=0) for layer in self.layers])

    def up_to_logits(self) -> Self:
        *hidden, last = self.layers
        return replace(self, layers=[*hidden, replace(last, activation="identity")], loss=default_loss())

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "network", **asdict(self), "layers": [asdict(layer) for layer in self.layers]}

    @staticmethod
    def from_equations(equations: str, **options: Any) -> EquationNetwork:
        """A network of any shape, from equations that take one example from x to f.

        The options are `shapes`, `parameters` and `loss`, and the others of `EquationNetwork`.
        """
        return EquationNetwork(equations, **options)


def _checked_activation(activation: object) -> str:
    text = checked_text("activation", activation)
    if text in ACTIVATION_NAMES:
        return text
    if is_word(text) and text != "z":
        raise unknown("activation", text, ACTIVATION_NAMES)
    from symgrad.language import custom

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


def _names(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))


def _thinned(value: str, rate: float | str) -> str:
    return f"dropout({value}, {rate})" if rate else value
