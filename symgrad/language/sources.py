"""Every way to name a model: a declaration, a preset, shorthand, a TOML file or a saved model."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from symgrad.language import shorthand
from symgrad.language.catalogue import default_loss, unknown
from symgrad.language.graph import EquationNetwork, Graph
from symgrad.language.layers import Dense
from symgrad.language.migration import from_version_1
from symgrad.language.network import Network
from symgrad.language.records import built, layer_from, without_defaults
from symgrad.runtime.training.options import WRITTEN, choices_of, kind_of

Declaration = Network | EquationNetwork | Graph

MAX_TOML_BYTES = 1_000_000

PRESETS = {
    "islr": Network("p", [Dense("K", "g"), Dense(1)], "half_squared", reduction="sum", notation="islr"),
    "mlpr": Network("D", [Dense("H1", "g"), Dense("H2", "g"), Dense("K", "g")], "squared"),
}
# The arguments of `fit` that a file can hold, with their types. `noise` stands for `augment=module.noise(noise)`.
TRAINING = {name: kind_of(name) for name in WRITTEN} | {"noise": float, "members": int, "bins": int, "linear": bool}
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
    if shorthand.looks_like(text):
        return _adjusted(shorthand.read(text, loss, "g" if activation is not None else "identity"), None, activation)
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
        values["layers"] = [layer_from(n, layer) for n, layer in enumerate(values["layers"], 1)]
        values.setdefault("loss", default_loss(values["layers"][-1].last))
    return built(_KINDS[kind], values)


def stored(metadata: Mapping[str, str]) -> Any:
    """What `from_dict` takes, from a model file of any version."""
    data = json.loads(metadata["network"])
    return from_version_1(data) if metadata.get("version") == "1" else data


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
    values = without_defaults(network)
    sections = [_assignments({key: value for key, value in values.items() if key != "layers"})]
    sections += ["[[layers]]\n" + _assignments(without_defaults(layer)) for layer in values.get("layers", ())]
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
        layers: Any = declared.layers if isinstance(declared, Network) else ()
        blank = [one for one in layers if one.arguments.get("activation") == "g"]
        if not blank:
            raise ValueError("an activation fills in g, and this model has no g")
        changes["layers"] = [replace(one, activation=activation) if one in blank else one for one in layers]
    return replace(declared, **changes) if changes else declared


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
            metadata = saved.metadata() or {}
        data = stored(metadata)
    except (SafetensorError, KeyError, ValueError, RecursionError):
        raise ValueError(f"{path} is not a saved model, or is damaged; a declaration's file ends in .toml") from None
    try:
        return from_dict(data)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _assignments(values: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items())


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    # JSON and TOML spell these alike. `default` unwraps NumPy's scalars.
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=lambda scalar: scalar.item())
