"""Computations declared as equations: any graph, and a trainable network of any shape."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from symgrad.language.catalogue import Loss, default_loss, facts
from symgrad.language.checks import checked_name, checked_penalty, settle
from symgrad.language.losses import checked_loss
from symgrad.language.reader.text import checked_arrays, checked_equations
from symgrad.language.sizes import Shape, product

if TYPE_CHECKING:
    from symgrad.language.reader.prediction import Prediction

Shapes = Mapping[str, Any]
Penalty = float | str | Mapping[str, float | str]


class Wording(NamedTuple):
    """A network's equations for one example, with the shapes of x and of the parameters.

    `masks` may give a line's dropout mask a name and a key.
    """

    equations: str
    shapes: tuple[tuple[str, tuple[int | str, ...]], ...]
    parameters: tuple[str, ...]
    masks: tuple[tuple[str, str, str], ...] = ()
    own_cost: bool = False
    properties: tuple[tuple[str, str], ...] = ()


class Trainable:
    """All that the rest of symgrad needs of a network, however it was declared."""

    loss: str | None  # None where the equations end in a cost of their own
    reduction: Literal["mean", "sum"]

    @property
    def wording(self) -> Wording:
        raise NotImplementedError

    @property
    def named_sizes(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def named_settings(self) -> tuple[str, ...]:
        raise NotImplementedError

    def penalties(self, parameter: str) -> tuple[float | str, float | str]:
        """The ridge and the lasso of one parameter."""
        raise NotImplementedError

    def unpenalised(self) -> Self:
        raise NotImplementedError

    def up_to_logits(self) -> Self:
        """The network without its last activation. It takes the same θ."""
        raise NotImplementedError

    @property
    def prediction(self) -> Prediction:
        from symgrad.language.reader import prediction

        return prediction.read(*self.wording)

    @property
    def facts(self) -> Loss:
        return facts(self.loss or "c")

    @property
    def last(self) -> str:
        """The activation that gives f."""
        return self.prediction.last

    @property
    def input_shape(self) -> Shape:
        """Of one example. A size that rests on names is text."""
        return dict(self.wording.shapes)["x"]

    @property
    def output_shape(self) -> Shape:
        return tuple(int(size) if size.is_number else str(size) for size in self.prediction.program.shapes["f"])

    @property
    def outputs(self) -> int | str:
        """How many numbers f holds."""
        return product(*self.output_shape)

    def _check_settings(self) -> None:
        if self.reduction not in ("mean", "sum"):
            raise ValueError(f"reduction must be 'mean' or 'sum', not {self.reduction!r}")
        for name in set(self.named_sizes) & set(self.named_settings):
            raise ValueError(f"{name} cannot name both a size and a rate or penalty")


class _Declaration:
    """Compared and hashed by its standard form."""

    def to_dict(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]
        values = {key: value for key, value in values.items() if value or key not in ("properties", "upstream")}
        return json.loads(json.dumps({"kind": "graph" if isinstance(self, Graph) else "equations", **values}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Declaration) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_dict(), sort_keys=True))


@dataclass(frozen=True, eq=False)
class Graph(_Declaration):
    """Equations with NumPy's meaning, separated by `;` or new lines. The last is the cost.

    A shape is text such as "K,D", or a sequence of numbers and names. An input with no shape is a scalar.
    Text may end in :onehot, :probabilities or :symmetric, which is then kept in `properties`.
    `wrt` lists the inputs whose gradients are wanted, and defaults to all.
    With `upstream`, a scalar cost's bar is given, as an array's always is.
    """

    equations: str
    shapes: Shapes = field(default_factory=dict)
    wrt: Sequence[str] | None = None
    _: KW_ONLY
    upstream: bool = False
    properties: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.upstream, bool):
            raise ValueError(f"upstream must be true or false, not {self.upstream!r:.60}")
        settle(
            self,
            equations=checked_equations(self.equations),
            **checked_arrays(self.shapes, self.properties),
            wrt=None if self.wrt is None else _checked_names("wrt", self.wrt),
        )
        from symgrad.language.reader import lines

        settle(self, wrt=lines.program(self.equations, self.shapes, self.wrt, properties=self.properties).wrt)


@dataclass(frozen=True, eq=False)
class EquationNetwork(_Declaration, Trainable):
    """Equations that take one example from x to the prediction f. With no `loss`, they go on to its cost c.

    `ridge` and `lasso` are one value for all the `parameters` of two or more axes, or a dict of values by name.
    """

    equations: str
    _: KW_ONLY
    shapes: Shapes
    parameters: Sequence[str]
    loss: str | None = None
    reduction: Literal["mean", "sum"] = "mean"
    ridge: Penalty = 0
    lasso: Penalty = 0
    properties: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settle(
            self,
            equations=checked_equations(self.equations),
            **checked_arrays(self.shapes, self.properties),
            parameters=_checked_names("parameters", self.parameters),
        )
        settle(self, ridge=self._by_parameter("ridge", self.ridge), lasso=self._by_parameter("lasso", self.lasso))
        if self.loss is not None:
            settle(self, loss=checked_loss(self.loss, self.last, self.output_shape))
        self._check_settings()

    @property
    def wording(self) -> Wording:
        shapes, properties = tuple(self.shapes.items()), tuple(self.properties.items())
        return Wording(
            self.equations, shapes, tuple(self.parameters), own_cost=self.loss is None, properties=properties
        )

    @property
    def named_sizes(self) -> tuple[str, ...]:
        sizes = (size for shape in self.prediction.program.inputs.values() for size in shape)
        return tuple(dict.fromkeys(name for size in sizes for name in sorted(map(str, size.free_symbols))))

    @property
    def named_settings(self) -> tuple[str, ...]:
        rates = [mask.rate.name for mask in self.prediction.masks if not mask.rate.is_number]
        penalties = [value for name in self.parameters for value in self.penalties(name) if isinstance(value, str)]
        return tuple(dict.fromkeys(rates + penalties))

    def penalties(self, parameter: str) -> tuple[float | str, float | str]:
        return self.ridge.get(parameter, 0.0), self.lasso.get(parameter, 0.0)  # type: ignore[union-attr]

    def unpenalised(self) -> Self:
        return replace(self, ridge=0, lasso=0)

    def up_to_logits(self) -> Self:
        from symgrad.language.reader import lines

        equations = self.equations
        if self.last != "identity":
            *_, line = (line for line in lines.parse(equations) if line.name == "f")
            left, given = line.text.partition("=")[0].strip(), line.tree.args[0]  # type: ignore[attr-defined]
            # The factor lets the logits be a dropout, which f itself may not be.
            logits = f"{left} = 1 * ({line.text[given.col_offset : given.end_col_offset]})"
            texts = equations.split("\n")
            place = max(n for n, text in enumerate(texts) if text.strip() == line.text)
            texts[place] = texts[place].replace(line.text, logits)
            equations = "\n".join(texts)
        # An own cost stays, though it is now meaningless, since it may have parameters to itself.
        return replace(self, equations=equations, loss=self.loss and default_loss())

    def _by_parameter(self, what: str, penalty: Penalty) -> dict[str, float | str]:
        if not isinstance(penalty, Mapping):
            value = checked_penalty(what, penalty)
            penalty = {name: value for name in self.parameters if len(self.shapes.get(name, ())) >= 2}
        for name in penalty:
            if name not in self.parameters:
                raise ValueError(f"{what} is given for {name!r}, which is not a parameter")
        checked = {name: checked_penalty(what, penalty[name]) for name in self.parameters if name in penalty}
        return {name: value for name, value in checked.items() if value}


def _checked_names(what: str, names: object) -> tuple[str, ...]:
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    listed = [checked_name(name) for name in names] if isinstance(names, Iterable) else []
    if not listed:
        raise ValueError(f"{what} must list one or more names, not {names!r:.60}")
    return tuple(dict.fromkeys(listed))
