"""Declarations and layers as tables of keys and values."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from symgrad.language.catalogue import unknown
from symgrad.language.layer import Layer, in_layer
from symgrad.language.layers import KINDS


def built(kind: Any, values: Mapping[str, Any], also: str = "training") -> Any:
    """`also` is a key that the caller has taken out, and that a misspelt one may have meant."""
    keys = tuple(field.name for field in fields(kind))
    for key in values:
        if key not in keys:
            raise unknown("key", str(key), (*keys, also))
    for field in fields(kind):
        if field.name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"the key {field.name!r} is missing")
    return kind(**values)


def layer_from(n: int, values: object) -> Layer:
    """Layer n, from what its `to_dict` gives."""
    if not isinstance(values, Mapping):
        raise ValueError(f"layer {n} must be a table of keys and values, not {values!r:.60}")
    rest = dict(values)
    with in_layer(n):
        return built(layer_kind(rest.pop("kind", "dense")), rest, "kind")


def layer_kind(kind: object) -> type[Layer]:
    if not isinstance(kind, str) or kind.lower() not in KINDS:
        raise unknown("kind of layer", str(kind), tuple(KINDS))
    return KINDS[kind.lower()]


def without_defaults(declared: Any) -> dict[str, Any]:
    defaults = {field.name: field.default for field in fields(declared)}
    values = declared.to_dict() if isinstance(declared, Layer) else {key: getattr(declared, key) for key in defaults}
    if "properties" in defaults:
        defaults["properties"] = {}
    if "stride" in defaults and defaults["stride"] is None:
        defaults["stride"] = declared.size
    return {key: value for key, value in values.items() if value != defaults.get(key, MISSING)}
