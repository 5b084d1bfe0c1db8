"""One definition as a formula tree, in either form."""

from collections.abc import Mapping

import sympy as sp

from symgrad.ir.equations import Setting, Shape, Size, bar
from symgrad.show.notation import matrix_form, tree
from symgrad.show.notation.arranging import as_written, collected
from symgrad.show.notation.folding import Definition
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node

_MOST_COLLECTED = 12  # terms; the search for common factors grows with their cube
FORMS = ("index", "matrix")


def checked(form: str) -> str:
    if form not in FORMS:
        raise ValueError(f"form must be 'index' or 'matrix', not {form!r}")
    return form


def whole(definition: Definition, shapes: Mapping[str, Shape]) -> Node:
    """The value as an array. Only a gradient is rearranged: a forward line stays as its author wrote it."""
    node = matrix_form.MatrixForm(shapes).whole(definition.value, definition.indices)
    if not definition.name.endswith(bar("")):
        return as_written(node, definition.words)
    return collected(node) if len(sp.Add.make_args(definition.value)) <= _MOST_COLLECTED else node


def lettered(definition: Definition, shapes: Mapping[str, Shape]) -> IndexForm:
    """As in the second lecture, Z has the indices m, n of its sizes M, N, and a bar has i, j."""
    named = {*definition.value.atoms(Size, Setting), *(index.size for index in definition.indices)}
    named.update(*shapes.values())
    form = IndexForm(shapes, taken={symbol.name for symbol in named if symbol.is_Symbol})
    form.name(definition.indices, after_sizes=not definition.name.endswith(bar("")))
    return form


def of(definition: Definition, shapes: Mapping[str, Shape], form: str) -> tuple[Node, Node]:
    """The left and right of the line. It is in index form where there is no matrix form."""
    array = tree.symbol(definition.name)
    if checked(form) == "matrix" and matrix_form.exists(node := whole(definition, shapes)):
        return array, node
    index = lettered(definition, shapes)
    return index.entry(array, definition.indices), as_written(index.node(definition.value), definition.words)
