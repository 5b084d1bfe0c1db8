"""An estimator's parameters as JSON."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def to_json(parameters: dict[str, Any]) -> dict[str, Any]:
    """Leaves out, with a warning, what a model file cannot hold: functions, generators and validation rows."""
    encoded = {}
    for name, value in parameters.items():
        try:
            if name == "validation" and isinstance(value, tuple | list):
                raise TypeError
            encoded[name] = _encode(value)
        except TypeError:
            warnings.warn(f"{name} is not saved; the loaded estimator has its default", stacklevel=4)
    return encoded


def from_json(encoded: dict[str, Any]) -> dict[str, Any]:
    return {name: _decode(value) for name, value in encoded.items()}


@contextmanager
def of_a(kind: type) -> Iterator[None]:
    """For a block that makes an estimator of this kind from a file's data."""
    try:
        yield
    except (TypeError, KeyError, ValueError, AttributeError) as error:
        raise ValueError(f"the saved parameters are not those of a {kind.__name__}: {error}") from None


def _encode(value: Any) -> Any:
    match value.tolist() if isinstance(value, np.ndarray | np.generic) else value:
        case None | bool() | int() | float() | str() as plain:
            return plain
        case list(items):
            return [_encode(item) for item in items]
        case tuple() | range() as items:
            return {"tuple": [_encode(item) for item in items]}
        case dict(mapping):
            return {"dict": [[_encode(key), _encode(item)] for key, item in mapping.items()]}
    raise TypeError


def _decode(value: Any) -> Any:
    match value:
        case {"tuple": items}:
            return tuple(_decode(item) for item in items)
        case {"dict": pairs}:
            return {_decode(key): _decode(item) for key, item in pairs}
        case list(items):
            return [_decode(item) for item in items]
    return value
