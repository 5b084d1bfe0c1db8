"""A classifier's answers, from what its last sigmoid or softmax is given. A rounded p has lost 1 − p and log p."""

import numpy as np

_SIGNS = np.array([[-1.0], [1.0]])  # of one logit, for the two classes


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
