"""What a line's left side, or `wrt`, names; and the indices that a formula has where neither names any."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

from symgrad.ir.equations import Shape, bar
from symgrad.language.reader.names import places_of
from symgrad.proof.notation import names_in, subscripted
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.meaning import Meaning


@dataclass(frozen=True)
class Entry:
    """An array or its bar, as it was typed, at some `places`. `array` is the model's name for it, if it has one."""

    name: str
    places: list[ast.expr]
    array: str | None
    standard: list[ast.expr]  # its places in the model's equations

    @property
    def is_forward(self) -> bool:
        """Whether it is one of the model's arrays, and not that array's bar."""
        return bool(self.array) and not self.name.endswith(bar(""))

    def text(self, barred: bool = False) -> str:
        name = bar(self.name.removesuffix(bar(""))) if barred else self.name
        return ast.unparse(subscripted(ast.Name(name), self.places))


@dataclass(frozen=True)
class Left:
    """∂top/∂below. A bar, or the cost's derivative, has no `top`."""

    below: list[Entry]
    top: Entry | None = None
    is_partial: bool = False

    @property
    def places(self) -> list[ast.expr]:
        return [place for each in (self.top, *self.below) if each for place in each.standard]

    @property
    def letters(self) -> list[str]:
        return [name for place in self.places for name in names_in(place)]


def named(node: ast.expr, meaning: Meaning) -> Left | None:
    """None if the node is a formula, and not just the name of something."""
    if not isinstance(node, nodes.Partial):
        return Left([found]) if (found := _entry(node, meaning)) else None
    parts = [_entry(part, meaning) for part in (node.top, *node.below)]
    top, *below = (part for part in parts if part) if None not in parts else [None]
    if top is None:
        return None
    return Left(below, None if top.name in ("", meaning.vocabulary.cost) else top, True)  # type: ignore[arg-type]


def is_update(own: Entry, side: ast.expr) -> bool:
    """Whether this side moves the array on the left along its bar."""
    return {own.name, bar(own.name)} <= set(names_in(side))


def _entry(node: ast.expr, meaning: Meaning) -> Entry | None:
    if isinstance(node, ast.Call) and meaning.vocabulary.is_lecture and ast.unparse(node.func) == "g":
        unit, values = meaning.variable(node)
        return Entry("A", [value.node for value in values], unit, [value.node for value in values])
    array = node.value if isinstance(node, ast.Subscript) else node
    if isinstance(array, nodes.Sign) and not array.places:
        array = ast.Name("_")  # I = ... is a label like any other
    if not isinstance(array, ast.Name):
        return None
    places = [meaning.place(place).node for place in places_of(node)] if isinstance(node, ast.Subscript) else []
    name, standard = meaning.standard(subscripted(array, places)) or (None, places)
    return Entry(array.id, places, name and name.removesuffix(bar("")), standard)


def free_letters(meaning: Meaning, shape: Shape, in_a_loop: bool) -> list[str]:
    """An index for each axis, from those that the formula leaves free.

    They are in the order of the alphabet, after a loop's t, if their sizes allow that.
    Otherwise each goes to an axis of its size.
    """
    placed = {*meaning.axes, *meaning.shifts, *meaning.placed}
    letters = [letter for letter in meaning.uses if letter in placed and len(letter) == 1]
    letters = [letter for letter in letters if letter != "i" or not meaning.vocabulary.is_lecture]
    letters.sort(key=lambda letter: (not (in_a_loop and letter == "t"), letter))
    if not letters:
        return []
    sizes = {letter: meaning.unknowns.shape(meaning.axes.get(letter, ())) for letter in letters}
    if len(letters) == len(shape) and all(size in (sizes[a] or [size]) for a, size in zip(letters, shape)):
        return letters
    # An index that is repeated may be summed over.
    letters.sort(key=lambda letter: meaning.uses[letter] > 1)
    found = [_taken(letters, [a for a in letters if size in sizes[a]]) for size in shape]
    spare = (a for a in chain("ijklmnpqrs", map("i{}".format, count())) if a not in {*placed, *meaning.vocabulary.own})
    letters.sort(key=lambda letter: bool(sizes[letter]))
    return [letter or _taken(letters, [a for a in letters if not sizes[a]]) or next(spare) for letter in found]


def _taken(letters: list[str], choices: Sequence[str]) -> str | None:
    return letters.pop(letters.index(choices[0])) if choices else None
