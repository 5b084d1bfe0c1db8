"""The parts of a formula as it was written: finding them, replacing them and quoting them."""

import ast
from collections.abc import Container, Iterator, Mapping
from itertools import islice

from symgrad.language.reader.names import places_of
from symgrad.proof.notation import children, names_in, rebuilt, written

MOST_NODES = 150  # of a formula in which changes are tried
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def nodes_of(tree: ast.expr) -> list[ast.expr]:
    """Each node before its operands. Of a formula that is too long, there are none."""
    nodes = list(islice(_nodes(tree), MOST_NODES + 1))
    return nodes if len(nodes) <= MOST_NODES else []


def _nodes(node: ast.expr) -> Iterator[ast.expr]:
    """A name that is subscripted or transposed is one with what it carries."""
    yield node
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
        return
    for child in children(node):
        yield from _nodes(child)


def terms_in(tree: ast.expr) -> Iterator[tuple[ast.BinOp, ast.expr]]:
    """Each sum or difference, with each of its two sides."""
    for node in nodes_of(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            yield from ((node, node.right), (node, node.left))


def letters_in(tree: ast.expr, known: Container[str]) -> list[str]:
    """The names in its subscripts, apart from those that are `known` to be no index."""
    places = (place for node in ast.walk(tree) if isinstance(node, ast.Subscript) for place in places_of(node))
    names = (name for place in places for name in names_in(place))
    return [name for name in dict.fromkeys(names) if name not in known]


def replaced(tree: ast.expr, changes: Mapping[ast.expr, ast.expr]) -> ast.expr:
    return changes[tree] if tree in changes else rebuilt(tree, lambda child: replaced(child, changes))


def other_way(total: ast.expr) -> ast.expr:
    """a − b for a + b, and a + b for a − b."""
    assert isinstance(total, ast.BinOp)
    return ast.BinOp(total.left, ast.Sub() if isinstance(total.op, ast.Add) else ast.Add(), total.right)


def quoted(tree: ast.expr, node: ast.expr) -> str:
    """A part's text, and which one it is if several are alike."""
    text, plain = written(node), ast.unparse(node)
    alike = [other for other in nodes_of(tree) if type(other) is type(node) and ast.unparse(other) == plain]
    if len(alike) < 2 or node not in alike:
        return text
    number = alike.index(node)
    return f"{text} ({f'the {_ORDINALS[number]}' if number < len(_ORDINALS) else f'number {number + 1}'})"
