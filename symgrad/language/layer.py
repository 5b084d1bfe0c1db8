"""What all layers share. A layer is only a short way to write equations."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, NamedTuple

from symgrad.language import sizes
from symgrad.language.catalogue import ACTIVATION_NAMES, unknown
from symgrad.language.checks import checked_penalty, checked_rate, checked_text, is_word, settle
from symgrad.language.sizes import Shape


class Place(NamedTuple):
    """Layer `k` of a network takes the array `below`, of this `shape`, to the array `out`.

    `g` is its name for any function, and `taken` are the names of the network's sizes.
    """

    k: int
    below: str
    shape: Shape
    out: str
    g: str
    taken: tuple[str, ...] = ()

    def names(self, letters: str) -> list[str]:
        """For arrays of the layer's own."""
        return [f"{letter}{self.k}" for letter in letters]

    def indices(self, letters: str) -> list[str]:
        free = ((letter * n for n in range(1, len(self.taken) + 2)) for letter in letters)
        return [next(name for name in names if name not in self.taken) for names in free]

    def activated(self, activation: str, a: str) -> str:
        if activation in ACTIVATION_NAMES:
            return f"{self.g if activation == 'g' else activation}({a})"
        return re.sub(r"\bz\b", a, activation).replace("^", "**")  # entry by entry, even where a is square


class Expansion(NamedTuple):
    """A layer in its place: its equations, the shapes of its parameters, and the shape of its output."""

    lines: list[str]
    parameters: dict[str, Shape]
    shape: Shape


@dataclass(frozen=True, repr=False)
class Layer:
    """`kind` names the class in files and in shorthand. `sized` are the fields that may name a size."""

    kind: ClassVar[str]
    sized: ClassVar[tuple[str, ...]] = ()
    # For each number of axes that its input may have, what they are. Empty if it takes any.
    takes: ClassVar[dict[int, str]] = {}

    _: KW_ONLY
    dropout: float | str = 0

    def __post_init__(self) -> None:
        settle(self, dropout=checked_rate("dropout", self.dropout))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"

    def expanded(self, at: Place) -> Expansion:
        if self.takes and len(at.shape) not in self.takes:
            wanted = " or ".join(self.takes.values())
            raise ValueError(f"{type(self).__name__} takes shape {wanted}, not {sizes.written(at.shape)}")
        return self._expanded(at)

    def _expanded(self, at: Place) -> Expansion:
        raise NotImplementedError

    @property
    def arguments(self) -> dict[str, Any]:
        """By name, with the positional ones first."""
        ordered = sorted(fields(self), key=lambda field: field.kw_only is True)
        return {field.name: getattr(self, field.name) for field in ordered}

    def to_dict(self) -> dict[str, Any]:
        """A layer with no `kind` is dense."""
        return ({} if self.kind == "dense" else {"kind": self.kind}) | self.arguments

    @property
    def last(self) -> str:
        """The activation that the layer applies once, to all else that it has worked out."""
        return "identity"

    @property
    def penalties(self) -> tuple[float | str, float | str]:
        return 0.0, 0.0

    def _output(self, at: Place, value: str) -> str:
        return f"{at.out} = {thinned(value, self.dropout)}"


@dataclass(frozen=True, repr=False)
class Weighted(Layer):
    """A layer with parameters. The penalties are on all but its bias."""

    _: KW_ONLY
    ridge: float | str = 0
    lasso: float | str = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, ridge=checked_penalty("ridge", self.ridge), lasso=checked_penalty("lasso", self.lasso))

    @property
    def penalties(self) -> tuple[float | str, float | str]:
        return self.ridge, self.lasso


@contextmanager
def in_layer(k: int) -> Iterator[None]:
    """Say which layer an error is in."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"layer {k}: {error}") from None


def thinned(value: str, rate: float | str) -> str:
    return f"dropout({value}, {rate})" if rate else value


def checked_activation(activation: object, softmax: bool = False) -> str:
    text = checked_text("activation", activation)
    if text == "softmax" and not softmax:
        raise ValueError("only a Dense layer may use softmax")
    if text in ACTIVATION_NAMES:
        return text
    if is_word(text) and text != "z":
        raise unknown("activation", text, ACTIVATION_NAMES)
    from symgrad.language import custom

    custom.check_activation(text)
    return text
