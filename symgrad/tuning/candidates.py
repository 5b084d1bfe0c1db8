"""A network with the arguments of its fit: what one trial tries."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from symgrad.language import sources
from symgrad.tables.training import defaults
from symgrad.tables.training.members import with_noise

OF_HIDDEN_LAYERS = ("units", "dropout", "ridge", "lasso")
OF_LAST_LAYER = ("ridge", "lasso")
OF_THE_FIT = ("learning_rate", "batch_size", "noise")
HEADING = "# Chosen by symgrad tune\n"


@dataclass(frozen=True)
class Candidate:
    """`given` holds arguments of `fit`, and `noise`, the spread of the noise added to the scaled inputs."""

    network: Any
    given: dict[str, Any]
    rows: int

    @property
    def training(self) -> dict[str, Any]:
        """With the rest as `train` would choose it: its patience, for one, follows the batch size."""
        return defaults.fit(self.rows, self.given)

    @property
    def is_dense(self) -> bool:
        """Of any other network, a search varies only the fit."""
        return getattr(self.network, "is_dense", False)

    def settings(self, depth: int) -> dict[str, Any]:
        """What a search could vary, by name, for up to `depth` hidden layers. Further layers repeat the last."""
        values = {"noise": 0.0} | {name: self.training[name] for name in OF_THE_FIT if name in self.training}
        if self.is_dense:
            *hidden, last = self.network.layers
            values["layers"] = len(hidden)
            for k, layer in enumerate([*hidden, *hidden[-1:] * depth][:depth], 1):
                values |= {f"{name}{k}": getattr(layer, name) for name in OF_HIDDEN_LAYERS}
            values |= {f"{name}_last": getattr(last, name) for name in OF_LAST_LAYER}
        return values

    def varied(self, values: Mapping[str, Any]) -> "Candidate":
        """This candidate, with other values for some of its `settings`."""
        given = self.given | {name: values[name] for name in OF_THE_FIT if name in values}
        if not self.is_dense:
            return replace(self, given=given)

        def layer(like: Any, names: tuple[str, ...], suffix: str) -> Any:
            return replace(like, **{name: values[name + suffix] for name in names if name + suffix in values})

        *hidden, last = self.network.layers
        depth = values.get("layers", len(hidden))
        layers = [layer(hidden[min(k, len(hidden) - 1)], OF_HIDDEN_LAYERS, str(k + 1)) for k in range(depth)]
        network = replace(self.network, layers=[*layers, layer(last, OF_LAST_LAYER, "_last")])
        return replace(self, network=network, given=given)

    def arguments(self, module: Any) -> dict[str, Any]:
        """For `module.fit`."""
        return with_noise(self.training, module)

    def toml(self) -> str:
        """For `symgrad train --model`."""
        training = {name: value for name, value in self.training.items() if name in sources.TRAINING}
        remarks = HEADING
        if not isinstance(training.get("validation", 0), int | float):
            del training["validation"]
            remarks += "# Train with the same --validation rows\n"
        return remarks + sources.to_toml(self.network, training)
