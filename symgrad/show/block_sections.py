"""The sections of a page that shows a Jacobian or a Hessian."""

import sympy as sp

from symgrad.show.blocks import Blocks
from symgrad.show.formats.document import Line, Prose, Section, prose
from symgrad.show.notation.boxes import Atom, Box, row
from symgrad.show.notation.tree import Node
from symgrad.show.sections import SectionWriter

_FLATTENED = prose(
    "Where a block has more than two axes and is shown whole, each array is flattened row by row (C order), so the ",
    "block is the compiled array, reshaped. ",
    *(row(Atom("A"), Atom("⊗", "binary"), Atom("B")), " has a copy of ", Atom("B"), " for each entry of ", Atom("A")),
    ".",
)


def sections(blocks: Blocks, writer: SectionWriter) -> list[Section]:
    found = [writer.forward()]
    if blocks.shared:
        found.append(Section("Parts of the blocks", tuple(writer.blocks(blocks.shared))))
    lines: list[Line | Prose] = []
    flattened = False
    for key, name in blocks.results.items():
        right, indexed = blocks.side(key, writer.form)
        notes = writer.notes(name)
        if not indexed and len(blocks.shapes[name]) > 2:
            flattened, notes[0] = True, writer.type.shape(right.shape)
        elif right.is_row:
            notes[0] = writer.type.shape((sp.S.One, *right.shape))
        lines.append(writer.line(blocks.left(key, indexed), [right], [*notes, *writer.reasons(blocks.lines[name])]))
    closing = [*_mirrors(blocks, writer), *[_FLATTENED] * flattened]
    return [*found, Section(blocks.kind.title(), (_opening(blocks, writer), *lines, *closing))]


def _opening(blocks: Blocks, writer: SectionWriter) -> Prose:
    if blocks.kind == "jacobian":
        return prose("There is a row for each entry of ", writer.name(blocks.cost), ".")
    return prose("A block has a row for each entry of its first array, and a column for each of its second.")


def _mirrors(blocks: Blocks, writer: SectionWriter) -> list[Prose]:
    def shown(*key: str) -> Box:
        return writer.type.box(Node("partial", tuple(Node("symbol", label=name) for name in (blocks.cost, *key))))

    pair = next((key for key in blocks.results if key[0] != key[-1]), None)
    if pair is None:
        return []
    return [prose("The other blocks mirror these: ", shown(*pair[::-1]), " is the transpose of ", shown(*pair), ".")]
