"""Which gradient `check` is asked about, and at which of its entries."""

import ast
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symgrad.ir.equations import Index, Program, Shape, bar, named_values
from symgrad.ir.ranges import Within, look_ups
from symgrad.language.catalogue import unknown
from symgrad.language.reader import syntax
from symgrad.language.reader.names import places_of
from symgrad.language.reader.tensors import describe
from symgrad.proof import notation
from symgrad.proof.reading import bound_by


@dataclass(frozen=True)
class Target:
    """The bar of `name` at these `places`, as `written`. Each index runs along its axis."""

    name: str
    places: list[ast.expr]
    indices: tuple[Index, ...]
    written: str
    array: str | None = None  # what to read in place of the bar

    @property
    def tree(self) -> ast.expr:
        return notation.subscripted(ast.Name(self.array or bar(self.name)), self.places)

    def exists(self, shape: Shape) -> sp.Expr:
        """An entry such as h[t − 1] is asked about only where this is 1."""
        indices, shifts = {index.name: index for index in self.indices}, zip(map(_shift, self.places), shape)
        return sp.Mul(*(Within(indices[letter] + by, size) for (letter, by), size in shifts if letter in indices))

    def is_assumed_by(self, tree: ast.expr) -> bool:
        """Whether a formula uses this very gradient. It may use the later entries, or the earlier, as a loop does."""
        nodes = list(ast.walk(tree))
        uses = [node for node in nodes if isinstance(node, ast.Name) and node.id in (bar(self.name), self.array)]
        letter, own = _shift(self.places[0]) if self.places else (None, 0)
        reads = [_shift(places_of(node)[0]) for node in nodes if isinstance(node, ast.Subscript) and node.value in uses]
        gaps = [shift - own for index, shift in reads if letter and index == letter]
        one_way = len(gaps) == len(uses) and (all(gap > 0 for gap in gaps) or all(gap < 0 for gap in gaps))
        return bool(uses) and (not one_way or any(letter in bound_by(node) for node in nodes))


def target(wrt: str, left: str, right: ast.expr, model: Any, program: Program) -> Target:
    """The formula's `left` side names the entry, unless `wrt` fixes a place or has more indices that `right` uses."""
    name, places = _entry(wrt, model)
    known = tuple(name for name in program.shapes if name not in program.hidden)
    if name not in known:
        lecture = tuple(notation.LECTURE) if getattr(model, "notation", None) == "islr" else ()
        raise unknown("name", name, (*lecture, *known))
    written, used = wrt.strip(), notation.names_in(right)
    if "[" in left:
        own, at = _entry(left, model)
        # The lecture's β is the one row of its layer.
        unused = (getattr(place, "id", None) not in {*used, None} for place in places[is_one_row(program, name) :])
        is_restated = len(at) >= len(places) and all(_shift(place)[0] for place in places)
        if own == name and (is_restated or all(unused)):
            places, written = at, left.replace(bar(""), "")
    return at_places(name, places, written, program.shapes[name], program)


def is_one_row(program: Program, name: str) -> bool:
    return program.shapes[name][:1] == (1,)


def at_places(name: str, places: list[ast.expr], written: str, shape: Shape, program: Program) -> Target:
    indices: dict[str, Index] = {}
    values = {*map(str, named_values(program)), *(look_up.name for look_up in look_ups(program))}
    for place, size in zip(places, shape):
        if (letter := _shift(place)[0]) and letter not in values:
            indices.setdefault(letter, Index(letter, size))
    if len(places) > len(shape):
        raise ValueError(f"{written} does not fit the shape {describe(shape)}")
    return Target(name, places, tuple(indices.values()), written)


def _entry(text: str, model: Any) -> tuple[str, list[ast.expr]]:
    tree = notation.standard(syntax.parse(text), model) if isinstance(text, str) and text.strip() else None
    match tree:
        case ast.Name(name):
            return name.removesuffix(bar("")), []
        case ast.Subscript(ast.Name(name)):
            return name.removesuffix(bar("")), places_of(tree)
    raise ValueError(f"wrt must be a name such as W1, or an entry such as W1[k,j], not {text!r}")


def _shift(place: ast.expr) -> tuple[str | None, int]:
    """The name and the number in t − 1."""
    match place:
        case ast.Name(letter):
            return letter, 0
        case ast.BinOp(ast.Name(letter), ast.Add() | ast.Sub() as sign, ast.Constant(int(number))):
            return letter, number if isinstance(sign, ast.Add) else -number
    return None, 0
