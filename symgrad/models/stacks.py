"""Stacks of dense layers built from a few options, and one compilation for all stacks of a kind."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from symgrad.language.catalogue import default_loss, facts
from symgrad.language.layers import Dense
from symgrad.language.network import Network


def stack(
    inputs: int,
    hidden: int | Sequence[int],
    *,
    targets: int = 1,
    classes: int | None = None,
    loss: str | None = None,
    activation: str | Sequence[str] = "relu",
    dropout: float | Sequence[float] = 0,
    ridge: float | Sequence[float] = 0,
    lasso: float | Sequence[float] = 0,
    input_dropout: float = 0,
) -> Network:
    """A network for `targets` numbers, or for one of `classes` classes. The last activation follows the loss.

    `activation` and `dropout` are one value or one a hidden layer. `ridge` and `lasso` count the last layer too.
    The default loss is `half_squared`, `binary_cross_entropy` for two classes and `cross_entropy` for more.
    """
    sizes = np.atleast_1d(np.asarray(hidden, dtype=object)).tolist()
    loss = loss if loss is None else str(loss).strip()
    loss = loss or default_loss("identity" if classes is None else "sigmoid" if classes == 2 else "softmax")
    known = facts(loss)
    if classes is None:
        if known.task == "classification":
            raise ValueError(f"the loss {loss} is for classes, and this is a regression")
        if known.spread and targets != 1:
            raise ValueError(f"the loss {loss} takes one target, not {targets}")
        outputs, last = 2 if known.spread else targets, known.after or "identity"
    else:
        if classes < 2:
            raise ValueError("the target has only one class; a classifier needs two or more")
        if known.spread or known.target == "counts":
            raise ValueError(f"the loss {loss} is for a regression, and the target holds classes")
        last = known.after or "softmax"
        outputs = 1 if last == "sigmoid" and classes == 2 else classes
    layers = zip(
        [*sizes, outputs],
        [*_each(activation, len(sizes), "activation", "hidden layer"), last],
        [*_each(dropout, len(sizes), "dropout", "hidden layer"), 0],
        _each(ridge, len(sizes) + 1, "ridge", "layer, the last included"),
        _each(lasso, len(sizes) + 1, "lasso", "layer, the last included"),
    )
    dense = tuple(Dense(units, g, dropout=rate, ridge=l2, lasso=l1) for units, g, rate, l2, l1 in layers)
    return Network(inputs, dense, loss, input_dropout=input_dropout)


def _each(value: Any, count: int, name: str, what: str) -> list[Any]:
    if np.ndim(value) == 0:
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} takes one value, or one for each {what} ({count}); it has {len(value)}")
    return list(value)


def with_names(network: Network) -> tuple[Network, dict[str, Any]]:
    """The network with a name for each size, dropout rate and penalty, and the numbers that the names stand for."""
    values: dict[str, Any] = {}

    def named(name: str, value: Any) -> str:
        if isinstance(value, str):
            raise ValueError(f"to be trained, the network needs a number in place of {value!r}")
        values[name] = value
        return name

    layers = []
    for k, layer in enumerate(network.layers, 1):
        assert isinstance(layer, Dense)
        last = k == len(network.layers)
        # One output runs faster as a constant, and `gaussian` always has two.
        fixed = last and layer.units == (2 if network.facts.spread else 1)
        layers.append(
            replace(
                layer,
                units=layer.units if fixed else named(f"units{k}", layer.units),
                dropout=0 if last else named(f"dropout{k}", layer.dropout),
                ridge=named(f"ridge{k}", layer.ridge),
                lasso=named(f"lasso{k}", layer.lasso),
            )
        )
    inputs = named("units0", network.inputs)
    # Few networks thin their inputs, and the rest should not pay for a thinned copy of each batch.
    input_dropout = named("dropout0", network.input_dropout) if network.input_dropout else 0
    return replace(network, inputs=inputs, layers=tuple(layers), input_dropout=input_dropout, notation="mlpr"), values


@lru_cache(maxsize=256)
def bound(network: Any, dtype: str = "float32") -> Any:
    """A network's generated functions. Dense stacks that differ only in numbers share one compilation."""
    from symgrad.cache import compile

    if not getattr(network, "is_dense", False):
        return compile(network, dtype=dtype)
    general, values = with_names(network)
    return compile(general, dtype=dtype).bind(**values)
