"""One definition as a formula tree, in either form."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise, product

import sympy as sp

from symgrad.ir.equations import Setting, Size, entries, parts
from symgrad.show.notation import matrix_form, tree
from symgrad.show.notation.arranging import as_written, collected
from symgrad.show.notation.arrays import Arrays
from symgrad.show.notation.broadcasting import Broadcasting
from symgrad.show.notation.folding import Applied, Definition
from symgrad.show.notation.guards import guarded, is_ordinary
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.layout import NoMatrixForm, subscripted
from symgrad.show.notation.tree import Node

_MOST_COLLECTED = 12  # terms; the search for common factors grows with their cube
_MOST_CELLS = 6  # along an axis of an array that is written out
FORMS = ("index", "matrix")


def checked(form: str) -> str:
    if form not in FORMS:
        raise ValueError(f"form must be 'index' or 'matrix', not {form!r}")
    return form


def whole(definition: Definition, shapes: Arrays, subscripts: int = 0) -> Node:
    """The value as an array, or as one for each value of its first few `subscripts`. It may raise `NoMatrixForm`.

    Only a gradient is rearranged: a forward line stays as its author wrote it.
    """
    named = lettered(definition, shapes, subscripts)
    node = (None if subscripts else _table(definition, named)) or _broadcast(definition, named, subscripts)
    if node and shapes.is_derivative(definition.name):
        return node
    node = node or matrix_form.MatrixForm(named).whole(
        guarded(definition.value, shapes), definition.indices[subscripts:]
    )
    if not shapes.is_derivative(definition.name):
        return as_written(node, definition.words)
    return collected(node) if len(sp.Add.make_args(definition.value)) <= _MOST_COLLECTED else node


def _broadcast(definition: Definition, named: IndexForm, count: int) -> Node | None:
    ranks = {len(parts(node)[1]) - count for node in entries(definition.value)}
    if definition.name in named.shapes.broadcast and 2 in ranks:
        with suppress(NoMatrixForm):
            return Broadcasting(named, definition.indices[count:], definition.indices[:count]).whole(definition.value)
    return None


def is_table(definition: Definition, shapes: Arrays) -> bool:
    """Whether it is a small array whose entries have formulas of their own, as Rosenbrock's gradient is."""
    indices, deltas = definition.indices, definition.value.atoms(sp.KroneckerDelta)
    small = 1 <= len(indices) <= 2 and all(index.size.is_Integer and index.size <= _MOST_CELLS for index in indices)
    fixed = [d for d in deltas if any(side.is_Integer for side in d.args) and not set(d.args).isdisjoint(indices)]
    return small and len(fixed) > 1 and definition.name not in shapes.loops and is_ordinary(definition.value, shapes)


def _table(definition: Definition, named: IndexForm) -> Node | None:
    if not is_table(definition, named.shapes):
        return None
    shape = tuple(index.size for index in definition.indices)
    values = (definition.at(list(map(sp.S, at))) for at in product(*map(range, shape)))
    return Node(
        "table",
        tuple(matrix_form.MatrixForm(named).whole(value, ()) for value in values),
        shape[1] if len(shape) == 2 else 1,
        shape,
    )


def lettered(definition: Definition, shapes: Arrays, count: int | None = None) -> IndexForm:
    """As in the second lecture, Z has the indices m, n of its sizes M, N, and a bar has i, j."""
    named = definition.value.atoms(Size, Setting) | shapes.sizes
    named.update(*(index.size.free_symbols for index in definition.indices))
    form = IndexForm(shapes.assuming(definition.symmetric), taken={symbol.name for symbol in named})
    indices = definition.indices[:count]
    if indices and definition.name in shapes.loops and not definition.fixed:
        form.letters[indices[0]], indices = shapes.loops[definition.name].letter, indices[1:]
    elif definition.name in shapes.mixed and len(indices) == len(definition.indices) == 1:
        free = not shapes.letters and "j" not in {*shapes, *form.taken}
        form.letters, indices = ({indices[0]: "j"}, ()) if free else ({}, indices)  # as in y_k(δ_kj − y_j)
    form.name(indices, after_sizes=bool(shapes.letters) or not shapes.is_derivative(definition.name))
    # Letters for axes of one size are in order, so that the right side says which is which without the left.
    for size in {index.size for index in indices} if shapes.is_derivative(definition.name) else ():
        alike = [index for index in indices if index.size == size]
        form.letters.update(zip(alike, sorted(form.letters[index] for index in alike)))
    return form


