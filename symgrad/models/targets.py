"""What a network's loss and last layer allow of its target."""

from dataclasses import replace
from typing import Any

import numpy as np

from symgrad.declare.network import Network
from symgrad.models.scaling import Scaling

# Their best prediction follows the target through any change of units.
SCALABLE = ("half_squared", "squared", "absolute", "pinball", "huber", "gaussian")


def scaling(network: Any, y: np.ndarray, rows: np.ndarray | None, weights: np.ndarray | None) -> Scaling | None:
    """The scaling of a regression's targets, or None where it would change what the loss or the output means."""
    if not isinstance(network, Network) or network.layers[-1].activation != "identity":
        return None
    name, constant = _parts(network.loss)
    if name not in SCALABLE:
        return None
    learnt = Scaling.learn(y, rows, weights, fill=False, keep_binary=False, silence_constant=False)
    if name != "huber":
        return learnt
    # The threshold is compiled in, so all targets share one scale. With the scale at the threshold times
    # a power of 4, a few compilations serve every table.
    scale = constant * 4.0 ** np.round(np.log2(learnt.scale.max() / constant) / 2)
    return replace(learnt, scale=np.full_like(learnt.scale, scale))


def in_scaled_units(network: Any, target: Scaling | None) -> Any:
    """The network to train on scaled targets, such that huber's threshold stays in the user's units."""
    name, constant = _parts(network.loss)
    if target is None or name != "huber":
        return network
    return replace(network, loss=f"huber({constant / float(target.scale[0])!r})")


def _parts(loss: str) -> tuple[str, float]:
    """("huber", 2.0) from "huber(2)". The name of a formula is the formula."""
    name, _, rest = loss.partition("(")
    try:
        return name.strip(), float(rest.removesuffix(")") or 1)
    except ValueError:
        return loss, 1.0


def has_one_output(network: Any, classes: int) -> bool:
    """Whether a classifier gives just the probability of the second of two classes."""
    if isinstance(network, Network):
        return network.layers[-1].units == 1
    return classes == 2 and network.loss == "binary_cross_entropy"


def check_classifier(network: Any, classes: int) -> None:
    """Refuse a network whose outputs are not the probabilities of this many classes."""
    if not isinstance(network, Network):
        if network.loss not in ("cross_entropy", "binary_cross_entropy"):
            raise ValueError("to predict classes, equations need the loss cross_entropy or binary_cross_entropy")
        return
    last = network.layers[-1]
    if last.activation not in ("softmax", "sigmoid"):
        raise ValueError(f"to predict classes, the last activation must be softmax or sigmoid, not {last.activation}")
    if classes != (2 if last.units == 1 else last.units):
        raise ValueError(f"the target has {classes} classes, and the network's last layer has {last.units} units")
