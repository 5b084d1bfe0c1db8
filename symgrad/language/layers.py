"""The layers. Each is its forward equations and no more. A size, dropout rate or penalty may be a name."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from symgrad.language import sizes
from symgrad.language.checks import checked_count, checked_flag, checked_size, settle
from symgrad.language.layer import Expansion, Layer, Place, Weighted, checked_activation
from symgrad.language.sizes import Shape, Size

_IMAGES = {2: "(length, channels)", 3: "(height, width, channels)"}
_SEQUENCES = {2: "(steps, width)"}


@dataclass(frozen=True, repr=False)
class Dense(Weighted):
    """h = activation(W·input + b). An input of several axes is flattened in C order."""

    kind, sized = "dense", ("units",)

    units: Size
    activation: str = "identity"
    _: KW_ONLY
    bias: bool = True

    def __post_init__(self) -> None:
        settle(self, units=checked_size("units", self.units), bias=checked_flag("bias", self.bias))
        settle(self, activation=checked_activation(self.activation, softmax=True))
        super().__post_init__()

    @property
    def last(self) -> str:
        return self.activation

    def _expanded(self, at: Place) -> Expansion:
        a, W, b = at.names("aWb")
        flat = at.below if len(at.shape) == 1 else f"reshape({at.below}, (-1,))"
        lines = [f"{a} = {W} @ {flat}" + f" + {b}" * self.bias, self._output(at, at.activated(self.activation, a))]
        weights: dict[str, Shape] = {W: (self.units, sizes.product(*at.shape))}
        return Expansion(lines, weights | ({b: (self.units,)} if self.bias else {}), (self.units,))


@dataclass(frozen=True, repr=False)
class Conv(Weighted):
    """A convolution along one axis or two, with channels last. As is usual, the filter is not flipped.

    `padding` is the number of zeros on each side, or "same". That keeps the shape, with any odd zero at the end.
    """

    kind, sized, takes = "conv", ("channels", "size"), _IMAGES

    channels: Size
    size: Size
    activation: str = "identity"
    _: KW_ONLY
    stride: int = 1
    padding: int | str = 0

    def __post_init__(self) -> None:
        settle(self, channels=checked_size("channels", self.channels), size=checked_size("size", self.size))
        settle(self, activation=checked_activation(self.activation), stride=checked_count("stride", self.stride))
        if not (isinstance(self.padding, str) and self.padding == "same"):
            settle(self, padding=checked_count("padding", self.padding, 0, ", or 'same'"))
        elif self.stride != 1:
            raise ValueError("padding='same' needs a stride of 1; give the padding as a number")
        super().__post_init__()

    @property
    def last(self) -> str:
        return self.activation

    def _expanded(self, at: Place) -> Expansion:
        (a, p, W, b), (k, c), (*lengths, depth) = at.names("apWb"), at.indices("kc"), at.shape
        places, offsets, read = _window(at, self.stride)
        if isinstance(self.padding, int):
            margins: Shape = (self.padding, self.padding)
            lengths = _slid(at, "filter", [sizes.plus(n, 2 * self.padding) for n in lengths], self.size, self.stride)
        else:
            before = sizes.quotient(sizes.minus(self.size, 1), 2)
            margins = (before, sizes.minus(sizes.minus(self.size, 1), before))
        lines = [f"{p} = pad({at.below}, ({f'{sizes.written(margins)}, ' * len(lengths)}(0, 0)))"] * any(margins)
        over = ", " + ", ".join([*offsets, c])
        if isinstance(self.size, str) and any(n == 1 or self.size in re.findall(r"\w+", str(n)) for n in at.shape[:-1]):
            # The input may be just the filter's size, and then the reads do not tell how far each index runs.
            over = "".join(f" for {u} in range({self.size})" for u in offsets) + f" for {c} in range({depth})"
        term = f"{W}[{k}, {', '.join(offsets)}, {c}] * {p if lines else at.below}[{read}, {c}]"
        lines += [
            f"{a}[{places}, {k}] = sum({term}{over}) + {b}[{k}]",
            self._output(at, at.activated(self.activation, a)),
        ]
        filters = (self.channels, *[self.size] * len(lengths), depth)
        return Expansion(lines, {W: filters, b: (self.channels,)}, (*lengths, self.channels))


@dataclass(frozen=True, repr=False)
class _Pool(Layer):
    takes = _IMAGES
    reduce: ClassVar[str]

    size: int
    stride: int | None = None

    def __post_init__(self) -> None:
        settle(self, size=checked_count("size", self.size))
        settle(self, stride=self.size if self.stride is None else checked_count("stride", self.stride))
        super().__post_init__()

    def _expanded(self, at: Place) -> Expansion:
        (*lengths, depth), (c,), stride = at.shape, at.indices("c"), self.stride or self.size
        places, offsets, read = _window(at, stride)
        a = f"a{at.k}" if self.dropout else at.out
        ranges = " ".join(f"for {offset} in range({self.size})" for offset in offsets)
        lines = [f"{a}[{places}, {c}] = {self.reduce}({at.below}[{read}, {c}] {ranges})"]
        lines += [self._output(at, a)] * (a != at.out)
        return Expansion(lines, {}, (*_slid(at, "window", lengths, self.size, stride), depth))


@dataclass(frozen=True, repr=False)
class MaxPool(_Pool):
    """The largest entry of each window, in each channel. The stride defaults to the size. A remainder is dropped."""

    kind, reduce = "maxpool", "max"


@dataclass(frozen=True, repr=False)
class MeanPool(_Pool):
    """The mean of each window, in each channel. The stride defaults to the size. A remainder is dropped."""

    kind, reduce = "meanpool", "mean"


@dataclass(frozen=True, repr=False)
class Embedding(Weighted):
    """Gives each input, a whole number from 0 to `count` − 1, its own row of W. It must be the first layer."""

    kind, sized = "embedding", ("count", "units")

    count: Size
    units: Size

    def __post_init__(self) -> None:
        settle(self, count=checked_size("count", self.count), units=checked_size("units", self.units))
        super().__post_init__()

    def _expanded(self, at: Place) -> Expansion:
        if at.k > 1:
            raise ValueError("an Embedding takes whole numbers, so it must be the first layer")
        if at.below != "x":
            raise ValueError("an Embedding takes whole numbers, which input_dropout would scale; use its own dropout")
        return Expansion([self._output(at, "W1[x]")], {"W1": (self.count, self.units)}, (*at.shape, self.units))


@dataclass(frozen=True, repr=False)
class _Recurrent(Weighted):
    """Gives its last state, or with `sequences` every state. Dropout is on that output, and not between steps."""

    sized, takes = ("units",), _SEQUENCES
    gates: ClassVar[int]

    units: Size
    _: KW_ONLY
    sequences: bool = False

    def __post_init__(self) -> None:
        settle(self, units=checked_size("units", self.units), sequences=checked_flag("sequences", self.sequences))
        super().__post_init__()

    def _cell(self, at: Place, a: str, state: str) -> tuple[list[str], list[str]]:
        """The arrays that start at 0, and the equations that take `a` to the next state."""
        raise NotImplementedError

    def _expanded(self, at: Place) -> Expansion:
        (a, s, S, W, U, b), (t,), (steps, width) = at.names("asSWUb"), at.indices("t"), at.shape
        kept = at.out if at.out != "f" and not self.dropout else S if self.sequences else s
        state = s if self.sequences else kept
        carried, cell = self._cell(at, a, state)
        turn = [f"{a} = {W} @ {at.below}[{t}] + {U} @ {state} + {b}", *cell]
        turn += [f"{kept}[{t}] = {state}"] * self.sequences
        lines = [f"{name} = zeros({self.units})" for name in carried]
        lines += [f"for {t} in range(len({at.below})):", *(f"    {line}" for line in turn)]
        lines += [self._output(at, kept)] * (kept != at.out)
        rows = sizes.product(self.gates, self.units)
        shape = (steps, self.units) if self.sequences else (self.units,)
        return Expansion(lines, {W: (rows, width), U: (rows, self.units), b: (rows,)}, shape)


@dataclass(frozen=True, repr=False)
class RNN(_Recurrent):
    """h = activation(W·input[t] + U·h + b) at each step t. It gives the last h, or with `sequences` all of them."""

    kind, gates = "rnn", 1

    activation: str = "tanh"

    def __post_init__(self) -> None:
        settle(self, activation=checked_activation(self.activation))
        super().__post_init__()

    def _cell(self, at: Place, a: str, state: str) -> tuple[list[str], list[str]]:
        return [state], [f"{state} = {at.activated(self.activation, a)}"]


@dataclass(frozen=True, repr=False)
class LSTM(_Recurrent):
    """Long short-term memory. The rows of W, U and b are for the input, forget, cell and output gates in turn."""

    kind, gates = "lstm", 4

    def _cell(self, at: Place, a: str, state: str) -> tuple[list[str], list[str]]:
        (i, f, u, o, c), (one, two, three) = at.names("ifuoc"), (sizes.product(n, self.units) for n in (1, 2, 3))
        return [state, c], [
            f"{i} = sigmoid({a}[:{one}])",
            f"{f} = sigmoid({a}[{one}:{two}])",
            f"{u} = tanh({a}[{two}:{three}])",
            f"{o} = sigmoid({a}[{three}:])",
            f"{c} = {f} * {c} + {i} * {u}",
            f"{state} = {o} * tanh({c})",
        ]


@dataclass(frozen=True, repr=False)
class LayerNorm(Weighted):
    """Standardises along the last axis, and then applies a gain and a bias."""

    kind = "layernorm"

    def _expanded(self, at: Place) -> Expansion:
        (d, s, n, b), gain = at.names("dsnb"), f"gain{at.k}"
        along = ", axis=-1, keepdims=True" * (len(at.shape) > 1)
        lines = [
            f"{d} = {at.below} - mean({at.below}{along})",
            f"{s} = sqrt(mean({d}**2{along}) + 1e-5)",
            f"{n} = {d} / {s}",
            self._output(at, f"{gain} * {n} + {b}"),
        ]
        return Expansion(lines, dict.fromkeys((gain, b), at.shape[-1:]), at.shape)


@dataclass(frozen=True, repr=False)
class Attention(Weighted):
    """Self-attention with several heads, and with no biases, mask or skip connection."""

    kind, takes = "attention", _SEQUENCES

    heads: int

    def __post_init__(self) -> None:
        settle(self, heads=checked_count("heads", self.heads))
        super().__post_init__()

    def _expanded(self, at: Place) -> Expansion:
        (q, k, v, a, p, o), (h, t, s, e), weights = at.names("qkvapo"), at.indices("htse"), at.names("QKVO")
        steps, width = f"len({at.below})", at.shape[1]
        if isinstance(width, int) and width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width, {width}")
        part = sizes.quotient(width, self.heads)
        split = sizes.written((steps, self.heads, part))
        lines = [
            *(f"{name} = reshape({at.below} @ {W}.T, {split})" for name, W in zip((q, k, v), weights)),
            f"{a}[{h}, {t}, {s}] = sum({q}[{t}, {h}, {e}] * {k}[{s}, {h}, {e}], {e}) / sqrt({part})",
            f"{p} = softmax({a}, axis=-1)",
            f"{o}[{t}, {h}, {e}] = sum({p}[{h}, {t}, {s}] * {v}[{s}, {h}, {e}], {s})",
            self._output(at, f"reshape({o}, ({steps}, {width})) @ {weights[3]}.T"),
        ]
        return Expansion(lines, dict.fromkeys(weights, (width, width)), at.shape)


KINDS: dict[str, type[Layer]] = {
    each.kind: each for each in (Dense, Conv, MaxPool, MeanPool, Embedding, RNN, LSTM, LayerNorm, Attention)
}


def _window(at: Place, stride: int) -> tuple[str, list[str], str]:
    """The indices of a window's place, those of an entry within it, and the subscripts of that entry."""
    places, offsets = (at.indices(letters[: len(at.shape) - 1]) for letters in ("ij", "uv"))
    step = f"{stride}*" * (stride > 1)
    return ", ".join(places), offsets, ", ".join(f"{step}{i} + {u}" for i, u in zip(places, offsets))


def _slid(at: Place, what: str, lengths: list[Size], size: Size, stride: int) -> list[Size]:
    """The lengths of the output, as a window slides over these."""
    if isinstance(size, int) and any(isinstance(length, int) and length < size for length in lengths):
        first, last = lengths[0], at.shape[-1 if at.k == 1 else -2]
        swapped = isinstance(first, int) and isinstance(last, int) and first < min(size, last)
        hint = "; an input has its channels last, as in (28, 28, 1)" * swapped
        shape = "×".join(map(str, lengths))
        raise ValueError(f"a {what} of size {size} is larger than its input, which is {shape}{hint}")
    return [sizes.windows(length, size, stride) for length in lengths]
