"""A stack of layers, and its loss."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Literal, Self

from symgrad.language import sizes
from symgrad.language.catalogue import default_loss, facts
from symgrad.language.checks import MAX_UNITS, checked_rate, checked_size, settle
from symgrad.language.graph import EquationNetwork, Trainable, Wording
from symgrad.language.layer import Expansion, Layer, Place, Weighted, in_layer, thinned
from symgrad.language.layers import Conv, Dense
from symgrad.language.losses import checked_loss
from symgrad.language.sizes import Shape, Size

MAX_LAYERS = 100
MAX_INPUT_AXES = 4


@dataclass(frozen=True)
class Network(Trainable):
    """Layers from x to the prediction f, and the loss that compares f with the target y.

    `inputs` is the length of x, or its shape with channels last.
    """

    inputs: Size | Shape
    layers: Sequence[Layer]
    loss: str
    _: KW_ONLY
    reduction: Literal["mean", "sum"] = "mean"
    input_dropout: float | str = 0
    notation: Literal["mlpr", "islr"] = "mlpr"

    def __post_init__(self) -> None:
        settle(
            self,
            inputs=_checked_inputs(self.inputs),
            layers=_checked_layers(self.layers),
            input_dropout=checked_rate("input_dropout", self.input_dropout),
        )
        if self.notation not in ("mlpr", "islr"):
            raise ValueError(f"notation must be 'mlpr' or 'islr', not {self.notation!r}")
        if self.notation == "islr" and not (self.is_dense and self.layers[1:] == (Dense(1),)):
            raise ValueError("the islr notation is for one hidden layer and one linear output")
        if (needed := facts(self.loss).after) and not isinstance(self.layers[-1], Dense | Conv):
            raise ValueError(f"the loss {self.loss} needs {needed} as the last activation; {ending(self)}")
        settle(self, loss=checked_loss(self.loss, self.last, self.output_shape))
        self._check_settings()
        if self.named_sizes and not self.is_dense:
            # Only the other layers' equations speak of sizes, so only there could one be taken for an array.
            arrays = {*dict(self.wording.shapes), *re.findall(r"(?m)^ *(\w+)[^=\n]* = ", self.wording.equations)}
            for name in arrays.intersection(self.named_sizes):
                raise ValueError(f"{name} cannot name a size, since it is an array in this network's equations")

    @property
    def is_dense(self) -> bool:
        """Whether it takes a vector through Dense layers alone."""
        return len(self.input_shape) == 1 and all(isinstance(layer, Dense) for layer in self.layers)

    @property
    def named_sizes(self) -> tuple[str, ...]:
        return _names([*self.input_shape, *(getattr(layer, key) for layer in self.layers for key in layer.sized)])

    @property
    def named_settings(self) -> tuple[str, ...]:
        settings = [value for layer in self.layers for value in (layer.dropout, *layer.penalties)]
        return _names([self.input_dropout, *settings])

    @property
    def wording(self) -> Wording:
        lines = [f"h0 = {thinned('x', self.input_dropout)}"] * bool(self.input_dropout)
        shapes = {"x": self.input_shape}
        masks = [("h0", "m0", "x")]
        for at, expansion in self._expanded():
            lines += expansion.lines
            shapes |= expansion.parameters
            masks.append((at.out, f"m{at.k}", at.out))
        return Wording("\n".join(lines), tuple(shapes.items()), tuple(shapes)[1:], tuple(masks))

    @property
    def last(self) -> str:
        return self.layers[-1].last

    @property
    def input_shape(self) -> Shape:
        return self.inputs if isinstance(self.inputs, tuple) else (self.inputs,)

    @property
    def layer_shapes(self) -> tuple[Shape, ...]:
        """The shape of each layer's output."""
        return tuple(expansion.shape for _, expansion in self._expanded())

    @property
    def output_shape(self) -> Shape:
        return self.layer_shapes[-1]

    def penalties(self, parameter: str) -> tuple[float | str, float | str]:
        stem = parameter.rstrip("0123456789")
        return (0.0, 0.0) if stem == "b" else self.layers[int(parameter[len(stem) :]) - 1].penalties

    def unpenalised(self) -> Self:
        layers = [replace(layer, ridge=0, lasso=0) if isinstance(layer, Weighted) else layer for layer in self.layers]
        return replace(self, layers=layers)

    def up_to_logits(self) -> Self:
        *hidden, last = self.layers
        bare = last if last.last == "identity" else replace(last, activation="identity")  # type: ignore[call-arg]
        return replace(self, layers=[*hidden, bare], loss=default_loss())

    def to_dict(self) -> dict[str, Any]:
        inputs = list(self.inputs) if isinstance(self.inputs, tuple) else self.inputs
        layers = [layer.to_dict() for layer in self.layers]
        return {"kind": "network", **asdict(self), "inputs": inputs, "layers": layers}

    @staticmethod
    def from_equations(equations: str, **options: Any) -> EquationNetwork:
        """A network of any shape, from equations that take one example from x to f.

        The options are `shapes`, `parameters` and `loss`, and the others of `EquationNetwork`.
        """
        return EquationNetwork(equations, **options)

    def _expanded(self) -> Iterator[tuple[Place, Expansion]]:
        below, shape, taken = "h0" if self.input_dropout else "x", self.input_shape, self.named_sizes
        for k, layer in enumerate(self.layers, 1):
            out, g = "f" if k == len(self.layers) else f"h{k}", "g" if self.notation == "islr" else f"g{k}"
            at = Place(k, below, shape, out, g, taken)
            with in_layer(k):
                if layer.takes and k > 1 and not getattr(self.layers[k - 2], "sequences", True):
                    wanted = f"{type(layer).__name__} takes shape {layer.takes[2]}, not {sizes.written(shape)}"
                    raise ValueError(f"{wanted}; give layer {k - 1} sequences=True")
                expansion = layer.expanded(at)
                _check_count("its output", expansion.shape)
            yield at, expansion
            below, shape = out, expansion.shape


