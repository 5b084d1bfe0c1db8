"""Derive a network's gradient formulas, check them, and train with them."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name loads on first use: SymPy and Numba take longer to import than a small fit takes to run.
_HOMES = {
    "Dense": "language.layers",
    "Conv": "language.layers",
    "MaxPool": "language.layers",
    "MeanPool": "language.layers",
    "Embedding": "language.layers",
    "RNN": "language.layers",
    "LSTM": "language.layers",
    "LayerNorm": "language.layers",
    "Attention": "language.layers",
    "Network": "language.network",
    "Graph": "language.graph",
    "derive": "derivation",
    "verify": "proof.verify",
    "check": "proof.check",
    "compile": "cache",
    "limit_threads": "runtime.limits",
    "save": "models.files",
    "load": "loading",
    "train": "tables.trained",
    "tune": "tuning.search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("augment", "estimators", "reference"):
        return import_module(f"symgrad.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'symgrad' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"symgrad.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
