"""A network on one line, as in 28x28x1-conv(6,5):relu-maxpool(2)-120:relu-10:softmax."""

import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

from symgrad.language.catalogue import ACTIVATIONS, default_loss
from symgrad.language.layer import Layer, in_layer
from symgrad.language.layers import KINDS, Conv, Dense
from symgrad.language.network import Network
from symgrad.language.reader.text import split_outside_brackets
from symgrad.language.records import built, layer_kind, without_defaults

MAX_SHORTHAND = 20_000
# What to write for a word that would otherwise name a width. The keys are as `_key` gives them.
_CURES = {
    **{name.replace("_", ""): f"write :{name} after a layer, as in 8:{name}" for name in (*ACTIVATIONS, "softmax")},
    **dict.fromkeys(("linear", "dense", "fc"), "write a Dense layer as its width, as in 8"),
    **dict.fromkeys(("flatten", "flat", "reshape"), "leave it out, since Dense flattens by itself"),
    **dict.fromkeys(("dropout", "drop"), "give it to a layer, as in dense(8,dropout=0.2)"),
    **dict.fromkeys(("maxpool", "maxpooling", "pool"), "write maxpool(2)"),
    **dict.fromkeys(("meanpool", "avgpool", "averagepool", "averagepooling"), "write meanpool(2)"),
    **dict.fromkeys(("layernorm", "batchnorm", "norm"), "the layer that standardises is layernorm"),
    **dict.fromkeys(
        ("swish", "selu", "prelu", "mish", "logsoftmax"), "write an activation after a colon, as in 8:relu"
    ),
    **{"conv": "write conv(6,5)", "embedding": "write embedding(100,8)", "attention": "write attention(2)"},
    **{"rnn": "write rnn(8)", "lstm": "write lstm(8)", "gru": "the recurrent layers are rnn(8) and lstm(8)"},
}


def looks_like(text: str) -> bool:
    # "my-model" could be two named sizes, but is far more likely a file that is missing.
    if text.lower().endswith((".toml", ".safetensors")) or re.fullmatch(r"[a-z]{3,}-\w+|\w+-[a-z]{3,}", text):
        return False
    return re.fullmatch(r"(?:[\w×]+|\([\w, ]*\))\s*-\s*\w+\s*(?:[-:(].*)?", text) is not None


def read(text: str, loss: str | None = None, bare: str = "identity") -> Network:
    """`bare` is the activation of each hidden Dense or Conv layer that names none."""
    if len(text) > MAX_SHORTHAND:
        raise ValueError(f"shorthand may have at most {MAX_SHORTHAND:,} characters")
    pieces = split_outside_brackets(text, "-")  # a minus sign inside brackets belongs to a formula
    layers = []
    for n, piece in enumerate(pieces[1:], 1):
        with in_layer(n):
            layers.append(_layer(piece, bare if n < len(pieces) - 1 else "identity"))
    if not layers:
        raise ValueError(f"{text!r:.60} has no layer after its inputs")
    chosen = default_loss(layers[-1].last) if loss is None else loss
    return Network(_inputs(pieces[0].strip(), layers[0]), layers, chosen)


def written(network: Network, settings: bool = True) -> str:
    """The inputs and the layers, as `read` takes them. Without `settings`, dropout and penalties are left out."""
    sizes = list(map(str, network.input_shape))
    plain = len(sizes) == 1 or all(size.isdigit() for size in sizes)
    inputs = "x".join(sizes) if plain else f"({','.join(sizes)})"
    return "-".join([inputs, *(_layer_text(layer, settings) for layer in network.layers)])


def _inputs(word: str, first: Layer) -> Any:
    # A name may have an x in it, so a word is only cut there if it cannot be meant as one size.
    cut = "[,×x]" if not word.startswith("(") and (first.takes or word[:1].isdigit()) else "[,×]"
    sizes = [_value(size) for size in re.split(cut, word.strip("()").strip().removesuffix(","))]
    return sizes if len(sizes) > 1 else sizes[0]


def _layer(piece: str, bare: str) -> Layer:
    head, colon, activation = (part.strip() for part in piece.partition(":"))
    if call := re.fullmatch(r"(\w+)\s*\((.*)\)", head):
        if call[1].lower() not in KINDS:
            _refuse_word(call[1], "a kind of layer")
        kind, words = layer_kind(call[1]), call[2].split(",") if call[2].strip() else []
    elif "(" in head or ")" in head:
        raise ValueError(f"expected a size, or a layer such as conv(6,5), not {head!r:.60}")
    else:
        kind, words = (layer_kind(head), []) if head.lower() == "layernorm" else (Dense, [head])
    values, positional = {}, _positional(kind)
    for n, word in enumerate(words):
        key, equals, value = word.rpartition("=")
        if not equals and n >= len(positional):
            raise ValueError(f"write {kind.kind}({','.join(positional)}), and name any other argument")
        key = key.strip() if equals else positional[n]
        if key in values or (colon and key == "activation"):
            raise ValueError(f"{key} is given twice")
        values[key] = _value(value, flag=key in ("bias", "sequences"))
        if key in kind.sized:
            _refuse_word(str(values[key]), "a size")
    if colon:
        if not any(field.name == "activation" for field in fields(kind)):
            raise ValueError(f"{kind.kind} takes no activation")
        values["activation"] = activation
    elif kind in (Dense, Conv):
        values.setdefault("activation", bare)
    return built(kind, values, "dropout")


def _refuse_word(word: str, what: str) -> None:
    if cure := _CURES.get(_key(word)):
        raise ValueError(f"{word:.40} is not {what}; {cure}")


def _key(word: str) -> str:
    """Leaky_ReLU is leakyrelu, and MaxPool2d is maxpool."""
    return re.sub(r"[0-9]{1,9}d?$", "", word.lower().replace("_", ""))


def _positional(kind: type[Layer]) -> list[str]:
    return [field.name for field in fields(kind) if not field.kw_only and field.name != "activation"]


def _value(word: str, flag: bool = False) -> Any:
    word = word.strip().strip("'\"")
    if re.fullmatch("-?[0-9]{1,18}", word):
        return int(word)
    if not word.isidentifier():
        with suppress(ValueError):
            return float(word)
    return {"true": True, "false": False}.get(word.lower(), word) if flag else word


def _layer_text(layer: Layer, settings: bool) -> str:
    values = without_defaults(layer)
    for key in ("kind",) if settings else ("kind", "dropout", "ridge", "lasso"):
        values.pop(key, None)
    activation = values.pop("activation", "")
    words = [str(values.pop(key)) for key in _positional(type(layer)) if key in values]
    words += [f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in values.items()]
    head = words[0] if isinstance(layer, Dense) and not values else f"{layer.kind}({','.join(words)})"
    if "-" in re.sub(r"\([^()]*\)", "", activation) and not re.fullmatch(r"\([^()]*(\([^()]*\)[^()]*)*\)", activation):
        activation = f"({activation})"
    return f"{head}:{activation}" if activation else head
