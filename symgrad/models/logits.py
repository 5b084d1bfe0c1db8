"""A classifier's answers, from what its last sigmoid or softmax is given. A rounded p has lost 1 − p and log p."""

from dataclasses import replace
from typing import Any

import numpy as np

from symgrad.language.network import Network

_SIGNS = np.array([[-1.0], [1.0]])  # of one logit, for the two classes


def last_activation(network: Any) -> str:
    return network.layers[-1].activation if isinstance(network, Network) else network.prediction.last


def without_last_activation(network: Any) -> Any:
    """The network whose outputs are the logits. It takes the same θ."""
    if isinstance(network, Network):
        *hidden, last = network.layers
        return replace(network, layers=(*hidden, replace(last, activation="identity")), loss="half_squared")
    from symgrad.language.reader import lines

    *earlier, line = lines.parse(network.equations)
    given = line.tree.args[0]  # type: ignore[attr-defined]
    # The factor lets the logits be a dropout, which f itself may not be.
    logits = f"f = 1 * ({line.text[given.col_offset : given.end_col_offset]})"
    return replace(network, equations=[*(each.text for each in earlier), logits], loss="half_squared")


def log_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.minimum(logits, 0) - np.log1p(np.exp(-abs(logits)))


def log_odds(logits: np.ndarray, activation: str) -> np.ndarray:
    """For each class, the log of its probability over that of the likeliest."""
    # NumPy is slow along a short last axis, so each class's column is kept together.
    if logits.shape[1] == 1:
        return np.minimum(_SIGNS * logits.T, 0.0).T
    scores = logits.astype(np.float64, order="F")
    if activation == "sigmoid":  # each class against the rest
        scores = log_sigmoid(scores)
    scores -= scores.max(axis=1, keepdims=True)
    return scores