def of(
    definition: Definition, shapes: Arrays, form: str, subscripts: int = 0, anyhow: bool = False
) -> tuple[Node, Node]:
    """The left and right of the line, with at least these `subscripts`. With no matrix form, it is in index form.

    So it is with a forced one, unless that is wanted `anyhow`.
    """
    for count in _subscripts(definition, shapes) if checked(form) == "matrix" else ():
        count = max(count, subscripts)
        with suppress(NoMatrixForm):
            node = whole(definition, shapes, count)
            if matrix_form.exists(node) and (count or anyhow or not _is_forced(node, definition, shapes)):
                return _left(definition, shapes, count), node
    right = lettered(definition, shapes).node(guarded(definition.value, shapes))
    return _left(definition, shapes, len(definition.indices)), as_written(right, definition.words)


def _is_forced(node: Node, definition: Definition, shapes: Arrays) -> bool:
    """Whether it takes several 𝟏s and diags to spare indices to an author who wrote with them."""
    if not shapes.letters or shapes.loops or definition.value.has(Applied):
        return False
    return sum(part.op in ("ones", "diag") for part in node.walk()) > 1


def alike(definitions: Sequence[Definition], shapes: Arrays, form: str) -> tuple[Node, list[Node]]:
    """One left side, and the right sides of definitions that have the same indices."""
    pairs = [of(each, shapes, form) for each in definitions]
    if len({left for left, _ in pairs}) > 1:
        pairs = [of(each, shapes, form, anyhow=True) for each in definitions]
    for again in (form, "index"):
        if len({left for left, _ in pairs}) > 1:
            most = max(len(left.label) if left.args else 0 for left, _ in pairs)
            again = "index" if most == len(definitions[0].indices) else again
            pairs = [of(each, shapes, again, most, anyhow=True) for each in definitions]
    return pairs[0][0], [right for _, right in pairs]


def typed(definition: Definition, shapes: Arrays) -> tuple[Node, Node]:
    """As `of` gives the matrix form, but an ordinary line that has none is an einsum."""
    left, right = of(definition, shapes, "matrix", anyhow=True)
    indexed = left.op == "entry" or any(node.op in ("entry", "over") for node in right.walk())
    if indexed and definition.name not in shapes.loops and is_ordinary(definition.value, shapes):
        with suppress(NoMatrixForm):
            return _left(definition, shapes, 0), whole(definition, shapes)
    return left, right


def in_parts(left: Node, right: Node) -> list[tuple[Node, Node]]:
    """A vector that is made of several parts, such as the bar of an LSTM's four gates, as a line for each."""
    if right.op != "join" or right.rank > 1 or any(part.op == "zeros" for part in right.args):
        return [(left, right)]
    ends = [
        IndexForm().place(sp.expand(end)) for end in accumulate((p.shape[0] for p in right.args), initial=sp.S.Zero)
    ]
    lefts = (Node("part", (*(left.args or [left]), Node("slice", pair))) for pair in pairwise(ends))
    return list(zip(lefts, right.args))


def _subscripts(definition: Definition, shapes: Arrays) -> list[int]:
    """How many of the first indices may stay as subscripts of whole arrays, the best choice first."""
    indices, value = definition.indices, guarded(definition.value, shapes)
    shown = subscripted(value, shapes).union(indices[: definition.name in shapes.loops and not definition.fixed])
    count = max((place + 1 for place, index in enumerate(indices) if index in shown), default=0)
    # A stack of matrices, such as attention's heads, is taken one at a time.
    stacked = len(indices) == 3 and all(node.has(indices[0]) for node in entries(value) if node.args)
    return [count, 1] if stacked and not count else [count]


def _left(definition: Definition, shapes: Arrays, count: int) -> Node:
    """Its label holds the indices that are written as subscripts."""
    array, shown, rest = tree.symbol(definition.name), definition.indices[:count], definition.indices[count:]
    places = shown if definition.turn is None else (definition.turn, *shown[not definition.fixed :])
    left = lettered(definition, shapes, count).entry(array, places)
    return (
        replace(left, op="part" if rest else "entry", label=shown, shape=tuple(i.size for i in rest))
        if places
        else left
    )
