"""Every way to name a model: a declaration, a preset, shorthand, a TOML file or a saved model."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

from symgrad.language.catalogue import default_loss, unknown
from symgrad.language.graph import EquationNetwork, Graph
from symgrad.language.network import Dense, Network
from symgrad.runtime.training.options import WRITTEN, choices_of, kind_of

Declaration = Network | EquationNetwork | Graph

MAX_TOML_BYTES = 1_000_000
MAX_SHORTHAND = 20_000

PRESETS = {
    "islr": Network("p", [Dense("K", "g"), Dense(1)], "half_squared", reduction="sum", notation="islr"),
    "mlpr": Network("D", [Dense("H1", "g"), Dense("H2", "g"), Dense("K", "g")], "squared"),
}
# The arguments of `fit` that a file can hold, with their types. `noise` stands for `augment=module.noise(noise)`.
TRAINING = {name: kind_of(name) for name in WRITTEN} | {"noise": float}
_KINDS: dict[str, Any] = {"network": Network, "equations": EquationNetwork, "graph": Graph}
_TYPES = {int: "a whole number", float: "a number", bool: "true or false", tuple[float, float]: "a list of two numbers"}


def resolve(model: object, *, loss: str | None = None, activation: str | None = None) -> Declaration:
    """The declaration that `model` stands for.

    `loss` replaces its loss. `activation` fills in each g, and each hidden layer that shorthand leaves bare.
    """
    if isinstance(model, Declaration):
        return _adjusted(model, loss, activation)
    if not isinstance(model, str | os.PathLike):
        raise ValueError(f"expected a Network, a Graph, a preset, shorthand or a file, not {model!r:.80}")
    text = os.fspath(model).strip()
    if text in PRESETS:
        return _adjusted(PRESETS[text], loss, activation)
    if os.path.isfile(text):
        declared = _from_toml(Path(text)) if text.lower().endswith(".toml") else _from_saved(Path(text))
        return _adjusted(declared, loss, activation)
    if _looks_like_shorthand(text):
        return _from_shorthand(text, loss, activation)
    raise ValueError(f"{text!r:.200} is not a file, a preset (islr, mlpr) or shorthand such as 4-16:relu-3:softmax")


def from_dict(data: object) -> Declaration:
    """The declaration whose `to_dict()` is `data`. Keys with defaults may be left out."""
    if not isinstance(data, Mapping):
        raise ValueError(f"a declaration must be a table of keys and values, not {data!r:.60}")
    values = dict(data)
    implied = "network" if "equations" not in values else "equations" if "parameters" in values else "graph"
    kind = values.pop("kind", implied)
    if not isinstance(kind, str) or kind not in _KINDS:
        raise unknown("kind of declaration", str(kind), tuple(_KINDS))
    if kind == "network" and "layers" in values:
        if not isinstance(values["layers"], list | tuple) or not values["layers"]:
            raise ValueError("layers must be a list of one or more tables, each under [[layers]]")
        values["layers"] = [_layer(n, layer) for n, layer in enumerate(values["layers"], 1)]
        values.setdefault("loss", default_loss(values["layers"][-1].activation))
    return _built(_KINDS[kind], values)


def training_options(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's [training]: arguments for `fit`, and `noise`. There, `batch_size = "full"` stands for None."""
    import msgspec

    options = read_toml(Path(path)).get("training", {})
    if not isinstance(options, dict):
        raise ValueError(f"{path}: training must be a table, under [training]")
    for key, value in options.items():
        if key not in TRAINING:
            raise ValueError(f"{path}: [training]: {unknown('key', key, tuple(TRAINING))}")
        try:
            options[key] = None if (key, value) == ("batch_size", "full") else msgspec.convert(value, TRAINING[key])
        except msgspec.ValidationError:
            wanted = _TYPES.get(TRAINING[key]) or f"one of {', '.join(choices_of(key))}"
            raise ValueError(f"{path}: [training]: {key} must be {wanted}, not {value!r:.60}") from None
    return options


