"""What is written small: an entry's subscripts, and the indices and conditions under a Σ."""

from collections.abc import Callable, Sequence

from symgrad.show.notation.boxes import COMMA, SPACE, Atom, Box, Built, Row, joined, row, tight, width
from symgrad.show.notation.tree import Node

COLON = Atom(":", "mark")
_COMMA = Atom(",", "mark")
_WIDEST = 14  # characters under a Σ, beyond which each condition has a line of its own


def subscript(places: Sequence[Box]) -> Box:
    """Single indices touch, as in X_ij, and anything else has commas."""
    short = all(isinstance(at, Atom) and len(at.text) == 1 and not at.text.isupper() for at in places)
    numbers = sum(isinstance(at, Atom) and at.kind == "number" for at in places)
    # In LaTeX, the places 2 and i would look like the one place 2i.
    short = short and not (isinstance(first := places[0], Atom) and first.text in "23456789" and len(places) > 1)
    below = row(*places) if short and numbers < 2 and COLON not in places else joined(map(tight, places), _COMMA)
    # Plain text must not show the one place 2i as it does the two places 2 and i.
    return Row((below,)) if len(places) == 1 and isinstance(below, Row) else below


def limits(args: Sequence[Node], box: Callable[[Node], Box]) -> Box:
    """The indices of a reduction, and its conditions."""
    named = [arg for arg in args if arg.op in ("index", "bounded", "word")]
    tests = [tight(box(arg)) for arg in args[len(named) :] if arg.op != "unsaid"]
    short = [arg for arg in named if arg.op == "bounded"]
    ranges = [
        row(joined((box(arg) for arg in short if arg.args[0] == end), _COMMA), Atom("<", "mark"), tight(box(end)))
        for end in dict.fromkeys(arg.args[0] for arg in short)
    ]
    if len(short) == len(named):
        indices = joined(ranges, COMMA)
    else:
        indices, tests = joined(map(box, named), _COMMA), tests + ranges
    if not tests:
        return indices
    flat = row(indices, COLON, SPACE, joined(tests, COMMA))
    return Built("stack", (indices, *tests), flat) if width(flat) > _WIDEST else flat
