"""What a network's loss and last layer allow of its target, and its sizes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from symgrad.language.catalogue import named_loss
from symgrad.language.layers import Conv, Dense
from symgrad.language.network import Network, ending
from symgrad.models.scaling import Scaling


def scaling(network: Any, y: np.ndarray, rows: np.ndarray | None, weights: np.ndarray | None) -> Scaling | None:
    """The scaling of a regression's targets, or None where it would change what the loss or the output means."""
    # Equations may have the target's units written into them.
    if not (dense_last(network) and network.last == "identity" and network.facts.scalable):
        return None
    return suited(network, Scaling.learn(y, rows, weights, fill=False, keep_binary=False, silence_constant=False))


def dense_last(network: Any) -> Dense | None:
    """The last layer, if it is one with weights of its own for each output."""
    last = getattr(network, "layers", [None])[-1]
    return last if isinstance(last, Dense) else None


def suited(network: Any, learnt: Scaling) -> Scaling:
    """The nearest scaling that the network's loss can use."""
    _, constant = named_loss(network.loss) or (None, None)
    if not network.facts.t_in_units or constant is None:
        return learnt
    # The threshold is compiled in, so all targets share one scale. With the scale at the threshold times
    # a power of 4, a few compilations serve every table.
    power = np.round(np.log2(learnt.scale.max() / constant) / 2).clip(-29, 29)
    scale = constant * 4.0**power
    return replace(learnt, scale=np.full_like(learnt.scale, scale))


def in_scaled_units(network: Any, target: Scaling | None) -> Any:
    """The network to train on scaled targets, such that huber's threshold stays in the user's units."""
    if target is None or not network.facts.t_in_units:
        return network
    name, constant = named_loss(network.loss) or (None, None)
    assert constant is not None
    return replace(network, loss=f"{name}({constant / float(target.scale[0])!r})")


def sizes(network: Any) -> tuple[int, int]:
    """How many inputs and outputs a network has."""
    if names := (*network.named_sizes, *network.named_settings):
        raise ValueError(f"a model needs numbers in place of the names {', '.join(names)}")
    return math.prod(network.input_shape), network.outputs


def own_width(network: Any) -> int:
    """How many numbers a cost that the user wrote reads as y: none, if it does not read y."""
    from symgrad.language.translate import learner

    shape = learner(network).row.inputs.get("y")
    return 0 if shape is None else int(math.prod(shape))


def check_single(network: Any, classes: int | None) -> None:
    """Refuse a network that cannot learn one column, of amounts or of this many classes."""
    if network.loss is None and (width := own_width(network)) not in (1, classes):
        cause = f"reads {width} numbers as y" if width else "reads no y"
        raise ValueError(f"the network's own cost {cause}, so it cannot learn one column; train it with fit in Python")
    if classes is None and (outputs := sizes(network)[1]) != (needed := 2 if network.facts.spread else 1):
        raise ValueError(f"the network has {outputs} outputs, and a regression on one target needs {needed}")


def parameter_count(network: Any) -> int:
    _, shapes, parameters, *_ = network.wording
    return sum(math.prod(dict(shapes).get(name, ())) for name in parameters)


def check_classifier(network: Any, classes: int) -> None:
    """Refuse a network whose outputs are not the probabilities of this many classes."""
    if network.last not in ("softmax", "sigmoid"):
        bare = isinstance(network, Network) and not isinstance(network.layers[-1], Dense | Conv)
        found = f"; {ending(network)}" if bare else f", not {network.last}"
        raise ValueError(f"to predict classes, the last activation must be softmax or sigmoid{found}")
    outputs = sizes(network)[1]
    if outputs != network.output_shape[-1]:
        raise ValueError(f"to predict classes, the network must give a vector, not shape {network.output_shape}")
    if classes != max(outputs, 2):
        raise ValueError(f"the target has {classes} classes, and the network has {outputs} outputs")


def limits(network: Any) -> tuple[float, float]:
    """The least and the greatest amount that the network's loss takes as a target."""
    return {"counts": (0, np.inf), "unit": (0, 1)}.get(network.facts.target, (-np.inf, np.inf))