def to_toml(network: Declaration, training: Mapping[str, Any] | None = None) -> str:
    """TOML that `resolve` and `training_options` read back. Values that are at their defaults are left out."""
    values = _without_defaults(network)
    sections = [_assignments({key: value for key, value in values.items() if key != "layers"})]
    sections += ["[[layers]]\n" + _assignments(_without_defaults(layer)) for layer in values.get("layers", ())]
    options = dict(training or {})
    if options.get("batch_size", 0) is None:
        options["batch_size"] = "full"
    if options := {key: value for key, value in options.items() if value is not None}:
        sections.append("[training]\n" + _assignments(options))
    return "\n".join(sections)


def _adjusted(declared: Declaration, loss: str | None, activation: str | None) -> Declaration:
    changes: dict[str, Any] = {} if loss is None else {"loss": loss}
    if changes and isinstance(declared, Graph):
        raise ValueError("a graph takes no loss: its last equation is the cost")
    if activation is not None:
        layers = declared.layers if isinstance(declared, Network) else ()
        if not any(layer.activation == "g" for layer in layers):
            raise ValueError("an activation fills in g, and this model has no g")
        changes["layers"] = [replace(one, activation=activation) if one.activation == "g" else one for one in layers]
    return replace(declared, **changes) if changes else declared


def _looks_like_shorthand(text: str) -> bool:
    # "my-model" could be two named sizes, but is far more likely a file that is missing.
    if text.lower().endswith((".toml", ".safetensors")) or re.fullmatch(r"[a-z]{3,}-\w+|\w+-[a-z]{3,}", text):
        return False
    return re.fullmatch(r"\w+\s*-\s*\w+\s*(?:[-:].*)?", text) is not None


def _from_shorthand(text: str, loss: str | None, activation: str | None) -> Declaration:
    if len(text) > MAX_SHORTHAND:
        raise ValueError(f"shorthand may have at most {MAX_SHORTHAND:,} characters")
    # A minus sign inside brackets belongs to a formula.
    pieces, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "-" and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += character
    layers, filled = [], False
    for n, piece in enumerate(pieces[1:], 1):
        units, colon, named = (part.strip() for part in piece.partition(":"))
        if activation is not None and (named == "g" or (not colon and n < len(pieces) - 1)):
            named, filled = activation, True
        elif not colon:
            named = "identity"
        layers.append(_layer(n, {"units": _size(units), "activation": named}))
    chosen = default_loss(layers[-1].activation) if loss is None else loss
    return _adjusted(Network(_size(pieces[0].strip()), layers, chosen), None, None if filled else activation)


def _size(word: str) -> int | str:
    return int(word) if re.fullmatch("[0-9]{1,18}", word) else word


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise ValueError(f"{path}: a TOML file may have at most {MAX_TOML_BYTES:,} bytes")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply") from None


def _from_toml(path: Path) -> Declaration:
    values = read_toml(path)
    training_options(path)
    try:
        return from_dict({key: value for key, value in values.items() if key != "training"})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _from_saved(path: Path) -> Declaration:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as saved:
            data = json.loads((saved.metadata() or {})["network"])
    except (SafetensorError, KeyError, ValueError, RecursionError):
        raise ValueError(f"{path} is not a saved model, or is damaged; a declaration's file ends in .toml") from None
    try:
        return from_dict(data)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _layer(n: int, values: object) -> Dense:
    if not isinstance(values, Mapping):
        raise ValueError(f"layer {n} must be a table of keys and values, not {values!r:.60}")
    try:
        return _built(Dense, values)
    except ValueError as error:
        raise ValueError(f"layer {n}: {error}") from None


def _built(kind: Any, values: Mapping[str, Any]) -> Any:
    keys = tuple(field.name for field in fields(kind))
    for key in values:
        if key not in keys:
            raise unknown("key", str(key), keys if kind is Dense else (*keys, "training"))
    for field in fields(kind):
        if field.name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"the key {field.name!r} is missing")
    return kind(**values)


def _without_defaults(declared: Any) -> dict[str, Any]:
    values = {field: getattr(declared, field.name) for field in fields(declared)}
    return {field.name: value for field, value in values.items() if value != field.default}


def _assignments(values: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items())


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    # JSON and TOML spell these alike. `default` unwraps NumPy's scalars.
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=lambda scalar: scalar.item())
