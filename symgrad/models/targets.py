"""What a network's loss and last layer allow of its target, and its sizes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from symgrad.language.catalogue import named_loss
from symgrad.language.network import Network
from symgrad.models.scaling import Scaling

# Their best prediction follows the target through any change of units.
SCALABLE = ("half_squared", "squared", "absolute", "pinball", "huber", "gaussian")
CLASS_LOSSES = ("cross_entropy", "binary_cross_entropy")


def scaling(network: Any, y: np.ndarray, rows: np.ndarray | None, weights: np.ndarray | None) -> Scaling | None:
    """The scaling of a regression's targets, or None where it would change what the loss or the output means."""
    if not isinstance(network, Network) or network.layers[-1].activation != "identity":
        return None
    if (named_loss(network.loss) or (None,))[0] not in SCALABLE:
        return None
    return suited(network, Scaling.learn(y, rows, weights, fill=False, keep_binary=False, silence_constant=False))


def suited(network: Any, learnt: Scaling) -> Scaling:
    """The nearest scaling that the network's loss can use."""
    name, constant = named_loss(network.loss) or (None, None)
    if name != "huber" or constant is None:
        return learnt
    # The threshold is compiled in, so all targets share one scale. With the scale at the threshold times
    # a power of 4, a few compilations serve every table.
    power = np.round(np.log2(learnt.scale.max() / constant) / 2).clip(-29, 29)
    scale = constant * 4.0**power
    return replace(learnt, scale=np.full_like(learnt.scale, scale))


def in_scaled_units(network: Any, target: Scaling | None) -> Any:
    """The network to train on scaled targets, such that huber's threshold stays in the user's units."""
    name, constant = named_loss(network.loss) or (None, None)
    if target is None or name != "huber" or constant is None:
        return network
    return replace(network, loss=f"huber({constant / float(target.scale[0])!r})")


def sizes(network: Any) -> tuple[int, int]:
    """How many inputs and outputs a network has."""
    if names := (*network.named_sizes, *network.named_settings):
        raise ValueError(f"a model needs numbers in place of the names {', '.join(names)}")
    if isinstance(network, Network):
        return int(network.inputs), int(network.layers[-1].units)
    from symgrad.language.translate import learner

    shapes = learner(network).row.shapes
    return int(shapes["x"][0]), int(shapes["f"][0])


def parameter_count(network: Any) -> int:
    if not isinstance(network, Network):
        return sum(math.prod(network.shapes.get(name, ())) for name in network.parameters)
    widths = [int(network.inputs), *(int(layer.units) for layer in network.layers)]
    return sum((inputs + layer.bias) * units for layer, inputs, units in zip(network.layers, widths, widths[1:]))


def check_classifier(network: Any, classes: int) -> None:
    """Refuse a network whose outputs are not the probabilities of this many classes."""
    if not isinstance(network, Network):
        if network.loss not in CLASS_LOSSES:
            raise ValueError("to predict classes, equations need the loss cross_entropy or binary_cross_entropy")
    elif (last := network.layers[-1].activation) not in ("softmax", "sigmoid"):
        raise ValueError(f"to predict classes, the last activation must be softmax or sigmoid, not {last}")
    outputs = sizes(network)[1]
    if classes != max(outputs, 2):
        raise ValueError(f"the target has {classes} classes, and the network has {outputs} outputs")
