"""A network with the arguments of its fit: what one trial tries."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from symgrad.language import sources
from symgrad.tables.training import defaults
from symgrad.tables.training.members import Rows

OF_HIDDEN_LAYERS = ("units", "dropout", "ridge", "lasso")
OF_LAST_LAYER = ("ridge", "lasso")
OF_THE_FIT = ("learning_rate", "batch_size", "noise", "weight_decay", "bins")
_FOLLOWING = ("patience", "min_learning_rate", "epochs")  # the batch size or the rate
HEADING = "# Chosen by symgrad tune\n"


@dataclass(frozen=True)
class Candidate:
    """`training` is what a `Training` takes as its arguments. Those that are `following` suit the others."""

    network: Any
    training: dict[str, Any]
    rows: int
    following: tuple[str, ...] = ()

    @classmethod
    def of(cls, network: Any, training: dict[str, Any], rows: int, given: Collection[str]) -> "Candidate":
        """`given` names the arguments that the user chose."""
        return cls(network, training, rows, tuple(name for name in _FOLLOWING if name not in given))

    @property
    def is_dense(self) -> bool:
        """Of any other network, a search varies only the fit."""
        return getattr(self.network, "is_dense", False)

    def settings(self, depth: int) -> dict[str, Any]:
        """What a search could vary, by name, for up to `depth` hidden layers. Further layers repeat the last."""
        values: dict[str, Any] = {"noise": 0.0, "bins": 0, "weight_decay": 0.0}
        values |= {name: self.training[name] for name in OF_THE_FIT if name in self.training}
        if self.is_dense:
            *hidden, last = self.network.layers
            values["layers"] = len(hidden)
            for k, layer in enumerate([*hidden, *hidden[-1:] * depth][:depth], 1):
                values |= {f"{name}{k}": getattr(layer, name) for name in OF_HIDDEN_LAYERS}
            values |= {f"{name}_last": getattr(last, name) for name in OF_LAST_LAYER}
        return values

    def varied(self, values: Mapping[str, Any]) -> "Candidate":
        """This candidate, with other values for some of its `settings`."""
        training = {name: value for name, value in self.training.items() if name not in self.following}
        training |= {name: values[name] for name in OF_THE_FIT if name in values}
        training |= {name: value for name, value in defaults.fit(self.rows, training).items() if name in self.following}
        if "optimizer" not in training and (decay := training.pop("weight_decay", 0)):
            training |= {"optimizer": "adamw", "weight_decay": decay}  # without the decay, that is adam
        if not self.is_dense:
            return replace(self, training=training)

        def layer(like: Any, names: tuple[str, ...], suffix: str) -> Any:
            return replace(like, **{name: values[name + suffix] for name in names if name + suffix in values})

        *hidden, last = self.network.layers
        depth = values.get("layers", len(hidden))
        layers = [layer(hidden[min(k, len(hidden) - 1)], OF_HIDDEN_LAYERS, str(k + 1)) for k in range(depth)]
        network = replace(self.network, layers=[*layers, layer(last, OF_LAST_LAYER, "_last")])
        return replace(self, network=network, training=training)

    def toml(self) -> str:
        """For `symgrad train --model`."""
        training = {name: value for name, value in self.training.items() if name in sources.TRAINING}
        remarks = HEADING
        if not isinstance(training.get("validation", 0), int | float):
            del training["validation"]
            remarks += "# Train with the same --validation rows\n"
        return remarks + sources.to_toml(self.network, training)


@dataclass(frozen=True)
class Start:
    """What a table, or arrays, and the user's options give a search.

    `first` is trial 0, and the source of all that the space does not vary. `given` names the options of the network
    and of its fit that the user chose. `declared` is the user's own network, before its sizes were filled in.
    """

    rows: Rows
    first: Candidate
    given: set[str]
    declared: Any = None
