"""The network and the fit for a table of a given size. benchmarks/defaults.py measures them."""

from typing import Any


def network(rows: int, inputs: int, classes: int | None) -> dict[str, Any]:
    """Arguments of `stack`."""
    return {"hidden": (64, 64), "activation": "relu", "dropout": 0.1, "ridge": 0.0}


def fit(rows: int, optimizer: str = "adam") -> dict[str, Any]:
    """Arguments of `fit`."""
    return {"batch_size": 32}
