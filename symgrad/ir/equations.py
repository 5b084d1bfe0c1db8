"""The one form that every model is put in: `out[free indices] = Σ over bound indices of a scalar`.

Sums and indices are ours. SymPy only ever sees the scalar bodies.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import sympy as sp

Shape = tuple[sp.Expr, ...]  # each is a whole number, or a formula in sizes, such as H − F + 1 or ⌊H/2⌋
Reduce = Literal["sum", "logsumexp", "max", "min", "prod"]


class Size(sp.Symbol):
    """A length given by name, such as K."""

    def __new__(cls, name: str, **_: bool) -> Size:
        return super().__new__(cls, name, integer=True, positive=True)


class Setting(sp.Symbol):
    """A dropout rate or a penalty given by name."""

    def __new__(cls, name: str, **_: bool) -> Setting:
        return super().__new__(cls, name, nonnegative=True)


class Index(sp.Symbol):
    """An index that runs from 0 to `size` − 1. Its name need only be unique within one equation."""

    size: sp.Expr

    def __new__(cls, name: str, size: sp.Expr | int, **_: bool) -> Index:
        return _index(name, size)

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.size), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.size


@lru_cache(maxsize=1 << 14)
def _index(name: str, size: sp.Expr | int) -> Index:
    index = sp.Symbol.__xnew__(Index, name, integer=True)
    index.size = sp.S(size)
    return index


class Entry(sp.Indexed):
    """An entry of a real array. SymPy's own takes ten times as long to make, and every renaming makes many."""

    is_real = True

    def __new__(cls, base: sp.IndexedBase, *indices: sp.Expr) -> Entry:
        return _entry(base, indices)

    def _hashable_content(self) -> tuple[Any, ...]:
        return self._args


@lru_cache(maxsize=1 << 16)
def _entry(base: sp.IndexedBase, indices: tuple[sp.Expr | int, ...]) -> Entry:
    return sp.Expr.__new__(Entry, base, *map(sp.S, indices))


@lru_cache(maxsize=1 << 14)
def _base(name: str) -> sp.IndexedBase:
    return sp.IndexedBase(name)


class Scalar(sp.Symbol):
    """The one entry of an array without axes."""

    def __new__(cls, name: str, **_: bool) -> Scalar:
        return super().__new__(cls, name, real=True)


def entry(name: str, *indices: sp.Expr | int) -> sp.Expr:
    """`name[indices]`. `ranges.py` says what a subscript may be."""
    return _entry(_base(name), indices) if indices else Scalar(name)


def parts(node: sp.Expr) -> tuple[str, tuple[sp.Expr, ...]]:
    """The name and indices of an entry."""
    return (node.name, ()) if isinstance(node, Scalar) else (node.base.name, node.indices)


def entries(body: sp.Expr) -> list[sp.Expr]:
    """The distinct entries that a body reads, in a fixed order. Those that serve as subscripts are among them."""
    return list(_entries(body))


def arrays_in(body: sp.Basic) -> tuple[str, ...]:
    """The distinct names of those entries, in the same order."""
    return tuple(dict.fromkeys(parts(node)[0] for node in _entries(body)))


@lru_cache(maxsize=1 << 16)
def _entries(body: sp.Basic) -> tuple[sp.Expr, ...]:
    if isinstance(body, Scalar):
        return (body,)
    if isinstance(body, sp.Indexed):
        return *dict.fromkeys(node for place in body.args[1:] if not place.is_Number for node in _entries(place)), body
    return tuple(sorted({node for argument in body.args for node in _entries(argument)}, key=_place))


@lru_cache(maxsize=1 << 16)
def _place(node: sp.Expr) -> tuple[Any, ...]:
    name, indices = parts(node)
    return bool(indices), len(indices), name, [getattr(index, "name", None) or str(index) for index in indices]


@lru_cache(maxsize=1 << 16)
def free_indices(body: sp.Basic) -> frozenset[Index]:
    """All but those that a part of the body `binds`."""
    if isinstance(body, Index):
        return frozenset([body])
    return frozenset().union(*map(free_indices, body.args)).difference(getattr(body, "binds", ()))


def sizes_in(shapes: Iterable[Shape]) -> set[Size]:
    return sp.Tuple(*(size for shape in shapes for size in shape)).atoms(Size)


def bar(name: str) -> str:
    """The name of the cost's derivative with respect to `name`."""
    return f"{name}_bar"


def unused(stem: str, taken: Container[str]) -> str:
    """`stem`, with a number after it if need be."""
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}{number}"
    return name


@dataclass(frozen=True)
class Term:
    """`body`, summed over the indices `over`."""

    body: sp.Expr
    over: tuple[Index, ...] = ()


