"""A derivation as sections of sentences and formulas, before any format is chosen."""

from dataclasses import dataclass, field
from typing import NamedTuple

from symgrad.show.notation.boxes import Atom, Box, row
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.tree import Node

EQUALS = Atom("=", "relation")
BECOMES = Atom("←", "relation")


class Meaning(NamedTuple):
    """What a line says, from which its value is found. `entries` gives that value where the trees do not."""

    left: Node
    rights: tuple[Node, ...] = ()
    entries: Definition | None = None


@dataclass(frozen=True)
class Line:
    """`left = rights[0] = rights[1] ...`, with notes in the margin, such as its shape.

    One that `flows` only states a value, and may stand beside others of its kind.
    """

    left: Box
    rights: tuple[Box, ...]
    notes: tuple[Box, ...] = ()
    relation: Atom = EQUALS
    in_loop: bool = False
    flows: bool = False
    meaning: Meaning | None = field(default=None, compare=False)

    @property
    def parts(self) -> list[Box]:
        """Each right side with the sign before it."""
        return [row(EQUALS if place else self.relation, right) for place, right in enumerate(self.rights)]


@dataclass(frozen=True)
class Prose:
    """Our own words, between formulas. What a user named comes only in the formulas, which escape it."""

    parts: tuple[str | Box, ...]


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: tuple[Line | Prose, ...]

    def ending(self, *blocks: Line | Prose) -> "Section":
        return Section(self.heading, (*self.blocks, *blocks))


@dataclass(frozen=True)
class Document:
    title: str
    sections: tuple[Section, ...]


def prose(*parts: str | Box) -> Prose:
    return Prose(parts)