def ending(network: Network) -> str:
    """The cure where the last layer cannot give the last activation."""
    last = network.layers[-1]
    why = "'s own is part of its loop" if hasattr(last, "sequences") else " has none"
    return f"{type(last).__name__}{why}, so end with a Dense layer"


def _checked_inputs(inputs: object) -> Size | Shape:
    if not isinstance(inputs, list | tuple):
        return checked_size("inputs", inputs)
    if not 1 <= len(inputs) <= MAX_INPUT_AXES:
        raise ValueError(f"inputs must be a size, or a shape of 1 to {MAX_INPUT_AXES} sizes, not {inputs!r:.60}")
    shape = tuple(checked_size("each size of inputs", size) for size in inputs)
    _check_count("the input", shape)
    return shape if len(shape) > 1 else shape[0]


def _check_count(what: str, shape: Shape) -> None:
    if math.prod(size for size in shape if isinstance(size, int)) > MAX_UNITS:
        raise ValueError(f"{what} may hold at most {MAX_UNITS:,} numbers, and has shape {sizes.written(shape)}")


def _checked_layers(given: object) -> tuple[Layer, ...]:
    layers = tuple(given) if isinstance(given, Iterable) else ()
    if not layers or not all(isinstance(layer, Layer) for layer in layers):
        raise ValueError("layers must be a list of one or more Dense or other layers, such as [Dense(1)]")
    if len(layers) > MAX_LAYERS:
        raise ValueError(f"a network may have at most {MAX_LAYERS} layers, and this has {len(layers)}")
    if not any(isinstance(layer, Weighted) for layer in layers):
        raise ValueError("a network needs a layer with weights to learn")
    if any(layer.last == "softmax" for layer in layers[:-1]):
        raise ValueError("only the last layer may use softmax")
    if layers[-1].last == "softmax" and layers[-1].units == 1:
        raise ValueError("softmax over one unit is always 1; use sigmoid, or a unit for each class")
    if layers[-1].dropout:
        raise ValueError("the last layer cannot have dropout, which would drop the predictions")
    return layers


def _names(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))
