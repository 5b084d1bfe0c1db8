"""Declarations that an earlier symgrad stored, respelt so that they mean what they did."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from symgrad.language.reader.text import checked_equations, checked_shapes

if TYPE_CHECKING:
    from symgrad.language.reader.doubts import Doubt


def from_version_1(data: Any) -> Any:
    """A declaration's `to_dict()`, with ** for ^ on a square matrix, and a @ b for the a @ b.T of two vectors.

    Nothing else has changed its meaning: pi or a size could be read only as a parameter, and a parameter still wins.
    """
    text = data.get("equations") if isinstance(data, dict) else None
    if not isinstance(text, str) or not ("^" in text or "@" in text):
        return data
    from symgrad.language.reader import lines
    from symgrad.language.reader.expressions import Reader
    from symgrad.language.reader.steps import StepList

    edits: dict[str, set[tuple[int, int, str]]] = defaultdict(set)

    def as_numpy(doubt: Doubt) -> bool:
        edits[doubt.text].add(_edit(doubt))
        return False

    try:
        text, shapes = checked_equations(text), lines.symbolic(checked_shapes(data.get("shapes")))
        parsed = lines.parse(text)
        given = lines.inputs(parsed, shapes, ["x", *data.get("parameters", ())])
        written = StepList(given, taken=[line.name for line in parsed], judge=as_numpy)
        written.calls["dropout"] = lambda reader, node: reader.array(node.args[0])
        lines.write(written, parsed, {}, lambda line: Reader(written, line.text).array(line.tree))
    except (ValueError, IndexError, TypeError):
        return data  # version 1 did not write it, and declaring it will tell of any fault
    return data | {"equations": "\n".join(_edited(line, edits[line]) for line in text.split("\n"))}


def _edit(doubt: Doubt) -> tuple[int, int, str]:
    """The start and end of what is to go, and what takes its place."""
    if doubt.is_power:
        start = doubt.text.index("^", doubt.node.left.end_col_offset)
        return start, start + 1, "**"
    end = doubt.node.right.end_col_offset or 0
    return doubt.text.rindex(".", 0, end), end, ""


def _edited(line: str, edits: set[tuple[int, int, str]]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        line = line[:start] + new + line[end:]
    return line
