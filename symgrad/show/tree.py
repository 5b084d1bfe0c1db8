"""A formula as a tree of operations on whole arrays, kept tidy as it is built. Vectors are columns.

The operations:
- leaves: `number`, `symbol`, `ones`, `identity`, `unit` (a column of the identity);
- entry by entry, on arrays of one shape and scalars: `add`, `times`, `power`, `call`, `cases`, `infix`;
- linear algebra: `product`, `transpose`, `inverse`, `diag`, `diagonal`, `trace`, `norm`, `pick`, `reduce`, `softmax`,
  `function`, and `einsum` for what none of these can say;
- index form: `entry`, `over` (a sum or another reduction over named indices), `partial`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symgrad.algebra.equations import Shape, bar

ENTRYWISE = ("add", "times", "power", "call", "cases", "infix")


@dataclass(frozen=True)
class Node:
    op: str
    args: tuple[Node, ...] = ()
    label: Any = None
    shape: Shape = ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_row(self) -> bool:
        """A transposed vector, which only ever stands inside a product."""
        return self.op == "transpose" and self.rank == 1

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def number(value: Any) -> Node:
    return Node("number", label=sp.S(value))


def symbol(name: str, shape: Shape = ()) -> Node:
    return Node("symbol", label=name, shape=shape)


def ones(size: sp.Expr) -> Node:
    return Node("ones", shape=(size,))


def is_bar(node: Node) -> bool:
    while node.op in ("transpose", "entry"):
        node = node.args[0]
    return node.op == "symbol" and node.label.endswith(bar(""))


def is_reciprocal(node: Node) -> bool:
    return node.op == "power" and node.args[1].op == "number" and bool(node.args[1].label < 0)


def entrywise(op: str, args: Iterable[Node], label: Any = None) -> Node:
    args = tuple(args)
    return Node(op, args, label, max((arg.shape for arg in args), key=len, default=()))


def factors(node: Node) -> tuple[sp.Expr, list[Node]]:
    """The number in front, and the other entrywise factors."""
    rest = list(node.args) if node.op == "times" else [node]
    return (rest[0].label, rest[1:]) if rest[0].op == "number" else (sp.S.One, rest)


def times(*nodes: Node) -> Node:
    """The entrywise product: a number, then scalars, then arrays, each in the order given."""
    coefficient, rest = sp.S.One, []
    for node in nodes:
        own, others = factors(node)
        coefficient *= own
        rest += others
    rest.sort(key=lambda node: node.rank > 0)
    if coefficient != 1 or not rest:
        rest.insert(0, number(coefficient))
    return rest[0] if len(rest) == 1 else entrywise("times", rest)


def add(*nodes: Node) -> Node:
    """The sum, with a number or sign that all the terms share taken out, and a positive term first."""
    terms = [term for node in nodes for term in (node.args if node.op == "add" else [node])]
    if len(terms) == 1:
        return terms[0]
    coefficients = [factors(term)[0] for term in terms]
    shared = abs(coefficients[0]) if len(set(map(abs, coefficients))) == 1 else sp.S.One
    shared *= -1 if all(coefficient < 0 for coefficient in coefficients) else 1
    terms = [times(number(1 / shared), term) for term in terms]
    first = next(place for place, term in enumerate(terms) if factors(term)[0] >= 0)
    terms.insert(0, terms.pop(first))
    return times(number(shared), entrywise("add", terms))


def _scaled(node: Node) -> tuple[list[Node], Node]:
    """An array as its scalar factors and the rest."""
    if node.op != "times":
        return [], node
    return [arg for arg in node.args if not arg.rank], times(*(arg for arg in node.args if arg.rank))


def links(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "product" else (node,)


def product(*nodes: Node) -> Node:
    """The matrix product. It may start with a row only if it ends with a column."""
    scalars: list[Node] = []
    chain: list[Node] = []
    for node in nodes:
        own, array = _scaled(node)
        scalars += own
        chain += links(array)
    chain = [link for link in chain if link.op != "identity"] or chain[:1]
    if len(chain) == 1:
        return times(*scalars, chain[0])
    rows = () if chain[0].is_row else chain[0].shape[:1]
    columns = chain[-1].shape[-1:] if chain[-1].rank == 2 or chain[-1].is_row else ()
    return times(*scalars, Node("product", tuple(chain), shape=rows + columns))


def transposes(node: Node) -> int:
    """How many transposed matrices there are to read."""
    return sum(part.op == "transpose" and part.rank == 2 for part in node.walk())


def transpose(node: Node) -> Node:
    """The transpose, written with as few ᵀ as may be."""
    if node.op == "transpose":
        return node.args[0]
    if not node.rank or node.op in ("identity", "diag"):
        return node
    scalars, array = _scaled(node)
    if scalars:
        return times(*scalars, transpose(array))
    shape = node.shape[::-1]
    if node.op == "product":
        return Node("product", tuple(map(transpose, reversed(node.args))), shape=shape)
    outside = Node("transpose", (node,), shape=shape)
    if node.rank == 2 and node.op in ENTRYWISE:
        inside = replace(node, args=tuple(map(transpose, node.args)), shape=shape)
        if node.op == "add":
            inside = replace(inside, args=_plain_first(inside.args))
        return min(outside, inside, key=transposes)
    return outside


def _plain_first(terms: Sequence[Node]) -> tuple[Node, ...]:
    """A + Aᵀ rather than Aᵀ + A."""
    swap = len(terms) == 2 and terms[0].op == "transpose" and terms[0].args[0] == terms[1]
    return tuple(reversed(terms) if swap else terms)


def inverse(node: Node) -> Node:
    if node.op == "transpose":
        return transpose(inverse(node.args[0]))
    return Node("inverse", (node,), shape=node.shape)


def diag(vector: Node) -> Node:
    scalars, array = _scaled(vector)
    shape = vector.shape * 2
    return times(*scalars, Node("identity", shape=shape) if array.op == "ones" else Node("diag", (array,), shape=shape))


def trace(matrix: Node) -> Node:
    scalars, array = _scaled(matrix)
    return times(*scalars, Node("trace", (min(array, transpose(array), key=transposes),)))


def dot(left: Node, right: Node) -> Node:
    return min(product(transpose(left), right), product(transpose(right), left), key=transposes)


def collected(node: Node) -> Node:
    """Ax + Aᵀx as (A + Aᵀ)x: a sum of products, with the factors that they share at either end taken out."""
    if node.op == "times":
        return times(*map(collected, node.args))
    if node.op != "add" or not node.rank:
        return node
    for end, rest in ((-1, slice(-1)), (0, slice(1, None))):
        groups: dict[Node, list[tuple[Node, Node]]] = {}
        for term in node.args:
            scalars, array = _scaled(term)
            if array.op == "product" and not array.args[rest][0].is_row:
                groups.setdefault(array.args[end], []).append((term, times(*scalars, product(*array.args[rest]))))
        for shared, members in groups.items():
            if len(members) > 1:
                inner = collected(add(*_plain_first([remainder for _, remainder in members])))
                merged = product(inner, shared) if end else product(shared, inner)
                taken = [term for term, _ in members]
                return collected(add(merged, *(term for term in node.args if term not in taken)))
    return replace(node, args=_plain_first(node.args))