@dataclass(frozen=True)
class Equation:
    """`name[indices]` = the sum of the terms.

    With another `reduce` there is one term, and its `over` is reduced that way instead of summed.
    In an `absorbing` equation, as all of a backward pass's are, a product with an exact zero is zero.
    """

    name: str
    indices: tuple[Index, ...]
    terms: tuple[Term, ...]
    reduce: Reduce = "sum"
    absorbing: bool = field(default=False, compare=False)

    @property
    def shape(self) -> Shape:
        return tuple(index.size for index in self.indices)

    @property
    def left(self) -> sp.Expr:
        return entry(self.name, *self.indices)

    @property
    def elementwise(self) -> sp.Expr | None:
        """The right-hand side as one scalar, if it has no bound index."""
        return None if any(term.over for term in self.terms) else sp.Add(*(term.body for term in self.terms))

    def mapped(self, change: Callable[[sp.Expr], sp.Expr]) -> Equation:
        """This equation with `change` applied to each body."""
        return replace(self, terms=tuple(Term(change(term.body), term.over) for term in self.terms))

    @property
    def accesses(self) -> list[tuple[str, tuple[sp.Expr, ...]]]:
        """The name and subscripts of each entry that each term reads."""
        return [parts(node) for term in self.terms for node in _entries(term.body)]

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.accesses))


@dataclass(frozen=True)
class Call:
    """`name = function(*reads)`, for linear algebra that has no index form."""

    name: str
    shape: Shape
    function: str
    reads: tuple[str, ...]


Step = Equation | Call


def needed(steps: Iterable[Step], names: Iterable[str]) -> set[str]:
    """The names, and all that they are computed from."""
    reads, found = {step.name: step.reads for step in steps}, set(names)
    waiting = list(found)
    while waiting:
        new = set(reads.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def reached(steps: Iterable[Step], names: Iterable[str]) -> set[str]:
    """The names, and all that is computed from them."""
    steps, found, count = list(steps), set(names), 0
    while count < len(found):
        count = len(found)
        for step in steps:
            if not found.isdisjoint(step.reads):
                found.add(step.name)
    return found


@dataclass(frozen=True, eq=False)
class Program:
    """Steps in order, each naming a new array. The last is the cost, and is in no loop (see `loops.py`).

    `hidden` names the steps that only hold part of a line that the user wrote; printers fold them back in.
    `properties` says which inputs are "onehot", "probabilities" or "symmetric" (see `properties.py`).
    `bypassed` names the steps that a stable shortcut reads past.
    `demands` are conditions on the named sizes that the steps do not show, such as N ≥ 5 for x[:5].
    `starts` give what a loop's array of the same name was before the first turn, unless that is 0. They are no steps.
    `derivatives` are those that the equations take: the step differentiated, the input, and the step that results.
    With `upstream`, even a scalar cost's bar is given, as if the program were part of a larger one.
    """

    inputs: Mapping[str, Shape]
    steps: tuple[Step, ...]
    wrt: tuple[str, ...]
    hidden: frozenset[str] = frozenset()
    properties: Mapping[str, str] = field(default_factory=dict)
    bypassed: frozenset[str] = frozenset()
    demands: tuple[sp.Basic, ...] = ()
    starts: tuple[Equation, ...] = field(default=(), compare=False, repr=False)
    derivatives: tuple[tuple[str, str, str], ...] = ()
    upstream: bool = False

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return {**self.inputs, **{step.name: step.shape for step in self.steps}}

    @property
    def takes_bar(self) -> bool:
        """Whether the cost's bar is an input of the backward pass, and not 1."""
        return self.upstream or bool(self.steps[-1].shape)

    def up_to(self, name: str) -> Program:
        """The steps that lead to this one, which is then the cost."""
        read = needed(self.steps, [name])
        steps = tuple(step for step in self.steps if step.name in read)
        return Program(self.inputs, steps, self.wrt, self.hidden & read, self.properties, demands=self.demands)


def named_values(program: Program) -> set[sp.Symbol]:
    """Its sizes and settings."""
    bodies = (term.body for step in program.steps if isinstance(step, Equation) for term in step.terms)
    return sp.Tuple(*bodies, *(size for shape in program.shapes.values() for size in shape)).atoms(Size, Setting)


@dataclass(frozen=True)
class Link:
    """One factor of the chain rule, ∂output/∂input, with its Kronecker deltas still in place."""

    output: sp.Expr
    input: sp.Expr
    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False, init=False)
class Gradient(Program):
    """A program followed by its backward pass, which together are a program again.

    `bars` names the derivative with respect to each array, and `backward` defines it for every name in `wrt`. A scalar
    cost's own bar is 1, and is not written, unless `forward.takes_bar`: then it is an input. `forward` may be a
    rewriting of the program as it was declared, such as one that works from the logits. The bars of what it has
    `bypassed` are then only partial.
    """

    forward: Program = field(kw_only=True)
    backward: tuple[Step, ...] = field(kw_only=True)
    bars: Mapping[str, str] = field(kw_only=True)
    links: tuple[Link, ...] = field(kw_only=True)

    def __init__(self, *, forward: Program, backward: tuple[Step, ...], bars: Mapping[str, str], **rest: Any) -> None:
        cost, hidden = forward.steps[-1], forward.hidden | rest["hidden"]
        given = {bars[cost.name]: cost.shape} if forward.takes_bar else {}
        super().__init__(forward.inputs | given, (*forward.steps, *backward), forward.wrt, hidden, forward.properties)  # type: ignore[operator]
        vars(self).update(forward=forward, backward=backward, bars=bars, links=rest["links"], demands=forward.demands)

    @property
    def cost(self) -> str:
        return self.forward.steps[-1].name
